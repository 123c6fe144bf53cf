"""How many configurations of a small periodic lattice have each magnetization and bond sum."""

import threading
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.models.base import Floats

Integers = NDArray[np.int64]

_COUNTING = threading.Lock()  # threads wait for one count instead of repeating it


class Counts(NamedTuple):
    """One entry for each pair of sums that occurs, with M ≥ 0. Those at −M are the same."""

    M: Floats
    bonds: Floats
    log_count: Floats


def counts(dimension: int, size: int) -> Counts:
    """Counted once in each process."""
    with _COUNTING:
        return _counts(dimension, size)


@cache
def _counts(dimension: int, size: int) -> Counts:
    n_spins = size**dimension
    down, pairs, log_count = _ring(size) if dimension == 1 else _torus(dimension, size)
    return Counts(n_spins - 2.0 * down, dimension * n_spins - 4.0 * pairs, log_count)


def _ring(n: int) -> tuple[Integers, Integers, Floats]:
    """Down spins, pairs of broken bonds, and log counts: k domains of each sign lie in (n/k) C C ways."""
    log_factorial = np.append(0, np.cumsum(np.log(np.arange(1, n + 1, dtype=np.longdouble))))
    down, k = np.add(np.tril_indices(n // 2), 1)
    ways = log_factorial[down - 1] - log_factorial[down - k] - 2 * log_factorial[k - 1]
    ways += log_factorial[n - down - 1] - log_factorial[n - down - k] + np.log(n / k)
    return np.append(0, down), np.append(0, k), np.append(0, ways.astype(float))


def _torus(dimension: int, size: int) -> tuple[Integers, Integers, Floats]:
    """The same, layer by layer from each distinct first layer. Only sums of positive terms occur."""
    sites, n_spins = size ** (dimension - 1), size**dimension
    states = np.arange(2**sites)
    layers = (states[:, None] >> np.arange(sites) & 1).reshape(-1, *[size] * (dimension - 1))
    downs = layers.reshape(-1, sites).sum(axis=1)
    broken = sum(
        (layers != np.roll(layers, 1, axis)).reshape(-1, sites).sum(axis=1) for axis in range(1, dimension)
    )
    pairs = np.asarray(broken) // 2
    total = np.zeros((n_spins + 1, dimension * n_spins // 2 + 1))
    table = np.empty((n_spins - 2 * sites + 1, len(states), total.shape[1]))
    for first, copies in zip(*np.unique(_representatives(layers), return_counts=True), strict=True):
        total += copies * _close(first, downs, pairs, size, table)
    total = ((total + total[::-1]) / 2)[: n_spins // 2 + 1]  # representatives stand for their flips too
    down, pair = np.nonzero(total)
    return down, pair, np.log(total[down, pair])


def _representatives(layers: Integers) -> Integers:
    """For each state of a layer, the least one that shifts, reflections and a flip turn it into."""
    images = [layers, 1 - layers]
    for axis in range(1, layers.ndim):
        images += [np.flip(each, axis) for each in images]
        images = [np.roll(each, shift, axis) for each in images for shift in range(layers.shape[axis])]
    digits = 2 ** np.arange(layers[0].size)
    return np.min([each.reshape(len(layers), -1) @ digits for each in images], axis=0)


@kernel
def _close(first: int, downs: Integers, pairs: Integers, size: int, table: Floats) -> Floats:
    """The counts by down spins and pairs of broken bonds, of the lattices that have this first layer.

    table[n, s, p] counts the stacks of layers from `first` to s that have n down spins in between, and 2p
    broken bonds, or 2p + 1 if s and `first` differ at an odd number of sites.
    """
    sites, most = downs[-1], table.shape[2]
    table[:] = 0
    for s in range(len(downs)):
        table[0, s, pairs[first] + pairs[s] + downs[s ^ first] // 2] = 1
    for between in range(1, size - 1):
        width = min(most, (between + 2) * most // size + 1)
        work, spare = np.zeros((len(downs), width + 1)), np.zeros((len(downs), width + 1))
        for n in range(between * sites, -1, -1):
            for s in range(len(downs)):
                row, source = work[s, 1:], table[max(n - downs[s], 0), s]
                for p in range(width):
                    row[p] = source[p] if n >= downs[s] else 0
            for site in range(sites):
                _add_site(work, spare, 1 << site, first, downs)
                work, spare = spare, work
            for s in range(len(downs)):
                table[n, s, : pairs[s]] = 0
                row, source = table[n, s, pairs[s] : width], work[s, 1:]
                for p in range(len(row)):
                    row[p] = source[p]
    total = np.zeros((sites * size + 1, most))
    for n in range(len(table)):
        for s in range(len(downs)):
            row, source = total[n + downs[first] + downs[s], (downs[s ^ first] + 1) // 2 :], table[n, s]
            for p in range(len(row)):
                row[p] += source[p]
    return total


@kernel
def _add_site(old: Floats, new: Floats, bit: int, first: int, downs: Integers) -> None:
    """Put a spin on top of one site; a different one breaks a bond. Column 0 is a margin of zeros."""
    for s in range(len(old)):
        row, same = new[s, 1:], old[s, 1:]
        other = old[s ^ bit, downs[s ^ first] % 2 :]
        for p in range(len(row)):
            row[p] = same[p] + other[p]
