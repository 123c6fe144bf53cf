"""Dividing, pausing, extending and stopping a chain."""

import math

import numpy as np
import pytest
from counting import count_sweeps
from random_models import ALL_MEASURES
from trajectories import ising, samples_of

from uqsweep.models.hamiltonian import Parameters
from uqsweep.sampling import costs, groups
from uqsweep.sampling.records import Flaw, histogram_of
from uqsweep.sampling.statistics.tally import Tally
from uqsweep.store import frames
from uqsweep.studies.simulate import Simulate

assert_same = np.testing.assert_equal


def chain_with(beta=0.44, h=0.0, J=1.0, **settings):
    return Simulate(**{"model": "ising_2d", "size": 12, "replicas": 8} | settings).chain(
        Parameters(beta, h, J)
    )


def finish(chain):
    return chain.advance(None, math.inf)


def nbytes(record):
    return sum(each.nbytes for each in record.values() if isinstance(each, np.ndarray))


class Shelf:
    """Stands in for a store: it keeps the summaries of stages, and one checkpoint for each group."""

    def __init__(self, seconds=math.inf):
        self.seconds, self.log, self.checkpoints = seconds, {}, {}

    def finish(self, chain):
        parts, summaries = chain.in_parts(), None
        try:
            while True:
                summaries = [self.summary(job) for job in parts.send(summaries)]
        except StopIteration as end:
            return end.value

    def summary(self, job):
        while job.key not in self.log:
            record = job.advance(self.checkpoints.get(job.checkpoint_key), self.seconds)
            self.checkpoints[job.checkpoint_key] = record = frames.unpack(frames.pack(job.key, record))
            if job.finished(record):
                self.log[job.key] = job.summary(record)
        return self.log[job.key]


@pytest.fixture
def swept(monkeypatch):
    return count_sweeps(monkeypatch)


@pytest.fixture
def small_groups(monkeypatch):
    monkeypatch.setattr(costs, "LARGE", 1)


@pytest.mark.usefixtures("small_groups")
@pytest.mark.parametrize("replicas", [3, 8, 27])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"sweeps": 3001},
        {"burn_in": 0, "sweeps": 70},
        {"burn_in": 333, "h": 0.02},
        {"model": "curie_weiss"},
        {"algorithm": "wolff", "precision": {"energy": 3e-3}},
        {"J": -1.0, "h": 1.0, "size": 5, "beta": 1.0},
        {"J": -1.0, "h": 1.0, "sweeps": 2500, "measure": ALL_MEASURES},
    ],
)
def test_dividing_and_pausing_after_every_step_changes_no_bit(changes, replicas, monkeypatch):
    chain = chain_with(**changes, replicas=replicas)
    whole = finish(chain)
    monkeypatch.setattr(groups, "BUFFER", 8 * 1211)
    assert_same(Shelf(seconds=0).finish(chain), whole)


@pytest.mark.parametrize("replicas", [5, 100])
def test_a_frustrated_lattice_with_every_measure_divides_too(replicas, monkeypatch):
    model = {"model": "ising", "lattice": "triangular", "boundary": "free"}
    study = Simulate(model=model, size=6, order="three_sublattice", measure=ALL_MEASURES, replicas=replicas)
    chain = study.chain(Parameters(0.3, 1.0, -1.0, (("J2", 0.1),)))
    whole = finish(chain)
    monkeypatch.setattr(groups, "BUFFER", 64 * 37)
    assert_same(Shelf(seconds=0).finish(chain), whole)


@pytest.mark.parametrize(
    ("old", "new", "continues"),
    [
        ({"sweeps": 5000}, {"sweeps": 12345}, True),
        ({"sweeps": 50, "burn_in": 9}, {"sweeps": 51, "burn_in": 9}, True),
        ({}, {"precision": {"energy": 1e-3}}, True),
        ({"precision": {"binder": 1e-3}}, {"precision": {"binder": 3e-4}}, True),
        ({"max_sweeps": 5555}, {"max_sweeps": 10**6}, True),
        ({"sweeps": 70}, {"sweeps": 4000}, None),  # its burn-in was cut short
        ({"max_sweeps": 200}, {"max_sweeps": 10**6}, None),
        ({"max_sweeps": 50}, {"max_sweeps": 300}, None),
        ({"sweeps": 4000}, {"sweeps": 3000}, False),
        ({"sweeps": 4000}, {}, None),
        ({"sweeps": 4000, "replicas": 64}, {"sweeps": 4000, "replicas": 150}, True),
        ({"sweeps": 99, "burn_in": 9, "replicas": 128}, {"sweeps": 200, "burn_in": 9, "replicas": 192}, True),
    ],
)
def test_an_extended_run_equals_a_fresh_one(old, new, continues, swept):
    before, after, shelf = chain_with(**old), chain_with(**new), Shelf()
    fresh = finish(after)
    work = sum(swept)
    swept.clear()
    assert not after.finished(shelf.finish(before)) or before.key != after.key
    assert_same(shelf.finish(after), fresh)
    assert continues is None or (sum(swept) == work) == continues


@pytest.mark.parametrize("settings", [{}, {"precision": {"energy": 1e-3}}])
def test_more_replicas_repeat_no_work_at_an_automatic_length(settings, swept):
    shelf, more = Shelf(), chain_with(replicas=256, **settings)
    shelf.finish(chain_with(replicas=64, **settings))
    swept.clear()
    record = shelf.finish(more)
    assert sum(swept) == 192 * (record["burn_in"] + record["sweeps"])
    assert_same(record, finish(more))


def test_large_lattices_have_eight_groups_by_default():
    for settings in {"size": 256}, {"model": "ising_3d", "size": 48}, {"size": 256, "algorithm": "wolff"}:
        streams = {group.stream for group in chain_with(replicas=64, **settings).groups()}
        assert len(streams) == 8


@pytest.mark.parametrize("B", [0, 1e-4])
def test_joined_tallies_are_those_of_all_replicas(B):
    rng, hamiltonian = np.random.default_rng(0), ising(2, 200, 0.4, B)
    M = 2 * rng.integers(9000, 9900, (777, 19))
    bonds = 4 * (M // 4 + rng.binomial(40_000, 0.1, M.shape))
    whole = Tally(hamiltonian, 19, pooled=True)
    whole.add(samples_of(M, bonds))
    parts = []
    for part in np.split(np.arange(19), [8, 16]):
        parts.append(Tally(hamiltonian, len(part), histogram_blocks=32, pooled=True))
        parts[-1].add(samples_of(M[:, part].copy(), bonds[:, part].copy()))
    np.testing.assert_allclose(Tally.joined(parts).arrays["sums"], whole.arrays["sums"], rtol=1e-9, atol=1e-4)
    nodes, sums = whole.binning.joined([each.histogram() for each in parts])
    assert len(sums) == 32
    if B:  # the nodes are those of βE
        nodes, bonds = -nodes / 0.4, bonds + B * M / 0.4
    tilt = np.exp((nodes - 35_000) / 600) @ sums[:, 1].sum(axis=0)
    assert tilt == pytest.approx((np.exp((bonds - 35_000) / 600) * M / 200**2).sum(), rel=1e-4)


def test_a_cheap_record_is_small_and_says_where_it_is():
    chain = chain_with(sweeps=1000, replicas=64)
    record = finish(chain)
    assert nbytes(record) < 13_000
    assert [record[name] for name in ("lattice", "size", "beta", "h", "J")] == ["square", 12, 0.44, 0, 1]
    nodes, sums = histogram_of(record)
    mean = sums[:, 0].sum(axis=0) @ nodes / 64_000 / 144
    assert mean == pytest.approx(record["values"]["bond"], rel=1e-6)
    longer = chain_with(sweeps=2000, replicas=64)
    assert finish(longer)["id"] != record["id"]


def test_a_checkpoint_does_not_grow_with_the_run():
    short, long = Shelf(), Shelf()
    short.finish(chain_with(sweeps=40_000))
    long.finish(chain_with(sweeps=100_000))
    assert nbytes(*long.checkpoints.values()) <= 1.01 * nbytes(*short.checkpoints.values())


def test_the_cap_counts_the_burn_in():
    record = finish(chain_with(size=48, max_sweeps=777))
    assert record["burn_in"] + record["sweeps"] == 777
    assert record["flaw"] != Flaw.NONE


def test_every_parameter_has_its_own_stream():
    changes = [{}, {"seed": 1}, {"h": 1e-300}, {"beta": 0.22, "J": 2.0}]
    assert len({finish(chain_with(sweeps=99, **each))["errors"]["bond"] for each in changes}) == 4
    assert chain_with(h=-0.0).key == chain_with(h=0).key == chain_with().key
