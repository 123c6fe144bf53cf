"""Several couplings, graphs and disorder beside their peers, on one core, in CPU time. It takes two minutes.

python benchmarks/couplings.py [further] [graphs] [disorder] [round_trips] [large]
"""

import resource
import sys
import time
from pathlib import Path

import dimod
import mcising
import networkx
import numpy as np
import peapods
from dwave.samplers import SimulatedAnnealingSampler
from samplers import Ours, rate, seconds, tau_int

from uqsweep.models.lattice import Lattice
from uqsweep.sampling.ensemble.sample_groups import SampleGroup
from uqsweep.sampling.ensemble.setup import Setup

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from small_models import graph, model

TEMPERATURES = np.linspace(1, 1.6, 16)
BETAS = tuple(sorted((1 / TEMPERATURES).tolist()))


def best(work, repeats=3):
    work()
    return min(seconds(work) for _ in range(repeats))


def further():
    print("The square lattice with further couplings, near its transition: updates/ns, and τ_int of |m|")
    print(f"{'L':>5}{'J2':>6}{'J3':>5}{'h':>5}{'uqsweep':>9}{'mcising':>9}{'ratio':>7}{'τ ratio':>9}")
    for J2, J3, h, beta in (0.5, 0, 0, 0.2628), (-0.2, 0, 0, 0.6219), (0.3, 0.2, 0.1, 0.23):
        for size in 32, 61, 256:
            ours = Ours(model(Lattice("square", size), beta, h, J2=J2, J3=J3), 64)
            peer = mcising.IsingSimulation(size, 1.0, J2, J3, h, 42, "metropolis", "square")
            peer.set_spins(np.ones_like(peer.get_spins()))

            def run_peer(sweeps, peer=peer, beta=beta):
                return peer.production_sweeps(sweeps, 1, temperature=1 / beta, store_configs=False)

            own, sweeps = rate(ours, 64 * size**2, 1e8), 3_000_000 // size**2
            other = sweeps * size**2 / best(lambda sweeps=sweeps, run=run_peer: run(sweeps)) / 1e9
            taus = ""
            if size == 32:
                series = np.array(run_peer(400_000)["magnetizations"])[:, None]
                taus = f"{tau_int(ours.run(30_000)[0]) / tau_int(series):9.2f}"
            print(f"{size:5}{J2:6}{J3:5}{h:5}{own:9.1f}{other:9.3f}{own / other:7.0f}{taus}")


def graphs():
    print("Random regular graphs of 10⁴ spins at β = 0.5, in updates/ns. The peer measures nothing")
    print(f"{'degree':>7}{'weights':>9}{'uqsweep':>9}{'dwave':>9}{'ratio':>7}")
    rng, n = np.random.default_rng(5), 10_000
    for degree in 3, 6:
        ends = np.array(networkx.random_regular_graph(degree, n, seed=5).edges)
        for name, weights, fields in (
            ("±1", rng.choice([-1.0, 1.0], len(ends)), np.zeros(n)),
            ("real", rng.normal(size=len(ends)), rng.normal(size=n)),
        ):
            own = rate(Ours(model(graph(ends, weights, fields), 0.5), 64), 64 * n, 1e8)
            problem = dimod.BQM.from_numpy_vectors(-fields, (*ends.T, -weights), 0, "SPIN")

            def anneal(sweeps, problem=problem):
                SimulatedAnnealingSampler().sample(
                    problem, beta_range=(0.5, 0.5), num_sweeps=sweeps, num_reads=1
                )

            other = (
                500 * n / (best(lambda: anneal(501)) - best(lambda: anneal(1))) / 1e9
            )  # without its set-up
            print(f"{degree:7}{name:>9}{own:9.1f}{other:9.3f}{own / other:7.0f}")


def glass(size, sweeps, measure=(), **disorder):
    """A whole group of samples, as a run does it."""
    energy = model(Lattice("cubic", size), 1.0, **disorder)
    setup = Setup(
        energy, BETAS, BETAS, "tempering", "overlap", sweeps=sweeps, burn_in=sweeps, measure=measure
    )
    return SampleGroup(setup, 0).advance(None, np.inf)


def disorder():
    print("The cubic lattice with 16 temperatures, 2 copies, swaps and overlap, in updates/ns")
    print(f"{'L':>3}{'disorder':>16}{'uqsweep':>9}{'peapods':>9}{'ratio':>7}{'time with ξ':>13}")
    for size in 8, 12:
        for name, couplings, parameters in (
            ("±J", "bimodal", {"flipped": 0.5}),
            ("broken bonds", "bimodal", {"broken": 0.3}),
            ("vacancies", "bimodal", {"vacancies": 0.2}),
            ("Gaussian bonds", "gaussian", {"J": 0.0, "J_spread": 1.0}),
            ("Gaussian fields", "gaussian", {"h_spread": 1.0}),
        ):
            sweeps, each_sweep = (3000 if couplings == "bimodal" else 600) * 8**3 // size**3, 32 * size**3
            plain, with_length = (
                best(lambda: glass(size, sweeps, measure, **parameters), 2)  # noqa: B023
                for measure in ((), ("correlation_length",))
            )
            peer = peapods.Ising((size,) * 3, couplings=couplings, temperatures=TEMPERATURES, n_replicas=2)
            options = {"pt_interval": 1, "warmup_ratio": 0, "sequential": True}
            spent = min(_process_seconds(lambda: peer.sample(200, "metropolis", **options)) for _ in range(3))  # noqa: B023
            own, other = 2 * sweeps * 64 * each_sweep / plain / 1e9, 200 * each_sweep / spent / 1e9
            print(f"{size:3}{name:>16}{own:9.2f}{other:9.3f}{own / other:7.0f}{with_length / plain:13.2f}")


def _process_seconds(work):
    """The peer may work on a thread of its own."""
    start = time.process_time()
    work()
    return time.process_time() - start


def round_trips():
    """peapods reports none, and tries one random pair in each sweep. If each succeeded, a configuration would
    walk at random, and need n (n − 1)² sweeps for a round trip of n rungs."""
    print(f"No more than {1000 / (len(BETAS) - 1) ** 2:.1f} in 1,000 sweeps, for a ladder of peapods")
    print(
        "The ±J glass on that ladder: round trips of one ladder in 1,000 sweeps, in the slowest of 64 samples"
    )
    for size in 8, 12:
        record = glass(size, 4000, flipped=0.5)
        print(f"L = {size}: {record['round_trips'] * len(BETAS) / 4:.1f}")


def large():
    print("Set-up and sweeps of large models, with 64 replicas")
    rng = np.random.default_rng(6)
    ends = np.unique(np.sort(rng.integers(3_300_000, size=(10**7, 2))), axis=0)
    ends = ends[ends[:, 0] != ends[:, 1]]
    for name, make in {
        "square, L = 1,024, J2": lambda: model(Lattice("square", 1024), 0.25, J2=0.5),
        "10⁷ edges of ±1": lambda: model(
            graph(ends, rng.choice([-1, 1], len(ends)), np.zeros(3_300_000)), 0.3
        ),
    }.items():
        system, start = make(), time.thread_time()
        ours = Ours(system, 64)
        ours.run(1)
        set_up, speed = time.thread_time() - start, 3 * 64 * system.n_spins / ours.run(3)[1] / 1e9
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{name}: {set_up:.1f} s, then {speed:.1f} updates/ns; {peak:.1f} GiB at the peak")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (further, graphs, disorder, round_trips, large)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
