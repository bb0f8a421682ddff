"""Parse Python source for the checks that read it."""

from __future__ import annotations

import ast
import threading
import warnings
from collections.abc import Callable

# Gives the tree of a file's bytes, or raises SyntaxError. The gate's own one understands
# the syntax of the project's Python as well as ours.
Parser = Callable[[bytes], ast.Module]

# Warning filters are global, and building trees on two threads at once trips CPython 3.11 (gh-106905).
_PARSING = threading.Lock()


def parse_python(source: bytes) -> ast.Module:
    with _PARSING, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error) or "the code is nested too deeply") from None


def first_line(node: ast.stmt | ast.pattern) -> int:
    return min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", ()))])


def last_name(node: ast.AST) -> str:
    """`b`, of both `b` and `a.b`. Empty for anything else."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""
