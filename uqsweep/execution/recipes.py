"""The tasks of points that are derived from the records of simulations."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from uqsweep.execution.jobs import (
    Assignment,
    HeadStart,
    JobReport,
    advance_jobs,
    checkpoint_key,
    is_divisible,
    is_successive,
)
from uqsweep.execution.open_recipes import Open, OpenRecipes
from uqsweep.execution.sources import EARLY, TASK_SECONDS, Inventory, Pace, Task, TaskSource
from uqsweep.execution.tasks import stacked
from uqsweep.store.blocks import Computed
from uqsweep.store.chunks import Chunk
from uqsweep.store.lease import Lease
from uqsweep.store.records import Records
from uqsweep.studies.base import (
    COSTLY,
    HEAD_START,
    LONGEST_UNDIVIDED,
    Job,
    Point,
    Points,
    Recipe,
    RecordStudy,
    Values,
)
from uqsweep.workflow.grid import point_of, point_seconds, points_at

MOST_JOBS = 500  # in one task
SECONDS_PER_WORKER = 1 / 8  # of a job that stays in one place: the driver divides about 8 jobs a second
IDLE_SHARE = 0.02  # of the work that is left: so long may workers wait for head starts, all told
# A point that is not open yet: its estimate, and its place in a piece's chunk and among the piece's points.
UNOPENED = np.dtype([("seconds", float), ("piece", int), ("index", int), ("row", int)])


class _Piece(NamedTuple):
    """The points left in one chunk that share their settings."""

    study: Any
    chunk: Chunk
    points: Points
    workers: float  # that one of them can use


class RecipeSource(TaskSource):
    """Opens the early points, then the longest first, and only as fast as workers take their jobs."""

    def __init__(self, found: Inventory, lease: Lease, records: Records) -> None:
        super().__init__(found, lease)
        self.records, self._open = records, OpenRecipes(records)
        self._queue = self._open.queue
        self._pieces: list[_Piece] = []
        rows = [np.empty(0, UNOPENED)]
        for chunk in map(self.layout.chunk, found.unfinished):
            for study, indices in self._points_left(chunk):
                rows.append(own := np.empty(len(indices), UNOPENED))
                own["seconds"], own["piece"] = point_seconds(study, chunk.box, indices), len(self._pieces)
                own["index"], own["row"] = indices, np.arange(len(indices))
                points = points_at(chunk.box, indices)
                self._pieces.append(_Piece(study, chunk, points, study.workers_per_point()))
        unopened = np.concatenate(rows)
        self._unopened = unopened[np.argsort(-unopened["seconds"], kind="stable")]
        self._early = 0  # so many at the head of `_unopened`
        self.seconds = self._unopened_seconds = float(unopened["seconds"].sum())
        # That the unfinished points could use, if all were divided.
        self._workers = sum(piece.workers * len(piece.points["J"]) for piece in self._pieces)
        self._ended: dict[int, dict[int, Values]] = defaultdict(dict)  # by piece and index
        self._tasks_out = 0
        self._workers_see_store = True

    def run_first(self, seconds: float) -> None:
        cheapest_first = self._unopened[::-1]
        self._early = int(np.count_nonzero(cheapest_first["seconds"].cumsum() <= seconds))
        self._unopened = np.concatenate([cheapest_first[: self._early], cheapest_first[self._early :][::-1]])

    @property
    def urgency(self) -> float | None:
        if self._queue:
            return EARLY if self._queue.first.early else self._queue.first.span
        if not len(self._unopened):
            return None
        return EARLY if self._early else self._unopened[0]["seconds"]

    @property
    def journal_entry(self) -> dict[str, Any]:
        return super().journal_entry | {"records": self.records.contents}

    def backlog(self, pace: Pace) -> float:
        """The parts of a divided job count while they wait for each other, or their workers would go."""
        ready = min(len(self._queue), self._queue.seconds / pace.batch)
        shares = min(self._workers, self.seconds_left / pace.slice) - self._tasks_out
        return max(ready, shares, super().backlog(pace))

    def take(self, pace: Pace) -> Task | None:
        batch, undivided, early = pace.batch, self._longest_undivided(pace), self.urgency == EARLY
        if not len(self._unopened):  # what is queued is all there is
            batch = min(batch, self._share(pace))
        assignments: list[Assignment | HeadStart] = []
        seconds = 0.0
        for _ in range(2 * MOST_JOBS):  # a turn opens a point, or takes or divides a job
            if self.urgency is None or seconds >= batch or early != (self.urgency == EARLY):
                break
            if not self._queue or self._cannot_wait(pace):
                self._open_next()
                continue
            job, own, _ = self._queue.pop()
            if own < undivided or not is_divisible(job):
                assignments.append(self._assignment(job))
                seconds += own
            elif (head := self._head_start(own, pace)) and self._open.is_untouched(job):
                assignments.append(HeadStart(job, self.records.key, head))
                seconds += min(head, own)
            else:
                self._open.divide(job)
                batch = min(batch, self._share(pace))
        self._gather()
        if not (jobs := [each.job for each in assignments]):
            return None
        if any(map(is_successive, jobs)):
            self._open.secure()
        # A batch that runs far over its estimate hands its other jobs back, for idle workers to take.
        limit = pace.slice if len(jobs) == 1 else min(pace.slice, 2 + 4 * seconds)
        lease = self.lease if self._workers_see_store else None
        arguments = assignments, lease, limit, 2 * undivided
        self._tasks_out += 1
        return Task(
            advance_jobs, arguments, seconds, partial(self._deliver, jobs), partial(self._abandon, jobs)
        )

    def save(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        self.records.save()  # first, so that a point that is done has its records
        super().save(meanwhile)

    def _share(self, pace: Pace) -> float:
        """The batch that empties the queue soonest: a worker's share, unless handing out takes longer."""
        queued = max(self._queue.seconds, TASK_SECONDS)
        return max(queued / pace.workers, math.sqrt(queued * TASK_SECONDS))

    def _longest_undivided(self, pace: Pace) -> float:
        """Parts cost the driver time. So a large cluster that has work enough gets longer jobs whole."""
        share = self.seconds_left / pace.workers
        return max(COSTLY, min(pace.workers * SECONDS_PER_WORKER, share / 4, LONGEST_UNDIVIDED))

    def _head_start(self, seconds: float, pace: Pace) -> float:
        """How long one worker may keep a job that will be divided. A small cluster has no need of that."""
        if not self._workers_see_store or pace.workers * SECONDS_PER_WORKER < COSTLY:
            return 0
        idle = max(pace.workers - self.left, 1)
        affordable = self.seconds_left * min(1 / pace.workers / 2, IDLE_SHARE / idle)
        head = min(pace.workers * SECONDS_PER_WORKER, affordable, LONGEST_UNDIVIDED)
        return head if head > HEAD_START * seconds else 0

    def _cannot_wait(self, pace: Pace) -> bool:
        """Whether the next point would end after all the rest, if it waited until the queue is empty."""
        if not len(self._unopened) or self._queue.first.early:
            return False
        seconds, piece, *_ = self._unopened[0].tolist()
        head = min(self._head_start(seconds, pace), seconds)
        span = head + (seconds - head) / self._pieces[piece].workers
        return span > max(self._queue.first.span, self.seconds_left / pace.workers / 3)

    def _assignment(self, job: Job) -> Assignment:
        if is_divisible(job):
            return Assignment(job, "", None)
        file = self.records.checkpoint_file(checkpoint_key(job))
        sent = None if self._workers_see_store else self.lease.read(file)
        return Assignment(job, file, sent or next(self.records.finished(job.key), None))

    def _open_next(self) -> None:
        (seconds, piece, index, row), self._unopened = self._unopened[0].tolist(), self._unopened[1:]
        study, chunk, points, workers = self._pieces[piece]
        early, self._early = self._early > 0, max(self._early - 1, 0)
        self._unopened_seconds -= seconds

        def end(values: Values) -> None:
            self._workers -= workers
            self._ended[piece][index] = values

        def fail(why: str) -> None:
            self._workers -= workers
            self._keep(chunk, [(study, Computed(np.array([index]), failure=why))])

        self._open.open(Open(self._recipe(study, point_of(points, row)), early, end, fail), seconds)

    def _recipe(self, study: RecordStudy, point: Point) -> Recipe:
        """A cap limits work, so it does not apply where the stored records serve without it."""
        if getattr(study, "max_sweeps", None) and self.records.places:
            uncapped = study.model_copy(update={"max_sweeps": None}).recipe(point)
            try:
                jobs = next(uncapped)
                while all(records := [self._open.stored(job) for job in jobs]):
                    jobs = uncapped.send(records)  # type: ignore[arg-type]
            except StopIteration as end:
                return end.value
        return (yield from study.recipe(point))

    def _deliver(self, jobs: list[Job], reports: list[JobReport] | None) -> None:
        self._tasks_out -= 1
        if reports is None:
            self._workers_see_store, reports = False, [JobReport()] * len(jobs)
        for job, report in zip(jobs, reports, strict=True):
            if report.unwritten:
                self.lease.write({self.records.checkpoint_file(checkpoint_key(job)): report.unwritten})
            self._open.take_in(job, report)
        self._gather()

    def _abandon(self, jobs: list[Job], why: str) -> None:
        self._deliver(jobs, [JobReport(failure=why)] * len(jobs))

    def _gather(self) -> None:
        """Stack the values of the points that have ended, and bring the estimate up to date."""
        for piece, ended in self._ended.items():
            study, chunk, *_ = self._pieces[piece]
            self._keep(chunk, [(study, stacked(study, ended))])
        self._ended.clear()
        self.seconds_done = self._open.seconds_done
        self.seconds = self.seconds_done + self._open.seconds_left + self._unopened_seconds
