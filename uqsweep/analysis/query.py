"""Selected points of a study, for Python."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

from uqsweep.analysis.description import describe
from uqsweep.analysis.selection import Selection
from uqsweep.analysis.sources import Origin, Results
from uqsweep.analysis.view import View

if TYPE_CHECKING:
    import xarray as xr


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
) -> "xr.Dataset": ...
def query(
    store: Origin,
    study: str | None = None,
    *words: str,
    where: str | Sequence[str] = (),
    vars: str | Sequence[str] | None = None,
    **picks: Any,
) -> "xr.Dataset | dict[str, Any]":
    """The selected points of a study, in memory. With no study, a description of the store.

    `query(store, "monte_carlo", beta=0.44, h=slice(0, 0.2), size=[16, 32], where="converged")`. The words
    of the command line work too. As with `.sel`, a single value drops its dimension. A point that is not
    done, or fails a condition, is NaN; `status` and `selected` say which.
    """
    results = Results(store)
    study, words = results.split(study, words)
    selection = Selection.parse(words, picks | {"where": where})
    if study is None and not selection.names and not vars:
        return describe(results)
    view = View.of(results.study(study), selection)
    data = view.narrowed().load(vars)
    single = [view.fields[name].dims for name in selection.picks if selection.is_single(name)]
    return data.squeeze(
        [dim for dim in view.indices if (dim,) in single and view.sizes[dim] == data.sizes[dim] == 1]
    )
