"""The record of one attempt, and the file that holds them all."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from reviewagent.evaluation.jsonl import Row, bad_row, read_rows
from reviewagent.evaluation.task import Task
from reviewagent.frozen import frozen

# Only a graded attempt counts for or against a model. The next run makes the others again.
Status = Literal["graded", "infrastructure", "capped", "interrupted"]
Key = tuple[str, str, int]
# The `error_code` of a task that a file of predictions left out. It counts as not resolved until one is given.
NO_PREDICTION = "no-prediction"


@frozen
class Record:
    _: KW_ONLY
    instance_id: str
    task: str  # its fingerprint
    profile: str
    attempt: int
    # Tells one making of an attempt from another.
    run: str = ""
    model: str = ""
    endpoint: str = ""
    # A digest of what in the profile shapes the model's work.
    settings: str = ""
    note: str = ""
    status: Status = "infrastructure"
    resolved: bool = False
    # Why it is not resolved, or not graded.
    reason: str = ""
    error_code: str = ""
    # The gate's verdict without the hidden tests. None if there is no patch.
    gate: str | None = None
    # What the gate found, and why checks could not run. None if that was not kept.
    findings: list[dict[str, Any]] | None = None
    gate_errors: list[str] = field(default_factory=list)
    # Results of the tests' calls that a security fix changed, as any fix of that flaw must.
    changed_results: list[str] = field(default_factory=list)
    relaxed: list[str] = field(default_factory=list)
    stop_reason: str | None = None
    steps: int = 0
    # None is unknown.
    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float | None = None
    cost: float | None = None
    stated_cost: float | None = None
    model_patch: str = ""
    messages: list[dict[str, Any]] = field(default_factory=list)

    @property
    def key(self) -> Key:
        return self.task, self.profile, self.attempt


def record_from(place: str, row: Row) -> Record:
    try:
        return Record(**{item.name: row[item.name] for item in fields(Record) if item.name in row})
    except TypeError:
        raise bad_row(place, "it is not the result of an attempt") from None


def all_records(path: Path) -> Iterator[Record]:
    return (record_from(*row) for row in (read_rows(path, may_be_torn=True) if path.exists() else ()))


def read_records(path: Path, tasks: Iterable[Task]) -> Iterator[Record]:
    """Those of these tasks, with at most one graded record for an attempt."""
    wanted, graded, missing = {task.fingerprint for task in tasks}, set(), {}
    for record in all_records(path):
        if record.task not in wanted or record.key in graded:
            continue
        if record.error_code == NO_PREDICTION:
            missing[record.key] = record
            continue
        missing.pop(record.key, None)
        graded |= {record.key} if record.status == "graded" else set()
        yield record
    yield from missing.values()


def read_outcomes(path: Path, tasks: Iterable[Task]) -> list[Record]:
    """Without the conversations, which may not fit in memory together."""
    return [replace(record, messages=[]) for record in read_records(path, tasks)]


def by_task(records: Iterable[Record]) -> dict[str, list[Record]]:
    """The graded ones."""
    groups: dict[str, list[Record]] = {}
    for record in records:
        if record.status == "graded":
            groups.setdefault(record.instance_id, []).append(record)
    return groups
