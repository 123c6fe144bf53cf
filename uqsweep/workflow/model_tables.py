"""The models that a study's table names, before the study itself is made."""

from collections.abc import Callable, Mapping
from typing import Any

from uqsweep.errors import InputError, unknown
from uqsweep.models.cells import BUILT_IN
from uqsweep.studies.model_table import LATTICE_KEYS
from uqsweep.studies.sides import Side
from uqsweep.workflow.documents import at

ROLES = ("baseline", "alternative")
SITE_KEYS = (*LATTICE_KEYS, "graph", "fields")  # those that say what a model's sites and bonds are


def map_models(study: Mapping[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """A study's table with each model, a name or a table, changed. Faults of form are left to validation."""

    def changed(table: Any, keys: tuple[str, ...], *above: str) -> Any:
        if not isinstance(table, Mapping):
            return table
        result = dict(table)
        for key in keys:
            if key in table:
                with at(*above, key):
                    result[key] = change(table[key])
        return result

    result = changed(study, ("model",))
    if isinstance(pairs := study.get("pairs"), Mapping):
        result["pairs"] = {name: changed(pair, ROLES, "pairs", name) for name, pair in pairs.items()}
    return result


def with_model_table(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A Python call's keywords, with those that describe the model, such as `lattice`, in its table."""
    rest = {key: value for key, value in keywords.items() if key not in SITE_KEYS}
    if not (given := {key: keywords[key] for key in SITE_KEYS if keywords.get(key) is not None}):
        return rest
    table = rest["model"] if isinstance(rest["model"], Mapping) else {"model": rest["model"]}
    for key in sorted(given.keys() & table.keys()):
        raise InputError("is given twice: as a keyword, and in the model's table", key)
    return rest | {"model": {**table, **given}}


def models_in(study: Mapping[str, Any]) -> list[Side]:
    found: list[Side] = []
    map_models(study, lambda typed: found.append(Side.model_validate(typed)))
    return found


def with_cells(study: Mapping[str, Any], cells: Mapping[str, Any]) -> dict[str, Any]:
    """With the workflow's unit cells in place of their names, so that a stored study holds its own."""

    def with_cell(model: Any) -> Any:
        name = model.get("lattice") if isinstance(model, Mapping) else None
        if not isinstance(name, str) or name.strip().lower() in BUILT_IN:
            return model
        if name not in cells:
            raise InputError(unknown("lattice", name, [*cells, *BUILT_IN]), "lattice")
        return {**model, "lattice": cells[name]}

    return map_models(study, with_cell)
