"""Tell which languages a file is written in."""

from __future__ import annotations

import functools
import json
import re
from dataclasses import dataclass

from reviewagent.scanning import installed
from reviewagent.text import wide_encoding

PYTHON = "python"
# Semgrep's analyzers for any text.
TEXT_ANALYZERS = frozenset({"generic", "aliengrep", "regex"})

PATH_FILE_IMPORT = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n])import[ \t]")
_PYTHON_SUFFIXES = (".py", ".pyw", ".pyi", ".wsgi")
_PYTHON_SHEBANG = re.compile(rb"#![^\r\n]*(?:[/ ](?:python|pypy)[\d.]*[dtw]?|\b(?:uv|pipx) run)(?:\s|\Z)")


@dataclass(frozen=True)
class _Language:
    name: str
    spellings: tuple[str, ...]
    suffixes: tuple[str, ...]
    interpreters: tuple[str, ...]


@functools.cache
def _semgrep_languages() -> list[_Language]:
    table = installed.package_folder("semgrep") / "semgrep_interfaces" / "lang.json"
    try:
        entries = json.loads(table.read_bytes())
    except (OSError, ValueError):
        raise installed.missing(f"semgrep's table of languages cannot be read ({table})") from None
    return [
        _Language(entry["id"], tuple(entry["keys"]), tuple(entry["exts"]), tuple(entry.get("shebangs", ())))
        for entry in entries
    ]


def language_named(spelling: str) -> str | None:
    """The one name of a language that rules may spell in several ways."""
    for language in _semgrep_languages():
        if spelling.lower() in language.spellings:
            return PYTHON if language.name.startswith(PYTHON) else language.name
    return None


def is_path_file(path: str) -> bool:
    """Python runs the import lines of a .pth file at start-up."""
    return path.lower().endswith(".pth")


def is_python(path: str, content: bytes) -> bool:
    if is_path_file(path):
        return PATH_FILE_IMPORT.search(content) is not None
    return path.lower().endswith(_PYTHON_SUFFIXES) or _PYTHON_SHEBANG.match(content) is not None


def is_written_in(name: str, path: str, content: bytes) -> bool:
    if name == PYTHON:
        return is_python(path, content)
    if name in TEXT_ANALYZERS:
        return b"\0" not in content[:8000] or wide_encoding(content) is not None
    language = next(language for language in _semgrep_languages() if language.name == name)
    if path.endswith(language.suffixes):
        return True
    shebang = re.match(rb"#!([^\r\n]*)", content)
    words = re.split(r"[/\s]", shebang[1].decode("latin-1")) if shebang else []
    return any(word in language.interpreters for word in words)
