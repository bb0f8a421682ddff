"""Write a module's own helpers out where they are called, so that taint rules can follow data into them.

Semgrep follows data within one function only, and a view rarely opens the file or runs the query itself.
It also loses track at a slice, as in `self.path[1:]`, so each slice is replaced by the whole.
"""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator

from reviewagent.scanning.plain_form import copy_tree

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_HANDLES_REQUESTS = re.compile(
    r"(?<!os\.)\benviron\b|QUERY_STRING|PATH_INFO|\brequest\.(?!urlopen|Request)|RequestHandler|\b(flask|fastapi|starlette)\b"
    r"|\.(namelist|infolist|getmembers|getnames)\("
)
_DEEPEST, _LONGEST_LINES, _MOST_CALLS = 2, 60, 100
# Code inside these runs later, or only sometimes, so it cannot be moved before its statement.
_DEFERRED = (ast.Lambda, ast.IfExp, ast.BoolOp, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_BRANCHING = (ast.If, ast.Match, ast.For, ast.While, ast.Try, ast.Assert, *_DEFERRED)


def with_helpers_inlined(text: str, tree: ast.Module) -> ast.Module | None:
    """The imports, and the definitions that this changes. None if there are none. Nodes keep their places."""
    if not _HANDLES_REQUESTS.search(text):
        return None
    module: ast.Module = copy_tree(tree)
    inliner, kept, any_changed = _Inliner(tree), [], False
    for original, statement in zip(tree.body, module.body, strict=True):
        before = inliner.calls
        if isinstance(statement, _Function):
            statement.body = inliner.block(statement.body, {}, [statement.name])
        elif isinstance(statement, ast.ClassDef) and isinstance(original, ast.ClassDef):
            methods = _functions_of(original)
            for method in _functions_of(statement).values():
                method.body = inliner.block(method.body, methods, [method.name])
        slices = _WithoutSlices()
        slices.visit(statement)
        is_changed = inliner.calls > before or slices.found
        any_changed = any_changed or is_changed
        if is_changed or not isinstance(statement, _Function | ast.ClassDef):
            kept.append(statement)
    return ast.Module(kept, []) if any_changed else None


def _functions_of(owner: ast.Module | ast.ClassDef) -> dict[str, _Function]:
    return {node.name: node for node in owner.body if isinstance(node, _Function)}


class _Inliner:
    def __init__(self, module: ast.Module) -> None:
        self._functions = _functions_of(module)
        self.calls = 0

    def block(
        self, statements: list[ast.stmt], methods: dict[str, _Function], callers: list[str]
    ) -> list[ast.stmt]:
        result = []
        for statement in statements:
            if isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return | ast.With):
                for call in list(_calls_in(statement)):
                    result += self._expand(call, statement, methods, callers)
            for holder in (statement, *getattr(statement, "handlers", ())):
                for name in ("body", "orelse", "finalbody"):
                    if isinstance(inner := getattr(holder, name, None), list):
                        setattr(holder, name, self.block(inner, methods, callers))
            result.append(statement)
        return result

    def _expand(
        self, call: ast.Call, statement: ast.stmt, methods: dict[str, _Function], callers: list[str]
    ) -> list[ast.stmt]:
        helper, arguments = self._resolve(call, methods)
        if not helper or helper.name in callers or len(callers) > _DEEPEST or self.calls >= _MOST_CALLS:
            return []
        self.calls += 1
        answer = f"answer_{self.calls}"
        body = _instantiated(helper, arguments, f"_{self.calls}", answer, call)
        # A helper that branches may be a check that we cannot judge, so what it returns stays trusted.
        if not any(map(_may_check, ast.walk(helper))):
            _Replace(call, ast.copy_location(ast.Name(answer, ast.Load()), call)).visit(statement)
        return self.block(body, methods, [*callers, helper.name])

    def _resolve(
        self, call: ast.Call, methods: dict[str, _Function]
    ) -> tuple[_Function | None, dict[str, ast.expr]]:
        given = list(call.args)
        match call.func:
            case ast.Name(name):
                helper = self._functions.get(name)
            case ast.Attribute(ast.Name("self") as owner, name):
                helper, given = methods.get(name), [owner, *given]
            case _:
                helper = None
        if not helper or helper.decorator_list or (helper.end_lineno or 0) - helper.lineno > _LONGEST_LINES:
            return None, {}
        if any(isinstance(argument, ast.Starred) for argument in given):
            return None, {}
        names = (parameter.arg for parameter in (*helper.args.posonlyargs, *helper.args.args))
        return helper, dict(zip(names, given, strict=False)) | {
            k.arg: k.value for k in call.keywords if k.arg
        }


def _may_check(node: ast.AST) -> bool:
    match node:
        case ast.BoolOp(ast.Or(), [*_, ast.Constant() | ast.Name() | ast.Attribute()]):
            return False  # only a default, as in `given or "/"`
    return isinstance(node, _BRANCHING)


def _calls_in(node: ast.AST) -> Iterator[ast.Call]:
    """Innermost first, as they are evaluated."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, (ast.stmt, *_DEFERRED)):
            yield from _calls_in(child)
    if isinstance(node, ast.Call):
        yield node


def _instantiated(
    helper: _Function, arguments: dict[str, ast.expr], suffix: str, answer: str, call: ast.Call
) -> list[ast.stmt]:
    body: list[ast.stmt] = copy_tree(helper.body)
    nodes = list(itertools.chain.from_iterable(map(ast.walk, body)))
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    parameters = {node.arg for node in ast.walk(helper.args) if isinstance(node, ast.arg)}
    # A plain name is passed as itself, so that the helper's checks on it count for the caller too.
    same = {
        name: value.id
        for name, value in arguments.items()
        if isinstance(value, ast.Name) and name not in assigned
    }
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in assigned | parameters:
            node.id = same.get(node.id, node.id + suffix)
    if isinstance(last := body[-1], ast.With):
        last.body[-1] = _without_return(last.body[-1], answer)
    body[-1] = _without_return(body[-1], answer)
    passed = [
        _assign(name + suffix, copy_tree(value), call)
        for name, value in arguments.items()
        if name not in same
    ]
    return [*passed, *body]


def _without_return(statement: ast.stmt, answer: str) -> ast.stmt:
    if isinstance(statement, ast.Return):
        return _assign(answer, statement.value or ast.Constant(None), statement)
    return statement


def _assign(name: str, value: ast.expr, place: ast.AST) -> ast.stmt:
    return ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), place)


class _Replace(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self._old, self._new = old, new

    def visit(self, node: ast.AST) -> ast.AST:
        return self._new if node is self._old else self.generic_visit(node)


class _WithoutSlices(ast.NodeTransformer):
    found = False

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        is_slice = isinstance(node.slice, ast.Slice) and isinstance(node.ctx, ast.Load)
        self.found = self.found or is_slice
        return node.value if is_slice else node
