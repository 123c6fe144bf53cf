"""Counting bits lane by lane: how many spins of each replica are up, or how many pairs of them are unlike.

Words are taken eight at a time, and added by carry-save adders (Harley and Seal's method), so that only one
vector in eight has to be spread out over the lanes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.sampling.kernels.lanes import BYTE, FLOAT32, FLOAT64, INT32, WORD_LANES, Lanes
from uqsweep.sampling.kernels.vectors import WORDS, Bits, Memory, aligned, circuit, inline, repeat
from uqsweep.sampling.kernels.words import Words, as_words

_AT_ONCE = 8  # stretches, which give one vector of eights
_MOST_EIGHTS = 255 // WORDS  # vectors of them that a byte can count
_SHORT, _FEWEST_SCATTERED = 3, 128  # a mean length below which so many pairs are faster one by one: timed
_FIRST_WORDS = np.tril(np.full((WORDS + 1, WORDS), 2**64 - 1, np.uint64), -1)  # row n has n words of ones


class Pairs(NamedTuple):
    """Several sets of pairs of sites, cut into stretches along which both sites' numbers go up by one."""

    stretches: NDArray[np.uint32]  # rows of the two first sites, and a length of at most WORDS
    edges: NDArray[np.int64]  # where each set starts and ends in `stretches`, in units of _AT_ONCE rows
    masks: Words  # the bits that count: by length, or with disorder by stretch
    inverted: Words | None  # by stretch: the bits of the pairs that count if they are alike
    sizes: NDArray[np.int32]  # by set and lane: the pairs that count
    scattered: NDArray[np.bool_]  # by set: its stretches are single pairs, and WORDS of them fill one vector


def pairs_of(
    ends: NDArray[np.integer],
    labels: NDArray[np.integer],
    sets: int,
    n_spins: int,
    factors: NDArray[np.int8] | None = None,
) -> Pairs:
    """Row i of `ends` is in the set labels[i]. Rows in which both numbers go up by one are the fastest.

    To count a site's up spins, pair it with site `n_spins`: the words must have their `MARGIN`. `factors`, by
    lane and pair, are 0 for a pair that does not count and −1 for one that counts if it is alike.
    """
    order = np.argsort(labels, kind="stable")
    sorted_pairs = ends.astype(np.int32, copy=False)[order], labels.astype(np.int32)[order]
    scattered = np.zeros(sets, bool)
    rows, edges = _cut(*sorted_pairs, scattered, n_spins)
    if factors is None:
        sizes = np.bincount(labels, minlength=sets)
        scattered = (sizes >= _FEWEST_SCATTERED) & (sizes < _SHORT * _AT_ONCE * np.diff(edges))
        if scattered.any():
            rows, edges = _cut(*sorted_pairs, scattered, n_spins)
        by_lane = sizes[:, None].repeat(WORD_LANES, axis=1).astype(np.int32)
        return Pairs(rows, edges, _FIRST_WORDS, None, by_lane, scattered)
    masks, inverted = aligned(np.zeros((2, len(rows), WORDS), np.uint64))
    filled = np.arange(WORDS) < rows[:, 2:]
    masks[filled], inverted[filled] = as_words(factors != 0)[order], as_words(factors < 0)[order]
    sizes = np.transpose([np.bincount(labels[each != 0], minlength=sets) for each in factors])
    return Pairs(rows, edges, masks, inverted, np.ascontiguousarray(sizes, np.int32), scattered)


@kernel
def _cut(
    ends: NDArray[np.int32], labels: NDArray[np.int32], scattered: NDArray[np.bool_], n_spins: int
) -> tuple[Any, Any]:
    """The rows that fill up a set pair a site with itself."""
    sets = len(scattered)
    rows = np.zeros((len(ends) + _AT_ONCE * (sets + WORDS * scattered.sum()), 3), np.uint32)
    edges, pair = np.zeros(sets + 1, np.int64), 0
    for label in range(sets):
        row, (longest, batches) = edges[label] * _AT_ONCE, (1, WORDS) if scattered[label] else (WORDS, 1)
        while pair < len(ends) and labels[pair] == label:
            first, second, length = ends[pair, 0], ends[pair, 1], 0
            while (
                length < longest
                and pair < len(ends)
                and labels[pair] == label
                and ends[pair, 0] == first + length
                and ends[pair, 1] == min(second + length, n_spins)
            ):
                pair, length = pair + 1, length + 1
            rows[row, 0], rows[row, 1], rows[row, 2] = first, second, length
            row += 1
        edges[label + 1] = edges[label] - (edges[label] * _AT_ONCE - row) // (batches * _AT_ONCE) * batches
    return rows[: edges[-1] * _AT_ONCE].copy(), edges


@inline
def count_unlike(words: Words, pairs: Pairs, counts: NDArray[np.int32]) -> None:
    """Fill `counts`, by set and lane, with the number of pairs whose bits differ."""
    stretches, edges, masks, inverted, _, scattered = pairs
    for label in range(len(edges) - 1):
        zero = repeat(0)
        digits, total, end = (zero, zero, zero), _no_total(zero), edges[label + 1]
        span = _MOST_EIGHTS * (WORDS if scattered[label] else 1)
        start = edges[label]
        while start < end:
            eights = _no_eights(zero)
            if scattered[label]:
                for batch in range(start, min(start + span, end), WORDS):
                    digits, eights = _add_single_pairs(words, stretches, batch, digits, eights)
            else:
                for batch in range(start, min(start + span, end)):
                    digits, eights = _add_stretches(words, stretches, masks, inverted, batch, digits, eights)
            start += span
            total = _add_eights(total, eights)
        _finish(counts, label, total, digits)


@circuit
def _no_total(any_bits: Bits) -> Lanes:
    return Lanes.full(any_bits.builder, INT32, 0)


@circuit
def _no_eights(any_bits: Bits) -> Lanes:
    return Lanes.full(any_bits.builder, BYTE, 0)


@circuit
def _add_stretches(
    words: Memory,
    stretches: Memory,
    masks: Memory,
    inverted: Memory | None,
    batch: Bits,
    digits: list[Bits],
    eights: Bits,
) -> Any:
    terms = []
    for row in (batch * _AT_ONCE + each for each in range(_AT_ONCE)):
        first, second, length = (stretches.index(row * 3 + each) for each in range(3))
        unlike = words.vector_from(first) ^ words.vector_from(second)
        terms.append(unlike & masks[length] if inverted is None else (unlike ^ inverted[row]) & masks[row])
    return _add_vectors(terms, digits, eights)


@circuit
def _add_single_pairs(words: Memory, stretches: Memory, batch: Bits, digits: list[Bits], eights: Bits) -> Any:
    rows = (batch * _AT_ONCE + each for each in range(_AT_ONCE * WORDS))
    unlike = [words.word(stretches.index(row * 3)) ^ words.word(stretches.index(row * 3 + 1)) for row in rows]
    terms = [Bits.joined(unlike[first : first + WORDS]) for first in range(0, len(unlike), WORDS)]
    return _add_vectors(terms, digits, eights)


def _add_vectors(terms: list[Bits], digits: list[Bits], eights: Bits) -> Any:
    """The new ones, twos and fours, and the eights by lane."""
    new_digits = []
    for digit in digits:
        carries = []
        for a, b in zip(terms[::2], terms[1::2], strict=True):
            carries.append((a & b) | (digit & (a | b)))
            digit = digit ^ a ^ b
        new_digits.append(digit)
        terms = carries
    return new_digits, _spread(Lanes.of(eights), terms[0], 1)


def _spread(counts: Lanes, bits: Bits, weight: int) -> Lanes:
    """Add the weight for each of the vector's words that has a lane's bit."""
    for word in bits.split():
        counts = (counts + weight).where(word, counts)
    return counts


@circuit
def _add_eights(total: Bits, eights: Bits) -> Lanes:
    return Lanes.of(total) + Lanes.of(eights).to(INT32) * 8


@circuit
def _finish(counts: Memory, row: Bits, total: Bits, digits: list[Bits]) -> None:
    ones, twos, fours = (
        _spread(Lanes.full(row.builder, BYTE, 0), bits, 2**power) for power, bits in enumerate(digits)
    )
    ((ones + twos + fours).to(INT32) + total).store(counts, row)


@inline
def weigh_unlike(
    words: Words, ends: NDArray[np.int32], weights: Any, edges: Any, row: int, sums: Any
) -> None:
    """Fill a row of `sums` with the weight of the unlike pairs between two `edges`, one by one."""
    total = _no_weight(0)
    for pair in range(np.uint64(edges[row]), np.uint64(edges[row + 1])):
        unlike = words[np.uint32(ends[pair, 0])] ^ words[np.uint32(ends[pair, 1])]
        total = _add_weight(total, unlike, weights, pair)
    _store(sums, row, total)


@circuit
def _no_weight(any_bits: Bits) -> Lanes:
    return Lanes.full(any_bits.builder, FLOAT64, 0)


@circuit
def _add_weight(total: Bits, word: Bits, weights: Memory, index: Bits) -> Lanes:
    by_lane = weights.ndim == 2
    weight = (
        Lanes.load(weights, FLOAT32, index).to(FLOAT64) if by_lane else Lanes.repeat(weights, FLOAT64, index)
    )
    return (weight + total).where(word, Lanes.of(total))


@circuit
def _store(sums: Memory, row: Bits, total: Bits) -> None:
    Lanes.of(total).store(sums, row)
