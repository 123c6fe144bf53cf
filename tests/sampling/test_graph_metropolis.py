"""The kernel for any lattice or graph: its decisions, its law and its measurements."""

import numpy as np
import pytest
from enumeration import every_configuration
from scipy import stats
from small_models import graph, model, random_graph

from uqsweep.models.bonds import bonds_of
from uqsweep.models.hamiltonian import SITE_FIELDS
from uqsweep.models.lattice import Lattice
from uqsweep.models.orders import pattern_of
from uqsweep.sampling.kernels.bernoulli import DAMPING
from uqsweep.sampling.kernels.graph_metropolis import GraphMetropolis
from uqsweep.sampling.kernels.samples import Samples, Snapshots

SMALL = [
    model(Lattice("triangular", 3), 0.5, 0.7, -1),
    model(Lattice("triangular", 3), 0.0),
    model(Lattice("honeycomb", 2, ("free", "antiperiodic")), 0.5, J2=-0.3),
    model(Lattice("square", 2, aspect=(1, 2)), 0.2, 0.1, J2=0.5, J3=-0.4, anisotropy=0.3),
    model(Lattice("square", 3), 0.2, -0.2, J2=0.5, J3=-0.4),
    model(Lattice("kagome", 1), 0.3),
    model(random_graph(9, 0.4, real=False), 0.4, 0.2),
    model(random_graph(10, 0.9, real=True), 0.3, -0.2),
]


def run(hamiltonian, sweeps, *, replicas=64, order="uniform", every=1, parts=1, given=None):
    """The samples, and the snapshots as ±1 by snapshot, replica and site."""
    sampler, n = GraphMetropolis(hamiltonian, replicas, order, given is not None), hamiltonian.n_spins
    random = np.random.default_rng(0).random((replicas, n)) < 0.5
    state = sampler.start(np.random.SeedSequence(n), random if given is None else given)
    for _ in range(parts):
        samples = Samples.empty(hamiltonian, sweeps // parts, replicas, order)
        after = np.arange(every - 1, sweeps // parts, every)
        snapshots = Snapshots(after, np.empty((len(after), n), np.uint64))
        flips = sampler.advance(state, samples, snapshots)
    up = snapshots.words[:, None] >> np.arange(min(replicas, 64), dtype=np.uint64)[:, None] & 1
    return samples, 2 * up.astype(int) - 1, flips


@pytest.mark.parametrize("hamiltonian", SMALL)
def test_every_configuration_has_its_weight(hamiltonian):
    _, p, _ = every_configuration(hamiltonian)
    spins = run(hamiltonian, 24_000, every=40)[1]
    seen = np.bincount(((spins < 0) @ 2 ** np.arange(hamiltonian.n_spins)).ravel(), minlength=len(p))
    rising = np.argsort(p)
    classes = (np.cumsum(p[rising]) * 200 - 1e-9).astype(int)  # so that rare ones are counted together
    seen, p = (np.bincount(classes, each[rising]) for each in (seen, p))
    assert stats.chisquare(seen[p > 0], p[p > 0] * seen.sum()).pvalue > 1e-4


@pytest.mark.parametrize("cost", [0.01, 1.7, 6.0, 9.0])
@pytest.mark.parametrize("distinct", [False, True], ids=["tabulated", "summed"])
def test_a_flip_has_its_probability_even_below_one_byte(cost, distinct):
    fields = cost / 2 + distinct * 1e-9 * np.arange(100_000)
    hamiltonian = model(graph([], [], fields), 1.0)
    _, spins, flips = run(hamiltonian, 1, given=np.ones((64, len(fields)), bool))
    assert flips == (spins < 0).sum()
    assert stats.binomtest(flips, spins.size, DAMPING * np.exp(-2 * fields).mean()).pvalue > 1e-4
    by_site = (spins[0] < 0).sum(axis=0)  # the replicas of a site decide apart
    assert by_site.var() == pytest.approx(by_site.mean() * (1 - by_site.mean() / 64), rel=0.05)


@pytest.mark.parametrize(
    ("hamiltonian", "order"),
    [
        *((each, "uniform") for each in SMALL),
        (model(Lattice("triangular", 48), 3.0, 1.0, -1, J2=0.1, J3=0.2), "three_sublattice"),
        (model(Lattice("square", 50), 2.0, 0.1, J2=-1), "stripe"),
        (model(Lattice("bcc", 5, ("free",) * 3), 0.3, 1.0, -1, anisotropy=2), "neel"),
        (model(random_graph(600, 0.005, real=False, hub=True), 0.5), "uniform"),
        (model(random_graph(300, 0.02, real=True, hub=True), 0.5), "uniform"),
    ],
)
def test_samples_are_the_sums_of_the_configurations(hamiltonian, order):
    lattice = hamiltonian.lattice
    samples, spins, _ = run(hamiltonian, 5, replicas=37, order=order)

    def total(name):
        if name == SITE_FIELDS:
            return spins @ lattice.graph.arrays.fields
        return spins[..., bonds_of(lattice, name).ends].prod(axis=-1) @ hamiltonian.weights(name)

    np.testing.assert_array_equal(samples.M, spins.sum(axis=-1))
    np.testing.assert_allclose(samples.bonds, total("J"), atol=1e-10)
    for row, (name, _) in enumerate(hamiltonian.further):
        np.testing.assert_allclose(samples.further[:, row], total(name), atol=1e-10)
    sublattices, amplitudes = pattern_of(lattice, order)
    for row in range(samples.order.shape[1]):
        np.testing.assert_allclose(samples.order[:, row], spins @ amplitudes[row, sublattices], atol=1e-10)


@pytest.mark.parametrize("hamiltonian", SMALL[-3:])
def test_splitting_a_run_changes_no_bit(hamiltonian):
    whole, in_parts = (run(hamiltonian, 60, replicas=70, parts=parts)[0] for parts in (1, 6))
    np.testing.assert_array_equal(whole.bonds[-10:], in_parts.bonds)
    assert not np.array_equal(whole.bonds[:, :6], whole.bonds[:, 64:])
