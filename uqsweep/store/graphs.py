"""The store's copies of users' graphs: a group for each, beside those of the studies."""

import json
import shutil
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from uqsweep.errors import InputError
from uqsweep.models.graphs import Graph, GraphArrays, hold
from uqsweep.store.arrays import Array, Damaged, Fetch
from uqsweep.store.format import GRAPH_GROUP, Node, group_node, has_dotted_keys
from uqsweep.store.metadata import Store
from uqsweep.store.reader import Location, Reader
from uqsweep.workflow.file import Workflow
from uqsweep.workflow.graphs import Origin, UserGraph

if TYPE_CHECKING:
    import xarray as xr

CHUNK = 2**21  # edges or sites
VARIABLES = {
    "i": ("edge", "the site at one end"),
    "j": ("edge", "the site at the other end"),
    "weight": ("edge", "weight w"),
    "field": ("site", "site field"),
    "node": ("site", "the number or name that the site was given"),
}
Columns = dict[str, NDArray[Any]]


def open_graph(store: Location, study: str) -> "xr.Dataset":
    """Read the graph of a study from its store, which needs none of the graph's files.

    Parameters
    ----------
    store : str or path
        A store's directory, a zip file of one, or the URL of either.
    study : str
        A study whose model has a `graph`.

    Returns
    -------
    xarray.Dataset
        `i`, `j` and `weight` by `edge`; `field` and `node` by `site`. `i` and `j` count sites from 0, and
        `node` is the number or name that each was given.

    Examples
    --------
    >>> pair = {"model": "ising", "graph": [[0, 2], [2, 0]]}
    >>> study = {"kind": "exact", "model": pair, "beta": 1.0}
    >>> _ = uqsweep.run({"studies": {"pair": study}}, "pair.zarr", quiet=True)
    >>> uqsweep.open_graph("pair.zarr", "pair").weight.item()
    2.0
    """
    import xarray as xr

    model = json.loads(Reader(store).attributes(study)["definitions"])[-1].get("model", {})
    if "graph" not in model:
        raise InputError(f"{store}: the study {study!r} has no graph")
    columns = _columns(StoredGraphs(lambda: store).load(Graph(**model["graph"])))
    variables = {key: (dim, columns[key], {"long_name": long}) for key, (dim, long) in VARIABLES.items()}
    return xr.Dataset(variables, attrs={"digest": model["graph"]["digest"]})


class StoredGraphs:
    """Those of a store that may not exist. It is looked for only when a graph is asked of it."""

    def __init__(self, location: Callable[[], Location]) -> None:
        self._location = location

    @cached_property
    def _reader(self) -> Reader | None:
        try:
            return Reader(self._location())
        except InputError:
            return None

    def read_from(self, origin: Origin) -> Graph | None:
        """The graph that files of these names last gave, unless one that is still there has changed."""
        for attributes in _groups(self._reader.nodes if self._reader else {}).values():
            for earlier in json.loads(attributes.get("read_from", "[]")):
                if _names(earlier) == _names(origin) and all(
                    checksum in (None, earlier[key][1]) for key, (_, checksum) in origin.items()
                ):
                    return Graph(**json.loads(attributes["graph"]))
        return None

    def load(self, graph: Graph) -> UserGraph:
        if not (self._reader and (copy := _stored(graph, self._reader.nodes, self._reader.read))):
            raise InputError("the store's copy of the graph is damaged or missing; run with its files again")
        return copy


def keep_graphs(workflow: Workflow, store: Store) -> dict[str, dict[str, Node]]:
    """Write or repair the arrays of a workflow's graphs. Returns the nodes to commit, by group."""
    graphs = [graph for definition in workflow.studies.values() for graph in definition.graphs]
    groups: dict[str, dict[str, Node]] = {}
    for graph in graphs:
        if (name := GRAPH_GROUP + graph.held.graph.digest) not in groups:
            copy = _stored(graph.held.graph, store.nodes, store.lease.read)
            is_kept = copy and np.array_equal(copy.names, graph.names)
            groups[name] = _below(name, store.nodes) if is_kept else _write(name, graph, store)

    read_now = [_names(graph.origin) for graph in graphs]
    for name in groups.keys() | _groups(store.nodes).keys():
        arrays = {
            path: node for path, node in groups.get(name, _below(name, store.nodes)).items() if path != name
        }
        attributes = store.nodes.get(name, {}).get("attributes", {})
        origins = [
            each for each in json.loads(attributes.get("read_from", "[]")) if _names(each) not in read_now
        ]
        for graph in graphs:
            if name == GRAPH_GROUP + graph.held.graph.digest:
                attributes = attributes | {"graph": json.dumps(graph.held.graph._asdict())}
                origins += [graph.origin] if graph.origin and graph.origin not in origins else []
        groups[name] = {name: group_node(attributes | {"read_from": json.dumps(origins)}), **arrays}
    return {name: nodes for name, nodes in sorted(groups.items()) if nodes != _below(name, store.nodes)}


def tidy_graphs(workflow: Workflow, store: Store) -> None:
    """Remove the graphs that no study has had since it was overwritten, and what a kill has left of one."""
    definitions = "".join(each["definitions"] for each in store.studies.values())
    directories = [each.name for each in store.path.glob(f"{GRAPH_GROUP}*/")]
    unused = [name for name in directories if name.removeprefix(GRAPH_GROUP) not in definitions]
    if listed := {name: dict[str, Node]() for name in unused if name in store.nodes}:
        store.commit(workflow, listed)
    for name in directories:
        if name in unused:
            shutil.rmtree(store.path / name)
        else:
            store.tidy(name)


def _names(origin: Origin) -> dict[str, str]:
    return {key: name for key, (name, _) in origin.items()}


def _groups(nodes: Mapping[str, Node]) -> dict[str, Any]:
    """The attributes of each graph's group."""
    return {
        path: node["attributes"]
        for path, node in nodes.items()
        if path.startswith(GRAPH_GROUP) and "/" not in path
    }


def _below(name: str, nodes: Mapping[str, Node]) -> dict[str, Node]:
    return {path: node for path, node in nodes.items() if path.partition("/")[0] == name}


def _columns(graph: UserGraph) -> Columns:
    ends, weights, fields = graph.held.arrays
    return dict(zip(VARIABLES, (*ends.T, weights, fields, graph.names), strict=True))


def _write(name: str, graph: UserGraph, store: Store) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    for key, values in _columns(graph).items():
        dim, long_name = VARIABLES[key]
        array = Array.planned(
            f"{name}/{key}",
            store.nodes,
            dimension_names=(dim,),
            shape=values.shape,
            chunks=(min(max(len(values), 1), CHUNK),),
            dtype=str if values.dtype == object else values.dtype,
            compressed=True,
        )
        store.lease.write(array.encode(values))
        nodes[array.path] = {**array.node, "attributes": {"long_name": long_name}}
    return nodes


def _stored(graph: Graph, nodes: Mapping[str, Node], fetch: Fetch) -> UserGraph | None:
    """The copy of a graph, if it is there and has its digest."""
    try:
        arrays = [Array.stored(f"{GRAPH_GROUP}{graph.digest}/{key}", nodes) for key in VARIABLES]
        i, j, weights, fields, names = (each.read(fetch, whole=has_dotted_keys(each.node)) for each in arrays)
    except (KeyError, Damaged):
        return None
    found = GraphArrays(np.column_stack([i, j]), weights, fields)
    names = names if names.dtype.kind == "i" else names.astype(object)
    return UserGraph(hold(graph, found), names) if found.digest == graph.digest else None
