"""The unchanged code that a patch puts to another use. What it looks for is worth trying on its changed caller."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterator
from dataclasses import field

from reviewagent.frozen import frozen
from reviewagent.gate.behaviour.definitions import (
    CONSTRUCTORS,
    MESSAGE_CALLS,
    Version,
    called_as,
    meaning_of,
    names_in,
)
from reviewagent.gate.behaviour.reads import BUILT_IN_NAMES
from reviewagent.syntax import last_name

_MOST_CALLEES, _MOST_USES, _LONGEST_BRANCH = 3, 12, 6


@frozen
class Callees:
    # Those that only one version calls.
    of_one: tuple[Version, ...] = ()
    # Of those that get another argument, the code that uses it. Of the others, their first conditions.
    uses: tuple[ast.AST, ...] = ()
    # The calls that get another argument, in the old version and in the new.
    calls: tuple[list[ast.Call], list[ast.Call]] = field(default_factory=lambda: ([], []))


def callees(
    old: Version, new: Version, edited: Collection[str], defined: Callable[[set[str]], list[Version]]
) -> Callees:
    """It goes by names. `defined` gives the functions in the files that define any of these."""
    was, now = _arguments(old), _arguments(new)
    of_one = (was.keys() ^ now.keys()) - {*edited, *BUILT_IN_NAMES}
    other = {
        name: {label for label, _ in was[name] ^ now[name]}
        for name in (was.keys() & now.keys()) - BUILT_IN_NAMES
        if was[name] != now[name]
    }
    found = defined({*of_one, *other})
    uses = (
        node
        for version in found
        if version.node.name in CONSTRUCTORS or not version.node.name.endswith("__")
        for node in _uses(version, other.get(called_as(version), set()))
    )
    called = [version for version in found if version.node.name in of_one][:_MOST_CALLEES]
    conditions = (test for version in called for test in version.guards(set(version.lines))[:2])
    return Callees(tuple(called), (*uses, *conditions)[:_MOST_USES], _edited_calls(old, new, edited))


def _edited_calls(
    old: Version, new: Version, edited: Collection[str]
) -> tuple[list[ast.Call], list[ast.Call]]:
    """A callee that is edited too may now expect something else."""
    is_same = meaning_of(old.node.args) == meaning_of(new.node.args)
    left_out = {*edited, *BUILT_IN_NAMES, *MESSAGE_CALLS, ""} - ({old.node.name} if is_same else set())
    was, now = _calls(old), _calls(new)
    both = [key for key in was if len(was[key]) == len(now.get(key, ()))]
    both = [key for key in both if set(map(ast.dump, was[key])) != set(map(ast.dump, now[key]))]
    before, after = (
        [c for key in both for c in own[key] if last_name(c.func) not in left_out] for own in (was, now)
    )
    return before, after


def _calls(version: Version) -> dict[str, list[ast.Call]]:
    found: dict[str, list[ast.Call]] = {}
    for call in (node for node in ast.walk(version.node) if isinstance(node, ast.Call)):
        found.setdefault(ast.dump(call.func), []).append(call)
    return found


def _arguments(version: Version) -> dict[str, set[tuple[str | int, str]]]:
    """By what is called: each argument's keyword or place, and its source."""
    found: dict[str, set[tuple[str | int, str]]] = {}
    for call in (node for node in ast.walk(version.node) if isinstance(node, ast.Call)):
        given: tuple[tuple[str | int, ast.expr], ...]
        given = (*enumerate(call.args), *((each.arg, each.value) for each in call.keywords if each.arg))
        found.setdefault(last_name(call.func), set()).update((at, ast.dump(node)) for at, node in given)
    return found


def _uses(version: Version, labels: set[str | int]) -> Iterator[ast.AST]:
    """The statements that name these parameters, and the short branches that they decide."""
    declared = version.node.args
    in_order = [
        each.arg for each in (*declared.posonlyargs, *declared.args) if each.arg not in ("self", "cls")
    ]
    names = {*labels, *(name for at, name in enumerate(in_order) if at in labels)} & version.variables
    for node in ast.walk(version.node) if names else ():
        if isinstance(node, ast.If) and not names.isdisjoint(names_in(node.test)):
            is_short = (node.end_lineno or 0) - node.lineno < _LONGEST_BRANCH
            yield node if is_short else node.test
        elif (
            isinstance(node, ast.stmt) and not hasattr(node, "body") and not names.isdisjoint(names_in(node))
        ):
            yield node
