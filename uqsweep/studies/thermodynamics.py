"""The thermodynamic variables that exact and simulated studies share."""

from uqsweep.studies.base import Variable

OBSERVABLES: dict[str, Variable] = {
    "magnetization": Variable("magnetization", "⟨m⟩, with m = Σσ/N"),
    "abs_magnetization": Variable("absolute magnetization", "⟨|m|⟩"),
    "bond": Variable("bond sum per site", "⟨Σ σxσy⟩/N over the lattice's bonds"),
    "energy": Variable("energy per site", "⟨e⟩ = ⟨H⟩/N, with the field term"),
    "susceptibility": Variable("susceptibility", "βN Var m"),
    "abs_susceptibility": Variable("susceptibility of |m|", "βN Var |m|"),
    "specific_heat": Variable("specific heat per site", "β²N Var e"),
    "binder": Variable("Binder cumulant", "1 − ⟨m⁴⟩/3⟨m²⟩²"),
}
