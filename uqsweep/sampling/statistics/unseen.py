"""The samples that a run may have missed: its usual one, changed by each of the lowest excitations."""

from collections.abc import Sequence

import numpy as np

from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.sampling.excitations import Excitation
from uqsweep.sampling.statistics.jackknife import SECANT
from uqsweep.sampling.statistics.series import ORDER, SIGNED, Recording
from uqsweep.sampling.statistics.sums import CENTRES, A, T, Terms, X, add_powers, first_column

# The excitations that an error allows for. A run that met none is then 5 errors off only if it should have
# met 15, which happens less than once in a million.
UNSEEN_EVENTS = 3
LARGEST_SHARE = 0.5 / SECANT  # of the samples: a variance is greatest when half of them are excited
LEAST_UNSEEN = 1e-6  # samples, so that no estimate claims to be exact


def missed_samples(excitation: Excitation, count: int) -> float:
    """How many of `count` samples an excitation may be short of."""
    share = min(excitation.weight, UNSEEN_EVENTS * excitation.lifetime / count, LARGEST_SHARE)
    # The least must not grow into the specific heat where a field or a bond is strong enough to pin a spin.
    return max(share * count, LEAST_UNSEEN / max(abs(excitation.energy), 1) ** 2)


def unseen_sums(
    hamiltonian: Hamiltonian,
    recording: Recording,
    terms: Terms,
    total: Floats,
    centre: Floats,
    count: int,
    excitations: Sequence[Excitation],
) -> Floats:
    """What each excitation would add to the `total` sums of `count` samples, in a row each."""
    n_spins, names = hamiltonian.n_spins, recording.names(hamiltonian)
    changes = [Excitation(0, 0, 0, 0), *excitations]
    if not hamiltonian.is_plain and _varies(total, count):  # as in `plain_flips`, past the usual levels
        changes = [
            each._replace(magnetization=_further(each.magnetization), order=_further(each.order))
            for each in changes
        ]
    usual_M, usual_x = _usual_sample(hamiltonian, total, centre, count)
    least = -n_spins if terms.signed else n_spins % 2
    M = [(-usual_M if each.reverses else usual_M) + each.magnetization for each in changes]
    M = [min(max(each, least), n_spins) for each in M]

    x = [usual_x + each.bonds for each in changes]
    coupling = max([hamiltonian.K, *(each for _, each in hamiltonian.further)], key=abs)  # β × the unit of x
    if recording.shares and coupling:  # βH = −(B M + coupling × x)
        B = hamiltonian.B if terms.signed else abs(hamiltonian.B)
        x = [usual_x - (each.energy + B * (m - M[0])) / coupling for each, m in zip(changes, M, strict=True)]

    further = np.empty((1, len(names), len(changes)))
    for number, name in enumerate(names):
        usual = centre[CENTRES + number] + total[first_column(number)] / count
        if name == ORDER:
            further[0, number] = [min(abs(usual + each.order), n_spins) for each in changes]
        else:
            further[0, number] = M if name == SIGNED else [usual + each.bonds for each in changes]

    powers = np.zeros((len(total), len(changes)))
    all_x = np.array([x], np.int64 if hamiltonian.is_plain else float)
    add_powers(powers, centre, np.array([M]), all_x, further, *terms)
    samples = [missed_samples(each, count) for each in excitations]
    return np.ascontiguousarray(((powers[:, 1:] - powers[:, :1]) * samples).T)


def plain_flips(
    hamiltonian: Hamiltonian, weight: float, total: Floats, centre: Floats, count: int
) -> list[Excitation]:
    """A flip takes |M| to the next level that is not usual, below or above.

    The energy's two terms can't cancel in both.
    """
    step, bonds = 4 if _varies(total, count) else 2, _usual_sample(hamiltonian, total, centre, count)[1]
    broken = (-4 if bonds > 0 else 4) * hamiltonian.lattice.bonds_per_site
    return [Excitation(sign * step, broken, weight, lifetime=1, order=sign * step) for sign in (-1, 1)]


def _varies(total: Floats, count: int) -> bool:
    """Whether more than one level of |M| is usual."""
    return bool(total[A + 1] / count - (total[A] / count) ** 2 > 0.25)


def _further(change: float) -> int:
    return round(change + 2 * np.sign(change))


def _usual_sample(hamiltonian: Hamiltonian, total: Floats, centre: Floats, count: int) -> tuple[int, float]:
    """The means of |M|, or of M with site fields, and of x. On a plain lattice both are values that occur."""
    first, column = (centre[2], T) if hamiltonian.has_site_fields else (centre[0], A)
    M = int(first) + 2 * round(total[column] / count / 2)
    if hamiltonian.lattice.is_complete:  # there x follows from M
        return M, 0
    shift = total[X] / count
    return M, int(centre[1]) + 4 * round(shift / 4) if hamiltonian.is_plain else centre[1] + shift
