"""Finite-size bounds and the classical inequalities, against sums over every configuration."""

import itertools

import numpy as np
import pytest
from scipy.optimize import brentq, minimize_scalar
from scipy.special import logsumexp

import uqsweep
from uqsweep.studies.bounds import INEQUALITIES


def enumerated(model, d, size, beta, h, J):
    """The log probability of every configuration, its observables, and the couplings (B, K, A)."""
    n = size**d
    spins = np.array(list(itertools.product([-1, 1], repeat=n))).reshape(-1, *[size] * d)
    m = spins.reshape(-1, n).mean(axis=1)
    bond = sum((spins * np.roll(spins, 1, axis + 1)).reshape(-1, n).mean(axis=1) for axis in range(d))
    B, K, A = beta * h, beta * J * model.startswith("ising"), beta * J * (model == "curie_weiss")
    if model.startswith("mean_field"):
        B = brentq(lambda x: x - beta * (h + d * J * np.tanh(x)), 0, 50, xtol=1e-15)
    logs = n * (B * m + K * bond + A * m * m / 2)
    return logs - logsumexp(logs), {"magnetization": m, "bond": bond}, np.array([B, K, A])


def upper_bound(log_p, f, n, r):
    def objective(log_c):
        return (logsumexp(log_p + np.exp(log_c) * n * f) / n + r) / np.exp(log_c)

    return min(f.max(), minimize_scalar(objective, bounds=(-8, 4), options={"xatol": 1e-9}).fun)


@pytest.mark.parametrize("observable", ["magnetization", "bond"])
@pytest.mark.parametrize("J", [0.8, -1.5])
@pytest.mark.parametrize(
    ("baseline", "alternative", "d", "size"),
    [
        ("ising_1d", "ising_1d", 1, 9),
        ("mean_field_1d", "ising_1d", 1, 2),
        ("ising_1d", "curie_weiss", 1, 8),
        ("curie_weiss", "mean_field_1d", 1, 7),
        ("mean_field_2d", "ising_2d", 2, 3),
        ("ising_2d", "mean_field_2d", 2, 2),
        ("curie_weiss", "ising_3d", 3, 2),
    ],
)
def test_against_enumeration(baseline, alternative, d, size, J, observable):
    n, order = size**d, 0.3
    log_p, observables, theta_p = enumerated(baseline, d, size, 0.3, 0.4, J)
    log_q, _, theta_q = enumerated(alternative, d, size, 0.33, 0.5, J)
    p, q, f = np.exp(log_p), np.exp(log_q), observables[observable]
    mean, norm, R = p @ f, np.abs(f).max(), q @ (log_q - log_p)
    variance, H2 = p @ (f - mean) ** 2, np.sum((np.sqrt(p) - np.sqrt(q)) ** 2)
    triple = np.abs(theta_q - theta_p) @ [1, d, 0.5]
    widths = {
        "linearized": np.sqrt(2 * R * variance),
        "triple_norm_linearized": 2 * np.sqrt(n * variance * triple),
        "pinsker": norm * np.sqrt(2 * R),
        "generalized_pinsker": norm * np.sqrt(2 / order * np.log(q**order @ p ** (1 - order)) / (order - 1)),
        "scheffe": norm * (2 - np.exp(-R)),
        "le_cam": 2 * norm * np.sqrt(H2 * (1 - H2 / 4)),
        "chapman_robbins": np.sqrt(variance * np.sum((q - p) ** 2 / p)),
        "hellinger": np.sqrt(2 * H2 * (variance + q @ (f - q @ f) ** 2) / (1 - H2)) if H2 < 1 else np.inf,
    }
    expected = {
        "baseline_mean": mean,
        "alternative_mean": q @ f,
        "relative_entropy_rate": R / n,
        "n_spins": n,
    }
    for sign, end in ((-1, "lower"), (1, "upper")):
        expected[end] = sign * upper_bound(log_p, sign * f, n, R / n)
        expected[f"triple_norm_{end}"] = sign * upper_bound(log_p, sign * f, n, 2 * triple)
        expected |= {f"{name}_{end}": mean + sign * width for name, width in widths.items()}

    options = {"observable": observable, "inequalities": list(INEQUALITIES), "renyi_order": order}
    changed = {"model": alternative, "beta": 0.33, "h": 0.5}
    result = uqsweep.bounds(baseline, changed, beta=0.3, h=0.4, J=J, size=size, **options)
    for name, value in expected.items():
        assert result[name].item() == pytest.approx(value, rel=1e-9, abs=1e-10), name


@pytest.mark.parametrize(
    "change", [{}, {"h": {"shift": 1e-9}}, {"h": {"scale": -1}}, {"beta": {"scale": 0.5}}]
)
@pytest.mark.parametrize(
    ("baseline", "alternative", "observable"),
    [
        ("ising_1d", "ising_1d", "magnetization"),
        ("ising_1d", "mean_field_1d", "bond"),
        ("curie_weiss", "curie_weiss", "magnetization"),
        ("mean_field_1d", "curie_weiss", "magnetization"),
    ],
)
def test_every_inequality_holds_at_extremes(baseline, alternative, observable, change):
    grid = {
        "beta": [0, 1e-9, 0.5, 1, 5, 20, 1000],
        "h": [0, 1e-9, 0.3, -2],
        "J": [-1, 0, 1],
        "size": [2, 5, 10**4],
    }
    options = {"observable": observable, "inequalities": list(INEQUALITIES)}
    result = uqsweep.bounds(baseline, {"model": alternative, **change}, **grid, **options)
    for name in INEQUALITIES:
        assert (result[f"{name}_lower"] <= result.alternative_mean + 1e-12).all(), name
        assert (result[f"{name}_upper"] >= result.alternative_mean - 1e-12).all(), name


def test_triple_norm_at_infinite_volume():
    result = uqsweep.bounds(
        "ising_1d",
        {"model": "ising_1d", "h": 0.45, "J": 0.6},
        beta=1,
        h=0.5,
        J=0.5,
        inequalities="triple_norm",
    )
    expected = uqsweep.robustness("ising_1d", beta=1, h=0.5, J=0.5, budget=2 * (0.05 + 0.1))
    assert result.triple_norm_lower.item() == pytest.approx(expected.lower.item(), abs=1e-12)
    assert result.triple_norm_lower < result.lower
