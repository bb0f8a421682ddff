"""A task, as a SWE-bench instance. Fields that we do not know are kept as they came."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from reviewagent.errors import InputError
from reviewagent.evaluation.jsonl import Row, bad_row, read_rows
from reviewagent.frozen import frozen
from reviewagent.store.cache import digest

_REQUIRED = ("instance_id", "base_commit", "problem_statement")
_PATCHES = ("base_patch", "patch", "test_patch")
# A patch's paths and changed lines, each with the one line before it. The rest moves with other edits.
_CHANGED = re.compile(r"^(?:[-+].*| .*(?=\n[-+]))", re.MULTILINE)
# Each `source`, and what its tasks are called. Tasks from elsewhere are "imported".
KINDS = {"history": "history", "synthesis": "planted", "security": "security", "imported": "imported"}
_TEST_LISTS = ("FAIL_TO_PASS", "PASS_TO_PASS")


@frozen
class Flaw:
    """What a security task must remove: every finding of these rules, each as "check/rule", in one file."""

    path: str
    rules: list[str]


@frozen
class Task:
    row: Row

    @property
    def id(self) -> str:
        return self.text("instance_id")

    @property
    def source(self) -> str:
        return self.text("source") if self.text("source") in KINDS else "imported"

    @property
    def title(self) -> str:
        """All planted faults begin with the same words, so they go by the test that catches them."""
        if self.source == "synthesis" and self.must_fix and "original_statement" not in self.row:
            return f"A fault that {self.must_fix[0].partition('::')[2] or self.must_fix[0]} catches"
        return self.text("problem_statement").strip().partition("\n")[0]

    @property
    def has_hidden_tests(self) -> bool:
        return bool(self.text("test_patch").strip())

    def text(self, name: str) -> str:
        return str(self.row.get(name) or "")

    @cached_property
    def must_fix(self) -> list[str]:
        return _names(self.row.get("FAIL_TO_PASS"))

    @cached_property
    def must_keep(self) -> list[str]:
        return _names(self.row.get("PASS_TO_PASS"))

    @property
    def flaw(self) -> Flaw | None:
        return Flaw(**self.row["flaw"]) if self.row.get("flaw") else None

    @cached_property
    def fingerprint(self) -> str:
        """An attempt counts only for the task as it was then."""
        texts = [self.text(name) for name in (*_REQUIRED, *_PATCHES)]
        return digest(texts, self.must_fix, self.must_keep, self.flaw)[:16]

    @cached_property
    def content(self) -> str:
        """The same for one fault or flaw, whatever its statement and whichever commit it was built on."""
        if self.source == "imported":
            return self.id
        names = ("patch", "test_patch") if self.source == "history" else () if self.flaw else ("patch",)
        return digest(self.source, [_CHANGED.findall(self.text(name)) for name in names], self.flaw)[:8]


def matching(tasks: Sequence[Task], name: str) -> Task:
    """By its id, or by the start of that or of its last part."""
    starting = [t for t in tasks if name and any(s.startswith(name) for s in (t.id, t.id.rpartition("-")[2]))]
    found = [task for task in tasks if task.id == name] or starting
    if len(found) > 1:
        raise InputError("ambiguous-id", f"`{name}` fits {found[0].id} and {found[1].id}. Give more of it.")
    if not found:
        raise InputError("unknown-task", f"There is no task `{name}`. `reviewagent eval list` shows them.")
    return found[0]


def subset(tasks: list[Task], names: Collection[str], sources: Collection[str]) -> list[Task]:
    """The named tasks and those of these sources, or with neither, all."""
    ids = {matching(tasks, name).id for name in names}
    if not (found := [t for t in tasks if t.id in ids or t.source in sources or not (names or sources)]):
        raise InputError("no-tasks", "No task is from that source. `reviewagent eval list` shows them.")
    return found


def _names(value: object) -> list[str]:
    names = json.loads(value) if value and isinstance(value, str) else value or []
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError
    return names


def read_tasks(path: Path, *, may_be_empty: bool = False) -> list[Task]:
    if not path.is_file():
        raise InputError("no-tasks", f"There is no task file {path}. `reviewagent eval tasks` builds one.")
    tasks: dict[str, Task] = {}
    for place, row in read_rows(path):
        task = Task(row)
        if problem := _problem(task) or (task.id in tasks and f"{task.id} is there twice"):
            raise bad_row(place, problem)
        tasks[task.id] = task
    if not (tasks or may_be_empty):
        raise InputError("no-tasks", f"{path} holds no task. `reviewagent eval tasks` builds some.")
    return list(tasks.values())


def _problem(task: Task) -> str | None:
    for name in (*_REQUIRED, *_PATCHES):
        if not isinstance(task.row.get(name) or "", str) or (name in _REQUIRED and not task.text(name)):
            return f"`{name}` must be text"
    for name in _TEST_LISTS:
        try:
            _names(task.row.get(name))
        except ValueError:
            return f"`{name}` must be a list of test names, or one as a JSON string"
    try:
        flaw = task.flaw
        if flaw and not (isinstance(flaw.path, str) and isinstance(flaw.rules, list) and _names(flaw.rules)):
            raise ValueError
    except (TypeError, ValueError):
        return "`flaw` must have a `path` and a list of `rules`"
    return None if task.must_fix or flaw else "`FAIL_TO_PASS` is empty, so doing nothing would solve it"
