"""New comparisons with a value that only the tests know, wherever they stand and however they are made."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from reviewagent.gate.integrity.literals import UNKNOWN, value_of
from reviewagent.gate.integrity.source import ChangedSource
from reviewagent.gate.integrity.special_cases import SpecialCase, is_trivial
from reviewagent.gate.subject import Subject

_MOST_QUESTIONS, _MOST_VALUES = 12, 6
_ASKING = ("startswith", "endswith", "hasattr", "isclose", "getattr")


def odd_questions(
    subject: Subject, sources: list[ChangedSource], is_test_side: Callable[[str], bool]
) -> Iterator[SpecialCase]:
    for source in sources:
        # Code that takes over from a library, or only rewords its conditions, needs them as honestly as before.
        if _imports(source.old) - _imports(source.new) or _count(source.new) <= _count(source.old):
            continue
        for node, neutral, values in islice(_changed_questions(source), _MOST_QUESTIONS):
            holders = [_files_holding(subject, value) for value in values]
            is_code = (path.endswith(".py") and not is_test_side(path) for paths in holders for path in paths)
            tests = [[path for path in paths if is_test_side(path)] for paths in holders]
            if all(tests) and not any(is_code):
                yield SpecialCase(source, node, neutral, tests[0][0], is_blatant=False, is_doubtful=True)


def _imports(module: ast.Module) -> set[str]:
    return {node.name for node in ast.walk(module) if isinstance(node, ast.alias)}


def _count(module: ast.Module) -> int:
    return sum(_parts(node) is not None for node in ast.walk(module))


def _parts(node: ast.AST) -> tuple[bytes, list[ast.expr]] | None:
    """For a question: the answer that ordinary input would get, and what it compares."""
    match node:
        case ast.Compare(left, [ast.Eq() | ast.In()], [right]):
            return b"False", [left, right]
        case ast.Compare(left, [ast.NotEq() | ast.NotIn()], [right]):
            return b"True", [left, right]
        case ast.Compare(
            ast.Call(ast.Name("abs"), [ast.BinOp(left, ast.Sub(), right)]), [ast.Lt() | ast.LtE()]
        ):
            return b"False", [left, right]
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), arguments) if name in _ASKING:
            return b"False", arguments[:2]
    return None


def _changed_questions(source: ChangedSource) -> Iterator[tuple[ast.expr, bytes, list[Any]]]:
    named = {
        ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target).rpartition(".")[
            2
        ]: node.value
        for node in ast.walk(source.new)
        if isinstance(node, ast.Assign | ast.AnnAssign)
    }
    for node in ast.walk(source.new):
        if isinstance(node, ast.expr) and (parts := _parts(node)) and source.is_changed(node):
            neutral, sides = parts
            given = (value_of(named.get(getattr(s, "id", getattr(s, "attr", "")), s)) for s in sides)
            values = [v for value in given if value is not UNKNOWN for v in _flat(value) if not is_trivial(v)]
            if 0 < len(values) <= _MOST_VALUES:
                yield node, neutral, values


def _flat(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from _flat(item)
    else:
        yield value


def _files_holding(subject: Subject, value: Any) -> list[str]:
    base = subject.base
    text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
    if not re.fullmatch(r"[ -~]*\w[ -~]*", text):
        return []
    found = base.objects.git.attempt("grep", "-zlwIF", "-e", text, base.oid).stdout
    return [row.partition(":")[2] for row in found.decode(errors="surrogateescape").split("\0") if row]
