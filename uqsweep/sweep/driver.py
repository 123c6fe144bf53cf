"""The loop that keeps workers busy with the feeds' tasks, and the store up to date."""

import asyncio
import pickle
import queue
import secrets
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from distributed import Future, KilledWorker

from uqsweep.errors import RunError
from uqsweep.sweep.feed import Feed, Pace, Task
from uqsweep.sweep.pools import Pool
from uqsweep.sweep.progress import Journal
from uqsweep.sweep.tasks import execute, fingerprint, reason

SAVE_EVERY = 2.0  # seconds; stretched so that saving takes at most a tenth of the time
LONGEST_BATCH = 1.0  # seconds of short work in one task
MOST_TASKS_PER_SECOND = 100  # on a large cluster, batches grow so that the scheduler keeps up
LONGEST_SLICE = 20.0  # seconds of a running point that a kill can cost
PATIENCE = 30.0  # seconds without any worker, after which the user is told


class Driver:
    def __init__(self, feeds: Sequence[Feed], pool: Pool, journal: Journal) -> None:
        self.feeds, self.pool, self.journal = feeds, pool, journal
        self.loop: Any = pool.client.loop
        self.running: dict[Future, Task] = {}
        self.returned: queue.SimpleQueue[tuple[Future, Any]] = queue.SimpleQueue()
        self.n_returned = 0
        self.load = 0
        self.threads = 0
        self.started = self.last_worker = time.monotonic()
        self.next_tend = 0.0
        self.next_save = self.started + SAVE_EVERY

    def run(self) -> None:
        with _deferred_signals() as signals:
            try:
                while not signals and (self.running or self._next_feed()):
                    self._keep_house()
                    self._submit()
                    self._collect()
            finally:
                self._save()
                self.running.clear()  # which releases the futures
        if signals:
            raise KeyboardInterrupt

    @property
    def _pace(self) -> Pace:
        left = sum(feed.seconds - feed.seconds_done for feed in self.feeds)
        longest = max(LONGEST_BATCH, self.threads / MOST_TASKS_PER_SECOND)
        batch = min(max(left / (4 * max(self.threads, 1)), 0.05), longest)
        # Early slices are short, so that a fresh run shows progress and stops quickly.
        return Pace(batch, min(max((time.monotonic() - self.started) / 2, 2.0), LONGEST_SLICE))

    def _next_feed(self) -> Feed | None:
        ready = [
            (feed.urgency, -number, feed)
            for number, feed in enumerate(self.feeds)
            if feed.urgency is not None
        ]
        return max(ready)[-1] if ready else None

    def _submit(self) -> None:
        pace = self._pace
        while self.load < 2 * self.threads and (feed := self._next_feed()):
            if (task := feed.take(pace)) is None:
                return
            future = self.pool.client.submit(
                execute,
                pickle.dumps((task.function, task.arguments), protocol=5),
                fingerprint() if self.pool.remote else None,
                key=f"{task.function.__name__}-{secrets.token_hex(16)}",
            )
            self.running[future] = task
            self.load += _weight(task)
            self.loop.add_callback(self._fetch, future)

    async def _fetch(self, future: Future) -> None:
        try:
            self.returned.put((future, await future))
        except (Exception, asyncio.CancelledError) as error:
            self.returned.put((future, error))

    def _collect(self) -> None:
        if self.threads and not self.running:
            return
        try:
            future, result = self.returned.get(timeout=0.2)
        except queue.Empty:
            return
        task = self.running.pop(future)
        self.load -= _weight(task)
        self.n_returned += 1
        if isinstance(result, KilledWorker):
            task.abandon("every worker that took it died; it may need more memory than they have")
        elif isinstance(result, BaseException):
            if isinstance(result, OSError) and result.errno:  # a worker could not write the store
                raise result
            cause = result if isinstance(result, RunError) else f"a task could not run: {reason(result)}"
            raise RunError(f"{cause}. See {self.pool.logs}" if self.pool.logs else str(cause)) from result
        else:
            task.deliver(pickle.loads(result))

    def _keep_house(self) -> None:
        now = time.monotonic()
        if now >= self.next_tend:
            self.next_tend = now + (1.0 if self.threads else 0.2)
            if self.pool.client.status not in ("running", "connecting"):
                raise RunError("the connection to the scheduler was lost")
            self.threads = sum(self.pool.client.nthreads().values())
            self.pool.tend(
                len(self.running) + sum(f.backlog(self._pace) for f in self.feeds), self.n_returned
            )
            if self.threads:
                self.last_worker = now
            elif now - self.last_worker > PATIENCE:
                self.journal.screen.note("Waiting for workers: none is connected to the scheduler")
                self.last_worker = now + 20 * PATIENCE
        if now >= self.next_save:
            self._save()
            self.next_save = now + max(SAVE_EVERY, 10 * (time.monotonic() - now))
        self.journal.screen.show(self.feeds)

    def _save(self) -> None:
        for feed in self.feeds:
            feed.save()
        self.journal.write(self.feeds, self.threads, self.n_returned)


def _weight(task: Task) -> int:
    """A thread has a second task waiting behind a short one, but not behind a long one."""
    return 2 if task.seconds > 1.5 else 1


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Turn the first Ctrl-C or termination into a request, so that the loop stops between two steps."""
    received: list[int] = []

    def handle(number: int, _frame: object) -> None:
        if received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.append(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    earlier = {
        number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM) if in_main_thread
    }
    try:
        yield received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
