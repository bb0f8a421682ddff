"""The arguments that a changed function hands on, at the calls that the gate names."""

from __future__ import annotations

import ast
import builtins
import contextlib
import inspect
import sys
from typing import Any, cast

from .describe import describe, in_slots
from .encode import attributes_of

CALLEE = "__reviewagent_callee__"
_MOST_VALUES = 4
# A callee seldom tells these apart.
_EMPTY = ("None", "{}", "[]", "set()", "''", "b''")
# These descriptions say nothing of what the value holds.
_UNKNOWN = ("<iterator>", "<function>", "<partial>", "<dict_")


def calls_in(function: ast.AST, places: list[list[Any]]) -> list[tuple[ast.Call, str]]:
    """Each place is a line and column at which a call ends, and its name."""
    names = {(line, column): name for line, column, name in places}
    calls = (node for node in ast.walk(function) if isinstance(node, ast.Call))
    return [(n, names[end]) for n in calls if (end := (n.end_lineno, n.end_col_offset)) in names]


def mark(call: ast.Call, name: str) -> None:
    marked = ast.Call(ast.Name(CALLEE, ast.Load()), [ast.Constant(name), call.func], [])
    for part in (marked, marked.func, marked.args[0]):
        ast.copy_location(part, call.func)
    call.func = marked


def pass_through() -> None:
    setattr(builtins, CALLEE, {}.get)


def _holder(value: Any, owner: Any) -> str:
    """Unlike a copy, such a one may change while the callee goes through it."""
    held = (
        (*attributes_of(owner).values(), *in_slots(owner).values())
        if type(value) in (list, dict, set)
        else ()
    )
    return ", which its object holds" if any(value is each for each in held) else ""


class Arguments:
    def __init__(self) -> None:
        self._values: dict[str, set[str]] = {}
        setattr(builtins, CALLEE, self._watched)

    def _watched(self, name: str, callee: Any) -> Any:
        if callee is cast:  # its first argument is only for a type checker
            return callee
        owner = sys._getframe(1).f_locals.get("self")

        def noting(*given: Any, **named: Any) -> Any:
            with contextlib.suppress(TypeError, ValueError):
                bound = inspect.signature(callee).bind(*given, **named)
                bound.apply_defaults()
                for parameter, value in bound.arguments.items():
                    # As private state is described, so that one kind of container may replace another.
                    text = describe("._", value)["._"]
                    own = self._values.setdefault(f"<argument `{parameter}` to {name}()>", set())
                    own.add("empty or None" if text in _EMPTY else text + _holder(value, owner))
            return callee(*given, **named)

        return noting

    def facts(self) -> dict[str, str]:
        return {
            key: " and ".join(sorted(texts)[:_MOST_VALUES])
            for key, texts in self._values.items()
            if not any(unknown in text for text in texts for unknown in _UNKNOWN)
        }
