"""Files on the workbench. A path is always an argument of a fixed script, never part of one."""

from __future__ import annotations

import hashlib
import posixpath
from collections.abc import Callable, Sequence

from reviewagent.agent.tools.results import ToolError
from reviewagent.agent.workbench import Workbench
from reviewagent.process import Completed

# Well under what a command may print before its output is cut.
SIZE_LIMIT = 4 * 2**20
_TRAINED_ROOT = "/testbed"
_SECONDS = 30
_REMEMBERED_FILES = 32

# Opening a FIFO or a device could wait for ever, so only regular files are opened.
_ONLY_REGULAR = '[ -d "$1" ] && exit 91; [ -e "$1" ] && [ ! -f "$1" ] && exit 92; '
_LOAD = _ONLY_REGULAR + '[ -e "$1" ] || exit 90; exec head -c "$2" "$1"'
_LOAD_FROM_LINE = 'tail -n "+$2" "$1" | { head -c "$3"; wc -c >&2; }'
# Writing in place keeps the mode, and follows a symbolic link.
_STORE = _ONLY_REGULAR + '[ -d "${1%/*}/" ] || mkdir -p "${1%/*}" || exit; exec cat >"$1"'
# Stores only if the file has the digest $3, or is missing and $3 is empty. Otherwise it prints what is there.
_SWAP = (
    'if [ -f "$1" ]; then [ -n "$3" ] && [ "$(sha256sum 2>/dev/null <"$1")" = "$3  -" ] '
    '|| { printf =; exec head -c "$2" "$1"; }; elif [ -n "$3" ]; then printf 0; exit; fi; ' + _STORE
)
_FIND = (
    '[ -e "$1" ] || exit 90; [ -d "$1" ] || exit 93; shift; '
    '[ -d "$1" ] || exit 0; find -H "$@" 2>/dev/null; exit 0'
)
MISSING = 90
_REFUSALS: dict[int, tuple[type[Exception], str]] = {
    MISSING: (FileNotFoundError, "does not exist"),
    91: (IsADirectoryError, "is a directory"),
    92: (OSError, "is not a regular file"),
    93: (NotADirectoryError, "is not a directory"),
}


class Files:
    def __init__(self, workbench: Workbench) -> None:
        self._workbench = workbench
        # What files held when last seen. Only a guess: any command since may have changed them.
        self._seen: dict[str, bytes] = {}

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
        return self._remember(path, self._run(_LOAD, path, str(SIZE_LIMIT + 1)).stdout)

    def load_from_line(self, path: str, line: int) -> tuple[bytes, int]:
        """Part of a large file, and how many bytes follow that part."""
        done = self._run(_LOAD_FROM_LINE, path, str(line), str(SIZE_LIMIT))
        return done.stdout, int(done.stderr.split()[-1])

    def rewrite(self, path: str, change: Callable[[bytes | None], bytes]) -> bytes:
        """Store and return `change` of the content, which is None for a missing file.

        Each command starts a sandbox, so the change is first tried on a guess, which the storing command checks.
        """
        guess = self._seen.get(path)
        try:
            data = change(guess)
        except ToolError:
            if (content := self._load_if_there(path)) == guess:
                raise
        else:
            digest = "" if guess is None else hashlib.sha256(guess).hexdigest()
            if not (found := self._run(_SWAP, path, str(SIZE_LIMIT + 1), digest, stdin=data).stdout):
                return self._remember(path, data)
            content = self._remember(path, found[1:]) if found.startswith(b"=") else None
        data = change(content)
        self._run(_STORE, path, stdin=data)
        return self._remember(path, data)

    def refusal(self, status: int, path: str) -> ToolError:
        kind, reason = _REFUSALS[status]
        # A small model guesses at places such as /app, and goes on guessing unless it is told.
        hint = (
            f" The repository is at {self._workbench.root}." if status == MISSING and path[0] == "/" else ""
        )
        return ToolError(kind, f"{path} {reason}.{hint}")

    def _load_if_there(self, path: str) -> bytes | None:
        try:
            return self.load(path)
        except ToolError as error:
            if error.kind is not FileNotFoundError:
                raise
            return None

    def _remember(self, path: str, data: bytes) -> bytes:
        self._seen.pop(path, None)
        self._seen[path] = data
        if len(self._seen) > _REMEMBERED_FILES:
            del self._seen[next(iter(self._seen))]
        return data

    def find(self, required: str, folder: str, expression: Sequence[str]) -> list[str]:
        """The paths, relative to `folder`, that `find` prints with -print0. `required` must be a folder."""
        done = self._run(_FIND, required, _operand(folder), *expression)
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
            raise self.refusal(done.status, path)
        if done.status:
            reason = done.stderr.decode(errors="replace").strip().rpartition(": ")[2]
            kind = PermissionError if reason == "Permission denied" else OSError
            raise ToolError(kind, f"{path}: {reason or f'exit code {done.status}'}.")
        return done


def _operand(path: str) -> str:
    """A form that no command takes for an option."""
    return posixpath.join(".", path)
