"""The runs that judge one project: the baseline, A and B."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from reviewagent.errors import ReviewAgentError
from reviewagent.events import FailureSeen, Monitor, SuiteProgress
from reviewagent.gate.fingerprint import gate_fingerprint
from reviewagent.gate.parallel import together
from reviewagent.gate.regression.base_tests import base_tests_over
from reviewagent.gate.regression.compare import fails_alike
from reviewagent.gate.regression.confirm import Standing, confirm
from reviewagent.gate.regression.early_run import WORTHWHILE_SECONDS, likeliest_tests
from reviewagent.gate.subject import Subject
from reviewagent.git.objects import Tree
from reviewagent.project.classify import Classifier
from reviewagent.runners.protocol import Plan
from reviewagent.runners.python.doctests import runs_doctests
from reviewagent.runners.results import HANG, Result, SuiteRun
from reviewagent.runners.suite import Suite
from reviewagent.store.cache import Cache, digest

_MOST_RESTARTS, _MOST_EARLY_STEPS = 5, 10_000
_PROGRESS_STEPS = 50
_SHORT_SUITE_SECONDS = 1.5


class Baselines:
    """Whole runs of a tree, kept for as long as nothing that could change them changes."""

    def __init__(self, suite: Suite, store: Cache) -> None:
        self._suite, self._store = suite, store

    def _key(self, tree: Tree) -> str:
        suite = self._suite
        facts = (
            suite.environment.fingerprint,
            suite.environment.project,
            suite.sandbox.name,
            suite.surroundings and suite.surroundings.facts,
            gate_fingerprint(),
        )
        return digest("baseline", tree.oid, *facts)

    def stored(self, tree: Tree) -> SuiteRun | None:
        data = self._store.get(self._key(tree))
        return SuiteRun.from_json(data) if data else None

    def keep(self, tree: Tree, run: SuiteRun) -> None:
        # What excuses a patch must be seen anew each time, and these cannot be had by running a few tests.
        ends_badly = run.stopped or run.bad_exit or run.left_running or run.is_under_floor
        if not ends_badly and not any(result.error == HANG for result in run.results.values()):
            self._store.put(self._key(tree), replace(run, lines={}).to_json())

    def forget(self, tree: Tree) -> None:
        self._store.put(self._key(tree), None)

    def measure(self, tree: Tree, monitor: Monitor) -> SuiteRun:
        plan = Plan(is_base=True, on_result=_progress("baseline", monitor))
        run = self._suite.run(tree, plan, monitor)
        run_to_the_end(self._suite, tree, plan, run, monitor)
        self.keep(tree, run)
        return run


def run_to_the_end(
    suite: Suite, tree: Tree, plan: Plan, run: SuiteRun, monitor: Monitor, is_final: Callable[[], bool] = bool
) -> None:
    """Start again behind each test that took the process down, unless `is_final` says not to bother."""
    for _ in range(_MOST_RESTARTS):
        if not run.stopped_in or is_final():
            return
        run.absorb(suite.run(tree, replace(plan, skip=list(run.results)), monitor))


def _progress(label: str, monitor: Monitor) -> Callable[[str, Result, SuiteRun], None]:
    def report(_test: str, _result: Result, run: SuiteRun) -> None:
        done, total = len(run.results), len(run.collected)
        if total and (done == total or done % (total // _PROGRESS_STEPS + 1) == 0):
            monitor.emit(SuiteProgress(label, min(done, total), total))

    return report


@dataclass
class Trial:
    """One tree's run, and what reruns made of its failures."""

    tree: Tree
    run: SuiteRun
    standings: dict[str, Standing]


class Runs:
    baseline: SuiteRun
    files: Classifier
    a: Trial
    b: Trial

    def __init__(
        self, subject: Subject, suite: Suite, store: Cache, monitor: Monitor, *, fresh: bool = False
    ) -> None:
        self.subject, self.suite, self.monitor = subject, suite, monitor
        self.baselines = Baselines(suite, store)
        suite.baseline = None if fresh else self.baselines.stored(subject.base)
        self.watched = sorted(path for path in subject.paths if path.endswith(".py"))
        self._fresh = fresh
        self._early: SuiteRun | None = None
        self._announced = threading.Event()
        self._early_monitor = monitor.child(silent=True)

    def perform(self) -> None:
        subject = self.subject
        patched, is_cached = self.monitor.child(), self.suite.baseline is not None

        def baseline_then_a() -> None:
            try:
                if is_cached and not self._failures_recur():
                    self.suite.baseline = None
                self.learn_baseline()
                if (tree := self._tree_of_a()).oid != subject.result.oid:
                    self.a = self._try(tree, "old tests", self.monitor)
                elif is_cached:
                    self._run_likeliest()
            except ReviewAgentError:
                patched.cancel()
                raise

        def run_b() -> None:
            try:
                self.b = self._earlier_b() or self._try(subject.result, "tests", patched)
                if not (self.suite.baseline and self.suite.baseline.with_outcome("failed")):
                    self._early_monitor.cancel()
            except BaseException:
                self._early_monitor.cancel()
                raise

        together(baseline_then_a, run_b)
        if self.b.run.from_folder and self.baseline.works_without_folder:
            self.b = self._try(subject.result, "tests", self.monitor)  # it ran before that was known
        self.a = getattr(self, "a", self.b)
        for trial in [self.b] if self.a is self.b else [self.b, self.a]:
            self._finish(trial)

    def _failures_recur(self) -> bool:
        """A stored failure excuses nothing until it is seen again."""
        suite, base = self.suite, self.subject.base
        assert suite.baseline
        stored = {test: suite.baseline.results[test] for test in suite.baseline.with_outcome("failed")}
        if not stored or not suite.can("select", base):
            return not stored
        plan = Plan(only=list(stored), tracebacks=False)
        run = suite.run(base, plan, self.monitor)
        run_to_the_end(suite, base, plan, run, self.monitor)
        return all(
            test in run.results and fails_alike(old, run.results[test]) for test, old in stored.items()
        )

    def _earlier_b(self) -> Trial | None:
        """This very tree may have run before, as when an applied candidate is committed."""
        run = None if self._fresh else self.baselines.stored(self.subject.result)
        has_proof = run is not None and bool(self.watched) and set(self.watched) <= set(run.watched)
        return Trial(self.subject.result, run, {}) if run and has_proof else None

    def learn_baseline(self) -> None:
        subject, project = self.subject, self.suite.environment.project
        self.baseline = self.suite.baseline or self.baselines.measure(subject.base, self.monitor)
        self.suite.baseline = self.baseline
        self.files = Classifier(subject.base, subject.result, [project], [self.baseline])

    def _tree_of_a(self) -> Tree:
        subject = self.subject
        parse = subject.parse if runs_doctests(subject.base, self.baseline) else None
        return base_tests_over(subject.base, subject.result, subject.changes, self.files.is_test, parse)

    def _try(self, tree: Tree, label: str, monitor: Monitor) -> Trial:
        progress, baseline = _progress(label, monitor), self.suite.baseline

        def on_result(test: str, result: Result, run: SuiteRun) -> None:
            progress(test, result, run)
            self.announce(test, result)

        # Which changed lines the failing tests reach matters later, and tracing a few tests is free.
        failing = baseline.with_outcome("failed") if baseline else []
        return Trial(
            tree,
            self.suite.run(tree, Plan(watch=self.watched, trace=failing, on_result=on_result), monitor),
            {},
        )

    def _run_likeliest(self) -> None:
        suite, result = self.suite, self.subject.result
        # Where tests already fail, it must be shown that a passing one runs the change.
        is_wanted = self.baseline.seconds >= WORTHWHILE_SECONDS or self.baseline.with_outcome("failed")
        # With a shared service the runs would take turns, and this one would only be in the way.
        if not is_wanted or not suite.can("select", result) or suite.sandbox.services:
            return
        if tests := likeliest_tests(self.subject, self.baseline, self.watched):
            plan = Plan(
                only=tests,
                ranked=True,
                watch=self.watched,
                trace=tests,
                most_steps=_MOST_EARLY_STEPS,
                on_result=lambda test, outcome, _: self.announce(test, outcome),
            )
            with contextlib.suppress(ReviewAgentError):
                self._early = suite.run(result, plan, self._early_monitor)

    def announce(self, test: str, result: Result) -> None:
        baseline = self.suite.baseline
        if result.outcome == "failed" and baseline and baseline.passed(test) and not self._announced.is_set():
            self._announced.set()
            self._early_monitor.cancel()
            self.monitor.emit(FailureSeen(test, result.message.partition("\n")[0]))

    def _finish(self, trial: Trial) -> None:
        def is_the_patchs_fault() -> bool:
            before = {test: self.baseline.result_for(test) for test in trial.run.stopped_in}
            new = [test for test, result in before.items() if not result or result.outcome != "failed"]
            return "confirmed" in self.confirm(trial, new).values()

        plan = Plan(watch=self.watched)
        run_to_the_end(self.suite, trial.tree, plan, trial.run, self.monitor, is_the_patchs_fault)

    def confirm(self, trial: Trial, tests: Collection[str]) -> dict[str, Standing]:
        run, standings = trial.run, trial.standings
        if any(standings.get(test) == "confirmed" for test in run.stopped_in):
            # The tests behind a confirmed crash were never reached; running them would prove nothing more.
            standings |= {
                test: "confirmed" for test in tests if test not in standings and test not in run.results
            }
        if unknown := [test for test in tests if test not in standings]:
            standings |= confirm(self.suite, self.subject.base, trial.tree, unknown, self.monitor)
        return {test: standings[test] for test in tests}

    def trace(self, tests: Collection[str] | None = None) -> SuiteRun:
        """Run the patched tree again, noting the changed files' lines that each test reaches."""
        plan = Plan(only=tests, watch=self.watched, trace=True, tracebacks=False)
        run = self.suite.run(self.subject.result, plan, self.monitor)
        run_to_the_end(self.suite, self.subject.result, plan, run, self.monitor)
        return run

    @property
    def traced_so_far(self) -> SuiteRun:
        return SuiteRun(lines=self.b.run.lines | (self._early or SuiteRun()).lines)

    def trace_sample(self, failing: list[str]) -> SuiteRun:
        """The lines of the `failing` tests, the new ones and the likeliest: often enough, and far quicker than all."""
        if self.baseline.seconds < _SHORT_SUITE_SECONDS:
            return self.trace()
        run = self.b.run
        tests = [test for test in run.with_outcome("passed") if test not in self.baseline.results]
        tests += [] if self._early else likeliest_tests(self.subject, self.baseline, self.watched)
        tests += [test for test in failing if test not in run.lines and not run.results[test].collector]
        sample = self.trace(tests) if tests else SuiteRun()
        sample.lines = self.traced_so_far.lines | sample.lines
        return sample
