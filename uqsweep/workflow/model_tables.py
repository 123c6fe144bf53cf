"""The models that a study's table names, before the study itself is made."""

from collections.abc import Callable, Mapping
from typing import Any

from uqsweep.errors import InputError, unknown
from uqsweep.models.cells import BUILT_IN
from uqsweep.studies.sides import Side
from uqsweep.workflow.documents import at

ROLES = ("baseline", "alternative")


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
