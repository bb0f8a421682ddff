"""The text and numbers that a module's or a class's values hold, however they were put together."""

from __future__ import annotations

import math
import re
import sys
from typing import Any, Iterator

_MOST_VALUES, _DEEPEST = 1500, 4
_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}


def constants(modules: list[str], names: list[str]) -> dict[str, list[Any]]:
    spaces = [vars(sys.modules[name]) for name in modules if name in sys.modules]
    classes = [value for space in spaces for value in list(space.values()) if issubclass(type(value), type)]
    spaces += [vars(kind) for kind in classes if kind.__module__ in modules]
    found = {}
    for name in names:
        parts = (part for space in spaces if name in space for part in parts_of(space[name], _DEEPEST))
        found[name] = list(dict.fromkeys(part for part, _ in zip(parts, range(_MOST_VALUES))))
    return found


def parts_of(value: Any, depth: int) -> Iterator[Any]:
    kind = type(value)
    # Tables often hold `pattern.match`.
    holder = value.__self__ if kind.__name__.startswith("builtin_") else value
    if type(holder) is re.Pattern:
        flags = "".join(letter for letter, flag in _FLAGS.items() if holder.flags & flag)
        yield from (f"(?{flags})" * bool(flags) + text for text in parts_of(holder.pattern, 0))
    elif kind in (str, bytes):
        yield (value if kind is str else value.decode("latin-1"))[:3000]
    elif kind in (int, float) and abs(value) < 1e300 and not math.isnan(value):
        yield value
    elif depth and issubclass(kind, (list, tuple, set, frozenset, dict)):
        items = list(dict.items(value)) if issubclass(kind, dict) else list(value)
        for item in sorted(items, key=repr) if issubclass(kind, (set, frozenset)) else items:
            yield from parts_of(item, depth - 1)
