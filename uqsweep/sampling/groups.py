"""A group of replicas: the unit of work. Groups never meet while they sweep, so they can run anywhere."""

import hashlib
import math
import time
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.sampling.kernels.sampler import Sampler, make_sampler
from uqsweep.sampling.kernels.samples import NO_SNAPSHOTS, Samples
from uqsweep.sampling.measures import measures_of
from uqsweep.sampling.records import VERSION, Record
from uqsweep.sampling.statistics.series import Recording
from uqsweep.sampling.statistics.tally import Tally

BUFFER = 2**15  # samples, which stay in the CPU's cache
SNAPSHOT_WORDS = 2**18  # in one step, for the same reason
LONGEST_STEP = 0.25  # estimated seconds between two returns to Python


class Stage(NamedTuple):
    """How far every group goes before the next decision."""

    burn_in: int
    sweeps: int  # measured

    @property
    def elapsed(self) -> int:
        return self.burn_in + self.sweeps


@dataclass(frozen=True)
class Group:
    """All that its samples depend on. That excludes the other groups, so more can be added."""

    hamiltonian: Hamiltonian
    algorithm: str
    replicas: int
    stream: str  # from which its random numbers follow
    recording: Recording
    histogram_blocks: int
    pooled: bool  # whether its tally has the shape that lets it join others

    def sampler(self) -> Sampler:
        return make_sampler(self.hamiltonian, self.replicas, self.algorithm, order=self.recording.order)

    def tally(self) -> Tally:
        return Tally(
            self.hamiltonian,
            self.replicas,
            self.recording,
            histogram_blocks=self.histogram_blocks,
            pooled=self.pooled,
            measures=measures_of(self.hamiltonian, self.recording),
        )

    def run(self, checkpoint: Record | None = None) -> "Run":
        return Run(self, checkpoint)


class Run:
    """A group in motion."""

    def __init__(self, group: Group, checkpoint: Record | None = None) -> None:
        self.group, self.sampler, self.tally = group, group.sampler(), group.tally()
        self._rows = max(1, min(BUFFER // group.replicas, int(LONGEST_STEP / self.sampler.seconds_per_sweep)))
        for measure in self.tally.measures.values():
            if measure.needs_snapshots:
                at_once = max(SNAPSHOT_WORDS // group.hamiltonian.n_spins, 1)
                self._rows = min(self._rows, at_once * measure.interval)
        if checkpoint is None:
            entropy = int.from_bytes(hashlib.blake2b(group.stream.encode(), digest_size=16).digest())
            self.state, self.elapsed = self.sampler.start(np.random.SeedSequence(entropy)), 0
        else:
            names = (name for name in checkpoint if name.startswith("state."))
            self.state = {name.removeprefix("state."): np.array(checkpoint[name]) for name in names}
            self.elapsed = checkpoint["elapsed"]
            self.tally.restore(checkpoint)

    def advance(self, stage: Stage, deadline: float = math.inf) -> bool:
        """Sweep to the end of the stage, or until the clock passes `deadline`. True if it got there."""
        if self.tally.sweeps and self.elapsed <= stage.burn_in:  # what was measured has become burn-in
            self.tally.clear()
        while self.elapsed < stage.elapsed:
            measuring = self.elapsed >= stage.burn_in
            sweeps = min((stage.elapsed if measuring else stage.burn_in) - self.elapsed, self._rows)
            self._sweep(sweeps, measuring)
            self.elapsed += sweeps
            if time.monotonic() > deadline:
                break
        return self.elapsed == stage.elapsed

    def _empty_samples(self, rows: int) -> Samples:
        return Samples.empty(self.group.hamiltonian, rows, self.group.replicas, self.group.recording.order)

    def _sweep(self, sweeps: int, measuring: bool) -> None:
        samples = self._empty_samples(sweeps)
        snapshots = self.tally.empty_snapshots(sweeps) if measuring else NO_SNAPSHOTS
        flipped = self.sampler.advance(self.state, samples, snapshots)
        if measuring:
            self.tally.add(samples, flipped, snapshots)

    def checkpoint(self) -> Record:
        state = {f"state.{name}": array for name, array in self.state.items()}
        return {"version": VERSION, "elapsed": self.elapsed} | self.tally.checkpoint() | state


@dataclass(frozen=True)
class GroupJob:
    """One stage of one group. The stages of a group share a checkpoint, and leave only their summaries."""

    group: Group
    stage: Stage
    checkpoint_key: str
    seconds_per_sweep: float
    elapsed_before: int  # at the end of the stage before
    forecast: float  # of the sweeps that will have elapsed at the end of the last

    @property
    def seconds(self) -> float:
        return (self.stage.elapsed - self.elapsed_before) * self.seconds_per_sweep

    @property
    def seconds_after(self) -> float:
        return max(self.forecast - self.stage.elapsed, 0) * self.seconds_per_sweep

    @cached_property
    def key(self) -> str:
        return f"{self.checkpoint_key},{self.stage.burn_in}+{self.stage.sweeps}"

    def finished(self, record: Record) -> bool:
        return (record["elapsed"], record["sweeps"]) == (self.stage.elapsed, self.stage.sweeps)

    def advance(self, record: Record | None, seconds: float) -> Record:
        deadline = time.monotonic() + seconds
        run = self.group.run(record if record and self._passes_through(record) else None)
        summary = run.tally.summary() if run.advance(self.stage, deadline) else {}
        return run.checkpoint() | summary

    def summary(self, record: Record) -> Record:
        """What the next decision needs of a finished record."""
        return {name: each for name, each in record.items() if not name.startswith(("state.", "fine."))}

    def seconds_left(self, checkpoint: Record | None) -> float:
        elapsed = checkpoint["elapsed"] if checkpoint and self._passes_through(checkpoint) else 0
        return (self.stage.elapsed - elapsed) * self.seconds_per_sweep

    def _passes_through(self, checkpoint: Record) -> bool:
        """Whether a fresh run of this stage would meet that state."""
        elapsed, burn_in = checkpoint["elapsed"], checkpoint["elapsed"] - checkpoint["sweeps"]
        return elapsed <= self.stage.burn_in or (
            burn_in == self.stage.burn_in and elapsed <= self.stage.elapsed
        )
