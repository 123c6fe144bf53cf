"""`algorithm = "tempering"`, against exact values."""

import math
import warnings

import numpy as np
import pytest
import xarray as xr

import uqsweep
from uqsweep.errors import InputError
from uqsweep.sampling.records import Flaw
from uqsweep.store import frames
from uqsweep.studies.base import follow
from uqsweep.workflow.definition import define
from uqsweep.workflow.grid import sampled_seconds

NAMES = ["energy", "specific_heat", "abs_magnetization", "order_parameter", "order_susceptibility"]
SQUARE = {"model": "ising_2d", "size": 6}


def tempered(model, **settings):
    with warnings.catch_warnings(action="ignore"):
        return uqsweep.simulate(model, algorithm="tempering", **settings)


def section_of(**table):
    return define({"kind": "simulate", "algorithm": "tempering", **table}, {}, 0).sections[0]


def line_job(**table):
    study = section_of(**table).study
    recipe = study.recipe({"beta": study.betas[0], "h": 0.0, "J": 1.0})
    (search,) = next(recipe)
    return recipe.send([search.advance(None, math.inf)])[0]


@pytest.mark.parametrize(
    ("model", "point"),
    [
        ("ising_2d", {"size": 5, "beta": [0, 1, 5], "J": -1, "h": 1}),
        ("ising_2d", {"size": 4, "beta": [1, 5], "J2": [-0.49, -0.52], "order": "stripe"}),
        ("ising", {"lattice": "triangular", "size": 4, "beta": [5, 1e6], "J": -1, "h": 0.5}),
        ("ising", {"graph": np.triu(np.random.default_rng(1).normal(size=(12, 12)), 1), "beta": 5}),
        ("curie_weiss", {"size": 30, "beta": [0.5, 2], "h": 0.02}),
    ],
)
def test_cold_and_frustrated_lines_are_exact(model, point):
    if "graph" in point:
        point = point | {"graph": point["graph"] + point["graph"].T}
    found, exact = tempered(model, **point), uqsweep.exact(model, **point)
    assert found["converged"].all()
    assert (found["round_trips"] >= 1).all()
    assert (found["swap_rate"] > 0.1).all()
    for name in NAMES:
        assert (abs(found[name] - exact[name]) <= 4 * found[f"{name}_err"] + 1e-9).all(), name
    assert (found["energy_err"] < 2e-3).all()


def test_the_walls_of_a_cold_chain_in_a_field_reach_their_density():
    point = {"size": 200, "beta": 8, "h": 1.5, "J": -1}
    found, exact = tempered("ising_1d", **point, max_sweeps=10**5), uqsweep.exact("ising_1d", **point)
    assert found["converged"]
    assert abs(found["magnetization"] - exact["magnetization"]) < 4 * found["magnetization_err"] < 1e-3


@pytest.mark.parametrize("replicas", [5, 70])
def test_each_point_has_its_own_measures(replicas):
    point = {"size": 4, "beta": [0.2, 0.5], "J2": 0.1}
    measure = ["correlation_length", "distribution"]
    found = tempered("ising_2d", **point, replicas=replicas, measure=measure, precision={"energy": 2e-3})
    exact, alone = uqsweep.exact("ising_2d", **point), uqsweep.simulate("ising_2d", **point)
    assert found["converged"].all()
    assert (found["energy_err"] <= 2e-3).all()
    for name in "energy", "correlation_length":
        assert (abs(found[name] - exact[name]) < 4 * found[f"{name}_err"]).all()
    assert found["distribution"].isel(value=-1).squeeze().diff("beta") > 0
    np.testing.assert_allclose(found["acceptance"], alone["acceptance"], rtol=0.1)


def test_disorder_is_tempered_too():
    point = {"size": 4, "flipped": 0.5, "samples": 64}
    found, alone = (
        tempered("ising_2d", beta=[0.5, 5], **point),
        uqsweep.simulate("ising_2d", beta=0.5, **point),
    )
    assert found["converged"].all()
    assert (found["round_trips"] > 1).all()
    np.testing.assert_allclose(found["energy"].sel(beta=[0.5]), alone["energy"], atol=5e-3)


@pytest.mark.parametrize("lengths", [{"sweeps": 300}, {"burn_in": 2, "sweeps": 8000}, {"max_sweeps": 500}])
def test_a_run_without_round_trips_is_flagged(lengths):
    found = tempered("ising_2d", size=16, beta=1, **lengths)
    assert found["flaw"] == Flaw.FEW_TRIPS
    assert "too few round trips" in found.attrs["remarks"]


def test_stuck_replicas_are_told_to_temper():
    with pytest.warns(UserWarning, match='algorithm = "tempering"'):
        uqsweep.simulate("ising_2d", size=6, beta=5, J2=-0.49, max_sweeps=4000)


def test_the_ladder_is_stored_and_histograms_reweight():
    found = tempered(**SQUARE, beta=[0.35, 0.45, 0.55], sweeps=2000)
    ladder = found["ladder"].squeeze().dropna("rung").values
    assert (ladder == ladder[0]).all()
    assert {0.35, 0.45, 0.55} <= set(ladder[0])
    between, exact = uqsweep.reweight(found, beta=[0.4, 0.5]), uqsweep.exact(**SQUARE, beta=[0.4, 0.5])
    np.testing.assert_allclose(between["energy"].squeeze(), exact["energy"].squeeze(), atol=0.01)


def test_reweighting_knows_that_the_points_of_a_line_fluctuate_together():
    point = {"size": 12, "beta": np.linspace(0.42, 0.46, 12), "sweeps": 800, "burn_in": 400}
    exact, z = uqsweep.exact("ising_2d", size=12, beta=0.44)["energy"].item(), []
    for seed in range(20):
        found = uqsweep.reweight(tempered("ising_2d", **point, seed=seed), beta=0.44)
        z.append((found["energy"].item() - exact) / found["energy_err"].item())
    assert 0.6 < np.sqrt(np.mean(np.square(z))) < 1.4  # 1.75 if they count as independent


def test_parts_and_checkpoints_change_no_bit():
    job = line_job(**SQUARE, beta=[0.3, 0.6], replicas=70, measure=["correlation"])
    checkpoints, rounds = {}, job.in_parts()
    parts = next(rounds)
    with pytest.raises(StopIteration) as end:
        while True:
            for part in parts:
                record = checkpoints.get(part.checkpoint_key)
                while not (record and part.finished(record)):
                    record = frames.unpack(frames.pack("", part.advance(record, 0)))
                checkpoints[part.checkpoint_key] = record
            parts = rounds.send([part.summary(checkpoints[part.checkpoint_key]) for part in parts])
    np.testing.assert_equal(end.value.value, job.advance(None, math.inf))


def test_a_line_is_simulated_and_planned_once():
    section, records = section_of(**SQUARE, beta=[0.3, 0.4, 0.5], sweeps=100), {}
    for beta in section.study.betas:
        follow(section.study.recipe({"beta": beta, "h": 0.0, "J": 1.0}), records)
    assert len(records) == 2
    long = section_of(**SQUARE, beta=np.linspace(0.1, 0.5, 20).tolist(), sweeps=10**6)
    job = line_job(**SQUARE, beta=np.linspace(0.1, 0.5, 20).tolist(), sweeps=10**6)
    assert sampled_seconds(long).sum() == pytest.approx(job.seconds, rel=0.2)


def test_adding_temperatures_keeps_the_finished_points(tmp_path):
    def run(**changes):
        study = {"kind": "simulate", "algorithm": "tempering", **SQUARE, "sweeps": 2000} | changes
        uqsweep.run({"studies": {"mc": study}}, tmp_path / "store.zarr", workers=1)
        return uqsweep.open(tmp_path / "store.zarr")["mc"].load()

    first, grown = run(temperature=[2, 3]), run(temperature=[1, 2, 3])
    xr.testing.assert_equal(grown.sel(temperature=[2, 3]), first)
    assert grown["ladder"].sel(temperature=1).max() == 1
    np.testing.assert_array_equal(
        first["energy"].squeeze(), tempered(**SQUARE, temperature=[2, 3], sweeps=2000)["energy"]
    )
    wider = run(temperature=[1, 2, 3], replicas=128)
    assert (wider["energy_err"] < grown["energy_err"]).all()
    assert uqsweep.reweight(wider, beta=0.4)["energy"].notnull().all()


def test_a_trajectory_is_not_tempered():
    with pytest.raises(InputError, match="algorithm"):
        uqsweep.trajectory(**SQUARE, beta=1, sweeps=10, algorithm="tempering")


def test_too_long_a_ladder_is_refused_at_once():
    with pytest.raises(InputError, match="past its limit of 400"):
        tempered("ising_2d", size=4096, beta=[0.3, 1])


def test_an_imprecise_average_is_told_to_add_samples():
    study = section_of(**SQUARE, beta=1, flipped=0.5, precision={"energy": 1e-9}).study
    assert list(study.remarks({}, {"flaw": np.array([Flaw.IMPRECISE])})) == [
        "not converged, stopped short of the precision: raise samples"
    ]
