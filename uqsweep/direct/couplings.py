"""`couplings`: a model's bonds and fields, sample by sample."""

from __future__ import annotations  # so that help() shows the short names of types

import inspect
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import Field, TypeAdapter, model_validator

from uqsweep.direct.keywords import Table
from uqsweep.errors import InputError, unknown
from uqsweep.models.base import Floats
from uqsweep.models.disorder import MAX_SAMPLES
from uqsweep.models.hamiltonian import Hamiltonian, Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.models.named import Ising
from uqsweep.studies.model_table import ModelTable
from uqsweep.studies.settings import Count, Number, Settings, Whole
from uqsweep.studies.sides import check_range
from uqsweep.workflow.documents import at, plain
from uqsweep.workflow.graphs import GraphReader
from uqsweep.workflow.model_tables import with_model_table

if TYPE_CHECKING:
    import xarray as xr

MAX_VALUES = 2**27  # couplings and fields of all samples: a gigabyte
_VALUES = TypeAdapter(dict[str, Number], config={"allow_inf_nan": False})


class _Request(Settings):
    model: ModelTable
    size: Count | None = None
    seed: Whole = 0
    sample: Annotated[tuple[Annotated[Whole, Field(lt=MAX_SAMPLES)], ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _has_bonds(self) -> Self:
        if not (self.model.is_built_in and isinstance(self.model.model_at(None), Ising)):
            raise InputError(f"{self.model.model} is no Ising model on a lattice or graph", "model")
        if self.size is None and not self.model.graph:
            raise InputError("is missing; only a finite lattice has a list of bonds", "size")
        self.model.check_size(self.size)
        return self


def couplings(
    model: str | Table,
    *,
    size: int | None = None,
    J: float = 1.0,
    h: float = 0.0,
    J2: float | None = None,
    J3: float | None = None,
    anisotropy: float | None = None,
    flipped: float | None = None,
    broken: float | None = None,
    vacancies: float | None = None,
    J_spread: float | None = None,
    h_spread: float | None = None,
    seed: int = 0,
    sample: int | Sequence[int] = 0,
    **further: Any,
) -> xr.Dataset:
    """List the bonds and fields of a model, or of the samples that `simulate` and `exact` average.

    The energy is H = −Σ coupling σ[i] σ[j] − Σ field σ, without β.

    Parameters
    ----------
    model, size, seed
        As in `simulate`.
    J, h, J2, J3, anisotropy, flipped, broken, vacancies, J_spread, h_spread : float, optional
        As in `simulate`, with one value each.
    sample : int or list of int, default 0
        The number of a sample, from 0. A list becomes the dimension `sample`.
    **further
        A unit cell's own couplings; or keys of the model's table, such as `lattice` or `graph`.

    Returns
    -------
    xarray.Dataset
        By `bond`: the sites `i` and `j`, `coupling`, and `bond_class`, such as "J2". A broken bond, or one at
        an empty site, has the coupling 0. On a small torus two sites may be bonded twice, and a site to
        itself. By `site`: `field`, `occupied`, and a lattice's Cartesian `position` or a graph's `node`.

    Examples
    --------
    As a `graph` with `fields`, a sample can go to `exact`, `simulate` or `trajectory`. Its empty sites are
    then free spins.

    >>> from scipy.sparse import coo_array
    >>> glass = {"size": 4, "flipped": 0.5, "h_spread": 0.3, "seed": 7}
    >>> one = uqsweep.couplings("ising_2d", **glass, sample=5)
    >>> half = coo_array((one.coupling, (one.i, one.j)), shape=(16, 16))
    >>> alone = uqsweep.exact("ising", graph=half + half.T, fields=one.field.values, beta=1.0)
    >>> among = uqsweep.exact("ising_2d", **glass, beta=1.0, samples=8, measure="samples")
    >>> bool(abs(alone.energy - among.energy_by_sample.sel(sample=5)) < 1e-12)
    True
    """
    named = {key: value for key, value in locals().items() if key != "further"}
    table, graphs = with_model_table(named | further), GraphReader()  # which holds a graph until the end
    with at("model"):
        table["model"] = graphs.with_handle(plain(table["model"], ("model",)))
    table = plain(table | {"sample": sample if np.ndim(sample) else [sample]})
    with at():
        request = _Request.model_validate(
            {key: table.pop(key) for key in _Request.model_fields if key in table}
        )
        for name in table.keys() - {"h", "J", *request.model.further_parameters}:
            raise InputError(_why_not(name, request.model))
        point = _VALUES.validate_python({"h": 0.0, "J": 1.0} | table)
    for name in point.keys() & request.model.further_parameters.keys():
        check_range(name, np.array(point[name]))

    lattice = request.model.lattice_at(request.size)
    found = _listed(Hamiltonian.at(lattice, Parameters.of(point | {"beta": 1.0})), request)
    if lattice.graph:
        found["node"] = "site", graphs.names_of(lattice.graph), {"long_name": "name in the graph"}
    else:
        found["position"] = ("site", "axis"), _positions(lattice), {"long_name": "Cartesian position"}
    found.attrs = {"model": request.model.describe(), "seed": request.seed, **point}
    return found if np.ndim(sample) else found.squeeze("sample")


def _why_not(keyword: str, model: ModelTable) -> str:
    known = [name for name in inspect.signature(couplings).parameters if name != "further"]
    if keyword in known:
        return f"a graph has no {keyword}"
    return unknown("keyword", keyword, [*known, *model.further_parameters])


def _listed(energy: Hamiltonian, request: _Request) -> xr.Dataset:
    import xarray as xr

    counts = [energy.lattice.count_bonds(name) for name in energy.classes]
    if (values := len(request.sample) * (sum(counts) + energy.n_spins)) > MAX_VALUES:
        raise InputError(f"{float(values):.3g} couplings and fields are past the limit of {MAX_VALUES:.3g}")
    disorder = energy.realizations(request.seed, request.sample)
    ends, strengths, fields = energy.networks(disorder)
    classes = np.repeat(list(energy.classes), counts)
    variables = {
        "i": ("bond", ends[:, 0], {"long_name": "site at one end"}),
        "j": ("bond", ends[:, 1], {"long_name": "site at the other end"}),
        "coupling": (("sample", "bond"), strengths + 0.0, {"long_name": "coupling"}),
        "bond_class": ("bond", classes, {"long_name": "name of the coupling's parameter"}),
        "field": (("sample", "site"), fields + 0.0, {"long_name": "field"}),
        "occupied": (("sample", "site"), disorder.occupied, {"long_name": "whether the site has a spin"}),
    }
    return xr.Dataset(variables, {"sample": list(request.sample), "site": np.arange(energy.n_spins)})


def _positions(lattice: Lattice) -> Floats:
    cells = np.indices(lattice.shape).reshape(lattice.dimension, -1).T @ np.array(lattice.cell.vectors)
    return (np.array(lattice.cell.sites)[:, None] + cells).reshape(lattice.n_spins, -1)
