"""Any narrow lattice or graph, by summing over one spin after another.

The sum over a spin leaves a table, with an entry for each configuration of its *front*: the remaining spins
that the summed ones are bonded to. `orderings` finds an order with small fronts, `fronts` turns it into a
tree of tables, and `cumulants` and `laws` fill these. One tree serves all couplings on the same bonds.
"""

MAX_FRONT = 22  # a table of 15 numbers for each configuration then takes 500 MB
MAX_SPINS = 10**7  # the tree of a chain then takes about 1 GB
MOST_TRANSFORMED = 22  # spins, for the whole law of the overlap, which then takes 0.05 s and 70 MB
