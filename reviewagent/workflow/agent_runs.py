"""Let the agent work on a copy, and keep whatever it got done, however it ends."""

from __future__ import annotations

import contextlib
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from reviewagent.agent.loop import run_agent
from reviewagent.agent.trajectory import Trajectory
from reviewagent.candidate import Candidate
from reviewagent.errors import CancelledError, InputError, RefusedError, ReviewAgentError, UnavailableError
from reviewagent.events import Monitor, Notice
from reviewagent.gate.setup import Setup
from reviewagent.git.objects import Tree
from reviewagent.project.agent_copy import AgentBench, collect
from reviewagent.project.checkouts import Checkout, Checkouts, remove
from reviewagent.project.layout import owners
from reviewagent.project.workspace import Workspace
from reviewagent.settings.model import ModelProfile
from reviewagent.settings.user import config_file, load_user_settings
from reviewagent.store.runs import Run
from reviewagent.text import decode_saved
from reviewagent.workflow import failing_tests
from reviewagent.workflow.desk import Desk
from reviewagent.workflow.proposals import Proposal, register
from reviewagent.workflow.verification import ready_setup, submit


@dataclass(frozen=True)
class Assignment:
    # As the person put it, and as the model is told.
    task: str
    prompt: str
    start: Tree
    promised_test: str | None = None
    parent: str | None = None
    earlier: Trajectory | None = None


def model_profile(name: str | None) -> ModelProfile:
    profile = load_user_settings().model(name)
    if not profile:
        message = (
            "No model is configured. Set REVIEWAGENT_BASE_URL and REVIEWAGENT_MODEL, or add one to "
            f"{config_file()}. `reviewagent fix --rules` needs no model."
        )
        raise InputError("no-model", message)
    return profile


def fix(desk: Desk, task: str, test: str | None, profile_name: str | None, monitor: Monitor) -> Candidate:
    if not task.strip() and not test:
        raise InputError("no-task", 'Say what to do: `reviewagent fix "TASK"`, `--test NODEID` or `--rules`.')
    base = desk.snapshot()
    setup = ready_setup(desk, base.oid)
    assignment = Assignment(task, task, base)
    if test:
        node, failure = failing_tests.require_failing(desk, setup, test, monitor)
        order = f"Make the test {node} pass by mending the code. Do not edit, skip or delete the test."
        prompt = f"{task}\n\n{order}\n\n{failure}".strip()
        assignment = Assignment(task or f"Make {node} pass", prompt, base, node)
    return submit(desk, work(desk, setup, assignment, model_profile(profile_name), monitor), monitor)


def revise(
    desk: Desk, source: Candidate, comment: str, profile_name: str | None, monitor: Monitor
) -> Candidate:
    """Continue the conversation that made `source`, or start one on top of a patch from elsewhere."""
    if source.in_place or source.state == "applied":
        raise RefusedError(
            "in-place", f"{source.id} is already in your files. Give the agent a new task instead."
        )
    if not comment.strip():
        raise InputError("no-task", "Say what should change.")
    stored = desk.runs.trajectory(source.run) if source.run else None
    prompt = comment
    if source.origin != "agent":
        prompt = (
            f"The working tree holds a change in progress ({source.task}); `git diff` shows it.\n\n{comment}"
        )
    earlier = Trajectory.from_json(stored) if stored else None
    start = desk.objects.tree(source.result)
    assignment = Assignment(source.task, prompt, start, source.promised_test, source.id, earlier)
    setup = ready_setup(desk, source.base)
    return submit(desk, work(desk, setup, assignment, model_profile(profile_name), monitor), monitor)


def work(
    desk: Desk, setup: Setup, assignment: Assignment, profile: ModelProfile, monitor: Monitor
) -> Proposal:
    """One run of the agent. If it is cut short, the error names the candidate that holds its work."""
    base, start = setup.base, assignment.start
    project = next(
        iter(owners(setup.projects, assignment.promised_test or f"{desk.relative('.')}/")), setup.projects[0]
    )
    desk.objects.keep(base.oid)
    with setup.checkouts.lease(start) as checkout, _baseline_meanwhile(desk, setup, monitor) as stop_baseline:
        run = Run(
            secrets.token_hex(6),
            assignment.task,
            base.oid,
            start.oid,
            str(checkout.folder),
            assignment.promised_test,
            assignment.parent,
        )
        desk.runs.open(run)
        bench = AgentBench(
            Workspace(setup.sandbox, setup.environments[project.label], checkout), base, monitor
        )
        trajectory = run_agent(
            assignment.prompt,
            bench,
            profile,
            monitor,
            save=lambda so_far: desk.runs.save_trajectory(run.id, so_far.to_json()),
            guidance=decode_saved(base.read("AGENTS.md") or b""),
            earlier=assignment.earlier,
        )
        candidate = _keep_work(desk, run, checkout, monitor)
        if error := _failure(trajectory, candidate):
            stop_baseline.cancel()
            raise error
    assert candidate
    if trajectory.stop_reason != "finished":
        monitor.emit(Notice(trajectory.describe_stop(), warning=True))
    return _proposal(desk, run, candidate.result)


def _failure(trajectory: Trajectory, candidate: Candidate | None) -> ReviewAgentError | None:
    error: ReviewAgentError | None = None
    if trajectory.stop_reason == "interrupted":
        error = CancelledError()
    elif trajectory.stop_reason in ("endpoint_error", "sandbox_error"):
        error = UnavailableError(
            trajectory.stop_reason.replace("_error", "-failed"), trajectory.describe_stop()
        )
    elif not candidate:
        said = f" It said: {trajectory.final_message}" if trajectory.final_message else ""
        error = RefusedError("no-change", f"No change was proposed. {trajectory.describe_stop()}{said}")
    if error and candidate:
        error.candidate_id = candidate.id
    return error


@contextlib.contextmanager
def _baseline_meanwhile(desk: Desk, setup: Setup, monitor: Monitor) -> Iterator[Monitor]:
    """Run the base's tests while the model thinks. Cancel the yielded monitor to give them up."""
    from concurrent.futures import ThreadPoolExecutor

    quiet = monitor.child(silent=True)
    with ThreadPoolExecutor(1) as pool:
        if len(setup.projects) == 1:
            # Its errors are left for the gate to report.
            pool.submit(failing_tests.baseline, desk, setup, setup.projects[0], quiet)
        try:
            yield quiet
        except BaseException:
            quiet.cancel()
            raise


def _proposal(desk: Desk, run: Run, result: str) -> Proposal:
    return Proposal(
        desk.objects.tree(run.base), result, "agent", run.task, run.promised_test, run.parent, run.id
    )


def _keep_work(desk: Desk, run: Run, checkout: Checkout, monitor: Monitor) -> Candidate | None:
    candidate = None
    try:
        if checkout.reservation.exists():
            done = collect(desk.repository, checkout, desk.objects.tree(run.start))
            if done.left_out:
                monitor.emit(Notice(f"Left out as scratch files: {', '.join(done.left_out)}"))
            if done.tree not in (run.base, run.start):
                candidate = register(desk, _proposal(desk, run, done.tree))
    except InputError:
        _release(desk, run, checkout)
        raise
    _release(desk, run, checkout)
    return candidate


def _release(desk: Desk, run: Run, checkout: Checkout) -> None:
    desk.runs.close(run.id)
    checkout.reservation.unlink(missing_ok=True)
    remove(checkout.scratch)


def recover(desk: Desk, run: Run) -> None:
    """Make a candidate of what a killed run left behind.

    If that fails the run stays open for the next command, and this one goes on with its own job.
    """
    with contextlib.suppress(ReviewAgentError, OSError), Checkouts.abandoned(Path(run.folder)) as checkout:
        if checkout and run in desk.runs.still_open():
            _keep_work(desk, run, checkout, Monitor())
