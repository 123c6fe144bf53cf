"""Selected points of a study, for Python."""

from collections.abc import Sequence
from typing import Any, overload

import xarray as xr

from uqsweep.analysis.description import describe
from uqsweep.analysis.results import Origin, Results
from uqsweep.analysis.subsets import load, select, trimmed, without_gaps


@overload
def query(store: Origin) -> dict[str, Any]: ...  # type: ignore[overload-overlap]
@overload
def query(
    store: Origin,
    study: str | None = None,
    *words: str,
    where: str | Sequence[str] = (),
    vars: str | Sequence[str] | None = None,
    **picks: Any,
) -> xr.Dataset: ...
def query(
    store: Origin,
    study: str | None = None,
    *words: str,
    where: str | Sequence[str] = (),
    vars: str | Sequence[str] | None = None,
    **picks: Any,
) -> xr.Dataset | dict[str, Any]:
    """Read the selected points of a study into memory, or with no study describe the store.

    Parameters
    ----------
    store : str, path, Dataset or DataTree
        A store's directory, zip file or URL, or results that uqsweep returned.
    study : str, optional
        Its name in the workflow. The only study needs none, once anything is selected.
    *words : str
        The selection as on the command line, such as "size=16,32", "h=0:0.2" or "converged".
    where : str or list of str
        Conditions that each point must meet, such as "upper - lower < 0.1". They are never executed.
    vars : str or list of str, optional
        Only these variables, with their errors and `converged`. By default all but those of single samples.
    **picks
        A value, a list or a slice of any coordinate or variable: ``beta=0.44, h=slice(0, 0.2)``. A slice
        includes both ends, and a single value drops its dimension.

    Returns
    -------
    xarray.Dataset or dict
        Up to 2.1 GB. Numbers are NaN at a point that has no values or fails a condition; `status` and
        `selected` say which. A description has the title, and each study's progress, axes and variables.

    Examples
    --------
    >>> chain = uqsweep.exact("ising_1d", beta=[0.5, 1.0, 2.0], h=[0, 0.1])
    >>> uqsweep.query(chain, h=0, where="energy < -0.5").beta.values.tolist()
    [1.0, 2.0]
    """
    results = Results(store)
    study, selection = results.parse(study, words, picks | {"where": where})
    if study is None and not selection.names and not vars:
        return describe(results)
    data = select(results.study(study), selection)
    if not vars and not any("sample" in data[name].dims for name in selection.names):
        data = data.drop_dims("sample", errors="ignore")
    single = {data[name].dims for name in selection.picks if selection.is_single(name)}
    dropped = [dim for dim, length in data.sizes.items() if (dim,) in single and length == 1]
    data = without_gaps(load(trimmed(data), vars))
    return data.squeeze([dim for dim in dropped if data.sizes[dim] == 1])
