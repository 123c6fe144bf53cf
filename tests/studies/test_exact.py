import csv
import math
from pathlib import Path

import numpy as np
import pytest

import uqsweep
from uqsweep import models
from uqsweep.errors import InputError
from uqsweep.studies.exact import Exact

CRITICAL = math.asinh(1) / 2
USER_MODELS = """
import numpy as np
from uqsweep.models.user import UserModel

class Free(UserModel):
    ranges = {"magnetization": (-1, 1)}

    def couplings(self, beta, h, J):
        return {"magnetization": beta * h}

    def solve(self, couplings):
        B = couplings["magnetization"]
        return np.logaddexp(B, -B), {"magnetization": np.tanh(B)}

class Athermal(Free):
    def couplings(self, beta, h, J):
        return {"magnetization": h}
"""


def rows(table):
    text = (Path(__file__).parents[1] / "reference" / f"{table}.csv").read_text()
    return [
        {k: v if k == "model" else float(v) for k, v in row.items()}
        for row in csv.DictReader(text.splitlines())
    ]


def compute(model, beta, h=0.0, J=1.0, **settings):
    points = np.array(np.broadcast_arrays(np.atleast_1d(beta), h, J), float)
    return Exact(model=model, **settings).compute(dict(zip(("beta", "h", "J"), points, strict=True)))


@pytest.mark.parametrize("table", ["observables_finite", "square_zero_field"])
def test_reference_tables(table):
    for row in rows(table):
        point = {name: row.pop(name) for name in ("beta", "h", "J", "size") if name in row}
        values = compute(row.pop("model", "ising_2d"), **point)
        assert {name: values[name][0] for name in row} == pytest.approx(row, rel=1e-11, abs=1e-11), point


@pytest.mark.parametrize(
    ("model", "size", "beta", "h", "J", "tolerance"),
    [
        *(("curie_weiss", 10**7, *point, 1e-5) for point in [(0.5, 0, 1), (1.5, -0.1, 1), (1, 0.4, -1)]),
        ("curie_weiss", 10**7, 1, 0, 1, 0.03),
        *(("ising_1d", 10**6, *point, 2e-5) for point in [(0.5, 0, 1), (1, 0.2, 1), (0.6, -1, -1)]),
        *(("ising_2d", 9, *point, 0.01) for point in [(0.3, 1.5, 1), (0.8, -0.2, 1)]),
        *(("bragg_williams_2d", 10**4, *point, 1e-6) for point in [(0.1, 0, 1), (0.4, 0, 1)]),
    ],
)
def test_infinite_volume_is_the_limit_of_large_sizes(model, size, beta, h, J, tolerance):
    finite, limit = (compute(model, beta, h, J, size=each, order="uniform") for each in (size, None))
    del finite["correlation_length"]  # only a finite lattice has one
    for name, value in finite.items():
        if name in ("abs_magnetization", "order_parameter") and limit[name] == 0:
            assert value < 2 * size**-0.25
        elif np.isinf(limit[name]):
            assert value > 0.1 * size**0.5
        else:
            assert value == pytest.approx(limit[name], abs=tolerance), name


@pytest.mark.parametrize(
    ("model", "size"),
    [
        (model, size)
        for model in models.MODELS
        for size in (None, 2, 3)
        if (model, size) != ("ising_3d", None)
    ],
)
def test_extremes_are_sound_and_no_point_depends_on_its_block(model, size):
    beta, h, J = np.array(np.meshgrid([0, 1e-9, 0.7, 1000], [-1, 0, 1e-12], [-1, 0, 1])).reshape(3, -1)
    values = compute(model, beta, h, J, size=size)
    for name, each in values.items():
        unsolved = (values["order"] > 0) & (beta * h != 0) & (size is None) & name.startswith("order_")
        assert name.endswith(("binder", "length")) or not np.isnan(each[~unsolved]).any(), name
    assert (np.abs(values["magnetization"]) <= values["abs_magnetization"] + 1e-15).all()
    assert (values["abs_magnetization"] <= 1).all()
    assert (values["abs_susceptibility"] <= values["susceptibility"] * (1 + 1e-12)).all()
    for i in (7, 26, 35):
        for name, alone in compute(model, beta[i], h[i], J[i], size=size).items():
            np.testing.assert_array_equal(alone, values[name][i])


@pytest.mark.parametrize("model", ["ising_1d", "ising_2d", "curie_weiss"])
def test_energy_and_specific_heat_are_derivatives_of_the_pressure(model):
    values = compute(model, 0.35 + 1e-4 * np.array([-1, 0, 1]), -0.3, 0.9)
    assert values["energy"][1] == pytest.approx(values["pressure"] @ [1, 0, -1] / 2e-4, rel=1e-6)
    assert values["specific_heat"][1] == pytest.approx(
        0.35**2 * values["energy"] @ [1, 0, -1] / 2e-4, rel=1e-6
    )


def test_phase():
    stored = Exact(model="ising_2d", phase="-").model_dump(mode="json")
    for same in Exact(model={"model": "Ising_2D", "phase": "-"}), Exact(**stored):
        assert same.model_dump(mode="json") == stored
    values = uqsweep.exact("ising_2d", phase="-", beta=0.6)
    assert values.magnetization == -values.abs_magnetization == pytest.approx(-0.9736086674)
    assert values.phase == "-"


def test_missing_values_are_explained():
    values = uqsweep.exact("ising_2d", size=[4, 64], beta=[0.3, 0.5])
    assert values.n_spins.values.tolist() == [16, 4096]
    assert values.binder.isnull().sum("beta").values.tolist() == [0, 2]
    assert (
        "2 points: abs_magnetization, susceptibility, abs_susceptibility, binder, order_parameter, "
        "order_square, order_susceptibility, order_binder are NaN: past size 11" in (values.remarks)
    )
    values = uqsweep.exact("ising_1d", size=10**9, beta=1)
    assert (
        "abs_magnetization, abs_susceptibility, order_parameter, order_susceptibility are NaN"
        in values.remarks
    )
    assert values.binder == pytest.approx((3 * math.exp(4) - 1) / math.exp(2) / 3e9, rel=1e-6)


def test_the_critical_square_lattice():
    values = uqsweep.exact("ising_2d", beta=CRITICAL, h=[0, 1e-5])
    assert values.susceptibility[0] == values.specific_heat[0] == np.inf
    assert "1 point: binder, order_binder are NaN" in values.remarks
    assert "1 point: next to a critical point" in values.remarks
    assert 1e-8 < values.magnetization_err[1] < 1e-2


def test_curie_weiss_is_critical_where_the_temperature_equals_J():
    assert 49 * (1 / 49) != 1
    rounded, unit = (uqsweep.exact("curie_weiss", temperature=J, J=J) for J in (49, 1))
    for name in ("binder", "specific_heat", "susceptibility"):
        assert rounded[name].item() == unit[name].item() > 0


def test_a_users_model(tmp_path, monkeypatch):
    (tmp_path / "free_spins.py").write_text(USER_MODELS)
    monkeypatch.syspath_prepend(tmp_path)
    grid = {"beta": [0, 1, 2], "h": [0, 0.3], "J": 0}
    mine, built_in = uqsweep.exact("free_spins:Free", **grid), uqsweep.exact("curie_weiss", **grid)
    for name in built_in:
        np.testing.assert_allclose(mine[name], built_in[name], atol=1e-8)
    assert "bond is NaN: the model has no statistic 'bond'" in mine.remarks
    assert (
        "energy, specific_heat, entropy are NaN"
        in uqsweep.exact("free_spins:Athermal", beta=1, h=0.3).remarks
    )


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("ising_2d", {"size": 12, "h": [0, 0.1]}, "limit of 11"),
        ("ising_2d", {"size": 10**7}, "limit of 1,000,000"),
        ("ising_3d", {"size": 4}, "limit of 3"),
        ("ising_3d", {}, "no exact solution"),
        ("curie_weiss", {"size": 10**9}, "limit of 100,000,000"),
        ("mean_field_3d", {"size": 10**6}, "limit of 2⁵³"),
        ("ising_1d", {"size": 1}, "least size"),
        ("ising2d", {}, "did you mean 'ising_2d'"),
        ("ising_1d", {"phase": "up"}, "phase"),
        ("mine:Model", {"size": 4}, "takes no size"),
    ],
)
def test_refusals(model, settings, message):
    with pytest.raises(InputError, match=message):
        uqsweep.exact(model, beta=0.5, **settings)
