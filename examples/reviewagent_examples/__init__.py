"""The sample project of `reviewagent demo`, and two bad patches to it. Its flaws are deliberate."""

from pathlib import Path

_HERE = Path(__file__).parent


def project_files() -> dict[Path, bytes]:
    """Each file's contents, by its path in the project."""
    root = _HERE / "webhooks"
    files = (path.relative_to(root) for path in root.rglob("*") if path.is_file())
    # An installer compiles the project in place, and running its tests leaves a cache.
    return {
        path: (root / path).read_bytes()
        for path in files
        if {"__pycache__", ".pytest_cache"}.isdisjoint(path.parts)
    }


def read_patch(name: str) -> bytes:
    return (_HERE / "patches" / f"{name}.patch").read_bytes()
