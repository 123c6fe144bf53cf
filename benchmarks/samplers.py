"""The samplers beside mcising, on one core, in CPU time. It takes about two minutes.

    python benchmarks/samplers.py [throughput] [autocorrelation] [lattices] [wolff] [fixed]

To time the code that a CPU without AVX-512 runs, set NUMBA_CPU_NAME=haswell and
NUMBA_CPU_FEATURES=+avx2,+bmi2,+popcnt.
"""

import sys
import time
from collections.abc import Callable
from itertools import product

import emcee
import mcising
import numpy as np

from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.models.lattice import Lattice
from uqsweep.sampling.kernels.sampler import make_sampler
from uqsweep.sampling.kernels.samples import Samples


def seconds(work: Callable[[], object]) -> float:
    start = time.thread_time()
    work()
    return time.thread_time() - start


def tau_int(series: np.ndarray) -> float:
    """Of |m|, from (samples, replicas); 0.5 for independent samples."""
    return emcee.autocorr.integrated_time(np.abs(series).astype(float), c=6, tol=0)[0] / 2


class Ours:
    def __init__(self, system: Hamiltonian, replicas: int, algorithm: str = "metropolis") -> None:
        self.sampler = make_sampler(system, replicas, algorithm)
        self.state = self.sampler.start(np.random.SeedSequence(1))
        self.replicas = replicas

    def run(self, sweeps: int) -> tuple[np.ndarray, float]:
        """Σσ after every sweep, and the time that the sweeps took."""
        samples = Samples.empty(self.sampler.hamiltonian, sweeps, self.replicas)
        samples.M[...] = samples.bonds[...] = 0  # so that their pages are not first touched while timed
        return samples.M, seconds(lambda: self.sampler.advance(self.state, samples))


class Peer:
    def __init__(self, system: Hamiltonian, algorithm: str = "metropolis") -> None:
        (name, size, *_), K, B, *_ = system
        self.simulation = mcising.IsingSimulation(size, 1.0, 0.0, 0.0, B / K, 42, algorithm, name)
        self.simulation.set_spins(np.ones_like(self.simulation.get_spins()))
        self.temperature = 1 / K

    def run(self, samples: int, interval: int = 1) -> tuple[np.ndarray, float]:
        start = time.thread_time()
        found = self.simulation.production_sweeps(
            samples, interval, temperature=self.temperature, store_configs=False
        )
        return np.array(found["magnetizations"])[:, None], time.thread_time() - start


def critical(dimension: int, size: int, h: float = 0.0) -> Hamiltonian:
    lattice = Lattice.hypercubic(dimension, size)
    return Hamiltonian(lattice, lattice.critical_coupling, lattice.critical_coupling * h)


def rate(runner: Ours | Peer, updates_per_sweep: int, updates: float) -> float:
    """Updates per nanosecond, measuring every sweep: the best of five runs, after one to warm up."""
    sweeps = int(np.clip(updates / updates_per_sweep, 2, 2000))
    runner.run(sweeps)
    return sweeps * updates_per_sweep / min(runner.run(sweeps)[1] for _ in range(5)) / 1e9


def throughput() -> None:
    print("Metropolis at the critical coupling, in updates/ns")
    print(f"{'d':>2}{'L':>6}{'h':>5}{'replicas':>10}{'uqsweep':>9}{'mcising':>9}{'ratio':>7}")
    cases = [(2, size, h, 64) for h in (0, 0.1) for size in (16, 17, 24, 32, 48, 61, 96, 256, 1024)]
    cases += [(2, size, h, 8) for h in (0, 0.1) for size in (256, 257, 1024)]
    cases += [(3, size, h, 64) for h in (0, 0.1) for size in (16, 17, 24, 48, 64)]
    for dimension, size, h, replicas in [*cases, (2, 8, 0, 64), (2, 256, 0, 1), (2, 1024, 0, 1)]:
        system = critical(dimension, size, h)
        ours = rate(Ours(system, replicas), system.n_spins * replicas, 2e8)
        peer = rate(Peer(system), system.n_spins, 3e6)
        print(f"{dimension:2}{size:6}{h:5}{replicas:10}{ours:9.1f}{peer:9.3f}{ours / peer:7.0f}")

    peer = rate(Peer(critical(2, 64)), 64**2, 3e6)
    print("\nCurie-Weiss at βJ = 1, in steps/ns, beside mcising's 2-d rate")
    print(f"{'N':>8}{'replicas':>10}{'uqsweep':>9}{'mcising':>9}{'ratio':>7}")
    for size, replicas in (10, 64), (1000, 64), (10**6, 8), (1000, 1):
        ours = rate(Ours(Hamiltonian(Lattice("complete", size), 1.0, 0.0), replicas), size * replicas, 1e7)
        print(f"{size:8}{replicas:10}{ours:9.2f}{peer:9.3f}{ours / peer:7.1f}")


def autocorrelation() -> None:
    print("Metropolis: τ_int of |m|, in sweeps")
    print(f"{'d':>2}{'L':>6}{'β':>8}{'h':>5}{'uqsweep':>9}{'mcising':>9}{'ratio':>7}")
    for system, sweeps in (
        (critical(2, 32), 1_500_000),
        (critical(3, 16), 400_000),
        (Hamiltonian(Lattice("square", 32), 0.44, 0.044), 300_000),
    ):
        runners = Ours(system, 64), Peer(system)
        for runner in runners:
            runner.run(3000)
        ours, peer = tau_int(runners[0].run(50_000)[0]), tau_int(runners[1].run(sweeps)[0])
        (_, size, *_), K, B, *_ = system
        dimension = system.lattice.dimension
        print(f"{dimension:2}{size:6}{K:8.4f}{B / K:5.1f}{ours:9.2f}{peer:9.2f}{ours / peer:7.2f}")


def lattices() -> None:
    """mcising has neither kagome nor free boundaries: it runs a torus, and the triangular one for kagome."""
    couplings = {"triangular": 0.27465, "honeycomb": 0.65848, "kagome": 0.46657}  # critical
    sizes = {"triangular": (32, 45, 200), "honeycomb": (23, 32, 141), "kagome": (19, 26, 115)}
    print("Metropolis on other lattices at the critical coupling, 64 replicas, in updates/ns")
    print(f"{'lattice':>11}{'boundary':>10}{'L':>5}{'h':>5}{'uqsweep':>9}{'mcising':>9}{'ratio':>7}")
    for (name, K), h in product(couplings.items(), (0, 0.1)):
        peer_name = "triangular" if name == "kagome" else name
        torus = Hamiltonian(Lattice(peer_name, 64), couplings[peer_name], couplings[peer_name] * h)
        for boundary, size in product(((), ("free", "free")), sizes[name]):
            system = Hamiltonian(Lattice(name, size, boundary), K, K * h)
            ours = rate(Ours(system, 64), system.n_spins * 64, 1e8)
            peer, kind = rate(Peer(torus), torus.n_spins, 1e6), system.lattice.boundaries[0]
            print(f"{name:>11}{kind:>10}{size:5}{h:5}{ours:9.1f}{peer:9.3f}{ours / peer:7.0f}")

    print("\nτ_int of |m| on a torus, in sweeps")
    print(f"{'lattice':>11}{'L':>5}{'h':>5}{'uqsweep':>9}{'mcising':>9}{'ratio':>7}")
    for (name, size), (h, sweeps) in product(
        (("triangular", 32), ("honeycomb", 24)), ((0, 400_000), (0.1, 50_000))
    ):
        system = Hamiltonian(Lattice(name, size), couplings[name], couplings[name] * h)
        runners = Ours(system, 64), Peer(system)
        for runner in runners:
            runner.run(3000)
        ours, peer = tau_int(runners[0].run(20_000)[0]), tau_int(runners[1].run(sweeps)[0])
        print(f"{name:>11}{size:5}{h:5}{ours:9.2f}{peer:9.2f}{ours / peer:7.2f}")


def wolff() -> None:
    print("Wolff at the critical point, in ms per independent sample of |m| (one per 2 τ_int)")
    print(f"{'lattice':12}{'L':>4}{'uqsweep':>9}{'mcising':>9}{'at its best interval':>22}{'ratio':>7}")
    for system, replicas, clusters in (
        (critical(2, 64), 8, 60_000),
        (critical(2, 256), 8, 12_000),
        (Hamiltonian(Lattice("triangular", 64), np.log(3) / 4), 64, 60_000),
    ):
        name, size, *_ = system.lattice
        ours, peer = Ours(system, replicas, "wolff"), Peer(system, "wolff")
        ours.run(ours.sampler.warm_up + 50)
        M, spent = ours.run(clusters // replicas)
        cost = 2e3 * tau_int(M) * spent / M.size

        # One long run gives τ_int for every interval. Measurements are timed apart from the flips.
        peer.run(1, 500)
        m, spent = peer.run(clusters)
        state, spins = peer.simulation.get_rng_state(), peer.simulation.get_spins()
        measured = peer.run(500)[1]
        peer.simulation.set_rng_state(state)
        peer.simulation.set_spins(spins)
        measuring = max(1 - peer.run(1, 500)[1] / measured, 0)  # its share of the time, at interval 1
        peer_cost, best = min(
            (
                2e3 * tau_int(m[::interval]) * spent / clusters * (interval * (1 - measuring) + measuring),
                interval,
            )
            for interval in (1, 2, 3, 4, 6, 8, 12)
        )
        print(f"{name:12}{size:4}{cost:9.3f}{peer_cost:9.3f}{best:22}{peer_cost / cost:7.1f}")


def fixed() -> None:
    samples = Samples.empty(critical(2, 8), 250, 64)

    def whole_run(index: int) -> None:
        sampler = make_sampler(Hamiltonian(Lattice("square", 8), 0.3 + index / 1e4, 0.0), 64, "metropolis")
        state = sampler.start(np.random.SeedSequence(index))
        for _ in range(4):
            sampler.advance(state, samples)

    whole_run(0)
    each = seconds(lambda: [whole_run(index) for index in range(2000)]) / 2000
    ratio = 64 * 64 * 1000 / each / 1e9 / rate(Peer(critical(2, 64)), 64**2, 3e6)
    print(
        f"L = 8, 64 replicas, 1,000 sweeps, with set-up: {1e3 * each:.3f} ms, {ratio:.0f}× mcising's 2-d rate"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (throughput, autocorrelation, lattices, wolff, fixed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
