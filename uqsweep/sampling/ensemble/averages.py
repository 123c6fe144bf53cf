"""From the thermal moments of each sample to the disorder averages, with a jackknife over the samples.

Every moment is averaged as it is. So a susceptibility or specific heat is the mean of its thermal values,
and a Binder ratio or a correlation length is a ratio of means.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.models.lattice import Lattice
from uqsweep.models.observables import CORRELATION_LENGTH, OBSERVABLES, OF_THE_ORDER, Moments, evaluate
from uqsweep.sampling.statistics.jackknife import SECANT, errors_of

MOST_BLOCKS = 1024  # of the jackknife. Sample s is in block s modulo this, so memory stays bounded
COARSE_BLOCKS = 64  # of the shifts that are kept. They give an error to 9%, and divide MOST_BLOCKS
AVERAGED = OBSERVABLES | OF_THE_ORDER | {"correlation_length": CORRELATION_LENGTH}
# Fields of `Moments`, and ⟨m⁴⟩, ⟨O⁴⟩, S(Q) and S(Q + k), from which the others follow.
MOMENTS = (
    *("m", "abs_m", "square", "fourth", "bond", "energy", "m_variance", "abs_m_variance"),
    *(
        "reduced_energy_variance",
        "order",
        "order_square",
        "order_fourth",
        "order_variance",
        "at_q",
        "beside_q",
    ),
)
_SAME = 1e-12  # relative: samples that differ by less show no scatter
_FROZEN = 1e15  # a greater ratio of structure factors has only rounding below the line


def observables(moments: Floats, beta: Any, lattice: Lattice) -> Floats:
    """From an array whose first axis holds MOMENTS, one whose first axis holds AVERAGED."""
    known = dict(zip(MOMENTS, moments, strict=True))
    fourth, order_fourth = known.pop("fourth"), known.pop("order_fourth")
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = known.pop("at_q") / known.pop("beside_q")
        known["structure_ratio"] = np.where(ratio < _FROZEN, ratio, np.nan)
        known["order_kurtosis"] = order_fourth / known["order_square"] ** 2 - 3
    known["fourth_cumulant"] = fourth - 3 * known["square"] ** 2
    found = evaluate(Moments(**known, wave_number=2 * math.pi / lattice.shape[0]), beta, AVERAGED)
    return np.array(list(found.values()))


class Averages:
    """The sums of some numbers of each sample, by block."""

    def __init__(self, shape: tuple[int, ...], samples: int) -> None:
        blocks = min(samples, MOST_BLOCKS)
        self.sums, self.counts = np.zeros((blocks, *shape)), np.zeros(blocks)

    def add(self, first: int, numbers: Floats) -> None:
        """Those of the samples from `first` on, which are along the last axis."""
        blocks = (first + np.arange(numbers.shape[-1])) % MOST_BLOCKS
        np.add.at(self.sums, blocks, np.moveaxis(numbers, -1, 0))
        np.add.at(self.counts, blocks, 1)

    def resampled(self) -> tuple[Floats, Floats]:
        """The means of all samples and of all but each block, along the last axis, and the shares kept."""
        sums, count = np.moveaxis(self.sums, 0, -1), self.counts.sum()
        total = sums.sum(axis=-1, keepdims=True)
        with np.errstate(invalid="ignore", divide="ignore"):  # one sample has no error
            means = np.concatenate([total / count, (total - sums) / (count - self.counts)], axis=-1)
        return means, 1 - self.counts / count

    def coarse(self) -> "Averages":
        """The same, with sample s in block s modulo COARSE_BLOCKS."""
        coarse = Averages(self.sums.shape[1:], min(len(self.counts), COARSE_BLOCKS))
        blocks = np.arange(len(self.counts)) % COARSE_BLOCKS
        np.add.at(coarse.sums, blocks, self.sums)
        np.add.at(coarse.counts, blocks, self.counts)
        return coarse


def shifts_of(means: Floats, kept: Floats, beta: float, lattice: Lattice) -> Floats:
    """How leaving out each of the `coarse` blocks moves each of AVERAGED.

    Summed over the blocks, the product of two such rows is their covariance. That holds between points too,
    since a sample is in the same block at every β, however many samples each point has.
    """
    functions = observables(means, beta, lattice)
    shifts = (functions[:, 1:] - functions[:, :1]) * np.sqrt(kept)
    return np.pad(shifts, ((0, 0), (0, COARSE_BLOCKS - len(kept))))


def estimates(
    means: Floats, kept: Floats, beta: float, lattice: Lattice, unseen: Mapping[str, float] | None = None
) -> tuple[Floats, Floats]:
    """The values and errors of AVERAGED, from the resampled means of MOMENTS.

    `unseen` is what one more sample, of a kind that none of these has, might add to each mean. Where few
    samples carry a moment's scatter, its tail has not been met. The error allows for that, over their number.
    """
    change = SECANT * np.array([(unseen or {}).get(name, 0.0) for name in MOMENTS]) / _carriers(means)
    functions = observables(np.column_stack([means, *[means[:, 0] + change] * 2]), beta, lattice)
    return functions[:, 0], errors_of(functions, kept)


def _carriers(means: Floats) -> Floats:
    """By moment, the blocks over their kurtosis: a third of Gaussian ones, and 1 for one outlier."""
    shifts = means[:, 1:] - means[:, :1]
    largest = np.abs(shifts).max(axis=1, keepdims=True)
    scatters = largest * shifts.shape[1] > _SAME * np.abs(means[:, :1])
    squares = np.divide(shifts, largest, out=np.zeros_like(shifts), where=scatters) ** 2
    return np.maximum(squares.sum(axis=1) ** 2 / np.maximum((squares**2).sum(axis=1), 1), 1)


def one_flip(energy: Hamiltonian, beta: float, share: float = 1.0) -> dict[str, float]:
    """About what the moments gain if this share of the time one spin is flipped out of saturated order."""
    n_spins, couplings = energy.n_spins, [energy.K, energy.B, *dict(energy.further).values()]
    step, variance, cost = 2 / n_spins, 4 / n_spins, 4 * max(map(abs, couplings))
    powers = -step, -2 * step, -4 * step * (1 - step), variance
    changes = {
        **dict(zip(("abs_m", "square", "fourth", "abs_m_variance"), powers, strict=True)),
        **dict(zip(("order", "order_square", "order_fourth", "order_variance"), powers, strict=True)),
        "m": 0 if energy.has_flip_symmetry else step,
        "m_variance": variance,
        "beside_q": 4.0,
        "bond": 2 * step,
        "energy": cost / n_spins,
        "reduced_energy_variance": (beta * cost) ** 2 / n_spins,
    }
    return {name: share * each for name, each in changes.items()}
