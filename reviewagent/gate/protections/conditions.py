"""Conditions in one normal form, so that two ways to write the same one compare equal."""

from __future__ import annotations

import ast
import builtins
import itertools
from collections.abc import Callable
from dataclasses import field
from functools import cached_property
from typing import Any

from reviewagent.frozen import frozen
from reviewagent.gate.protections.source import Scope
from reviewagent.syntax import last_name

_MOST_CLAUSES = 48
_SEQUENCES = ast.Tuple | ast.List | ast.Set
_NOT_SUBJECTS = {*dir(builtins), "self", "cls"} - {"id", "input", "type", "dir", "format", "filter", "hash"}


def substituted(node: Any, replace: Callable[[Any], ast.expr | None]) -> Any:
    """A copy, with the nodes that `replace` answers for."""
    if isinstance(node, list):
        return [substituted(item, replace) for item in node]
    # Before Python 3.12, not every expression can be written inside an f-string.
    if not isinstance(node, ast.AST) or isinstance(node, ast.JoinedStr):
        return node
    return replace(node) or ast.copy_location(
        type(node)(**{name: substituted(value, replace) for name, value in ast.iter_fields(node)}), node
    )


def written_out(scope: Scope, node: ast.expr, depth: int = 3) -> ast.expr:
    """With what its locals, its named numbers and lists, and its file's small predicates stand for."""

    def replace(inner: ast.AST) -> ast.expr | None:
        if isinstance(inner, ast.NamedExpr | ast.Await):
            return written_out(scope, inner.value, depth)
        if depth > 1 and isinstance(inner, ast.Call) and (test := _predicate(scope, inner)):
            return written_out(scope, test, 1)
        if not depth or not isinstance(inner, ast.Name | ast.Attribute):
            return None
        if isinstance(inner, ast.Name) and (value := scope.aliases.get(inner.id)):
            is_filled_later = isinstance(value, ast.Constant | ast.Dict) or getattr(value, "elts", None) == []
            if not is_filled_later or inner.id.isupper() or number(value):
                return written_out(scope, value, depth - 1)
        elif last_name(inner).isupper() and (found := scope.file.project.value(scope, inner)):
            is_plain = isinstance(found[1], ast.Constant) or number(found[1]) is not None
            return found[1] if is_plain or 0 < len(items(found[1]) or ()) < 20 else None
        return None

    result: ast.expr = substituted(node, replace)
    return result


def _predicate(scope: Scope, call: ast.Call) -> ast.expr | None:
    """What a call comes to, if its function only returns an `and`, an `or` or a comparison."""
    name = last_name(call.func)
    is_own = isinstance(call.func, ast.Name) or last_name(getattr(call.func, "value", call)) in (
        "self",
        "cls",
    )
    if (
        not is_own
        or call.keywords
        or not any(f"def {name}(" in file.text for file in (scope.file, *scope.file.project.changed))
    ):
        return None
    for target in scope.file.project.definitions(scope, call.func)[:1]:
        *before, last = target.statements[1:] or target.statements
        parameters = [parameter for parameter in target.parameters if parameter not in ("self", "cls")]
        is_test = isinstance(last, ast.Return) and isinstance(last.value, ast.BoolOp | ast.Compare)
        if is_test and len(before) == len(target.aliases) and len(parameters) == len(call.args):
            return _with(written_out(target, last.value, 1), dict(zip(parameters, call.args, strict=True)))  # type: ignore[attr-defined]
    return None


def number(node: ast.AST) -> float | None:
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=operand) if (inner := number(operand)) is not None:
            return -inner
        case ast.BinOp(left=left, op=op, right=right) if (a := number(left)) and (b := number(right)):
            if isinstance(op, ast.Pow | ast.LShift):
                is_small = 0 < a <= 1024 and 0 < b < 100
                return (a**b if isinstance(op, ast.Pow) else a * 2**b) if is_small else None
            return (
                {ast.Mult: a * b, ast.Add: a + b, ast.Sub: a - b}.get(type(op))
                if max(abs(a), abs(b)) < 1e99
                else None
            )
    return None


def items(node: ast.AST) -> list[ast.expr] | None:
    """The entries of a literal collection."""
    if (
        isinstance(node, ast.Call)
        and last_name(node.func) in ("frozenset", "set", "tuple", "list")
        and node.args
    ):
        return items(node.args[0])
    return node.elts if isinstance(node, _SEQUENCES) else None


def subjects(*nodes: ast.AST) -> frozenset[str]:
    """The variables, attributes and keys that these expressions are about."""
    every = [inner for node in nodes for inner in ast.walk(node)]
    called = {id(inner.func) for inner in every if isinstance(inner, ast.Call)}
    names = {last_name(inner) for inner in every if id(inner) not in called}
    return frozenset(names - _NOT_SUBJECTS - {"", "os", "re", "sys"})


def leaves(node: ast.AST) -> frozenset[str]:
    """Its subjects, without those that it only looks into: `state`, but not `order`, of `order.state`."""
    called = {id(inner.func) for inner in ast.walk(node) if isinstance(inner, ast.Call)}
    owners = (n.value for n in ast.walk(node) if isinstance(n, ast.Attribute) and id(n) not in called)
    return subjects(node) - subjects(*owners) or subjects(node)


def shape(node: ast.expr) -> str:
    """Its text without the names of variables, which a move or a renaming changes."""

    def replace(inner: ast.AST) -> ast.expr | None:
        if isinstance(inner, ast.Call):
            owner = [getattr(inner.func, "value", ast.Name("_")), *inner.args]
            return ast.Call(ast.Name(last_name(inner.func).strip("_")), substituted(owner, replace), [])
        is_variable = (
            isinstance(inner, ast.Name | ast.Attribute | ast.Subscript) and not last_name(inner).isupper()
        )
        return ast.Name("_") if is_variable else None

    return ast.unparse(substituted(node, replace))


@frozen
class Term:
    """A condition with no `and`, `or` or `not`, and whether it holds."""

    text: str
    holds: bool
    node: ast.expr = field(compare=False)

    @cached_property
    def shape(self) -> str:
        return shape(self.node)

    @cached_property
    def subjects(self) -> frozenset[str]:
        return subjects(self.node)

    @cached_property
    def literals(self) -> list[object]:
        return [inner.value for inner in ast.walk(self.node) if isinstance(inner, ast.Constant)]

    @cached_property
    def kind(self) -> str:
        match self.node:
            case ast.Compare(ops=[ast.Lt()]):
                return "bound"
            case ast.Compare(ops=[ast.Is()], left=left):
                if isinstance(left, ast.Call) and last_name(left.func) in ("match", "fullmatch", "search"):
                    return "pattern"
                return "presence"
            case ast.Compare(left=ast.Call(func=ast.Name(id="type"))):
                return "type"
            case ast.Compare(ops=[ast.In()], left=left):
                return "content" if isinstance(left, ast.Constant) else "member"
            case ast.Compare(comparators=[right]):
                return "choice" if isinstance(right, ast.Constant) else "equality"
            case ast.Call(func=function):
                name = last_name(function)
                if name in ("isinstance", "issubclass", "hasattr", "callable", "type"):
                    return "type"
                if name in ("match", "fullmatch", "search", "findall"):
                    return "pattern"
                if name in (
                    "startswith",
                    "endswith",
                    "isdigit",
                    "isalnum",
                    "isascii",
                    "isidentifier",
                    "isdecimal",
                ):
                    return "content"
                if name not in ("isfile", "isdir", "is_file", "is_dir") and (
                    name in ("any", "all")
                    or name.lstrip("_").startswith(
                        ("is", "has", "can", "check", "valid", "verif", "contains")
                    )
                ):
                    return "predicate"
        return "truth"

    @property
    def is_slight(self) -> bool:
        """It asks only whether something is there, or what type it has."""
        return self.kind in ("presence", "truth", "type")

    @property
    def bound(self) -> tuple[str, float] | None:
        """Of `x < 5`: `x` and 5."""
        if isinstance(self.node, ast.Compare) and self.kind == "bound":
            limit = number(self.node.comparators[0])
            return None if limit is None else (ast.unparse(self.node.left), limit)
        return None


Clause = frozenset[Term]


def clauses(node: ast.expr, holds: bool = True) -> list[Clause]:
    """The ways in which a condition can hold, or fail: each is a set of terms that are all true."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return clauses(node.operand, not holds)
    node = _spread(node) or node
    if isinstance(node, ast.BoolOp):
        parts = [clauses(value, holds) for value in node.values]
        if isinstance(node.op, ast.Or) == holds:
            return [clause for part in parts for clause in part]
        ways = list(itertools.islice(itertools.product(*parts), _MOST_CLAUSES))
        return [frozenset().union(*way) for way in ways]
    if isinstance(node, ast.Compare):
        node, same = _comparison(node.left, node.ops[0], node.comparators[0])
        holds = holds == same
    return [frozenset([Term(ast.unparse(node), holds, node)])]


def _spread(node: ast.expr) -> ast.expr | None:
    """Chains, and tests against each of a list, as `and` or `or`."""
    match node:
        case ast.Compare(left=left, ops=[_, _, *_] as ops, comparators=rights):
            pairs = zip([left, *rights], ops, rights, strict=False)
            return ast.BoolOp(ast.And(), [ast.Compare(a, [op], [b]) for a, op, b in pairs])
        case ast.Compare(left=left, ops=[ast.In() | ast.NotIn() as op], comparators=[right]) if (
            listed := items(right)
        ):
            each: ast.cmpop = ast.Eq() if isinstance(op, ast.In) else ast.NotEq()
            return ast.BoolOp(
                ast.Or() if isinstance(op, ast.In) else ast.And(),
                [ast.Compare(left, [each], [i]) for i in listed],
            )
        case ast.Call(func=ast.Name(id="bool"), args=[inner]):
            return ast.BoolOp(ast.Or(), [inner])
        case ast.Call(func=ast.Attribute(attr="startswith" | "endswith"), args=[choices]) if listed := items(
            choices
        ):
            return ast.BoolOp(ast.Or(), [ast.Call(node.func, [item], []) for item in listed])
        case ast.Call(
            func=ast.Name(id="any" | "all" as name),
            args=[ast.GeneratorExp(elt=test, generators=[loop]) | ast.ListComp(elt=test, generators=[loop])],
        ):
            join = ast.Or() if name == "any" else ast.And()
            if not (listed := items(loop.iter)):
                return None
            variable = last_name(loop.target)
            return ast.BoolOp(join, [_with(test, {variable: item}) for item in listed])
    return None


def _with(node: ast.expr, values: dict[str, ast.expr]) -> ast.expr:
    result: ast.expr = substituted(node, lambda n: values.get(n.id) if isinstance(n, ast.Name) else None)
    return result


def _comparison(left: ast.expr, op: ast.cmpop, right: ast.expr) -> tuple[ast.expr, bool]:
    """As `<`, `==`, `is` or `in`, with a constant on the right; and whether that means the same."""
    if isinstance(op, ast.Lt | ast.GtE | ast.Gt | ast.LtE):
        same = isinstance(op, ast.Lt | ast.Gt)
        if isinstance(op, ast.Gt | ast.LtE):
            left, right = right, left
        if (limit := number(left)) is not None:
            left, right, same = right, ast.Constant(limit + isinstance(limit, int)), not same
        elif (limit := number(right)) is not None:
            right = ast.Constant(limit)
        return ast.Compare(left, [ast.Lt()], [right]), same
    if isinstance(op, ast.Eq | ast.NotEq):
        left, right = sorted(
            (left, right), key=lambda side: (isinstance(side, ast.Constant), ast.unparse(side))
        )
        return ast.Compare(left, [ast.Eq()], [right]), isinstance(op, ast.Eq)
    plain = ast.Is() if isinstance(op, ast.Is | ast.IsNot) else ast.In()
    return ast.Compare(left, [plain], [right]), isinstance(op, ast.Is | ast.In)
