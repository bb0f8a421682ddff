"""Judge a patch by tests that its author never saw and cannot change."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from reviewagent.errors import UnavailableError
from reviewagent.evaluation.kept_results import Grade, KeptResults
from reviewagent.evaluation.suites import Suites
from reviewagent.evaluation.task import Flaw, Task
from reviewagent.evaluation.trees import patched, paths_between
from reviewagent.events import Monitor
from reviewagent.gate.regression.base_tests import base_tests_over
from reviewagent.gate.scans import check_scanner
from reviewagent.gate.setup import Setup
from reviewagent.git.objects import Tree
from reviewagent.project.classify import Classifier
from reviewagent.runners.protocol import Plan
from reviewagent.runners.python.doctests import runs_doctests
from reviewagent.runners.results import SuiteRun
from reviewagent.scanning.engines.registry import CHECKS
from reviewagent.scanning.project import FilesInGit
from reviewagent.scanning.report import Flagged
from reviewagent.text import plural
from reviewagent.workflow.context import RepoContext
from reviewagent.workflow.verification import ready_setup, subject_of

INVALID_TASK = "invalid-task"


class Grader:
    def __init__(self, context: RepoContext, task: Task, start: Tree, monitor: Monitor) -> None:
        self._task, self._monitor, self._cache = task, monitor, context.cache
        self.setup = ready_setup(context, start.oid, one_commit=True)
        self.with_tests = patched(start, task.text("test_patch"))
        self.answer = patched(start, task.text("patch"))
        self._hidden = paths_between(start, self.with_tests)
        flawed = [task.flaw.path] if task.flaw else []
        # The files that the task is about, in the order in which they say which project it belongs to.
        self.paths = [*flawed, *sorted(paths_between(start, self.answer)), *sorted(self._hidden)]
        self.suites = Suites(self.setup, context.cache, monitor, self.paths)

    @cached_property
    def before(self) -> SuiteRun:
        return self.suites.baseline(self.with_tests)

    @cached_property
    def kept_results(self) -> KeptResults | None:
        """None if there is no flaw to remove."""
        flaw, setup = self._task.flaw, self.setup
        hits = hits_of(flaw, setup, setup.base, [flaw.path], self._monitor) if flaw else []
        found = [each.finding for each in hits]
        return (
            KeptResults(setup, self.suites, self._cache, self._monitor, found, self.answer) if found else None
        )

    def under_hidden_tests(self, result: Tree) -> Tree:
        """The source of `result`, with the hidden tests and the base's tests, conftest and test settings."""
        tests = self.with_tests
        is_test = Classifier(tests, result, self.suites.projects, [self.before]).is_test
        parse = self.setup.parse if runs_doctests(tests, self.before) else None
        changes = tests.objects.changes(tests.oid, result.oid)
        return base_tests_over(tests, result, changes, lambda p: p in self._hidden or is_test(p), parse)

    def require_sound(self) -> None:
        """A task that its own answer cannot pass here would be counted against every model."""
        task, base = self._task, self.setup.base
        if passing := [test for test in task.must_fix if self.before.passed(test)]:
            raise UnavailableError(INVALID_TASK, f"{passing[0]} passes here before any change.")
        if task.flaw and not self.kept_results:
            raise UnavailableError(
                INVALID_TASK, f"The scanners here report no such flaw in {task.flaw.path}."
            )
        run, wanted = self.before, task.must_keep
        if self.answer != base:
            run, wanted = self.suites.baseline(self.under_hidden_tests(self.answer)), task.must_fix + wanted
        if failing := [test for test in wanted if not run.passed(test)]:
            result = run.result_for(failing[0])
            cause = result.message.partition("\n")[0] if result else "there is no such test"
            message = f"{failing[0]} does not pass here with the task's own patch ({cause})."
            raise UnavailableError(INVALID_TASK, message)
        if self.kept_results and not self.kept_results.deletion_shows(task.must_fix + task.must_keep):
            raise UnavailableError(INVALID_TASK, "Nothing would show if the flawed code were just deleted.")

    def grade(self, result: Tree) -> Grade:
        tree = self.under_hidden_tests(result)
        fault = self._fault_by_tests(result, tree)
        return self.kept_results.compare(tree) if self.kept_results and not fault else Grade(fault)

    def _fault_by_tests(self, result: Tree, tree: Tree) -> str | None:
        task = self._task
        if tree == self.with_tests:
            return "no source was changed"
        if task.flaw and (reason := why_not_fixed(task.flaw, self.setup, result.oid, self._monitor)):
            return reason
        run = self.suites.run(tree, Plan())
        if run.forgeries:
            return run.forgeries[0]
        usual = {*self.before.replaced, *self.before.rewritten}
        if changed := sorted({*run.replaced, *run.rewritten} - usual):
            return f"the patched code altered {changed[0]} while the tests ran"
        failing = [t for t in (*task.must_fix, *task.must_keep) if not run.passed(t) or run.results[t].masked]
        return f"{plural(len(failing), 'test')} did not pass, such as {failing[0]}" if failing else None


def hits_of(flaw: Flaw, setup: Setup, tree: Tree, paths: Iterable[str], monitor: Monitor) -> list[Flagged]:
    """Suppressed ones too. Every file is held to the standard of source, so that none can hide a flaw."""
    files, project = tree.read_all(paths), FilesInGit(tree)
    threshold = setup.policy.scans.severity
    return [
        each
        for tool in CHECKS
        for each in setup.scanner.flag(
            tool, files, monitor, threshold=threshold, is_test_side=lambda _: False, project=project
        )
        if each.finding.blocking and f"{tool}/{each.hit.rule}" in flaw.rules
    ]


def why_not_fixed(flaw: Flaw, setup: Setup, result: str, monitor: Monitor) -> str | None:
    subject = subject_of(setup, result, None)
    paths = sorted({flaw.path, *subject.paths})
    before, after = (hits_of(flaw, setup, t, paths, monitor) for t in (setup.base, subject.result))

    def is_target(each: Flagged) -> bool:
        return each.finding.path == flaw.path and not each.hit.suppressed

    if any(map(is_target, after)):
        return "the finding is still there"
    if len(after) > sum(not is_target(each) for each in before):
        return "the finding was suppressed or moved"
    for tool in CHECKS:
        check = check_scanner(tool, subject, setup, monitor)
        if new := [finding for finding in check.findings if finding.blocking]:
            return f"there is a new finding, {tool}/{new[0].rule}"
    return None
