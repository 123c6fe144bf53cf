"""Exact solutions at finite size. Each is the symmetric Gibbs measure, so `phase` plays no part."""

import math
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from uqsweep.errors import InputError
from uqsweep.models import finite_chain, finite_sums
from uqsweep.models.base import (
    BOND,
    HALF_SQUARE,
    MAGNETIZATION,
    ROUNDING,
    Couplings,
    Family,
    Floats,
    Lattice,
    Response,
    State,
)
from uqsweep.models.finite_counts import counts
from uqsweep.models.limits import MAX_CHAIN, MAX_CHAIN_LAW, MAX_COUNTED, MAX_CURIE_WEISS
from uqsweep.models.shapes import Shape, binder

_STATISTICS = (MAGNETIZATION, BOND, HALF_SQUARE)
_MEAN_ERROR = 1e-14


class Finite(Family):
    """A family whose solution is a summary of moments, in the layout of `finite_sums`."""

    def __init__(self, lattice: Lattice) -> None:
        super().__init__(lattice)
        self.n = int(lattice.n_spins)
        if self.n < 2:
            raise InputError("interacting spins need a size of at least 2")

    @abstractmethod
    def _summarize(self, couplings: Floats, out: Floats) -> None:
        """Fill a row of `out` for each row (B, K, A) of `couplings`."""

    def summary(self, couplings: Couplings) -> Floats:
        """One column for each point."""
        rows = np.stack(np.broadcast_arrays(*(couplings.get(name, 0.0) for name in _STATISTICS)), axis=1)
        out = np.full((len(rows), finite_sums.ROWS), np.nan)
        at_once = max(1, int(0.5 / self.seconds()))
        for start in range(0, len(rows), at_once):
            self._summarize(rows[start : start + at_once], out[start : start + at_once])
        return np.ascontiguousarray(out.T)

    def state(self, couplings: Couplings, wanted: Sequence[str], phase: int = 1) -> State:
        summary = self.summary(couplings)
        means = dict(zip(_STATISTICS, summary[finite_sums.MEANS], strict=True))
        return State(summary[finite_sums.PRESSURE], means, self._error(couplings), _MEAN_ERROR)

    def covariance(self, couplings: Couplings, wanted: Sequence[str], phase: int = 1) -> Floats:
        at = [_STATISTICS.index(name) for name in wanted]
        return self.summary(couplings)[finite_sums.COVARIANCES].reshape(3, 3, -1)[np.ix_(at, at)]

    def response(self, couplings: Couplings, statistic: str) -> Response:
        summary, at = self.summary(couplings), _STATISTICS.index(statistic)
        mean, variance = summary[finite_sums.MEANS][at], summary[finite_sums.COVARIANCES][4 * at]
        return Response(summary[finite_sums.PRESSURE], mean, variance, self._error(couplings))

    def shape(self, couplings: Couplings) -> Shape:
        return Shape(*self.summary(couplings)[finite_sums.SHAPE])

    def _error(self, couplings: Couplings) -> Floats:
        """Sums round a little more than the short formulas that `rounding` allows for."""
        return self.rounding(couplings) + ROUNDING


class FiniteCurieWeiss(Finite):
    statistics = (MAGNETIZATION, HALF_SQUARE)

    def __init__(self, lattice: Lattice) -> None:
        super().__init__(lattice)
        if self.n > MAX_CURIE_WEISS:
            raise InputError(f"{self.n:,} spins are past the limit of {MAX_CURIE_WEISS:,} for an exact sum")

    def _summarize(self, couplings: Floats, out: Floats) -> None:
        finite_sums.curie_weiss(self.n, couplings, out)
        means = out[:, finite_sums.MEANS]  # any two spins are alike, neighbours or not
        means[:, 1] = (self.lattice.dimension or 0) * (2 * self.n * means[:, 2] - 1) / (self.n - 1)

    def seconds(self) -> float:
        return 5e-7 + 3e-8 * min(self.n / 2, 10 * math.sqrt(self.n))

    def memory(self) -> float:
        return 200 * self.n**0.75


class FiniteChain(Finite):
    statistics = (MAGNETIZATION, BOND)

    def __init__(self, lattice: Lattice) -> None:
        super().__init__(lattice)
        if self.n > MAX_CHAIN:
            raise InputError(f"{self.n:.3g} spins are past the limit of 2⁵³ for the chain")

    def _summarize(self, couplings: Floats, out: Floats) -> None:
        B, K = couplings[:, 0].copy(), couplings[:, 1].copy()
        pressure, m, bond, variance, mixed, bond_variance, third, fourth = finite_chain.cumulants(
            self.n, B, K
        ).T
        n, sign = float(self.n), np.sign(B)
        m = np.clip(m, 0, 1) * np.abs(sign)
        square = m * m + variance / n
        out[:, finite_sums.PRESSURE] = pressure
        out[:, finite_sums.MEANS] = np.stack([sign * m + 0.0, bond, square / 2], axis=1)
        covariances = out[:, finite_sums.COVARIANCES]
        covariances[:, 0], covariances[:, 4] = variance, bond_variance
        covariances[:, 1] = covariances[:, 3] = sign * mixed
        out[:, finite_sums.SHAPE][:, 2] = binder(n, m, variance, third, fourth)

    def shape(self, couplings: Couplings) -> Shape:
        if self.n > MAX_CHAIN_LAW:
            return super().shape(couplings)
        out = np.empty((len(couplings[BOND]), finite_sums.ROWS))
        for B, K, row in zip(couplings[MAGNETIZATION], couplings[BOND], out, strict=True):
            finite_sums.chain(self.n, B, K, row)
        return Shape(*out.T[finite_sums.SHAPE])

    def seconds(self) -> float:
        return 3e-7 * math.log2(2 * self.n)


class SmallLattice(Finite):
    """Any mixture of the three couplings, from counts of states."""

    statistics = _STATISTICS

    def __init__(self, lattice: Lattice) -> None:
        super().__init__(lattice)
        self.dimension, self.size = lattice.dimension or 1, lattice.size or 0
        if self.size > (limit := MAX_COUNTED[self.dimension]):
            what = ("a chain with Curie-Weiss couplings", "the square lattice", "the cubic lattice")
            raise InputError(
                f"size {self.size} is past the limit of {limit} for exact sums on {what[self.dimension - 1]}"
            )

    def _summarize(self, couplings: Floats, out: Floats) -> None:
        finite_sums.counted(*counts(self.dimension, self.size), float(self.n), couplings, out)

    def seconds(self) -> float:
        return 5e-7 + 1.5e-9 * self.dimension * self.n**2

    def setup_seconds(self) -> float:
        return 5 * 6.0 ** (self.size - 10) if self.dimension == 2 else 0

    def memory(self) -> float:
        return 4 * self.dimension * self.n**2 * 2.0 ** (self.n // self.size)
