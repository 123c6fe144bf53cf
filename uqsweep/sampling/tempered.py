"""The chain of a tempered line. It wraps the chains of its points, which judge and estimate as ever."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Parameters
from uqsweep.sampling import costs
from uqsweep.sampling.chain import Chain
from uqsweep.sampling.decisions import Measurement
from uqsweep.sampling.excitations import Excitation
from uqsweep.sampling.groups import Group, Stage
from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.kernels.tempering import make_tempering
from uqsweep.sampling.ladders import line_name
from uqsweep.sampling.point import PointChain
from uqsweep.sampling.records import VERSION, Flaw, Record, identifier, numbered, part_of
from uqsweep.sampling.statistics.energy_histograms import keeps_histogram
from uqsweep.sampling.statistics.histograms import BLOCKS
from uqsweep.sampling.tempered_groups import LadderGroup, LadderTally

# Round trips of the slowest replica, for each of its configurations, that convergence takes.
LEAST_EARLY_TRIPS, LEAST_TRIPS = 0.25, 0.5  # in the burn-in, and while measuring
MARGIN = 2  # a run of automatic length asks for so many times more, so that added groups pass too
RUNGS_PER_POINT = 4  # the default cap allows each point, or so many rungs, the time of an untempered point
TRIP_SWEEPS, TRIP_POWER = 1.0, 3  # a round trip on R rungs takes about R³ sweeps: a fit, to a factor of 10


@dataclass(frozen=True, kw_only=True)
class TemperedChain(Chain):
    """Its `hamiltonian` is taken at `couplings`, where β = 1. Each replica is a whole ladder."""

    couplings: Parameters
    betas: tuple[float, ...]  # of its points, rising
    ladder: tuple[float, ...]

    @classmethod
    def around(cls, unit: PointChain, betas: tuple[float, ...], ladder: tuple[float, ...]) -> "TemperedChain":
        """With the settings of this chain at β = 1."""
        return cls(**_settings(unit, histogram=False), couplings=unit.point, betas=betas, ladder=ladder)

    @cached_property
    def points(self) -> list[PointChain]:
        return [self._point_at(beta) for beta in self.betas]

    def _point_at(self, beta: float) -> PointChain:
        point, hamiltonian = self.couplings._replace(beta=beta), self.hamiltonian.scaled(beta)
        histogram = keeps_histogram(hamiltonian, point, self.recording.order)
        return PointChain(**_settings(self, hamiltonian=hamiltonian, histogram=histogram), point=point)

    @property
    def place(self) -> tuple[float, ...]:
        return *self.ladder, *self.betas

    @cached_property
    def key(self) -> str:
        return self.base_key("-")

    def _stream(self, replicas: int) -> str:
        return f"tempering,{line_name(self.hamiltonian, self.place)},{replicas},{self.seed}"

    def _key_ending(self, sampler_version: int) -> str:
        return self._point_at(self.betas[-1])._key_ending(sampler_version)

    def groups(self) -> list[Group]:
        histograms = tuple(each.histogram for each in self.points)
        return [
            LadderGroup(
                **vars(replace(group, histogram_blocks=1 if number else BLOCKS)),
                ladder=self.ladder,
                betas=self.betas,
                histograms=histograms,
            )
            for number, group in enumerate(super().groups())
        ]

    @cached_property
    def work_per_sweep(self) -> int:
        """Of the rungs that share one point's allowance of time."""
        return int(min(len(self.ladder) / len(self.betas), RUNGS_PER_POINT) * super().work_per_sweep)

    def tally_from(self, summary: Record) -> Any:
        points = [each.tally_from(part_of(summary, number)) for number, each in enumerate(self.points)]
        return LadderTally(points, summary)

    def measurement(self, stage: Stage, tallies: Sequence[Any]) -> "LineMeasurement":
        return LineMeasurement(self, stage, tallies)

    def has_enough(self, measured: Any) -> bool:
        return measured.round_trips >= MARGIN * LEAST_TRIPS and all(
            each.chain.has_enough(each) for each in measured.points
        )

    def sweeps_needed(self, measured: Any) -> float:
        for_trips = MARGIN * LEAST_TRIPS * measured.stage.sweeps / max(measured.round_trips, LEAST_TRIPS / 4)
        return max(for_trips, *(each.chain.sweeps_needed(each) for each in measured.points))

    def results(self, measured: Any) -> Record:
        run, points = f"{self.key},{self.goal}", []
        common = {"version": VERSION, "line": identifier(run.encode())} | measured.stage._asdict()
        for each in measured.points:
            own = {"id": identifier(f"{run},{each.chain.point.beta}".encode())}
            points.append(common | each.chain.results(each) | own)
        return {"swap_rates": measured.swap_rates, "round_trips": measured.round_trips} | numbered(points)

    @property
    def seconds_per_sweep(self) -> float:
        sweeping = make_tempering(self.hamiltonian, self.ladder, (), self.recording.order).seconds_per_sweep
        return -(-self.replicas // WORD_LANES) * sweeping + len(self.betas) * self._seconds_to_record

    @cached_property
    def _expected_end(self) -> Stage:
        trip = TRIP_SWEEPS * len(self.ladder) ** TRIP_POWER
        burn_in = self.goal.first_burn_in
        if self.burn_in is None:
            burn_in = max(burn_in, int(min(2 * trip, 0.7 * self.longest_burn_in)))
        some = (self._point_at(self.betas[place]) for place in (0, len(self.betas) // 2, -1))
        needed = max(3 * trip, *(each.expected_sweeps(tau=len(self.ladder) / 2) for each in some))
        return Stage(burn_in, self.sweeps or math.ceil(min(needed, self.most_sweeps(burn_in))))

    def memory(self, *, whole: bool) -> float:
        groups = self.groups()
        tallies = len(self.betas) * (costs.HISTOGRAM_BYTES + groups[0].replicas * self.bytes_per_replica)
        snapshots = len(self.betas) * sum(each.memory for each in self.measures.values())
        return snapshots + max(3, whole * len(groups)) * (groups[0].sampler().memory + tallies)

    @property
    def parts_bytes(self) -> float:
        histograms = sum(each.histogram for each in self.points) * -(-self.replicas // WORD_LANES)
        return len(self.betas) * super().parts_bytes + histograms * costs.STORED_HISTOGRAM


class LineMeasurement(Measurement):
    """The line goes on while any of its points has to."""

    chain: TemperedChain
    tallies: Sequence[Any]  # each a `LadderTally`

    def _slowest(self, name: str) -> float:
        return min(int(each.counts[name].min()) for each in self.tallies) / len(self.chain.ladder)

    @cached_property
    def early_trips(self) -> float:
        return self._slowest("early_trips")

    @cached_property
    def round_trips(self) -> float:
        return self._slowest("round_trips")

    @property
    def swap_rates(self) -> Floats:
        swaps = np.sum([each.counts["swaps"][:-1] for each in self.tallies], axis=0)
        return swaps / (len(self.tallies) * WORD_LANES * self.stage.sweeps)

    @cached_property
    def points(self) -> list["RungMeasurement"]:
        return [
            RungMeasurement(chain, self.stage, [each.points[number] for each in self.tallies], self)
            for number, chain in enumerate(self.chain.points)
        ]

    @property
    def is_settled(self) -> bool:
        return self.early_trips >= MARGIN * LEAST_EARLY_TRIPS and all(each.is_settled for each in self.points)

    @cached_property
    def flaw(self) -> Flaw:
        """DRIFTING if a longer burn-in would help."""
        flaws = [each.flaw for each in self.points]
        return Flaw.DRIFTING if Flaw.DRIFTING in flaws or self.early_trips < LEAST_EARLY_TRIPS else max(flaws)


class RungMeasurement(Measurement):
    def __init__(
        self, chain: PointChain, stage: Stage, tallies: Sequence[Any], line: LineMeasurement
    ) -> None:
        super().__init__(chain, stage, tallies)
        self.made_trips = line.early_trips >= LEAST_EARLY_TRIPS and line.round_trips >= LEAST_TRIPS
        self.arrivals = line.round_trips * len(line.chain.ladder)  # of configurations from the hottest rung

    @cached_property
    def flaw(self) -> Flaw:
        return super().flaw if self.made_trips else Flaw.FEW_TRIPS

    @cached_property
    def _valleys(self) -> list[Excitation]:
        """One stays on a rung no longer than until the next configuration arrives."""
        longest = max(self.stage.sweeps / self.arrivals, 1) if self.arrivals else math.inf
        return [each._replace(lifetime=min(each.lifetime, longest)) for each in super()._valleys]


def _settings(chain: Chain, **changes: Any) -> dict[str, Any]:
    return {each.name: getattr(chain, each.name) for each in fields(Chain)} | changes
