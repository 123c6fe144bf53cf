"""Every feature through the command line and through Python, beside the peers. About ten minutes.

    python benchmarks/interfaces.py [targets] [features]

All times are wall times on one core, with compiled kernels in the cache.
"""

import contextlib
import math
import os
import shutil
import sys
import tempfile
import time

import numpy as np
from measuring import COMMAND, chain_bounds, measure, metropolis, span, write_workflow
from samplers import Peer, critical, rate
from scipy.optimize import minimize_scalar

import uqsweep

SCALES = {"small": 1, "large": 30, "10 × large": 300}


def command_seconds(*arguments):
    return measure([*COMMAND, *arguments], cores=1).seconds


def run_seconds(study):
    shutil.rmtree("results", ignore_errors=True)
    return command_seconds("run", write_workflow("w.toml", study))


def scipy_rate():
    """Points per second of a loop that minimizes both sides of the chain's bound, given r."""

    def pressure(K, B):
        return K + math.log(math.cosh(B) + math.sqrt(math.sinh(B) ** 2 + math.exp(-4 * K)))

    def objective(c, K, B, sign):
        return (pressure(K, B + sign * c) - pressure(K, B) + 0.05) / c

    started = time.perf_counter()
    for K, B in np.random.default_rng(0).uniform([0.05, -1], [1.9, 1], (3000, 2)).tolist():
        for sign in (-1, 1):
            minimize_scalar(
                objective, bounds=(1e-9, 50), args=(K, B, sign), method="bounded", options={"xatol": 1e-9}
            )
    return 3000 / (time.perf_counter() - started)


def targets():
    print("| Work, whole command | Seconds | Rate | Peer's rate | Ratio |\n|---|---|---|---|---|")
    for name, dimension, size, beta, h, sweeps in [
        ("2-d Metropolis, h = 0, L = 128", 2, 128, span(0.43, 0.45, 4), 0.0, 400_000),
        ("2-d Metropolis, h = 0.1, L = 128", 2, 128, span(0.43, 0.45, 4), 0.1, 200_000),
        ("3-d Metropolis, L = 24", 3, 24, span(0.215, 0.225, 4), 0.0, 200_000),
        ("10,000 simulations of L = 8, 1,000 sweeps", 2, 8, span(0.2, 0.7, 10_000), 0.0, 1000),
    ]:
        study = metropolis(f"ising_{dimension}d", size, beta, sweeps, h)
        run_seconds(study | {"beta": 0.4, "sweeps": 10, "burn_in": 1})
        system = critical(dimension, max(size, 16), h)
        before, seconds = rate(Peer(system), system.n_spins, 3e7), run_seconds(study)
        ours = beta["num"] * size**dimension * 64 * (sweeps + study["burn_in"]) / seconds / 1e9
        peer = max(before, rate(Peer(system), system.n_spins, 3e7))
        print(
            f"| {name} | {seconds:.1f} | {ours:.1f} updates/ns | {peer:.3f} | {ours / peer:.0f}× |",
            flush=True,
        )

    run_seconds(chain_bounds(2, 2))
    rounds = [(run_seconds(chain_bounds(2000, 2000)), scipy_rate()) for _ in range(3)]
    seconds, peer = min(each for each, _ in rounds), max(each for _, each in rounds)
    ours = 4e6 / seconds
    print(f"| 4 million bounds | {seconds:.1f} | {ours:,.0f} points/s | {peer:,.0f} | {ours / peer:.0f}× |")
    print(f"| `--help` | {min(command_seconds('--help') for _ in range(3)):.2f} | | | |")
    small = metropolis("ising_2d", [8, 16], span(0.3, 0.5, 5), 1000)
    print(f"| A small run, second time | {min(run_seconds(small) for _ in range(3)):.2f} | | | |")


def studies(n):
    """Each kind of work, in an amount proportional to n."""
    square = {"kind": "bounds", "pairs": {"pair": {"baseline": "mean_field_2d", "alternative": "ising_2d"}}}
    cubic = {"kind": "bounds", "pairs": {"pair": {"baseline": "mean_field_3d", "alternative": "ising_3d"}}}
    near = {"kind": "robustness", "model": "curie_weiss", "within": {"J": 0.07}}
    wolff = {"kind": "simulate", "model": "ising_3d", "algorithm": "wolff"}
    many, few = {"beta": span(0.13, 0.71, 7 * n)}, {"beta": span(0.13, 0.31, n // 3) if n > 1 else 0.13}
    return {
        "bounds, closed form": chain_bounds(37 * n, 311),
        "bounds, square lattice in a field": square | many | {"h": span(0.01, 0.3, 9)},
        "bounds, sampled": cubic | few | {"method": "sampled", "size": 6, "h": 0.07},
        "robustness": near | many | {"h": span(-1, 1, 501)},
        "exact, finite": many | {"kind": "exact", "model": "ising_2d", "size": [5, 7], "h": span(0, 0.3, 11)},
        "simulate, Metropolis": many | {"kind": "simulate", "model": "ising_2d", "size": [12, 20]},
        "simulate, Wolff": wolff | few | {"size": 7},
        "dynamics": few | {"kind": "dynamics", "model": "curie_weiss", "size": [70, 300], "h": 0.1},
    }


def python_seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def both_runs(study):
    through_command = run_seconds(study)
    shutil.rmtree("results")
    return through_command, python_seconds(lambda: uqsweep.run("w.toml", quiet=True))


def answers(n):
    """(command, Python) seconds of each question to a store."""
    store = "results/w.zarr"
    run_seconds(chain_bounds(37 * n, 311))
    found = {
        "query, one line": (
            command_seconds("query", store, "study", "beta=0.05"),
            python_seconds(lambda: uqsweep.query(store, "study", beta=0.05).load()),
        ),
        "export to NetCDF": (
            command_seconds("export", store, "results/a.nc"),
            python_seconds(lambda: uqsweep.export(store, "results/b.nc")),
        ),
        "plot, maps": (
            command_seconds("plot", store),
            python_seconds(lambda: uqsweep.plot(store, out="figures")),
        ),
    }
    sizes = [8, 12, 16, 24, 32]
    run_seconds(metropolis("ising_2d", sizes, span(0.41, 0.47, 7 + n // 3), 20_000))
    return found | {
        "fss": (command_seconds("fss", store, "study"), python_seconds(lambda: uqsweep.fss(store, "study")))
    }


def features():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
    rows = {}
    for n in (1, *SCALES.values()):  # the first round compiles and imports
        for name, seconds in (
            {name: both_runs(study) for name, study in studies(n).items()} | answers(n)
        ).items():
            rows.setdefault(name, {})[n] = "{:.2f} / {:.2f}".format(*seconds)
    print(f"| Seconds, command / Python | {' | '.join(SCALES)} |\n|---|---|---|---|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells.values())} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for part in sys.argv[1:] or ("targets", "features"):
            {"targets": targets, "features": features}[part]()
            print()
