"""Containment and tightness at infinite volume, on points that are chosen to be hard."""

import itertools

import mp_bounds
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import uqsweep
from uqsweep.studies.bounds import Bounds

CLOSED_FORMS = ["mean_field_1d", "mean_field_3d", "bragg_williams_2d", "curie_weiss", "ising_1d"]
FIELDS = [0.0, 0.0, 1e-300, -1e-160, 2.0, -1000.0, 2000.0]
COUPLINGS = [0.0, 1.0, 1 / 3, 0.25, -1.0, 1000.0, -1000.0]  # with the critical points
CHANGES = [
    {},
    {"beta": {"scale": 1.6}},
    {"h": {"shift": 1e-9}},
    {"J": {"scale": 1 + 1e-7}},
    {"h": {"shift": 0.3}},
    {"phase": "-"},
    {"h": {"scale": -1}, "J": {"scale": 1 + 1e-14}},
]


def study(baseline, alternative, change=(), **options):
    return Bounds(
        pair={"baseline": baseline, "alternative": {"model": alternative, **dict(change)}}, **options
    )


def hard_points(count, seed=0):
    rng = np.random.default_rng(seed)

    def draw(special):
        signed, near = rng.choice([-1, 1], count), rng.choice(special, count)
        kinds = [
            rng.uniform(-2, 2, count),
            signed * 10 ** rng.uniform(-18, 8, count),
            signed * 10 ** rng.uniform(0, 3, count),
            near,
            near * (1 + signed * 10 ** rng.uniform(-16, -1, count)),
        ]
        return np.choose(rng.integers(0, len(kinds), count), kinds)

    return {"beta": rng.choice([0.0, 0.7, 1, 1, 1, 1], count), "h": draw(FIELDS), "J": draw(COUPLINGS)}


def assert_contained(values):
    assert not any(np.isnan(each).any() for each in values.values())
    assert np.all(values["lower"] <= values["alternative_mean"] + 1e-12)
    assert np.all(values["upper"] >= values["alternative_mean"] - 1e-12)


@pytest.mark.parametrize(("baseline", "alternative"), list(itertools.product(CLOSED_FORMS, repeat=2)))
def test_every_pair_is_contained(baseline, alternative):
    for seed, change in enumerate(CHANGES):
        values = study(baseline, alternative, change).compute(hard_points(1000, seed))
        assert_contained(values)
        assert np.all((values["lower"] >= -1) & (values["upper"] <= 1))


@pytest.mark.parametrize(
    ("baseline", "alternative", "size", "observable"),
    [
        ("curie_weiss", "curie_weiss", 301, "magnetization"),
        ("curie_weiss", "ising_1d", 10**4, "magnetization"),
        ("ising_1d", "ising_1d", 10**6, "magnetization"),
        ("ising_1d", "curie_weiss", 7, "bond"),
        ("mean_field_1d", "ising_1d", None, "bond"),
        ("mean_field_2d", "ising_2d", 3, "bond"),
        ("ising_2d", "ising_2d", 4, "magnetization"),
        ("bragg_williams_3d", "mean_field_3d", 100, "magnetization"),
    ],
)
def test_finite_sizes_and_bonds_are_contained(baseline, alternative, size, observable):
    for seed, change in enumerate(CHANGES):
        each = study(baseline, alternative, change, size=size, observable=observable)
        assert_contained(each.compute(hard_points(100, seed)))


def hard(special):
    nudged = st.builds(lambda x, k: x * (1 + 2.0**-k), st.sampled_from(special), st.integers(3, 52))
    return st.floats(-2, 2) | st.sampled_from(special) | nudged | st.floats(-1000, 1000)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    baseline=st.sampled_from(CLOSED_FORMS),
    alternative=st.sampled_from([*CLOSED_FORMS, None, None]),
    change=st.sampled_from(CHANGES),
    h=hard(FIELDS),
    J=hard(COUPLINGS),
    bond=st.booleans(),
)
@example("curie_weiss", None, {"h": {"shift": 1e-9}}, 0.0, 1.0, False)  # critical
@example("curie_weiss", None, {"h": {"shift": -0.149}}, 0.15, 1.5, False)  # close to a kink
@example("curie_weiss", "ising_1d", {}, 0.15, 1.5, False)  # on a kink
@example("ising_1d", None, {"J": {"scale": 1 + 1e-7}}, 2.0, -1.0, True)
def test_against_mpmath(baseline, alternative, change, h, J, bond):
    """The band holds the exact one, and lies within the exact one for an r that is larger by rounding."""
    alternative = alternative or baseline
    observable = (
        "bond" if bond and {baseline, alternative} <= {"ising_1d", "mean_field_1d"} else "magnetization"
    )
    each = study(baseline, alternative, change, observable=observable)
    point = {"beta": np.ones(1), "h": np.array([h]), "J": np.array([J])}
    got = {name: value.item() for name, value in each.compute(point).items()}
    side = each.pair.alternative
    P = mp_bounds.measure(baseline, 1.0, h, J)
    Q = mp_bounds.measure(alternative, *(x.item() for x in side.parameters(point).values()), side.sign)
    mean, r = Q.solve()[2 if observable == "bond" else 1], mp_bounds.relative_entropy(Q, P)

    error = got["relative_entropy_error"]
    assert error <= 1e-14 * (1 + sum(map(abs, (*P[:3], *Q[:3]))))
    assert abs(got["relative_entropy_rate"] - r) <= error + 1e-40
    assert abs(got["alternative_mean"] - mean) < 1e-13
    assert got["lower"] - 1e-12 <= mean <= got["upper"] + 1e-12
    for sign, name in ((-1, "lower"), (1, "upper")) if error else ():
        assert sign * (got[name] - mp_bounds.bound(P, r + 2 * error, sign, observable)) < 1e-11
        if r > 1e-30:
            assert sign * (got[name] - mp_bounds.bound(P, r, sign, observable)) > -1e-12


@pytest.mark.parametrize("model", CLOSED_FORMS)
def test_identical_models_have_no_relative_entropy(model):
    points = hard_points(500)
    values = study(model, model).compute(points)
    for name in ("relative_entropy_rate", "relative_entropy_error", "tilt_lower", "tilt_upper"):
        assert not values[name].any()
    coexisting = (model == "curie_weiss") & (points["h"] == 0)
    np.testing.assert_array_equal(values["upper"], values["baseline_mean"])
    np.testing.assert_array_equal(values["lower"], np.where(coexisting, -1, 1) * values["baseline_mean"])


@pytest.mark.parametrize(("model", "beta"), [("curie_weiss", 1.5), ("ising_2d", 0.6)])
@pytest.mark.parametrize("change", [{}, {"phase": "-"}, {"J": {"scale": 1.001}}, {"h": 1e-6}])
def test_a_baseline_at_coexistence_covers_both_phases(model, beta, change):
    result = uqsweep.bounds(model, {"model": model, **change}, beta=beta)
    assert result.upper >= result.baseline_mean > 0.85
    assert result.lower == pytest.approx(-result.upper.item(), abs=1e-9)
    assert result.upper < result.baseline_mean + 0.002


@pytest.mark.parametrize("baseline", ["bragg_williams_1d", "curie_weiss", "ising_1d"])
def test_a_point_does_not_depend_on_its_block(baseline):
    each, points = study(baseline, "ising_1d", {"beta": {"scale": 1.1}}), hard_points(30_000)
    whole = each.compute(points)
    for chosen in (np.arange(29_999, 0, -7), *([i] for i in range(0, 30_000, 1001))):
        part = each.compute({name: values[chosen] for name, values in points.items()})
        for name, values in part.items():
            assert values.tobytes() == whole[name][chosen].tobytes()


def test_a_tilt_by_the_observable_is_found_and_attains_the_bound():
    result = uqsweep.bounds(
        "ising_1d", {"model": "ising_1d", "h": {"shift": 0.6}}, beta=[0.2, 0.5, 1], h=-0.3
    )
    np.testing.assert_allclose(result.tilt_upper, 0.6 * result.beta, rtol=1e-9)
    np.testing.assert_allclose(result.upper, result.alternative_mean, rtol=0, atol=1e-11)


def test_a_band_that_rounding_widens_is_reported():
    stiffer = {"model": "ising_1d", "J": {"scale": 1.001}}
    assert "relative_entropy_error" in uqsweep.bounds("ising_1d", stiffer, beta=20).remarks
    assert not uqsweep.bounds("ising_1d", stiffer, beta=[0, 1, 2]).remarks
