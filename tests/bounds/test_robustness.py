import mp_bounds
import numpy as np
import pytest

import uqsweep


def test_budget_against_mpmath():
    result = uqsweep.robustness("ising_1d", beta=0.7, h=0.2, budget=[0, 1e-8, 0.01, 0.3, 5])
    P = mp_bounds.measure("ising_1d", 0.7, 0.2, 1.0)
    for budget in result.budget.values:
        point = result.sel(budget=budget)
        assert point.relative_entropy_rate == budget
        for sign, end in ((-1, point.lower), (1, point.upper)):
            assert end.item() == pytest.approx(float(mp_bounds.bound(P, float(budget), sign)), abs=1e-10)
    assert "alternative_mean" not in result


def test_the_optimum_sits_on_the_kink_of_curie_weiss():
    result = uqsweep.robustness("curie_weiss", beta=1.5, h=0.1, budget=[0.01, 0.1, 0.2])
    np.testing.assert_allclose(result.lower, [0.818488, 0.218488, -0.448179], atol=1e-6)
    np.testing.assert_allclose(result.tilt_lower, 0.15, rtol=1e-10)


@pytest.mark.parametrize("parameter", ["beta", "h", "J"])
@pytest.mark.parametrize(
    ("model", "options"),
    [("ising_1d", {"observable": "bond"}), ("curie_weiss", {}), ("ising_2d", {"size": 4})],
)
def test_within_is_the_envelope_of_every_model_in_the_interval(model, options, parameter):
    grid = {"beta": [0.3, 0.95, 1.5], "h": [0, 0.2], "J": [-1, 1], **options}
    band = uqsweep.robustness(model, within={parameter: 0.1}, **grid)
    scales = (0.9, 0.93, 1, 1.02, 1.1)
    members = [uqsweep.bounds(model, {"model": model, parameter: {"scale": x}}, **grid) for x in scales]
    for each in members:
        assert (
            (band.lower <= each.alternative_mean + 1e-12) & (each.alternative_mean <= band.upper + 1e-12)
        ).all()
    np.testing.assert_allclose(band.upper, np.max([each.upper for each in members], axis=0), atol=1e-9)
    np.testing.assert_allclose(band.lower, np.min([each.lower for each in members], axis=0), atol=1e-9)
    assert band[f"within_{parameter}"] == 0.1


def test_phase_goes_to_the_model():
    band = uqsweep.robustness("mean_field_2d", phase="-", beta=1, budget=1e-3)
    assert band.baseline_phase == "-"
    assert band.upper < -0.9


def test_within_must_name_its_parameter():
    with pytest.raises(uqsweep.InputError, match="within: name the uncertain parameter"):
        uqsweep.robustness("ising_1d", beta=1, within=0.1)
