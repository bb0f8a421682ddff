"""The parts of a call that can be varied, and simpler calls."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from reviewagent.gate.behaviour.values import COLLECTIONS, Call, Value, plain

_FIXED_KINDS = (
    *("attr", "get", "item", "it", "pair", "source", "code", "seen"),
    *("assign", "file", "supposed", "recast", "self"),
)
_MOST_ITEMS = 60


class Slot(NamedTuple):
    place: tuple[int, ...]
    value: Value
    # Of the parameter or entry that it is, or is inside.
    name: str
    is_argument: bool
    # The key of the signature that has the parameter.
    signature: str | None = None
    # Values with one role can take each other's place.
    role: object = None
    # It is what a dict holds for a text, and has that for its name.
    is_entry: bool = False

    @property
    def is_text(self) -> bool:
        return _is_text(self.value)

    @property
    def is_key(self) -> bool:
        return self.role == (self.name, 0)


class Variant(NamedTuple):
    value: Value
    is_unusual: bool = False


def slots(root: Value, wanted: Collection[object] = ()) -> list[Slot]:
    """Of a long collection, only the first items, the last, and those whose key or value is `wanted`."""
    if root.kind == "supposed" and root.data.usual is None:
        return []
    found, waiting = [], [Slot((), root, "", False, None, root.kind == "steps" and "<steps>")]
    while waiting:
        slot = waiting.pop()
        value = slot.value
        is_open = value.kind not in _FIXED_KINDS and (value.kind != "ref" or slot.role)
        if slot.is_argument or is_open or (len(slot.place) == 1 and value.declared_class):
            found.append(slot)
        first = len(value.children) - len(value.labels)
        for at in reversed(range(len(value.children))):
            place, child = (*slot.place, at), value.children[at]
            if at >= first:
                name = value.labels[at - first].removesuffix("=")
                waiting.append(
                    Slot(place, child, name, True, value.data if value.kind == "call" else None, name)
                )
            elif (
                at < (30 if value.kind in ("steps", "code") else 6)
                or at == first - 1
                or (wanted and at < _MOST_ITEMS and _holds_any(child, wanted))
            ):
                role = (
                    (slot.name, at)
                    if value.kind == "pair"
                    else slot.name
                    if value.kind in COLLECTIONS
                    else None
                )
                key = value.children[0] if value.kind == "pair" and at else None
                entry = key.data if key and _is_text(key) else None
                waiting.append(Slot(place, child, entry or slot.name, False, None, role, bool(entry)))
    return found


def _is_text(value: Value) -> bool:
    return value.kind == "plain" and type(value.data) is str


def _holds_any(item: Value, texts: Collection[object]) -> bool:
    return any(_is_text(part) and part.data in texts for part in (item, *item.children[:2]))


def value_at(root: Value, place: tuple[int, ...]) -> Value:
    return value_at(root.children[place[0]], place[1:]) if place else root


def _put(root: Value, place: tuple[int, ...], value: Value) -> Value:
    return root.with_child(place[0], _put(root.children[place[0]], place[1:], value)) if place else value


def varied(call: Call, slot: Slot, variant: Variant) -> Call:
    return call.with_open_part(_put(call.open_part, slot.place, variant.value), is_unusual=variant.is_unusual)


def with_texts(value: Value, edit: Callable[[str], str]) -> Value:
    if value.kind == "plain":
        if type(value.data) is bytes:
            return plain(edit(value.data.decode("latin-1")).encode("latin-1", "replace"))
        return plain(edit(value.data)) if type(value.data) is str else value
    return value._replace(children=tuple(with_texts(child, edit) for child in value.children))


def with_numbers(value: Value, number: int) -> Value:
    """In the objects that a call is given, but not as its own arguments."""

    def inside(part: Value, depth: int) -> Value:
        if part.kind == "plain":
            return (
                plain(type(part.data)(number))
                if type(part.data) in (int, float, complex) and depth > 1
                else part
            )
        return part._replace(children=tuple(inside(child, depth + 1) for child in part.children))

    return inside(value, 0)


def fewer_steps(value: Value) -> Iterator[Value]:
    yield value.children[0]
    for at in range(1, len(value.children)) if len(value.children) > 2 else ():
        yield value._replace(children=value.children[:at] + value.children[at + 1 :])


def simpler(call: Call, limits: list[float]) -> list[Call]:
    """The smallest first. `limits` are the code's own numbers, at which a difference may begin."""
    found = [replace(call, times=1), replace(call, variables=()), replace(call, fails_inside="")]
    for slot in slots(call.open_part):
        found += (varied(call, slot, Variant(value)) for value in _smaller(slot.value, limits))
    return sorted((each for each in found if each.size < call.size), key=lambda each: each.size)


def _smaller(value: Value, limits: list[float]) -> Iterator[Value]:
    data = value.data
    if value.kind in (*COLLECTIONS, "dict"):
        yield from (value._replace(children=items) for items in _shorter(value.children))
    elif value.kind == "steps":
        yield from (value._replace(children=steps) for steps in _shorter(value.children) if steps)
    elif value.kind == "after":
        yield from fewer_steps(value)
    elif value.kind in ("call", "live"):
        yield from (value.without_label(at) for at, label in enumerate(value.labels) if label.endswith("="))
    elif value.kind == "plain" and isinstance(data, str | bytes):
        yield from map(plain, _shorter(data))
        yield from [plain(data.decode("latin-1"))] if isinstance(data, bytes) else ()
    elif (
        value.kind == "plain"
        and type(data) in (int, float)
        and math.isfinite(min(abs(data), 1e308) if type(data) is int else data)
    ):
        near = (limit + step for limit in limits[:4] for step in (0, 1, -1))
        yield from (plain(type(data)(n)) for n in (0, 1, 2, -1, 10, data // 10, data // 10**6, *near))


def _shorter(items: Any) -> Iterator[Any]:
    yield items[:0]
    # Halving alone would take too many rounds.
    yield from (items[:size] for size in (4, 16, 64) if 4 * size < len(items))
    size = len(items) // 2
    while size and len(items) // size <= 20:
        yield from (items[:at] + items[at + size :] for at in range(0, len(items), size))
        size //= 2
