"""What the code and its tests say about the arguments that are worth trying."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

from reviewagent.gate.behaviour import patterns
from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.definitions import Function, Version, called_as, names_in, versions
from reviewagent.gate.behaviour.usage import Usage
from reviewagent.gate.behaviour.values import Call, Value, is_name, plain
from reviewagent.runners.python.reviewagent_probe.behaviour.read_names import read_name
from reviewagent.syntax import last_name

_MOST_TEXTS, _MOST_NUMBERS = 40, 16
_TYPES = {"bytes", "str", "float", "bool", "tuple", "set", "dict", "Decimal", "datetime", "date", "Path"}
# Text at the edge of what these functions, and methods of `str`, do.
_EDGE_CASES = {
    ("strip", "lstrip", "rstrip", "isspace"): ("\xa0", "\n", " "),
    ("int", "float", "Decimal"): ("1", "-1", "1.5", "inf"),
    ("splitlines",): ("\r", "\x0c"),
    ("isdigit", "isdecimal", "isnumeric"): ("²", "٣"),
    ("lower", "upper", "casefold", "title", "capitalize"): ("A", "ß"),
    ("encode", "decode", "isalpha", "isalnum", "isascii"): ("é",),
}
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
_MESSAGE_CALLS = ("warn", "warning", "debug", "info", "error", "exception")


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
    # Regular expressions that the patch edits: each as it was, and as it is.
    patterns: list[tuple[str, str]] = field(default_factory=list)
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
    # The variables and reads of which they, or the conditions before them, ask if there is a value at all.
    optional: set[str] = field(default_factory=set)
    asked_attributes: list[str] = field(default_factory=list)
    # Those whose own values change, or that ask what they have. One may take a related class's place in a call.
    classes: list[Value] = field(default_factory=list)
    # By a name, the constants and module's values that those lines or their conditions compare it with.
    compared: dict[str, dict[Value, None]] = field(default_factory=dict)
    # Types that the changed lines ask about, of whatever.
    types: list[str] = field(default_factory=list)

    def named_in(self, call: Call) -> tuple[str, ...]:
        """The texts of the diff that the call holds."""
        return tuple(text for text in self.texts[: self.from_diff] if len(text) > 1 and text in call.identity)


def hints_for(
    function: Function | None, called: Iterable[tuple[str, str, int]], changes: Changes, usage: Usage
) -> Hints:
    """For a function, with the helpers that come or go with it, or else for the changed values.

    `called` are the file, name and first line of what the starting calls call.
    """
    named = {name for v in (function.old, function.new) if v for name in v.names} if function else set()
    helpers = (f for f in changes.functions if not f.is_in_both and called_as(f.version) in named)
    functions = [function, *helpers] if function else []
    hints, settings = Hints(usage), function.settings if function else changes.settings
    callees: list[Version] = []
    for path, _, line in dict.fromkeys(called):
        if path in changes.subject.result.entries:
            module = changes.module(changes.subject.result, path)
            callees += (v for v in versions(path, module).values() if line in v.lines)
    sides = [(v, lines) for f in functions for v, lines in ((f.old, f.old_lines), (f.new, f.new_lines)) if v]
    nodes = [(node, getattr(node, "lineno", 0) in lines) for v, lines in sides for node in _code(v.node)]
    changed = [node for node, is_changed in nodes if is_changed]
    hints.names = {last_name(node) for node in changed} | {
        n.arg for n in changed if isinstance(n, ast.arg | ast.keyword) and n.arg
    }
    # An edited handler is about what its `try` calls.
    tries = (n for n, _ in nodes if isinstance(n, ast.Try) and not set(n.handlers).isdisjoint(changed))
    hints.names |= {name for node in tries for part in node.body[:3] for name in names_in(part)}
    # What a function looks for matters to a caller that starts or stops using it.
    borrowed = [n for f in functions for version in changes.called_by_one(f) for n in _code(version.node)]
    hints.asks_kind = not hints.names.isdisjoint(_ASKING)
    asking = (n for n in changed if isinstance(n, ast.Call) and last_name(n.func) in ("hasattr", "getattr"))
    hints.asked_attributes = [name for n in asking for name in _constants(n.args[1:2]) if is_name(str(name))]
    hints.classes = [Value("ref", (usage.modules[s.path], s.owner)) for s in settings if s.owner][:2]
    if function and function.version.owner and hints.asked_attributes:
        # The tests' subclasses may all have what a base class is careful not to count on.
        version = function.version
        hints.classes.append(Value("ref", (usage.modules[version.path], version.name.rpartition(".")[0])))
    hints.uses_class = not hints.names.isdisjoint(("type", "__class__", "cls"))
    being_called = {id(node.func) for node in changed if isinstance(node, ast.Call)}
    read = (node.attr for node in changed if isinstance(node, ast.Attribute) and id(node) not in being_called)
    hints.attributes = list(dict.fromkeys(name.lstrip("_") for name in read if is_name(name.lstrip("_"))))
    edits: list[tuple[ast.AST, ast.AST]] = [
        (f.old.node, f.new.node) for f in functions if f.old and f.new and f.is_edited
    ]
    # What a function puts into its result is seldom what it looks for.
    written = {
        part
        for node, _ in nodes
        if isinstance(node, ast.Return) and isinstance(node.value, ast.JoinedStr)
        for part in node.value.values
    }
    constants = [(_constants(_code(old), written), _constants(_code(new), written)) for old, new in edits]
    used = {name for version, _ in sides for name in version.names}
    # A pattern that is put together from a changed part says where in a text that part goes.
    made = (usage.constants.get(name, ([], [])) for name in sorted(used - {s.name for s in settings}))
    constants += [(old, new) for old, new in made if old != new and settings]
    for setting in settings:
        # What it holds says more than how it is written, unless it is an object of some class.
        old, new = usage.constants.get(setting.name, ([], []))
        constants.append(
            (old, new) if old != new else (_constants(_code(setting.old)), _constants(_code(setting.new)))
        )
    hints.edited_keys = [key for setting in settings for key in _keys_of_edits(setting.old, setting.new)]
    first: list[Any] = [
        *hints.edited_keys,
        *(word for old, new in constants for word in _words_in_one(old, new)[:6]),
        *(constant for old, new in constants for constant in _only_in_one(old, new)[:20]),
        *(text for names, texts in _EDGE_CASES.items() if hints.names.intersection(names) for text in texts),
        *_constants(changed, written),
        *_held_by(hints.names, usage),
        *_constants(borrowed)[:8],
        *_held_by(map(last_name, borrowed), usage)[:8],
    ]
    conditions = [test for version, lines in sides for test in version.guards(lines)]
    guards = [node for test in conditions for node in ast.walk(test)]
    hints.names |= set(map(last_name, guards))
    for version, lines in sides:
        for name, value in _comparisons(version, version.with_guards(lines), usage.modules[version.path]):
            hints.compared.setdefault(name, {})[value] = None
    tested = [*conditions, *(each for node in (*changed, *guards) for each in _tested(node))]
    hints.optional = {last_name(node) or read_name(node) for node in tested}
    later = [*_constants(guards), *_constants(node for node, _ in nodes), *_held_by(used, usage)]
    hints.texts = _texts(first, 10)[:_MOST_TEXTS]
    hints.from_diff = len(hints.texts)
    hints.texts = list(dict.fromkeys([*hints.texts, *_texts(later, 3)[:_MOST_TEXTS]]))
    for token in (token.lower() for token in hints.texts[: hints.from_diff][:12]):
        hints.examples += [text for text in usage.texts if token in text.lower() and token != text][:3]
    hints.patterns = [pair for old, new in constants for pair in patterns.edited(old, new)][:4]
    numbers = (c for c in (*first, *later) if type(c) in (int, float) and abs(c) < 1e300)
    hints.numbers = list(dict.fromkeys(numbers))[:_MOST_NUMBERS]
    for node in changed:
        _read(node, hints)
    for version in (*callees, *(version for version, _ in sides)):
        own = Hints(usage, keys=hints.keys, variables=hints.variables)
        for node in _code(version.node):
            _read(node, own)
        for name, found in own.annotations.items():
            hints.annotations.setdefault(name, []).extend(found)
        for line in (version.lines[0], version.node.lineno):
            hints.declared[version.path, line] = own.annotations
    asked = (
        node.args[1]
        for node in (*changed, *borrowed)
        if isinstance(node, ast.Call) and last_name(node.func) == "isinstance" and node.args[1:]
    )
    hints.types = sorted({name for node in asked for name in names_in(node)} | hints.names & _TYPES)
    return hints


def _operands(node: ast.Compare) -> Iterable[tuple[ast.expr, ...]]:
    right = node.comparators[0]
    if isinstance(node.ops[0], ast.In | ast.NotIn):
        return [(node.left, item) for item in getattr(right, "elts", ())]
    return permutations([node.left, right])


def _comparisons(version: Version, lines: set[int], module: str) -> Iterator[tuple[str, Value]]:
    for comparison in (n for n in ast.walk(version.node) if isinstance(n, ast.Compare) and n.lineno in lines):
        for one, node in _operands(comparison):
            name, parts = last_name(one) or read_name(one), ast.unparse(node).split(".")
            if isinstance(node, ast.Constant) and type(node.value) in (str, bytes, int):
                yield name, plain(node.value)
            elif all(map(is_name, parts)) and parts[0] not in version.variables:
                holder = "builtins" if hasattr(builtins, parts[0]) else module
                yield name, Value("ref", (holder, ".".join(parts)))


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


def _code(root: ast.AST) -> Iterator[ast.AST]:
    """Without docstrings and messages, whose words are no one's input."""
    raised = (node.exc for node in ast.walk(root) if isinstance(node, ast.Raise))
    messages = {
        each.args[0].id
        for each in raised
        if isinstance(each, ast.Call) and each.args and isinstance(each.args[0], ast.Name)
    }
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        is_message = isinstance(node, ast.Raise) or (
            isinstance(node, ast.Call) and last_name(node.func) in _MESSAGE_CALLS
        )
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant | ast.JoinedStr):
            is_message = last_name(node.targets[0]) in messages
        if not is_message and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            waiting += reversed(list(ast.iter_child_nodes(node)))


def _constants(nodes: Iterable[ast.AST], left_out: Container[ast.AST] = ()) -> list[Any]:
    found: list[Any] = []
    for node in (node for node in nodes if node not in left_out):
        match node:
            case ast.Constant(bytes(data)):
                found.append(data.decode("latin-1"))
            case ast.Constant(value) if type(value) in (str, int, float):
                found.append(value)
            case ast.BinOp(
                ast.Constant(int(left)),
                ast.Pow() | ast.Mult() | ast.LShift() as how,
                ast.Constant(int(right)),
            ) if right < 4000 and left < 4000:
                found.append(
                    left * right
                    if isinstance(how, ast.Mult)
                    else left << right
                    if isinstance(how, ast.LShift)
                    else left ** min(right, 80)
                )
    return found


def _only_in_one(old: list[Any], new: list[Any]) -> list[Any]:
    """The constants that an edit adds or removes, or else all of them."""
    shared = set(old) & set(new)
    return [constant for constant in (*old, *new) if constant not in shared] or old


def _words_in_one(old: list[Any], new: list[Any]) -> list[str]:
    """A long text or a pattern may be a list of words, of which the edit adds or removes a few."""
    was, now = (
        dict.fromkeys(
            word
            for text in side
            if isinstance(text, str) and (len(text) > 60 or "|" in text) and text not in other
            for word in re.findall(r"\\.|(\w{2,})", text)
            if word
        )
        for side, other in ((old, set(new)), (new, set(old)))
    )
    return [word for word in (*was, *now) if (word in was) != (word in now)] if was and now else []


def _keys_of_edits(old: ast.AST, new: ast.AST) -> list[Any]:
    """A caller gets at a table's changed entry by its key."""
    was, now = (
        {
            (key.value, ast.dump(value)): None
            for node in ast.walk(root)
            if isinstance(node, ast.Dict)
            for key, value in zip(node.keys, node.values, strict=True)
            if isinstance(key, ast.Constant)
        }
        for root in (old, new)
    )
    return [entry[0] for entry in (*was, *now) if (entry in was) != (entry in now)][:12]


def _held_by(names: Iterable[str], usage: Usage) -> list[Any]:
    both = (usage.constants.get(name, ([], [])) for name in sorted(set(names)))
    return [constant for old, new in both for constant in (old or new)[:24]]


def _texts(constants: list[Any], samples: int) -> list[str]:
    found: list[str] = []
    for text in dict.fromkeys(c for c in constants if isinstance(c, str) and c):
        if patterns.looks_like_pattern(text):
            found += [
                *patterns.samples(text, samples),
                *(patterns.repeated_parts(text) if samples > 3 else ()),
            ]
        elif len(text) <= 60:
            # A short run of signs is often a set of characters, as for `strip`.
            found += [text, *(text if len(text) < 12 and re.fullmatch(r"[\W_]+", text) else ())]
    return list(dict.fromkeys(filter(None, found)))
