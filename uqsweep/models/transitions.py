"""Which models are known to have no transition, at any temperature above zero."""

from uqsweep.models.hamiltonian import Parameters
from uqsweep.models.lattice import ANISOTROPY, Lattice
from uqsweep.models.parameters import DISORDER, H_SPREAD, J_SPREAD


def disorder_of(point: Parameters) -> dict[str, float]:
    """The parameters of disorder that are not 0."""
    return {name: each for name, each in point.further if name in DISORDER and each}


def couplings_of(point: Parameters) -> list[float]:
    """The coupling of each kind of bond, in units of energy. A random one is there with either sign."""
    disorder = disorder_of(point)
    further = {name: each for name, each in point.further if name not in DISORDER}
    flipped, spread = disorder.get("flipped", 0), disorder.get(J_SPREAD, 0)
    nearest = [point.J] * (flipped < 1) + [-point.J] * (flipped > 0) + [spread, -spread] * (spread > 0)
    weights = 1.0, further.pop(ANISOTROPY, 1.0)
    present = disorder.get("broken", 0) < 1
    couplings = [present * weight * each for weight in weights for each in nearest] + [*further.values()]
    return [each * (disorder.get("vacancies", 0) < 1) for each in couplings]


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
    disorder = disorder_of(point)
    if point.h and min(couplings) >= 0 and H_SPREAD not in disorder:  # Lee and Yang's theorem
        return "a ferromagnet has no transition in a field: it needs h = 0"
    if lattice.has_cells and lattice.dimension == 2:
        if H_SPREAD in disorder:  # Imry and Ma's argument, which Aizenman and Wehr proved
            return "a random field destroys order in two dimensions"
        others = [each for name, each in point.further if name not in (*DISORDER, ANISOTROPY)]
        if point.J * (1 - 2 * disorder.get("flipped", 0)) == 0 and not any(others):
            return "a two-dimensional spin glass has no critical point above zero temperature"
    return ""
