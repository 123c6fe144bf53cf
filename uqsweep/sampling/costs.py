"""What a simulation is expected to cost, and which algorithm is the cheaper.

The groups, the choice of a rung's algorithm and the default caps follow from these numbers. So they are
fixed, and don't track a sampler's tuning or the CPU.
"""

import math

from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.models.orders import NEEL, UNIFORM
from uqsweep.sampling.kernels.tiling import can_be_tiled
from uqsweep.sampling.likeness import graph_sums, plain_likeness
from uqsweep.sampling.measures import MEASURES

SECONDS_PER_SAMPLE, SECONDS_TO_SET_UP = 2e-9, 2e-4  # timed, for the tally and for one run
TALLY_BYTES = 20_000  # in memory, for each replica
HISTOGRAM_BYTES = 1_400_000  # in memory, for each point of a tempered line
STORED_SUMS, STORED_HISTOGRAM = 1000, 60_000  # measured bytes: for each replica, and in a group's checkpoint
LARGE = 2**16  # the work of one replica's sweep, as for L = 256 in 2-d
UPDATES_PER_NANOSECOND = 45  # as `work_per_sweep` counts them, in the fastest kernel
OVERHEAD = 4096  # timed: what a sweep of a tiled lattice costs beside its updates, in their unit
MEASURING_SHARE = 0.1  # of the time of the sweeps, for each measure that needs snapshots
SLOW = 400  # the τ of Metropolis, in sweeps, from which clusters beat its bit-sliced sweep in 2-d and 3-d
# ν, the field's exponent y_h and the dynamic exponent z, and τ/L^z as measured at K_c.
_CRITICAL_SLOWING = {"square": (1.0, 1.875, 2.17, 0.03), "cubic": (0.63, 2.48, 2.03, 0.09)}


def is_tiled(hamiltonian: Hamiltonian, algorithm: str, order: str) -> bool:
    """Whether a replica is packed into words. Other kernels have a word of 64 replicas for each site."""
    if algorithm == "metropolis" and can_be_tiled(hamiltonian):
        return True
    return algorithm != "tempering" and hamiltonian.is_plain and order in (UNIFORM, NEEL)


def work_per_sweep(hamiltonian: Hamiltonian, algorithm: str, replicas: int, order: str = UNIFORM) -> int:
    """In bit-sliced updates of a plain model. Those fill a vector at the least; others count as 32."""
    lattice = hamiltonian.lattice
    if algorithm == "tempering" and lattice.is_complete:  # of one rung, as below
        return 32 * max(lattice.n_spins, 16) * 64 * -(-replicas // 64)
    if not is_tiled(hamiltonian, algorithm, order):
        # An update costs more with each three bonds of a site, and more again with each class of them.
        bonds = sum(map(lattice.count_bonds, hamiltonian.classes))
        sites = max(lattice.n_spins, bonds // 3, 32)
        if algorithm == "wolff":
            return 128 * sites * replicas
        is_real = lattice.graph and graph_sums(lattice.graph).is_real
        return (32 if is_real else len(hamiltonian.classes)) * max(sites, 256) * 64 * -(-replicas // 64)
    if algorithm == "metropolis" and not lattice.is_complete:
        return max(lattice.n_spins, lattice.n_bonds // 3, 256) * max(replicas, 8)
    return 32 * max(lattice.n_spins, 16) * replicas


def group_size(hamiltonian: Hamiltonian, algorithm: str, order: str = UNIFORM) -> int:
    """The fewest replicas that sweep at full speed: eight fill a vector once a lattice has 64 large tiles."""
    is_large = work_per_sweep(hamiltonian, algorithm, 8) >= 8 * LARGE
    return 8 if is_tiled(hamiltonian, algorithm, order) and is_large else 64


def measure_interval(name: str, hamiltonian: Hamiltonian, algorithm: str, replicas: int, order: str) -> int:
    """The sweeps from one sample of a measure to the next."""
    measure = MEASURES[name](hamiltonian, order)
    if not measure.needs_snapshots:
        return 1
    replicas = min(replicas, group_size(hamiltonian, algorithm, order))
    work = work_per_sweep(hamiltonian, algorithm, replicas, order)
    if algorithm == "metropolis" and is_tiled(
        hamiltonian, algorithm, order
    ):  # without the floors of that work
        work = hamiltonian.n_spins * replicas + OVERHEAD
    return math.ceil(measure.nanoseconds(replicas) * UPDATES_PER_NANOSECOND / (MEASURING_SHARE * work))


def expected_tau(hamiltonian: Hamiltonian, algorithm: str) -> float:
    """A rough autocorrelation time in sweeps: scaling laws, with amplitudes fitted to runs."""
    if algorithm == "wolff":
        return 1.5
    plain = plain_likeness(hamiltonian)
    lattice, K, B = plain.lattice, plain.K, abs(plain.B)
    if lattice.is_complete:
        return 0.5 + 0.25 / max(abs(1 - K), B ** (2 / 3), lattice.side**-0.5)
    if not lattice.can_order:  # walls diffuse across a domain
        length = min(math.exp(min(2 * abs(K), 30)), lattice.side, 1 / B if B else math.inf)
        return 0.5 + 0.2 * length + 0.003 * length**2
    nu, field_exponent, z, amplitude = _CRITICAL_SLOWING[lattice.name]
    reduced = abs(K) / lattice.critical_coupling - 1
    distance = 1.8 * reduced if reduced > 0 else -reduced  # correlations are shorter in the ordered phase
    inverse_length = max(1 / lattice.side, 0.75 * distance**nu, 0.7 * B ** (1 / field_exponent))
    return 1 + amplitude * inverse_length**-z


def clusters_are_faster(hamiltonian: Hamiltonian, measured_tau: float = 0.0) -> bool:
    """Whether Wolff's algorithm beats Metropolis, by the expected τ of that or a longer one that was seen."""
    if hamiltonian.lattice.is_complete or hamiltonian.has_site_fields or not hamiltonian.is_ferromagnetic:
        return False
    pinned = abs(hamiltonian.B) * hamiltonian.n_spins ** (5 / 6) >= 10  # a critical M is about N^(5/6)
    slow = max(measured_tau, expected_tau(hamiltonian, "metropolis")) > SLOW
    return slow and not pinned and not hamiltonian.is_frustrated
