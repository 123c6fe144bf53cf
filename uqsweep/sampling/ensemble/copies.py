"""The copies of 64 samples in motion, and their sums over the present window of time."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Parameters
from uqsweep.models.orders import OVERLAP, default_order, pattern_of
from uqsweep.sampling.ensemble.series import BLOCKS, N_SERIES, Couplings, add_series, overlaps
from uqsweep.sampling.ensemble.setup import Setup
from uqsweep.sampling.ensemble.spatial import Spatial
from uqsweep.sampling.groups import LONGEST_STEP
from uqsweep.sampling.kernels.counting import pairs_of
from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.kernels.samples import Samples, Snapshots
from uqsweep.sampling.kernels.starts import SamplerState
from uqsweep.sampling.kernels.terms import lone_sites
from uqsweep.sampling.kernels.words import MARGIN, Words, as_words
from uqsweep.sampling.measures import MEASURES
from uqsweep.sampling.measures.correlation_length import MEANS
from uqsweep.sampling.statistics.series import ORDER, further_series

BUFFER_WORDS = 2**18  # of one copy's snapshots and samples in one step, which stay in the CPU's cache
COUNTERS = "flips", "swaps", "round_trips"  # of a sampler's state, which start anew with each window


class Copies:
    """`sums` has the series, and any waves, by block, copy, temperature, column and lane."""

    def __init__(self, setup: Setup, group: int) -> None:
        self.setup, self.group, energy, n_spins = setup, group, setup.energy, setup.energy.n_spins
        disorder = energy.realizations(setup.seed, range(group * WORD_LANES, (group + 1) * WORD_LANES))
        self.disorder, self.sampler = disorder, setup.sampler(disorder if energy.is_disordered else None)
        self.recorded = np.isin(setup.ladder, setup.betas)
        self.spatial = Spatial(energy, setup.order, np.pad(as_words(disorder.occupied), (0, MARGIN)))
        factors = disorder.occupied.view(np.int8) if energy.defects.vacancies else None
        self._sites = pairs_of(lone_sites(n_spins), np.zeros(n_spins, np.int8), 1, n_spins, factors)
        self._couplings = Couplings.of(energy, setup.betas)

        each_sweep = len(setup.betas) * (n_spins + 4 * WORD_LANES)
        self.most_rows = max(1, min(BUFFER_WORDS // each_sweep, int(LONGEST_STEP / setup.seconds_per_sweep)))
        self._words = np.zeros((setup.copies, len(setup.betas) * self.most_rows, n_spins + MARGIN), np.uint64)
        self._samples = Samples.empty(energy, self._words.shape[1], WORD_LANES, setup.pattern)
        self.states: list[SamplerState] = []
        self.sums = self._empty_sums()

    def _empty_sums(self) -> dict[str, NDArray[Any]]:
        setup, temperatures = self.setup, len(self.setup.betas)
        by_block = BLOCKS, setup.copies, temperatures
        sums = {
            "series": np.zeros((*by_block, N_SERIES, WORD_LANES)),
            "flips": np.zeros(temperatures),
            "beginning": np.zeros((temperatures, self._words.shape[2]), np.uint64),
        }
        for name in setup.measure:
            if name == "correlation_length":
                sums[name] = np.zeros((*by_block, MEANS + self.spatial.waves.squared, WORD_LANES))
            elif name in MEASURES:
                sums[name] = np.zeros(
                    (temperatures, len(MEASURES[name].axis(setup.energy.lattice)), WORD_LANES)
                )
        return sums

    def start(self) -> None:
        """Even copies start in the order of the model without disorder, and odd ones at random."""
        energy = self.setup.energy
        without_disorder = default_order(energy.lattice, Parameters(1.0, energy.B, energy.K))
        pattern = without_disorder if self.setup.order == OVERLAP else self.setup.order
        sublattices, amplitudes = pattern_of(energy.lattice, pattern)
        ordered = np.tile((amplitudes[0, sublattices] > 0) ^ (energy.B < 0), (WORD_LANES, 1))
        for copy in range(self.setup.copies):
            name = f"{self.setup.stream},{self.group},{copy}".encode()
            for_spins, for_moves = np.random.SeedSequence(list(hashlib.blake2b(name).digest()[:16])).spawn(2)
            random = np.random.SFC64(for_spins).random_raw(-(-ordered.size // 64)).view(np.uint8)
            chaos = np.unpackbits(random, count=ordered.size).view(bool).reshape(ordered.shape)
            self.states.append(self.sampler.start(for_moves, chaos if copy % 2 else ordered))

    def begin_window(self) -> None:
        for array in (
            *self.sums.values(),
            *(each[name] for each in self.states for name in COUNTERS if name in each),
        ):
            array[...] = 0
        self.sums["beginning"][...] = self.states[0]["spins"][self.recorded]

    def advance(self, rows: int, done: int, block: int) -> None:
        """So many sweeps, all of one block, after the first `done` of the window."""
        setup, sums, n_spins = self.setup, self.sums, self.setup.energy.n_spins
        count = len(setup.betas) * rows
        words, kept = self._words[:, :count], []
        for state, own in zip(self.states, words, strict=True):
            samples = Samples(*map(np.empty_like, self._samples.first(count)))
            flips = self.sampler.advance(state, samples, Snapshots(np.arange(rows), own))
            sums["flips"] += 0 if "flips" in state else flips
            kept.append(samples)

        is_overlap = setup.order == OVERLAP
        for copy, samples in enumerate(kept):
            # Two copies make one pair, which is measured once and stands for both.
            repeated = is_overlap and setup.copies == 2 and copy == 1
            partner = words[(copy + 1) % setup.copies]
            if not repeated:
                signed = overlaps(words[copy], partner, self._sites) if is_overlap else samples.M
                order = further_series(ORDER, samples) if samples.order.size else np.abs(signed, dtype=float)
                self._add_measures(
                    copy, block, done, ~(words[copy] ^ partner) if is_overlap else words[copy], signed
                )
            memory = overlaps(words[copy], sums["beginning"], self._sites)
            add_series(sums["series"][block, copy], samples, self._couplings, order, memory, n_spins)

    def _add_measures(
        self, copy: int, block: int, done: int, words: Words, signed: NDArray[np.int64]
    ) -> None:
        temperatures, sums = len(self.setup.betas), self.sums
        if "distribution" in sums:
            self.spatial.add_values(sums["distribution"], signed.reshape(temperatures, -1, WORD_LANES))
        by_temperature = words.reshape(temperatures, -1, words.shape[1])
        for name, interval in self.setup.intervals.items():
            due = range(-done % interval, by_temperature.shape[1], interval)
            if name == "correlation_length" and due:
                self.spatial.add_waves(sums[name][block, copy], np.ascontiguousarray(by_temperature[:, due]))
            for row in due if name == "correlation" else ():
                seed = [self.setup.seed, self.group, copy, done + row]
                self.spatial.add_unlike(sums[name], by_temperature[:, [row]], seed)

    @property
    def measured_copies(self) -> int:
        """Those that have sums of their own for `measure`."""
        return 1 if self.setup.order == OVERLAP and self.setup.copies == 2 else self.setup.copies

    def counter(self, name: str) -> Floats:
        """One of COUNTERS, by copy."""
        return np.array([state[name] for state in self.states], float)
