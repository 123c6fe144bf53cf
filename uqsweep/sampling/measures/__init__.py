"""What a simulation measures only if `measure` names it."""

from uqsweep.errors import InputError
from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.models.lattice import Lattice
from uqsweep.sampling.measures.correlation import Correlation
from uqsweep.sampling.measures.correlation_length import CorrelationLength
from uqsweep.sampling.measures.distribution import Distribution
from uqsweep.sampling.statistics.measure import Measure
from uqsweep.sampling.statistics.series import Recording

MEASURES: dict[str, type[Measure]] = {
    "correlation_length": CorrelationLength,
    "correlation": Correlation,
    "distribution": Distribution,
}


def measures_of(hamiltonian: Hamiltonian, recording: Recording) -> dict[str, Measure]:
    return {name: MEASURES[name](hamiltonian, recording.order, each) for name, each in recording.measures}


def check_measure(lattice: Lattice, name: str) -> None:
    """Refuse one that this model can't have."""
    kind = MEASURES[name]
    if kind.needs_snapshots and not lattice.has_cells:
        model = "a graph" if lattice.graph else "curie_weiss"
        raise InputError(f"{name} needs distances, and {model} has none; it has distribution", "measure")
    if kind.needs_snapshots and not 2 <= lattice.shape[0] <= kind.longest_side:
        limits = f"from 2 to {kind.longest_side:,} cells along the first axis"
        raise InputError(f"{name} needs {limits}, not {lattice.shape[0]:,}", "measure")
