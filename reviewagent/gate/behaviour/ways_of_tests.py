"""Which way each of the likeliest tests takes through the change. Noting their calls is slow, so this comes first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from reviewagent.gate.behaviour.causes import Mark
from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.session import Pair
from reviewagent.gate.behaviour.usage import Usage

_MOST_EDITED, _MOST_NOTED, _MOST_COLD = 80, 30, 3


class Run(NamedTuple):
    test: str
    is_new: bool
    way: frozenset[int]
    marks: frozenset[Mark]
    cost: float
    is_edited: bool


def found_runs(
    pair: Pair, changes: Changes, budget: float, usage: Usage, known: Sequence[Run] = ()
) -> list[Run]:
    """On the tree that has more of the change."""
    removed = sum(len(f.old_lines) for f in changes.functions if f.is_in_both)
    is_new = sum(len(f.new_lines) for f in changes.functions) > removed
    order = {"do": "find", "budget": budget, "known": [run.test for run in known]}
    runs = _runs(pair, is_new, order, changes, usage)
    # The patch's tests may not load on the old tree.
    if not is_new and not known and not any(run.way for run in runs):
        again = _runs(pair, True, {**order, "budget": budget / 3}, changes, usage)
        runs = list({run.test: run for run in (*runs, *again)}.values())
    return runs


def _runs(pair: Pair, is_new: bool, order: dict[str, object], changes: Changes, usage: Usage) -> list[Run]:
    session, found = pair.new if is_new else pair.old, []
    session.send({**order, "endless": sorted(usage.endless_tests)})
    for record in session.records():
        if record["kind"] == "begun":
            usage.endless_tests.add(record["test"])
        elif record["kind"] == "texts":
            for group in ([*map(str, group)] for group in record["texts"]):
                usage.texts += group[:20]
                usage.siblings |= {t: group for t in group if len(group) > len(usage.siblings.get(t, ()))}
        elif record["kind"] == "cold":
            usage.cold_tests[:] = list(dict.fromkeys([*usage.cold_tests, record["test"]]))[:_MOST_COLD]
        elif record["kind"] == "way":
            usage.endless_tests.discard(record["test"])
            way = frozenset(record["way"])
            marks = frozenset((is_new, point) for point in way if changes.is_changed(point, new=is_new))
            found.append(Run(record["test"], is_new, way, marks, record["cost"], record["is_edited"]))
    return found


def falls_short(runs: list[Run], changes: Changes) -> bool:
    """No test passes a changed line, and there is an edited function that none enters."""
    entered = {changes.owner_of(point, new=run.is_new) for run in runs for point in run.way if point > 0}
    edited = {function for function in changes.functions if function.is_edited and function.is_in_both}
    return bool(edited - entered) and not any(run.marks for run in runs)


def worth_noting(runs: list[Run], first: int) -> list[str]:
    """The patch's own tests, then those on the rarest ways. The `first` show what calls look like, whatever they reach."""
    chosen = [run for run in runs if run.is_edited][:_MOST_EDITED]
    left = [run for run in runs if run.way and run not in chosen]
    passes = Counter(point for run in chosen for point in run.way)
    ways = Counter(run.way for run in chosen)

    def worth(run: Run) -> float:
        novelty = sum((1 + 4 * ((run.is_new, p) in run.marks)) / (1 + passes[p]) ** 3 for p in run.way)
        is_first = any(not passes[point] for _, point in run.marks)  # however slow it is
        return (
            (novelty + (1 + 2 * bool(run.marks)) / (1 + ways[run.way]))
            * (1 + 99 * is_first)
            / (1 + run.cost / 30_000)
        )

    for _ in range(min(len(left), _MOST_NOTED)):
        left.remove(best := max(left, key=worth))
        chosen.append(best)
        passes.update(best.way)
        ways[best.way] += 1
    return list(dict.fromkeys(run.test for run in (*chosen, *runs[:first])))
