"""Results in the forms that other tools read."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from reviewagent.agent.tools.definitions import DEFINITIONS
from reviewagent.evaluation.jsonl import Row
from reviewagent.evaluation.report import by_task
from reviewagent.evaluation.results import Record, read_records
from reviewagent.evaluation.task import Task


def frontier(tasks: list[Task], outcomes: list[Record], results: Path) -> Iterator[Row]:
    """The tasks that one model's `outcomes` solve sometimes but not always. Each row is still a task."""
    mixed = [group for group in by_task(outcomes).values() if len({r.resolved for r in group}) == 2]
    keys = {record.key for group in mixed for record in group}
    whole = by_task(record for record in read_records(results, tasks) if record.key in keys)
    for task in tasks:
        if records := sorted(whole.get(task.id, ()), key=lambda record: record.attempt):
            yield {
                **task.row,
                "model": records[0].model,
                "solve_rate": sum(record.resolved for record in records) / len(records),
                "tools": DEFINITIONS,
                "rollouts": [
                    {
                        "reward": float(record.resolved),
                        **{
                            n: getattr(record, n)
                            for n in ("attempt", "gate", "stop_reason", "model_patch", "messages")
                        },
                    }
                    for record in records
                ],
            }


def predictions(outcomes: list[Record], attempt: int) -> Iterator[Row]:
    """SWE-bench takes one patch for each task."""
    for record in outcomes:
        if record.status == "graded" and record.attempt == attempt:
            yield {
                "instance_id": record.instance_id,
                "model_name_or_path": record.model,
                "model_patch": record.model_patch,
            }
