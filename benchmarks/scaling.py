"""Are the errors of `fss` and `reweight` true? Random draws, against known values.

    python benchmarks/scaling.py DIRECTORY [SEED ...]

Each seed simulates a pool: many sizes of each model, with four random values of β each. A draw takes a random
list of 3 to 12 of those sizes and some of their β values, or solves a random exact study. It is fitted twice:
freely, and with one estimate held at its known value. The stores go in DIRECTORY, and are reused. The method
was chosen with seeds 0 to 5 in view, and is judged on others.
"""

import re
import sys
from collections import Counter, defaultdict
from functools import cache
from itertools import cycle, product
from pathlib import Path

import numpy as np

import uqsweep
from uqsweep.analysis.scaling.loading import Source
from uqsweep.models import MODELS
from uqsweep.scaling.curves import with_spread
from uqsweep.scaling.landmarks import peak

NAMES = ("beta_c", "nu", "gamma_over_nu", "binder_c", "omega")
KNOWN = {
    "ising_2d": (0.4406867935, 1, 1.75, 0.61069, 1.75),
    "ising_3d": (0.221654626, 0.62997, 1.9637, 0.4655, 0.83),
    "curie_weiss": (1, 2, 0.5, 0.27052, 0.5),
}
SIMULATED = {
    "ising_2d": [3, 4, 5, 6, 7, 8, 10, 12, 15, 16, 20, 24, 32, 48],
    "ising_3d": [3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 20, 24],
    "curie_weiss": [8, 15, 25, 40, 64, 100, 175, 256, 400, 625, 1000, 2000],
}
# The cubic lattice is solved only up to size 3, which is too few sizes.
SOLVED = {"ising_2d": list(range(2, 11)), "curie_weiss": np.geomspace(8, 1e6, 40).astype(int).tolist()}
PRECISIONS = [None, None, 1e-3, 3e-3, 1e-3, 3e-4]  # of U on up to 200 spins, by seed; None is the default
SEEDS = (6, 7, 8, 9, 10, 12, 13, 14)  # 11 has the finest precision, and alone takes as long as all of these
DRAWS = 8  # for each seed and model


def pool(seed):
    rng, studies = np.random.default_rng(seed), {}
    for model, sizes in SIMULATED.items():
        by_size = {}
        for size in sizes:
            n_spins = MODELS[model].lattice(size).n_spins
            offsets = np.array([-1.5, -0.75, 0, 0.75]) + rng.uniform(0, 0.75, 4)
            own = by_size[str(size)] = {}
            own["beta"] = np.round(KNOWN[model][0] * (1 + offsets / np.sqrt(n_spins)), 6).tolist()
            if error := PRECISIONS[seed % len(PRECISIONS)]:
                own["precision"] = {"binder": error * max(1, (n_spins / 200) ** 0.5)}
        beta = by_size[str(sizes[0])]["beta"]
        studies[model] = {"kind": "simulate", "model": model, "size": sizes, "beta": beta, "by_size": by_size}
    return {"seed": seed, "studies": studies}


def some_sizes(sizes, rng):
    """From a stretch of random length, so that both close and scattered lists come up."""
    count = rng.integers(3, min(12, len(sizes)) + 1)
    length = rng.integers(count, len(sizes) + 1)
    start = rng.integers(len(sizes) - length + 1)
    return sorted(rng.choice(sizes[start : start + length], count, replace=False).tolist())


def draws(store, seed):
    """The kind of study, the model, and the arguments of `fss`."""
    rng, studies = np.random.default_rng([seed, 1]), pool(seed)["studies"]
    for model, study in studies.items():
        for _ in range(DRAWS):
            sizes, count = some_sizes(study["size"], rng), rng.integers(2, 5)
            beta = [rng.choice(study["by_size"][str(size)]["beta"], count, replace=False) for size in sizes]
            yield "simulated", model, (store, model), {"size": sizes, "beta": np.ravel(beta).tolist()}
    for model, sizes in SOLVED.items():
        for _ in range(DRAWS // 2):
            low, high = KNOWN[model][0] * rng.uniform([0.5, 1.02], [0.95, 1.8])
            beta = np.linspace(low, high, rng.integers(3, 50))
            yield "exact", model, (uqsweep.exact(model, size=some_sizes(sizes, rng), beta=beta), "exact"), {}


def row(label, z):
    z = np.abs(np.array(z)).reshape(len(z), -1)
    columns = (each[~np.isnan(each)] for each in z.T)
    cells = (f"{np.sqrt(np.mean(z**2)):9.2f} ({z.max():.1f})" if len(z) else " " * 15 for z in columns)
    print(f"{label:34}{len(z):6}", *cells)


def fits(stores):
    scores, refused = defaultdict(list), Counter()
    others = cycle(NAMES[:-1])

    def fit(labels, known, arguments, options):
        try:
            result = uqsweep.fss(*arguments, **options)
        except uqsweep.InputError as error:
            refused[labels[0] + ": " + re.sub(r"\[.*?\]|\d[\d.]*", "_", error.reason)] += 1
            return
        z = [(result[n].item() - known[n]) / (result[f"{n}_err"].item() or np.nan) for n in NAMES]
        for label in labels:
            scores[label].append(z)

    for seed, store in stores.items():
        for number, (kind, model, arguments, picks) in enumerate(draws(store, seed)):
            known = dict(zip(NAMES, KNOWN[model], strict=True))
            fit(["all", f"{model}, {kind}"], known, arguments, picks)
            label, name = ("with omega held", "omega") if number % 2 else ("with another held", next(others))
            fit([label], known, arguments, picks | {name: known[name]})
    print(f"{'rms z (largest)':34}{'fits':>6}", *(f"{name:>15}" for name in NAMES))
    for label, z in sorted(scores.items()):
        row(label, z)
    for reason, count in refused.most_common():
        print(f"refused {count}: {reason}")


@cache
def exact_peak(model, size, name):
    """Its β and height. They are NaN where the observable has no exact value."""
    beta = KNOWN[model][0] * np.linspace(0.3, 2.5, 201)
    for _ in range(3):
        values = uqsweep.exact(model, size=size, beta=beta)[name].values
        if np.isnan(values).any():
            return np.nan, np.nan
        top = np.argmax(values)
        beta = np.linspace(beta[top - 1], beta[top + 1], 41)
    return beta[20], values[top]


def scores_of(model, curves):
    """The z of each observable at both ends of the reach and in its middle, and of each peak."""
    beta = np.linspace(curves.grid[0], curves.grid[-1], 200)
    reached = beta[np.isfinite(curves.at(beta)["energy"][0])]
    beta = reached[[0, len(reached) // 2, -1]]
    found, truth = curves.at(beta), uqsweep.exact(model, size=curves.size, beta=beta)
    for name in ("energy", "specific_heat", "abs_susceptibility", "binder"):
        value, error = with_spread(found[name])
        for place, z in zip(("edge", "middle", "edge"), (value - truth[name].values) / error, strict=True):
            yield f"{place}, {name}", z
    for name in ("specific_heat", "abs_susceptibility"):
        rows = peak(curves, name)
        both = {"β": rows, "height": curves.following(name, rows)[0]}
        for (what, rows), true in zip(both.items(), exact_peak(model, curves.size, name), strict=True):
            value, error = with_spread(rows)
            yield f"peak's {what}, {name}", (value - true) / error


def reweighted(stores):
    """One simulation of each size at a time, so that the reach ends close by."""
    scores = defaultdict(list)
    for (seed, store), model, index in product(stores.items(), SOLVED, range(4)):
        beta = [own["beta"][index] for own in pool(seed)["studies"][model]["by_size"].values()]
        for curves in Source(store, model, (), {"beta": beta}).planes[0].curves:
            for label, z in scores_of(model, curves):
                scores[label] += [z] if np.isfinite(z) else []
    print(f"{'reweighting':34}{'values':>6} rms z (largest)")
    for label, z in sorted(scores.items()):
        row(label, z)


def main(directory, *seeds):
    stores = {seed: Path(directory, f"pool{seed}.zarr") for seed in map(int, seeds or SEEDS)}
    for seed, store in stores.items():
        uqsweep.run(pool(seed), store, workers=1, quiet=True)
    fits(stores)
    reweighted(stores)


if __name__ == "__main__":
    main(*sys.argv[1:])
