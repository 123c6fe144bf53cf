"""The Wolff sampler for any lattice or graph. A word holds one site's spin in 64 replicas."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.models.disorder import Realizations
from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.sampling.kernels.frustration import check_loops
from uqsweep.sampling.kernels.generator import draw, load_streams, seed_streams, store_streams
from uqsweep.sampling.kernels.graph_clusters import Adjacency, Frontier, adjacency_of, flip_cluster
from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.kernels.meters import Meter, copy, make_meter, measure, record
from uqsweep.sampling.kernels.reversals import try_reversals
from uqsweep.sampling.kernels.samples import NO_SNAPSHOTS, Samples, Snapshots
from uqsweep.sampling.kernels.starts import SamplerState, Spins, starting_spins
from uqsweep.sampling.kernels.tuning import COUNTERS, SWEEPS, WARM_UP, count_sweep, is_sweep_over
from uqsweep.sampling.kernels.vectors import Bits, circuit, inline, slowdown
from uqsweep.sampling.kernels.words import Words, as_words, from_words, to_words

# Beside a giant cluster, a seed seldom falls on a given site that is isolated or loosely bound. So one sweep
# in so many also tosses a coin for every cluster. That costs about a sweep, and bounds their τ by 4.
TOSS_EVERY = 8


class GraphWolff:
    """A fixed number of cluster flips per sweep, tuned so that they visit each site and bond about once."""

    version = 1
    warm_up = WARM_UP

    def __init__(
        self, hamiltonian: Hamiltonian, replicas: int, order: str, disorder: Realizations | None = None
    ) -> None:
        """With `disorder`, which may only remove bonds and sites, the 64 replicas are 64 samples."""
        self.disorder = disorder
        self.hamiltonian, self.lattice, self.order = hamiltonian, hamiltonian.lattice, order
        self.replicas, self.batches = replicas, -(-replicas // WORD_LANES)

    @cached_property
    def _n_bonds(self) -> int:
        """With those to the ghost."""
        to_ghost = 0 if self.hamiltonian.has_flip_symmetry else self.lattice.n_spins
        return sum(map(self.lattice.count_bonds, self.hamiltonian.classes)) + to_ghost

    @property
    def seconds_per_sweep(self) -> float:
        """A fit to timings near the critical point, in nanoseconds. One visit serves several lanes."""
        visits = self.batches * (self.replicas / self.batches) ** 0.85
        return (
            1e-9
            * slowdown() ** 0.5
            * (300 * self.batches + visits * (5 * self.lattice.n_spins + 4 * self._n_bonds))
        )

    @property
    def memory(self) -> int:
        return (8 * self.batches + 100) * self.lattice.n_spins + 130 * self._n_bonds + 600 * self.batches

    @cached_property
    def _tables(self) -> tuple[Adjacency, Frontier, Meter]:
        hamiltonian = self.hamiltonian
        check_loops(network := hamiltonian.network())
        ends, couplings, fields = network.with_ghost()
        present = np.full(len(ends), ~np.uint64(0))
        if self.disorder is not None:
            by_lane = hamiltonian.networks(self.disorder)
            to_ghost = self.disorder.occupied[:, ends[len(by_lane.ends) :, 0]]
            present = as_words(np.hstack([by_lane.couplings != 0, to_ghost]))
        adjacency, frontier = adjacency_of(len(fields), ends, couplings, present), Frontier.empty(len(fields))
        return adjacency, frontier, make_meter(hamiltonian, self.order, self.disorder)

    def start(self, seed: np.random.SeedSequence, given: Spins | None = None) -> SamplerState:
        source = np.random.Generator(np.random.SFC64(seed))
        blocks = starting_spins(self.hamiltonian, self.replicas, source) if given is None else [given]
        return {
            "spins": to_words(blocks, self.replicas, self.lattice.n_spins),
            "counters": np.zeros((self.batches, len(COUNTERS)), np.int64),
            "generator": seed_streams(source, self.batches),
        }

    def advance(self, state: SamplerState, samples: Samples, snapshots: Snapshots = NO_SNAPSHOTS) -> int:
        batches = zip(state["spins"], state["counters"], state["generator"], strict=True)
        return sum(
            _sweep(words, counters, generator, *self._tables, number * WORD_LANES, samples, snapshots)
            for number, (words, counters, generator) in enumerate(batches)
        )

    def spins(self, state: SamplerState) -> NDArray[np.int8]:
        """The configurations, as ±1 by replica and site."""
        return from_words(state["spins"], self.replicas, self.lattice.n_spins)


@kernel
def _sweep(
    words: Words,
    counters: NDArray[np.int64],
    generator: Words,
    adjacency: Adjacency,
    frontier: Frontier,
    meter: Meter,
    first: int,
    samples: Samples,
    snapshots: Snapshots,
) -> int:
    """Advance the replicas from `first` on that share `words`, fill their columns, and count the flips."""
    n_spins, replicas = len(frontier.free) - 1, min(WORD_LANES, samples.M.shape[1] - first)
    wanted, none = ~np.uint64(0) >> np.uint64(WORD_LANES - replicas), np.uint64(0)
    goal = replicas * (n_spins + len(adjacency.neighbours))
    random, work = np.empty(WORD_LANES, np.uint64), np.empty(WORD_LANES)
    streams, flipped, taken = load_streams(generator), 0, 0
    for sweep in range(len(samples.M)):
        words[n_spins] = ~none  # the ghost is up
        if counters[SWEEPS] % TOSS_EVERY == 0:
            streams, flips = _toss_all_clusters(words, adjacency, frontier, wanted, streams)
            flipped += flips
        tried = grown = 0
        while not is_sweep_over(counters, tried, grown, goal):
            streams, word = _draw_word(streams)
            seed = (word & 0xFFFFFFFF) * n_spins >> 32
            streams, flips, visited = flip_cluster(
                words, adjacency, frontier, seed, wanted, wanted, none, streams
            )
            tried, grown, flipped = tried + 1, grown + visited, flipped + flips
        count_sweep(counters, tried, grown, goal)

        ghost_down, words[n_spins] = ~words[n_spins], none  # the meter needs a 0 there
        for site in range(n_spins):  # the true spins are these times the ghost
            words[site] ^= ghost_down
        measure(words, meter)
        streams = try_reversals(words, n_spins, meter, 1.0, work, random, streams)
        record(meter, samples, sweep, first)
        if taken < len(snapshots.after) and snapshots.after[taken] == sweep:
            copy(words, snapshots.words[taken], snapshots.words.shape[1])
            taken += 1
    store_streams(generator, streams)
    return flipped


@inline
def _toss_all_clusters(
    words: Words, adjacency: Adjacency, frontier: Frontier, wanted: np.uint64, streams: Any
) -> Any:
    """Swendsen and Wang's move: split every replica into clusters, and flip each with probability 1/2."""
    free, flipped = frontier.free, 0
    for site in range(len(free)):
        lanes = free[site] & wanted
        if lanes:
            streams, coins = _draw_word(streams)
            streams, flips, _ = flip_cluster(
                words, adjacency, frontier, site, lanes, np.uint64(coins), lanes, streams
            )
            flipped += flips
    for site in range(len(free)):
        free[site] = ~np.uint64(0)
    return streams, flipped


@circuit
def _draw_word(streams: list[Bits]) -> Any:
    following, (random, _) = draw(streams, 2)
    return following, random.total()  # a sum of random words is one
