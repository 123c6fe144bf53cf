"""Moments of a finite system, as sums over the values of its magnetization and bond sum.

Each law lists only M ≥ 0, in the field |B|. The entry at −M has exp(−2|B|M) times the weight.
"""

import math

import numpy as np

from uqsweep.jit import kernel
from uqsweep.models.base import Floats

# The rows of a summary. Means and covariances are those of (m, bond, m²/2).
PRESSURE, MEANS, COVARIANCES, SHAPE, ROWS = 0, slice(1, 4), slice(4, 13), slice(13, 16), 16

_NEGLIGIBLE = -50.0  # a log weight relative to the greatest
_UNDERFLOW = -740.0


@kernel
def _summarize(M: Floats, bonds: Floats, logs: Floats, mode: int, B: float, n: float, out: Floats) -> None:
    """Fill `out` from log weights that are 0 at the `mode`, whose share of the pressure is left out.

    Moments are taken about the mode, so that a variance keeps its digits however small it is.
    """
    total = signed = fourth = 0.0
    first, second = np.zeros(4), np.zeros((4, 4))  # of M, bonds, M² and |M|
    step = np.zeros(4)
    last = odds = excess = -1.0
    for i in range(len(M)):
        if logs[i] < _UNDERFLOW:
            continue
        if M[i] != last:
            last, exponent = M[i], -2 * abs(B) * M[i]
            odds = math.exp(exponent) if last else 0.0  # M = 0 is its own mirror image
            excess = 1 - odds if odds < 0.5 else -math.expm1(exponent)
        weight = math.exp(logs[i])
        mirrored, both = weight * odds, weight * (1 + odds)
        near, far = last - M[mode], -last - M[mode]
        step[1], step[2], step[3] = bonds[i] - bonds[mode], -near * far, near
        total += both
        signed += weight * excess * last
        fourth += both * last**4
        moment = weight * near + mirrored * far
        first[0] += moment
        second[0, 0] += weight * near * near + mirrored * far * far
        for a in range(1, 4):
            first[a] += both * step[a]
            second[a, 0] += moment * step[a]
            for b in range(1, 4):
                second[a, b] += both * step[a] * step[b]
    units = (math.copysign(1 / n, B), 1 / n, 0.5 / n**2, 1 / n)
    square = M[mode] ** 2 + first[2] / total
    out[0] = math.log(total) / n
    out[1] = signed / total * units[0] + 0.0
    out[2] = (bonds[mode] + first[1] / total) / n
    out[3] = square * units[2]
    for a in range(3):
        for b in range(3):
            covariance = (second[max(a, b), min(a, b)] - first[a] * first[b] / total) / total
            uncorrelated = B == 0 and (a == 0) != (b == 0)
            out[4 + 3 * a + b] = 0 if uncorrelated else n * covariance * units[a] * units[b]
    out[13] = (M[mode] + first[3] / total) / n
    out[14] = (second[3, 3] - first[3] ** 2 / total) / total / n
    out[15] = 1 - fourth / total / square / square / 3


@kernel
def counted(M: Floats, bonds: Floats, log_count: Floats, n: float, couplings: Floats, out: Floats) -> None:
    """Summaries from counts of states, for each row (B, K, A) of `couplings`."""
    logs = np.empty(len(M))
    for point in range(len(out)):
        B, K, A = couplings[point]
        mode = 0
        for _ in range(2):  # differences of whole numbers from the mode are exact
            M0, bonds0, log0 = M[mode], bonds[mode], log_count[mode]
            for i in range(len(M)):
                coupled = (abs(B) + A * (M[i] + M0) / (2 * n)) * (M[i] - M0) + K * (bonds[i] - bonds0)
                logs[i] = coupled + (log_count[i] - log0)
            mode = int(np.argmax(logs))
        top = logs[mode]
        for i in range(len(M)):
            logs[i] -= top
        _summarize(M, bonds, logs, mode, B, n, out[point])
        m = M[mode] / n
        out[point, 0] += log_count[mode] / n + (abs(B) + A * m / 2) * m + K * (bonds[mode] / n)


@kernel
def curie_weiss(n: int, couplings: Floats, out: Floats) -> None:
    """Summaries for each row (B, K, A), from the weights around the one peak that M ≥ 0 has. K is unused."""
    reach = min(n // 2, int(4 * n**0.75) + 64)  # the widest peak, near the critical point, spans 3 n^¾
    M, logs, bonds = np.empty(2 * reach + 1), np.empty(2 * reach + 1), np.zeros(2 * reach + 1)
    for point in range(len(out)):
        B, A = abs(couplings[point, 0]), couplings[point, 2]
        peak = _peak(n, B, A)
        start = stop = reach
        M[reach], logs[reach] = n - 2 * peak, 0
        while stop < 2 * reach and M[stop] > 1 and logs[stop] > _NEGLIGIBLE:
            logs[stop + 1] = logs[stop] + _log_ratio(n, peak + stop - reach, B, A)
            M[stop + 1] = M[stop] - 2
            stop += 1
        while start > 0 and M[start] < n and logs[start] > _NEGLIGIBLE:
            logs[start - 1] = logs[start] - _log_ratio(n, peak + start - reach - 1, B, A)
            M[start - 1] = M[start] + 2
            start -= 1
        stop += 1
        _summarize(
            M[start:stop], bonds, logs[start:stop], reach - start, couplings[point, 0], float(n), out[point]
        )
        m = M[reach] / n
        out[point, 0] += _log_binomial(n, peak) / n + (B + A * m / 2) * m


@kernel
def curie_weiss_logs(n: int, B: float, A: float) -> Floats:
    """The log weight of every number of up spins, relative to the greatest."""
    logs, peak = np.zeros(n + 1), _peak(n, abs(B), A)
    for down in range(peak, n // 2):
        logs[down + 1] = logs[down] + _log_ratio(n, down, abs(B), A)
    for down in range(peak - 1, -1, -1):
        logs[down] = logs[down + 1] - _log_ratio(n, down, abs(B), A)
    for down in range(n // 2 + 1):
        logs[n - down] = logs[down] - 2 * abs(B) * (n - 2 * down)
    return logs if B < 0 else logs[::-1].copy()


@kernel
def _peak(n: int, B: float, A: float) -> int:
    """The likeliest number of down spins in the Curie-Weiss model, for B ≥ 0."""
    low, high = 0, n // 2
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if _log_ratio(n, middle, B, A) > 0 else (low, middle)
    return low


@kernel
def _log_ratio(n: int, down: int, B: float, A: float) -> float:
    """What one more down spin adds to the log of the Curie-Weiss weight."""
    between = n - 2 * down - 1
    return math.log1p(between / (down + 1)) - 2 * (A * (between / n) + B)


@kernel
def _log_binomial(n: int, k: int) -> float:
    """For k ≤ n/2, without the cancellation of log factorials."""
    if k < 32:
        product = 1.0
        for i in range(k):
            product = product * (n - i) / (i + 1)
        return math.log(product)
    result = 0.5 * math.log(n / (2 * math.pi * k * (n - k)))
    for x in (1 / n, -1 / k, -1 / (n - k)):  # Stirling's series
        result += x * (1 / 12 - x * x * (1 / 360 - x * x * (1 / 1260 - x * x / 1680)))
    return result - k * math.log(k / n) - (n - k) * math.log1p(-k / n)


@kernel
def chain(n: int, B: float, K: float, out: Floats) -> None:
    """The rows of a summary that concern M alone, for a periodic chain, in n/2 steps.

    The weights Z(M) at B = 0 are coefficients of a Chebyshev polynomial, whose differential equation gives
    (n² − (M−2)²) Z(M−2) = (n² − M²) Z(M) + 4 exp(−4K) (M − 1) Σ M′ Z(M′), summed over M′ ≥ M.
    """
    M, ratios = np.empty(n // 2 + 1), np.empty(n // 2 + 1)
    small, inverse = math.exp(-4 * max(K, 0)), math.exp(4 * min(K, 0))  # exp(−4K) = small/inverse
    M[0], M[1], ratios[1] = n, n - 2, math.log(n) - (4 * K + 2 * abs(B))
    tail = small * (n - 2) + inverse  # small × the sum, over Z(M)
    for i in range(2, len(M)):
        M[i] = n - 2 * i
        ratio = (inverse * (i - 1) * (n - i + 1) + (M[i] + 1) * tail) / (i * (n - i))
        tail = small * M[i] + tail * inverse / ratio
        ratios[i] = math.log(ratio) - (4 * min(K, 0) + 2 * abs(B))
    logs, mode = np.zeros(len(M)), 0
    for i in range(1, len(M)):
        logs[i] = logs[i - 1] + ratios[i]
        mode = i if logs[i] > logs[mode] else mode
    logs[mode] = 0  # summed again from the mode, the logs that matter are small and keep their digits
    for i in range(mode + 1, len(M)):
        logs[i] = logs[i - 1] + ratios[i]
    for i in range(mode, 0, -1):
        logs[i - 1] = logs[i] - ratios[i]
    _summarize(M, M, logs, mode, B, float(n), out)
