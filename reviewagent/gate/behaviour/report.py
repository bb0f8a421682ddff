"""A confirmed difference in words."""

from __future__ import annotations

import re
from itertools import takewhile

from reviewagent.finding import Finding
from reviewagent.frozen import frozen
from reviewagent.gate.behaviour.as_tests import as_test
from reviewagent.gate.behaviour.causes import Cause, Trial
from reviewagent.gate.behaviour.changes import Changes, line_of
from reviewagent.gate.behaviour.confirm import Confirmed
from reviewagent.gate.behaviour.outcomes import HANDED_ON, MANNER, MESSAGE, RESULT, Outcome, fact
from reviewagent.gate.behaviour.usage import Usage
from reviewagent.gate.behaviour.values import Call, Value, source

_LONGEST_CALL, _LONGEST_VALUE, _MOST_FACTS = 200, 90, 6
_ENDINGS = {"unfinished": "no end (it hangs or uses up the memory)", "exited": "the end of the process"}
_MANNERS = {
    "items": "an iterator",
    "async items": "an async iterator",
    "awaited": "a coroutine",
    "entered": "a context manager",
    "async entered": "an async context manager",
}


@frozen
class Difference:
    """For the checks that read this one's result."""

    finding: Finding
    # Such as "Cart.total". Empty if only a value of a module or class changed.
    function: str
    call: str
    # The text in the call's arguments.
    texts: tuple[str, ...]
    old: Outcome
    new: Outcome
    was: str
    now: str
    # It was not seen to reach a caller by itself.
    is_inside: bool


def difference(each: Confirmed, changes: Changes, usage: Usage) -> Difference:
    trial, function = each.trial, each.cause.function
    call, (subject, was, now) = call_text(trial, usage), _contrast(trial, trial.keys[0])
    name = function.name if function else ""
    short = name.rpartition(".")[2]
    is_named = (
        not function
        or f"{short}(" in call
        or call.endswith(f".{short}")
        or (short == "__init__" and call.startswith(name[:-8].rstrip(".") + "("))
    )
    message = f"{_condition(trial.call)}{call}{subject} was {was}, now {now}" + (
        "" if is_named else f" (through `{name}`)"
    )
    path, line = _place(each.cause, trial, changes)
    others = [
        f"{s.removeprefix(': ') or RESULT} was {a}, now {b}"
        for s, a, b in (_contrast(trial, key) for key in trial.keys[1:_MOST_FACTS])
    ]
    others += [
        f"It fails at {p}:{n}"
        for p, n in trial.new.frames[-1:]
        if trial.old.has_result and (p, n) != (path, line)
    ]
    others += [f"It starts from {trial.site.test}, and has that test's set-up"] if trial.site else []
    others += ["No call was seen to bring that state about by itself"] * bool(trial.call.supposed)
    others += ["No result was seen to differ because of that"] * trial.keys[0].startswith(HANDED_ON)
    others += [source(trial.call.root, "show")] * (trial.call.root.kind == "steps")
    finding = Finding(
        check="behaviour",
        rule="new-crash" if trial.is_crash else "behaviour-changed",
        message=message,
        blocking=trial.is_crash,
        path=path,
        line=line,
        key=f"{name} {' '.join(trial.endings)}",
        detail="\n".join(others),
        next_step=(
            "Handle this input as before, or refuse it with a `raise`. Waive this if no caller can give it."
            if trial.is_crash
            else "If this is intended, add a test that says so."
        ),
        proof=as_test(trial) if each.stands_alone else "",
    )
    texts = (v.data for v in trial.call.parts if v.kind == "plain" and isinstance(v.data, str | bytes))
    return Difference(
        finding,
        name,
        call,
        tuple(t if isinstance(t, str) else t.decode("latin-1") for t in texts),
        trial.old,
        trial.new,
        was,
        now,
        trial.call.looks_inside,
    )


def call_text(trial: Trial, usage: Usage) -> str:
    root = trial.call.root
    if (
        root.kind != "steps"
        and root.children[0].kind == "live"
        and not root.children[0].data[0]  # the function itself, which has no place
        and (signature := usage.signatures.get(root.data))
    ):
        root = root.with_child(0, Value("source", signature.name))
    if root.kind == "steps":  # what is looked at follows, as the subject
        root = root._replace(children=tuple(step for step in root.children if not step.is_only_a_look))
    text = re.sub(r"(:?)\s*\n\s*", lambda found: ": " if found[1] else "; ", source(root, "show")) or str(
        root.data
    )
    if len(text) > _LONGEST_CALL:
        text = f"{text[: _LONGEST_CALL // 2]} ... {text[-_LONGEST_CALL // 2 :]}"
    text += "".join(f" with {name}={value!r}" for name, value in trial.call.variables)
    text += " called twice" * (trial.call.times > 1)
    return text + " with a ValueError in its block" * bool(trial.call.fails_inside)


def _condition(call: Call) -> str:
    if not call.supposed:
        return ""
    name, usual, shown = call.supposed.data
    value = _excerpt(source(call.supposed.children[0], "show"))
    if usual is None:
        return f"If {shown} raises {value}: "
    if call.supposed.data.is_condition:
        return f"If the dropped condition `{shown}` is {value.lower()}: "
    instead = "" if usual.startswith("<") else f", not {usual}"
    return f"If {shown} {'gives' if name.endswith('()') else 'is'} {value}{instead}: "


def _contrast(trial: Trial, key: str) -> tuple[str, str, str]:
    """What differs, if not the result, and its two values."""
    old, new = trial.old, trial.new
    if key == MESSAGE and _ending(old) == _ending(new):
        return ": its error's text", *_excerpts(repr(old.message), repr(new.message))
    has_one_repr = key == RESULT and ("repr(result)" in old.facts) != ("repr(result)" in new.facts)
    if key == MESSAGE or old.ending != new.ending or (has_one_repr and _ending(old) != _ending(new)):
        return "", _ending(old), _ending(new)
    absent = "as before" if key.startswith(("<logger ", "<variable ", "<current ")) else "nothing"
    was, now = (fact(one, other, key) or absent for one, other in ((old, new), (new, old)))
    if key == MANNER:
        return "", _MANNERS.get(was, was), _MANNERS.get(now, now)
    subject = (
        ""
        if key in (RESULT, "repr(result)")
        else f": its {key[1:-1]}"
        if key.startswith("<")
        else f": `{key}`"
        if " is " in key
        else f": {key.rstrip()}"
    )
    if key == "repr(result)" and (old.is_broken or new.is_broken):
        subject = f": {key}"
    elif key == "repr(result)":
        was, now = (_ending(old), _ending(new)) if "nothing" in (was, now) else (was[1:-1], now[1:-1])
    return subject, *_excerpts(was, now)


def _excerpts(was: str, now: str) -> tuple[str, str]:
    """Around the place where they begin to differ."""
    start = (
        max(sum(1 for _ in takewhile(bool, map(str.__eq__, was, now))) - _LONGEST_VALUE // 3, 0)
        if max(len(was), len(now)) > _LONGEST_VALUE
        else 0
    )
    return _excerpt(was, start), _excerpt(now, start)


def _excerpt(text: str, start: int = 0) -> str:
    end = start + _LONGEST_VALUE
    return "..." * bool(start) + text[start:end] + "..." * (len(text) > end)


def _ending(outcome: Outcome) -> str:
    if outcome.has_result:
        shown = not outcome.is_broken and outcome.facts.get("repr(result)")
        return _excerpt(shown[1:-1] if shown else outcome.facts.get(RESULT, "no error"))
    return _ENDINGS.get(outcome.kind) or _excerpt(
        f"{outcome.error}: {outcome.message}".rstrip(": ").partition("\n")[0]
    )


def _place(cause: Cause, trial: Trial, changes: Changes) -> tuple[str, int]:
    function = cause.function
    if not function or not function.new or not function.is_edited:
        settings = (function.settings if function else ()) or changes.settings
        if setting := trial.likeliest_of(settings):
            return setting.path, setting.line
        if gone := function or next((f for f in changes.functions if not f.new), None):
            return gone.version.path, changes.line_after(gone.version.path, gone.version.lines[0])
        return changes.diffs[0].path, min(changes.diffs[0].added_lines, default=1)
    version = function.new
    failing = [line for path, line in trial.new.frames if path == version.path and line in function.new_lines]
    passed = sorted(
        line_of(point)
        for is_new, point in trial.marks
        if is_new and changes.owner_of(point, new=True) is function
    )
    if failing or (cause.mark and cause.mark[0]):
        line = failing[-1] if failing else line_of(cause.mark[1] if cause.mark else 0)
    elif cause.mark and function.old:
        line = changes.line_after(function.old.path, line_of(cause.mark[1]))
        line = (
            min(passed or function.new_lines or [line], key=lambda other: abs(other - line))
            if passed
            else line
        )
    else:
        line = min(function.new_lines, default=version.node.lineno)
    if function.new_lines and line not in function.new_lines and cause.mark and cause.mark[0]:
        line = min(function.new_lines)
    return version.path, min(max(line, version.lines[0]), version.lines[-1])
