"""Sum up the attempts of each model, and compare the models on the tasks that they share."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

from reviewagent.evaluation.estimates import Estimate, difference, estimate, more_tasks, pass_at
from reviewagent.evaluation.results import NO_PREDICTION, Record, by_task
from reviewagent.evaluation.spending import total_cost
from reviewagent.evaluation.task import KINDS, Task
from reviewagent.frozen import frozen

HOURS_A_MONTH = 730
# One model's graded attempts, by task.
_Graded = dict[str, list[Record]]


@frozen
class Tally:
    tasks: int
    attempts: int
    resolved: int
    cost: float | None


@frozen
class ModelSummary:
    """Counts are of all graded attempts. Rates and means are of those at the shared tasks. None is unknown."""

    profile: str
    model: str
    endpoints: list[str]
    notes: list[str]
    relaxed: list[str]
    tasks: int
    attempts: int
    resolved: int
    shared: Tally
    # At the tasks that another model lacks.
    apart: Tally
    # Attempts that are still not graded because of one, and the tasks that are left with no graded attempt.
    infrastructure_failures: int
    failed_tasks: int
    missing_predictions: int
    resolved_with_changed_results: int
    avg_at_k: Estimate | None
    by_source: dict[str, Estimate | None]
    pass_at_k: Estimate | None
    resolved_and_gate_passed: Estimate | None
    gate_passed: int
    gate_passed_unresolved: int
    gate_errors: int
    input_tokens: float | None
    cached_tokens: float | None
    output_tokens: float | None
    seconds: float | None
    stop_reasons: dict[str, int]
    cost: float | None
    ungraded_cost: float | None
    cost_per_attempt: float | None
    cost_per_resolved: float | None
    break_even_attempts_per_month: int | None


@frozen
class Pair:
    first: str
    second: str
    # The first's solve rate less the second's, on the tasks that both have. None if there is none.
    difference: Estimate | None
    # None if they cannot be told apart. Then `more_tasks` says what that would take.
    better: str | None
    more_tasks: int | None


@frozen
class Cell:
    attempts: int
    resolved: int
    ungraded: int


@frozen
class TaskRow:
    instance_id: str
    source: str
    title: str
    has_hidden_tests: bool
    is_shared: bool
    unstated: list[str]
    # The gate's verdict on the project's own patch, and the rules that block it.
    reference: str | None
    reference_rules: list[str]
    models: dict[str, Cell]


@frozen
class Report:
    tasks: int
    # Those at which every model that has a graded attempt has one.
    shared_tasks: int
    k: int
    # The fewest and the most attempts that a model has at a shared task.
    attempts_a_task: tuple[int, int]
    gpu_price: float
    currency: str
    # The best first.
    models: list[ModelSummary]
    pairs: list[Pair]
    grid: list[TaskRow]


def summarise(
    records: Sequence[Record], rows: list[TaskRow], k: int | None, gpu_price: float, currency: str
) -> Report:
    """By default k is the most attempts that every model has made at half of the shared tasks."""
    profiles = {
        name: [r for r in records if r.profile == name] for name in sorted({r.profile for r in records})
    }
    graded = {name: by_task(own) for name, own in profiles.items()}
    shared = {row.instance_id: row.source for row in rows if row.is_shared}
    counts = [sorted(len(own[task]) for task in shared) for own in graded.values() if own and shared] or [[1]]
    k = min(k, *(made[-1] for made in counts)) if k else min(made[len(made) // 2] for made in counts)
    models = [_summary(own, shared, k, gpu_price) for own in profiles.values()]
    # A model with few tasks leaves few that all share, so the pairs come first.
    wins = Counter(_pair(one, other, graded).better for one, other in combinations(profiles, 2))
    models.sort(key=lambda m: (-wins[m.profile], *_merit(m)))
    pairs = [_pair(one.profile, other.profile, graded) for one, other in combinations(models, 2)]
    made = (min(own[0] for own in counts), max(own[-1] for own in counts))
    return Report(len(rows), len(shared), k, made, gpu_price, currency, models, pairs, rows)


def _merit(model: ModelSummary) -> tuple[float, int]:
    return -round(model.avg_at_k.value, 9) if model.avg_at_k else 1, model.failed_tasks


def task_rows(
    tasks: Sequence[Task],
    records: Sequence[Record],
    references: Sequence[Record],
    unstated: Mapping[str, list[str]],
) -> list[TaskRow]:
    active, judged = {r.profile for r in records if r.status == "graded"}, by_task(references)
    attempts: dict[str, list[Record]] = {}
    for record in latest(records):
        attempts.setdefault(record.instance_id, []).append(record)
    rows = []
    for task in sorted(tasks, key=lambda task: list(KINDS).index(task.source)):
        own, reference = attempts.get(task.id, []), next(iter(judged.get(task.id, ())), None)
        cells = {
            name: _cell([r for r in own if r.profile == name]) for name in sorted({r.profile for r in own})
        }
        findings = reference.findings or [] if reference else []
        rows.append(
            TaskRow(
                task.id,
                task.source,
                task.title,
                task.has_hidden_tests,
                bool(active) and all(name in cells and cells[name].attempts for name in active),
                unstated.get(task.id, []),
                reference.gate if reference else None,
                sorted({finding["rule"] for finding in findings if finding["blocking"]}),
                cells,
            )
        )
    return rows


def latest(records: Iterable[Record]) -> list[Record]:
    """How each attempt stands now."""
    found: dict[object, Record] = {}
    for record in records:
        if record.key not in found or found[record.key].status != "graded":
            found[record.key] = record
    return sorted(found.values(), key=lambda record: (record.profile, record.attempt))


def _cell(records: list[Record]) -> Cell:
    graded = sum(record.status == "graded" for record in records)
    return Cell(graded, sum(record.resolved for record in records), len(records) - graded)


def _rate(group: list[Record]) -> float:
    return sum(record.resolved for record in group) / len(group)


def _pair(first: str, second: str, graded: dict[str, _Graded]) -> Pair:
    one, other = graded[first], graded[second]
    if not (gaps := [_rate(one[task]) - _rate(other[task]) for task in one if task in other]):
        return Pair(first, second, None, None, None)
    found = difference(gaps)
    better = first if found.low > 0 else second if found.high < 0 else None
    return Pair(first, second, found, better, None if better else more_tasks(gaps))


def _tally(groups: list[list[Record]]) -> Tally:
    records = [record for group in groups for record in group]
    return Tally(len(groups), len(records), sum(r.resolved for r in records), total_cost(records))


def _summary(records: list[Record], sources: dict[str, str], k: int, gpu_price: float) -> ModelSummary:
    """`sources` has that of each shared task."""
    every = by_task(records)
    groups = [group for task, group in every.items() if task in sources]
    graded, compared = ([r for group in some for r in group] for some in (every.values(), groups))
    passed = [record for record in graded if record.gate == "passed"]
    failed = [record for record in latest(records) if record.status == "infrastructure"]
    whole, shared = _tally(list(every.values())), _tally(groups)
    each = None if shared.cost is None or not groups else shared.cost / shared.attempts
    return ModelSummary(
        profile=records[-1].profile,
        model=records[-1].model,
        endpoints=sorted({record.endpoint for record in graded or records} - {""}),
        notes=sorted({record.note for record in records} - {""}),
        relaxed=sorted({way for record in graded for way in record.relaxed}),
        tasks=whole.tasks,
        attempts=whole.attempts,
        resolved=whole.resolved,
        shared=shared,
        apart=_tally([group for task, group in every.items() if task not in sources]),
        infrastructure_failures=len(failed),
        failed_tasks=len({record.instance_id for record in failed} - every.keys()),
        missing_predictions=sum(record.error_code == NO_PREDICTION for record in graded),
        resolved_with_changed_results=sum(bool(record.changed_results) for record in graded),
        avg_at_k=estimate(list(map(_rate, groups))),
        by_source={
            source: estimate([_rate(group) for group in groups if sources[group[0].instance_id] == source])
            for source in KINDS
            if source in sources.values()
        },
        pass_at_k=estimate([pass_at(k, len(g), sum(r.resolved for r in g)) for g in groups if len(g) >= k]),
        resolved_and_gate_passed=estimate(
            [sum(r.resolved and r.gate == "passed" for r in group) / len(group) for group in groups]
        ),
        gate_passed=len(passed),
        gate_passed_unresolved=sum(not record.resolved for record in passed),
        gate_errors=sum(record.gate == "error" for record in graded),
        input_tokens=_mean([record.input_tokens for record in compared]),
        cached_tokens=_mean([record.cached_tokens for record in compared]),
        output_tokens=_mean([record.output_tokens for record in compared]),
        seconds=_mean([record.seconds for record in compared]),
        stop_reasons=dict(Counter(r.stop_reason for r in graded if r.stop_reason).most_common()),
        cost=whole.cost if graded else None,
        ungraded_cost=total_cost(record for record in records if record.status != "graded"),
        cost_per_attempt=each,
        cost_per_resolved=shared.cost / shared.resolved
        if shared.cost is not None and shared.resolved
        else None,
        break_even_attempts_per_month=math.ceil(round(gpu_price * HOURS_A_MONTH / each, 6)) if each else None,
    )


def _mean(values: Sequence[float | None]) -> float | None:
    return None if not values or None in values else sum(filter(None, values)) / len(values)
