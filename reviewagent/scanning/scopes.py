"""What each name in a module is bound to, whatever the order of statements."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from reviewagent.frozen import frozen
from reviewagent.scanning.source import Span

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


@frozen
class Binding:
    """One way in which a variable gets a value. With only `node` set, the value is unknown."""

    node: ast.AST
    value: ast.expr | None = None
    # The variable gets a piece of `value`, as in a loop or an unpacking.
    is_piece: bool = False
    imported: str | None = None
    parameter: int | None = None


@dataclass(eq=False)
class Variable:
    bindings: list[Binding] = field(default_factory=list)
    uses: list[ast.expr] = field(default_factory=list)


class Scopes:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.parents: dict[ast.AST, ast.AST] = {}
        self._scope_of: dict[ast.AST, ast.AST] = {}
        self._variables: defaultdict[tuple[ast.AST, str], Variable] = defaultdict(Variable)
        self._declared: dict[tuple[ast.AST, str], ast.Global | ast.Nonlocal] = {}
        nodes = list(self._walk())
        for node in nodes:
            self._record_binding(node)
        for node in nodes:
            is_read = isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
            if is_read and isinstance(node, ast.expr) and (variable := self.variable(node)):
                variable.uses.append(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def definitions_around(
        self, node: ast.AST
    ) -> list[ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef]:
        """The innermost comes first."""
        kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        return [outer for outer in self.ancestors(node) if isinstance(outer, kinds)]

    def lookup(self, name: str, seen_from: ast.AST) -> Variable | None:
        innermost = self._scope_of.get(seen_from, self.tree)
        scope: ast.AST | None = innermost
        while scope:
            if isinstance(self._declared.get((scope, name)), ast.Global):
                return self._variables.get((self.tree, name))
            is_visible = scope is innermost or not isinstance(scope, ast.ClassDef)
            if is_visible and (scope, name) in self._variables:
                return self._variables[scope, name]
            scope = self._scope_of.get(scope)
        return None

    def variable(self, node: ast.AST) -> Variable | None:
        """The variable that a name, or `self.name`, refers to."""
        if isinstance(node, ast.Name):
            return self.lookup(node.id, node)
        attribute = self._own_attribute(node)
        return self._variables.get(attribute) if attribute else None

    def imported_name(self, node: ast.AST) -> str | None:
        """The full name of something imported, such as "pickle.loads", whatever its alias."""
        if isinstance(node, ast.Attribute):
            owner = self.imported_name(node.value)
            return owner and f"{owner}.{node.attr}"
        variable = self.variable(node)
        names = {binding.imported for binding in variable.bindings} if variable else set()
        return names.pop() if len(names) == 1 else None

    def whole_text(self, piece: ast.AST) -> ast.AST:
        """The expression that builds a string, given one of its pieces."""
        whole = piece
        for outer in self.ancestors(piece):
            match outer:
                case ast.BinOp() | ast.JoinedStr() | ast.FormattedValue():
                    whole = outer
                case ast.Attribute(attr="format" | "replace"):
                    whole = outer
                case ast.Call() if outer.func is whole:
                    whole = outer
                case _:
                    break
        return whole

    def node_at(self, span: Span) -> ast.AST:
        """The smallest node that covers the span."""
        found: ast.AST = self.tree
        pending = list(ast.iter_child_nodes(found))
        while pending:
            node = pending.pop()
            extent = _extent(node)
            if extent is None:
                pending += ast.iter_child_nodes(node)
            elif extent.covers(span):
                found = node
                # Before Python 3.12, the parts of an f-string claim the place of the whole.
                is_whole_string = isinstance(node, ast.JoinedStr) and not any(
                    isinstance(part, ast.FormattedValue) and (Span.of(part.value) or extent).covers(span)
                    for part in node.values
                )
                pending = [] if is_whole_string else _placed_children(node)
        return found

    def _walk(self) -> Iterator[ast.AST]:
        pending: list[ast.AST] = [self.tree]
        while pending:
            node = pending.pop()
            yield node
            opens_scope = isinstance(node, ast.Module | ast.ClassDef | Function | Comprehension)
            scope = node if opens_scope else self._scope_of[node]
            if isinstance(node, ast.Global | ast.Nonlocal):
                self._declared.update({(scope, name): node for name in node.names})
            for child in reversed(list(ast.iter_child_nodes(node))):
                if not isinstance(child, ast.expr_context):
                    self.parents[child] = node
                    self._scope_of[child] = scope
                    pending.append(child)

    def _record_binding(self, node: ast.AST) -> None:
        match node:
            case ast.Name(id=name, ctx=ast.Store()):
                if binding := self._assignment(node):
                    self._bind(name, binding)
            case ast.Attribute(ctx=ast.Store()):
                if (attribute := self._own_attribute(node)) and (binding := self._assignment(node)):
                    self._variables[attribute].bindings.append(binding)
            case ast.arguments():
                parameters = [*node.posonlyargs, *node.args, *node.kwonlyargs, node.vararg, node.kwarg]
                for position, parameter in enumerate(parameters):
                    if parameter:
                        self._bind(parameter.arg, Binding(parameter, parameter=position))
            case ast.Import():
                for alias in node.names:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    self._bind(alias.asname or module, Binding(alias, imported=module))
            case ast.ImportFrom():
                for alias in node.names:
                    origin = f"{'.' * node.level}{node.module or ''}.{alias.name}"
                    self._bind(alias.asname or alias.name, Binding(alias, imported=origin))
            case (
                ast.FunctionDef(name=name)
                | ast.AsyncFunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.ExceptHandler(name=str(name))
                | ast.MatchAs(name=str(name))
                | ast.MatchStar(name=str(name))
                | ast.MatchMapping(rest=str(name))
            ):
                self._bind(name, Binding(node))

    def _assignment(self, target: ast.AST) -> Binding | None:
        statement = next(
            outer
            for outer in self.ancestors(target)
            if not isinstance(outer, ast.Tuple | ast.List | ast.Starred)
        )
        is_piece = statement is not self.parents[target]
        match statement:
            case ast.AnnAssign(value=None):
                return None
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign() | ast.NamedExpr():
                return Binding(target, statement.value, is_piece)
            case ast.For() | ast.AsyncFor() | ast.comprehension():
                return Binding(target, statement.iter, is_piece=True)
            case ast.withitem():
                return Binding(target, statement.context_expr, is_piece=True)
        return Binding(target)

    def _bind(self, name: str, binding: Binding) -> None:
        scope = self._scope_of[binding.node]
        if isinstance(self.parents[binding.node], ast.NamedExpr):
            while isinstance(scope, Comprehension):
                scope = self._scope_of[scope]
        declaration = self._declared.get((scope, name))
        if isinstance(declaration, ast.Global):
            scope = self.tree
        elif declaration:
            # The outer variable may be bound further down, so every outer function gets this one.
            for outer in self.definitions_around(scope):
                self._variables[outer, name].bindings.append(binding)
            return
        self._variables[scope, name].bindings.append(binding)

    def _own_attribute(self, node: ast.AST) -> tuple[ast.AST, str] | None:
        match node:
            case ast.Attribute(value=ast.Name(id="self" | "cls")):
                for outer in self.definitions_around(node):
                    if isinstance(outer, ast.ClassDef):
                        return outer, node.attr
        return None


def _extent(node: ast.AST) -> Span | None:
    span = Span.of(node)
    if span and (decorators := getattr(node, "decorator_list", None)):
        return span._replace(line=decorators[0].lineno, column=0)
    return span


def _placed_children(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.JoinedStr):
        return [part.value for part in node.values if isinstance(part, ast.FormattedValue)]
    return list(ast.iter_child_nodes(node))
