"""Which changes of a study's settings leave its stored results valid."""

from collections.abc import Collection
from typing import Any

from uqsweep.errors import InputError
from uqsweep.studies.base import Study
from uqsweep.workflow.definition import Definition
from uqsweep.workflow.grid import Grid


def refuse_another_study(name: str, old: Grid, definition: Definition) -> None:
    """Points of different models, observables or seeds never share a group, even where they don't meet."""
    for section in definition.sections:
        if type(section.study) is not type(old.study):
            raise refusal(name, "its kind or method changed")
        was, now = (
            [dim for dim in each.axes if dim not in each.further] for each in (old.sections[-1], section)
        )
        if was != now:
            raise refusal(name, f"its dimensions changed from ({', '.join(was)}) to ({', '.join(now)})")
        before, ignore = old.study, ("pair", *section.study.run_settings)
        if section.pair in old.by_pair:
            before, ignore = old.by_pair[section.pair], ignore[1:]
        if reason := invalidation(before, section.study, ignore):
            head, dot, rest = reason.partition(".")
            raise refusal(name, f"pairs.{section.pair}{dot}{rest}" if head == "pair" else reason)
    seeds, study = (
        {each.study.seed for each in old.sections if each.study.is_random},
        definition.sections[0].study,
    )
    if study.is_random and seeds - {study.seed}:  # the last definition may have had no use for its seed
        raise refusal(name, _difference("seed", min(seeds), study.seed))


def changed_settings(before: Study, after: Study) -> set[str]:
    old, new = _identity(before), _identity(after)
    return {key for key in old.keys() & new.keys() if old[key] != new[key]}


def invalidation(before: Study, after: Study, ignore: Collection[str] = ()) -> str:
    """A change that is no refinement, in words, if there is one."""
    for key in sorted(changed_settings(before, after).difference(ignore)):
        refines = after.refinements.get(key)
        if not (refines and refines(getattr(before, key), getattr(after, key))):
            return _difference(key, _identity(before)[key], _identity(after)[key])
    return ""


def refusal(name: str, reason: str) -> InputError:
    return InputError(
        f"{reason}, which would invalidate stored results. "
        f"Undo that, rename the study, or discard its results with --overwrite {name}",
        f"studies.{name}",
    )


def _identity(study: Study) -> dict[str, Any]:
    """The settings that a point's values depend on, besides its coordinates."""
    return study.model_dump(mode="json", exclude={"size"} if study.is_random else {"size", "seed"})


def _difference(key: str, old: Any, new: Any) -> str:
    if key == "model":  # a bare name stands for a table
        old, new = ({"model": each} if isinstance(each, str) else each for each in (old, new))
        if old["model"] != new["model"]:
            return f"model changed from {old['model']!r} to {new['model']!r}"
    if key.endswith(".graph"):
        was, now = (
            f"{each['n_spins']:,} spins and {each['n_bonds']:,} edges" if each else "none"
            for each in (old, new)
        )
        return f"{key} changed" + (
            " in its edges, weights or fields" if was == now else f" from {was} to {now}"
        )
    if isinstance(old, dict) and isinstance(new, dict):
        inner = next(inner for inner in old | new if old.get(inner) != new.get(inner))
        return _difference(f"{key}.{inner}", old.get(inner), new.get(inner))
    old, new = ("unset" if value is None else repr(value) for value in (old, new))
    return f"{key} changed from {old} to {new}"
