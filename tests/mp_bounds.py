"""The closed forms and the bound at infinite volume, written plainly in mpmath."""

from typing import NamedTuple

import mpmath

mp = mpmath.mp.clone()
mp.dps = 60


class Measure(NamedTuple):
    """The weight exp(B M + K bonds + A M²/2N) on a chain, with K = 0 or A = 0."""

    B: mpmath.mpf
    K: mpmath.mpf
    A: mpmath.mpf
    phase: int = 1

    def solve(self):
        """The pressure, magnetization and bond."""
        B, K, A, phase = self
        if K == 0:
            x = self_consistent_field(B, A, phase)
            m = mp.tanh(x)
            return mp.log(2 * mp.cosh(x)) - A * m * m / 2, m, m * m
        root = mp.sqrt(mp.sinh(B) ** 2 + mp.exp(-4 * K))
        top = mp.cosh(B) + root
        return K + mp.log(top), mp.sinh(B) / root, 1 - 2 * mp.exp(-4 * K) / (root * top)


def self_consistent_field(B, A, phase):
    """Newton's method converges from one side: from above if A > 0, and from below otherwise."""
    b = abs(B)
    if A == 0 or (b == 0 and A <= 1):
        return B
    x = max(b + A, mp.zero)
    if A > 0 and b > 0:
        x = min(x, 2 * mp.sqrt(3 * max(A - 1, 0)) + 2 * mp.cbrt(3 * b) + (x if x > 1.5 else 0))
    for _ in range(400):
        with mp.extradps(250 if x < 1e-10 else 0):
            t = mp.tanh(x)
            step = (x - b - A * t) / (1 - A + A * t * t)
        x -= step
        if abs(step) <= x * 1e-35:
            return x * (mp.sign(B) or phase)
    raise AssertionError("no convergence")


def measure(model, beta, h, J, phase=1):
    """The couplings start from the floats βh and βJ, as in the product."""
    B, K = mp.mpf(beta * h), mp.mpf(beta * J)
    if model == "ising_1d":
        return Measure(B, K, mp.zero)
    if model == "curie_weiss":
        return Measure(B, mp.zero, K, phase)
    neighbours = int(model[-2]) * (2 if model.startswith("bragg") else 1)
    return Measure(self_consistent_field(B, mp.mpf(neighbours * (beta * J)), phase), mp.zero, mp.zero)


def relative_entropy(Q, P):
    pressure, m, bond = Q.solve()
    return P.solve()[0] - pressure + (Q.B - P.B) * m + (Q.K - P.K) * bond + (Q.A - P.A) * m * m / 2


def bound(P, r, sign, observable="magnetization"):
    """One end of the band, by bisection on the slope of the objective."""
    start = P.solve()[0]
    low, high = mp.mpf(1e-25), mp.mpf(1e20)
    for _ in range(50):
        c = mp.sqrt(low * high)
        tilted = P._replace(K=P.K + sign * c) if observable == "bond" else P._replace(B=P.B + sign * c)
        pressure, m, bond = tilted.solve()
        if sign * c * (bond if observable == "bond" else m) - (pressure - start) < r:
            low = c
        else:
            high = c
    return sign * (pressure - start + r) / c
