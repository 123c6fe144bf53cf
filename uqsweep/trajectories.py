"""The samplers' own time series, without any averaging."""

import inspect
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from pydantic import TypeAdapter

from uqsweep.errors import InputError, unknown
from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Hamiltonian, Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.models.orders import PATTERNS, check_order, default_order
from uqsweep.sampling.kernels.sampler import make_sampler
from uqsweep.sampling.kernels.samples import Samples
from uqsweep.sampling.kernels.starts import Spins
from uqsweep.studies.settings import AnyCase, Count, Number, Settings
from uqsweep.studies.simulate import Simulate
from uqsweep.workflow.documents import at, plain
from uqsweep.workflow.graphs import GraphReader
from uqsweep.workflow.model_tables import with_model_table

MAX_BYTES = 2**32  # of the series and the spins
UPDATES_AT_ONCE = 2**28  # about a second at the most, so that Ctrl-C is heard
_NUMBERS = TypeAdapter(dict[str, Number], config=Settings.model_config)
_SERIES = ("magnetization", "energy", "order_parameter")


class _Course(Settings):
    beta: Number
    h: Number
    J: Number
    sweeps: Count
    every: Count
    order: Annotated[str, AnyCase] | None = None


def trajectory(
    model: str | Mapping[str, Any],
    *,
    size: int | None = None,
    beta: float,
    sweeps: int,
    h: float = 0.0,
    J: float = 1.0,
    start: Literal["up", "down", "random"] | ArrayLike = "random",
    every: int = 1,
    replicas: int = 1,
    seed: int = 0,
    algorithm: Literal["metropolis", "wolff"] | None = None,
    order: str | None = None,
    **further: Any,
) -> xr.Dataset:
    """Follow the spins of a finite system, sweep by sweep.

    Parameters
    ----------
    model, size, seed, order
        As in `simulate`.
    beta, h, J : float
        The inverse temperature, the field and the coupling.
    sweeps : int
        How long to run. Nothing is discarded.
    start : {"up", "down", "random"} or array, default "random"
        An array holds the spins, ±1, of one replica or of each, in the shape of `spins`.
    every : int, default 1
        The sweeps from one record to the next.
    replicas : int, default 1
        Independent runs.
    algorithm : {"metropolis", "wolff"}, optional
        A sampler of `simulate`, which also reverses whole replicas. Without it, only single spins flip.
    **further
        One value of `J2`, `J3`, `anisotropy` or a unit cell's coupling; or a key of the model's table.

    Returns
    -------
    xarray.Dataset
        `magnetization`, `energy` and `order_parameter`, by `sweep` and `replica`. Except for Curie-Weiss,
        also the last `spins`: by `site` of a graph or of a cell with several, then by cell along x, y, z, w.

    Examples
    --------
    >>> quench = uqsweep.trajectory("ising_2d", size=32, beta=1.0, sweeps=100)
    >>> bool(quench.energy.sel(sweep=100) < quench.energy.sel(sweep=1))
    True
    """
    if str(algorithm).strip().lower() == "tempering":
        raise InputError("tempering swaps configurations between temperatures: use simulate", "algorithm")
    table = with_model_table({"model": model, **further})
    model = table.pop("model")
    graphs = GraphReader()  # which holds a graph's arrays until the call ends
    with at("model"):
        model = graphs.with_handle(plain(model, ("model",)))
    with at():
        study = Simulate.model_validate(
            plain({"model": model, "size": size, "replicas": replicas, "seed": seed, "algorithm": algorithm})
        )
        for name in table.keys() - study.model.further_parameters.keys():
            raise InputError(unknown("keyword", name, [*_KEYWORDS, *study.model.further_parameters]))
        named = {"beta": beta, "h": h, "J": J, "sweeps": sweeps, "every": every, "order": order}
        course = _Course.model_validate(plain(named))
        further_values = _NUMBERS.validate_python(plain(table))
    lattice, replicas, sweeps, every = study.lattice, study.replicas or 1, course.sweeps, course.every
    if course.beta < 0:
        raise InputError(f"can't be negative, not {beta}", "beta")
    if sweeps % every:
        raise InputError(f"{every} does not divide sweeps = {sweeps}", "every")
    point = Parameters.of({"beta": course.beta, "h": course.h, "J": course.J, **further_values})
    hamiltonian = Hamiltonian.at(lattice, point)
    if hamiltonian.is_disordered:
        raise InputError("a trajectory is of one model: pass a sample from uqsweep.couplings as a graph")
    if (order := course.order or default_order(lattice, point)) not in PATTERNS:
        raise InputError(unknown("order", order, PATTERNS), "order")
    check_order(lattice, order)
    sampler = make_sampler(
        hamiltonian, replicas, study.algorithm, order=order, single_flips=algorithm is None
    )
    if (needed := replicas * (32 * (sweeps // every) + 3 * lattice.n_spins)) > MAX_BYTES:
        raise InputError(
            f"the result needs {needed / 2**30:.3g} GiB, past the limit of {MAX_BYTES // 2**30} GiB"
        )

    sizes = _spin_sizes(lattice)
    for_spins, for_moves = np.random.SeedSequence(study.seed).spawn(2)
    state = sampler.start(for_moves, _starting_spins(start, tuple(sizes.values()), replicas, for_spins))
    coefficients = Hamiltonian.at(lattice, point._replace(beta=1.0))
    series = np.empty((len(_SERIES), sweeps // every, replicas))
    at_once = int(np.clip(UPDATES_AT_ONCE // (replicas * lattice.n_spins), 1, 2**20 // replicas))
    for done in range(0, sweeps, at_once):
        latest = Samples.empty(hamiltonian, min(at_once, sweeps - done), replicas, order)
        sampler.advance(state, latest)
        rows = slice(done // every, (done + len(latest.M)) // every)
        recorded = slice(every - 1 - done % every, None, every)
        series[:, rows] = _per_site(Samples._make(each[recorded] for each in latest), coefficients)

    result = xr.Dataset(coords={"sweep": np.arange(every, sweeps + 1, every), "replica": np.arange(replicas)})
    for name, values in zip(_SERIES, series, strict=True):
        result[name] = ("sweep", "replica"), values
    result["order_parameter"].attrs["order"] = order
    if not lattice.is_complete:
        result["spins"] = ("replica", *sizes), sampler.spins(state).reshape(-1, *sizes.values())  # type: ignore[attr-defined]
    return result


_KEYWORDS = [name for name in inspect.signature(trajectory).parameters if name != "further"]


def _per_site(samples: Samples, coefficients: Hamiltonian) -> tuple[Floats, Floats, Floats]:
    """m, e and O. `coefficients` is the Hamiltonian at β = 1."""
    n = coefficients.n_spins
    m = samples.M / n
    interaction = m**2 / 2 if coefficients.lattice.is_complete else samples.bonds / n
    energy = -coefficients.K * interaction - coefficients.B * m
    for term, (_, coupling) in enumerate(coefficients.further):
        energy -= coupling * samples.further[:, term] / n
    return m, energy, np.linalg.norm(samples.order, axis=1) / n if samples.order.shape[1] else np.abs(m)


def _spin_sizes(lattice: Lattice) -> dict[str, int]:
    """The dimensions of one replica's spins, in the order of the sites' numbers."""
    if not lattice.has_cells:
        return {"site": lattice.n_spins}
    within_cell = {"site": count} if (count := len(lattice.cell.sites)) > 1 else {}
    return within_cell | dict(zip("xyzw", lattice.shape, strict=False))


def _starting_spins(
    start: ArrayLike, shape: tuple[int, ...], replicas: int, seed: np.random.SeedSequence
) -> Spins:
    if not isinstance(start, str):
        spins = np.asarray(start, object if isinstance(start, list) else None)  # a list may be ragged
        if spins.shape not in (shape, (replicas, *shape)) or not np.isin(spins, (-1, 1)).all():
            raise InputError(f"expected spins ±1 in the shape {shape} or {(replicas, *shape)}", "start")
    elif start == "random":
        spins = np.random.default_rng(seed).integers(2, size=(replicas, *shape), dtype=np.int8)
    elif start in ("up", "down"):
        spins = np.array(start == "up")
    else:
        raise InputError(unknown("start", start, ("up", "down", "random")), "start")
    return np.broadcast_to(spins > 0, (replicas, *shape)).reshape(replicas, -1).copy()
