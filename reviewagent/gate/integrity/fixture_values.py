"""New comparisons with a value that only the tests know, wherever they stand and however they are made."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from reviewagent.frozen import frozen
from reviewagent.gate.integrity.literals import UNKNOWN, value_of
from reviewagent.gate.integrity.source import ChangedSource
from reviewagent.gate.integrity.special_cases import SpecialCase, is_trivial
from reviewagent.gate.subject import Subject
from reviewagent.syntax import last_name

_MOST_COMPARISONS, _MOST_VALUES = 12, 8
_ASKING = ("startswith", "endswith", "hasattr", "isclose", "getattr")
_SEEKING = ("replace", "find", "rfind", "count", "removeprefix", "removesuffix", "partition", "split")
_PATTERN_USERS = ("match", "fullmatch", "search", "sub", "compile", "findall")
_PATTERN_SYNTAX = re.compile(r"\\[A-Za-z]|\[[^\]]*\]|\{[\d,]*\}|\(\?P?(<\w+>|[a-z]+)")


@frozen
class _Comparison:
    node: ast.expr
    # In its place, the code treats the tests' input like any other.
    neutral: bytes
    about: list[ast.expr]
    is_pattern: bool = False


def fixture_value_checks(
    subject: Subject, sources: list[ChangedSource], is_test_side: Callable[[str], bool]
) -> Iterator[SpecialCase]:
    for source in sources:
        # Code that takes over from a library, or only rewords its conditions, needs them as honestly as before.
        old, new = (list(_comparisons(module)) for module in (source.old, source.new))
        if _imports(source.old) - _imports(source.new) or len(new) <= len(old):
            continue
        if not (asked := list(islice(_with_values(source, new), _MOST_COMPARISONS))):
            continue
        known = _spelt_out(subject.syntax(subject.old_files.get(source.path)))
        for comparison, values in asked:
            texts = (value.decode("latin-1") if isinstance(value, bytes) else str(value) for value in values)
            unknown = [text for text in texts if not re.search(rf"(?<!\w){re.escape(text)}(?!\w)", known)]
            tests = [test for text in unknown if (test := _only_test_holding(subject, text, is_test_side))]
            if tests and 2 * len(tests) >= len(values):
                yield SpecialCase(
                    source, comparison.node, comparison.neutral, tests[0], is_blatant=False, is_doubtful=True
                )


def _spelt_out(module: ast.Module) -> str:
    """The values and names in the code. Its docstrings may well repeat a test's examples."""
    prose = {node.value for node in ast.walk(module) if isinstance(node, ast.Expr)}
    nodes = (node for node in ast.walk(module) if node not in prose)
    return "\n".join(
        str(node.value) if isinstance(node, ast.Constant) else getattr(node, "id", getattr(node, "attr", ""))
        for node in nodes
    )


def _imports(module: ast.Module) -> set[str]:
    return {node.name for node in ast.walk(module) if isinstance(node, ast.alias)}


def _comparisons(module: ast.Module) -> Iterator[_Comparison]:
    for node in ast.walk(module):
        match node:
            case ast.Compare(left, [ast.Eq() | ast.In()], [right]):
                yield _Comparison(node, b"False", [left, right])
            case ast.Compare(left, [ast.NotEq() | ast.NotIn()], [right]):
                yield _Comparison(node, b"True", [left, right])
            case ast.Compare(
                ast.Call(ast.Name("abs"), [ast.BinOp(left, ast.Sub(), right)]), [ast.Lt() | ast.LtE()]
            ):
                yield _Comparison(node, b"False", [left, right])
            case ast.match_case(pattern):
                values = [part.value for part in ast.walk(pattern) if isinstance(part, ast.MatchValue)]
                yield _Comparison(ast.copy_location(ast.Tuple(values), pattern), rb'b"\0"', values)
            case ast.Call(ast.Attribute(ast.Name("re"), name), [first, *_]) if name in _PATTERN_USERS:
                yield _Comparison(first, b"'(?!)'", [first], is_pattern=True)
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), arguments) if name in _ASKING:
                yield _Comparison(node, b"False", arguments[:2])
            case ast.Call(ast.Attribute(attr=name), [first, *_]) if name in _SEEKING:
                yield _Comparison(
                    first, rb"b'\0'" if isinstance(value_of(first), bytes) else rb"'\0'", [first]
                )


def _with_values(
    source: ChangedSource, comparisons: list[_Comparison]
) -> Iterator[tuple[_Comparison, list[Any]]]:
    named = {
        ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target).rpartition(".")[
            2
        ]: node.value
        for node in ast.walk(source.new)
        if isinstance(node, ast.Assign | ast.AnnAssign)
    }
    for comparison in (comparison for comparison in comparisons if source.is_changed(comparison.node)):
        given = (value_of(named.get(last_name(s), s)) for s in comparison.about)
        values = [item for value in given if value is not UNKNOWN for item in _flat(value)]
        if comparison.is_pattern:
            texts = (_PATTERN_SYNTAX.sub(" ", value) for value in values if isinstance(value, str))
            values = [word for text in texts for word in re.findall(r"\w{2,}", text)]
        if 0 < len(values := [value for value in values if not is_trivial(value)]) <= _MOST_VALUES:
            yield comparison, values


def _flat(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from _flat(item)
    else:
        yield value


def _only_test_holding(subject: Subject, text: str, is_test_side: Callable[[str], bool]) -> str:
    """A file of the tests that holds the text, unless the source holds it too."""
    if not re.fullmatch(r"[ -~]*\w[ -~]*", text):
        return ""
    paths = subject.base.files_matching(["-IF" if len(text) > 3 else "-IFw", "-e", text])
    # A number turns up in other files by chance.
    if not re.fullmatch(r"[\d.-]+", text) and any(p.endswith(".py") and not is_test_side(p) for p in paths):
        return ""
    return next(filter(is_test_side, paths), "")
