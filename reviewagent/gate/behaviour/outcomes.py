"""What came of a call, and whether two outcomes differ in a way that a caller would notice."""

from __future__ import annotations

import ast
import contextlib
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import field, replace
from typing import Any, Literal

from reviewagent.frozen import frozen
from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.values import Value, from_record
from reviewagent.syntax import last_name

# "unmade": its arguments could not be made. "unfit": it does not fit the signature.
# "stopped": it was ended where it would start a program or open a connection.
Kind = Literal["returned", "raised", "stopped", "unfinished", "exited", "unmade", "unfit"]
# It is written in C, so no `raise` shows that it means to refuse such text.
_REFUSED_BY_COMPARE_DIGEST = "comparing strings with non-ASCII"
_FLOAT = re.compile(r"-?\d+(\.\d+(e[-+]\d+)?|e[-+]\d+)")
RESULT, MANNER, MESSAGE = "result", "<kind of result>", "<message>"
# How the keys of values begin that a changed function hands on.
_LOCAL = "<local variable "
HANDED_ON = ("<argument ", _LOCAL)


@frozen
class Outcome:
    kind: Kind
    # By the expression that gives each: the result, arguments that the call changed, and `<its effects>`.
    facts: dict[str, str] = field(default_factory=dict)
    # What the changed arguments were.
    before: dict[str, str] = field(default_factory=dict)
    # How the result was got at, if it is a coroutine, an iterator or a context manager.
    manner: str = ""
    error: str = ""
    message: str = ""
    is_deliberate: bool = False
    # The error is the system's, about a file.
    names_file: bool = False
    # The project's steps of the traceback.
    frames: tuple[tuple[str, int], ...] = ()
    # The points that it passed in the changed functions.
    way: frozenset[int] = frozenset()
    # Of the values that the changed lines worked on: their rough kinds, the call's own text among them, and a digest.
    shapes: frozenset[int] = frozenset()
    words: tuple[str, ...] = ()
    digest: int = 0
    # Some of the texts and numbers themselves.
    values: tuple[str | float, ...] = ()
    # The environment variables that the project asked for.
    variables: tuple[str, ...] = ()
    # Its result or an argument has more parts than were compared.
    is_large: bool = False
    # If they were asked for: each read's name and end, what it gave, and that as a value. Or None and an error's class.
    reads: tuple[tuple[str, int, int, str | None, Value], ...] = ()
    # What it is charged, and how much of that was the call's own work.
    cost: float = 0.0
    steps: float = 0.0
    # Its result or an argument holds a set of objects. Known only of a call that is made apart.
    has_set: bool = False
    # No call came before it in its process.
    is_first: bool = False
    # The regular expressions that the changed lines used.
    patterns: tuple[str, ...] = ()
    # By a variable that they set and a line that uses it: its class and its first values.
    passed_on: dict[str, list[str]] = field(default_factory=dict)

    @property
    def ending(self) -> str:
        return self.error or self.kind

    @property
    def has_result(self) -> bool:
        return self.kind in ("returned", "stopped")

    @property
    def is_broken(self) -> bool:
        """Its result fails when it is printed."""
        return self.facts.get("repr(result)", "").startswith("<")

    @property
    def is_accident(self) -> bool:
        return not self.has_result and not self.is_deliberate


def way_and_shapes(points: Collection[int]) -> tuple[frozenset[int], frozenset[int]]:
    way = frozenset(point for point in points if point > 0)
    return way, frozenset(points) - way


def read_outcome(record: dict[str, Any], changes: Changes, *, new: bool) -> Outcome:
    frames = tuple((str(path), int(line or 0)) for path, line in record.get("frames", ()))
    is_raised = record["kind"] == "raised"
    return Outcome(
        record["kind"],
        record.get("facts", {}),
        record.get("before", {}),
        record.get("manner", ""),
        record["error"] if is_raised else "",
        record.get("message", ""),
        is_raised and _is_deliberate(record, frames, changes, new),
        record.get("names_file", False),
        frames,
        *way_and_shapes(record.get("way", ())),
        tuple(record.get("words", ())),
        record.get("digest", 0),
        tuple(record.get("values", ())),
        tuple(record.get("variables", ())),
        record.get("is_large", False),
        tuple(_reads(record)),
        record["cost"],
        record.get("steps", 0),
        bool(record.get("has_set")),
        bool(record.get("is_first")),
        tuple(record.get("patterns", ())),
        record.get("passed_on", {}),
    )


def _reads(record: dict[str, Any]) -> Iterator[tuple[str, int, int, str | None, Value]]:
    for (name, line, column), usual, node in record.get("reads", ()):
        with contextlib.suppress(ValueError, SyntaxError):
            yield name, line, column, usual, from_record(node)


def _is_deliberate(
    record: dict[str, Any], frames: tuple[tuple[str, int], ...], changes: Changes, new: bool
) -> bool:
    """Raised by the project or with a library's own class, by a call that is only there to check, or as documented."""
    is_meant = record["by_raise"] and (record["in_project"] or record["in_unittest"] or record.get("in_enum"))
    if is_meant or record["error"] == "SystemExit" or not record["is_standard"]:
        return True
    if record.get("is_planted") or record["message"].startswith(_REFUSED_BY_COMPARE_DIGEST):
        return True
    function = changes.function_at(*frames[-1], new=new) if frames else None
    version = function and (function.new if new else function.old)
    if version and (version.node.name, record["error"]) == ("__getattr__", "AttributeError"):
        return True
    if not version or record["error"] in ("NameError", "UnboundLocalError", "AttributeError"):
        return False
    for call in (call for call in version.unused_calls if call.lineno == frames[-1][1]):
        if record["by_raise"] or (
            last_name(call.func) in ("int", "float") and record["error"] == "ValueError"
        ):
            return True
    return record["error"] in (ast.get_docstring(version.node) or "")


def differing(old: Outcome, new: Outcome, *, is_unusual: bool, ignored: Collection[str] = ()) -> list[str]:
    """The facts that differ, the most telling first. Two accidents are alike, whatever their kind."""
    if {old.kind, new.kind} & {"unmade", "unfit"} or (old.is_accident and (new.is_accident or is_unusual)):
        return []
    if old.ending != new.ending and not (old.has_result and new.has_result):
        slow, quick = (old, new) if old.kind == "unfinished" else (new, old)
        return [] if slow.kind == "unfinished" and quick.cost * 5 > slow.cost > 0 else [RESULT]
    return [key for key in varying(old, new) if key not in ignored]


def varying(one: Outcome, other: Outcome) -> list[str]:
    if one.facts == other.facts and (one.message, one.manner) == (other.message, other.manner):
        return []
    found = [
        key
        for key in {**one.facts, **other.facts}
        if not _is_same(fact(one, other, key), fact(other, one, key))
    ]
    # Private state may be laid out otherwise, and a helper may be called on one tree only.
    inner = (key for key in found if "._" in key or key.startswith(HANDED_ON))
    absent = {key for key in inner if {None, "<gone>"} & {fact(one, other, key), fact(other, one, key)}}
    found = [key for key in found if key not in absent]
    # A caller who is refused goes on with the object as it was left. After an accident nothing is promised.
    if one.error and not (one.is_deliberate and other.is_deliberate):
        found = [key for key in found if key.startswith("<")]
    found += [MESSAGE] * (one.message != other.message and one.is_deliberate and other.is_deliberate)
    found += [MANNER] * (one.manner != other.manner)
    # A dict's size says less than the entry that is missing.
    sizes = {key for key in found if one.facts.get(key, "").startswith("<dict of ")}
    return sorted(found, key=lambda k: ("._" in k, k in sizes, k != RESULT, RESULT not in k, len(k), k))


def other_values(old: Outcome, new: Outcome) -> list[str]:
    """The labels of the variables that differ. One class may do as well as another, so those are not compared."""
    both = ((label, was, new.passed_on.get(label, was)) for label, was in old.passed_on.items())
    return [label for label, was, now in both if was[0] == now[0] and not all(map(_is_same, was, now))]


def with_variables(old: Outcome, new: Outcome) -> tuple[Outcome, Outcome]:
    """With the first values in which each variable differs among the facts."""
    was, now = dict(old.facts), dict(new.facts)
    for label in reversed(other_values(old, new)):
        key = f"{_LOCAL}`{label.split()[0]}`>"
        values = zip(old.passed_on[label], new.passed_on[label], strict=False)
        was[key], now[key] = next(pair for pair in values if not _is_same(*pair))
    return replace(old, facts=was), replace(new, facts=now)


def _is_same(one: str | None, other: str | None) -> bool:
    """The same sum in another order leaves a trace of rounding, most of all where it should come to zero."""
    if one == other or not (one and other and _FLOAT.fullmatch(one) and _FLOAT.fullmatch(other)):
        return one == other
    first, second = float(one), float(other)
    return math.isclose(first, second, rel_tol=1e-10, abs_tol=0 if first and second else 1e-12)


def fact(outcome: Outcome, other: Outcome, key: str) -> str | None:
    """An argument that only the other call changed is as that call found it."""
    if key == MESSAGE:
        return repr(outcome.message)
    if key == MANNER:
        return outcome.manner or "a plain value"
    return outcome.facts.get(key, other.before.get(key))
