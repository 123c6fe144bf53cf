"""The recipes under way: the jobs that each waits for, and how much of its work is left.

Recipes that ask for the same job share it. A job that is divided becomes one more recipe, whose jobs are its
parts and whose result is its record.
"""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from uqsweep.execution.job_queue import JobQueue, Ready
from uqsweep.execution.jobs import JobReport, checkpoint_key, is_divisible, is_successive, is_worth_a_sync
from uqsweep.execution.tasks import reason
from uqsweep.store import frames
from uqsweep.store.records import Records
from uqsweep.studies.base import Divisible, Job, Record


@dataclass(eq=False, slots=True)
class Open:
    """A recipe under way."""

    recipe: Generator[Sequence[Job], Any, Any] | None  # None once it has failed
    early: bool
    end: Callable[[Any], None]
    fail: Callable[[str], None]
    seconds: float = 0  # the estimate of what is left
    jobs: Sequence[Job] = ()
    missing: int = 0
    worked: bool = False  # whether it has needed a whole job that the store lacked


@dataclass(slots=True)
class _Need:
    """A job that is queued, running or divided."""

    seconds: float  # left of it; they count towards the first recipe that waits
    unforeseen: float = 0  # by the estimates of the recipes that wait
    waiting: list[Open] = field(default_factory=list)


class OpenRecipes:
    def __init__(self, records: Records) -> None:
        self.records, self.queue = records, JobQueue()
        self.seconds_left = self.seconds_done = 0.0  # in the units of the estimates
        self._log_is_behind = False
        self._needs: dict[str, _Need] = {}  # by key
        # By checkpoint key. Only the first runs, or they would undo each other's progress.
        self._turns: dict[str, list[Job]] = {}
        self._unpack = lru_cache(maxsize=2)(frames.unpack)  # all points of a tempered line read the same two

    def open(self, opened: Open, seconds: float) -> None:
        self._estimate(opened, seconds)
        self._resume(opened, None)

    def secure(self) -> None:
        """Call before parts start: a checkpoint that is ahead of the stages in the log is of no use."""
        if self._log_is_behind:
            self.records.save()
            self._log_is_behind = False

    def stored(self, job: Job) -> Record | None:
        return next(filter(job.finished, map(self._unpack, self.records.finished(job.key))), None)

    def is_untouched(self, job: Divisible) -> bool:
        """Whether its parts follow each other, and none has begun, for any recipe and in any run."""
        first = next(job.in_parts())[0]
        if not is_successive(first):
            return False
        return first.checkpoint_key not in self._turns and not any(self.records.finished(first.key))

    def divide(self, job: Divisible) -> None:
        def end(record: Record) -> None:
            self._complete(job, frames.pack(job.key, record))

        need = self._needs[job.key]
        seconds, early = need.seconds, need.waiting[0].early
        self._leave(need, 0)
        self.open(Open(job.in_parts(), early, end, partial(self.abandon, job)), seconds)

    def take_in(self, job: Job, report: JobReport) -> None:
        self._count(self._needs[job.key], report)
        if report.failure:
            self.abandon(job, report.failure)
        elif report.finished:
            if is_successive(job):
                self.records.paused.discard(job.checkpoint_key)
            self._complete(job, report.finished)
        elif report.paused and is_divisible(job):  # after a head start, or far past its estimate
            for key, frame in report.parts:
                if key not in self._needs:
                    self.records.add(key, frame)
            self.divide(job)
        else:
            if report.paused:
                self.records.paused.add(checkpoint_key(job))
            self._enqueue(job)

    def abandon(self, job: Job, why: str) -> None:
        for opened in self._release(job):
            self._fail(opened, why)

    def _resume(self, opened: Open, records: Any) -> None:
        """Follow a recipe until it ends or needs a job that has not run."""
        try:
            while opened.recipe:
                opened.jobs = opened.recipe.send(records)
                records = [self.stored(job) for job in opened.jobs]
                if needed := {job.key: job for job, r in zip(opened.jobs, records, strict=True) if r is None}:
                    return self._wait_for(opened, needed)
        except StopIteration as end:
            # What its estimate had too much, that of the other points has too. So it counts as done.
            self.seconds_done += opened.seconds if opened.worked else 0
            self._estimate(opened, 0)
            opened.end(end.value)
        except OSError:  # the store's fault, not the point's
            raise
        except Exception as error:
            self._fail(opened, reason(error))

    def _wait_for(self, opened: Open, needed: dict[str, Job]) -> None:
        own = [job for job in opened.jobs if job.key not in self._needs]
        new = {job.key: _Need(job.seconds) for job in own if job.key in needed}
        seconds = sum(need.seconds for need in new.values())
        if all(map(is_successive, opened.jobs)):  # they forecast the rest from what has been measured
            self._estimate(opened, seconds + sum(job.seconds_after for job in own if is_successive(job)))
            self._log_is_behind |= is_worth_a_sync(opened.jobs[0])
        else:
            self._estimate(opened, seconds + self._spare(opened.seconds - seconds, needed, new))
            opened.worked = True
        self._needs |= new
        opened.missing = len(needed)
        for key, job in needed.items():
            self._needs[key].waiting.append(opened)
            if key in new:
                turns = self._turns.setdefault(checkpoint_key(job), [])
                turns.append(job)
                if len(turns) == 1:
                    self._enqueue(job)

    def _spare(self, surplus: float, needed: Iterable[str], new: Mapping[str, _Need]) -> float:
        """What remains of an estimate's `surplus` over its `new` jobs, once it has met those that it shares.

        Each point of a line has a part of the line's time, but the first of them is charged with all of it.
        """
        for key in needed:
            if key in new:
                new[key].unforeseen = max(-surplus, 0) / len(new)
            elif surplus > 0:
                share = min(surplus, self._needs[key].unforeseen)
                self._needs[key].unforeseen -= share
                surplus -= share
        return max(surplus, 0)

    def _enqueue(self, job: Job) -> None:
        need = self._needs[job.key]
        self.queue.push(Ready(job, need.seconds, need.waiting[0].early))

    def _release(self, job: Job) -> list[Open]:
        """Forget a job that has ended, and return the recipes that waited for it."""
        if others := self._turns.pop(checkpoint_key(job))[1:]:
            self._turns[checkpoint_key(job)] = others
            self._enqueue(others[0])
        return self._needs.pop(job.key).waiting

    def _complete(self, job: Job, frame: bytes) -> None:
        self.records.add(job.key, frame)
        for opened in self._release(job):
            opened.missing -= 1
            if not opened.missing:
                self._resume(opened, [self.stored(each) for each in opened.jobs])

    def _fail(self, opened: Open, why: str) -> None:
        if opened.recipe:
            opened.recipe = None
            self._estimate(opened, 0)
            opened.fail(why)

    def _count(self, need: _Need, report: JobReport) -> None:
        """What an earlier run had done leaves the estimate too, but does not count as done by this one."""
        done, left = report.seconds_done, report.seconds_left
        if left is None:  # its time is all that is known, so it never seems to be over before it is
            done = need.seconds if report.finished else min(done, 0.9 * need.seconds)
            left = need.seconds - done
        self.seconds_done += done
        self._leave(need, left)

    def _leave(self, need: _Need, seconds: float) -> None:
        if (opened := need.waiting[0]).recipe:
            self._estimate(opened, max(opened.seconds + seconds - need.seconds, 0))
        need.seconds = seconds

    def _estimate(self, opened: Open, seconds: float) -> None:
        self.seconds_left += seconds - opened.seconds
        opened.seconds = seconds
