"""Independent spins in a field, at any size."""

from collections.abc import Sequence

import numpy as np

from uqsweep.models.base import (
    BOND,
    HALF_SQUARE,
    MAGNETIZATION,
    Couplings,
    Family,
    Floats,
    Lattice,
    Response,
    State,
)


def free_spin(B: Floats) -> tuple[Floats, Floats, Floats]:
    """log 2cosh B, tanh B and 1 − tanh² B."""
    size = np.abs(B)
    odds = np.exp(-2 * size)
    total = 1 + odds
    return size + np.log(total), np.tanh(B), 4 * odds / (total * total)


def independent_means(m: Floats, wanted: Sequence[str], lattice: Lattice) -> dict[str, Floats]:
    """The means of uncorrelated spins, each of mean m."""
    means = {MAGNETIZATION: m}
    if BOND in wanted:
        means[BOND] = (lattice.dimension or 0) * m * m
    if HALF_SQUARE in wanted:
        means[HALF_SQUARE] = (m * m + (1 - m * m) / lattice.n_spins) / 2
    return means


class Product(Family):
    statistics = (MAGNETIZATION,)

    def state(self, couplings: Couplings, wanted: Sequence[str], phase: int = 1) -> State:
        pressure, m, _ = free_spin(couplings[MAGNETIZATION])
        return State(pressure, independent_means(m, wanted, self.lattice))

    def covariance(self, couplings: Couplings, wanted: Sequence[str], phase: int = 1) -> Floats:
        """Here `wanted` may also hold the bond."""
        _, m, variance = free_spin(couplings[MAGNETIZATION])
        d = self.lattice.dimension or 0
        slopes = np.array([2 * d * m if name == BOND else np.ones_like(m) for name in wanted])
        covariance = slopes[:, None] * slopes * variance
        if BOND in wanted:  # on a side of 2, each pair of neighbours is bonded twice
            at = wanted.index(BOND)
            covariance[at, at] += (2 * d if self.lattice.size == 2 else d) * variance**2
        return covariance

    def response(self, couplings: Couplings, statistic: str) -> Response:
        return Response(*free_spin(couplings[MAGNETIZATION]))
