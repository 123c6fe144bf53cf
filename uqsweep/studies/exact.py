"""The `exact` study: thermodynamics without sampling, at finite size or infinite volume."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import field_validator, model_validator

from uqsweep import solutions
from uqsweep.errors import InputError
from uqsweep.models.hamiltonian import MAIN_PARAMETERS, Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.models.named import MeanField
from uqsweep.models.observables import OBSERVABLES, observables_of
from uqsweep.models.orders import UNIFORM, check_order
from uqsweep.models.parameters import DISORDER
from uqsweep.solutions.base import FURTHER_OBSERVABLES, Family
from uqsweep.solutions.thermodynamics import LENGTH, Solution, cases, part
from uqsweep.studies.base import Axes, BlockStudy, Coordinate, Points, Variable
from uqsweep.studies.order_setting import ORDER, OrderSetting
from uqsweep.studies.settings import blaming
from uqsweep.studies.sides import OneModelStudy

PRESSURE = Variable("pressure", "log Z / N, on the counting measure")
# The errors that deserve a remark, relative to 1 + the value.
_ROUGH = {
    "pressure": 1e-10,
    "magnetization": 1e-8,
    "bond": 1e-8,
    "susceptibility": 1e-6,
    "specific_heat": 1e-6,
}


class Exact(OneModelStudy, BlockStudy):
    order: OrderSetting | None = None
    measure: tuple[str, ...] = ()

    refinements: ClassVar[Mapping[str, Callable[[Any, Any], bool]]] = {
        "measure": lambda old, new: set(old) <= set(new)
    }

    @field_validator("measure", mode="before")
    @classmethod
    def _can_be_measured(cls, typed: Any) -> Any:
        names = typed if isinstance(typed, list | tuple) else [typed]
        for name in names:
            if str(name).strip().lower() != LENGTH:
                raise InputError(f"an exact study can add only {LENGTH!r}, not {name!r}")
        return (LENGTH,) if names else ()

    @model_validator(mode="after")
    def _order_fits(self) -> Self:
        if self.order and self.model.is_built_in:
            check_order(self.lattice(), self.order)
        elif self.order not in (None, UNIFORM):
            raise InputError(f"your own model has only the {UNIFORM} order", "order")
        return self

    def lattice(self) -> Lattice:
        return self.model.lattice_at(self.size)

    def _plain_family(self) -> Family | None:
        """That of a built-in model without further parameters. Asking a user's would import its code."""
        with suppress(InputError):  # `check` reports it
            if self.model.is_built_in and self.lattice().is_plain:
                return solutions.family_of(self.model.model_at(self.size), self.lattice(), zero_field=True)
        return None

    def _estimates_errors(self) -> bool:
        return self.size is None and bool((family := self._plain_family()) and family.estimates_errors)

    def _solutions(self, own: Points) -> Iterator[tuple[Solution, Parameters, NDArray[np.intp]]]:
        """Each that these points need, with its own points and their indices."""
        at = Parameters.of({name: np.asarray(each, float) for name, each in own.items()})
        model, lattice = self.model.model_at(self.size), self.lattice()
        for case, indices in cases(lattice, at, self.order if self.model.is_built_in else UNIFORM):
            solution = Solution(model, lattice, case, length_asked=LENGTH in self.measure)
            yield solution, part(at, case, indices), indices

    def _probes(self, axes: Axes) -> Points:
        """Points of every case on the grid: the ends and middle of each axis, and a parameter's default."""
        own, defaults = self.model.parameters(axes), self.model.further_parameters
        picks = (
            np.unique([*each[[0, (len(each) - 1) // 2, -1]], *each[each == defaults.get(name)][:1]])
            for name, each in own.items()
        )
        return dict(zip(own, map(np.ravel, np.meshgrid(*picks)), strict=True))

    def variables(self) -> Mapping[str, Variable]:
        observables = observables_of(self.lattice()) if self.model.built_in else OBSERVABLES
        observables = observables | FURTHER_OBSERVABLES
        variables = {name: Variable(each.long_name, each.definition) for name, each in observables.items()}
        variables["pressure"] = PRESSURE
        if self._estimates_errors():
            variables |= {
                f"{name}_err": Variable(
                    f"error of the {each.long_name}", "a cautious estimate; not statistical"
                )
                for name, each in variables.items()
                if name not in ("binder", "order_binder", LENGTH)
            }
        return variables | {"order": ORDER}

    def coordinates(self, axes: Axes) -> Mapping[str, Coordinate]:
        labels = self.model.coordinates("model", axes, ())
        for name in ("model", "phase", "closure"):
            labels[name] = labels.pop(f"model_{name}")._replace(long_name=name)
        for name in MAIN_PARAMETERS:
            if getattr(self.model, name) is None:
                del labels[f"model_{name}"]
        return labels | self.model.labels() | self.model.spin_count(self.size)

    def check(self, axes: Axes) -> None:
        super().check(axes)
        if self.size is not None and (n := self.lattice().n_spins) > 2**53:
            raise InputError(f"{float(n):.3g} spins are past the limit of 2⁵³", "size")
        for name, values in self.model.parameters(axes).items():
            if name in DISORDER and values.any():
                raise InputError('exact values are those of one clean model: use kind = "simulate"', name)
        key = "model" if self.size is None else "size"
        try:
            found = list(self._solutions(self._probes(axes)))
        except InputError as error:
            remedy = 'use kind = "simulate"' + " with a size" * (not self.lattice().is_finite)
            raise InputError(f"{error.reason}; {remedy}", key) from error
        with blaming(key):
            for solution, at, _ in found:
                if solution.family:
                    solution.family.verify(at)

    def describe(self) -> str:
        return f"{self.model.describe()}, exactly"

    def advice(self, axes: Axes) -> Sequence[str]:
        if isinstance(self.model.built_in, MeanField):
            return [
                f"The fluctuations of {self.model.model} are those of independent spins in a fixed field: "
                "its susceptibility is β(1 − m²), not dm/dh. For dm/dh of a mean field, use curie_weiss."
            ]
        return ()

    def remarks(self, points: Points, values: Mapping[str, NDArray[Any]]) -> Mapping[str, int]:
        remarks: Counter[str] = Counter()
        plain = [name for name in self.variables() if not name.endswith("_err")]
        unknown = {name: nan for name in plain if (nan := np.isnan(values[name])).any()}
        for solution, _, indices in self._solutions(self.model.parameters(points)):
            missing = defaultdict(list)
            for name, nan in unknown.items():
                if nan[indices].any():
                    missing[solution.why_missing(name)].append(name)
            for reason, names in missing.items():
                message = f"{', '.join(names)} {'are' if names[1:] else 'is'} NaN: {reason}"
                remarks[message] += int(np.any([unknown[name][indices] for name in names], axis=0).sum())
        if self._estimates_errors():
            rough = [
                values[f"{name}_err"] > most * (1 + np.abs(values[name])) for name, most in _ROUGH.items()
            ]
            if count := int(np.any(rough, axis=0).sum()):
                remarks["next to a critical point, values have fewer digits: see the _err variables"] = count
        return dict(remarks)

    def seconds(self, points: Points) -> ArrayLike:
        seconds = np.empty(len(points["beta"]))
        for solution, at, indices in self._solutions(self.model.parameters(points)):
            seconds[indices] = solution.seconds(at)
        return seconds

    def setup_seconds(self) -> float:
        return family.setup_seconds() if (family := self._plain_family()) else 0

    def memory(self, axes: Axes) -> float:
        return max(solution.memory() for solution, _, _ in self._solutions(self._probes(axes)))

    def compute(self, points: Points) -> dict[str, NDArray[Any]]:
        own = self.model.parameters(points)
        values = {name: np.empty(len(own["beta"]), each.dtype) for name, each in self.variables().items()}
        for solution, at, indices in self._solutions(own):
            found = solution.observables(at, self.model.sign)
            for name, each in values.items():
                each[indices if len(indices) < len(each) else slice(None)] = found[name]
        self.model.require_finite(values["pressure"], own)
        return values
