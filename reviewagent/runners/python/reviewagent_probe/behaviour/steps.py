"""Run a test's steps in its own surroundings, and note what it would have asserted."""

from __future__ import annotations

import contextlib
import types
from traceback import walk_tb
from typing import Any, Iterator

from .describe import describe, describe_result, tidy
from .encode import is_test_file

_MOST_FACTS = 150


class _Caught(types.SimpleNamespace):
    """What `pytest.raises` or `assertRaises` would give the test."""


class Steps:
    def __init__(self, live: dict[str, Any], names: dict[str, Any]) -> None:
        self.facts: dict[str, str] = {}
        own = {"_see": self._see, "errors_caught": self._caught}
        self.names = {**names, **getattr(live.get(""), "__globals__", {}), **live, **own}
        self._given = dict(self.names)

    def _see(self, label: str, value: Any) -> None:
        while label in self.facts:
            label += " "
        if len(self.facts) < _MOST_FACTS:
            for path, text in describe_result(value).items():
                self.facts[path.replace("result", label, 1)] = text

    def look_at_variables(self) -> None:
        """What the test has made, as far as a caller may read it."""
        for name, value in list(self.names.items()):
            is_made = (
                self._given.get(name, self) is not value and name[0] != "_" and type(value) is not _Caught
            )
            is_function = callable(value) and not isinstance(value, type)
            if is_made and name not in self.facts and len(self.facts) < _MOST_FACTS and not is_function:
                self.facts.update(item for item in describe(name, value).items() if "._" not in item[0])

    def look_into_helpers(self, error: BaseException) -> None:
        """A helper of the tests fails on most varied input. What it was about to compare is in its variables."""
        for frame, _ in walk_tb(error.__traceback__) if isinstance(error, AssertionError) else ():
            code = frame.f_code
            if is_test_file(code.co_filename):
                for name in code.co_varnames[code.co_argcount :]:
                    if name in frame.f_locals:
                        self._see(f"{name} in {code.co_name}", frame.f_locals[name])

    @contextlib.contextmanager
    def _caught(self) -> Iterator[Any]:
        """In place of `pytest.raises` and `assertRaises`. Python's own errors are alike, as they are for a call."""
        info = _Caught(match=lambda _pattern: True)
        try:
            yield info
        except Exception as error:
            info.value = info.exception = error
            info.type = type(error)
            is_own = type(error).__module__ != "builtins"
            self._see("the error", tidy(f"{type(error).__name__}: {error}"[:300]) if is_own else "an error")
        else:
            self._see("the error", None)
