"""One graph from its rows, however they were ordered. Its sites are the nodes, in ascending order of name."""

from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from uqsweep.errors import InputError
from uqsweep.models.graphs import GraphArrays
from uqsweep.workflow.documents import at
from uqsweep.workflow.graphs.rows import Names, Rows, as_text, check_count, united

MAX_VALUE = 1e9  # as for βJ and βh, where rounding then leaves the pressure six decimals


def assemble(edges: Rows, fields: Rows | None) -> tuple[GraphArrays, Names, list[str]]:
    """The arrays, the name of each site, and what users should know about how the rows were understood."""
    if fields is None or not len(fields.names):
        fields = Rows(edges.names[:0], np.empty((0, 1), np.intp), np.empty(0))
    names, of_edges, of_fields = united(edges.names, fields.names)
    with at("graph"):
        check_count(len(names), "sites")
        if len(names) < 2:
            raise InputError(f"it needs at least 2 nodes, and has {len(names)}")
        _check_values(edges, "weight of the edge")
        ends, weights, is_mirrored = _bonds(edges, of_edges.astype(np.int32)[edges.nodes], len(names))
    with at("fields"):
        _check_values(fields, "field of the node")
        _check_listed_once(fields)
        _check_same_origin(edges.names, fields.names)
    site_fields = np.zeros(len(names))
    site_fields[of_fields[fields.nodes[:, 0]]] = fields.values + 0.0  # no −0

    remarks = list(edges.remarks)
    if is_mirrored and edges.source:
        remarks.append(f"{edges.source} lists every edge in both directions; each counts once")
    if len(names) > len(edges.names):
        alone = np.delete(names, of_edges)
        remarks.append(
            f"N = {len(names):,} counts {len(alone):,} node(s) with a field and no edge, such as {alone[0]}"
        )
    if edges.source and names.dtype != object and (gaps := np.flatnonzero(np.diff(names) > 1)).size:
        remarks.append(
            f"N = {len(names):,}, since numbers that no row has, such as {names[gaps[0]] + 1}, are no sites. "
            "To count an isolated node, list it in the fields file, with 0"
        )
    if names.dtype == object and (alike := _lookalikes(names)):
        remarks.append(f"{alike[0]!r} and {alike[1]!r} are two nodes; if they are one, spell them alike")
    return GraphArrays(ends, weights, site_fields), names, remarks


def _lookalikes(names: Names) -> tuple[str, str] | None:
    """Two that differ only in letter case, the width of letters, or a full stop."""
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)) != name:
            return other, name
    return None


def _check_values(rows: Rows, what: str) -> None:
    if (unfit := np.flatnonzero(~(np.abs(rows.values) <= MAX_VALUE))).size:
        value, nodes = rows.values[unfit[0]], rows.nodes_of(unfit[0])
        raise rows.fault(unfit[0], f"the {what} {nodes} is {value}, not a number within ±{MAX_VALUE:g}")


def _bonds(
    edges: Rows, sites: NDArray[np.int32], n_sites: int
) -> tuple[NDArray[np.int32], NDArray[np.float64], bool]:
    """Each edge once, in ascending order; and whether each was listed both ways. A weight of 0 is no edge."""
    rows = np.flatnonzero(edges.values)
    start, end = sites[rows].T
    if (loops := rows[start == end]).size:
        reason = "is a self-loop, which would only add a constant. Remove it, or give it as a field"
        raise edges.fault(loops[0], f"the edge {edges.nodes_of(loops[0])} {reason}")
    keys = 2 * (np.minimum(start, end) * np.int64(n_sites) + np.maximum(start, end)) + (start > end)
    order = np.argsort(keys)
    keys, rows = keys[order], rows[order]
    if (twice := np.flatnonzero(keys[1:] == keys[:-1])).size:
        raise _repetition(edges, rows, twice, "was listed{}. List it once, with the weight that is meant")

    keys //= 2
    mirrored = np.flatnonzero(keys[1:] == keys[:-1])
    if (unequal := mirrored[edges.values[rows[mirrored]] != edges.values[rows[mirrored + 1]]]).size:
        raise _repetition(edges, rows, unequal, "has another weight in the other direction{}. List it once")
    if 0 < 2 * len(mirrored) < len(keys):
        reason = "was listed in the other direction{}, and not every edge is, so it may count once or twice"
        raise _repetition(edges, rows, mirrored, reason + ". List it once")
    if len(mirrored):
        keys, rows = keys[::2], rows[::2]
    ends = np.empty((len(keys), 2), np.int32)
    ends[:, 0], ends[:, 1] = np.divmod(keys, n_sites)
    return ends, edges.values[rows], bool(len(mirrored))


def _repetition(edges: Rows, rows: NDArray[Any], places: NDArray[Any], reason: str) -> InputError:
    """For the first row that repeats another. They are at one of `places` in `rows`, and at the next."""
    pairs = np.sort([rows[places], rows[places + 1]], axis=0)
    earlier, later = pairs[:, pairs[1].argmin()]
    return edges.fault(later, f"the edge {edges.nodes_of(later)} {reason.format(edges.earlier(earlier))}")


def _check_listed_once(fields: Rows) -> None:
    if len(fields.names) < len(fields.nodes):
        nodes = fields.nodes[:, 0]
        _, firsts = np.unique(nodes, return_index=True)
        later = np.delete(np.arange(len(nodes)), firsts)[0]
        earlier = fields.earlier(firsts[nodes[later]])
        raise fields.fault(later, f"the node {fields.nodes_of(later)} was given a field already{earlier}")


def _check_same_origin(of_edges: Names, of_fields: Names) -> None:
    """Nodes 1 to N with fields for 0 to N − 1, or the reverse, would put each field on the wrong node."""
    if len(of_edges) != len(of_fields):
        return
    if object in (of_edges.dtype, of_fields.dtype):
        if of_edges.dtype != of_fields.dtype and set(as_text(of_edges)).isdisjoint(as_text(of_fields)):
            raise InputError("one file numbers the nodes, and the other names them. Name both alike")
        return
    edges, fields = ((int(each.min()), int(each.max())) for each in (of_edges, of_fields))
    if {edges, fields} == {(0, len(of_edges) - 1), (1, len(of_edges))}:
        raise InputError(
            f"their nodes are numbered from {fields[0]}, and those of the edges from {edges[0]}. Number both "
            f"alike; or, if that is meant, give the node {0 if fields[0] else edges[1]} the field 0"
        )
