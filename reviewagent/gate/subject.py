"""The change that the checks look at."""

from __future__ import annotations

import ast
from functools import cached_property

from reviewagent.finding import NOT_VERIFIED, Finding
from reviewagent.frozen import frozen
from reviewagent.git.diff import FileDiff, file_diffs
from reviewagent.git.objects import Change, Tree
from reviewagent.settings.policy import Policy
from reviewagent.syntax import Parser


@frozen
class Subject:
    base: Tree
    result: Tree
    policy: Policy
    parse: Parser
    promised_test: str | None = None

    @cached_property
    def changes(self) -> list[Change]:
        """One for each path: a rename is a deletion and an addition."""
        return self.base.objects.changes(self.base.oid, self.result.oid)

    @cached_property
    def paths(self) -> set[str]:
        return {change.path for change in self.changes}

    @cached_property
    def diffs(self) -> list[FileDiff]:
        return file_diffs(self.base.objects, self.base.oid, self.result.oid, context=0)

    @cached_property
    def old_files(self) -> dict[str, bytes]:
        return self.base.read_all(self.paths)

    @cached_property
    def new_files(self) -> dict[str, bytes]:
        return self.result.read_all(self.paths)

    def syntax(self, source: bytes | None) -> ast.Module:
        """An empty module for a file that is absent or does not parse; the scanners report the latter."""
        try:
            return self.parse(source or b"")
        except SyntaxError:
            return ast.Module([], [])

    def same_code(self, one: bytes, other: bytes) -> bool:
        return ast.dump(self.syntax(one)) == ast.dump(self.syntax(other))


def too_deep(check: str) -> Finding:
    """For a RecursionError: Python runs expressions that are longer than a walk over their syntax can follow."""
    return Finding(
        check=check,
        rule=NOT_VERIFIED,
        message="A changed file has an expression or a chain of `elif` that is too long to analyse",
        key="too-deep",
        next_step="Split it up, or read the change yourself and waive this.",
    )
