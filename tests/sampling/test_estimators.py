"""Moments, diagnostics and errors, on series whose answers are known."""

import emcee
import numpy as np
import pytest
from scipy.signal import lfilter
from trajectories import ising, samples_of

from uqsweep.models.observables import evaluate
from uqsweep.sampling import stopping
from uqsweep.sampling.records import Flaw
from uqsweep.sampling.statistics.tally import Tally

SIDE, MEAN, SPREAD = 3000, 8_000_000, 100


def autoregressive(tau, sweeps, replicas, seed=0):
    """Stationary AR(1) series of unit variance, whose integrated autocorrelation time is `tau`."""
    rho = (2 * tau - 1) / (2 * tau + 1)
    noise = np.random.default_rng(seed).standard_normal((sweeps, replicas))
    noise[0] /= np.sqrt(1 - rho**2)
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], noise, axis=0)


def tally_of(series):
    M = np.ascontiguousarray(2 * np.rint((MEAN + SPREAD * series) / 2).astype(np.int64))
    tally = Tally(ising(2, SIDE, 0.5, 0.0), M.shape[1])
    tally.add(samples_of(M, 2 * M))
    return tally


def diagnostics(series):
    return tally_of(series).diagnose()


def estimate(tally, beta, h, J):
    """The observables and their errors, in the order of their declarations."""
    resamples = tally.resample(tally.plain_flips(1))
    table = np.array(list(evaluate(resamples.moments.at(beta, h, J), beta).values()))
    return table[:, 0], resamples.errors(table)


def flaw(series, burn_in=10**6):
    sweeps, replicas = series.shape
    return stopping.flaw(
        diagnostics(series), n_spins=SIDE**2, replicas=replicas, burn_in=burn_in, sweeps=sweeps
    )


@pytest.mark.parametrize("tau", [0.5, 3, 20])
@pytest.mark.parametrize(("replicas", "sweeps"), [(1, 100_000), (8, 12_345), (64, 1500)])
def test_tau_and_errors_follow_the_theory_of_ar1(tau, replicas, sweeps):
    tallies = [tally_of(autoregressive(tau, sweeps, replicas, seed)) for seed in range(12)]
    taus = [tally.diagnose().tau_int for tally in tallies]
    errors = [estimate(tally, 0.5, 0, 1)[1][1] for tally in tallies]
    assert np.mean(taus) == pytest.approx(tau, rel=0.1)
    assert np.mean(errors) * SIDE**2 == pytest.approx(
        SPREAD * np.sqrt(2 * tau / (sweeps * replicas)), rel=0.09
    )


def test_tau_agrees_with_emcee_on_two_time_scales():
    series = [
        autoregressive(1, 8192, 16, seed) + 0.5 * autoregressive(30, 8192, 16, seed + 9) for seed in range(4)
    ]
    ours = np.mean([diagnostics(each).tau_int for each in series])
    theirs = np.mean([emcee.autocorr.integrated_time(each, c=10)[0] / 2 for each in series])
    assert ours == pytest.approx(theirs, rel=0.12)


def test_rhat_is_the_textbook_split_statistic():
    series = autoregressive(5, 1024, 8) + np.linspace(0, 1, 8)
    halves = np.concatenate(np.split(series, 2), axis=1)
    within = halves.var(axis=0, ddof=1).mean()
    expected = np.sqrt((511 / 512 * within + halves.mean(axis=0).var(ddof=1)) / within)
    assert diagnostics(series).rhat == pytest.approx(expected, abs=1e-3)


def test_each_flaw_is_found():
    good = autoregressive(5, 2000, 64)
    assert flaw(good) == Flaw.NONE
    assert flaw(good[:100]) == Flaw.SHORT
    assert flaw(good, burn_in=0) == Flaw.DRIFTING
    assert flaw(good + 0.5 * np.exp(-np.arange(2000) / 200)[:, None]) == Flaw.DRIFTING
    assert flaw(good + 50 * (np.arange(64) == 7)) == Flaw.STUCK
    assert flaw(np.zeros((2000, 64)) + np.arange(64) % 2) == Flaw.STUCK


@pytest.mark.parametrize(("size", "h"), [(8, 0.0), (8, 0.07), (3000, -1e-7)])
def test_observables_match_their_definitions(size, h):
    """Each |M| is weighed with both signs. At the large size the spread is 1e-5 of the mean."""
    rng, N, beta, J = np.random.default_rng(1), size**2, 0.4, 1.3
    a, bonds = N - 2 * rng.integers(0, 30, (777, 5)), 2 * N - 4 * rng.integers(0, 30, (777, 5))
    tally = Tally(ising(2, size, beta * J, beta * h), 5)
    tally.add(samples_of(a * rng.choice([-1, 1], a.shape), bonds))
    m, bond = np.array([a, -a]) / N, np.array([bonds, bonds]) / N
    weights = 1 / (1 + np.exp(-2 * beta * h * N * m))

    def mean(f):
        return np.average(f, weights=weights)

    def variance(f):
        return mean((f - mean(f)) ** 2)

    e = -J * bond - h * m
    expected = [
        mean(m),
        mean(abs(m)),
        mean(bond),
        mean(e),
        beta * N * variance(m),
        beta * N * variance(abs(m)),
    ]
    expected += [beta**2 * N * variance(e), 1 - mean(m**4) / (3 * mean(m**2) ** 2)]
    assert estimate(tally, beta, h, J)[0] == pytest.approx(expected, rel=1e-9, abs=1e-15)


@pytest.mark.parametrize("replicas", [1, 5, 90])
@pytest.mark.parametrize(("dimension", "size"), [(2, 200), (0, 200**2)])
def test_splitting_the_samples_changes_no_bit(dimension, size, replicas):
    rng = np.random.default_rng(2)
    walk = np.cumsum(rng.integers(-40, 41, (3001, replicas)), axis=0)
    M, bonds = 2 * walk, 4 * walk[::-1].copy()
    for B in (1e-4, 0):
        whole, pieces = (
            Tally(ising(dimension, size, 0.4, B), replicas, histogram_blocks=32) for _ in range(2)
        )
        whole.add(samples_of(M, bonds))
        for part in np.split(np.arange(3001), [1, 16, 17, 64, 1024, 1500, 2048]):
            pieces.add(samples_of(M[part], bonds[part]))
        for name, array in whole.arrays.items():
            assert np.array_equal(array, pieces.arrays[name]), name
    histogram = whole.histogram()  # without a field, of the bond sum or of |M|
    assert len(histogram.sums) == 32
    for column, power in enumerate((0, 1, 2, 4)):
        assert histogram.sums[:, column].sum() == pytest.approx((np.abs(M / 200**2) ** power).sum(), rel=1e-5)
    statistic = bonds / 4 if dimension else np.abs(M)
    smooth = np.exp(histogram.nodes / (12_000 if dimension else 3000)) @ histogram.sums[:, 0].sum(axis=0)
    assert smooth == pytest.approx(np.exp(statistic / 3000).sum(), rel=1e-4)
