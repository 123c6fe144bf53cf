"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches

# What physicists write for a setting, which no likeness of spelling would find.
SYMBOLS = {"t": "temperature", "temp": "temperature", "β": "beta", "l": "size", "n": "size", "field": "h"}
SYMBOLS |= {"open": "free", "j1": "J"}


class InputError(ValueError):
    """Bad input, refused before any work. `key` names the setting at fault, where there is one."""

    def __init__(self, reason: str, key: str = "") -> None:
        super().__init__(f"{key}: {reason}" if key else reason)
        self.reason = reason
        self.key = key


class RunError(RuntimeError):
    """A run could not go on. What it had stored stays, and the next run resumes."""


class ConvergenceWarning(UserWarning):
    """Some points did not converge, so their errors can't be trusted."""


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """The reason to refuse `name`."""
    return f"unknown {what} {name!r}; {suggestion(name, known)}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """The known name that is nearest to `name`, or else all of them."""
    names = list(known)
    by_lower = {each.lower(): each for each in names}
    meant = SYMBOLS.get(name.lower(), "")
    if nearest := get_close_matches(meant if meant in names else name.lower(), by_lower, n=1):
        return f"did you mean {by_lower[nearest[0]]!r}?"
    return f"choose from {', '.join(names)}"
