"""Lists with decimal commas: [0,42, 0,44] is valid TOML and valid Python, for four whole numbers."""

import re
from collections.abc import Sequence
from typing import Any

from uqsweep.errors import InputError

# Keys whose lists hold no decimals, or are no axis.
_NO_DECIMALS = re.compile(r"(size|aspect|\bvectors|\bsites|\bbonds\.\w+)$")


def check_spacing(toml: str) -> None:
    """In a file, the spaces tell. `toml` is without its strings and comments."""
    for key, body in re.findall(r"\b(\w++)\s*=\s*\[([-+\d,\s]++)\]", toml):
        items = [item.strip() for item in re.split(r",\s", body.strip().rstrip(","))]
        if key in ("size", "aspect") or not all(re.fullmatch(r"[-+]?\d+(,\d+)?", item) for item in items):
            continue
        numbers = [int(number) for item in items for number in item.split(",")]
        neighbours = len(numbers) == 2 and 0 < numbers[1] - numbers[0] <= 2  # such as [0,1] and [-1,1]
        if len(numbers) > len(items) and not neighbours:
            raise _ambiguous([item.replace(",", ".") for item in items], numbers, key)


def check_numbers(numbers: Sequence[Any], key: str) -> None:
    """Whatever the spaces: taken in pairs, they are decimals in order, of which two share a whole part."""
    if len(numbers) % 2 or _NO_DECIMALS.search(key) or not all(type(each) is int for each in numbers):
        return
    wholes, fractions = numbers[::2], numbers[1::2]
    if len(set(wholes)) < len(wholes) and min(fractions) >= 0 and max(map(abs, numbers)) < 10**17:
        decimals = [float(f"{whole}.{fraction}") for whole, fraction in zip(wholes, fractions, strict=True)]
        if sorted(set(decimals)) in (decimals, decimals[::-1]):
            raise _ambiguous(decimals, numbers, key)


def _ambiguous(decimals: Sequence[str | float], numbers: Sequence[int], key: str) -> InputError:
    return InputError(
        "this list is ambiguous, as its commas may be decimal commas. "
        f"Write [{', '.join(map(str, decimals))}] for decimals, or {sorted(set(numbers))} for whole numbers",
        key,
    )
