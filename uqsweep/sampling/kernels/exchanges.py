"""Exchanges of two neighbouring spins that cost no energy (Kawasaki's move, Phys. Rev. 145, 224).

In a field, single flips move an antiferromagnet's walls only over a barrier, so they freeze at a temperature
at which there are still far too many. No ladder mends that. An exchange keeps M, and moves a wall for free.
Each is its own inverse and keeps the energy, so it is valid at every temperature.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.sampling.kernels.generator import WORDS_PER_DRAW, draw_into
from uqsweep.sampling.kernels.vectors import inline
from uqsweep.sampling.kernels.words import Words

MOST_NEIGHBOURS = 15  # that four binary digits can count
DRAWS = 4  # random words for a bond: it is tried with probability 15/16, so that a wall goes far in one pass

Exchanges = NDArray[np.int32]  # by bond and end: the site, and then its neighbours but for the other end
NO_EXCHANGES: Exchanges = np.empty((0, 2, 1), np.int32)


@lru_cache(maxsize=1)  # a pilot builds many samplers
def exchanges_of(energy: Hamiltonian) -> Exchanges:
    """Those of a clean antiferromagnet in a field whose bonds are all alike. Site N fills empty places."""
    if energy.is_disordered or energy.further or not energy.B:
        return NO_EXCHANGES
    (ends, couplings, _), n_spins = energy.network(), energy.n_spins
    ends = ends[ends[:, 0] != ends[:, 1]]
    degrees = np.bincount(ends.ravel(), minlength=n_spins)
    if not len(ends) or couplings[0] >= 0 or np.ptp(couplings) or degrees.max() > MOST_NEIGHBOURS:
        return NO_EXCHANGES
    neighbours = np.full((n_spins, degrees.max()), n_spins, np.int32)
    by_site = np.argsort(ends.ravel(), kind="stable")
    neighbours[np.arange(degrees.max()) < degrees[:, None]] = ends[:, ::-1].ravel()[by_site]
    ends = ends[degrees[ends[:, 0]] == degrees[ends[:, 1]]]
    others = np.where(neighbours[ends] == ends[:, ::-1, None], n_spins, neighbours[ends])
    return np.ascontiguousarray(np.concatenate([ends[:, :, None], others], axis=2), np.int32)


@inline
def try_exchanges(words: Words, exchanges: Exchanges, random: Words, streams: Any) -> Any:
    """A pass over the bonds, once in 2z² sweeps for z neighbours: that adds about a quarter to their time."""
    if not len(exchanges):
        return streams
    streams = draw_into(random, 0, streams)
    if random[0] % np.uint64(2 * (exchanges.shape[2] - 1) ** 2):
        return streams
    for bond in range(len(exchanges)):
        place = bond * DRAWS % WORDS_PER_DRAW
        if place == 0:
            streams = draw_into(random, 0, streams)
        tried = random[place] | random[place + 1] | random[place + 2] | random[place + 3]
        a1, a2, a4, a8 = _count_up(words, exchanges, bond, 0)
        b1, b2, b4, b8 = _count_up(words, exchanges, bond, 1)
        costly = (a1 ^ b1) | (a2 ^ b2) | (a4 ^ b4) | (a8 ^ b8)
        first, second = exchanges[bond, 0, 0], exchanges[bond, 1, 0]
        changed = (words[first] ^ words[second]) & tried & ~costly
        words[first] ^= changed
        words[second] ^= changed
    return streams


@inline
def _count_up(words: Words, exchanges: Exchanges, bond: int, end: int) -> Any:
    """The binary digits of the number of up spins around one end, with a bit for each lane."""
    ones = twos = fours = eights = np.uint64(0)
    for place in range(1, exchanges.shape[2]):
        up = words[exchanges[bond, end, place]]
        eights ^= fours & twos & ones & up
        fours ^= twos & ones & up
        twos ^= ones & up
        ones ^= up
    return ones, twos, fours, eights
