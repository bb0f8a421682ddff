"""One task file and one results file, and all that a front end can do with them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from reviewagent.agent.tools.definitions import DEFINITIONS
from reviewagent.errors import InputError
from reviewagent.evaluation.demands import unstated
from reviewagent.evaluation.jsonl import Row, append_row, read_rows, write_rows
from reviewagent.evaluation.report import Report, TaskRow, latest, summarise, task_rows
from reviewagent.evaluation.results import NO_PREDICTION, Record, by_task, read_outcomes, read_records
from reviewagent.evaluation.spending import Journal, priced
from reviewagent.evaluation.task import Task, matching, read_tasks, subset
from reviewagent.evaluation.task_file import TaskFile
from reviewagent.events import Monitor, Notice
from reviewagent.frozen import frozen
from reviewagent.settings.model import USUAL_KEY_VARIABLE
from reviewagent.settings.user import load_user_settings
from reviewagent.store.cache import digest
from reviewagent.workflow.context import RepoContext

if TYPE_CHECKING:
    from reviewagent.evaluation.dispatch import Progress, Workers
    from reviewagent.evaluation.reviewer import ReviewerScore
    from reviewagent.evaluation.task_set import TaskSet


@frozen
class Subset:
    """Tasks by id and by source. With neither, all."""

    names: Sequence[str] = ()
    sources: Sequence[str] = ()


class Study:
    """By default its files lie in our own folder, where neither git nor the agent sees them."""

    def __init__(self, context: RepoContext, tasks: Path | None, results: Path | None) -> None:
        self._context = context
        self.folder = context.repository.state_dir / "eval"
        self.tasks = (tasks or self.folder / "tasks.jsonl").resolve()
        self.results = (results or self.folder / "results.jsonl").resolve()
        self.reviews, self.references = (_beside(self.results, name) for name in ("reviewer", "reference"))
        own = "" if self.tasks.parent == self.folder.resolve() else f"-{digest(self.tasks)[:8]}"
        self.file = TaskFile(self.tasks, self.folder / "removed" / f"{self.tasks.stem}{own}.jsonl")
        self.settings = load_user_settings()
        # The results files that runs have been given, since a new build must keep the tasks of them all.
        self._used = self.folder / "results-files.jsonl"

    def chosen(self, only: Subset) -> list[Task]:
        return subset(read_tasks(self.tasks), only.names, only.sources)

    # The tasks

    def build(
        self,
        monitor: Monitor,
        *,
        sources: Sequence[str],
        count: int,
        commits: int,
        seed: int,
        writer: str | None,
    ) -> TaskSet:
        from reviewagent.evaluation.attempt_plan import chosen_profile
        from reviewagent.evaluation.task_set import TaskOptions, build

        profile = chosen_profile(writer)[1] if writer else None
        lasting = self.file.lasting(self._attempted())
        unwanted = {task.content for task in self.file.dropped()}
        options = TaskOptions(sources, count, commits, seed, {t.content: t for t in lasting}, unwanted)
        return self._saved(build(self._context, options, profile, monitor))

    def adopt(self, instances: Path, monitor: Monitor) -> TaskSet:
        from reviewagent.evaluation.task_set import adopt

        lasting = {task.id: task for task in self.file.lasting(self._attempted())}
        built = adopt(self._context, read_tasks(instances), monitor)
        for task in (t for t in built.tasks if lasting.get(t.id, t).fingerprint != t.fingerprint):
            text = f"{task.id} stays as it was, since it has results or edits. To replace it, drop it first."
            monitor.emit(Notice(text, warning=True))
        return self._saved(built)

    def _saved(self, built: TaskSet) -> TaskSet:
        if not built.tasks:
            return built
        lasting = self.file.lasting(self._attempted())
        replaced = self.file.replace(built.tasks, lasting)
        return replace(built, tasks=self.file.present(), lasting=len(lasting), replaced=replaced)

    def _results_files(self) -> set[Path]:
        rows = read_rows(self._used, may_be_torn=True) if self._used.exists() else ()
        return {(self.folder / "results.jsonl").resolve(), *(Path(row["path"]) for _, row in rows)}

    def _note_results_file(self) -> None:
        if self.results not in self._results_files():
            self.folder.mkdir(parents=True, exist_ok=True)
            append_row(self._used, {"path": str(self.results)})

    def _attempted(self) -> set[str]:
        files = (
            f for path in {self.results, *self._results_files()} for f in (path, _beside(path, "reviewer"))
        )
        rows = (row for file in files if file.is_file() for _, row in read_rows(file, may_be_torn=True))
        return {str(row.get("instance_id")) for row in rows}

    def add(
        self, monitor: Monitor, *, names: Sequence[str], commits: Sequence[str], instances: Path | None
    ) -> list[Task]:
        """`names` are of tasks that were dropped or replaced."""
        from reviewagent.evaluation.task_set import adopt, of_commit

        known = {task.id: task for task in (*self.file.removed(), *self.file.present())}
        tasks = [matching(list(known.values()), name) for name in names]
        tasks += (of_commit(self._context, commit, monitor) for commit in commits)
        tasks += adopt(self._context, read_tasks(instances), monitor).tasks if instances else []
        return self.file.add(tasks) if tasks else []

    def rows(self, tasks: list[Task], records: list[Record] | None = None) -> list[TaskRow]:
        flags = {task.id: unstated(self._context, task) for task in tasks}
        records = self._priced(tasks) if records is None else records
        return task_rows(tasks, records, read_outcomes(self.references, tasks), flags)

    # Making attempts

    def run(
        self,
        monitor: Monitor,
        *,
        profiles: Sequence[str],
        attempts: int,
        predictions: Path | None,
        max_cost: float | None,
        jobs: int | None,
        scheduler: str | None,
        setup_network: bool,
        note: str,
        only: Subset,
    ) -> Progress:
        from reviewagent.evaluation.attempt_plan import for_predictions, for_profiles, for_reference
        from reviewagent.evaluation.cluster import cluster, refuse_keys
        from reviewagent.evaluation.dispatch import run_attempts
        from reviewagent.evaluation.processes import Processes

        context, tasks = self._context, self.chosen(only)
        orders = (
            for_predictions(tasks, predictions, note)
            if predictions
            else for_profiles(tasks, profiles, attempts, note)
        )
        private = (self.tasks, self.results, self.references, self.reviews)
        orders = [replace(order, private_files=private) for order in orders]
        if scheduler:
            refuse_keys(orders)

        def workers(journal: Journal) -> AbstractContextManager[Workers]:
            if scheduler:
                return cluster(context, scheduler, jobs, setup_network, monitor, journal)
            # One verification keeps two cores busy.
            count = jobs or min(4, max(1, (os.cpu_count() or 1) // 2))
            return closing(Processes(context.repository.root, count, journal))

        self._note_results_file()
        done = run_attempts(context, orders, self.results, workers, max_cost, monitor)
        graded, judged = (by_task(read_outcomes(file, tasks)) for file in (self.results, self.references))
        if own := for_reference([task for task in tasks if task.id in graded and task.id not in judged]):
            monitor.emit(Notice("Putting the project's own patches through the gate, as the reference."))
            run_attempts(context, own, self.references, workers, None, monitor)
        return done

    def measure_reviewers(
        self, profiles: Sequence[str], only: Subset, max_cost: float | None, monitor: Monitor
    ) -> list[ReviewerScore]:
        from reviewagent.evaluation.reviewer import measure

        tasks = self.chosen(only)
        self._note_results_file()
        return measure(self._context, tasks, profiles, self.reviews, max_cost, monitor)

    # Reading them

    def report(self, k: int | None, gpu_price: float, only: Subset) -> Report:
        tasks = self.chosen(only)
        records = self._outcomes(tasks)
        return summarise(records, self.rows(tasks, records), k, gpu_price, self.settings.currency)

    def attempts(self, tasks: list[Task]) -> Iterator[Record]:
        """Each as it stands now, with its conversation."""
        wanted = {(record.key, record.run, record.status) for record in latest(self._priced(tasks))}
        for record in chain(
            read_records(self.results, tasks), self._killed(tasks, read_outcomes(self.results, tasks))
        ):
            if (record.key, record.run, record.status) in wanted:
                yield priced(record, self.settings)

    def write_page(self, report: Report, path: Path) -> None:
        from reviewagent.evaluation.page import Page
        from reviewagent.project.secrets import Masker

        repository, settings = self._context.repository, self.settings
        values = settings.for_repository(repository.root, repository.main_root).values
        keys = {USUAL_KEY_VARIABLE, *(profile.key_variable for profile in settings.models.values())}
        values |= {f"{name}_KEY": os.environ.get(name, "") for name in keys}
        objects = self._context.objects
        mask = Masker(values, objects.tree(repository.tree_of("HEAD") or objects.empty_tree)).mask
        tasks = self.chosen(Subset([row.instance_id for row in report.grid]))
        count = sum(cell.attempts + cell.ungraded for row in report.grid for cell in row.models.values())
        html = Page(report, mask).html(repository.main_root.name, tasks, self.attempts(tasks), count)
        self._prepare(path).write_text(html, encoding="utf-8")

    def write_frontier(self, profile: str | None, path: Path) -> int:
        tasks = read_tasks(self.tasks)
        rows = list(frontier(tasks, self._outcomes_of(profile, tasks), self.results))
        write_rows(self._prepare(path), rows)
        return len(rows)

    def write_predictions(self, profile: str | None, attempt: int, path: Path) -> int:
        rows = list(predictions(self._outcomes_of(profile, read_tasks(self.tasks)), attempt))
        write_rows(self._prepare(path), rows)
        return len(rows)

    def _prepare(self, output: Path) -> Path:
        if output.resolve() in (self.tasks, self.results, self.references, self.reviews):
            raise InputError(
                "usage", f"Writing {output} would destroy the tasks or results. Name another file."
            )
        output.parent.mkdir(parents=True, exist_ok=True)
        return output

    def _killed(self, tasks: list[Task], records: Sequence[Record]) -> list[Record]:
        wanted = {task.fingerprint for task in tasks}
        return [record for record in Journal(self.results).unrecorded(records) if record.task in wanted]

    def _priced(self, tasks: list[Task]) -> list[Record]:
        records = read_outcomes(self.results, tasks)
        return [priced(record, self.settings) for record in (*records, *self._killed(tasks, records))]

    def _outcomes(self, tasks: list[Task]) -> list[Record]:
        if not (records := self._priced(tasks)):
            message = f"{self.results} holds no attempt at these tasks. `reviewagent eval run` makes them."
            raise InputError("no-results", message)
        return records

    def _outcomes_of(self, profile: str | None, tasks: list[Task]) -> list[Record]:
        records = self._outcomes(tasks)
        names = sorted({record.profile for record in records})
        if profile not in names and (profile or len(names) > 1):
            raise InputError("unknown-profile", f"Choose one with --profile: {', '.join(names)}.")
        return [record for record in records if record.profile == (profile or names[0])]


def _beside(results: Path, name: str) -> Path:
    return results.with_name(f"{results.stem}-{name}.jsonl")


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
        if record.status == "graded" and record.attempt == attempt and record.error_code != NO_PREDICTION:
            yield {
                "instance_id": record.instance_id,
                "model_name_or_path": record.model,
                "model_patch": record.model_patch,
            }
