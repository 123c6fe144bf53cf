"""Configurations as one word for each site, whose bit r is set where replica r has the spin up."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.kernels.vectors import WORDS

Words = NDArray[np.uint64]

# After the sites come WORDS words that stay 0, which a vector may run over, and one that holds anything.
MARGIN = WORDS + 1


def to_words(blocks: Iterable[NDArray[np.bool_]], replicas: int, n_spins: int) -> Words:
    """By batch of 64 replicas, and site. Each of `blocks` has some replicas' spins, true for up."""
    words, first = np.zeros((-(-replicas // WORD_LANES), n_spins + MARGIN), np.uint64), 0
    for block in blocks:
        _pack(np.ascontiguousarray(block), first, words)
        first += len(block)
    return words


def from_words(words: Words, replicas: int, n_spins: int) -> NDArray[np.int8]:
    """Spins ±1, by replica and site."""
    up = [
        (words[each // WORD_LANES, :n_spins] >> each % WORD_LANES & 1).astype(np.int8)
        for each in range(replicas)
    ]
    return 2 * np.array(up) - 1


def as_words(flags: NDArray[np.bool_]) -> Words:
    """From flags by lane and place, a word for each place."""
    return np.ascontiguousarray(np.packbits(flags, axis=0, bitorder="little").T).view(np.uint64).ravel()


@kernel
def _pack(block: NDArray[np.bool_], first: int, words: Words) -> None:
    for replica in range(len(block)):
        batch, lane = divmod(first + replica, WORD_LANES)
        for site in range(block.shape[1]):
            words[batch, site] |= np.uint64(block[replica, site]) << np.uint64(lane)
