"""The square-lattice Ising model at infinite volume: closed forms without a field, corner matrices in one."""

from collections.abc import Sequence

import numpy as np

from uqsweep.models.base import BOND, HALF_SQUARE, MAGNETIZATION, Couplings, Floats, Model
from uqsweep.models.hamiltonian import Parameters
from uqsweep.models.observables import Moments
from uqsweep.solutions.base import Equilibrium, Family, Response, every_observable, with_uniform_order
from uqsweep.solutions.infinite.onsager import CRITICAL, ZeroField

_QUADRATURE_ERROR = 1e-15  # of Onsager's pressure
_MEANINGLESS = 0.1  # the relative error at which a fluctuation is not worth reporting
_UNIT = {MAGNETIZATION: (1.0, 0.0), BOND: (0.0, 1.0)}


class InfiniteSquare(Family):
    statistics = (MAGNETIZATION, BOND)
    estimates_errors = True

    def state(self, couplings: Couplings, wanted: Sequence[str], phase: int = 1) -> Equilibrium:
        (pressure, m, bond), errors = self.means(couplings, phase)
        means = {MAGNETIZATION: m, BOND: bond, HALF_SQUARE: m * m / 2}
        return Equilibrium(pressure, means, errors[0], errors[1:].max(axis=0))

    def covariance(self, couplings: Couplings, wanted: Sequence[str], phase: int = 1) -> Floats:
        rows = [self.statistics.index(name) for name in wanted]
        columns = np.array([self.slopes(couplings, _UNIT[name], phase)[0][rows] for name in wanted])
        for i in range(len(wanted)):
            columns[i, i] = np.abs(columns[i, i])
        return (columns + columns.transpose(1, 0, 2)) / 2

    def response(self, couplings: Couplings, statistic: str) -> Response:
        row = self.statistics.index(statistic)
        values, errors = _solve(couplings, 1, "pressure", _UNIT[statistic])
        return Response(values[0], values[1 + row], np.abs(values[3 + row]), errors[0])

    def means(self, couplings: Couplings, phase: int = 1) -> tuple[Floats, Floats]:
        """The pressure, magnetization and bond sum as rows, and their estimated errors."""
        values, errors = _solve(couplings, phase, "means", (0.0, 0.0))
        return values[:3], errors[:3]

    def slopes(
        self, couplings: Couplings, along: tuple[Floats | float, Floats | float], phase: int = 1
    ) -> tuple[Floats, Floats]:
        """The derivatives of the magnetization and bond sum in the direction (dB, dK), and their errors."""
        values, errors = _solve(couplings, phase, "derivatives", along)
        return values[3:], errors[3:]

    def observables(self, model: Model, at: Parameters, phase: int) -> dict[str, Floats]:
        """N Var βe is one derivative along (B, K), so that no errors of large terms add up in it."""
        couplings = model.couplings(*at.main, phase)
        B, K = couplings[MAGNETIZATION], couplings[BOND]
        (pressure, m, bond), (pressure_error, m_error, bond_error) = self.means(couplings, phase)
        (variance, _), (variance_error, _) = self.slopes(couplings, (1.0, 0.0), phase)
        (dm, dbond), (dm_error, dbond_error) = self.slopes(couplings, (B, K), phase)
        heat_error = np.abs(B) * dm_error + np.abs(K) * dbond_error
        variance, heat = _meaningful(variance, variance_error), _meaningful(B * dm + K * dbond, heat_error)
        law = self.law_of_m(couplings, m, variance)
        law.fourth_cumulant[np.isinf(variance)] = np.nan
        energy = 0.0 - at.h * m - at.J * bond
        moments = Moments(
            m=m,
            bond=bond,
            energy=energy,
            m_variance=variance,
            reduced_energy_variance=heat,
            entropy=self.entropy(couplings, pressure + at.beta * energy),
            **law._asdict(),
        )
        errors = Moments(  # the observables that have an error are proportional to one moment each
            m=m_error,
            abs_m=m_error,
            bond=bond_error,
            energy=np.abs(at.h) * m_error + np.abs(at.J) * bond_error,
            m_variance=variance_error,
            abs_m_variance=variance_error,
            reduced_energy_variance=heat_error,
        )
        errors = with_uniform_order(errors, self.lattice)._replace(
            order_square=(2 * np.abs(m) + m_error) * m_error, entropy=pressure_error + at.beta * errors.energy
        )
        values = every_observable(pressure, with_uniform_order(moments, self.lattice), at.beta)
        of_errors = every_observable(pressure_error, errors, at.beta)
        return values | {f"{name}_err": each for name, each in of_errors.items()}

    def why_missing(self, observable: str) -> str:
        if observable == "binder":
            return "its critical value depends on the lattice's shape, and has no closed form"
        return f"this close to a critical point, the error would exceed {_MEANINGLESS:.0%}"

    def seconds(self) -> float:
        return 4e-7  # without a field

    def state_seconds(self, at: Parameters) -> Floats:
        B, K = at.beta * at.h, at.beta * at.J
        return self.seconds() + (B != 0) * corner_seconds(B, K)

    def observables_seconds(self, at: Parameters) -> Floats:
        B, K = at.beta * at.h, at.beta * at.J
        return super().observables_seconds(at) + np.where(B == 0, 1, 3) * corner_seconds(B, K)


def _meaningful(variance: Floats, error: Floats) -> Floats:
    """A variance under 0.001 is judged by its absolute error."""
    return np.where(error > _MEANINGLESS * np.maximum(variance, 1e-3), np.nan, np.maximum(variance, 0))


def corner_seconds(B: Floats | float, K: Floats) -> Floats:
    """The estimated CPU time of corner matrices, which grows as the square of the correlation length."""
    to_point = np.hypot(K - CRITICAL, 0.8 * np.abs(B) ** (8 / 15))  # 1/ξ, with the exponents of the 2-d model
    to_line = -K - np.arcsinh(np.sqrt(np.cosh(np.minimum(np.abs(B), 700)))) / 2  # of the antiferromagnet
    return 3e-4 + 1.2e-5 / (np.where(K > 0, to_point, to_line) ** 2 + 5e-5)


def _solve(
    couplings: Couplings, phase: int, accurate: str, along: tuple[Floats | float, Floats | float]
) -> tuple[Floats, Floats]:
    """The rows of `corner_matrices.solve` for many points, in fields of either sign."""
    B, K = couplings[MAGNETIZATION], couplings[BOND]
    sign = np.where(B == 0, phase, np.sign(B))
    dB, dK = sign * along[0], np.broadcast_to(along[1], B.shape)
    values, errors = np.full((2, 5, len(B)), np.nan)
    if (free := np.flatnonzero(B == 0)).size:
        values[:, free], errors[:, free] = _closed_forms(K[free], dB[free], dK[free])
    for i in np.flatnonzero(np.isnan(values).any(axis=0) & np.isfinite(B + K)):
        from uqsweep.solutions.infinite import corner_matrices  # loads Numba, which closed forms don't need

        found, found_errors = corner_matrices.solve(abs(B[i]), K[i], accurate, (dB[i], dK[i]))
        missing = np.isnan(values[:, i])
        values[missing, i], errors[missing, i] = found[missing], found_errors[missing]
    values[1] = np.clip(values[1], 0, 1)
    values[[1, 3]] *= sign
    return values + 0.0, errors


def _closed_forms(K: Floats, dB: Floats, dK: Floats) -> tuple[Floats, Floats]:
    """The same rows without a field. The susceptibility has no closed form, so most of its row is NaN."""
    exact = ZeroField(K)
    variance, variance_error = exact.near_critical_variance()
    mixed = exact.mixed_covariance()
    dm = dB * np.where(dB == 0, 0, variance) + dK * mixed
    dbond = dB * mixed + dK * np.where(dK == 0, 0, exact.bond_variance())
    errors = np.zeros((5, len(K)))
    errors[0] = np.where(K == 0, 0, _QUADRATURE_ERROR)
    errors[3] = np.abs(dB) * np.where(dB == 0, 0, variance_error)
    return np.array([exact.pressure(), exact.magnetization(), exact.bond(), dm, dbond]), errors
