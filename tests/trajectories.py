"""Short runs of the samplers. As a script, it prints a fingerprint of each kernel's trajectory."""

import hashlib
import json

import numpy as np
from small_models import model, random_graph

from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.models.lattice import Lattice
from uqsweep.models.orders import UNIFORM
from uqsweep.sampling.kernels.graph_metropolis import GraphMetropolis
from uqsweep.sampling.kernels.sampler import make_sampler
from uqsweep.sampling.kernels.samples import Samples


def ising(dimension, size, K, B):
    """In dimension 0, the Curie-Weiss model."""
    return Hamiltonian(Lattice.hypercubic(dimension, size) if dimension else Lattice("complete", size), K, B)


KERNELS = {
    f"{algorithm} {dimension} {B}": (ising(dimension, size, K, B), algorithm)
    for algorithm, dimension, size, K, B in [
        ("metropolis", 0, 31, 1.2, 0.01),
        ("metropolis", 1, 37, -0.7, 0.0),
        ("metropolis", 2, 19, 0.44, 0.0),
        ("metropolis", 2, 16, 0.44, 0.002),
        ("metropolis", 3, 7, 0.22, -0.003),
        ("wolff", 2, 19, 0.44, 0.002),
    ]
}

# For the kernel of any graph: tables of several pages, sums of floats, and both with disorder.
TWISTED = Lattice("square", 9, ("free", "antiperiodic"))
ON_ANY_GRAPH = {
    "further couplings": model(TWISTED, 0.3, 0.1, J2=-0.4, J3=0.2),
    "real weights": model(random_graph(90, 0.1, real=True), 0.4, 0.1),
    "defects": model(random_graph(42, 8 / 42, real=False), 0.4, flipped=0.1, broken=0.2, vacancies=0.1),
    "spreads": model(TWISTED, 0.5, J_spread=0.5, h_spread=0.3),
}


def advance(sampler, state, sweeps):
    """Σσ and Σσσ by sweep and replica, and the number of flips."""
    samples = Samples.empty(sampler.hamiltonian, sweeps, sampler.replicas)
    return samples.M, samples.bonds, sampler.advance(state, samples)


def sample(system, algorithm, *, sweeps, replicas=64, burn_in=100, seed=0):
    sampler = make_sampler(system, replicas, algorithm)
    lattice, K, B = system.lattice, system.K, system.B
    label = f"System(dimension={lattice.bonds_per_site}, size={lattice.size}, {K=}, {B=})"
    state = sampler.start(np.random.SeedSequence([seed, *label.encode()]))
    advance(sampler, state, burn_in)
    return advance(sampler, state, sweeps)


def fingerprints():
    found = {}
    for name, (system, algorithm) in KERNELS.items():
        M, bonds, flips = sample(system, algorithm, sweeps=100, replicas=11)
        digest = hashlib.sha256(M.tobytes() + bonds.tobytes() + str(flips).encode()).hexdigest()
        found[name] = f"{make_sampler(system, 11, algorithm).version}:{digest[:12]}"
    return found


def graph_fingerprints():
    found = {}
    for name, system in ON_ANY_GRAPH.items():
        disorder = system.realizations(0, range(64)) if system.is_disordered else None
        sampler = GraphMetropolis(system, 64, UNIFORM, False, disorder)
        state = sampler.start(np.random.SeedSequence(0), np.ones((64, system.n_spins), bool))
        M, _, flips = advance(sampler, state, 300)
        digest = hashlib.sha256(M.tobytes() + sampler.spins(state).tobytes() + str(flips).encode())
        found[name] = f"{sampler.version}:{digest.hexdigest()[:12]}"
    return found


def samples_of(M, bonds):
    """Those of a plain model with uniform order."""
    nothing = np.empty((len(M), 0, M.shape[1]))
    return Samples(M, bonds, nothing, nothing)


if __name__ == "__main__":
    print(json.dumps(fingerprints() | graph_fingerprints()))
