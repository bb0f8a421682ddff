"""Run the user's own program: it sees the whole machine, with a copy in the repository's place."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from reviewagent.errors import InputError, UnavailableError
from reviewagent.events import Monitor
from reviewagent.frozen import frozen
from reviewagent.sandbox.protocol import Mount
from reviewagent.sandbox.terminal import Terminal

_POLL_SECONDS, _GRACE_SECONDS = 0.05, 5


@frozen
class Program:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    mounts: Sequence[Mount]
    # Real paths that it can neither change nor move away.
    protected: Collection[Path]
    # The descriptors of its input, output and errors.
    streams: Sequence[int]


def run_program(program: Program, monitor: Monitor) -> int:
    """Its exit status, once all of its processes have ended. A cancelled monitor interrupts it."""
    terminal = Terminal(program.streams) if any(map(os.isatty, program.streams)) else None
    streams = terminal.streams if terminal else program.streams
    own_terminal = next((number for number, stream in enumerate(streams) if os.isatty(stream)), -1)
    ours, theirs = socket.socketpair()
    argv = ["bwrap", "--unshare-user", "--unshare-pid", "--as-pid-1", "--cap-drop", "ALL"]
    argv += ["--dev-bind", "/", "/", "--proc", "/proc", *_binds(program), "--chdir", str(program.cwd)]
    for path in terminal.real_paths if terminal else ():
        argv += ["--dev-bind", os.devnull, path] if path != "/dev/tty" else []
    # As text, since our own files may lie under the copy.
    script = Path(__file__).with_name("program_init.py").read_text()
    argv += ["--", os.path.realpath(sys.executable), "-I", "-S", "-c", script]
    with ours, terminal.joined() if terminal else contextlib.nullcontext():
        with theirs:
            child = subprocess.Popen(
                [*argv, str(theirs.fileno()), str(own_terminal), *program.argv],
                env=program.env,
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        try:
            _attend(child, ours, terminal, monitor)
        finally:
            with contextlib.suppress(OSError):
                ours.shutdown(socket.SHUT_WR)
            child.wait()
        told = ours.recv(2) if select.select([ours], [], [], 0)[0] and not monitor.cancelled else b"\0"
    if not told:
        raise UnavailableError("no-sandbox", "bubblewrap could not start the program; its reason is above.")
    if told[1:]:
        message = f"Cannot run `{program.argv[0]}`: {os.strerror(told[1])}. Check its name, and your PATH."
        raise InputError("no-program", message)
    return child.returncode


def _attend(
    child: subprocess.Popen[bytes], line: socket.socket, terminal: Terminal | None, monitor: Monitor
) -> None:
    deadline = None
    while child.poll() is None and not (deadline and time.monotonic() > deadline):
        if monitor.cancelled and not deadline:
            deadline = time.monotonic() + _GRACE_SECONDS
            with contextlib.suppress(OSError):
                line.send(bytes([signal.SIGINT]))
        if terminal:
            terminal.relay(_POLL_SECONDS)
        else:
            time.sleep(_POLL_SECONDS)


def _needed(mounts: Sequence[Mount]) -> Iterator[Mount]:
    """Outside the copies the machine's own files show already, and their links cannot be mounted on."""
    copies = {mount.target for mount in mounts if mount.source != mount.target}
    for mount in mounts:
        if copies.intersection(mount.target.parents):
            yield mount
        elif mount.target in copies:
            yield replace(mount, target=mount.target.resolve())


def _binds(program: Program) -> list[str]:
    own = list(_needed(program.mounts))
    covered = [mount.target for mount in own]
    protected = [path for path in program.protected if not any(map(path.is_relative_to, covered))]
    guarded = [*protected, *covered]
    # A mount point cannot be renamed. Without these, a protected folder could be moved away with its parent.
    above = {folder for path in guarded for folder in path.resolve().parents[:-1]}
    pinned = [folder for folder in above if not any(map(folder.is_relative_to, guarded))]
    mounts = [
        *(Mount(p, p, writable=True) for p in pinned),
        *(Mount(p, p) for p in protected),
        *own,
    ]
    return [
        word
        for mount in sorted(mounts, key=lambda mount: len(mount.target.parts))
        for word in ("--bind" if mount.writable else "--ro-bind", str(mount.source), str(mount.target))
    ]
