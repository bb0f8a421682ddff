"""What the code and its tests say about the arguments that are worth trying."""

from __future__ import annotations

import ast
import builtins
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

from reviewagent.gate.behaviour.changed_code import ChangedCode
from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.constants import Constants, constants_in, only_in_one, texts_for
from reviewagent.gate.behaviour.definitions import Function, Version, code_of, versions
from reviewagent.gate.behaviour.usage import Usage
from reviewagent.gate.behaviour.values import Call, Value, is_name, plain
from reviewagent.runners.python.reviewagent_probe.behaviour.read_names import read_name
from reviewagent.syntax import last_name

_MOST_TEXTS, _MOST_NUMBERS, _MOST_RELATED, _SHORTEST_RELATED, _MOST_ENTRIES = 40, 16, 24, 12, 3
_TYPES = {"bytes", "str", "float", "bool", "tuple", "set", "dict", "Decimal", "datetime", "date", "Path"}
_ASKING = (
    "isinstance",
    "issubclass",
    "type",
    "hasattr",
    "getattr",
    "callable",
    "hash",
    "inspect",
    "isnan",
    "isfinite",
    "__name__",
    "TypeError",
    "AttributeError",
)


@dataclass
class Hints:
    """Of the functions that one search is about. What the diff adds or removes comes first."""

    usage: Usage
    texts: list[str] = field(default_factory=list)
    numbers: list[int | float] = field(default_factory=list)
    # How many of `texts` come from the diff.
    from_diff: int = 0
    # Texts of the tests that hold one of those.
    examples: list[str] = field(default_factory=list)
    # Those that share the rarest words with the changed lines.
    related: list[str] = field(default_factory=list)
    # Regular expressions that the patch edits: each as it was, and as it is.
    patterns: list[tuple[str, str]] = field(default_factory=list)
    # The pairs of patterns for which `texts` has examples already.
    told_apart: set[tuple[str, str]] = field(default_factory=set)
    keys: list[str] = field(default_factory=list)
    # Of the entries that the patch edits in a table.
    edited_keys: list[Any] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    # Every name on the changed lines.
    names: set[str] = field(default_factory=set)
    # The attributes that those lines read. A keyword of that name may set one.
    attributes: list[str] = field(default_factory=list)
    # By parameter: its annotations, and the types that the code asks about.
    annotations: dict[str, list[ast.expr]] = field(default_factory=dict)
    # The same for each function alone, by its file and any line of its heading.
    declared: dict[tuple[str | None, int], dict[str, list[ast.expr]]] = field(default_factory=dict)
    # Whether those lines ask what an object is or can do, and whether they use the class of `self`.
    asks_kind: bool = False
    uses_class: bool = False
    # The variables and reads of which the function asks if there is a value at all.
    optional: set[str] = field(default_factory=set)
    asked_attributes: list[str] = field(default_factory=list)
    # Those whose own values change, or that ask what they have. One may take a related class's place in a call.
    classes: list[Value] = field(default_factory=list)
    # By a name, the constants and module's values that those lines or their conditions compare it with.
    compared: dict[str, dict[Value, None]] = field(default_factory=dict)
    # Types that the changed lines ask about, of whatever.
    types: list[str] = field(default_factory=list)
    # Those that the module names, by the variable or read that is asked about. What one version asks comes first.
    asked_classes: dict[str, list[Value]] = field(default_factory=dict)

    def named_in(self, call: Call) -> tuple[str, ...]:
        """The texts of the diff that the call holds."""
        return tuple(text for text in self.texts[: self.from_diff] if len(text) > 1 and text in call.identity)


def hints_for(
    function: Function | None, called: Iterable[tuple[str, str, int]], changes: Changes, usage: Usage
) -> Hints:
    """`called` are the file, name and first line of what the starting calls call."""
    code, hints = ChangedCode(function, changes), Hints(usage)
    attributes = code.attributes()
    hints.names = {*code.names, *attributes, *map(last_name, code.guards)}
    hints.attributes = list(filter(is_name, dict.fromkeys(name.lstrip("_") for name in attributes)))
    _add_constants(hints, Constants(code, usage))
    hints.related = _related_texts(hints)
    _add_conditions(hints, code)
    _add_classes(hints, code)
    callees: list[Version] = []
    for path, _, line in dict.fromkeys(called):
        if path in changes.subject.result.entries:
            module = changes.module(changes.subject.result, path)
            callees += (v for v in versions(path, module).values() if line in v.lines)
    for node in code.changed:
        _read(node, hints)
    for version in (*callees, *(version for version, _ in code.sides)):
        own = Hints(usage, keys=hints.keys, variables=hints.variables)
        for node in code_of(version.node):
            _read(node, own)
        for name, found in own.annotations.items():
            hints.annotations.setdefault(name, []).extend(found)
        for line in (version.lines[0], version.node.lineno):
            hints.declared[version.path, line] = own.annotations
    return hints


def _add_constants(hints: Hints, constants: Constants) -> None:
    first = texts_for(constants.of_diff, 10)[:_MOST_TEXTS]
    hints.texts = list(dict.fromkeys([*first, *texts_for(constants.others, 3)[:_MOST_TEXTS]]))
    hints.from_diff, hints.patterns, hints.edited_keys = len(first), constants.patterns, constants.edited_keys
    for token in (token.lower() for token in first[:12]):
        hints.examples += [text for text in hints.usage.texts if token in text.lower() and token != text][:3]
    every: tuple[Any, ...] = (*constants.of_diff, *constants.others)
    numbers = (each for each in every if type(each) in (int, float) and abs(each) < 1e300)
    hints.numbers = list(dict.fromkeys(numbers))[:_MOST_NUMBERS]


def _related_texts(hints: Hints) -> list[str]:
    named = " ".join([*sorted(hints.names), *hints.texts[: hints.from_diff]])
    words = dict.fromkeys(word.lower() for word in re.findall(r"[A-Z]{3,}|[A-Z]?[a-z]{3,}", named))
    texts = {text: text.lower() for text in hints.usage.siblings if len(text) > _SHORTEST_RELATED}
    scores: dict[str, float] = {}
    for word in list(words)[:_MOST_TEXTS]:
        holders = [text for text, lowered in texts.items() if word in lowered]
        for text in holders:
            scores[text] = scores.get(text, 0) + math.log(len(texts) / len(holders))
    return sorted(scores, key=lambda text: -scores[text] / math.log(len(text)))[:_MOST_RELATED]


def _add_conditions(hints: Hints, code: ChangedCode) -> None:
    for version, lines in code.sides:
        for name, value in _comparisons(version, version.with_guards(lines), hints.usage):
            hints.compared.setdefault(name, {})[value] = None
    tested = [*code.conditions, *(each for node in code.nodes for each in _tested(node))]
    hints.optional = {last_name(node) or read_name(node) for node in tested}
    # What is asked of a variable is asked of the read that it holds.
    for node in (node for node in code.nodes if isinstance(node, ast.Assign)):
        if (variable := last_name(node.targets[0])) and (name := read_name(node.value)):
            hints.optional.update([name] if variable in hints.optional else [])
            if variable in hints.compared:
                hints.compared.setdefault(name, {}).update(hints.compared[variable])


def _add_classes(hints: Hints, code: ChangedCode) -> None:
    names, modules = code.names, hints.usage.modules
    hints.asks_kind = not names.isdisjoint(_ASKING)
    hints.uses_class = not names.isdisjoint(("type", "__class__", "cls"))
    calls = (node for node in code.changed if isinstance(node, ast.Call))
    asking = (node for node in calls if last_name(node.func) in ("hasattr", "getattr"))
    hints.asked_attributes = [
        name for n in asking for name in constants_in(n.args[1:2]) if is_name(str(name))
    ]
    hints.classes = [Value("ref", (modules[s.path], s.owner)) for s in code.settings if s.owner][:2]
    if hints.asked_attributes and (method := code.functions[0].version).owner:
        # The tests' subclasses may all have what a base class is careful not to count on.
        hints.classes.append(Value("ref", (modules[method.path], method.name.rpartition(".")[0])))
    asked = [(version, *each) for version, lines in code.sides for each in version.asked_classes(lines)]
    counts = Counter(last_name(kind) for _, _, kind in asked)
    borrowed = {last_name(kind) for v in code.callees for _, kind in v.asked_classes(set(v.lines))}
    hints.types = sorted({*counts, *borrowed, *hints.names & _TYPES} - {""})
    # What is put into a list may be something that can be gone through only once.
    given = {last_name(node.func) for node in code.changed if isinstance(node, ast.Call) and node.args}
    hints.types += ["iter"] * bool(given & {"list", "tuple"})
    for version, subject, kind in sorted(asked, key=lambda each: counts[last_name(each[2])]):
        if value := _reference(kind, version, modules[version.path]):
            hints.asked_classes.setdefault(last_name(subject) or read_name(subject), []).append(value)


def _reference(node: ast.expr, version: Version, module: str) -> Value | None:
    parts = ast.unparse(node).split(".")
    if not all(map(is_name, parts)) or parts[0] in version.variables:
        return None
    return Value("ref", ("builtins" if hasattr(builtins, parts[0]) else module, ".".join(parts)))


def _operands(node: ast.AST, usage: Usage) -> Iterable[tuple[ast.expr, ...]]:
    match node:
        case ast.Call(ast.Attribute(text, "startswith" | "endswith"), [ast.Constant() as end]):
            return [(text, end)]
    if not isinstance(node, ast.Compare):
        return []
    right = node.comparators[0]
    if isinstance(node.ops[0], ast.In | ast.NotIn):
        entries = only_in_one(*usage.constants.get(last_name(right), ([], [])))[:_MOST_ENTRIES]
        return [(node.left, item) for item in getattr(right, "elts", map(ast.Constant, entries))]
    return permutations([node.left, right])


def _comparisons(version: Version, lines: set[int], usage: Usage) -> Iterator[tuple[str, Value]]:
    for comparison in version.nodes_on(lines):
        for one, node in _operands(comparison, usage):
            name = last_name(one) or read_name(one)
            if isinstance(node, ast.Constant) and type(node.value) in (str, bytes, int):
                yield name, plain(node.value)
            elif value := _reference(node, version, usage.modules[version.path]):
                yield name, value


def _tested(node: ast.AST) -> list[ast.expr]:
    match node:
        case (
            ast.If(test)
            | ast.IfExp(test)
            | ast.UnaryOp(ast.Not(), test)
            | ast.Compare(test, _, [ast.Constant(None)])
        ):
            return [test]
        case ast.BoolOp(_, values):
            return values
    return []


def _read(node: ast.AST, hints: Hints) -> None:
    match node:
        case ast.arg(name, annotation) if annotation:
            hints.annotations.setdefault(name, []).append(annotation)
        case ast.Call(ast.Name("isinstance"), [ast.Name(name), kinds]):
            hints.annotations.setdefault(name, []).extend(getattr(kinds, "elts", [kinds]))
        case ast.Call(ast.Name("callable"), [ast.Name(name)]) | ast.Call(ast.Name(name)) if name != "getenv":
            hints.annotations.setdefault(name, []).append(ast.Name("Callable"))
        case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot()], [ast.Constant() as constant]):
            hints.annotations.setdefault(name, []).append(constant)
        case (
            ast.Call(
                ast.Attribute(holder, "get" | "pop" | "setdefault" | "getenv"), [ast.Constant(str(key)), *_]
            )
            | ast.Subscript(holder, ast.Constant(str(key)))
            | ast.Compare(ast.Constant(str(key)), [ast.In() | ast.NotIn()], [holder])
            | ast.Call(ast.Name("getenv") as holder, [ast.Constant(str(key)), *_])
        ):
            is_variable = last_name(holder) in ("environ", "os", "getenv") and is_name(key)
            found = hints.variables if is_variable else hints.keys
            if key not in found:
                found.append(key)
