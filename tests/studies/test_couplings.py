"""`couplings` lists the very samples that the studies average."""

import networkx
import numpy as np
import pytest
from disorder_truth import random_model
from scipy.sparse import coo_array

import uqsweep
from uqsweep import InputError


@pytest.mark.parametrize("seed", range(8))
def test_a_sample_as_a_graph_has_that_samples_energy(seed):
    lattice, point = random_model(np.random.default_rng(seed))
    keys = {"lattice": lattice.name, "boundary": lattice.boundary or None, "aspect": lattice.aspect or None}
    settings = keys | point | {"size": lattice.size, "seed": seed}
    among = uqsweep.exact("ising", **settings, beta=0.7, samples=8, measure="samples")
    listed = uqsweep.couplings("ising", **settings, sample=[6, 1])
    for number in (6, 1):
        one = uqsweep.couplings("ising", **settings, sample=number)
        assert one.identical(listed.sel(sample=number))
        apart = one.isel(bond=one.i != one.j)
        half = coo_array((apart.coupling, (apart.i, apart.j)), shape=(lattice.n_spins,) * 2)
        alone = uqsweep.exact("ising", graph=half + half.T, fields=one.field.values, beta=0.7)
        constant = (one.coupling.sum() - apart.coupling.sum()) / lattice.n_spins
        assert abs(alone.energy - constant - among.energy_by_sample.sel(sample=number)) < 1e-12


def test_a_clean_lattice_has_its_classes_at_their_distances():
    found = uqsweep.couplings("ising", lattice="honeycomb", boundary="free", size=3, J=-2, J2=0.5, h=0.1)
    position = found.position.values
    lengths = np.linalg.norm(position[found.i] - position[found.j], axis=1)
    nearest = found.bond_class.values == "J"
    np.testing.assert_allclose(lengths, np.where(nearest, 3**-0.5, 1))
    np.testing.assert_array_equal(found.coupling, np.where(nearest, -2, 0.5))
    assert (nearest.sum(), set(found.bond_class.values)) == (21, {"J", "J2"})
    assert found.occupied.all() and (found.field == 0.1).all()


def test_an_empty_site_of_a_graph_has_no_bond_and_no_field():
    graph = networkx.path_graph("dcba")
    found = uqsweep.couplings("ising", graph=graph, fields={"a": 2}, h=1, vacancies=0.5, sample=range(20))
    assert found.node.values.tolist() == list("abcd")
    occupied = found.occupied.values
    assert 0 < occupied.mean() < 1
    np.testing.assert_array_equal(found.field, occupied * [3, 1, 1, 1])
    np.testing.assert_array_equal(found.coupling, occupied[:, found.i] & occupied[:, found.j])


@pytest.mark.parametrize(
    ("model", "settings", "reason"),
    [
        ("ising_2d", {}, "size: is missing"),
        ("curie_weiss", {"size": 4}, "no Ising model on a lattice"),
        ("mean_field_2d", {"size": 4}, "no Ising model on a lattice"),
        ("ising_2d", {"size": 4, "flipped": 2}, "flipped: .* between 0 and 1"),
        ("ising_2d", {"size": 4, "flipped": [0, 1]}, "flipped: should be a valid number"),
        ("ising_2d", {"size": 4, "J": np.nan}, "J: .*finite"),
        ("ising_2d", {"size": 4, "fliped": 0.1}, "did you mean 'flipped'"),
        ("ising_2d", {"size": 4, "sample": -1}, "sample: "),
        ("ising_2d", {"size": 4, "sample": []}, "sample: "),
        ("ising_3d", {"size": 1000}, "past the limit"),
        ("ising", {"graph": [[0, 1], [1, 0]], "J2": 1}, "a graph has no J2"),
    ],
)
def test_refusals(model, settings, reason):
    with pytest.raises(InputError, match=reason):
        uqsweep.couplings(model, **settings)
