"""Build a task set, and count what was dropped and why."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field

from reviewagent.errors import InputError, UnavailableError
from reviewagent.evaluation.drafts import Draft, DroppedError, Head
from reviewagent.evaluation.grade import INVALID_TASK, Grader
from reviewagent.evaluation.history import from_commit, from_history
from reviewagent.evaluation.jsonl import Row
from reviewagent.evaluation.security import from_findings
from reviewagent.evaluation.statements import statement_of
from reviewagent.evaluation.synthesis import from_faults
from reviewagent.evaluation.task import Task
from reviewagent.evaluation.trees import committed, patch_between, start_of
from reviewagent.events import Monitor, Notice
from reviewagent.frozen import frozen
from reviewagent.git.history import History
from reviewagent.settings.model import ModelProfile
from reviewagent.text import visible_line
from reviewagent.workflow.context import RepoContext

# With weak tests most faults survive, and each costs a whole run.
_TRIES_FOR_A_FAULT = 5


@dataclass
class TaskSet:
    tasks: list[Task] = field(default_factory=list)
    # By source.
    kept: Counter[str] = field(default_factory=Counter)
    dropped: dict[str, Counter[str]] = field(default_factory=dict)
    # Of the file's earlier tasks, how many were left as they were, and how many were taken out.
    lasting: int = 0
    replaced: int = 0


@frozen
class TaskOptions:
    sources: Collection[str]
    # The most tasks from each source, and the most commits to look at.
    count: int
    commits: int
    seed: int
    # By their content: tasks that stay as they are, and those that the user has dropped.
    lasting: Mapping[str, Task]
    unwanted: Collection[str]


def build(
    context: RepoContext, options: TaskOptions, writer: ModelProfile | None, monitor: Monitor
) -> TaskSet:
    head, built = Head(context, monitor), TaskSet()
    monitor.emit(Notice("Running the tests at HEAD."))
    if not head.baseline.with_outcome("passed"):
        message = "No test passes at HEAD, so no task could be graded. `reviewagent doctor` tries the tests."
        raise UnavailableError("no-tests", message)
    faults = zip(range(_TRIES_FOR_A_FAULT * options.count), from_faults(head, options.seed), strict=False)
    sources: dict[str, Iterable[Callable[[], Draft]]] = {
        "history": from_history(head, options.commits),
        "synthesis": (make for _, make in faults),
        "security": from_findings(head),
    }
    for source in (name for name in sources if name in options.sources):
        monitor.emit(Notice(f"Looking for {source} tasks."))
        dropped = built.dropped[source] = Counter()
        for make in sources[source]:
            monitor.raise_if_cancelled()
            try:
                task = _task(context, source, draft := make(), None, monitor)
                if task.content in options.unwanted:
                    raise DroppedError("you dropped it")
                if any(task.content == other.content for other in built.tasks):
                    raise DroppedError("it repeats another task")
                if writer and task.content not in options.lasting:
                    task = _task(context, source, draft, writer, monitor)
                task = options.lasting.get(task.content, task)
            except DroppedError as reason:
                dropped[str(reason)] += 1
            except (InputError, UnavailableError) as error:
                dropped[f"it cannot be run here ({error.code})"] += 1
            else:
                built.tasks.append(task)
                built.kept[source] += 1
                monitor.emit(Notice(f"Kept {task.id} ({built.kept[source]} of at most {options.count})"))
            if built.kept[source] == options.count:
                break
    return built


def _task(
    context: RepoContext, source: str, draft: Draft, writer: ModelProfile | None, monitor: Monitor
) -> Task:
    history = History(context.repository)
    name, start = context.repository.main_root.name, draft.start
    statement, author = statement_of(draft, writer, monitor)
    row: Row = {
        "repo": name,
        "instance_id": "",
        "base_commit": draft.commit,
        "problem_statement": statement,
        "hints_text": "",
        "patch": patch_between(start, draft.answer),
        "test_patch": patch_between(start, draft.with_tests),
        "created_at": history.log(draft.commit, most=1)[0].date,
        "version": "",
        "environment_setup_commit": history.resolve("HEAD"),
        "FAIL_TO_PASS": json.dumps(list(draft.failures)),
        "PASS_TO_PASS": json.dumps(draft.must_keep),
        "source": source,
        "base_patch": patch_between(committed(context, draft.commit), start),
        "statement_model": author,
    }
    row |= {"flaw": asdict(draft.flaw)} if draft.flaw else {}
    return Task({**row, "instance_id": f"{name}__{source}-{Task(row).content}"})


def of_commit(context: RepoContext, revision: str, monitor: Monitor) -> Task:
    head = Head(context, monitor)
    (commit,) = head.history.log(head.history.resolve(revision), most=1)
    try:
        if not commit.parents:
            raise DroppedError("it is the first commit")
        return _task(context, "history", from_commit(head, commit), None, monitor)
    except DroppedError as reason:
        raise InputError(INVALID_TASK, f"`{revision}` makes no task: {reason}.") from None


def adopt(context: RepoContext, tasks: list[Task], monitor: Monitor) -> TaskSet:
    """Those of another's tasks that hold in this repository and environment."""
    built = TaskSet(dropped={"imported": Counter()})
    for task in tasks:
        monitor.raise_if_cancelled()
        try:
            Grader(context, task, start_of(context, task), monitor).require_sound()
        except (InputError, UnavailableError) as error:
            built.dropped["imported"][f"it does not hold here ({error.code})"] += 1
            monitor.emit(Notice(visible_line(f"Dropped {task.id}: {error.message}")))
        else:
            built.tasks.append(task)
            built.kept["imported"] += 1
    return built
