"""Small models drawn from all that can be simulated, and every variable of theirs by enumeration."""

import math

import numpy as np
from enumeration import every_configuration
from small_models import graph

from uqsweep.errors import InputError
from uqsweep.models.hamiltonian import Hamiltonian, Parameters
from uqsweep.models.orders import PATTERNS, check_order, default_order, pattern_of
from uqsweep.studies.base import follow
from uqsweep.studies.simulate import Simulate

# The lattice, size and aspect of systems of 8 to 18 spins, and their number of nearest neighbours.
SHAPES = [
    ("chain", 11, [1], 2),
    ("chain", 12, [1], 2),
    ("square", 3, [1, 1], 4),
    ("square", 4, [1, 1], 4),
    ("square", 2, [3, 1], 4),
    ("triangular", 3, [1, 1], 6),
    ("triangular", 2, [3, 1], 6),
    ("honeycomb", 2, [1, 1], 3),
    ("honeycomb", 3, [1, 1], 3),
    ("kagome", 2, [1, 1], 4),
    ("cubic", 2, [2, 1, 1], 6),
    ("cubic", 2, [1, 1, 1], 6),
    ("bcc", 2, [1, 1, 1], 8),
    ("hypercubic_4d", 2, [1, 1, 1, 1], 8),
]
ALL_MEASURES = ["correlation_length", "correlation", "distribution"]


def draw(rng):
    """The settings of a `simulate` study and one point, from hot to a little past the ordering."""
    point = {"J": rng.uniform(0.5, 2) * rng.choice([-1, 1])}
    point["h"] = rng.uniform(-1.5, 1.5) * point["J"] * (rng.random() < 0.5)
    if rng.random() < 0.2:
        settings, neighbours = (
            {"model": {"model": "ising", "graph": _graph(rng)}, "measure": "distribution"},
            4,
        )
    else:
        lattice, size, aspect, neighbours = SHAPES[rng.integers(len(SHAPES))]
        boundary = rng.choice(["periodic", "free", "antiperiodic"], len(aspect), p=[0.55, 0.35, 0.1]).tolist()
        model = {"model": "ising", "lattice": lattice, "boundary": boundary, "aspect": aspect}
        settings = {"model": model, "size": size, "measure": ALL_MEASURES}
        point |= {name: rng.uniform(-0.5, 0.5) * point["J"] for name in ("J2", "J3") if rng.random() < 0.3}
        if rng.random() < 0.2:
            point["anisotropy"] = rng.uniform(0.2, 1.5)
    point["beta"] = rng.uniform(0.3, 2) / (neighbours * abs(point["J"]))
    point = {name: float(each) for name, each in point.items()}

    lattice = Simulate(**settings).lattice
    if rng.random() < 0.5:
        settings["order"] = str(rng.choice([order for order in PATTERNS if _fits(lattice, order)]))
    if not Hamiltonian.at(lattice, Parameters.of(point)).is_frustrated and rng.random() < 0.5:
        settings["algorithm"] = "wolff"
    return settings | {"replicas": int(rng.choice([8, 64, 64, 100])), "seed": int(rng.integers(2**31))}, point


def _graph(rng):
    n_spins = int(rng.integers(6, 13))
    pairs = np.column_stack(np.triu_indices(n_spins, 1))
    ends = pairs[np.sort(rng.choice(len(pairs), 2 * n_spins, replace=False))]
    weights = [np.ones(len(ends)), rng.choice([-1.0, 1.0], len(ends)), rng.normal(size=len(ends))]
    fields = rng.normal(0, 0.5, n_spins) * (rng.random() < 0.5)
    return graph(ends, weights[rng.integers(3)], fields + 0.0).graph


def _fits(lattice, order):
    try:
        check_order(lattice, order)
    except InputError:
        return False
    return True


def simulated(settings, point):
    line = point["beta"] * np.array([0.5, 1, 2])  # which only tempering uses
    return follow(Simulate(**settings).on_line(line).recipe(point))


def enumerated(settings, point):
    """Straight from the definitions."""
    study, beta = Simulate(**settings), point["beta"]
    lattice, N = study.lattice, study.lattice.n_spins
    hamiltonian = Hamiltonian.at(lattice, Parameters.of(point))
    spins, p, _ = every_configuration(hamiltonian)
    ends, couplings, fields = Hamiltonian.at(lattice, Parameters.of(point | {"beta": 1.0})).network()
    products, weights = spins[:, ends[:, 0]] * spins[:, ends[:, 1]], hamiltonian.weights()
    e, m = -(products @ couplings + spins @ fields) / N, spins.sum(axis=1) / N
    sublattices, amplitudes = pattern_of(lattice, study.order or default_order(lattice, Parameters.of(point)))
    patterns = amplitudes[:, sublattices].T
    order = np.linalg.norm(spins @ patterns, axis=1) / N

    def variance(f):
        return np.sum(p @ abs(f - p @ f) ** 2)

    found = {
        "magnetization": 0.0 if hamiltonian.has_flip_symmetry else p @ m,
        "abs_magnetization": p @ abs(m),
        "bond": p @ (products[:, : len(weights)] @ weights) / N,
        "energy": p @ e,
        "susceptibility": beta * N * variance(m),
        "abs_susceptibility": beta * N * variance(abs(m)),
        "specific_heat": beta**2 * N * variance(e),
        "binder": 1 - p @ m**4 / (3 * (p @ m**2) ** 2),
        "order_parameter": p @ order,
        "order_square": p @ order**2,
        "order_susceptibility": beta * N * variance(order),
        "order_binder": 1 - p @ order**4 / (3 * (p @ order**2) ** 2),
        "distribution": np.bincount((spins > 0).sum(axis=1), p) * N / 2,
    }
    if lattice.has_cells:
        L = lattice.shape[0]
        planes = np.arange(N) % lattice.n_cells // (lattice.n_cells // L)
        shifted = patterns * np.exp(2j * math.pi * planes / L)[:, None]
        radicand = variance(spins @ patterns) / variance(spins @ shifted) - 1
        root = math.sqrt(radicand) if radicand >= 0 else math.nan
        found["correlation_length"] = root / (2 * math.sin(math.pi / L))
        pairs, sites = (spins.T * p) @ spins, np.arange(N)
        found["correlation"] = np.ones(L // 2 + 1)
        for r in range(1, L // 2 + 1):
            other = sites + ((planes + r) % L - planes) * (lattice.n_cells // L)
            kept = (planes + r < L) | (lattice.boundaries[0] == "periodic")
            found["correlation"][r] = pairs[sites, other][kept].mean()
    return found


def scores(found, truth):
    """(estimate − exact)/error by variable, for the values that are not exact.

    Of a distribution, only the bins count that a run should fill with 300 samples or more.
    """
    z = {}
    for name, value in truth.items():
        miss, error = np.atleast_1d(found[name] - value, found[f"{name}_err"])
        assert not np.any(abs(miss[error == 0]) > 0), f"{name} has no error, but is not exact"
        kept = np.isfinite(miss) & (error > 0)
        if name == "distribution":
            kept &= value / value.sum() * found["ess"] * 2 * found["tau_int"] >= 300
        z[name] = miss[kept] / error[kept]
    return z
