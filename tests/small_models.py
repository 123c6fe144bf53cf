"""Models for the tests of the kernels."""

import numpy as np

from uqsweep.models.graphs import Graph, GraphArrays
from uqsweep.models.hamiltonian import Hamiltonian, Parameters
from uqsweep.models.lattice import Lattice


def model(lattice, beta, h=0.0, J=1.0, **further):
    return Hamiltonian.at(lattice, Parameters.of({"beta": beta, "h": h, "J": J, **further}))


def graph(ends, weights, fields):
    arrays = GraphArrays(
        np.array(ends, np.int32).reshape(-1, 2), np.array(weights, float), np.array(fields, float)
    )
    return Lattice.of_graph(Graph.of(arrays))


def random_graph(n, density, *, real, hub=False):
    rng = np.random.default_rng(n)
    ends = np.argwhere(np.triu((rng.random((n, n)) < density) | (hub & (np.arange(n) == 0)[:, None]), 1))
    weights = rng.normal(size=len(ends)) if real else rng.choice([-1, 1], len(ends))
    return graph(ends, weights, rng.normal(size=n) if real else rng.choice([0, 0, 0.5], n))
