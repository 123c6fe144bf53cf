"""Checks on the laws, matrices and observables that users bring."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from uqsweep.errors import InputError
from uqsweep.models.base import Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TOLERANCE = 1e-9  # on a total probability
_ROUNDING = 1e-14  # a total this close to 1 is left alone, since dividing by it would only add noise


def as_numbers(values: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> Floats:
    """Finite floats, of the given shape if there is one."""
    try:
        numbers = np.asarray(values)
        if numbers.dtype.kind in "cSU":
            raise TypeError
        numbers = numbers.astype(float, copy=False)
    except (TypeError, ValueError):
        raise InputError("expected an array of real numbers", name) from None
    if shape is not None and numbers.shape != shape:
        raise InputError(f"expected the shape {shape}, not {numbers.shape}", name)
    if not (finite := np.isfinite(numbers)).all():
        raise InputError(f"{_entry(~finite)} is {numbers[~finite][0]}, not a finite number", name)
    return numbers


def as_laws(**named: ArrayLike) -> list[Floats]:
    """Laws of one shape, flattened. An error names the keyword of the one at fault."""
    laws, shape = [], None
    for name, values in named.items():
        law = as_numbers(values, name, shape)
        if (law < 0).any():
            raise InputError(f"{_entry(law < 0)} is negative: {law[law < 0][0]}", name)
        if abs((total := law.sum()) - 1) > TOLERANCE:
            raise InputError(f"the probabilities sum to {total:.12g}, not 1", name)
        laws.append((law / total if abs(total - 1) > _ROUNDING else law).ravel())
        shape = law.shape
    return laws


def as_transitions(matrix: Any, name: str, states: int | None = None) -> "csr_array":
    """The transition matrix of an irreducible chain, from a dense or sparse one. It stores no zero."""
    from scipy.sparse import csr_array, issparse
    from scipy.sparse.csgraph import connected_components

    matrix = matrix if issparse(matrix) else as_numbers(matrix, name)
    if matrix.ndim != 2 or not 0 < matrix.shape[0] == matrix.shape[1]:
        raise InputError(f"a transition matrix is square, but this has the shape {matrix.shape}", name)
    if states not in (None, matrix.shape[0]):
        raise InputError(f"it has {matrix.shape[0]} states, and the other chain has {states}", name)
    chain = csr_array(matrix, copy=True)
    chain.data = as_numbers(chain.data, name)
    chain.sum_duplicates()
    chain.eliminate_zeros()
    if (negative := np.flatnonzero(chain.data < 0)).size:
        row, column = np.searchsorted(chain.indptr, negative[0], "right") - 1, chain.indices[negative[0]]
        raise InputError(f"entry [{row}, {column}] is negative: {chain.data[negative[0]]}", name)
    totals = chain.sum(axis=1)
    if (wrong := np.flatnonzero(np.abs(totals - 1) > TOLERANCE)).size:
        hint = "; the columns do, so transpose it" if np.allclose(chain.sum(axis=0), 1) else ""
        raise InputError(f"row {wrong[0]} sums to {totals[wrong[0]]:.12g}, not 1{hint}", name)
    if np.abs(totals - 1).max() > _ROUNDING:
        chain.data /= np.repeat(totals, np.diff(chain.indptr))

    count, classes = connected_components(chain, connection="strong")
    if count > 1:
        sources, targets = classes[rows_of(chain)], classes[chain.indices]
        trapped = np.flatnonzero(~np.isin(classes, sources[sources != targets]))[0]
        beyond = np.flatnonzero(classes != classes[trapped])[0]
        raise InputError(
            f"the chain is reducible: state {beyond} can't be reached from state {trapped}", name
        )
    return chain


def rows_of(matrix: "csr_array") -> Any:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=matrix.indices.dtype), np.diff(matrix.indptr))


def as_budget(alternative: object, budget: ArrayLike | None) -> Floats | None:
    """The budget, or None if an alternative is given in its place."""
    if (alternative is None) == (budget is None):
        raise InputError("give either an alternative or a budget of relative entropy")
    if budget is None:
        return None
    infinite = np.asarray(budget, object) == np.inf
    finite = as_numbers(np.where(infinite, 0, budget) if infinite.any() else budget, "budget")
    if (finite < 0).any():
        raise InputError(f"a relative entropy is not negative, but this is {finite.min()}", "budget")
    return np.where(infinite, np.inf, finite)


def _entry(where: Any) -> str:
    return f"entry {np.argwhere(where)[0].tolist()}" if where.ndim else "the value"
