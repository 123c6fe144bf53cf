"""Keeping points of different order parameters apart: each order has figures of its own."""

from collections.abc import Iterable, Iterator

import numpy as np
from xarray import Dataset

from uqsweep.analysis.blocks import blocks
from uqsweep.analysis.subsets import is_of_the_order, meanings, only
from uqsweep.models.orders import OVERLAP

TITLES = {"neel": "Néel", "three_sublattice": "three-sublattice"}


def orders_in(data: Dataset) -> list[str]:
    """Those that the finished points used. A store from before there was a choice has none."""
    if "order" not in data:
        return []
    alone = only(data, ["order"])
    codes = {code for block in blocks(alone) for code in np.unique(data["order"].isel(block).values).tolist()}
    return [word for code, word in meanings(data["order"]).items() if code in codes]


def by_order(
    data: Dataset, parts: Iterable[Dataset], name: str
) -> Iterator[tuple[list[str], str, list[Dataset]]]:
    """For each order of these loaded parts of a study: words for a file's name, the order, and the points.

    The variable `name` is NaN at those of another order, so no line leads to them.
    """
    parts = list(parts)
    used = list(dict.fromkeys(order for part in parts for order in orders_in(part)))
    if not (used and is_of_the_order(data, name)):
        yield [], "", parts
        return
    for order in used:
        words = [f"order={order}"] if used[1:] else []
        yield words, order, [_only_of(order, part, name) for part in parts]


def title_words(order: str) -> list[str]:
    return ["overlap" if order == OVERLAP else f"{TITLES.get(order, order)} order"] if order else []


def _only_of(order: str, part: Dataset, name: str) -> Dataset:
    if name not in part or "order" not in part:
        return part
    codes = [code for code, word in meanings(part["order"]).items() if word == order]
    return part.assign({name: part[name].where(part["order"].isin(codes))})
