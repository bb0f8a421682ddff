"""The work tree as it stands, as a tree in our own store."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
import tempfile
from pathlib import Path

from reviewagent.git.command import Git, GitError, nul_joined
from reviewagent.git.objects import SUBMODULE, Entry, Objects
from reviewagent.git.repository import Repository, unresolved_conflict

STAGING_PREFIX = ".reviewagent-staging-"
_CONVERTING = ("text", "eol", "crlf", "filter", "ident", "working-tree-encoding")


def snapshot(repository: Repository, objects: Objects) -> str:
    """Tracked files with their uncommitted edits, and untracked files that are not ignored."""
    on_disk, from_index = _listed(repository)
    # An index of our own remembers each file's stat data, so only edited files are hashed again.
    remembered = objects.folder / f"index-{hashlib.sha256(bytes(repository.root)).hexdigest()[:12]}"
    with tempfile.TemporaryDirectory(dir=objects.folder, prefix="draft-") as scratch:
        index = Path(scratch, "index")
        variables = {"GIT_WORK_TREE": str(repository.root), "GIT_INDEX_FILE": str(index)}
        git = Git(repository.root, {**objects.git.env, **variables}, private=True)
        try:
            shutil.copy2(remembered, index)
            tree = _refresh(git, objects, on_disk, from_index)
        except (FileNotFoundError, GitError):
            # The remembered index is missing, names a pruned object, or has a folder that is now a link.
            index.unlink(missing_ok=True)
            tree = _refresh(git, objects, on_disk, from_index)
        if index.exists():
            index.replace(remembered)
    return tree


def _listed(repository: Repository) -> tuple[set[str], dict[str, Entry | None]]:
    """The paths to read from disk, and the entries that only the user's index knows."""
    on_disk: set[str] = set()
    from_index: dict[str, Entry | None] = {}
    untracked = []
    skipped = ("--exclude=__pycache__", f"--exclude=/{STAGING_PREFIX}*")
    for row in repository.git.fields("ls-files", "-z", "-tsco", "--exclude-standard", *skipped):
        if row[0] == "?":
            untracked.append(row[2:])
            continue
        meta, _, path = row.partition("\t")
        tag, mode, oid, stage = meta.split(" ")
        if stage != "0":
            raise unresolved_conflict(path)
        if mode == SUBMODULE or (tag == "S" and not os.path.lexists(repository.root / path)):
            from_index[path] = Entry(mode, oid)
        else:
            on_disk.add(path)
    # A virtual environment is no part of the project, even where nobody thought to ignore it.
    environments = tuple(
        path.removesuffix("pyvenv.cfg")
        for path in untracked
        if path.endswith("/pyvenv.cfg") and (repository.root / path).with_name("bin").is_dir()
    )
    on_disk.update(path for path in untracked if not path.endswith("/") and not path.startswith(environments))
    return on_disk, from_index


def _refresh(git: Git, objects: Objects, on_disk: set[str], from_index: dict[str, Entry | None]) -> str:
    known = set(git.fields("ls-files", "-z"))
    if edits := dict.fromkeys(known - on_disk) | from_index:
        objects.stage(git, edits)
    plain_folders: dict[str, bool] = {"": True}
    paths = sorted(path for path in on_disk if path in known or _is_storable(git.cwd, path, plain_folders))
    git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=nul_joined(paths))
    return git.line("write-tree", *(["--missing-ok"] if from_index else []))


def _is_storable(root: Path, path: str, plain_folders: dict[str, bool]) -> bool:
    folder = os.path.dirname(path)
    if folder not in plain_folders:
        plain_folders[folder] = os.path.realpath(root / folder) == str(root / folder)
    try:
        mode = os.lstat(f"{root}/{path}").st_mode
    except OSError:
        return False
    return plain_folders[folder] and (stat.S_ISREG(mode) or stat.S_ISLNK(mode))


def as_checked_out(repository: Repository, objects: Objects, tree: str, current: str) -> str:
    """One of the user's trees as it would lie on disk: line endings converted, filters applied.

    `current` is the snapshot. Without this, `core.autocrlf` would make every file look changed.
    """
    differing = [c for c in objects.changes(tree, current) if c.old and c.old.is_file]
    if not differing:
        return tree
    git = repository.git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=objects.folder / "objects")
    settings = git.maybe("config", "--get-regexp", r"^core\.(autocrlf|filemode)$") or ""
    values = dict(line.lower().partition(" ")[::2] for line in settings.splitlines())
    converts_all = values.get("core.autocrlf", "false") not in ("false", "no", "off", "0")
    rows = git.fields(
        "check-attr", "-z", "--stdin", *_CONVERTING, stdin=nul_joined(c.path for c in differing)
    )
    converted = {path for path, value in zip(rows[::3], rows[2::3], strict=True) if value != "unspecified"}
    differing = [c for c in differing if converts_all or c.path in converted or "core.filemode" in values]
    present = [c.path for c in differing if c.new and c.new.is_file and "\n" not in c.path]
    present = [path for path in present if converts_all or path in converted]
    cleaned: dict[str, str] = {}
    if present:
        names = os.fsencode("".join(f"./{path}\n" for path in present))
        cleaned = dict(
            zip(present, git.line("hash-object", "--stdin-paths", stdin=names).split(), strict=True)
        )
    edits: dict[str, Entry | None] = {}
    for change in differing:
        assert change.old
        mode, oid = change.old
        if change.new and change.new.is_file and values.get("core.filemode") == "false":
            mode = change.new.mode
        if change.new and cleaned.get(change.path) == oid:
            oid = change.new.oid
        elif converts_all or change.path in converted:
            oid = objects.write(git.run("cat-file", "--filters", f"--path={change.path}", oid))
        if (mode, oid) != change.old:
            edits[change.path] = Entry(mode, oid)
    return objects.edited(tree, edits)
