"""Read a call's arguments as leniently as is safe: models send numbers as text, and text as numbers."""

from __future__ import annotations

import json
import math
from typing import Any

from reviewagent.agent.tools.results import ToolError


class Arguments:
    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def text(self, name: str, default: str | None = None) -> str:
        value = self._values.get(name)
        if value is not None:
            return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if default is not None:
            return default
        if name in self._values:
            # SGLang turns the word into JSON null in any letter case, so its spelling is lost.
            raise ToolError(ValueError, f"{name} is null. If you mean that word, include text around it.")
        raise ToolError(ValueError, f"{name} is required.")

    def file_path(self) -> str:
        if path := self.text("file_path", "") or self.text("path", ""):
            return path
        raise ToolError(ValueError, "file_path is required.")

    def number(self, name: str) -> float | None:
        if not (value := self.text(name, "").strip()):
            return None
        try:
            number = float(value)
        except ValueError:
            number = math.nan
        if not math.isfinite(number) or number < 0:
            raise ToolError(ValueError, f"{name} must be a positive number, not {value[:50]}.")
        return number

    def flag(self, name: str) -> bool:
        value = self.text(name, "").strip().lower()
        if value not in ("true", "1", "yes", "false", "0", "no", ""):
            raise ToolError(ValueError, f"{name} must be true or false, not {value[:50]}.")
        return value in ("true", "1", "yes")
