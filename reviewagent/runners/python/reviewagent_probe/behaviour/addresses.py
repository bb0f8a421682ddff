"""Most objects hash by their address, so the order of a set of them is a matter of chance."""

from __future__ import annotations

import gc
import random
from types import FunctionType, ModuleType
from typing import Any, Iterable

_MOST_PARTS = 500
_padding: list[bytes] = []


def shift(seed: int) -> None:
    """So that the objects made from now on get other addresses than with another seed."""
    chance = random.Random(seed)
    _padding.extend(bytes(size) for size in range(0, 512, 8) for _ in range(chance.randint(0, 160)))


def holds_set_of_objects(values: Iterable[Any]) -> bool:
    parts = list(values)
    for part, _ in zip(parts, range(_MOST_PARTS)):
        if type(part) in (set, frozenset) and sum(type(item) not in (str, bytes, int) for item in part) > 1:
            return True
        if not issubclass(type(part), (type, ModuleType, FunctionType)):
            parts += filter(gc.is_tracked, gc.get_referents(part)[:_MOST_PARTS])
    return False
