"""Finite-size scaling of the shipped workflows over ten seeds, against the known critical values.

    python benchmarks/scaling.py DIRECTORY [SEEDS]

The stores go in DIRECTORY, and are reused. Ten seeds take about 50 CPU minutes.
"""

import sys
import tomllib
from pathlib import Path

import numpy as np

import uqsweep

WORKFLOWS = Path(__file__).parents[1] / "workflows"
NAMES = ("beta_c", "nu", "gamma_over_nu", "binder_c")
# The known value and the tolerance of each.
KNOWN = {
    "ising_2d": [(0.4406868, 5e-5), (1, 0.015), (1.75, 0.005 * 1.75), (0.61069, 0.002)],
    "ising_3d": [(0.2216546, 5e-5), (0.63, 0.025 * 0.63), (1.9637, 0.015 * 1.9637), (0.4655, 0.01)],
    "curie_weiss": [(1, 1e-3), (2, 0.03 * 2), (0.5, 0.03 * 0.5), (0.27052, 0.005)],
}


def summarize(model, stores):
    results = [uqsweep.fss(store, "critical") for store in stores]
    values, errors = (
        np.array([[r[name + end].item() for name in NAMES] for r in results]) for end in ("", "_err")
    )
    known, tolerance = np.transpose(KNOWN[model])
    z = (values - known) / errors
    within = (np.abs(values - known) <= tolerance).all(axis=1)
    rms = np.sqrt(np.mean(z**2))
    print(f"\n{model}: {within.sum()} of {len(z)} seeds within every tolerance; rms z {rms:.2f}")
    print(f"{'':14}{'known':>11}{'mean':>11}{'mean error':>12}{'worst error / tolerance':>25}{'rms z':>7}")
    for i, name in enumerate(NAMES):
        print(
            f"{name:14}{known[i]:11.7f}{values[:, i].mean():11.7f}{errors[:, i].mean():12.2g}"
            f"{errors[:, i].max() / tolerance[i]:25.2f}{np.sqrt(np.mean(z[:, i] ** 2)):7.2f}"
        )


def with_few_sizes(model, stores):
    """Are the errors honest for every 3 to 6 successive sizes too? The windows take the seeds in turn."""
    sizes, z = uqsweep.open(stores[0])["critical"]["size"].values.tolist(), []
    windows = [sizes[i : i + count] for count in range(3, 7) for i in range(len(sizes) - count + 1)]
    for number, window in enumerate(windows):
        try:
            result = uqsweep.fss(stores[number % len(stores)], "critical", size=window)
        except uqsweep.InputError as error:
            print(window, error)
            continue
        pairs = zip(NAMES, KNOWN[model], strict=True)
        z.append([(result[name].item() - known) / result[f"{name}_err"].item() for name, (known, _) in pairs])
    print(f"{len(z)} windows of sizes: rms z", np.sqrt(np.mean(np.square(z), axis=0)).round(2))


def main(directory, seeds=10):
    for model in KNOWN:
        workflow = tomllib.loads((WORKFLOWS / f"fss_{model}.toml").read_text(encoding="utf-8"))
        stores = [Path(directory, f"{model}_{seed}.zarr") for seed in range(int(seeds))]
        for seed, store in enumerate(stores):
            uqsweep.run(workflow | {"seed": seed}, store, quiet=True)
        summarize(model, stores)
        with_few_sizes(model, stores)


if __name__ == "__main__":
    main(*sys.argv[1:])
