"""What the changed lines get to work on. It shows the gate which parts of a call matter to them."""

from __future__ import annotations

import re
import zlib
from typing import Any, Callable

from .constants import parts_of

_MOST_NOTED, _MOST_ITEMS, _MOST_WORDS, _LONGEST_WORD = 1200, 6, 16, 60
_MOST_VALUES, _LONGEST_VALUE = 12, 300
_TEXTS, _COLLECTIONS = ("str", "bytes"), ("list", "tuple", "set", "frozenset", "dict")
_SIMPLE = (*_TEXTS, "int", "float", "bool")
# By id, since a class may have its own idea of equality.
_BUILT_IN = {
    id(kind): kind.__name__
    for kind in (str, bytes, list, tuple, set, frozenset, dict, int, float, bool, re.Pattern)
}
_shapes: dict[tuple[int, str, object], int] = {}


class Inputs:
    """A value's shape is its class, and roughly its size or sign. Shapes join the points, as negative numbers."""

    def __init__(self, seen: set[int]) -> None:
        self._seen, self._room = seen, _MOST_NOTED
        self._details: set[object] = set()
        self._values: dict[Any, None] = {}
        self._patterns: dict[str, None] = {}
        self._variables: dict[str, list[Any]] = {}

    def note_pattern(self, pattern: Any) -> Any:
        if type(pattern) in (str, bytes, re.Pattern) and len(self._patterns) < _MOST_ITEMS:
            self._patterns.update(dict.fromkeys(parts_of(pattern, 0)))
        return pattern

    def note_variable(self, label: str, value: Any) -> Any:
        name = _BUILT_IN.get(id(type(value)))
        own = self._variables.setdefault(label, [name])
        if len(own) <= _MOST_VALUES:
            is_flat = name in ("list", "tuple") and len(value) <= _MOST_VALUES
            is_plain = all(
                _BUILT_IN.get(id(type(each))) in _SIMPLE for each in (value if is_flat else [value])
            )
            own.append(value[:] if is_flat and is_plain else value if is_plain else None)
            own[0] = name if is_plain and name == own[0] else None
        return value

    def note(self, place: int, value: Any) -> Any:
        """No code of the value's own is run."""
        if not self._room:
            return value
        self._room -= 1
        kind = type(value)
        name, details = _BUILT_IN.get(id(kind)), self._details
        rough: object = None
        if name is None:
            name = type.__dict__["__name__"].__get__(value if issubclass(kind, type) else kind)
        elif name in _TEXTS:
            rough = min(len(value), 2)
            details.add(value if len(value) <= _LONGEST_WORD and name == "str" else len(value))
            if 0 < len(value) <= _LONGEST_VALUE:
                self._values[value if name == "str" else value.decode("latin-1")] = None
        elif name in _COLLECTIONS:
            rough = min(len(value), 3)
            details.add(len(value))
            if len(value) <= _MOST_ITEMS:
                details.update([item for item in value if type(item) is str])
        elif name == "Pattern":
            details.add(self.note_pattern(value).pattern)
        else:
            rough = (value > 0) - (value < 0)
            details.add(value if abs(value) < 1e9 else None)  # a larger one may be the time
            if name != "bool" and (abs(value) < 1e5 or (abs(value) < 1e19 and not value % 1000)):
                self._values[value] = None
        key = (place, name, rough)
        if key not in _shapes:
            _shapes[key] = -1 - zlib.crc32(repr(key).encode())
        self._seen.add(_shapes[key])
        return value

    def summary(self, source: str, as_text: Callable[[Any], str]) -> dict[str, Any]:
        """The texts that come from the call's `source`, and a digest. Other text may be random, so only its size counts."""
        source = source.lower()
        texts = [each for each in self._details if isinstance(each, str)]
        words = sorted({text.lower() for text in texts if text.lower() in source and text.strip()})
        rest = sorted({str(len(each) if isinstance(each, (str, bytes)) else each) for each in self._details})
        # Where the changed lines run again and again, the last turns count as much as the first.
        values = list(self._values)
        values[_MOST_VALUES // 2 : -_MOST_VALUES // 2] = []
        return {
            "words": words[:_MOST_WORDS],
            "values": values,
            "patterns": list(self._patterns),
            "passed_on": {
                label: [name, *map(as_text, own)] for label, (name, *own) in self._variables.items() if name
            },
            "digest": zlib.crc32(ascii((words, rest)).encode()),
        }
