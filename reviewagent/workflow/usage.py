"""Add up what agent runs used."""

from __future__ import annotations

from collections.abc import Sequence

from reviewagent.agent.trajectory import Trajectory
from reviewagent.candidate import Candidate
from reviewagent.frozen import frozen
from reviewagent.workflow.context import RepoContext


@frozen
class Totals:
    runs: int
    steps: int
    # Input tokens include the cached ones.
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    # Steps whose tokens the server did not report.
    uncounted_steps: int
    seconds: float
    # None if any run's cost is unknown. `known_cost` is then that of the others, if there are any.
    cost: float | None
    known_cost: float | None

    @classmethod
    def of(cls, runs: Sequence[Trajectory]) -> Totals:
        costs = [run.cost for run in runs if run.cost is not None]
        known_cost = round(sum(costs), 9) if costs or not runs else None
        return cls(
            len(runs),
            sum(run.steps for run in runs),
            sum(run.input_tokens for run in runs),
            sum(run.cached_tokens for run in runs),
            sum(run.output_tokens for run in runs),
            sum(run.uncounted_steps for run in runs),
            round(sum(run.seconds for run in runs), 3),
            known_cost if len(costs) == len(runs) else None,
            known_cost,
        )


@frozen
class UsageReport:
    total: Totals
    # By model and endpoint.
    models: dict[tuple[str, str], Totals]
    # By the id of the candidate that the runs made or reviewed, newest first.
    candidates: dict[str, Totals]
    # Runs that proposed nothing new, or whose candidate has been removed.
    other_runs: Totals


def job_usage(context: RepoContext, candidate: Candidate) -> Totals | None:
    runs = context.runs.figures(job_of=candidate.run) if candidate.run else {}
    return Totals.of([Trajectory.from_json(run) for run in runs.values()]) if runs else None


def usage_report(context: RepoContext) -> UsageReport:
    runs = {run_id: Trajectory.from_json(run) for run_id, run in context.runs.figures().items()}
    by_model: dict[tuple[str, str], list[Trajectory]] = {}
    for run in runs.values():
        by_model.setdefault((run.model, run.endpoint), []).append(run)
    # Candidates cut or edited from an agent's share its run, so the oldest one stands for it.
    candidates = context.candidates.all()
    made = {one.run: one.id for one in candidates if one.run and one.run in runs}
    known = [one.id for one in candidates]
    made |= {run_id: one for run_id, one in context.runs.reviewed().items() if one in known}
    by_candidate: dict[str, list[Trajectory]] = {one: [] for one in known}
    for run_id, candidate_id in made.items():
        by_candidate[candidate_id].append(runs[run_id])
    return UsageReport(
        Totals.of(list(runs.values())),
        {model: Totals.of(group) for model, group in by_model.items()},
        {candidate_id: Totals.of(group) for candidate_id, group in by_candidate.items() if group},
        Totals.of([run for run_id, run in runs.items() if run_id not in made]),
    )
