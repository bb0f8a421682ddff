"""Start the project's test runner as its own command line would, with the probe attached."""

from __future__ import annotations

import contextlib
import gc
import os
import runpy
import sys
import threading
import traceback
from typing import Callable, Iterator

from . import channel, import_path
from .channel import request


def main() -> None:
    channel.open_channel()
    kind, target, *arguments = request["command"]
    # The runner is imported before the tree is on the path, so that no file there can stand in for it.
    if target == "pytest" and request["folder"] == "if needed":
        os.environ[import_path.VARIABLE] = os.getcwd()
    finish: Callable[[], None]
    if "behaviour" in request:
        with _without_collecting():
            from .behaviour.start import attach

            arguments, finish = attach(target, arguments), lambda: None
        gc.unfreeze()  # or a function of these could not be found by its code
    elif target == "pytest":
        with _without_collecting():
            from . import pytest_plugin

        # A project's `--color=yes` would put escape codes into the messages that we read and show.
        arguments = [
            "-p",
            pytest_plugin.__name__,
            "--color=no",
            *(a for a in arguments if a != "--color=yes"),
        ]
        finish = pytest_plugin.finish
    else:
        from . import unittest_hooks

        finish = unittest_hooks.install()
    channel.send("ready")
    first = os.getcwd() if kind == "module" else os.path.dirname(os.path.abspath(target))
    if target == "pytest" and request["folder"] != "first":
        first = os.path.dirname(sys.executable)
    sys.path[:] = [first, *request["first"], *sys.path[1:], *request["last"], sys.path[0]]
    inherited = [*request["first"], *filter(None, [os.environ.get("PYTHONPATH")])]
    if inherited:
        os.environ["PYTHONPATH"] = os.pathsep.join(inherited)
    sys.argv = [target, *arguments]
    status: object = 0
    try:
        if kind == "module":
            runpy.run_module(target, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(target, run_name="__main__")
    except SystemExit as stop:
        status = stop.code
    except BaseException:
        traceback.print_exc()
        status = 1
    finish()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    channel.send("end", failed=bool(status))
    if request.get("exit_seconds") is None:
        os._exit(0)
    timer = threading.Timer(request["exit_seconds"], _give_up_waiting, [1 if status else 0])
    timer.daemon = True
    timer.start()
    sys.exit(status)  # type: ignore[arg-type]


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """For the runner's own modules, which stay to the end: no later search for garbage looks at them."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def _give_up_waiting(status: int) -> None:
    alive = [t for t in threading.enumerate() if not t.daemon and t is not threading.main_thread()]
    names = [f"the thread {thread.name}" for thread in alive]
    channel.send("facts", left_running=names or ["a child process or an exit handler"])
    os._exit(status)
