"""The overlap q = Σ τ / N of two independent copies, where τ = σσ′ at each site.

A product of τ's has the mean ⟨the same product of σ's⟩². On few spins, the Walsh-Hadamard transform of the
Gibbs law gives every such mean, and the inverse transform of their squares is the law of τ. On more spins,
elimination still gives the means of pairs, and so ⟨q²⟩ and the structure factor.
"""

import math
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Network
from uqsweep.solutions.finite.elimination import MOST_TRANSFORMED
from uqsweep.solutions.finite.elimination.cumulants import Statistics, cumulants
from uqsweep.solutions.finite.elimination.fronts import Fronts, Indices

MOST_PAIRED, _MOST_FLOATS = 128, 2**25  # spins, and the floats of all tables: about 0.1 s
_NEGLIGIBLE = -60.0  # a log weight below the greatest. All such states together are below rounding
_RESOLVED = 1e-9  # S(Q + k) is a sum of N² terms, each good to 1e-15. Above this times N² it has six digits


class Overlap:
    """For the models on one graph. `phases` are those of the wave k at each site."""

    def __init__(self, fronts: Fronts, phases: Floats) -> None:
        self.fronts, self.n, self.phases = fronts, fronts.n_spins, phases
        self.has_law = self.n <= MOST_TRANSFORMED
        self.rows = (self.n + 1) * (self.n + 2) // 2
        self.is_affordable = self.has_law or (
            self.n <= MOST_PAIRED and self.rows * int(fronts.sizes.sum()) <= _MOST_FLOATS
        )

    def moments(self, models: Network, occupied: NDArray[np.bool_]) -> dict[str, Floats]:
        """Each of the arguments has a row for each model. Without the law, O has only its mean square."""
        n, (count, _) = self.n, occupied.shape
        if self.has_law:
            means, pairs, law = np.empty((count, n)), np.empty((count, n, n)), np.zeros((count, n + 1))
            _transform(*models, np.ascontiguousarray(occupied), means, pairs, law)
            known = self._of_law(np.maximum(law, 0), occupied)
        else:
            (means, pairs), known = self._correlations(models), {}
        squares = pairs**2 * occupied[:, :, None] * occupied[:, None, :]
        connected = squares - (means**2 * occupied)[:, :, None] * (means**2 * occupied)[:, None, :]
        cosines = np.cos(self.phases[:, None] - self.phases)
        return known | {
            "order_square": squares.reshape(count, -1).sum(axis=1) / n**2,
            "beside_q": (connected * cosines).reshape(count, -1).sum(axis=1),
            "contrast": (connected * (1 - cosines)).reshape(count, -1).sum(axis=1),
            "least_resolved": _RESOLVED * occupied.sum(axis=1) ** 2,
        }

    def _of_law(self, law: Floats, occupied: NDArray[np.bool_]) -> dict[str, Floats]:
        """`law` is that of the number of sites at which the copies differ."""
        q = np.abs(occupied.sum(axis=1, keepdims=True) - 2 * np.arange(self.n + 1)) / self.n
        mean, square, fourth = ((law * q**power).sum(axis=1) for power in (1, 2, 4))
        with np.errstate(invalid="ignore"):  # every site may be empty
            kurtosis = fourth / square**2 - 3
        variance = self.n * (law * (q - mean[:, None]) ** 2).sum(axis=1)
        return {"order": mean, "order_variance": variance, "order_kurtosis": kurtosis}

    def _correlations(self, models: Network) -> tuple[Floats, Floats]:
        """⟨σx⟩ and ⟨σxσy⟩, by model."""
        wanted = list(combinations_with_replacement(range(1, self.n + 1), 2))
        spins = Statistics(np.zeros((self.n, len(models.ends))), np.eye(self.n), wanted)
        found = cumulants(self.fronts, models.couplings, models.fields, spins)
        means, (x, y) = found.means[1:].T, np.triu_indices(self.n)
        covariances = np.empty((len(means), self.n, self.n))
        covariances[:, x, y] = covariances[:, y, x] = np.transpose(list(found.covariances.values()))
        return means, covariances + means[:, :, None] * means[:, None, :]

    def seconds(self) -> float:
        if self.has_law:
            return (7e-9 + 2e-10 * self.n) * 2**self.n
        return self.rows * (4e-8 * len(self.fronts.sites) + 2.6e-9 * int(self.fronts.sizes.sum()))

    def memory(self) -> float:
        return 16.0 * 2**self.n if self.has_law else 8.0 * self.rows * self.fronts.buffer()


@kernel
def _transform(
    ends: Indices,
    couplings: Floats,
    fields: Floats,
    occupied: NDArray[np.bool_],
    means: Floats,
    pairs: Floats,
    law: Floats,
) -> None:
    """Fill in the last three. Bit x of an index says whether spin x is down, or is in a product."""
    n = fields.shape[1]
    table, spare = np.empty(1 << n), np.empty(1 << n)
    for model in range(len(fields)):
        _gibbs_weights(ends, couplings[model], fields[model], table, spare)
        for _ in range(n):
            _butterflies(table, spare)
            table, spare = spare, table
        total = table[0]
        for x in range(n):
            means[model, x] = table[1 << x] / total
            for y in range(n):
                pairs[model, x, y] = table[(1 << x) ^ (1 << y)] / total
        for index in range(len(table)):
            table[index] = (table[index] / total) ** 2
        for x in range(n - 1, -1, -1):
            _count_differing(table, n - x, 1 << x, occupied[model, x], spare)
            table, spare = spare, table
        for differing in range(n + 1):
            law[model, differing] = table[differing]


@kernel
def _gibbs_weights(ends: Indices, couplings: Floats, fields: Floats, weights: Floats, local: Floats) -> None:
    """Each spin in turn doubles the table, with the `local` field from the earlier ones."""
    matrix = np.zeros((len(fields), len(fields)))
    for bond in range(len(ends)):
        matrix[max(ends[bond, 0], ends[bond, 1]), min(ends[bond, 0], ends[bond, 1])] += couplings[bond]
    weights[0] = 0
    for x in range(len(fields)):
        local[0] = fields[x]
        for y in range(x):
            down = local[1 << y :]
            for i in range(1 << y):
                down[i], local[i] = local[i] - matrix[x, y], local[i] + matrix[x, y]
        down = weights[1 << x :]
        for i in range(1 << x):
            down[i], weights[i] = weights[i] - local[i], weights[i] + local[i]
    greatest = -math.inf
    for each in weights:
        greatest = max(greatest, each)
    for i in range(len(weights)):
        weights[i] = math.exp(weights[i] - greatest) if weights[i] - greatest > _NEGLIGIBLE else 0.0


@kernel
def _butterflies(source: Floats, target: Floats) -> None:
    """Transform the lowest bit, and make it the highest."""
    half = len(source) // 2
    sums, differences = target[:half], target[half:]
    for i in range(half):
        sums[i] = source[2 * i] + source[2 * i + 1]
        differences[i] = source[2 * i] - source[2 * i + 1]


@kernel
def _count_differing(source: Floats, rows: int, half: int, counts: bool, target: Floats) -> None:
    """Transform the highest bit back, and add it to the row's number, which counts the sites with τ = −1."""
    target[: (rows + 1) * half] = 0
    for row in range(rows):
        without, including = source[2 * row * half :], source[(2 * row + 1) * half :]
        alike, unlike = target[row * half :], target[(row + counts) * half :]
        for i in range(half):
            alike[i] += (without[i] + including[i]) / 2
        for i in range(half):
            unlike[i] += (without[i] - including[i]) / 2
