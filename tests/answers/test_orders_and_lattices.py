"""Figures and tables of further parameters, order parameters and inner axes."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure

import uqsweep

pytestmark = pytest.mark.filterwarnings("ignore::uqsweep.ConvergenceWarning")

SHORT = {"kind": "simulate", "sweeps": 200, "burn_in": 50}
MEASURES = ["correlation_length", "correlation", "distribution"]
FREE = {"model": "ising", "lattice": "triangular", "boundary": "free", "aspect": [1, 2]}
STUDIES = {
    "signs": SHORT | {"model": "ising_2d", "size": 4, "beta": 0.5, "J": [-1, -0.5, 0.5, 1]},
    "measured": SHORT | {"model": "ising_2d", "size": [4, 6], "J": -1, "measure": MEASURES},
    "free": SHORT | {"model": FREE, "size": 3, "J2": [0, 0.1, 0.2], "order": "three_sublattice"},
    "second": {"kind": "exact", "model": "ising_1d", "size": 8, "h": 0.1, "J2": [0, 0.5]},
    "first": {"kind": "exact", "model": "ising_1d", "size": 8, "h": 0.1},
    "all": {"kind": "exact", "model": "curie_weiss", "size": 8, "h": 0.1},
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    path = tmp_path_factory.mktemp("orders") / "orders.zarr"
    uqsweep.run({"grid": {"beta": [0.3, 0.5]}, "studies": STUDIES}, path, quiet=True)
    return path


def draw(*words, panels=1, **options):
    return uqsweep.plot(*words, ax=[Figure().add_subplot() for _ in range(panels)], **options)


def drawn(ax):
    """The finite points of the first line."""
    x, y = ax.lines[0].get_xydata().T
    return [x[np.isfinite(y)].tolist(), y[np.isfinite(y)].tolist()]


def test_no_line_joins_different_orders(results):
    data = uqsweep.query(results, "signs").squeeze()
    panels = draw(results, "signs", vars="order_binder", panels=2)
    for word, Js in (("Néel order", [-1, -0.5]), ("uniform order", [0.5, 1])):
        (ax,) = (each for each in panels if word in each.get_title())
        assert drawn(ax) == [Js, data.order_binder.sel(J=Js).values.tolist()]
    assert drawn(draw(results, "signs", vars="energy")[0])[0] == [-1, -0.5, 0.5, 1]


def test_a_further_parameter_is_an_axis_and_the_title_names_the_model(results):
    (ax,) = draw(results, "free", beta=0.5)
    data = uqsweep.query(results, "free", beta=0.5).squeeze()
    assert drawn(ax) == [[0, 0.1, 0.2], data.order_parameter.values.tolist()]
    assert "J_2" in ax.get_xlabel()
    assert all(words in ax.get_title() for words in ("triangular", "free", "2$L$", "three-sublattice"))
    assert "J_2 = 0.1" in draw(data.sel(J2=0.1).expand_dims("beta"))[0].get_title()


def test_the_default_figures_show_the_order_and_what_was_measured(results):
    panels = draw(results, "measured", size=6, panels=9)
    data = uqsweep.query(results, "measured", size=6, beta=0.3).squeeze()
    first = {ax.get_ylabel().split("$")[1]: drawn(ax) for ax in panels if ax.lines}
    assert list(first)[:2] == [r"\langle O \rangle", r"\chi_O"]
    assert first["U_O"][1][0] == data.order_binder
    assert first[r"\xi / L"][1][0] == data.correlation_length / 6
    assert first["G(r)"] == [data.distance.values.tolist(), data.correlation.values.tolist()]
    assert first["P(m)"] == [data["value"].values.tolist(), data.distribution.values.tolist()]


@pytest.mark.parametrize(("fields", "shown"), [([0, 0], "abs_magnetization"), ([-1, 0], "magnetization")])
def test_site_fields_give_the_drawn_magnetization_its_sign(fields, shown):
    data = uqsweep.exact("ising", graph=[[0, 1], [1, 0]], fields=fields, beta=[0.5, 1])
    assert drawn(draw(data)[0])[1] == data[shown].values.tolist()


def test_a_size_has_only_its_own_inner_values(results, tmp_path):
    whole = uqsweep.open(results)["measured"].distribution
    rows = pd.read_csv(uqsweep.export(results, tmp_path / "d.csv", "measured", vars="distribution"))
    assert len(rows) == whole.notnull().sum() < whole.size
    assert rows["distribution"].notna().all()
    copy = xr.open_datatree(uqsweep.export(results, tmp_path / "d.nc"))["measured"]
    np.testing.assert_array_equal(copy.distribution, whole)
    at_one = uqsweep.query(results, "measured", distance=1, size=4).correlation.squeeze()
    assert drawn(draw(results, "measured", vars="correlation", distance=1)[0])[1] == at_one.values.tolist()


def test_a_table_names_the_order(results, tmp_path):
    path = uqsweep.export(results, tmp_path / "o.csv", "signs", vars="order_parameter")
    assert pd.read_csv(path)["order"].tolist() == ["neel", "neel", "uniform", "uniform"]
    assert uqsweep.query(results, "signs", order="neel").J.values.tolist() == [-1, -0.5]


@pytest.mark.filterwarnings("ignore:.*nothing to add")
def test_an_overlay_has_the_default_of_a_parameter_that_it_does_not_name(results):
    def labels(study, overlay, **picks):
        (ax,) = draw(results, study, vars="energy", x="beta", overlay=overlay, **picks)
        return [line.get_label() for line in ax.lines if line.get_label().startswith(overlay)]

    assert len(labels("second", "first")) == 1
    assert len(labels("second", "all", J2=0.5)) == 1  # Curie-Weiss has no J2 at all
    with pytest.raises(uqsweep.InputError, match="no value of J2 in common"):
        labels("second", "first", J2=0.5)
    (ax,) = draw(results, "first", vars="energy", overlay="second")
    assert len(ax.lines) == 2
    np.testing.assert_allclose(ax.lines[1].get_ydata(), ax.lines[0].get_ydata(), rtol=1e-12)
