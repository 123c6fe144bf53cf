"""The building blocks of a study's settings, which accept values as people type them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from uqsweep.errors import InputError, unknown
from uqsweep.studies.axes import LARGEST, parse_axis


class Settings(BaseModel):
    """A table of a workflow or profile. An unknown key is refused, with the nearest known one."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, Mapping) else ():
            if key not in cls.model_fields:
                raise InputError(unknown("key", key, cls.model_fields))
        return table


@contextmanager
def blaming(key: str, context: str = "") -> Iterator[None]:
    """Put a refusal from a lower layer under the setting that caused it."""
    try:
        yield
    except InputError as error:
        raise InputError(context + error.reason, ".".join(filter(None, [key, error.key]))) from error


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() and value <= LARGEST else value


def _folded(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Number = Annotated[float, Field(strict=True)]
Whole = Annotated[int, Field(strict=True, ge=0), BeforeValidator(_whole)]  # 1e4 counts
Count = Annotated[Whole, Field(ge=1)]
Axis = Annotated[tuple[float, ...], BeforeValidator(lambda typed: parse_axis(typed).tolist())]
AnyCase = BeforeValidator(_folded)  # as in Annotated[Literal["wolff"], AnyCase]
