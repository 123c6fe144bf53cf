"""Rates and bounds for Markov chains, against path enumeration, dense eigenvalues and closed forms."""

import itertools
import math

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from uqsweep import InputError, toolkit

P, Q = np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([[0.8, 0.2], [0.4, 0.6]])


def normalized(weights):
    return weights / weights.sum(axis=1, keepdims=True)


def random_pair(rng, n, period=1):
    states = np.arange(n)
    allowed = (rng.random((n, n)) < 0.4) & ((states - states[:, None] - 1) % period == 0)
    allowed[states, (states + 1) % n] = True
    p = normalized(allowed * np.exp(2 * rng.normal(size=(n, n))))
    return p, normalized(p * np.exp(rng.normal(size=(n, n)) / 2))


def log_radius(matrix):
    return math.log(np.abs(np.linalg.eigvals(matrix)).max())


def birth_and_death(up, down):
    stay = 1 - np.append(up, 0) - np.append(0, down)
    return sparse.diags_array([down, stay, up], offsets=[-1, 0, 1]).tocsr()


def test_rates_are_the_increments_of_path_divergences():
    def paths(matrix, steps):
        law = np.array([0.5, 0.5])
        for _ in range(steps):
            law = law[..., None] * matrix
        return law

    def increment(order):
        long, short = (toolkit.renyi_divergence(paths(Q, n), paths(P, n), order=order) for n in (17, 16))
        return long - short

    for order in (0.5, 1, 2):
        assert toolkit.renyi_rate(Q, P, order=order) == approx(increment(order), abs=1e-5)
    assert toolkit.relative_entropy_rate(Q, P) == approx(increment(1), abs=1e-5)
    assert toolkit.chi_squared_rate(Q, P) == approx(increment(2), abs=1e-5)
    assert toolkit.hellinger_rate(Q, P) == approx(increment(0.5) / 2, abs=1e-5)
    assert toolkit.renyi_rate(P, P, order=3) == toolkit.relative_entropy_rate(P, P) == 0


@pytest.mark.parametrize("offset", [-1e-7, -1e-16, 3e-16, 1e-12, 1e-7])
def test_the_renyi_rate_is_continuous_at_order_one(offset):
    assert toolkit.renyi_rate(Q, P, order=1 + offset) == approx(toolkit.relative_entropy_rate(Q, P), abs=1e-7)


def test_the_variance_is_centred():
    assert toolkit.asymptotic_variance([0, 1], P) == approx(0.75)
    assert toolkit.asymptotic_variance([0, 1], [[0, 1], [1, 0]]) == approx(0, abs=1e-15)


@pytest.mark.parametrize("seed", range(24))
def test_agrees_with_dense_eigenvalues(seed):
    rng = np.random.default_rng(seed)
    p, q = random_pair(rng, rng.choice([6, 12, 30]), period=seed % 3 + 1)
    f = rng.normal(size=len(p))
    found = toolkit.markov_bound(f, baseline=p, alternative=sparse.csc_matrix(q))
    assert found.lower - 1e-12 <= found.alternative_mean <= found.upper + 1e-12

    def cumulant(c):
        return log_radius(p * np.exp(c * f))

    for sign, end in ((-1, found.lower), (1, found.upper)):
        best = minimize_scalar(
            lambda c, sign=sign: (cumulant(sign * c) + found.relative_entropy) / c, bounds=(1e-3, 30)
        )
        assert sign * end <= best.fun + 1e-10
        if best.x < 25:
            assert sign * end == approx(best.fun, abs=1e-7)
    assert found.baseline_variance == approx((cumulant(1e-4) + cumulant(-1e-4)) / 1e-8, rel=1e-3, abs=1e-5)
    ratio = np.divide(q, p, out=np.ones_like(p), where=p > 0)
    for order in (0.3, 2.5):
        assert toolkit.renyi_rate(q, p, order=order) == approx(log_radius(p * ratio**order) / (order - 1))


def test_the_cheaper_entropies_give_wider_bounds():
    rate, row, ratio = (
        toolkit.markov_bound([0, 1], baseline=P, alternative=Q, entropy=entropy)
        for entropy in ("rate", "worst_row", "worst_ratio")
    )
    assert row.relative_entropy == approx(max(map(toolkit.relative_entropy, Q, P)))
    assert ratio.relative_entropy == approx(math.log(2))
    assert ratio.lower <= row.lower < rate.lower < 1 / 3 < rate.upper < row.upper < ratio.upper
    assert ratio.linearized_upper == approx(0.25 + math.sqrt(2 * 0.75 * math.log(2)))


def test_a_large_budget_gives_the_best_cycle():
    assert toolkit.markov_bound([0, 1], baseline=[[0.5, 0.5], [1, 0]], budget=5)[:2] == approx((0, 0.5))
    rng = np.random.default_rng(0)
    for trial in range(30):
        p, f = random_pair(rng, 6, period=trial % 2 + 1)[0], rng.integers(4, size=6)
        means = [
            f[list(cycle)].mean()
            for length in range(1, 7)
            for cycle in itertools.permutations(range(6), length)
            if cycle[0] == min(cycle) and p[cycle, np.roll(cycle, -1)].all()
        ]
        assert toolkit.markov_bound(f, baseline=p, budget=100)[:2] == approx((min(means), max(means)))


def test_a_step_that_the_baseline_cannot_take():
    p = [[0.5, 0.5], [1, 0]]
    found = toolkit.markov_bound([0, 1], baseline=p, alternative=Q)
    assert (found.lower, found.upper, found.relative_entropy) == (0, 1, math.inf)
    assert toolkit.chi_squared_rate(Q, p) == math.inf
    assert toolkit.hellinger_rate(Q, p) == approx(-log_radius(np.sqrt(Q * p)))
    turn = np.roll(np.eye(3), 1, axis=1)
    assert toolkit.hellinger_rate(turn, turn.T) == math.inf


def test_a_chain_that_forgets_at_once_is_its_law():
    rng = np.random.default_rng(3)
    law, f, budget = rng.dirichlet(np.ones(600)), rng.normal(size=600), [1e-4, 0.5, 30]
    found = toolkit.markov_bound(f, baseline=np.tile(law, (600, 1)), budget=budget)
    truth = toolkit.discrete_bound(f, baseline=law, budget=budget)
    assert np.array(found[:2]) == approx(np.array(truth[:2]), abs=1e-10)


def test_a_large_periodic_chain_agrees_with_its_lumping():
    """Flipping one of 11 spins at each step has period 2, and the number of up spins is a chain too."""
    states = np.arange(2**11)
    targets = (states[:, None] ^ (1 << np.arange(11))).ravel()
    p = sparse.coo_array((np.full(targets.size, 1 / 11), (np.repeat(states, 11), targets)))
    up = np.arange(12)
    lumped = birth_and_death((11 - up[:-1]) / 11, up[1:] / 11).toarray().round(15)
    budget = [0.01, 0.4, 3]
    found = toolkit.markov_bound(np.bitwise_count(states), baseline=p, budget=budget)
    assert found.upper == approx(toolkit.markov_bound(up, baseline=lumped, budget=budget).upper, abs=1e-9)
    assert found.upper[-1] == approx(10.5)


@pytest.mark.parametrize("shape", ["drift", "two wells"])
def test_thousands_of_states_whose_weights_underflow(shape):
    from scipy.linalg import eigvalsh_tridiagonal

    x = np.linspace(-1, 1, 3000)
    log_law = -1200 * x if shape == "drift" else -900 * (x * x - 0.5) ** 2 + x
    up, down = (0.3 * np.exp(sign * np.diff(log_law) / 2) / 2 for sign in (1, -1))
    order = np.random.default_rng(0).permutation(3000)
    p = birth_and_death(up, down)
    shuffled = p[order][:, order]
    assert toolkit.stationary_law(shuffled) == approx(softmax(log_law)[order], rel=1e-9, abs=1e-300)

    def objective(c):
        weights = np.exp(c * x)
        beside = np.sqrt(up * down * weights[1:] * weights[:-1])
        top = eigvalsh_tridiagonal(p.diagonal() * weights, beside, select="i", select_range=(2999, 2999))
        return (math.log(top[0]) + 0.01) / c

    found = toolkit.markov_bound(x[order], baseline=shuffled, budget=0.01)
    assert found.upper == approx(objective(found.tilt_upper), abs=1e-8)
    assert found.upper <= min(objective(found.tilt_upper * factor) for factor in (0.99, 1.01))


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0.5, 0.4], [0.5, 0.5]], "row 0 sums to 0.9"),
        (P.T, "transpose"),
        ([[1.1, -0.1], [0.5, 0.5]], r"entry \[0, 1\] is negative"),
        ([[0.5, 0.5], [0, 1]], "reducible: state 0 can't be reached from state 1"),
        ([[0.5, 0.5]], "square"),
        (np.eye(3), "3 states"),
        ([[math.nan, 1], [1, 0]], "not a finite number"),
    ],
)
def test_bad_matrices_name_their_cause(matrix, message):
    with pytest.raises(InputError, match=f"alternative: .*{message}"):
        toolkit.markov_bound([0, 1], baseline=P, alternative=matrix)
