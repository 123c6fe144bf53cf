"""Domains: the connected sets of spins in which a trial state differs from a low one, and what each costs.

Domains share no bond, so each can be reversed alone. A sampler also reverses all spins at once, so a domain
costs the lesser of the energies of reversing it and of reversing all the rest.
"""

from typing import Any

import numpy as np

from uqsweep.jit import kernel
from uqsweep.models.base import Floats
from uqsweep.sampling.landscape.quenches import Neighbourhood, States

# The columns of a table of domains. The changes of the sums over sites follow, one for each pattern.
TAG, FLIPS, STATE, SIZE, COST, BARRIER, BONDS, IS_REST, SUMS = range(9)
LARGEST_UNDONE = 128  # spins. The way back takes quadratic work, and a larger domain lasts long anyhow
_NO_WAY_BACK = 1e6  # a barrier, in units of the largest coefficient


@kernel
def energies(around: Neighbourhood, states: States) -> Floats:
    """For each state: the energy of its bonds, that of its fields, and its sum over nearest neighbours."""
    found = np.zeros((len(states), 3))
    for number in range(len(states)):
        spins, of_bonds, of_fields, bonds = states[number], 0.0, 0.0, 0.0
        for site in range(len(spins)):
            pull, nearest = _neighbour_sums(around, spins, site)
            of_bonds -= pull * spins[site] / 2
            of_fields -= around.fields[site] * spins[site]
            bonds += nearest * spins[site] / 2
        found[number, 0], found[number, 1], found[number, 2] = of_bonds, of_fields, bonds
    return found


@kernel
def _neighbour_sums(around: Neighbourhood, spins: Any, site: int) -> tuple[float, float]:
    """Σ Kσ over a site's bonds, and Σ wσ over those to its nearest neighbours."""
    pull = nearest = 0.0
    for entry in range(around.starts[site], around.starts[site + 1]):
        spin = spins[np.uint32(around.sites[entry])]
        pull += around.couplings[entry] * spin
        nearest += around.weights[entry] * spin
    return pull, nearest


@kernel
def single_flips(around: Neighbourhood, states: States, patterns: Floats) -> Floats:
    """The table of every spin of every state. `patterns` is by site."""
    table = np.zeros((states.size, SUMS + patterns.shape[1]))
    for number in range(len(states)):
        spins = states[number]
        for site in range(len(spins)):
            row = table[number * len(spins) + site]
            pull, nearest = _neighbour_sums(around, spins, site)
            row[STATE], row[SIZE] = number, 1
            row[COST], row[BONDS] = 2 * spins[site] * (pull + around.fields[site]), -2 * spins[site] * nearest
            for pattern in range(patterns.shape[1]):
                row[SUMS + pattern] = -2 * spins[site] * patterns[site, pattern]
    return table


@kernel
def compare(
    around: Neighbourhood,
    states: States,
    trials: States,
    patterns: Floats,
    tags: Floats,
    tolerance: float,
    cooled: bool,
) -> Floats:
    """The table of the domains between each trial and the nearest of `states`, or its reverse.

    `tags` holds a random number and the cost of a flip, by site. Their sums are a domain's TAG and FLIPS.
    One that lowers the energy stays reversed in `states`. Only `cooled` trials have barriers: what lasts of
    the others is found among those.
    """
    n_spins, table, rows = states.shape[1], np.zeros((1024, SUMS + patterns.shape[1])), 0
    differs, members = np.zeros(n_spins, np.bool_), np.zeros(n_spins, np.int32)
    for trial in trials:
        nearest, sign = _nearest(states, trial)
        spins, aligned = states[nearest], 0.0  # Σ Bσ
        for site in range(n_spins):
            differs[site] = trial[site] != sign * spins[site]
            aligned += around.fields[site] * spins[site]
        for seed in range(n_spins):
            if not differs[seed]:
                continue
            if rows == len(table):
                table = np.concatenate((table, np.zeros_like(table)))
            size, row = _gather(around, differs, seed, members), table[rows]
            row[STATE], row[SIZE] = nearest, size
            left = _reverse(around, spins, members[:size], patterns, tags, row) + aligned
            if left < 0:  # the field prefers the reverse of the new state
                row[IS_REST], row[COST] = 1, row[COST] + 2 * left
            rows += 1
            if row[COST] < -tolerance:
                aligned = left
            elif cooled and size <= LARGEST_UNDONE:
                row[BARRIER] = _undo(around, spins, members[:size]) - 2 * min(left, 0)
            else:
                row[BARRIER] = _NO_WAY_BACK * cooled
                for site in members[:size]:
                    spins[site] = -spins[site]
    return table[:rows]


@kernel
def _undo(around: Neighbourhood, spins: Any, sites: Any) -> float:
    """Flip these back, downhill if possible and else by the least step. Returns the highest climb."""
    left, climb, highest = len(sites), 0.0, 0.0
    while left:
        cheapest, step = 0, np.inf
        for place in range(left - 1, -1, -1):
            site = sites[place]
            cost = 2 * spins[site] * (_neighbour_sums(around, spins, site)[0] + around.fields[site])
            if cost < step:
                cheapest, step = place, cost
            if cost <= 0:
                break
        climb = max(climb + step, 0.0)
        highest, left = max(highest, climb), left - 1
        spins[sites[cheapest]] *= -1
        sites[cheapest] = sites[left]
    return highest


@kernel
def _nearest(states: States, trial: Any) -> tuple[int, int]:
    """The state that overlaps most with the trial or its reverse, and the sign of that overlap."""
    nearest = largest = 0
    for number in range(len(states)):
        overlap = 0
        for site in range(len(trial)):
            overlap += states[number, site] * trial[site]
        if abs(overlap) > abs(largest):
            nearest, largest = number, overlap
    return nearest, -1 if largest < 0 else 1


@kernel
def _gather(around: Neighbourhood, differs: Any, seed: int, members: Any) -> int:
    """Move a domain from `differs` to `members`, outwards from its seed. Returns its size."""
    members[0], differs[seed], size, done = seed, False, 1, 0
    while done < size:
        for entry in range(around.starts[members[done]], around.starts[members[done] + 1]):
            other = around.sites[entry]
            if differs[other] and around.couplings[entry] != 0:
                members[size], differs[other], size = other, False, size + 1
        done += 1
    return size


@kernel
def _reverse(
    around: Neighbourhood, spins: Any, sites: Any, patterns: Floats, tags: Floats, row: Any
) -> float:
    """Flip these, and add the changes to `row`. Returns the change of Σ Bσ."""
    aligned = 0.0
    for site in sites:
        pull, nearest = _neighbour_sums(around, spins, site)
        step = -2 * spins[site]
        spins[site] += step
        aligned += step * around.fields[site]
        row[COST] -= step * (pull + around.fields[site])
        row[BONDS] += step * nearest
        row[TAG] += tags[site, 0]
        row[FLIPS] += tags[site, 1]
        for pattern in range(patterns.shape[1]):
            row[SUMS + pattern] += step * patterns[site, pattern]
    return aligned
