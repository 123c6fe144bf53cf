"""The lattices' bonds and orders, against their geometry and the reference table."""

import csv
import itertools
from pathlib import Path

import numpy as np
import pytest
from enumeration import every_configuration

from uqsweep.models.bonds import bonds_of
from uqsweep.models.cells import BUILT_IN, UnitCell
from uqsweep.models.graphs import Graph, GraphArrays
from uqsweep.models.hamiltonian import Hamiltonian, Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.models.orders import pattern_of

with next(Path(__file__).parents[1].rglob("lattices_finite.csv")).open() as file:
    ROWS = list(csv.DictReader(file))

NEIGHBOURS = {
    "chain": (2, 2, 2),
    "square": (4, 4, 4),
    "triangular": (6, 6, 6),
    "honeycomb": (3, 6, 3),
    "kagome": (4, 4, 6),
    "cubic": (6, 12, 8),
    "bcc": (8, 6, 12),
    "fcc": (12, 6, 24),
    "hypercubic_4d": (8, 24, 32),
}


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_site_has_the_textbook_neighbours(name):
    lattice, cell = Lattice(name, 7), BUILT_IN[name]
    for coupling, count in zip(("J", "J2", "J3"), NEIGHBOURS[name], strict=True):
        ends = bonds_of(lattice, coupling).ends
        assert set(np.bincount(ends.ravel())) == {count}
        assert len(np.unique(np.sort(ends), axis=0)) == len(ends)
        sites = np.array(cell.sites)
        lengths = [
            sites[b] - sites[a] + np.dot(offset, cell.vectors) for a, b, offset in cell.links(coupling)
        ]
        assert np.ptp(np.linalg.norm(lengths, axis=1)) < 1e-14


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["lattice"])
def test_enumeration_gives_the_reference(row):
    lattice = Lattice(row["lattice"], int(row["size"]), aspect=tuple(map(int, row["aspect"].split())))
    boundary = row["boundary"].split()
    lattice = lattice._replace(boundary=tuple(boundary * (lattice.dimension // len(boundary))))
    point = Parameters.of({name: float(row[name]) for name in ("beta", "h", "J", "J2", "J3", "anisotropy")})
    spins, p, log_partition = every_configuration(Hamiltonian.at(lattice, point))
    sublattices, amplitudes = pattern_of(lattice, row["order"])
    order = np.linalg.norm(spins @ amplitudes[:, sublattices].T, axis=1) / lattice.n_spins
    assert log_partition / lattice.n_spins == pytest.approx(float(row["pressure"]), abs=1e-11)
    assert p @ order == pytest.approx(float(row["order_parameter"]), abs=1e-11)


@pytest.mark.parametrize("name", ["chain", "square", "triangular", "honeycomb", "kagome", "bcc"])
def test_counts_and_frustration_need_no_large_array(name):
    sizes, boundaries = (2, 3, 4, 27, 28, 29), ("periodic", "free", "antiperiodic")
    for size, boundary, J, J2, h in itertools.product(sizes, boundaries, (-1, 0, 1), (-0.3, 0.2), (0, 1)):
        lattice = Lattice(name, size, (boundary,) * Lattice(name).dimension)
        if lattice.n_spins < 1000:
            hamiltonian = Hamiltonian.at(lattice, Parameters(1.0, h, J, (("J2", J2),)))
            assert lattice.count_bonds("J2") == len(bonds_of(lattice, "J2").ends)
            assert hamiltonian.is_frustrated == (hamiltonian.network().ground_state() is None)


def test_frustration_by_site_fields_is_found_once_for_all_beta(monkeypatch):
    random, ends = np.random.default_rng(0), np.array([[0, 1], [1, 2], [3, 4]], np.int32)
    network, built, found = Hamiltonian.network, [], set()
    monkeypatch.setattr(Hamiltonian, "network", lambda self: built.append(self) or network(self))
    for _ in range(30):
        arrays = GraphArrays(ends, random.choice([-1, 0.5], 3), random.choice([-0.3, 0, 0.1, 0.7], 5))
        lattice = Lattice.of_graph(Graph.of(arrays))
        for h, J in itertools.product([-1, -0.7, -0.2, -0.1, 0.1, 0.3, 1], [-1, 0, 1]):
            built.clear()
            for beta in (0.1, 0.37, 3.0):
                each = Hamiltonian.at(lattice, Parameters(beta, h, J))
                found.add(truth := network(each).ground_state() is None)
                assert each.is_frustrated == each.flipped().is_frustrated == truth
            assert len(built) <= 1
    assert found == {True, False}


def test_a_ladder_alternates_along_its_rungs_too():
    bonds = {"J": [[0, 0, [1]], [1, 1, [1]]], "J_rung": [[0, 1, [0]]]}
    cell = UnitCell.from_table({"vectors": [[1, 0]], "sites": [[0, 0], [0, 1]], "bonds": bonds})
    sublattices = pattern_of(Lattice("ladder", 4, own_cell=cell), "neel").sublattices
    assert sublattices.tolist() == [0, 1, 0, 1, 1, 0, 1, 0]
    assert len(cell.links("J2")) == 2
