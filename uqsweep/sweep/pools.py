"""Where tasks run: a cluster on this machine, or one that exists already."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import dask
from dask.system import cpu_count
from dask.utils import format_bytes
from distributed import Client, LocalCluster, Security
from distributed.system import memory_limit
from threadpoolctl import threadpool_limits

from uqsweep.errors import InputError

LOOPBACK = "127.0.0.1"
BRIEF = 4.0  # CPU seconds, under which threads finish sooner than processes could start
WORKER_BYTES = 400e6  # the interpreter, the libraries and one block of points

DASK_SETTINGS = {
    "distributed.scheduler.allowed-failures": 5,
    "distributed.scheduler.http.routes": ["distributed.http.health", "distributed.http.statics"],
    "distributed.worker.http.routes": ["distributed.http.health"],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "100GB",  # checkpoints travel with their tasks
    "distributed.admin.system-monitor.gil.enabled": False,
}


@dataclass
class Pool:
    client: Client
    remote: bool = False  # whether workers may have another installation
    logs: str = ""  # where the workers' messages go
    # Called every second or so with how many tasks could run now, and how many have returned.
    tend: Callable[[float, int], None] = lambda backlog, returned: None


@contextmanager
def quiet_dask() -> Iterator[None]:
    """The driver reports what users need to know; Dask's own notices would bury that."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with dask.config.set(DASK_SETTINGS), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Couldn't detect a suitable IP address")
            warnings.filterwarnings("ignore", r"Port \d+ is already in use")
            yield
    finally:
        logger.setLevel(level)


@contextmanager
def local_pool(
    workers: int | None, seconds: float, memory: float, note: Callable[[str], None]
) -> Iterator[Pool]:
    """One worker for each core of the allocation, or as many as its memory holds."""
    fitting = int(memory_limit() // (memory + WORKER_BYTES))
    if memory > memory_limit():
        needed, there = format_bytes(int(memory)), format_bytes(memory_limit())
        raise InputError(f"the largest point needs {needed} of memory, and this machine has {there}")
    count = workers or max(1, min(cpu_count(), fitting))
    options: dict[str, Any]
    with ExitStack() as stack:
        stack.enter_context(quiet_dask())
        stack.enter_context(threadpool_limits(1))
        if brief := seconds < BRIEF:
            options = {"n_workers": 1, "threads_per_worker": count, "processes": False}
        else:
            stack.enter_context(_main_module_hidden())
            # Loopback is open to every user of a shared machine, so connections need a key here too.
            options = {
                "n_workers": count,
                "threads_per_worker": 1,
                "host": LOOPBACK,
                "security": Security.temporary(),
            }
        cluster = LocalCluster(
            **options,
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            dashboard_address=f"{LOOPBACK}:{0 if brief else 8787}",
            scheduler_kwargs={"dashboard": not brief},
            worker_dashboard_address=f"{LOOPBACK}:0",
            dashboard=False,  # the workers'
        )
        client = stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))
        if not brief:
            note(f"Dashboard: {cluster.dashboard_link}")
        yield Pool(client)


@contextmanager
def existing_pool(client: Client | str) -> Iterator[Pool]:
    """A user's client, or a scheduler's address. The cluster is left running."""
    logs = "the workers' logs"
    if isinstance(client, Client):
        yield Pool(client, remote=True, logs=logs)
        return
    try:
        connected = Client(client, timeout=10, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"can't connect to the scheduler at {client}: {error}") from None
    with connected:
        yield Pool(connected, remote=True, logs=logs)


@contextmanager
def _main_module_hidden() -> Iterator[None]:
    """A new process would run the user's script again, unless that has a `__main__` guard."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
