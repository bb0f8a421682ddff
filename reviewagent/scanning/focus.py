"""Find the functions that a change cannot affect, so that a scan costs what the change is worth."""

from __future__ import annotations

import ast
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import field
from functools import cached_property

from reviewagent.frozen import frozen
from reviewagent.scanning.source import Source
from reviewagent.syntax import first_line

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_WORD = re.compile(r"\w+")
_SHARED = re.compile(
    r"\bglobal ([\w, ]+)|\b([A-Z_]{3,})(?:\[.*\] *\+?=[^=]|\.(?:append|extend|insert|add|update)\()"
)


@frozen
class _Unit:
    """A function, or any other statement of the module or of a class."""

    class_header: str
    text: str
    node: ast.stmt = field(compare=False)

    @cached_property
    def words(self) -> set[str]:
        # Python folds look-alike letters in names.
        return set(_WORD.findall(unicodedata.normalize("NFKC", self.text)))

    @cached_property
    def binds(self) -> set[str]:
        """The names whose value it may set, for other functions to read."""
        node = self.node
        if isinstance(node, _Function):
            shared = {word for found in _SHARED.findall(self.text) for word in _WORD.findall(" ".join(found))}
            # One rule follows the `random` module into the callers of a helper.
            return shared | ({node.name} if "random" in self.text else set())
        if isinstance(node, ast.Assign | ast.AnnAssign):
            targets = (each for each in ast.walk(node) if isinstance(getattr(each, "ctx", None), ast.Store))
            return {word for target in targets for word in _WORD.findall(ast.unparse(target))}
        if isinstance(node, ast.Import | ast.ImportFrom):
            return {(name.asname or name.name).partition(".")[0] for name in node.names}
        return set() if isinstance(getattr(node, "value", None), ast.Constant) else self.words


def mark_idle(old: Source, new: Source) -> None:
    """Set `idle` in two versions of a file. Whatever finding the change adds is in what is left."""
    if not (old.tree and new.tree):
        return
    before, after = list(_units(old.tree, old, "")), list(_units(new.tree, new, ""))
    counts = Counter(before), Counter(after)
    changed = {unit for unit in (*before, *after) if counts[0][unit] != counts[1][unit]}
    # A statement that is only edited, such as a longer import, says nothing new of the names that it keeps.
    imports = [
        {
            (name, ast.dump(alias), getattr(unit.node, "module", ""))
            for unit in units
            if unit in changed
            for alias, name in _imported(unit)
        }
        for units in (before, after)
    ]
    names = {name for name, *_ in imports[0] ^ imports[1]}
    if "*" in names:
        return
    names = names.union(*(unit.binds for unit in changed if not _imported(unit)))
    for _ in range(2):  # a constant that is made from another
        names = names.union(*(u.binds for u in after if isinstance(u.node, ast.Assign) and u.words & names))
    affected = changed | {unit for unit in after if names and unit.words & names}
    headers, used = {unit.class_header for unit in affected}, set().union(*(unit.words for unit in affected))
    # These say what the variables of the others hold.
    affected |= {
        unit
        for unit in after
        if isinstance(unit.node, _Function)
        and ((unit.node.name == "__init__" and unit.class_header in headers) or unit.binds & used)
    }
    for source, units in ((old, before), (new, after)):
        idle = (unit.node for unit in units if unit not in affected and isinstance(unit.node, _Function))
        source.idle = tuple((first_line(node), node.end_lineno or 0) for node in idle)


def _imported(unit: _Unit) -> list[tuple[ast.alias, str]]:
    names = unit.node.names if isinstance(unit.node, ast.Import | ast.ImportFrom) else []
    return [(alias, (alias.asname or alias.name).partition(".")[0]) for alias in names]


def _units(owner: ast.Module | ast.ClassDef, source: Source, header: str) -> Iterator[_Unit]:
    for node in owner.body:
        if isinstance(node, ast.ClassDef):
            parts = (*node.decorator_list, *node.bases, *node.keywords)
            yield from _units(node, source, " ".join([header, node.name, *map(ast.unparse, parts)]))
        else:
            yield _Unit(header, "\n".join(source.lines[first_line(node) - 1 : node.end_lineno]), node)
