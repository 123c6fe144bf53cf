"""The order parameter that a study is asked for, and the one that each point used."""

from typing import Annotated

from pydantic import AfterValidator

from uqsweep.errors import InputError, unknown
from uqsweep.models.orders import ORDERS
from uqsweep.studies.base import Variable
from uqsweep.studies.settings import AnyCase

ORDER = Variable(
    "order", "the pattern whose strength is O, or the overlap, for O = |q|", "int8", meanings=ORDERS
)


def _known(name: str) -> str:
    if name not in ORDERS:
        raise InputError(unknown("order", name, ORDERS))
    return name


OrderSetting = Annotated[str, AnyCase, AfterValidator(_known)]
