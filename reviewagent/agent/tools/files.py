"""Files on the workbench. A path is always an argument of a fixed script, never part of one."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from reviewagent.agent.tools.results import ToolError
from reviewagent.agent.workbench import Workbench
from reviewagent.process import Completed

# Well under what a command may print before its output is cut.
SIZE_LIMIT = 4 * 2**20
_TRAINED_ROOT = "/testbed"
_SECONDS = 30

# Opening a FIFO or a device could wait for ever, so only regular files are opened.
_ONLY_REGULAR = '[ -d "$1" ] && exit 91; [ -e "$1" ] && [ ! -f "$1" ] && exit 92; '
_LOAD = _ONLY_REGULAR + '[ -e "$1" ] || exit 90; exec head -c "$2" "$1"'
_LOAD_FROM_LINE = 'tail -n "+$2" "$1" | { head -c "$3"; wc -c >&2; }'
# Writing in place keeps the mode, and follows a symbolic link.
_STORE = _ONLY_REGULAR + '[ -d "${1%/*}/" ] || mkdir -p "${1%/*}" || exit; exec cat >"$1"'
_CREATE_OR_LOAD = '[ -f "$1" ] && { printf =; exec head -c "$2" "$1"; }; ' + _STORE
_FIND = '[ -d "$1" ] || exit 0; find -H "$@" 2>/dev/null; exit 0'
_IS_FOLDER = '[ -e "$1" ] || exit 90; [ -d "$1" ] || exit 93'
_REFUSALS: dict[int, tuple[type[Exception], str]] = {
    90: (FileNotFoundError, "does not exist"),
    91: (IsADirectoryError, "is a directory"),
    92: (OSError, "is not a regular file"),
    93: (NotADirectoryError, "is not a directory"),
}


class Files:
    def __init__(self, workbench: Workbench) -> None:
        self._workbench = workbench
        # The last file read or written. Nothing outlives a command, so only another command can change it.
        self._latest: dict[str, bytes] = {}

    def forget(self) -> None:
        self._latest = {}

    def relative(self, path: str) -> str:
        """The path as results show it: relative inside the repository, absolute outside."""
        root = self._workbench.root.rstrip("/")
        absolute = posixpath.normpath(posixpath.join(root, path))
        for prefix in (root, _TRAINED_ROOT):
            if absolute == prefix or absolute.startswith(f"{prefix}/"):
                return absolute[len(prefix) + 1 :] or "."
        return absolute

    def load(self, path: str) -> bytes:
        """The file's content. More than SIZE_LIMIT bytes means that this is only its start."""
        if path not in self._latest:
            self._latest = {path: self._run(_LOAD, path, str(SIZE_LIMIT + 1)).stdout}
        return self._latest[path]

    def load_from_line(self, path: str, line: int) -> tuple[bytes, int]:
        """Part of a large file, and how many bytes follow that part."""
        done = self._run(_LOAD_FROM_LINE, path, str(line), str(SIZE_LIMIT))
        return done.stdout, int(done.stderr.split()[-1])

    def store(self, path: str, data: bytes) -> None:
        self.forget()
        self._run(_STORE, path, stdin=data)
        self._latest = {path: data[: SIZE_LIMIT + 1]}

    def create(self, path: str, data: bytes) -> bool:
        """Store `data` only if there is no such file. If there is, the same call loads it."""
        if path in self._latest:
            return False
        self.forget()
        done = self._run(_CREATE_OR_LOAD, path, str(SIZE_LIMIT + 1), stdin=data)
        is_new = not done.stdout
        self._latest = {path: data[: SIZE_LIMIT + 1] if is_new else done.stdout[1:]}
        return is_new

    def require_folder(self, path: str) -> None:
        self._run(_IS_FOLDER, path)

    def find(self, folder: str, expression: Sequence[str]) -> list[str]:
        """The paths, relative to `folder`, that `find` prints with -print0."""
        done = self._run(_FIND, folder, *expression)
        if done.dropped:
            raise ToolError(OSError, f"there are too many files under {folder}. Search a smaller folder.")
        start = len(_operand(folder))
        return [path[start:].lstrip("/") for path in done.stdout.decode(errors="replace").split("\0") if path]

    def _run(self, script: str, path: str, *arguments: str, stdin: bytes = b"") -> Completed:
        argv = ["sh", "-c", script, "sh", _operand(path), *arguments]
        done = self._workbench.run(argv, stdin=stdin, timeout=_SECONDS)
        if done.timed_out:
            raise ToolError(TimeoutError, f"{path} took more than {_SECONDS} seconds.")
        if done.status in _REFUSALS:
            kind, reason = _REFUSALS[done.status]
            raise ToolError(kind, f"{path} {reason}.")
        if done.status:
            reason = done.stderr.decode(errors="replace").strip().rpartition(": ")[2]
            kind = PermissionError if reason == "Permission denied" else OSError
            raise ToolError(kind, f"{path}: {reason or f'exit code {done.status}'}.")
        return done


def _operand(path: str) -> str:
    """A form that no command takes for an option."""
    return posixpath.join(".", path)
