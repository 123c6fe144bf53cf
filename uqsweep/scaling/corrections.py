"""Least-squares fits to several sizes L, with one correction to scaling:

    U at a trial β        = U* − (β_c − β) dU/dβ + a L^−ω
    log N⟨O²⟩ at equal U  = A + (γ/ν) log L      + b L^−ω
    log dU/dβ at equal U  = B + (1/ν) log L      + c L^−ω
    ξ/L at the trial β    = R* − (β_c − β) d(ξ/L)/dβ + r L^−ω      (for averages over samples that have ξ)

At a given ω these are linear. Further corrections can pass for another ω, so a fit with a good χ² may still
be biased. The error therefore adds three parts in quadrature: the statistical one, the spread over the values
of ω that the data don't exclude, and the change as the smallest sizes are dropped.

Four dimensions are the upper critical one. There N⟨O²⟩ has a factor (ln L)^(1/2) and dU/dβ one of
(ln L)^(1/6), and the corrections are powers of ln L, not of L.

Averages over samples are noisy, and their sizes few. With ν about 2.5, as in a glass, dU/dβ also grows so
slowly that a shift of β_c looks like a correction. So there each amplitude is taken to be of a natural size.

The thresholds are conventional ones. benchmarks/scaling.py measures how true the errors are with them.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from uqsweep.models.base import Floats
from uqsweep.models.lattice import FREE
from uqsweep.scaling.curves import SizedModel

LEAST_SIZES = 3  # each line above has three unknowns
LEAST_P_VALUE = 0.05  # of an acceptable χ²
EXCLUDED = 4  # the rise of χ² that excludes a value of ω: two standard errors
DROPPED = 1 / 4  # the share of an acceptable fit's sizes that is dropped to see what changes
NOISY = 1 / 4  # a relative error of 1/ν from which noise outweighs the bias that dropping sizes removes
# The regular part of N⟨O²⟩ is a correction of exponent γ/ν, so ω can't be much larger than that. No theory
# limits it from below: a correction slower than this range can't be told from a change of the exponents.
OMEGAS = np.geomspace(0.3, 1.2, 24)  # in units of γ/ν
OMEGAS_OF_DISORDER = np.geomspace(0.15, 1.2, 24)  # a diluted magnet has ω of about 0.3, and γ/ν of about 2
NEAR_HELD_OMEGA = np.geomspace(2 / 3, 3 / 2, 24)  # what further corrections may make of an ω that is held
# The order of correction that is left out counts, with these amplitudes, as an error of the
# values. It gives exact data their weights. U and ξ/L vary about a fifth as much as the logarithms do.
NEXT_ORDER = 0.3 * np.array([0.2, 1, 1, 0.2])
# The standard deviation of a correction at size L is this, times L^−ω or 1/L, whichever is larger. The
# clean cubic lattice has less than half of each.
NATURAL_AMPLITUDES = {"a": 0.2, "b": 1.0, "c": 1.0, "r": 0.2}
ROUNDING = 1e-6  # of values that come from numerical derivatives
CUMULANT, LOG_SQUARE, LOG_SLOPE, RATIO = range(4)  # the left-hand sides above
POWERS_OF_LOG = np.array([0, 1 / 2, 1 / 6, 0])  # in four dimensions, from one loop of renormalization
OMEGAS_OF_LOG = np.geomspace(1 / 3, 3 / 2, 24)  # the leading power of ln L is 1/2, and the next is 1


class Ansatz(NamedTuple):
    """What a model's dimension, boundary and disorder say about its corrections."""

    logarithmic: bool = False
    has_surface: bool = False
    is_averaged: bool = False
    lines: int = 3  # of those above

    @classmethod
    def of(cls, model: SizedModel, lines: int) -> "Ansatz":
        """Disorder changes the logarithms, and a glass or a random field has none in four dimensions."""
        logarithmic = len(model.lattice.shape) == 4 and not model.is_averaged
        return cls(logarithmic, FREE in model.lattice.boundary, model.is_averaged, lines)

    def omegas(self, gamma_over_nu: float) -> Floats:
        if self.logarithmic:
            return OMEGAS_OF_LOG
        return gamma_over_nu * (OMEGAS_OF_DISORDER if self.is_averaged else OMEGAS)

    def amplitudes(self, smallest: int, omega: float) -> dict[str, float]:
        """The standard deviations that corrections have before any data. A surface's can be much larger."""
        if not self.is_averaged or self.has_surface:
            return {}
        return {name: each * smallest ** -min(omega, 1) for name, each in NATURAL_AMPLITUDES.items()}

    def left_out(self, sizes: Floats, squares: Floats) -> Floats:
        """The order of the largest correction that the fit lacks, from each size's N⟨O²⟩.

        The regular part of N⟨O²⟩ is of order 1/N⟨O²⟩. A power of L takes that in, but no power of ln L does.
        A surface's correction, of order 1/L, leaves 1/L². So does that of disorder, whose ω is 1 or less.
        """
        is_slow = self.has_surface or self.is_averaged
        return np.maximum(squares ** (-1 if self.logarithmic else -2), is_slow / sizes**2)

    def known(self, sizes: Floats) -> Floats:
        """The terms that have no unknown, as (sizes, lines)."""
        return np.outer(np.log(np.log(sizes)) if self.logarithmic else 0 * sizes, POWERS_OF_LOG[: self.lines])

    def terms(self, sizes: Floats, smallest: int, omega: float) -> dict[str, Floats]:
        """What each unknown multiplies at β_c, as (sizes, lines)."""
        ones, logs = np.ones(len(sizes)), np.log(sizes / smallest)
        correction = (np.log(sizes) / np.log(smallest) if self.logarithmic else sizes / smallest) ** -omega
        binder, square, slope, ratio = np.eye(4, self.lines)
        of_ratio = {"ratio_c": np.outer(ones, ratio), "r": np.outer(correction, ratio)}
        return (of_ratio if self.lines > RATIO else {}) | {
            "binder_c": np.outer(ones, binder),
            "a": np.outer(correction, binder),
            "A": np.outer(ones, square),
            "gamma_over_nu": np.outer(logs, square),
            "b": np.outer(correction, square),
            "B": np.outer(ones, slope),
            "inverse_nu": np.outer(logs, slope),
            "c": np.outer(correction, slope),
        }


class SizeValues(NamedTuple):
    size: int
    values: Floats  # CUMULANT, LOG_SQUARE, LOG_SLOPE and perhaps RATIO
    covariance: Floats
    slopes: Floats  # of the values, by the trial β


class Fit(NamedTuple):
    """The keys are binder_c, shift (β_c − β), gamma_over_nu, inverse_nu and omega."""

    values: dict[str, float]
    errors: dict[str, float]
    chi_square: float
    freedom: int
    sizes: list[int]
    ansatz: Ansatz
    allowed: list[dict[str, float]]  # the values at each ω that is not excluded

    def at(self, sizes: Floats) -> Floats:
        """The right-hand sides at β_c, as (sizes, lines)."""
        each_omega = [
            sum(
                values[name] * term
                for name, term in self.ansatz.terms(sizes, self.sizes[0], values["omega"]).items()
            )
            for values in self.allowed
        ]
        return self.ansatz.known(sizes) + np.array(each_omega).mean(axis=0)


def _at_omega(measured: Sequence[SizeValues], omega: float, held: Mapping[str, float], ansatz: Ansatz) -> Fit:
    """Generalized least squares, with the covariance of each size's values."""
    sizes = [each.size for each in measured]
    terms = ansatz.terms(np.array(sizes), sizes[0], omega)
    terms["shift"] = -np.array([each.slopes for each in measured])
    values = np.array([each.values for each in measured])
    left_out = ansatz.left_out(np.array(sizes), np.exp(values[:, LOG_SQUARE]))
    truncation = np.outer(left_out, NEXT_ORDER[: ansatz.lines]) + ROUNDING
    covariances = [each.covariance for each in measured] + truncation[:, :, None] ** 2 * np.eye(ansatz.lines)
    whitening = np.linalg.inv(np.linalg.cholesky(covariances))
    values -= ansatz.known(np.array(sizes))
    for name, value in held.items():
        values -= value * terms.pop(name)
    design = (whitening @ np.stack(list(terms.values()), axis=-1)).reshape(-1, len(terms))
    data = (whitening @ values[:, :, None]).ravel()
    for name, spread in ansatz.amplitudes(sizes[0], omega).items():
        if name in terms:  # as one more measurement, of 0
            design = np.vstack([design, [(each == name) / spread for each in terms]])
            data = np.append(data, 0)
    orthogonal, triangle = np.linalg.qr(design)
    inverse = np.linalg.solve(triangle, orthogonal.T)
    solution = inverse @ data
    return Fit(
        values={"omega": omega, **held, **dict(zip(terms, solution, strict=True))},
        errors=dict(zip(terms, np.linalg.norm(inverse, axis=1), strict=True)),
        chi_square=float(np.sum((data - design @ solution) ** 2)),
        freedom=len(data) - len(terms) - 1,  # ω is fitted too
        sizes=sizes,
        ansatz=ansatz,
        allowed=[],
    )


def _over_omegas(
    measured: Sequence[SizeValues], omegas: Floats, held: Mapping[str, float], ansatz: Ansatz
) -> Fit:
    """The mean of the fits whose ω is not excluded. Its errors hold their spread, and χ² is the best."""
    fits = [_at_omega(measured, omega, held, ansatz) for omega in omegas]
    chi_squares = np.array([each.chi_square for each in fits])
    allowed = np.flatnonzero(chi_squares <= chi_squares.min() + EXCLUDED)
    fits = fits[max(allowed[0] - 1, 0) : allowed[-1] + 2]  # the limits lie between two of `omegas`
    values, errors = {}, {}
    for name in fits[0].values:
        estimates = [each.values[name] for each in fits]
        variance = np.mean([each.errors.get(name, 0) ** 2 for each in fits])
        values[name], errors[name] = float(np.mean(estimates)), np.sqrt(variance + np.var(estimates))
    return fits[0]._replace(
        values=values, errors=errors, chi_square=chi_squares.min(), allowed=[each.values for each in fits]
    )


def usual_count(acceptable: int) -> int:
    """The sizes in the final fit, of so many that have an acceptable χ²."""
    return acceptable - int(DROPPED * acceptable)


def extrapolate(
    measured: Sequence[SizeValues], held: Mapping[str, float], omega: float | None, ansatz: Ansatz
) -> Fit:
    """Drop the smallest sizes until χ² is acceptable, and then some more, unless that leaves mere noise."""
    log_sizes = np.log([each.size for each in measured])
    rough_gamma_over_nu = np.polyfit(log_sizes, [each.values[LOG_SQUARE] for each in measured], 1)[0]
    omegas = omega * NEAR_HELD_OMEGA if omega else ansatz.omegas(rough_gamma_over_nu)
    for count in range(len(measured), LEAST_SIZES - 1, -1):
        acceptable = _over_omegas(measured[-count:], omegas, held, ansatz)
        if count == LEAST_SIZES or chdtrc(acceptable.freedom, acceptable.chi_square) > LEAST_P_VALUE:
            break
    count = usual_count(count)
    fit = _over_omegas(measured[-count:], omegas, held, ansatz)
    changes = {name: value - acceptable.values[name] for name, value in fit.values.items()}
    if fit.errors["inverse_nu"] > NOISY * fit.values["inverse_nu"]:
        fit = acceptable
    return fit._replace(errors={name: np.hypot(fit.errors[name], changes[name]) for name in changes})


def forecast(fit: Fit, measured: Sequence[SizeValues]) -> list[dict[str, float]]:
    """The statistical errors with these covariances, at the least favourable ω that `fit` allows.

    Better data may drop more sizes. So there is one forecast for the usual number, and two for fewer.
    """
    usual, omega = usual_count(len(measured)), min(each["omega"] for each in fit.allowed)
    counts = {max(usual - fewer, min(usual, LEAST_SIZES + 1)) for fewer in range(3)}
    counts.add(len(fit.sizes))
    return [_at_omega(measured[-count:], omega, {}, fit.ansatz).errors for count in sorted(counts)]
