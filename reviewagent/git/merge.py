"""Carry a change from the tree it was made on to a tree that has moved on."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from reviewagent.frozen import frozen
from reviewagent.git.objects import Change, Entry, Objects
from reviewagent.git.repository import Repository

_MERGE_TREE = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages")


@frozen
class Merge:
    edits: dict[str, Entry | None]
    conflicts: list[str]


def merge(objects: Objects, changes: Iterable[Change], current: Mapping[str, Entry]) -> Merge:
    """What each changed path becomes when `changes` (without renames) meet the `current` files."""
    edits: dict[str, Entry | None] = {}
    conflicts = []
    for change in changes:
        now = current.get(change.path)
        if now in (change.old, change.new):
            edits[change.path] = change.new
        elif merged := _merge_file(objects, change.old, now, change.new):
            edits[change.path] = merged
        else:
            conflicts.append(change.path)
    added = {path for path, entry in edits.items() if entry and path not in current}
    if added:
        remaining = {path for path in current if edits.get(path, True)}
        folders = {folder for path in remaining for folder in parents(path)}
        conflicts += sorted(
            path for path in added if path in folders or remaining.intersection(parents(path))
        )
    return Merge(edits, conflicts)


def merge_commits(
    repository: Repository, objects: Objects, fork: str, ours: str, theirs: str
) -> tuple[str, list[str]]:
    """The merged tree, and the files that conflict. In our own store, so that no merge driver runs."""
    git = objects.git.using(GIT_SHALLOW_FILE=repository.common_dir / "shallow")
    if fork == ours:
        return git.line("rev-parse", f"{theirs}^{{tree}}"), []
    done = git.attempt(*_MERGE_TREE, ours, theirs)
    if done.returncode in (0, 1) and done.stdout:
        tree, *conflicts = os.fsdecode(done.stdout).rstrip("\0").split("\0")
        return tree, conflicts or ["."] * done.returncode
    # Before 2.38, git merges only in a work tree. This follows no renames.
    merged = merge(objects, objects.changes(fork, theirs), objects.listing(ours))
    return objects.edited(ours, merged.edits), merged.conflicts


def parents(path: str) -> list[str]:
    """The folders that lead to `path`, outermost first."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


def _merge_file(
    objects: Objects, base: Entry | None, ours: Entry | None, theirs: Entry | None
) -> Entry | None:
    if not (base and ours and theirs and base.is_file and ours.is_file and theirs.is_file):
        return None
    mode = theirs.mode if ours.mode == base.mode else ours.mode
    if base.oid in (ours.oid, theirs.oid):
        return Entry(mode, theirs.oid if ours.oid == base.oid else ours.oid)
    with tempfile.TemporaryDirectory(prefix="reviewagent-") as scratch:
        files = [Path(scratch, name) for name in ("ours", "base", "theirs")]
        for file, content in zip(files, objects.read_many([ours.oid, base.oid, theirs.oid]), strict=True):
            file.write_bytes(content)
        done = objects.git.attempt("merge-file", "--stdout", *map(str, files))
    return None if done.returncode else Entry(mode, objects.write(done.stdout))
