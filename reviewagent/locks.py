"""Locks between processes and threads. The system frees them when their holder dies."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from reviewagent.events import Monitor


def try_lock(path: Path) -> contextlib.ExitStack | None:
    """Take the lock if it is free. It is held until the returned stack is closed."""
    # Imported here: commands that only read take no lock, and should not pay for it.
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    held = contextlib.ExitStack()
    try:
        held.enter_context(FileLock(path, timeout=0, thread_local=False))
    except Timeout:
        return None
    return held


@contextlib.contextmanager
def locked(path: Path, monitor: Monitor | None = None) -> Iterator[None]:
    while (held := try_lock(path)) is None:
        if monitor:
            monitor.raise_if_cancelled()
        time.sleep(0.02)
    with held:
        yield
