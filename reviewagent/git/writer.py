"""The only code that changes the user's files: all of a change, or none of it.

New contents are staged first and old files are linked beside them, so the change itself is a row of
renames, and a rollback needs no free disk. The store's record of the transaction is the commit point.
"""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from reviewagent.errors import RefusedError, UnavailableError
from reviewagent.git.merge import parents
from reviewagent.git.objects import EXECUTABLE, FILE, SUBMODULE, SYMLINK, Change, Entry, Objects
from reviewagent.git.repository import Repository
from reviewagent.git.snapshot import STAGING_PREFIX
from reviewagent.locks import locked


@dataclass
class Receipt:
    """What a write did, in enough detail to take it back."""

    transaction: str
    root: str
    changes: list[Change]
    created_folders: list[str] = field(default_factory=list)
    # The permission bits, before the write, of each file and folder that it touches.
    permissions: dict[str, int] = field(default_factory=dict)
    staging: str = ""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Receipt:
        changes = [
            Change(c["old_path"], c["new_path"], c["old"] and Entry(*c["old"]), c["new"] and Entry(*c["new"]))
            for c in data["changes"]
        ]
        return cls(**{**data, "changes": changes})


class Writer:
    def __init__(self, repository: Repository, objects: Objects, committed: Callable[[str], bool]) -> None:
        self._repository = repository
        self._objects = objects
        self._committed = committed
        self._journal = repository.journal

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Be the only writer, with any write that was cut short already settled."""
        with locked(self._repository.state_dir / "write.lock"):
            self._settle()
            yield

    def write(
        self, changes: Sequence[Change], commit: Callable[[Receipt], None], undoing: Receipt | None
    ) -> None:
        """Make `changes` (without renames) on disk, then call `commit`. Call it during a `turn`."""
        root = self._repository.root
        receipt = self._plan(root, changes)
        staging = Path(receipt.staging)
        try:
            _save(self._journal, json.dumps(receipt.to_json()).encode())
            self._stage(receipt, undoing)
            removals_first = sorted(enumerate(changes), key=lambda item: item[1].new is not None)
            for number, change in removals_first:
                target = root / change.path
                if change.new and not change.old:
                    _clear_empty_folders(target)
                self._expect(root, change)
                if change.new:
                    _make_folders(root, change.path, undoing.permissions if undoing else {})
                    os.replace(staging / f"new-{number}", target)
                else:
                    target.unlink()
            emptied = [folder for change in changes if not change.new for folder in parents(change.path)]
            _prune(root, undoing.created_folders if undoing else emptied)
            for folder in {(root / change.path).parent for change in changes}:
                _sync(folder)
            commit(receipt)
        except OSError as error:
            message = f"Could not write ({error}). Your files are as they were; mend the cause and try again."
            raise UnavailableError("write-failed", message) from None
        finally:
            self._settle()

    def read(self, root: Path, path: str) -> tuple[str, bytes] | None:
        """The mode and content of what lies at `path`, without following links."""
        if any((root / folder).is_symlink() for folder in parents(path)):
            return None
        try:
            mode = (root / path).lstat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stat.S_ISLNK(mode):
            return SYMLINK, os.readlink(bytes(root / path))
        if stat.S_ISREG(mode):
            return EXECUTABLE if mode & stat.S_IXUSR else FILE, (root / path).read_bytes()
        return None

    def _entry(self, root: Path, path: str) -> Entry | None:
        found = self.read(root, path)
        return Entry(found[0], self._objects.oid_of(found[1])) if found else None

    def _expect(self, root: Path, change: Change) -> None:
        if self._entry(root, change.path) != change.old:
            state = "was edited meanwhile" if change.old else "already exists (git ignores it, or it is new)"
            raise RefusedError(
                "file-changed", f"Nothing was written: {change.path} {state}. Look at it first."
            )

    def _plan(self, root: Path, changes: Sequence[Change]) -> Receipt:
        transaction = secrets.token_hex(8)
        # A rename cannot cross file systems, and a linked work tree may lie on another one.
        state = self._repository.state_dir
        home = state if state.stat().st_dev == root.stat().st_dev else root
        receipt = Receipt(
            transaction, str(root), list(changes), staging=f"{home}/{STAGING_PREFIX}{transaction}"
        )
        leaving = {change.path for change in changes if not change.new}
        for change in changes:
            if any(entry and entry.mode == SUBMODULE for entry in (change.old, change.new)):
                raise RefusedError("submodule", f"{change.path} is a submodule. Move it with git yourself.")
            self._expect(root, change)
            missing = False
            for folder in parents(change.path):
                missing = missing or folder in leaving or not os.path.lexists(root / folder)
                if missing:
                    receipt.created_folders.append(folder)
                elif stat.S_ISDIR(mode := (root / folder).lstat().st_mode):
                    receipt.permissions[f"{folder}/"] = stat.S_IMODE(mode)
                else:
                    message = f"Nothing was written: {folder} is a link or a file, where a folder is needed."
                    raise RefusedError("file-changed", message)
            if change.old and change.old.is_file:
                receipt.permissions[change.path] = stat.S_IMODE((root / change.path).lstat().st_mode)
                if not receipt.permissions[change.path] & stat.S_IWUSR:
                    message = f"Nothing was written: {change.path} is read-only. Run `chmod u+w` on it first."
                    raise RefusedError("read-only", message)
        return receipt

    def _stage(self, receipt: Receipt, undoing: Receipt | None) -> None:
        root, staging = Path(receipt.root), Path(receipt.staging)
        staging.mkdir()
        contents = self._objects.read_many(change.new.oid for change in receipt.changes if change.new)
        for number, change in enumerate(receipt.changes):
            if change.old:
                _back_up(root / change.path, staging / f"old-{number}")
            if not change.new:
                continue
            draft, content = staging / f"new-{number}", next(contents)
            if change.new.mode == SYMLINK:
                os.symlink(content, draft)
                continue
            executable = change.new.mode == EXECUTABLE
            _write_file(draft, content, 0o777 if executable else 0o666)
            now = receipt.permissions.get(change.path)
            earlier = undoing.permissions.get(change.path) if undoing else None
            bits = now if now is not None and bool(now & stat.S_IXUSR) == executable else earlier or now
            if bits is not None:
                if bool(bits & stat.S_IXUSR) != executable:
                    bits = bits | (bits & 0o444) >> 2 if executable else bits & ~0o111
                if now is not None:
                    owner = (root / change.path).lstat()
                    with contextlib.suppress(PermissionError):
                        os.chown(draft, owner.st_uid, owner.st_gid)
                draft.chmod(bits)
        _sync(staging)

    def _settle(self) -> None:
        """Keep the journalled write if the store recorded it, and take it back if not."""
        try:
            receipt = Receipt.from_json(json.loads(self._journal.read_bytes()))
        except FileNotFoundError:
            return
        if not self._committed(receipt.transaction):
            try:
                self._roll_back(receipt)
            except OSError as error:
                message = (
                    f"An interrupted write cannot be taken back ({error}). Mend that and run any command; "
                    f"the old files are safe in {receipt.staging}."
                )
                raise UnavailableError("recovery-failed", message) from None
        shutil.rmtree(receipt.staging, ignore_errors=True)
        self._journal.unlink()

    def _roll_back(self, receipt: Receipt) -> None:
        root, staging = Path(receipt.root), Path(receipt.staging)
        if not staging.exists():
            return
        # A file that is neither the old nor the new one was edited since, and stays as it is.
        written = [(n, c) for n, c in enumerate(receipt.changes) if self._entry(root, c.path) == c.new]
        for _, change in written:
            if not change.old:
                (root / change.path).unlink()
        _prune(root, receipt.created_folders)
        for number, change in written:
            if change.old and os.path.lexists(backup := staging / f"old-{number}"):
                _make_folders(root, change.path, receipt.permissions)
                os.replace(backup, root / change.path)


def _write_file(path: Path, content: bytes, mode: int = 0o666) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _save(path: Path, content: bytes) -> None:
    draft = path.with_suffix(".draft")
    _write_file(draft, content)
    os.replace(draft, path)
    _sync(path.parent)


def _sync(folder: Path) -> None:
    with contextlib.suppress(OSError):  # the folder may be gone, and some file systems cannot do this
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _back_up(file: Path, backup: Path) -> None:
    try:
        os.link(file, backup, follow_symlinks=False)
    except (OSError, NotImplementedError):
        draft = backup.with_suffix(".draft")
        shutil.copy2(file, draft, follow_symlinks=False)
        os.replace(draft, backup)


def _make_folders(root: Path, path: str, permissions: dict[str, int]) -> None:
    for folder in parents(path):
        if not (root / folder).is_dir():
            (root / folder).mkdir()
            if bits := permissions.get(f"{folder}/"):
                (root / folder).chmod(bits)


def _prune(root: Path, folders: Sequence[str]) -> None:
    for folder in sorted(set(folders), reverse=True):
        with contextlib.suppress(OSError):
            (root / folder).rmdir()


def _clear_empty_folders(target: Path) -> None:
    """Make way for a file where a folder was. Any file that is left in it stops the write."""
    if target.is_dir() and not target.is_symlink():
        for folder, _, _ in os.walk(target, topdown=False):
            if os.path.basename(folder) == "__pycache__":
                shutil.rmtree(folder)
            else:
                os.rmdir(folder)
