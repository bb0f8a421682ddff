"""Changed code that the tests could not really check, each case with how to check it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from reviewagent.finding import NOT_VERIFIED, Finding
from reviewagent.gate.regression.explain import what_happens
from reviewagent.gate.regression.runs import Runs
from reviewagent.gate.regression.unrun_tests import UnrunTests
from reviewagent.git.objects import SUBMODULE
from reviewagent.project.classify import is_test_by_name
from reviewagent.runners.javascript import how_to_repair, is_javascript
from reviewagent.runners.missing_access import likely_lack, next_step
from reviewagent.runners.python.skips import Skips
from reviewagent.runners.results import Result
from reviewagent.syntax import bare_code, first_line

_COMPILED = re.compile(r".*\.(c|cc|cpp|cxx|h|hh|hpp|pyx|pxd|pxi|rs|f|f90|cu|m|mm|proto)")


def not_verified(
    message: str, step: str, *, key: str, path: str | None = None, line: int | None = None
) -> Finding:
    return Finding(
        check="tests", rule=NOT_VERIFIED, message=message, next_step=step, key=key, path=path, line=line
    )


def _text_of(statement: ast.stmt, lines: list[bytes]) -> list[bytes]:
    return lines[first_line(statement) - 1 : statement.end_lineno]


class Gaps:
    def __init__(self, runs: Runs, paths: list[str], skips: Skips) -> None:
        """`paths` are the changed files that this project's tests answer for."""
        self._runs, self._subject, self._skips = runs, runs.subject, skips
        self._code = [
            path for path in paths if runs.files.kind(path) == "source" and self._changes_behaviour(path)
        ]
        self._label = runs.suite.environment.project.label

    def _changes_behaviour(self, path: str) -> bool:
        old, new = self._subject.old_files.get(path), self._subject.new_files.get(path)
        if not path.endswith(".py") or not old or not new:
            return True
        before, after = self._subject.syntax(old), self._subject.syntax(new)
        if len(before.body) == len(after.body) and after.body:
            # Statement by statement, so that the first difference ends the comparing.
            texts = old.splitlines(), new.splitlines()
            pairs = zip(before.body, after.body, strict=True)
            differing = ((a, b) for a, b in pairs if _text_of(a, texts[0]) != _text_of(b, texts[1]))
            return any(bare_code(ast.Module([a], [])) != bare_code(ast.Module([b], [])) for a, b in differing)
        return not after.body or bare_code(before) != bare_code(after)

    def findings(self) -> list[Finding]:
        unrun = UnrunTests(self._runs, self._code, self._skips)
        lacks = list(unrun.lacking())
        if not self._code:
            return lacks
        found = [*self._not_rebuilt(), *lacks]
        if not any(finding.blocking for finding in lacks):
            found += list(self._no_passing_test()) or unrun.findings()
        return found

    def _not_rebuilt(self) -> Iterator[Finding]:
        project, entries = self._runs.suite.environment.project, self._subject.result.entries
        for path in self._code:
            if path in entries and entries[path].mode == SUBMODULE:
                step = "Check out the submodule's new commit, and run the tests yourself."
                yield not_verified(
                    "The submodule moves, and the tests ran with its files as they are",
                    step,
                    key="submodule",
                    path=path,
                )
        rebuilds = project.build or not self._runs.suite.can("prove-source", self._subject.result)
        if not rebuilds and (sources := [path for path in self._code if _COMPILED.fullmatch(path)]):
            message = f"{', '.join(sources[:3])} changed, and the tests ran against the old build"
            step = "Set `build` under [tests] in reviewagent.toml to the command that builds in place."
            yield not_verified(message, step, key="not-rebuilt", path=sources[0])

    def _no_passing_test(self) -> Iterator[Finding]:
        baseline, run = self._runs.baseline, self._runs.a.run
        where = "This project" if self._label == "." else self._label
        if baseline.canary == "passed":
            message = f"{where} reports even a test that must fail as passed"
            yield not_verified(
                message, "Remove the hook that rewrites test outcomes.", key=f"cannot-fail {self._label}"
            )
        elif not baseline.with_outcome("passed") and not run.with_outcome("passed"):
            trouble = run.stopped or next((r for r in run.results.values() if r.outcome == "failed"), None)
            step = self._how_to_get_a_passing_test(trouble)
            message = f"{where} had no passing test before this patch, so nothing independent checks it"
            finding = not_verified(message, step, key=f"no-test {self._label}")
            yield replace(finding, detail=trouble.message, output=trouble.output) if trouble else finding
        elif baseline.stopped and run.stopped:
            message = f"The test run {what_happens(run.stopped)} with and without this patch"
            finding = not_verified(
                message, "Fix or deselect the tests that end the run.", key=f"cut-short {self._label}"
            )
            yield replace(finding, detail=run.stopped.message, output=run.stopped.output)

    def _how_to_get_a_passing_test(self, trouble: Result | None) -> str:
        environment = self._runs.suite.environment
        python = environment.interpreter.executable
        unrun = [trouble] if trouble else self._runs.a.run.results.values()
        if lack := next(filter(None, map(likely_lack, unrun)), None):
            return next_step(lack)
        if is_javascript(environment.project):
            return how_to_repair(environment.project)
        has_tests = any(path.endswith(".py") and is_test_by_name(path) for path in self._subject.base.entries)
        if has_tests and not environment.project.command and not environment.interpreter.has("pytest"):
            return f"pytest is not installed for {python}. Install it, or set `python` in reviewagent.toml."
        if not trouble:
            return "Add a test, or set `command` under [tests] in reviewagent.toml."
        step = f"Make them pass with {python}, or set `python` or `command` in reviewagent.toml."
        if trouble.message.startswith(("ModuleNotFoundError", "ImportError", "FileNotFoundError")):
            step += " Files that git ignores are hidden from them, unless listed in `mounts` in your own config.toml."
        return step
