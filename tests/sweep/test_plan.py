"""What `plan` foresees, against what runs then do."""

import math

import pytest

import uqsweep
from uqsweep.execution import recipes
from uqsweep.models.hamiltonian import Parameters
from uqsweep.models.observables import OBSERVABLES
from uqsweep.studies import simulate_estimates
from uqsweep.studies.simulate import Simulate

CLUSTER = {"system": "slurm", "cores": 64, "memory": "64GB", "walltime": "04:00:00", "jobs": 16}
BIG = {"kind": "simulate", "model": "ising_3d", "size": 128, "beta": 0.22165, "sweeps": 2_000_000}


def planned(**study):
    return uqsweep.plan({"studies": {"mc": study}}, cluster=CLUSTER)


def test_a_large_point_takes_its_cpu_time_over_its_groups():
    few, many, more = (planned(**BIG, replicas=replicas) for replicas in (64, 1024, 16384))
    for plan, groups in ((few, 8), (many, 128), (more, 2048)):
        total = plan["total"]
        assert total["workers"] == groups
        assert plan["cluster"]["wall_seconds"] == pytest.approx(
            total["cpu_seconds"] / min(groups, 1024), 1e-3
        )
        assert total["disk_bytes"] > groups * 128**3  # a bit for each spin and replica
        assert total["memory_bytes"] == few["total"]["memory_bytes"]
        assert total["cpu_range"] == (total["cpu_seconds"],) * 2
    assert "mc more replicas" in many["total"]["for_more_workers"]


def test_short_points_use_one_worker_each_until_the_driver_is_the_limit():
    short = {"kind": "simulate", "model": "ising_2d", "size": 64, "replicas": 256, "sweeps": 100_000}
    few = planned(**short, beta={"start": 0.2, "stop": 0.3, "num": 10})["total"]
    assert few["workers"] == pytest.approx(10, abs=1) and "more points" in few["for_more_workers"]
    many = planned(**short | {"sweeps": 100}, beta={"start": 0.2, "stop": 0.3, "num": 10**6})["total"]
    assert many["workers"] < 100 and "driver" in many["for_more_workers"]


def test_a_sampled_bound_uses_the_groups_of_several_rungs():
    band = {"kind": "robustness", "method": "sampled", "model": "ising_3d", "beta": 0.2, "within": {"J": 0.1}}
    assert 8 < planned(**band, size=64, precision=1e-5)["total"]["workers"] < 40


@pytest.mark.parametrize("length", [{"sweeps": 300, "burn_in": 50}, {"precision": {"energy": 3e-5}}])
def test_the_disk_counts_checkpoints_and_stages(store, monkeypatch, length):
    monkeypatch.setattr(recipes, "COSTLY", 0)
    monkeypatch.setattr(recipes, "LONGEST_UNDIVIDED", 0)
    monkeypatch.setattr(simulate_estimates, "COSTLY", 0)
    workflow = {
        "studies": {"mc": {"kind": "simulate", "model": "ising_2d", "size": 256, "beta": 0.35, **length}}
    }
    uqsweep.run(workflow, store, quiet=True)
    used = sum(path.stat().st_size for path in store.rglob("*") if path.is_file())
    assert used / 1.5 < uqsweep.plan(workflow)["total"]["disk_bytes"] < 1.5 * used


@pytest.mark.parametrize(
    ("model", "size", "beta", "h", "name", "goal"),
    [
        ("ising_3d", 8, 0.2217, 0, "binder", 1e-3),
        ("ising_2d", 16, 0.4407, 0, "susceptibility", 0.05),
        ("ising_2d", 16, 0.3, 0, "specific_heat", 1e-3),
        ("ising_2d", 16, 0.6, 0.1, "magnetization", 2e-5),
        ("ising_1d", 100, 1.0, 0, "energy", 2e-4),
        ("curie_weiss", 50, 1.0, 0, "abs_magnetization", 5e-4),
    ],
)
def test_a_run_to_a_precision_is_as_long_as_expected(model, size, beta, h, name, goal):
    chain = Simulate(model=model, size=size, precision={name: goal}).chain(Parameters(beta, h, 1.0))
    record = chain.advance(None, math.inf)
    assert record["sweeps"] > 3000
    assert 1 / 3 < chain.seconds / (record["sweeps"] * chain.seconds_per_sweep) < 3


@pytest.mark.parametrize("model", ["ising_1d", "ising_2d", "curie_weiss"])
def test_every_point_has_a_finite_range(model):
    precision = {name: 1e-300 for name in OBSERVABLES if name != "bond"}
    grid = {"beta": [0, 1e-300, 1, 1e15], "h": [-1e15, 0, 1e-300, 1], "J": [-1e15, -1, 0, 1, 1e15]}
    total = planned(kind="simulate", model=model, size=[2, 1000], precision=precision, **grid)["total"]
    low, high = total["cpu_range"]
    assert 0 < low < total["cpu_seconds"] < high < math.inf
