"""The functions and values of a module, as one tree has them and as a patch changes them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from reviewagent.syntax import first_line, last_name

Definition = ast.FunctionDef | ast.AsyncFunctionDef
CONSTRUCTORS = ("__init__", "__new__")
MESSAGE_CALLS = ("warn", "warning", "debug", "info", "error", "exception")


@dataclass(frozen=True, eq=False)
class Version:
    """A function as one tree has it."""

    path: str
    name: str
    node: Definition
    owner: ast.ClassDef | None
    module: ast.Module

    @cached_property
    def names(self) -> set[str]:
        return names_in(self.node)

    @cached_property
    def variables(self) -> set[str]:
        nodes = list(ast.walk(self.node))
        assigned = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        return assigned | {node.arg for node in nodes if isinstance(node, ast.arg)}

    @cached_property
    def unused_calls(self) -> list[ast.Call]:
        """Those whose result goes nowhere."""
        values = (node.value for node in ast.walk(self.node) if isinstance(node, ast.Expr))
        return [value for value in values if isinstance(value, ast.Call)]

    @cached_property
    def lines(self) -> range:
        return range(first_line(self.node), (self.node.end_lineno or 0) + 1)

    def nodes_on(self, lines: set[int]) -> Iterator[ast.AST]:
        return (node for node in ast.walk(self.node) if getattr(node, "lineno", 0) in lines)

    def guards(self, lines: set[int]) -> list[ast.expr]:
        """The conditions under which one of these lines runs."""
        branches = (node for node in ast.walk(self.node) if isinstance(node, ast.If | ast.While))
        return [n.test for n in branches if not lines.isdisjoint(range(n.lineno, (n.end_lineno or 0) + 1))]

    def asked_classes(self, lines: set[int]) -> Iterator[tuple[ast.expr, ast.expr]]:
        """Each value and class that an `isinstance` on these lines asks about."""
        for node in ast.walk(self.node):
            match node:
                case ast.Call(ast.Name("isinstance"), [subject, kinds]):
                    if not lines.isdisjoint(range(node.lineno, (node.end_lineno or 0) + 1)):
                        yield from ((subject, kind) for kind in _alternatives(kinds))

    def with_guards(self, lines: set[int]) -> set[int]:
        """These lines, and the first of each of their conditions."""
        return lines | {test.lineno for test in self.guards(lines)}


@dataclass(frozen=True, eq=False)
class Setting:
    """A value of a module or class that the patch changes."""

    name: str
    path: str
    line: int
    # The statements that give it its value in each tree.
    old: ast.Module
    new: ast.Module
    owner: str | None = None

    @property
    def is_call(self) -> bool:
        return self.name.endswith("()")

    @cached_property
    def bases(self) -> tuple[set[str], ...]:
        """If it is a class in both trees: the public bases that each has, as source."""
        classes = [
            node for side in (self.old, self.new) for node in side.body[-1:] if isinstance(node, ast.ClassDef)
        ]
        named = ((ast.unparse(base) for base in node.bases if last_name(base)) for node in classes)
        return (
            tuple(set(filter(is_public, each)) - {"object"} for each in named)
            if classes[1:]
            else (set(), set())
        )


@dataclass(eq=False)
class Function:
    old: Version | None
    new: Version | None
    # The lines that differ or, if it only uses a changed value, those that use it.
    old_lines: set[int] = field(default_factory=set)
    new_lines: set[int] = field(default_factory=set)
    settings: tuple[Setting, ...] = ()
    is_edited: bool = True

    @cached_property
    def guard_lines(self) -> tuple[set[int], ...]:
        """In the old version and in the new."""
        sides = ((self.old, self.old_lines), (self.new, self.new_lines))
        tests = (version.guards(lines) if version else [] for version, lines in sides)
        return tuple(
            {n for test in own for n in range(test.lineno, (test.end_lineno or 0) + 1)} for own in tests
        )

    @cached_property
    def kept_lines(self) -> tuple[dict[int, int], dict[int, int]]:
        """From each unchanged line of the old version, and of the new, to its number in the new."""
        was, now = (
            [line for line in version.lines if line not in lines] if version else []
            for version, lines in ((self.old, self.old_lines), (self.new, self.new_lines))
        )
        pairs = dict(zip(was, now, strict=True)) if len(was) == len(now) else {}
        return pairs, {line: line for line in pairs.values()}

    @property
    def stores_otherwise(self) -> bool:
        """Whether one version sets an attribute more often than the other."""
        nodes = (ast.walk(version.node) if version else () for version in (self.old, self.new))
        was, now = (
            sorted(n.attr for n in own if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store))
            for own in nodes
        )
        return was != now

    @property
    def version(self) -> Version:
        found = self.new or self.old
        assert found
        return found

    @property
    def name(self) -> str:
        return self.version.name

    def is_at(self, code: tuple[str, str, int]) -> bool:
        """Given a file, a name and a line of the result."""
        return code[0] == self.version.path and code[2] in self.version.lines

    @property
    def is_in_both(self) -> bool:
        return bool(self.old and self.new)


def _alternatives(node: ast.expr) -> list[ast.expr]:
    parts = [node.left, node.right] if isinstance(node, ast.BinOp) else getattr(node, "elts", None)
    return [node] if parts is None else [each for part in parts for each in _alternatives(part)]


def is_public(name: str) -> bool:
    return not any(part.startswith("_") and not part.endswith("__") for part in name.split("."))


def statements(
    body: list[ast.stmt], owner: ast.ClassDef | None = None, prefix: str = ""
) -> Iterator[tuple[str, ast.ClassDef | None, ast.stmt]]:
    """Those outside any function, each with the dotted name of its class."""
    for node in body:
        if isinstance(node, ast.If | ast.Try | ast.With):
            if isinstance(node, ast.If) and ast.unparse(node.test).endswith(("TYPE_CHECKING", "'__main__'")):
                yield from statements(node.orelse, owner, prefix)
                continue
            blocks = [part.body for part in getattr(node, "handlers", ())]
            for block in (*blocks, getattr(node, "orelse", []), node.body):
                yield from statements(block, owner, prefix)
        else:
            yield prefix, owner, node
            if isinstance(node, ast.ClassDef):
                yield from statements(node.body, node, f"{prefix}{node.name}.")


def versions(path: str, module: ast.Module) -> dict[str, Version]:
    found = {}
    for prefix, owner, node in statements(module.body):
        if isinstance(node, Definition):
            decorators = set(map(last_name, node.decorator_list))
            role = min(decorators & {"setter", "deleter"}, default="")
            if "overload" not in decorators:
                name = prefix + node.name
                key = name + role + (ast.unparse(node.args) if node.name == "_" else "")
                found[key] = Version(path, name, node, owner, module)
    return found


def meaning_of(node: ast.AST) -> list[object]:
    """What runs: without docstrings, annotations and places."""
    found: list[object] = []
    waiting: list[object] = [node]
    while waiting:
        item = waiting.pop()
        if isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant):
            continue
        if isinstance(item, ast.AnnAssign) and item.value:
            item = ast.Assign([item.target], item.value)
        if isinstance(item, ast.AST):
            found.append(type(item))
            waiting += (
                v
                for k, v in ast.iter_fields(item)
                if k not in ("annotation", "returns", "type_comment", "kind")
            )
        elif isinstance(item, list):
            waiting += [")", *item]
        else:
            found.append(repr(item))
    return found


def bound_names(node: ast.stmt) -> list[str]:
    match node:
        case ast.Import(aliases) | ast.ImportFrom(names=aliases):
            return [alias.asname or alias.name.partition(".")[0] for alias in aliases]
        case ast.Assign(targets):
            return [name for target in targets for name in _assigned(target)]
        case ast.AnnAssign(ast.Name(name)) | ast.AugAssign(ast.Name(name)) | ast.ClassDef(name):
            return [name]
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
            return [name]
        case ast.Expr(ast.Call(callee)):
            return [f"{last_name(callee)}()"]
    return []


def _assigned(target: ast.expr) -> list[str]:
    """Setting an item changes its table, and not the names in its key."""
    if isinstance(target, ast.Subscript | ast.Attribute | ast.Starred):
        return _assigned(target.value)
    if isinstance(target, ast.Name):
        return [target.id]
    return [name for part in getattr(target, "elts", ()) for name in _assigned(part)]


def bindings(module: ast.Module) -> dict[tuple[str, str], list[tuple[ast.stmt, object]]]:
    found: dict[tuple[str, str], list[tuple[ast.stmt, object]]] = {}
    for prefix, _, node in statements(module.body):
        for at, name in enumerate(bound_names(node)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                meaning: object = (getattr(node, "module", None), node.names[at].name)
            elif isinstance(node, ast.ClassDef):
                meaning = [meaning_of(part) for part in (*node.bases, *node.keywords, *node.decorator_list)]
            else:
                meaning = meaning_of(node)
            found.setdefault((prefix, name), []).append((node, meaning))
    return found


def names_in(node: ast.AST) -> set[str]:
    found = set(map(last_name, ast.walk(node))) - {""}
    if not found.isdisjoint(("locals", "globals", "vars")):  # a template is filled in with these
        texts = (n.value for n in ast.walk(node) if isinstance(n, ast.Constant) and isinstance(n.value, str))
        found.update(name for text in texts for name in re.findall(r"(?:%\(|\{)(\w+)", text))
    return found


def words_in(names: Iterable[str]) -> set[str]:
    return {word for name in names for word in (name.lower(), *name.lower().split("_"))}


def called_as(version: Version) -> str:
    return version.owner.name if version.owner and version.node.name.endswith("__") else version.node.name


def code_of(root: ast.AST) -> Iterator[ast.AST]:
    """Without docstrings and messages, whose words are no one's input."""
    raised = (node.exc for node in ast.walk(root) if isinstance(node, ast.Raise))
    messages = {
        each.args[0].id
        for each in raised
        if isinstance(each, ast.Call) and each.args and isinstance(each.args[0], ast.Name)
    }
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        is_message = isinstance(node, ast.Raise) or (
            isinstance(node, ast.Call) and last_name(node.func) in MESSAGE_CALLS
        )
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant | ast.JoinedStr):
            is_message = last_name(node.targets[0]) in messages
        if not is_message and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            waiting += reversed(list(ast.iter_child_nodes(node)))
