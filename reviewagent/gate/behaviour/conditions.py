"""The conditions that a patch drops, with nothing in their place."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from reviewagent.gate.behaviour.definitions import Function, Version
from reviewagent.gate.behaviour.reads import BUILT_IN_NAMES, with_helpers
from reviewagent.syntax import last_name

# Below the probe's own shapes, which have 32 bits.
_FIRST_SHAPE, _MOST_A_FUNCTION = -(2**33), 4
# Versions, each with its changed lines.
Parts = list[tuple[Version, set[int]]]


class Dropped(NamedTuple):
    function: Function
    node: ast.expr
    # What a call's shapes hold if it found the condition false, and if true.
    shapes: tuple[int, int]

    @property
    def name(self) -> str:
        """As a read."""
        return f"{self.shapes[0]}?"


def conditions_in(nodes: Iterable[ast.AST]) -> Iterator[ast.expr]:
    """The expressions of which only the truth is used, without any `and`, `or` and `not` around them."""
    for node in nodes:
        if isinstance(node, ast.If | ast.While | ast.IfExp):
            yield from _operands(node.test)
        elif isinstance(node, ast.comprehension):
            yield from (part for test in node.ifs for part in _operands(test))


def _operands(test: ast.expr) -> list[ast.expr]:
    match test:
        case ast.BoolOp(_, values):
            return [part for value in values for part in _operands(value)]
        case ast.UnaryOp(ast.Not(), operand):
            return _operands(operand)
    return [test]


def dropped_conditions(functions: list[Function], heirs: dict[Function, list[Version]]) -> list[Dropped]:
    """Not where the new lines bring in a name or have as many conditions: they may ask the same in other words.

    `heirs` has the methods that go from a class, each with those of its name that may take its place.
    """
    edited = [function for function in functions if function.is_edited]
    added = [(f.new, f.new_lines) for f in edited if f.new]
    found: list[Dropped] = []
    for function in (f for f in edited if f.is_in_both or f in heirs):
        old, new = (with_helpers(function, functions, new=is_new) for is_new in (False, True))
        others = [(version, set(version.lines)) for version in heirs.get(function, ())]
        variables = {name for version, _ in new for name in version.variables}
        if _names(new).keys() - variables <= _names(old).keys() and len(_on_lines(new)) < len(_on_lines(old)):
            own = [node for node in _on_lines(old[:1]) if _is_gone(node, old, added + others)]
            for node in own[:_MOST_A_FUNCTION]:
                shape = _FIRST_SHAPE - 2 * len(found)
                found.append(Dropped(function, node, (shape, shape - 1)))
    return found


def _is_gone(condition: ast.expr, old: Parts, new: Parts) -> bool:
    """The new lines leave out something that it reads, or name all that only where its branch did."""
    subjects, now = _subjects(condition), _names(new)
    asked = {last_name(node) for other in _on_lines(new) for node in ast.walk(other)}
    in_branches = _names(old) - Counter(last_name(n) for other in _on_lines(old) for n in ast.walk(other))
    is_only_moved = subjects.isdisjoint(asked) and all(now[name] <= in_branches[name] for name in subjects)
    return bool(subjects - now.keys() or (subjects and is_only_moved))


def _names(parts: Parts) -> Counter[str]:
    return Counter(last_name(node) for version, lines in parts for node in version.nodes_on(lines))


def _on_lines(parts: Parts) -> list[ast.expr]:
    return [n for version, lines in parts for n in conditions_in(ast.walk(version.node)) if n.lineno in lines]


def _subjects(condition: ast.expr) -> set[str]:
    """A constant is what it is, and so is the version of Python."""
    names = set(map(last_name, ast.walk(condition))) - {"", "self", "cls", *BUILT_IN_NAMES}
    if "version_info" in names:
        return set()
    return {name for name in names if not name.lstrip("_")[:1].isupper()}
