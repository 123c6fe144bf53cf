"""The layout of a chain's record. Reading one needs no compiled code.

Every number that is not a histogram or a checkpoint lies in one vector, since each array costs time to store.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Record = dict[str, NDArray[Any]]
Statistic = Literal["bond", "abs_magnetization"]  # Σσσ and |Σσ|, not divided by N
FEWEST_NODES = 24  # a histogram with fewer has a node for every value, and is not interpolated
NAMES = (
    "magnetization",
    "abs_magnetization",
    "bond",
    "energy",
    "susceptibility",
    "abs_susceptibility",
    "specific_heat",
    "binder",
)


class Flaw(IntEnum):
    """Why a run has not converged."""

    NONE = 0
    SHORT = 1
    DRIFTING = 2
    STUCK = 3


class Place(NamedTuple):
    dimension: int
    size: int
    beta: float
    h: float
    J: float


class Progress(NamedTuple):
    finished: float
    elapsed: float  # sweeps, burn-in included
    burn_in: float
    flipped: float  # spins, since the burn-in
    denied: float  # the shortest burn-in that was wanted but past the limit
    trial: float  # whether the burn-in has yet to be judged


class Outcome(NamedTuple):
    values: Sequence[float]  # in the order of NAMES
    errors: Sequence[float]
    tau_int: float
    rhat: float
    flaw: float
    acceptance: float
    sweeps: float
    burn_in: float


class Histogram(NamedTuple):
    """`sums[block, column, node]` holds Σ1, Σ|m|, Σm² and Σm⁴. Interpolation makes a few of them negative."""

    nodes: Floats
    sums: NDArray[np.floating]


_PROGRESS = len(Place._fields)
_GOAL = _PROGRESS + len(Progress._fields)
_OUTCOME = _GOAL + 3 + len(NAMES)


def pack(place: Place, progress: Progress, goal: Sequence[float], outcome: Outcome | None) -> Record:
    results = (*outcome.values, *outcome.errors, *outcome[2:]) if outcome else ()
    return {"chain": np.array((*place, *progress, *goal, *results), float)}


def place_of(record: Record) -> Place:
    dimension, size, beta, h, J = record["chain"][:_PROGRESS].tolist()
    return Place(int(dimension), int(size), beta, h, J)


def progress_of(record: Record) -> tuple[Progress, tuple[float, ...]]:
    """How far the run has come, and the `Chain.goal` that it ran toward."""
    numbers = record["chain"][:_OUTCOME].tolist()
    return Progress(*numbers[_PROGRESS:_GOAL]), tuple(numbers[_GOAL:])


def outcome_of(record: Record) -> Outcome:
    """The results of a finished run."""
    numbers, n = record["chain"][_OUTCOME:].tolist(), len(NAMES)
    return Outcome(numbers[:n], numbers[n : 2 * n], *numbers[2 * n :])


def histogram_of(record: Record, statistic: Statistic) -> Histogram:
    return Histogram(record[f"nodes.{statistic}"], record[statistic].astype(float))
