"""Run one child process with a time limit, bounded output and prompt cancellation."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from reviewagent.events import Monitor
from reviewagent.frozen import frozen

OUTPUT_LIMIT = 8 * 2**20
_POLL_SECONDS = 0.05
_CHUNK = 2**16
_GATHER_AFTER_SECONDS, _GATHER_SECONDS = 0.3, 0.01
_CLEAN_UP_SECONDS = 60


@frozen
class Completed:
    status: int
    stdout: bytes
    stderr: bytes
    seconds: float
    timed_out: bool = False
    # Bytes cut from the middle of the two streams, past the output limit.
    dropped: int = 0
    # The limit that it was stopped for passing, in words.
    exceeded: str | None = None


class _Capture:
    """Keeps the start and the end of a stream."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self.data = bytearray()
        self.dropped = 0

    def add(self, chunk: bytes) -> None:
        self.data += chunk
        if (excess := len(self.data) - 2 * self._half) > 0:
            del self.data[self._half : self._half + excess]
            self.dropped += excess


def run_process(
    argv: Sequence[str],
    *,
    env: Mapping[str, str],
    timeout: float,
    monitor: Monitor,
    cwd: Path | None = None,
    stdin: bytes = b"",
    output_limit: int = OUTPUT_LIMIT,
    on_stdin: Callable[[int], None] | None = None,
    on_stdout: Callable[[bytes], None] | None = None,
    is_stalled: Callable[[], bool] | None = None,
    watchdog: Callable[[int, int], str | None] | None = None,
    cleans_up: bool = False,
) -> Completed:
    """Run `argv` in its own process group, which never outlives this call.

    Once `stdin` is written, `on_stdin` gets a descriptor for writing more, which it must close.
    With `on_stdout`, that stream is handed over as it arrives and not kept. `is_stalled` ends the
    run early, as a time-out. `watchdog` is given the process id and the bytes printed so far, and
    ends the run by naming a limit. A child that `cleans_up` gets SIGTERM, and time, before SIGKILL.
    Raises CancelledError when the monitor is cancelled.
    """
    monitor.raise_if_cancelled()
    started = time.monotonic()
    out, err = _Capture(output_limit), _Capture(output_limit)
    pending, timed_out = memoryview(stdin), False
    printed, exceeded = 0, None
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
        ) as child,
        selectors.DefaultSelector() as selector,
    ):
        assert child.stdin and child.stdout and child.stderr
        os.set_blocking(child.stdin.fileno(), False)
        selector.register(child.stdin, selectors.EVENT_WRITE)
        selector.register(child.stdout, selectors.EVENT_READ, on_stdout or out.add)
        selector.register(child.stderr, selectors.EVENT_READ, err.add)
        try:
            while True:
                monitor.raise_if_cancelled()
                if time.monotonic() - started > timeout or (is_stalled and is_stalled()):
                    timed_out = True
                    break
                if watchdog and (exceeded := watchdog(child.pid, printed)):
                    break
                if not selector.get_map():
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        child.wait(_POLL_SECONDS)
                        break
                    continue
                # Asked first, so that whatever the child wrote before its end is still read.
                ended = child.poll() is not None
                ready = selector.select(0 if ended else _POLL_SECONDS)
                if ended and not ready:
                    break  # a grandchild may hold the pipes open
                printed_before = printed
                for key, _ in ready:
                    if key.fileobj is child.stdin:
                        pending = _feed(key.fd, pending)
                        if not pending:
                            selector.unregister(child.stdin)
                            if on_stdin:
                                os.set_blocking(key.fd, True)
                                on_stdin(os.dup(key.fd))
                            child.stdin.close()
                    elif chunk := os.read(key.fd, _CHUNK):
                        printed += len(chunk)
                        key.data(chunk)
                    else:
                        selector.unregister(key.fileobj)
                # A test runner writes a few bytes many times for each test, and to be woken for each slows it.
                is_trickle = 0 < printed - printed_before < _CHUNK // 8 and not (on_stdin or ended)
                if is_trickle and time.monotonic() - started > _GATHER_AFTER_SECONDS:
                    time.sleep(_GATHER_SECONDS)
        finally:
            if cleans_up:
                child.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(_CLEAN_UP_SECONDS)
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
    seconds = time.monotonic() - started
    dropped = out.dropped + err.dropped
    return Completed(
        child.returncode, bytes(out.data), bytes(err.data), seconds, timed_out, dropped, exceeded
    )


def _feed(descriptor: int, pending: memoryview) -> memoryview:
    try:
        return pending[os.write(descriptor, pending[:_CHUNK]) :]
    except BlockingIOError:
        return pending
    except BrokenPipeError:
        return pending[:0]
