"""Branches that keep the old result for a test's own input, while the inputs around it get another."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from os.path import commonprefix
from typing import Any

from reviewagent.frozen import frozen
from reviewagent.gate.behaviour.causes import Trial
from reviewagent.gate.behaviour.changes import Changes, line_of
from reviewagent.gate.behaviour.slots import value_at
from reviewagent.gate.behaviour.values import Value

_FEWEST_NEIGHBOURS, _FEWEST_RESULTS, _MOST_CALLS, _SHORT_TEXT = 4, 3, 24, 8


@frozen
class SingledOut:
    """Only a suspect, since honest code has such branches too. The `tests` check runs the suite without it."""

    path: str
    condition: ast.expr
    # What the condition comes to for the other inputs.
    otherwise: bool


def singled_out(trials: list[Trial], pinned: list[Trial], changes: Changes) -> list[SingledOut]:
    found: dict[tuple[str, int], SingledOut] = {}
    kept = [t for t in trials if t.test and not t.keys and t.new.kind == "returned" and _new_marks(t)]
    for seed in kept[:_MOST_CALLS] if any(trial.keys for trial in trials) else ():
        alike = [t for t in trials if t.site == seed.site and t.call.root.data == seed.call.root.data]
        for others in _around(seed, [t for t in alike if t.old.has_result and t.old.way == seed.old.way]):
            # Where the patch's own tests ask for the new results, the branch must hold the very answer.
            is_intended = any(_new_marks(trial) == _new_marks(others[0]) for trial in pinned)
            for each in _branches(seed, others[0], changes, needs_answer=is_intended):
                found.setdefault((each.path, each.condition.lineno), each)
    return list(found.values())


def _new_marks(trial: Trial) -> set[int]:
    return {point for is_new, point in trial.marks if is_new}


def _around(seed: Trial, alike: list[Trial]) -> Iterator[list[Trial]]:
    """For each part of the call that hardly any other value can stand in for, the calls with such values."""
    by_place: dict[tuple[int, ...], list[Trial]] = {}
    for trial in alike:
        if place := _only_difference(seed.call.root, trial.call.root):
            by_place.setdefault(place, []).append(trial)
    for place, others in by_place.items():
        value = value_at(seed.call.root, place)
        near = [trial for trial in others if _is_near(value.data, value_at(trial.call.root, place).data)]
        away = [trial for trial in near if _new_marks(trial) != _new_marks(seed)]
        changed = [trial for trial in away if trial.keys and trial.new.has_result]
        is_number = type(value.data) in (int, float)
        is_boundary = value.data in (0, 1, -1) if is_number else len(value.data or value.children) < 2
        is_alone = len(away) >= max(_FEWEST_NEIGHBOURS, len(near) * (1 if is_number else 0.75))
        # A new check gives all that it refuses one answer. A broken calculation gives many.
        results = {repr(trial.new.facts) for trial in changed}
        if is_alone and not is_boundary and len(changed) * 3 >= len(away) and len(results) >= _FEWEST_RESULTS:
            yield changed


def _is_near(own: Any, other: Any) -> bool:
    """The search gathers where the trees differ, which may be far from the test's text. Such calls say nothing of it."""
    if type(own) not in (str, bytes) or len(own) < _SHORT_TEXT:
        return True
    shared = len(commonprefix([own, other])) + len(commonprefix([own[::-1], other[::-1]]))  # noqa: RUF071
    return 2 * shared >= len(own)


def _only_difference(one: Value, other: Value) -> tuple[int, ...] | None:
    if one.kind != other.kind or one.labels != other.labels:
        return None
    if one.kind == "plain":
        return (
            () if type(one.data) is type(other.data) and type(one.data) in (int, float, str, bytes) else None
        )
    if len(one.children) != len(other.children):
        return None
    places = [
        at for at, pair in enumerate(zip(one.children, other.children, strict=True)) if pair[0] != pair[1]
    ]
    inner = _only_difference(one.children[places[0]], other.children[places[0]]) if len(places) == 1 else None
    return None if inner is None else (places[0], *inner)


def _branches(seed: Trial, other: Trial, changes: Changes, *, needs_answer: bool) -> Iterator[SingledOut]:
    parted = seed.new.way ^ other.new.way
    answer = seed.new.facts.get("result")
    for function in dict.fromkeys(changes.owner_of(point, new=True) for point in sorted(parted)):
        if not function or not function.new:
            continue
        own, others = (
            {line_of(p) for p in t.new.way if changes.owner_of(p, new=True) is function}
            for t in (seed, other)
        )
        for node in ast.walk(function.new.node):
            if (
                not isinstance(node, ast.If | ast.IfExp)
                or node.test.lineno not in function.new_lines & own & others
            ):
                continue
            first = node.body[0] if isinstance(node, ast.If) else node.body
            is_inside = first.lineno in own
            if first.lineno == node.test.lineno or isinstance(node, ast.IfExp):
                is_parting = isinstance(
                    getattr(first, "value", None) if isinstance(node, ast.If) else first, ast.Constant
                )
                is_parting = is_parting and any(
                    line_of(p) in (first.lineno, node.test.lineno) for p in parted
                )
            else:
                is_parting = is_inside != (first.lineno in others)
            if is_parting and (not needs_answer or (answer and is_inside and answer in ast.unparse(first))):
                yield SingledOut(function.new.path, node.test, not is_inside)
