"""What the sources of tasks share: a task before it has a statement, and the code at HEAD."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import field
from functools import cached_property

from reviewagent.evaluation.suites import Suites, fails
from reviewagent.evaluation.task import Flaw
from reviewagent.evaluation.trees import committed, with_policy
from reviewagent.events import Monitor
from reviewagent.frozen import frozen
from reviewagent.git.history import History
from reviewagent.git.objects import Tree
from reviewagent.project.classify import Classifier
from reviewagent.runners.protocol import Plan
from reviewagent.runners.results import SuiteRun, file_of
from reviewagent.workflow.context import RepoContext
from reviewagent.workflow.verification import ready_setup


class DroppedError(Exception):
    """This would not be a valid task. The message is the reason, and names no particulars."""


@frozen
class Draft:
    commit: str
    start: Tree
    answer: Tree
    with_tests: Tree
    description: str
    must_keep: list[str]
    # The message of each test that must come to pass.
    failures: dict[str, str] = field(default_factory=dict)
    flaw: Flaw | None = None


def confirmed_failures(suites: Suites, tree: Tree, run: SuiteRun, tests: Collection[str]) -> dict[str, str]:
    """The messages of `tests`, which failed in `run`, if they all fail again."""
    # A test that was never collected cannot be asked for by name.
    again = suites.run(tree, Plan(only=tests if all(test in run.results for test in tests) else None))
    if not all(fails(again, test) for test in tests):
        raise DroppedError("its tests are flaky")
    return {test: result.message for test in tests if (result := run.result_for(test))}


class Head:
    def __init__(self, context: RepoContext, monitor: Monitor) -> None:
        self.context, self.monitor = context, monitor
        self.tree = with_policy(context, committed(context, "HEAD"))
        self.history = History(context.repository)
        self.commit = self.history.resolve("HEAD")
        self.setup = ready_setup(context, self.tree.oid, one_commit=True)

    def suites(self, *paths: str) -> Suites:
        return Suites(self.setup, self.context.cache, self.monitor, paths)

    @cached_property
    def baseline(self) -> SuiteRun:
        return self.suites().baseline(self.tree)

    @cached_property
    def files(self) -> Classifier:
        return Classifier(self.tree, self.tree, self.setup.projects, [self.baseline])

    @cached_property
    def sources(self) -> list[str]:
        tests = {file_of(test) for test in self.baseline.modules}
        return sorted(
            p for p in self.tree.entries if p.endswith(".py") and p not in tests and not self.files.is_test(p)
        )

    @cached_property
    def _traced(self) -> SuiteRun:
        return self.suites().run(self.tree, Plan(watch=self.sources, trace=True))

    @cached_property
    def steady(self) -> list[str]:
        """The tests that passed twice."""
        return [test for test in self.baseline.with_outcome("passed") if self._traced.passed(test)]

    @cached_property
    def _covered(self) -> set[tuple[str, int]]:
        return {(path, line) for test in self.steady for path, line in self._traced.lines.get(test, ())}

    def is_tested(self, path: str, line: int) -> bool:
        """With a runner that cannot be traced, any line may be."""
        return (path, line) in self._covered if self._traced.lines else bool(self.steady)
