"""The code that one search is about: a function with the helpers that come or go with it, or else the changed values."""

from __future__ import annotations

import ast
from functools import cached_property

from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.definitions import Function, called_as, code_of, names_in
from reviewagent.syntax import last_name


class ChangedCode:
    def __init__(self, function: Function | None, changes: Changes) -> None:
        named = {name for v in (function.old, function.new) if v for name in v.names} if function else set()
        helpers = (f for f in changes.functions if not f.is_in_both and called_as(f.version) in named)
        self.functions = functions = [function, *helpers] if function else []
        self.settings = function.settings if function else changes.settings
        # Each version, with its changed lines.
        self.sides = [
            (v, lines) for f in functions for v, lines in ((f.old, f.old_lines), (f.new, f.new_lines)) if v
        ]
        placed = [(node, lines) for version, lines in self.sides for node in code_of(version.node)]
        self.nodes = [node for node, _ in placed]
        self.changed = [node for node, lines in placed if getattr(node, "lineno", 0) in lines]
        self.conditions = [test for version, lines in self.sides for test in version.guards(lines)]
        self.guards = [node for test in self.conditions for node in ast.walk(test)]
        # What a function looks for matters to a caller that starts or stops using it, or gives it another argument.
        self.callees = [version for f in functions for version in changes.callees(f).of_one]
        self.uses = [node for f in functions for use in changes.callees(f).uses for node in code_of(use)]

    def attributes(self) -> list[str]:
        """Those that the changed lines read, or a callee that gets another argument from them."""
        nodes = (*self.changed, *self.uses)
        being_called = {node.func for node in nodes if isinstance(node, ast.Call)}
        return [node.attr for node in nodes if isinstance(node, ast.Attribute) and node not in being_called]

    @cached_property
    def names(self) -> set[str]:
        """Every name on the changed lines. An edited handler is about what its `try` calls."""
        changed = set(self.changed)
        tries = (n for n in self.nodes if isinstance(n, ast.Try) and not changed.isdisjoint(n.handlers))
        return {
            *map(last_name, changed),
            *(node.arg for node in changed if isinstance(node, ast.arg | ast.keyword) and node.arg),
            *(name for node in tries for part in node.body[:3] for name in names_in(part)),
        }
