"""Let the agent work on a copy, and keep whatever it got done, however it ends."""

from __future__ import annotations

import contextlib
import os
import secrets
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

from reviewagent.agent.briefing import briefing
from reviewagent.agent.budget import Budget
from reviewagent.agent.loop import run_agent
from reviewagent.agent.trajectory import Trajectory
from reviewagent.candidate import Candidate
from reviewagent.errors import CancelledError, InputError, RefusedError, ReviewAgentError, UnavailableError
from reviewagent.events import Monitor, Notice
from reviewagent.frozen import frozen
from reviewagent.gate.setup import Setup
from reviewagent.git.objects import Tree
from reviewagent.project.agent_copy import AgentBench, Work, collect
from reviewagent.project.checkouts import Checkout, Checkouts, remove
from reviewagent.project.layout import owners
from reviewagent.project.workspace import Workspace
from reviewagent.settings.model import ModelProfile
from reviewagent.store.runs import Run
from reviewagent.workflow import failing_tests
from reviewagent.workflow.context import RepoContext
from reviewagent.workflow.proposals import Proposal, register
from reviewagent.workflow.rounds import taken_back

_FAILURES = {"endpoint_error": "endpoint-failed", "sandbox_error": "sandbox-failed"}


@frozen
class Assignment:
    # As the person put it, and as the model is told.
    task: str
    prompt: str
    start: Tree
    promised_test: str | None = None
    parent: str | None = None
    earlier: Trajectory | None = None
    # What the person said when they sent a candidate back.
    comment: str = ""


@frozen
class Done:
    proposal: Proposal
    trajectory: Trajectory
    candidate_id: str


class NoChangeError(RefusedError):
    def __init__(self, trajectory: Trajectory) -> None:
        # The mark keeps a model's further lines from passing for ours.
        words = trajectory.final_message.replace("\n", "\n> ")
        said = f" It said: {words}" if words else ""
        # A small model may report work that it never did.
        is_idle = words and not trajectory.has_used_a_tool
        idle = " It used no tool, so it read and changed nothing." if is_idle else ""
        super().__init__("no-change", f"No change was proposed. {trajectory.describe_stop()}{idle}{said}")
        self.trajectory = trajectory


class Job:
    """What the repair rounds and attempts of one command share."""

    def __init__(
        self,
        context: RepoContext,
        setup: Setup,
        profiles: Sequence[ModelProfile],
        baselines: Sequence[Future[object]],
    ) -> None:
        self.id = secrets.token_hex(6)
        self.bill: list[float | None] = []
        self.context, self.setup, self.profiles = context.using(job=self.id, bill=self.bill), setup, profiles
        self._baselines = baselines
        # One verification keeps two cores busy.
        self._gates = threading.Semaphore(max(1, (os.cpu_count() or 1) // 2))
        self._makers: dict[str, str] = {}

    @contextlib.contextmanager
    def gate(self) -> Iterator[None]:
        """A turn at running tests, once the baseline is there."""
        wait(self._baselines)
        with self._gates:
            yield

    def is_first_with(self, run: Run, tree: str, *, claim: bool) -> bool:
        """Whether no other run of this job has claimed the same result."""
        return (self._makers.setdefault(tree, run.id) if claim else self._makers.get(tree, run.id)) == run.id


@contextlib.contextmanager
def open_job(
    context: RepoContext, setup: Setup, profiles: Sequence[ModelProfile], monitor: Monitor
) -> Iterator[Job]:
    """The base's tests run while the model thinks. Their errors are left for the gate to report."""
    quiet = monitor.child(silent=True)
    context.objects.keep(setup.base.oid)
    with ThreadPoolExecutor(1) as pool:
        baselines: list[Future[object]] = []
        if len(setup.projects) == 1:
            baselines.append(pool.submit(failing_tests.baseline, context, setup, setup.projects[0], quiet))
        try:
            yield Job(context, setup, profiles, baselines)
        finally:
            quiet.cancel()


def work(
    job: Job, assignment: Assignment, profiles: Sequence[ModelProfile], budget: Budget, monitor: Monitor
) -> Done:
    """One run of the agent. If it is cut short, the error names the candidate that holds its work."""
    context, setup = job.context, job.setup
    base, start = setup.base, assignment.start
    project = next(
        iter(owners(setup.projects, assignment.promised_test or f"{context.relative('.')}/")),
        setup.projects[0],
    )
    with setup.checkouts.lease(start) as checkout:
        run = Run(
            secrets.token_hex(6),
            assignment.task,
            base.oid,
            start.oid,
            str(checkout.folder),
            assignment.promised_test,
            assignment.parent,
            job.id,
            assignment.comment,
        )
        context.runs.open(run)
        environment = setup.environments[project.label]
        trajectory = run_agent(
            assignment.prompt,
            AgentBench(Workspace(setup.sandbox, environment, checkout), base, monitor),
            profiles[0],
            monitor,
            save=lambda so_far: context.runs.save_trajectory(run.id, so_far.to_json()),
            save_files=lambda: _save_files(context, run, checkout),
            fallbacks=profiles[1:],
            guidance=briefing(environment, base, profiles[0]),
            earlier=assignment.earlier,
            budget=budget,
        )
        error = _failure(trajectory)
        proposal = proposal_of(context, run, checkout)
        # Work that was cut short is not verified, so it must not displace the same work finished.
        is_repeat = proposal and not job.is_first_with(run, proposal.result, claim=not error)
        candidate = close_run(context, run, checkout, None if is_repeat else proposal)
    if error:
        error.candidate_id = candidate.id if candidate else None
        raise error
    if is_repeat:
        raise RefusedError("duplicate", "It made the same change as an earlier try.")
    if not (proposal and candidate):
        raise NoChangeError(trajectory)
    if trajectory.stop_reason != "finished":
        monitor.emit(Notice(trajectory.describe_stop(), warning=True))
    return Done(proposal, trajectory, candidate.id)


def _failure(trajectory: Trajectory) -> ReviewAgentError | None:
    if trajectory.stop_reason == "interrupted":
        return CancelledError()
    code = _FAILURES.get(trajectory.stop_reason or "")
    return (
        UnavailableError(code, f"{trajectory.describe_stop()} `reviewagent doctor` checks the set-up.")
        if code
        else None
    )


def _collect(context: RepoContext, run: Run, checkout: Checkout) -> Work:
    return collect(
        context.repository,
        checkout,
        context.objects.tree(run.start),
        f"{run.task}\n{run.comment}",
        keep_scratch=run.origin == "program",
    )


def _save_files(context: RepoContext, run: Run, checkout: Checkout) -> None:
    """The copy lies in the cache folder, which may be deleted after a kill."""
    with contextlib.suppress(InputError, OSError):  # if it lasts, the end of the run reports it
        context.runs.save_files(run.id, _collect(context, run, checkout).tree)


def proposal_of(context: RepoContext, run: Run, checkout: Checkout) -> Proposal | None:
    try:
        is_there = checkout.reservation.exists() and checkout.files.exists()
        done = _collect(context, run, checkout) if is_there else Work(context.runs.saved_files(run), {})
    except InputError:
        close_run(context, run, checkout, None)
        raise
    if done.tree in (run.base, run.start):
        return None
    base = context.objects.tree(run.base)
    proposal = Proposal(base, done.tree, run.origin, run.task, run.promised_test, run.parent, run.id)
    places = taken_back(base, run.start, done.tree) if run.start != run.base else ()
    return replace(proposal, left_out=done.left_out, taken_back=places)


def close_run(
    context: RepoContext, run: Run, checkout: Checkout, proposal: Proposal | None
) -> Candidate | None:
    """After a failure of the system the run stays open, so that the next command tries again."""
    try:
        candidate = register(context, proposal) if proposal else None
    except InputError:
        close_run(context, run, checkout, None)
        raise
    context.runs.close(run.id)
    checkout.reservation.unlink(missing_ok=True)
    remove(checkout.scratch)
    return candidate


def recover(context: RepoContext, run: Run) -> Candidate | None:
    """Make a candidate of what a killed run left behind.

    If that fails the run stays open for the next command, and this one goes on with its own job.
    """
    with contextlib.suppress(ReviewAgentError, OSError), Checkouts.abandoned(Path(run.folder)) as checkout:
        if checkout and any(other.id == run.id for other in context.runs.still_open()):
            if (stored := context.runs.trajectory(run.id)) and not stored.get("stop_reason"):
                context.runs.save_trajectory(run.id, {**stored, "stop_reason": "interrupted"})
            return close_run(context, run, checkout, proposal_of(context, run, checkout))
    return None
