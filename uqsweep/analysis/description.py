"""What a store holds."""

from typing import Any

import numpy as np

from uqsweep.analysis.selection import Selection
from uqsweep.analysis.sources import Results, Source
from uqsweep.analysis.view import View
from uqsweep.sweep.format import STATUS_NAMES

MAX_LISTED = 12


def describe(results: Results) -> dict[str, Any]:
    """The title, and each study's kind, progress, axes, fixed labels and variables."""
    studies = {name: _study(source) for name, source in results.studies.items()}
    return {"title": results.attrs.get("title", ""), "studies": studies}


def _study(source: Source) -> dict[str, Any]:
    view = View.of(source, Selection())
    counts = np.zeros(len(STATUS_NAMES), int)
    for _, part in view.chunks():
        status = source.read((), part.indices)["status"]
        counts += [np.count_nonzero(status == code) for code in range(len(counts))]
    axes = {}
    for dim, values in source.labels(view.indices).items():
        first, last = values[[0, -1]].tolist()
        listed = {"values": values.tolist()} if len(values) <= MAX_LISTED or dim == "pair" else {}
        axes[dim] = {"count": len(values), "first": first, "last": last, **listed}
    fixed = [name for name, each in source.coords.items() if set(each.dims) <= {"pair"} and name != "pair"]
    return {
        "kind": view.kind,
        **dict(zip(STATUS_NAMES, counts.tolist(), strict=True)),
        "axes": axes,
        "labels": {name: values.tolist() for name, values in source.labels(fixed).items()},
        "variables": {name: view.fields[name].attrs.get("long_name", "") for name in view.variables()},
    }
