"""Let the changed functions read another value from an attribute, a call or a variable, as a mock would."""

from __future__ import annotations

import ast
import builtins
import contextlib
import enum
import functools
import itertools
import sys
from collections.abc import Mapping
from types import GeneratorType
from typing import Any, Callable, Tuple

from ..channel import request
from .encode import Encoder, Node, attributes_of, reference
from .endings import planted
from .read_names import read_name, variables_set_by
from .tracing import PASS

READ, PLACE = "__reviewagent_read__", "<read>"
_MOST_VALUES, _MOST_ITEMS, _BEFORE = 3, 30, "!"
# A read's name, and the line and column at which it ends.
Place = Tuple[str, int, int]


class ReadMarker(ast.NodeTransformer):
    """Passes each read that the gate names through `READ`."""

    def __init__(self, changed_lines: set[int]) -> None:
        self._changed_lines, self._is_in_class = changed_lines, False

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript) -> ast.AST:
        name = read_name(node) if isinstance(node.ctx, ast.Load) else ""
        self.generic_visit(node)
        return _marked(node, name)

    visit_Subscript = visit_Attribute

    def visit_Call(self, node: ast.Call) -> ast.AST:
        return _marked(node, self._inside_call(node))

    def visit_Await(self, node: ast.Await) -> ast.AST:
        if isinstance(node.value, ast.Call):
            return _marked(node, self._inside_call(node.value))
        return self.generic_visit(node)

    def _inside_call(self, node: ast.Call) -> str:
        name = read_name(node)
        self.generic_visit(node.func)
        node.args, node.keywords = list(map(self.visit, node.args)), list(map(self.visit, node.keywords))
        return name

    def visit_arg(self, node: ast.AST) -> ast.AST:
        """An annotation or a pattern must stay as it is written."""
        return node

    visit_MatchValue = visit_MatchClass = visit_MatchMapping = visit_arg

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        was_in_class, self._is_in_class = self._is_in_class, False
        node.returns, returns = None, node.returns
        self.generic_visit(node)
        node.returns, self._is_in_class = returns, was_in_class
        start = int(ast.get_docstring(node) is not None)
        node.body[start:start] = self._again(node)
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        was_in_class, self._is_in_class = self._is_in_class, True
        self.generic_visit(node)
        self._is_in_class = was_in_class
        return node

    def visit_For(self, node: ast.For | ast.AsyncFor) -> ast.AST:
        self.generic_visit(node)
        node.body[:0] = self._again(node)
        return node

    visit_AsyncFor = visit_For

    def visit_Assign(self, node: Any) -> list[ast.stmt]:
        node.value = node.value and self.visit(node.value)
        for target in getattr(node, "targets", ()):
            self.visit(target)
        return [node, *self._again(node)]

    visit_AnnAssign = visit_Assign

    def _again(self, node: ast.AST) -> list[ast.stmt]:
        """Each variable that has just been set is set again, to its own value. An enumeration would refuse that."""
        found: list[ast.stmt] = []
        for name, at in variables_set_by(node):
            if name[-1] == "=" and (self._is_in_class or at.lineno in self._changed_lines):
                continue
            value, target = (
                ast.copy_location(ast.Name(name[:-1], how), at) for how in (ast.Load(), ast.Store())
            )
            if (marked := _marked(value, name)) is not value:
                found.append(ast.copy_location(ast.Assign([target], marked), at))
        return found


def _marked(node: ast.expr, name: str) -> ast.expr:
    if name not in request["behaviour"]["reads"]:
        return node

    def read(label: str, value: ast.expr) -> ast.expr:
        place: Any = (label, node.end_lineno, node.end_col_offset)
        call = ast.Call(ast.Name(READ, ast.Load()), [ast.Constant(place), value], [])
        for part in (call, call.func, *call.args):
            ast.copy_location(part, node)
        return call

    if not request["behaviour"]["reads"][name]:
        return read(name, node)
    # An error comes in the call's place, so that it can also stand for one that the call raises itself.
    both = [read(_BEFORE + name, ast.Constant(None)), read(name, node)]
    return ast.copy_location(ast.BoolOp(ast.Or(), both), node)


def pass_through() -> None:
    """An empty dict's `get` gives its second argument back, and takes no time to speak of."""
    setattr(builtins, READ, {}.get)


def forget_results() -> None:
    """A result that `functools` has kept would be given with no read, or to a later call that supposes nothing."""
    for cached in _cached_functions():
        cached.cache_clear()


@functools.lru_cache(maxsize=None)
def _cached_functions() -> list[Any]:
    paths = tuple(request["behaviour"]["watch"])
    modules = (m for m in list(sys.modules.values()) if str(attributes_of(m).get("__file__")).endswith(paths))
    values = [value for module in modules for value in vars(module).values()]
    values += [held for value in values if type(value) is type for held in vars(value).values()]
    return [
        value
        for value in values
        if type(value) is type(_cached_functions)
        and PASS in getattr(getattr(value.__wrapped__, "__code__", None), "co_names", ())
    ]


def _usual(value: Any) -> str:
    """What tells a value from the others that are read under one name, and is the same in every run."""
    kind = type(value)
    if value is None or kind is bool or (kind is int and abs(value) < 10**6):
        return repr(value)
    if kind in (str, bytes) and len(value) <= 40:
        return repr(value)
    if issubclass(kind, enum.Enum):
        return f"{kind.__name__}.{value.name}"
    return f"<{kind.__name__}>"


class Listing:
    """The first few values of each read, and the errors that it might raise."""

    def __init__(self) -> None:
        self.records: list[tuple[Place, str | None, Node]] = []
        self._seen: dict[Place, set[str]] = {}
        setattr(builtins, READ, self._note)

    def _note(self, place: Place, value: Any) -> Any:
        seen, usual = self._seen.setdefault(place, set()), _usual(value)
        if usual in seen or len(seen) == _MOST_VALUES:
            return value
        seen.add(usual)
        if place[0].startswith(_BEFORE):
            place = (place[0][1:], *place[1:])
            for source in request["behaviour"]["reads"][place[0]]:
                with contextlib.suppress(Exception):
                    caught = eval(source, sys._getframe(1).f_globals)
                    nodes = map(reference, caught if type(caught) is tuple else (caught,))
                    self.records += ((place, None, node) for node in nodes if node)
        else:
            items, value = _opened(value)
            with contextlib.suppress(Exception):
                self.records.append((place, usual, _node(items)))
        return value


def _opened(value: Any) -> tuple[Any, Any]:
    """What is varied of a value, and the value to go on with. Of a generator, it is the first items."""
    if type(value) is not GeneratorType:
        return value, value
    items = list(itertools.islice(value, _MOST_ITEMS))
    return items, itertools.chain(items, value)


def _node(value: Any) -> Node:
    if type(value) is int and abs(value) > 10**9:  # it may be an address or a time
        return ["live", [[PLACE], "int", {}]]
    # The code that reads a mapping seldom asks for its class.
    if isinstance(value, Mapping) and type(value) is not dict:
        value = dict(value)
    return Encoder({}).encode(value, [PLACE])


class Supposition:
    """Where the read would give `usual`, it gives what `make` makes of that. With no `usual`, it raises that."""

    def __init__(self, name: str, usual: str | None, make: Callable[[Any], Any]) -> None:
        self._name, self._usual, self._make = _BEFORE * (usual is None) + name, usual, make
        # By id, so that an object which is read twice is one object still.
        self._made: dict[int, tuple[object, Any]] = {}
        self._is_met = self._has_failed = False
        setattr(builtins, READ, self._replace)

    @property
    def is_void(self) -> bool:
        """It may have been applied on the other tree alone."""
        return self._has_failed or (self._is_met and not self._made)

    def _replace(self, place: Place, value: Any) -> Any:
        if place[0] != self._name:
            return value
        self._is_met = True
        if self._usual not in (None, _usual(value)):
            return value
        if self._usual is None and self._made and self._name[1:] in request["behaviour"]["retried"]:
            return value
        if id(value) not in self._made:
            if self._made and self._name in request["behaviour"]["stored"]:
                return value
            pass_through()  # what makes the value may itself pass this read
            try:
                self._made[id(value)] = value, self._make(_opened(value)[0])
            except Exception:
                self._has_failed = True
                return value
            finally:
                setattr(builtins, READ, self._replace)
        made = self._made[id(value)][1]
        self._made.setdefault(id(made), (made, made))  # it may come back through a variable
        if self._usual is None:
            raise planted(made if isinstance(made, BaseException) else made.__new__(made))
        return (item for item in made) if type(value) is GeneratorType and type(made) is list else made
