"""Histograms of a real energy, against sums over the samples themselves."""

import numpy as np
import pytest

from uqsweep.models.hamiltonian import Hamiltonian, Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.sampling.kernels.samples import Samples
from uqsweep.sampling.statistics.energy_histograms import binning_of, keeps_histogram
from uqsweep.sampling.statistics.reweighting import EnergyHistogram

N = 400
MODEL = Hamiltonian.at(Lattice("square", 20), Parameters(0.7, 0.31, -1.0, (("J2", -0.613),)))


def drawn(replicas, reach):
    """Whole sums, up to `reach` steps from a usual one: with a short reach, levels are few and uneven."""
    rng, samples = np.random.default_rng(replicas), Samples.empty(MODEL, 1501, replicas, "stripe")
    for each, step in zip(samples, (2, 4, 4, 2), strict=True):
        each[...] = 20 + step * rng.binomial(reach, 0.3, each.shape)
    samples.order[:, 0] += samples.bonds
    return samples


def filled(samples, cuts=()):
    binning = binning_of(MODEL, "stripe")
    arrays = binning.empty(samples.M.shape[1], 32)
    for part in np.split(np.arange(len(samples.M)), cuts):
        binning.add(*arrays, part[0], Samples(*(each[part] for each in samples)))
    return arrays, binning.condensed(*arrays, len(samples.M), 24)


@pytest.mark.parametrize(("replicas", "reach"), [(1, 1), (5, 60), (64, 2), (40, 60)])
def test_weighted_sums_are_those_of_the_samples_however_they_are_split(replicas, reach):
    samples = drawn(replicas, reach)
    arrays, histogram = filled(samples)
    for whole, pieces in zip(arrays, filled(samples, [1, 16, 17, 64, 1024, 1500])[0], strict=True):
        assert np.array_equal(whole, pieces)
    energy = -0.7 * (0.31 * samples.M - samples.bonds - 0.613 * samples.further[:, 0])
    order, m = np.linalg.norm(samples.order, axis=1) / N, samples.M / N
    columns = [1, order, order**2, order**4, samples.bonds / N, abs(m), m**2, m**4, m]

    def weight(at):
        return np.exp((energy.mean() - at) / energy.std())

    expected = np.array([np.sum(each * weight(energy)) for each in columns])
    tolerance = 5e-5 if reach < 3 else 5e-4  # where levels share a bin, their samples add a little noise
    assert histogram.sums.sum(axis=0) @ weight(histogram.nodes) == pytest.approx(expected, rel=tolerance)
    nodes, sums = binning_of(MODEL, "stripe").joined(
        [histogram, histogram._replace(nodes=histogram.nodes + 1)]
    )
    both = expected * (1 + np.exp(-1 / energy.std()))
    assert sums.sum(axis=0) @ weight(nodes) == pytest.approx(both, rel=2 * tolerance)


def test_two_frozen_states_of_nearly_one_energy_are_no_excitations():
    sums = np.full((32, 4, 2), 1000.0)
    assert EnergyHistogram(5, np.array([-800, -799.99]), sums, least_excitation=1).excited_samples == 0
    assert EnergyHistogram(5, np.array([-800, -792]), sums, least_excitation=1).excited_samples == 32_000


@pytest.mark.parametrize(
    ("lattice", "parameters", "kept"),
    [
        ("square", {"J": -1, "h": 2}, True),
        ("square", {"J": 0, "J2": 1}, True),
        ("square", {"h": 1, "J2": -1}, True),
        ("square", {"h": 1, "anisotropy": -1}, True),
        ("square", {"beta": 0}, True),
        ("kagome", {}, True),
        ("kagome", {"beta": 0}, False),
        ("kagome", {"h": 0.1, "J2": 1}, False),
        ("square", {"J": 0}, False),
        ("chain", {"J": -1}, False),
        ("complete", {"J": -1}, False),
    ],
)
def test_a_histogram_is_kept_where_there_may_be_a_transition(lattice, parameters, kept):
    point = Parameters.of({"beta": 1, "h": 0, "J": 1} | parameters)
    assert keeps_histogram(Hamiltonian.at(Lattice(lattice, 4), point), point, "uniform") == kept
