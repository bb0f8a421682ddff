"""How the project's tests were seen to call it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from reviewagent.frozen import frozen
from reviewagent.gate.behaviour.values import Value, source

_MOST_A_NAME, _MOST_REFUSALS = 12, 4


@frozen
class Signature:
    name: str
    path: str | None
    line: int
    optional: dict[str, Value]
    takes_keywords: bool
    # The name of its `*args`.
    rest: str | None


@dataclass
class Usage:
    signatures: dict[str, Signature] = field(default_factory=dict)
    by_name: dict[str, dict[str, Value]] = field(default_factory=dict)
    by_class: dict[str, dict[str, Value]] = field(default_factory=dict)
    # By `maker_of`, the class of the objects.
    made_by: dict[str | None, str] = field(default_factory=lambda: {None: ""})
    # By class, the public attributes that the changed code reads, as one instance had them.
    attributes: dict[str, dict[str, Value]] = field(default_factory=dict)
    # By class, the calls that tests make on its instances, as steps.
    methods: dict[str, dict[str, Value]] = field(default_factory=dict)
    # By signature and keyword, how often adding it came to nothing, and whether it has ever worked.
    _refusals: Counter[tuple[str, str]] = field(default_factory=Counter)
    _accepted: set[tuple[str, str]] = field(default_factory=set)
    keywords: dict[str, dict[str, None]] = field(default_factory=dict)
    # By signature, whether a test calls it itself, and not only through the project's code.
    is_called_directly: dict[str, bool] = field(default_factory=dict)
    # By signature, those that the old code does not have.
    new_parameters: dict[str, set[str]] = field(default_factory=dict)
    # Those whose first run in a process fills caches.
    cold_tests: list[str] = field(default_factory=list)
    # Those that began and never reported back. They would hold up the other tree as well.
    endless_tests: set[str] = field(default_factory=set)
    texts: list[str] = field(default_factory=list)
    # By a text, all that the same test, or the same parameter of a test, has.
    siblings: dict[str, list[str]] = field(default_factory=dict)
    # By test id: where its function starts, and its plain parameters.
    tests: dict[str, tuple[tuple[str, str, int], dict[str, Value]]] = field(default_factory=dict)
    # By the name of a module's or class's value: its text and numbers, in the old code and in the new.
    constants: dict[str, tuple[list[Any], list[Any]]] = field(default_factory=dict)
    # By the full name of an enumeration.
    members: dict[str, list[str]] = field(default_factory=dict)
    calls: list[Value] = field(default_factory=list)
    # The name under which each file is imported.
    modules: dict[str, str] = field(default_factory=dict)

    def learn(self, call: Value) -> None:
        self.calls.append(call)
        for value in call.walk():
            if value.kind == "plain" and isinstance(value.data, str) and len(value.data) > 3:
                self.texts.append(value.data[:400])
            for label, argument in value.arguments if value.kind == "call" else ():
                self._add(self.by_name, label.removesuffix("="), argument)
                if label.endswith("=") and value.data:
                    self.keywords.setdefault(value.data, {})[label[:-1]] = None
            maker = value.children[0] if value.kind == "after" else value
            if maker.kind == "call" and maker.children[0].kind == "ref":
                self._add(self.by_class, maker.children[0].data[1], value)

    def learn_keyword(self, signature: str, name: str, *, works: bool) -> None:
        (self._accepted if works else self._refusals).update([(signature, name)])

    def may_take(self, signature: str, name: str) -> bool:
        return (signature, name) in self._accepted or self._refusals[signature, name] < _MOST_REFUSALS

    def class_of(self, value: Value) -> str:
        return self.made_by.get(maker_of(value), "")

    def learn_method(self, name: str, call: Value, *, is_outermost: bool) -> None:
        """`name` is a class of the object that it is called on."""
        callee = call.children[0]
        self._add(self.by_class, name, callee.children[0])
        step, known = call.on(Value("it")), self.methods.setdefault(name, {})
        is_usable = is_outermost and call.kind == "call" and not step.has_live_part
        if is_usable and sum(other.data == step.data for other in known.values()) < 3:
            known.setdefault(source(step, "run"), step)

    @staticmethod
    def _add(table: dict[str, dict[str, Value]], name: str, value: Value) -> None:
        known = table.setdefault(name, {})
        is_other_kind = all(type_of(other) != type_of(value) for other in known.values())
        if (len(known) < _MOST_A_NAME or is_other_kind) and not value.has_live_part:
            known.setdefault(source(value, "run"), value)


def maker_of(value: Value) -> str | None:
    """The key of the signature of what makes an object."""
    maker = value.children[0] if value.kind == "after" else value
    return maker.data or type_of(maker) if maker.kind == "call" else None


def type_of(value: Value) -> str:
    if value.kind == "plain":
        return "None" if value.data is None else type(value.data).__name__
    if value.kind == "call" and value.children[0].kind == "ref":
        return str(value.children[0].data[1])
    return value.kind
