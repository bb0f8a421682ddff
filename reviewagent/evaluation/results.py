"""The record of one attempt, and the file that holds them all."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from reviewagent.evaluation.jsonl import bad_row, read_rows
from reviewagent.evaluation.task import Task

# Only a graded attempt counts for or against a model. The next run makes the others again.
Status = Literal["graded", "infrastructure", "capped", "interrupted"]
Key = tuple[str, str, int]


@dataclass(frozen=True, kw_only=True)
class Record:
    instance_id: str
    task: str  # its fingerprint
    profile: str
    attempt: int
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
    relaxed: list[str] = field(default_factory=list)
    stop_reason: str | None = None
    steps: int = 0
    # None is unknown.
    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float | None = None
    cost: float | None = None
    model_patch: str = ""
    messages: list[dict[str, Any]] = field(default_factory=list)

    @property
    def key(self) -> Key:
        return self.task, self.profile, self.attempt


def read_records(path: Path, tasks: Iterable[Task]) -> Iterator[Record]:
    """Those of these tasks, with at most one graded record for an attempt."""
    wanted, graded = {task.fingerprint for task in tasks}, set()
    known = {item.name for item in fields(Record)}
    for place, row in read_rows(path, may_be_torn=True) if path.exists() else ():
        try:
            record = Record(**{name: value for name, value in row.items() if name in known})
        except TypeError:
            raise bad_row(place, "it is not the result of an attempt") from None
        if record.task in wanted and record.key not in graded:
            graded |= {record.key} if record.status == "graded" else set()
            yield record


def read_outcomes(path: Path, tasks: Iterable[Task]) -> list[Record]:
    """Without the conversations, which may not fit in memory together."""
    return [replace(record, messages=[]) for record in read_records(path, tasks)]


def total_cost(records: Iterable[Record]) -> float | None:
    costs = [record.cost for record in records]
    return None if None in costs else sum(filter(None, costs), 0.0)
