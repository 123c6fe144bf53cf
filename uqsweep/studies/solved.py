"""What a study of bounds asks of the exact solutions."""

from collections.abc import Collection

from uqsweep import solutions
from uqsweep.errors import InputError
from uqsweep.models.hamiltonian import Parameters
from uqsweep.solutions.base import Family
from uqsweep.studies.base import Axes, BlockStudy
from uqsweep.studies.settings import blaming
from uqsweep.studies.sides import SidedStudy


class SolvedStudy(SidedStudy, BlockStudy):
    """A study whose every side has an exact solution."""

    def family(self, role: str = "baseline", also: Collection[str] = ()) -> Family:
        model = self.sides()[role].model_at(self.size)
        return solutions.widened(solutions.family_of(model, self.lattice()), also)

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
                family.verify(Parameters.of(side.probes(axes)))

    def setup_seconds(self) -> float:
        return max(each.setup_seconds() for each in self.families())

    def memory(self, axes: Axes) -> float:
        return max(each.memory() for each in self.families())
