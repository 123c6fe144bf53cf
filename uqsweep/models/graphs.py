"""A weighted graph with site fields, in place of a lattice.

A `Graph` is a small handle, which can be hashed, compared, stored and sent. It finds its arrays for as long
as something in the process refers to their `HeldGraph`: a study's definition, or a worker during a run.
"""

from collections import deque
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.signs import satisfying_signs


class GraphArrays(NamedTuple):
    ends: NDArray[np.int32]  # of shape (edges, 2). No edge is listed twice, and none is a loop
    weights: NDArray[np.float64]
    fields: NDArray[np.float64]  # one for each site

    @property
    def digest(self) -> str:
        parts = (sha256(np.ascontiguousarray(each).ravel().data).digest() for each in self)
        return sha256(b"".join(parts)).hexdigest()[:32]


class Graph(NamedTuple):
    digest: str  # of the arrays
    n_spins: int
    n_bonds: int
    has_fields: bool
    is_bipartite: bool
    is_repulsive: bool  # whether every weight is negative

    @classmethod
    def of(cls, arrays: GraphArrays) -> "Graph":
        """For tests and benchmarks, which hold nothing: the latest graphs that were made so stay at hand."""
        _LATEST.append(held := HeldGraph.of(arrays))
        return held.graph

    @property
    def arrays(self) -> GraphArrays:
        if (held := _HELD.get(self.digest)) is None:
            raise LookupError(f"this process does not hold the graph {self.digest}")
        return held.arrays


@dataclass(frozen=True, eq=False)
class HeldGraph:
    graph: Graph
    arrays: GraphArrays

    @classmethod
    def of(cls, arrays: GraphArrays) -> "HeldGraph":
        ends, weights, fields = arrays
        halves = satisfying_signs(len(fields), ends, np.full(len(ends), -1.0))
        repulsive = bool(len(weights) and weights.max() < 0)
        graph = Graph(
            arrays.digest, len(fields), len(ends), bool(fields.any()), halves is not None, repulsive
        )
        return hold(graph, arrays)

    def __reduce__(self) -> tuple[object, ...]:
        return hold, (self.graph, self.arrays)


_HELD: WeakValueDictionary[str, HeldGraph] = WeakValueDictionary()
_LATEST: deque[HeldGraph] = deque(maxlen=1000)


def hold(graph: Graph, arrays: GraphArrays) -> HeldGraph:
    """A process has the arrays of a graph once, however many hold them."""
    return _HELD.setdefault(graph.digest, HeldGraph(graph, arrays))
