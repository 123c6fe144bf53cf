"""The simulate study against exact values."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
import random_points
from pydantic import ValidationError
from z_scores import exact, miscalibrated, simulate, z_scores

from uqsweep.errors import InputError
from uqsweep.models.observables import OBSERVABLES
from uqsweep.sampling import costs, groups
from uqsweep.sampling.records import Flaw
from uqsweep.sampling.statistics.tally import Tally
from uqsweep.studies.simulate import Simulate

REFERENCE = Path(__file__).parents[1] / "reference"
SAMPLERS = {
    "metropolis": {"model": "ising_2d", "size": 4},
    "wolff": {"model": "ising_2d", "size": 4, "algorithm": "wolff"},
    "curie_weiss": {"model": "curie_weiss", "size": 30},
}


def rows(name):
    with (REFERENCE / name).open() as file:
        return [{k: v if k == "model" else float(v) for k, v in row.items()} for row in csv.DictReader(file)]


def scores(sampler, replicas):
    settings = SAMPLERS[sampler]
    points = [(beta, h) for beta in np.linspace(0.2, 0.55, 50).tolist() for h in (0.0, 0.05, -0.2)]
    results = [simulate(*point, replicas=replicas, sweeps=2**14 // replicas, **settings) for point in points]
    assert sum(each["converged"] for each in results) > 120
    return z_scores(results, [exact(settings["model"], settings["size"], *point) for point in points])


@pytest.mark.parametrize("replicas", [1, 8, 64])
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_errors_are_calibrated(sampler, replicas):
    assert not miscalibrated(scores(sampler, replicas))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_errors_are_calibrated_over_groups(sampler, monkeypatch):
    monkeypatch.setattr(costs, "LARGE", 1)
    assert not miscalibrated(scores(sampler, 32))


def test_a_sampler_that_is_one_per_cent_too_cold_fails_the_calibration(monkeypatch):
    honest = groups.make_sampler
    monkeypatch.setattr(
        groups, "make_sampler", lambda system, *rest, **_: honest(system._replace(K=1.01 * system.K), *rest)
    )
    assert "energy" in miscalibrated(scores("metropolis", 8))


def test_replicas_that_share_their_random_numbers_fail_the_calibration(monkeypatch):
    add = Tally.add

    def add_in_pairs(tally, samples, *rest):
        add(tally, samples._make(each[..., ::2].repeat(2, -1) for each in samples), *rest)

    monkeypatch.setattr(Tally, "add", add_in_pairs)
    assert "energy" in miscalibrated(scores("metropolis", 64))


@pytest.mark.parametrize(
    "row", rows("observables_finite.csv"), ids=lambda row: "{model}-{size:g}-{beta}-{h}".format(**row)
)
def test_default_runs_match_the_finite_systems(row):
    found = simulate(row["beta"], row["h"], row["J"], model=row["model"], size=row["size"])
    assert found["converged"]
    for name in OBSERVABLES.keys() & row.keys():
        assert abs(found[name] - row[name]) <= 4.5 * found[f"{name}_err"] + 1e-11, name


@pytest.mark.parametrize("row", [row for row in rows("square_zero_field.csv") if row["size"] == 16])
def test_default_runs_match_the_torus(row):
    found = simulate(row["beta"], model="ising_2d", size=16)
    assert found["converged"]
    assert found["ess"] >= 4000
    assert found["magnetization"] == found["magnetization_err"] == 0
    for name in ("energy", "specific_heat"):
        assert abs(found[name] - row[name]) < 4 * found[f"{name}_err"]


@pytest.mark.parametrize(
    ("model", "size", "beta", "h"),
    [
        ("ising_2d", 4, 1.8, 0),
        ("ising_2d", 4, 1000, -1),
        ("ising_2d", 4, 2.0, 0.2),  # the other well, of weight 3e-6, makes most of the susceptibility
        ("ising_1d", 16, 4.0, 0),
        ("ising_3d", 2, 1.2, 0),
        ("curie_weiss", 20, 7, 0),
    ],
)
def test_a_frozen_chain_has_errors_that_cover_the_excitations_it_missed(model, size, beta, h):
    truth = exact(model, size, beta, h)
    for seed in range(5):
        found = simulate(beta, h, model=model, size=size, sweeps=500, replicas=8, seed=seed)
        for name in truth.keys() - ({"magnetization"} if h == 0 else set()):
            assert abs(found[name] - truth[name]) < 4 * found[f"{name}_err"], name


@pytest.mark.parametrize(
    ("model", "size", "beta", "h", "J"),
    [
        ("ising_3d", 2, 2.0, 6, -1),  # in the critical field, spins flip but the energy is frozen
        ("ising_2d", 2, 1.5, 0, 1),
        ("curie_weiss", 4, 14.0, 0.2375, -1),  # two values of |M| share the weight, and the third is unseen
    ],
)
def test_errors_cover_excitations_that_are_no_single_spin(model, size, beta, h, J):
    found = [
        simulate(beta, h, J, model=model, size=size, sweeps=50_000, replicas=8, seed=s) for s in range(8)
    ]
    for name, z in z_scores(found, [exact(model, size, beta, h, J)] * 8).items():
        assert abs(z).max() < 4.5, name


def test_the_cold_chain_in_a_field_is_flagged_and_its_replicas_disagree():
    """From the ground state alone, m comes out as 4.39(13)e-5, with every diagnostic content."""
    found = simulate(10, 1.5, -1, model="ising_1d", size=1000, max_sweeps=20_000)
    assert found["flaw"] == Flaw.STUCK
    assert found["magnetization_err"] > 0.003360979


@pytest.mark.parametrize("replicas", [1, 4, 64])
def test_no_converged_point_of_the_domain_is_far_off(replicas):
    rng, worst = np.random.default_rng(replicas), []
    for number in range(60):
        model, point, run = random_points.draw(rng, cold=number % 4 > 0)
        point["size"] = min(point["size"], 8 if model == "ising_2d" else 300)
        converged, z = random_points.scores(model, point, run | {"max_sweeps": 20_000, "replicas": replicas})
        worst += [max(map(abs, z.values()))] * converged
    assert len(worst) >= 45
    assert max(worst) < 5


@pytest.mark.parametrize(("size", "beta", "h"), [(3, 5.0, 1.0), (3, 4.0, 3.0), (5, 3.5, 2.0), (7, 3.0, 1.5)])
def test_an_odd_antiferromagnet_is_right_or_flagged(size, beta, h):
    point = {"size": size, "beta": beta, "h": h, "J": -1}
    for seed in range(4):
        converged, z = random_points.scores("ising_2d", point, {"max_sweeps": 20_000, "seed": seed})
        assert not converged or max(map(abs, z.values())) < 4.5


def test_one_replica_is_too_few_for_a_frustrated_chain():
    found = simulate(10, 1.5, -1, model="ising_1d", size=1000, max_sweeps=20_000, replicas=1)
    assert found["flaw"] == Flaw.FEW_REPLICAS


def test_errors_hold_where_the_slope_vanishes():
    """On three spins the Binder cumulant is a function of one probability, here near its extremum."""
    point = {"model": "ising_1d", "size": 3, "beta": 0.31, "h": 1e-6, "J": -0.9}
    found = [simulate(**point, sweeps=4000, seed=seed) for seed in range(200)]
    z = z_scores(found, [exact(**point)] * len(found))["binder"]
    assert 0.8 < np.sqrt(np.mean(z**2)) < 1.2
    assert abs(z).max() < 4.5


@pytest.mark.parametrize(("size", "beta"), [(5, 2.5), (6, 2.7), (8, 2.6), (8, 3.0)])
def test_errors_hold_on_a_ring_that_meets_few_domains(size, beta):
    found = [simulate(beta, model="ising_1d", size=size, sweeps=1000, seed=seed) for seed in range(60)]
    z = z_scores(found, [exact("ising_1d", size, beta)] * len(found))["abs_susceptibility"]
    assert np.sqrt(np.mean(z**2)) < 1.15


@pytest.mark.parametrize(
    ("point", "run"),
    [
        ({"size": 1000, "beta": 3.7}, {"replicas": 1, "sweeps": 1000}),
        ({"size": 435, "beta": 3.574019659235744, "J": -1}, {"sweeps": 54, "burn_in": 20000, "seed": 400122}),
        ({"size": 583, "beta": 4.205888402142991, "J": -1}, {"replicas": 4, "sweeps": 3228, "seed": 278568}),
    ],
)
def test_a_run_that_is_shorter_than_a_domains_life_is_right_or_flagged(point, run):
    converged, z = random_points.scores("ising_1d", point, run)
    assert not converged or max(map(abs, z.values())) < 4.5


@pytest.mark.parametrize(
    ("settings", "name", "most"),
    [
        ({"model": "ising_1d", "size": 1000, "beta": 3, "algorithm": "wolff"}, "abs_magnetization", 0.006),
        (
            {"model": "ising_1d", "size": 100, "beta": 2, "h": 5.5, "J": -1, "sweeps": 5000},
            "specific_heat",
            3e-4,
        ),
        ({"model": "ising_2d", "size": 32, "beta": 3, "h": 3.85, "J": -1}, "specific_heat", 0.002),
        ({"model": "ising_2d", "size": 17, "beta": 1, "h": 2, "J": -1, "replicas": 8}, "specific_heat", 0.01),
    ],
)
def test_unseen_excitations_do_not_swamp_a_run_that_mixes(settings, name, most):
    found = simulate(**settings)
    assert found["converged"]
    assert found[f"{name}_err"] < most


def test_only_frustrated_points_of_the_first_revision_are_outdated():
    study = Simulate(model="ising_1d", size=1000)
    points = {"beta": np.full(4, 10.0), "h": np.array([1.5, 0, 1.5, 0]), "J": np.array([-1.0, -1, 1, 1])}
    assert study.outdated(points, 0) == [True, False, False, False]
    assert not any(study.outdated(points, study.revision))


def test_a_frozen_default_run_converges_soon():
    found = simulate(5.0, model="ising_2d", size=32)
    assert found["converged"]
    assert found["sweeps_done"] < 10_000


def test_precision_is_met_without_much_excess():
    found = simulate(0.4, model="ising_2d", size=8, precision={"abs_magnetization": 2e-4})
    assert found["converged"]
    assert 1.2e-4 < found["abs_magnetization_err"] <= 2e-4


@pytest.mark.parametrize(
    ("settings", "remark"),
    [
        ({"size": 32, "sweeps": 200}, "too short.*raise sweeps"),
        ({"size": 8, "precision": {"energy": 1e-6}, "max_sweeps": 5000}, "precision: raise max_sweeps"),
        ({"size": 8, "sweeps": 2000, "burn_in": 0}, "burn_in"),
        ({"size": 96, "max_sweeps": 4000}, "wolff"),
        ({"size": 8, "sweeps": 1, "replicas": 1}, "too short"),
    ],
)
def test_an_unconverged_run_says_what_to_change(settings, remark):
    found = simulate(0.44, model="ising_2d", **settings)
    assert not found["converged"]
    points = {"beta": np.array([0.44]), "h": np.zeros(1), "J": np.ones(1)}
    remarks = Simulate(model="ising_2d", **settings).remarks(
        points, {k: np.array([v]) for k, v in found.items()}
    )
    assert any(re.search(remark, message) for message in remarks)


def test_wolff_is_advised_near_the_critical_point_of_a_large_lattice():
    def advised(size, beta, h=0.0, J=1.0):
        axes = {"beta": np.array([beta]), "h": np.array([h]), "J": np.array([J])}
        return bool(Simulate(model="ising_2d", size=size).advice(axes))

    assert advised(128, 0.44)
    assert not any([advised(8, 0.44), advised(128, 0.3), advised(128, 0.44, h=0.1), advised(128, 0.44, J=-1)])


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"model": "ising2d"}, "did you mean 'ising_2d'"),
        ({"model": "mean_field_2d"}, "exact"),
        ({"size": None}, "size of 2"),
        ({"precision": 1e-3}, "name the variable"),
        ({"precision": {"bnder": 1e-3}}, "did you mean 'binder'"),
        ({"precision": {"binder": 0}}, "greater than 0"),
        ({"precision": {"binder": 1}, "sweeps": 10}, "use max_sweeps"),
        ({"sweeps": 100, "burn_in": 50, "max_sweeps": 120}, "at least 150"),
        ({"size": 10**6}, "limit"),
    ],
)
def test_bad_settings_are_refused(settings, reason):
    with pytest.raises((InputError, ValidationError), match=reason):
        Simulate(**{"model": "ising_2d", "size": 8} | settings).check(
            dict.fromkeys(("beta", "h", "J"), np.ones(1))
        )


def test_settings_round_trip_and_every_variable_is_filled():
    study = Simulate(model=" Curie_Weiss", size=9, max_sweeps=1e4, precision={"energy": 1, "binder": 0.1})
    assert Simulate(**study.model_dump(mode="json")) == study
    assert simulate(0.5, **study.model_dump()).keys() == study.variables().keys()
