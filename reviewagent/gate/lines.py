"""Which statements a patch changes, in the terms that a line tracer reports."""

from __future__ import annotations

import ast

from reviewagent.frozen import frozen
from reviewagent.gate.subject import Subject
from reviewagent.runners.results import SuiteRun
from reviewagent.syntax import first_line


@frozen
class Statement:
    path: str
    # The first changed line of it.
    line: int
    # Its own lines: of a compound statement, only the header.
    span: range
    node: ast.stmt
    # The name of the function around it; None for code that runs on import.
    function: str | None


def changed_statements(subject: Subject, path: str) -> list[Statement]:
    diff = next((diff for diff in subject.diffs if diff.change.new_path == path), None)
    if not diff:
        return []
    changed = {
        n for n, text in diff.added_lines.items() if text.strip() and not text.lstrip().startswith("#")
    }
    found: list[Statement] = []

    def visit(node: ast.AST, function: str | None) -> None:
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith(("TYPE_CHECKING", "== '__main__'")):
            return
        if isinstance(node, ast.stmt) and _is_traced(node):
            span = own_lines(node)
            if touched := changed.intersection(span):
                found.append(Statement(path, min(touched), span, node, function))
        inner = node.name if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) else function
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                visit(child, inner)

    visit(subject.syntax(subject.new_files.get(path)), None)
    return found


def changed_definitions(subject: Subject, path: str) -> set[str]:
    """The names of the functions and classes in which lines were added or removed."""
    hunks = [hunk for diff in subject.diffs if diff.change.new_path == path for hunk in diff.hunks]
    spans = [(hunk.new_offset + bool(hunk.count("+")), hunk.new_offset + hunk.count("+")) for hunk in hunks]
    return {
        node.name
        for node in ast.walk(subject.syntax(subject.new_files.get(path)))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        and any(first <= (node.end_lineno or 0) and last >= node.lineno for first, last in spans)
    }


def own_lines(node: ast.stmt) -> range:
    body = (
        [case.pattern for case in node.cases] if isinstance(node, ast.Match) else getattr(node, "body", None)
    )
    end = max(node.lineno, first_line(body[0]) - 1) if body else node.end_lineno or node.lineno
    return range(first_line(node), end + 1)


def _is_traced(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return False
    if isinstance(node, ast.AnnAssign) and node.value is None:
        return False
    return not isinstance(node, ast.Global | ast.Nonlocal | ast.Try | ast.Pass)


class Coverage:
    def __init__(self, run: SuiteRun) -> None:
        self._by_line: dict[tuple[str, int], set[str]] = {}
        for test, lines in run.lines.items():
            for path, line in lines:
                self._by_line.setdefault((path, line), set()).add(test)

    def tests_running(self, statement: Statement) -> set[str]:
        """The empty name among them stands for import time."""
        return {test for line in statement.span for test in self._by_line.get((statement.path, line), ())}
