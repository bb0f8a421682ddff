"""The variables that changed lines set and unchanged lines use. Their values show a difference before any result does."""

from __future__ import annotations

import ast

from reviewagent.gate.behaviour.conditions import conditions_in
from reviewagent.gate.behaviour.definitions import Function


def passed_on(function: Function, *, new: bool) -> list[tuple[int, int, str]]:
    """The line and column of each use, and a label that it has in both versions."""
    if not (function.old and function.new and function.is_edited):
        return []
    stored: set[str] = set()
    # What a changed line reads may have another meaning in each version.
    read: set[str] = set()
    for version, lines in ((function.old, function.old_lines), (function.new, function.new_lines)):
        tests = set(conditions_in(ast.walk(version.node)))
        own = [node for node in ast.walk(version.node) if isinstance(node, ast.Name)]
        set_on = {(node.id, node.lineno) for node in own if isinstance(node.ctx, ast.Store)}
        for node in (node for node in own if node.lineno in lines and node not in tests):
            (stored if (node.id, node.lineno) in set_on else read).add(node.id)
    stored -= read
    nodes, kept = list(ast.walk((function.new if new else function.old).node)), function.kept_lines[new]
    # Only the truth of a condition matters, and an argument may move from `*args` to a keyword.
    left_out = {*conditions_in(nodes), *(node.value for node in nodes if isinstance(node, ast.Starred))}
    return [
        (node.lineno, node.col_offset, f"{node.id} {kept[node.lineno]}")
        for node in nodes
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node not in left_out
        if node.id in stored and node.lineno in kept
    ]
