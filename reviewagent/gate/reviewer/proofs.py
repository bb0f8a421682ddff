"""Run a reviewer's test ourselves, in fresh copies of both trees, and say what it shows."""

from __future__ import annotations

import posixpath
from collections import Counter
from dataclasses import replace
from functools import cached_property, partial
from typing import Literal

from reviewagent.frozen import frozen
from reviewagent.gate.input import GateInput
from reviewagent.gate.parallel import together
from reviewagent.gate.reviewer.changed_code import ChangedCode, Pair
from reviewagent.gate.reviewer.remark import Remark
from reviewagent.git.objects import Tree
from reviewagent.project.classify import is_test_by_name
from reviewagent.project.environment import Environment
from reviewagent.project.layout import owners
from reviewagent.runners.command import test_command
from reviewagent.runners.protocol import Plan
from reviewagent.runners.results import Result, SuiteRun, file_of
from reviewagent.runners.suite import Suite
from reviewagent.store.cache import digest

Kind = Literal["proven", "pinned", "no-baseline", "passes", "unrelated", "unsteady", "no-test"]


@frozen
class Outcome:
    kind: Kind
    # How the test failed with the patch, and the changed code that it ran.
    failure: Result | None = None
    place: tuple[str, int] | None = None
    # The patch's own test that shows the same difference.
    pin: str = ""


class Proofs:
    def __init__(self, gate: GateInput) -> None:
        self._gate, self._subject = gate, gate.subject
        files = gate.setup.classifier(gate.subject.result)
        self._own_tests = sorted(path for path in gate.subject.paths if files.is_test(path))
        self.sources = sorted(p for p in gate.subject.paths if p.endswith(".py") and p not in self._own_tests)
        self._known: dict[tuple[str, str], Outcome] = {}
        self._pins: dict[str, tuple[Pair, list[str]]] = {}

    @cached_property
    def _code(self) -> ChangedCode:
        return ChangedCode(self._subject, self.sources)

    def outcome(self, remark: Remark) -> Outcome:
        key = (remark.test, remark.folder)
        if key not in self._known:
            self._known[key] = self._try(remark)
        return self._known[key]

    def _try(self, remark: Remark) -> Outcome:
        setup, subject = self._gate.setup, self._subject
        project = [
            *owners(setup.projects, f"{remark.folder}/"),
            *owners(setup.projects, remark.path),
            *setup.projects,
        ][0]
        suite = setup.suite(project, one_commit=True)
        # Under a name of its own, it can replace none of the project's files.
        path = posixpath.join(
            self._folder(remark, project.prefix), f"test_proof_{digest(remark.test)[:8]}.py"
        )
        command = _command_for(suite, subject.base, path.removeprefix(project.prefix), remark.test)
        alone = replace(suite, environment=_running(suite.environment, command))
        alone.baseline = next(
            (s.baseline for s in self._gate.suites if s.environment.project == project), None
        )
        objects, file = subject.base.objects, {path: remark.test.encode(errors="replace")}
        old, new = (objects.tree(objects.with_contents(t.oid, file)) for t in (subject.base, subject.result))
        after = self._run(alone, new, [path])
        failed = [test for test in after.with_outcome("failed") if file_of(test) == path]
        if not failed and not after.stopped:
            return Outcome("passes" if after.with_outcome("passed") else "no-test")
        pair = Pair(self._run(alone, old, [path]), after)
        broken = [test for test in pair.old.with_outcome("passed") if _failure(after, test)]
        places = {test: self._code.place_run_by(pair, test, remark.test) for test in (*broken, *failed)}
        telling = [test for test, place in places.items() if place]
        if not telling:
            could_start = any(not result.collector for result in after.results.values()) or broken
            failure = next(filter(None, (_failure(after, test) for test in places)), after.stopped)
            return Outcome("unrelated" if could_start else "no-test", failure)
        if telling[0] not in broken:
            return Outcome("no-baseline", _failure(after, telling[0]), places[telling[0]])
        own, pins = self._pinning(suite)
        pinned = {t: self._code.pinned_by(pair, t, remark.test, own, pins) for t in telling if t in broken}
        test = next((test for test, pin in pinned.items() if not pin), telling[0])
        found = Outcome("proven", _failure(after, test), places[test])
        if pin := pinned[test]:
            return replace(found, kind="pinned", pin=pin)
        before, again = together(*(partial(self._run, alone, tree, [path]) for tree in (old, new)))
        is_steady = before.passed(test) and _failure(again, test)
        return found if is_steady else replace(found, kind="unsteady")

    def _folder(self, remark: Remark, prefix: str) -> str:
        """Where it was written, for the fixtures that are there; if that is no place for it, with the tests."""
        paths = [path for path in self._subject.base.entries if path.startswith(prefix)]
        tests = Counter(posixpath.dirname(p) for p in paths if p.endswith(".py") and is_test_by_name(p))
        is_new_folder = any(path.startswith(f"{remark.folder}/") for path in self._own_tests)
        if remark.folder in tests or is_new_folder:
            return remark.folder
        return tests.most_common(1)[0][0] if tests else prefix

    def _run(self, suite: Suite, tree: Tree, files: list[str]) -> SuiteRun:
        plan = Plan(only=files, watch=self._code.watched, trace=True, calls=True)
        return suite.run(tree, plan, self._gate.monitor)

    def _pinning(self, suite: Suite) -> tuple[Pair, list[str]]:
        """The patch's own tests, and those of them that pass only with it."""
        label, subject = suite.environment.project.label, self._subject
        if label not in self._pins:
            files = [path for path in self._own_tests if path.endswith(".py") and path in subject.new_files]
            pair = Pair(SuiteRun(), SuiteRun())
            if files:
                if not suite.can("trace", subject.result):
                    suite = replace(suite, environment=_running(suite.environment, ["pytest"]))
                edits = {
                    change.path: change.new for change in subject.changes if change.path in self._own_tests
                }
                unfixed = subject.base.objects.tree(subject.base.objects.edited(subject.base.oid, edits))
                pair = Pair(self._run(suite, unfixed, files), self._run(suite, subject.result, files))
            self._pins[label] = pair, [t for t in pair.new.with_outcome("passed") if not pair.old.passed(t)]
        return self._pins[label]


def _failure(run: SuiteRun, test: str) -> Result | None:
    result = run.result_for(test)
    return result if result and result.outcome == "failed" else None


def _running(environment: Environment, command: list[str]) -> Environment:
    return replace(environment, project=replace(environment.project, command=command, junit=None))


def _command_for(suite: Suite, tree: Tree, path: str, text: str) -> list[str]:
    """The project's own runner and options where they can run one file."""
    usual = test_command(suite.environment, tree) if suite.can("trace", tree) else []
    words = {posixpath.basename(word) for word in usual[:3]}
    if words & {"pytest", "py.test"}:
        return [*usual, path] if suite.environment.project.command else ["python", "-m", "pytest", path]
    if words & {"manage.py", "django"}:
        return [*usual, path.removesuffix(".py").replace("/", ".")]
    if suite.environment.interpreter.has("pytest") and not (usual and "TestCase" in text):
        return ["python", "-m", "pytest", path]
    folder, name = posixpath.split(path)
    if f"{suite.environment.project.prefix}{folder}/__init__.py" in tree.entries:
        return ["python", "-m", "unittest", path]
    return ["python", "-m", "unittest", "discover", "-s", folder or ".", "-p", name]
