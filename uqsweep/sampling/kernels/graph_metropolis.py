"""The Metropolis sampler for any lattice or graph. A word holds one site's spin in 64 replicas."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.sampling.kernels.generator import (
    load_streams,
    seed_streams,
    store_streams,
)
from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.kernels.meters import OF_BONDS, Meter, make_meter, measure, record, reverse
from uqsweep.sampling.kernels.reversals import choose_reversals, fields_of
from uqsweep.sampling.kernels.samples import NO_SNAPSHOTS, Samples, Snapshots
from uqsweep.sampling.kernels.schedule import Schedule, schedule_of
from uqsweep.sampling.kernels.site_updates import Chances, Ties, chances_at, update_sites
from uqsweep.sampling.kernels.starts import SamplerState, Spins, starting_spins
from uqsweep.sampling.kernels.terms import Form, terms_of
from uqsweep.sampling.kernels.vectors import count_bits, slowdown
from uqsweep.sampling.kernels.words import Words, from_words, to_words


class GraphMetropolis:
    """Damped single-spin flips in a fixed order, and after each sweep a chance to reverse all spins."""

    version = 1
    warm_up = 0

    def __init__(self, hamiltonian: Hamiltonian, replicas: int, order: str, single_flips: bool) -> None:
        self.hamiltonian, self.lattice, self.order = hamiltonian, hamiltonian.lattice, order
        self.replicas, self.reversing = replicas, not single_flips
        self.batches = -(-replicas // WORD_LANES)

    @cached_property
    def _n_bonds(self) -> int:
        return sum(map(self.lattice.count_bonds, self.hamiltonian.classes))

    @property
    def seconds_per_sweep(self) -> float:
        """A fit to timings, in nanoseconds. It guesses whether the sites have tables."""
        tabulated = self.lattice.has_cells and self._n_bonds <= 9 * self.lattice.n_spins
        per_spin, per_bond = (2.5, 0.7) if tabulated else (10, 3) if self.lattice.graph else (25, 3.3)
        return (
            1e-9
            * slowdown()
            * self.batches
            * (150 + per_spin * self.lattice.n_spins + per_bond * self._n_bonds)
        )

    @property
    def memory(self) -> int:
        return (8 * self.batches + 100) * self.lattice.n_spins + 110 * self._n_bonds

    @cached_property
    def _tables(self) -> tuple[Schedule, Chances, Ties, Meter, Floats]:
        hamiltonian, form = self.hamiltonian, Form.of(self.hamiltonian)
        schedule, meter = schedule_of(form), make_meter(hamiltonian, self.order)
        chances = chances_at(schedule, terms_of(form).couplings(hamiltonian), float(hamiltonian.B))
        return schedule, chances, Ties.empty(), meter, fields_of(hamiltonian)

    def start(self, seed: np.random.SeedSequence, given: Spins | None = None) -> SamplerState:
        source = np.random.Generator(np.random.SFC64(seed))
        blocks = starting_spins(self.hamiltonian, self.replicas, source) if given is None else [given]
        spins = to_words(blocks, self.replicas, self.lattice.n_spins)
        return {"spins": spins, "generator": seed_streams(source, self.batches)}

    def advance(self, state: SamplerState, samples: Samples, snapshots: Snapshots = NO_SNAPSHOTS) -> int:
        return sum(
            _sweep(words, generator, *self._tables, self.reversing, batch * WORD_LANES, samples, snapshots)
            for batch, (words, generator) in enumerate(zip(state["spins"], state["generator"], strict=True))
        )

    def spins(self, state: SamplerState) -> NDArray[np.int8]:
        """The configurations, as ±1 by replica and site."""
        return from_words(state["spins"], self.replicas, self.lattice.n_spins)


@kernel
def _sweep(
    words: Words,
    generator: Words,
    schedule: Schedule,
    chances: Chances,
    ties: Ties,
    meter: Meter,
    fields: Floats,
    reversing: bool,
    first: int,
    samples: Samples,
    snapshots: Snapshots,
) -> int:
    """Advance the replicas from `first` on that share `words`, fill their columns, and count the flips."""
    n_spins, replicas = len(chances.local_fields), min(WORD_LANES, samples.M.shape[1] - first)
    wanted = ~np.uint64(0) >> np.uint64(WORD_LANES - replicas)
    before, random = np.empty(n_spins, np.uint64), np.empty(WORD_LANES, np.uint64)
    last_term = OF_BONDS + samples.further.shape[1]  # the site fields, if there are any
    streams, flipped, taken = load_streams(generator), 0, 0
    for sweep in range(len(samples.M)):
        for site in range(n_spins):
            before[site] = words[site]
        streams = update_sites(words, schedule, chances, ties, streams)
        for site in range(n_spins):
            flipped += count_bits((before[site] ^ words[site]) & wanted)
        measure(words, meter)
        if reversing:
            streams, lanes = choose_reversals(meter.sums, last_term, fields, random, streams)
            reverse(words, n_spins, lanes, meter)
        taken = record(words, meter, samples, sweep, first, snapshots, taken)
    store_streams(generator, streams)
    return flipped
