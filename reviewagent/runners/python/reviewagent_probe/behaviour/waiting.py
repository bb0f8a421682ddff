"""Let a call sleep without taking time, and tell a wait that would end from a hang."""

from __future__ import annotations

import contextlib
import linecache
import re
import selectors
import sys
import threading
import time
from types import FrameType
from typing import Any, Callable

from .tracing import project_path

_MOST_WAITS, _MANY_SLEEPS = 400, 20_000
_REAL_CLOCKS = re.compile(r"(time|monotonic|perf_counter)(_ns)?|(utc)?now")
_TIMEOUT = re.compile(r"\btimeout\b(?:=([\w.]+))?")
_select = selectors.DefaultSelector.select


class Clock:
    """Stands in for a function of `time`. An instance, so that it is not bound when a class holds it."""

    slept = 0.0
    # How often the call may still really wait. None in a test, which may be waiting for a program.
    waits_left: int | None = None
    stop: Callable[[str], None]
    _sleep = time.sleep

    def __init__(self, start: float) -> None:
        self._moment = start

    def __call__(self) -> float:
        self._moment += 1e-5
        return self._moment + Clock.slept


def _may_wait() -> bool:
    """A moment, for another thread to get its turn. No count of steps sees that time, so a loop must not add it up."""
    if Clock.waits_left is None:
        return True
    Clock.waits_left -= 1
    if Clock.waits_left == -_MANY_SLEEPS:
        stop_at_next_clock()
    return Clock.waits_left > 0 and threading.active_count() > 1


class Sleep:
    def __call__(self, seconds: float) -> None:
        if _may_wait() or not seconds >= 0:  # the real one refuses these
            Clock._sleep(min(seconds, 0.0005))
        Clock.slept += seconds


def select_without_sleeping(selector: Any, timeout: float | None = None) -> Any:
    """An event loop's timers go by the same clock."""
    ready = _select(selector, 0.002 * _may_wait() if timeout else timeout)
    Clock.slept += 0 if ready else timeout or 0
    return ready


def begin_call(stop: Callable[[str], None]) -> None:
    Clock.slept, Clock.waits_left, Clock.stop = 0.0, _MOST_WAITS, stop


def stop_at_next_clock() -> None:
    """For a call that goes on and on waiting. If it also reads a clock, it is waiting for a deadline."""

    def on_event(frame: FrameType, event: str, function: Any) -> None:
        if event == "call" and frame.f_code is Clock.__call__.__code__:
            frame = frame.f_back or frame
        elif event != "c_call" or not _REAL_CLOCKS.fullmatch(function.__name__):
            return
        if project_path(frame.f_code.co_filename):
            sys.setprofile(None)
            Clock.stop("waits until a deadline")

    sys.setprofile(on_event)


def longest_timeout(interrupted: FrameType | None) -> float:
    """In seconds, of the lines at which the call's threads wait. 0 if none has one."""
    return max(map(_timeout_in, [interrupted, *sys._current_frames().values()]))


def _timeout_in(frame: FrameType | None) -> float:
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno) if frame else ""
    if frame and (found := _TIMEOUT.search(line)):
        with contextlib.suppress(Exception):
            seconds = eval(found[1] or found[0], frame.f_globals, frame.f_locals)
            return float(f"{seconds:.2g}")  # it may be what is left of one
    return 0
