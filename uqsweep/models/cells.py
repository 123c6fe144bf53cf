"""Unit cells: the sites and bonds that a lattice repeats."""

import itertools
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SHELLS = ("J", "J2", "J3")  # the couplings of nearest, second and third neighbours
_SAME_DISTANCE = 1e-3  # relative, so that positions may be typed with four digits

Vector = tuple[float, ...]


class Link(NamedTuple):
    """A bond from a site of one cell to a site of the cell at `offset` from it."""

    start: int
    end: int
    offset: tuple[int, ...]


class Halves(NamedTuple):
    """Two sublattices: site s of cell x is in the one numbered (steps · x + sites[s]) mod 2."""

    steps: tuple[int, ...]
    sites: tuple[int, ...]


class UnitCell(NamedTuple):
    vectors: tuple[Vector, ...]
    sites: tuple[Vector, ...]  # Cartesian positions
    bonds: tuple[tuple[str, tuple[Link, ...]], ...]  # by the coupling's name

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> "UnitCell":
        """From a table such as those of lattices.toml, which is known to be sound."""
        vectors, sites = (tuple(tuple(map(float, row)) for row in table[key]) for key in ("vectors", "sites"))
        bonds = tuple(
            (name, tuple(Link(start, end, tuple(offset)) for start, end, offset in links))
            for name, links in sorted(table["bonds"].items())
        )
        return cls(vectors, sites, bonds)

    @property
    def couplings(self) -> tuple[str, ...]:
        """The names of its classes of bonds."""
        return tuple(dict.fromkeys([*SHELLS, *dict(self.bonds)]))

    @property
    def reach(self) -> NDArray[np.float64]:
        """The offset, by axis, beyond which no cell holds one of the three least distances."""
        sites, shortest = np.array(self.sites), np.linalg.norm(self.vectors, axis=1).min()
        within = np.linalg.norm(sites - sites[:, None], axis=-1).ravel()
        # The three least among some of the distances are no less than those among all.
        third = _least_distances(np.append(within, shortest * np.arange(1, 4)))[-1]
        radius = third * (1 + _SAME_DISTANCE) + np.linalg.norm(np.ptp(sites, axis=0))
        return np.floor(radius * np.linalg.norm(np.linalg.pinv(self.vectors), axis=0))

    @cache  # noqa: B019 (a cell is a small value)
    def links(self, coupling: str) -> tuple[Link, ...]:
        """Those of one class. Unless the cell lists them, J2 and J3 are found by distance."""
        listed = dict(self.bonds)
        if coupling in listed or coupling == "J":
            return listed.get(coupling, ())
        return _shells(self)[SHELLS.index(coupling)]

    @property
    @cache  # noqa: B019
    def halves(self) -> Halves | None:
        """Sublattices that every bond of J joins, and as many of the other listed classes as can."""
        links, found = self.links("J"), _halves(self, self.links("J"))
        for _, more in self.bonds if found else ():
            if wider := _halves(self, links + more):
                links, found = links + more, wider
        return found


def _least_distances(distances: NDArray[np.float64]) -> list[float]:
    """One for each shell."""
    least = [0.0]
    for _ in SHELLS:
        least.append(distances[distances > least[-1] * (1 + _SAME_DISTANCE)].min())
    return least[1:]


def _shells(cell: UnitCell) -> list[tuple[Link, ...]]:
    """The pairs of sites at each of the three least distances."""
    vectors, sites = np.array(cell.vectors), np.array(cell.sites)
    reach = cell.reach.astype(int)
    offsets = np.array(list(itertools.product(*(range(-each, each + 1) for each in reach))))
    distances = np.linalg.norm((sites - sites[:, None])[:, :, None] + offsets @ vectors, axis=-1)
    shells = []
    for least in _least_distances(distances):
        found = np.argwhere((distances >= least) & (distances <= least * (1 + _SAME_DISTANCE))).tolist()
        both_ways = (Link(start, end, tuple(offsets[row].tolist())) for start, end, row in found)
        origin = (0,) * len(vectors)
        shells.append(tuple(each for each in both_ways if (each.offset, each.end) > (origin, each.start)))
    return shells


def _halves(cell: UnitCell, links: tuple[Link, ...]) -> Halves | None:
    for steps in itertools.product((0, 1), repeat=len(cell.vectors)):
        # The two ends of a bond must differ: by the step between their cells, or else by their own numbers.
        differences = [(start, end, int(1 + np.dot(steps, offset)) % 2) for start, end, offset in links]
        differences += [(end, start, difference) for start, end, difference in differences]
        numbers: dict[int, int] = {}
        while len(numbers) < len(cell.sites):
            reached = {b: numbers[a] ^ odd for a, b, odd in differences if a in numbers and b not in numbers}
            numbers |= reached or {min(set(range(len(cell.sites))) - set(numbers)): 0}
        if all(numbers[a] ^ numbers[b] == odd for a, b, odd in differences):
            return Halves(steps, tuple(numbers[site] for site in range(len(cell.sites))))
    return None


BUILT_IN = {
    name: UnitCell.from_table(table)
    for name, table in tomllib.loads(Path(__file__).with_name("lattices.toml").read_text("utf-8")).items()
}
