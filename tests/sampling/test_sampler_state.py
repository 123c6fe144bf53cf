"""What the samplers measure, remember and refuse."""

import json
import math
import os
import platform
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import trajectories
from hypothesis import example, given, settings
from hypothesis import strategies as st
from llvmlite.binding import get_host_cpu_features
from trajectories import KERNELS, advance, fingerprints, graph_fingerprints, ising, sample

from uqsweep.errors import InputError
from uqsweep.models.orders import NEEL, UNIFORM, pattern_of
from uqsweep.sampling.kernels.curie_weiss import PlainChain
from uqsweep.sampling.kernels.layout import lay_out
from uqsweep.sampling.kernels.sampler import make_sampler
from uqsweep.sampling.kernels.samples import Samples, Snapshots

lattices = st.one_of(
    *(st.tuples(st.just(dimension), st.integers(2, top)) for dimension, top in ((1, 300), (2, 70), (3, 19)))
)


@pytest.mark.parametrize("algorithm", ["metropolis", "wolff"])
@settings(derandomize=True, deadline=None, max_examples=120)
@given(lattices, st.integers(1, 140), st.sampled_from([0.2, 0.6, -0.3]), st.sampled_from([0, 0.001]))
@example((3, 16), 64, -1000, 0)  # every bond is unlike, so the bytes that count them are at their fullest
def test_measurements_are_those_of_the_spins(algorithm, lattice, replicas, K, B):
    dimension, size = lattice
    if algorithm == "wolff":
        K, replicas = abs(K) if B or size % 2 else K, min(replicas, 5)
    sampler = make_sampler(ising(dimension, size, K, B), replicas, algorithm)
    state = sampler.start(np.random.SeedSequence(size))
    M, bonds, _ = advance(sampler, state, 3)
    spins, axes = sampler.spins(state), tuple(range(1, dimension + 1))
    assert spins.shape == (replicas, *[size] * dimension)
    assert (M[-1] == spins.sum(axes)).all()
    assert (bonds[-1] == sum((spins * np.roll(spins, 1, axis)).sum(axes) for axis in axes)).all()
    assert sum(array.nbytes for array in state.values()) <= sampler.memory


@pytest.mark.parametrize("algorithm", ["metropolis", "wolff"])
@settings(derandomize=True, deadline=None, max_examples=80)
@given(lattices, st.one_of(st.integers(1, 8), st.integers(9, 64)), st.sampled_from([0.3, -0.3]))
@example((2, 8), 64, -0.3)
@example((1, 3002), 1, -0.3)
def test_neel_sums_and_snapshots_are_those_of_the_spins(algorithm, lattice, replicas, K):
    dimension, size = lattice
    system = ising(dimension, size, abs(K) if size % 2 else K, 0.001 * (K > 0))
    order = UNIFORM if size % 2 else NEEL
    sampler = make_sampler(system, replicas, algorithm, order=order)
    watched, unwatched = (sampler.start(np.random.SeedSequence(size)) for _ in range(2))
    samples = Samples.empty(system, 4, replicas, order)
    snapshots = Snapshots(np.array([0, 2, 3]), np.full((3, system.n_spins), 2**64 - 1, np.uint64))
    sampler.advance(watched, samples, snapshots)
    for sweep, words in zip(snapshots.after, snapshots.words, strict=True):
        advance(sampler, unwatched, 2 if sweep == 2 else 1)
        spins = sampler.spins(unwatched).reshape(replicas, -1)
        assert (words == (np.uint64(1) << np.arange(replicas, dtype=np.uint64)) @ (spins > 0)).all()
        if order == NEEL:
            sublattices, amplitudes = pattern_of(system.lattice, order)
            assert (samples.order[sweep] == amplitudes[:, sublattices] @ spins.T).all()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.one_of(
        *(
            st.tuples(st.just(d), st.integers(*L))
            for d, L in ((1, (999, 5000)), (2, (40, 150)), (3, (14, 33)))
        )
    ),
    st.integers(1, 7),
)
def test_few_replicas_are_cut_into_more_tiles_that_join_up(lattice, replicas):
    dimension, size = lattice
    system = ising(dimension, size, 0.2, 0)
    sampler, axes = make_sampler(system, replicas, "metropolis"), tuple(range(1, dimension + 1))
    assert replicas > 4 or (sampler.tiling.width > 64 and sampler.version == 2)
    given = np.random.default_rng(size).random((replicas, system.n_spins)) < 0.5
    state = sampler.start(np.random.SeedSequence(size), given)
    assert ((sampler.spins(state) > 0).reshape(given.shape) == given).all()
    M, bonds, _ = advance(sampler, state, 2)
    spins = sampler.spins(state)
    assert (M[-1] == spins.sum(axes)).all()
    assert (bonds[-1] == sum((spins * np.roll(spins, 1, axis)).sum(axes) for axis in axes)).all()
    strides = lay_out(sampler.tiling, UNIFORM).layout.offsets[0, :dimension]
    for (axis, stride), way in product(enumerate(strides, 1), (-1, 1)):
        neighbours = sampler.spins(state | {"spins": np.roll(state["spins"], way * stride, 1)})
        assert (neighbours == np.roll(spins, way, axis)).all()


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("replicas", [1, 67])
def test_splitting_and_copying_a_run_changes_no_bit(name, replicas):
    system, algorithm = KERNELS[name]
    sampler = make_sampler(system, replicas, algorithm)
    whole, split = (sampler.start(np.random.SeedSequence(9)) for _ in range(2))
    M, bonds, flips = advance(sampler, whole, 100)
    pieces = []
    for sweeps in 1, 0, 40, 23, 2, 34:
        split = {key: array.copy() for key, array in split.items()}
        pieces.append(advance(make_sampler(system, replicas, algorithm), split, sweeps))
    assert (np.concatenate([piece[0] for piece in pieces]) == M).all()
    assert (np.concatenate([piece[1] for piece in pieces]) == bonds).all()
    assert sum(piece[2] for piece in pieces) == flips
    assert all((whole[key] == split[key]).all() for key in whole)


def test_a_sampler_whose_trajectories_change_needs_a_new_version():
    assert fingerprints() == {
        "metropolis 0 0.01": "1:a585d92ba252",
        "metropolis 1 0.0": "1:0e09c272b907",
        "metropolis 2 0.0": "1:1855608f88aa",
        "metropolis 2 0.002": "1:685a52d820b7",
        "metropolis 3 -0.003": "1:4c8e16046665",
        "wolff 2 0.002": "1:d793f7afa808",
    }
    assert graph_fingerprints() == {
        "further couplings": "1:05f0a10ac3ac",
        "real weights": "1:68e1f8fdf727",
        "defects": "1:f81fa48709fb",
        "spreads": "1:86e2026a30d7",
    }


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not get_host_cpu_features().get("avx2"), reason="needs AVX2"
)
def test_trajectories_are_the_same_with_avx2_alone():
    restricted = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+bmi2,+popcnt,+fma"}
    output = subprocess.check_output([sys.executable, trajectories.__file__], env=os.environ | restricted)
    assert json.loads(output) == fingerprints() | graph_fingerprints()


@pytest.mark.parametrize("system", [ising(2, 32, 0.44, 0), ising(2, 32, 0.1, 0.05), ising(3, 8, 0.15, 0)])
def test_a_wolff_sweep_flips_about_n_spins(system):
    flips = sample(system, "wolff", sweeps=50, replicas=16, burn_in=make_sampler(system, 1, "wolff").warm_up)[
        2
    ]
    assert flips / (50 * 16 * system.n_spins) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    ("system", "replicas", "algorithm", "reason"),
    [
        (ising(2, 8, 0.4, 0), 8, "wolf", "did you mean 'wolff'"),
        (ising(0, 8, 0.4, 0), 8, "wolff", "needs an Ising lattice"),
        (ising(2, 8, -0.4, 0.1), 8, "wolff", "J < 0 in a field"),
        (ising(2, 9, -0.4, 0), 8, "wolff", "J < 0 at an odd size"),
        (ising(2, 1, 0.4, 0), 8, "metropolis", "at least 2"),
        (ising(2, 10**6, 0.4, 0), 8, "metropolis", "limit of 268,435,456"),
        (ising(2, 16384, 0.4, 0), 1024, "metropolis", "limit of 16 GiB"),
        (ising(2, 8, 0.4, 0), 0, "metropolis", "from 1 to 65,536"),
        (ising(2, 8, 0.4, math.nan), 8, "metropolis", "below 1e100"),
    ],
)
def test_refusals(system, replicas, algorithm, reason):
    with pytest.raises(InputError, match=reason):
        make_sampler(system, replicas, algorithm)


@pytest.mark.parametrize("M", [3, 12, -12])
def test_the_plain_chain_refuses_an_impossible_start(M):
    with pytest.raises(ValueError, match="not a magnetization of 10 spins"):
        PlainChain(ising(0, 10, 1, 0)).start_from(np.array([0, M]), np.random.SeedSequence(0))
