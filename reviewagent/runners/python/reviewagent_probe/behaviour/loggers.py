"""The levels and handlers that a call leaves loggers with. They are noted and taken back."""

from __future__ import annotations

import logging
from typing import Any, Callable


def _shown(level: int, handlers: list[logging.Handler]) -> str:
    # A library adds a null handler on import, which may come sooner or later.
    names = sorted(type(each).__name__ for each in handlers if not isinstance(each, logging.NullHandler))
    return f"{logging.getLevelName(level)} with {', '.join(names) or 'no handler'}"


class Loggers:
    def __init__(self) -> None:
        self._before: dict[logging.Logger, tuple[int, list[logging.Handler]]] = {}
        for name in ("setLevel", "addHandler", "removeHandler"):
            setattr(logging.Logger, name, self._watched(getattr(logging.Logger, name)))

    def _watched(self, method: Callable[..., None]) -> Callable[..., None]:
        def watched(logger: logging.Logger, *given: Any, **named: Any) -> None:
            self._before.setdefault(logger, (logger.level, logger.handlers[:]))
            method(logger, *given, **named)

        return watched

    def begin(self) -> None:
        self._before.clear()

    def end(self) -> dict[str, str]:
        facts = {}
        for logger, (level, handlers) in list(self._before.items()):
            if (now := _shown(logger.level, logger.handlers)) != _shown(level, handlers):
                facts[f"<logger {logger.name}>"] = now
                logger.setLevel(level)
                logger.handlers[:] = handlers
        return facts
