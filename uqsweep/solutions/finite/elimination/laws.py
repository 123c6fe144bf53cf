"""The whole law of a sum of whole numbers over the sites, such as the number of up spins.

Each entry of a table is the conditional law of the part of the sum that lies behind the front. Separate
branches are convolved, and the sum over a spin mixes two laws, with the chances that `cumulants` found.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.models.base import Floats
from uqsweep.solutions.finite.elimination.fronts import NONE, Fronts, Indices, Integers, addresses, selected

_NEGLIGIBLE = 1e-300  # dropping smaller probabilities avoids subnormal floats, which are slow


class Count(NamedTuple):
    """Σ |value| over the sites whose spin has the sign of their value."""

    values: Integers  # by step
    lengths: Integers  # of each step's laws. The last entry, 1, stands for NONE
    products: float  # the multiplications for one model
    floats: float  # in memory at once

    @classmethod
    def of(cls, fronts: Fronts, values: Integers) -> "Count":
        by_step = np.append(values, 0)[fronts.sites].astype(np.int64)
        lengths, sizes = _lengths(fronts.inputs, by_step), fronts.sizes
        products = 2 * float((lengths[fronts.inputs].prod(axis=1, dtype=float) * sizes).sum())
        return cls(by_step, lengths, products, float(addresses(fronts.inputs, sizes * lengths[:-1])[1]))


def laws(fronts: Fronts, count: Count, chances: Floats, occupied: NDArray[np.bool_]) -> Floats:
    """The probabilities that the count is 0, 1, ..., for each model. Only its `occupied` sites count."""
    starts, length = addresses(fronts.inputs, fronts.sizes * count.lengths[:-1])
    tables, found = np.empty(length + 1), np.empty((len(chances), count.lengths[-2]))
    tables[length] = 1  # the law of an empty sum, for an input that is NONE
    starts, occupied = np.append(starts, length), np.ascontiguousarray(occupied)
    _convolve(fronts, count.values, count.lengths, starts, tables, chances, occupied, found)
    return found


@kernel
def _lengths(inputs: Indices, values: Integers) -> Integers:
    lengths = np.ones(len(values) + 1, np.int64)
    for step in range(len(values)):
        lengths[step] = lengths[inputs[step, 0]] + lengths[inputs[step, 1]] - 1 + abs(values[step])
    return lengths


@kernel
def _convolve(
    fronts: Fronts,
    values: Integers,
    lengths: Integers,
    starts: Integers,
    tables: Floats,
    chances: Floats,
    occupied: NDArray[np.bool_],
    found: Floats,
) -> None:
    widths, inputs, masks = fronts.widths, fronts.inputs, fronts.masks
    law = np.empty(found.shape[1])
    for model in range(len(found)):
        entry = 0
        for step in range(len(values)):
            longer = int(lengths[inputs[step, 1]] > lengths[inputs[step, 0]])
            long, short, length = inputs[step, longer], inputs[step, 1 - longer], lengths[step]
            value = values[step] * occupied[model, fronts.sites[step]]
            for index in range(1 << widths[step]):
                for k in range(length):
                    law[k] = 0
                at_long = starts[long] + lengths[long] * selected(index, masks[step, longer])
                at_short = starts[short] + lengths[short] * selected(index, masks[step, 1 - longer])
                for down in range(1 if fronts.sites[step] == NONE else 2):
                    if down:  # a step's own spin has the highest bit of its inputs
                        at_long += lengths[long] << widths[long] >> 1 if long != NONE else 0
                        at_short += lengths[short] << widths[short] >> 1 if short != NONE else 0
                    own = max(-value if down else value, 0)
                    for j in range(lengths[short]):
                        weight = chances[model, entry, down] * tables[at_short + j]
                        if weight:
                            to, source = np.uint64(own + j), np.uint64(at_long)
                            for k in range(lengths[long]):
                                law[to + np.uint64(k)] += weight * tables[source + np.uint64(k)]
                to = np.uint64(starts[step] + index * length)
                for k in range(length):
                    tables[to + np.uint64(k)] = law[k] if law[k] > _NEGLIGIBLE else 0
                entry += 1
        for k in range(len(law)):
            found[model, k] = law[k]
