"""Stores that gain disorder, more samples or another seed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sweeps import assert_same_results, prepared

import uqsweep
from uqsweep import InputError
from uqsweep.store.format import DONE, IMPROVING, PENDING

CLEAN = {"kind": "exact", "model": "ising_2d", "size": 3, "beta": [0.2, 0.3]}


def workflow(**changes):
    return {"studies": {"s": CLEAN | changes}}


def run(store, **changes):
    return uqsweep.run(workflow(**changes), store, quiet=True)["s"].to_dataset().load()


def statuses(store, **changes):
    """By value of `flipped`, before any work."""
    prepared(workflow(**changes), store)
    return [set(part.values.flat) for _, part in uqsweep.open(store)["s"]["status"].groupby("flipped")]


@pytest.mark.parametrize("kind", [{}, {"kind": "simulate", "sweeps": 100}], ids=["exact", "simulate"])
def test_clean_points_are_never_computed_again(store, tmp_path, kind):
    before = run(store, **kind)
    named = kind | {"flipped": [0, 0.2], "samples": 8}
    assert statuses(store, **named) == [{DONE}, {PENDING}]
    after = run(store, **named)
    np.testing.assert_array_equal(after.energy.sel(flipped=0), before.energy)
    named["samples"] = 70
    assert statuses(store, **named) == [{DONE}, {IMPROVING}]
    assert np.unique(run(store, **named).samples_done).tolist() == [1, 70]
    run(tmp_path / "fresh", **named)
    assert_same_results(store, tmp_path / "fresh")


def test_listed_samples_grow_and_never_shrink(store, tmp_path):
    named = {"flipped": [0, 0.5], "measure": ["samples"]}
    run(store, **named, samples=4)
    for path in (store, tmp_path / "fresh"):
        run(path, **named, samples=6)
    assert_same_results(store, tmp_path / "fresh")
    with pytest.raises(InputError, match="samples changed from 6 to 5"):
        run(store, **named, samples=5)


def test_the_seed_of_an_exact_study_counts_once_it_has_disorder(store):
    run(store, seed=1)
    run(store, seed=2)
    run(store, seed=3, flipped=0.1, samples=4)
    with pytest.raises(InputError, match="seed changed from 3 to 4"):
        run(store, seed=4, flipped=0.1, samples=4)
    run(store, seed=4)
    with pytest.raises(InputError, match="seed changed from 3 to 4"):
        run(store, seed=4, flipped=0.2, samples=4)


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("stores/*.zip")), ids=lambda p: p.stem)
def test_in_released_formats_naming_disorder_makes_no_old_point_due(archive, store, tmp_path):
    for path in (store, tmp_path / "unnamed"):
        shutil.unpack_archive(archive, path)
    before = uqsweep.open(archive).load()
    table = json.loads(before.attrs["workflow"])
    prepared(table, tmp_path / "unnamed")
    table["studies"]["runs"]["flipped"] = [0, 0.1]
    prepared(table, store)
    after, unnamed = (uqsweep.open(path)["runs"].to_dataset() for path in (store, tmp_path / "unnamed"))
    np.testing.assert_array_equal(after.energy.sel(flipped=0), before["runs"]["energy"])
    np.testing.assert_array_equal(after.status.sel(flipped=0), unnamed.status)
