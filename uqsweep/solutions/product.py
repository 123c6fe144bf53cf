"""Independent spins, measured with the energy of any lattice and its couplings.

With the mean m and the variance v of one spin, a term Σ w σσ + Σ f σ has the variance
v Σ_x (f_x + m Σ_y w_xy)² + v² Σ_xy w_xy², where w_xy adds up the bonds between two different sites.
"""

import itertools
import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from uqsweep.models.base import Floats, Model
from uqsweep.models.hamiltonian import Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.models.observables import Moments
from uqsweep.solutions.independent import Independent
from uqsweep.solutions.terms import Terms, bond_classes, bond_sum, coefficients, term_names


class ProductOnAnyLattice(Independent):
    def moments(self, model: Model, at: Parameters, phase: int) -> tuple[Floats, Moments]:
        pressure, moments = super().moments(model, at, phase)
        names = term_names(self.lattice, tuple(dict(at.further)))
        loops, degrees, of_sites, of_pairs = _sums_per_site(self.lattice, names)
        m, v, of_terms = moments.m, moments.m_variance, coefficients(names, at)
        sums = [m if name == "h" else loops[i] + degrees[i] * m * m / 2 for i, name in enumerate(names)]
        reduced = at.beta * of_terms
        slopes = [each if name == "h" else each * m for name, each in zip(names, reduced, strict=True)]
        variance = sum(
            v * (of_sites[i, j] * slopes[i] * slopes[j] + v * of_pairs[i, j] * reduced[i] * reduced[j])
            for i, j in np.ndindex(of_pairs.shape)
        )
        return pressure, moments._replace(
            bond=bond_sum(dict(zip(names, sums, strict=True)), at),
            energy=0.0 - sum(of_terms * sums),
            reduced_energy_variance=np.maximum(variance, 0),
        )


@lru_cache(maxsize=16)
def _sums_per_site(lattice: Lattice, names: tuple[str, ...]) -> list[Floats]:
    """By term: the weight of loops, and the degree. By two terms: the products of degrees, and of w_xy."""
    parts = [[share * each for each in _sums(small, names)] for small, share in _stand_ins(lattice, names)]
    return [np.sum(each, axis=0) for each in zip(*parts, strict=True)]


def _sums(lattice: Lattice, names: tuple[str, ...]) -> tuple[Floats, Floats, Floats, Floats]:
    """M counts as a term in which every site has the degree 1."""
    ends, bonds, degrees = Terms.of(lattice, names)
    is_loop = ends[:, 0] == ends[:, 1]
    pairs, pair_of = np.unique(np.sort(ends[~is_loop]), axis=0, return_inverse=True)
    weights = np.array([np.bincount(pair_of.ravel(), each[~is_loop], len(pairs)) for each in bonds])
    degrees += [np.bincount(pairs.ravel(), np.repeat(each, 2), lattice.n_spins) for each in weights]
    return bonds[:, is_loop].sum(axis=1), degrees.sum(axis=1), degrees @ degrees.T, weights @ weights.T


def _stand_ins(lattice: Lattice, names: tuple[str, ...]) -> Iterator[tuple[Lattice, float]]:
    """Small lattices, and the factors with which their sums give this one's per site.

    Once an axis is more than twice as long as any bond, each of the sums is linear in its length.
    """
    offsets = [link.offset for name in bond_classes(names) for link in lattice.cell.links(name)]
    least = (2 * np.abs([(0,) * lattice.dimension, *offsets]).max(axis=0) + 1).tolist()
    if not lattice.is_finite:
        small = lattice._replace(size=1, aspect=tuple(least))
        yield small, 1 / small.n_spins
        return
    by_axis = [
        [(length, 1)] if length <= short else [(short, short + 1 - length), (short + 1, length - short)]
        for length, short in zip(lattice.shape, least, strict=True)
    ]
    for choice in itertools.product(*by_axis):
        shape, factors = zip(*choice, strict=True)
        yield lattice._replace(size=1, aspect=shape), math.prod(factors) / lattice.n_spins
