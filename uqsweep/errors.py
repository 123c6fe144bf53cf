"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input, refused before any work. `key` names the setting at fault, where there is one."""

    def __init__(self, reason: str, key: str = "") -> None:
        super().__init__(f"{key}: {reason}" if key else reason)
        self.reason = reason
        self.key = key


class RunError(RuntimeError):
    """A run could not go on. What it had stored stays, and the next run resumes."""


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """The reason to refuse `name`, with the nearest known name or else all of them."""
    names = list(known)
    by_lower = {each.lower(): each for each in names}
    if nearest := get_close_matches(name.lower(), by_lower, n=1):
        return f"unknown {what} {name!r}; did you mean {by_lower[nearest[0]]!r}?"
    return f"unknown {what} {name!r}; choose from {', '.join(names)}"
