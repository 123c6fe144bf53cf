"""Random small models with disorder, and their samples' moments from every configuration."""

import numpy as np
from scipy.linalg import hadamard
from scipy.special import softmax

import uqsweep
from uqsweep.models.hamiltonian import Hamiltonian, Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.models.orders import ORDERS, pattern_of

LATTICES = [
    Lattice("chain", 8),
    Lattice("square", 3),
    Lattice("square", 2, aspect=(2, 1)),
    Lattice("square", 3, ("free", "free")),
    Lattice("triangular", 3),
    Lattice("honeycomb", 2),
    Lattice("cubic", 2),
]
KINDS = {
    "flipped": 0.6,
    "broken": 0.5,
    "vacancies": 0.4,
    "J_spread": 1.5,
    "h_spread": 1.5,
}  # the most of each


def random_model(rng):
    """A lattice, and its parameters but β."""
    point = {"J": rng.choice([1.0, -1.0]), "h": rng.choice([0, rng.normal(0, 0.7)])}
    point["J2"] = rng.choice([0, 0, rng.normal(0, 0.4)])
    for kind in rng.choice(list(KINDS), rng.integers(1, 4), replace=False):
        point[str(kind)] = KINDS[kind] * rng.uniform(0.1, 1)
    if rng.random() < 0.25:
        point |= {"flipped": 0.5} if rng.random() < 0.5 else {"J": 0, "J_spread": 1}
    return LATTICES[rng.integers(len(LATTICES))], {name: float(each) for name, each in point.items()}


def simulate(lattice, **settings):
    keys = {"lattice": lattice.name, "boundary": lattice.boundary or None, "aspect": lattice.aspect or None}
    model = {"model": "ising"} | {key: each for key, each in keys.items() if each}
    return uqsweep.simulate(model, size=lattice.size, **settings)


def sample_moments(lattice, point, order, seed, samples):
    """By name, with an entry for each sample."""
    beta, n = point["beta"], lattice.n_spins
    energy = Hamiltonian.at(lattice, Parameters.of(point | {"beta": 1.0}))
    disorder = energy.realizations(seed, range(samples))
    ends, couplings, fields = energy.networks(disorder)
    spins = 1.0 - 2 * (np.arange(2**n)[:, None] >> np.arange(n) & 1)
    products = spins[:, ends].prod(axis=-1).T
    e = -(couplings @ products + fields @ spins.T) / n
    p, m = softmax(-beta * n * e, axis=1), disorder.occupied @ spins.T / n
    bond = (disorder.factors(ends[: lattice.n_bonds]) * energy.weights()) @ products[: lattice.n_bonds] / n

    of_order, pattern = p, "uniform" if order == "overlap" else order
    if order == "overlap":  # the law of the product of two copies is a convolution
        transform = hadamard(2**n, float)
        of_order = (p @ transform) ** 2 @ transform / 2**n
    sublattices, amplitudes = pattern_of(lattice, pattern)
    x = np.tile(np.indices(lattice.shape)[0].ravel(), n // lattice.n_cells)
    waves = [
        (disorder.occupied * amplitudes[:, None, sublattices] * np.exp(1j * k * x)) @ spins.T
        for k in (0, 2 * np.pi / lattice.shape[0])
    ]
    strength = np.linalg.norm(waves[0], axis=0) / n

    def mean(values, law=p):
        return (law * values).sum(axis=-1)

    def variance(values, law=p):
        return mean(np.abs(values - mean(values, law)[..., None]) ** 2, law)

    return {
        "magnetization": mean(m),
        "abs_magnetization": mean(abs(m)),
        "bond": mean(bond),
        "energy": mean(e),
        "susceptibility": beta * n * variance(m),
        "abs_susceptibility": beta * n * variance(abs(m)),
        "specific_heat": beta**2 * n * variance(e),
        "order_parameter": mean(strength, of_order),
        "order_square": mean(strength**2, of_order),
        "order_susceptibility": beta * n * variance(strength, of_order),
        "m2": mean(m**2),
        "m4": mean(m**4),
        "O4": mean(strength**4, of_order),
        "S0": variance(waves[0], of_order).sum(axis=0),
        "Sk": variance(waves[1], of_order).sum(axis=0),
    }


@np.errstate(all="ignore")
def with_ratios(moments, lattice):
    found = dict(moments)
    m2, m4, O4, S0, Sk = (found.pop(name) for name in ("m2", "m4", "O4", "S0", "Sk"))
    return found | {
        "binder": 1 - m4 / (3 * m2**2),
        "order_binder": 1 - O4 / (3 * found["order_square"] ** 2),
        "correlation_length": np.sqrt(S0 / Sk - 1) / (2 * np.sin(np.pi / lattice.shape[0])),
    }


def scores(run, lattice, point, seed, *, others=4096):
    """z by variable: of the mean against many other samples and against the same ones, and of each sample."""
    order, samples = ORDERS[int(run.order)], run.sizes["sample"]
    own, other = (
        sample_moments(lattice, point, order, *each) for each in ((seed, samples), (seed + 10**6, others))
    )
    each = with_ratios(own, lattice)
    same, whole = (
        with_ratios({name: row.mean() for name, row in table.items()}, lattice) for table in (own, other)
    )
    found = {}
    for name in each:
        value, error = run[name].item(), run[f"{name}_err"].item() + 1e-13
        by_sample = np.full(samples, np.nan)  # ξ is a ratio of averages only
        if name != "correlation_length":
            errors = run[f"{name}_by_sample_err"].values + 1e-13
            by_sample = (run[f"{name}_by_sample"].values - each[name]) / errors
        if abs(same[name]) > 1e-12:  # not 0 by symmetry
            found[name] = (
                (value - whole[name]) / error / np.sqrt(1 + samples / others),
                (value - same[name]) / error,
                by_sample,
            )
    return found
