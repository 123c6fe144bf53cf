"""All that is remembered of a chain's samples."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.sampling.excitations import Excitation
from uqsweep.sampling.records import FEWEST_NODES, Histogram, Record
from uqsweep.sampling.statistics import histograms, jackknife, sums
from uqsweep.sampling.statistics.diagnostics import Diagnostics, diagnose
from uqsweep.sampling.statistics.sums import Integers

# The excitations that an error allows for. A run that met none is then 5 errors off only if it should have
# met 15, which happens less than once in a million.
UNSEEN_EVENTS = 3
LARGEST_SHARE = 0.5 / jackknife.SECANT  # of the samples: a variance is greatest when half of them are excited
LEAST_UNSEEN = 1e-6  # samples, so that no estimate claims to be exact
POOL = 64
SHORT_RUN = 2**18  # a run of fewer samples keeps a histogram with half the nodes


class Tally:
    """Binned sums of `sweeps` sweeps, and a histogram of at least `histogram_blocks` blocks if not 0.

    If `pooled`, it is binned as one of POOL replicas is, so that it can join any number of others.
    """

    def __init__(
        self, hamiltonian: Hamiltonian, replicas: int, *, histogram_blocks: int = 0, pooled: bool = False
    ) -> None:
        self.hamiltonian, self.lattice, self.replicas = hamiltonian, hamiltonian.lattice, replicas
        self.sweeps, self.flipped = 0, 0.0
        among = POOL if pooled else replicas
        self.arrays: dict[str, NDArray[Any]] = {
            "sums": sums.empty_sums(replicas, among),
            "centre": np.zeros(3),
        }
        if histogram_blocks:
            fine = histograms.empty(self.lattice, replicas, histogram_blocks)
            self.arrays["fine.histogram"], self.arrays["fine.window"] = fine

    @classmethod
    def from_summary(cls, hamiltonian: Hamiltonian, summary: Record) -> "Tally":
        """One that can be read, but takes no more samples."""
        tally = cls(hamiltonian, summary["sums"].shape[-1])
        tally.sweeps, tally.flipped = summary["sweeps"], summary["flipped"]
        tally.arrays = {
            name: np.array(each) for name, each in summary.items() if isinstance(each, np.ndarray)
        }
        return tally

    @classmethod
    def joined(cls, tallies: Sequence["Tally"]) -> "Tally":
        """The sums of all their replicas, about the first one's centre."""
        first = tallies[0]
        if len(tallies) == 1:
            return first
        centre = first.arrays["centre"]
        parts = [
            sums.recentred(each.arrays["sums"], each.arrays["centre"] - centre, each.sweeps)
            for each in tallies
        ]
        counts = {"sweeps": first.sweeps, "flipped": sum(each.flipped for each in tallies)}
        return cls.from_summary(
            first.hamiltonian, counts | {"sums": np.concatenate(parts, axis=2), "centre": centre}
        )

    def checkpoint(self) -> Record:
        return {"sweeps": self.sweeps, "flipped": self.flipped} | self.arrays

    def summary(self) -> Record:
        """What a checkpoint lacks of all that `from_summary` reads."""
        if "fine.window" not in self.arrays:
            return {}
        return dict(zip(("histogram.nodes", "histogram.sums"), self.histogram(), strict=True))

    def restore(self, checkpoint: Record) -> None:
        self.sweeps, self.flipped = checkpoint["sweeps"], checkpoint["flipped"]
        self.arrays = {name: np.array(checkpoint[name]) for name in self.arrays}

    def clear(self) -> None:
        for name, array in self.arrays.items():
            array[...] = histograms.NO_WINDOW if name == "fine.window" else 0
        self.sweeps, self.flipped = 0, 0.0

    @cached_property
    def _terms(self) -> sums.Terms:
        n_spins, B = self.lattice.n_spins, float(self.hamiltonian.B)
        return sums.Terms(0.5 / n_spins if self.lattice.is_complete else 0.0, B, sums.sign_table(n_spins, B))

    def add(self, M: Integers, bonds: Integers, flipped: int = 0) -> None:
        """Take in samples of shape (sweeps, replicas), between which so many spins were flipped."""
        sums.add_samples(self.arrays["sums"], self.arrays["centre"], self.sweeps, M, bonds, *self._terms)
        if "fine.window" in self.arrays:
            fine, window = self.arrays["fine.histogram"], self.arrays["fine.window"]
            levels = histograms.levels(self.lattice)
            histograms.add_samples(fine, window, self.sweeps, M, bonds, self.lattice.is_complete, *levels)
        self.sweeps += len(M)
        self.flipped += flipped

    @property
    def began_saturated(self) -> bool:
        """Whether all spins of the first sample were alike."""
        return self.arrays["centre"][0] == self.lattice.n_spins

    def diagnose(self) -> Diagnostics:
        return diagnose(self.arrays["sums"], self.sweeps)

    def histogram(self) -> Histogram:
        if "histogram.nodes" in self.arrays:
            return Histogram(self.arrays["histogram.nodes"], self.arrays["histogram.sums"])
        nodes = FEWEST_NODES if self.sweeps * self.replicas < SHORT_RUN else 2 * FEWEST_NODES
        fine, window = self.arrays["fine.histogram"], self.arrays["fine.window"]
        scale = self.lattice.n_spins, *histograms.levels(self.lattice)
        return Histogram(*histograms.condense(fine, window, self.sweeps, nodes, *scale))

    def resample(self, flip_weight: float, valleys: Sequence[Excitation]) -> jackknife.Resamples:
        """With errors that allow for having missed some flipped spins, and some visits to these `valleys`."""
        binned, centre = self.arrays["sums"], self.arrays["centre"]
        unseen = self._unseen(flip_weight, valleys)
        n_spins, symmetric = float(self.lattice.n_spins), self.hamiltonian.has_flip_symmetry
        moments, kept = jackknife.resample(binned, self.sweeps, centre, unseen, n_spins, symmetric)
        return jackknife.Resamples(jackknife.SampleMoments(*moments), kept)

    def _unseen(self, flip_weight: float, valleys: Sequence[Excitation]) -> Floats:
        """What each excitation would add to the sums, in a row each."""
        centre, n_spins, count = self.arrays["centre"], self.lattice.n_spins, self.sweeps * self.replicas
        usual, spread, bonds = sums.usual_sample(sums.totals(self.arrays["sums"]), centre, count)
        if self.lattice.is_complete:
            bonds = 0
        # A flip takes |M| to the next level that is not usual, below or above. The energy's two terms can't
        # cancel in both.
        step = 4 if spread > 0.5 else 2
        broken = (-4 if bonds > 0 else 4) * self.lattice.bonds_per_site
        flips = [Excitation(sign * step, broken, flip_weight, lifetime=1) for sign in (-1, 1)]

        all_a, all_bonds, samples = [usual], [bonds], []
        for each in (*flips, *valleys):
            all_a.append(min(max(usual + each.magnetization, n_spins % 2), n_spins))
            all_bonds.append(bonds + each.bonds)
            share = min(each.weight, UNSEEN_EVENTS * each.lifetime / count, LARGEST_SHARE)
            samples.append(max(share * count, LEAST_UNSEEN))
        powers = np.zeros((sums.COLUMNS, len(all_a)))
        sums.add_powers(powers, centre, np.array([all_a]), np.array([all_bonds]), *self._terms)
        return np.ascontiguousarray(((powers[:, 1:] - powers[:, :1]) * samples).T)
