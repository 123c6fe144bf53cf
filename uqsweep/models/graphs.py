"""A weighted graph with site fields, in place of a lattice.

A `Graph` is a small handle, which can be hashed, compared and sent. Each process holds the arrays once.
"""

from hashlib import sha256
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.signs import satisfying_signs


class GraphArrays(NamedTuple):
    ends: NDArray[np.int32]  # of shape (edges, 2). No edge is listed twice, and none is a loop
    weights: NDArray[np.float64]
    fields: NDArray[np.float64]  # one for each site


_ARRAYS: dict[str, GraphArrays] = {}


class Graph(NamedTuple):
    digest: str  # of the arrays
    n_spins: int
    n_bonds: int
    has_fields: bool
    is_bipartite: bool
    is_repulsive: bool  # whether every weight is negative

    @classmethod
    def of(cls, arrays: GraphArrays) -> "Graph":
        ends, weights, fields = arrays
        digest = sha256(b"".join(sha256(np.ascontiguousarray(each).data).digest() for each in arrays))
        name = digest.hexdigest()[:32]
        _ARRAYS[name] = arrays
        halves = satisfying_signs(len(fields), ends, np.full(len(ends), -1.0))
        repulsive = bool(len(weights) and weights.max() < 0)
        return cls(name, len(fields), len(ends), bool(fields.any()), halves is not None, repulsive)

    @property
    def arrays(self) -> GraphArrays:
        return _ARRAYS[self.digest]
