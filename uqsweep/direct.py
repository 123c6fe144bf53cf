"""Studies as plain functions: no cluster, no store, and the values that a run would give.

The keywords are the keys of a study's table. Each is None unless given, so that its default and its checks
are declared only in the study.
"""

from __future__ import annotations  # so that help() shows the short names of types

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, ParamSpec

from numpy.typing import ArrayLike

from uqsweep.errors import InputError, unknown
from uqsweep.execution.in_memory import compute
from uqsweep.models.parameters import FURTHER_PARAMETERS
from uqsweep.workflow.definition import define
from uqsweep.workflow.documents import plain
from uqsweep.workflow.graphs import GraphReader
from uqsweep.workflow.model_tables import with_model_table

if TYPE_CHECKING:
    import xarray as xr

Table = Mapping[Any, Any]
AxisLike = ArrayLike | Table | Sequence[Any]  # a list may mix numbers and ranges
P = ParamSpec("P")


def _suggesting_keywords(function: Callable[P, xr.Dataset]) -> Callable[P, xr.Dataset]:
    """Answer a misspelt keyword, such as T or sweps, as a workflow's key is answered."""
    named = inspect.signature(function).parameters

    @functools.wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> xr.Dataset:
        # With `couplings`, the study knows which keywords its model has.
        for keyword in () if "couplings" in named else keywords:
            if keyword in FURTHER_PARAMETERS:
                raise InputError("bounds are computed only for models with the one coupling J", keyword)
            if keyword not in named:
                raise InputError(unknown("keyword", keyword, named))
        return function(*arguments, **keywords)

    return checked


@_suggesting_keywords
def bounds(
    baseline: str | Table,
    alternative: str | Table,
    *,
    beta: AxisLike | None = None,
    temperature: AxisLike | None = None,
    h: AxisLike | None = None,
    J: AxisLike | None = None,
    size: AxisLike | None = None,
    observable: str | None = None,
    phase: Literal["+", "-"] | None = None,
    inequalities: str | Sequence[str] | None = None,
    renyi_order: float | None = None,
    method: Literal["exact", "sampled"] | None = None,
    precision: float | None = None,
    confidence: float | None = None,
    max_sweeps: float | None = None,
    force_sampling: bool | None = None,
    seed: int | None = None,
    by_size: Table | None = None,
) -> xr.Dataset:
    """Bound the mean of an observable in one model, from another model and their relative entropy.

    Parameters
    ----------
    baseline, alternative : str or dict
        A model's name, or a table that also changes its phase or parameters, such as
        ``{"model": "ising_1d", "beta": {"scale": 1.6}}``.
    beta, temperature : axis
        One of the two. An axis is a number, an array, or a range such as
        ``{"start": 0, "stop": 1, "num": 11}``. One given as a number is no dimension of the result.
    h : axis, default 0
        The external field.
    J : axis, default 1
        The coupling, which is positive for a ferromagnet.
    size : axis, optional
        The side L if either model has a dimension, else the number of spins. Without it, infinite volume.
    observable : str, default "magnetization"
        Or "bond", or a statistic of your own model.
    phase : {"+", "-"}, optional
        The phase at h = 0 of each side that names none; "+" unless given.
    inequalities : str or list of str, optional
        Other inequalities to compare with, such as "triple_norm" or "pinsker". For the exact method.
    renyi_order : float, default 0.5
        The order of the generalized Pinsker inequality.
    method : {"exact", "sampled"}, default "exact"
        "sampled" simulates sizes that have no exact solution. The next five settings serve it.
    precision : float, default 0.001
        The standard error to reach in the bounds and the means.
    confidence : float, default 0.99
        The probability that `conservative_lower` and `conservative_upper` hold the exact band.
    max_sweeps : int, optional
        A cap on each simulation, per replica. Without it, about a minute of work.
    force_sampling : bool, default False
        Simulate interacting models even where they can be solved.
    seed : int, default 0
        With a point's own parameters, it fixes the random numbers.
    by_size : dict, optional
        Axes, `precision` or `max_sweeps` for single sizes, as in ``{64: {"beta": [0.43, 0.44]}}``.

    Returns
    -------
    xarray.Dataset
        `lower` and `upper`, which enclose `alternative_mean`, with `baseline_mean`,
        `relative_entropy_rate` and more. Each variable has its definition as an attribute.

    Examples
    --------
    >>> band = uqsweep.bounds("mean_field_1d", "ising_1d", beta=[0.5, 1.0], h=0.1)
    >>> bool((band.lower <= band.alternative_mean).all() and (band.alternative_mean <= band.upper).all())
    True
    """
    table = dict(locals())
    pair = {key: table.pop(key) for key in ("baseline", "alternative", "phase")}
    try:
        dataset = _study("bounds", table | {"pairs": {"pair": pair}})
    except InputError as error:  # the caller knows of no pair
        key = error.key.removeprefix("pairs.pair").lstrip(".")
        raise InputError(error.reason.removesuffix(" (pair pair)"), key) from None
    return dataset.squeeze("pair").drop_vars("pair")


@_suggesting_keywords
def robustness(
    model: str | Table,
    *,
    budget: AxisLike | None = None,
    within: Mapping[str, float] | None = None,
    beta: AxisLike | None = None,
    temperature: AxisLike | None = None,
    h: AxisLike | None = None,
    J: AxisLike | None = None,
    size: AxisLike | None = None,
    observable: str | None = None,
    phase: Literal["+", "-"] | None = None,
    method: Literal["exact", "sampled"] | None = None,
    precision: float | None = None,
    confidence: float | None = None,
    max_sweeps: float | None = None,
    force_sampling: bool | None = None,
    seed: int | None = None,
    by_size: Table | None = None,
) -> xr.Dataset:
    """Bound the mean of an observable in every model near this one.

    Parameters
    ----------
    model : str or dict
        A model's name, or a table as in `bounds`.
    budget : axis, optional
        Cover every model, of any form, with a relative entropy per site up to this.
    within : dict, optional
        In place of `budget`, a relative uncertainty in beta, h or J: ``{"J": 0.1}`` is any J within 10%.
    beta, temperature, h, J, size : axis
        As in `bounds`. Give `beta` or `temperature`.
    observable, phase, method, precision, confidence, max_sweeps, force_sampling, seed, by_size : optional
        As in `bounds`.

    Returns
    -------
    xarray.Dataset
        The variables of `bounds`, without the alternative's.

    Examples
    --------
    >>> band = uqsweep.robustness("ising_1d", beta=1, h=0.1, within={"J": 0.1})
    >>> print(f"{band.lower:.2f} < {band.baseline_mean:.2f} < {band.upper:.2f}")
    0.45 < 0.59 < 0.73
    """
    return _study("robustness", locals())


@_suggesting_keywords
def exact(
    model: str | Table,
    *,
    beta: AxisLike | None = None,
    temperature: AxisLike | None = None,
    h: AxisLike | None = None,
    J: AxisLike | None = None,
    J2: AxisLike | None = None,
    J3: AxisLike | None = None,
    anisotropy: AxisLike | None = None,
    order: str | None = None,
    measure: str | Sequence[str] | None = None,
    size: AxisLike | None = None,
    phase: Literal["+", "-"] | None = None,
    seed: int | None = None,
    by_size: Table | None = None,
    **couplings: AxisLike,
) -> xr.Dataset:
    """Compute the exact thermodynamics of a model.

    Parameters
    ----------
    model : str or dict
        A model's name, such as "ising_2d", "curie_weiss" or "module:Class", or a table as in `simulate`,
        which may also change the model's phase or parameters, as in `bounds`.
    beta, temperature : axis
        One of the two. An axis is a number, an array, or a range such as
        ``{"start": 0, "stop": 1, "num": 11}``. One given as a number is no dimension of the result.
    h : axis, default 0
        The external field.
    J : axis, default 1
        The coupling, which is positive for a ferromagnet.
    J2, J3, anisotropy, order, **couplings : optional
        As in `simulate`.
    size : axis, optional
        The side L if the model has a dimension, else the number of spins. Without it, infinite volume.
    measure : str or list of str, optional
        "correlation_length", for the periodic chain and square lattice past 36 spins. Others always have it.
    phase : {"+", "-"}, optional
        The pure phase at h = 0; "+" unless given.
    seed : int, default 0
        Has no effect on exact values.
    by_size : dict, optional
        Axes for single sizes, as in ``{8: {"beta": [0.43, 0.44]}}``.

    Returns
    -------
    xarray.Dataset
        `pressure`, `magnetization`, `energy`, `susceptibility`, `specific_heat` and more. Each variable has
        its definition as an attribute.

    Examples
    --------
    >>> uqsweep.exact("ising_2d", temperature=[2.0, 2.5]).magnetization.values.round(4).tolist()
    [0.9113, 0.0]
    """
    return _study("exact", _flat(locals()))


@_suggesting_keywords
def simulate(
    model: str | Table,
    *,
    size: AxisLike | None = None,
    beta: AxisLike | None = None,
    temperature: AxisLike | None = None,
    h: AxisLike | None = None,
    J: AxisLike | None = None,
    J2: AxisLike | None = None,
    J3: AxisLike | None = None,
    anisotropy: AxisLike | None = None,
    order: str | None = None,
    measure: str | Sequence[str] | None = None,
    algorithm: Literal["metropolis", "wolff"] | None = None,
    replicas: int | None = None,
    sweeps: float | None = None,
    burn_in: float | None = None,
    precision: Mapping[str, float] | None = None,
    max_sweeps: float | None = None,
    seed: int | None = None,
    by_size: Table | None = None,
    **couplings: AxisLike,
) -> xr.Dataset:
    """Estimate the thermodynamics of a finite system by Monte Carlo, with standard errors.

    Parameters
    ----------
    model : str or dict
        "ising_1d", "ising_2d", "ising_3d", "curie_weiss", or a table such as
        ``{"model": "ising", "lattice": "triangular", "boundary": "free", "aspect": [1, 2]}``. Its `lattice`
        may be a unit cell: a table of `vectors`, `sites` and `bonds`. In place of a lattice it may have a
        `graph`, with `fields`. These five keys may also be given as keywords.
    size : axis
        The side L in cells, or the number of spins for "curie_weiss". A graph takes none. An axis is a
        number, an array, or a range such as ``{"start": 8, "stop": 32, "step": 8}``. One given as a number is
        no dimension of the result.
    beta, temperature : axis
        One of the two.
    h : axis, default 0
        The external field.
    J : axis, default 1
        The coupling, which is positive for a ferromagnet.
    J2, J3 : axis, default 0
        The couplings of second and third neighbours.
    anisotropy : axis, default 1
        The weight of the nearest-neighbour bonds that leave their cell along the last lattice vector.
    order : {"uniform", "neel", "stripe", "three_sublattice"}, optional
        The order parameter. By default "neel" where J < 0 on a bipartite lattice, and else "uniform".
    measure : str or list of str, optional
        Any of "correlation_length", "correlation" and "distribution", beside the usual variables.
    algorithm : {"metropolis", "wolff"}, default "metropolis"
        Single flips, or clusters, which are faster near a critical point.
    replicas : int, default 64
        Independent chains, which start from different states.
    sweeps, burn_in : int, optional
        Sweeps to measure and to discard, per replica. Without them, each point finds its own.
    precision : dict, optional
        Standard errors to reach, by variable, as in ``{"energy": 1e-4}``. Not together with `sweeps`.
    max_sweeps : int, optional
        A cap on burn-in and measurement together. Without it, about a minute, or an hour with `precision`.
    seed : int, default 0
        With a point's own parameters, it fixes the random numbers.
    by_size : dict, optional
        Axes, replicas and lengths for single sizes, as in ``{64: {"replicas": 16}}``.
    **couplings : axis, optional
        Those of a unit cell's own classes of bonds, by name. Each is 0 unless given.

    Returns
    -------
    xarray.Dataset
        `abs_magnetization`, `energy`, `susceptibility`, `specific_heat`, `binder` and more, each with its
        standard error `<name>_err`. Trust an error only where `converged` is true.

    Examples
    --------
    >>> run = uqsweep.simulate("ising_2d", size=8, beta=0.4, seed=7)
    >>> truth = uqsweep.exact("ising_2d", size=8, beta=0.4)
    >>> bool(run.converged and abs(run.energy - truth.energy) < 4 * run.energy_err)
    True
    """
    return _study("simulate", _flat(locals()))


def _flat(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A function's `locals()` as a study's table."""
    named = {key: value for key, value in keywords.items() if key != "couplings"}
    if "kind" in keywords["couplings"]:
        raise InputError(unknown("keyword", "kind", named))
    return with_model_table(named | keywords["couplings"])


def _study(kind: str, keywords: Mapping[str, Any]) -> xr.Dataset:
    definition = GraphReader().define(plain({"kind": kind, **keywords}), lambda table: define(table, {}, 0))
    definition.check()
    dataset = compute(definition)
    dims = definition.sections[0].axes
    given_as_numbers = [dim for dim in dims if isinstance(definition.table.get(dim), int | float)]
    return dataset.squeeze([dim for dim in given_as_numbers if dataset.sizes[dim] == 1])
