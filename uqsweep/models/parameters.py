"""The parameters beside β, h and J. Which of them a model has is up to its lattice."""

import math
from typing import NamedTuple

ANISOTROPY = "anisotropy"
SPREADS = J_SPREAD, H_SPREAD = "J_spread", "h_spread"


class FurtherParameter(NamedTuple):
    long_name: str
    default: float = 0.0  # at which the model is as if it lacked the parameter
    least: float = -math.inf
    greatest: float = math.inf


DISORDER = {
    "flipped": FurtherParameter("chance of a flipped bond", least=0, greatest=1),
    "broken": FurtherParameter("chance of a broken bond", least=0, greatest=1),
    "vacancies": FurtherParameter("chance of an empty site", least=0, greatest=1),
    J_SPREAD: FurtherParameter("standard deviation of the couplings", least=0),
    H_SPREAD: FurtherParameter("standard deviation of the fields", least=0),
}
FURTHER_PARAMETERS = {
    "J2": FurtherParameter("second-neighbour coupling"),
    "J3": FurtherParameter("third-neighbour coupling"),
    ANISOTROPY: FurtherParameter("weight of the bonds along the last lattice vector", default=1.0),
    **DISORDER,
}
_OF_A_CELL = FurtherParameter("coupling")


def further_parameter(name: str) -> FurtherParameter:
    """Any name that is not listed is that of a unit cell's class of bonds."""
    return FURTHER_PARAMETERS.get(name, _OF_A_CELL)
