"""Run git plumbing with an environment that we control."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import IO

from reviewagent.errors import UnavailableError
from reviewagent.frozen import frozen

# A hook passes variables such as GIT_DIR on. Only these say nothing about which repository to use.
_HARMLESS = ("GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_CEILING_DIRECTORIES", "GIT_DISCOVERY_ACROSS_FILESYSTEM")
_LOCATIONS = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"),
)
NO_HOOKS = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")
ALWAYS_SET = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
_NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}


class GitError(UnavailableError):
    def __init__(self, command: str, stderr: bytes) -> None:
        self.stderr = stderr.decode(errors="replace").strip()
        super().__init__("git-failed", f"`git {command}` failed: {self.stderr}")


@frozen
class Git:
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)
    # For our own repositories: none of the user's git settings apply.
    private: bool = False
    options: tuple[str, ...] = NO_HOOKS

    def using(self, **env: str | Path) -> Git:
        return replace(self, env={**self.env, **{name: str(value) for name, value in env.items()}})

    def with_hooks(self) -> Git:
        return replace(self, options=())

    def _start(self, args: Sequence[str], stdin: int | IO[bytes]) -> subprocess.Popen[bytes]:
        dropped = inherited_variables(("GIT_EXEC_PATH",) if self.private else _HARMLESS)
        env = {name: value for name, value in os.environ.items() if name not in dropped}
        env |= {**ALWAYS_SET, **(_NO_USER_CONFIG if self.private else {}), **self.env}
        try:
            # In its own session, so that Ctrl-C reaches only us and we choose where to stop.
            return subprocess.Popen(
                ["git", *self.options, *args],
                cwd=self.cwd,
                env=env,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if stdin == subprocess.PIPE else subprocess.DEVNULL,
                start_new_session=True,
            )
        except FileNotFoundError as error:
            raise UnavailableError(
                "no-git", f"Cannot run git ({error}). Install it and put it on PATH."
            ) from None

    def attempt(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        with self._start(args, subprocess.PIPE) as process:
            try:
                output, errors = process.communicate(stdin)
            except BaseException:
                process.kill()
                raise
        return subprocess.CompletedProcess(args, process.returncode, output, errors)

    @contextlib.contextmanager
    def stream(self, *args: str, stdin: bytes) -> Iterator[IO[bytes]]:
        """For output too large to hold at once. The reader must notice if it ends early."""
        with tempfile.TemporaryFile() as asked:
            asked.write(stdin)
            asked.seek(0)
            with self._start(args, asked) as process:
                assert process.stdout
                yield process.stdout

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        done = self.attempt(*args, stdin=stdin)
        if done.returncode:
            raise GitError(args[0], done.stderr)
        return done.stdout

    def line(self, *args: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.run(*args, stdin=stdin)).removesuffix("\n")

    def maybe(self, *args: str) -> str | None:
        done = self.attempt(*args)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def fields(self, *args: str, stdin: bytes = b"") -> list[str]:
        """The output of a `-z` command."""
        return os.fsdecode(self.run(*args, stdin=stdin)).split("\0")[:-1]


def inherited_variables(kept: tuple[str, ...] = _HARMLESS) -> list[str]:
    """Those of git's variables that we do not pass on."""
    return [n for n in os.environ if n.startswith("GIT_") and not n.startswith(kept) and n not in ALWAYS_SET]


def user_environment() -> dict[str, str]:
    """For the user's own programs: all but what would lead their git to another repository."""
    return {name: value for name, value in os.environ.items() if name not in _LOCATIONS}


def quoted_lines(paths: Iterable[str | Path]) -> bytes:
    """For `--stdin-paths`, which has no `-z`."""
    escaped = (re.sub(rb'["\\\n\r]', lambda c: b"\\%03o" % ord(c[0]), os.fsencode(path)) for path in paths)
    return b"".join(b'"%s"\n' % path for path in escaped)


def nul_joined(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\0" for item in items))
