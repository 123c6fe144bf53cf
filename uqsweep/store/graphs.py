"""The store's copies of users' graphs: a group for each, beside those of the studies.

Studies may name the nodes of one graph differently, so each list of names is an array of its own.
"""

import json
import shutil
from collections.abc import Callable, Mapping
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from uqsweep.errors import InputError
from uqsweep.models.graphs import Graph, GraphArrays, HeldGraph, hold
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
}
NODE = "site", "the number or name that the site was given"
DAMAGED = "the store's copy of the graph is damaged or missing; run with its files again"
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
    graph = StoredGraphs(lambda: store).of_study(Graph(**model["graph"]), study)
    columns, described = _columns(graph.held) | {"node": graph.names}, VARIABLES | {"node": NODE}
    variables = {key: (dim, columns[key], {"long_name": long}) for key, (dim, long) in described.items()}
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

    def read_from(self, origin: Origin) -> UserGraph | None:
        """The graph that files of these names last gave, unless one that is still there has changed."""
        for attributes in self._attributes().values():
            for earlier, names_key in json.loads(attributes.get("read_from", "[]")):
                if _file_names(earlier) == _file_names(origin) and all(
                    checksum in (None, earlier[key][1]) for key, (_, checksum) in origin.items()
                ):
                    return self._named(Graph(**json.loads(attributes["graph"])), names_key)
        return None

    def of_study(self, graph: Graph, study: str) -> UserGraph:
        """A study that was given only the handle has the names of the first that had the graph."""
        keys = json.loads(self._attributes().get(_group_of(graph), {}).get("named_by", "{}"))
        return self._named(graph, keys.get(study) or next(iter(keys.values()), ""))

    def load(self, graph: Graph) -> UserGraph:
        if not (self._reader and (held := _stored(graph, self._reader.nodes, self._reader.read))):
            raise InputError(DAMAGED)
        return UserGraph(held, None)

    def _named(self, graph: Graph, key: str) -> UserGraph:
        held = self.load(graph).held
        assert self._reader
        if (names := _stored_names(graph, key, self._reader.nodes, self._reader.read)) is None:
            raise InputError(DAMAGED)
        return UserGraph(held, names)

    def _attributes(self) -> dict[str, Any]:
        return _groups(self._reader.nodes if self._reader else {})


def keep_graphs(workflow: Workflow, store: Store) -> dict[str, dict[str, Node]]:
    """Write or repair the arrays of a workflow's graphs. Returns the nodes to commit, by group."""
    graphs = {study: graph for study, definition in workflow.studies.items() for graph in definition.graphs}
    read_now = [_file_names(graph.origin) for graph in graphs.values()]
    changed = {}
    for name in sorted({*_groups(store.nodes), *(_group_of(each.held.graph) for each in graphs.values())}):
        own = {study: each for study, each in graphs.items() if _group_of(each.held.graph) == name}
        if (nodes := _kept(name, own, read_now, store)) != _below(name, store.nodes):
            changed[name] = nodes
    return changed


def _kept(
    name: str, by_study: Mapping[str, UserGraph], read_now: list[dict[str, str]], store: Store
) -> dict[str, Node]:
    """The nodes of one group. It forgets the files of names that were read now, and gave another graph."""
    arrays = _below(name, store.nodes)
    attributes = dict(arrays.pop(name, {}).get("attributes", {}))
    named_by = json.loads(attributes.get("named_by", "{}"))
    origins = json.loads(attributes.get("read_from", "[]"))
    origins = [[origin, key] for origin, key in origins if _file_names(origin) not in read_now]

    for held in {graph.held for graph in by_study.values()}:
        attributes["graph"] = json.dumps(held.graph._asdict())
        if not _stored(held.graph, store.nodes, store.lease.read):
            for key, values in _columns(held).items():
                arrays |= _write(f"{name}/{key}", values, *VARIABLES[key], store)
    for study, graph in by_study.items():
        if graph.names is None:
            continue
        key = named_by[study] = _key_of(graph.names)
        if _stored_names(graph.held.graph, key, store.nodes | arrays, store.lease.read) is None:
            arrays |= _write(f"{name}/{key}", graph.names, *NODE, store)
        if graph.origin and [graph.origin, key] not in origins:
            origins.append([graph.origin, key])

    used = {f"{name}/{key}" for key in (*named_by.values(), *(key for _, key in origins))}
    unused = {path for path in arrays if path.startswith(f"{name}/node_")} - used
    attributes |= {"named_by": json.dumps(named_by), "read_from": json.dumps(origins)}
    return {name: group_node(attributes)} | {path: arrays[path] for path in arrays if path not in unused}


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


def _group_of(graph: Graph) -> str:
    return GRAPH_GROUP + graph.digest


def _key_of(names: NDArray[Any]) -> str:
    """The name of their array."""
    return "node_" + sha256(json.dumps(names.tolist()).encode()).hexdigest()[:16]


def _file_names(origin: Origin) -> dict[str, str]:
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


def _columns(graph: HeldGraph) -> Columns:
    ends, weights, fields = graph.arrays
    return dict(zip(VARIABLES, (*ends.T, weights, fields), strict=True))


def _write(path: str, values: NDArray[Any], dim: str, long_name: str, store: Store) -> dict[str, Node]:
    array = Array.planned(
        path,
        store.nodes,
        dimension_names=(dim,),
        shape=values.shape,
        chunks=(min(max(len(values), 1), CHUNK),),
        dtype=str if values.dtype == object else values.dtype,
        compressed=True,
    )
    store.lease.write(array.encode(values))
    return {path: {**array.node, "attributes": {"long_name": long_name}}}


def _read(graph: Graph, key: str, nodes: Mapping[str, Node], fetch: Fetch) -> NDArray[Any]:
    array = Array.stored(f"{_group_of(graph)}/{key}", nodes)
    return array.read(fetch, whole=has_dotted_keys(array.node))


def _stored(graph: Graph, nodes: Mapping[str, Node], fetch: Fetch) -> HeldGraph | None:
    """The copy of a graph, if it is there and has its digest."""
    try:
        i, j, weights, fields = (_read(graph, key, nodes, fetch) for key in VARIABLES)
    except (KeyError, Damaged):
        return None
    found = GraphArrays(np.column_stack([i, j]), weights, fields)
    return hold(graph, found) if found.digest == graph.digest else None


def _stored_names(graph: Graph, key: str, nodes: Mapping[str, Node], fetch: Fetch) -> NDArray[Any] | None:
    """Likewise, one list of its nodes' names."""
    try:
        names = _read(graph, key, nodes, fetch)
    except (KeyError, Damaged):
        return None
    names = names if names.dtype.kind == "i" else names.astype(object)
    return names if _key_of(names) == key else None
