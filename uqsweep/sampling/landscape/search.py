"""The search for the lowest states of a finite model, and for their domains.

It starts from simple patterns and compares them with quenched trials, keeping each domain that lowers the
energy. The ground state counts as known if it satisfies every term, if no trial improved on the pattern, or
if several quenches from infinite temperature ended in it. On a strip only the simplest patterns count.
The search is seeded, so it always ends alike.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.errors import InputError
from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.models.lattice import Lattice
from uqsweep.models.orders import PATTERNS, check_order, pattern_of
from uqsweep.models.signs import satisfying_signs
from uqsweep.sampling.landscape import domains, miniatures
from uqsweep.sampling.landscape.quenches import RANDOM_TRIALS, TRIALS, Neighbourhood, States, trials

# Hierarchies of blocks. Any one may merge across a bottleneck too early. Small models can afford more.
FEWEST_HIERARCHIES, MOST_HIERARCHIES, BONDS_IN_ALL = 3, 16, 2**12
MOST_BONDS_IN_ALL = 2**19  # about a second. A larger graph gets no trials, so its ground state is not known
ROUNDS = 3  # of trials, while they improve the lowest state
CONFIRMATIONS = 3  # quenches from infinite temperature
MOST_STATES = 16
ROUNDING = 1e-12  # of an energy, relative to the sum of all couplings and fields


class Patterns(NamedTuple):
    """The signs or amplitudes of the sums over sites that a simulation may measure."""

    amplitudes: Floats  # by site and component
    components: dict[str, slice]  # by order. The uniform one is first

    def lengths(self, sums: Floats) -> Floats:
        """N O for each order, from the sums of all components, both along the last axis."""
        return np.stack([np.linalg.norm(sums[..., each], axis=-1) for each in self.components.values()], -1)


class Findings(NamedTuple):
    states: States  # the lowest that were met, rising, each turned along the field
    excess: Floats  # their energies above the first
    twins: int  # the first so many are alike in their energy and every measured sum. The domains are theirs
    is_known: bool
    is_frustrated: bool
    domains: Floats  # a table, with a row for each time that one was met. Those of quenched trials are first
    quenched: float  # the energy per site by which failed quenches from infinite temperature end too high


@lru_cache(maxsize=4)
def patterns_of(lattice: Lattice) -> Patterns:
    columns: list[Floats] = []
    components = {}
    for order in PATTERNS:
        try:
            check_order(lattice, order)
        except InputError:
            continue
        sublattices, amplitudes = pattern_of(lattice, order)
        components[order] = slice(len(columns), len(columns) + len(amplitudes))
        columns.extend(amplitudes[:, sublattices])
    return Patterns(np.column_stack(columns), components)


class Search:
    def __init__(self, hamiltonian: Hamiltonian) -> None:
        self.hamiltonian, self.around = hamiltonian, Neighbourhood.of(hamiltonian)
        self.patterns = patterns_of(hamiltonian.lattice)
        self.tolerance = ROUNDING * (np.abs(self.around.couplings).sum() + np.abs(self.around.fields).sum())
        self.satisfied = -np.abs(self.around.couplings).sum() / 2 - np.abs(self.around.fields).sum()
        self.rng = np.random.Generator(np.random.SFC64(0))
        bonds = len(self.around.sites) // 2 + hamiltonian.n_spins
        wanted = min(max(BONDS_IN_ALL // bonds, FEWEST_HIERARCHIES), MOST_HIERARCHIES)
        self.hierarchies = min(wanted, MOST_BONDS_IN_ALL // bonds)

    def run(self) -> Findings:
        simple, lattice = self._simple_states(), self.hamiltonian.lattice
        states, energies, twins = self._lowest(np.concatenate([simple, *self._periodic_states(simple)]))
        if not self.hierarchies:
            no_domains = np.zeros((0, domains.SUMS + self.patterns.amplitudes.shape[1]))
            is_frustrated = self._breaks_a_term(energies[0])
            return Findings(states, energies - energies[0], twins, False, is_frustrated, no_domains, 0.0)
        trusted = energies[0] if miniatures.is_wide(lattice) else self._energies(simple).min()
        numbers = self.rng.integers(2**24, size=self.hamiltonian.n_spins)  # whose sums tell domains apart
        for _ in range(min(ROUNDS, self.hierarchies)):
            least, (uncooled, cooled) = energies[0], self._trials(states[0])
            cooled_energies = self._energies(cooled)
            states, energies, twins = self._lowest(np.concatenate([states, cooled[_best(cooled_energies)]]))
            rivals = np.concatenate([cooled, states[twins:]])
            improved, table = self._compare(states[:twins], rivals, uncooled, numbers)
            if not np.array_equal(improved, states[:twins]):
                states, energies, twins = self._lowest(np.concatenate([improved, states]))
            if energies[0] >= least - self.tolerance:
                break

        above = cooled_energies.reshape(-1, TRIALS)[:, :RANDOM_TRIALS].ravel() - energies[0]
        failed = above[above > self.tolerance]
        is_known = energies[0] >= trusted - self.tolerance or len(above) - len(failed) >= CONFIRMATIONS
        return Findings(
            states,
            energies - energies[0],
            twins,
            is_known=bool(is_known),
            is_frustrated=self._breaks_a_term(energies[0]),
            domains=table,
            quenched=failed.mean() / self.hamiltonian.n_spins if len(failed) else 0.0,
        )

    def _breaks_a_term(self, energy: float) -> bool:
        return bool(energy > self.satisfied + self.tolerance)

    def _trials(self, state: States) -> tuple[States, States]:
        """Those of all hierarchies, before and after their quench."""
        before, after = zip(
            *(trials(self.around, state, self.rng) for _ in range(self.hierarchies)), strict=True
        )
        return np.concatenate(before), np.concatenate(after)

    def _compare(
        self, twins: States, cooled: States, uncooled: States, numbers: NDArray[np.int64]
    ) -> tuple[States, Floats]:
        """The twins with each domain reversed that lowers their energy, and the table of all domains."""
        improved, patterns = twins.copy(), self.patterns.amplitudes
        flips = domains.single_flips(self.around, twins[:1], patterns)
        tags = np.column_stack([numbers, flips[:, domains.COST]])
        lasting = domains.compare(self.around, improved, cooled, patterns, tags, self.tolerance, True)
        passing = domains.compare(self.around, improved, uncooled, patterns, tags, self.tolerance, False)
        return improved, np.concatenate([lasting, passing])

    def _simple_states(self) -> States:
        """All spins up, and spins that satisfy every term or else every bond."""
        network, up = self.hamiltonian.network(), np.ones(self.hamiltonian.n_spins, np.int8)
        signs = network.ground_state()
        if signs is None:
            signs = satisfying_signs(len(up), network.ends, network.couplings)
        return np.array([up] if signs is None else [signs, up])

    def _periodic_states(self, simple: States) -> list[States]:
        """The lowest states of small tori, repeated. A small or unfrustrated model needs none."""
        hamiltonian, lattice = self.hamiltonian, self.hamiltonian.lattice
        if self.hierarchies == MOST_HIERARCHIES or not self._breaks_a_term(self._energies(simple).min()):
            return []
        return [
            miniatures.repeated(_lowest_states(hamiltonian._replace(lattice=torus)), torus, lattice)
            for torus in miniatures.tori(lattice)
        ]

    def _energies(self, states: States) -> Floats:
        """Of each state or its reverse, whichever is lower."""
        of_bonds, of_fields, _ = domains.energies(self.around, states).T
        return np.asarray(of_bonds - np.abs(of_fields))

    def _lowest(self, states: States) -> tuple[States, Floats, int]:
        """The lowest distinct states, their energies, and the number of twins, which come first."""
        states = np.array(list({each.tobytes(): each for each in states * states[:, :1]}.values()))
        of_bonds, of_fields, bonds = domains.energies(self.around, states).T
        states[of_fields > 0] *= -1
        energies = of_bonds - np.abs(of_fields)
        ground = np.argmax(energies <= energies.min() + self.tolerance)  # the earliest, which is the simplest
        sums = np.column_stack([bonds, self.patterns.lengths(states @ self.patterns.amplitudes)])
        is_twin = np.isclose(sums, sums[ground], 1e-7, 1e-7).all(axis=1)  # the weights are single floats
        is_twin &= energies <= energies[ground] + self.tolerance
        order = np.argsort(np.where(is_twin, -np.inf, energies), kind="stable")
        # Twins may fill only half of the places, or they would crowd out their rivals.
        twins = min(is_twin.sum(), MOST_STATES // 2)
        order = np.concatenate([order[:twins], order[is_twin.sum() :]])[:MOST_STATES]
        return states[order], energies[order], int(twins)


def _best(energies: Floats) -> NDArray[np.intp]:
    """The places of the lowest trials, and of one on each of the lowest levels."""
    levels = np.unique(energies, return_index=True)[1][:MOST_STATES]
    return np.union1d(np.argsort(energies, kind="stable")[: 4 * MOST_STATES], levels)


@lru_cache(maxsize=64)
def _lowest_states(torus: Hamiltonian) -> States:
    search = Search(torus)
    search.hierarchies = MOST_HIERARCHIES
    return search.run().states
