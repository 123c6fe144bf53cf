"""The chance to reverse all spins, with which a sweep of any lattice or graph ends."""

from typing import Any

import numpy as np

from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.sampling.kernels.generator import WORDS_PER_DRAW, draw_into, reverses
from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.kernels.meters import OF_M
from uqsweep.sampling.kernels.vectors import inline
from uqsweep.sampling.kernels.words import Words


def fields_of(hamiltonian: Hamiltonian) -> Floats:
    """The factors of M and of the site fields' sum in the log weight."""
    return np.array([hamiltonian.B, hamiltonian.further[-1][1] if hamiltonian.has_site_fields else 0], float)


@inline
def choose_reversals(sums: Floats, last_term: int, fields: Floats, random: Words, streams: Any) -> Any:
    """The heat-bath rule on the part of the log weight that is odd in the spins."""
    B, site_fields = fields[0], fields[1]
    if B == 0 and site_fields == 0:
        streams = draw_into(random, 0, streams)
        return streams, np.int64(random[0])
    for index in range(WORD_LANES // WORDS_PER_DRAW):
        streams = draw_into(random, index, streams)
    lanes = 0
    for lane in range(WORD_LANES):
        odd = B * sums[OF_M, lane] + site_fields * sums[last_term, lane]
        lanes |= int(reverses(odd, 1, random[lane])) << lane
    return streams, lanes
