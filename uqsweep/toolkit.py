"""Divergences and goal-oriented bounds for your own laws, cumulant functions and Markov chains.

Divergences take (q, p), in the order of R(Q‖P). Bounds name the `baseline` P and the `alternative` Q.
"""

from uqsweep.information.cumulants import cumulant_bound, exponential_family_bound
from uqsweep.information.divergences import (
    chi_squared,
    hellinger_distance,
    relative_entropy,
    renyi_divergence,
    total_variation,
)
from uqsweep.information.laws import classical_bounds, discrete_bound
from uqsweep.information.markov import (
    asymptotic_variance,
    chi_squared_rate,
    hellinger_rate,
    markov_bound,
    relative_entropy_rate,
    renyi_rate,
    stationary_law,
)
from uqsweep.information.result import Bound

__all__ = [
    "Bound",
    "asymptotic_variance",
    "chi_squared",
    "chi_squared_rate",
    "classical_bounds",
    "cumulant_bound",
    "discrete_bound",
    "exponential_family_bound",
    "hellinger_distance",
    "hellinger_rate",
    "markov_bound",
    "relative_entropy",
    "relative_entropy_rate",
    "renyi_divergence",
    "renyi_rate",
    "stationary_law",
    "total_variation",
]
