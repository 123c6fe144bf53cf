"""Extrapolation to infinite size, with corrections to scaling whose exponent and sizes are unknown.

A series of values at sizes L is a linear function of the wanted parameters, plus noise, plus

    amplitude × Σ_j c_j (length / L)^(r_j ω)

The c_j are standard normal, and the r_j stand for the leading correction and all that follow it. The fit
averages over ω, the amplitude and the length, weighted by the evidence. So small sizes count for as much as
the data show that they deserve, and the errors hold what the corrections leave open.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uqsweep.sampling.records import Floats

OMEGAS = np.geomspace(0.4, 4, 48)
AMPLITUDES = np.geomspace(0.003, 3, 13)
LENGTHS = np.array([1.0, 2.0, 4.0])
MULTIPLES = np.array([1, 2, 2.5, 3, 4, 5, 6])
BLUR = 0.03  # how far a series' own leading exponent may stray from ω, as when two corrections lie close
ROUNDING = 1e-7


class Series(NamedTuple):
    values: Floats  # by size
    errors: Floats
    design: Floats  # (sizes, parameters)


class Fit(NamedTuple):
    parameters: Floats
    errors: Floats
    misfit: float  # the expected χ² of the residuals and the c_j, which is about the number of sizes


def _conditional(series: Series, sizes: Floats, omegas: Floats) -> tuple[Floats, ...]:
    """The log evidence, χ², parameters and their variances, by ω and by the pair (amplitude, length)."""
    ratio = (LENGTHS[:, None] / sizes)[None, :, :, None] ** omegas[:, None, None, None]
    drift = BLUR * omegas[:, None, None, None] * np.log(sizes / sizes[0])[:, None]
    odd = (sizes % 2)[:, None] * ratio ** MULTIPLES[1::2]  # M moves in steps of 2, and only even N has M = 0
    terms = np.concatenate([ratio**MULTIPLES, ratio * drift, odd], axis=-1)
    terms = (AMPLITUDES[:, None, None, None] * terms[:, None]).reshape(len(omegas), -1, *terms.shape[2:])
    # Least squares on [corrections, design, values], with a row for the prior of each c_j.
    n, priors, wanted = len(sizes), terms.shape[-1], series.design.shape[1]
    system = np.zeros((*terms.shape[:2], n + priors, priors + wanted + 1))
    system[..., :n, :priors], system[..., :n, priors:] = (
        terms,
        np.column_stack([series.design, series.values]),
    )
    system[..., :n, :] /= np.hypot(series.errors, ROUNDING)[:, None]
    system[..., n:, :priors] = np.eye(priors)
    triangle = np.asarray(np.linalg.qr(system, mode="r"))
    diagonal = np.abs(np.diagonal(triangle, axis1=-2, axis2=-1))
    chi_square = diagonal[..., -1] ** 2
    inverse = np.linalg.inv(triangle[..., priors:-1, priors:-1])
    parameters = (inverse @ triangle[..., priors:-1, -1:])[..., 0]
    evidence = -chi_square / 2 - np.log(diagonal[..., :-1]).sum(axis=-1)
    return evidence, chi_square, parameters, (inverse**2).sum(axis=-1)


def extrapolate(all_series: Sequence[Series], sizes: Floats, omega: float | None) -> tuple[list[Fit], Floats]:
    """Fit series that share ω. Returns their fits, and the mean and the error of ω."""
    omegas = OMEGAS if omega is None else np.array([omega])
    conditionals = [_conditional(series, sizes, omegas) for series in all_series]
    marginals = [np.logaddexp.reduce(evidence, axis=1) for evidence, *_ in conditionals]
    joint = np.sum(marginals, axis=0)
    posterior = np.exp(joint - np.logaddexp.reduce(joint))
    fits = []
    for (evidence, chi_square, parameters, variances), marginal in zip(conditionals, marginals, strict=True):
        weights = posterior[:, None] * np.exp(evidence - marginal[:, None])
        mean = np.tensordot(weights, parameters, axes=2)
        variance = np.tensordot(weights, variances + (parameters - mean) ** 2, axes=2)
        fits.append(Fit(mean, np.sqrt(variance), float((weights * chi_square).sum())))
    mean = posterior @ omegas
    return fits, np.array([mean, np.sqrt(posterior @ (omegas - mean) ** 2)])
