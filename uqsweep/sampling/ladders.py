"""The temperatures of parallel tempering: those that were asked for, and as many more as the swaps need.

Two rungs swap at the rate erfc(ℓ/2), where ℓ = ∫ √(Var E) dβ is the thermodynamic length between them.
So the added rungs divide that length evenly, up to a temperature at which Metropolis mixes quickly.
"""

import hashlib
import itertools
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uqsweep.errors import InputError
from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.models.parameters import H_SPREAD, J_SPREAD
from uqsweep.sampling.kernels.tempering import make_tempering
from uqsweep.sampling.likeness import graph_sums
from uqsweep.sampling.pilot import TEMPERED_SWEEPS, Configuration, Pilot, Step
from uqsweep.sampling.records import VERSION, Record

RULES = 1  # the version of the search
MAX_RUNGS = 400
STEP_LENGTH = 1.2  # a swap rate of 0.4
BOTTLENECK = 0.25  # a pair that swaps less often gets a rung between
REFINEMENTS = 1, 2, 4, 8, 16  # the lengths of the tempered pilots, which go on while there is a bottleneck
DIGITS = 3  # of the distance from the rung before, to which an added β is rounded
COOLING_SWEEPS, SECONDS_TO_SET_UP = 2000, 0.02  # of a usual search: its sweeps of one rung, and the rest

# For estimates: the length from β = 0 is about WHOLE_LENGTH √N tanh(βs / BEND), where s² N is Var E at β = 0.
# Fitted to searches. The hottest rung has about the first βs, and never more than the second.
WHOLE_LENGTH, BEND = 1.4, 1.1
USUAL_HOTTEST, COLDEST_HOTTEST = 0.45, 1.5
LEAST_SHARE = 0.4  # of that length, which a ladder is taken to have before it is refused


@dataclass(frozen=True)
class LadderSearch:
    """A job whose record has `betas`, the rising ladder. It holds each of these `betas` exactly."""

    energy: Hamiltonian  # at β = 1
    betas: tuple[float, ...]  # rising
    order: str
    seed: int

    @cached_property
    def key(self) -> str:
        return f"ladder,{line_name(self.energy, self.betas)},{self.seed},v{RULES}"

    @property
    def seconds(self) -> float:
        sweeps = COOLING_SWEEPS + 2 * TEMPERED_SWEEPS * expected_rungs(self.energy, self.betas)
        one_rung = make_tempering(self.energy, [1.0], [True], self.order)
        return SECONDS_TO_SET_UP + sweeps * one_rung.seconds_per_sweep

    def finished(self, record: Record) -> bool:
        return "betas" in record

    def advance(self, record: Record | None, seconds: float) -> Record:
        """It is short, so it never pauses."""
        check_ladder(self.energy, self.betas)
        pilot = Pilot(self.energy, self.order, self.seed)
        steps = list(pilot.cool(self.betas[-1]))
        ladder = _evenly_spaced(steps, self.betas)
        nearest = np.searchsorted([each.beta for each in steps], ladder, "right") - 1
        configurations = np.array([steps[each].configuration for each in nearest])
        return {"version": VERSION, "betas": np.array(_refined(pilot, ladder, configurations))}


def line_name(energy: Hamiltonian, betas: Sequence[float]) -> str:
    """A digest of a model and its temperatures."""
    lattice, K, B, further, anisotropy, defects = energy
    numbers = [K, B, anisotropy, *defects, *(each for _, each in further), *betas]
    shape = [lattice.identity, lattice.size, lattice.boundary, lattice.aspect, [name for name, _ in further]]
    text = json.dumps([shape, [float(each) + 0.0 for each in numbers]])
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def _evenly_spaced(steps: Sequence[Step], requested: Sequence[float]) -> list[float]:
    betas, spreads = np.array([(each.beta, each.spread) for each in steps]).T
    lengths = np.append(0, np.cumsum(np.diff(betas) * (spreads[1:] + spreads[:-1]) / 2))
    mixing = max(each.beta for each in steps if each.mixes)
    fixed = list(requested) if mixing >= requested[0] else [_rounded(mixing, 0.0), *requested]
    places = _interpolated(np.array(fixed), betas, lengths)
    divisions = np.maximum(np.ceil(np.diff(places) / STEP_LENGTH), 1)
    _check_count(divisions.sum() + 1)

    ladder = set(fixed)
    for (warm, _), (start, end), count in zip(
        itertools.pairwise(fixed), itertools.pairwise(places), divisions, strict=True
    ):
        between = _interpolated(start + (end - start) * np.arange(1, count) / count, lengths, betas)
        ladder.update(map(_rounded, between.tolist(), [warm, *between.tolist()]))
    return sorted(ladder)


def _refined(pilot: Pilot, ladder: list[float], configurations: Configuration) -> list[float]:
    """Cooling misses slow fluctuations: near a transition, and between valleys."""
    for repeats in REFINEMENTS if len(ladder) > 1 else ():
        configurations, spreads, rates = pilot.temper(ladder, configurations, repeats)
        gaps, slow = np.diff(ladder), rates[:-1] < BOTTLENECK
        # Where the warmer rung hardly fluctuates, the pilot's energies are frozen apart, and no rung helps.
        narrow = np.flatnonzero(slow & (gaps * spreads[:-1] > STEP_LENGTH / 2))
        if not slow.any() or len(ladder) + len(narrow) > MAX_RUNGS:
            break
        for rung in narrow[::-1].tolist():
            step = min(gaps[rung] / 2, STEP_LENGTH / spreads[rung])
            ladder.insert(rung + 1, _rounded(ladder[rung] + step, ladder[rung]))
        configurations = np.insert(configurations, narrow + 1, configurations[narrow], axis=0)
    return ladder


def _interpolated(at: Floats, x: Floats, y: Floats) -> Floats:
    """Linearly, and constant beyond the end. `np.interp` may fuse its operations on some CPUs."""
    after = np.minimum(np.searchsorted(x, at, "right"), len(x) - 1)
    before = np.maximum(after - 1, 0)
    width = x[after] - x[before]
    share = np.minimum(at - x[before], width) / np.where(width > 0, width, 1)
    return y[before] + share * (y[after] - y[before])


def _rounded(beta: float, before: float) -> float:
    exponent = int(f"{beta - before:e}".partition("e")[2])
    return round(float(beta), DIGITS - 1 - exponent)


def expected_rungs(energy: Hamiltonian, betas: Sequence[float]) -> int:
    """A rough count, without a pilot."""
    return min(_count_rungs(energy, betas), MAX_RUNGS)


def check_ladder(energy: Hamiltonian, betas: Sequence[float]) -> None:
    """Refuse a line that surely needs too many rungs."""
    if len(betas) > MAX_RUNGS:
        raise InputError(f"tempering takes at most {MAX_RUNGS} temperatures, not {len(betas):,}", "beta")
    if _count_rungs(energy, betas, COLDEST_HOTTEST, LEAST_SHARE) > MAX_RUNGS:
        _check_count(_count_rungs(energy, betas))


def _check_count(rungs: float) -> None:
    if rungs > MAX_RUNGS:
        raise InputError(
            f"tempering needs about {float(f'{rungs:.2g}'):,.0f} temperatures here, past its limit of "
            f"{MAX_RUNGS}. Their number grows as √N: use a smaller size, a warmer line or another algorithm",
            "algorithm",
        )


def _count_rungs(
    energy: Hamiltonian, betas: Sequence[float], hottest: float = USUAL_HOTTEST, share: float = 1.0
) -> int:
    """If the hottest rung has this βs, and the length is this share of the usual."""
    reduced = np.array(betas) * _spread_per_spin(energy)
    if energy.lattice.is_complete:  # its energy is extensive only once it is magnetized
        reduced, hottest = reduced + np.maximum(np.array(betas) * energy.K - 1, 0), hottest * bool(energy.B)
    places = np.tanh(np.append(min(hottest, reduced[0]), reduced) / BEND)
    steps = np.ceil(share * WHOLE_LENGTH * math.sqrt(energy.n_spins) / STEP_LENGTH * np.diff(places))
    return int(1 + steps[0] + np.maximum(steps[1:], 1).sum())


def _spread_per_spin(energy: Hamiltonian) -> float:
    """About √(Var E / N) at β = 0."""
    lattice, spreads = energy.lattice, energy.spreads
    if lattice.is_complete:
        return abs(energy.B)
    couplings = energy.classes | {"J": math.hypot(energy.K, spreads.get(J_SPREAD, 0))}
    if lattice.graph and lattice.n_bonds:
        couplings["J"] *= graph_sums(lattice.graph).weights / lattice.n_bonds
    bonds = (each * math.sqrt(lattice.count_bonds(name) / energy.n_spins) for name, each in couplings.items())
    return math.hypot(energy.B, spreads.get(H_SPREAD, 0), *bonds)
