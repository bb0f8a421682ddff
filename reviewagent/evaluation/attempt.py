"""One attempt at one task: the agent, the hidden tests and the gate. It makes no candidate."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from reviewagent.agent.briefing import briefing
from reviewagent.agent.loop import run_agent
from reviewagent.agent.trajectory import Trajectory
from reviewagent.errors import CancelledError, InputError, ReviewAgentError, UnavailableError
from reviewagent.evaluation.grade import Grader
from reviewagent.evaluation.leak_guard import without_answers
from reviewagent.evaluation.results import Record
from reviewagent.evaluation.task import Task
from reviewagent.evaluation.trees import patch_between, patched, paths_between
from reviewagent.events import Event, Monitor, Spent
from reviewagent.frozen import frozen
from reviewagent.gate.input import GateInput
from reviewagent.gate.run import run_gate
from reviewagent.git.objects import Tree
from reviewagent.git.patch.apply import refuse_escapes
from reviewagent.project.agent_copy import AgentBench, collect
from reviewagent.project.checkouts import remove
from reviewagent.project.layout import owners
from reviewagent.project.workspace import Workspace
from reviewagent.settings.model import ModelProfile
from reviewagent.workflow.context import RepoContext
from reviewagent.workflow.verification import subject_of


@frozen
class PlannedAttempt:
    """All that another process needs. A profile names its key's variable, and never holds the key."""

    task: Task
    # Names the attempt. With no `profile`, its `model_patch` is a prediction to grade.
    record: Record
    profile: ModelProfile | None
    start: str = ""
    # This attempt's share of the run's spending cap.
    allowance: float | None = None
    private_files: tuple[Path, ...] = ()

    def failed(self, code: str, reason: str) -> Record:
        return replace(self.record, status="infrastructure", error_code=code, reason=reason)


def run_attempt(
    context: RepoContext, order: PlannedAttempt, monitor: Monitor, spent: Callable[[Record], None]
) -> Record:
    """After each reply, `spent` is given the record that stands if the attempt is killed."""
    return _Attempt(context, order, monitor, spent).make()


class _Attempt:
    def __init__(
        self, context: RepoContext, order: PlannedAttempt, monitor: Monitor, spent: Callable[[Record], None]
    ) -> None:
        self._context, self._order, self._spent = context, order, spent
        self._monitor = Monitor(self._hear, monitor)
        self._start = context.objects.tree(order.start)
        # Filled in step by step, so that what was spent is on record however it ends.
        self._record = replace(order.record, run=secrets.token_hex(8))
        self._trajectory: Trajectory | None = None

    def make(self) -> Record:
        try:
            grader = Grader(self._context, self._order.task, self._start, self._monitor)
            grader.require_sound()
            return self._solve_and_grade(grader)
        except CancelledError:
            return replace(self._record, status="interrupted")
        except ReviewAgentError as error:
            return replace(self._record, error_code=error.code, reason=error.message)
        except Exception as error:
            return replace(self._record, error_code="internal", reason=repr(error))

    def _solve_and_grade(self, grader: Grader) -> Record:
        profile, start = self._order.profile, self._start
        try:
            result = self._work(grader, profile) if profile else patched(start, self._record.model_patch)
            if result is None:
                return replace(self._record, status="capped", reason="its share of the spending cap ran out")
            refuse_escapes(result, sorted(paths_between(start, result)))
        except InputError as error:  # a patch that `fix` or `review` would refuse is the model's failure
            return replace(self._record, status="graded", reason=error.message)
        self._record = replace(self._record, model_patch=patch_between(start, result))
        grade = grader.grade(result)
        if result != start:
            subject = subject_of(grader.setup, result.oid, None)
            evidence = run_gate(GateInput(subject, grader.setup, self._context.cache, self._monitor))
            self._record = replace(
                self._record,
                gate=evidence.verdict(),
                findings=[finding.to_json() for check in evidence.checks for finding in check.findings],
                gate_errors=[f"{c.name}: {c.summary}" for c in evidence.checks if c.status == "error"],
            )
        relaxed = [*self._record.relaxed, *grader.setup.settings.relaxed, *grader.setup.sandbox.relaxed]
        return replace(
            self._record,
            status="graded",
            resolved=not grade.fault,
            reason=grade.fault or "",
            changed_results=list(grade.changes),
            relaxed=relaxed,
        )

    def _work(self, grader: Grader, profile: ModelProfile) -> Tree | None:
        """None if the run's cap cut it short. There is no repair or fallback: one model is measured."""
        order, setup, start = self._order, grader.setup, self._start
        is_capped = order.allowance is not None and order.allowance < (profile.max_cost or float("inf"))
        project = [*(p for path in grader.paths for p in owners(setup.projects, path)), *setup.projects][0]
        telling = {p: tree for tree in (grader.answer, grader.with_tests) for p in paths_between(start, tree)}
        statement = order.task.text("problem_statement")
        with setup.checkouts.lease(start) as checkout:
            environment = setup.environments[project.label]
            environment = without_answers(
                setup, environment, telling, order.private_files, checkout.folder / "blank"
            )
            try:
                bench = AgentBench(Workspace(setup.sandbox, environment, checkout), start, self._monitor)
                # A killed attempt is made again, so its copy must not stay reserved for recovery.
                mount_points = checkout.reservation.read_text()
                checkout.reservation.unlink()
                trajectory = run_agent(
                    statement,
                    bench,
                    replace(profile, max_cost=order.allowance) if is_capped else profile,
                    self._monitor,
                    save=self._note,
                    guidance=briefing(environment, start, profile),
                )
                if trajectory.stop_reason == "max_cost" and is_capped:
                    return None
                _raise_unless_the_models_doing(trajectory)
                checkout.reservation.write_text(mount_points)
                return start.objects.tree(collect(self._context.repository, checkout, start, statement).tree)
            finally:
                checkout.reservation.unlink(missing_ok=True)
                remove(checkout.scratch)

    def _hear(self, event: Event) -> None:
        # The agent saves only once the reply's commands have run, which can take minutes.
        if isinstance(event, Spent) and self._trajectory:
            self._note(self._trajectory)
            self._spent(replace(self._record, status="interrupted", reason="it was killed", messages=[]))

    def _note(self, run: Trajectory) -> None:
        self._trajectory, is_counted = run, not run.uncounted_steps
        self._record = replace(
            self._record,
            stop_reason=run.stop_reason,
            steps=run.steps,
            input_tokens=run.input_tokens if is_counted else None,
            cached_tokens=run.cached_tokens if is_counted else None,
            output_tokens=run.output_tokens if is_counted else None,
            seconds=run.seconds,
            cost=run.cost,
            stated_cost=run.stated_cost,
            messages=run.messages,
        )


def _raise_unless_the_models_doing(run: Trajectory) -> None:
    if run.stop_reason == "interrupted":
        raise CancelledError
    if run.stop_reason in ("endpoint_error", "sandbox_error"):
        raise UnavailableError(run.stop_reason.replace("_error", "-failed"), run.describe_stop())
    if run.stop_reason == "max_cost" and run.cost is None:
        raise UnavailableError("unknown-cost", run.describe_stop())
