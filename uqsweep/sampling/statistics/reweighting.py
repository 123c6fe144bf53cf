"""Multi-histogram reweighting in β (Ferrenberg and Swendsen, Phys. Rev. Lett. 63, 1195, 1989).

Results have one row per resample of the histograms' blocks, and row 0 is the data itself.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from uqsweep.errors import InputError
from uqsweep.models.base import Floats

RESAMPLES = 400  # which give an error to 1/√800, or 3.5%
BEYOND_FOUR = 1 / 4000  # the chance to be four errors off, at which 32 blocks give a root mean square z of 1
MIN_OVERLAP = 0.2  # that of two Gaussians whose means are 3.6 standard deviations apart
MIN_SAMPLES = 100  # that an error must rest on, so that it is itself good to about 10%
THINNING = 6  # in place of the 4 of `_is_sampled`: what true errors of Var E need, in tests on exact samples
MAX_STEP = 1.0  # of the log weight from node to node, over which the nodes interpolate e^x to 0.5%
MAX_ITERATIONS, TOLERANCE = 500, 1e-9  # for the log partition functions, which mostly take about ten


class EnergyHistogram(NamedTuple):
    """One simulation. `sums[block, column, node]` holds Σ1, and then other sums, at each of `energies`."""

    beta: float
    energies: Floats
    sums: NDArray[np.floating]
    inefficiency: float = 1  # the samples that count as one: 2 τ_int
    least_excitation: float = 0  # a smaller change of energy may only tell one ordered state from another
    line: int | None = None  # the same for those of one tempered run, whose blocks fluctuate together

    @property
    def excited_samples(self) -> float:
        """The effective samples away from the commonest energy. A frozen simulation has none."""
        away = np.abs(self.energies - self.energies[self.counts.argmax()]) > self.least_excitation
        return self.counts[away].sum() / self.inefficiency

    @property
    def counts(self) -> Floats:
        return self.sums[:, 0].sum(axis=0)

    @property
    def variance(self) -> float:
        mean = np.average(self.energies, weights=self.counts)
        return float(np.average((self.energies - mean) ** 2, weights=self.counts))


def _log_mean_ratio(source: EnergyHistogram, target: EnergyHistogram) -> float:
    """log ⟨√(weight in `target` / weight in `source`)⟩, over the samples of `source`."""
    exponent = (source.beta - target.beta) * source.energies / 2
    mean = np.average(np.exp(exponent - exponent.max()), weights=source.counts)
    return exponent.max() + np.log(mean) if mean > 0 else -np.inf


def connected(histograms: Sequence[EnergyHistogram]) -> list[list[EnergyHistogram]]:
    """The histograms in order of β, split wherever neighbours overlap too little to be combined."""
    first, *_ = ordered = sorted(histograms, key=lambda each: each.beta)
    groups = [[first]]
    for warm, cold in pairwise(ordered):
        log_overlap = (_log_mean_ratio(warm, cold) + _log_mean_ratio(cold, warm)) / 2  # Bhattacharyya's
        if log_overlap < np.log(MIN_OVERLAP):
            groups.append([])
        groups[-1].append(cold)
    return groups


def _widening(blocks: float) -> float:
    """An error from few blocks may be too small by chance. This factor offsets the tail of Student's t."""
    return max(stdtrit(max(blocks - 1, 1), 1 - BEYOND_FOUR / 2) / 4, 1)


def _resampled(histogram: EnergyHistogram, rng: np.random.Generator) -> Floats:
    """Sums of effective samples, as (rows, columns, nodes): a bootstrap with Gaussian multipliers."""
    if histogram.line is not None:  # a block holds the same ladders at every β, so it has one multiplier
        rng = np.random.default_rng(histogram.line)
    sums = histogram.sums / histogram.inefficiency
    total = sums.sum(axis=0)
    shares = sums[:, 0].sum(axis=1) / total[0].sum()
    residuals = sums - shares[:, None, None] * total
    # A block's residual has only 1 − share of its variance, since the total follows it.
    multipliers = rng.standard_normal((1 + RESAMPLES, len(sums))) / np.sqrt(np.maximum(1 - shares, 1e-9))
    multipliers *= _widening(blocks=1 / np.sum(shares**2))  # uneven blocks count as fewer
    multipliers[0] = 0
    return total + np.tensordot(multipliers, residuals, axes=1)


class Reweighting:
    """One group of `connected` histograms, combined into a density of states."""

    def __init__(self, histograms: Sequence[EnergyHistogram], rng: np.random.Generator) -> None:
        self.histograms = histograms
        self.energies = energies = np.concatenate([each.energies for each in histograms])
        self._seams = np.cumsum([len(each.energies) for each in histograms[:-1]], dtype=int) - 1
        sums = np.concatenate([_resampled(each, rng) for each in histograms], axis=2)
        counts = sums[:, 0]
        self._counts = np.abs(counts[0])  # interpolation makes a few negative
        log_scale, mixture = self._mixture(counts)
        self._log_mixture = log_scale + np.log(mixture[0])
        energy_sums = np.stack([counts * energies, counts * energies**2], axis=1)
        self._sums = np.concatenate([sums, energy_sums], axis=1) * (mixture[0] / mixture)[:, None]

    def _mixture(self, counts: Floats) -> tuple[Floats, Floats]:
        """Σ_k n_k exp(−β_k E)/Z_k at each node, as a log scale and a factor for each row.

        The Z_k are right when each simulation k accounts for its own n_k samples. Newton's method finds
        them, with the Hessian of row 0 for every row.
        """
        betas = np.array([each.beta for each in self.histograms])
        samples = np.array([each.counts.sum() / each.inefficiency for each in self.histograms])
        log_ratios = [_log_mean_ratio(a, b) - _log_mean_ratio(b, a) for a, b in pairwise(self.histograms)]
        log_partition = np.cumsum([0.0, *log_ratios])
        exponent = (np.log(samples) - log_partition)[:, None] - betas[:, None] * self.energies
        log_scale = exponent.max(axis=0)
        terms = np.exp(exponent - log_scale)
        factors = np.ones((len(counts), len(betas)))  # the first guess of each Z_k, over its present one
        for _ in range(MAX_ITERATIONS):
            mixture = factors @ terms
            accounted = factors * ((counts / mixture) @ terms.T)
            shares = factors[0, :, None] * terms / mixture[0]
            hessian = np.diag(accounted[0]) - (shares * counts[0]) @ shares.T
            step = np.linalg.solve(hessian[1:, 1:], (accounted - samples)[:, 1:].T).T  # Z_0 stays
            if np.abs(step).max(initial=0) < TOLERANCE:
                return log_scale, mixture
            factors[:, 1:] *= np.exp(-np.clip(step, -1, 1))
        raise InputError("the histograms hold too few samples to be combined")

    def _is_sampled(self, beta: Floats, variance: Floats) -> NDArray[np.bool_]:
        """Whether each β, with its Var E, lies between two simulations or close enough to one.

        A change of β shifts ⟨E⟩ by δ = Δβ √Var E standard deviations. The errors there come from the far
        tail: from about n exp(−4δ²) of n Gaussian samples for a mean, and fewer for a variance. A count of
        the weights that were met would let a simulation reach farthest just when it has missed that tail.
        """
        close, sources = np.zeros(len(beta), bool), []
        for each in self.histograms:
            if (samples := each.excited_samples) > MIN_SAMPLES:
                square_shift = (beta - each.beta) ** 2 * np.maximum(variance, each.variance)
                close |= THINNING * square_shift <= np.log(samples / MIN_SAMPLES)
                sources.append(each.beta)
        return close | (min(sources, default=np.inf) <= beta) & (beta <= max(sources, default=0))

    def _is_resolved(self, weights: Floats) -> NDArray[np.bool_]:
        """Whether the weights at each β change slowly enough from node to node, where it matters."""
        shares = weights * self._counts
        steps = np.diff(np.log(weights.clip(np.finfo(float).tiny)))
        steps[:, self._seams] = 0  # from the last node of one histogram to the first of the next
        square_steps = (shares[:, 1:] + shares[:, :-1]) / 2 * steps**2
        return square_steps.sum(axis=1) <= MAX_STEP**2 * shares.sum(axis=1)

    @np.errstate(all="ignore")  # far out of reach
    def averages(self, beta: Floats) -> Floats:
        """The mean of each column after the first, ⟨E⟩ and Var E, by row and β. NaN out of reach."""
        exponent = -beta[:, None] * self.energies - self._log_mixture
        weights = np.exp(exponent - exponent.max(axis=1, keepdims=True))
        totals = np.tensordot(self._sums, weights, axes=(2, 1)).swapaxes(0, 1)
        averages = totals[1:] / totals[0]
        averages[-1] -= averages[-2] ** 2
        reached = (totals[0, 0] > 0) & self._is_sampled(beta, averages[-1, 0]) & self._is_resolved(weights)
        return np.where(reached, averages, np.nan)
