"""The order of the tasks and the time left, on workers that only pretend, by a clock that does too."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from dask.utils import key_split
from sweeps import SMALL, small

import uqsweep
from uqsweep.execution import driver, progress
from uqsweep.execution.jobs import JobReport
from uqsweep.execution.open_recipes import Open, OpenRecipes
from uqsweep.execution.progress import Journal, Screen
from uqsweep.execution.run import prepare
from uqsweep.execution.sources import Pace
from uqsweep.store import frames
from uqsweep.store.format import JOURNAL
from uqsweep.store.lease import hold
from uqsweep.store.metadata import held_store
from uqsweep.store.records import Records
from uqsweep.workflow.file import load

LONG = {"kind": "simulate", "model": "ising_2d", "size": 256, "sweeps": 10**7, "burn_in": 100}


@contextmanager
def sources_of(workflow, path):
    with held_store(path, loaded := load(workflow)) as store:
        journal = Journal(store.lease, Screen(quiet=True))
        yield prepare(loaded, store, journal, ()), journal


def jobs_of(task):
    return [each.job for each in task.arguments[0]]


def test_the_tiny_share_of_every_study_runs_first_and_apart(store, monkeypatch):
    started, stop = [], threading.Event()

    def start(self, task):
        sizes = (
            {getattr(job, "group", job).hamiltonian.lattice.size for job in jobs_of(task)}
            if task.study != "band"
            else None
        )
        started.append((task.study, sizes))
        self.load += 1

    studies = {"long": LONG | {"size": [256, 300]}, "mixed": LONG | {"size": [4, 256]}} | SMALL["studies"]
    monkeypatch.setattr(driver.Driver, "_start", start)
    monkeypatch.setattr(driver.Driver, "_collect", lambda _: stop.set())
    client = SimpleNamespace(loop=None, status="running", nthreads=lambda: {"worker": 10})
    with sources_of(small(studies=studies), store) as (sources, journal):
        driver.Driver(sources, driver.Pool(client), journal, stop).run()
    first_long = started.index(("long", {300}))
    assert {study for study, _ in started[:first_long]} == {"mixed", "band", "runs"}
    assert all(sizes <= {4, 6} for study, sizes in started[:first_long] if sizes)
    assert all(sizes >= {256} or sizes == {300} for _, sizes in started[first_long:])


def test_more_groups_than_workers_take_turns_and_end_together(store):
    """Three points of eight groups on 20 workers: one after the other, the last would run alone."""
    pace, left, slices = Pace(1, 20, 20), {}, 0
    with sources_of({"studies": {"long": LONG | {"beta": [0.1, 0.2, 0.3]}}}, store) as ((source,), _):
        ideal = source.seconds / pace.workers / pace.slice
        while tasks := list(filter(None, (source.take(pace) for _ in range(pace.workers)))):
            slices += 1
            for task in tasks:
                (job,) = jobs_of(task)
                left[job.key] = left.get(job.key, job.seconds) - pace.slice
                going_on = JobReport(paused=True, seconds_done=pace.slice, seconds_left=left[job.key])
                if left[job.key] > 0:
                    task.deliver([going_on])
    assert len(left) == 24
    assert ideal <= slices < 1.2 * ideal + 1


def test_a_batch_system_is_asked_for_the_workers_that_the_groups_can_use(store):
    pace = Pace(1, 20, 100)
    with sources_of({"studies": {"long": LONG | {"size": [128, 256], "beta": 0.3}}}, store) as ((source,), _):
        assert source.backlog(pace) == 1 + 8
        running = list(iter(lambda: source.take(pace), None))
        assert (len(running), source.backlog(pace)) == (1 + 8, 0)


def test_the_time_left_follows_the_measured_speed_and_the_workers(store, monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    source = SimpleNamespace(
        seconds_done=0, seconds_left=9000, layout=SimpleNamespace(name="a"), journal_entry={}
    )
    with hold(store) as lease:
        journal = Journal(lease, Screen(quiet=True))

        def told(busy):
            journal.write([source], workers=100, busy=busy)
            return json.loads(lease.read(JOURNAL))["seconds_left"]

        assert told(0) is None
        clock.now += 500  # in the queue
        assert told(2) == 4500
        clock.now += 3000  # three times as slow as the estimate
        source.seconds_done, source.seconds_left = 2000, 7000
        assert told(2) == pytest.approx(10500, 0.01)
        assert told(20) == pytest.approx(1050, 0.05)


def test_what_an_earlier_run_did_is_not_taken_for_speed(finished, monkeypatch):
    def stop(self, *_):
        seen.append((self.sources[1].seconds_done, self.sources[1].seconds))

    seen = []
    next(finished.glob("runs/status/c*")).write_bytes(b"lost")
    for path in finished.glob("runs/energy/c*"):
        path.write_bytes(b"lost")
    monkeypatch.setattr(driver.Driver, "_save", stop)
    uqsweep.run(SMALL, finished, quiet=True)
    assert seen[-1] == pytest.approx((0, 0))


def test_a_save_that_is_cut_off_leaves_its_results_to_the_next(store):
    def lose_the_scheduler():
        raise OSError

    with sources_of(SMALL, store) as ((_, source), _):
        while task := source.take(Pace(1, 20, 1)):
            task.deliver(task.function(*task.arguments))
        with pytest.raises(OSError):
            source.save(lose_the_scheduler)
        assert source.left == source.total
        source.save()
        assert source.left == 0


@dataclass(frozen=True)
class Part:
    key: str
    checkpoint_key: str
    seconds: float = 1.0
    seconds_after: float = 0.0

    def seconds_left(self, checkpoint):
        return self.seconds

    def finished(self, record):
        return True


@pytest.fixture
def following(store):
    """Opens a recipe that asks for these jobs. What comes of it is kept under its name."""

    def follow(name, *jobs):
        def recipe():
            return (yield jobs)

        def keep(outcome):
            follow.outcomes.setdefault(name, []).append(outcome)

        follow.open.open(Open(recipe(), False, keep, keep), 10)

    def finish():
        job = follow.open.queue.pop().job
        follow.open.take_in(
            job, JobReport(frames.pack(job.key, {"of": job.key}), seconds_done=1, seconds_left=0)
        )

    with hold(store) as lease:
        follow.open, follow.outcomes, follow.finish = OpenRecipes(Records(lease, "log")), {}, finish
        yield follow


def test_a_failed_part_fails_its_recipes_once_and_leaves_a_shared_one_to_the_others(following):
    bad, worse, shared = Part("bad", "1", 1.0), Part("worse", "2", 0.9), Part("shared", "3", 0.8)
    following("first", bad, worse, shared)
    following("second", shared)
    for _ in range(2):
        following.open.take_in(following.open.queue.pop().job, JobReport(failure="no memory"))
    following.finish()
    assert following.outcomes == {"first": ["no memory"], "second": [[{"of": "shared"}]]}
    assert not following.open.queue and following.open.seconds_left == pytest.approx(0)


def test_a_job_that_points_share_counts_once_in_the_time_left(following):
    line = SimpleNamespace(key="line", seconds=40, finished=lambda record: True)
    for point in range(4):
        following(point, line)
        assert following.open.seconds_left == 40


def test_jobs_with_one_checkpoint_never_run_together(following):
    following("first", Part("short", "same"))
    following("second", Part("long", "same"))
    assert len(following.open.queue) == 1
    following.finish()
    following.finish()
    assert following.outcomes == {"first": [[{"of": "short"}]], "second": [[{"of": "long"}]]}


@pytest.mark.parametrize(
    ("study", "shown"), [("size-scan-2d", "size_scan_2d"), ("β", "β"), ("<b>'x'</b>", "b__x___b")]
)
def test_the_dashboard_names_tasks_by_study(study, shown):
    assert key_split(driver._task_key(study)).strip("_") == shown
