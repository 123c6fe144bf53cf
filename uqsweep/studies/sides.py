"""The models of a bound as a workflow names them: one side, a pair, or the neighbourhood of a model."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from uqsweep import models
from uqsweep.errors import InputError
from uqsweep.models.base import Couplings, Model
from uqsweep.models.hamiltonian import MAIN_PARAMETERS, Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.models.user import UserModel, load
from uqsweep.studies.base import Axes, Coordinate, Floats, Points, Study
from uqsweep.studies.settings import Number, Settings

PARAMETERS = MAIN_PARAMETERS
MAX_COUPLING = 1e9  # rounding then leaves the pressure six decimals

Phase = Annotated[Literal["+", "-"], BeforeValidator(lambda typed: "-" if typed == "−" else typed)]


def check_couplings(axes: Axes, limit: float, purpose: str = "") -> None:
    for name in ("h", "J"):
        if not (size := float(axes["beta"].max()) * float(np.abs(axes[name]).max())) <= limit:
            raise InputError(f"β|{name}| reaches {size:g}, past the limit of {limit:g}{purpose}")


class Change(Settings):
    """What a side does to one of the grid's parameters: exactly one of these. A bare number is `fixed`."""

    fixed: Number | None = None
    scale: Number | None = None
    shift: Number | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if [self.fixed, self.scale, self.shift].count(None) != 2:
            raise InputError("give a number, { scale = x } or { shift = x }")
        return self

    def apply(self, values: Floats) -> Floats:
        if self.scale is not None:
            return values * self.scale + 0.0
        return np.full_like(values, self.fixed) if self.shift is None else values + self.shift

    def formula(self, symbol: str) -> str:
        if self.fixed is not None:
            return f"{symbol} = {self.fixed:g}"
        return f"{symbol} × {self.scale:g}" if self.shift is None else f"{symbol} {self.shift:+g}"


class Side(Settings):
    """A model, with its phase and its departures from the grid. A bare name will do."""

    model: Annotated[str, AfterValidator(models.canonical)]
    phase: Phase = "+"
    beta: Change | None = None
    h: Change | None = None
    J: Change | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, typed: Any) -> Any:
        return {"model": models.canonical(typed)} if isinstance(typed, str) else typed

    @field_validator(*PARAMETERS, mode="before")
    @classmethod
    def _from_number(cls, typed: Any) -> Any:
        if typed is None or isinstance(typed, Mapping | Change):
            return typed
        if isinstance(typed, bool) or not isinstance(typed, int | float):
            raise InputError(f"give a number, {{ scale = x }} or {{ shift = x }}, not {typed!r}")
        return {"fixed": typed}

    @property
    def sign(self) -> int:
        return 1 if self.phase == "+" else -1

    @property
    def built_in(self) -> Model | None:
        return models.MODELS.get(self.model)

    def parameters(self, grid: Points) -> dict[str, Floats]:
        """This side's β, h and J, for points or for axes."""
        changes = {name: getattr(self, name) for name in PARAMETERS}
        return {name: change.apply(grid[name]) if change else grid[name] for name, change in changes.items()}

    def couplings(self, parameters: Points) -> Couplings:
        """The couplings at this side's own `parameters`."""
        return models.model(self.model).couplings(**parameters, phase=self.sign)

    def check(self, axes: Axes) -> None:
        with np.errstate(over="ignore"):
            own = self.parameters(axes)
        if (least := own["beta"].min()) < 0:
            raise InputError(f"beta becomes {least:g}, and must not be negative", "beta")
        check_couplings(own, MAX_COUPLING)

    def probes(self, axes: Axes) -> Parameters:
        """This side's parameters at the corners of the grid, and at some points between them."""
        picks = (np.unique(axes[name][[0, (len(axes[name]) - 1) // 2, -1]]) for name in PARAMETERS)
        grid = dict(zip(PARAMETERS, map(np.ravel, np.meshgrid(*picks)), strict=True))
        return Parameters.of(self.parameters(grid))

    def require_finite(self, pressure: Floats, parameters: Points) -> None:
        if (failed := np.flatnonzero(np.isnan(pressure))).size:
            where = ", ".join(f"{name} = {parameters[name][failed[0]]:g}" for name in PARAMETERS)
            raise ArithmeticError(f"{self.model} has no finite pressure at {where}")

    def coordinates(self, role: str, axes: Axes, dims: tuple[str, ...]) -> dict[str, Coordinate]:
        closure = self.built_in.closure if self.built_in else ""
        labels = {"model": self.model, "phase": self.phase, "closure": closure or "none"}
        return {
            **{
                f"{role}_{key}": Coordinate(f"{key} of the {role}", dims, each)
                for key, each in labels.items()
            },
            **{
                f"{role}_{name}": Coordinate(f"{name} of the {role}", (*dims, name), values)
                for name, values in self.parameters(axes).items()
            },
        }

    def describe(self) -> str:
        notes = [change.formula(name) for name in PARAMETERS if (change := getattr(self, name))]
        if self.phase == "-":
            notes.append("phase -")
        if self.built_in and self.built_in.closure:
            notes.append(self.built_in.closure)
        return f"{self.model} [{'; '.join(notes)}]" if notes else self.model


def _with_phase(table: Any, *keys: str) -> Any:
    """Give a table's `phase` to each side under `keys` that names none. Faults are left to validation."""
    if not isinstance(table, Mapping) or table.get("phase") not in ("+", "-", "−"):
        return table
    sides = {key: {"model": side} if isinstance(side := table.get(key), str) else side for key in keys}
    phase = {"phase": table["phase"]}
    return {**table, **{key: {**phase, **side} for key, side in sides.items() if isinstance(side, Mapping)}}


class Pair(Settings):
    """A baseline P and an alternative Q. `phase` goes to each side that names none."""

    baseline: Side
    alternative: Side
    phase: Phase | None = Field(None, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _share_phase(cls, table: Any) -> Any:
        return _with_phase(table, "baseline", "alternative")


Tolerance = Annotated[Number, Field(gt=0)]


class Within(Settings):
    """A relative uncertainty in one parameter.

    Along a straight line of couplings through P, the relative entropy to P grows with the distance. So the
    larger r of the two ends covers every model between them.
    """

    beta: Annotated[Tolerance, Field(le=1)] | None = None
    h: Tolerance | None = None
    J: Tolerance | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_a_table(cls, typed: Any) -> Any:
        if not isinstance(typed, Mapping | Within):
            raise InputError(f"name the uncertain parameter, as in {{ J = 0.1 }}, not {typed!r}")
        return typed

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if [self.beta, self.h, self.J].count(None) != 2:
            raise InputError("name exactly one of beta, h and J: the band is proved only along one parameter")
        return self

    @property
    def parameter(self) -> str:
        return next(name for name in PARAMETERS if getattr(self, name) is not None)

    @property
    def tolerance(self) -> float:
        return getattr(self, self.parameter)

    def ends(self, parameters: Points) -> list[Points]:
        """The baseline's `parameters`, moved to either end of the interval."""
        name = self.parameter
        return [{**parameters, name: parameters[name] * (1 + sign * self.tolerance)} for sign in (-1, 1)]


@contextmanager
def blaming(key: str, context: str = "") -> Iterator[None]:
    """Put a refusal from a lower layer under the setting that caused it."""
    try:
        yield
    except InputError as error:
        raise InputError(context + error.reason, ".".join(filter(None, [key, error.key]))) from error


class SidedStudy(Study):
    """A study of one or two sides."""

    @abstractmethod
    def sides(self) -> Mapping[str, Side]:
        """The baseline, and the alternative if there is one."""

    @abstractmethod
    def key(self, role: str) -> str:
        """The setting that holds a side."""

    @abstractmethod
    def lattice(self) -> Lattice:
        """The one that the sides share."""

    @model_validator(mode="after")
    def _has_a_sound_size(self) -> Self:
        if self.size is not None and not all(side.built_in for side in self.sides().values()):
            raise InputError(
                "your own model is solved at infinite volume, so its study takes no size", "size"
            )
        if self.size == 1:
            raise InputError("the least size is 2", "size")
        return self

    def check(self, axes: Axes) -> None:
        for role, side in self.sides().items():
            with blaming(self.key(role)):
                models.model(side.model)
                side.check(axes)

    def user_models(self) -> Sequence[UserModel]:
        return [load(side.model).user for side in self.sides().values() if not side.built_in]


class OneModelStudy(SidedStudy):
    model: Side
    phase: Phase | None = Field(None, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _share_phase(cls, table: Any) -> Any:
        return _with_phase(table, "model")

    def sides(self) -> Mapping[str, Side]:
        return {"baseline": self.model}

    def key(self, role: str) -> str:
        return "model"
