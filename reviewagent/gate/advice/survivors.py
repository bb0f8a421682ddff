"""Plant faults in the changed lines, within a time budget, and report a few that no test notices."""

from __future__ import annotations

import ast
import contextlib
import re
import time
from collections.abc import Iterator
from functools import partial
from itertools import islice, zip_longest

from reviewagent.errors import CancelledError
from reviewagent.finding import Finding
from reviewagent.frozen import frozen
from reviewagent.gate.advice.mutants import Mutant, mutants_of
from reviewagent.gate.lines import Coverage, Statement
from reviewagent.gate.parallel import together
from reviewagent.gate.regression.runs import Runs
from reviewagent.runners.protocol import Plan
from reviewagent.runners.results import Result, SuiteRun
from reviewagent.syntax import bare_code
from reviewagent.text import plural

_MOST_SHOWN = 5
_AT_ONCE = 2
_MOST_REVERTED = 20
_LONGEST_OLD_LINE = 70
_DECLARATIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORT_OR_BLANK = re.compile(rb"\s*(import |from \S+ import |#|$)")


@frozen
class _Planted:
    path: str
    mutant: Mutant
    # The passing tests that run the line; None if it runs on import, so that any test might notice.
    tests: list[str] | None


class Survivors:
    def __init__(self, runs: Runs, traced: SuiteRun, seconds: float) -> None:
        self._runs, self._traced = runs, traced
        self._deadline = time.monotonic() + seconds
        self._coverage = Coverage(traced)
        self.tried = self.planned = 0

    def find(self, paths: list[str], statements: list[Statement]) -> list[Finding]:
        covered = [statement for statement in statements if self._coverage.tests_running(statement)]
        # One mutant of each statement before a second of any, so that a short budget still sees them all.
        waiting = [p for rank in zip_longest(*map(self._planted_in, covered)) for p in rank if p]
        waiting += islice((p for path in paths for p in self._reverted(path, covered)), _MOST_REVERTED)
        self.planned = len(waiting)
        found: dict[tuple[str, int], Finding] = {}
        while waiting and len(found) < _MOST_SHOWN and time.monotonic() < self._deadline:
            batch, waiting = waiting[:_AT_ONCE], waiting[_AT_ONCE:]
            self.tried += len(batch)
            for finding in filter(None, together(*(partial(self._try, planted) for planted in batch))):
                found.setdefault((finding.path or "", finding.line or 0), finding)
            waiting = [planted for planted in waiting if (planted.path, planted.mutant.line) not in found]
        return [found[place] for place in sorted(found)][:_MOST_SHOWN]

    def _tests_for(self, statement: Statement) -> list[str] | None:
        tests = self._coverage.tests_running(statement)
        return None if "" in tests else [test for test in tests if self._traced.passed(test)]

    def _planted_in(self, statement: Statement) -> Iterator[_Planted]:
        subject = self._runs.subject
        changed = next(diff for diff in subject.diffs if diff.path == statement.path).added_lines
        for mutant in mutants_of(subject.new_files[statement.path], statement.node):
            if mutant.line in changed and self._parses(mutant.content):
                yield _Planted(statement.path, mutant, self._tests_for(statement))

    def _reverted(self, path: str, covered: list[Statement]) -> Iterator[_Planted]:
        """The old code is the most telling mutant of all: if it survives, no test pins the change."""
        subject = self._runs.subject
        diff = next((diff for diff in subject.diffs if diff.path == path), None)
        if not diff or not diff.change.old_path or path not in subject.new_files:
            return
        before = subject.old_files[diff.change.old_path].split(b"\n")
        after = subject.new_files[path].split(b"\n")
        code = bare_code(subject.syntax(subject.new_files[path]))
        for hunk in diff.hunks:
            start, end = hunk.new_offset, hunk.new_offset + hunk.count("+")
            old = before[hunk.old_offset : hunk.old_offset + hunk.count("-")]
            own = [s for s in covered if s.path == path and s.span.start <= end and s.span.stop > start + 1]
            if end > start and (not own or (not old and isinstance(own[0].node, _DECLARATIONS))):
                continue
            if all(_IMPORT_OR_BLANK.match(line) for line in (*old, *after[start:end])):
                continue
            content = b"\n".join([*after[:start], *old, *after[end:]])
            if self._parses(content) and bare_code(subject.syntax(content)) != code:
                line = own[0].line if own else max(start, 1)
                mutant = Mutant(max(line, min(start + 1, end)), _undoing(old, end - start), content, 0)
                yield _Planted(path, mutant, self._tests_for(own[0]) if own else None)

    def _parses(self, content: bytes) -> bool:
        return bool(self._runs.subject.syntax(content).body)

    def _try(self, planted: _Planted) -> Finding | None:
        if planted.tests and self._is_noticed(planted, planted.tests):
            return None
        # A cache or a shared fixture carries a line's effect to tests that never run it.
        has_time = planted.tests is None or time.monotonic() + self._runs.baseline.seconds < self._deadline
        if has_time and self._is_noticed(planted, None):
            return None
        mutant = planted.mutant
        who = "all tests" if has_time else f"the {plural(len(planted.tests or ()), 'test')} that run it"
        message = f"With {mutant.change} on line {mutant.line}, {who} still pass"
        step = "Check this line by eye, or add a test that tells the two apart."
        return Finding(
            check="advice",
            rule="surviving-mutant",
            message=message,
            blocking=False,
            path=planted.path,
            line=mutant.line,
            key=f"{mutant.line} {mutant.change}",
            next_step=step,
        )

    def _is_noticed(self, planted: _Planted, tests: list[str] | None) -> bool:
        runs, result = self._runs, self._runs.subject.result
        tree = result.objects.tree(
            result.objects.with_contents(result.oid, {planted.path: planted.mutant.content})
        )
        monitor = runs.monitor.child(silent=True)

        def stop_at_first_failure(test: str, outcome: Result, _run: SuiteRun) -> None:
            if outcome.outcome == "failed" and self._traced.passed(test):
                monitor.cancel()

        plan = Plan(only=tests, timeout=5 + 3 * self._traced.seconds, on_result=stop_at_first_failure)
        with contextlib.suppress(CancelledError):
            run = runs.suite.run(tree, plan, monitor)
            return not all(map(run.passed, tests or self._traced.with_outcome("passed")))
        runs.monitor.raise_if_cancelled()
        return True


def _undoing(old: list[bytes], added: int) -> str:
    if not old:
        return "the new code removed"
    text = old[0].decode(errors="replace").strip()
    is_short = len(old) == 1 and len(text) <= _LONGEST_OLD_LINE
    if added:
        return f"the code changed back to `{text}`" if is_short else "the code changed back"
    return f"the removed `{text}` put back" if is_short else "the removed code put back"
