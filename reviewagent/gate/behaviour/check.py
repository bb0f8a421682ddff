"""The `behaviour` check, over every project that a change affects."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from reviewagent.finding import Check, Finding
from reviewagent.frozen import frozen
from reviewagent.gate.behaviour.api import api_changes
from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.compare import Comparer, Comparison, scale
from reviewagent.gate.behaviour.definitions import Function
from reviewagent.gate.behaviour.report import Difference, difference
from reviewagent.gate.behaviour.sides import opened_sides
from reviewagent.gate.behaviour.singled_out import SingledOut
from reviewagent.gate.behaviour.usage import Usage
from reviewagent.gate.input import GateInput
from reviewagent.project.classify import Classifier
from reviewagent.project.layout import owners
from reviewagent.settings.policy import Project
from reviewagent.text import plural

_DEEP, _MOST_NAMED = 10, 25


@frozen
class BehaviourCheck(Check):
    differences: tuple[Difference, ...] = ()
    singled_out: tuple[SingledOut, ...] = ()


def check_behaviour(gate: GateInput) -> Check:
    subject = gate.subject
    files, depth = gate.setup.classifier(subject.result), _DEEP if gate.is_deep else 1
    api: list[Finding] = []
    differences: list[Difference] = []
    edited: list[Function] = []
    total = Comparison()
    for suite in gate.suites:
        changes = Changes(subject, partial(_is_source, gate, files, suite.environment.project))
        api += api_changes(changes)
        edited += (f for f in changes.functions if f.is_edited and f.is_in_both)
        if changes.is_worth_running and not suite.sandbox.isolates:
            total.left_out |= dict.fromkeys(
                changes.functions, "invented arguments need a sandbox that isolates"
            )
        elif changes.is_worth_running:
            usage = Usage()
            with opened_sides(gate, suite, changes, files, usage, scale(changes, depth)) as sides:
                comparison = Comparer(changes, sides, usage, depth, gate.monitor).run()
            differences += (difference(each, changes, usage) for each in comparison.confirmed)
            total.singled_out += comparison.singled_out
            total.was_cut_short |= comparison.was_cut_short
            total.runner_failure = total.runner_failure or comparison.runner_failure
            total.pinned += comparison.pinned
            total.left_out |= comparison.left_out
            total.untested += comparison.untested
    # One change can show through many functions.
    shown = {
        (each.was, each.now, each.finding.rule) if len(each.was + each.now) > 60 else id(each): each
        for each in reversed(differences)
    }
    differences = [each for each in differences if each.finding.blocking or each in shown.values()]
    differences.sort(key=lambda each: (not each.finding.blocking, each.finding.path, each.finding.line))
    findings = [*(each.finding for each in differences), *api]
    check = Check.of("behaviour", findings, _summary(len(differences), len(api), edited, total))
    return BehaviourCheck(**vars(check), differences=tuple(differences), singled_out=tuple(total.singled_out))


def _is_source(gate: GateInput, files: Classifier, project: Project, path: str) -> bool:
    return owners(gate.setup.projects, path)[:1] == [project] and files.kind(path) == "source"


def _summary(differences: int, api: int, edited: list[Function], total: Comparison) -> str:
    missed = [function for function in edited if function in total.left_out]
    compared = len(edited) - len(missed)
    parts = [f"{plural(differences, 'difference')} that no test covers"] * bool(differences)
    parts += [f"{plural(total.pinned, 'difference')} that the tests pin down"] * bool(total.pinned)
    parts += ["no difference found"] * (bool(compared) and not parts) + [plural(api, "API change")] * bool(
        api
    )
    parts.append(
        f"{compared} of {plural(len(edited), 'changed function')} compared"
        if edited
        else "no existing function changed"
    )
    parts += ["the search ran out of time"] * total.was_cut_short
    if total.runner_failure:
        parts.append(f"the tests ended before they showed a call ({total.runner_failure})")
    if guessed := [function for function in total.untested if function not in missed]:
        parts.append(f"called with invented arguments only: {_names(guessed)}")
    for reason in dict.fromkeys(total.left_out[function] for function in missed):
        parts.append(f"not compared ({reason}): {_names(f for f in missed if total.left_out[f] == reason)}")
    return "; ".join(parts)


def _names(functions: Iterable[Function]) -> str:
    names = [function.name for function in functions]
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (
        len(names) > _MOST_NAMED
    )
