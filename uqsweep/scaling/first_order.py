"""Signs of a first-order transition in the curves of several sizes, and its place.

Where two phases coexist, the energy has two peaks that draw apart as the size grows (Lee and Kosterlitz), and
the Binder cumulant has a dip below its disordered value that deepens (Vollmayr, Reger, Scheucher and Binder).
"""

from collections.abc import Sequence

import numpy as np

from uqsweep.models.base import Floats
from uqsweep.scaling.curves import BINDER, Curves, disordered_binder, with_spread
from uqsweep.scaling.landmarks import NOWHERE, peak

HEAT = "specific_heat"
FLAT = 1.8  # the kurtosis of a uniform law, which is the least of any symmetric law with one peak
DEEP = 0.1  # a dip. The continuous transitions of the Potts models have shallower ones at these sizes
CLEAR = 3  # standard errors
FEWEST_SPINS = 200  # the few levels of a smaller system can pass for two peaks


def energy_kurtosis(curves: Curves) -> Floats:
    """Less the square of the skewness, at the peak of the specific heat. It is 1 for two sharp values."""
    beta = peak(curves, HEAT)[0]
    if np.isnan(beta):
        return NOWHERE
    near = beta + curves.step * np.array([-1, 0, 1])
    below, variance, above = (curves.at(near)[HEAT] * curves.lattice.n_spins / near**2).T
    third, fourth = (above - below) / (2 * curves.step), (above - 2 * variance + below) / curves.step**2
    return 3 + fourth / variance**2 - third**2 / variance**3


def dip(curves: Curves) -> tuple[float, Floats]:
    """The β and the rows of the depth of the lowest Binder cumulant that is hotter than the highest."""
    binder = curves.on_grid[BINDER]
    value, error = np.nan_to_num(with_spread(binder), nan=0)
    floor, highest = disordered_binder(curves.model.order), int(np.argmax(value - CLEAR * error))
    if not (highest and value[highest] > floor + 2 * DEEP):  # no order appears
        return np.nan, NOWHERE
    lowest = int(np.argmin(np.where(error > 0, value + CLEAR * error, np.inf)[:highest]))
    return float(curves.grid[lowest]), floor - binder[:, lowest]


def _is_positive(rows: Floats) -> bool:
    value, error = with_spread(rows)
    return bool(value > CLEAR * error)


def looks_first_order(curves: Sequence[Curves], *, by_order: bool) -> bool:
    """By the largest two of these sizes."""
    *_, small, large = curves
    if large.lattice.n_spins < FEWEST_SPINS:
        return False
    if by_order and _is_positive((depth := dip(large)[1]) - DEEP) and _is_positive(depth - dip(small)[1]):
        return True
    kurtosis = NOWHERE if large.model.is_averaged else energy_kurtosis(large)  # that takes histograms
    return _is_positive(FLAT - kurtosis) and _is_positive(energy_kurtosis(small) - kurtosis)


def coexistence(curves: Sequence[Curves]) -> tuple[float, float]:
    """The β of a first-order transition and its error, from the peaks of the largest two sizes.

    A peak is shifted in proportion to 1/N. It is L/N where there are surfaces, or exponentially many ground
    states. The estimate lies between those two limits, and its error reaches back to the largest size.
    """
    *_, small, large = curves
    places = [peak(each, HEAT) for each in (small, large)]
    if np.isnan(places[0][0] + places[1][0]):
        places = [np.array([dip(each)[0]]) for each in (small, large)]
    growth, dimension = large.lattice.n_spins / small.lattice.n_spins, len(large.lattice.shape)
    ratios = growth ** np.array([1, max(1 - 1 / dimension, 1 / 2)])
    shift = (places[1] - places[0]) * np.mean(1 / (ratios - 1))
    value, error = with_spread(places[1] + shift)
    return float(value), float(np.hypot(error, shift[0]))
