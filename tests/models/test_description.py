"""Lattices, Hamiltonians and observables, against every configuration of small systems."""

import itertools

import numpy as np
import pytest

from uqsweep.models.hamiltonian import Hamiltonian, Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.models.observables import Moments, energy_moments, evaluate

SMALL = [
    Lattice("chain", 2),
    Lattice("chain", 7),
    Lattice("square", 3),
    Lattice("square", 4),
    Lattice("cubic", 2),
]


def every_state(lattice):
    """m and the bond sum per site."""
    spins = np.array(list(itertools.product((1, -1), repeat=lattice.n_spins))).reshape(-1, *lattice.shape)
    sites = tuple(range(1, spins.ndim))
    return spins.mean(axis=sites), sum((spins * np.roll(spins, 1, axis)).mean(axis=sites) for axis in sites)


@pytest.mark.parametrize("lattice", SMALL)
def test_bonds_and_frustration(lattice):
    m, bond = every_state(lattice)
    assert lattice.bond_range == pytest.approx((bond.min(), bond.max()))
    assert lattice.is_bipartite == (bond.min() == -bond.max())
    for K, B in itertools.product((-1, 0, 1), repeat=2):
        satisfied = (K * bond + B * m).max() == abs(K) * lattice.bonds_per_site + abs(B)
        assert Hamiltonian(lattice, K, B).is_frustrated != satisfied


def test_a_huge_lattice_builds_nothing():
    assert Lattice("cubic", 10**6).n_bonds == 3 * 10**18
    assert Lattice.hypercubic(4, 3).n_spins == 81


def test_observables_are_their_definitions():
    lattice, at = Lattice("square", 3), Parameters(beta=0.4, h=0.3, J=-0.7)
    (m, bond), (_, K, B, *_), n = every_state(lattice), Hamiltonian.at(lattice, at), lattice.n_spins
    p = np.exp(n * (K * bond + B * m))
    p /= p.sum()
    covariance = n * np.cov([m, bond, np.abs(m)], aweights=p, ddof=0)
    energy, variance = energy_moments(at.beta, (at.h, at.J), (p @ m, p @ bond), covariance)
    square, e = p @ m**2, -at.h * m - at.J * bond
    moments = Moments(
        square=square,
        fourth_cumulant=p @ m**4 - 3 * square**2,
        energy=energy,
        reduced_energy_variance=variance,
        abs_m_variance=covariance[2, 2],
    )
    found = evaluate(moments, at.beta)
    assert found["energy"] == pytest.approx(p @ e)
    assert found["specific_heat"] == pytest.approx(at.beta**2 * n * (p @ e**2 - (p @ e) ** 2))
    assert found["abs_susceptibility"] == pytest.approx(at.beta * n * (square - (p @ np.abs(m)) ** 2))
    assert found["binder"] == pytest.approx(1 - p @ m**4 / (3 * square**2))
    assert np.isnan(found["susceptibility"])
