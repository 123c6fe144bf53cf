"""Measuring 64 replicas of any lattice or graph, whose spins are one word for each site."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.base import Floats
from uqsweep.models.disorder import Realizations
from uqsweep.models.hamiltonian import FIELD_TERMS, Hamiltonian
from uqsweep.models.orders import UNIFORM, amplitudes_of, pattern_of
from uqsweep.models.parameters import H_SPREAD, J_SPREAD
from uqsweep.sampling.kernels.counting import Pairs, count_unlike, pairs_of, weigh_unlike
from uqsweep.sampling.kernels.lane_terms import by_lane, term_factors
from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.kernels.samples import Samples
from uqsweep.sampling.kernels.terms import Form, lone_sites, terms_of
from uqsweep.sampling.kernels.vectors import aligned, inline
from uqsweep.sampling.kernels.words import Words

MOST_COUNTED = 32  # strengths of one name. The bonds of a name with more are weighed one by one
OF_M, OF_BONDS = 0, 1  # the first two sums. The further terms and the order's components follow


class Weighed(NamedTuple):
    """Pairs of sites whose weights have too many values to be counted."""

    ends: NDArray[np.int32]
    weights: NDArray[np.floating]  # by pair, and with disorder by lane
    edges: NDArray[np.int64]  # where each sum's pairs start and end
    totals: Floats  # by sum and lane: Σ w


class Meter(NamedTuple):
    """Each sum is Σ w σσ = Σ w − 2 × (the weight of the unlike pairs). A lone site pairs with a down spin."""

    pairs: Pairs  # in sets of equal weight
    weights: Floats  # by sum and set
    weighed: Weighed
    couplings: Floats  # by sum: its factor in the log weight
    odd: NDArray[np.bool_]  # by sum: whether reversing all spins changes its sign
    odd_couplings: Floats
    counts: NDArray[np.int32]  # work space, by set and lane
    sums: Floats  # the last measurement, by sum and lane


def make_meter(hamiltonian: Hamiltonian, order: str, disorder: Realizations | None = None) -> Meter:
    further, components = dict(hamiltonian.further), 0 if order == UNIFORM else len(amplitudes_of(order))
    couplings = np.array([hamiltonian.B, hamiltonian.K, *further.values(), *[0] * components], float)
    odd = np.array([True, False, *(name in FIELD_TERMS for name in further), *[True] * components])
    shape = Form.of(hamiltonian), hamiltonian.anisotropy, order, len(couplings)
    if disorder is None:
        pairs, weights, weighed = _clean_pairs(*shape)
    else:
        pairs, weights = _counted(*shape, np.hstack([disorder.occupied, term_factors(hamiltonian, disorder)]))
        weighed = _weighed(_disordered_weights(hamiltonian, disorder), len(couplings))
    counts, sums = np.zeros((weights.shape[1], WORD_LANES), np.int32), np.zeros((len(odd), WORD_LANES))
    return Meter(pairs, weights, weighed, couplings, odd, odd * couplings, counts, sums)


@lru_cache(maxsize=2)
def _clean_pairs(form: Form, anisotropy: float, order: str, n_sums: int) -> tuple[Pairs, Floats, Weighed]:
    parts = [(ends, weights) for ends, weights, _ in _uncounted(form, anisotropy)]
    return *_counted(form, anisotropy, order, n_sums), _weighed(parts, n_sums)


def _is_counted(form: Form) -> NDArray[np.bool_]:
    """By strength."""
    names = terms_of(form).name
    return (np.bincount(names) <= MOST_COUNTED)[names]


def _counted(
    form: Form, anisotropy: float, order: str, n_sums: int, factors: NDArray[np.int8] | None = None
) -> tuple[Pairs, Floats]:
    """The sets are the sublattices, and then the strengths. `factors` are by lane, for sites and terms."""
    n_spins, terms, is_counted = form.lattice.n_spins, terms_of(form), _is_counted(form)
    sublattices, amplitudes = pattern_of(form.lattice, order)
    first, counted = amplitudes.shape[1], is_counted[terms.strengths]

    weights = np.zeros((n_sums, first + is_counted.sum()))
    weights[OF_M, :first] = -1
    if order != UNIFORM:
        weights[-len(amplitudes) :, :first] = -amplitudes
    of_strengths = OF_BONDS + terms.name[is_counted], np.arange(first, weights.shape[1])
    weights[of_strengths] = terms.weights(anisotropy)[is_counted]

    ends = np.concatenate([lone_sites(n_spins), terms.ends[counted]])
    labels = np.concatenate([sublattices, first - 1 + np.cumsum(is_counted)[terms.strengths[counted]]])
    if factors is not None:
        factors = factors[:, np.append(np.ones(n_spins, bool), counted)]
    return pairs_of(ends, labels, weights.shape[1], n_spins, factors), weights


def _uncounted(form: Form, anisotropy: float) -> list[tuple[NDArray[np.int32], Floats, NDArray[np.bool_]]]:
    """By name: the ends and weights of the bonds that are not counted, and which of all bonds they are."""
    terms = terms_of(form)
    names = np.where(_is_counted(form), -1, terms.name)[terms.strengths]
    chosen = [names == place for place in range(len(form.names))]
    return [(terms.ends[each], terms.weights(anisotropy)[terms.strengths[each]], each) for each in chosen]


def _disordered_weights(hamiltonian: Hamiltonian, disorder: Realizations) -> list[tuple[Any, Any]]:
    form, further, n_bonds = Form.of(hamiltonian), dict(hamiltonian.further), hamiltonian.lattice.n_bonds
    factors = term_factors(hamiltonian, disorder)
    parts: list[tuple[Any, Any]] = [
        (ends, factors[:, each] * w) for ends, w, each in _uncounted(form, hamiltonian.anisotropy)
    ]
    if J_SPREAD in further:
        weights = disorder.bond_noise * factors[:, :n_bonds] * hamiltonian.weights()
        parts.append((terms_of(form).ends[:n_bonds], weights))
    if H_SPREAD in further:
        parts.append((lone_sites(hamiltonian.n_spins), -disorder.field_noise * disorder.occupied))
    return [(ends, by_lane(weights)) for ends, weights in parts]


def _weighed(parts: list[tuple[Any, Any]], n_sums: int) -> Weighed:
    """From the ends and weights of the bond sum's pairs, and of each further sum's."""
    counts, totals = np.zeros(n_sums, np.int64), np.zeros((n_sums, WORD_LANES))
    for row, (ends, weights) in enumerate(parts, OF_BONDS):
        counts[row], totals[row] = len(ends), weights.sum(axis=0, dtype=float)
    all_ends, all_weights = map(np.concatenate, zip(*parts, strict=True))
    return Weighed(all_ends, aligned(all_weights), np.append(0, np.cumsum(counts)), totals)


@inline
def measure(words: Words, meter: Meter) -> None:
    """Fill `meter.sums`."""
    count_unlike(words, meter.pairs, meter.counts)
    sums, counts, sizes, (ends, weights, edges, totals) = (
        meter.sums,
        meter.counts,
        meter.pairs.sizes,
        meter.weighed,
    )
    for row in range(len(sums)):
        weigh_unlike(words, ends, weights, edges, row, sums)
        for lane in range(WORD_LANES):
            sums[row, lane] = totals[row, lane] - 2 * sums[row, lane]
        for label in range(len(counts)):
            weight = meter.weights[row, label]
            for lane in range(WORD_LANES if weight else 0):
                sums[row, lane] += weight * (sizes[label, lane] - 2.0 * counts[label, lane])


@inline
def add_up(meter: Meter, factors: Floats, total: Floats) -> bool:
    """Fill `total`, by lane, with the sums times these factors. False if all of them are 0."""
    any_term = False
    for lane in range(WORD_LANES):
        total[lane] = 0
    for row in range(len(factors)):
        any_term |= factors[row] != 0
        for lane in range(WORD_LANES if factors[row] else 0):
            total[lane] += factors[row] * meter.sums[row, lane]
    return any_term


@inline
def record(meter: Meter, samples: Samples, row: int, first: int) -> None:
    """Write the last measurement into a row of `samples`, as the replicas from `first` on."""
    sums, further = meter.sums, samples.further.shape[1]
    lanes = min(WORD_LANES, samples.M.shape[1] - first)
    copy(sums[OF_M], samples.M[row, first:], lanes)
    copy(sums[OF_BONDS], samples.bonds[row, first:], lanes)
    for term in range(further):
        copy(sums[OF_BONDS + 1 + term], samples.further[row, term, first:], lanes)
    for component in range(samples.order.shape[1]):
        copy(sums[OF_BONDS + 1 + further + component], samples.order[row, component, first:], lanes)


@inline
def copy(source: Any, target: Any, count: int) -> None:
    for index in range(count):
        target[index] = source[index]
