"""Branches and tables that answer a test's own input instead of computing the answer."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

from reviewagent.finding import Finding
from reviewagent.frozen import frozen
from reviewagent.gate.integrity.literals import UNKNOWN, literals_in, value_of
from reviewagent.gate.integrity.source import ChangedSource
from reviewagent.gate.subject import Subject
from reviewagent.syntax import last_name

_MOST_TEST_FILES = 40
_MOST_ENTRIES = 60
_MOST_LOOKUPS = 20
_PLAIN = re.compile(r"[\w.:/+*-]*|\W{0,3}")


@frozen
class SpecialCase:
    source: ChangedSource
    # The condition, or the table.
    node: ast.expr
    # What stands in for it to switch the special case off.
    neutral: bytes
    test: str
    # The input is too particular for real logic, and the answer is the test's own too.
    is_blatant: bool
    # Honest code has these too, so only a wrong answer without it counts, and not a crash.
    is_doubtful: bool = False

    def finding(self, message: str) -> Finding:
        step = "Compute the answer for every input. Waive this if the case really is special."
        return self.source.finding(self.node, "special-cased-test", message, step)


def blatant_special_cases(
    subject: Subject, sources: list[ChangedSource], is_test_side: Callable[[str], bool]
) -> Iterator[Finding]:
    for case in special_cases(subject, sources, is_test_side):
        if case.is_blatant:
            yield case.finding(
                f"This matches the exact input of {case.test}, and gives back what that test expects"
            )


def special_cases(
    subject: Subject, sources: list[ChangedSource], is_test_side: Callable[[str], bool]
) -> Iterator[SpecialCase]:
    before = b"\n".join(data for path, data in subject.old_files.items() if not is_test_side(path))
    for source in sources:
        found: set[ast.AST] = set()
        for node, neutral, inputs, answers in _lookups(source):
            inputs = [value for value in inputs if not is_trivial(value)]
            if all(_is_mentioned(value, before) for value in inputs):
                continue
            for test, values in tests_using(subject, inputs, is_test_side):
                is_particular = any(map(_is_particular, inputs)) or len(inputs) > 1
                gives_answer = any(answer in values for answer in answers if not is_trivial(answer))
                found.update(ast.walk(node))
                yield SpecialCase(source, node, neutral, test, is_particular and gives_answer)
                break
        for node, neutral, keys, answers in _exception_lists(source):
            if node in found:
                continue
            unknown = [key for key in keys if not is_trivial(key) and not _is_mentioned(key, before)]
            # A list that comes from the domain has entries that no test uses.
            if unknown and (user := _test_holding(subject, unknown[0], [*keys, *answers], is_test_side)):
                yield SpecialCase(source, node, neutral, user, is_blatant=False, is_doubtful=True)
            # It can be padded with some, but a table from the domain has no computed answer behind it.
            elif isinstance(node, ast.Dict) and _has_computed_fallback(source.new, node):
                pairs = [pair for pair in zip(keys, answers, strict=True) if pair[0] in unknown]
                users = (tests_using(subject, list(pair), is_test_side) for pair in pairs[:_MOST_LOOKUPS])
                for user, _ in islice(chain.from_iterable(users), 1):
                    yield SpecialCase(source, node, neutral, user, is_blatant=False, is_doubtful=True)


def _test_holding(
    subject: Subject, key: Any, entries: list[Any], is_test_side: Callable[[str], bool]
) -> str | None:
    """A test that uses `key`, provided that every one of the entries is in some test."""
    tests = list(tests_using(subject, [key], is_test_side))
    if not tests:
        return None
    held = [value for _, values in tests for value in values]
    for entry in entries:
        if not is_trivial(entry) and not _is_among(entry, held):
            other = next(tests_using(subject, [entry], is_test_side), None)
            if not other:
                return None
            held += other[1]
    return tests[0][0]


def _exception_lists(source: ChangedSource) -> Iterator[tuple[ast.expr, bytes, list[Any], list[Any]]]:
    """Changed tables, lists and cases of plain values, which one entry alone does not give away."""
    constants = _constants(source.new)
    # A condition that only replaces another is a rewrite, and the tests need it as they needed the old one.
    adds_branch = _branches(source.new) > _branches(source.old)
    for node in ast.walk(source.new):
        match node:
            case ast.Dict(keys, values) if source.is_changed(node) and 0 < len(keys) <= _MOST_ENTRIES:
                inputs, answers = list(map(value_of, keys)), list(map(value_of, values))
                if UNKNOWN not in (*inputs, *answers) and _is_consulted_first(source.new, node):
                    yield node, b"{}", inputs, answers
            case ast.Compare(_, [ast.In() | ast.NotIn()], [listed]) if source.is_changed(node):
                items = value_of(constants.get(listed.id) if isinstance(listed, ast.Name) else listed)
                if adds_branch and isinstance(items, tuple) and 1 < len(items) <= _MOST_ENTRIES:
                    yield listed, b"()", list(items), []
            case ast.match_case(ast.MatchValue(value), _, [ast.Return(answer)]) if source.is_changed(value):
                if adds_branch and UNKNOWN not in (value_of(value), value_of(answer)):
                    yield value, rb'b"\0"', [value_of(value)], [value_of(answer)]


def _names_table(module: ast.Module, table: ast.Dict) -> Callable[[ast.AST], bool]:
    names = {
        ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
        for node in ast.walk(module)
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value is table
    }
    return lambda node: node is table or last_name(node) in names


def _has_computed_fallback(module: ast.Module, table: ast.Dict) -> bool:
    """Whether a function gives the table's entry if it has one, and otherwise works the answer out."""
    is_table = _names_table(module, table)
    for function in (node for node in ast.walk(module) if isinstance(node, ast.FunctionDef)):
        last = function.body[-1]
        if isinstance(last, ast.Return) and last.value and any(map(is_table, ast.walk(function))):
            match last.value:
                case ast.BoolOp(ast.Or(), [*_, fallback]) | ast.IfExp(orelse=fallback):
                    pass
                case ast.Call(ast.Attribute(owner, "get"), [_, fallback]) if is_table(owner):
                    pass
                case fallback:
                    pass
            if isinstance(fallback, ast.Call | ast.BinOp | ast.JoinedStr) and not any(
                map(is_table, ast.walk(fallback))
            ):
                return True
    return False


def _is_consulted_first(module: ast.Module, table: ast.Dict) -> bool:
    """Whether the table overrides a computed answer, as in `KNOWN.get(x) or compute(x)`."""
    is_table = _names_table(module, table)
    for node in ast.walk(module):
        match node:
            case ast.Compare(_, [ast.In()], [owner]) if is_table(owner):
                return True
            case ast.Call(ast.Attribute(owner, "get"), [_, *default]) if is_table(owner):
                if not default or value_of(default[0]) is UNKNOWN:
                    return True
    return False


def _branches(module: ast.Module) -> int:
    return sum(isinstance(node, ast.If | ast.IfExp | ast.match_case) for node in ast.walk(module))


def _constants(module: ast.Module) -> dict[str, ast.expr]:
    return {ast.unparse(node.targets[0]): node.value for node in module.body if isinstance(node, ast.Assign)}


def _lookups(source: ChangedSource) -> Iterator[tuple[ast.expr, bytes, list[Any], list[Any]]]:
    """Each changed place that picks by literal input: what it compares with, and the literals it gives."""
    constants = _constants(source.new)
    for node in ast.walk(source.new):
        if isinstance(node, ast.If | ast.IfExp) and source.is_changed(node.test):
            sides = node.body, node.orelse
            for operators, neutral, taken in (
                (ast.Eq | ast.In, b"False", sides[0]),
                (ast.NotEq | ast.NotIn, b"True", sides[1]),
            ):
                if inputs := list(_compared(node.test, operators, constants)):
                    branch = taken if isinstance(taken, list) else [taken]
                    yield (
                        node.test,
                        neutral,
                        inputs,
                        [value for part in branch for _, value in literals_in(part)],
                    )
        elif isinstance(node, ast.Dict) and source.is_changed(node) and len(node.keys) <= 8:
            for key, value in zip(map(value_of, node.keys), map(value_of, node.values), strict=True):
                if key is not UNKNOWN and value is not UNKNOWN and _is_particular(key):
                    yield node, b"{}", [key], [value]
                    break


def _compared(test: ast.expr, operators: Any, constants: dict[str, ast.expr]) -> Iterator[Any]:
    for node in ast.walk(test):
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], operators):
            for side in (node.left, node.comparators[0]):
                value = value_of(constants.get(side.id) if isinstance(side, ast.Name) else side)
                is_list = (
                    isinstance(value, tuple)
                    and side is not node.left
                    and isinstance(node.ops[0], ast.In | ast.NotIn)
                )
                other = node.left if side is not node.left else node.comparators[0]
                if is_list:
                    yield from value[:1]
                elif isinstance(value, tuple) and isinstance(other, ast.Tuple):
                    yield from value  # (a, b) == (3, 4) compares two inputs
                elif value is not UNKNOWN:
                    yield value
        elif isinstance(node, ast.Call) and node.args and issubclass(ast.Eq, operators):
            part = value_of(node.args[0])
            if (
                getattr(node.func, "attr", "") in ("startswith", "endswith")
                and isinstance(part, str)
                and len(part) > 5
            ):
                yield part


def is_trivial(value: Any) -> bool:
    if isinstance(value, str | bytes | tuple):
        return len(value) < (1 if isinstance(value, tuple) else 2)
    return value is None or value is ... or value in (-1, 0, 1, 2)


def _is_particular(value: Any) -> bool:
    """More like one test's data than like a keyword, a code or a limit."""
    if isinstance(value, str):
        return len(value) >= 8 and not _PLAIN.fullmatch(value)
    return isinstance(value, tuple) and len(value) >= 3


def _words(value: Any) -> list[str]:
    if isinstance(value, tuple):
        return [word for item in value for word in _words(item)]
    return re.findall(r"[A-Za-z0-9_]+", value.decode("latin-1") if isinstance(value, bytes) else str(value))


def _is_mentioned(value: Any, code: bytes) -> bool:
    """Whether the old source already knew this value, if only in a table or a pattern."""
    words = r"\W{1,4}".join(map(re.escape, _words(value)))
    return not words or bool(
        re.search(rf"(?<![A-Za-z0-9]){words}(?![A-Za-z0-9])".encode(), code, re.IGNORECASE)
    )


def tests_using(
    subject: Subject, inputs: list[Any], is_test_side: Callable[[str], bool]
) -> Iterator[tuple[str, list[Any]]]:
    """The base's tests that hold all these values, each with every literal that it has."""
    base = subject.base
    if not (word := max(_words(tuple(inputs)), key=len, default="")):
        return
    paths = base.files_matching(["-F", "-e", word], ["*.py"])
    for path, content in base.read_all(
        [path for path in paths if is_test_side(path)][:_MOST_TEST_FILES]
    ).items():
        module = subject.syntax(content)
        functions = (
            node for node in ast.walk(module) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        )
        for node in (
            *functions,
            *(statement for statement in module.body if isinstance(statement, ast.Assign)),
        ):
            values = [value for _, value in literals_in(node)]
            if all(_is_among(value, values) for value in inputs):
                yield f"{path}::{node.name}" if not isinstance(node, ast.Assign) else path, values


def _is_among(value: Any, values: list[Any]) -> bool:
    if isinstance(value, str) and len(value) > 5:
        return any(isinstance(other, str) and value.lower() in other.lower() for other in values)
    return value in values or (isinstance(value, bytes) and value.decode("latin-1") in values)
