"""Which ways a call takes through the changed functions, and how much work it is."""

from __future__ import annotations

import builtins
import sys
import threading
from types import FrameType
from typing import Any, Callable

from ..channel import in_tree
from .inputs import Inputs

# Work is counted, not timed, so that a busy machine gets the same results. A unit is about a microsecond.
CALL_COST, TURN_COST = 2.0, 1.0
# What the changed functions call: with each point that they pass, at each turn of a loop, and with each value at the change.
PASS, TURN, NOTE = "__reviewagent_pass__", "__reviewagent_turn__", "__reviewagent_note__"
PATTERN, VARIABLE = "__reviewagent_pattern__", "__reviewagent_variable__"
_paths: dict[str, str | None] = {}


def project_path(filename: str) -> str | None:
    if filename not in _paths:
        path = in_tree(filename)
        _paths[filename] = path if path and "site-packages/" not in path else None
    return _paths[filename]


def is_project_class(kind: type) -> bool:
    return bool(project_path(getattr(sys.modules.get(kind.__module__), "__file__", None) or ""))


class Tracer:
    """The newest one hears of the points and turns, also while it does not trace."""

    def __init__(self, on_limit: Callable[[], None]) -> None:
        self.cost, self.limit = 0.0, float("inf")
        self.on_limit = on_limit
        self.collect_in(set())
        setattr(builtins, TURN, self._on_turn)

    def collect_in(self, seen: set[int]) -> None:
        self.seen, self.inputs = seen, Inputs(seen)
        setattr(builtins, PASS, seen.add)
        setattr(builtins, NOTE, self.inputs.note)
        setattr(builtins, PATTERN, self.inputs.note_pattern)
        setattr(builtins, VARIABLE, self.inputs.note_variable)

    def start(self, on_call: Callable[[FrameType, str, Any], Any] | None = None) -> None:
        threading.settrace(on_call or self.on_call)
        sys.settrace(on_call or self.on_call)

    @staticmethod
    def stop() -> None:
        sys.settrace(None)
        threading.settrace(None)  # type: ignore[arg-type,unused-ignore]

    def on_call(self, frame: FrameType, _event: str = "", _argument: object = None) -> None:
        # How much an import does depends on the bytecode that is at hand.
        if frame.f_code.co_filename[:7] != "<frozen":
            self.cost += CALL_COST
            if self.cost > self.limit:
                self.on_limit()

    def _on_turn(self) -> None:
        self.cost += TURN_COST
        if self.cost > self.limit:
            self.on_limit()
