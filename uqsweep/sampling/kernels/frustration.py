"""Where Wolff's algorithm is refused, and why."""

from collections.abc import Iterator

from uqsweep.errors import InputError
from uqsweep.models.hamiltonian import SITE_FIELDS, Hamiltonian, Network
from uqsweep.models.lattice import ANTIPERIODIC, FREE


def check_clusters(hamiltonian: Hamiltonian) -> None:
    if hamiltonian.lattice.is_complete:
        raise InputError("wolff needs an Ising lattice; use metropolis for curie_weiss", "algorithm")
    if hamiltonian.is_frustrated:
        raise _refusal(_cause(hamiltonian))


def check_loops(network: Network) -> None:
    """On every bond. `is_frustrated` judges by a small lattice, which a cell's long loops may not fit."""
    if network.ground_state() is None:
        raise _refusal("a lattice that has a loop with an odd number of negative couplings")


def _refusal(cause: str) -> InputError:
    reason = f"wolff can't sample {cause}: frustration freezes its clusters; use metropolis or tempering"
    return InputError(reason, "algorithm")


def _cause(hamiltonian: Hamiltonian) -> str:
    """What had to be taken away last before some configuration satisfied every term."""
    if hamiltonian.defects.flipped or hamiltonian.spreads:
        return f"{next(iter(hamiltonian.spreads), 'flipped')} > 0, which gives terms of either sign"
    for cause, simpler in _simplifications(hamiltonian):
        if not simpler.is_frustrated:
            return cause
    if hamiltonian.lattice.graph:
        return "a graph that has a loop with an odd number of negative couplings"
    return "J < 0 on a lattice with odd loops"


def _simplifications(model: Hamiltonian) -> Iterator[tuple[str, Hamiltonian]]:
    """The model with ever fewer terms, and what each step takes away."""
    lattice = model.lattice
    repels = model.K < 0 and not lattice.graph
    if model.B:
        model = model._replace(B=0.0)
        yield "J < 0 in a field" if repels else "a field h that competes with the other terms", model
    for name, _ in reversed(model.further):
        model = model._replace(further=model.further[:-1])
        if name == SITE_FIELDS:
            yield "site fields that compete with the couplings", model
        else:
            yield f"a coupling {name} that competes with the other bonds", model
    if model.anisotropy < 0:
        model = model._replace(anisotropy=1.0)
        yield "this negative anisotropy", model
    if lattice.has_cells:
        seam = "this antiperiodic boundary" if ANTIPERIODIC in lattice.boundary else "J < 0 at an odd size"
        opened = lattice._replace(boundary=(FREE,) * lattice.dimension)
        yield seam, model._replace(lattice=opened)
