"""Giving each worker a run's graphs once. Tasks carry only their handles."""

import socket
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from distributed import Client, WorkerPlugin

from uqsweep.errors import RunError
from uqsweep.execution.tasks import reason
from uqsweep.models.graphs import HeldGraph


class _Graphs(WorkerPlugin):
    """The scheduler sends a plugin to every worker, also to one that joins or restarts later."""

    def __init__(self, graphs: Collection[HeldGraph]) -> None:
        self.graphs = list(graphs)


@contextmanager
def graphs_on_workers(client: Client, graphs: Collection[HeldGraph], store: Path) -> Iterator[None]:
    """The plugin is named for the store, so that a run replaces what a killed one has left on a cluster."""
    if not graphs:
        yield
        return
    name = "uqsweep-graphs-" + sha256(f"{socket.gethostname()}:{store.resolve()!r}".encode()).hexdigest()[:16]
    try:
        try:
            client.register_plugin(_Graphs(graphs), name=name)
        except Exception as error:  # Dask has several, and passes on those of the workers
            raise RunError(
                f"the workers could not take the graph ({reason(error)}); "
                "they need the memory for it, and the same uqsweep"
            ) from error
        yield
    finally:
        with suppress(Exception):  # the scheduler may be gone
            client.unregister_worker_plugin(name)
