"""The uses of a context manager that tests tend to leave out: an error in its block, and one inside another."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator
from dataclasses import replace

from reviewagent.gate.behaviour.causes import Trial
from reviewagent.gate.behaviour.definitions import Version
from reviewagent.gate.behaviour.values import Call, Value, made, plain
from reviewagent.syntax import last_name

_EXITS = ("__exit__", "__aexit__")
_ERROR = (Value("ref", ("builtins", "ValueError")), made("builtins", "ValueError"), plain(None))


def with_error_in_block(trial: Trial) -> Call | None:
    call, root = trial.call, trial.call.root
    if trial.old.manner.endswith("entered"):
        return replace(call, fails_inside=trial.old.manner, is_unusual=True)
    if root.kind == "call" and root.children[0].kind == "attr" and root.children[0].data in _EXITS:
        given = root._replace(children=(root.children[0], *_ERROR))
        return replace(call, root=given, is_unusual=True) if len(root.labels) == len(_ERROR) else None
    return None


def is_context_manager(version: Version) -> bool:
    decorators = set(map(last_name, version.node.decorator_list))
    return "contextmanager" in decorators or version.node.name in ("__enter__", "__exit__")


def with_other_blocks(body: list[ast.stmt], version: Version) -> Iterator[list[ast.stmt]]:
    """A test's statements, with a block that may be this function's nested in itself, or ended by an error."""
    name, module = version.node.name, ast.Module(body, [])
    blocks = (node for node in ast.walk(module) if isinstance(node, ast.With))
    if node := next((n for n in blocks if name.endswith("__") or name in ast.unparse(n.items[0])), None):
        nested = ast.With(node.items, [*node.body, node, *node.body], lineno=0)
        failing = ast.With(node.items, [*node.body, ast.Raise(ast.Name("ValueError"))], lineno=0)
        expecting = ast.withitem(ast.Call(ast.Name("raises"), [], []))
        for other in (nested, ast.With([expecting], [failing], lineno=0)):
            # Parsed anew, so that no statement is shared between two places.
            yield ast.parse(ast.unparse(copy.deepcopy(module, {id(node): other}))).body
