"""The kernels whose lanes are samples of disorder, and tempering, against each sample's enumeration."""

import numpy as np
import pytest
from enumeration import of_network
from scipy import special, stats
from small_models import model, random_graph

from uqsweep.models.lattice import Lattice
from uqsweep.sampling.kernels.graph_wolff import GraphWolff
from uqsweep.sampling.kernels.samples import Samples, Snapshots
from uqsweep.sampling.kernels.tempering import TemperedCurieWeiss, Tempering

EVERY_KIND = {"flipped": 0.3, "broken": 0.2, "vacancies": 0.2, "J_spread": 0.5, "h_spread": 0.7}
ENERGIES = [
    model(Lattice("square", 3), 1.0, flipped=0.5),
    model(Lattice("triangular", 3), 1.0, 0.3, broken=0.3, flipped=0.2, anisotropy=0.5),
    model(Lattice("square", 2, ("free", "antiperiodic"), (1, 2)), 1.0, 0.2, J2=-0.4, vacancies=0.3),
    model(Lattice("square", 2, aspect=(2, 1)), 1.0, 0.1, J3=0.3, **EVERY_KIND),
    model(random_graph(9, 0.4, real=False), 1.0, 0.2, vacancies=0.2, flipped=0.4),
    model(random_graph(10, 0.95, real=True), 1.0, -0.2, broken=0.3, vacancies=0.1),
    model(random_graph(8, 0.5, real=True), 1.0, **EVERY_KIND),
]


def follow(sampler, sweeps, temperatures, every):
    """The log weight at β = 1 and M, by temperature, sweep and lane; and the spins, by site too."""
    energy, n = sampler.hamiltonian, sampler.hamiltonian.n_spins
    state = sampler.start(np.random.SeedSequence(n), np.ones((64, n), bool))
    samples, after = Samples.empty(energy, temperatures * sweeps, 64), np.arange(every - 1, sweeps, every)
    snapshots = Snapshots(after, np.empty((temperatures * len(after), n), np.uint64))
    for _ in range(2):
        sampler.advance(state, samples, snapshots)
    logs = energy.B * samples.M + energy.K * samples.bonds
    logs += np.einsum("t,stl->sl", np.array([each for _, each in energy.further]), samples.further)
    up = snapshots.words[:, None] >> np.arange(64, dtype=np.uint64)[:, None] & 1
    series = (each.reshape(temperatures, sweeps, 64)[:, after] for each in (logs, samples.M))
    return *series, (2 * up.astype(int) - 1).reshape(temperatures, -1, 64, n), state


def check_lanes(energy, disorder, beta, logs, M, spins):
    ends, couplings, fields = energy.networks(disorder)
    from_spins = (spins[..., ends].prod(axis=-1) * couplings).sum(axis=-1) + (spins * fields).sum(axis=-1)
    np.testing.assert_allclose(logs, from_spins, atol=1e-5)
    np.testing.assert_array_equal(M, (spins * disorder.occupied).sum(axis=-1))
    z = []
    for lane in range(64):
        states, p, _ = of_network(ends, beta * couplings[lane], beta * fields[lane])
        exact = states[:, ends].prod(axis=-1) @ couplings[lane] + states @ fields[lane]
        for found, values in (logs, exact), (abs(M), abs(states @ disorder.occupied[lane].astype(int))):
            spread = np.sqrt(p @ (values - p @ values) ** 2 / len(found)) + 1e-5
            z.append((found[:, lane].mean() - p @ values) / spread)
    assert abs(np.mean(z)) < 0.5
    assert 0.75 < np.std(z) < 1.25


@pytest.mark.parametrize("energy", ENERGIES)
def test_each_sample_has_its_own_law_at_each_temperature(energy):
    betas, disorder = [0.1, 0.3, 0.45, 0.7], energy.realizations(3, range(64))
    *found, state = follow(
        Tempering(energy, betas, [False, True, False, True], "uniform", disorder), 3000, 2, 10
    )
    for row, beta in enumerate(betas[1::2]):
        check_lanes(energy, disorder, beta, *(each[row] for each in found))
    assert state["round_trips"].min() > 100


def test_clusters_leave_absent_bonds_and_sites_alone():
    hamiltonian = model(Lattice("triangular", 3), 0.4, 0.3, J2=0.2, broken=0.3, vacancies=0.2)
    disorder = hamiltonian.realizations(3, range(64))
    *found, _ = follow(GraphWolff(hamiltonian, 64, "uniform", disorder), 2000, 1, 8)
    check_lanes(hamiltonian, disorder, 1.0, *(each[0] for each in found))


def test_equal_temperatures_always_swap_and_go_round():
    sampler = Tempering(model(Lattice("square", 3), 1.0, J2=0.1), [0.3] * 6, [True] * 6, "uniform")
    state = follow(sampler, 30, 6, 30)[-1]
    assert state["swaps"].tolist() == [60 * 64] * 5 + [0]
    assert set(state["round_trips"]) == {60 - 6}  # each of the 6 takes 6 sweeps, once it has been hot


def test_tempered_curie_weiss_has_the_binomial_law():
    n, betas, energy = 20, [0.5, 1.0, 1.4], model(Lattice("complete", 20), 1.0, 0.03)
    sampler, samples = TemperedCurieWeiss(energy, betas, [True] * 3), Samples.empty(energy, 3 * 2000, 64)
    sampler.advance(sampler.start(np.random.SeedSequence(1)), samples)
    M = np.arange(-n, n + 1, 2)
    for beta, series in zip(betas, samples.M.reshape(3, -1, 64)[:, 100::10], strict=True):
        p = special.softmax(stats.binom.logpmf(np.arange(n + 1), n, 0.5) + beta * (M**2 / (2 * n) + 0.03 * M))
        seen = np.bincount((series.ravel() + n) // 2, minlength=n + 1)
        assert stats.chisquare(seen, p * seen.sum()).pvalue > 1e-4
