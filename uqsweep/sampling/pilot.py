"""The short runs from which a ladder of temperatures is chosen.

They use only arithmetic that IEEE 754 fixes, and exact sums, so that every CPU chooses the same ladder.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.models.parameters import H_SPREAD, J_SPREAD
from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.kernels.samples import Samples
from uqsweep.sampling.kernels.tempering import make_tempering
from uqsweep.sampling.kernels.words import Words, as_words

# Temperatures are in units of the local field: the sum of the sizes of all terms that act on a spin.
FIRST_BETA = 0.25  # four times hotter than any mean-field transition
QUENCH_BETA = 10.0  # colder than the transitions of the lattices
COOLING = 1.15  # the factor of β from one step to the next: a peak of the specific heat is about as wide
STEP_SWEEPS, TEMPERED_SWEEPS = 48, 96
FEW_SWEEPS = 8  # within which the hottest rung forgets a cold configuration
FORGOTTEN = 0.15  # of the overlap's way to equilibrium: three standard errors for 9 spins
MOST_OVERLAP = 0.75  # with a cold configuration: a rung that keeps more can't be seen to forget it
# Of the energy's spread at β = 0. With fewer defects, free spins may erase the overlap while a topological
# sector stays frozen, as in the triangular antiferromagnet.
LEAST_SPREAD = 1 / 3
ROUNDING = 1e-13  # of the energy's range: smaller differences are those of equal states

Configuration = NDArray[Any]  # of one rung, in all lanes


class Step(NamedTuple):
    """One temperature of the cooling run."""

    beta: float
    spread: float  # the standard deviation of the energy
    mixes: bool  # whether Metropolis mixes within a few sweeps, here and at all higher temperatures
    configuration: Configuration


class Pilot:
    """With disorder, its lanes are the first 64 samples."""

    def __init__(self, energy: Hamiltonian, order: str, seed: int) -> None:
        self.energy, self.order, self.seeds = energy, order, np.random.SeedSequence(seed)
        self.disorder = energy.realizations(seed, range(WORD_LANES)) if energy.is_disordered else None
        self.field = _local_field(energy) or 1.0

    def cool(self, coldest: float) -> Iterator[Step]:
        """From β = 0 to `coldest`, or until the energy is frozen."""
        quench = max(coldest, QUENCH_BETA / self.field)
        cold, beta, mixes, configuration = self._run([quench], None, STEP_SWEEPS)[0], 0.0, True, None
        while True:
            configuration, (spread,), _ = self._run([beta], configuration, STEP_SWEEPS)
            if not beta:
                least_spread = LEAST_SPREAD * spread
            elif mixes := mixes and spread >= least_spread:
                melted = self._run([beta], cold, FEW_SWEEPS)[0]
                kept, usual = (self._overlap(cold[0], each[0]) for each in (melted, configuration))
                mixes = usual <= MOST_OVERLAP and kept - usual <= FORGOTTEN * (1 - usual)
            yield Step(beta, spread, mixes, configuration[0])
            if beta == coldest or not spread:
                return
            beta = min(max(COOLING * beta, FIRST_BETA / self.field), coldest)

    def temper(
        self, betas: Sequence[float], start: Configuration, repeats: int
    ) -> tuple[Configuration, Floats, Floats]:
        """The configurations and the energy's spread by rung, and each rung's swap rate with the next."""
        settled = self._run(betas, start, TEMPERED_SWEEPS // 2, repeats)[0]
        return self._run(betas, settled, TEMPERED_SWEEPS, repeats)

    def _run(
        self, betas: Sequence[float], start: Configuration | None, sweeps: int, repeats: int = 1
    ) -> tuple[Configuration, Floats, Floats]:
        """So many `sweeps`, so many times over. It keeps the energies of as many sweeps as one has."""
        sampler = make_tempering(self.energy, betas, [True] * len(betas), self.order, self.disorder)
        state = sampler.start_at_random(self.seeds.spawn(1)[0])
        if start is not None:
            state[sampler.configurations] = np.array(start)
        samples = Samples.empty(self.energy, len(betas) * sweeps, WORD_LANES, self.order)
        energies = []
        for first in range(repeats):
            sampler.advance(state, samples)
            energies.append(self._energies(samples).reshape(len(betas), sweeps, -1)[:, first::repeats].copy())
        spreads = [self._spread(each) for each in np.concatenate(energies, axis=1)]
        rates = state["swaps"] / (repeats * sweeps * WORD_LANES)
        return state[sampler.configurations], np.array(spreads), rates

    def _energies(self, samples: Samples) -> Floats:
        """In units of the local field."""
        energy, M = self.energy, samples.M.astype(float)
        pairs = M * M / (2 * energy.n_spins) if energy.lattice.is_complete else samples.bonds
        total = energy.K * pairs + energy.B * M
        for term, (_, coupling) in enumerate(energy.further):
            total += coupling * samples.further[:, term]
        return total / -self.field

    def _spread(self, energies: Floats) -> float:
        """From the rises of each lane's energy over half of the run, whose mean square is the variance.

        Unlike the variance itself, they are blind to a slow descent and to differences between the lanes.
        """
        early, late = np.split(energies, 2)
        rises = (late - early)[late - early > ROUNDING * self.energy.n_spins]
        return self.field * math.sqrt(math.fsum((rises * rises).tolist()) / early.size)

    def _overlap(self, cold: Configuration, other: Configuration) -> float:
        """The mean of |q|. The Curie-Weiss model keeps only M, which is its overlap with aligned spins."""
        n_spins = self.energy.n_spins
        if self.energy.lattice.is_complete:
            return int(np.abs(2 * other - n_spins).sum()) / (n_spins * WORD_LANES)
        occupied = as_words(self.disorder.occupied != 0) if self.disorder else np.full(n_spins, ~np.uint64(0))
        sites, unlike = (
            _count_by_lane(occupied),
            _count_by_lane((cold ^ other)[:n_spins] & occupied[:n_spins]),
        )
        return int(np.abs(sites - 2 * unlike).sum()) / max(int(sites.sum()), 1)


def _local_field(energy: Hamiltonian) -> float:
    """The mean over the sites."""
    if energy.lattice.is_complete:
        return abs(energy.K) + abs(energy.B)
    _, couplings, fields = energy._replace(K=max(abs(energy.K), energy.spreads.get(J_SPREAD, 0))).network()
    total = 2 * _sum_of_sizes(couplings) + _sum_of_sizes(fields)
    return total / energy.n_spins + energy.spreads.get(H_SPREAD, 0)


@kernel
def _sum_of_sizes(terms: Floats) -> float:
    total = 0.0
    for term in terms:
        total += abs(term)
    return total


@kernel
def _count_by_lane(words: Words) -> NDArray[np.int64]:
    counts = np.zeros(WORD_LANES, np.int64)
    for word in words:
        for lane in range(WORD_LANES):
            counts[lane] += np.int64(word) >> lane & 1
    return counts
