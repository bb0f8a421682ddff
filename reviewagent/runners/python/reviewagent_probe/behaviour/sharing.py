"""Which lists, dicts and sets a call leaves in two hands, as when it no longer makes a copy."""

from __future__ import annotations

from itertools import islice
from typing import Any, Iterator

from ..channel import request
from .encode import attributes_of

_MUTABLE = {id(kind) for kind in (list, dict, set, bytearray)}
_MOST_PARTS = 30


def shared(values: dict[str, Any]) -> list[str]:
    """A claim for each, such as `result is items`. A private attribute is not named, since its name may change."""
    found: list[str] = []
    first: dict[int, tuple[str, str | None]] = {}
    for name, value in values.items():
        for path, part in _containers(name, value):
            owner, earlier = first.setdefault(id(part), (name, path))
            if owner != name and path and earlier:
                found.append(f"{path} is {earlier}")
            elif owner != name and (path or earlier):
                found.append(f"{path or earlier} is held by {owner if path else name}")
    return found


def _containers(name: str, value: Any) -> Iterator[tuple[str | None, Any]]:
    if id(type(value)) in _MUTABLE:
        yield name, value
    elif type(value) is tuple:
        items = enumerate(value[:_MOST_PARTS])
        yield from ((f"{name}[{at}]", item) for at, item in items if id(type(item)) in _MUTABLE)
    for key, item in islice(attributes_of(value).items(), _MOST_PARTS):
        if id(type(item)) in _MUTABLE and key not in request["behaviour"]["hidden"]:
            yield None if str(key).startswith("_") else f"{name}.{key}", item
