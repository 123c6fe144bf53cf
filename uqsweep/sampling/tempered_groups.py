"""A group of replicas that are whole ladders, with a tally for each β that was asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqsweep.sampling.groups import Group, Run
from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.kernels.samples import NO_SNAPSHOTS, Samples
from uqsweep.sampling.kernels.tempering import TemperedCurieWeiss, Tempering, make_tempering
from uqsweep.sampling.records import Record, numbered, part_of
from uqsweep.sampling.statistics.tally import Tally

COUNTS = "early_trips", "round_trips", "swaps"  # by replica in the burn-in and since, and by rung since
FEWEST_ROWS = 128  # sweeps in one step, below which the calls of the tallies cost more than their work


class LadderTally:
    """The tallies of a line's points, and the counts of its swaps."""

    def __init__(self, points: Sequence[Tally], counts: Record) -> None:
        self.points, self.replicas, self.measures = points, points[0].replicas, points[0].measures
        self.counts: dict[str, NDArray[np.int64]] = {name: np.array(counts[name]) for name in COUNTS}

    @property
    def sweeps(self) -> int:
        return self.points[0].sweeps

    def checkpoint(self) -> Record:
        return {"sweeps": self.sweeps} | self.counts | numbered(each.checkpoint() for each in self.points)

    def summary(self) -> Record:
        return numbered(each.summary() for each in self.points)

    def restore(self, checkpoint: Record) -> None:
        self.counts = {name: np.array(checkpoint[name]) for name in COUNTS}
        for number, each in enumerate(self.points):
            each.restore(part_of(checkpoint, number))

    def clear(self) -> None:
        self.counts["early_trips"] += self.counts["round_trips"]
        self.counts["round_trips"][:] = self.counts["swaps"][:] = 0
        for each in self.points:
            each.clear()


@dataclass(frozen=True)
class LadderGroup(Group):
    """Its `hamiltonian` is the energy: that at β = 1."""

    ladder: tuple[float, ...]
    betas: tuple[float, ...]  # that are recorded
    histograms: tuple[bool, ...]  # whether each of those keeps one

    def sampler(self) -> Tempering | TemperedCurieWeiss:
        recorded = np.isin(self.ladder, self.betas).tolist()
        return make_tempering(self.hamiltonian, self.ladder, recorded, self.recording.order)

    def tally(self) -> Any:
        points = (
            replace(
                self, hamiltonian=self.hamiltonian.scaled(beta), histogram_blocks=self.histogram_blocks * kept
            )
            for beta, kept in zip(self.betas, self.histograms, strict=True)
        )
        lengths = self.replicas, self.replicas, len(self.ladder)
        counts = {name: np.zeros(length, np.int64) for name, length in zip(COUNTS, lengths, strict=True)}
        return LadderTally([Group.tally(each) for each in points], counts)

    def run(self, checkpoint: Record | None = None) -> "LadderRun":
        return LadderRun(self, checkpoint)


class LadderRun(Run):
    group: LadderGroup
    tally: Any  # a `LadderTally`

    def __init__(self, group: LadderGroup, checkpoint: Record | None = None) -> None:
        super().__init__(group, checkpoint)
        self._rows = min(self._rows, max(self._rows // len(group.betas), FEWEST_ROWS))
        self._recorded = np.searchsorted(group.ladder, group.betas)

    def _sweep(self, sweeps: int, measuring: bool) -> None:
        points, counts, replicas = self.tally.points, self.tally.counts, self.group.replicas
        samples = self._empty_samples(len(points) * sweeps)
        after, words = points[0].empty_snapshots(sweeps) if measuring else NO_SNAPSHOTS
        snapshots = NO_SNAPSHOTS._replace(after=after, words=np.tile(words, (len(points), 1)))
        for name in "flips", "swaps", "round_trips":
            self.state[name][:] = 0
        self.sampler.advance(self.state, samples, snapshots)

        counts["round_trips" if measuring else "early_trips"] += self.state["round_trips"][:replicas]
        if not measuring:
            return
        counts["swaps"] += self.state["swaps"]
        flips = self.state["flips"][self._recorded]
        if self.group.hamiltonian.lattice.is_complete:  # its sampler counts those of unused lanes too
            flips = flips * replicas / WORD_LANES
        for number, tally in enumerate(points):
            own = Samples._make(each[number * sweeps : (number + 1) * sweeps] for each in samples)
            own_words = snapshots.words[number * len(after) : (number + 1) * len(after)]
            tally.add(own, flips[number].item(), snapshots._replace(words=own_words))
