"""The value of an expression that is built from literals alone, however it is spelt."""

from __future__ import annotations

import ast
import base64
import codecs
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

UNKNOWN: Any = object()
_TEXT_METHODS = ("join", "lower", "upper", "replace", "strip", "decode", "encode", "split")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "chr": chr,
    "b64decode": base64.b64decode,
    "fromhex": bytes.fromhex,
    "reversed": lambda value: tuple(reversed(value)),
    "codecs.decode": lambda text, name: (
        codecs.decode(text, name) if name in ("rot13", "rot_13", "hex") else UNKNOWN
    ),
    **dict.fromkeys(("tuple", "list", "set", "frozenset"), tuple),
}


def value_of(node: ast.AST | None) -> Any:
    """Lists and sets come back as tuples, so that values can be hashed. UNKNOWN if it is not constant."""
    with contextlib.suppress(
        TypeError, ValueError, LookupError, AttributeError, RecursionError, OverflowError
    ):
        return _fold(node)
    return UNKNOWN


def _fold(node: ast.AST | None) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Tuple(items) | ast.List(items) | ast.Set(items) | ast.JoinedStr(items):
            values = tuple(map(_fold, items))
            return "".join(values) if isinstance(node, ast.JoinedStr) else values
        case ast.FormattedValue(value):
            return str(_fold(value))
        case ast.Dict(keys, values):
            return tuple((_fold(key), _fold(value)) for key, value in zip(keys, values, strict=True))
        case ast.UnaryOp(ast.USub(), operand):
            return -_fold(operand)
        case ast.BinOp(left, ast.Add(), right):
            return _fold(left) + _fold(right)
        case ast.Subscript(value, ast.Slice(None, None, step)) if step:
            return _fold(value)[:: _fold(step)]
        case ast.Call(function, arguments, []):
            name = ast.unparse(function) if isinstance(function, ast.Name) or _is_dotted(function) else ""
            if known := _FUNCTIONS.get(name) or _FUNCTIONS.get(name.rpartition(".")[2]):
                return known(*map(_fold, arguments))
            if isinstance(function, ast.Attribute) and function.attr in _TEXT_METHODS:
                result = getattr(_fold(function.value), function.attr)(*map(_fold, arguments))
                return tuple(result) if isinstance(result, list) else result
    raise ValueError


def _is_dotted(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)


def literals_in(node: ast.AST) -> Iterator[tuple[ast.expr, Any]]:
    """Every constant expression, the parts of a larger one included. Docstrings are not values."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if isinstance(node, ast.expr) and (value := value_of(node)) is not UNKNOWN:
        yield node, value
    for child in ast.iter_child_nodes(node):
        yield from literals_in(child)
