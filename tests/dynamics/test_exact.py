"""The exact quantities of the chain, against reference values, the chain on all spin states, and mpmath."""

import csv
import itertools
import math
from pathlib import Path

import mpmath
import numpy as np
import pytest
from pytest import approx

from uqsweep.studies.base import follow
from uqsweep.studies.dynamics import Dynamics

with (Path(__file__).parents[1] / "reference" / "curie_weiss_gap.csv").open() as table:
    GAPS = list(csv.DictReader(table))


def exact(size, beta, h, J=1.0, **axes):
    return follow(Dynamics(size=size, sweeps=0, **axes).recipe({"beta": beta, "h": h, "J": J}))


def spin_chain(n, beta, h, J):
    """The magnetization, the Gibbs law and the Metropolis matrix on all 2ⁿ states."""
    m = np.array(list(itertools.product([-1, 1], repeat=n))).mean(axis=1)
    law = np.exp(beta * n * (J * m * m / 2 + h * m))
    matrix, states = np.zeros((2**n, 2**n)), np.arange(2**n)
    for site in range(n):
        matrix[states, states ^ (1 << site)] = np.minimum(1, law[states ^ (1 << site)] / law) / n
    return m, law / law.sum(), matrix + np.diag(1 - matrix.sum(axis=1))


def birth_and_death(n, K, B, exp=math.exp):
    up = [(n - k) * min(1, exp(2 * K * (2 * k + 1 - n) / n + 2 * B)) for k in range(n + 1)]
    down = [k * min(1, exp(-2 * K * (2 * k - 1 - n) / n - 2 * B)) for k in range(n + 1)]
    return up, down


@pytest.mark.parametrize("row", GAPS)
def test_gap_matches_the_reference_table(row):
    values = exact(int(row["size"]), float(row["beta"]), float(row["h"]), float(row["J"]))
    assert values["spectral_gap"] == approx(float(row["spectral_gap"]), rel=1e-10, abs=0)


@pytest.mark.parametrize(("n", "beta", "h"), [(100, 20, 0.1), (70, 3.4, 0), (74, 3.4, 0), (60, 3, -0.02)])
def test_log_gap_matches_many_digit_bisection(n, beta, h):
    with mpmath.workdps(420):
        up, down = birth_and_death(n, mpmath.mpf(beta), mpmath.mpf(beta) * h, mpmath.exp)

        def eigenvalues_below(log_rate):
            rate, pivot, count = mpmath.exp(log_rate), 1, 0
            for k in range(n + 1):
                pivot = up[k] + down[k] - rate - (up[k - 1] * down[k] / pivot if k else 0)
                count += pivot < 0
            return count

        found = float(exact(n, beta, h)["log_spectral_gap"])
        assert (eigenvalues_below(found - 1e-9), eigenvalues_below(found + 1e-9)) == (1, 2)


@pytest.mark.parametrize("n", [1, 2, 3, 8])
@pytest.mark.parametrize(
    ("beta", "h", "J"), [(1.5, 0.2, 1), (0, 0, 1), (2, 0, 1), (1, -0.3, -2.5), (1, 0, -1)]
)
def test_agrees_with_the_chain_on_all_spin_states(n, beta, h, J):
    steps, thresholds = np.array([0, 1, 2, 7, 40]), np.array([0, 0.3, 1.1, 9])
    values = exact(n, beta, h, J, lag=(steps / n).tolist(), threshold=thresholds.tolist(), delta=0.1)
    m, law, matrix = spin_chain(n, beta, h, J)
    f = m - law @ m
    assert values["magnetization"] == approx(law @ m, abs=1e-13)
    assert values["variance"] == approx(n * law @ f**2)
    correlations = [law * f @ np.linalg.matrix_power(matrix, each) @ f / (law @ f**2) for each in steps]
    assert values["exact_autocorrelation"] == approx(correlations, abs=1e-11)
    gap = n * (1 - np.sort(np.linalg.eigvals(matrix).real)[-2])
    assert values["spin_spectral_gap"] == approx(gap, rel=1e-9)
    if J > 0:
        assert values["spectral_gap"] == approx(gap, rel=1e-9)
    residual = np.abs(m - np.tanh(beta * (J * m + h)))
    tails = [law[residual >= beta * abs(J) / n + t / math.sqrt(n)].sum() for t in thresholds]
    assert values["exact_tail"] == approx(tails, abs=1e-13)
    assert values["outside_window"] == approx([law[math.sqrt(n) * abs(m - values["m0"]) > n**0.1].sum()])


@pytest.mark.parametrize(("K", "B"), [(1.02, 0), (1.2, 0.002), (1.5, 0.2), (-40, 0), (-3, 5), (2, 30)])
def test_autocorrelation_agrees_with_a_full_eigendecomposition(K, B):
    from scipy.linalg import eigh_tridiagonal

    n, lags = 801, np.array([1, 80, 801, 20_000, 10**7]) / 801
    up, down = np.array(birth_and_death(n, K, B))
    rates, vectors = eigh_tridiagonal(up + down, -np.sqrt(up[:-1] * down[1:]))
    log_law = np.append(0, np.cumsum(np.log(up[:-1] / down[1:])))
    root, k = np.exp((log_law - log_law.max()) / 2), np.arange(n + 1) - log_law.argmax()
    weights = (root * (k - np.average(k, weights=root**2)) @ vectors) ** 2
    truth = (1 - rates / n) ** np.rint(n * lags)[:, None] @ weights / weights.sum()
    assert exact(n, 1, B, K, lag=lags.tolist())["exact_autocorrelation"] == approx(truth, abs=1e-8)


@pytest.mark.parametrize(
    ("beta", "h", "J", "rate", "noise", "variance"),
    [
        (1.5, 0.2, 1, 0.840777, 0.256456, 0.152511),
        (1.5, -0.2, 1, 0.840777, 0.256456, 0.152511),
        (0.5, 0.3, 1, 0.841642, 2.864188, 1.701547),
        (1.5, 0.4, -1, 3.900925, 3.047458, 0.390607),
    ],
)
def test_the_chain_tends_to_its_ornstein_uhlenbeck_limit(beta, h, J, rate, noise, variance):
    values = exact(10**5, beta, h, J)
    limit = [values["ou_rate"], values["ou_sigma"] ** 2, values["ou_variance"]]
    assert limit == approx([rate, noise, variance], abs=1e-6)
    assert [values["spectral_gap"], values["variance"]] == approx([rate, variance], rel=2e-4)
    assert values["exact_autocorrelation"] == approx(values["limit_autocorrelation"], abs=1e-4)


def test_the_critical_point_has_its_own_scaling():
    values = exact(10**6, 1 / 0.37, 0, 0.37)
    assert values["sweeps_per_unit_time"] == 1000
    assert np.isnan(values.get("ou_variance", np.nan))
    assert [values["limit_gap"], values["limit_variance"]] == approx([1.5803145, 1.170829], abs=5e-7)
    assert [1000 * values["spectral_gap"], values["variance"]] == approx([1.54986, 1.170555], abs=5e-6)
    assert values["exact_autocorrelation"] == approx(values["limit_autocorrelation"], abs=0.008)


def test_errors_over_the_window_vanish_only_for_delta_under_a_quarter():
    small, large = (exact(n, 1.5, 0.2, delta=[0.2, 0.25, 0.3]) for n in (10**4, 10**6))
    assert large["drift_error"] == approx([0.048, 0.19, 0.79], abs=0.005)
    assert large["drift_error"] / small["drift_error"] == approx(100.0 ** np.array([-0.1, 0, 0.1]), rel=0.15)
    assert (large["diffusion_error"] < 0.5 * small["diffusion_error"]).all()
    assert large["iota"] == approx(np.full(3, large["limit_iota"]), abs=0.03)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_second_well(sign):
    values = exact(4000, 1.5, sign * 0.05)
    roots = np.array([values[name] for name in ("metastable_m", "saddle_m", "m0")])
    assert roots == approx(np.tanh(1.5 * (roots + sign * 0.05)), abs=1e-14)
    assert (sign * np.diff(roots) > 0).all()
    assert values["well_depth"] == approx(0.128490, abs=1e-6)
    assert -values["log_metastable_mass"] / 4000 == approx(0.128453, abs=1e-6)
    assert -values["log_spectral_gap"] / 4000 == approx(values["barrier"], abs=1e-3)
    assert np.isnan(exact(50, 1.5, sign * 0.1384)["metastable_m"])
    assert not np.isnan(exact(50, 1.5, sign * 0.1383)["metastable_m"])


def test_mass_outside_the_window_is_that_of_the_second_well():
    values = exact(10**4, 1.5, 1e-4, delta=0.4)
    assert values["outside_window"] == approx([0.0707], abs=5e-5)
    assert 0.3 <= values["iota"][0] < values["limit_iota"]


def test_the_concentration_bound_holds_for_any_coupling():
    for n, beta, h, J in itertools.product([1, 7, 300], [0.3, 1, 10], [0, -0.4], [1, 2.5, -0.3, -4]):
        values = exact(n, beta, h, J)
        assert (values["log_exact_tail"] <= values["log_tail_bound"] + math.log(0.65)).all()


def test_a_state_on_the_threshold_is_in_the_tail():
    values = exact(100, 0, 0, threshold=[0.6, 10, 11])
    assert values["exact_tail"] == approx(
        [2 * sum(math.comb(100, k) for k in range(48)) / 2**100, 2.0**-99, 0]
    )
    assert values["log_exact_tail"][1:].tolist() == [approx(-99 * math.log(2)), -math.inf]


@pytest.mark.parametrize(("h", "J"), [(0, 1), (0.3, 1), (1, 0), (0, -1), (0.5, -1), (1e-300, 1e-6)])
@pytest.mark.parametrize("n", [1, 2, 1001])
def test_extreme_couplings_give_numbers(n, h, J):
    values = exact(n, 1e6, h, J, lag=[0, 1, 1e12])
    assert np.isfinite([values["log_spectral_gap"], values["variance"], values["spin_spectral_gap"]]).all()
    assert values["exact_autocorrelation"][0] == approx(1)
    assert (np.abs(values["exact_autocorrelation"]) <= 1 + 1e-12).all()
