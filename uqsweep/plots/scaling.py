"""Figures of finite-size scaling. Each function draws the Dataset of `fss` on the caller's Axes.

Temperatures are shown as the study's grid gave them: as β, or as T.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from uqsweep.analysis.notation import with_error
from uqsweep.analysis.scaling.curves import BINDER, ORDERED_BINDER, disordered_binder
from uqsweep.errors import InputError
from uqsweep.models.base import Floats
from uqsweep.models.orders import UNIFORM
from uqsweep.plots import labels, style
from uqsweep.plots.charts import Chart
from uqsweep.plots.orders import TITLES

_POINTS: dict[str, Any] = {"fmt": "o", "color": style.BLUE, "capsize": 2, "elinewidth": 0.8}
_FIT: dict[str, Any] = {"color": style.VERMILION, "linewidth": 1.1, "label": "fit"}
_WINDOW: dict[str, Any] = {"color": style.SKY, "alpha": 0.18, "linewidth": 0, "zorder": 0}
_OF_M = {
    BINDER: "binder",
    "order_parameter": "abs_magnetization",
    "order_susceptibility": "abs_susceptibility",
}


def charts(result: xr.Dataset) -> Iterator[Chart]:
    figures: list[tuple[Callable[..., None], int]] = [
        (binder, 2),
        (crossings, 2),
        (peaks, 4),
        (exponents, 3),
        (collapse, 3),
    ]
    if "xi_over_size" in result:
        figures.append((correlation_length, 2))
    for draw, panels in figures:
        yield Chart(draw.__name__, partial(_titled, draw, result), panels)


def title(result: xr.Dataset) -> str:
    """The model, its parameters and its order."""
    fixed = [str(name) for name, each in result.coords.items() if not each.dims and each.dtype.kind == "f"]
    order = result["order"].item()
    return ",  ".join(
        [
            labels.model(result),
            *(labels.setting(result, name) for name in fixed),
            f"{TITLES.get(order, order)} order",
        ]
    )


def _titled(draw: Callable[..., None], result: xr.Dataset, *axes: Axes) -> None:
    draw(result, *axes)
    axes[0].figure.suptitle(title(result), fontsize="medium")


def _one_fit(result: xr.Dataset) -> xr.Dataset:
    """Without the blanks that the fits at other parameters leave."""
    if result["beta_c"].dims:
        raise InputError(f"this result has a fit for each {result['beta_c'].dims[0]}: pick one with .sel()")
    if result["beta_c"].isnull():
        raise InputError("there is no fit at these parameters: see the attribute `notes`")
    return result.dropna("size", subset=["beta"], how="all").dropna("crossing", subset=["smaller_size"])


def _size(result: xr.Dataset) -> str:
    return "N" if (result["size"] == result["n_spins"]).all() else "L"


def _symbol(result: xr.Dataset, name: str) -> str:
    return style.SYMBOLS[_OF_M.get(name, name) if result["order"] == UNIFORM else name]


def _label(result: xr.Dataset, name: str) -> str:
    return style.axis_label(_OF_M.get(name, name) if result["order"] == UNIFORM else name)


def _thermal(result: xr.Dataset, beta: Any) -> Any:
    return beta if result.attrs["axis"] == "beta" else 1 / beta


def _stated(result: xr.Dataset, name: str, symbol: str) -> str:
    value, error = result[name].item(), result[f"{name}_err"].item()
    return f"${symbol}$ = {with_error(value, error) if error else f'{value:.7g}, held'}"


def _curves(ax: Axes, result: xr.Dataset, x: xr.DataArray, name: str) -> None:
    """A line for each size, in a band of one standard error."""
    for index, colour in enumerate(style.colours(result.sizes["size"])):
        at, value, error = (each.values[index] for each in (x, result[name], result[f"{name}_err"]))
        label = f"${_size(result)} = {result['size'].values[index]}$"
        ax.plot(at, value, color=colour, linewidth=1.1, label=label)
        ax.fill_between(at, value - error, value + error, color=colour, alpha=0.3, linewidth=0)


def _thermal_curves(ax: Axes, result: xr.Dataset, name: str) -> None:
    _curves(ax, result, _thermal(result, result["beta"]), name)
    ax.set(xlabel=style.axis_label(result.attrs["axis"]), ylabel=_label(result, name))


def _limit(ax: Axes, result: xr.Dataset, name: str, symbol: str, *, vertical: bool = False) -> None:
    """An infinite-size estimate, as a line in its band."""
    value, error = result[name].item(), result[f"{name}_err"].item()
    line, band = (ax.axvline, ax.axvspan) if vertical else (ax.axhline, ax.axhspan)
    line(value, color=style.GREY, linestyle="--", linewidth=0.9, label=_stated(result, name, symbol))
    band(value - error, value + error, color=style.GREY, alpha=0.2, linewidth=0)


def _critical(ax: Axes, result: xr.Dataset, *, vertical: bool = False) -> None:
    axis = result.attrs["axis"]
    _limit(ax, result, f"{axis}_c", f"{style.SYMBOLS[axis]}_c", vertical=vertical)


def _powers(ax: Axes, result: xr.Dataset, sizes: Any, *, nu: bool, omega: bool) -> Callable[[Any], Floats]:
    """Make the x axis a power of the size, with infinite size at its left end. Returns x of a size."""
    L, logarithmic = _size(result), result.attrs["dimension"] == 4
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


def _points(ax: Axes, x: Floats, value: Any, error: Any, fitted: Any) -> None:
    """Those that are not `fitted` are open."""
    value, error, fitted = map(np.asarray, (value, error, fitted))
    ax.errorbar(x[fitted], value[fitted], error[fitted], **_POINTS)
    if not fitted.all():
        rest = ~fitted
        ax.errorbar(
            x[rest], value[rest], error[rest], markerfacecolor="white", label="not in the fit", **_POINTS
        )


def _fitted_pairs(result: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset, Floats]:
    """The fit at pairs of sizes in about the ratio of the data's, and each pair's geometric mean."""
    fit = result[[name for name in result.data_vars if "fitted" in result[name].dims]]
    ratio, sizes = np.median(result["larger_size"] / result["smaller_size"]), fit["fitted_size"].values
    apart = max(int(np.searchsorted(sizes, ratio * sizes[0])), 1)
    small, large = fit.isel(fitted=slice(-apart)), fit.isel(fitted=slice(apart, None))
    return small, large, np.sqrt(sizes[:-apart] * sizes[apart:])


def binder(result: xr.Dataset, whole: Axes, detail: Axes) -> None:
    """The Binder cumulants, and their crossings from close by."""
    result = _one_fit(result)
    beta, level = result["beta_c"].item(), result["binder_c"].item()
    for ax in (whole, detail):
        _thermal_curves(ax, result, BINDER)
    _critical(detail, result, vertical=True)
    _limit(detail, result, "binder_c", "U^*")
    height = 2 * max(np.nanmax(np.abs(result["binder_at_beta_c"].values - level)), 0.002)
    near = np.abs(result[BINDER].values - level) < height
    widths = [np.ptp(row[at]) for row, at in zip(result["beta"].values, near, strict=True) if at.sum() > 1]
    width = min(0.5 * np.median(widths), beta / 2) if widths else 1e-3 * beta
    left, right = np.sort(_thermal(result, beta + np.array([-width, width])))
    detail.set(xlim=(left, right), ylim=(level - height, level + height))
    whole.fill_between(
        [left, right], level - height, level + height, label="enlarged", **_WINDOW | {"alpha": 0.4}
    )
    detail.locator_params(axis="x", nbins=5)
    style.legend(whole)
    detail.legend(handles=detail.lines[-2:])


def crossings(result: xr.Dataset, left: Axes, right: Axes) -> None:
    """How the crossings approach the critical point, and the cumulants there their critical value."""
    result = _one_fit(result)
    axis, smallest = result.attrs["axis"], result["smallest_size"]
    sizes = np.sqrt(result["smaller_size"] * result["larger_size"])
    x = _powers(left, result, sizes, nu=True, omega=True)
    places, errors = result[f"crossing_{axis}"], result[f"crossing_{axis}_err"]
    _points(left, x(sizes), places, errors, result["smaller_size"] >= smallest)
    small, large, between = _fitted_pairs(result)
    gap = large - small
    left.plot(
        x(between),
        _thermal(result, result["beta_c"] - gap["fitted_binder"] / gap["fitted_matched_slope"]),
        **_FIT,
    )
    left.set_ylabel(f"${style.SYMBOLS[axis]}$ where successive sizes cross")
    _critical(left, result)

    x = _powers(right, result, result["size"], nu=False, omega=True)
    fitted = result["used"] & (result["size"] >= smallest)
    _points(right, x(result["size"]), result["binder_at_beta_c"], result["binder_at_beta_c_err"], fitted)
    right.plot(x(result["fitted_size"]), result["fitted_binder"], **_FIT)
    right.set_ylabel(f"Binder cumulant at ${style.SYMBOLS[axis]}_c$")
    _limit(right, result, "binder_c", "U^*")
    style.legend(left, title=_stated(result, "omega", r"\omega"))
    style.legend(right)


def correlation_length(result: xr.Dataset, curves: Axes, places: Axes) -> None:
    """ξ/L through its simulated points, and where successive sizes cross, beside the Binder fit's answer."""
    result = _one_fit(result).dropna("xi_crossing", subset=["xi_smaller_size"])
    axis = result.attrs["axis"]
    _curves(curves, result, _thermal(result, result["xi_beta"]), "xi_over_size")
    simulated = _thermal(result, result["xi_simulated_beta"]).values
    for at, values, line in zip(
        simulated, result["xi_over_size"].values, curves.lines[-len(simulated) :], strict=True
    ):
        curves.plot(at, values, "o", color=line.get_color(), markersize=3)
    curves.set(xlabel=style.axis_label(axis), ylabel=r"correlation length $\xi/L$")
    sizes = np.sqrt(result["xi_smaller_size"] * result["xi_larger_size"])
    x = _powers(places, result, sizes, nu=True, omega=True)
    places.errorbar(x(sizes), result[f"xi_crossing_{axis}"], result[f"xi_crossing_{axis}_err"], **_POINTS)
    places.set_ylabel(rf"${style.SYMBOLS[axis]}$ where $\xi/L$ of successive sizes cross")
    _critical(places, result)
    style.legend(curves)
    style.legend(places, title="from the Binder cumulants")


def peaks(result: xr.Dataset, susceptibility: Axes, heat: Axes, places: Axes, heights: Axes) -> None:
    """The peaks of the susceptibility and the specific heat, and how they move and grow."""
    result = _one_fit(result)
    axis, x = result.attrs["axis"], _powers(places, result, result["size"], nu=True, omega=False)
    both = (
        (susceptibility, "order_susceptibility", "susceptibility"),
        (heat, "specific_heat", "specific_heat"),
    )
    for (ax, name, short), colour, marker in zip(both, style.COLOURS, style.MARKERS, strict=False):
        place, top = result[f"{short}_peak_{axis}"], result[f"{short}_peak"]
        _thermal_curves(ax, result, name)
        ax.plot(place, top, marker, color=style.BLACK, markersize=3)
        points: dict[str, Any] = dict(_POINTS, fmt=marker, color=colour, label=f"${_symbol(result, name)}$")
        places.errorbar(x(result["size"]), place, result[f"{short}_peak_{axis}_err"], **points)
        heights.errorbar(result["size"], top, result[f"{short}_peak_err"], **points)
    susceptibility.set_yscale("log")
    _critical(places, result)
    places.set_ylabel(f"${style.SYMBOLS[axis]}$ of the peak")
    _size_axis(heights, result)
    heights.set_ylabel("height of the peak")
    if np.isfinite(result["susceptibility_peak"]).any() or np.isfinite(result["specific_heat_peak"]).any():
        heights.set_yscale("log")
    for ax in (heat, places, heights):
        style.legend(ax)


def _size_axis(ax: Axes, result: xr.Dataset) -> None:
    sizes = result["size"].values
    ax.set(xlabel=f"size ${_size(result)}$", xscale="log", xlim=(sizes[0] / 1.2, sizes[-1] * 1.2))
    ticks = sizes[:: -(-len(sizes) // 8)]
    ax.set_xticks(ticks, [str(size) for size in ticks])
    ax.set_xticks([], minor=True)


def exponents(result: xr.Dataset, first: Axes, second: Axes, third: Axes) -> None:
    """The exponents that successive sizes give, as they approach their limits."""
    result = _one_fit(result)
    used, (small, large, between) = result.isel(size=result["used"].values), _fitted_pairs(result)
    sizes, dimension = used["size"].values, result.attrs["dimension"]
    steps, means = np.diff(np.log(sizes)), np.sqrt(sizes[1:] * sizes[:-1])

    def local(name: str) -> tuple[Floats, Floats, Floats]:
        """The power of the size, its error, and what the fit makes of it."""
        relative = used[f"{name}_err"].values / used[name].values
        rise, run = (
            np.log(large[each].values / small[each].values) for each in (f"fitted_{name}", "fitted_size")
        )
        return (
            np.diff(np.log(used[name].values)) / steps,
            np.hypot(relative[1:], relative[:-1]) / steps,
            rise / run,
        )

    (slope, slope_err, slope_fit), (gamma, gamma_err, gamma_fit) = (
        local("matched_slope"),
        local("matched_square"),
    )
    for ax, name, symbol, value, error, fit in (
        (first, "nu", r"\nu", 1 / slope, slope_err / slope**2, 1 / slope_fit),
        (second, "gamma_over_nu", r"\gamma/\nu", gamma, gamma_err, gamma_fit),
        (
            third,
            "beta_over_nu",
            r"\beta/\nu",
            (dimension - gamma) / 2,
            gamma_err / 2,
            (dimension - gamma_fit) / 2,
        ),
    ):
        x = _powers(ax, result, means, nu=False, omega=True)
        _points(ax, x(means), value, error, sizes[:-1] >= result["smallest_size"].item())
        ax.plot(x(between), fit, **_FIT)
        ax.set_ylabel(f"${symbol}$ from successive sizes")
        _limit(ax, result, name, symbol)
        style.legend(ax)


def collapse(result: xr.Dataset, first: Axes, second: Axes, third: Axes) -> None:
    """The scaling functions, on which all sizes should fall. Their gap is judged in the shaded window."""
    result = _one_fit(result)
    L, largest = _size(result), result.isel(size=np.flatnonzero(result["used"].values)[-1])
    least, most = (
        disordered_binder(result["order"].item()) + 0.05,
        ORDERED_BINDER - 0.007,
    )  # just short of both
    rising = (largest[BINDER] > least) & (largest[BINDER] < most)
    widest = np.abs(largest["scaled_beta"].values[rising]).max()
    shown = result.where(abs(result["scaled_beta"]) <= 1.1 * widest)
    in_beta = result.attrs["axis"] == "beta"
    distance, sign = (r"\beta/\beta_c - 1", 1) if in_beta else ("1 - T_c/T", -1)
    order, susceptibility = _symbol(result, "order_parameter"), _symbol(result, "order_susceptibility")
    for ax, name, label in (
        (first, "binder", _symbol(result, BINDER)),
        (second, "abs_magnetization", rf"{order}\, {L}^{{\beta/\nu}}"),
        (
            third,
            "abs_susceptibility",
            rf"{susceptibility}\, {L}^{{-\gamma/\nu}}" + (r" / \beta" if in_beta else r"\, T"),
        ),
    ):
        _curves(ax, shown, sign * shown["scaled_beta"], f"scaled_{name}")
        ax.set(xlabel=rf"$({distance})\, {L}^{{1/\nu}}$", ylabel=f"${label}$")
        judged = result.sel(collapsed=name)
        if np.isfinite(spread := judged["collapse_spread"].item()):
            ax.axvspan(sign * judged["collapse_from"].item(), sign * judged["collapse_to"].item(), **_WINDOW)
            ax.set_title(f"where shaded, successive sizes differ by {100 * spread:.2g}%")
    style.legend(third)
