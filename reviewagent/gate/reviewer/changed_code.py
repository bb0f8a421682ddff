"""Whether a test ran code that the patch changes, and whether another test shows the same difference."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from reviewagent.frozen import frozen
from reviewagent.gate.subject import Subject
from reviewagent.git.objects import Tree
from reviewagent.runners.results import SuiteRun

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_MOST_USERS = 30
# A function's file and name, and a digest of its arguments.
_Call = tuple[str, str, int]


@frozen
class Pair:
    """The same tests, traced on the old source and on the new."""

    old: SuiteRun
    new: SuiteRun


@frozen
class _Piece:
    """A function, or a statement outside all functions, that only one side has in this form."""

    path: str
    is_new: bool
    line: int
    names: frozenset[str]
    # Empty unless it is a function.
    body: range


class ChangedCode:
    def __init__(self, subject: Subject, sources: list[str]) -> None:
        self._subject = subject
        self._pieces = [piece for path in sources for piece in self._changed_in(path)]
        names = sorted({name for piece in self._pieces if not piece.body for name in piece.names})
        words = [option for name in names[:_MOST_USERS] for option in ("-e", name)]
        users = subject.result.files_matching(["-w", "-F", *words], ["*.py"]) if words else []
        # The files to trace: a changed constant does its work where it is read.
        self.watched = sorted({*sources, *users[:_MOST_USERS]})

    def _changed_in(self, path: str) -> Iterator[_Piece]:
        subject = self._subject
        old, new = (dict(_parts(subject.syntax(f.get(path)))) for f in (subject.old_files, subject.new_files))
        for own, other in ((new, old), (old, new)):
            for node in (node for form, node in own.items() if form not in other):
                body = range(0)
                if isinstance(node, _FUNCTIONS):
                    body = range(node.body[0].lineno, (node.end_lineno or node.lineno) + 1)
                yield _Piece(path, own is new, node.lineno, _names(node), body)

    def _run_by(self, pair: Pair, test: str, text: str = "") -> list[_Piece]:
        """A function counts if its body ran; other code, if a line that ran mentions what it defines."""
        found = []
        for is_new, run, tree in (
            (True, pair.new, self._subject.result),
            (False, pair.old, self._subject.base),
        ):
            lines = {(path, line) for path, line in run.lines.get(test, ())}
            imported = {(path, line) for path, line in run.lines.get("", ())} | lines
            words = {*_identifiers(text), *_words_on(tree, lines)}
            for piece in (piece for piece in self._pieces if piece.is_new is is_new):
                if piece.body:
                    has_run = any((piece.path, line) in lines for line in piece.body)
                else:
                    has_run = (piece.path, piece.line) in imported and not words.isdisjoint(piece.names)
                found += [piece] * has_run
        return found

    def place_run_by(self, pair: Pair, test: str, text: str) -> tuple[str, int] | None:
        """Changed code that the test, whose source is `text`, ran on either side."""
        pieces = self._run_by(pair, test, text)
        return (pieces[0].path, pieces[0].line if pieces[0].is_new else 1) if pieces else None

    def pinned_by(self, proof: Pair, test: str, text: str, own: Pair, pins: list[str]) -> str | None:
        """The one of `pins` that shows the same difference as `test`.

        A call differs in the same way if it has the same arguments, or takes the same way through the old
        function and the same way through the new. Where no call returns anything else, the code decides.
        """
        differences = _differences(proof, test)
        changed = {(piece.path, name) for piece in self._pieces if piece.body for name in piece.names}
        telling = [call for call in differences if call[:2] in changed] or list(differences)[:1]
        pinning: list[str | None] = []
        for call in telling:
            same = (
                pin
                for pin in pins
                if call in _calls(own.new, pin) or differences[call] in _differences(own, pin).values()
            )
            pinning.append(next(same, None))
        if not telling:
            ran = {piece for piece in self._run_by(proof, test, text) if piece.is_new}
            for pin in pins:
                source = (self._subject.new_files.get(pin.partition("::")[0]) or b"").decode(errors="replace")
                if ran and ran.issubset(self._run_by(own, pin, source)):
                    return pin
        return pinning[0] if pinning and all(pinning) else None


def _parts(node: ast.AST, scope: str = "") -> Iterator[tuple[str, ast.stmt]]:
    """Each function and each simple statement outside them, with its form."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and (isinstance(child, _FUNCTIONS) or not hasattr(child, "body")):
            yield f"{scope} {ast.dump(child)}", child
        elif isinstance(child, ast.ClassDef):
            yield from _parts(
                child, f"{scope}.{child.name}{[ast.dump(n) for n in child.bases + child.decorator_list]}"
            )
        elif not isinstance(child, ast.expr):
            yield from _parts(child, scope)


def _names(node: ast.stmt) -> frozenset[str]:
    if isinstance(node, _FUNCTIONS):
        return frozenset([node.name])
    if isinstance(node, ast.Import | ast.ImportFrom):
        return frozenset((alias.asname or alias.name).partition(".")[0] for alias in node.names)
    named = [name for name in ast.walk(node) if isinstance(name, ast.Name)]
    return frozenset([n.id for n in named if isinstance(n.ctx, ast.Store)] or [n.id for n in named])


def _identifiers(text: str) -> list[str]:
    """Outside strings: a test that only reads the source as text names its words in strings."""
    return re.findall(r"\w+", re.sub(r"(\"[^\"\n]*\"|'[^'\n]*')", "", text))


def _words_on(tree: Tree, lines: set[tuple[str, int]]) -> Iterator[str]:
    texts = {path: (tree.read(path) or b"").splitlines() for path in {path for path, _ in lines}}
    for path, line in lines:
        yield from re.findall(r"\w+", b"".join(texts[path][line - 1 : line]).decode(errors="replace"))


def _calls(run: SuiteRun, test: str) -> dict[_Call, tuple[int, int]]:
    """The way that each call took and how it ended, in the order in which they ended."""
    return {(path, name, given): (way, end) for own, path, name, given, way, end in run.calls if own == test}


def _differences(pair: Pair, test: str) -> dict[_Call, tuple[str, str, int, int]]:
    old, new = _calls(pair.old, test), _calls(pair.new, test)
    return {
        call: (*call[:2], old[call][0], way)
        for call, (way, end) in new.items()
        if call in old and old[call][1] != end
    }
