"""Measuring 64 replicas of any lattice or graph, whose spins are one word for each site."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.models.orders import UNIFORM, pattern_of
from uqsweep.sampling.kernels.counting import Pairs, count_unlike, pairs_of, weigh_unlike
from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.kernels.samples import Samples, Snapshots
from uqsweep.sampling.kernels.terms import Form, terms_of
from uqsweep.sampling.kernels.vectors import inline
from uqsweep.sampling.kernels.words import Words

MOST_COUNTED = 32  # strengths of one name. The bonds of a name with more are weighed one by one
OF_M, OF_BONDS = 0, 1  # the first two sums. The further terms and the order's components follow


class Meter(NamedTuple):
    """Each sum is Σ w σσ = Σ w − 2 × (the weight of the unlike pairs). A lone site pairs with a down spin."""

    pairs: Pairs  # in sets of equal weight
    weights: Floats  # by sum and set
    weighed_ends: NDArray[np.int32]  # the other pairs
    weighed: Floats
    weighed_edges: NDArray[np.int64]  # where each sum starts and ends in those two
    all_down: Floats  # by sum: Σ w
    sizes: Floats  # by set
    odd: NDArray[np.bool_]  # by sum: whether reversing all spins changes its sign
    counts: NDArray[np.int32]  # work space, by set and lane
    sums: Floats  # the last measurement, by sum and lane


def make_meter(hamiltonian: Hamiltonian, order: str) -> Meter:
    form = Form.of(hamiltonian)
    meter = _meter(form, hamiltonian.anisotropy, order)
    odd = np.ones(len(meter.weights), bool)
    odd[OF_BONDS : OF_BONDS + len(hamiltonian.classes)] = False
    return meter._replace(odd=odd, counts=meter.counts.copy(), sums=meter.sums.copy())


@lru_cache(maxsize=2)
def _meter(form: Form, anisotropy: float, order: str) -> Meter:
    n_spins, terms = form.lattice.n_spins, terms_of(form)
    weights = terms.weights(Hamiltonian(form.lattice, anisotropy=anisotropy))
    is_counted = (np.bincount(terms.name) <= MOST_COUNTED)[terms.name]  # by strength
    counted = is_counted[terms.strengths]
    sublattices, amplitudes = pattern_of(form.lattice, order)
    components = amplitudes[: 0 if order == UNIFORM else None]

    # The sets are the sublattices, and then the counted strengths.
    first = amplitudes.shape[1]
    labels = np.concatenate([sublattices, first - 1 + np.cumsum(is_counted)[terms.strengths[counted]]])
    alone = np.column_stack([np.arange(n_spins, dtype=np.int32), np.full(n_spins, n_spins, np.int32)])
    table = np.zeros((1 + len(form.names) + len(components), first + is_counted.sum()))
    table[OF_M, :first], table[1 + len(form.names) :, :first] = -1, -components
    table[OF_BONDS + terms.name[is_counted], np.arange(first, table.shape[1])] = weights[is_counted]

    weighed = terms.strengths[~counted]
    edges = np.searchsorted(OF_BONDS + terms.name[weighed], np.arange(len(table) + 1))
    return Meter(
        pairs=pairs_of(np.concatenate([alone, terms.ends[counted]]), labels, table.shape[1], n_spins),
        weights=table,
        weighed_ends=terms.ends[~counted],
        weighed=weights[weighed],
        weighed_edges=edges,
        all_down=np.bincount(OF_BONDS + terms.name[weighed], weights[weighed], len(table)).astype(float),
        sizes=np.bincount(labels, minlength=table.shape[1]).astype(float),
        odd=np.empty(0, bool),
        counts=np.zeros((table.shape[1], WORD_LANES), np.int32),
        sums=np.zeros((len(table), WORD_LANES)),
    )


@inline
def measure(words: Words, meter: Meter) -> None:
    """Fill `meter.sums`."""
    count_unlike(words, meter.pairs, meter.counts)
    sums, counts = meter.sums, meter.counts
    for row in range(len(sums)):
        weigh_unlike(words, meter.weighed_ends, meter.weighed, meter.weighed_edges, row, sums)
        for lane in range(WORD_LANES):
            sums[row, lane] = meter.all_down[row] - 2 * sums[row, lane]
        for label in range(len(counts)):
            weight, size = meter.weights[row, label], meter.sizes[label]
            for lane in range(WORD_LANES if weight else 0):
                sums[row, lane] += weight * (size - 2.0 * counts[label, lane])


@inline
def reverse(words: Words, n_spins: int, lanes: int, meter: Meter) -> None:
    """Reverse all spins in these lanes, and what was measured of them."""
    for site in range(n_spins):
        words[site] ^= np.uint64(lanes)
    for row in range(len(meter.sums)):
        for lane in range(WORD_LANES if meter.odd[row] else 0):
            meter.sums[row, lane] *= 1 - 2 * (lanes >> lane & 1)


@inline
def record(
    words: Words, meter: Meter, samples: Samples, sweep: int, first: int, snapshots: Snapshots, taken: int
) -> int:
    """Write the replicas from `first` on into a row of `samples`. Returns how many snapshots are `taken`."""
    sums, further = meter.sums, samples.further.shape[1]
    lanes = min(WORD_LANES, samples.M.shape[1] - first)
    _copy(sums[OF_M], samples.M[sweep, first:], lanes)
    _copy(sums[OF_BONDS], samples.bonds[sweep, first:], lanes)
    for term in range(further):
        _copy(sums[OF_BONDS + 1 + term], samples.further[sweep, term, first:], lanes)
    for component in range(samples.order.shape[1]):
        _copy(sums[OF_BONDS + 1 + further + component], samples.order[sweep, component, first:], lanes)
    if taken < len(snapshots.after) and snapshots.after[taken] == sweep:
        _copy(words, snapshots.words[taken], snapshots.words.shape[1])
        taken += 1
    return taken


@inline
def _copy(source: Any, target: Any, count: int) -> None:
    for index in range(count):
        target[index] = source[index]
