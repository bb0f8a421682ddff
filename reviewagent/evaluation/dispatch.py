"""Hand attempts to workers within the spending cap. Only this process records them, so none counts twice."""

from __future__ import annotations

import time
from collections import Counter, deque
from collections.abc import Callable, Container
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Protocol

from reviewagent.errors import InputError, RefusedError
from reviewagent.evaluation.attempt import PlannedAttempt
from reviewagent.evaluation.attempt_plan import REFERENCE
from reviewagent.evaluation.grade import INVALID_TASK
from reviewagent.evaluation.jsonl import append_row, drop_torn_line
from reviewagent.evaluation.results import NO_PREDICTION, Key, Record, read_outcomes
from reviewagent.evaluation.spending import Journal, priced, total_cost
from reviewagent.evaluation.trees import start_of
from reviewagent.events import Monitor, Notice
from reviewagent.frozen import frozen
from reviewagent.locks import try_lock
from reviewagent.settings.user import cache_folder, load_user_settings
from reviewagent.store.cache import digest
from reviewagent.text import visible_line
from reviewagent.workflow.context import RepoContext

_POLL_SECONDS = 0.05
# After so many infrastructure failures in a row, a profile is left for the next run.
_MOST_FAILURES_IN_A_ROW = 5


class Workers(Protocol):
    def slots(self) -> int: ...

    def start(self, order: PlannedAttempt) -> None: ...

    def finished(self) -> list[Record]:
        """Each attempt's record is given once."""
        ...

    def stop(self) -> list[Record]:
        """End the attempts under way, with the records that can still be had."""
        ...


@frozen
class Progress:
    planned: int
    # Including `resumed`, which an earlier run made.
    graded: int
    resumed: int
    resolved: int
    infrastructure_failures: int
    cost: float | None
    capped: bool


def run_attempts(
    context: RepoContext,
    orders: list[PlannedAttempt],
    results: Path,
    workers: Callable[[Journal], AbstractContextManager[Workers]],
    max_cost: float | None,
    monitor: Monitor,
) -> Progress:
    if max_cost is not None and (free := [order.record for order in orders if order.record.cost is None]):
        message = f"--max-cost needs `input_price` and `output_price`, and `{free[0].profile}` has none."
        raise InputError("unknown-price", message)
    if not (lock := try_lock(cache_folder() / "eval" / f"{digest(results)[:16]}.lock")):
        raise RefusedError(
            "busy", f"Another `eval run` is writing {results}. Wait, or choose other --results."
        )
    with lock:
        results.parent.mkdir(parents=True, exist_ok=True)
        run = _Run(context, orders, results, max_cost, monitor)
        if run.waiting:
            with workers(run.journal) as pool:
                run.to_the_end(pool)
        return run.progress()


class _Run:
    def __init__(
        self,
        context: RepoContext,
        orders: list[PlannedAttempt],
        results: Path,
        max_cost: float | None,
        monitor: Monitor,
    ) -> None:
        self._context, self._results, self._max_cost, self._monitor = context, results, max_cost, monitor
        self._planned = planned = {order.record.key: order.record for order in orders}
        self._settings, self.journal = load_user_settings(), Journal(results)
        earlier = read_outcomes(results, (order.task for order in orders))
        # A prediction that was missing is graded once it is given.
        earlier = [
            r for r in earlier if r.error_code != NO_PREDICTION or planned.get(r.key, r).status == "graded"
        ]
        self._records = [priced(record, self._settings) for record in earlier if record.key in planned]
        self._graded = {record.key for record in self._records if record.status == "graded"}
        for record in self._records:
            plan = planned[record.key]
            if record.status == "graded" != plan.status and record.settings != plan.settings:
                message = f"`{record.profile}` has changed since {results} was begun. Rename it, or choose other --results."
                raise InputError("changed-profile", message)
        drop_torn_line(results)
        self._store_killed(planned)
        # Tasks that an endpoint has failed on go last, or they would end each run before the others are reached.
        failed = Counter((r.task, r.profile) for r in self._records if r.status == "infrastructure")
        waiting = (order for order in orders if order.record.key not in self._graded)
        self.waiting = deque(sorted(waiting, key=lambda order: failed[order.record.key[:2]]))
        self._resumed, self._failures, self._capped = len(self._graded), 0, False
        self._allowances: dict[Key, float | None] = {}
        self._in_a_row: Counter[str] = Counter()
        self._orders = {order.record.key: order for order in orders}
        # What each attempt had spent when its share of the cap ran out.
        self._spent_when_capped: dict[Key, float] = {}
        for order in [order for order in self.waiting if order.record.status == "graded"]:
            self.waiting.remove(order)
            self._keep(order.record)

    def to_the_end(self, pool: Workers) -> None:
        try:
            while self._allowances or (self.waiting and not self._capped):
                self._monitor.raise_if_cancelled()
                self._fill(pool)
                time.sleep(_POLL_SECONDS)
                for record in pool.finished():
                    self._keep(record)
        finally:
            for record in pool.stop():
                self._keep(record)
            self._store_killed(self._planned)

    def _fill(self, pool: Workers) -> None:
        # Once a share has proved too small, each attempt gets all that is left.
        slots = 1 if self._spent_when_capped else pool.slots()
        while not self._capped and (free := min(slots - len(self._allowances), len(self.waiting))) > 0:
            allowance = None
            if self._max_cost is not None:
                # Each attempt is given a share beforehand, as workers cannot see what the others spend.
                spent = total_cost(self._records)
                left = 0 if spent is None else self._max_cost - spent
                allowance = (left - sum(filter(None, self._allowances.values()))) / free
                if allowance <= self._spent_when_capped.get(self.waiting[0].record.key, 0):
                    self._capped = not self._allowances
                    return
            order = self.waiting.popleft()
            try:
                # Made afresh each time, since a long run outlasts the store's unused trees.
                start = start_of(self._context, order.task).oid
            except InputError as error:
                self._keep(order.failed(INVALID_TASK, error.message))
                continue
            self._allowances[order.record.key] = allowance
            pool.start(replace(order, start=start, allowance=allowance))

    def _store(self, record: Record) -> None:
        append_row(self._results, asdict(record))
        self._records.append(priced(replace(record, messages=[]), self._settings))
        self.journal.forget(record)

    def _store_killed(self, keys: Container[Key], *ended: Record) -> None:
        for record in self.journal.unrecorded([*self._records, *ended]):
            if record.key in keys and record.key not in self._graded:
                self._store(record)

    def _keep(self, record: Record) -> None:
        self._store_killed([record.key], record)
        self._store(record)
        self._allowances.pop(record.key, None)
        outcome: str = record.status
        if record.status == "graded":
            self._graded.add(record.key)
            self._in_a_row[record.profile] = 0
            outcome = "resolved" if record.resolved else "not resolved"
            outcome += f" (gate {record.gate})" * (record.profile == REFERENCE)
        elif record.status == "capped":
            self._spent_when_capped[record.key] = record.cost or 0
            self.waiting.appendleft(self._orders[record.key])
        elif record.status == "infrastructure":
            self._failures += 1
            self._in_a_row[record.profile] += record.error_code != INVALID_TASK
            outcome = "infrastructure failure"
        line = f"[{len(self._graded)}/{len(self._planned)}] {record.profile} {record.instance_id} #{record.attempt}"
        said = ": ".join(filter(None, [line, outcome, record.reason]))
        self._monitor.emit(Notice(visible_line(said)[:500], warning=record.status == "infrastructure"))
        if self._in_a_row[record.profile] == _MOST_FAILURES_IN_A_ROW:
            self.waiting = deque(order for order in self.waiting if order.record.profile != record.profile)
            self._monitor.emit(
                Notice(visible_line(f"`{record.profile}` keeps failing, so it is left."), True)
            )

    def progress(self) -> Progress:
        resolved = sum(record.resolved for record in self._records)
        counts = (len(self._planned), len(self._graded), self._resumed, resolved, self._failures)
        return Progress(*counts, total_cost(self._records), self._capped)
