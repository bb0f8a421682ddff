"""Compile the changed functions so that they report each line and branch that they pass.

A tracer could tell the same, but it makes all code several times slower.
"""

from __future__ import annotations

import ast
import contextlib
from importlib.machinery import SourceFileLoader
from typing import Any

from ..channel import request
from . import handed_on
from .reads import READ, ReadMarker
from .tracing import NOTE, PASS, PATTERN, TURN, VARIABLE, project_path

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_NOT_RUN = ("annotation", "returns", "pattern", "type_params")
_CHOICES = (ast.BoolOp, ast.IfExp, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_VALUES = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp)
# Of each function in the modules that have been imported, the points on the patch's own lines.
changed: dict[tuple[int, int], set[int]] = {}


def all_changed() -> list[int]:
    return [point for own in changed.values() for point in own]


def install() -> None:
    plain = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> Any:
        if watch := request["behaviour"]["watch"].get(project_path(loader.path)):
            with contextlib.suppress(RecursionError):
                module = ast.parse(loader.get_data(loader.path), loader.path)
                _Marker(watch).mark_functions(module)
                return compile(module, loader.path, "exec", dont_inherit=True)
        return plain(loader, name)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]


class _Marker:
    def __init__(self, watch: dict[str, Any]) -> None:
        self._watch, self._changed_lines, self._count = watch, set(watch["changed"]), 0
        self._noted_lines, self._places = self._changed_lines | set(watch["guards"]), 0
        self._changed: set[int] = set()
        self._variables = {(line, column): label for line, column, label in watch["variables"]}
        self._conditions = {tuple(each[:3]): each[3:] for each in watch["conditions"]}

    def mark_functions(self, holder: ast.AST) -> None:
        for node in ast.iter_child_nodes(holder):
            if isinstance(node, _FUNCTIONS):
                if any(first <= node.lineno <= last for first, last in self._watch["spans"]):
                    self._changed = changed.setdefault((self._watch["number"], node.lineno), set())
                    calls = handed_on.calls_in(node, self._watch["calls"])
                    node.body = self._block(node.body)
                    ReadMarker(self._changed_lines).visit(node)
                    for call, name in calls:
                        handed_on.mark(call, name)
            elif not isinstance(node, ast.expr):
                self.mark_functions(node)

    def _point(self, at: ast.AST, line: int) -> ast.expr:
        self._count += 1
        point = (self._watch["number"] * 10**6 + line) * 10**6 + self._count
        self._changed.update([point] if line in self._changed_lines else [])
        return _call(at, PASS, ast.Constant(point))

    def _block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        found: list[ast.stmt] = []
        for node in body:
            is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
            if is_text:  # a docstring must stay first
                found += [node, *[_statement(self._point(node, node.lineno))] * (len(body) == 1)]
                continue
            found += [_statement(self._point(node, node.lineno)), node]
            self._inside(node, node.lineno)
            if isinstance(node, ast.If) and not node.orelse:
                node.orelse = [_statement(self._point(node, node.lineno))]
            elif isinstance(node, (ast.For, ast.AsyncFor, ast.While)):
                node.body.insert(0, _statement(_call(node, TURN)))
        return found

    def _inside(self, node: ast.AST, line: int) -> None:
        for name, held in ast.iter_fields(node):
            if name in _NOT_RUN:
                continue
            is_choice = isinstance(node, _CHOICES) or name == "ifs"
            if isinstance(held, list) and held and isinstance(held[0], ast.stmt):
                setattr(node, name, self._block(held))
            elif isinstance(held, list):
                setattr(node, name, [self._part(each, line, is_choice) for each in held])
            else:
                setattr(node, name, self._part(held, line, is_choice, is_callee=name == "func"))

    def _part(self, node: Any, line: int, is_choice: bool, is_callee: bool = False) -> Any:
        """An expression gets a point if it may be skipped, or is the first on its line."""
        if not isinstance(node, ast.AST):
            return node
        is_value = (
            isinstance(node, ast.expr)
            and not isinstance(node, (ast.Starred, ast.Slice, ast.Tuple))
            and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        )
        own: int = (
            getattr(node, "end_lineno" if isinstance(node, ast.Attribute) else "lineno") if is_value else line
        )
        place = (node.lineno, node.col_offset) if isinstance(node, ast.expr) else ()
        condition = self._conditions.pop((*place, type(node).__name__), None)
        takes_pattern = own in self._noted_lines and _takes_pattern(node)
        if type(node).__name__ not in ("JoinedStr", "TemplateStr"):
            self._inside(node, own)
        if takes_pattern and isinstance(node, ast.Call):
            node.args[0] = _through(PATTERN, node.args[0])
        if isinstance(node, ast.Name) and place in self._variables and not is_callee:
            node = _through(VARIABLE, node, self._variables[place])
        elif is_value and own in self._noted_lines and isinstance(node, _VALUES) and not is_callee:
            self._places += 1
            node = _through(NOTE, node, self._watch["number"] * 10**6 + self._places)
        node = _as_read(node, *condition) if condition else node
        if is_value and (is_choice or own != line):
            return ast.copy_location(ast.BoolOp(ast.Or(), [self._point(node, own), node]), node)
        return node


def _takes_pattern(node: ast.AST) -> bool:
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args):
        return False
    is_matching = getattr(node.func.value, "id", "") in ("re", "regex") and node.func.attr != "escape"
    return is_matching and not isinstance(node.args[0], ast.Starred)


def _as_read(condition: ast.expr, name: str, shapes: list[int]) -> ast.expr:
    """It says which truth it had, and can be given the other."""
    no, yes = (
        ast.BoolOp(ast.Or(), [_call(condition, PASS, ast.Constant(shape)), ast.Constant(bool(truth))])
        for truth, shape in enumerate(shapes)
    )
    truth = ast.fix_missing_locations(ast.copy_location(ast.IfExp(condition, yes, no), condition))
    return _through(READ, truth, (name, 0, 0))


def _through(name: str, value: ast.expr, *labels: Any) -> ast.expr:
    call = _call(value, name, *map(ast.Constant, labels))
    call.args.append(value)
    return call


def _call(at: ast.AST, name: str, *arguments: ast.expr) -> ast.Call:
    call = ast.Call(ast.Name(name, ast.Load()), list(arguments), [])
    for node in (call, call.func, *arguments):
        ast.copy_location(node, at)
    return call


def _statement(value: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Expr(value), value)
