"""A model's `graph` as a study holds it: the handle alone, which `workflow.graphs` has put in its place."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from uqsweep.errors import InputError
from uqsweep.models.graphs import Graph


def as_handle(typed: Any) -> Graph:
    if isinstance(typed, Mapping) and typed.keys() == set(Graph._fields):
        return Graph(**typed)
    if not isinstance(typed, Graph):
        raise InputError("give a file with rows i, j[, w], or in Python a networkx graph or a matrix")
    return typed


GraphSetting = Annotated[Graph, PlainValidator(as_handle), PlainSerializer(Graph._asdict)]
