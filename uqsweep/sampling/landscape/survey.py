"""What is kept of a model's search: a summary that serves every β, in a size that hardly grows with N."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.models.lattice import Lattice
from uqsweep.sampling.landscape import miniatures
from uqsweep.sampling.landscape.domains import (
    BARRIER,
    BONDS,
    COST,
    FLIPS,
    IS_REST,
    SIZE,
    STATE,
    SUMS,
    TAG,
    single_flips,
)
from uqsweep.sampling.landscape.quenches import States
from uqsweep.sampling.landscape.search import Search

STEPS_PER_OCTAVE = 32  # costs within 2% are of one kind, which changes a weight of exp(−20) by half
MOST_FLIPS = 2**16  # that are listed of states other than the first
EXTENDED = 1 / 8  # a domain with this share of a miniature may grow with the lattice


class Kinds(NamedTuple):
    """Excitations of nearly the same size, cost and barrier, with an entry for each kind."""

    estimated: Floats  # their number, generously
    listed: Floats  # those of them that were found
    size: Floats  # in spins
    cost: Floats
    barrier: Floats  # on the way back
    flip: Floats  # the mean cost of flipping one of a domain's spins
    squares: Floats  # by kind and sum: the mean squared change of the bond sum, of M, and of N O by order


class Survey(NamedTuple):
    """Energies are in units of the model's largest coefficient."""

    lattice: Lattice  # the miniature
    states: States  # of it: the lowest, rising
    excess: Floats  # their energies above the first
    is_known: bool  # whether the first is a ground state, also of the whole lattice
    is_frustrated: bool
    quenched: float  # as in `Findings`
    reversal: float  # the cost of reversing all spins
    typical_flip: float  # the median cost of flipping one
    orders: tuple[str, ...]
    flips: Kinds
    domains: Kinds


def length_of(size: Floats, cost: Floats, flip: Floats) -> Floats:
    """A domain's size over its width, which is the number of single flips that cost as much as its walls."""
    is_wide = (cost > flip) & (flip > 0)
    return np.maximum(size * np.divide(flip, cost, out=np.ones_like(cost), where=is_wide), 1)


def survey_of(hamiltonian: Hamiltonian) -> tuple[Survey, float]:
    """The survey, and the unit of its energies."""
    K, B, further = hamiltonian.K, hamiltonian.B, hamiltonian.further
    unit = max(abs(K), abs(B), *(abs(each) for _, each in further)) or 1.0

    def ratio(coefficient: float) -> float:
        return float(f"{coefficient / unit:.13g}")  # the same at every β

    ratios = tuple((name, ratio(each)) for name, each in further)
    return _survey(hamiltonian._replace(K=ratio(K), B=ratio(B), further=ratios)), unit


@lru_cache(maxsize=128)
def _survey(hamiltonian: Hamiltonian) -> Survey:
    lattice, small = hamiltonian.lattice, miniatures.miniature(hamiltonian.lattice)
    search, copies = Search(hamiltonian._replace(lattice=small)), lattice.n_spins / small.n_spins
    found = search.run()

    # Other ground states may have cheaper flips than the first.
    grounds = found.states[found.excess <= search.tolerance][: MOST_FLIPS // small.n_spins + 1]
    flips = single_flips(search.around, grounds, search.patterns.amplitudes)

    is_flip = (found.domains[:, SIZE] == 1) & (found.domains[:, IS_REST] == 0)
    table = found.domains[~is_flip]
    names = table[:, TAG] * found.twins + table[:, STATE]  # the same sites cost otherwise in another twin
    _, rows, times = np.unique(names, return_index=True, return_counts=True)
    table = table[rows]
    # One that was met only once stands for many: for every place of each of two walls, as on a strip.
    length = length_of(table[:, SIZE], table[:, COST], table[:, FLIPS] / table[:, SIZE])
    steps = _steps(table[:, COST], STEPS_PER_OCTAVE)
    as_cheap = np.searchsorted(np.sort(steps), steps, side="right")  # a lone bottleneck has no other place
    stands_for = np.where(times == 1, np.minimum(length, as_cheap) ** 2, 1)
    extended = table[:, SIZE] >= EXTENDED * small.n_spins
    growth = np.where(extended, copies, 1.0)
    least_growth_of_a_wall = copies / np.divide(lattice.shape, small.shape).max()
    table[extended, COST] *= least_growth_of_a_wall
    count = stands_for * growth * found.twins  # each twin has only some of the trials

    return Survey(
        small,
        found.states,
        found.excess,
        is_known=found.is_known and miniatures.is_periodic(found.states[: found.twins], small, lattice),
        is_frustrated=found.is_frustrated,
        quenched=found.quenched,
        reversal=2 * abs(search.around.fields @ found.states[0]) * copies,
        typical_flip=max(float(np.median(flips[:, COST])), 0),
        orders=tuple(search.patterns.components),
        flips=_kinds(search, grounds, flips, copies / len(grounds), *np.ones((2, len(flips)))),
        domains=_kinds(search, found.states, table, copies / found.twins, count, growth),
    )


def _kinds(
    search: Search, states: States, table: Floats, copies: float, count: Floats, growth: Floats
) -> Kinds:
    """From a table of the domains of these states, each of which stands for `count` in every miniature."""
    before = (states @ search.patterns.amplitudes)[table[:, STATE].astype(int)]
    after = (before + table[:, SUMS:]) * (1 - 2 * table[:, [IS_REST]])
    of_orders = search.patterns.lengths(after) - search.patterns.lengths(before)
    of_M = after[:, 0] - before[:, 0] if search.hamiltonian.has_site_fields else of_orders[:, 0]
    squares = np.column_stack([table[:, BONDS], of_M * growth, of_orders * growth[:, None]]) ** 2

    size, cost, barrier = table[:, SIZE] * growth, table[:, COST], table[:, BARRIER]
    cost, barrier = (np.where(each > search.tolerance, each, 0.0) for each in (cost, barrier))
    flip = table[:, FLIPS] / table[:, SIZE]
    keys = _steps(size, 1) << 40 | _steps(cost, STEPS_PER_OCTAVE) << 20 | _steps(barrier, 2)
    kinds = np.unique(keys, return_inverse=True)[1]
    total = np.bincount(kinds, count)

    def mean(column: Floats) -> Floats:
        return np.bincount(kinds, count * column) / total

    return Kinds(
        estimated=copies * total.astype(float),
        listed=copies * np.bincount(kinds).astype(float),
        size=mean(size),
        cost=mean(cost),
        barrier=mean(barrier),
        flip=mean(flip),
        squares=np.column_stack([mean(each) for each in squares.T]),
    )


def _steps(values: Floats, per_octave: int) -> np.ndarray:
    """A logarithm in whole steps, from 0 to below 2²⁰, that is the same on every CPU."""
    fraction, exponent = np.frexp(np.maximum(values, 2.0**-1000))
    return ((exponent + 1000 + 2 * fraction) * per_octave).astype(np.int64)
