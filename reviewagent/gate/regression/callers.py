"""Which tests may run a piece of code, going by who names whom. It is for tests that did not run."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from functools import cached_property

from reviewagent.frozen import frozen
from reviewagent.gate.integrity.source import Function
from reviewagent.gate.subject import Subject
from reviewagent.syntax import first_line

_MOST_FILES, _MOST_NAMES, _MOST_ROUNDS = 150, 60, 7
_IMPLICIT = re.compile(r"__\w+__|set_?[uU]p\w*")
# Marks a name as it stands in a string, where it may be a file to read or a module to run.
QUOTED = "'"


@frozen
class Definition:
    """A function, a method or another statement of a module or class."""

    node: ast.stmt
    # What other code would call it.
    names: frozenset[str]
    # The code in which it names others.
    parts: tuple[ast.AST, ...]

    @cached_property
    def mentions(self) -> frozenset[str]:
        return _mentions(self.parts)

    @property
    def lines(self) -> range:
        return range(first_line(self.node), (self.node.end_lineno or 0) + 1)


def definitions(module: ast.Module, path: str) -> Iterator[Definition]:
    modules = {a.asname or a.name for node in module.body if isinstance(node, ast.Import) for a in node.names}
    stem = posixpath.basename(path.removesuffix(".py").removesuffix("/__main__"))
    pending = [("", node) for node in module.body]
    for owner, node in pending:
        if isinstance(node, ast.ClassDef):
            pending += [(node.name, member) for member in node.body]
            names, parts = {node.name}, [*node.bases, *node.decorator_list]
            yield Definition(ast.copy_location(ast.Pass(), node), frozenset(names), tuple(parts))
            continue
        if isinstance(node, ast.If | ast.Try) and any(isinstance(n, Function) for n in ast.walk(node)):
            pending += [(owner, n) for n in ast.iter_child_nodes(node) if isinstance(n, ast.stmt)]
            continue
        if isinstance(node, Function):
            names = {owner if owner and _IMPLICIT.fullmatch(node.name) else node.name}
            # What `@app.route` registers is reached through `app`.
            called = (getattr(each, "func", each) for each in node.decorator_list)
            names |= {getattr(c.value, "id", "") for c in called if isinstance(c, ast.Attribute)} - modules
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names = {alias.asname for alias in node.names if alias.asname}
        else:
            stored = (n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
            names = {name.id for name in stored} or {QUOTED + stem}
        yield Definition(node, frozenset(names - {""}), (node,))


def _mentions(parts: Collection[ast.AST]) -> frozenset[str]:
    found: set[str] = set()
    for node in (node for part in parts for node in ast.walk(part)):
        match node:
            case ast.Name(name, ast.Load()) | ast.Attribute(attr=name) | ast.arg(name) | ast.alias(name):
                found.add(name)
            case ast.Constant(str(text)) if len(text) < 200 and " " not in text:
                found |= {QUOTED + text.rpartition("/")[2].removesuffix(".py"), *[text] * text.isidentifier()}
                found |= {QUOTED + text.rpartition(".")[2]} if text.count(".") else set()
    return frozenset(found)


class Callers:
    def __init__(self, subject: Subject, is_test: Callable[[str], bool], first: Collection[str]) -> None:
        """The files in `first` are read even when there are too many to read all."""
        self._subject, self._is_test, self._first = subject, is_test, first
        self._read: dict[str, list[Definition]] = {}

    def in_file(self, path: str) -> list[Definition]:
        if path not in self._read:
            self._read[path] = list(definitions(self._subject.syntax(self._subject.result.read(path)), path))
        return self._read[path]

    def distances(self, names: Collection[str], most: int) -> dict[tuple[str, str], int]:
        """For (file, name) of what leads to `names`: how many steps of source lie between.

        A file that leads there in any way is also listed with the empty name.
        """
        steps, new = dict.fromkeys(names, 0), set(names)
        found: dict[tuple[str, str], int] = {}
        for _ in range(_MOST_ROUNDS):
            wanted, new = set(sorted(new)[:_MOST_NAMES]), set()
            for path in self._files_with(wanted):
                for definition in self.in_file(path):
                    if not (named := definition.mentions & wanted):
                        continue
                    distance = min(steps[name] for name in named)
                    for name in ("", *definition.names):
                        found[path, name] = min(distance, found.get((path, name), distance))
                    distance += not (self._is_test(path) or isinstance(definition.node, ast.ImportFrom))
                    for name in definition.names if distance <= most else ():
                        if distance < steps.get(name, most + 1) and not name.startswith("test"):
                            steps[name] = distance
                            new.add(name)
        return found

    def _files_with(self, names: set[str]) -> list[str]:
        patterns = [part for name in names for part in ("-e", name.removeprefix(QUOTED))]
        paths = self._subject.result.files_matching(["-w", "-F", *patterns], ["*.py"]) if names else []
        unread = [path for path in paths if path not in self._read and path not in self._first]
        left_out = set(sorted(unread, key=self._is_test)[max(_MOST_FILES - len(self._read), 0) :])
        return [path for path in paths if path not in left_out]
