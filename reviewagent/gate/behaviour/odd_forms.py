"""Objects that stand for a usual value but are of another class, for code that asks what it has been given."""

from __future__ import annotations

import math
from collections.abc import Iterator

from reviewagent.gate.behaviour.usage import type_of
from reviewagent.gate.behaviour.values import Value, call_of, made, plain

# It can be neither copied nor pickled.
LOCK = made("threading", "Lock")


def subclass(base: Value) -> Value:
    return Value("code", ("type('Sub', (", ",), {})"), (base,))


def with_attribute(name: str) -> Value:
    return made("types", "SimpleNamespace").with_keyword(name, plain(True))


def wrapped(function: Value) -> Value:
    return made("functools", "update_wrapper", Value("source", "(lambda *given, **named: None)"), function)


def marked(function: Value, name: str) -> Value:
    """As a decorator leaves it."""
    return Value("after", None, (wrapped(function), Value("assign", None, (function,), (name,))))


def _of_subclass(value: Value, base: str) -> Value:
    return call_of(subclass(Value("source", base)), value)


def _enum_member(value: Value) -> Value:
    text = ("", "('Choice', {'A': ", f"}}, type={type(value.data).__name__}).A")
    return Value("code", text, (Value("ref", ("enum", "Enum")), value))


def of_class(value: Value, kind: Value) -> Iterator[Value]:
    """Most classes can be made from such a value, from nothing, or with the attributes of a related object."""
    if value.kind == "live":
        yield Value("recast", None, (kind, value))
    if kind.data[0] != "builtins" and (kind.data[1].islower() or kind.data[1].isupper()):
        yield call_of(Value("item", 0, (kind,)), value)  # by its name, it may be a tuple of classes
    yield call_of(kind, value)
    yield call_of(kind)


def other_paths(value: Value) -> Iterator[Value]:
    """The same file, named from the root and from the current folder."""
    kind = value.data[1] if value.kind == "live" else type_of(value)
    for name in ("abspath", "relpath") if kind in ("str", "file") or kind.endswith("Path") else ():
        path = made("os.path", name, value)
        yield made("pathlib", "Path", path) if kind.endswith("Path") else path


def odd_forms(value: Value) -> Iterator[Value]:
    kind = type(value.data) if value.kind == "plain" else None
    if kind is str:
        yield from (_enum_member(value), _of_subclass(value, "str"), made("pathlib", "PurePath", value))
        yield made("re", "compile", value)
    elif kind in (int, float):
        yield from (plain(True), plain(math.nan), made("decimal", "Decimal", value), _enum_member(value))
    elif kind is bytes:
        yield from (made("builtins", name, value) for name in ("bytearray", "memoryview"))
    elif value.kind == "dict":
        yield from (made("types", "MappingProxyType", value), made("collections", "OrderedDict", value))
    elif value.kind in ("list", "tuple", "set"):
        if value.kind != "set":
            fields = plain([f"field_{at}" for at in range(len(value.children))])
            row = made("collections", "namedtuple", plain("Row"), fields)
            yield call_of(row, *value.children)
        # Other objects may hash by their address, and so come in an order of each tree's own.
        if all(item.kind == "plain" and item.data is not None for item in value.children):
            yield made("builtins", "frozenset", value)
        yield _of_subclass(value, value.kind)
    elif value.kind in ("ref", "code") or (
        value.kind == "live" and value.data[1] in ("function", "method", "Mock")
    ):
        yield from (made("functools", "partial", value), wrapped(value))
    if kind is not type(None):
        yield from (plain([value]), plain(([value],)))
