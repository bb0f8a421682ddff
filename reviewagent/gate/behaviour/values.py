"""Calls and their arguments as trees, which can be varied, run in the sandbox, shown, and written as tests."""

from __future__ import annotations

import ast
import keyword
import math
import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

from reviewagent.frozen import frozen
from reviewagent.syntax import parse_python

Style = Literal["run", "show", "test"]
COLLECTIONS = ("list", "tuple", "set")


class Value(NamedTuple):
    """By kind, `data` and `children` are:

    plain: the value. list, tuple, set: the items. dict: pairs, each of a key and a value.
    ref: (module, name). attr, item: the name or index, and the object. get: a property's attr.
    call: the key of its signature; what is called, and then the arguments, which have `labels`.
    after: an object, and calls on `it` or assignments. assign: a value for the attribute that is its label.
    self: the object that the outermost call is made on.
    file: a name, and the content. It stands for the path.
    generic: a type, and a tuple of its parameters. source: an expression of our own.
    annotation: one in a test's steps, as source.
    recast: a class, and a live object whose attributes one of that class is given.
    steps: a test's name, and its statements. code: pieces of the test's source, and the values between them.
    seen: a value that is looked at, and whether it is a step of the test's or only asserted something of.
    supposed: a `Supposed`; the value that is read instead, or the class of the error.
    live: (place, class name, attributes that can be set) of an object in a test; the attributes that are set.
    """

    kind: str
    data: Any = None
    children: tuple[Value, ...] = ()
    # A keyword's ends in "=".
    labels: tuple[str, ...] = ()

    def with_child(self, index: int, child: Value) -> Value:
        return self._replace(children=(*self.children[:index], child, *self.children[index + 1 :]))

    def on(self, receiver: Value) -> Value:
        """This call of a method, made on another object."""
        return self.with_child(0, self.children[0].with_child(0, receiver))

    def with_keyword(self, name: str, value: Value) -> Value:
        return self._replace(children=(*self.children, value), labels=(*self.labels, f"{name}="))

    def without_label(self, index: int) -> Value:
        at = index + len(self.children) - len(self.labels)
        children = self.children[:at] + self.children[at + 1 :]
        return self._replace(children=children, labels=self.labels[:index] + self.labels[index + 1 :])

    @property
    def arguments(self) -> list[tuple[str, Value]]:
        return list(zip(self.labels, self.children[len(self.children) - len(self.labels) :], strict=True))

    @property
    def is_only_a_look(self) -> bool:
        return self.data == ("", "") and self.children[0].kind == "seen" and not self.children[0].data

    @property
    def declared_class(self) -> str:
        """Its name, if this is a step that declares one."""
        is_likely = self.kind == "code" and self.data[0].startswith(("class ", "@"))
        found = re.match(r"(?:@.*\n)*class (\w+)", "".join(self.data)) if is_likely else None
        return found[1] if found else ""

    @property
    def has_live_part(self) -> bool:
        return any(part.kind == "live" for part in self.walk())

    def walk(self) -> list[Value]:
        found = [self]
        for value in found:
            found += value.children
        return found


class Supposed(NamedTuple):
    """A read of the changed code that gives something else than it would."""

    name: str
    # What it would give: a short literal, or the class in angle brackets. None if it raises instead.
    usual: str | None
    shown: str

    @property
    def is_condition(self) -> bool:
        return self.name[-1] == "?"


def plain(value: Any) -> Value:
    """Of a literal, or of built-in collections of literals."""
    if isinstance(value, Value):
        return value
    if isinstance(value, dict):
        return Value("dict", None, tuple(Value("pair", None, (plain(k), plain(v))) for k, v in value.items()))
    if isinstance(value, list | tuple | set):
        items = sorted(value, key=repr) if isinstance(value, set) else value
        return Value(type(value).__name__, None, tuple(map(plain, items)))
    return Value("plain", value)


def made(module: str, name: str, *arguments: Value) -> Value:
    return call_of(Value("ref", (module, name)), *arguments)


def call_of(callee: Value, *arguments: Value) -> Value:
    return Value("call", None, (callee, *arguments), ("value",) * len(arguments))


def from_record(node: list[Any]) -> Value:
    """The candidate's code could have written this, and parts of it end up in a test file: so names are checked."""
    kind, data = node[:2]
    children: list[Any] = node[2] if node[2:] else []
    labels: list[Any] = node[3] if node[3:] else []
    if kind == "text":
        return Value("plain", str(data))
    if kind == "plain":
        return Value("plain", float(data) if data in ("nan", "inf", "-inf") else literal(data))
    if kind == "live":
        options = tuple((_name(name), from_record(option)) for name, option in data[2].items())
        return Value("live", (tuple(data[0]), str(data[1]), options))
    if kind == "ref":
        data = tuple(".".join(map(_name, dotted.split("."))) for dotted in data)
    elif kind in ("attr", "item"):
        data = _name(data) if kind == "attr" else int(data)
    elif kind == "file":
        data = str(data)
    elif kind == "assign":
        labels = [_name(labels[0])]
    elif kind not in (*COLLECTIONS, "dict", "pair", "call", "get", "after", "it", "generic"):
        raise ValueError(kind)
    return Value(kind, data, tuple(map(from_record, children)), tuple(map(str, labels)))


def literal(text: str) -> Any:
    statement = parse_python(text.encode()).body[0]
    return ast.literal_eval(statement.value if isinstance(statement, ast.Expr) else statement)


def is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def _name(text: str) -> str:
    if not is_name(text):
        raise ValueError(text)
    return text


def source(value: Value, style: Style) -> str:
    kind, data = value.kind, value.data
    if kind == "plain":
        if isinstance(data, float) and not math.isfinite(data):
            return f"float('{data}')"
        return _repeated(data) if isinstance(data, str | bytes) and len(data) > 60 else repr(data)
    if kind == "ref":
        return f"_ref({data[0]!r}, {data[1]!r})" if style == "run" else str(data[1])
    if kind == "code" and not value.children:
        return str(data[0])
    parts = [source(child, style) for child in value.children]
    return _JOINERS[kind](value, parts, style)


@lru_cache(maxsize=256, typed=True)
def _repeated(text: Any) -> str:
    """A long run of one piece, as a product."""
    for start in (0, 1, 2, 3, len(text) // 2):
        for size in range(1, 25):
            piece = text[start : start + size]
            end = start + size * (count := max(40, len(text) // 2) // size + 1)
            if text.startswith(piece * count, start):
                while text.startswith(piece, end):
                    end += size
                while start >= size and text.startswith(piece, start - size):
                    start -= size
                run = f"{piece!r} * {(end - start) // size}"
                parts = [repr(text[:start])] * bool(start) + [run] + [repr(text[end:])] * (end < len(text))
                return f"({' + '.join(parts)})" if len(parts) > 1 else run
    return repr(text)


def argument_list(labels: tuple[str, ...], parts: list[str]) -> str:
    return ", ".join(
        part
        if label[-1:] != "="
        else label + part
        if is_name(label[:-1])
        else f"**{{{label[:-1]!r}: {part}}}"
        for label, part in zip(labels, parts, strict=True)
    )


def _live(value: Value, parts: list[str], style: Style) -> str:
    place, name, _ = value.data
    if style != "run":
        return f"<{name}{' with ' * bool(parts)}{argument_list(value.labels, parts)}>"
    found = f"_live({', '.join(map(repr, place))})"
    return f"_with({found}, {argument_list(value.labels, parts)})" if parts else found


def _after(_value: Value, parts: list[str], style: Style) -> str:
    if style == "show":
        return f"({parts[0]} after {', '.join(part.removeprefix('it.') for part in parts[1:])})"
    return f"_after({parts[0]}, {', '.join(f'lambda it: {part}' for part in parts[1:])})"


def _assign(value: Value, parts: list[str], style: Style) -> str:
    name = value.labels[0]
    return f"{name} = {parts[0]}" if style == "show" else f"setattr(it, {name!r}, {parts[0]})"


def _generic(value: Value, parts: list[str], _style: Style) -> str:
    is_bare = value.children[1].kind == "tuple" and value.children[1].children
    return f"{parts[0]}[{parts[1][1:-1].rstrip(',') if is_bare else parts[1]}]"


def _seen(value: Value, parts: list[str], style: Style) -> str:
    return f"_see({source(value.children[0], 'show')[:120]!r}, {parts[0]})" if style == "run" else parts[0]


def _list(_value: Value, parts: list[str], _style: Style) -> str:
    is_run = len(parts) > 12 and len(set(parts)) == 1 and parts[0][-1] not in ")]}"
    return f"[{parts[0]}] * {len(parts)}" if is_run else f"[{', '.join(parts)}]"


_JOINERS: dict[str, Callable[[Value, list[str], Style], str]] = {
    "list": _list,
    "tuple": lambda _, parts, __: f"({', '.join(parts)}{',' * (len(parts) == 1)})",
    "set": lambda _, parts, __: f"{{{', '.join(parts)}}}" if parts else "set()",
    "dict": lambda _, parts, __: f"{{{', '.join(parts)}}}",
    "pair": lambda _, parts, __: ": ".join(parts),
    "attr": lambda value, parts, _: f"{parts[0]}.{value.data}",
    "item": lambda value, parts, _: f"{parts[0]}[{value.data}]",
    "get": lambda _, parts, __: parts[0],
    "call": lambda value, parts, _: f"{parts[0]}({argument_list(value.labels, parts[1:])})",
    "it": lambda *_: "it",
    "self": lambda _, __, style: "<itself>" if style == "show" else "self",
    "source": lambda value, *_: str(value.data),
    "annotation": lambda value, *_: str(value.data),
    "live": _live,
    "steps": lambda _, parts, __: "\n".join(parts),
    "code": lambda value, parts, _: "".join(map(str.__add__, value.data, [*parts, ""])),
    "seen": _seen,
    "after": _after,
    "assign": _assign,
    "file": lambda value, parts, style: (
        f"{'file' if style == 'show' else '_file'}({value.data!r}, {parts[0]})"
    ),
    "generic": _generic,
    "recast": lambda _, parts, style: f"_recast({', '.join(parts)})" if style == "run" else f"<{parts[0]}>",
}


@frozen
class Call:
    root: Value
    variables: tuple[tuple[str, str], ...] = ()
    # The outcome is that of the last time.
    times: int = 1
    # An argument is of a kind that nothing in the project speaks for, so the code may never get such a one.
    is_unusual: bool = False
    # Its result and arguments are compared far into their parts, which is slow.
    in_full: bool = False
    supposed: Value | None = None
    # What is supposed has opened a way into the change, and now the arguments are varied again.
    keeps_supposed: bool = False
    # The outcome says what the changed code read.
    lists_reads: bool = False
    # If it gives a context manager whose block is to raise an error: how that is entered.
    fails_inside: str = ""
    # The outcome says what the changed lines gave to the functions that they call.
    notes_arguments: bool = False

    @property
    def looks_inside(self) -> bool:
        """A difference that it shows was not seen to reach a caller by itself."""
        return bool(self.supposed or self.notes_arguments)

    @property
    def open_part(self) -> Value:
        """What is varied."""
        return self.supposed if self.supposed and not self.keeps_supposed else self.root

    def with_open_part(self, value: Value, *, is_unusual: bool = False) -> Call:
        root, supposed = (self.root, value) if value.kind == "supposed" else (value, self.supposed)
        is_unusual = is_unusual or self.is_unusual
        how = (self.in_full, supposed, self.keeps_supposed, False, self.fails_inside, self.notes_arguments)
        return Call(root, self.variables, self.times, is_unusual, *how)

    def program(self, style: Style) -> tuple[list[tuple[str, str]], str]:
        """The objects that the call might change, each under a name, and the call itself."""
        given: list[tuple[str, str]] = []

        def named(label: str, value: Value) -> Value:
            if value.kind in ("plain", "ref", "source", "self"):
                return value
            name = label.removesuffix("=")
            if not is_name(name) or name in ("result", "it") or any(name == taken for taken, _ in given):
                name = f"argument_{len(given)}"
            given.append((name, source(value, style)))
            return Value("source", name)

        callee = self.root.children[0]
        if callee.kind == "attr":
            callee = callee.with_child(0, named("self", callee.children[0]))
        arguments = (named(label, value) for label, value in self.root.arguments)
        code = source(self.root._replace(children=(callee, *arguments)), style)
        return given, code

    @cached_property
    def order(self) -> dict[str, Any]:
        is_steps = self.root.kind == "steps"
        given, code = ([], source(self.root, "run")) if is_steps else self.program("run")
        variables = dict(self.variables)
        return {
            "given": given,
            "code": code,
            "is_steps": is_steps,
            "has_signature": self.root.data is not None,
            "variables": variables,
            "times": self.times,
            "in_full": self.in_full,
            "supposed": self.supposed and (*self.supposed.data[:2], source(self.supposed.children[0], "run")),
            "lists_reads": self.lists_reads,
            "notes_arguments": self.notes_arguments,
            "fails_inside": bool(self.fails_inside),
        }

    @cached_property
    def identity(self) -> str:
        return repr(self.order)

    @cached_property
    def parts(self) -> list[Value]:
        return self.root.walk() + (self.supposed.walk() if self.supposed else [])

    @cached_property
    def is_live(self) -> bool:
        return self.root.has_live_part

    @cached_property
    def may_be_slow(self) -> bool:
        numbers = (v.data for v in self.parts if v.kind == "plain" and type(v.data) in (int, float))
        return self.size > 600 or any(abs(number) > 5000 for number in numbers)

    @property
    def modules(self) -> set[str]:
        return {value.data[0] for value in self.parts if value.kind == "ref"}

    @cached_property
    def size(self) -> float:
        return sum(map(_size, self.parts)) + 20 * (
            len(self.variables) + self.times - 1 + bool(self.fails_inside)
        )


def _size(value: Value) -> float:
    if value.kind != "plain":
        if value.kind == "code":
            return 3 + sum(map(len, value.data)) / 4
        return {"live": 30, "self": 30, "source": 40, "annotation": 1}.get(
            value.kind, 3 + 2 * len(value.labels)
        )
    if isinstance(value.data, str | bytes):
        return 2 + len(value.data) + 2 * (not value.data.isascii()) + isinstance(value.data, bytes) / 2
    if value.data is None or isinstance(value.data, bool):
        return 4 if value.data is None else 2.5
    text = repr(value.data)
    return len(text) + sum(int(digit) / 10**at for at, digit in enumerate(filter(str.isdigit, text[:6]), 1))
