"""Simulations of any lattice or graph, with their order parameters and further measures."""

import csv
import json
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from random_models import ALL_MEASURES, draw, enumerated, scores, simulated
from scipy.special import gammaln, softmax
from sweeps import prepared
from z_scores import miscalibrated

import uqsweep
from uqsweep.errors import InputError
from uqsweep.models.hamiltonian import Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.sampling.measures import Distribution
from uqsweep.sampling.measures.correlation_length import waves_of
from uqsweep.studies.simulate import Simulate

REFERENCE = Path(__file__).parents[1] / "reference"
PARAMETERS = ("beta", "h", "J", "J2", "J3", "anisotropy")


def rows(name):
    with (REFERENCE / name).open() as file:
        return list(csv.DictReader(file))


def assert_matches(found, row):
    assert found["converged"]
    for name in row.keys() & found.keys() - {"order"}:
        if row[name] == "nan":  # noise may make the root of ξ real, but not far from 0
            assert np.isnan(found[name]) or found[name] < 4 * found[f"{name}_err"], name
        elif row[name]:
            assert abs(found[name] - float(row[name])) < 4 * found[f"{name}_err"] + 1e-11, name


def test_errors_are_calibrated_over_random_models():
    rng, by_name, points = np.random.default_rng(0), defaultdict(list), 0
    while points < 70:
        settings, point = draw(rng)
        if Simulate(**settings).lattice.n_spins <= 12:
            points, found = points + 1, simulated(settings, point)
            assert found["converged"]
            for name, z in scores(found, enumerated(settings, point)).items():
                by_name[name] += z[len(z) // 2 :][:1].tolist()  # the values of one point are correlated
    assert not miscalibrated({name: np.array(z) for name, z in by_name.items()})
    assert 0.85 < np.sqrt(np.mean(np.concatenate(list(by_name.values())) ** 2)) < 1.15


@pytest.mark.parametrize(
    "row", rows("lattices_finite.csv"), ids="{0[lattice]}-{0[beta]}-{0[boundary]}".format
)
def test_small_lattices_match_the_table(row):
    boundary = row["boundary"].split()
    model = {
        "model": "ising",
        "lattice": row["lattice"],
        "boundary": boundary if boundary[1:] else boundary[0],
    }
    model["aspect"] = list(map(int, row["aspect"].split())) or None
    settings = {"model": model, "size": int(row["size"]), "order": row["order"], "measure": ALL_MEASURES}
    assert_matches(simulated(settings, {name: float(row[name]) for name in PARAMETERS}), row)


@pytest.mark.parametrize("row", rows("lattices_free.csv"), ids="{0[lattice]}-{0[size]}-{0[J]}".format)
def test_large_free_lattices_match_the_table(row):
    model = {"model": "ising", "lattice": row["lattice"], "boundary": "free"}
    settings = {
        "model": model,
        "size": int(row["size"]),
        "algorithm": "wolff" if row["J"] == "1" else "metropolis",
    }
    assert_matches(simulated(settings, {"beta": float(row["beta"]), "h": 0.0, "J": float(row["J"])}), row)


@pytest.mark.parametrize("boundary", ["periodic", "free"])
@pytest.mark.parametrize("lattice", ["square", "honeycomb", "bcc"])
def test_the_neel_sum_has_no_mean_where_its_wells_are_equivalent(lattice, boundary):
    size = Lattice(lattice, 4)
    waves = waves_of(size._replace(boundary=(boundary,) * size.dimension), "neel", ("J", "J2"))
    assert not waves.weights[:, waves.squared].any()


def test_a_replica_that_stays_in_one_well_gives_the_length_of_both():
    model, point = {"model": "ising_2d", "boundary": "free"}, {"beta": 1.2, "h": 1.0, "J": -1.0}
    settings = {"model": model, "size": 4, "measure": "correlation_length", "replicas": 1}
    found, truth = simulated(settings, point), enumerated(settings, point)["correlation_length"]
    assert abs(found["correlation_length"] - truth) < min(4 * found["correlation_length_err"], 0.1 * truth)
    assert np.isfinite(found["correlation_length_err"])


def test_what_is_measured_changes_no_other_value():
    settings = {"model": {"model": "ising", "lattice": "honeycomb"}, "size": 6, "sweeps": 300, "burn_in": 50}
    point = {"beta": 0.5, "h": 0.2, "J": -1.0}
    plain, length = simulated(settings, point), simulated(settings | {"measure": "correlation_length"}, point)
    every = simulated(settings | {"measure": ALL_MEASURES}, point | {"J2": 0.0, "anisotropy": 1.0})
    uniform = simulated(settings | {"order": "uniform"}, point)
    assert plain["energy"] == every["energy"] == uniform["energy"]
    assert length["correlation_length"] == every["correlation_length"]
    assert uniform["order_parameter"] == plain["abs_magnetization"] != plain["order_parameter"]
    assert len({each["record"] for each in (plain, length, every, uniform)}) == 4


def test_every_model_has_its_own_stream():
    models = [{}, {"boundary": "free"}, {"boundary": "antiperiodic"}, {"aspect": [1, 2]}]
    further = [{}, {"J2": 0.1}, {"J2": 0.2}, {"J3": 0.1}, {"anisotropy": 0.1}]
    streams = [
        Simulate(model={"model": "ising", "lattice": lattice} | model, size=4)
        .chain(Parameters.of({"beta": 0.0, "h": 0.0, "J": 1.0} | each))
        .groups()[0]
        .stream
        for lattice in ("square", "triangular")
        for model in models
        for each in further
    ]
    assert len(set(streams)) == len(streams)


@pytest.mark.parametrize("n_spins", [2, 399, 400, 401, 402, 1024, 3375, 2**20, 10**7 + 1])
def test_the_bins_of_a_distribution_are_even_and_few(n_spins):
    values = Distribution.axis(Lattice("complete", n_spins))
    spacing = values[1] - values[0]
    assert min(n_spins, 130) < len(values) <= 401
    assert np.array_equal(values, -values[::-1])
    assert values[-1] <= 1 <= values[-1] + spacing / 2


def test_a_binned_distribution_matches_curie_weiss():
    N, beta, h = 1000, 1.02, -0.001
    found = simulated(
        {"model": "curie_weiss", "size": N, "measure": "distribution"}, {"beta": beta, "h": h, "J": 1.0}
    )
    values, up = Distribution.axis(Lattice("complete", N)), np.arange(N + 1)
    m, spacing = 2 * up / N - 1, values[1] - values[0]
    chances = softmax(N * beta * (m**2 / 2 + h * m) - gammaln(up + 1) - gammaln(N - up + 1))
    truth = np.bincount(abs(m[:, None] - values).argmin(axis=1), chances) / spacing
    assert found["distribution"].sum() * spacing == pytest.approx(1, abs=1e-12)
    assert np.all(abs(found["distribution"] - truth) < 4 * found["distribution_err"])
    assert found["distribution_err"].max() < 0.05 * truth.max()


@pytest.mark.parametrize("replicas", [3, 64])
def test_a_long_ring_has_its_closed_forms(replicas):
    settings = {"model": "ising_1d", "size": 300, "measure": ALL_MEASURES, "replicas": replicas}
    found = simulated(settings, {"beta": 1.0, "h": 0.0, "J": -1.0})
    assert np.all(abs(found["correlation"] - np.tanh(-1) ** np.arange(151)) <= 4.5 * found["correlation_err"])


def test_convergence_watches_the_order_parameter():
    settings = {"model": "ising_2d", "size": 16, "sweeps": 3000}
    ferro, neel = (simulated(settings, {"beta": 0.44, "h": 0.0, "J": J}) for J in (1.0, -1.0))
    assert neel["tau_int"] == pytest.approx(ferro["tau_int"], rel=0.25)
    assert neel["order_binder"] == pytest.approx(ferro["binder"], abs=6 * ferro["binder_err"])


def test_the_length_and_the_order_are_targets():
    precision = {"correlation_length": 0.03, "order_binder": 1e-3}
    found = uqsweep.simulate(
        "ising_2d", size=8, beta=0.44, J=-1, measure="correlation_length", precision=precision
    )
    assert found.converged
    assert 0.01 < found.correlation_length_err <= 0.03
    assert found.order_binder_err <= 1e-3


def test_adding_a_measure_refines_a_store(tmp_path):
    def run(**settings):
        study = {"kind": "simulate", "model": "ising_2d", "size": [4, 6], "beta": 0.4} | settings
        return (
            uqsweep.run({"studies": {"s": study}}, store=tmp_path / "s.zarr", workers=1)["s"]
            .to_dataset()
            .load()
        )

    before, after = run(), run(measure=ALL_MEASURES)
    assert (after.status == 1).all()
    assert np.array_equal(after.energy, before.energy)
    assert after.correlation.count("distance").values.ravel().tolist() == [3, 4]
    assert after.distribution.count("value").values.ravel().tolist() == [17, 37]
    with pytest.raises(InputError, match="measure changed"):
        run(measure="correlation")


@pytest.mark.parametrize("version", [1, 2])
def test_stored_points_of_uniform_order_gain_its_variables_without_a_run(version, tmp_path):
    shutil.unpack_archive(
        REFERENCE.parent / f"sweep/stores/format-{version}.zip", store := tmp_path / "s.zarr"
    )
    before = uqsweep.open(store).load()
    prepared(json.loads(before.attrs["workflow"]), store)
    after, done = uqsweep.open(store)["runs"].to_dataset().load(), before["runs"]["status"] == 1
    assert done.any()
    assert ((after.order == 0) == done).all()
    np.testing.assert_array_equal(after.order_binder.where(done), before["runs"]["binder"].where(done))
    square = after.susceptibility / (after.beta * after.n_spins) + after.magnetization**2
    np.testing.assert_allclose(after.order_square, square.transpose(*after.order_square.dims), rtol=1e-9)
    assert version == 1 or ((after.status == 1) == done).all()  # format 1 lacks other variables too


def test_a_stored_antiferromagnet_is_run_again():
    study = Simulate(model="ising_2d", size=4)
    new = {
        name: np.array([each] * 2)
        for name, each in simulated(dict(study), {"beta": 0.4, "h": 0.0, "J": -1.0}).items()
    }
    old = new | {"order": np.array([-1, -1]), "sweeps_done": 10 * new["sweeps_done"], "ess": 10 * new["ess"]}
    old |= study.derived({"beta": np.full(2, 0.4), "h": np.zeros(2), "J": np.array([-1.0, 1.0])}, old)
    assert old["order"].tolist() == [-1, 0]
    assert study.improves(new, old).tolist() == [True, False]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"order": "neel", "size": 5}, "odd length"),
        ({"order": "stripes"}, "stripe"),
        ({"measure": ["xi"]}, "correlation_length"),
        ({"model": "curie_weiss", "measure": "correlation"}, "needs distances"),
        ({"model": "ising_1d", "size": 10**6, "measure": "correlation"}, "65,536"),
        ({"precision": {"correlation_length": 0.1}}, "not measured"),
        ({"precision": {"correlation": 0.1}, "measure": "correlation"}, "many values"),
        ({"algorithm": "wolff", "J2": [0, -0.2]}, "wolff"),
    ],
)
def test_refusals_name_their_cause(settings, message):
    with pytest.raises(InputError, match=message):
        uqsweep.simulate(**{"model": "ising_2d", "size": 4, "beta": 0.4} | settings)


def test_a_pinned_spin_does_not_swamp_the_errors():
    """The others are an open chain, whose bonds are independent."""
    chain = np.eye(8, k=1) + np.eye(8, k=-1)
    found = uqsweep.simulate("ising", graph=chain, fields=[1e9, *[0] * 7], beta=0.5).squeeze()
    truth = 7 / 8 * (0.5 / np.cosh(0.5)) ** 2
    assert abs(found["specific_heat"] - truth) < 4 * found["specific_heat_err"] < 0.2 * truth
