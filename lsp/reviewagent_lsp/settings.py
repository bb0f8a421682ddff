"""The editor's settings for this server."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

SECTION = "reviewagent"
_Option = tuple[str, str, Callable[[object], bool]]
_OPTIONS: dict[str, _Option] = {
    "diagnostics": ("diagnostics", "true or false", lambda value: isinstance(value, bool)),
    "debounceMs": ("debounce_ms", "0 to 60000", lambda value: type(value) is int and 0 <= value <= 60_000),
    "profile": ("profile", "a name or null", lambda value: value is None or isinstance(value, str)),
    "showDocuments": ("show_documents", "true or false", lambda value: isinstance(value, bool)),
}


@dataclass(frozen=True)
class Settings:
    diagnostics: bool = True
    debounce_ms: int = 300
    profile: str | None = None
    show_documents: bool = True


def read_settings(*layers: object) -> tuple[Settings, list[str]]:
    """Later layers win. A wrong value is left out, and named in the list of problems."""
    values: dict[str, Any] = {}
    problems = []
    for layer in layers:
        if not isinstance(layer, dict):
            continue
        if isinstance(layer.get(SECTION), dict):
            layer = layer[SECTION]
        for name, (attribute, expected, is_valid) in _OPTIONS.items():
            if name in layer and is_valid(layer[name]):
                values[attribute] = None if layer[name] == "" else layer[name]
            elif layer.get(name) is not None:
                problems.append(f"The setting {SECTION}.{name} must be {expected}, so it is ignored.")
    return Settings(**values), list(dict.fromkeys(problems))
