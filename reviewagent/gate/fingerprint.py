"""The version of the gate, as evidence is bound to it."""

from __future__ import annotations

import hashlib
from functools import cache
from pathlib import Path


@cache
def gate_fingerprint() -> str:
    """A digest of our own checking code, so that an upgrade voids what the old code concluded."""
    package, total = Path(__file__).parents[1], hashlib.sha256()
    for name in ("gate", "project", "sandbox", "scanning"):
        for file in sorted((package / name).rglob("*.py")):
            total.update(file.read_bytes())
    return total.hexdigest()
