"""The samplers' own time series, without any averaging."""

from typing import Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from uqsweep.errors import InputError, unknown
from uqsweep.models.hamiltonian import Hamiltonian, Parameters
from uqsweep.sampling.kernels.curie_weiss import CurieWeiss
from uqsweep.sampling.kernels.sampler import make_sampler
from uqsweep.sampling.kernels.samples import Samples
from uqsweep.sampling.kernels.starts import Spins
from uqsweep.studies.settings import Count, Number, Settings
from uqsweep.studies.simulate import Simulate
from uqsweep.workflow.documents import at, plain

MAX_BYTES = 2**32  # of the series and the spins
UPDATES_AT_ONCE = 2**28  # about a second at the most, so that Ctrl-C is heard


class _Course(Settings):
    beta: Number
    h: Number
    J: Number
    sweeps: Count
    every: Count


def trajectory(
    model: str,
    *,
    size: int,
    beta: float,
    sweeps: int,
    h: float = 0.0,
    J: float = 1.0,
    start: Literal["up", "down", "random"] | ArrayLike = "random",
    every: int = 1,
    replicas: int = 1,
    seed: int = 0,
    algorithm: Literal["metropolis", "wolff"] | None = None,
) -> xr.Dataset:
    """Follow the spins of a finite system, sweep by sweep.

    Parameters
    ----------
    model, size, seed
        As in `simulate`.
    beta, h, J : float
        The inverse temperature, the field and the coupling.
    sweeps : int
        How long to run. Nothing is discarded.
    start : {"up", "down", "random"} or array, default "random"
        An array holds the spins, ±1, of one replica or of each.
    every : int, default 1
        The sweeps from one record to the next.
    replicas : int, default 1
        Independent runs.
    algorithm : {"metropolis", "wolff"}, optional
        A sampler of `simulate`, which also reverses whole replicas. Without it, only single spins flip.

    Returns
    -------
    xarray.Dataset
        `magnetization` and `energy` per site, by `sweep` and `replica`. On a lattice, also the last `spins`.

    Examples
    --------
    >>> quench = uqsweep.trajectory("ising_2d", size=32, beta=1.0, sweeps=100)
    >>> bool(quench.energy.sel(sweep=100) < quench.energy.sel(sweep=1))
    True
    """
    with at():
        study = Simulate.model_validate(
            plain({"model": model, "size": size, "replicas": replicas, "seed": seed, "algorithm": algorithm})
        )
        course = _Course.model_validate(
            plain({"beta": beta, "h": h, "J": J, "sweeps": sweeps, "every": every})
        )
    lattice, replicas, sweeps, every = study.lattice, study.replicas, course.sweeps, course.every
    if course.beta < 0:
        raise InputError(f"can't be negative, not {beta}", "beta")
    if sweeps % every:
        raise InputError(f"{every} does not divide sweeps = {sweeps}", "every")
    hamiltonian = Hamiltonian.at(lattice, Parameters(course.beta, course.h, course.J))
    sampler = make_sampler(hamiltonian, replicas, study.algorithm, single_flips=algorithm is None)
    if (needed := replicas * (32 * (sweeps // every) + 3 * lattice.n_spins)) > MAX_BYTES:
        raise InputError(
            f"the result needs {needed / 2**30:.3g} GiB, past the limit of {MAX_BYTES // 2**30} GiB"
        )

    for_spins, for_moves = np.random.SeedSequence(study.seed).spawn(2)
    state = sampler.start(for_moves, _starting_spins(start, lattice.shape, replicas, for_spins))
    M, bonds = np.empty((2, sweeps // every, replicas), np.int64)
    at_once = int(np.clip(UPDATES_AT_ONCE // (replicas * lattice.n_spins), 1, 2**20 // replicas))
    for done in range(0, sweeps, at_once):
        latest = Samples.empty(hamiltonian, min(at_once, sweeps - done), replicas)
        sampler.advance(state, latest)
        rows = slice(done // every, (done + len(latest.M)) // every)
        recorded = slice(every - 1 - done % every, None, every)
        M[rows], bonds[rows] = latest.M[recorded], latest.bonds[recorded]

    m = M / lattice.n_spins
    interaction = m**2 / 2 if lattice.is_complete else bonds / lattice.n_spins
    result = xr.Dataset(coords={"sweep": np.arange(every, sweeps + 1, every), "replica": np.arange(replicas)})
    result["magnetization"] = ("sweep", "replica"), m
    result["energy"] = ("sweep", "replica"), -course.J * interaction - course.h * m
    if not isinstance(sampler, CurieWeiss):
        result["spins"] = ("replica", *"xyz"[: lattice.dimension]), sampler.spins(state)  # type: ignore[attr-defined]
    return result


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
