"""The chance to reverse all spins, with which a sweep of any lattice or graph ends."""

from typing import Any

import numpy as np

from uqsweep.models.base import Floats
from uqsweep.sampling.kernels.generator import WORDS_PER_DRAW, draw_into, reverses
from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.kernels.meters import Meter, add_up
from uqsweep.sampling.kernels.vectors import inline
from uqsweep.sampling.kernels.words import Words


@inline
def try_reversals(
    words: Words, n_spins: int, meter: Meter, beta: float, work: Floats, random: Words, streams: Any
) -> Any:
    """The heat-bath rule on the part of the log weight that is odd in the spins. `meter.sums` follow."""
    if add_up(meter, meter.odd_couplings, work):
        for index in range(WORD_LANES // WORDS_PER_DRAW):
            streams = draw_into(random, index, streams)
        lanes = 0
        for lane in range(WORD_LANES):
            lanes |= int(reverses(beta * work[lane], 1, random[lane])) << lane
    else:
        streams = draw_into(random, 0, streams)
        lanes = int(np.int64(random[0]))

    for site in range(n_spins):
        words[site] ^= np.uint64(lanes)
    for row in range(len(meter.sums)):
        for lane in range(WORD_LANES if meter.odd[row] else 0):
            meter.sums[row, lane] *= 1 - 2 * (lanes >> lane & 1)
    return streams
