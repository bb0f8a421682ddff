"""Watches the process itself: which source runs, what tests read, and whether the asserts are intact."""

from __future__ import annotations

import errno
import hashlib
import os
import sys
import threading
import unittest
from traceback import walk_tb
from types import CodeType, FrameType, TracebackType
from typing import Any, Callable

from . import import_path
from .calls import Calls
from .channel import in_tree, request

_open, _read, _close, _getcwd, _normpath = os.open, os.read, os.close, os.getcwd, os.path.normpath
_READ_VARIABLE = type(os.environ).__getitem__.__code__
_PYTEST_ASSERTS = ("raises", "warns", "approx", "fail")


class Observer:
    def __init__(self) -> None:
        self.test = ""
        self._executed: set[tuple[str, str]] = set()
        self._reads: set[tuple[str, str]] = set()
        self._lines: dict[str, set[tuple[str, int]]] = {}
        self._calls = Calls()
        self._traced: dict[str, str | None] = {}
        self._names = {path.rpartition("/")[2] for path in request["watch"]}
        self._asserts = self._current_asserts()
        self._places = tuple(place for place, _ in request["places"])
        sys.addaudithook(self._audit_hook())
        self.enter("")

    def _audit_hook(self) -> Callable[[str, Any], None]:
        handlers = {"exec": self._on_exec, **({"open": self._on_open} if request["reads"] else {})}

        def hook(event: str, arguments: Any) -> None:
            if event in handlers:
                handlers[event](arguments[0])

        return hook

    def _on_exec(self, code: object) -> None:
        if isinstance(code, CodeType) and code.co_filename.rpartition("/")[2] in self._names:
            try:
                descriptor = _open(code.co_filename, os.O_RDONLY)
                try:
                    self._executed.add(
                        (code.co_filename, hashlib.sha256(_read(descriptor, 2**26)).hexdigest())
                    )
                finally:
                    _close(descriptor)
            except OSError:
                pass

    def _on_open(self, name: object) -> None:
        if isinstance(name, (int, bytes)) or str(name).endswith((".py", ".pyc")):
            return
        try:
            path = self._own(_normpath(str(name) if str(name)[:1] == "/" else f"{_getcwd()}/{name}"))
        except OSError:
            return
        frame: FrameType | None = sys._getframe(1)
        while path and frame:
            if reader := self._own(frame.f_code.co_filename):
                self._reads.add((path, reader))
                return
            frame = frame.f_back

    def _own(self, filename: str) -> str | None:
        path = in_tree(filename) if filename.startswith(self._places) else None
        return path if path and "site-packages/" not in path and "__pycache__" not in path else None

    def frames(self, traceback: TracebackType | None) -> list[tuple[str, int]]:
        """The steps of a traceback that lie in the project's own files."""
        found = []
        while traceback:
            if path := self._own(traceback.tb_frame.f_code.co_filename):
                found.append((path, traceback.tb_lineno))
            traceback = traceback.tb_next
        return found[:20] + found[20:][-20:]

    def failure(self, error: BaseException) -> dict[str, Any]:
        frames = self.frames(error.__traceback__)
        return {"frames": frames, "error": type(error).__name__, "lacks": self._lacks(error)}

    def _lacks(self, error: BaseException | None) -> str:
        """What the sandbox kept from the test, going by the errors that led to this one and not their words."""
        for _ in range(20):
            if error is None:
                break
            steps = [frame.f_code for frame, _ in walk_tb(error.__traceback__)]
            kind, number = type(error).__name__, error.errno if isinstance(error, OSError) else None
            if kind == "gaierror" or number == errno.ENETUNREACH:
                return "internet"
            in_driver = any("connect" in s.co_name and not self._own(s.co_filename) for s in steps)
            if number == errno.ECONNREFUSED or kind == "ServerSelectionTimeoutError":
                return "service"
            if in_driver and kind in ("OperationalError", "FileNotFoundError"):
                return "service"
            if kind == "KeyError" and steps and steps[-1] is _READ_VARIABLE:
                return "variable"
            error = error.__cause__ or error.__context__
        return ""

    def enter(self, test: str) -> None:
        """Credit the lines that run from now on to `test`; the empty name is for import time."""
        self.test, self._steps_left = test, request.get("most_steps") or float("inf")
        wanted = request["trace"]
        if request.get("measures_coverage"):  # it needs the one trace function
            return
        if wanted is True or test in wanted:
            self._lines.setdefault(test, set())
            threading.settrace(self._on_call)
            sys.settrace(self._on_call)
        elif wanted:
            self.pause()

    def pause(self) -> None:
        """Until the next `enter`."""
        if sys.gettrace() == self._on_call:
            sys.settrace(None)
            threading.settrace(None)  # type: ignore[arg-type,unused-ignore]

    def _on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        filename = frame.f_code.co_filename
        if filename not in self._traced:
            path = in_tree(filename)
            self._traced[filename] = path if path in request["watch"] else None
        if (path := self._traced[filename]) and request.get("calls"):
            return self._calls.follow(frame, self.test, path, self._on_line)
        return self._on_line if path else None

    def _on_line(self, frame: FrameType, event: str, _argument: object) -> Any:
        if event == "line":
            path = self._traced[frame.f_code.co_filename] or ""
            self._lines.setdefault(self.test, set()).add((path, frame.f_lineno))
            self._steps_left -= 1
            if self._steps_left <= 0:
                self.pause()
        return self._on_line

    @staticmethod
    def _current_asserts() -> dict[str, object]:
        methods = vars(unittest.TestCase).items()
        found = {f"unittest.TestCase.{name}": m for name, m in methods if name.startswith(("assert", "fail"))}
        found["AssertionError"] = AssertionError
        if pytest := sys.modules.get("pytest"):
            found.update({f"pytest.{name}": getattr(pytest, name, None) for name in _PYTEST_ASSERTS})
        return found

    def facts(self) -> dict[str, Any]:
        now = self._current_asserts()
        return {
            "executed": sorted(self._executed),
            "from_folder": import_path.needed,
            "calls": self._calls.rows,
            "reads": sorted(self._reads),
            "lines": {test: sorted(lines) for test, lines in list(self._lines.items())},
            "replaced": sorted(
                name for name, original in self._asserts.items() if now.get(name) is not original
            ),
        }
