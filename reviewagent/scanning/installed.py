"""Find the scanners that were installed with us, without importing them or searching PATH."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
from pathlib import Path

from reviewagent.errors import UnavailableError


def missing(what: str) -> UnavailableError:
    return UnavailableError("scanner-missing", f"{what}. Reinstall reviewagent with its dependencies.")


def package_folder(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    if spec is None or not spec.submodule_search_locations:
        raise missing(f"{name} is not installed")
    return Path(spec.submodule_search_locations[0])


def version(name: str) -> str:
    try:
        # The metadata folder's name holds the version, and is far cheaper to read than its contents.
        match list(package_folder(name).parent.glob(f"{name}-*.dist-info")):
            case [metadata]:
                return metadata.stem.removeprefix(f"{name}-")
        return importlib.metadata.version(name)
    except (UnavailableError, importlib.metadata.PackageNotFoundError):
        return "missing"


def semgrep_core() -> Path:
    program = package_folder("semgrep") / "bin" / "semgrep-core"
    if not os.access(program, os.X_OK):
        raise missing(f"semgrep's engine is missing or not executable ({program})")
    return program
