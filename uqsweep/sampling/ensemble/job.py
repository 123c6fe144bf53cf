"""The disorder average of a line of temperatures, as a job whose parts are groups of samples."""

import math
import time
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uqsweep.models.base import Floats
from uqsweep.models.disorder import MAX_SAMPLES
from uqsweep.sampling.ensemble.averages import AVERAGED
from uqsweep.sampling.ensemble.sample_groups import SampleGroup
from uqsweep.sampling.ensemble.setup import Setup
from uqsweep.sampling.ensemble.totals import Totals
from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.records import VERSION, Flaw, Record, identifier

AT_ONCE, BYTES_AT_ONCE = 1024, 2**27  # the most groups whose records the driver holds together
MOST_WORK = 2**45  # spin updates at each temperature, about an hour's, up to which a precision adds samples
AIM = 1.2  # times the samples that a precision seems to need, since the errors are noisy themselves
MOST_GROWTH = 16  # of the samples in one step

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
        deadline, course = time.monotonic() + seconds, self.in_parts()
        groups = next(course)
        while True:
            records = []
            for group in groups:
                records.append(group.advance(None, deadline - time.monotonic()))
                if not group.finished(records[-1]):
                    return {"version": VERSION}
            try:
                groups = course.send(records)
            except StopIteration as end:
                return end.value

    def in_parts(self) -> Course:
        """All samples together see a smaller drift than a group does. Then every group runs twice as long."""
        # A precision takes whole groups: the error of a few samples may be small by chance.
        samples = self.n_groups * WORD_LANES if self.precision else self.samples
        totals, least, limit = Totals(self.setup, self.samples), dict[int, int](), self.setup.ends[-1]
        while True:
            while totals.samples < samples:
                for record in (yield self._next_groups(totals.samples, samples, least)):
                    totals.add(record)
            result = totals.result()
            if totals.drifted.any() and not totals.flaws.any() and min(totals.ends) < limit:
                least = {number: min(2 * end, limit) for number, end in enumerate(totals.ends)}
                totals = Totals(self.setup, self.samples)
            elif (wanted := self._samples_for(result, totals)) > samples:
                samples = wanted
            else:
                imprecise = (result["flaws"] == Flaw.NONE) & ~(self._shortfall(result) <= 1)
                result["flaws"][imprecise] = Flaw.IMPRECISE
                return result | {"version": VERSION, "id": identifier(self.key.encode())}

    def _next_groups(self, done: int, samples: int, least: Mapping[int, int]) -> list[SampleGroup]:
        """As many as run together. `least` has the sweeps that some of them need, by number."""
        at_once = min(AT_ONCE, math.ceil(BYTES_AT_ONCE / self.setup.record_bytes))
        numbers = range(done // WORD_LANES, -(-samples // WORD_LANES))[:at_once]
        return [
            SampleGroup(self.setup, each, min(samples - each * WORD_LANES, WORD_LANES), least.get(each, 0))
            for each in numbers
        ]

    def _shortfall(self, result: Record) -> Floats:
        """By temperature: the greatest ratio of an error to its target."""
        ratios = [result["errors"][:, list(AVERAGED).index(name)] / goal for name, goal in self.precision]
        return np.max([np.zeros(len(self.setup.betas)), *ratios], axis=0)

    def _samples_for(self, result: Record, totals: Totals) -> int:
        """How many the precision needs, as far as they are affordable. More samples mend no flaw."""
        shortfall = np.nan_to_num(self._shortfall(result)[result["flaws"] == Flaw.NONE]).max(initial=0)
        if shortfall <= 1:
            return totals.samples
        affordable = MOST_WORK / (np.mean(totals.ends) * self.setup.work_per_sweep)
        needed = AIM * min(shortfall**2, MOST_GROWTH) * totals.samples / WORD_LANES
        return min(math.ceil(min(needed, affordable)) * WORD_LANES, MAX_SAMPLES)
