"""The search for the temperatures of parallel tempering."""

import numpy as np
import pytest
from small_models import model, random_graph

from uqsweep.errors import InputError
from uqsweep.models.lattice import Lattice
from uqsweep.sampling import ladders
from uqsweep.sampling.kernels.exchanges import exchanges_of
from uqsweep.sampling.kernels.samples import Samples
from uqsweep.sampling.kernels.tempering import make_tempering
from uqsweep.sampling.ladders import LadderSearch, check_ladder, expected_rungs

SQUARE = model(Lattice("square", 12), 1.0)
LINES = [
    (SQUARE, (0.0, 0.4401234567, 1e20)),
    (model(Lattice("square", 6), 1.0, J2=-0.45), (5.0,)),
    (model(Lattice("complete", 100), 1.0), (0.5, 2.0)),
    (model(Lattice("cubic", 6), 1.0, flipped=0.5), (0.9, 1.0)),
    (model(Lattice("square", 8), 1.0, 0.1, vacancies=0.3, h_spread=0.5), (5.0,)),
    (model(random_graph(30, 0.3, real=True), 1.0), (2.0, 50.0)),
]


def ladder_of(energy, betas):
    return LadderSearch(energy, betas, "uniform", 0).advance(None, 1)["betas"]


@pytest.mark.parametrize(("energy", "betas"), LINES)
def test_every_pair_swaps_and_every_lane_goes_round(energy, betas):
    ladder = ladder_of(energy, betas)
    assert set(betas) <= set(ladder.tolist())
    assert (np.diff(ladder) > 0).all()
    assert 1 / 3 < len(ladder) / expected_rungs(energy, betas) < 3

    disorder = energy.realizations(0, range(64)) if energy.is_disordered else None
    sampler = make_tempering(energy, ladder, ladder == betas[0], "uniform", disorder)
    state = sampler.start_at_random(np.random.SeedSequence(1))
    sampler.advance(state, Samples.empty(energy, 1500, 64))
    rates = state["swaps"][:-1] / (1500 * 64)
    assert rates.min() > 0.2
    assert np.median(rates) < 0.7
    assert state["round_trips"].min() > 0


def test_a_hot_line_needs_no_more_rungs():
    assert ladder_of(SQUARE, (0.0,)).tolist() == [0.0]
    assert ladder_of(SQUARE, (0.1,)).tolist() == [0.1]
    assert ladder_of(model(Lattice("square", 4), 1.0, J=0.0), (0.0, 9.0)).tolist() == [0.0, 9.0]


def test_the_hottest_rung_melts_order_and_frozen_sectors():
    assert 0.25 < ladder_of(model(Lattice("square", 24), 1.0), (1.0,))[0] < 0.42
    assert ladder_of(model(Lattice("triangular", 12), 1.0, J=-1.0), (5.0,))[0] < 1


def test_the_ladder_does_not_depend_on_the_unit_of_energy():
    tiny = ladder_of(model(Lattice("square", 12), 1.0, J=2.0**-300), (2.0**300,))
    np.testing.assert_allclose(tiny * 2.0**-300, ladder_of(SQUARE, (1.0,)), rtol=0.1)


def test_too_long_a_ladder_is_refused(monkeypatch):
    with pytest.raises(InputError, match="past its limit of 400"):
        check_ladder(model(Lattice("square", 8192), 1.0), (0.3, 1.0))
    with pytest.raises(InputError, match="at most 400 temperatures"):
        check_ladder(SQUARE, np.linspace(0, 1, 401))
    check_ladder(model(Lattice("square", 8192), 1.0), (0.2,))
    monkeypatch.setattr(ladders, "MAX_RUNGS", 3)
    with pytest.raises(InputError, match="past its limit of 3"):
        ladder_of(SQUARE, (1.0,))


@pytest.mark.parametrize(
    "lattice",
    [
        Lattice("chain", 2),
        Lattice("square", 4, ("free", "periodic")),
        Lattice("triangular", 2),
        Lattice("fcc", 2),
    ],
)
def test_an_exchange_is_free_just_where_its_ends_have_as_many_up_neighbours(lattice):
    energy = model(lattice, 1.0, 0.7, -1.0)
    (ends, couplings, _), rng = energy.network(), np.random.default_rng(0)
    assert len(exchanges_of(energy))
    for first, second in exchanges_of(energy):
        spins = np.append(rng.choice([-1, 1], lattice.n_spins), -1)
        spins[second[0]] = -spins[first[0]]
        before = spins[ends].prod(axis=1) @ couplings
        spins[[first[0], second[0]]] *= -1
        is_free = spins[ends].prod(axis=1) @ couplings == before
        assert is_free == (spins[first[1:]].sum() == spins[second[1:]].sum())
