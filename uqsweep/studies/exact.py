"""The `exact` study: thermodynamics without sampling, at finite size or infinite volume."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from uqsweep import solutions
from uqsweep.errors import InputError
from uqsweep.models.hamiltonian import MAIN_PARAMETERS, Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.models.named import MeanField
from uqsweep.models.observables import OBSERVABLES, observables_of
from uqsweep.solutions.base import Family
from uqsweep.studies.base import Axes, BlockStudy, Coordinate, Points, Values, Variable
from uqsweep.studies.sides import OneModelStudy, SidedStudy, blaming

PRESSURE = Variable("pressure", "log Z / N, on the counting measure")
# The errors that deserve a remark, relative to 1 + the value.
_ROUGH = {
    "pressure": 1e-10,
    "magnetization": 1e-8,
    "bond": 1e-8,
    "susceptibility": 1e-6,
    "specific_heat": 1e-6,
}


class SolvedStudy(SidedStudy, BlockStudy):
    """A study whose every side has an exact solution."""

    zero_field: ClassVar[bool] = False  # whether one that holds only at B = 0 may serve, if `verify` agrees

    def family(self, role: str = "baseline", also: Collection[str] = ()) -> Family:
        model = self.sides()[role].model_at(self.size)
        return solutions.widened(solutions.family_of(model, self.lattice(), zero_field=self.zero_field), also)

    def families(self) -> list[Family]:
        return [self.family(role) for role in self.sides()]

    def check_solutions(self, axes: Axes, remedy: str) -> None:
        for role, side in self.sides().items():
            key = self.key(role) if self.size is None else "size"
            try:
                family = self.family(role)
            except InputError as error:
                raise InputError(f"{error.reason}; {remedy}", key) from error
            with blaming(key):
                family.verify(side.probes(axes))

    def setup_seconds(self) -> float:
        return max(each.setup_seconds() for each in self.families())

    def memory(self) -> float:
        return max(each.memory() for each in self.families())


class Exact(OneModelStudy, SolvedStudy):
    zero_field: ClassVar[bool] = True

    def lattice(self) -> Lattice:
        return self.model.lattice_at(self.size)

    def _estimates_errors(self) -> bool:
        """Only built-in solutions at infinite volume may. Asking others would import their code."""
        with suppress(InputError):  # `check` reports it
            return bool(self.model.built_in) and self.size is None and self.family().estimates_errors
        return False

    def variables(self) -> Mapping[str, Variable]:
        observables = observables_of(self.lattice()) if self.model.built_in else OBSERVABLES
        variables = {name: Variable(each.long_name, each.definition) for name, each in observables.items()}
        variables["pressure"] = PRESSURE
        if self._estimates_errors():
            variables |= {
                f"{name}_err": Variable(
                    f"error of the {each.long_name}", "a cautious estimate; not statistical"
                )
                for name, each in variables.items()
                if name != "binder"
            }
        return variables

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
        self.check_solutions(axes, 'use kind = "simulate"' + " with a size" * (self.size is None))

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
        family, missing, remarks = self.family(), defaultdict(list), {}
        for name in self.variables():
            if not name.endswith("_err") and np.isnan(values[name]).any():
                missing[family.why_missing(name)].append(name)
        for reason, names in missing.items():
            message = f"{', '.join(names)} {'are' if names[1:] else 'is'} NaN: {reason}"
            remarks[message] = int(np.any([np.isnan(values[name]) for name in names], axis=0).sum())
        if family.estimates_errors:
            rough = [
                values[f"{name}_err"] > most * (1 + np.abs(values[name])) for name, most in _ROUGH.items()
            ]
            if count := int(np.any(rough, axis=0).sum()):
                remarks["next to a critical point, values have fewer digits: see the _err variables"] = count
        return remarks

    def seconds(self, points: Points) -> ArrayLike:
        return self.family().observables_seconds(Parameters.of(self.model.parameters(points)))

    def compute(self, points: Points) -> Values:
        own = {name: np.asarray(each, float) for name, each in self.model.parameters(points).items()}
        values = self.family().observables(
            self.model.model_at(self.size), Parameters.of(own), self.model.sign
        )
        self.model.require_finite(values["pressure"], own)
        return {name: np.full_like(own["beta"], values[name]) for name in self.variables()}
