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

AMPLITUDES = np.geomspace(0.2, 8, 8)  # in units of a series' scale
LENGTHS = np.array([1.0, 2.0, 4.0])
MULTIPLES = np.array([1, 2, 2.5, 3, 4, 5, 6])
BLUR = 0.03  # how far a series' own leading exponent may stray from ω, as when two corrections lie close
ROUNDING = 1e-7
DRAWS = 1500  # over all values of ω
TEMPERING = 0.8  # draws spread a little wider than the separate fits


class Series(NamedTuple):
    values: Floats  # by size
    errors: Floats
    design: Floats  # (sizes, parameters)
    scale: float = 1.0  # the natural size of its corrections


class Fit(NamedTuple):
    parameters: Floats  # of all series, in order
    errors: Floats
    omega: tuple[float, float]  # its mean and error
    misfit: float  # the expected χ² of the residuals and the c_j, per value


class _Solution(NamedTuple):
    log_evidence: Floats
    chi_square: Floats
    parameters: Floats
    variances: Floats


def _corrections(sizes: Floats, omegas: Floats) -> Floats:
    """The terms that the c_j multiply, as (ω, pairs of amplitude and length, sizes, j)."""
    ratio = (LENGTHS[:, None] / sizes)[None, :, :, None] ** omegas[:, None, None, None]
    drift = BLUR * omegas[:, None, None, None] * np.log(sizes / sizes[0])[:, None]
    columns = [ratio**MULTIPLES, ratio * drift]
    if (odd := sizes % 2).any():  # M moves in steps of 2, and only an even N has M = 0
        columns.append(odd[:, None] * ratio ** MULTIPLES[1::2])
    terms = np.concatenate(columns, axis=-1)
    return (AMPLITUDES[:, None, None, None] * terms[:, None]).reshape(len(omegas), -1, *terms.shape[2:])


def _solve(terms: Floats, design: Floats, values: Floats, whiten: Floats) -> _Solution:
    """Least squares on [terms, design, values], with a row for the prior of each c_j."""
    n, priors = terms.shape[-2:]
    system = np.zeros((*terms.shape[:-2], n + priors, priors + design.shape[1] + 1))
    system[..., :n, :priors], system[..., :n, priors:] = (
        whiten @ terms,
        whiten @ np.column_stack([design, values]),
    )
    system[..., n:, :priors] = np.eye(priors)
    triangle = np.asarray(np.linalg.qr(system, mode="r"))
    diagonal = np.abs(np.diagonal(triangle, axis1=-2, axis2=-1))
    chi_square = diagonal[..., -1] ** 2
    inverse = np.linalg.inv(triangle[..., priors:-1, priors:-1])
    parameters = (inverse @ triangle[..., priors:-1, -1:])[..., 0]
    log_evidence = -chi_square / 2 - np.log(diagonal[..., :-1]).sum(axis=-1)
    return _Solution(log_evidence, chi_square, parameters, (inverse**2).sum(axis=-1))


def extrapolate(all_series: Sequence[Series], correlation: Floats, sizes: Floats, omegas: Floats) -> Fit:
    """Fit series that share one of `omegas`. Their noise has the `correlation` (sizes, series, series).

    Each series has an amplitude and a length of its own, which are too many combinations to list. So they are
    drawn from each series' separate fit, and weighted by how the joint fit differs.
    """
    from scipy.linalg import block_diag

    terms, rng = _corrections(sizes, omegas), np.random.default_rng(0)
    errors = [np.hypot(series.errors, ROUNDING) for series in all_series]
    draws = min(DRAWS // len(omegas), 500)
    log_weights = np.zeros((len(omegas), draws))
    drawn = []
    for series, error in zip(all_series, errors, strict=True):
        log_evidence = _solve(
            series.scale * terms, series.design, series.values, np.diag(1 / error)
        ).log_evidence
        chances = np.exp(TEMPERING * (log_evidence - log_evidence.max(axis=1, keepdims=True)))
        chances /= chances.sum(axis=1, keepdims=True)
        quantiles = (rng.permutation(draws) + 0.5) / draws
        choice = (chances.cumsum(axis=1)[:, None] < quantiles[:, None]).sum(axis=2)
        log_weights -= np.log(np.take_along_axis(chances, choice, axis=1))
        drawn.append(series.scale * np.take_along_axis(terms, choice[..., None, None], axis=1))

    count, (n, priors) = len(all_series), terms.shape[2:]
    together = np.einsum("s...nj,st->...sntj", drawn, np.eye(count)).reshape(
        -1, draws, count * n, count * priors
    )
    roots = np.linalg.inv(np.linalg.cholesky(correlation))
    whiten = np.einsum("nst,nm->sntm", roots, np.eye(n)).reshape(count * n, -1) / np.concatenate(errors)
    design = block_diag(*(series.design for series in all_series))
    joint = _solve(together, design, np.concatenate([series.values for series in all_series]), whiten)
    log_weights += joint.log_evidence
    weights = np.exp(log_weights - np.logaddexp.reduce(log_weights, axis=None))

    mean = np.tensordot(weights, joint.parameters, axes=2)
    variance = np.tensordot(weights, joint.variances + (joint.parameters - mean) ** 2, axes=2)
    chance = weights.sum(axis=1) / weights.sum()
    mean_omega = float(chance @ omegas)
    omega_error = float(np.sqrt(chance @ (omegas - mean_omega) ** 2))
    misfit = float((weights * joint.chi_square).sum()) / (count * n)
    return Fit(mean, np.sqrt(variance), (mean_omega, omega_error), misfit)
