"""Locks between processes and threads. The system frees them when their holder dies."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from reviewagent.events import Monitor


def try_lock(path: Path) -> contextlib.ExitStack | None:
    """Take the lock if it is free. It is held until the returned stack is closed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as held:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        held.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return None
        # Closing is not enough: a child that is just starting has the descriptor too.
        held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        return held.pop_all()


@contextlib.contextmanager
def locked(path: Path, monitor: Monitor | None = None) -> Iterator[None]:
    while (held := try_lock(path)) is None:
        if monitor:
            monitor.raise_if_cancelled()
        time.sleep(0.02)
    with held:
        yield
