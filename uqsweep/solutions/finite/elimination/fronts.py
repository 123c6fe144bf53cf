"""The tree of tables that an order of elimination gives.

A step sums over one spin, and takes in at most two earlier tables. Where more meet, extra steps join them in
pairs. Each of those sums over an extra spin that has no bonds, and so does the last step, which joins the
graph's disconnected parts.

Bit i of an entry's index is 1 if spin i of the front is down. The spin to be summed next has the highest bit.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.solutions.finite.elimination import MAX_FRONT

Integers = NDArray[np.int64]
Indices = NDArray[np.int32]
NONE = -1  # as the site of an extra spin, or an input that a step lacks


class Fronts(NamedTuple):
    """Steps in the order of their execution."""

    sites: Indices
    widths: Indices  # the spins in the front
    inputs: Indices  # of shape (steps, 2): earlier steps. The first is the one with more steps behind it
    masks: Indices  # which spins each input has, of the front and then the step's own
    # The bonds from site x to its front are bonds[first_bond[x] : first_bond[x + 1]].
    first_bond: Integers
    bonds: Indices
    bits: Indices  # of those bonds' other ends
    loops: Integers  # the bonds from a site to itself, which are constants

    @classmethod
    def of(cls, ends: Indices, order: Integers) -> "Fronts | None":
        """For summing over the sites in this order. None if a front would be past the limit."""
        turns = np.empty(len(order), np.int32)
        turns[order] = np.arange(len(order))
        one, other = turns[ends].T
        owners = np.where(one == other, len(order), np.where(one < other, ends[:, 0], ends[:, 1]))
        bonds = np.argsort(owners, kind="stable").astype(np.int32)
        first_bond = np.append(0, np.cumsum(np.bincount(owners, minlength=len(order))[: len(order)]))
        later = np.maximum(one, other)[bonds]
        fits, widths, parents, masks, bits = _find_fronts(order.astype(np.int64), first_bond, later)
        if not fits:
            return None
        children = np.lexsort((widths[:-1], parents[:-1]))  # the narrowest are joined first
        steps = _in_pairs(np.append(order, NONE).astype(np.int32), widths, parents, masks, children)
        sequence = _depth_first(*steps[2:])
        sites, widths, inputs, masks = (each[sequence] for each in steps)
        inputs = np.append(np.argsort(sequence), NONE).astype(np.int32)[inputs]
        return cls(sites, widths, inputs, masks, first_bond, bonds, bits, np.flatnonzero(one == other))

    @property
    def n_spins(self) -> int:
        return len(self.first_bond) - 1

    @property
    def sizes(self) -> Integers:
        """The entries of each table."""
        return 1 << self.widths.astype(np.int64)

    def buffer(self) -> int:
        """The entries that are in memory at once."""
        return addresses(self.inputs, self.sizes)[1]


@kernel
def selected(value: int, mask: int) -> int:
    """The bits of `value` that `mask` has, moved together."""
    result, place = 0, 1
    while mask:
        if value & mask & -mask:
            result |= place
        mask &= mask - 1
        place *= 2
    return result


@kernel
def addresses(inputs: Indices, sizes: Integers) -> tuple[Integers, int]:
    """Where each table starts in one buffer, and its length. A step reads one stack and writes the other."""
    own, other, stack = np.zeros_like(sizes), np.zeros_like(sizes), np.zeros_like(sizes)
    heights = np.zeros(2, np.int64)
    for step in range(len(sizes) - 1, -1, -1):
        heights[stack[step]] = max(heights[stack[step]], own[step] + sizes[step])
        top = other[step]
        for source in inputs[step]:
            if source != NONE:
                own[source], other[source], stack[source] = top, own[step], 1 - stack[step]
                top += sizes[source]
    for step in range(len(sizes)):
        own[step] += stack[step] * heights[0]
    return own, heights[0] + heights[1]


@kernel
def _find_fronts(
    order: Integers, first_bond: Integers, later: Indices
) -> tuple[bool, Indices, Indices, Indices, Indices]:
    """By turn: the front's width, the turn that takes in its table, and its mask there. By bond: its bit.

    A front has the spin's later neighbours, and the other spins of the fronts that it takes in.
    """
    n = len(order)
    widths, masks, bits = np.zeros(n + 1, np.int32), np.zeros(n + 1, np.int32), np.zeros_like(later)
    parents, eldest, sibling = np.full_like(widths, n), np.full_like(widths, NONE), np.full_like(widths, NONE)
    seen, bit_of, starts = np.full_like(widths, NONE), np.zeros_like(widths), np.zeros(n + 1, np.int64)
    members = np.empty(n * MAX_FRONT + 1, np.int32)  # only the part that is used takes memory
    for turn in range(n):
        site, start, width, child = order[turn], starts[turn], 0, eldest[turn]
        candidates = later[first_bond[site] : first_bond[site + 1]]
        while True:
            for member in candidates:
                if seen[member] != turn:
                    if width == MAX_FRONT:
                        return False, widths, parents, masks, bits
                    seen[member], at = turn, start + width
                    while at > start and members[at - 1] < member:  # keep the latest first
                        members[at], at = members[at - 1], at - 1
                    members[at], width = member, width + 1
            if child == NONE:
                break
            candidates, child = members[starts[child] : starts[child + 1] - 1], sibling[child]
        widths[turn], starts[turn + 1], bit_of[turn] = width, start + width, width
        for bit in range(width):
            bit_of[members[start + bit]] = bit
        for bond in range(first_bond[site], first_bond[site + 1]):
            bits[bond] = bit_of[later[bond]]
        child = eldest[turn]
        while child != NONE:
            for member in members[starts[child] : starts[child + 1]]:
                masks[child] |= 1 << bit_of[member]
            child = sibling[child]
        if width:
            parent = parents[turn] = members[start + width - 1]
            sibling[turn], eldest[parent] = eldest[parent], turn
    return True, widths, parents, masks, bits


@kernel
def _in_pairs(
    own_sites: Indices, own_widths: Indices, parents: Indices, own_masks: Indices, children: Integers
) -> tuple[Indices, Indices, Indices, Indices]:
    """The first four fields of `Fronts`, with the extra steps. `children` is sorted by parent."""
    most = 2 * len(own_sites)
    sites, widths = np.full(most, NONE, np.int32), np.zeros(most, np.int32)
    inputs, masks = np.full((most, 2), NONE, np.int32), np.zeros((most, 2), np.int32)
    step_of, step, at = np.zeros_like(own_sites), 0, 0
    for turn in range(len(own_sites)):
        while at < len(children) and parents[children[at]] == turn:
            if inputs[step, 1] != NONE:
                union = masks[step, 0] | masks[step, 1]
                for side in range(2):
                    masks[step, side] = selected(masks[step, side], union)
                for bit in range(MAX_FRONT + 1):
                    widths[step] += union >> bit & 1
                step += 1
                inputs[step, 0], masks[step, 0] = step - 1, union
            side = int(inputs[step, 0] != NONE)
            inputs[step, side], masks[step, side] = step_of[children[at]], own_masks[children[at]]
            at += 1
        sites[step], widths[step], step_of[turn] = own_sites[turn], own_widths[turn], step
        step += 1
    return sites[:step], widths[:step], inputs[:step], masks[:step]


@kernel
def _depth_first(inputs: Indices, masks: Indices) -> Integers:
    """The steps, with the larger branch of each first: then at most log₂ N tables wait. It swaps inputs."""
    n = len(inputs)
    counts, places, sequence = np.zeros(n + 1, np.int64), np.full(n + 1, n - 1), np.empty(n, np.int64)
    for step in range(n):  # the last entry of `counts` and `places` stands for NONE
        if counts[inputs[step, 1]] > counts[inputs[step, 0]]:
            inputs[step, 0], inputs[step, 1] = inputs[step, 1], inputs[step, 0]
            masks[step, 0], masks[step, 1] = masks[step, 1], masks[step, 0]
        counts[step] = 1 + counts[inputs[step, 0]] + counts[inputs[step, 1]]
    for step in range(n - 1, -1, -1):
        sequence[places[step]] = step
        places[inputs[step, 1]] = places[step] - 1
        places[inputs[step, 0]] = places[step] - 1 - counts[inputs[step, 1]]
    return sequence
