"""One study computed in this process, with no cluster and no store."""

import json
import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from uqsweep.errors import InputError
from uqsweep.execution.summary import Summary
from uqsweep.execution.tasks import compute_points, reason, stacked
from uqsweep.store.blocks import STATUS, Block, Computed, attributes_of
from uqsweep.store.layout import CHUNK_VALUES
from uqsweep.studies.base import Record, RecordStudy, Study, follow
from uqsweep.workflow.definition import Definition, Section
from uqsweep.workflow.grid import Box, Grid, overlap, point_of, points_at

if TYPE_CHECKING:
    import xarray as xr

MAX_POINTS = 5 * 10**7


def compute(definition: Definition) -> "xr.Dataset":
    """The dataset that a store would hold. Its attribute `remarks` has what a run's summary would say.

    As with a store's, its encoding has a function that gives the records that reweighting needs.
    """
    import xarray as xr

    grid = Grid([definition])
    if (size := math.prod(grid.shape)) > MAX_POINTS:
        raise InputError(f"{size:.3g} points are past the limit of {MAX_POINTS:.0e} in memory; use run()")
    whole, summary = Block(grid.axes, grid.inner_axes, grid.variables), Summary()
    records: dict[str, Record] = {}
    with threadpool_limits(1):
        for section in grid.sections:
            for box in _slabs(section):
                block = Block(box, grid.inner_axes, grid.variables)
                for computed in _results(section.study, box, np.arange(block.status.size), records):
                    summary.accept(section.study, block, computed)
                places, _ = overlap(grid.axes, box)  # type: ignore[misc]
                whole.status[places] = block.status
                for name, values in block.values.items():
                    whole.array(name)[places] = values
    summary.warn()

    data: dict[str, Any] = {"status": (tuple(grid.axes), whole.status, attributes_of(STATUS), {})}
    for name, variable in grid.variables.items():
        values, attributes, encoding = whole.array(name), attributes_of(variable), {}
        if "_FillValue" in attributes:  # masked, as xarray reads it from a store
            encoding = {"dtype": values.dtype, "_FillValue": attributes.pop("_FillValue")}
            values = np.where(values == encoding["_FillValue"], np.nan, values)
        data[name] = (*grid.axes, *variable.inner), values, attributes, encoding
    dataset = xr.Dataset(
        data,
        {
            name: (dims, values, grid.coordinate_attributes(name))
            for name, (_, dims, values) in grid.coordinates.items()
        },
        {
            "kind": definition.table["kind"],
            "definitions": json.dumps([definition.table]),
            "remarks": "\n".join([*definition.remarks, *summary.remark_lines(), *summary.failure_lines()]),
        },
    )
    dataset.encoding["records"] = partial(
        list,
        [
            each
            for each in records.values()
            if any(name.startswith(("histogram.nodes", "shifts")) for name in each)
        ],
    )
    return dataset


def _slabs(section: Section) -> list[Box]:
    """A section, cut across its longest axis into parts that take little memory to compute."""
    dim, axis = max(section.axes.items(), key=lambda item: len(item[1]))
    count = min(len(axis), math.ceil(section.n_points / CHUNK_VALUES))
    return [{**section.axes, dim: part} for part in np.array_split(axis, count)]


def _results(
    study: Study, box: Box, indices: NDArray[np.intp], records: dict[str, Record]
) -> Iterator[Computed]:
    if not isinstance(study, RecordStudy):
        yield from compute_points(study, box, indices)
        return
    points, ended = points_at(box, indices), {}
    for row, index in enumerate(indices.tolist()):
        try:
            ended[index] = follow(study.recipe(point_of(points, row)), records)
        except Exception as error:
            yield Computed(np.array([index]), failure=reason(error))
    if ended:
        yield stacked(study, ended)
