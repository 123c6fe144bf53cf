"""What the figures of finite-size scaling are made of."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from uqsweep.analysis.notation import with_error
from uqsweep.errors import InputError
from uqsweep.models.base import Floats
from uqsweep.models.orders import OVERLAP, UNIFORM
from uqsweep.models.parameters import DISORDER
from uqsweep.plots import style
from uqsweep.scaling.curves import BINDER

POINTS: dict[str, Any] = {"fmt": "o", "color": style.BLUE, "capsize": 2, "elinewidth": 0.8}
_OF_M = {
    BINDER: "binder",
    "order_parameter": "abs_magnetization",
    "order_susceptibility": "abs_susceptibility",
}


def one_fit(result: xr.Dataset) -> xr.Dataset:
    """Without the blanks that the fits at other parameters leave."""
    if result["beta_c"].dims:
        raise InputError(f"this result has a fit for each {result['beta_c'].dims[0]}: pick one with .sel()")
    if result["beta_c"].isnull():
        raise InputError("there is no fit at these parameters: see the attribute `notes`")
    return result.dropna("size", subset=["beta"], how="all").dropna("crossing", subset=["smaller_size"])


def size_symbol(result: xr.Dataset) -> str:
    return "N" if (result["size"] == result["n_spins"]).all() else "L"


def symbol_of(result: xr.Dataset, name: str) -> str:
    return style.SYMBOLS[_OF_M.get(name, name) if result["order"] == UNIFORM else name]


def _label(result: xr.Dataset, name: str) -> str:
    return style.axis_label(_OF_M.get(name, name) if result["order"] == UNIFORM else name)


def as_in_grid(result: xr.Dataset, beta: Any) -> Any:
    return beta if result.attrs["axis"] == "beta" else 1 / beta


def stated(result: xr.Dataset, name: str, symbol: str) -> str:
    value, error = result[name].item(), result[f"{name}_err"].item()
    return f"${symbol}$ = {with_error(value, error) if error else f'{value:.7g}, held'}"


def draw_curves(ax: Axes, result: xr.Dataset, x: xr.DataArray, name: str) -> None:
    """A line for each size, in a band of one standard error."""
    for index, colour in enumerate(style.colours(result.sizes["size"])):
        at, value, error = (each.values[index] for each in (x, result[name], result[f"{name}_err"]))
        label = f"${size_symbol(result)} = {result['size'].values[index]}$"
        ax.plot(at, value, color=colour, linewidth=1.1, label=label)
        ax.fill_between(at, value - error, value + error, color=colour, alpha=0.3, linewidth=0)


def draw_thermal_curves(ax: Axes, result: xr.Dataset, name: str) -> None:
    draw_curves(ax, result, as_in_grid(result, result["beta"]), name)
    ax.set(xlabel=style.axis_label(result.attrs["axis"]), ylabel=_label(result, name))
    if result.attrs["axis"] == "temperature" and ax.get_xlim()[1] > (hottest := 2 / result["beta_c"].item()):
        ax.set_xlim(1 / result["beta"].max().item(), hottest)  # small sizes reach far beyond


def draw_limit(ax: Axes, result: xr.Dataset, name: str, symbol: str, *, vertical: bool = False) -> None:
    """An infinite-size estimate, as a line in its band."""
    value, error = result[name].item(), result[f"{name}_err"].item()
    line, band = (ax.axvline, ax.axvspan) if vertical else (ax.axhline, ax.axhspan)
    line(value, color=style.GREY, linestyle="--", linewidth=0.9, label=stated(result, name, symbol))
    band(value - error, value + error, color=style.GREY, alpha=0.2, linewidth=0)


def draw_critical_point(ax: Axes, result: xr.Dataset, *, vertical: bool = False) -> None:
    axis = result.attrs["axis"]
    draw_limit(ax, result, f"{axis}_c", f"{style.SYMBOLS[axis]}_c", vertical=vertical)


def power_axis(ax: Axes, result: xr.Dataset, sizes: Any, *, nu: bool, omega: bool) -> Callable[[Any], Floats]:
    """Make the x axis a power of the size, with infinite size at its left end. Returns x of a size."""
    is_averaged = result["order"] == OVERLAP or any(result.coords.get(name, 0) for name in DISORDER)
    L, logarithmic = size_symbol(result), result.attrs["dimension"] == 4 and not is_averaged
    power, correction = nu / result["nu"].item(), omega * result["omega"].item()

    def x(size: Any) -> Floats:
        size = np.asarray(size, float)
        return size**-power * (np.log(size) if logarithmic else size) ** -correction

    label = f"{L}^{{" + r"-1/\nu" * nu + r"-\omega" * omega + "}"
    if logarithmic:
        label = rf"{L}^{{-1/\nu}}" * nu + rf"(\ln {L})^{{-\omega}}" * omega
    ax.set(xlabel=f"${label}$", xlim=(0, 1.08 * x(sizes).max()))
    ax.locator_params(axis="x", nbins=5)
    return x


def draw_points(ax: Axes, x: Floats, value: Any, error: Any, fitted: Any) -> None:
    """Those that are not `fitted` are open."""
    value, error, fitted = map(np.asarray, (value, error, fitted))
    ax.errorbar(x[fitted], value[fitted], error[fitted], **POINTS)
    if not fitted.all():
        rest = ~fitted
        ax.errorbar(
            x[rest], value[rest], error[rest], markerfacecolor="white", label="not in the fit", **POINTS
        )


def fitted_pairs(result: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset, Floats]:
    """The fit at pairs of sizes in about the ratio of the data's, and each pair's geometric mean."""
    fit = result[[name for name in result.data_vars if "fitted" in result[name].dims]]
    ratio, sizes = np.median(result["larger_size"] / result["smaller_size"]), fit["fitted_size"].values
    apart = max(int(np.searchsorted(sizes, ratio * sizes[0])), 1)
    small, large = fit.isel(fitted=slice(-apart)), fit.isel(fitted=slice(apart, None))
    return small, large, np.sqrt(sizes[:-apart] * sizes[apart:])
