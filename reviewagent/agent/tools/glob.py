"""The Glob tool."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from reviewagent.agent.tools.arguments import Arguments
from reviewagent.agent.tools.files import Files
from reviewagent.agent.tools.results import ToolError

GLOB_LIMIT = 1000
_MOST_ALTERNATIVES = 32
_SKIPPED_FOLDERS = (".git", ".venv", ".tox", ".nox")
# What gives away a virtual environment of any other name.
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def glob(files: Files, arguments: Arguments) -> str:
    pattern = arguments.text("pattern")
    folder = files.relative(arguments.text("path", ""))
    found = sorted({path for form in _alternatives(pattern) for path in _search(files, folder, form)})
    if not found:
        return "No files matched."
    rest = [f"[{len(found) - GLOB_LIMIT} more files]"] if len(found) > GLOB_LIMIT else []
    return "\n".join([*found[:GLOB_LIMIT], *rest])


def _alternatives(pattern: str) -> list[str]:
    """Spell out `*.{py,toml}`."""
    pending, spelled = [pattern], list[str]()
    while pending:
        if braces := _BRACES.search(form := pending.pop()):
            pending += [form[: braces.start()] + part + form[braces.end() :] for part in braces[1].split(",")]
        else:
            spelled.append(form)
        if len(spelled) > _MOST_ALTERNATIVES:
            raise ToolError(ValueError, "the pattern has too many alternatives.")
    return spelled


def _search(files: Files, folder: str, pattern: str) -> list[str]:
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    if not parts:
        return []
    # Searching starts below the plain folder names, so a folder that is asked for is never skipped.
    asked = folder = "/" if pattern.startswith("/") else folder
    while len(parts) > 1 and not re.search(r"[*?[]", parts[0]):
        folder = posixpath.join(folder, parts.pop(0))
    folder = files.relative(folder)
    listed = files.find(asked, folder, _find_expression(parts))
    environments = tuple(
        f"{parent}/"
        for parent, name in map(posixpath.split, listed)
        if name in _ENVIRONMENT_MARKS and parent and posixpath.basename(parent) not in parts
    )
    return [
        files.relative(posixpath.join(folder, path))
        for path in listed
        if not path.startswith(environments)
        and posixpath.basename(path) != "conda-meta"
        and _matches(parts, path.split("/"))
    ]


def _find_expression(parts: Sequence[str]) -> list[str]:
    expression = ["-mindepth", "1", *([] if "**" in parts else ["-maxdepth", str(len(parts))])]
    for name in _SKIPPED_FOLDERS:
        if name not in parts:
            expression += ["-name", name, "-prune", "-o"]
    for name in _ENVIRONMENT_MARKS:
        expression += ["-name", name, "-print0", "-o"]
    # Only a first sieve, and only where `find` and fnmatch read the pattern alike.
    if re.fullmatch(r"[\w.*-]+", parts[-1], re.ASCII):
        expression += ["-name", parts[-1]]
    link_to_file = ["-type", "l", "-exec", "test", "-f", "{}", ";"]
    return [*expression, "(", "-type", "f", "-o", *link_to_file, ")", "-print0"]


def _matches(parts: Sequence[str], names: Sequence[str]) -> bool:
    reached = {0}
    for part in parts:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and fnmatchcase(names[at], part)}
        if not reached:
            return False
    return len(names) in reached
