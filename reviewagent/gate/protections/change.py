"""Pair each function that a patch changes with what became of it."""

from __future__ import annotations

import ast
import difflib
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

from reviewagent.frozen import frozen
from reviewagent.gate.protections import vocabulary as words
from reviewagent.gate.protections.conditions import subjects, written_out
from reviewagent.gate.protections.source import (
    Definition,
    Scope,
    Sources,
    assignment,
    expressions,
    statements,
)
from reviewagent.syntax import first_line, last_name

_RENAMED = 0.6  # how alike two functions must be for one to be the other, moved or renamed
_MOST_COMPARED = 200
_CALL_DEPTH = 3
_HOOKS = re.compile("__(post_)?init__|__new__|__call__|clean|validate|dispatch|prepare|setup|get_queryset")


@frozen
class Loss:
    """A protection of the old code that the new code lacks."""

    edit: Edit
    # In the old code.
    node: ast.stmt | ast.expr
    message: str
    # Whether the code itself shows that it protected something. If not, a comment or its commit still may.
    is_protective: bool
    # Whether it is worth a note when nothing shows that.
    is_notable: bool = False
    rule: str = "removed-protection"
    # In the new code, where the diff cannot tell.
    line: int | None = None
    # What a run showed.
    example: str = ""

    @classmethod
    def weakened(
        cls,
        edit: Edit,
        node: ast.stmt | ast.expr,
        message: str,
        is_protective: bool = True,
        line: int | None = None,
    ) -> Loss:
        return cls(edit, node, message, is_protective, rule="weakened-protection", line=line)


def statement_text(node: ast.stmt) -> str:
    """Without its layout. Of a compound statement, the header."""
    if isinstance(node, ast.Try):
        return f"Try {' '.join(ast.unparse(handler.type) for handler in node.handlers if handler.type)}"
    if hasattr(node, "body") or isinstance(node, ast.Match):
        return f"{type(node).__name__} {', '.join(map(ast.unparse, expressions(node)))}"
    return ast.unparse(node)


@dataclass(eq=False)
class Edit:
    change: Change
    old: Scope
    new: Scope

    @cached_property
    def _texts(self) -> tuple[dict[ast.stmt, str], dict[ast.stmt, str]]:
        old, new = ({s: statement_text(s) for s in scope.statements} for scope in (self.old, self.new))
        return old, new

    @cached_property
    def removed(self) -> list[ast.stmt]:
        return _only_in(*self._texts)

    @cached_property
    def added(self) -> list[ast.stmt]:
        return _only_in(*self._texts[::-1])

    @cached_property
    def is_rewrite(self) -> bool:
        """So much is replaced that a protection may well live on in a form that cannot be recognised."""
        lost = sum(
            not isinstance(node, ast.If | ast.Raise) and not self.survives(node) for node in self.removed
        )
        return len(self.added) > 3 and lost > max(2, len(self.old.statements) / 5)

    def statement_at(self, node: ast.stmt | ast.expr) -> ast.stmt | ast.expr:
        """The innermost old statement around a node."""
        around = (s for s in self.old.statements[::-1] if first_line(s) <= node.lineno <= (s.end_lineno or 0))
        return next(around, node)

    def work_remains(self, check: ast.stmt) -> bool:
        """False if the block that a check stood in is gone, together with the work that it did."""
        around = (s for s in self.removed if s.lineno <= check.lineno <= (s.end_lineno or 0))
        outermost = next(
            (s for s in around if not isinstance(s, Definition) and (s is check or not self.survives(s))),
            check,
        )
        inside = [s for s in statements([outermost]) if s.lineno > (check.end_lineno or 0) and _is_work(s)]
        later = [s for s in self.old.statements if s.lineno > (outermost.end_lineno or 0)]
        return any(map(self.survives, inside)) if inside else not later or any(map(self.survives, later))

    def survives(self, node: ast.stmt) -> bool:
        """Whether the new code has this statement, or one much like it."""
        if node not in self.removed:
            return True
        old = _tokens(self._texts[0][node])
        return any(_likeness(old, _tokens(self._texts[1][other])) >= 0.5 for other in self.added)

    @cached_property
    def helpers(self) -> list[Scope]:
        """The project's functions that the new code starts to reach, or reaches and that the patch changes."""
        known = {self.new: self.old.mentioned}
        for _ in range(_CALL_DEPTH):
            for scope, before in list(known.items()):
                called = [node.func for node in scope.nodes if isinstance(node, ast.Call)] + scope.decorators
                named = {last_name(node): node for node in called if last_name(node) not in before}
                named |= {
                    last_name(n): n
                    for n in scope.nodes
                    if isinstance(n, ast.expr) and last_name(n) in self.change.new_names
                }
                for name, node in named.items():
                    for helper in scope.file.project.definitions(scope, node)[:3]:
                        for inner in helper.with_inner():
                            if helper.is_function or inner is helper or _runs_unasked(inner):
                                earlier = self.change.earlier.get(inner) if name in before else None
                                known.setdefault(inner, earlier.old.mentioned if earlier else set())
        return list(known)[1:]

    @cached_property
    def _calls(self) -> dict[ast.Call, frozenset[str]]:
        """Each call of the new code that may reach a helper, with what it is given."""
        names = {scope.short_name for scope in self.helpers}
        calls = (n for n in self.new.nodes if isinstance(n, ast.Call) and last_name(n.func) in names)
        return {call: subjects(written_out(self.new, call), call) for call in calls}

    def helpers_given(self, values: frozenset[str]) -> list[Scope]:
        """Those that may get one of these values, under names of their own."""
        calls = (call for call, given in self._calls.items() if given & values)
        names = {last_name(getattr(node, "func", node)) for node in (*calls, *self.new.decorators)}
        found: list[Scope] = []
        for scope in self.helpers:
            is_own_method = scope.parent is self.new.parent and scope.mentioned & values
            if scope.short_name in names or scope.parent in found or is_own_method:
                found.append(scope)
                names |= scope.mentioned
        return found

    @cached_property
    def relatives(self) -> list[Scope]:
        """Where a protection of this code may have moved: its helpers, its callers and its class."""
        owner = self.new.parent
        names = {self.new.short_name, owner.short_name if owner else ""} - {""}

        def is_near(scope: Scope) -> bool:
            is_around = (
                owner is scope or scope.parent is self.new or (scope.parent is owner and _runs_unasked(scope))
            )
            return scope is not self.new and (is_around or bool(names & scope.mentioned))

        near = list(filter(is_near, self.change.new_scopes))
        reached = [helper for edit in self.change.edits if edit.new in near for helper in edit.helpers]
        return list(dict.fromkeys([self.new, *self.helpers, *near, *reached]))

    def line_of(self, node: ast.stmt | ast.expr) -> int:
        """Where in the new code an old node was."""
        if self.old.file.path != self.new.file.path or self.old.short_name != self.new.short_name:
            return getattr(self.new.node, "lineno", 1)
        starts = [
            first_line(s.node) - 1 if isinstance(s.node, Definition) else 0 for s in (self.old, self.new)
        ]
        old, new = ([line.strip() for line in s.text.split("\n")] for s in (self.old, self.new))
        at = node.lineno - 1 - starts[0]
        for tag, a, b, c, d in difflib.SequenceMatcher(None, old, new).get_opcodes():
            if a <= at < b:
                offset = c + min(at - a, max(d - c - 1, 0)) if tag != "delete" else c
                return starts[1] + min(offset, len(new) - 1) + 1
        return starts[1] + 1


def _is_work(node: ast.stmt) -> bool:
    """Anything but a test, a refusal or the setting of a local."""
    if pair := assignment(node):
        return not isinstance(pair[0], ast.Name) or isinstance(pair[1], ast.Call | ast.Await)
    if isinstance(node, ast.Return):
        return not isinstance(node.value, ast.Constant | None)
    return isinstance(node, ast.Expr | ast.AugAssign | ast.Delete) and not words.CHECKING(
        ast.unparse(node).partition("(")[0]
    )


def _runs_unasked(method: Scope) -> bool:
    """Constructors, validators and a framework's hooks run without being named."""
    marks = " ".join(map(ast.unparse, method.decorators))
    return bool(_HOOKS.match(method.short_name) or re.search("valid|setter", marks))


def _sameness(old: Scope, new: Scope) -> float:
    names = (_tokens(scope.short_name.replace("_", " ")) for scope in (old, new))
    same_parameters = old.parameters == new.parameters and len(old.parameters) > 1
    return _likeness(old.mentioned, new.mentioned) + 0.4 * _likeness(*names) + 0.25 * same_parameters


def _only_in(one: dict[ast.stmt, str], other: dict[ast.stmt, str]) -> list[ast.stmt]:
    """Of several equal statements, the surplus is those whose neighbours differ."""
    surplus = Counter(one.values()) - Counter(other.values())
    matcher = difflib.SequenceMatcher(None, list(one.values()), list(other.values()), autojunk=False)
    aligned = {a + n for a, _, size in matcher.get_matching_blocks() for n in range(size)}
    return [node for n, (node, text) in enumerate(one.items()) if surplus[text] and n not in aligned]


def _tokens(text: str) -> set[str]:
    return set(re.findall(r"\w+", text)) - {"self"}


def _likeness(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(len(one | other), 1)


@dataclass(eq=False)
class Change:
    old: Sources
    new: Sources
    # The old and the new path of each changed file.
    paths: list[tuple[str | None, str | None]]
    edits: list[Edit] = field(default_factory=list)
    deleted: list[Scope] = field(default_factory=list)
    created: list[Scope] = field(default_factory=list)

    def __post_init__(self) -> None:
        for old_path, new_path in self.paths:
            before, after = (
                (self.old.file(old_path) if old_path else None),
                (self.new.file(new_path) if new_path else None),
            )
            if new_path and not after:
                continue
            old, new = (file.scopes if file else {} for file in (before, after))
            self.deleted += [scope for name, scope in old.items() if name not in new]
            self.created += [scope for name, scope in new.items() if name not in old]
            for name in (name for name in old if name in new and old[name].text != new[name].text):
                self.edits.append(self._edit(old[name], new[name]))
        self._pair_moved()
        self.edits = [edit for edit in self.edits if edit.removed or edit.added]

    def _edit(self, old: Scope, new: Scope) -> Edit:
        """Of a class or module, only the statements that differ are kept, so that cost follows the change."""
        if old.is_function:
            return Edit(self, old, new)
        old_texts, new_texts = ({s: scope.file.text_of(s) for s in scope.statements} for scope in (old, new))
        shared = set(old_texts.values()) & set(new_texts.values())
        old, new = replace(old), replace(new)
        old.statements = [s for s, text in old_texts.items() if text not in shared]
        new.statements = [s for s, text in new_texts.items() if text not in shared]
        return Edit(self, old, new)

    def _pair_moved(self) -> None:
        for old in [scope for scope in self.deleted if scope.name]:
            alike = [new for new in self.created if new.name and new.is_function == old.is_function]
            namesakes = [new for new in alike if new.name == old.name]
            scores = {new: _sameness(old, new) for new in namesakes or alike[:_MOST_COMPARED]}
            if scores and scores[best := max(scores, key=scores.__getitem__)] >= _RENAMED:
                self.edits.append(self._edit(old, best))
                self.deleted.remove(old)
                self.created.remove(best)

    def added_to(self, scope: Scope) -> list[ast.stmt]:
        """Of a scope that the patch leaves alone, all: it matters only where the patch starts to call it."""
        return self.earlier[scope].added if scope in self.earlier else scope.statements

    @cached_property
    def earlier(self) -> dict[Scope, Edit]:
        return {edit.new: edit for edit in self.edits}

    @cached_property
    def new_scopes(self) -> list[Scope]:
        return [*self.earlier, *self.created]

    @cached_property
    def new_names(self) -> set[str]:
        return {scope.short_name for scope in self.new_scopes} - {""}

    @cached_property
    def added_text(self) -> str:
        """All the code that the patch writes."""
        created = (s for scope in self.created for s in scope.statements)
        return "\n".join(map(statement_text, (*(s for edit in self.edits for s in edit.added), *created)))

    @cached_property
    def added_source(self) -> str:
        """The lines that it writes, with their comments."""
        old, new = (
            [side.file(pair[n] or "") for pair in self.paths if pair[n]]
            for n, side in enumerate((self.old, self.new))
        )
        known = {line.strip() for file in old if file for line in file.lines}
        return "\n".join(line for file in new if file for line in file.lines if line.strip() not in known)
