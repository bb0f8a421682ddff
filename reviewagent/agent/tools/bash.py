"""The Bash tool."""

from __future__ import annotations

from reviewagent.agent.tools.arguments import Arguments
from reviewagent.agent.tools.results import truncation_line
from reviewagent.agent.workbench import Workbench

BASH_LIMIT = 30_000
_DEFAULT_SECONDS = 120.0
_LARGEST_IN_SECONDS = 1000
_GAP = "\n[...]\n"
# Room for the status, the two headings, the gaps and the closing line.
_FRAME_CHARS = 120
# A small container image may have no bash.
_SHELL = 'command -v bash >/dev/null && exec bash -c -- "$1"; exec sh -c -- "$1"'


def bash(workbench: Workbench, arguments: Arguments, seconds_left: float) -> str:
    seconds = min(_timeout(arguments), seconds_left)
    done = workbench.run(["sh", "-c", _SHELL, "sh", arguments.text("command")], timeout=seconds)
    status = f"Timed out after {round(seconds, 3)}s" if done.timed_out else f"Exit code: {done.status}"
    stdout, stderr = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
    if len(whole := _layout(status, stdout, stderr)) <= BASH_LIMIT and not done.dropped:
        return whole
    # A flood on one stream must not hide the other.
    room = BASH_LIMIT - _FRAME_CHARS
    stderr_room = min(len(stderr), max(room // 2, room - len(stdout)))
    stdout_room = min(len(stdout), room - stderr_room)
    left_out = len(stdout) - stdout_room + len(stderr) - stderr_room + done.dropped
    return _layout(status, _ends(stdout, stdout_room), _ends(stderr, stderr_room)) + truncation_line(left_out)


def _timeout(arguments: Arguments) -> float:
    if milliseconds := arguments.number("timeout_ms"):
        return milliseconds / 1000
    timeout = arguments.number("timeout") or _DEFAULT_SECONDS
    return timeout / 1000 if timeout > _LARGEST_IN_SECONDS else timeout


def _layout(status: str, stdout: str, stderr: str) -> str:
    return f"{status}\nSTDOUT:\n{stdout}\nSTDERR:\n{stderr}"


def _ends(text: str, room: int) -> str:
    """The start and the end, since a test run puts its summary last."""
    if len(text) <= room:
        return text
    return text[: room // 2] + _GAP + text[len(text) - (room - room // 2) :]
