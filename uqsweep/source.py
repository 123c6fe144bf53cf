"""Digests of the installed source, since installs from different commits share a version."""

from functools import cache
from hashlib import sha256
from pathlib import Path


@cache
def digest(*packages: str) -> str:
    """Of these subpackages, or of everything."""
    root = Path(__file__).parent
    files = (file for package in packages or ["."] for file in sorted((root / package).rglob("*.py")))
    return sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]
