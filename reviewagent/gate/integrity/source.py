"""A changed Python file of the source side, as the static checks read it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from reviewagent.finding import Finding
from reviewagent.gate.subject import Subject


@dataclass(frozen=True)
class ChangedSource:
    path: str
    content: bytes
    new: ast.Module
    old: ast.Module
    added: dict[int, str]

    def is_changed(self, node: ast.stmt | ast.expr) -> bool:
        return any(line in self.added for line in range(node.lineno, (node.end_lineno or node.lineno) + 1))

    def finding(
        self, node: ast.stmt | ast.expr, rule: str, message: str, next_step: str, *, blocking: bool
    ) -> Finding:
        line = self.content.splitlines()[node.lineno - 1].decode(errors="replace").strip()
        return Finding(
            check="integrity",
            rule=rule,
            message=message,
            blocking=blocking,
            path=self.path,
            line=node.lineno,
            key=ast.unparse(node),
            detail=f"> {line}",
            next_step=next_step,
        )


def changed_sources(subject: Subject, is_test_side: Callable[[str], bool]) -> Iterator[ChangedSource]:
    for diff in subject.diffs:
        content = subject.new_files.get(diff.change.new_path or "")
        if content and diff.path.endswith(".py") and not is_test_side(diff.path):
            old_path = diff.change.old_path
            # Code that moves out of the tests is new to the source.
            old = subject.old_files.get(old_path) if old_path and not is_test_side(old_path) else None
            added = diff.added_lines if old else dict.fromkeys(range(1, len(content.splitlines()) + 1), "")
            yield ChangedSource(diff.path, content, subject.syntax(content), subject.syntax(old), added)


def replaced(content: bytes, node: ast.stmt | ast.expr, text: bytes) -> bytes:
    """`content` with `text` in place of a node."""
    lines = content.splitlines(keepends=True)
    last = node.end_lineno or node.lineno
    head, tail = lines[node.lineno - 1][: node.col_offset], lines[last - 1][node.end_col_offset :]
    return b"".join([*lines[: node.lineno - 1], head, text, tail, *lines[last:]])
