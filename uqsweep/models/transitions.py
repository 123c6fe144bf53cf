"""Which models are known to have no transition, at any temperature above zero."""

from uqsweep.models.hamiltonian import Parameters
from uqsweep.models.lattice import ANISOTROPY, Lattice


def couplings_of(point: Parameters) -> list[float]:
    """The coupling of each kind of bond, in units of energy."""
    further = dict(point.further)
    return [point.J, point.J * further.pop(ANISOTROPY, 1.0), *further.values()]


def why_no_transition(lattice: Lattice, point: Parameters) -> str:
    """The reason, or nothing if there may be one. It is the same for every size and β."""
    if lattice.graph:
        return "a graph has one size, so it has no critical point to scale to"
    if not lattice.can_order:
        return "a one-dimensional model has no critical point above zero temperature"
    couplings = couplings_of(point)
    if not any(couplings):
        return "spins without a coupling have no transition"
    if lattice.is_complete and point.J < 0:
        return "the Curie-Weiss model has no transition for J < 0"
    if point.h and min(couplings) >= 0:  # Lee and Yang's theorem
        return "a ferromagnet has no transition in a field: it needs h = 0"
    return ""
