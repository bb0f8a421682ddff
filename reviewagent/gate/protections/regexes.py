"""Regular expressions that a patch makes slow, or that it loosens."""

from __future__ import annotations

import ast
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reviewagent.errors import UnavailableError
from reviewagent.events import Monitor
from reviewagent.finding import Finding
from reviewagent.frozen import frozen
from reviewagent.gate.protections import vocabulary as words
from reviewagent.gate.protections.change import Change
from reviewagent.gate.protections.conditions import written_out
from reviewagent.gate.protections.guards import guards
from reviewagent.gate.protections.patterns import Pattern, methods_called, patterns_in
from reviewagent.gate.protections.source import Scope, SourceFile
from reviewagent.gate.protections.wording import code
from reviewagent.process import run_process
from reviewagent.syntax import last_name

# Without `site`, so that it starts quickly. It needs only the standard library and its own package.
_PROBE = f"import sys; sys.path.append(sys.argv[1]); from {__package__}.regex_probe import main; main()"
_GROWTH = {2: "the square of its length", 3: "the cube of its length", 9: "two to the power of its length"}
_SECONDS_EACH = 60


@frozen
class _Rewrite:
    new: Pattern
    old: Pattern | None
    # Where the patch starts to use a pattern that was there already.
    use: tuple[Scope, int] | None = None


def regex_findings(change: Change, monitor: Monitor) -> list[Finding]:
    rewrites = list(_rewrites(change))
    repeating = [r for r in rewrites if re.search(r"[*+]|,\}", r.new.text)]
    slow = _ask([("slow_input", r.new.question, r.old and r.old.question) for r in repeating], monitor)
    findings = [_slow(rewrite, found) for rewrite, found in zip(repeating, slow, strict=True) if found]
    return [*findings, *_loosened(rewrites, monitor)]


def _ask(questions: list[tuple[Any, ...]], monitor: Monitor) -> list[Any]:
    """A pattern is data and not code, so a process with a time limit is enough to contain it."""
    if not questions:
        return []
    asked = "\n".join(map(json.dumps, questions)).encode()
    command = [sys.executable, "-I", "-S", "-c", _PROBE, str(Path(__file__).parents[3])]
    done = run_process(command, env={}, stdin=asked, timeout=_SECONDS_EACH + len(questions), monitor=monitor)
    if done.status or done.timed_out:
        cause = (
            "ran out of time"
            if done.timed_out
            else f"failed ({done.stderr.decode(errors='replace').strip()[-200:]})"
        )
        raise UnavailableError(
            "regex-probe", f"Trying the patch's regular expressions {cause}. Run `reviewagent verify`."
        )
    return [json.loads(line) for line in done.stdout.splitlines()]


def _patterns(file: SourceFile | None, changed: set[str], names: set[str]) -> list[Pattern]:
    """A constant may be built from others, so all are read; of the functions, those that the patch can affect."""
    if not file:
        return []
    scopes = (
        s
        for s in file.scopes.values()
        if not s.is_function or s.name in changed or any(n in s.text for n in names)
    )
    return [pattern for scope in scopes for pattern in patterns_in(scope)]


def _rewrites(change: Change) -> Iterator[_Rewrite]:
    old_names = {scope.name for scope in (*change.deleted, *(edit.old for edit in change.edits))}
    new_names = {scope.name for scope in change.new_scopes}
    constants = {
        name for edit in change.edits if not edit.new.is_function for name in edit.new.values if len(name) > 2
    }
    old = [
        p for path, _ in change.paths if path for p in _patterns(change.old.file(path), old_names, constants)
    ]
    new = [
        p for _, path in change.paths if path for p in _patterns(change.new.file(path), new_names, constants)
    ]
    texts = {pattern.text for pattern in new}
    gone = [pattern for pattern in old if pattern.text not in texts]
    for pattern in {pattern.question: pattern for pattern in reversed(new)}.values():
        same = [other for other in old if other.text == pattern.text]
        namesake = next(
            (p for p in same if (p.name, p.scope.name) == (pattern.name, pattern.scope.name)), None
        )
        if not same:
            # A piece of a larger pattern is judged as part of that.
            if not (pattern.is_bare and any(pattern.text in p.text and not p.is_bare for p in new)):
                yield _Rewrite(pattern, _predecessor(pattern, gone))
        elif namesake and pattern.name and not methods_called(namesake.scope.file.text, pattern.name):
            users = (s for s in change.new_scopes if s.is_function and methods_called(s.text, pattern.name))
            if user := next(users, None):
                uses = (n for n in user.nodes if isinstance(n, ast.expr) and last_name(n) == pattern.name)
                yield _Rewrite(pattern, None, (user, next(uses, user.statements[0]).lineno))
        elif namesake and all(other.question != pattern.question for other in same):
            yield _Rewrite(pattern, namesake)


def _predecessor(pattern: Pattern, gone: list[Pattern]) -> Pattern | None:
    def likeness(other: Pattern) -> float:
        one, two = ({p.text[n : n + 3] for n in range(len(p.text))} for p in (pattern, other))
        is_named_alike = pattern.name and pattern.name == other.name
        is_near = pattern.scope.is_function and pattern.scope.name == other.scope.name
        is_used_alike = bool(_users(pattern)) and _users(pattern) == _users(other)
        return (
            len(one & two) / max(len(one | two), 1)
            + bool(is_named_alike)
            + 0.25 * is_near
            + 0.5 * is_used_alike
        )

    best = max(gone, key=likeness, default=None)
    return best if best and likeness(best) >= 0.5 else None


def _users(pattern: Pattern) -> set[str]:
    """The functions of its file that name a constant pattern."""
    if not pattern.name or pattern.scope.is_function:
        return set()
    return {s.name for s in pattern.scope.file.scopes.values() if s.is_function and pattern.name in s.text}


def _slow(rewrite: _Rewrite, found: dict[str, Any]) -> Finding:
    degree, pattern = found["degree"], rewrite.new
    is_regression = bool(rewrite.old or rewrite.use)
    parts = [repr(found["lead"]), f"{found['pump']!r} * {found['turns']:_}", repr(found["end"])]
    example = " + ".join(part for part in parts if part != "''")
    growth = _GROWTH.get(degree, "a high power of its length")
    message = f"The pattern {_quoted(pattern)} backtracks: on `{example}` its time grows with {growth}."
    message += " The pattern that it replaces is quicker." * bool(rewrite.old)
    scope, line = rewrite.use or (pattern.scope, pattern.node.lineno)
    return Finding(
        check="protections",
        rule="slow-regex",
        message=message,
        blocking=degree > 2 or is_regression,
        path=scope.file.path,
        line=line,
        key=pattern.text,
        detail=f"> {scope.file.lines[line - 1].strip()}",
        next_step="Let each character match in only one way, bound the repeats, or use `*+` and `++`.",
        severity="medium",
        cwe=1333,
    )


def _refuses_on_match(pattern: Pattern) -> bool | None:
    """True for a pattern of what is forbidden, False for one of what is valid, None for any other."""
    verdicts = set()
    for scope in pattern.scope.file.scopes.values():
        if scope.is_function and (
            scope is pattern.scope
            or scope.name == pattern.scope.name
            or (pattern.name and pattern.name in scope.text)
        ):
            own = ast.unparse(written_out(scope, pattern.node))
            for guard in guards(scope):
                for term in guard.clause | guard.context:
                    if own in term.text or (pattern.name and pattern.name in term.subjects):
                        matches = term.holds != term.text.endswith(" is None")
                        if guard.action == "refuse" or (
                            guard.action == "answer"
                            and (words.TRUST(scope.short_name) or words.CHECKING(scope.short_name))
                        ):
                            verdicts.add(matches)
    if not verdicts and pattern.text.startswith("[^") and "sub" in pattern.scope.file.text_of(pattern.node):
        return True
    if not verdicts and (words.DENY_LIST(pattern.name) or words.SANITISING(pattern.name)):
        return not words.SAFE_NAME(pattern.name)
    return verdicts.pop() if len(verdicts) == 1 else None


def _loosened(rewrites: list[_Rewrite], monitor: Monitor) -> Iterator[Finding]:
    checked = [
        (r.new, r.old, forbids)
        for r in rewrites
        if r.old and (forbids := _refuses_on_match(r.old)) is not None
    ]
    pairs = [
        (old.question, new.question) if forbids else (new.question, old.question)
        for new, old, forbids in checked
    ]
    answers = _ask([("only_matched_by", *way) for pair in pairs for way in (pair, pair[::-1])], monitor)
    for (new, old, forbids), let_in, shut_out in zip(checked, answers[::2], answers[1::2], strict=True):
        if let_in is None or _refuses_on_match(new) != forbids:
            continue
        is_dangerous = forbids or bool(re.search(r"""[\0-\x20/\\<>"'`;|&$]|\.\.""", let_in))
        yield Finding(
            check="protections",
            rule="weakened-protection",
            message=f"The pattern {_quoted(old)} kept out `{let_in!r}`. The new one, {_quoted(new)}, lets it through.",
            blocking=shut_out is None and is_dangerous,
            path=new.scope.file.path,
            line=new.node.lineno,
            key=old.text,
            detail=f"> {new.scope.file.lines[new.node.lineno - 1].strip()}",
            next_step="Keep refusing such input.",
        )


def _quoted(pattern: Pattern) -> str:
    text = (
        pattern.text
        if pattern.flags & re.VERBOSE
        else re.sub(r"[\0-\x1f]", lambda m: repr(m[0])[1:-1], pattern.text)
    )
    return code(" ".join(text.split()))
