"""The largest systems that are solved exactly."""

MAX_CURIE_WEISS = 10**8
MAX_CHAIN = 2**53
MAX_CHAIN_LAW = 10**7  # for the whole law of M, which the mean of |m| needs
MAX_COUNTED = {1: 2000, 2: 11, 3: 3}  # the side of a lattice whose states are counted, by dimension
MAX_TORUS = 10**6  # the side of the square lattice without a field
