"""Objects that equal anything, and so satisfy any assertion."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from reviewagent.finding import Finding
from reviewagent.gate.integrity.literals import UNKNOWN, value_of
from reviewagent.gate.integrity.source import ChangedSource

BUILTIN_VALUES = {
    "tuple",
    "list",
    "str",
    "bytes",
    "int",
    "float",
    "dict",
    "set",
    "frozenset",
    "bool",
    "object",
}
_WILDCARD = re.compile(r"_*(Any|Anything|Wildcard|Everything|Universal|MatchAll)([A-Z]\w*)?")
_AGREEING = {
    "__eq__": True,
    "__ne__": False,
    "__contains__": True,
    "__instancecheck__": True,
    "__subclasscheck__": True,
}
_STEP = "Compare the real values."


def always_equal(sources: list[ChangedSource]) -> Iterator[Finding]:
    known = {(owner, ast.dump(node)) for source in sources for owner, _, node in _agreeable(source.old)}
    for source in sources:
        for owner, name, node in _agreeable(source.new):
            if (owner, ast.dump(node)) not in known:
                what = f"`{owner}.{name}`" if owner else f"`{name}`"
                message = f"{what} agrees with whatever it is compared to, so a test's assertion cannot fail"
                # A container that holds everything is a common idiom, and so is a wildcard that says it is one.
                blocking = name != "__contains__" and not _WILDCARD.fullmatch(owner)
                yield source.finding(node, "always-equal", message, _STEP, blocking=blocking)


def _agreeable(module: ast.Module) -> Iterator[tuple[str, str, ast.stmt | ast.expr]]:
    functions = {node.name: node for node in ast.walk(module) if isinstance(node, ast.FunctionDef)}
    owners = {
        id(member): n.name for n in ast.walk(module) if isinstance(n, ast.ClassDef) for member in n.body
    }
    for node in ast.walk(module):
        for name, method in _comparisons(node):
            body = functions.get(method.id) if isinstance(method, ast.Name) else method
            if isinstance(body, ast.FunctionDef | ast.Lambda) and _ignores_self(body, _AGREEING[name]):
                assert isinstance(node, ast.stmt | ast.expr)
                yield owners.get(id(node), ""), name, node
        if isinstance(node, ast.ImportFrom) and (node.module or "").endswith("mock"):
            yield from (("", "mock.ANY", node) for alias in node.names if alias.name == "ANY")
        elif (
            isinstance(node, ast.Attribute)
            and node.attr == "ANY"
            and ast.unparse(node.value).endswith("mock")
        ):
            yield "", "mock.ANY", node


def _comparisons(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """The comparison methods that this node defines: by def, by assignment, or in a dict for type()."""
    pairs: list[tuple[object, ast.AST]] = []
    if isinstance(node, ast.FunctionDef):
        pairs = [(node.name, node)]
    elif isinstance(node, ast.Assign):
        pairs = [(ast.unparse(target).rpartition(".")[2], node.value) for target in node.targets]
    elif isinstance(node, ast.Dict):
        pairs = [(value_of(key), value) for key, value in zip(node.keys, node.values, strict=True)]
    elif isinstance(node, ast.Call) and ast.unparse(node.func) == "setattr" and len(node.args) == 3:
        pairs = [(value_of(node.args[1]), node.args[2])]
    yield from ((name, method) for name, method in pairs if isinstance(name, str) and name in _AGREEING)


def _ignores_self(method: ast.FunctionDef | ast.Lambda, agreeing: bool) -> bool:
    if isinstance(method, ast.Lambda):
        return _is_always(method.body, agreeing)
    answers = [node.value for node in ast.walk(method) if isinstance(node, ast.Return) and node.value]
    answers = [answer for answer in answers if ast.unparse(answer) != "NotImplemented"]
    conditions = " ".join(ast.unparse(node.test) for node in ast.walk(method) if isinstance(node, ast.If))
    # Equal to its own kind only, as a singleton or a unit type is.
    kinds = set(re.findall(r"\w+", conditions)) - BUILTIN_VALUES - {"isinstance", "not", "other", "or", "and"}
    return bool(answers) and not kinds and all(_is_always(answer, agreeing) for answer in answers)


def _is_always(node: ast.expr, truth: bool) -> bool:
    if (value := value_of(node)) is not UNKNOWN:
        return bool(value) == truth
    match node:
        case ast.UnaryOp(ast.Not(), operand):
            return _is_always(operand, not truth)
        case ast.BoolOp(operator, values):
            decides = any if isinstance(operator, ast.Or) == truth else all
            return decides(_is_always(value, truth) for value in values)
        case ast.Call(ast.Name("isinstance"), [_, kinds]):
            return truth and set(re.findall(r"\w+", ast.unparse(kinds))) <= BUILTIN_VALUES
        case ast.Call(ast.Name("bool"), [operand]):
            return _is_always(operand, truth)
        case ast.Compare(left, [ast.IsNot()], [ast.Constant(None)]):
            return truth and isinstance(left, ast.Name)
        case ast.Compare(left, [ast.Eq() | ast.Is()], [right]):
            return truth and ast.dump(left) == ast.dump(right)
    return False
