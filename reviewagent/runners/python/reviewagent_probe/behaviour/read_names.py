"""The name of what an expression reads. The gate imports this too, so that both mean the same by it."""

from __future__ import annotations

import ast


def read_name(node: ast.AST) -> str:
    """`height`, `isatty()`, `['key']` or `items[]`, however the code gets at that. Empty for any other expression."""
    if isinstance(node, ast.Attribute):
        return node.attr
    if isinstance(node, ast.Subscript):
        return _key(node.slice) or f"{_last_name(node.value)}[]"
    if not isinstance(node, ast.Call):
        return ""
    callee = _last_name(node.func)
    if callee == "getattr" and node.args[1:] and (key := _key(node.args[1])):
        return key[2:-2]
    if callee.lower().startswith(("get", "pop")) and node.args and (key := _key(node.args[0])):
        return key
    return callee and f"{callee}()"


def variables_set_by(node: ast.AST) -> list[tuple[str, ast.arg | ast.Name]]:
    """A function's parameters as `name:`, and what a statement assigns as `name=`."""
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        given = (each for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg))
        return [(f"{each.arg}:", each) for each in given if each.arg not in ("self", "cls")]
    targets = node.targets if isinstance(node, ast.Assign) else []
    if isinstance(node, (ast.For, ast.AsyncFor)) or (isinstance(node, ast.AnnAssign) and node.value):
        targets = [node.target]
    names = (each for target in targets for each in ast.walk(target) if isinstance(each, ast.Name))
    return [(f"{each.id}=", each) for each in names if isinstance(each.ctx, ast.Store)]


def _last_name(node: ast.AST) -> str:
    """As `syntax.last_name`, which the probe cannot import."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _key(node: ast.AST) -> str:
    return f"[{node.value!r}]" if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
