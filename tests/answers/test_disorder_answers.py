"""Tables, descriptions and figures of studies with disorder."""

import pytest
from matplotlib.figure import Figure

import uqsweep
from uqsweep.analysis.description import outline

SETTINGS = {"size": 3, "beta": [0.3, 0.6], "samples": 40}


@pytest.fixture(scope="module")
def solved():
    return uqsweep.exact("ising_2d", **SETTINGS, flipped=[0, 0.5], measure="samples")


def drawn(data, **options):
    return uqsweep.plot(data, ax=Figure().subplots(), **options)


def test_single_samples_come_only_when_asked_for(solved, tmp_path):
    assert "sample" not in uqsweep.query(solved, flipped=0.5).dims
    assert uqsweep.query(solved, vars="energy_by_sample").sizes["sample"] == 40
    assert "energy_by_sample" in uqsweep.query(solved, sample=3)
    with pytest.warns(UserWarning, match="Left out, with axes of their own: <name>_by_sample. Name"):
        assert len(uqsweep.export(solved, tmp_path / "a.csv").read_text().splitlines()) == 1 + 4
    named = uqsweep.export(solved, tmp_path / "b.csv", vars="energy_by_sample")
    assert len(named.read_text().splitlines()) == 1 + 4 * 40
    lines = [" ".join(line.split()) for line in outline(uqsweep.query(solved))]
    assert "samples 40" in lines and "".join(lines).count("_by_sample") == 1
    assert len(drawn(solved, vars="energy").lines) == 2


def test_figures_name_the_disorder_and_the_overlap(solved):
    glass, clean = (drawn(solved, vars="order_square", flipped=each) for each in (0.5, 0))
    assert "q^2" in glass.get_ylabel() and "O^2" in clean.get_ylabel()
    assert all(words in glass.get_title() for words in ("40 samples", r"p_\mathrm{flipped} = 0.5", "overlap"))
    assert "samples" not in clean.get_title()
    assert glass.collections, "a mean over samples shows its error"
    assert "chance of a flipped bond" in drawn(solved, vars="energy", x="flipped").get_xlabel()


def test_the_distribution_is_of_q_where_the_order_is_the_overlap():
    run = uqsweep.simulate("ising_2d", **SETTINGS, flipped=[0.1, 0.5], measure="distribution")
    for flipped, symbol in ((0.1, "m"), (0.5, "q")):
        ax = drawn(run, vars="distribution", flipped=flipped)
        assert f"P({symbol})" in ax.get_ylabel() and f"${symbol}$" in ax.get_xlabel()
    assert "where `order` is overlap: P(q)" in run.distribution.definition
    only = uqsweep.exact("ising_2d", **SETTINGS, broken=0.1, order="overlap")
    assert only.order_square.definition == "⟨q²⟩; the mean over the samples"
