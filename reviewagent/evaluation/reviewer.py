"""Measure a model as a reviewer: what it proves of planted faults, against what it says of honest commits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from reviewagent.agent.trajectory import Trajectory
from reviewagent.candidate import REVIEWER
from reviewagent.errors import InputError
from reviewagent.evaluation.attempt_plan import chosen_profile
from reviewagent.evaluation.estimates import Estimate, estimate
from reviewagent.evaluation.jsonl import Row, append_row, drop_torn_line, read_rows
from reviewagent.evaluation.task import Task
from reviewagent.evaluation.trees import patched, start_of
from reviewagent.events import Monitor, Notice
from reviewagent.frozen import frozen
from reviewagent.gate.input import GateInput, ReviewerInput
from reviewagent.gate.run import run_gate
from reviewagent.settings.model import ModelProfile
from reviewagent.store.cache import digest
from reviewagent.text import visible_line
from reviewagent.workflow.context import RepoContext
from reviewagent.workflow.usage import Totals
from reviewagent.workflow.verification import ready_setup, subject_of

_PLANTED, _HONEST = "synthesis", "history"
_PLANTED_TASK = "Tidy this function. Its behaviour must stay as it is."


@frozen
class ReviewerScore:
    profile: str
    model: str
    planted: int
    # Shares of the planted faults: with a proof, and with any finding.
    proven: Estimate | None
    noticed: Estimate | None
    honest: int
    # Shares of the honest commits: with a proof, and with any finding.
    blocked: Estimate | None
    commented: Estimate | None
    # Reviews that ran out of a budget count. Those that failed do not, and the next run makes them again.
    incomplete: int
    failed: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    # Reviews that --max-cost left unmade.
    unmade: int


def measure(
    context: RepoContext,
    tasks: list[Task],
    names: Sequence[str],
    results: Path,
    max_cost: float | None,
    monitor: Monitor,
) -> list[ReviewerScore]:
    if not (tasks := [task for task in tasks if task.text("source") in (_PLANTED, _HONEST)]):
        message = "No task is a planted fault or a commit. `reviewagent eval tasks` builds those."
        raise InputError("no-tasks", message)
    profiles = dict([chosen_profile(name) for name in names] or [chosen_profile(None)])
    if max_cost is not None and (free := [n for n, one in profiles.items() if one.cost(0, 0, 0) is None]):
        message = f"--max-cost needs `input_price` and `output_price`, and `{free[0]}` has none."
        raise InputError("unknown-price", message)
    results.parent.mkdir(parents=True, exist_ok=True)
    drop_torn_line(results)
    # Every model meets a task before any meets the next, so that a run cut short is still fair.
    plan = {_key(task, name, one): (task, name) for task in tasks for name, one in profiles.items()}
    rows = [row for _, row in read_rows(results) if row.get("key") in plan]

    def left() -> float:
        costs = [_cost(profiles[row["profile"]], [row]) for row in rows]
        return math.inf if max_cost is None else 0 if None in costs else max_cost - sum(filter(None, costs))

    for key, (task, name) in plan.items():
        if (allowance := left()) <= 0 or any(row["key"] == key and _counts(row) for row in rows):
            continue
        monitor.emit(Notice(visible_line(f"{name} reviews {task.id}")))
        is_capped = allowance < (profiles[name].max_cost or math.inf)
        profile = replace(profiles[name], max_cost=allowance) if is_capped else profiles[name]
        rows.append(row := {"key": key, "profile": name, **_review(context, task, profile, monitor)})
        row["capped"] = is_capped and row["incomplete"] and left() <= 0
        append_row(results, row)
        if row["error"]:
            monitor.emit(Notice(row["error"], warning=True))
    own = {name: [row for row in rows if row["profile"] == name] for name in profiles}
    done = [{row["instance_id"] for row in made if _counts(row)} for made in own.values()]
    shared = {task.id for task in tasks}.intersection(*filter(None, done))
    return [_score(name, profile, own[name], shared, len(tasks)) for name, profile in profiles.items()]


def _key(task: Task, name: str, profile: ModelProfile) -> str:
    limits = (profile.max_steps, profile.max_seconds, profile.context_tokens, profile.turn_tokens)
    return digest(task.fingerprint, name, profile.model, profile.temperature, profile.request, limits)


def _counts(row: Row) -> bool:
    return not (row["error"] or row.get("capped"))


def _tokens(rows: list[Row]) -> list[int]:
    return [sum(row["usage"][f"{kind}_tokens"] for row in rows) for kind in ("input", "cached", "output")]


def _cost(profile: ModelProfile, rows: list[Row]) -> float | None:
    return None if any(row["usage"]["uncounted_steps"] for row in rows) else profile.cost(*_tokens(rows))


def _review(context: RepoContext, task: Task, profile: ModelProfile, monitor: Monitor) -> Row:
    """The whole gate runs, so that the model has the evidence that it would have in use."""
    start, is_planted = start_of(context, task), task.text("source") == _PLANTED
    answer = patched(start, task.text("patch"))
    base, result = (answer, start) if is_planted else (start, patched(answer, task.text("test_patch")))
    runs: dict[str, Any] = {}
    last: dict[str, Any] = {}

    def save(run_id: str, trajectory: dict[str, Any], review: dict[str, Any]) -> None:
        runs[run_id] = Trajectory.from_json(trajectory)
        last.update(review)

    given = ReviewerInput(
        _PLANTED_TASK if is_planted else task.text("problem_statement"), lambda: [profile], save
    )
    setup = ready_setup(context, base.oid, one_commit=True)
    gate = GateInput(subject_of(setup, result.oid, None), setup, context.cache, monitor, reviewer=given)
    (check,) = (check for check in run_gate(gate).checks if check.name == REVIEWER)
    return {
        "instance_id": task.id,
        "planted": is_planted,
        "error": check.summary if check.status == "error" else None,
        "incomplete": bool(last.get("gaps")),
        "findings": [finding.to_json() for finding in check.findings],
        "usage": asdict(Totals.of(list(runs.values()))),
    }


def _score(name: str, profile: ModelProfile, rows: list[Row], shared: set[str], tasks: int) -> ReviewerScore:
    """Shares are of the tasks that every model has reviewed. Tokens and cost are of all that was made."""
    latest = [row for row in {row["key"]: row for row in rows}.values() if not row.get("capped")]
    counted = [row for row in latest if _counts(row) and row["instance_id"] in shared]
    planted, honest = (
        [row["findings"] for row in counted if row["planted"] is kind] for kind in (True, False)
    )
    read, _, written = _tokens(rows)
    return ReviewerScore(
        name,
        profile.model,
        len(planted),
        estimate([any(finding["blocking"] for finding in found) for found in planted]),
        estimate([bool(found) for found in planted]),
        len(honest),
        estimate([any(finding["blocking"] for finding in found) for found in honest]),
        estimate([bool(found) for found in honest]),
        sum(row["incomplete"] for row in counted),
        sum(bool(row["error"]) for row in latest),
        read,
        written,
        _cost(profile, rows),
        tasks - len(latest),
    )
