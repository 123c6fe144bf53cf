"""Pausing, extending and stopping a chain."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from uqsweep.sampling import chain as module
from uqsweep.sampling.chain import Chain
from uqsweep.sampling.records import NAMES, Flaw, histogram_of, outcome_of, place_of

BASE = Chain(dimension=2, size=12, beta=0.44, h=0.0, J=1.0, replicas=8, histograms=("bond",))


def finish(chain, record=None, seconds=60.0):
    while record is None or not chain.finished(record):
        record = chain.advance(record, seconds)
    return record


def assert_same(first, second):
    assert first.keys() == second.keys()
    for name in first:
        assert np.array_equal(first[name], second[name]), name


@pytest.fixture
def swept(monkeypatch):
    """Every run keeps its state, and the sweeps of each step are listed."""
    steps, step = [], module.Run.step

    def counted(run):
        before = run.elapsed
        step(run)
        steps.append(run.elapsed - before)

    monkeypatch.setattr(module, "COSTLY", 0.0)
    monkeypatch.setattr(module.Run, "step", counted)
    return steps


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"sweeps": 3001},
        {"burn_in": 0, "sweeps": 70},
        {"burn_in": 333, "h": 0.02},
        {"dimension": 0, "histograms": ()},
    ],
)
def test_pausing_after_every_step_changes_no_bit(changes, monkeypatch):
    chain = replace(BASE, **changes)
    whole = finish(chain)
    monkeypatch.setattr(module, "BUFFER", 8 * 211)
    record = chain.advance(None, 0.0)
    while not chain.finished(record):
        frozen = pickle.loads(pickle.dumps(record))
        following = chain.advance(record, 0.0)
        assert_same(record, frozen)
        record = following
    assert_same(record, whole)


@pytest.mark.parametrize(
    ("old", "new", "continues"),
    [
        ({"sweeps": 5000}, {"sweeps": 12345}, True),
        ({"sweeps": 50, "burn_in": 9}, {"sweeps": 51, "burn_in": 9}, True),
        ({}, {"precision": (("energy", 1e-3),)}, True),
        ({"precision": (("binder", 1e-3),)}, {"precision": (("binder", 3e-4),)}, True),
        ({"max_sweeps": 5555}, {"max_sweeps": 10**6}, True),
        ({"sweeps": 70}, {"sweeps": 4000}, False),  # its burn-in was cut short
        ({"max_sweeps": 200}, {"max_sweeps": 10**6}, False),
        ({"max_sweeps": 50}, {"max_sweeps": 300}, False),
        ({"sweeps": 4000}, {"sweeps": 3000}, False),
        ({"sweeps": 4000}, {}, False),
    ],
)
def test_an_extended_run_equals_a_fresh_one(old, new, continues, swept):
    before, after = replace(BASE, **old), replace(BASE, **new)
    start, fresh = finish(before), finish(after)
    assert before.key == after.key
    assert not after.finished(start)
    swept.clear()
    assert_same(finish(after, start), fresh)
    first, second = (outcome_of(each).sweeps + outcome_of(each).burn_in for each in (start, fresh))
    assert sum(swept) == second - first * continues


def test_a_cheap_record_is_small_and_says_where_it_is():
    chain = replace(BASE, sweeps=1000, replicas=64, compact=True)
    record = finish(chain)
    assert sum(array.nbytes for array in record.values()) < 4000
    assert place_of(record) == (2, 12, 0.44, 0, 1)
    nodes, sums = histogram_of(record, "bond")
    mean = sums[:, 0].sum(axis=0) @ nodes / 64_000 / 144
    assert mean == pytest.approx(outcome_of(record).values[NAMES.index("bond")], rel=1e-6)
    assert_same(finish(replace(chain, sweeps=2000), record), finish(replace(chain, sweeps=2000)))


def test_a_checkpoint_does_not_grow_with_the_run(swept):
    short, long = (finish(replace(BASE, sweeps=sweeps)) for sweeps in (2000, 50_000))
    assert sum(array.nbytes for array in long.values()) == sum(array.nbytes for array in short.values())


def test_the_cap_counts_the_burn_in():
    outcome = outcome_of(finish(replace(BASE, size=48, max_sweeps=777)))
    assert outcome.burn_in + outcome.sweeps == 777
    assert outcome.flaw != Flaw.NONE


def test_every_parameter_has_its_own_stream():
    changes = [{}, {"seed": 1}, {"h": 1e-300}, {"beta": 0.22, "J": 2.0}]
    assert (
        len({tuple(outcome_of(finish(replace(BASE, sweeps=99, **each))).errors[1:3]) for each in changes})
        == 4
    )
    assert replace(BASE, h=-0.0).key == replace(BASE, h=0).key == BASE.key
