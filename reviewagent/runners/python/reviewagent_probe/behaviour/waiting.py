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
        sys.setprofile(_stop_at_real_clock)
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


def _stop_at_real_clock(frame: FrameType, event: str, function: Any) -> None:
    """A loop that sleeps and reads a clock which we cannot put forward is waiting for a deadline."""
    if (
        event == "c_call"
        and _REAL_CLOCKS.fullmatch(function.__name__)
        and project_path(frame.f_code.co_filename)
    ):
        sys.setprofile(None)
        Clock.stop("sleeps until a deadline")


def timeout_in(frame: FrameType | None) -> float:
    """The seconds that the line which waits gives as its timeout, or 0."""
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno) if frame else ""
    if frame and (found := _TIMEOUT.search(line)):
        with contextlib.suppress(Exception):
            seconds = eval(found[1] or found[0], frame.f_globals, frame.f_locals)
            return float(f"{seconds:.2g}")  # it may be what is left of one
    return 0
