"""log Z, the entropy, and cumulants of sums over bonds and sites.

For each configuration of its front, a table has the log weight of the spins behind it, and the entropy and
cumulants of their conditional law. Given the front, separate branches are independent, so all these add.
The sum over a spin then mixes two laws. No weight is formed, so none overflows, and a variance is a sum of
positive terms, so it keeps its digits.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.models.base import Floats
from uqsweep.solutions.finite.elimination import MAX_FRONT
from uqsweep.solutions.finite.elimination.fronts import NONE, Fronts, Integers, addresses, selected

# A table's first rows. After the means come the covariances, and then pairs of higher cumulants.
_ENTROPY, _LOG, _CONTRAST, _MEANS = range(4)
LOG_WEIGHT = 0  # the statistic −βH, which comes before those that are asked for
_BLOCK_BITS = 7  # so many entries at a time stay in the first-level cache
_BLOCK = 1 << _BLOCK_BITS
_UP, _DOWN = 0, 1
_ENTRIES_AT_ONCE = 2**24  # about half a second, after which the kernel returns to Python


class Statistics(NamedTuple):
    """Sums Σ bonds[i] σσ + Σ sites[i] σ, numbered from 1, and what is wanted beyond their means."""

    bonds: Floats  # by statistic and bond; before these by model, if each has its own
    sites: Floats  # by statistic and site, likewise
    pairs: Sequence[tuple[int, int]] = ()  # whose covariance is wanted
    higher: Sequence[int] = ()  # whose third and fourth cumulants are. `pairs` must have their variances
    # A factor for each of the first pairs. Their sum is carried too, and keeps its digits where they cancel.
    contrast: Sequence[float] = ()

    @property
    def rows(self) -> int:
        return _MEANS + 1 + self.sites.shape[-2] + len(self.pairs) + 2 * len(self.higher)


class Cumulants(NamedTuple):
    """Totals, not values per site. Each has one entry for each model."""

    log_partition: Floats
    entropy: Floats
    contrast: Floats
    means: Floats  # by statistic first
    covariances: dict[tuple[int, int], Floats]
    third: dict[int, Floats]
    fourth: dict[int, Floats]


def cumulants(
    fronts: Fronts, couplings: Floats, fields: Floats, statistics: Statistics, chances: Floats | None = None
) -> Cumulants:
    """Solve models that share their bonds. Each row of `couplings` and `fields` is that of a `Network`.

    `chances`, of shape (models, entries of all tables, 2), receives the probabilities that a step's spin is
    up and down, given its front.
    """
    pairs, higher, n_means = list(statistics.pairs), list(statistics.higher), 1 + statistics.sites.shape[-2]
    starts, length = addresses(fronts.inputs, fronts.sizes * statistics.rows)
    couplings, fields = (np.ascontiguousarray(each, float) for each in (couplings, fields))
    weights = [np.array(each, float, copy=None, order="C", ndmin=3) for each in statistics[:2]]
    with_variances = [(each, pairs.index((each, each))) for each in higher]
    wanted: list[NDArray[Any]] = [np.array(each, np.int64).reshape(-1, 2) for each in (pairs, with_variances)]
    wanted.append(np.array(statistics.contrast, float))
    chances = np.empty((len(fields), 0, 2)) if chances is None else chances
    found, tables = np.zeros((len(fields), statistics.rows)), np.empty(length)
    entries = np.append(0, np.cumsum(fronts.sizes))  # of the tables before each step
    cuts = [0, *np.flatnonzero(np.diff(entries[:-1] // _ENTRIES_AT_ONCE)).tolist(), len(fronts.sites)]
    greatest = np.zeros(len(entries))  # log weight in each table. The last entry stands for NONE
    at_once = max(1, _ENTRIES_AT_ONCE // int(entries[-1]))  # 1 where a model's steps are cut into spans
    for first in range(0, len(fields), at_once):
        of_models = [each[first : first + at_once] for each in (couplings, fields, chances, found)]
        own = [each[first : first + at_once] if len(each) > 1 else each for each in weights]
        for span in pairwise(cuts):
            _eliminate(fronts, span, starts, entries, tables, greatest, *own, *wanted, *of_models)
    firsts, means, second, rest = np.split(found.T, np.cumsum([_MEANS, n_means, len(pairs)]))
    entropy, log, contrast = firsts
    constant = couplings[:, fronts.loops].sum(axis=1)
    means[LOG_WEIGHT] += constant
    means[1:] += weights[0][..., fronts.loops].sum(axis=-1).T
    third, fourth = (dict(zip(higher, each, strict=True)) for each in (rest[::2], rest[1::2]))
    return Cumulants(
        log + constant, entropy, contrast, means, dict(zip(pairs, second, strict=True)), third, fourth
    )


@kernel
def _eliminate(
    fronts: Fronts,
    span: tuple[int, int],
    starts: Integers,
    entries: Integers,
    tables: Floats,
    greatest: Floats,
    bond_weights: Floats,
    site_weights: Floats,
    pairs: Integers,
    higher: Integers,
    contrast: Floats,
    couplings: Floats,
    fields: Floats,
    chances: Floats,
    found: Floats,
) -> None:
    """Fill the tables of a span of steps, for each model. The last table has one entry, which is `found`."""
    sites, widths, inputs, masks, first_bond, bonds, bits, _ = fronts
    rows, n_means = found.shape[1], 1 + site_weights.shape[1]
    slopes, local = np.empty((n_means, MAX_FRONT + 2)), np.empty((n_means, _BLOCK))
    up, down, mixed = np.empty((rows, _BLOCK)), np.empty((rows, _BLOCK)), np.empty((rows, _BLOCK))
    shares, offsets = np.empty((3, _BLOCK)), np.zeros((2, _BLOCK), np.uint64)
    common = np.zeros(rows)
    for model in range(len(found)):
        of_bonds, of_sites = bond_weights[model % len(bond_weights)], site_weights[model % len(site_weights)]
        for step in range(span[0], span[1]):
            site, width = sites[step], widths[step]
            # A statistic's terms in this spin are σ (slopes[width] + Σ slopes[bit] σ_bit).
            for each in range(n_means):
                for bit in range(width + 1):
                    slopes[each, bit] = 0
                if site != NONE:
                    slopes[each, width] = of_sites[each - 1, site] if each else fields[model, site]
                    for at in range(first_bond[site], first_bond[site + 1]):
                        bond = bonds[at]
                        slopes[each, bits[at]] += of_bonds[each - 1, bond] if each else couplings[model, bond]
            low = min(width, _BLOCK_BITS)
            n = 1 << low
            _tabulate(slopes, width, low, local)
            for side in range(2):
                for bit in range(low):
                    stride = np.uint64(selected(1 << bit, masks[step, side]))
                    for i in range(1 << bit):
                        offsets[side, (1 << bit) + i] = offsets[side, i] + stride
            # Taking out what the inputs' entries have in common keeps the rest small, and so precise: their
            # greatest log weight, and a whole number from each mean, which leaves whole numbers exact.
            common[_LOG], top = greatest[inputs[step, 0]] + greatest[inputs[step, 1]], -math.inf
            for row in range(_MEANS, _MEANS + n_means):
                common[row] = 0
                for side in range(2):
                    source = inputs[step, side]
                    if source != NONE:
                        common[row] += np.rint(tables[starts[source] + (row << widths[source])])
            for first in range(0, 1 << width, n):
                _own_terms(slopes, width, low, first, local, common, up, down)
                for side in range(2):
                    source = inputs[step, side]
                    if source != NONE:
                        mask, size = masks[step, side], 1 << widths[source]
                        at_up = starts[source] + selected(first, mask)
                        at_down = at_up + (mask >> width) * size // 2
                        _add_table(tables, at_up, at_down, size, offsets, side, n, up, down)
                top = max(
                    top, _mix(up, down, n, n_means, pairs, higher, contrast, site == NONE, shares, mixed)
                )
                for row in range(rows):
                    to = np.uint64(starts[step] + (row << width) + first)
                    for i in range(n):
                        tables[to + np.uint64(i)] = mixed[row, i]
                for i in range(n if chances.size else 0):
                    for spin in (_UP, _DOWN):
                        chances[model, entries[step] + first + i, spin] = shares[spin, i]
            greatest[step] = top
            for row in range(_MEANS + n_means):
                found[model, row] += common[row]
        for row in range(rows if span[1] == len(sites) else 0):
            found[model, row] += mixed[row, 0]


@kernel
def _tabulate(slopes: Floats, width: int, low: int, local: Floats) -> None:
    """Each statistic's terms in the spin, if it is up: from its field, and the front's `low` first spins."""
    for each in range(len(slopes)):
        local[each, 0] = slopes[each, width]
        for bit in range(low):
            for i in range(1 << bit):
                local[each, (1 << bit) + i] = local[each, i] - slopes[each, bit]
                local[each, i] += slopes[each, bit]


@kernel
def _own_terms(
    slopes: Floats, width: int, low: int, first: int, local: Floats, common: Floats, up: Floats, down: Floats
) -> None:
    """Start the block of entries from `first` on with the terms in the spin, for its two values."""
    for each in range(len(slopes)):
        rest = 0.0
        for bit in range(low, width):
            rest += slopes[each, bit] * (1 - 2 * (first >> bit & 1))
        row, of_mean, of_log = _MEANS + each, common[_MEANS + each], common[_LOG]
        for i in range(1 << low):
            terms = local[each, i] + rest
            up[row, i], down[row, i] = terms - of_mean, -terms - of_mean
        for i in range(1 << low if each == LOG_WEIGHT else 0):
            terms = local[each, i] + rest
            up[_LOG, i], down[_LOG, i] = terms - of_log, -terms - of_log
    for i in range(1 << low):
        up[_ENTROPY, i] = down[_ENTROPY, i] = up[_CONTRAST, i] = down[_CONTRAST, i] = 0
    for row in range(_MEANS + len(slopes), len(up)):
        for i in range(1 << low):
            up[row, i] = down[row, i] = 0


@kernel
def _add_table(
    tables: Floats,
    at_up: int,
    at_down: int,
    size: int,
    offsets: NDArray[np.uint64],
    side: int,
    n: int,
    up: Floats,
    down: Floats,
) -> None:
    for row in range(len(up)):
        from_up, from_down = np.uint64(at_up + row * size), np.uint64(at_down + row * size)
        for i in range(n):
            up[row, i] += tables[from_up + offsets[side, i]]
            down[row, i] += tables[from_down + offsets[side, i]]


@kernel
def _mix(
    up: Floats,
    down: Floats,
    n: int,
    n_means: int,
    pairs: Integers,
    higher: Integers,
    contrast: Floats,
    extra: bool,
    shares: Floats,
    mixed: Floats,
) -> float:
    """Mix the laws of the spin's two values, with the `shares` p and q. Returns the greatest log weight."""
    top, gains = -math.inf, shares[2]  # a spare row
    for i in range(n):
        gap = up[_LOG, i] - down[_LOG, i]
        odds = 0.0 if extra else math.exp(-abs(gap))  # an extra spin stays up
        likelier = 1 / (1 + odds)
        gain = math.log(1 + odds) + (odds - ((1 + odds) - 1)) * likelier  # log1p, in half its time
        shares[_UP, i] = likelier if gap >= 0 else odds * likelier
        shares[_DOWN, i] = odds * likelier if gap >= 0 else likelier
        mixed[_LOG, i] = max(up[_LOG, i], down[_LOG, i]) + gain
        top = max(top, mixed[_LOG, i])
        gains[i] = gain + odds * likelier * abs(gap)  # the spin's own entropy
    for row in range(len(up)):
        for i in range(n if row != _LOG else 0):  # from the likelier value, which a frozen spin keeps exactly
            p, q, change = shares[_UP, i], shares[_DOWN, i], up[row, i] - down[row, i]
            mixed[row, i] = up[row, i] - q * change if p >= q else down[row, i] + p * change
            down[row, i] = change
    differences, second = down, _MEANS + n_means
    for i in range(n):
        mixed[_ENTROPY, i] += gains[i]
        gains[i] = 0
    for k in range(len(pairs)):
        one, other = _MEANS + pairs[k, 0], _MEANS + pairs[k, 1]
        factor = contrast[k] if k < len(contrast) else 0.0
        for i in range(n):
            between = shares[_UP, i] * shares[_DOWN, i] * differences[one, i] * differences[other, i]
            mixed[second + k, i] += between
            gains[i] += factor * between
    for i in range(n):
        mixed[_CONTRAST, i] += gains[i]
    for k in range(len(higher)):
        of_mean, of_variance, third = (
            _MEANS + higher[k, 0],
            second + higher[k, 1],
            second + len(pairs) + 2 * k,
        )
        for i in range(n):
            p, q = shares[_UP, i], shares[_DOWN, i]
            mean, variance = differences[of_mean, i], differences[of_variance, i]
            mixed[third, i] += p * q * mean * (3 * variance + (q - p) * mean * mean)
            quartic = mean * mean * (6 * (q - p) * variance + (1 - 6 * p * q) * mean * mean)
            mixed[third + 1, i] += p * q * (4 * mean * differences[third, i] + 3 * variance**2 + quartic)
    return top
