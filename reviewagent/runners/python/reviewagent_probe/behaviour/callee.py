"""From a frame that has just begun, to the call that would begin it again."""

from __future__ import annotations

import gc
import inspect
from types import CodeType, FrameType, FunctionType
from typing import Any

from .encode import Encoder, Node, defaults_of, is_test_file, reference, signature_of

# The place of the class that a constructor makes, beside a frame's variables.
CLASS = "<class>"


def _behind(value: Any, code: CodeType) -> FunctionType | None:
    """The function with this code, if `value` is that or wraps it."""
    for _ in range(6):
        if isinstance(value, FunctionType) and value.__code__ is code:
            return value
        inner = (inspect.getattr_static(value, name, None) for name in ("__wrapped__", "func", "_func"))
        if isinstance(value, (staticmethod, classmethod)):
            value = value.__func__
        else:
            value = value.fget if isinstance(value, property) else next(filter(None, inner), None)
    return None


class Callee:
    """How the function of a frame is called from outside."""

    def __init__(self, frame: FrameType, first: Any) -> None:
        code = frame.f_code
        self.name, self.style = code.co_name, "unnamed"
        self.function = _behind(frame.f_globals.get(self.name), code)
        if self.function:
            self.style = "function"
            return
        own = [first] if isinstance(first, type) else []
        classes = [value for value in frame.f_globals.values() if isinstance(value, type)]
        for owner in (*(c for kind in (*own, type(first)) for c in kind.__mro__), *classes):
            held = vars(owner).get(self.name)
            if held is not None and (function := _behind(held, code)):
                is_property = isinstance(held, property) or "property" in type(held).__name__
                self.function, self.owner, self.held = function, owner, held
                self.style = (
                    "static" if isinstance(held, staticmethod) else "property" if is_property else "method"
                )
                return

    def call(self, frame: FrameType, encoder: Encoder) -> Node:
        code, values = frame.f_code, frame.f_locals
        arguments = _arguments(code, values, defaults_of(self.function))
        key = signature_of(self.function)
        first = values.get(arguments[0][1][0]) if arguments else None
        callee: Node | None = None
        if self.style == "function" and not is_test_file(code.co_filename):
            callee = ["ref", [frame.f_globals["__name__"], self.name]]
        elif self.name in ("__init__", "__new__") and self.style != "unnamed":
            made: Any = first if self.name == "__new__" else type(first)
            is_own = inspect.getattr_static(made, self.name, None) is self.held
            callee = reference(made) if is_own else None
            if is_own and not callee and encoder.is_exact:  # a class that the test declares
                callee = ["live", [[CLASS], made.__name__, {}]]
            callee = callee or reference(self.owner)
            arguments = arguments[1:] if callee else arguments
        elif self.style == "static" and (owner := reference(self.owner)):
            callee = ["attr", self.name, [owner]]
        elif self.style in ("method", "property") and self.is_reached_from(first):
            callee = ["attr", self.name, [encoder.encode(first, arguments[0][1])]]
            arguments = arguments[1:]
            if self.style == "property":
                return ["get", key, [callee]]
        children = [encoder.encode(lookup(values, place), place) for _, place in arguments]
        callee = callee or ["live", [[], "function", {}]]
        return ["call", key, [callee, *children], [label for label, _ in arguments]]

    def is_reached_from(self, first: Any) -> bool:
        """Not so for a method that a subclass calls through `super()`."""
        holder = first if isinstance(self.held, classmethod) else type(first)
        return inspect.getattr_static(holder, self.name, None) is self.held


def live_values(frame: FrameType) -> dict[str, Any]:
    """By the first step of their places."""
    code, values = frame.f_code, frame.f_locals
    first = values.get(code.co_varnames[0]) if code.co_argcount else None
    return {**values, "": function_in(frame), CLASS: first if code.co_name == "__new__" else type(first)}


def lookup(values: Any, place: list[Any]) -> Any:
    for step in place:
        values = values[step]
    return values


def _arguments(code: CodeType, values: Any, defaults: dict[str, Any]) -> list[tuple[str, list[Any]]]:
    """The label and place of each argument that was passed. A keyword's label ends in "="."""
    names, count = code.co_varnames, code.co_argcount + code.co_kwonlyargcount
    star = names[count] if code.co_flags & inspect.CO_VARARGS else None
    rest = [(star, [star, index]) for index in range(len(values[star]))] if star else []
    found: list[tuple[str, list[Any]]] = []
    for index, name in enumerate(names[:count]):
        is_positional = index < code.co_argcount
        if is_positional and (name not in defaults or rest or index < code.co_posonlyargcount):
            found.append((name, [name]))
        elif name not in defaults or values[name] is not defaults[name]:
            found.append((f"{name}=", [name]))
    if code.co_flags & inspect.CO_VARKEYWORDS:
        keywords = names[count + bool(star)]
        found += [(f"{name}=", [keywords, name]) for name in values[keywords]]
    return sorted([*found, *rest], key=lambda argument: argument[0].endswith("="))


def function_in(frame: FrameType) -> Any:
    """The function that a frame runs. Closures share their code, so theirs is told by what it closes over."""
    code, values = frame.f_code, frame.f_locals
    for found in gc.get_referrers(code):
        if isinstance(found, FunctionType) and found.__code__ is code:
            try:
                cells = zip(code.co_freevars, found.__closure__ or ())
                if all(cell.cell_contents is values.get(name) for name, cell in cells):
                    return found
            except ValueError:
                return found
    return None
