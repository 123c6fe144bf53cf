"""The Curie-Weiss model at infinite volume, and the self-consistency equation of all mean fields."""

from collections.abc import Sequence

import numpy as np

from uqsweep.models.base import HALF_SQUARE, MAGNETIZATION, Couplings, Family, Floats, Response, State
from uqsweep.models.product import free_spin, independent_means

# (x − tanh x)/x³ as a polynomial in x², highest power first. It is exact to rounding below _SERIES_END.
_SERIES = (-929569 / 638512875, 21844 / 6081075, -1382 / 155925, 62 / 2835, -17 / 315, 2 / 15, -1 / 3)
_SERIES_END = 0.1


def effective_field(B: Floats, A: Floats, phase: int = 1) -> Floats:
    """The stable root of x = B + A tanh x: the one with the sign of B, or of `phase` if B = 0."""
    b = np.abs(B)
    x = _first_guess(b, A)
    todo = np.flatnonzero(x)
    at, b, a = x[todo], b[todo], A[todo]
    for _ in range(100):
        step = _halley_step(at, b, a)
        at = at - step
        x[todo] = at
        going = np.flatnonzero(np.abs(step) > 2e-6 * np.minimum(at, 1) + 1e-15 * at + 1e-300)
        if not going.size:
            break
        todo, at, b, a = todo[going], at[going], b[going], a[going]
    return np.where(B == 0, phase * x, np.copysign(x, B)) + 0.0


def _first_guess(b: Floats, A: Floats) -> Floats:
    """Close to the root for any field b ≥ 0, and on the side from which the iteration is safe."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        # Attraction: the linear and cubic terms each limit x, as does saturation.
        linear = np.where(A < 1, b / (1 - A), np.inf)
        cubic = np.sqrt(3 * np.maximum(A - 1, 0)) + np.cbrt(3 * b)
        x = b + A * np.tanh(np.minimum(np.minimum(linear, cubic), b + A))
        x = np.where(A < 0, linear, x)
        if (repulsive := np.flatnonzero(A < 0)).size:
            b, a = b[repulsive], -A[repulsive]
            # Repulsion: tanh x = (b − x)/a, which gives a lower limit from any upper one.
            above = np.minimum(np.maximum(b - a, 0) + 0.5 * np.log1p(2 * a), b)
            below = np.arctanh(np.clip((b - above) / a, 0, 1 - 1e-16))
            x[repulsive] = np.maximum(np.maximum(x[repulsive], b - a), np.minimum(below, above))
    return x


def _halley_step(x: Floats, b: Floats, A: Floats) -> Floats:
    t = np.tanh(x)
    residual = x - b - A * t
    if (small := np.flatnonzero(x < _SERIES_END)).size:  # near the critical point, x and A tanh x cancel
        y, a = x[small], A[small]
        residual[small] = (1 - a) * y - b[small] - a * y**3 * np.polyval(_SERIES, y * y)
    slope = (1 - A) + A * t * t
    newton = residual / slope
    return newton / np.maximum(1 - newton * A * t * (1 - t * t) / slope, 0.5)


class InfiniteCurieWeiss(Family):
    statistics = (MAGNETIZATION, HALF_SQUARE)

    def state(self, couplings: Couplings, wanted: Sequence[str], phase: int = 1) -> State:
        pressure, m, _ = _solve(couplings, phase)
        return State(pressure, independent_means(m, wanted, self.lattice))

    def covariance(self, couplings: Couplings, wanted: Sequence[str], phase: int = 1) -> Floats:
        _, m, variance = _solve(couplings, phase)
        slopes = np.array([m if name == HALF_SQUARE else np.ones_like(m) for name in wanted])
        outer = slopes[:, None] * slopes
        return outer * np.where(outer == 0, 0, variance)  # the critical point takes the disordered limit

    def response(self, couplings: Couplings, statistic: str) -> Response:
        return Response(*_solve(couplings, 1))

    def seconds(self) -> float:
        return 7e-8


def _solve(couplings: Couplings, phase: int) -> tuple[Floats, Floats, Floats]:
    """The pressure, the magnetization and its variance."""
    A = couplings[HALF_SQUARE]
    pressure, m, variance = free_spin(effective_field(couplings[MAGNETIZATION], A, phase))
    square = m * m
    stiffness = np.where(square < 0.5, (1 - A) + A * square, 1 - A * variance)
    with np.errstate(divide="ignore"):
        return pressure - 0.5 * A * square, m, variance / stiffness
