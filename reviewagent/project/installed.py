"""What is installed in an environment, and which of it is a copy of the project itself."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import json
import os
import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from pathlib import Path

from reviewagent.frozen import frozen
from reviewagent.project.interpreter import Interpreter
from reviewagent.syntax import parse_python

_SOURCE_ROOTS = ("src", "lib", "python")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_NEVER_SHIPPED = {
    "tests",
    "test",
    "docs",
    "examples",
    "conftest.py",
    "setup.py",
    "__pycache__",
    "__init__.py",
}


@frozen
class InstalledCopy:
    """A package or module that imports find at `location`, though its source is the tree's `path`."""

    location: Path
    path: str


def versions(interpreter: Interpreter) -> dict[str, str]:
    """Each distribution's version, by its normalised name."""
    found = {}
    for site in reversed(interpreter.site_packages):
        for entry in os.listdir(site):
            if match := re.fullmatch(r"([^-]+)(?:-([^-]+).*)?\.(?:dist|egg)-(?:info|link)", entry):
                found[normalised(match[1])] = match[2] or "0"
    return found


def addresses(interpreter: Interpreter) -> set[str]:
    """Where packages were installed from, if not from an index, also as `address@revision`."""
    found = set()
    for origin in (
        path for site in interpreter.site_packages for path in site.glob("*.dist-info/direct_url.json")
    ):
        with contextlib.suppress(OSError, ValueError, KeyError):
            record = json.loads(origin.read_bytes())
            revisions = (record.get("vcs_info", {}).get(name) for name in ("requested_revision", "commit_id"))
            found |= {record["url"], *(f"{record['url']}@{revision}" for revision in revisions if revision)}
    return found


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def stamps(interpreter: Interpreter) -> Iterator[object]:
    """Changes when anything is installed, edited or removed, and not when Python merely writes bytecode."""
    yield str(interpreter.executable), stamp(interpreter.executable)
    for site in interpreter.site_packages:
        total, pending = hashlib.sha256(), [str(site)]
        while pending:
            with contextlib.suppress(OSError), os.scandir(pending.pop()) as listing:
                for entry in sorted(listing, key=lambda entry: entry.name):
                    if not entry.is_dir(follow_symlinks=False):
                        total.update(os.fsencode(f"{entry.path} {stamp(entry)}"))
                    elif entry.name != "__pycache__":
                        total.update(os.fsencode(entry.path))
                        pending.append(entry.path)
        yield total.hexdigest()


def stamp(path: Path | os.DirEntry[str]) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def linked_packages(interpreter: Interpreter) -> list[Path]:
    """The packages and modules that editable installs point to."""
    found: list[Path] = []
    for site in interpreter.site_packages:
        for link in sorted(site.glob("*.pth")):
            for line in link.read_text(errors="replace").splitlines():
                if line.startswith("/") and (folder := Path(line.strip())).is_dir():
                    found += [child for child in sorted(folder.iterdir()) if _is_importable(child)]
        for finder in sorted([*site.glob("__editable__*_finder.py"), *site.glob("_editable_impl_*.py")]):
            with contextlib.suppress(SyntaxError):
                for node in ast.walk(parse_python(finder.read_bytes())):
                    if (
                        isinstance(node, ast.Constant)
                        and isinstance(node.value, str)
                        and node.value[:1] == "/"
                    ):
                        target = Path(node.value.removesuffix("/__init__.py"))
                        found += [p for p in (target, Path(f"{target}.py")) if p.name and _is_importable(p)]
    return list(dict.fromkeys(found))


def _is_importable(path: Path) -> bool:
    if path.name in _NEVER_SHIPPED or not path.stem.isidentifier():
        return False
    if path.is_dir():
        return any(path.glob("*.py")) or any(path.glob("*/__init__.py"))
    return path.suffix in (".py", ".so", ".egg-info") and path.exists()


def installed_copies(
    interpreter: Interpreter, linked: list[Path], entries: Mapping[str, object]
) -> list[InstalledCopy]:
    """Find the project in a non-editable install, or in an editable one that points at another checkout."""
    sources = sorted(path for path in entries if path.endswith(".py"))
    markers = tuple(f"/{name}" for name in _PROJECT_FILES)
    projects = {"", *(posixpath.dirname(path) for path in entries if path.endswith(markers))}
    roots = {posixpath.join(project, sub).rstrip("/") for project in projects for sub in ("", *_SOURCE_ROOTS)}
    tops: dict[str, list[str]] = {}
    for root in sorted(roots, key=len):
        prefix = f"{root}/" if root else ""
        inside = sources[bisect_left(sources, prefix) : bisect_left(sources, f"{prefix}\U0010ffff")]
        for name in {path[len(prefix) :].partition("/")[0] for path in inside}:
            tops.setdefault(name, []).append(prefix + name)
    local = _locally_built(interpreter)
    named = [site / name for site in interpreter.site_packages for name in {*tops, *local} - _NEVER_SHIPPED]
    copies = []
    for location in sorted(path for path in {*named, *linked} if path.exists()):
        choices = tops.get(location.name, [])
        if location.is_dir():
            if not choices and (location.name in local or location in linked):
                # Installed under another name, or from an unusual folder.
                choices = [posixpath.dirname(path) for path in sources if path.endswith("/__init__.py")]
            copies += _same_packages(location, choices, entries)
        elif choices and (
            location.name in local or location in linked or _is_namesake(location, choices, entries)
        ):
            copies.append(InstalledCopy(location, choices[0]))
    return copies


def _is_namesake(module: Path, choices: list[str], entries: Mapping[str, object]) -> bool:
    """A single module beside a project file, or in its source folder, is that project's own."""
    folder = posixpath.dirname(choices[0])
    homes = {folder, posixpath.dirname(folder)}
    return any(posixpath.join(home, name) in entries for home in homes for name in _PROJECT_FILES)


def _same_packages(location: Path, choices: list[str], entries: Mapping[str, object]) -> list[InstalledCopy]:
    if choices and not (location / "__init__.py").exists() and not any(location.glob("*.py")):
        # A namespace package is shared with other distributions, so match its members one by one.
        members = (child for child in sorted(location.iterdir()) if child.is_dir())
        return [c for m in members for c in _same_packages(m, [f"{p}/{m.name}" for p in choices], entries)]
    modules = [path.relative_to(location).as_posix() for path in location.rglob("*.py")] if choices else []
    shared = {choice: sum(f"{choice}/{module}" in entries for module in modules) for choice in choices}
    best = max(choices, key=lambda path: (shared[path], path.endswith(location.name)), default=None)
    if not best or shared[best] * 2 < len(modules) or not modules:
        return []
    if posixpath.basename(best) != location.name and (shared[best] < 2 or shared[best] < 0.8 * len(modules)):
        return []
    return [InstalledCopy(location, best)]


def _locally_built(interpreter: Interpreter) -> set[str]:
    """The top-level names of what was installed from a folder or a file on this machine."""
    names: set[str] = set()
    for site in interpreter.site_packages:
        for origin in site.glob("*.dist-info/direct_url.json"):
            with contextlib.suppress(OSError):
                if '"file:' in origin.read_text():
                    rows = origin.with_name("RECORD").read_text().splitlines()
                    names.update(re.split("[/,]", row)[0] for row in rows)
    return {
        name
        for name in names
        if name.removesuffix(".py").isidentifier() and not name.startswith("__editable")
    }
