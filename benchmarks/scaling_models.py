"""How true the errors of `fss` are for other lattices, boundaries and orders.

    python benchmarks/scaling_models.py [SEED [SWEEPS [MODEL ...]]]

Each model is simulated once, and fitted with all of its sizes and with random lists of them.
"""

import sys

import numpy as np

import uqsweep

DRAWS = 12
PLANE, SPACE, MEAN_FIELD = (1, 1.75), (0.62997, 1.9637), (0.5, 2)  # ν and γ/ν
SIZES = [4, 6, 8, 12, 16, 24, 32]
SQUARE, TRIANGULAR = 0.4406868, 0.2746531
# Settings, sizes, β_c and exponents. With J = 0, stripes are the Néel order of two square lattices.
MODELS = {
    "honeycomb": ({"lattice": "honeycomb"}, SIZES[:-1], 0.6584789, PLANE),
    "kagome": ({"lattice": "kagome"}, [3, *SIZES[:-2]], 0.4665660, PLANE),
    "J2": ({"J2": 0.5}, SIZES[1:], 0.2628133, PLANE),
    "competing": ({"J2": -0.2}, SIZES[1:], 0.6218994, PLANE),
    "anisotropy": ({"anisotropy": 0.5}, SIZES[1:], 0.6093779, PLANE),
    "field": ({"J": -1, "h": 3}, SIZES[1:], 0.7743219, PLANE),
    "stripe": ({"J": 0, "J2": -1, "order": "stripe"}, SIZES[1:], SQUARE, PLANE),
    "aspect": ({"aspect": [1, 3]}, SIZES[:-1], SQUARE, PLANE),
    "free": ({"boundary": "free"}, SIZES, SQUARE, PLANE),
    "free_triangular": ({"lattice": "triangular", "boundary": "free"}, SIZES, TRIANGULAR, PLANE),
    "cylinder": ({"boundary": ["periodic", "free"]}, SIZES, SQUARE, PLANE),
    "free_cubic": ({"lattice": "cubic", "boundary": "free"}, [4, 6, 8, 10, 12, 16], 0.2216546, SPACE),
    "4d": ({"lattice": "hypercubic_4d"}, [3, 4, 5, 6, 7, 8], 0.1496947, MEAN_FIELD),
}


def scores(name, seed, sweeps):
    """The z of β_c, ν and γ/ν in each fit that is not refused. The first has all sizes."""
    settings, sizes, beta_c, (nu, gamma_over_nu) = MODELS[name]
    rng, known = np.random.default_rng(seed), {"beta_c": beta_c, "nu": nu, "gamma_over_nu": gamma_over_nu}
    by_size = {
        size: {"beta": beta_c * (1 + 0.5 * (np.arange(-1, 2) + rng.uniform(-0.5, 0.5)) / size ** (1 / nu))}
        for size in sizes
    }
    settings = {"lattice": "square", "size": sizes, "beta": beta_c, "by_size": by_size} | settings
    runs = uqsweep.simulate("ising", sweeps=sweeps, seed=seed, **settings)
    lists = [rng.choice(sizes, rng.integers(3, len(sizes)), replace=False) for _ in range(DRAWS - 1)]
    for some in [sizes, *lists]:
        try:
            fit = uqsweep.fss(runs, size=list(some), where="converged")
        except uqsweep.InputError:
            continue
        yield [(fit[each].item() - value) / fit[f"{each}_err"].item() for each, value in known.items()]


def main(seed=1, sweeps=30_000, *names):
    print(f"{'model':16}fits   rms z (largest) of β_c, ν and γ/ν")
    found = {}
    for name in [*(names or MODELS), "all"]:
        z = found[name] = np.vstack(
            [*(found.values() if name == "all" else scores(name, int(seed), int(sweeps)))]
        )
        cells = (f"{np.sqrt(np.mean(each**2)):6.2f} ({np.abs(each).max():.1f})" for each in z.T)
        print(f"{name:16}{len(z):4}", *cells, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
