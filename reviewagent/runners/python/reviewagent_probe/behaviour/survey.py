"""Watch the tests run, and note their calls that reach the changed code."""

from __future__ import annotations

import contextlib
import dis
import inspect
import os
from types import CodeType, FrameType, FunctionType
from typing import Any, Callable

from ..channel import request
from .callee import Callee, function_in
from .encode import (
    Encoder,
    Node,
    attributes_of,
    has_live,
    is_test_file,
    members,
    outputs,
    settable,
    signatures,
)
from .tracing import Tracer, project_path

_RESUMES = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_ENDINGS = ("RETURN", "YIELD", "RESUME")
_STANDARD = os.path.dirname(os.__file__)
_TEST_TOOLS = ("/_pytest/", "/pluggy/", "/hypothesis/", "/mock/", "/freezegun/", "/reviewagent_probe/")
_MOST_CALLS_A_TEST, _MOST_CALLS_ON_AN_OBJECT, _NODE_COST = 25, 8, 4
_LONGEST_KEPT = 24
_READERS = ("__", "get", "is_", "has_", "as_", "to_")
_MOST_ALIKE, _MOST_A_FUNCTION, _LEAST_A_TEST = 4, 150, 4
SOURCE, TEST, LIBRARY, IGNORED = "source", "test", "library", "ignored"


def is_first_entry(frame: FrameType) -> bool:
    """A generator's frame is entered again for each item."""
    code = frame.f_code
    if not code.co_flags & _RESUMES or frame.f_lasti < 0:
        return True
    return code.co_code[frame.f_lasti] == dis.opmap.get("RESUME") and not code.co_code[frame.f_lasti + 1] & 3


def _side(filename: str) -> str:
    if project_path(filename):
        return TEST if is_test_file(filename) else SOURCE
    is_standard = filename.startswith(("<", _STANDARD)) and "site-packages" not in filename
    return IGNORED if is_standard or any(tool in filename for tool in _TEST_TOOLS) else LIBRARY


class Survey:
    """A call is noted if a test makes it, or if the gate named its function."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._sides: dict[str, str] = {}
        self._callees: dict[int, tuple[CodeType, Callee]] = {}
        self._named = {(path, line) for path, line in request["behaviour"]["named"]}
        self._alike: dict[object, int] = {}
        self._sent: set[str] = set()
        self.begin()

    def begin(self) -> None:
        self.calls: list[dict[str, Any]] = []
        self._counts: dict[int, int] = {}
        self._recipes: dict[int, tuple[object, Node]] = {}
        # By id, the attributes that an object had when the project last gave it back to the test.
        self._left_as: dict[int, dict[str, Any]] = {}
        self._suspended: dict[int, tuple[FrameType, dict[str, Any]]] = {}
        self._depth = 0
        outputs.clear()

    def news(self, is_edited: bool) -> dict[str, Any]:
        """The test's calls, less those of a kind that the gate has enough of, and the signatures that they need."""
        calls: list[dict[str, Any]] = []
        alike = self._alike
        for call in self.calls:
            function, text = tuple(call["code"]), repr((call["made"], call["classes"][:1]))
            kind = (function, frozenset(call["way"]))
            is_wanted = is_edited or alike.get(kind, 0) < _MOST_ALIKE * (3 if call["is_outermost"] else 1)
            # It may go a way of its own in the old code.
            is_wanted = is_wanted or (
                bool(call["way"]) and sum(bool(c["way"]) for c in calls) < _LEAST_A_TEST
            )
            if is_wanted and text not in self._sent and alike.get(function, 0) < _MOST_A_FUNCTION:
                alike.update({key: alike.get(key, 0) + 1 for key in (function, kind)})
                calls.append({**call, "way": list(call["way"]), "first": None})
                self._sent.update([text] if not has_live(call["made"]) else [])
        new = {key: value for key, value in signatures.items() if key not in self._sent}
        self._sent.update(new)
        return {"calls": calls, "signatures": new, "members": members}

    def _side_of(self, frame: FrameType | None) -> str:
        filename = frame.f_code.co_filename if frame else "<none>"
        if filename not in self._sides:
            self._sides[filename] = _side(filename)
        return self._sides[filename]

    def on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        self._tracer.on_call(frame)
        code, side = frame.f_code, self._side_of(frame)
        if side in (TEST, IGNORED) or code.co_name[0] == "<" or not code.co_flags & inspect.CO_OPTIMIZED:
            return None
        if not is_first_entry(frame):
            resumed = self._suspended.get(id(frame))
            return self._until_return(frame, resumed[1]) if resumed else None
        count = self._counts[id(code)] = self._counts.get(id(code), 0) + 1
        if count > _MOST_CALLS_A_TEST:
            return None
        is_tests = self._side_of(frame.f_back) == TEST
        is_named = (project_path(code.co_filename), code.co_firstlineno) in self._named
        if not (is_tests or is_named or (side == SOURCE and not self._depth)):
            return None
        try:
            call = self._noted(frame, is_named)
        except Exception:
            return None
        if not call:
            return None
        call.update(number=count, is_outermost=is_tests or not self._depth, way=set())
        self.calls.append(call)
        if code.co_flags & _RESUMES:
            self._suspended[id(frame)] = frame, call
        return self._until_return(frame, call)

    def _noted(self, frame: FrameType, is_named: bool) -> dict[str, Any] | None:
        code = frame.f_code
        first = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
        if id(code) not in self._callees:
            self._callees[id(code)] = code, Callee(frame, first)
        callee = self._callees[id(code)][1]
        if callee.style == "unnamed" and not is_named:
            return None  # a decorator's wrapper: the function inside it comes next
        callee.function = callee.function or function_in(frame)
        self._add_assignments(first)
        making = Encoder(self._recipes)
        made, exact = callee.call(frame, making), callee.call(frame, Encoder(None))
        self._tracer.cost += 2 * _NODE_COST * (making.nodes + 10)
        where = project_path(code.co_filename) or code.co_filename
        return {
            "made": made,
            "exact": exact,
            "code": [where, code.co_name, code.co_firstlineno],
            "first": first,
            "is_for_subclass": code.co_name == "__init__"
            and callee.style == "method"
            and not callee.is_reached_from(first),
            # A static method's first argument is not what it is called on.
            "classes": [kind.__name__ for kind in type(first).__mro__[:-1] if callee.style != "static"],
            "attributes": settable(first, 20) if not self._depth else {},
        }

    def _add_assignments(self, value: Any) -> None:
        """What the test has set on the object itself is part of how it is made."""
        if self._depth or id(value) not in self._recipes or id(value) not in self._left_as:
            return
        before, recipe = self._left_as.pop(id(value)), self._recipes[id(value)][1]
        steps = [
            ["assign", None, [Encoder(self._recipes).encode(held, None)], [name]]
            for name, held in list(attributes_of(value).items())
            if name.isidentifier() and name[0] != "_" and before.get(name, self) is not held
        ]
        if steps := [step for step in steps if not has_live(step)][:_MOST_CALLS_ON_AN_OBJECT]:
            earlier = recipe[2] if recipe[0] == "after" else [recipe]
            self._recipes[id(value)] = value, ["after", None, [*earlier, *steps]]

    def _until_return(self, frame: FrameType, call: dict[str, Any]) -> Callable[..., None]:
        tracer = self._tracer
        outer, started = tracer.seen, tracer.cost
        tracer.collect_in(set())
        frame.f_trace_lines = False
        self._depth += 1

        def on_event(frame: FrameType, event: str, argument: Any) -> None:
            if event == "return":
                self._depth -= 1
                call["way"] |= tracer.seen
                call["cost"] = call.get("cost", 0) + tracer.cost - started
                outer.update(tracer.seen)
                tracer.collect_in(outer)
                call["raised"] = not dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith(_ENDINGS)
                if call["is_outermost"] and not call["raised"] and not frame.f_code.co_flags & _RESUMES:
                    with contextlib.suppress(Exception):  # it would fail the test
                        self._learn(call["made"], call["first"], argument, frame.f_code.co_name)
                        for value in (v for v in (call["first"], argument) if id(v) in self._recipes):
                            self._left_as[id(value)] = dict(attributes_of(value))

        return on_event

    def _learn(self, made: Node, first: Any, result: Any, name: str) -> None:
        """An object can be made again by the call that gave it, and those that the test made on it since."""
        callee = made[2][0]
        if made[0] == "call" and callee[0] == "attr" and id(first) in self._recipes:
            _, recipe = self._recipes.pop(id(first))
            steps = recipe[2] if recipe[0] == "after" else [recipe]
            step = ["call", made[1], [["attr", name, [["it", None]]], *made[2][1:]], made[3]]
            is_reading = result is not None and result is not first and name.startswith(_READERS)
            if is_reading or len(steps) > _MOST_CALLS_ON_AN_OBJECT:
                self._recipes[id(first)] = first, recipe
            elif not has_live(step):
                self._recipes[id(first)] = first, ["after", None, [*steps, step]]
        if type(result) in (str, bytes) and len(result) > _LONGEST_KEPT and repr(result) not in repr(made):
            outputs[id(result)] = result
        if has_live(made) or len(repr(made)) > 6000:
            return
        if name == "__init__":
            self._recipes[id(first)] = first, made
        items = enumerate(result[:3]) if type(result) in (list, tuple) else ()
        for value, recipe in ((result, made), *((item, ["item", at, [made]]) for at, item in items)):
            if (
                type(value).__module__ not in ("builtins", "datetime", "decimal")
                or type(value) is FunctionType
                or id(value) in outputs
            ):
                self._recipes.setdefault(id(value), (value, recipe))
