import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uqsweep import InputError
from uqsweep.analysis.conditions import Condition
from uqsweep.analysis.notation import with_error
from uqsweep.analysis.selection import Selection, pick

AXIS = np.array([-0.2, 0.0, 0.1, 0.3, 1 / 3])


@pytest.mark.parametrize(
    ("typed", "places"),
    [
        ("0.1", [2]),
        ("−0.2, 0.3", [0, 3]),
        ("0:0.3", [1, 2, 3]),
        (":0,0.31:", [0, 1, 4]),
        ("0.333333333333", [4]),
        (0.1 + 0.2, [3]),
        (slice(None, 0.3 - 1e-16), [0, 1, 2, 3]),
        (np.array([0.3, 0.0]), [1, 3]),
    ],
)
def test_values_lists_and_ranges(typed, places):
    assert np.flatnonzero(pick("h", typed, AXIS)).tolist() == places


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("0.2", "the nearest are 0.1 and 0.3"),
        ("5", "the nearest is 0.3333"),
        ("0.11:0.12", "holds no grid point"),
        ("0.3:0", "reversed"),
        ("0:1:0.1", "no step"),
        ("nan", "expected a number"),
        ("", "expected a number"),
        ([], "empty"),
    ],
)
def test_bad_picks(typed, message):
    with pytest.raises(InputError, match=message):
        pick("h", typed, AXIS)


def test_a_value_between_close_neighbours_is_not_rounded_to_one():
    with pytest.raises(InputError, match="not on the grid"):
        pick("beta", 1 + 4e-11, np.array([1, 1 + 1e-10]))


def test_a_name_is_selected_once():
    with pytest.raises(InputError, match="twice"):
        Selection.parse(["h=0"], {"h": 1})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("b - a < 1.5", [True, False, False]),
        ("0 < a <= 2 and not ok", [False, True, False]),
        ("isnan(b) or abs(-a) ** 2 == 1", [True, False, True]),
        ("name != 'y' and max(a, 2) / 2 >= 1", [True, False, True]),
        ("ok == true", [True, False, True]),
        ("a < 9 ** 9 ** 9", [True, True, True]),
    ],
)
def test_conditions(text, expected):
    values = {"a": [1.0, 2, 3], "b": [2, 4, np.nan], "ok": [True, False, True], "name": ["x", "y", "z"]}
    assert Condition(text).holds({k: np.array(v) for k, v in values.items()}).tolist() == expected


@pytest.mark.parametrize(
    "text",
    [
        "open('x')",
        "a.real > 0",
        "[a][0] > 1",
        "(lambda: 1)()",
        "a < 1 & a > 0",
        "a",
        "a + 'x' > 1",
        "a <",
        "-" * 499 + "a",
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError):
        Condition(text).holds({"a": np.ones(2)})


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.44068, 0.00021, "0.4407(2)"),
        (0.440687, 0.00013, "0.44069(13)"),
        (-12.34, 1.2, "-12.3(1.2)"),
        (0.99996, 0.00096, "1.0000(10)"),
        (-1e-5, 0.003, "0.000(3)"),
        (1.234e-7, 4e-9, "1.23(4)e-07"),
        (12345, 230, "1.23(2)e+04"),
        (0.5, np.inf, "0.5(inf)"),
        (np.nan, np.nan, "nan"),
    ],
)
def test_value_with_error(value, error, text):
    assert with_error(value, error) == text


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(-1e12, 1e12), st.floats(1e-9, 1e3))
def test_the_notation_reads_back(value, relative):
    error = max(abs(value), 1e-200) * relative
    shown, spread, power = re.fullmatch(r"(.*)\((.*)\)(e.*)?", with_error(value, error)).groups("")
    unit = 1 if "." in spread else 10.0 ** -len(shown.partition(".")[2])
    assert float(spread + power) * unit == pytest.approx(error, rel=0.26, abs=0)
    assert abs(float(shown + power) - value) <= 0.26 * error
