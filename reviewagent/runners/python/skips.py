"""Tell a skip that the user has too from one that may be the sandbox's doing, by its condition."""

from __future__ import annotations

import ast
import builtins
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import PurePosixPath

from reviewagent.project.imports import ImportGraph, module_parts
from reviewagent.runners.results import EXPECTED_FAILURE, Result, file_of, function_of
from reviewagent.syntax import first_line, last_name

_CONDITIONAL = ("skipif", "skipIf", "skipUnless", "skipIfDBFeature", "skipUnlessDBFeature", "importorskip")
# Their answers depend only on the interpreter, the platform and the installed packages.
_SAME_EVERYWHERE = re.compile(
    r"has(attr)?|getattr|isinstance|callable|len|int|str|bool|tuple|map|any|all|(starts|ends)with|split|lower"
    r"|system|machine|platform|python_\w+|calcsize|get_config_var|find_spec|import_module|__import__"
    r"|(parse_|get_)?[vV]ersion|parse"
)
_MOST_STEPS = 6
# A file, the statement in it that sets a name, and the `if` and `try` statements around that.
_Binding = tuple[str, ast.stmt, list[ast.stmt]]


class Skips:
    def __init__(self, graph: ImportGraph, read: Callable[[str], ast.Module]) -> None:
        self._read = cache(read)
        self._imported = cache(lambda path: sorted(graph.reachable_from([path], directly=True)))
        self._names_imported = cache(lambda path: _imported_names(self._read(path)))
        self._bindings = cache(self._find_bindings)
        self._known: dict[object, bool] = {}

    def is_also_the_users(self, test: str, result: Result) -> bool:
        """False unless every condition that may have caused it can be read, and asks nothing of the outside."""
        key = (function_of(test), result.message, str(result.frames[-1:]), result.path)
        if key not in self._known:
            self._known[key] = self._is_fixed_skip(test, result)
        return self._known[key]

    def _is_fixed_skip(self, test: str, result: Result) -> bool:
        if result.message == EXPECTED_FAILURE:
            return True
        if result.frames:
            path, line = result.frames[-1]
            return self._is_fixed_at(path, line)
        marks = [mark for mark in self._marks(test, result) if _may_say(mark[1], result.message)]
        return bool(marks) and all(self._is_fixed_mark(path, mark) for path, mark in marks)

    def _marks(self, test: str, result: Result) -> Iterator[tuple[str, ast.expr]]:
        names = test.partition("[")[0].split("::")[1:]
        for path in {file_of(test), result.path or file_of(test)}:
            yield from self._marks_in(path, ast.Name("pytestmark"), _MOST_STEPS)
            for node in ast.walk(self._read(path)):
                if (
                    isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
                    and node.name in names
                ):
                    for decorator in node.decorator_list:
                        yield from self._marks_in(path, decorator, _MOST_STEPS)

    def _marks_in(self, path: str, value: ast.AST, steps: int) -> Iterator[tuple[str, ast.expr]]:
        called = {node.func for node in ast.walk(value) if isinstance(node, ast.Call)}
        for node in ast.walk(value):
            is_callee = node in called and not isinstance(node, ast.Call)
            name = "" if is_callee else last_name(getattr(node, "func", node))
            if isinstance(node, ast.expr) and name in ("skip", *_CONDITIONAL):
                yield path, node
            elif isinstance(node, ast.Name | ast.Attribute) and steps:
                for place, bound, _ in self._bindings(path, *_name_and_owner(node)) or ():
                    if isinstance(bound, ast.Assign | ast.AnnAssign) and bound.value:
                        yield from self._marks_in(place, bound.value, steps - 1)
                    elif isinstance(bound, ast.FunctionDef):  # a decorator that adds the mark
                        yield from self._marks_in(place, bound, steps - 1)

    def _is_fixed_mark(self, path: str, mark: ast.expr) -> bool:
        if not isinstance(mark, ast.Call) or last_name(mark.func) == "skip":
            return True
        conditions = [*mark.args[:1], *(k.value for k in mark.keywords if k.arg == "condition")]
        # pytest evaluates a condition that is written as a string.
        is_text = any(isinstance(c, ast.Constant) and "(" in str(c.value) for c in conditions)
        return not is_text and all(self._is_fixed(path, condition, _MOST_STEPS) for condition in conditions)

    def _is_fixed_at(self, path: str, line: int) -> bool:
        """A call in the test or a fixture. With no condition around it, its cause cannot be read."""
        around = [
            node
            for node in ast.walk(self._read(path))
            if isinstance(node, ast.stmt) and first_line(node) <= line <= (node.end_lineno or 0)
        ]
        if around and any(last_name(node) == "importorskip" for node in ast.walk(around[-1])):
            return True
        guards = [node for node in around if isinstance(node, ast.If | ast.Try)]
        function = next(
            (n for n in reversed(around) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)), None
        )
        if function:
            cases = [each.arg for each in function.args.args if self._is_case_fixture(path, each.arg)]
            guards = [_with_locals(g, function, cases) if isinstance(g, ast.If) else g for g in guards]
        return bool(guards) and all(self._is_fixed_guard(path, guard, _MOST_STEPS) for guard in guards)

    def _is_case_fixture(self, path: str, name: str) -> bool:
        """It only hands on one of its `params`, and so is part of the test's id."""
        files = [path, *(str(folder / "conftest.py") for folder in PurePosixPath(path).parents)]
        match next((node for file in files for node, _ in _binding(self._read(file).body, name, [])), None):
            case ast.FunctionDef(body=[*_, ast.Return(value)]) as fixture if value:
                given = value.args[-1] if isinstance(value, ast.Call) and value.args else value
                is_plain = given is value or last_name(getattr(value, "func", value)) == "cast"
                is_all = len(fixture.body) == 1 + bool(ast.get_docstring(fixture))
                return is_plain and is_all and ast.unparse(given) == "request.param"
        return False

    def _is_fixed_guard(self, path: str, guard: ast.stmt, steps: int) -> bool:
        if isinstance(guard, ast.If):
            return self._is_fixed(path, guard.test, steps)
        tried = [node for part in getattr(guard, "body", ()) for node in ast.walk(part)]
        calls = (last_name(node.func) for node in tried if isinstance(node, ast.Call))
        return "environ" not in map(last_name, tried) and all(map(_SAME_EVERYWHERE.fullmatch, calls))

    def _is_fixed(self, path: str, value: ast.AST, steps: int) -> bool:
        nodes = list(ast.walk(value))
        own = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        own |= {n.arg for n in nodes if isinstance(n, ast.arg)} | _imported_names(value)
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        for node in nodes:
            if not (name := last_name(node)) or (isinstance(node, ast.Name) and name in own):
                continue
            bindings = self._bindings(path, *_name_and_owner(node))
            if bindings is None or name.startswith("environ") or not steps:
                return False
            if node in called and not bindings and not _SAME_EVERYWHERE.fullmatch(name):
                return False
            for place, bound, guards in bindings:
                if not all(self._is_fixed_guard(place, guard, steps - 1) for guard in guards):
                    return False
                if bound is not value and not self._is_fixed(place, bound, steps - 1):
                    return False
        return True

    def _find_bindings(self, path: str, name: str, owner: str) -> list[_Binding] | None:
        """Where the project gives `owner.name`, or a bare name that is its own owner, its value.

        Empty for what belongs to Python or a library. None if it is unknown, as for a local variable.
        """

        def within(paths: list[str]) -> list[_Binding]:
            return [
                (p, node, guards) for p in paths for node, guards in _binding(self._read(p).body, name, [])
            ]

        if owner == name and (own := within([path])):
            return own
        modules = [p for p in self._imported(path) if module_parts(p)[-1] == owner]
        if owner != name:
            return (within(modules) or None) if modules else []
        if name in self._names_imported(path):
            return [] if modules else within(self._imported(path))
        return [] if hasattr(builtins, name) else None


def _with_locals(guard: ast.If, function: ast.FunctionDef | ast.AsyncFunctionDef, cases: list[str]) -> ast.If:
    """The guard with what its local names are set to, and on what conditions, so that those are judged too."""
    parts: list[ast.expr] = [guard.test]
    assigned = list(_assignments(function.body, []))
    stores = Counter(
        n.id for n in ast.walk(function) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
    )
    # A name that is also set in some other way, as in a loop or a `try`, stays unknown.
    stores.subtract(name for name, _ in assigned)
    sources = [(name, value) for name, value in reversed(assigned) if not stores[name]]
    sources += [(name, ast.Constant(None)) for name in cases]
    for decorator in function.decorator_list:
        match decorator:
            case ast.Call(ast.Attribute(attr="parametrize"), [names, values]):
                sources += [(name, values) for name in re.findall(r"\w+", ast.unparse(names))]
    for name, value in sources:
        if any(isinstance(n, ast.Name) and n.id == name for part in parts for n in ast.walk(part)):
            parts.append(ast.NamedExpr(ast.Name(name, ast.Store()), value))
    return ast.If(ast.Tuple(parts, ast.Load()), [], [])


def _assignments(body: list[ast.stmt], conditions: list[ast.expr]) -> Iterator[tuple[str, ast.expr]]:
    for node in body:
        match node:
            case ast.Assign([ast.Name(name)], value):
                yield name, ast.Tuple([value, *conditions], ast.Load())
            case ast.If(test, then, otherwise):
                yield from _assignments([*then, *otherwise], [*conditions, test])


def _name_and_owner(node: ast.AST) -> tuple[str, str]:
    return last_name(node), last_name(getattr(node, "value", node))


def _imported_names(code: ast.AST) -> set[str]:
    return {(n.asname or n.name).partition(".")[0] for n in ast.walk(code) if isinstance(n, ast.alias)}


def _binding(
    body: list[ast.stmt], name: str, guards: list[ast.stmt]
) -> Iterator[tuple[ast.stmt, list[ast.stmt]]]:
    for node in body:
        match node:
            case ast.FunctionDef(own) | ast.Assign([ast.Name(own)]) | ast.AnnAssign(ast.Name(own)) if (
                own == name
            ):
                yield node, guards
            case ast.If() | ast.Try() | ast.With():
                handled = (inner for handler in getattr(node, "handlers", ()) for inner in handler.body)
                yield from _binding(
                    [*node.body, *getattr(node, "orelse", ()), *handled], name, [*guards, node]
                )


def _may_say(mark: ast.expr, message: str) -> bool:
    reasons = [k.value for k in getattr(mark, "keywords", ()) if k.arg == "reason"] or getattr(
        mark, "args", []
    )[1:]
    return all(str(reason.value)[:200] in message for reason in reasons if isinstance(reason, ast.Constant))
