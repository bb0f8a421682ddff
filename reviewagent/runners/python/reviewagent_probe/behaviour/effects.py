"""What a call does besides returning. It is noted, kept small, and taken back or stopped."""

from __future__ import annotations

import contextlib
import io
import logging
import os
import re
import selectors
import sys
import tempfile
import threading
import time
import warnings
import zlib
from typing import Any, Callable

from ..channel import in_tree
from .describe import tidy
from .loggers import Loggers
from .tracing import project_path
from .waiting import Clock, begin_call, select_without_sleeping

_MOST_TEXT, _LARGEST_KEPT = 4000, 2**22
_WRITING = os.O_WRONLY | os.O_RDWR
# The call ends where it does one of these. Each has the place of the argument that says most.
_STOPS = {
    "subprocess.Popen": ("runs", 1),
    "os.system": ("runs", 0),
    "os.exec": ("runs", 1),
    "os.posix_spawn": ("runs", 1),
    "os.fork": ("forks", None),
    "os.forkpty": ("forks", None),
    "os.kill": ("sends a signal", None),
    "os.killpg": ("sends a signal", None),
    "socket.connect": ("connects to", 1),
    "socket.getaddrinfo": ("connects to", 0),
    "socket.gethostbyname": ("connects to", 0),
}
_FOLDER_CHANGES = ("shutil.rmtree", "os.rmdir", "os.chmod", "os.chown", "os.symlink", "os.link")
# In a call's source, a text that may stand for the current folder or one above it.
_NAMELESS_PATH = re.compile(r"'[./]*'")


class _Output(io.RawIOBase):
    def __init__(self, name: str, descriptor: int) -> None:
        self.data, self.name, self._descriptor = b"", f"<{name}>", descriptor

    def fileno(self) -> int:
        return self._descriptor

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.data += bytes(data[: _MOST_TEXT - len(self.data)])
        return len(data)

    def close(self) -> None:
        pass


class Effects:
    def __init__(self, now: float, stop: Callable[[str], None]) -> None:
        self._now, self._stop, self.is_on = now, stop, False
        self._own_folder = f"{tempfile.gettempdir()}/"
        self._notes: dict[str, list[str]] = {}
        self._files: dict[str, bytes | None] = {}
        # As they were before the call changed them.
        self._environment: dict[bytes, bytes | None] = {}
        self._folder: str | None = None
        self._streams = {"stdout": _Output("stdout", 1), "stderr": _Output("stderr", 2)}
        for name, stream in self._streams.items():
            setattr(sys, name, io.TextIOWrapper(stream, "utf-8", "backslashreplace", write_through=True))  # type: ignore[type-var,unused-ignore]
        sys.stdin = io.TextIOWrapper(io.BufferedReader(io.FileIO(0, closefd=False)))
        sys.dont_write_bytecode = True
        warnings.resetwarnings()
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ResourceWarning)
        vars(warnings).update(_showwarnmsg=self._warn, _showwarnmsg_impl=lambda _warning: None)
        threading.excepthook = lambda raised: self._note("error in a thread", raised.exc_type.__name__)
        logging.Logger.handle = lambda _logger, record: self._log(record)  # type: ignore[method-assign,assignment]
        selectors.DefaultSelector.select = select_without_sleeping  # type: ignore[method-assign,assignment]
        self._has_own_clock = type(time.time).__name__ != "builtin_function_or_method"
        self._monotonic = time.monotonic()
        sys.addaudithook(self._on_event)
        self._watch_variables()
        self._loggers = Loggers()

    def _watch_variables(self) -> None:
        """Those that the project asks for, whose names may come from the call's arguments."""
        self.variables: list[str] = []
        read = os._Environ.__getitem__  # a test may have put a plain dict in `os.environ`

        def watched(environ: Any, name: Any) -> Any:
            frame: Any = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
                frame = frame.f_back
            is_wanted = self.is_on and type(name) is str and len(self.variables) < 6
            if is_wanted and name not in self.variables and project_path(frame.f_code.co_filename):
                self.variables.append(name)
            return read(environ, name)

        os._Environ.__getitem__ = watched  # type: ignore[method-assign]

    def _note(self, kind: str, text: str) -> None:
        notes = self._notes.setdefault(kind, [])
        if len(notes) < 5 and text not in notes:
            notes.append(text)

    def _warn(self, warning: warnings.WarningMessage) -> None:
        self._note("warning", f"{warning.category.__name__}: {warning.message}")
        vars(warnings)["_showwarnmsg_impl"](warning)  # the call may be recording them

    def _log(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING and record.name != "asyncio":
            with contextlib.suppress(Exception):
                self._note("log", f"{record.levelname}: {record.getMessage()}")

    def _on_event(self, event: str, arguments: Any) -> None:
        if not self.is_on:
            return
        if event in _STOPS:
            verb, index = _STOPS[event]
            self._stop(verb if index is None else tidy(f"{verb} {arguments[index]!r}"))
        elif event in ("os.putenv", "os.unsetenv"):
            self._environment.setdefault(name := os.fsencode(arguments[0]), os.environb.get(name))
        elif event == "os.chdir":
            self._folder = self._folder or os.getcwd()
        elif event in ("os.listdir", "os.scandir") and self._may_name_tree and _is_tree(arguments[0]):
            self._stop("lists the project's folder")  # whose files differ with any patch
        elif event == "open" and arguments[2] & _WRITING:
            self._keep(arguments[0])
        elif event == "sqlite3.connect" and not str(arguments[0]).startswith((":", "file:")):
            self._keep(arguments[0])  # it writes in compiled code, which says nothing
        elif event in ("os.remove", "os.rename", "os.mkdir", "os.truncate"):
            for path in arguments[: 1 + (event == "os.rename")]:
                self._keep(path)
        elif event in _FOLDER_CHANGES and not isinstance(arguments[0], int):
            path = os.path.abspath(os.fsdecode(arguments[0]))
            is_its_own = path in self._files or (event == "os.rmdir" and arguments[1] not in (None, -1))
            if not is_its_own and not (event != "shutil.rmtree" and path.startswith(self._own_folder)):
                self._stop(tidy(f"calls {event}({os.fsdecode(arguments[0])!r})"))

    def file(self, name: str, content: Any) -> str:
        """A file for the call to read. To write it is no effect of the call's."""
        path = os.path.join(self._own_folder, self._given_folder, os.path.basename(name))
        self.is_on = False
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(content.encode(errors="replace") if isinstance(content, str) else content)
        finally:
            self.is_on = True
        return path

    def _keep(self, name: Any) -> None:
        path = "" if isinstance(name, int) else os.path.abspath(os.fsdecode(name))
        if path and path not in self._files and not path.startswith("/dev/") and not os.path.isdir(path):
            self.is_on = False
            try:
                self._files[path] = _content(path)
            finally:
                self.is_on = True

    def begin(self, call: str) -> None:
        # Each call has a folder of its own, since a project may keep what it has read under the file's path.
        self._given_folder = f"given-{zlib.crc32(call.encode(errors='replace')):08x}"
        self._may_name_tree = bool(_NAMELESS_PATH.search(call))
        self._notes.clear()
        self.variables = []
        for stream in self._streams.values():
            stream.data = b""
        begin_call(self._stop)
        self._environment, self._folder = {}, None
        if not self._has_own_clock:  # as when the test has frozen it
            time.time, time.monotonic = Clock(self._now), Clock(self._monotonic)
        self._loggers.begin()
        self.is_on = True

    def end(self) -> dict[str, str]:
        """Files are put back as they were, so that the next call finds what this one found."""
        self.is_on = False
        sys.setprofile(None)
        facts = {f"<{kind}>": tidy("; ".join(notes)) for kind, notes in self._notes.items()}
        facts.update(self._loggers.end())
        for title, stream in self._streams.items():
            if stream.data:
                facts[f"<{title}>"] = tidy(repr(stream.data.decode(errors="replace")))
        if Clock.slept >= 0.01:
            facts["<waiting time>"] = f"{Clock.slept:.3g} s"
        for name, before in self._environment.items():
            if (after := os.environb.get(name)) != before:
                shown = "unset" if after is None else tidy(repr(os.fsdecode(after)))
                facts[f"<variable {os.fsdecode(name)}>"] = shown
                os.environb.pop(name) if before is None else os.environb.update({name: before})
        with contextlib.suppress(OSError):
            if self._folder and os.getcwd() != self._folder:
                facts["<current folder>"] = tidy(os.path.relpath(os.getcwd(), self._folder))
                os.chdir(self._folder)
        while self._files:
            path, before = self._files.popitem()
            with contextlib.suppress(OSError, ValueError):
                if (after := _content(path)) != before:
                    shown = tidy(path.replace(f"{os.getcwd()}/", ""))
                    facts[f"<file {shown}>"] = "deleted" if after is None else tidy(_shown(path, after))
                if before is None:
                    (os.rmdir if os.path.isdir(path) else os.unlink)(path)
                elif after != before and len(before) < _LARGEST_KEPT:
                    with open(path, "wb") as file:
                        file.write(before)
        return facts


def _is_tree(folder: Any) -> bool:
    if isinstance(folder, int) or sys._getframe(2).f_code.co_filename.startswith("<frozen importlib"):
        return False
    return in_tree(os.path.abspath(os.fsdecode(folder or "."))) == ""


def _shown(path: str, content: bytes) -> str:
    """The same rows may lie otherwise in a database's file."""
    if content.startswith(b"SQLite format 3") and (sqlite := sys.modules.get("sqlite3")):
        with contextlib.suppress(sqlite.Error), contextlib.closing(
            sqlite.connect(path, timeout=0)
        ) as database:
            return repr(" ".join(sorted(database.iterdump())))
        return "<a database>"
    return repr(content)[1:]


def _content(path: str) -> bytes | None:
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return file.read(_LARGEST_KEPT)
