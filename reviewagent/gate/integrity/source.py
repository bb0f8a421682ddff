"""A changed Python file of the source side, as the static checks read it."""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Callable, Iterator

from reviewagent.finding import Finding
from reviewagent.frozen import frozen
from reviewagent.gate.subject import Subject
from reviewagent.syntax import first_line

Function = ast.FunctionDef | ast.AsyncFunctionDef


@frozen
class ChangedSource:
    path: str
    content: bytes
    # Without the functions that the patch neither changes nor names, which are most of a file.
    new: ast.Module
    old: ast.Module
    added: dict[int, str]

    def is_changed(self, node: ast.stmt | ast.expr) -> bool:
        return any(line in self.added for line in range(node.lineno, (node.end_lineno or node.lineno) + 1))

    def finding(
        self, node: ast.stmt | ast.expr, rule: str, message: str, next_step: str, *, blocking: bool = True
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
            versions = [(subject.syntax(text), text.splitlines()) for text in (content, old or b"")]
            # Each function by the name of its class, its own name, and its text.
            now, before = (
                {
                    n: (owner, n.name, *lines[first_line(n) - 1 : n.end_lineno])
                    for owner, n in functions(module)
                }
                for module, lines in versions
            )
            unchanged = set(now.values()) & set(before.values())
            named = set(re.findall(r"\w+", " ".join(added.values())))
            dropped = {n for n, text in (now | before).items() if text in unchanged and n.name not in named}
            new_tree, old_tree = (ast.Module(_without(module, dropped), []) for module, _ in versions)
            yield ChangedSource(diff.path, content, new_tree, old_tree, added)


def functions(module: ast.Module) -> Iterator[tuple[str, Function]]:
    """Top-level functions and methods, each with the name of its class."""
    for owner in (module, *module.body):
        if isinstance(owner, ast.Module | ast.ClassDef):
            yield from ((getattr(owner, "name", ""), n) for n in owner.body if isinstance(n, Function))


def _without(owner: ast.Module | ast.ClassDef, dropped: set[Function]) -> list[ast.stmt]:
    body = [copy.copy(node) for node in owner.body if node not in dropped]
    for node in body:
        if isinstance(node, ast.ClassDef):
            node.body = _without(node, dropped)
    return body


def replaced(content: bytes, node: ast.stmt | ast.expr, text: bytes) -> bytes:
    """`content` with `text` in place of a node."""
    lines = content.splitlines(keepends=True)
    last = node.end_lineno or node.lineno
    head, tail = lines[node.lineno - 1][: node.col_offset], lines[last - 1][node.end_col_offset :]
    return b"".join([*lines[: node.lineno - 1], head, text, tail, *lines[last:]])
