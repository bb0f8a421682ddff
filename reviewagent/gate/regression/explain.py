"""Turn test results into findings that a person can act on: one for each cause."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Iterable

from reviewagent.finding import Finding
from reviewagent.frozen import frozen
from reviewagent.gate.subject import Subject
from reviewagent.git.objects import Tree
from reviewagent.runners.results import CRASH, HANG, USEFUL_LINES, Result, SuiteRun, file_of, function_of
from reviewagent.syntax import docstrings, first_line

_ASSERTION_ERRORS = ("AssertionError", "Failed", "DocTestFailure", "")
_DETAIL_LINES = 6


@frozen
class Group:
    """Tests that went wrong for one reason."""

    tests: list[str]
    result: Result | None

    @property
    def names(self) -> str:
        """The subject of a sentence: "test_a", "test_a (3 cases)" or "test_a and 4 more tests"."""
        first = self.tests[0].partition("::")[2] or self.tests[0]
        if len(self.tests) == 1:
            return first
        function = first.partition("[")[0]
        if len({function_of(test) for test in self.tests}) == 1:
            return f"{function} ({len(self.tests)} cases)"
        return f"{function} (and {len(self.tests) - 1:,} more)"


def by_cause(tests: Iterable[str], run: SuiteRun) -> list[Group]:
    groups: dict[object, Group] = {}
    for test in tests:
        result = run.result_for(test)
        groups.setdefault(_cause(test, result), Group([], result)).tests.append(test)
    return list(groups.values())


def _cause(test: str, result: Result | None) -> object:
    if result is None:
        return "missing"
    gist = re.sub(
        r"0x[0-9a-f]+", "", result.message.rpartition("\n")[2] if result.collector else result.message
    )
    if result.outcome == "skipped" or result.collector or result.path is None:
        return result.outcome, gist
    if result.error in _ASSERTION_ERRORS:
        return result.path, result.line
    return result.error, gist.partition("\n")[0]


def finding_for(
    group: Group,
    tree: Tree,
    baseline: SuiteRun,
    *,
    rule: str,
    message: str,
    next_step: str = "",
    waivable: bool = True,
) -> Finding:
    """`tree` is the one that was run, so that the line numbers are its own."""
    result, first = group.result or Result("skipped"), group.tests[0]
    defined = result if result.path else baseline.results.get(first, result)
    path, line = defined.path or file_of(first), defined.line
    frames = [frame for frame in result.frames if frame[0] == path]
    line = frames[-1][1] if frames else line
    source = _line_of(tree, path, line) if frames else ""
    error = [line for line in result.message.splitlines() if line.strip()]
    most = _DETAIL_LINES if result.frames else USEFUL_LINES
    detail = [*([f"> {source}"] if source else []), *error[:most], *["..."] * (len(error) > most)]
    if result.frames and result.frames[-1][0] != path:
        detail.append("raised at {}:{}".format(*result.frames[-1]))
    return Finding(
        check="tests",
        rule=rule,
        message=message,
        waivable=waivable,
        path=path if path in tree.entries else None,
        line=line if path in tree.entries else None,
        key="\n".join(sorted(map(function_of, group.tests))),
        detail="\n".join(detail),
        next_step=next_step,
        tests=tuple(group.tests),
        output=result.output,
    )


def _line_of(tree: Tree, path: str, line: int | None) -> str:
    lines = (tree.read(path) or b"").splitlines()
    return lines[line - 1].decode(errors="replace").strip() if line and line <= len(lines) else ""


def what_happens(result: Result | None) -> str:
    """The end of a sentence about a test: what it does in a run."""
    if result is None:
        return "is gone"
    if result.outcome != "failed":
        return "passes" if result.outcome == "passed" else "is skipped"
    if result.masked:
        return "raises, though a hook reports it as passed,"
    if result.collector or (result.path is None and not result.error):
        return "cannot be loaded" if result.collector else "fails"
    return {CRASH: "crashes or exits early", HANG: "hangs"}.get(result.error, "fails")


def definition(subject: Subject, tree: Tree, test: str, result: Result | None) -> str | None:
    """A test's source, with its decorators. Of a doctest, the docstring."""
    path = (result.path if result else None) or file_of(test)
    source = tree.read(path)
    name = function_of(test).rpartition("::")[2].rpartition(".")[2]
    if not source or not path.endswith(".py"):
        return None
    named = [
        (n, text) for full, n, text in docstrings(subject.syntax(source)) if full.rpartition(".")[2] == name
    ]
    nodes = [(node, text) for node, text in named if isinstance(node, ast.stmt)]
    if not nodes:
        return None
    wanted = result.line if result and result.line else 0
    node, text = min(nodes, key=lambda pair: abs(pair[0].lineno - wanted))
    shown = text if text and ">>>" in str(text.value) else node
    start = first_line(shown)
    return textwrap.dedent(
        b"\n".join(source.splitlines()[start - 1 : shown.end_lineno]).decode(errors="replace")
    )
