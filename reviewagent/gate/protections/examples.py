"""Inputs from the `behaviour` check's runs that the old code refused or escaped, and the new code does not."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from reviewagent.gate.protections import vocabulary as words
from reviewagent.gate.protections.change import Change, Edit, Loss
from reviewagent.gate.protections.guards import guards, weight
from reviewagent.gate.protections.wording import code, named, shortened

if TYPE_CHECKING:
    from reviewagent.gate.behaviour.report import Difference

_HOSTILE = re.compile(r"\.\.|[\0\r\n]|<\w|^//|;")


def with_examples(change: Change, losses: list[Loss], differences: Sequence[Difference]) -> Iterator[Loss]:
    """A run shows what a loss lets in, and finds those where a weaker check stands in for the old one."""
    shown = {edit: found for edit in change.edits if (found := _example(edit, differences))}
    for edit, example in shown.items():
        own = [loss for loss in losses if loss.edit is edit]
        if not any(loss.is_protective for loss in own) and (node := _changed_protection(edit, example)):
            message = f"{named(edit.old)} lets through what it kept out."
            yield replace(Loss.weakened(edit, node, message), example=_told(example))
    for loss in losses:
        is_told = (loss.is_protective or loss.is_notable) and loss.edit in shown
        yield replace(loss, example=_told(shown.pop(loss.edit))) if is_told else loss


def _told(example: Difference) -> str:
    return f"{code(example.call)} was {shortened(example.was, 80)}, and is now {shortened(example.now, 80)}."


def _example(edit: Edit, differences: Sequence[Difference]) -> Difference | None:
    own = (d for d in differences if (d.finding.path, d.function) == (edit.new.file.path, edit.new.name))
    shown = (d for d in own if d.new.has_result and not d.is_inside)
    return next((d for d in shown if (_was_refused(d) or _was_escaped(d))), None)


def _was_refused(difference: Difference) -> bool:
    return bool(difference.old.error) and difference.old.is_deliberate


def _was_escaped(difference: Difference) -> bool:
    parts = [repr(part)[1:-1] for text in difference.texts for part in _HOSTILE.findall(text)]
    return any(part in difference.now and part not in difference.was for part in parts)


def _changed_protection(edit: Edit, example: Difference) -> ast.stmt | ast.expr | None:
    """Many patches accept more on purpose, so the input must be hostile, or the check one of access."""
    if not _was_refused(example):
        name = edit.old.short_name
        return next(iter(edit.removed), None) if words.SANITISING(name) or words.TIDYING(name) else None
    is_hostile = any(map(_HOSTILE.search, example.texts))
    changed = (g for g in guards(edit.old) if g.action == "refuse" and g.statement in edit.removed)
    refusals = (g for g in changed if weight(g) and (is_hostile or words.ACCESS(g.spelled, g.outcome_text)))
    return next((guard.test for guard in refusals), None)
