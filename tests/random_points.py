"""Simulations at points drawn from the whole domain that has exact values, and their z-scores."""

import math

from random_lattices import log_uniform

import uqsweep
from uqsweep.models.observables import OBSERVABLES, OF_THE_ORDER

# The largest sizes, which keep a capped run near a second; and the field that saturates an antiferromagnet.
MODELS = {"ising_1d": (2048, 2), "ising_2d": (9, 4), "ising_3d": (3, 6), "curie_weiss": (300, 1)}
LARGEST_TORUS = 48  # without a field, where only the energy and its variance are exact


def draw(rng, *, cold):
    """The settings of one point: an antiferromagnet with β|J| from 1 to 30 if `cold`, and else anything."""
    model = str(rng.choice(list(MODELS)))
    largest, saturation = MODELS[model]
    J = log_uniform(rng, 0.2, 5) * (-1 if cold or rng.random() < 0.3 else 1)
    K = log_uniform(rng, 1, 30) if cold else log_uniform(rng, 0.02, 10)
    field = rng.choice(
        [0, log_uniform(rng, 1e-6, 1), rng.uniform(0, 1.25 * saturation), rng.integers(1, saturation + 1)],
        p=[0.15, 0.15, 0.6, 0.1],
    )
    if model == "ising_2d" and field == 0:
        largest = LARGEST_TORUS
    settings = {"size": int(log_uniform(rng, 2, largest + 1)), "beta": K / abs(J), "J": J}
    settings["h"] = float(field * abs(J) * rng.choice([-1, 1]))
    wolff = J > 0 and model != "curie_weiss" and rng.random() < 0.25
    return (
        model,
        settings,
        {"algorithm": "wolff" if wolff else "metropolis", "seed": int(rng.integers(2**31))},
    )


def scores(model, point, run):
    """Whether the point converged, and (estimate − exact)/error for each observable that has both."""
    found, exact = uqsweep.simulate(model, **point, **run), uqsweep.exact(model, **point)
    z = {}
    for name in (OBSERVABLES | OF_THE_ORDER).keys() & found.keys():
        miss, error = float(found[name] - exact[name]), float(found[f"{name}_err"])
        rounding = 1e-11 * abs(float(exact[name])) + 1e-13  # of the exact value
        if math.isfinite(miss + error):
            z[name] = miss / math.hypot(error, rounding)
    return bool(found["converged"]), z
