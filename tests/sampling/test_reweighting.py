"""Reweighting, on exact samples of independent spins whose energy is −M."""

import numpy as np
import pytest

from uqsweep.sampling.statistics.reweighting import EnergyHistogram, Reweighting, connected

N = 2500  # one standard deviation of M is a step of 0.02 in β


def sampled(beta, rng, samples=4000, blocks=8):
    ups = rng.binomial(N, (1 + np.tanh(beta)) / 2, (blocks, samples // blocks))
    counts = np.array([np.bincount(block - ups.min(), minlength=np.ptp(ups) + 1) for block in ups])
    M = 2.0 * np.arange(ups.min(), ups.max() + 1) - N
    return EnergyHistogram(beta, -M, counts[:, None] * np.abs(M / N) ** np.array([[0], [1], [2], [4]]))


def scores(combined, beta):
    """The z of ⟨m²⟩, ⟨E⟩ and Var E."""
    found = combined.averages(beta)[[1, -2, -1]]
    variance = N / np.cosh(beta) ** 2
    exact = np.tanh(beta) ** 2 + variance / N**2, -N * np.tanh(beta), variance
    return (found[:, 0] - exact) / found[:, 1:].std(axis=1)


def reached(combined, beta):
    return np.isfinite(combined.averages(np.array(beta))[0, 0])


def test_values_between_the_simulations_are_right_within_honest_errors():
    rng, z = np.random.default_rng(0), []
    for _ in range(40):
        histograms = [sampled(beta, rng, blocks=32) for beta in (0.2, 0.24, 0.28, 0.32)]
        z.append(scores(Reweighting(histograms, rng), np.array([0.215, 0.27, 0.33])))
    assert 0.85 < np.sqrt(np.mean(np.square(z))) < 1.15


@pytest.mark.parametrize("samples", [1000, 16_000])
def test_errors_are_honest_at_the_edge_of_the_reach(samples):
    rng, beta, z = np.random.default_rng(1), np.linspace(0.25, 0.35, 51), []
    for _ in range(200):
        combined = Reweighting([sampled(0.3, rng, samples, blocks=32)], rng)
        z.append(scores(combined, beta[reached(combined, beta)][[0, -1]]))
    assert 0.85 < np.sqrt(np.mean(np.square(z))) < 1.15


@pytest.mark.parametrize("edges", [range(0, 32, 4), [*range(8), 8, 14, 20, 26]], ids=["few", "uneven"])
def test_few_or_uneven_blocks_give_no_heavy_tails(edges):
    """Format 1 kept 8 blocks, and groups of replicas join into uneven ones."""
    rng, z = np.random.default_rng(4), []
    for _ in range(700):
        histogram = sampled(0.3, rng, blocks=32)
        combined = Reweighting([histogram._replace(sums=np.add.reduceat(histogram.sums, edges))], rng)
        z.append(scores(combined, np.array([0.29, 0.31])))
    assert np.sqrt(np.mean(np.square(z))) > 0.5
    assert np.mean(np.abs(z) > 3) < 0.003  # as for a Gaussian


def test_it_gives_no_value_where_the_histograms_do_not_reach():
    rng = np.random.default_rng(2)
    groups = connected([sampled(beta, rng) for beta in (0.9, 0.3, 0.34, 0.5)])
    assert [len(group) for group in groups] == [2, 1, 1]
    near = Reweighting(groups[0], rng)
    assert reached(near, [0, 0.24, 0.29, 0.32, 0.35, 0.4, 500]).tolist() == [0, 0, 1, 1, 1, 0, 0]


def test_a_simulation_that_hardly_left_its_ground_state_reaches_nowhere():
    rng = np.random.default_rng(3)
    for beta in (6.5, 20):  # 11 excitations are expected, and none
        assert not reached(Reweighting([sampled(beta, rng, 2000)], rng), [beta - 0.1, beta]).any()
