import numpy as np
import pytest

import uqsweep
from uqsweep.models.hamiltonian import Hamiltonian, Parameters
from uqsweep.models.lattice import Lattice


@pytest.mark.parametrize(("model", "size"), [("ising_2d", 16), ("ising_3d", 6), ("curie_weiss", 200)])
@pytest.mark.parametrize("h", [0, 0.01])
def test_single_flips_stay_in_their_well_and_the_samplers_do_not(model, size, h):
    point = {"size": size, "beta": 2, "h": h, "sweeps": 50, "start": "down", "replicas": 3}
    assert (uqsweep.trajectory(model, **point).magnetization < -0.8).all()
    assert (uqsweep.trajectory(model, **point, algorithm="metropolis").magnetization > 0.8).any()


@pytest.mark.parametrize("algorithm", [None, "wolff"])
def test_the_series_ends_at_the_spins_and_averages_to_the_exact_energy(algorithm):
    point = {"size": 5, "beta": 0.3, "h": 0.2, "J": 0.9}
    run = uqsweep.trajectory("ising_2d", **point, sweeps=2000, replicas=32, algorithm=algorithm)
    spins = run.spins.values
    bonds = sum((spins * np.roll(spins, 1, axis)).mean((1, 2)) for axis in (1, 2))
    np.testing.assert_allclose(run.energy[-1], -0.9 * bonds - 0.2 * spins.mean((1, 2)))
    means = run.energy[100:].mean("sweep")
    assert abs(means.mean() - uqsweep.exact("ising_2d", **point).energy) < 4 * means.std() / 32**0.5


def test_a_given_start_is_used_and_records_can_be_thinned():
    stripes = np.tile(np.repeat([1, -1], 4), (8, 1))
    frozen = uqsweep.trajectory("ising_2d", size=8, beta=50, sweeps=5, start=stripes, replicas=2)
    assert (frozen.spins == stripes).all()
    whole, thinned = (uqsweep.trajectory("ising_1d", size=50, beta=1, sweeps=60, every=n) for n in (1, 20))
    assert thinned.identical(whole.sel(sweep=[20, 40, 60]))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"start": "upp"}, "did you mean 'up'"),
        ({"start": np.zeros((8, 8))}, "spins ±1"),
        ({"start": [[1, 1], [1]]}, "spins ±1"),
        ({"algorithm": ""}, "algorithm"),
        ({"every": 7}, "does not divide"),
        ({"sweeps": 1e12}, "limit of 4 GiB"),
        ({"beta": -1}, "negative"),
        ({"beta": "hot"}, "beta"),
    ],
)
def test_refusals(change, reason):
    with pytest.raises(uqsweep.InputError, match=reason):
        uqsweep.trajectory("ising_2d", **{"size": 8, "beta": 1, "sweeps": 10} | change)


def test_the_series_of_any_model_ends_at_its_spins():
    point = {"beta": 0.3, "h": 0.2, "J": -1.0, "J2": 0.4, "anisotropy": 0.5}
    model = {"lattice": "honeycomb", "boundary": ["free", "antiperiodic"], "aspect": [1, 2], "size": 3}
    run = uqsweep.trajectory("ising", **model, **point, sweeps=6, every=2, replicas=3)
    assert run.spins.sizes == {"replica": 3, "site": 2, "x": 3, "y": 6}
    lattice = Lattice("honeycomb", 3, ("free", "antiperiodic"), (1, 2))
    ends, couplings, fields = Hamiltonian.at(lattice, Parameters.of(point | {"beta": 1})).network()
    spins, last = run.spins.values.reshape(3, -1), run.sel(sweep=6)
    np.testing.assert_allclose(last.energy, -(spins[:, ends].prod(-1) @ couplings + spins @ fields) / 36)
    np.testing.assert_allclose(last.order_parameter, abs(run.spins.sum(["x", "y"]).diff("site")[:, 0]) / 36)
    with pytest.raises(uqsweep.InputError, match="unknown keyword 'J2'"):
        uqsweep.trajectory("curie_weiss", size=4, beta=1, sweeps=1, J2=1)
    with pytest.raises(uqsweep.InputError, match=r"^J2: should be a valid number"):
        uqsweep.trajectory("ising_2d", size=4, beta=1, sweeps=1, J2=[0, 1])
    with pytest.raises(uqsweep.InputError, match=r"^J2: .*finite"):
        uqsweep.trajectory("ising_2d", size=4, beta=1, sweeps=1, J2=np.nan)
