"""Disorder averages whose groups of samples run as jobs of their own."""

import math

import numpy as np
import pytest
from small_models import model
from sweeps import assert_same_results

import uqsweep
from uqsweep.execution import recipes
from uqsweep.models.lattice import Lattice
from uqsweep.sampling.ensemble import copies, job
from uqsweep.sampling.ensemble.sample_groups import SampleGroup
from uqsweep.sampling.ensemble.setup import Setup
from uqsweep.sampling.records import Flaw
from uqsweep.store import frames

MEASURE = ("correlation_length", "correlation", "distribution", "samples")
GLASS = {"kind": "simulate", "model": "ising_2d", "size": 4, "beta": [0.5, 1.0], "flipped": 0.5}
GLASS |= {"vacancies": 0.1, "algorithm": "tempering", "samples": 150, "measure": list(MEASURE)}


def run(path, workers=1, **changes):
    return uqsweep.run({"studies": {"glass": GLASS | changes}}, path, workers=workers, quiet=True)["glass"]


@pytest.fixture
def started(monkeypatch):
    """The numbers of the groups that start from now on."""
    numbers = []

    def start(self, start=copies.Copies.start):
        numbers.append(self.group)
        start(self)

    monkeypatch.setattr(copies.Copies, "start", start)
    return numbers


def test_more_samples_keep_the_old_ones(tmp_path, monkeypatch, started):
    run(tmp_path / "whole", samples=300)
    monkeypatch.setattr(recipes, "COSTLY", 0)
    monkeypatch.setattr(recipes, "LONGEST_UNDIVIDED", 0)
    monkeypatch.setattr(job, "AT_ONCE", 2)
    before = run(tmp_path / "parts", workers=3).to_dataset().load()
    started.clear()
    after = run(tmp_path / "parts", workers=2, samples=300)
    assert sorted(started) == [2, 3, 4]  # the third had been cut short
    assert np.array_equal(after["energy_by_sample"][..., :150], before["energy_by_sample"])
    assert not list((tmp_path / "parts").rglob("checkpoint-*"))
    assert_same_results(tmp_path / "parts", tmp_path / "whole")


@pytest.mark.parametrize("length", [{}, {"sweeps": 100}])
def test_a_glass_can_be_planned(length):
    assert "glass" in str(uqsweep.plan({"studies": {"glass": GLASS | length}}))


def test_a_precision_runs_no_group_twice(started):
    run = uqsweep.simulate("ising_2d", size=3, beta=0.3, broken=0.3, samples=70, precision={"energy": 0.005})
    assert started == list(range(int(run.samples_done) // 64)) and len(started) > 2


def test_more_temperatures_keep_the_finished_points(tmp_path):
    before = run(tmp_path / "store").to_dataset().load()
    after = run(tmp_path / "store", beta=[0.5, 0.7, 1.0]).to_dataset()
    assert after["converged"].all()
    assert after["order_square"].sel(beta=[0.5, 1.0]).equals(before["order_square"])
    assert 0.7 in after["ladder"].sel(beta=0.7) and 0.7 not in after["ladder"].sel(beta=1.0)


@pytest.mark.parametrize("algorithm", ["tempering", "wolff"])
def test_pauses_change_no_bit(algorithm):
    ladder = (0.1, 0.3, 0.5) if algorithm == "tempering" else (0.5,)
    energy = model(Lattice("square", 4), 1.0, 0.2, vacancies=0.2)
    group = SampleGroup(
        Setup(energy, ladder[-2:], ladder, algorithm, "uniform", sweeps=70, measure=MEASURE), 3
    )
    record, pauses = group.advance(None, 0), 0
    while not group.finished(record):
        record, pauses = group.advance(frames.unpack(frames.pack("key", record)), 0), pauses + 1
    assert pauses > 10
    np.testing.assert_equal(record, group.advance(None, math.inf))


def test_a_drift_that_only_all_samples_show_doubles_every_run():
    setup = Setup(model(Lattice("square", 3), 1.0, broken=0.2), (0.3,), (0.3,), "metropolis", "uniform")
    course = job.Ensemble(setup, 128).in_parts()
    first = [group.advance(None, math.inf) for group in next(course)]
    drifts = np.array([[[30.0, 64], [0, 64]]])  # 3.75 errors in one group, and 5.3 in two
    longer = course.send([record | {"drifts": drifts} for record in first])
    second = [group.advance(None, math.inf) for group in longer]
    assert [each["window"][0] for each in second] == [each["window"][1] for each in first]
    with pytest.raises(StopIteration) as end:
        course.send(second)
    assert end.value.value["flaws"] == Flaw.NONE
