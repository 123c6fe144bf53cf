"""The moments behind every observable, for a finite lattice or graph and an order parameter."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Network, Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.models.observables import Moments
from uqsweep.models.orders import OVERLAP, UNIFORM, amplitudes_of, pattern_of
from uqsweep.solutions.finite.elimination.cumulants import LOG_WEIGHT, Cumulants, Statistics, cumulants
from uqsweep.solutions.finite.elimination.fronts import Fronts
from uqsweep.solutions.finite.elimination.laws import Count, laws
from uqsweep.solutions.finite.elimination.orderings import fronts_of
from uqsweep.solutions.finite.elimination.overlap import Overlap
from uqsweep.solutions.law_of_m import from_cumulants
from uqsweep.solutions.terms import Terms, bond_sum, coefficients, combined

# A whole law is found if it takes a second or two at most, and its tables and chances 500 MB each.
_MOST_PRODUCTS, _MOST_FLOATS = 2**31, 2**26
_FLOATS_AT_ONCE = 2**20  # in the arrays of the points that are solved together
_OF_M = 1  # among the statistics, which are −βH, the terms, the order's directions, and its waves
# For a vector O in the plane, the means of (u·O)² and (u·O)⁴ over these three u are O²/2 and 3O⁴/8.
_DIRECTIONS = np.array([[1, 0], [0.5, math.sqrt(0.75)], [-0.5, math.sqrt(0.75)]])
_GRID = 2.0**-46  # amplitudes on it add without rounding, so a frozen state without order has O = 0
# Rounding in the sines adds about 1e-32 of S(Q), and of the entropy, to S(Q + k). Above this share of them
# it has nine digits.
_RESOLVED = 1e-22
_RATIO_ERROR = 2e-14  # of S(Q)/S(Q + k) near 1, from the grid and the sines
_LENGTH_ERROR = 1e-5  # in cells: the most that this may cause in ξ. It matters only on a very long first axis
# S(Q) − S(Q + k), S(Q + k), and the least of the latter that rounding leaves enough digits.
STRUCTURE = ("contrast", "beside_q", "least_resolved")


class _Law(NamedTuple):
    counted: Count
    digits: NDArray[np.int64]  # by component and value of the count
    steps: NDArray[np.int64]  # by component and site: what the site may add to that digit
    metric: Floats  # of the components

    def lengths(self, occupied: NDArray[np.bool_]) -> Floats:
        """O, by model and value of the count."""
        sums = 2 * self.digits - (occupied @ self.steps.T)[..., None]
        return np.sqrt((sums * (self.metric @ sums)).sum(axis=1)) / occupied.shape[1]


class Elimination:
    """It is built once for all values of the parameters. Past the limits, that raises TooWide."""

    def __init__(
        self,
        lattice: Lattice,
        names: tuple[str, ...],
        classes: tuple[str, ...],
        order: str,
        lawful: frozenset[str],
    ) -> None:
        """`names` are those of the terms, on these classes of bonds.

        The orders in `lawful` get their whole law, if it is affordable.
        """
        self.lattice, self.names, self.order, self.n = lattice, names, order, lattice.n_spins
        self.fronts = fronts_of(lattice, classes)
        self.entries = int(self.fronts.sizes.sum())
        patterns = lawful - {OVERLAP}
        self.laws = {each: law for each in patterns if (law := _affordable_law(self.fronts, lattice, each))}
        self.overlap: Overlap | None = None
        if order == OVERLAP and (overlap := Overlap(self.fronts, self._phases())).is_affordable:
            self.overlap = overlap
        self.pattern = UNIFORM if order == OVERLAP else order
        components = len(amplitudes_of(self.pattern))
        n_directions = 0 if self.pattern == UNIFORM else 1 if components == 1 else len(_DIRECTIONS)
        first_wave = 1 + len(names) + n_directions
        self.directions = list(range(1 + len(names), first_wave)) or [_OF_M]
        n_waves = 2 * components if lattice.has_cells and order != OVERLAP else 0
        self.waves = list(range(first_wave, first_wave + n_waves))
        self.n_statistics = first_wave - 1 + len(self.waves)
        self.higher = sorted({_OF_M, *self.directions})
        self.pairs = [(each, each) for each in (LOG_WEIGHT, *self.higher, *self.waves)]
        self.share = 1 if components == 1 else 2 / len(_DIRECTIONS)  # turns the directions' squares into O²
        factors = dict.fromkeys(self.directions, self.share) | dict.fromkeys(self.waves, -1)
        self.contrast = [factors.get(each, 0) for each, _ in self.pairs]  # S(Q) − S(Q + k)
        unfilled = np.empty((self.n_statistics, 0))
        self.rows = Statistics(unfilled, unfilled, self.pairs, self.higher).rows

    def moments(self, at: Parameters) -> tuple[Floats, Moments]:
        """The pressure too."""
        terms, of_terms = Terms.of(self.lattice, self.names), coefficients(self.names, at)
        reduced, at_once, parts = at.beta * of_terms, self.at_once(), []
        for first in range(0, len(at.beta), at_once):
            block = reduced[:, first : first + at_once]
            models = Network(terms.ends, combined(block, terms.bonds), combined(block, terms.sites))
            parts.append(self.solve(terms, models, np.ones(models.fields.shape, bool)))
        known = {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}
        pressure, sums = known.pop("pressure"), known.pop("sums")
        known["structure_ratio"] = self.structure_ratio(*map(known.pop, STRUCTURE))
        bond = bond_sum(dict(zip(self.names, sums, strict=True)), at)
        energy = 0.0 - sum(of_terms * sums)
        return pressure, Moments(bond=bond, energy=energy, wave_number=self._wave_number, **known)

    def at_once(self, *, own_terms: bool = False) -> int:
        """How many models to `solve` together, where all have the same terms or each has its own."""
        lists = (len(self.fronts.bonds) + self.n) * (3 * self.n_statistics if own_terms else 1)
        of_laws = (
            2 * self.entries + 8 * sum(law.digits.size for law in self.laws.values()) if self.laws else 0
        )
        return max(1, _FLOATS_AT_ONCE // (lists + of_laws + 6 * self.n**2 * bool(self.overlap)))

    def solve(self, terms: Terms, models: Network, occupied: NDArray[np.bool_]) -> dict[str, Floats]:
        """Some `Moments`, the pressure, the terms' `sums` per site, and STRUCTURE, by model."""
        chances = np.empty((len(occupied), self.entries if self.laws else 0, 2))
        found = cumulants(self.fronts, models.couplings, models.fields, self._statistics(terms), chances)
        known = self._of_cumulants(found, models.fields.any(axis=1)) | self._of_laws(chances, occupied)
        if self.order == OVERLAP:
            unknown = np.full(len(occupied), np.nan)
            known |= dict.fromkeys(["order_square", "order_kurtosis", *STRUCTURE], unknown)
        if self.overlap:
            known |= self.overlap.moments(models, occupied)
        known["contrast"][np.abs(known["contrast"]) < _RATIO_ERROR * known["beside_q"]] = 0  # free spins
        return known

    @property
    def _wave_number(self) -> float:
        return 2 * math.pi / self.lattice.shape[0]

    def _phases(self) -> Floats:
        """Of the wave k, by site."""
        length = self.lattice.shape[0]
        layers = np.arange(self.n) // (self.lattice.n_cells // length) % length
        return self._wave_number * layers.astype(np.float64)

    def _statistics(self, terms: Terms) -> Statistics:
        sublattices, amplitudes = pattern_of(self.lattice, self.pattern)
        components, further = amplitudes[:, sublattices], []
        if self.pattern != UNIFORM:
            further.append(
                components if len(components) == 1 else np.rint(_DIRECTIONS @ components / _GRID) * _GRID
            )
        if self.waves:
            further += [components * np.cos(self._phases()), components * np.sin(self._phases())]
        occupied = terms.sites[..., :1, :]  # the weights of M
        sites = np.concatenate([terms.sites, *(each * occupied for each in further)], axis=-2)
        bonds = np.zeros((*sites.shape[:-1], len(terms.ends)))
        bonds[..., : len(self.names), :] = terms.bonds
        return Statistics(bonds, sites, self.pairs, self.higher, self.contrast)

    def _of_cumulants(self, found: Cumulants, has_field: Any) -> dict[str, Floats]:
        n, variances = float(self.n), {each: found.covariances[each, each] for each, _ in self.pairs}
        powers = {}  # ⟨x²⟩ and ⟨x⁴⟩ − 3⟨x²⟩², for x per site
        for each in self.higher:
            found.means[each] = np.where(has_field, found.means[each], 0)  # by symmetry, without rounding
            totals = found.means[each], variances[each], found.third[each], found.fourth[each]
            powers[each] = from_cumulants(n, *(total / n for total in totals))
        squares, excesses = np.transpose([powers[each] for each in self.directions], (1, 0, 2))
        order_square = self.share * sum(squares)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            squares, excesses = squares / order_square, excesses / order_square / order_square
            kurtosis = excesses[0] if len(squares) == 1 else 8 / 9 * sum(excesses + 3 * squares**2) - 3
        return {
            "pressure": found.log_partition / n,
            "entropy": found.entropy / n,
            "sums": found.means[1 : 1 + len(self.names)] / n,
            "reduced_energy_variance": variances[LOG_WEIGHT] / n,
            "m": found.means[_OF_M] / n,
            "m_variance": variances[_OF_M] / n,
            "square": powers[_OF_M][0],
            "fourth_cumulant": powers[_OF_M][1],
            "order_square": order_square,
            "order_kurtosis": kurtosis,
            "contrast": found.contrast,
            "beside_q": sum((variances[each] for each in self.waves), np.zeros_like(found.contrast)),
            "least_resolved": _RESOLVED * (found.contrast + found.entropy),
        }

    def structure_ratio(self, contrast: Floats, beside_q: Floats, least_resolved: Floats) -> Floats:
        """S(Q)/S(Q + k), or NaN where it is undefined or rounding would show in ξ."""
        resolved = (beside_q > least_resolved) & (self.lattice.has_cells and self.lattice.shape[0] > 1)
        excess = contrast / np.where(resolved & (beside_q > 0), beside_q, np.nan)
        error = _RATIO_ERROR / np.sqrt(np.abs(excess) + _RATIO_ERROR) / self._wave_number
        return np.where(error < _LENGTH_ERROR, 1 + excess, np.nan)

    def _of_laws(self, chances: Floats, occupied: NDArray[np.bool_]) -> dict[str, Floats]:
        known: dict[str, Floats] = {}
        for order, each in self.laws.items():
            law = laws(self.fronts, each.counted, chances, occupied)
            lengths = np.broadcast_to(each.lengths(occupied[:1] if occupied.all() else occupied), law.shape)
            # About the likeliest value, a small variance keeps its digits.
            usual = lengths[np.arange(len(law)), law.argmax(axis=1)]
            departures = lengths - usual[:, None]
            shift = (law * departures).sum(axis=1)
            variance = self.n * (law * (departures - shift[:, None]) ** 2).sum(axis=1)
            if order == UNIFORM:
                known |= {"abs_m": usual + shift, "abs_m_variance": variance}
            if order == self.order:
                known |= {"order": usual + shift, "order_variance": variance}
        return known

    # Times and sizes are fitted to benchmarks/elimination.py. No value depends on them.

    def seconds(self) -> float:
        steps, products = len(self.fronts.sites), sum(law.counted.products for law in self.laws.values())
        of_laws = 5e-10 * products + 4e-8 * self.entries * len(self.laws)
        of_overlap = self.overlap.seconds() if self.overlap else 0
        return 2e-6 + self.rows * (4e-8 * steps + 2.6e-9 * self.entries) + of_laws + of_overlap

    def memory(self) -> float:
        tables = max([self.rows * self.fronts.buffer(), *(law.counted.floats for law in self.laws.values())])
        lists = (len(self.fronts.bonds) + 2 * self.n) * (self.n_statistics + len(self.names) + 6)
        of_overlap = self.overlap.memory() if self.overlap else 0
        return 8.0 * (tables + lists + 2 * self.entries * bool(self.laws)) + of_overlap


elimination = lru_cache(maxsize=8)(Elimination)


def _affordable_law(fronts: Fronts, lattice: Lattice, order: str) -> _Law | None:
    """The amplitudes are whole multiples of the first sublattices'. The sums of these multiples, one for each
    component, are the digits of one count."""
    sublattices, amplitudes = pattern_of(lattice, order)
    basis = amplitudes[:, : len(amplitudes)]
    multiples = np.rint(np.linalg.solve(basis, amplitudes)).astype(np.int64)[:, sublattices]
    spans = np.abs(multiples).sum(axis=1)
    places = np.cumprod([1, *spans[:-1] + 1])
    if max(np.prod(spans + 1.0), 2 * fronts.sizes.sum()) > _MOST_FLOATS:
        return None
    count = Count.of(fronts, places @ multiples)
    if count.products > _MOST_PRODUCTS or count.floats > _MOST_FLOATS:
        return None
    digits = np.arange(count.lengths[-2]) // places[:, None] % (spans[:, None] + 1)
    # Multiples of 1/4 are exact, so equal lengths come out equal.
    return _Law(count, digits, np.abs(multiples), np.rint(4 * basis.T @ basis) / 4)
