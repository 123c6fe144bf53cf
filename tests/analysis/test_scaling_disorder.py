"""Finite-size scaling of averages over samples."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import uqsweep
from uqsweep import InputError
from uqsweep.analysis.scaling.loading import Source
from uqsweep.models.hamiltonian import Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.models.transitions import why_no_transition
from uqsweep.plots import scaling as figures
from uqsweep.sampling.ensemble.averages import AVERAGED, COARSE_BLOCKS, MOMENTS, Averages, shifts_of
from uqsweep.scaling.averaged import averaged_curves
from uqsweep.scaling.critical import critical_point
from uqsweep.scaling.curves import BINDER, RELATIVE_LENGTH, SizedModel, with_spread
from uqsweep.scaling.landmarks import crossing

BETA_C, NU = 0.9, 2.5  # of the invented glass
DILUTED = {"size": [4, 6, 8], "beta": [0.265, 0.278, 0.291, 0.304], "vacancies": 0.2, "samples": 256}


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    with threadpool_limits(1):
        yield


def invented(size, rng, noise, correction=(0, 0), parameters=(("flipped", 0.5),), order="overlap"):
    """Nearly all of its noise is shared by the temperatures."""
    beta = np.linspace(0.65, 1.1, 7)
    x, shifts = (beta - BETA_C) * size ** (1 / NU), np.zeros((len(beta), len(AVERAGED), COARSE_BLOCKS))
    truth = {
        BINDER: 0.5 + 0.12 * np.tanh(1.5 * x) + correction[0] / size,
        "correlation_length": size * (0.65 * np.exp(0.7 * x) + correction[1] / size),
        "order_square": size**-0.6 * np.exp(x),
    }
    points, shared = {}, rng.standard_normal(COARSE_BLOCKS + 1)
    for name, values in truth.items():
        draws = 0.9 * shared + 0.4 * rng.standard_normal(COARSE_BLOCKS + 1)
        draws = noise * values[:, None] * (draws + 0.1 * rng.standard_normal((len(beta), len(draws))))
        points[name] = values + draws[:, 0]
        shifts[:, list(AVERAGED).index(name)] = draws[:, 1:] / np.sqrt(COARSE_BLOCKS)
    model = SizedModel(Lattice("cubic", size), Parameters(1.0, 0.0, 1.0, parameters), order)
    return averaged_curves(model, beta, points, shifts)


@pytest.fixture(scope="module")
def diluted():
    return uqsweep.simulate("ising_3d", **DILUTED, measure="correlation_length", algorithm="tempering")


def test_shifts_give_the_covariance_of_points_with_different_numbers_of_samples():
    moments = np.ones((len(MOMENTS), 4000))
    moments[MOMENTS.index("energy")] = np.random.default_rng(0).standard_normal(4000)
    rows = []
    for count in (40, 1000, 4000):
        averages = Averages((len(MOMENTS),), count)
        averages.add(0, moments[:, :count])
        shifts = shifts_of(*averages.coarse().resampled(), 1.0, Lattice("square", 4))
        rows.append(shifts[list(AVERAGED).index("energy")])
    few, some, many = rows
    assert few @ few == pytest.approx(moments[MOMENTS.index("energy"), :40].var(ddof=1) / 40)
    found = [some @ some * 1000, some @ many * 4000, many @ many * 4000]
    assert found == pytest.approx([1, 1, 1], abs=0.5)


def test_a_glass_gets_honest_errors_despite_corrections():
    rng, scores = np.random.default_rng(1), []
    for _ in range(12):
        correction = rng.normal(0, 0.15, 2)
        curves = [invented(size, rng, 0.003, correction) for size in (4, 6, 8, 12, 16)]
        value, error = critical_point(curves, {}).estimates["beta_c"]
        scores.append((value - BETA_C) / error)
        assert error < 0.06
    assert 0.3 < np.sqrt(np.mean(np.square(scores))) < 1.3


def test_curves_that_barely_part_cross_with_honest_errors():
    rng, scores = np.random.default_rng(2), []
    for _ in range(40):
        beta = crossing(invented(4, rng, 0.008), invented(8, rng, 0.008), RELATIVE_LENGTH)
        value, error = with_spread(beta)
        scores.append((value - BETA_C) / error)
    assert np.isfinite(scores).mean() > 0.9
    assert 0.7 < np.sqrt(np.nanmean(np.square(scores))) < 1.3


def test_a_random_field_leaves_gamma_unmeasured():
    rng = np.random.default_rng(3)
    curves = [invented(size, rng, 0.001, (0, 0), (("h_spread", 1.0),), "uniform") for size in (4, 8, 16, 32)]
    found = critical_point(curves, {}).estimates
    assert np.isnan(found["gamma_over_nu"]).all()
    assert abs(found["beta_over_nu"][0] - 0.3) < 3 * found["beta_over_nu"][1] < 0.15


def test_a_diluted_magnet_is_scaled_and_drawn(diluted):
    found = uqsweep.fss(diluted)
    assert abs(found["beta_c"] - 0.2857) < 3 * found["beta_c_err"] < 0.015
    assert np.isfinite(found["xi_crossing_beta_err"]).any()
    assert not found.attrs["notes"]
    figures.correlation_length(found, *Figure().subplots(1, 2))


def test_a_copy_without_records_gets_wider_errors(diluted):
    found, cautious = uqsweep.fss(diluted), uqsweep.fss(diluted.drop_encoding(), nu=0.68)
    assert "lacks the correlations" in cautious.attrs["notes"]
    assert (cautious["matched_slope_err"] > 1.5 * found["matched_slope_err"]).all()


def test_exact_and_simulated_samples_have_the_same_slope_and_error():
    settings = {"size": 4, "beta": [0.4, 0.45, 0.5, 0.55], "broken": 0.2, "samples": 64, "seed": 5}
    slopes = []
    for data in (
        uqsweep.exact("ising_2d", **settings),
        uqsweep.simulate("ising_2d", **settings, sweeps=8000),
    ):
        (curves,) = Source(data, None, (), {}).planes[0].curves
        error = with_spread(curves.at(np.array([0.45]))[BINDER])[1]
        assert error == pytest.approx(data["order_binder_err"].sel(beta=0.45).item(), rel=0.02)
        slopes.append(with_spread(curves.derivatives(BINDER, 0.47)[1]))
        assert slopes[-1][1] < 0.5 * error / 0.05  # independent errors would give about error / 0.05
    assert abs(slopes[0][0] - slopes[1][0]) < 3 * slopes[1][1]


def test_averages_are_not_reweighted(diluted):
    with pytest.raises(InputError, match="histogram of its own"):
        uqsweep.reweight(diluted, beta=0.28)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [({"h": 0.3}, "q is no order"), ({"h_spread": 0.3}, "q is no order"), ({"samples": 4}, "has 4 samples")],
)
def test_refusals_of_a_glass(settings, reason):
    glass = {"size": [2, 3, 4], "beta": [0.1, 0.2], "flipped": 0.5, "samples": 16}
    with pytest.raises(InputError, match=reason):
        uqsweep.fss(uqsweep.simulate("ising_3d", **glass | settings))


@pytest.mark.parametrize(
    ("lattice", "parameters", "reason"),
    [
        ("cubic", {"J": 0, "J_spread": 1}, ""),
        ("cubic", {"J": 0, "broken": 0.5}, "without a coupling"),
        ("cubic", {"vacancies": 1}, "without a coupling"),
        ("cubic", {"h": 1, "vacancies": 0.1}, "a ferromagnet"),
        ("cubic", {"h": 1, "flipped": 1}, ""),
        ("cubic", {"h_spread": 1}, ""),
        ("square", {"h_spread": 1}, "a random field"),
        ("square", {"flipped": 0.5}, "spin glass"),
        ("square", {"flipped": 0.05}, ""),
    ],
)
def test_which_disorder_allows_a_transition(lattice, parameters, reason):
    found = why_no_transition(Lattice(lattice, 4), Parameters.of({"beta": 1, "h": 0, "J": 1} | parameters))
    assert reason in found
    assert bool(found) == bool(reason)
