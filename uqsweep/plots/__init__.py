"""Figures of stored results."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from uqsweep.analysis.selection import Selection
from uqsweep.analysis.sources import Origin, Results
from uqsweep.analysis.view import View
from uqsweep.plots.charts import Chart, Request, file_name, save

# For each kind of study, the function in this package that takes a Request and yields its Charts.
KINDS = {
    "bounds": "bands:charts",
    "robustness": "bands:charts",
    "exact": "observables:charts",
    "simulate": "observables:charts",
    "dynamics": "dynamics:charts",
}


def default_directory(results: Results) -> Path:
    return Path("figures", file_name(results.stem))


def charts(request: Request) -> Iterator[Chart]:
    return resolve_name(f"{__name__}.{KINDS[request.view.kind]}")(request)


def plot(
    store: Origin,
    study: str,
    *words: str,
    x: str | None = None,
    vars: Sequence[str] = (),
    out: str | os.PathLike[str] | None = None,
    format: str = "png",
    **picks: Any,
) -> list[Path]:
    """Write a study's figures, and return their paths."""
    results = Results(store)
    view = View.of(results.study(study), Selection.parse(words, picks))
    request = Request(view, x, tuple(view.variables(vars)) if vars else ())
    return save(charts(request), out or default_directory(results), prefix=study, format=format)
