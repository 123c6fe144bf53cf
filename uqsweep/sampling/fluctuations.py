"""How much one sample of each observable is expected to scatter. Only estimates of time rest on this.

The magnetization is taken as a Gaussian in each phase. Its mean and width follow scaling laws in the distance
from the critical point, which the size and the field round off. `benchmarks/estimates.py` checks the outcome.
"""

import math
from typing import NamedTuple

from uqsweep.models.hamiltonian import Hamiltonian, Parameters
from uqsweep.models.orders import UNIFORM
from uqsweep.sampling.likeness import plain_likeness

FROZEN = 15.0  # a stronger coupling or field changes nothing, but could overflow
RAREST = 1e-30
LEAST_RATIO = 0.1  # of S(Q) − S(Q + k) to S(Q + k), as where ξ is L/20
FIELD_ROUNDING = 1.2  # fitted, as are the amplitudes below and the numbers of a frozen ring

AS_OF_M = {
    "order_parameter": "abs_magnetization",
    "order_square": "square",
    "order_susceptibility": "abs_susceptibility",
    "order_binder": "binder",
    "correlation_length": "correlation_length",
}


class Scaling(NamedTuple):
    """Critical exponents, then amplitudes that are fitted to the errors of random runs."""

    beta: float
    gamma: float
    nu: float  # of the size, which for Curie-Weiss is the number of spins
    size_rounding: float
    chi_ratio: float  # of the disordered to the ordered phase
    magnetization: float
    bond_peak: float
    flips: float  # the prefactor of a spin flip's Boltzmann weight


SCALING = {
    "square": Scaling(1 / 8, 7 / 4, 1.0, 1.24, 10.0, 1.24, 0.2, 16.0),
    "cubic": Scaling(0.326, 1.237, 0.63, 0.96, 5.5, 1.25, 0.7, 11.0),
    "complete": Scaling(1 / 2, 1.0, 2.0, 2.3, 0.55, 0.73, 0.0, 1.0),
}


class Fluctuations(NamedTuple):
    m: float  # in one phase
    m_variance: float
    bond_variance: float
    excitations: float  # in one sample

    @property
    def kurtosis(self) -> float:
        """A Gaussian's, and more where excitations are rare."""
        return 3 + 4 / max(self.excitations, RAREST)


def expected_fluctuations(hamiltonian: Hamiltonian) -> Fluctuations:
    hamiltonian = plain_likeness(hamiltonian)
    lattice, N = hamiltonian.lattice, hamiltonian.n_spins
    K, B = max(-FROZEN, min(hamiltonian.K, FROZEN)), min(abs(hamiltonian.B), FROZEN)
    if lattice.name not in SCALING:
        return _of_a_ring(N, K, B)
    law = SCALING[lattice.name]
    gap = law.beta + law.gamma
    rounding = math.hypot(law.size_rounding * lattice.side ** (-1 / law.nu), FIELD_ROUNDING * B ** (1 / gap))

    def phase(coupling: float) -> tuple[float, float, float]:
        """The distance from the critical point, the order parameter and the susceptibility."""
        reduced = coupling / lattice.critical_coupling - 1
        distance = math.hypot(reduced, rounding)
        ordered = 1 - max(-reduced, 0) / distance
        order = math.tanh(law.magnetization * distance**law.beta * ordered ** (gap / 2))
        return distance, order, distance**-law.gamma * law.chi_ratio**-ordered

    _, m, chi = phase(K)
    bonds = 1 / 2 if lattice.is_complete else lattice.bonds_per_site
    # An antiferromagnet's bonds fluctuate as the ferromagnet's do.
    distance, order, _ = phase(K if lattice.is_complete else abs(K))
    loose = min(law.flips * math.exp(-2 * order * abs(2 * bonds * K + B)), 1)  # the share of spins that flip
    m_variance = loose * chi / N
    if lattice.is_complete:  # its statistic is m²/2
        return Fluctuations(m, m_variance, _square_variance(m, m_variance) / 4, loose * N)
    peak = 1 + law.bond_peak * math.log1p(distance**-2)
    return Fluctuations(m, m_variance, bonds * loose * peak / N, loose * N)


def _of_a_ring(N: int, K: float, B: float) -> Fluctuations:
    """The infinite chain's, until the ring holds so few walls that it freezes."""
    pair = math.exp(-4 * K)  # the weight of two walls
    root = math.sqrt(math.sinh(B) ** 2 + pair)
    density = pair / (root * (math.cosh(B) + root))  # of walls
    walls = N * density
    paired = walls / (walls + 1 / 3) if B * N < 1 else 1  # with no field to bind them, walls need a partner
    m = max(math.sinh(B) / root, 1 / (1 + walls**2 / 7))
    m_variance = 1 / (N * root**3 / (pair * math.cosh(B)) + 8 / (walls * paired))
    loose = max(4 * density * (1 - density) * paired, 0)
    return Fluctuations(m, m_variance, loose * (1 + m**2) / N, loose * N)


def _square_variance(mean: float, variance: float) -> float:
    """Of the square of a Gaussian."""
    return 2 * variance**2 + 4 * mean**2 * variance


def expected_variances(hamiltonian: Hamiltonian, point: Parameters, order: str) -> dict[str, float]:
    """By observable: its squared error, times the number of independent samples."""
    variances = ordering = _variances(hamiltonian, point)
    if order != UNIFORM:  # it fluctuates as m does in the ferromagnet, without a field
        plain = plain_likeness(hamiltonian)
        ordering = _variances(Hamiltonian(plain.lattice, abs(plain.K)), point)
    return variances | {name: ordering[of_m] for name, of_m in AS_OF_M.items()}


def _variances(hamiltonian: Hamiltonian, point: Parameters) -> dict[str, float]:
    found, N, B = expected_fluctuations(hamiltonian), hamiltonian.n_spins, abs(hamiltonian.B)
    m, variance, bond, _ = found
    square, of_square = m**2 + variance, _square_variance(m, variance)
    ordered = m**2 / square
    pinned = math.tanh(B * N * math.sqrt(square)) ** 2  # 1 where the field fixes the sign of m
    of_variance = found.kurtosis - 1  # relative to the variance's square

    # ξ is L/2π times the root of this ratio. S(Q + k) scatters by as much as its mean.
    side = hamiltonian.lattice.shape[0]
    ratio = min(max((1 - pinned) * m**2 / max(variance, RAREST), LEAST_RATIO), 1 / RAREST)

    signed = pinned * variance + ((1 - pinned) * B * N) ** 2 * of_square  # the sign is averaged exactly
    absolute = variance * (1 - 2 / math.pi * (1 - ordered))
    of_bonds, of_field = abs(point.J) * math.sqrt(bond), abs(point.h) * math.sqrt(signed)
    energy = of_bonds**2 + of_field**2 + math.copysign(2 * m, point.J) * of_bonds * of_field
    return {
        "magnetization": signed,
        "abs_magnetization": absolute,
        "square": of_square,
        "bond": bond,
        "energy": max(energy, 0),
        "susceptibility": (point.beta * N) ** 2
        * ((1 - pinned) * of_square + pinned * of_variance * variance**2),
        "abs_susceptibility": of_variance * (point.beta * N * absolute) ** 2,
        "specific_heat": of_variance * (point.beta**2 * N * energy) ** 2,
        "binder": of_variance * (1 - ordered) ** 2,
        "correlation_length": (side / (2 * math.pi)) ** 2 * (1 + ratio) ** 2 / (4 * ratio),
    }
