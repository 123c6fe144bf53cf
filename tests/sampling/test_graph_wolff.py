"""Wolff's algorithm on any lattice or graph."""

import hashlib

import numpy as np
import pytest
from enumeration import every_configuration
from scipy import stats
from small_models import graph, model

from uqsweep.errors import InputError
from uqsweep.models.cells import UnitCell
from uqsweep.models.lattice import Lattice
from uqsweep.models.orders import STRIPE, UNIFORM, pattern_of
from uqsweep.sampling.kernels.sampler import make_sampler
from uqsweep.sampling.kernels.samples import Samples, Snapshots

FREE, TWISTED = ("free", "free"), ("antiperiodic", "antiperiodic")


def gauged_graph(seed, n_spins=9, n_bonds=11, fields=1.0):
    """Real weights and fields of both signs, which one hidden configuration satisfies. Site 0 has no bond."""
    random = np.random.default_rng(seed)
    hidden = random.choice([-1, 1], n_spins)
    ends = 1 + random.permutation(np.transpose(np.triu_indices(n_spins - 1, 1)))[:n_bonds]
    on_sites = fields * hidden * random.random(n_spins) * (random.random(n_spins) < 0.6)
    return graph(ends, hidden[ends].prod(axis=1) * random.exponential(1, n_bonds), on_sites)


def run(sampler, state, sweeps, every=1):
    hamiltonian = sampler.hamiltonian
    samples = Samples.empty(hamiltonian, sweeps, sampler.replicas, sampler.order)
    after = np.arange(every - 1, sweeps if sampler.replicas <= 64 else 0, every)
    snapshots = Snapshots(after, np.empty((len(after), hamiltonian.n_spins), np.uint64))
    return samples, snapshots.words, sampler.advance(state, samples, snapshots)


def warmed_up(hamiltonian, replicas=64, order=UNIFORM, given=None):
    sampler = make_sampler(hamiltonian, replicas, "wolff", order=order)
    state = sampler.start(np.random.SeedSequence(5), given)
    run(sampler, state, sampler.warm_up)
    return sampler, state


def bits_of(words, replicas=64):
    """By snapshot, replica and site."""
    return (words[:, None] >> np.arange(replicas, dtype=np.uint64)[:, None] & 1).astype(int)


def p_value(sampled, exact, replicas=64):
    """Of a χ² test on whole configurations, from sweeps so far apart that they are independent."""
    down = 1 - bits_of(run(*warmed_up(sampled, replicas), 7 * 80_000 // replicas, every=7)[1], replicas)
    expected = every_configuration(exact)[1] * down[..., 0].size
    seen = np.bincount((down @ 2 ** np.arange(exact.n_spins)).ravel(), minlength=len(expected))
    pooled = np.where(expected < 8, expected.argmin(), np.arange(len(expected)))
    if expected[expected < 8].sum() < 8:
        pooled[expected < 8] = expected.argmax()
    seen, expected = np.bincount(pooled, seen), np.bincount(pooled, expected)
    return stats.chisquare(seen[expected > 0], expected[expected > 0]).pvalue


MODELS = {
    "free triangular": model(Lattice("triangular", 3, FREE), 0.3),
    "triangular in a field": model(Lattice("triangular", 3), 0.15, h=-0.7),
    "doubled bonds and loops": model(Lattice("square", 2), 0.2, J2=0.4, J3=0.5, h=0.3),
    "honeycomb antiferromagnet": model(Lattice("honeycomb", 2), 0.5, J=-1),
    "odd antiperiodic antiferromagnet": model(Lattice("square", 3, TWISTED), 0.3, J=-1),
    "antiferromagnet with J2": model(Lattice("square", 3, FREE), 0.3, J=-1, J2=0.6),
    "stripes": model(Lattice("square", 3, FREE), 0.4, anisotropy=-0.5, J2=-0.3),
    "infinite temperature": model(Lattice("triangular", 3), 0.0, J=-1),
    "couplings below one digit": model(Lattice("triangular", 3), 1e-3, h=1.0),
    "graph": model(gauged_graph(1, fields=0), 0.5),
    "graph with site fields": model(gauged_graph(2), 0.6),
    "no bonds": model(graph([], [], [0.5, -1, 0, 2]), 0.7, h=0.2),
    "hub": model(graph([(0, leaf) for leaf in range(1, 9)], np.linspace(-1, 2, 8), [0] * 9), 0.5),
}


@pytest.mark.parametrize("name", MODELS)
def test_whole_law_matches_enumeration(name):
    assert p_value(MODELS[name], MODELS[name]) > 1e-4


def test_few_replicas_have_the_same_law():
    assert p_value(MODELS["graph with site fields"], MODELS["graph with site fields"], replicas=3) > 1e-4


def test_a_temperature_that_is_five_percent_off_is_noticed():
    assert p_value(model(Lattice("triangular", 3, FREE), 0.315), MODELS["free triangular"]) < 1e-4


@pytest.mark.parametrize("closed", [0.5 / 256, 100.5 / 256, 255.5 / 256])
def test_the_later_digits_of_a_probability_count(closed):
    pairs = np.arange(2000).reshape(-1, 2)
    sampler, state = warmed_up(model(graph(pairs, np.ones(1000), np.zeros(2000)), -np.log(closed) / 2))
    by_replica = run(sampler, state, 300)[0].bonds.mean(axis=0) / 1000
    assert abs(by_replica.mean() - (1 - closed) / (1 + closed)) < 4.5 * by_replica.std() / 8


def test_loose_parts_relax_beside_a_giant_cluster():
    """A cold ring holds half of the sites. The others form cold pairs, and all start up."""
    ring = [(site, (site + 1) % 500) for site in range(500)]
    lattice = graph([*ring, *np.arange(500, 1000).reshape(-1, 2)], np.ones(750), np.zeros(1000))
    sampler, state = warmed_up(model(lattice, 20.0), given=np.ones((64, 1000), bool))
    loose = (2 * bits_of(run(sampler, state, 160, every=8)[1]) - 1)[..., 500::2].sum(axis=-1)
    assert np.mean(loose**2) == pytest.approx(250, rel=0.2)
    assert abs(np.corrcoef(loose[1:].ravel() ** 2, loose[:-1].ravel() ** 2)[0, 1]) < 0.15


@pytest.mark.parametrize("beta", [0.1, 0.27, 1000])
def test_a_sweep_flips_about_n_spins(beta):
    flips = run(*warmed_up(model(Lattice("triangular", 16), beta), 20), 40)[2]
    assert flips / (40 * 20 * 16**2) == pytest.approx(1, abs=0.3)


def test_replicas_are_uncorrelated_although_they_share_their_seeds():
    samples = run(*warmed_up(model(Lattice("triangular", 6), 0.2), 70), 2000)[0]
    for series in abs(samples.M), samples.bonds:
        z = np.corrcoef(series[::5].T)[np.triu_indices(70, 1)] * np.sqrt(400)
        assert abs(z.mean()) < 0.1
        assert 0.9 < z.std() < 1.1


def test_a_plain_lattice_can_measure_stripes():
    hamiltonian = model(Lattice("square", 6), 0.3, h=0.1)
    sampler, state = warmed_up(hamiltonian, 70, STRIPE)
    samples, spins = run(sampler, state, 3)[0], sampler.spins(state)
    sublattices, amplitudes = pattern_of(hamiltonian.lattice, STRIPE)
    assert (samples.M[-1] == spins.sum(axis=1)).all()
    assert (samples.order[-1] == amplitudes[:, sublattices] @ spins.T).all()


@pytest.mark.parametrize("replicas", [1, 67])
def test_splitting_and_copying_a_run_changes_no_bit(replicas):
    hamiltonian = model(gauged_graph(3, 40, 70), 0.4)
    sampler = make_sampler(hamiltonian, replicas, "wolff")
    whole, split = (sampler.start(np.random.SeedSequence(9)) for _ in range(2))
    samples, _, flips = run(sampler, whole, 100)
    pieces = []
    for sweeps in 1, 0, 40, 23, 2, 34:
        split = {key: array.copy() for key, array in split.items()}
        pieces.append(run(make_sampler(hamiltonian, replicas, "wolff"), split, sweeps, every=3))
    for field, expected in enumerate(samples):
        assert (np.concatenate([piece[0][field] for piece in pieces]) == expected).all()
    assert sum(piece[2] for piece in pieces) == flips
    assert all((whole[key] == split[key]).all() for key in whole)
    assert sum(array.nbytes for array in whole.values()) <= sampler.memory


def test_a_change_of_the_trajectories_needs_a_new_version():
    sampler, state = warmed_up(model(Lattice("kagome", 4), 0.4, h=0.05), 11, given=np.ones((11, 48), bool))
    digest = hashlib.sha256(run(sampler, state, 100)[1].tobytes()).hexdigest()
    assert (sampler.version, digest[:12]) == (1, "e33d491c1d1e")


TRIANGLE = [(0, 1), (1, 2), (0, 2)]


@pytest.mark.parametrize(
    ("hamiltonian", "cause"),
    [
        (model(Lattice("triangular", 600), 1, J=-1, h=1), "J < 0 on a lattice with odd loops"),
        (model(Lattice("honeycomb", 6), 1, J=-1, h=1), "J < 0 in a field"),
        (model(Lattice("square", 7, ("free", "periodic")), 1, J=-1), "J < 0 at an odd size"),
        (model(Lattice("square", 6, TWISTED), 1), "antiperiodic boundary"),
        (model(Lattice("square", 6), 1, J2=-0.2, J3=0.1, h=1), "coupling J2 that competes"),
        (model(Lattice("triangular", 7), 1, anisotropy=-1), "negative anisotropy"),
        (model(graph(TRIANGLE, [1, 1, -1], [0, 0, 0]), 1), "odd number of negative couplings"),
        (model(graph(TRIANGLE, [1, 1, 1], [1, 0, -1]), 1), "site fields that compete"),
        (model(graph(TRIANGLE, [1, 1, 1], [1, 0, 0]), 1, h=-0.5), "field h that competes"),
    ],
)
def test_a_refusal_names_what_frustrates(hamiltonian, cause):
    with pytest.raises(InputError, match=cause):
        make_sampler(hamiltonian, 64, "wolff")


def test_frustration_that_only_some_even_sizes_have_is_refused():
    """The signs alternate every two cells, so they fit a ring of 4 or 8, but not one of 6."""
    bonds = {"J": [[0, 1, [1]]], "J_back": [[1, 0, [1]]]}
    cell = UnitCell.from_table({"vectors": [[1]], "sites": [[0], [0.4]], "bonds": bonds})
    warmed_up(model(Lattice("zigzag", 8, own_cell=cell), 0.5, J_back=-1), 1)
    with pytest.raises(InputError, match="odd number of negative couplings"):
        warmed_up(model(Lattice("zigzag", 6, own_cell=cell), 0.5, J_back=-1), 1)
