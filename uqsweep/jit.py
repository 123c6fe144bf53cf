"""How every kernel is compiled."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with Numba: cached on disk, free of the GIL, and with strict IEEE arithmetic."""
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy")
    try:
        return cast(F, compile_(function))
    except RuntimeError:  # neither the install nor the home directory is writable
        numba.config.CACHE_DIR = _private_cache()  # type: ignore[attr-defined]
        return cast(F, compile_(function))


def _private_cache() -> str:
    """A directory that only this user can write, since cached code is run as it is found."""
    path = Path(tempfile.gettempdir(), f"uqsweep-cache-{os.getuid()}")
    path.mkdir(mode=0o700, exist_ok=True)
    info = path.lstat()
    return str(path) if info.st_uid == os.getuid() and not info.st_mode & 0o077 else tempfile.mkdtemp()
