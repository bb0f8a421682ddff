"""The only code that changes the user's index or a branch.

The commit is built beside the index. Only then do the branch and the index move, in a process that
outlives us; a journal lets the next command finish what a kill of both cut short.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import IO

from reviewagent.errors import RefusedError, UnavailableError
from reviewagent.frozen import frozen
from reviewagent.git.command import Git, nul_joined, user_environment
from reviewagent.git.merge import merge
from reviewagent.git.objects import EXECUTABLE, SUBMODULE, SYMLINK, Change, Entry, Objects
from reviewagent.git.repository import Repository

_PATIENCE_SECONDS = 5
_MOVE_REF = 'git update-ref -m "$1" "$2" "$3" "$4" </dev/null || exit 1; '
_MOVE_INDEX = "git update-index --replace -z --index-info || exit 2; git update-index -q --refresh; exit 0"


def staged(repository: Repository, objects: Objects, tree: str, files: Mapping[str, Entry | None]) -> str:
    """One of the user's trees after `git add` of these files, which are given as they lie on disk."""
    with tempfile.TemporaryDirectory(prefix="reviewagent-") as scratch:
        folder = Path(scratch, "tree")
        folder.mkdir()
        index = Path(scratch, "index")
        git = Git(folder).using(GIT_DIR=repository.git_dir, GIT_WORK_TREE=folder, GIT_INDEX_FILE=index)
        git.run("-c", "core.splitIndex=false", "read-tree", tree)
        objects.stage(git, {path: e for path, e in files.items() if not e or e.mode == SUBMODULE})
        added = {path: entry for path, entry in files.items() if entry and entry.mode != SUBMODULE}
        contents = objects.read_many(entry.oid for entry in added.values())
        for (path, entry), content in zip(added.items(), contents, strict=True):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            if entry.mode == SYMLINK:
                os.symlink(content, folder / path)
            else:
                (folder / path).write_bytes(content)
                (folder / path).chmod(0o755 if entry.mode == EXECUTABLE else 0o644)
        git.run("update-index", "--add", "--replace", "-z", "--stdin", stdin=nul_joined(added))
        return git.line("write-tree", "--missing-ok")


def write_commit(repository: Repository, tree: str, parent: str | None, message: str) -> str:
    """A commit that nothing points to yet, signed if the user's settings say so."""
    signs = repository.git.maybe("config", "--type=bool", "commit.gpgSign") == "true"
    argv = ["git", "-c", "i18n.commitEncoding=UTF-8", "commit-tree", tree]
    argv += [*(["-p", parent] if parent else []), *["-S"] * signs]
    # In our own session, so that the key's passphrase can be asked for at the terminal.
    done = subprocess.run(
        argv, cwd=repository.root, env=user_environment(), input=message.encode(), capture_output=True
    )
    if done.returncode:
        what = "make or sign" if signs else "make"
        said = done.stderr.decode(errors="replace").strip()
        raise RefusedError(
            "commit-failed", f"Nothing was committed: git could not {what} the commit.\n{said}"
        )
    return done.stdout.decode().strip()


@frozen
class Landing:
    candidate: str
    commit: str
    parent: str | None
    # HEAD, or a branch that does not exist yet.
    ref: str
    subject: str
    who: str


class Committer:
    def __init__(self, repository: Repository, objects: Objects, record: Callable[[Landing], None]) -> None:
        self._repository, self._objects, self._record = repository, objects, record
        self._journal = repository.commit_journal

    @contextlib.contextmanager
    def _turn(self) -> Iterator[IO[str]]:
        """The lock is handed to the process that moves the branch, so it lasts as long as that does."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with self._journal.with_suffix(".lock").open("a") as lock:
            while True:
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if time.monotonic() > deadline:
                    raise RefusedError("busy", "Another commit is under way. Try again when it has ended.")
                time.sleep(0.02)
            yield lock
            fcntl.flock(lock, fcntl.LOCK_UN)  # a hook may have left a process that holds it too

    def land(self, landing: Landing) -> None:
        with self._turn() as lock:
            self._settle(lock)
            busy = self._repository.git_dir / "index.lock"
            if landing.ref == "HEAD" and busy.exists():
                message = (
                    f"Nothing was committed: {busy} exists. Let the other git command end, or remove it."
                )
                raise RefusedError("busy", message)
            edits = self._index_edits(landing) if landing.ref == "HEAD" else {}
            with (draft := self._journal.with_suffix(".draft")).open("w") as file:
                json.dump(asdict(landing), file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._journal)
            old = landing.parent if landing.ref == "HEAD" else None
            words = (f"commit: {landing.subject}", landing.ref, landing.commit, old or "")
            done = self._run(_MOVE_REF + _MOVE_INDEX * bool(edits), words, edits, lock)
            if not self._settle(lock):
                said = done.stderr.decode(errors="replace").strip()
                raise RefusedError("commit-failed", f"Nothing was committed: {said}")

    def settle(self) -> None:
        """Finish a commit that was cut short after its branch moved, and forget any other."""
        with self._turn() as lock:
            self._settle(lock)

    def _settle(self, lock: IO[str]) -> bool:
        if not self._journal.exists():
            return False
        landing, git = Landing(**json.loads(self._journal.read_bytes())), self._repository.git
        is_there = git.maybe("merge-base", "--is-ancestor", landing.commit, landing.ref) is not None
        is_head = landing.ref == "HEAD" and git.maybe("rev-parse", "HEAD") == landing.commit
        if is_there or git.maybe("for-each-ref", "--count=1", "--contains", landing.commit):
            self._record(landing)
        edits = self._index_edits(landing) if is_head else {}
        if edits and (done := self._run(_MOVE_INDEX, (), edits, lock)).returncode:
            message = (
                f"Commit {landing.commit[:12]} is made, but the index could not follow: "
                f"{done.stderr.decode(errors='replace').strip()}\nFix that, and run any reviewagent command."
            )
            raise UnavailableError("index-failed", message)
        self._journal.unlink()
        return is_there

    def _index_edits(self, landing: Landing) -> dict[str, Entry | None]:
        """The commit's change, merged into what is staged. Where the two overlap, what is staged stays."""
        objects, git = self._objects, self._repository.git
        before, after = (self._repository.tree_of(c) if c else None for c in (landing.parent, landing.commit))
        changes = objects.changes(before or objects.empty_tree, after or objects.empty_tree)
        rows = (row.partition("\t") for row in git.fields("ls-files", "-z", "--stage"))
        index = {path: Entry(*meta.split(" ")[:2]) for meta, _, path in rows}
        current = {
            path: entry for path, entry in index.items() if not self._is_announced(entry, path, changes)
        }
        merged = merge(objects, changes, current)
        edits = {p: e for p, e in merged.edits.items() if p not in merged.conflicts and e != index.get(p)}
        committed = {change.new for change in changes}
        for entry in (entry for entry in edits.values() if entry and entry not in committed):
            git.run("hash-object", "-w", "--no-filters", "--stdin", stdin=objects.read(entry.oid))
        return edits

    def _is_announced(self, entry: Entry, path: str, changes: Sequence[Change]) -> bool:
        """`git add --intent-to-add` lists a new file as empty."""
        return entry.oid == self._objects.oid_of(b"") and any(c.path == path and not c.old for c in changes)

    def _run(
        self, script: str, words: Sequence[str], edits: Mapping[str, Entry | None], lock: IO[str]
    ) -> subprocess.CompletedProcess[bytes]:
        # Files, since a pipe would break if we were killed.
        with tempfile.TemporaryFile() as rows, tempfile.TemporaryFile() as said:
            rows.write(self._objects.index_rows(edits))
            rows.seek(0)
            status = subprocess.call(
                ["sh", "-c", script, "sh", *words],
                cwd=self._repository.root,
                env=user_environment(),
                stdin=rows,
                stdout=said,
                stderr=said,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
            said.seek(0)
            return subprocess.CompletedProcess(script, status, b"", said.read())
