"""Write a value as a tree that says how to make it again: [kind, data, children, labels].

What cannot be made again is `live`: it can be used only while the test that holds it stands still.
"""

from __future__ import annotations

import cmath
import collections
import copy
import datetime
import enum
import inspect
import io
import os
import pathlib
import re
import sys
import tempfile
import time
import typing
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any, Callable, List, Sequence

from ..channel import request
from .tracing import is_project_class, project_path

Node = List[Any]
_MOST_NODES, _LONGEST_TEXT, _MOST_MEMBERS = 150, 5000, 30
_START, _MONTH = time.time(), 32 * 86400
_BY_TEXT = (
    "decimal.Decimal",
    "fractions.Fraction",
    "uuid.UUID",
    "pathlib.PurePosixPath",
    "pathlib.PosixPath",
)
_ITERATORS: tuple[type, ...] = (type(iter([])), type(iter(())), type(iter(range(0))), type(iter("a")))
_MAKERS: dict[type, Node] = {
    re.Pattern: ["ref", ["re", "compile"]],
    **{kind: ["ref", ["builtins", "iter"]] for kind in _ITERATORS},
    **{kind: ["ref", ["io", kind.__name__]] for kind in (io.StringIO, io.BytesIO)},
}
_DATE, _TIME = ("year", "month", "day"), ("hour", "minute", "second")
# By the key that a call's node has as its data.
signatures: dict[str, dict[str, Any]] = {}
# By the full name of an enumeration.
members: dict[str, list[str]] = {}
# By id, long text that the project gave the test. It may hold a time or a random number, so it is made again.
outputs: dict[int, object] = {}
_references: dict[int, tuple[object, Node | None]] = {}


class _Unwritable(Exception):
    pass


def is_test_file(filename: str) -> bool:
    return project_path(filename) in request["behaviour"]["test_files"]


def reference(value: Any) -> Node | None:
    """Of a class or function that can be imported without the tests."""
    if id(value) not in _references:
        name, found = getattr(value, "__qualname__", ""), None
        module = sys.modules.get(getattr(value, "__module__", None) or "")
        if module and name and not is_test_file(getattr(module, "__file__", None) or ""):
            target: Any = module
            for part in name.split("."):
                target = getattr(target, part, None)
            found = ["ref", [module.__name__, name]] if target is value else None
        _references[id(value)] = value, found
    return _references[id(value)][1]


def signature_of(function: Any) -> str:
    code: CodeType = function.__code__
    key = f"{code.co_filename}:{code.co_firstlineno}:{code.co_name}"
    if key not in signatures:
        signatures[key] = {}  # a default may be an instance of the very class
        defaults = defaults_of(function)
        signatures[key] = {
            "name": function.__qualname__.replace(".<locals>", ""),
            "path": project_path(code.co_filename),
            "line": code.co_firstlineno,
            "optional": {name: Encoder({}).encode(value, None) for name, value in defaults.items()},
            "rest": inspect.getargs(code).varargs,
            "keywords": bool(code.co_flags & inspect.CO_VARKEYWORDS),
        }
    return key


def defaults_of(function: Any) -> dict[str, Any]:
    code, values = function.__code__, function.__defaults__ or ()
    names = code.co_varnames[: code.co_argcount]
    return {**dict(zip(reversed(names), reversed(values))), **(function.__kwdefaults__ or {})}


def has_live(node: Node) -> bool:
    return node[0] == "live" or any(map(has_live, node[2] if len(node) > 2 else ()))


def is_address(number: int) -> bool:
    """An object's id lies near those of ours. A class and a small object are in different parts of the memory."""
    return number > 10**13 and any(abs(number - id(own)) < 2**34 for own in (is_address, Encoder))


class Encoder:
    """With `recipes`, by id, objects are made again where that seems possible. With None they stay live."""

    def __init__(self, recipes: dict[int, tuple[object, Node]] | None) -> None:
        self._recipes, self.is_exact = recipes, recipes is None
        self.nodes = 0

    def encode(self, value: Any, place: list[Any] | None) -> Node:
        """`place` leads to the value from the call's parameters."""
        try:
            return self._node(value, place, self.nodes + _MOST_NODES)
        except Exception:
            return self._live(value, place or [])

    def _node(self, value: Any, place: list[Any] | None, limit: int) -> Node:
        self.nodes += 1
        kind = type(value)
        if self.nodes > limit or (kind in (str, bytes) and len(value) > _LONGEST_TEXT):
            raise _Unwritable
        # Each run of a test has another temporary folder.
        is_temporary = isinstance(value, (str, pathlib.PurePath)) and str(value).startswith(_temporary())
        if id(value) in outputs or _is_near_now(value) or (kind is int and is_address(value)):
            known = (self._recipes or {}).get(id(value))
            if not known and place is None:
                raise _Unwritable
            return known[1] if known else self._live(value, place or [])
        if self._recipes is not None and (file := _file(value)):
            return file
        if kind is str and not is_temporary:
            return ["text", value]
        if value is None or kind in (bool, int, float, bytes) or (kind is complex and cmath.isfinite(value)):
            return ["plain", repr(value)]

        def inner(item: Any, *step: Any) -> Node:
            return self._node(item, [*place, *step] if place and step else None, limit)

        if kind in (list, tuple):
            return [kind.__name__, None, [inner(item, index) for index, item in enumerate(value)]]
        if kind is set:
            return ["set", None, sorted(map(inner, value), key=repr)]
        if kind is dict:
            steps = {key: [key] if type(key) in (str, int) else [] for key in value}
            return ["dict", None, [["pair", None, [inner(k), inner(v, *steps[k])]] for k, v in value.items()]]
        if isinstance(value, enum.Enum) and str(value.name).isidentifier() and (owner := reference(kind)):
            members[".".join(owner[1])] = list(kind.__members__)[:_MOST_MEMBERS]
            return ["ref", [owner[1][0], f"{owner[1][1]}.{value.name}"]]
        if value is datetime.timezone.utc:
            return ["ref", ["datetime", "timezone.utc"]]
        if isinstance(value, (type, FunctionType, BuiltinFunctionType)) and (found := reference(value)):
            return found
        if generic := _generic(value, inner):
            return generic
        if not is_temporary and (made := self._made(value, limit)):
            return made
        if place is None:
            raise _Unwritable
        return self._live(value, place)

    def _made(self, value: Any, limit: int) -> Node | None:
        if self._recipes and id(value) in self._recipes:
            return self._recipes[id(value)][1]
        key, arguments, maker = None, _standard_arguments(value), _MAKERS.get(type(value))
        if arguments is None and isinstance(value, tuple) and not hasattr(value, "n_fields"):
            # Its own constructor may take the items in any way.
            maker = ["ref", ["builtins", "tuple.__new__"]]
            arguments = None if attributes_of(value) else [("kind", type(value)), ("items", tuple(value))]
        elif arguments is None and self._recipes is not None:
            key, arguments = _constructor_arguments(value)
        maker = maker or reference(type(value))
        if arguments is None or not maker:
            return None
        before = self.nodes
        try:
            children = [self._node(item, None, limit) for _, item in arguments]
        except _Unwritable:
            self.nodes = min(self.nodes, before + 20)
            return None
        return ["call", key, [maker, *children], [label for label, _ in arguments]]

    def _live(self, value: Any, place: list[Any]) -> Node:
        return ["live", [place, type(value).__name__, settable(value, 8) if place else {}]]


def attributes_of(value: Any) -> dict[str, Any]:
    try:
        held = object.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):  # the latter where a class has copied another's namespace
        return {}
    return held if type(held) is dict else {}


def settable(value: Any, most: int) -> dict[str, Node]:
    """The public attributes that the changed code reads, since they can be varied."""
    own = attributes_of(value)
    options = request["behaviour"]
    # No caller of the old code sets an attribute that only the patch has.
    names = [name for name in options["attributes"] if name in own and name not in options["hidden"]][:most]
    nodes = {name: Encoder(None).encode(own[name], None) for name in names}
    return {name: node for name, node in nodes.items() if not has_live(node)}


def _generic(value: Any, encode: Callable[[Any], Node]) -> Node | None:
    """Such as `List[int]`."""
    if type(value).__module__ not in ("typing", "types") or not typing.get_args(value):
        return None
    origin = typing.get_origin(value)
    name = (
        "Union"
        if origin is typing.Union or type(value).__name__ == "UnionType"
        else getattr(value, "_name", None)
    )
    holder = ["ref", ["typing", name]] if name else reference(origin)
    parts = [
        ["plain", "..."] if part is ... else encode(None if part is type(None) else part)
        for part in typing.get_args(value)
    ]
    return holder and ["generic", None, [holder, ["tuple", None, parts]]]


def _file(value: Any) -> Node | None:
    """The path of a small file of the tests', as its content, which is what is worth varying."""
    is_path = isinstance(value, pathlib.Path)
    if not (is_path or (type(value) is str and "/" in value and len(value) < 300 and "\0" not in value)):
        return None
    path = os.path.abspath(value)
    if not (path.startswith(_temporary()) or project_path(path)) or not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        content = file.read(_LONGEST_TEXT + 1)
    name = os.path.basename(path)
    if not 0 < len(content) <= _LONGEST_TEXT or b"\0" in content or path.endswith("__init__.py"):
        return None
    # A temporary file's name is another in each run.
    stem, ending = os.path.splitext(name)
    is_random = stem.startswith("tmp") or re.fullmatch(r"(?=.*\d)[a-z0-9_]{8}", stem)
    name = f"file{ending}" if is_random else name
    node = [
        "file",
        name,
        [["text", content.decode()] if content.isascii() else ["plain", repr(content)]],
        ["content"],
    ]
    return ["call", None, [["ref", ["pathlib", "Path"]], node], ["value"]] if is_path else node


def _is_near_now(value: Any) -> bool:
    """It would be another in the next review, and so would all that the search makes of it."""
    if type(value) is datetime.datetime and abs(value.year - time.gmtime(_START)[0]) < 2:
        value = value.timestamp()
    return type(value) in (int, float) and _START - _MONTH < value < _START + _MONTH


def _temporary() -> str:
    return f"{tempfile.gettempdir()}/"


def _standard_arguments(value: Any) -> Sequence[tuple[str, Any]] | None:
    kind = type(value)
    if f"{kind.__module__.partition('.')[0]}.{kind.__name__}" in _BY_TEXT:
        return [("value", str(value))]
    if kind in (datetime.date, datetime.time, datetime.datetime):
        found = [(name, getattr(value, name)) for name in (*_DATE, *_TIME) if hasattr(value, name)]
        more = [(f"{name}=", getattr(value, name, None)) for name in ("microsecond", "tzinfo")]
        return [*found, *(pair for pair in more if pair[1])]
    if kind is datetime.timedelta:
        more = [("microseconds=", value.microseconds)] if value.microseconds else []
        return [("days=", value.days), ("seconds=", value.seconds), *more]
    if kind is datetime.timezone:
        return [("offset", value.utcoffset(None))]
    if kind in (collections.OrderedDict, collections.Counter):
        return [("items", dict(value))]
    if kind is frozenset:
        return [("items", set(value))]
    if kind is collections.deque:
        return [("items", list(value)), ("maxlen", value.maxlen)]
    if kind in _ITERATORS and value.__length_hint__() < _MOST_NODES:
        return [("items", list(copy.copy(value)))]
    if kind is bytearray:
        return [("data", bytes(value))]
    if kind in (range, slice):
        return [("start", value.start), ("stop", value.stop), ("step", value.step)]
    if kind in (io.StringIO, io.BytesIO) and not value.closed and not value.tell():
        return [("content", value.getvalue())]
    if kind is re.Pattern:
        return [("pattern", value.pattern), ("flags", int(value.flags))]
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return [(f"{name}=", item) for name, item in zip(kind._fields, value)]
    for base in (str, bytes):
        if isinstance(value, base) and not getattr(value, "__dict__", None):
            return [("value", base.__getitem__(value, slice(None)))]  # type: ignore[index]
    return None


def _constructor_arguments(value: Any) -> tuple[str | None, Sequence[tuple[str, Any]] | None]:
    """For a class of the project that keeps each argument under its name. The gate checks the result."""
    kind = type(value)
    if not is_project_class(kind):
        return None, None
    if isinstance(fields := getattr(kind, "model_fields", None), dict):
        return None, [(f"{name}=", getattr(value, name)) for name in fields]
    start: Any = kind.__init__
    if start is object.__init__:
        return None, None if getattr(value, "__dict__", None) else []
    if not isinstance(start, FunctionType) or start.__code__.co_flags & inspect.CO_VARARGS:
        return None, None
    code, defaults, found = start.__code__, defaults_of(start), []
    held = {*getattr(value, "__dict__", ()), *getattr(kind, "__slots__", ())}
    for name in code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]:
        mangled = sorted(each for each in held if each.endswith(f"__{name}"))
        own = next((own for own in (name, f"_{name}", *mangled) if own in held), None)
        if own and not (name in defaults and getattr(value, own) is defaults[name]):
            found.append((f"{name}=", getattr(value, own)))
        elif name not in defaults:
            return None, None
    return signature_of(start), found
