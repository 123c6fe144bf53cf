"""What a model is: its lattice, couplings and observables. Here are the models by name."""

from functools import lru_cache

from uqsweep.errors import InputError, unknown
from uqsweep.models import user
from uqsweep.models.base import Model
from uqsweep.models.lattice import Lattice
from uqsweep.models.named import (
    BRAGG_WILLIAMS,
    FAMILIES,
    ISING,
    SUFFIXES,
    CurieWeiss,
    Ising,
    MeanField,
    name_on,
)


@lru_cache(maxsize=256)
def on_lattice(family: str, lattice: Lattice) -> Model:
    return Ising(lattice) if family == ISING else MeanField(lattice, textbook=family == BRAGG_WILLIAMS)


# The names that say which lattice a family is on.
PLACED = {name_on(family, lattice): (family, lattice) for family in FAMILIES for lattice in SUFFIXES}

MODELS: dict[str, Model] = {name: on_lattice(family, Lattice(on)) for name, (family, on) in PLACED.items()}
MODELS[CurieWeiss.name] = CurieWeiss()
INTERACTING = tuple(name for name, each in MODELS.items() if not isinstance(each, MeanField))


def canonical(name: str) -> str:
    """The standard spelling of a model's name. It imports nothing."""
    name = name.strip()
    if ":" in name:
        if not all(part.isidentifier() for part in name.replace(":", ".", 1).split(".")):
            raise InputError(f"your own model is named as 'package.module:Name', not {name!r}")
        return name
    if name.lower() not in (known := [*MODELS, *FAMILIES]):
        raise InputError(unknown("model", name, known))
    return name.lower()


def model(name: str) -> Model:
    """The model of a name that needs no lattice. 'package.module:Name' imports a user's module."""
    name = canonical(name)
    if name in FAMILIES:
        raise InputError(f"{name} needs a lattice")
    return MODELS[name] if name in MODELS else user.load(name)
