"""The disorder average of a line of temperatures, as a job whose parts are groups of samples."""

import math
import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from uqsweep.models.base import Floats
from uqsweep.models.disorder import MAX_SAMPLES
from uqsweep.models.observables import BY_SAMPLE
from uqsweep.sampling.ensemble.averages import (
    AVERAGED,
    MOMENTS,
    Averages,
    estimates,
    observables,
    one_flip,
    shifts_of,
)
from uqsweep.sampling.ensemble.equilibration import has_drifted
from uqsweep.sampling.ensemble.sample_groups import SampleGroup
from uqsweep.sampling.ensemble.setup import Setup
from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.records import VERSION, Flaw, Record, identifier

AT_ONCE = 1024  # groups, whose records the driver holds together
MOST_WORK = 2**45  # spin updates at each temperature, about an hour's, up to which a precision adds samples
AIM = 1.2  # times the samples that a precision seems to need, since the errors are noisy themselves
CURVES = "correlation", "distribution"

Course = Generator[Sequence[SampleGroup], Sequence[Record], Record]


@dataclass(frozen=True)
class Ensemble:
    """Its record has arrays by `betas`. `values`, `errors` and `shifts` are by those and by `AVERAGED`."""

    setup: Setup
    samples: int  # or the least, with a precision
    precision: tuple[tuple[str, float], ...] = ()

    @cached_property
    def key(self) -> str:
        return f"{self.setup.key},{self.samples},{self.precision},{self.setup.ends[-1]}"

    @property
    def n_groups(self) -> int:
        return -(-self.samples // WORD_LANES)

    @property
    def seconds(self) -> float:
        return self.n_groups * SampleGroup(self.setup, 0).seconds

    def finished(self, record: Record) -> bool:
        return "flaws" in record

    def advance(self, record: Record | None, seconds: float) -> Record:
        """All groups, here. It keeps no checkpoint: one that would take too long is done `in_parts`."""
        deadline, course, done = time.monotonic() + seconds, self.in_parts(), dict[str, Record]()
        groups = next(course)
        while True:
            for group in groups:
                if group.key not in done:
                    done[group.key] = group.advance(None, deadline - time.monotonic())
                    if not group.finished(done[group.key]):
                        return {"version": VERSION}
            try:  # only a precision asks for a group again
                groups = course.send(
                    [done[each.key] if self.precision else done.pop(each.key) for each in groups]
                )
            except StopIteration as end:
                return end.value

    def in_parts(self) -> Course:
        """All samples together see a smaller drift than a group does. Then every group runs twice as long."""
        samples, least = self.samples, dict[int, int]()
        while True:
            totals = _Totals(self.setup, samples)
            for first in range(0, samples, AT_ONCE * WORD_LANES):
                starts = range(first, min(first + AT_ONCE * WORD_LANES, samples), WORD_LANES)
                groups = [
                    SampleGroup(self.setup, number, min(samples - start, WORD_LANES), least.get(number, 0))
                    for start in starts
                    for number in [start // WORD_LANES]
                ]
                for start, record in zip(starts, (yield groups), strict=True):
                    totals.add(start, record)
            result, limit = totals.result(), self.setup.ends[-1]
            if has_drifted(totals.drifts).any() and not totals.flaws.any() and min(totals.ends) < limit:
                least = {number: min(2 * end, limit) for number, end in enumerate(totals.ends)}
            elif (wanted := self._samples_for(result, totals)) > samples:
                samples = wanted
            else:
                imprecise = (result["flaws"] == Flaw.NONE) & ~(self._shortfall(result) <= 1)
                result["flaws"][imprecise] = Flaw.IMPRECISE
                return result | {"version": VERSION, "id": identifier(self.key.encode())}

    def _shortfall(self, result: Record) -> Floats:
        """By temperature: the greatest ratio of an error to its target."""
        ratios = [result["errors"][:, list(AVERAGED).index(name)] / goal for name, goal in self.precision]
        return np.max([np.zeros(len(self.setup.betas)), *ratios], axis=0)

    def _samples_for(self, result: Record, totals: "_Totals") -> int:
        """How many the precision needs, as far as they are affordable. More samples mend no flaw."""
        shortfall = np.nan_to_num(self._shortfall(result)[result["flaws"] == Flaw.NONE]).max(initial=0)
        if shortfall <= 1:
            return totals.samples
        affordable = MOST_WORK / (np.mean(totals.ends) * self.setup.work_per_sweep)
        needed = AIM * min(shortfall, 4) ** 2 * totals.samples / WORD_LANES
        return min(math.ceil(min(needed, affordable)) * WORD_LANES, MAX_SAMPLES)


class _Totals:
    """The records of the groups, summed as they come."""

    def __init__(self, setup: Setup, samples: int) -> None:
        self.setup, self.samples, temperatures = setup, samples, len(setup.betas)
        self.averages = Averages((temperatures, len(MOMENTS)), samples)
        self.flaws, self.between = np.zeros(temperatures, np.int64), np.zeros(temperatures)
        self.ends: list[int] = []
        self.sums: dict[str, Any] = {}
        self.by_sample: list[tuple[Floats, Floats]] = []
        self.round_trips = math.inf

    @property
    def drifts(self) -> Floats:
        return self.sums["drifts"]

    def add(self, first: int, record: Record) -> None:
        moments, (start, end) = record["moments"], record["window"].tolist()
        lanes = moments.shape[-1]
        self.averages.add(first, moments.swapaxes(0, 1))
        self.flaws, self.between = (
            np.maximum(self.flaws, record["flaws"]),
            np.maximum(self.between, record["between"]),
        )
        self.round_trips = np.minimum(self.round_trips, record["round_trips"])
        self.ends.append(end)
        terms = {name: record[name] for name in ("drifts", "flips", "swaps", *CURVES) if name in record}
        terms |= {
            "tau_int": lanes * record["tau_int"],
            "sweeps": lanes * (end - start),
            "burn_in": lanes * start,
        }
        for name, term in (terms | {"tries": WORD_LANES * self.setup.copies * (end - start)}).items():
            self.sums[name] = self.sums.get(name, 0.0) + term
        if BY_SAMPLE in self.setup.measure:
            values = observables(moments, np.array(self.setup.betas)[:, None], self.setup.energy.lattice)
            self.by_sample.append((values, record["errors"]))

    def result(self) -> Record:
        setup, sums, count = self.setup, self.sums, self.samples
        means, kept = self.averages.resampled()
        found = [
            estimates(own, kept, beta, setup.energy.lattice, one_flip(setup.energy, beta, 1 / count))
            for own, beta in zip(means, setup.betas, strict=True)
        ]
        means, kept = self.averages.coarse().resampled()
        shifts = [
            shifts_of(own, kept, beta, setup.energy.lattice)
            for own, beta in zip(means, setup.betas, strict=True)
        ]
        record = {
            "betas": np.array(setup.betas),
            "shifts": np.array(shifts, np.float32),
            "values": np.array([values for values, _ in found]),
            "errors": np.array([errors for _, errors in found]),
            "flaws": np.where(
                has_drifted(self.drifts) & (self.flaws == Flaw.NONE), Flaw.DRIFTING, self.flaws
            ),
            "samples": count,
            "sweeps": round(sums["sweeps"] / count),
            "burn_in": round(sums["burn_in"] / count),
            "tau_int": sums["tau_int"] / count,
            "rhat": np.maximum(1 - self.between, 1e-12) ** -0.5,
            "acceptance": sums["flips"] / (sums["tries"] * setup.energy.n_spins),
            "swap_rates": sums.get("swaps", np.zeros(1))[:-1] / sums["tries"],
            "round_trips": float(self.round_trips),
        }
        for name in sums.keys() & CURVES:
            mean, square = sums[name] / count
            record[name], record[f"{name}_err"] = mean, np.sqrt(np.maximum(square - mean**2, 0) / (count - 1))
        if self.by_sample:
            record["by_sample"], record["by_sample_err"] = (
                np.concatenate(each, axis=-1) for each in zip(*self.by_sample, strict=True)
            )
        return record
