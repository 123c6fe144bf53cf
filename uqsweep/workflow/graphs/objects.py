"""Edges and fields that are given in Python."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from uqsweep.errors import InputError
from uqsweep.workflow.graphs.rows import Names, Rows, check_count, indexed

ROUNDING = 1e-12  # relative: by which a computed matrix may differ from its transpose


def edges_of(graph: Any) -> Rows:
    """A networkx graph's `names` are in its own order of nodes."""
    if not (hasattr(graph, "nodes") and hasattr(graph, "edges")):
        return _matrix_edges(graph)
    check_count(len(graph), "sites")
    check_count(graph.number_of_edges(), "edges")
    place = {node: at for at, node in enumerate(graph.nodes)}
    nodes = np.fromiter((place[end] for edge in graph.edges() for end in edge), np.intp).reshape(-1, 2)
    weights = _numbers(
        (((u, v), w) for u, v, w in graph.edges(data="weight", default=1)), "weight of the edge"
    )
    unweighted = (data for _, _, data in graph.edges(data=True) if "weight" not in data)
    unused = next((key for data in unweighted for key in data if isinstance(data[key], Real)), None)
    remark = f"edges without the attribute 'weight' have the weight 1; their {unused!r} is not used"
    return Rows(_names(place), nodes, weights, remarks=() if unused is None else (remark,))


def _matrix_edges(given: Any) -> Rows:
    try:
        matrix: Any = given if sparse.issparse(given) else np.asarray(given)
    except ValueError:  # rows of different lengths
        matrix = np.empty(0)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        found = f"{type(given).__name__} of shape {matrix.shape}" if matrix.ndim else repr(given)[:80]
        raise InputError(
            f"give a file's name, a networkx graph or a square matrix of real numbers, not {found}"
        )
    check_count(matrix.shape[0], "sites")
    check_count(matrix.nnz if sparse.issparse(matrix) else int(np.count_nonzero(matrix)), "entries")
    weights = sparse.csr_array(matrix.astype(float) if sparse.issparse(matrix) else matrix, dtype=float)
    weights.sum_duplicates()
    with np.errstate(invalid="ignore"):
        unequal = (abs(weights - weights.T) - ROUNDING * abs(weights) > 0).tocoo()
    if unequal.nnz:
        i, j = unequal.row[0], unequal.col[0]
        raise InputError(
            f"the matrix is not symmetric: [{i}, {j}] is {weights[i, j]} and [{j}, {i}] is {weights[j, i]}. "
            "If it lists each edge once, add its transpose"
        )
    names = np.arange(matrix.shape[0])
    if isinstance(given, pd.DataFrame):
        if not given.index.equals(given.columns):
            raise InputError("the matrix's rows and columns must have the same labels, in the same order")
        names = _names(given.index)
    upper = sparse.triu((weights + weights.T) / 2, format="coo")
    return Rows(names, np.column_stack([upper.row, upper.col]), upper.data)


def fields_of(fields: Any, edges: Rows) -> Rows:
    """By node, or a sequence with a field for each."""
    if hasattr(fields, "items"):
        names, values = (
            _names(node for node, _ in fields.items()),
            _numbers(fields.items(), "field of the node"),
        )
    else:
        if isinstance(fields, set) or not hasattr(fields, "__len__") or getattr(fields, "ndim", 1) != 1:
            raise InputError(f"give a file's name, or a number for each node, not {repr(fields)[:80]}")
        names = _in_sequence(edges)
        if len(fields) != len(names):
            raise InputError(
                f"there are {len(fields):,} for {len(names):,} nodes; give them by node, as a mapping"
            )
        values = _numbers(enumerate(fields), "field at the index")
    return Rows(names, np.arange(len(names))[:, None], values)


def _in_sequence(edges: Rows) -> Names:
    """The nodes that a sequence refers to: numbered ones in ascending order, others in the graph's own."""
    names, is_file = edges.names, edges.lines is not None
    if names.dtype == object:
        if not is_file:
            return names
    elif (ascending := np.sort(names)).tolist() in (names.tolist(), list(range(len(names)))) or is_file:
        return ascending
    raise InputError("these nodes have no one order; give the fields by node, as a mapping")


def _names(nodes: Iterable[Any]) -> Names:
    with np.printoptions(legacy="1.25"):  # a tuple of NumPy's numbers is written as one of Python's
        names, places = indexed(np.array(list(map(str, nodes)), object))
    if len(names) < len(places):
        raise InputError(f"two nodes are both written as {names[np.bincount(places).argmax()]}")
    return names[places]


def _numbers(items: Iterable[tuple[Any, Any]], what: str) -> NDArray[np.float64]:
    def number(owner: Any, value: Any) -> float:
        if not isinstance(value, Real):
            raise InputError(f"the {what} {owner!r} is no number, but {value!r}")
        return float(value)

    return np.fromiter((number(*item) for item in items), float)
