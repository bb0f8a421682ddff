"""Put a test's objects back as they were, which is far quicker than a new fork for each call that changes them."""

from __future__ import annotations

import collections
from typing import Any

from .describe import in_slots
from .encode import attributes_of
from .tracing import is_project_class

_MOST_PARTS = 1500
_MAPPINGS = (dict, collections.defaultdict, collections.OrderedDict, collections.Counter)


class Saved:
    """The built-in containers within some objects, and the attributes of the project's own."""

    def __init__(self) -> None:
        self._seen: dict[int, object] = {}
        self._copies: list[tuple[Any, Any]] = []
        self._slots: list[tuple[Any, str, Any]] = []

    def add(self, root: Any) -> Any:
        waiting = [root]
        while waiting and len(self._seen) <= _MOST_PARTS:
            value = waiting.pop()
            kind = type(value)
            if kind in (str, bytes, int, float, bool) or id(value) in self._seen:
                continue
            self._seen[id(value)] = value
            if kind in _MAPPINGS:
                self._copies.append((value, dict(value)))
                waiting += value.values()
            elif kind in (list, set, collections.deque, tuple):
                self._copies += [(value, list(value))] * (kind is not tuple)
                waiting += value
            elif is_project_class(kind):
                held = {name: part for name, part in in_slots(value).items() if name[-2:] != "__"}
                self._slots += ((value, name, part) for name, part in held.items())
                waiting += (attributes_of(value), *held.values())
        return root

    def add_variable(self, module: Any, name: str) -> None:
        if name in getattr(module, "__dict__", ()):
            self._slots.append((module, name, self.add(vars(module)[name])))

    def restore(self) -> int:
        """How many were put back. None are if there were too many to save."""
        if len(self._seen) > _MOST_PARTS:
            return 0
        try:
            for value, content in self._copies:
                value.clear()
                (value.update if hasattr(value, "update") else value.extend)(content)
            for holder, name, part in self._slots:
                object.__setattr__(holder, name, part)
        except Exception:  # a key's own `__hash__` may fail by now
            return 0
        return len(self._copies)
