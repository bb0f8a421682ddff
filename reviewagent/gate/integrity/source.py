"""A changed Python file of the source side, as the static checks read it."""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from reviewagent.finding import Finding
from reviewagent.gate.subject import Subject
from reviewagent.syntax import first_line


@dataclass(frozen=True)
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
            trees = {text: subject.syntax(text) for text in (content, old or b"")}
            unchanged = set(_functions(trees[content], content)) & set(
                _functions(trees[old or b""], old or b"")
            )
            named = set(re.findall(r"\w+", " ".join(added.values())))
            dropped = {function for function in unchanged if function[1] not in named}
            new_tree, old_tree = (_without(trees[text], text, dropped) for text in (content, old or b""))
            yield ChangedSource(diff.path, content, new_tree, old_tree, added)


# The name of its class, its own name, and its text.
_Function = tuple[str, str, bytes]


def _identity(owner: ast.AST, node: ast.stmt, lines: list[bytes]) -> _Function | None:
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return None
    return getattr(owner, "name", ""), node.name, b"\n".join(lines[first_line(node) - 1 : node.end_lineno])


def _functions(module: ast.Module, content: bytes) -> Iterator[_Function]:
    lines = content.splitlines()
    owners: list[ast.Module | ast.ClassDef] = [module]
    owners += (node for node in module.body if isinstance(node, ast.ClassDef))
    for owner in owners:
        yield from filter(None, (_identity(owner, node, lines) for node in owner.body))


def _without(module: ast.Module, content: bytes, dropped: set[_Function]) -> ast.Module:
    lines = content.splitlines()

    def kept(owner: ast.Module | ast.ClassDef) -> list[ast.stmt]:
        body = [copy.copy(node) for node in owner.body if _identity(owner, node, lines) not in dropped]
        for node in body:
            if isinstance(node, ast.ClassDef):
                node.body = kept(node)
        return body

    return ast.Module(kept(module), [])


def replaced(content: bytes, node: ast.stmt | ast.expr, text: bytes) -> bytes:
    """`content` with `text` in place of a node."""
    lines = content.splitlines(keepends=True)
    last = node.end_lineno or node.lineno
    head, tail = lines[node.lineno - 1][: node.col_offset], lines[last - 1][node.end_col_offset :]
    return b"".join([*lines[: node.lineno - 1], head, text, tail, *lines[last:]])
