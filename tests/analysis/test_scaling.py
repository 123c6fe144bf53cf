"""Finite-size scaling, against known critical points and exact finite systems."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from z_scores import exact

import uqsweep
from uqsweep import InputError
from uqsweep.cli.fss import fss as command
from uqsweep.plots import scaling as figures
from uqsweep.scaling.corrections import Ansatz, SizeValues, extrapolate
from uqsweep.studies.exact import Exact

J = 0.37
SQUARE = {"beta_c": 0.4406868 / J, "nu": 1, "gamma_over_nu": 1.75, "beta_over_nu": 0.125, "binder_c": 0.61069}
MEAN_FIELD = {"beta_c": 1 / J, "nu": 2, "gamma_over_nu": 0.5, "beta_over_nu": 0.25, "binder_c": 0.27052}


def span(start, stop, num):
    return {"start": start, "stop": stop, "num": num}


STUDIES = {
    "square": {
        "kind": "simulate",
        "model": "ising_2d",
        "size": [4, 6, 8, 12, 16, 24],
        "beta": [0.9, 1.05, 1.2],
        "sweeps": 30_000,
        "by_size": {"12": {"beta": [1.12, 1.2]}, "16": {"beta": [1.14, 1.2]}, "24": {"beta": [0.8]}},
    },
    "sampled": {
        "kind": "simulate",
        "model": "curie_weiss",
        "size": [16, 32, 64, 128],
        "temperature": [0.25, 0.3, 0.36, 0.44],
        "h": [0, 0.1],
        "sweeps": 5000,
    },
    "short": {"kind": "simulate", "model": "ising_2d", "size": [8, 16, 32], "beta": [1.2], "sweeps": 100},
    "solved": {
        "kind": "exact",
        "model": "curie_weiss",
        "size": [64, 128, 256, 512, 1024],
        "beta": span(2.2, 3.6, 71),
    },
    "tiny": {
        "kind": "exact",
        "model": "ising_2d",
        "size": span(2, 7, 6),
        "beta": span(0.8, 1.6, 41),
        "J": [J, -1],
    },
    "chain": {"kind": "exact", "model": "ising_1d", "size": [4, 8, 16], "beta": span(1, 2, 9)},
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("scaling") / "scaling.zarr"
    uqsweep.run({"grid": {"J": J}, "studies": STUDIES}, path, workers=1, quiet=True)
    return path


@pytest.fixture(scope="module")
def square(store):
    return uqsweep.fss(store, "square")


def assert_covers(result, known, **largest_errors):
    for name, value in known.items():
        assert abs(result[name] - value) <= 3 * result[f"{name}_err"], name
    for name, error in largest_errors.items():
        assert result[f"{name}_err"] < error, name


def test_the_square_lattice_with_a_window_for_each_size(square):
    assert_covers(square, SQUARE, beta_c=2e-3, nu=0.05, gamma_over_nu=0.015, binder_c=0.004)
    assert square["used"].values.tolist() == [True] * 5 + [False]
    assert "sizes [24]" in square.attrs["notes"]
    gaps = abs(square["crossing_beta"].values / SQUARE["beta_c"] - 1)
    assert gaps[-1] < 0.005 < gaps[0] < 0.03
    assert square["collapse_spread"].sel(collapsed="binder") < 0.01


def test_curie_weiss_from_a_grid_of_temperatures(store):
    assert_covers(uqsweep.fss(store, "sampled"), MEAN_FIELD, beta_c=0.15, nu=0.8)


def test_exact_studies(store):
    assert_covers(uqsweep.fss(store, "solved"), MEAN_FIELD, beta_c=4e-3, nu=0.07, binder_c=0.03)
    assert_covers(uqsweep.fss(uqsweep.open(store), "tiny", J=J), SQUARE, beta_c=0.01, nu=0.1)


@pytest.mark.parametrize(
    ("study", "model", "size"), [("square", "ising_2d", 4), ("sampled", "curie_weiss", 128)]
)
def test_curves_and_peaks_match_the_exact_finite_system(store, study, model, size):
    found = uqsweep.fss(store, study).sel(size=size)
    line = found.isel(point=np.flatnonzero(np.isfinite(found["binder"].values))[::4])
    assert line.sizes["point"] > 8
    for name in ("binder", "abs_magnetization", "susceptibility", "abs_susceptibility", "specific_heat"):
        truth = [exact(model, size, beta, J=J)[name] for beta in line["beta"].values]
        assert (abs(line[name] - truth) < 4 * line[f"{name}_err"]).all(), name
    for peak, name in (
        ("susceptibility_peak", "abs_susceptibility"),
        ("specific_heat_peak", "specific_heat"),
    ):
        beta = found[f"{peak}_beta"].item() + found[f"{peak}_beta_err"].item() * np.array([-4, 0, 4])
        left, top, right = (exact(model, size, each, J=J)[name] for each in beta)
        assert abs(found[peak] - top) < 4 * found[f"{peak}_err"]
        assert exact(model, size, beta[0] - 1e-6, J=J)[name] < left
        assert exact(model, size, beta[2] + 1e-6, J=J)[name] < right


@pytest.mark.parametrize("name", [*SQUARE, "omega"])
def test_a_value_can_be_held(store, square, name):
    value = {**SQUARE, "omega": 1.75}[name]
    result = uqsweep.fss(store, "square", **{name: value})
    assert (result[name], result[f"{name}_err"], result.attrs["held"]) == (value, 0, name)
    assert_covers(result, SQUARE)
    if name in ("binder_c", "omega"):
        assert result["beta_c_err"] < square["beta_c_err"]


def test_held_values_that_cannot_be_true_are_refused(store):
    with pytest.raises(uqsweep.InputError, match="contradict"):
        uqsweep.fss(store, "square", gamma_over_nu=1.75, beta_over_nu=0.5)
    with pytest.raises(uqsweep.InputError, match="beta_c held"):
        uqsweep.fss(store, "square", beta_c=1.05 * SQUARE["beta_c"])


def test_errors_cover_two_corrections_of_unknown_exponent():
    rng, scores = np.random.default_rng(0), []
    for _ in range(100):
        sizes = np.sort(rng.choice([6, 8, 12, 16, 24, 32, 48, 64, 96], rng.integers(3, 10), replace=False))
        omega, amplitudes, measured = rng.uniform(0.7, 2), rng.normal(0, [[0.1], [0.5], [0.5]], (3, 2)), []
        for size in sizes:
            slope, errors = size**1.5, size * np.array([2e-5, 4e-5, 1e-4])
            limits = np.array([0.5 - 1e-5 * slope, 1.9 * np.log(size), np.log(slope)])
            values = rng.normal(limits + amplitudes @ size ** -(omega * np.array([1, 2])), errors)
            measured.append(SizeValues(size, values, np.diag(errors**2), np.array([slope, 0, 0])))
        fit = extrapolate(measured, {}, None, Ansatz())
        known = {"binder_c": 0.5, "shift": 1e-5, "gamma_over_nu": 1.9, "inverse_nu": 1.5}
        scores.append([(fit.values[name] - value) / fit.errors[name] for name, value in known.items()])
    rms = np.sqrt(np.mean(np.square(scores), axis=0))
    assert ((rms > 0.6) & (rms < 1.3)).all()
    assert np.abs(scores).max() < 4


def test_mixed_and_small_cubes_give_true_errors(tmp_path):
    cubic = {"kind": "simulate", "model": "ising_3d", "size": [4, 5, 6, 8, 10, 12, 16, 24, 32]}
    workflow = {"seed": 4, "studies": {"cubic": cubic | {"temperature": [4.48, 4.51, 4.54]}}}
    uqsweep.run(workflow, tmp_path / "cubic.zarr", workers=1, quiet=True)
    known = {"beta_c": 0.2216546, "nu": 0.63, "gamma_over_nu": 1.9637, "binder_c": 0.4655, "omega": 0.83}
    result = uqsweep.fss(tmp_path / "cubic.zarr", "cubic")
    assert_covers(result, known, beta_c=1e-4, nu=0.03, gamma_over_nu=0.05, binder_c=0.012)


def test_a_coarse_grid_of_exact_values_does_no_harm():
    coarse = uqsweep.exact("ising_2d", size=[3, 4, 5, 6, 7, 8], beta=span(0.2, 0.8, 13))
    known = SQUARE | {"beta_c": 0.4406868}
    assert_covers(uqsweep.fss(coarse, "exact"), known, beta_c=2e-3, gamma_over_nu=0.03)


def test_a_peak_that_is_narrower_than_the_grids_step_is_exact():
    sizes = [100, 300, 1000, 3000, 10_000, 100_000]
    result = uqsweep.fss(uqsweep.exact("curie_weiss", size=sizes, temperature=span(0.9, 1.1, 41)), "exact")
    assert_covers(result, MEAN_FIELD | {"beta_c": 1}, beta_c=1e-4)
    assert np.isnan(result["specific_heat_peak"].sel(size=100))  # it lies below T = 0.9
    found = result.sel(size=100_000)
    beta = found["specific_heat_peak_beta"].item()
    left, top, right = (exact("curie_weiss", 100_000, beta + d)["specific_heat"] for d in (-2e-5, 0, 2e-5))
    assert left < top > right
    assert (
        found["specific_heat_peak"].item() == pytest.approx(top, rel=1e-7) == pytest.approx(1.641, abs=5e-4)
    )


@pytest.mark.parametrize(
    ("study", "model", "size", "beta"),
    [("square", "ising_2d", 4, [0.8, 1, 1.3]), ("sampled", "curie_weiss", 64, [2.3, 3, 3.9])],
)
def test_reweight_gives_every_observable_between_the_simulations(store, study, model, size, beta):
    result = uqsweep.reweight(store, study, beta=[*beta, 12, 40]).sel(size=size)
    assert ("bond" in result) == (model == "ising_2d")
    assert result.sel(beta=[12, 40]).to_dataarray().isnull().all()
    for each in beta:
        found, truth = result.sel(beta=each), exact(model, size, each, J=J)
        for name in truth.keys() & result.data_vars.keys():
            assert abs(found[name] - truth[name]) <= 4 * found[f"{name}_err"] + 1e-12, name
            assert found[f"{name}_err"] <= 0.02 * abs(truth[name])


def test_histograms_joined_from_groups_of_replicas_match_the_exact_system(tmp_path):
    runs = {"kind": "simulate", "model": "curie_weiss", "size": 301, "beta": [1, 1.1], "replicas": 150}
    uqsweep.run({"studies": {"runs": runs | {"sweeps": 1500}}}, tmp_path / "g.zarr", workers=1, quiet=True)
    beta = [0.97, 1.05, 1.12]
    found = uqsweep.reweight(tmp_path / "g.zarr", "runs", beta=beta).sel(size=301)
    for name in ("energy", "specific_heat", "abs_susceptibility", "binder"):
        truth = np.array([exact("curie_weiss", 301, each)[name] for each in beta])
        assert (abs(found[name] - truth) < 4 * found[f"{name}_err"]).all(), name
        assert (found[f"{name}_err"] < 0.03 * abs(truth)).all(), name


def test_an_exact_study_is_solved_once_at_each_beta(monkeypatch):
    solved = uqsweep.exact("curie_weiss", size=[100, 300, 1000], beta=[0.8, 1.3])
    compute, asked = Exact.compute, []

    def counted(study, points):
        asked.extend((study.size, beta) for beta in points["beta"])
        return compute(study, points)

    monkeypatch.setattr(Exact, "compute", counted)
    uqsweep.fss(solved, "exact")
    assert len(asked) == len(set(asked)) > 0


def test_reweight_obeys_a_selection_and_refuses_what_is_no_beta(store):
    assert np.isfinite(uqsweep.reweight(store, "square", size=8, beta=1.2)["energy"]).all()
    assert np.isnan(uqsweep.reweight(store, "square", "beta=0.9", size=8, beta=1.2)["energy"]).all()
    for bad in ("hot", -1, [[1]], np.nan, None):
        with pytest.raises(InputError, match="beta: must be a number"):
            uqsweep.reweight(store, "square", beta=bad)
    with pytest.raises(InputError, match="no selected point"):
        uqsweep.reweight(store, "short", "converged", beta=1.2)


@pytest.mark.parametrize(
    ("study", "options", "reason"),
    [
        ("square", {"size": [8, 16]}, "needs 3 sizes or more"),
        ("square", {"size": [12, 16, 24]}, r"sizes \[24\] do not reach"),
        ("square", {"beta": 0.9}, "no clear crossing"),
        ("square", {"nu": -1}, "nu: must be a number"),
        ("square", {"beta_c": 1.19, "nu": 0.1}, "do not follow finite-size scaling"),
        ("solved", {"beta": slice(3, 3.6)}, "no clear crossing"),
        ("solved", {"beta": 2.7}, "two values of β"),
        ("short", {}, "3 of 3 points have not converged"),
        ("short", {"where": "converged"}, "needs 3 sizes or more"),
        ("sampled", {"h": 0.1}, "needs h = 0"),
        ("tiny", {"J": -1}, r"sizes \[2, 4, 6\] have neel order and sizes \[3, 5, 7\] have uniform order"),
        ("square", {"beta": 0.9}, "any transition to uniform order lies at a higher β"),
        ("solved", {"beta": slice(3, 3.6)}, "as far as β = 3: add points at a lower β"),
        ("chain", {}, "no critical point"),
    ],
)
def test_it_says_why_there_is_no_answer(store, study, options, reason):
    with pytest.raises(InputError, match=reason):
        uqsweep.fss(store, study, **options)


def test_a_longer_run_supersedes_the_shorter_one(store, tmp_path):
    grown, longer = shutil.copytree(store, tmp_path / "grown.zarr"), STUDIES["sampled"] | {"sweeps": 6000}
    for path in (grown, tmp_path / "fresh.zarr"):
        uqsweep.run({"grid": {"J": J}, "studies": {"sampled": longer}}, path, workers=1, quiet=True)
    assert uqsweep.fss(grown, "sampled").identical(uqsweep.fss(tmp_path / "fresh.zarr", "sampled"))


def test_a_store_of_format_1_answers_as_it_is():
    """It has no variable `record`, and also holds the histograms of shorter runs."""
    old = Path(__file__).parent / "format-1.zip"
    assert_covers(uqsweep.fss(old, "runs"), SQUARE | {"beta_c": 0.4406868}, beta_c=0.006)
    stored = uqsweep.query(old, "runs", beta=0.42, h=0, J=1)["binder"].values
    assert uqsweep.reweight(old, "runs", "beta=0.42", beta=0.42)["binder"].values == pytest.approx(stored)


def test_the_command_prints_valid_json_and_a_table_and_draws(store, square, tmp_path, capsys):
    command(str(store), "square", format="json", figures="none")
    printed = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    for name in SQUARE:
        assert (printed[name], printed[f"{name}_err"]) == (square[name], square[f"{name}_err"])
    assert printed["peaks"][-1]["specific_heat_peak"] is None
    command(str(store), "square", "size=6:", nu=1, figures="svg", out=str(tmp_path))
    assert "nu 1 held" in " ".join(capsys.readouterr().out.split())
    assert len(list(tmp_path.glob("square_fss_*.svg"))) == 5


def test_the_collapse_draws_each_size_on_the_callers_axes(square):
    axes = Figure().subplots(1, 3)
    figures.collapse(square, *axes)
    x, y = axes[0].lines[2].get_data()
    assert np.interp(0, x[np.isfinite(y)], y[np.isfinite(y)]) == pytest.approx(0.613, abs=0.004)
