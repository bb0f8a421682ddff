"""Turn losses into findings, with what their comments and their commits say."""

from __future__ import annotations

import ast
import contextlib
import itertools
import textwrap
from typing import TYPE_CHECKING

from reviewagent.errors import InputError
from reviewagent.finding import Finding
from reviewagent.frozen import frozen
from reviewagent.gate.protections import vocabulary as words
from reviewagent.gate.protections.change import Loss
from reviewagent.gate.protections.losses import comment_on
from reviewagent.gate.protections.wording import shortened
from reviewagent.git.repository import Repository

if TYPE_CHECKING:
    from reviewagent.git.history import Commit

# Each costs a `git blame`.
_MOST_FILES = 8
# Of a longer message, a word far down is seldom about the line in question.
_MESSAGE_LENGTH = 600


@frozen
class Origins:
    repository: Repository
    # A reviewed branch may be checked out, and then HEAD no longer has the old lines.
    is_branch: bool = False

    def of(self, losses: list[Loss]) -> dict[Loss, Commit]:
        """The commit that wrote each, where history has its line."""
        if not losses:
            return {}
        from reviewagent.git.history import History

        history, revisions = History(self.repository), ["HEAD"]
        if self.is_branch:
            with contextlib.suppress(InputError):
                revisions.append(history.target_of("HEAD"))
        found: dict[Loss, Commit] = {}
        files = list(dict.fromkeys(loss.edit.old.file for loss in losses))[:_MOST_FILES]
        for file, revision in itertools.product(files, revisions):
            lines = {
                loss: loss.node.lineno for loss in losses if loss.edit.old.file is file and loss not in found
            }
            commits = (
                history.blame(revision, file.path, file.project.content(file.path) or b"", lines.values())
                if lines
                else {}
            )
            found |= {loss: commits[line] for loss, line in lines.items() if line in commits}
        return found


def loss_findings(losses: list[Loss], origins: Origins | None) -> list[Finding]:
    losses = sorted(losses, key=lambda loss: not loss.is_protective)
    commits = origins.of(losses) if origins else {}
    found: dict[tuple[str, int], Finding] = {}
    covered: set[tuple[str, int]] = set()
    for loss in losses:
        comment, commit = comment_on(loss.edit, loss.node), commits.get(loss)
        # A first commit adds everything, so its words say nothing of one line.
        is_fix = bool(commit and commit.parents and words.names_attack(commit.message[:_MESSAGE_LENGTH]))
        blocking = loss.is_protective or bool(comment) or is_fix
        path, statement = loss.edit.old.file.path, loss.edit.statement_at(loss.node)
        if (blocking or loss.is_notable) and (path, loss.node.lineno) not in covered:
            finding = _finding(loss, blocking, comment, commit)
            found[path, loss.node.lineno] = finding
            if (
                blocking
                and statement in loss.edit.removed
                and not isinstance(statement, ast.FunctionDef | ast.ClassDef)
            ):
                covered |= {(path, line) for line in range(statement.lineno, (statement.end_lineno or 0) + 1)}
            covered.add((path, loss.node.lineno))
    return list(found.values())


def _finding(loss: Loss, blocking: bool, comment: str | None, commit: Commit | None) -> Finding:
    edit, message = loss.edit, f"{loss.message} {loss.example}".rstrip()
    if comment:
        message += f' Its comment said: "{shortened(comment, 200)}"'
    if commit:
        message += (
            f' It came with commit {commit.id[:8]}, "{shortened(commit.message.partition(chr(10))[0], 100)}".'
        )
    return Finding(
        check="protections",
        rule=loss.rule,
        message=message,
        blocking=blocking,
        path=edit.new.file.path,
        line=loss.line or edit.line_of(loss.node),
        key=f"{edit.old.name} {loss.message}",
        detail="\n".join(f"- {line}" for line in _old_lines(loss)),
        next_step="Keep the protection, or replace it with one that covers the same input." * blocking,
    )


def _old_lines(loss: Loss) -> list[str]:
    statement = loss.edit.statement_at(loss.node)
    is_header = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    is_long = (statement.end_lineno or 0) - statement.lineno > 5
    text = loss.edit.old.file.text_of(loss.node if is_header or is_long else statement)
    return textwrap.dedent(text).split("\n")[:6]
