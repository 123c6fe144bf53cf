"""A Monte Carlo run as a job: groups of replicas that advance in stages, in one place or in many."""

import hashlib
import json
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import NamedTuple

from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.models.orders import UNIFORM
from uqsweep.sampling import costs, stopping
from uqsweep.sampling.decisions import FIRST_CHECK, Measurement, course
from uqsweep.sampling.excitations import has_rival_valleys
from uqsweep.sampling.fluctuations import expected_fluctuations
from uqsweep.sampling.groups import Group, GroupJob, Stage
from uqsweep.sampling.kernels.sampler import Sampler, make_sampler
from uqsweep.sampling.measures import Measure, measures_of
from uqsweep.sampling.records import LEVEL_COLUMNS, VERSION, Goal, Record, upgraded
from uqsweep.sampling.statistics import histograms
from uqsweep.sampling.statistics.energy_histograms import binning_of
from uqsweep.sampling.statistics.series import Recording
from uqsweep.sampling.statistics.tally import Tally

RULES = 1  # the version of the rules for starting and stopping
FIRST_BURN_IN = 64
BELOW_ROUNDING = 1e-15
EARLY_FORECAST = 0.05  # of its time, after which a whole chain looks whether it can finish
OVERSHOOT = 1.2  # a run stops at the first check after it has enough, and checks are 1.4 times apart


class _Traits(NamedTuple):
    """What a chain keeps of its sampler, which is itself too big to send."""

    version: int
    warm_up: int
    seconds_per_sweep: float


@dataclass(frozen=True)
class Chain(ABC):
    """Replicas of one Hamiltonian. A subclass says what they estimate. Counts are per replica.

    Without `burn_in`, the burn-in doubles until an equally long stretch after it looks stationary. Without
    `sweeps`, the run goes on until it has converged and `has_enough`. `max_sweeps` caps burn-in and
    measurement together.
    """

    hamiltonian: Hamiltonian
    seed: int = 0
    _: KW_ONLY
    algorithm: str = "metropolis"
    replicas: int = 64
    sweeps: int | None = None
    burn_in: int | None = None
    max_sweeps: int | None = None
    precision: tuple[tuple[str, float], ...] = ()  # the standard errors to reach, by observable
    histogram: bool = False
    recording: Recording = Recording()  # noqa: RUF009 (it is immutable)

    @property
    @abstractmethod
    def place(self) -> tuple[float, ...]:
        """The numbers that set this chain's random stream apart from that of others on its lattice."""

    @abstractmethod
    def results(self, measured: Measurement) -> Record:
        """The fields of a finished record."""

    def measurement(self, stage: Stage, tallies: Sequence[Tally]) -> Measurement:
        return Measurement(self, stage, tallies)

    def tally_from(self, summary: Record) -> Tally:
        return Tally.from_summary(self.hamiltonian, self.recording, summary)

    def has_enough(self, measured: Measurement) -> bool:
        """Whether a converged run of automatic length may stop."""
        if measured.would_sample_more(stopping.VALLEY_PATIENCE / self.work_per_sweep):
            return False
        return stopping.has_enough(measured.found, measured.stage.sweeps, self.replicas, self.work_per_sweep)

    def sweeps_needed(self, measured: Measurement) -> float:
        """A forecast of where a run of automatic length will stop, for its time left."""
        return measured.found.slowest * max(stopping.LEAST_RUN, 2 * stopping.ENOUGH_SAMPLES / self.replicas)

    def sampler(self, replicas: int | None = None) -> Sampler:
        """By default one for all replicas, which states their limits and their cost."""
        order = self.recording.order
        return make_sampler(self.hamiltonian, replicas or self.replicas, self.algorithm, order=order)

    @cached_property
    def group_size(self) -> int:
        return costs.group_size(self.hamiltonian, self.algorithm, self.recording.order)

    @cached_property
    def _traits(self) -> _Traits:
        sampler = self.sampler()
        seconds, size = sampler.seconds_per_sweep, self.group_size
        if self.replicas > size:
            seconds = self.sampler(size).seconds_per_sweep * self.replicas / size
            # The last group may have so few replicas that its sampler is of another version.
            sampler = self.sampler(self.replicas % size or size)
        return _Traits(sampler.version, sampler.warm_up, seconds)

    @cached_property
    def measures(self) -> dict[str, Measure]:
        return measures_of(self.hamiltonian, self.recording)

    @property
    def _measure_bytes(self) -> int:
        """Of the measures' sums, for each replica."""
        replicas = min(self.replicas, self.group_size)
        return sum(8 * math.prod(each.shape(replicas, replicas)[:2]) for each in self.measures.values())

    @property
    def bytes_per_replica(self) -> int:
        """Of its tally. The jackknife makes copies."""
        return costs.TALLY_BYTES + 4 * self._measure_bytes

    def groups(self) -> list[Group]:
        size, groups = self.group_size, []
        for number, first in enumerate(range(0, self.replicas, size)):
            replicas = min(size, self.replicas - first)
            stream = self._stream(replicas) + (f",group {number}" if number else "")
            blocks = histograms.BLOCKS if number == 0 else 1  # the first group may be the only one
            pooled = self.replicas >= size
            groups.append(
                Group(
                    self.hamiltonian,
                    self.algorithm,
                    replicas,
                    stream,
                    self.recording,
                    blocks * self.histogram,
                    pooled,
                )
            )
        return groups

    def _stream(self, replicas: int) -> str:
        lattice, place = self.hamiltonian.lattice, ",".join(repr(float(each) + 0.0) for each in self.place)
        model = lattice.bonds_per_site if self.hamiltonian.is_plain else self._model_name
        return f"{self.algorithm},{model},{lattice.size},{place},{replicas},{self.seed}"

    @cached_property
    def _model_name(self) -> str:
        """A digest of all that a model has beside its size and its place."""
        hamiltonian, lattice = self.hamiltonian, self.hamiltonian.lattice
        unit, shares = self.recording.unit, self.recording.shares  # which tell couplings apart at β = 0
        parameters = [hamiltonian.further, hamiltonian.anisotropy, float(unit) + 0.0, shares]
        model = [lattice.identity, lattice.boundary, lattice.aspect, *parameters]
        return hashlib.blake2b(json.dumps(model).encode(), digest_size=12).hexdigest()

    def _key_ending(self, sampler_version: int) -> str:
        """The versions, and what is measured: a key holds these, and a stream does not."""
        order = "" if self.recording.order == UNIFORM else f",{self.recording.order}"
        measures = "".join(f",{name}/{interval}" for name, interval in self.recording.measures)
        return f"v{RULES + is_outdated(self.hamiltonian)}.{sampler_version}{order}{measures}"

    def base_key(self, kept: str) -> str:
        """Stored records are found by this text, so it may change only where they no longer serve."""
        ending = self._key_ending(self._traits.version)
        return f"{self._stream(self.replicas)},{self.burn_in},{kept},{ending}"

    @cached_property
    def work_per_sweep(self) -> int:
        return costs.work_per_sweep(self.hamiltonian, self.algorithm, self.replicas, self.recording.order)

    @cached_property
    def goal(self) -> Goal:
        limit = self._limit()
        room = limit // 2 if self.sweeps is None else limit - self.sweeps
        burn_in = max(1, min(FIRST_BURN_IN, room)) if self.burn_in is None else self.burn_in
        return Goal(max(burn_in, self._traits.warm_up), self.sweeps or 0, limit, dict(self.precision))

    def _limit(self) -> int:
        """The most sweeps, burn-in included."""
        if self.max_sweeps is not None:
            return self.max_sweeps
        if self.sweeps is not None:
            return self.sweeps + (self.sweeps if self.burn_in is None else self.burn_in) + FIRST_BURN_IN
        return stopping.default_limit(self.work_per_sweep, precise=bool(self.precision)) + (self.burn_in or 0)

    @property
    def longest_burn_in(self) -> int:
        """How far the burn-in may grow."""
        limit = self.goal.limit
        return limit // 2 if self.sweeps is None else min(self.sweeps, limit - self.sweeps)

    def most_sweeps(self, burn_in: int) -> int:
        """To measure, after this burn-in."""
        return self.sweeps or max(self.goal.limit - burn_in, 1)

    @property
    def seconds_per_sweep(self) -> float:
        return self._traits.seconds_per_sweep + self._seconds_to_record

    @property
    def _seconds_to_record(self) -> float:
        """The samples of one sweep, with their measures."""
        replicas = min(self.replicas, self.group_size)
        measuring = sum(each.nanoseconds(replicas) / each.interval for each in self.measures.values())
        return (costs.SECONDS_PER_SAMPLE + 1e-9 * measuring / replicas) * self.replicas

    @property
    def seconds(self) -> float:
        """The estimated CPU time."""
        return costs.SECONDS_TO_SET_UP + self._expected_end.elapsed * self.seconds_per_sweep

    @cached_property
    def _expected_end(self) -> Stage:
        """The factors of the burn-in are fitted to the lengths that runs choose."""
        tau, burn_in = costs.expected_tau(self.hamiltonian, self.algorithm), self.goal.first_burn_in
        if self.burn_in is None:
            burn_in = max(burn_in, int(min(tau * max(24, 768 / self.replicas), 0.7 * self.longest_burn_in)))
        return Stage(
            burn_in, self.sweeps or math.ceil(min(self.expected_sweeps(tau), self.most_sweeps(burn_in)))
        )

    def expected_sweeps(self, tau: float) -> float:
        """Where a run of automatic length will stop, before anything is measured."""
        per_sample = OVERSHOOT * 2 * tau / self.replicas  # sweeps, for one that is independent
        for_tails = per_sample * stopping.ENOUGH_EVENTS * expected_fluctuations(self.hamiltonian).kurtosis
        return max(
            OVERSHOOT * stopping.LEAST_RUN * tau,
            per_sample * stopping.ENOUGH_SAMPLES,
            stopping.LEAST_WORK / self.work_per_sweep,
            min(for_tails, stopping.PATIENCE / self.work_per_sweep),
        )

    @property
    def parts_bytes(self) -> float:
        """The estimated disk space that running in parts adds: each group's checkpoint and summaries."""
        (burn_in, sweeps), stages, first_check = self._expected_end, 1.0, FIRST_CHECK
        if self.burn_in is None:
            stages, first_check = stages + math.log2(2 * burn_in / self.goal.first_burn_in), burn_in
        if self.sweeps is None:
            stages += 2 * math.log2(max(sweeps / first_check, 1))
        sums = (stages + 1) * self.replicas * (costs.STORED_SUMS + self._measure_bytes / 2)
        spins = self.hamiltonian.n_spins * self.replicas / 8
        return sums + spins + self.histogram_width * len(self.groups()) * costs.STORED_HISTOGRAM

    @property
    def histogram_width(self) -> float:
        """The size of its histogram, beside that of a plain ferromagnet's."""
        return (
            binning_of(self.hamiltonian, self.recording.order).columns / LEVEL_COLUMNS
            if self.histogram
            else 0
        )

    def memory(self, *, whole: bool) -> float:
        """The estimated bytes: of a group and its checkpoints, or of all groups if it may run `whole`."""
        group, each_replica = self.groups()[0], self.bytes_per_replica
        in_parts = 3 * (group.sampler().memory + each_replica * group.replicas)
        snapshots = sum(each.memory for each in self.measures.values())
        return snapshots + max(in_parts, whole * (self.sampler().memory + each_replica * self.replicas))

    def finished(self, record: Record) -> bool:
        record = upgraded(record)
        return "flaw" in record and Goal(**record["goal"]) == self.goal

    def advance(self, record: Record | None, seconds: float) -> Record:
        """The whole chain, here. It keeps no checkpoint: one that would take too long is done `in_parts`."""
        deadline = time.monotonic() + seconds
        runs, stages = [group.run() for group in self.groups()], course(self)
        stage = next(stages)
        while all(run.advance(stage, deadline) for run in runs):
            measured = self.measurement(stage, [run.tally for run in runs])
            try:
                stage = stages.send(measured)
            except StopIteration as end:
                return self._record(end.value)
            if stage.elapsed * self.seconds_per_sweep > EARLY_FORECAST * seconds:
                ahead = self._forecast(measured, stage, stage.elapsed) - measured.stage.elapsed
                if time.monotonic() + ahead * self.seconds_per_sweep > deadline:
                    break
        return {"version": VERSION}

    def in_parts(self) -> Generator[Sequence[GroupJob], Sequence[Record], Record]:
        """The same record, bit for bit, from a job for each group and stage."""
        groups, stages = self.groups(), course(self)
        keys = [f"{group.stream},{self._key_ending(group.sampler().version)}" for group in groups]
        each_sweep = self.seconds_per_sweep / len(groups)
        stage, before = next(stages), Stage(0, 0)
        forecast: float = self._expected_end.elapsed
        while True:
            summaries = yield [
                GroupJob(group, stage, key, each_sweep, before.elapsed, forecast)
                for group, key in zip(groups, keys, strict=True)
            ]
            measured = self.measurement(stage, [self.tally_from(each) for each in summaries])
            try:
                before, stage = stage, stages.send(measured)
            except StopIteration as end:
                return self._record(end.value)
            forecast = self._forecast(measured, stage, forecast)

    def _forecast(self, measured: Measurement, stage: Stage, earlier: float) -> float:
        """The sweeps that will have elapsed at the end, if `stage` comes next."""
        if stage.burn_in != measured.stage.burn_in:  # τ is not known yet
            return earlier
        needed = self.sweeps or min(self.sweeps_needed(measured), self.most_sweeps(stage.burn_in))
        return stage.burn_in + needed

    def _record(self, measured: Measurement) -> Record:
        common = {"version": VERSION, "goal": self.goal._asdict(), "flaw": int(measured.flaw)}
        return common | measured.stage._asdict() | self.results(measured)


def is_outdated(hamiltonian: Hamiltonian) -> bool:
    """Whether the rules of version 1 could go wrong here: they started every replica in one valley."""
    return hamiltonian.is_plain and has_rival_valleys(hamiltonian, BELOW_ROUNDING)
