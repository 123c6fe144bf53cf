"""When a chain has left its start behind, when it has converged, and when it may stop."""

import math

from uqsweep.sampling.diagnostics import Diagnostics
from uqsweep.sampling.records import Flaw
from uqsweep.sampling.sampler import System

MAX_RHAT = 1.05
MAX_DRIFT = 4.5
ENOUGH_SAMPLES = 4000  # effective ones, over all replicas
ENOUGH_EVENTS = 200
PATIENCE = 2**28  # the updates to spend in waiting for rare events


def next_check(sweeps: int) -> int:
    """The first of 2, 3, 4, 6, 8, 12, ... above `sweeps`. Checks never depend on a run's final length."""
    step = 1 << max(sweeps.bit_length() - 2, 0)
    return (sweeps // step + 1) * step


def is_settled(found: Diagnostics, burn_in: int) -> bool:
    """Whether the samples of a run's second half show that its first half was burn-in enough."""
    return burn_in >= 16 * found.slowest and found.block >= 8 * found.slowest and found.drift < MAX_DRIFT


def flaw(found: Diagnostics, *, n_spins: int, replicas: int, burn_in: int, sweeps: int) -> Flaw:
    tau = found.slowest
    if found.rhat > 1.5 and sweeps >= 1000:
        return Flaw.STUCK
    if sweeps < 40 * tau or found.block < 16 * tau or found.rhat > MAX_RHAT:
        return Flaw.SHORT
    # A start lies up to √N standard deviations off. What is left of that must be well below the error.
    if found.drift > MAX_DRIFT or burn_in < tau * math.log(n_spins * replicas * tau / sweeps):
        return Flaw.DRIFTING
    return Flaw.NONE


def has_enough(found: Diagnostics, *, n_spins: int, replicas: int, sweeps: int) -> bool:
    """Whether a converged run may stop.

    This asks for more than convergence does, so that a run does not end on a lucky underestimate of its
    errors. A chain that hardly moves goes on for a while, to meet its rare excitations.
    """
    samples = sweeps * replicas
    patient = samples >= 2**13 and sweeps * max(replicas, 16) * max(n_spins, 256) >= PATIENCE
    return samples >= 2 * found.slowest * ENOUGH_SAMPLES and (found.events >= ENOUGH_EVENTS or patient)


def default_limit(system: System, algorithm: str, replicas: int, *, precise: bool) -> int:
    """The most sweeps of a run that sets no limit: about a minute of work, or an hour for a precision."""
    updates = 2**40 if system.dimension and algorithm == "metropolis" else 2**34
    sweeps = updates // (max(system.n_spins, 1024) * (max(replicas, 8) if updates == 2**40 else replicas))
    return max(2**12, 1 << max(sweeps.bit_length() - 1, 0)) * (64 if precise else 1)


def expected_tau(system: System, algorithm: str) -> float:
    """A rough autocorrelation time in sweeps, for estimates of cost alone."""
    dimension, size, K, B = system
    if algorithm == "wolff":
        return 2.0
    if dimension == 0:
        return 0.5 + 0.5 / max(abs(1 - K), abs(B) ** (2 / 3), size**-0.5)
    if dimension == 1:
        return 0.5 + 0.1 * min(math.exp(min(2 * abs(K), 30)), size, 1 / abs(B) if B else size) ** 2
    critical, nu, field_exponent, z, tau = {
        2: (0.4407, 1, 15 / 8, 2.17, 0.07),
        3: (0.2217, 0.63, 2.48, 2.03, 0.1),
    }[dimension]
    distance = abs(abs(K) / critical - 1) * (2 if abs(K) > critical else 1)
    inverse_length = max(1 / size, 0.5 * distance**nu, 0.7 * abs(B) ** (1 / field_exponent))
    return 1 + tau * inverse_length**-z
