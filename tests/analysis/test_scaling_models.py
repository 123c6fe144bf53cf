"""Finite-size scaling of other lattices and orders, and from results in memory."""

import json

import numpy as np
import pytest
from enumeration import every_configuration
from matplotlib.figure import Figure

import uqsweep
from uqsweep import InputError
from uqsweep.cli.fss import fss as command
from uqsweep.models.hamiltonian import Hamiltonian, Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.models.orders import pattern_of
from uqsweep.plots import scaling as figures
from uqsweep.scaling.curves import SizedModel, with_spread
from uqsweep.scaling.interpolation import InterpolatedCurves, drawn
from uqsweep.scaling.landmarks import crossing

BETA_C = {0: 0.4406868, 1: 0.4584476}  # of the square antiferromagnet, by h
FIELDS = {
    "model": "ising_2d",
    "size": [6, 8, 12, 16],
    "temperature": [2.1, 2.2, 2.3],
    "J": -1,
    "h": [0, 1, 5],
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path, study = (
        tmp_path_factory.mktemp("fields") / "fields.zarr",
        {"kind": "simulate", "sweeps": 10_000, "measure": ["correlation_length"]},
    )
    uqsweep.run({"studies": {"fields": FIELDS | study}}, path, workers=1, quiet=True)
    return path


@pytest.fixture(scope="module")
def fields(store):
    return uqsweep.fss(uqsweep.open(store), "fields")


def test_each_field_of_an_antiferromagnet_is_fitted_in_turn(fields):
    for h, beta in BETA_C.items():
        found = fields.sel(h=h)
        assert found["order"] == "neel"
        assert abs(found["beta_c"] - beta) < 3 * found["beta_c_err"] < 0.012
        assert abs(found["temperature_c"] - 1 / beta) < 3 * found["temperature_c_err"] < 0.06
    assert np.isnan(fields["beta_c"].sel(h=5))
    assert not fields["used"].sel(h=5).any()
    assert "at h = 5: " in fields.attrs["notes"]


def test_the_correlation_lengths_cross_near_the_critical_point(fields):
    largest = fields.sel(h=1).isel(xi_crossing=-1)
    assert largest["xi_crossing_beta"].item() == pytest.approx(BETA_C[1], rel=0.01)
    line = largest.sel(size=16)
    at_critical, at_crossing = np.interp(
        [BETA_C[1], largest["xi_crossing_beta"]], line["xi_beta"], line["xi_over_size"]
    )
    assert at_critical == pytest.approx(0.90505, rel=0.02)
    assert at_crossing == pytest.approx(largest["xi_crossing_ratio"].item(), rel=1e-3)
    assert 0 < largest["xi_crossing_beta_err"] < 0.005  # three temperatures give a cautious error


def test_a_result_of_simulate_gives_what_its_store_gives(fields):
    found = uqsweep.fss(uqsweep.simulate(**FIELDS | {"h": 1}, sweeps=10_000, measure=["correlation_length"]))
    assert found["beta_c"].item() == fields["beta_c"].sel(h=1).item()


def test_the_command_reports_and_draws_each_field(store, tmp_path, capsys):
    command(str(store), "fields", "h=0,1", format="json", figures="none")
    assert [(each["h"], each["order"]) for each in json.loads(capsys.readouterr().out)] == [
        (0, "neel"),
        (1, "neel"),
    ]
    command(str(store), "fields", "h=1,5", figures="svg", out=str(tmp_path))
    assert {"h=1", "temperature_c", "crossing_temperature"} <= set(capsys.readouterr().out.split())
    assert (tmp_path / "fields_fss_h=1_correlation_length.svg").exists()


def test_figures_are_against_temperature_and_the_fit_passes_through_its_points(fields):
    found, (left, right) = fields.sel(h=1), Figure().subplots(1, 2)
    assert "Néel order" in figures.title(found)
    figures.crossings(found, left, right)
    for ax in (left, right):
        (fit,) = (line for line in ax.lines if line.get_label() == "fit")
        x, y = ax.containers[0][0].get_data()
        assert np.interp(x, *np.flip(fit.get_data(), axis=1)) == pytest.approx(y, rel=0.005)
    assert left.get_ylabel().startswith("$T$")
    with pytest.raises(InputError, match="a fit for each h"):
        figures.crossings(fields, left, right)


def test_a_coarse_grid_is_told_where_to_refine():
    grid = {"start": 3, "stop": 6, "step": 0.2}
    with pytest.raises(InputError, match=r"between T = 4\.4 and 4\.6"):
        uqsweep.fss(uqsweep.simulate("ising_3d", size=[8, 12, 16], temperature=grid, sweeps=2000))


@pytest.mark.parametrize(
    ("lattice", "size", "order", "couplings"),
    [
        ("square", 4, "neel", {"J": -1, "h": 1.37}),
        ("square", 4, "stripe", {"J": 0.3, "h": 0, "J2": -0.71}),
        ("triangular", 3, "three_sublattice", {"J": -0.5, "h": 0.9}),
        ("kagome", 2, "uniform", {"J": 0.8, "h": 0, "anisotropy": 0.37}),
    ],
)
def test_reweighting_matches_enumeration(lattice, size, order, couplings):
    model = {"model": "ising", "lattice": lattice}
    runs = uqsweep.simulate(model, size=size, beta=[0, 0.4, 0.6], order=order, sweeps=4000, **couplings)
    found, sites = uqsweep.reweight(runs, beta=0.5).squeeze("size"), Lattice(lattice, size)
    spins, weights, _ = every_configuration(Hamiltonian.at(sites, Parameters.of(couplings | {"beta": 0.5})))
    sublattices, amplitudes = pattern_of(sites, order)
    length = np.linalg.norm(spins @ amplitudes[:, sublattices].T, axis=1) / sites.n_spins
    m, reduced_energy = spins.mean(axis=1), -np.log(weights)
    truth = {
        "order_parameter": weights @ length,
        "order_binder": 1 - weights @ length**4 / (3 * (weights @ length**2) ** 2),
        "magnetization": weights @ m,
        "abs_magnetization": weights @ abs(m),
        "susceptibility": 0.5 * sites.n_spins * np.cov(m, aweights=weights, ddof=0),
        "specific_heat": np.cov(reduced_energy, aweights=weights, ddof=0) / sites.n_spins,
    }
    for name, value in truth.items():
        assert abs(found[name] - value) <= 4 * found[f"{name}_err"] + 1e-12 < 0.04 * abs(value) + 2e-12, name


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"size": [4, 5, 6], "J": -1}, "select sizes of one kind"),
        ({"h": 1, "J2": 1}, "a ferromagnet has no transition in a field"),
        ({"h": 1, "J2": -0.1}, "m is no order parameter"),
        ({"J": 0}, "without a coupling"),
    ],
)
def test_refusals_give_a_true_reason(settings, reason):
    with pytest.raises(InputError, match=reason):
        uqsweep.fss(uqsweep.simulate("ising_2d", **{"size": [4, 6, 8], "beta": 0.1} | settings, sweeps=1000))


@pytest.mark.parametrize(
    ("points", "noise", "least"), [(2, 1e-4, 0.1), (3, 1e-4, 0.1), (6, 1e-4, 0.1), (5, 5e-3, 0.7)]
)
def test_interpolated_crossings_have_honest_errors(points, noise, least):
    rng, scores = np.random.default_rng(0), []
    for _ in range(40):
        beta, curves = 1 + np.linspace(-0.02, 0.02, points) + rng.uniform(-0.01, 0.01), []
        for size in (8, 16):
            x, model = (beta - 1) * size, SizedModel(Lattice("square", size), Parameters(1, 0, 1), "uniform")
            rows = drawn(rng.normal(0.9 + x + 0.5 * x**2 + 0.3 * np.sin(3 * x), noise), noise, rng)
            curves.append(InterpolatedCurves(model, beta, {"ratio": rows}, rng))
        value, error = with_spread(crossing(*curves, "ratio"))
        scores.append((value - 1) / error)
    assert np.isfinite(scores).mean() > 0.8
    assert least < np.sqrt(np.nanmean(np.square(scores))) < 1.3
