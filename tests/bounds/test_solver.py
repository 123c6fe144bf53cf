"""The solver on cumulants whose bounds are known in closed form."""

import numpy as np
import pytest
from scipy.special import lambertw

from uqsweep.information.solver import Cumulant, Tilted, bound, linearized_width

BUDGETS = np.array([1e-6, 1e-3, 0.1, 1, 30])


def cumulant(functions, derivatives, mean, **fields):
    """Λ with only so many of its derivatives."""
    used = functions[: derivatives + 1]
    return Cumulant(at=lambda c, which: Tilted(*(f(c) for f in used)), slopes=(mean, mean), **fields)


@pytest.fixture(params=[0, 1, 2])
def derivatives(request):
    return request.param


@pytest.mark.parametrize("sigma", [1e-6, 1, 1e6])
def test_gaussian(derivatives, sigma):
    v = sigma**2
    normal = cumulant(
        [lambda c: sigma * c + v * c * c / 2, lambda c: sigma + v * c, lambda c: v + 0 * c],
        derivatives,
        sigma,
    )
    result, width = bound(normal, BUDGETS), sigma * np.sqrt(2 * BUDGETS)
    np.testing.assert_allclose(result.upper, sigma + width, rtol=1e-10)
    np.testing.assert_allclose(result.lower, sigma - width, rtol=1e-10)
    np.testing.assert_allclose(result.tilt_upper, width / v, rtol=1e-5)


def test_exponential_has_a_finite_domain(derivatives):
    functions = [lambda c: -np.log1p(-c), lambda c: 1 / (1 - c), lambda c: (1 - c) ** -2]
    result = bound(cumulant(functions, derivatives, 1.0), BUDGETS)
    for branch, end in ((0, result.lower), (-1, result.upper)):  # m − 1 − log m = r
        np.testing.assert_allclose(end, -lambertw(-np.exp(-1 - BUDGETS), branch).real, rtol=1e-9, atol=1e-13)


def test_optimum_at_the_edge_of_the_domain(derivatives):
    functions = [lambda c: np.where(c <= 1, c * c / 2, np.inf), lambda c: c, np.ones_like]
    assert bound(cumulant(functions, derivatives, 0.0), 2.0).upper == pytest.approx(2.5, abs=1e-11)


def test_heavy_tail_has_no_bound(derivatives):
    functions = [lambda c: np.where(c <= 0, c * c / 2, np.inf), lambda c: c, np.ones_like]
    result = bound(cumulant(functions, derivatives, 0.0), 0.5)
    assert (result.lower, result.upper) == (pytest.approx(-1), np.inf)


@pytest.mark.parametrize("derivatives", [1, 2])
def test_kink(derivatives):
    functions = [lambda c: c * c / 2 + 3 * np.maximum(c - 1, 0), lambda c: c + 3 * (c > 1), np.ones_like]
    budget = np.array([0.51, 2, 3.49])
    result = bound(cumulant(functions, derivatives, 0.0), budget)
    np.testing.assert_allclose(result.upper, 0.5 + budget, rtol=1e-12)
    np.testing.assert_allclose(result.tilt_upper, 1, rtol=1e-9)


@pytest.mark.parametrize(
    "known", [{}, {"range": (-1, 1)}, {"range": (-1, 1), "thresholds": (np.log(2),) * 2}]
)
def test_saturation_needs_no_threshold(known):
    functions = [lambda c: np.logaddexp(c, -c) - np.log(2), np.tanh]
    m = np.array([0.1, 0.9, 1 - 1e-9])
    budget = [*((1 + m) * np.log1p(m) + (1 - m) * np.log1p(-m)) / 2, 0.7, 100]
    np.testing.assert_allclose(
        bound(cumulant(functions, 1, 0.0, **known), budget).upper, [*m, 1, 1], rtol=1e-11
    )


def test_budgets_of_zero_and_infinity():
    coexisting = Cumulant(at=lambda c, which: Tilted(np.abs(c) / 2), slopes=(-0.5, 0.5), range=(-1, 2))
    result = bound(coexisting, [0, np.inf, np.nan])
    np.testing.assert_array_equal(result.lower, [-0.5, -1, np.nan])
    np.testing.assert_array_equal(result.upper, [0.5, 2, np.nan])
    np.testing.assert_array_equal(result.tilt_upper, [0, np.inf, np.nan])
    np.testing.assert_allclose(linearized_width([np.inf, 0, 2], [0, np.inf, 1]), [0, 0, 2])


def test_errors_widen_the_bound():
    rough = Cumulant(at=lambda c, which: Tilted(c * c / 2, c, None, 0.25), slopes=(0, 0), error=0.75)
    assert bound(rough, 1.0).upper == pytest.approx(2)
