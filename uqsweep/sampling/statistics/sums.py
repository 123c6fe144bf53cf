"""Sums of powers of the samples, by time bin and replica, in memory that does not grow with the run.

A sample is described by three numbers:

    a = |M|
    x = the bond sum, or M²/2N for Curie-Weiss, and any further terms of the energy (see `series.py`)
    t = |M| tanh(B|M|), the mean of M given everything but its sign; with site fields, M itself

Using t in place of M averages over the sign exactly, so the less likely well has its right weight even if
the chain never visits it. Powers are taken about the first sample, so variances lose no digits.
Each further series adds four columns for its powers, and an entry to the centre.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.models.base import Floats

Integers = NDArray[np.int64]

# Columns: four powers of a and of x; t, t² and xt; and the variance of M given |M|, which is a² − t².
A, X, T, TT, XT, HIDDEN, COLUMNS = 0, 4, 8, 9, 10, 11, 12
POWERS, CENTRES = 4, 3  # of a series; and the entries of the centre for a, x and t
TABLE = 4096  # with more spins than this, an exponential per sweep costs nothing
FEWEST_BINS, FEWEST_CELLS = 16, 1024  # in each replica, and in all together


class Terms(NamedTuple):
    """What turns M and the bond sum into x and t."""

    mean_field: float  # x is the bond sum plus this times M²
    B: float
    table: Floats  # from `sign_table`
    signed: bool  # whether t is M itself


def empty_sums(replicas: int, among: int, further: int) -> Floats:
    """Zeros of shape (bins, columns, replicas), with bins enough for a run of `among` replicas.

    In a long run, more than half of the bins are in use.
    """
    power_of_two = 2 ** ((FEWEST_CELLS - 1) // among).bit_length()
    return np.zeros((max(power_of_two, FEWEST_BINS), COLUMNS + POWERS * further, replicas))


def first_column(further: int) -> int:
    """Of the further series with this number."""
    return COLUMNS + POWERS * further


@kernel
def bin_length(sweeps: int, bins: int) -> int:
    """The least power of two for which `bins` bins hold this many sweeps."""
    length = 1
    while length * bins < sweeps:
        length *= 2
    return length


@kernel
def merge_pairs(rows: Floats) -> None:
    """Add neighbouring rows of a matrix, which leaves its second half empty."""
    for row in range(1, len(rows)):
        source, target = rows[row], rows[row // 2]
        for column in range(len(source)):
            target[column] += source[column]
            source[column] = 0


@kernel
def _sign_averaged(a: float, B: float) -> tuple[float, float]:
    """The mean and variance of M, given that |M| = a."""
    odds = math.exp(-2 * abs(B) * a)
    return a * math.tanh(B * a), a * a * 4 * odds / (1 + odds) ** 2


@kernel
def sign_table(n_spins: int, B: float) -> Floats:
    """`_sign_averaged` in row |M| // 2, where a table pays."""
    table = np.empty((n_spins // 2 + 1 if B != 0 and n_spins <= TABLE else 0, 2))
    for row in range(len(table)):
        table[row, 0], table[row, 1] = _sign_averaged(float(2 * row + n_spins % 2), B)
    return table


@kernel
def _add_series(sums: Floats, first: int, values: Floats, centre: float) -> None:
    for replica in range(len(values)):
        d = values[replica] - centre
        sums[first, replica] += d
        sums[first + 1, replica] += d * d
        sums[first + 2, replica] += d * d * d
        sums[first + 3, replica] += (d * d) * (d * d)


@kernel
def add_powers(
    sums: Floats,
    centre: Floats,
    M: Integers,
    bonds: NDArray[Any],
    further: Floats,
    mean_field: float,
    B: float,
    table: Floats,
    signed: bool,
) -> None:
    """Add samples of shape (sweeps, replicas) to one bin's sums. `further` is by sweep, series, replica."""
    a0, x0, t0 = centre[0], centre[1], centre[2]
    for sweep in range(M.shape[0]):
        for replica in range(M.shape[1]):  # no branch and no look-up, so that it vectorizes
            a = float(abs(M[sweep, replica]))
            da, dx = a - a0, bonds[sweep, replica] + mean_field * a * a - x0
            for first, d in ((A, da), (X, dx)):
                sums[first, replica] += d
                sums[first + 1, replica] += d * d
                sums[first + 2, replica] += d * d * d
                sums[first + 3, replica] += (d * d) * (d * d)
        for series in range(further.shape[1]):
            _add_series(sums, COLUMNS + POWERS * series, further[sweep, series], centre[CENTRES + series])
        for replica in range(M.shape[1] if B != 0 or signed else 0):
            whole = abs(M[sweep, replica])
            a, row = float(whole), np.uint64(whole >> 1)
            if signed:
                t, variance = float(M[sweep, replica]), 0.0
            else:
                t, variance = (table[row, 0], table[row, 1]) if len(table) else _sign_averaged(a, B)
            sums[T, replica] += t - t0
            sums[TT, replica] += (t - t0) ** 2
            sums[XT, replica] += (t - t0) * (bonds[sweep, replica] + mean_field * a * a - x0)
            sums[HIDDEN, replica] += variance


@kernel
def add_samples(
    sums: Floats,
    centre: Floats,
    done: int,
    M: Integers,
    bonds: NDArray[Any],
    further: Floats,
    mean_field: float,
    B: float,
    table: Floats,
    signed: bool,
) -> None:
    """Add the samples that follow the first `done` sweeps. Splitting them between calls changes no bit."""
    if done == 0:
        a = float(abs(M[0, 0]))
        centre[0], centre[1] = a, bonds[0, 0] + mean_field * a * a
        centre[2] = M[0, 0] if signed else _sign_averaged(a, B)[0]
        for series in range(further.shape[1]):
            centre[CENTRES + series] = further[0, series, 0]
    bins, length, start = len(sums), bin_length(done, len(sums)), 0
    while start < len(M):
        if done + start == bins * length:
            merge_pairs(sums.reshape(bins, -1))
            length *= 2
        row = (done + start) // length
        stop = min(len(M), (row + 1) * length - done)
        part = slice(start, stop)
        add_powers(sums[row], centre, M[part], bonds[part], further[part], mean_field, B, table, signed)
        start = stop


@kernel
def totals(sums: Floats) -> Floats:
    """Each column's sum over the bins and replicas."""
    total = np.zeros(sums.shape[1])
    for row in range(sums.shape[0]):
        for replica in range(sums.shape[2]):
            for column in range(len(total)):
                total[column] += sums[row, column, replica]
    return total


@kernel
def recentred(sums: Floats, shift: Floats, sweeps: int) -> Floats:
    """The same samples' sums, about a centre that is lower by `shift`: the binomial theorem."""
    length, moved = bin_length(sweeps, len(sums)), sums.copy()
    dx, dt = shift[1], shift[2]
    series = [(A, shift[0]), (X, dx)]
    for further in range(len(shift) - CENTRES):
        series.append((COLUMNS + POWERS * further, shift[CENTRES + further]))
    for row in range(len(sums)):
        count = min(max(sweeps - length * row, 0), length)
        for replica in range(sums.shape[2]):
            old, new = sums[row, :, replica], moved[row, :, replica]
            for first, d in series:
                s1, s2, s3 = old[first], old[first + 1], old[first + 2]
                new[first] += d * count
                new[first + 1] += d**2 * count + 2 * d * s1
                new[first + 2] += d**3 * count + 3 * d**2 * s1 + 3 * d * s2
                new[first + 3] += d**4 * count + 4 * d**3 * s1 + 6 * d**2 * s2 + 4 * d * s3
            new[T] += dt * count
            new[TT] += 2 * dt * old[T] + dt**2 * count
            new[XT] += dx * old[T] + dt * old[X] + dx * dt * count
    return moved
