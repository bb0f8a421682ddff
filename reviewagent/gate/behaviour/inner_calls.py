"""Calls to make again with a look inside the changed function, where nothing else shows a difference."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import replace

from reviewagent.gate.behaviour.causes import Trial
from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.corpus import Corpus
from reviewagent.gate.behaviour.definitions import Function
from reviewagent.gate.behaviour.outcomes import other_values
from reviewagent.gate.behaviour.reads import short_source
from reviewagent.gate.behaviour.session import Site
from reviewagent.gate.behaviour.turns import in_turns
from reviewagent.gate.behaviour.values import Call, Supposed, Value, plain

Calls = dict[Site | None, list[Call]]


def with_other_truth(trials: list[Trial], function: Function, changes: Changes) -> Calls:
    """Of a dropped condition that every call found alike. One that went both ways to no effect was needless."""
    streams: dict[Site | None, list[list[Call]]] = {}
    for each in (each for each in changes.dropped if each.function is function):
        is_false, is_true = (
            any(shape in t.old.shapes and not t.old.is_accident for t in trials) for shape in each.shapes
        )
        if is_false != is_true and not _found_none(each.node, is_true):
            read = Supposed(each.name, repr(is_true), short_source(each.node))
            supposed = Value("supposed", read, (plain(is_false),))
            meeting = (trial for trial in trials if each.shapes[is_true] in trial.old.shapes)
            for site, calls in _one_of_each_kind(meeting).items():
                own = [
                    replace(call, supposed=supposed, keeps_supposed=True, is_unusual=True) for call in calls
                ]
                streams.setdefault(site, []).append(own)
    return {site: list(in_turns(own)) for site, own in streams.items()}


def _found_none(condition: ast.expr, truth: bool) -> bool:
    """Then the other branch would go on with None for a value, as it never does."""
    match condition:
        case ast.Compare(_, [ast.Is() | ast.IsNot() as how], [ast.Constant(None)]):
            return isinstance(how, ast.Is) == truth
    return False


def with_notes(trials: list[Trial], function: Function, changes: Changes) -> Calls:
    """Of what the changed lines hand on. It may matter only deep inside a structure, or to a server."""
    corpus, has_calls = Corpus(changes, function, []), bool(changes.callees(function).calls[0])
    own = (t for t in trials if corpus.marks(t) and (has_calls or other_values(t.old, t.new)))
    return {
        site: [replace(call, notes_arguments=True, in_full=False) for call in calls]
        for site, calls in _one_of_each_kind(own).items()
    }


def _one_of_each_kind(trials: Iterable[Trial]) -> Calls:
    """The plainest call for each kind of value that the changed lines have met."""
    usable = (t for t in trials if t.old.has_result and not t.call.looks_inside)
    found: dict[Site | None, dict[object, Call]] = {}
    for t in sorted(
        usable, key=lambda t: (not t.parting, bool(t.site), not t.test, t.call.is_unusual, t.call.size)
    ):
        found.setdefault(t.site, {}).setdefault((t.call.root.data, t.old.shapes, t.new.shapes), t.call)
    return {site: list(own.values()) for site, own in found.items()}
