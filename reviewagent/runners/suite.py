"""Run one project's tests on any tree, in the sandbox."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from reviewagent.errors import UnavailableError
from reviewagent.events import Monitor
from reviewagent.git.objects import Tree
from reviewagent.project.checkouts import Checkout, Checkouts
from reviewagent.project.environment import Environment
from reviewagent.project.secrets import Masker
from reviewagent.project.surroundings import Surroundings
from reviewagent.project.workspace import Workspace
from reviewagent.runners.command import plain_job, shell_or_words
from reviewagent.runners.junit import JUnitRunner
from reviewagent.runners.protocol import Ability, Plan, Runner, run_job
from reviewagent.runners.python.runner import PythonRunner
from reviewagent.runners.results import Result, SuiteRun, output_of, why_it_failed
from reviewagent.sandbox.protocol import Sandbox

# The first that claims a project runs its tests. The last claims all.
RUNNERS: list[Runner] = [PythonRunner(), JUnitRunner()]
_LONG_SECONDS = 8.0


@dataclass
class Suite:
    sandbox: Sandbox
    checkouts: Checkouts
    environment: Environment
    surroundings: Surroundings | None = None
    baseline: SuiteRun | None = field(default=None, init=False)
    # Set when a tree is ready and its whole suite is about to start.
    under_way: threading.Event = field(default_factory=threading.Event, init=False)
    _running: list[Plan] = field(default_factory=list, init=False)

    @property
    def needs_its_core(self) -> bool:
        """A long run is under way, and there is only one core besides."""
        is_long = self.baseline is not None and self.baseline.seconds > _LONG_SECONDS
        return is_long and bool(self._running) and (os.cpu_count() or 1) <= 2

    def _runner(self, tree: Tree) -> Runner:
        return next(runner for runner in RUNNERS if runner.claims(self.environment, tree))

    def can(self, ability: Ability, tree: Tree) -> bool:
        return ability in self._runner(tree).can

    def run(self, tree: Tree, plan: Plan, monitor: Monitor) -> SuiteRun:
        mask = Masker(self.environment.variables, tree).mask

        def on_result(test: str, result: Result, run: SuiteRun) -> None:
            result.message = mask(result.message)
            if plan.on_result:
                plan.on_result(test, result, run)

        self._running.append(plan)
        try:
            run = self._run(tree, replace(plan, on_result=on_result, baseline=self.baseline), monitor)
        except UnavailableError as error:
            raise UnavailableError(error.code, mask(error.message)) from None
        finally:
            self._running.pop()
        for result in filter(None, [*run.results.values(), run.stopped]):
            result.message, result.output = mask(result.message), mask(result.output)
        return run

    def _run(self, tree: Tree, plan: Plan, monitor: Monitor) -> SuiteRun:
        with self.checkouts.lease(tree) as checkout:
            workspace = self._workspace(checkout, tree)
            if plan.only is None:
                self.under_way.set()
            if failure := self._build(workspace, plan, monitor):
                return SuiteRun(stopped=failure)
            run = self._runner(tree).run(workspace, tree, plan, monitor)
            run.watched = list(plan.watch)
            run.rewritten = checkout.touched(path for path in tree.entries if path.endswith(".py"))
            workspace.refuse_strays((name for name, _ in run.executed), plan.watch)
            if plan.is_base and self.sandbox.can_mount:  # bytecode names the path at which it was made
                checkout.trust_bytecode()
        return run

    @contextlib.contextmanager
    def workspace(self, tree: Tree, monitor: Monitor, *, build: bool = True) -> Iterator[Workspace]:
        """A copy of the tree, built if the project has a build, for jobs other than the tests."""
        with self.checkouts.lease(tree) as checkout:
            workspace = self._workspace(checkout, tree)
            if build:
                self._build(workspace, Plan(), monitor)
            yield workspace

    def _workspace(self, checkout: Checkout, tree: Tree) -> Workspace:
        given = self.surroundings
        mounts = given.add_to(checkout, tree, can_mount=self.sandbox.can_mount) if given else []
        return Workspace(self.sandbox, self.environment, checkout, mounts=mounts)

    def _build(self, workspace: Workspace, plan: Plan, monitor: Monitor) -> Result | None:
        project = self.environment.project
        if project.build:
            job = plain_job(self.environment, shell_or_words(project.build), project.timeout)
            if (done := run_job(workspace, job, plan, monitor)).status:
                output = output_of(done)
                return Result("failed", message=f"the build failed: {why_it_failed(done)}", output=output)
        return None
