"""Small faults to plant in a statement, the likeliest slips first."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator

from reviewagent.frozen import frozen
from reviewagent.gate.integrity.source import replaced

# operator: (its spelling, what it becomes, that one's spelling, rank)
_OPERATORS: dict[type[ast.AST], tuple[str, type[ast.AST], str, int]] = {
    ast.Gt: (">", ast.GtE, ">=", 0),
    ast.GtE: (">=", ast.Gt, ">", 0),
    ast.Lt: ("<", ast.LtE, "<=", 0),
    ast.LtE: ("<=", ast.Lt, "<", 0),
    ast.And: ("and", ast.Or, "or", 1),
    ast.Or: ("or", ast.And, "and", 1),
    ast.Eq: ("==", ast.NotEq, "!=", 2),
    ast.NotEq: ("!=", ast.Eq, "==", 2),
    ast.In: ("in", ast.NotIn, "not in", 2),
    ast.NotIn: ("not in", ast.In, "in", 2),
    ast.Is: ("is", ast.IsNot, "is not", 2),
    ast.IsNot: ("is not", ast.Is, "is", 2),
    ast.Add: ("+", ast.Sub, "-", 2),
    ast.Sub: ("-", ast.Add, "+", 2),
    ast.Mult: ("*", ast.FloorDiv, "//", 2),
    ast.FloorDiv: ("//", ast.Mult, "*", 2),
    ast.Div: ("/", ast.Mult, "*", 2),
}
_OPPOSITES = {"min": "max", "max": "min", "any": "all", "all": "any"}
# A changed message or log line that no test notices is no news.
_LOGGING = ("print", "warn", "debug", "info", "warning", "error", "exception", "critical", "log")


@frozen
class Mutant:
    line: int
    # Completes "with ...": "`>` changed to `>=`".
    change: str
    content: bytes
    rank: int


def mutants_of(content: bytes, statement: ast.stmt) -> list[Mutant]:
    """Mutants of the statement itself, and not of the statements inside it."""
    if isinstance(statement, ast.Raise | ast.Assert | ast.Import | ast.ImportFrom) or _is_logging(statement):
        return []
    found = [
        Mutant(node.lineno, change, replaced(content, node, text.encode()), rank)
        for node, change, text, rank in (*_of_statement(statement), *_of_expressions(statement))
    ]
    return sorted(found, key=lambda mutant: mutant.rank)


def _is_logging(statement: ast.stmt) -> bool:
    call = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] in _LOGGING


_Edit = tuple[ast.stmt | ast.expr, str, str, int]


def _of_statement(statement: ast.stmt) -> Iterator[_Edit]:
    match statement:
        case ast.If(test):
            yield test, "the condition always false", "(False)", 3
            yield test, "the condition always true", "(True)", 4
        case ast.Return(value) if value and not isinstance(value, ast.Constant):
            yield value, "the result replaced by `None`", "(None)", 5
        case ast.Expr(ast.Call() | ast.Await()) | ast.Break() | ast.Continue() | ast.Delete():
            yield statement, f"`{_short(statement)}` removed", "pass", 3
        case ast.AugAssign(target, operator, value) if type(operator) in _OPERATORS:
            old, _, new, rank = _OPERATORS[type(operator)]
            text = f"{ast.unparse(target)} {new}= {ast.unparse(value)}"
            yield statement, f"`{old}=` changed to `{new}=`", text, rank


def _own_expressions(node: ast.AST) -> Iterator[ast.expr]:
    for name, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            skipped = name in ("annotation", "returns", "decorator_list", "type_params")
            if isinstance(child, ast.AST) and not skipped and not isinstance(child, ast.stmt | ast.JoinedStr):
                yield from [child] if isinstance(child, ast.expr) else []
                yield from _own_expressions(child)


def _of_expressions(statement: ast.stmt) -> Iterator[_Edit]:
    for node in _own_expressions(statement):
        match node:
            case ast.Compare(ops=operators):
                yield from (e for n, op in enumerate(operators) for e in _swapped(node, op, n))
            case ast.BinOp(op=operator) | ast.BoolOp(op=operator):
                yield from _swapped(node, operator, None)
            case ast.UnaryOp(ast.Not(), operand):
                yield node, "`not` removed", f"({ast.unparse(operand)})", 2
            case ast.Constant(bool(value)):
                yield node, f"`{value}` changed to `{not value}`", str(not value), 2
            case ast.Constant(int(value) | float(value)):
                yield node, f"`{value}` changed to `{value + 1}`", f"({value + 1})", 1
            case ast.Constant(str(value)) if value and " " not in value:
                yield node, f"`{value[:30]!r}` changed to another string", repr(f"{value}_"), 4
            case ast.Name(name, ast.Load()) if name in _OPPOSITES:
                yield node, f"`{name}` changed to `{_OPPOSITES[name]}`", _OPPOSITES[name], 2


def _swapped(node: ast.expr, operator: ast.AST, position: int | None) -> Iterator[_Edit]:
    if type(operator) not in _OPERATORS:
        return
    old, kind, new, rank = _OPERATORS[type(operator)]
    twin = copy.copy(node)
    operators = [kind() if n == position else op for n, op in enumerate(getattr(node, "ops", ()))]
    setattr(twin, *(("op", kind()) if position is None else ("ops", operators)))
    yield node, f"`{old}` changed to `{new}`", f"({ast.unparse(twin)})", rank


def _short(node: ast.AST) -> str:
    text = ast.unparse(node)
    return text if len(text) <= 40 else f"{text[:37]}..."
