"""A test as steps whose values can be varied. What it asserts is only looked at, and compared between the trees.

This reaches what one call cannot: classes and commands that the test defines, and calls that build on each other.
"""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from reviewagent.gate.behaviour.blocks import is_context_manager, with_other_blocks
from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.definitions import Definition, Function
from reviewagent.gate.behaviour.session import Site
from reviewagent.gate.behaviour.usage import Usage
from reviewagent.gate.behaviour.values import COLLECTIONS, Call, Value, plain
from reviewagent.syntax import first_line, last_name

_HOLE, _SOURCE = "__hole__", ("code", "annotation")
_MOST_STEPS, _LONGEST_TEST = 24, 90
_EXPECTING = re.compile(r"raises|assertRaises\w*")
_ASSERTING = re.compile(r"assert(Not)?(\w*Equals?|True|False|Is\w*|In|Greater|Less|Regex)")
_WARNING = re.compile(r"warns|deprecated_call|assertWarns\w*|assert(No)?Logs")


@dataclass(frozen=True, eq=False)
class Script:
    site: Site
    # The names of its fixtures, `self` included.
    needs: frozenset[str]
    call: Call
    # These are the test's own steps, and no variant of them.
    is_as_written: bool

    def can_run_at(self, other: Script) -> bool:
        is_same_class = self.site.test.rpartition("::")[0] == other.site.test.rpartition("::")[0]
        is_same_file = self.site.code[0] == other.site.code[0]
        return is_same_file and self.needs <= other.needs and (is_same_class or "self" not in self.needs)


def scripts_of(test: str, function: Function | None, changes: Changes, usage: Usage) -> list[Script]:
    """None for a test that cannot be run step by step."""
    (path, name, line), parameters = usage.tests.get(test, (("", "", 0), {}))
    module = changes.module(changes.subject.result, path) if path in changes.subject.result.entries else None
    nodes = (n for n in ast.walk(module or ast.Pass()) if isinstance(n, ast.FunctionDef) and n.name == name)
    node = next((n for n in nodes if first_line(n) == line), None)
    if not node or (node.end_lineno or 0) - line > _LONGEST_TEST or any(map(_leaves, node.body)):
        return []
    is_manager = function and is_context_manager(function.version)
    bodies = [node.body, *(with_other_blocks(node.body, function.version) if function and is_manager else ())]
    site = Site(test, (path, name, line), 1)
    return [script for body in bodies if (script := _script(site, node, body, parameters, usage))]


def _script(
    site: Site, node: ast.FunctionDef, written: list[ast.stmt], parameters: dict[str, Value], usage: Usage
) -> Script | None:
    expected = _only_compared(node, parameters.keys())
    steps = [Value("code", (f"{k} = ", ""), (value,)) for k, value in parameters.items() if k not in expected]
    reader = _Reader(usage, expected)
    body = [reader.visit(each) for each in copy.deepcopy(written)]
    steps += (
        reader.value(step)
        for each in body
        for step in (each if isinstance(each, list) else [each])
        if not isinstance(step, ast.Pass)
    )
    root = Value("steps", node.name, tuple(steps[:_MOST_STEPS]))
    used = {
        word for value in root.walk() if value.kind in _SOURCE for word in re.findall(r"\w+", str(value.data))
    }
    needs = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)} & used
    is_seen = any(value.kind == "seen" or "errors_caught(" in str(value.data) for value in root.walk())
    # Nothing says that a varied test still uses the code rightly.
    call = Call(root, is_unusual=True)
    return Script(site, frozenset(needs - parameters.keys()), call, written is node.body) if is_seen else None


def _only_compared(test: ast.FunctionDef, parameters: Iterable[str]) -> set[str]:
    """The names of literals that the test only compares with. To vary these would show nothing."""
    nodes = list(ast.walk(test))
    assigned = (n for n in nodes if isinstance(n, ast.Assign) and list(map(type, n.targets)) == [ast.Name])
    # A class's attribute is read without its name standing alone.
    in_class = {part for n in nodes if isinstance(n, ast.ClassDef) for part in ast.walk(n)}
    literals = [t for n in assigned if _is_literal(n.value) and n not in in_class for t in n.targets]
    allowed = {*literals, *(operand for node in nodes for operand in _operands(node))}
    others = {node.id for node in nodes if isinstance(node, ast.Name) and node not in allowed}
    return {*parameters, *map(last_name, literals)} - others


def _operands(node: ast.AST) -> list[ast.expr]:
    """What an assertion compares."""
    match node:
        case ast.Assert(ast.Compare(left, [ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn(), *_], rest)):
            return [left, *rest]
        case ast.Assert(test):
            return [test]
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("self"), name), given)) if _ASSERTING.fullmatch(name):
            return given[:2]
    return []


def _leaves(node: ast.AST) -> bool:
    if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom | ast.Nonlocal):
        return True
    inner = ast.walk(node) if isinstance(node, Definition) else ()
    return any(isinstance(each, ast.Nonlocal) for each in inner) or (
        not isinstance(node, Definition | ast.Lambda) and any(map(_leaves, ast.iter_child_nodes(node)))
    )


def _is_literal(node: ast.expr) -> bool:
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


class _Reader(ast.NodeTransformer):
    """`visit` turns assertions into observations; `value` then turns code into a tree of values."""

    def __init__(self, usage: Usage, expected: set[str]) -> None:
        self._expected, self._depth = expected, 0
        self._known = {
            callee.data[1].rpartition(".")[2] if callee.kind == "ref" else callee.data: value
            for root in usage.calls
            for value in root.walk()
            if value.kind == "call" and value.data and (callee := value.children[0]).kind in ("ref", "attr")
        }

    def _seen(self, values: list[ast.expr]) -> list[ast.stmt]:
        shown = (each for each in values if not _is_literal(each) and not isinstance(each, ast.Starred))
        shown = (each for each in shown if getattr(each, "id", None) not in self._expected)
        return [ast.Expr(ast.Call(ast.Name("_see"), [each], [])) for each in shown] or [ast.Pass()]

    def visit_Assert(self, node: ast.Assert) -> list[ast.stmt]:
        return self._seen(_operands(node))

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        return ast.Pass() if getattr(node.targets[0], "id", None) in self._expected else node

    def visit_Expr(self, node: ast.Expr) -> ast.stmt | list[ast.stmt]:
        match node.value:
            case ast.Constant():
                return ast.Pass()
            case ast.Call(ast.Attribute(ast.Name("self"), name), [_, callee, *given], keywords) if (
                name == "assertRaises"
            ):
                return ast.With(_caught(), self._seen([ast.Call(callee, given, keywords)]), lineno=0)
        if operands := _operands(node):
            return self._seen(operands)
        is_call = isinstance(node.value, ast.Call) and not self._depth
        return ast.Expr(ast.Call(ast.Name("_do"), [node.value], [])) if is_call else node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self._depth += 1
        self.generic_visit(node)
        self._depth -= 1
        return node

    def visit_With(self, node: ast.With) -> ast.stmt | list[ast.stmt]:
        self.generic_visit(node)
        name = last_name(getattr(node.items[0].context_expr, "func", node))
        if _EXPECTING.fullmatch(name):
            node.items = _caught(node.items[0].optional_vars)
        return node.body if _WARNING.fullmatch(name) else node

    def value(self, node: ast.AST) -> Value:
        match node:
            case ast.Constant(data) if data is None or type(data) in (str, bytes, int, float, complex, bool):
                return plain(data)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items) if _is_made(node, items):
                kind = type(node).__name__.lower()
                assert kind in COLLECTIONS
                return Value(kind, None, tuple(map(self.value, items)))
            case ast.Dict(keys, values) if all(keys):
                pairs = zip(filter(None, keys), values, strict=True)
                return Value(
                    "dict", None, tuple(Value("pair", None, tuple(map(self.value, p))) for p in pairs)
                )
            case ast.Call(ast.Name("_see" | "_do" as name), [shown]):
                return Value("seen", name == "_do", (self.value(shown),))
            case ast.Call(callee, given, keywords) if _is_made(node, given) and all(k.arg for k in keywords):
                known = self._known.get(last_name(callee))
                names = [label.removesuffix("=") for label in known.labels] if known else []
                labels = [*[*names, *["value"] * len(given)][: len(given)], *(f"{k.arg}=" for k in keywords)]
                parts = (self._code(callee), *map(self.value, (*given, *(k.value for k in keywords))))
                return Value("call", known.data if known else None, parts, tuple(labels))
        return self._code(node)

    def _code(self, node: ast.AST) -> Value:
        holes: dict[str, Value] = {}
        text = ast.unparse(ast.fix_missing_locations(self._with_holes(node, holes)))
        pieces = re.split(rf"({_HOLE}\d+)", text)
        is_compound = isinstance(node, ast.expr) and not isinstance(
            node, ast.Name | ast.Attribute | ast.Subscript
        )
        if is_compound:
            pieces[0] = f"({pieces[0]}"
            pieces[-1] += ")"
        return Value("code", tuple(pieces[::2]), tuple(holes[name] for name in pieces[1::2]))

    def _with_holes(self, node: ast.AST, holes: dict[str, Value]) -> ast.AST:
        def replaced(part: object) -> object:
            is_value = isinstance(part, ast.Constant | ast.Call | ast.Dict | ast.List | ast.Set)
            if is_value and not isinstance(getattr(part, "ctx", None), ast.Store | ast.Del):
                assert isinstance(part, ast.AST)
                holes[name := f"{_HOLE}{len(holes)}"] = self.value(part)
                return ast.Name(name)
            is_open = isinstance(part, ast.AST) and not isinstance(part, ast.JoinedStr | ast.pattern)
            return self._with_holes(part, holes) if is_open and isinstance(part, ast.AST) else part

        for name, held in _fields(node):
            if name in ("annotation", "returns") and isinstance(held, ast.expr):
                holes[hole := f"{_HOLE}{len(holes)}"] = Value("annotation", ast.unparse(held))
                setattr(node, name, ast.Name(hole))
            else:
                setattr(node, name, list(map(replaced, held)) if isinstance(held, list) else replaced(held))
        return node


def _fields(node: ast.AST) -> Iterator[tuple[str, object]]:
    """An index names a part that must be there, and text in an f-string is no value of its own."""
    return (f for f in ast.iter_fields(node) if f[0] != "slice" and not isinstance(node, ast.JoinedStr))


def _is_made(node: ast.AST, items: list[ast.expr]) -> bool:
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    return is_read and not any(isinstance(item, ast.Starred) for item in items)


def _caught(name: ast.expr | None = None) -> list[ast.withitem]:
    return [ast.withitem(ast.Name("errors_caught()"), name)]
