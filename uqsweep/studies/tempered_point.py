"""A point of a tempered `simulate` study without disorder. Its jobs and their costs are its whole line's."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from uqsweep.models.hamiltonian import Parameters
from uqsweep.sampling.ladders import LadderSearch
from uqsweep.sampling.point import PointChain
from uqsweep.sampling.records import part_of
from uqsweep.sampling.tempered import TemperedChain
from uqsweep.studies.base import Recipe
from uqsweep.studies.lines import expected_ladder, find_ladder, ladder_values

if TYPE_CHECKING:
    from uqsweep.studies.simulate import Simulate


@dataclass(frozen=True)
class TemperedPoint:
    study: "Simulate"
    point: Parameters

    @cached_property
    def unit(self) -> PointChain:
        """The chain at β = 1, whose settings the line takes."""
        return self.study.chain(self.point._replace(beta=1.0))

    @cached_property
    def search(self) -> LadderSearch:
        return LadderSearch(
            self.unit.hamiltonian, self.study.betas, self.unit.recording.order, self.study.seed
        )

    @cached_property
    def _expected(self) -> TemperedChain:
        return TemperedChain.around(self.unit, self.study.betas, expected_ladder(self.search))

    @property
    def seconds(self) -> float:
        return self.search.seconds + self._expected.seconds

    @property
    def parts_bytes(self) -> float:
        return self._expected.parts_bytes

    def memory(self, *, whole: bool) -> float:
        return self._expected.memory(whole=whole)

    def recipe(self) -> Recipe:
        betas, beta = self.study.betas, self.point.beta
        ladder = yield from find_ladder(self.search)
        (line,) = yield [TemperedChain.around(self.unit, betas, ladder)]
        values = self.study.values_of(part_of(line, betas.index(beta)), self.unit)
        return values | ladder_values(ladder, beta, line["swap_rates"], line["round_trips"])
