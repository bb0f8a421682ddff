"""HEAD's history and tags, packed in the cache folder with no other object, for tests that ask git."""

from __future__ import annotations

import contextlib
import os
import tempfile
import time
from pathlib import Path

from reviewagent.frozen import frozen
from reviewagent.git.command import Git
from reviewagent.git.objects import Tree
from reviewagent.git.repository import Repository
from reviewagent.locks import locked
from reviewagent.project.checkouts import remove
from reviewagent.store.cache import digest

MOST_HISTORY_BYTES = 2**30
_MOST_PACKS, _KEPT, _IN_USE_SECONDS = 50, 6, 3600
_NOBODY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (
        ("NAME", "reviewagent"),
        ("EMAIL", "reviewagent@localhost"),
        ("DATE", "1000000000 +0000"),
    )
}


@frozen
class Head:
    commit: str
    # Empty when HEAD is detached.
    branch: str = "refs/heads/main"
    # (object id, ref) of the tags within its history. Another tag would lead to another branch's commits.
    tags: tuple[tuple[str, str], ...] = ()
    # The commits at which a shallow clone ends.
    shallow: bytes = b""


def users_head(repository: Repository) -> Head | None:
    """None if there is no commit yet, or the history is too large to copy."""
    size = 0
    for pack in repository.common_dir.glob("objects/pack/*.pack"):
        with contextlib.suppress(FileNotFoundError):
            size += pack.stat().st_size
    found = repository.git.maybe("rev-parse", "HEAD^{commit}", "--symbolic-full-name", "HEAD")
    if not found or size > MOST_HISTORY_BYTES:
        return None
    commit, name = found.split("\n")
    tags = repository.git.line(
        "for-each-ref", "--merged", commit, "--format=%(objectname) %(refname)", "refs/tags"
    )
    shallow = repository.common_dir / "shallow"
    return Head(
        commit,
        "" if name == "HEAD" else name,
        tuple((row.partition(" ")[0], row.partition(" ")[2]) for row in tags.splitlines()),
        shallow.read_bytes() if shallow.exists() else b"",
    )


def single_commit(tree: Tree) -> Head:
    return Head(
        tree.objects.git.using(**_NOBODY).line("commit-tree", "-m", "The repository as it stood", tree.oid)
    )


def packed(head: Head, git: Git, store: Path, cache: Path) -> Path:
    """An object folder with what `head` reaches. It shares the packs of an ancestor's, so a new commit costs little."""
    kind = digest(head.shallow)[:8]
    folder = cache / f"{head.commit}-{kind}-{digest(head.tags)[:8]}"
    with locked(cache / "lock"):
        if not folder.exists():
            known = sorted(cache.glob("*-*-*"), key=lambda path: -path.stat().st_mtime)
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                draft = Path(scratch, "objects")
                (draft / "pack").mkdir(parents=True)
                writer = writing_to(git, draft, store)
                revisions = [head.commit, *(oid for oid, _ in head.tags)]
                for other in known[:_KEPT]:
                    commit, other_kind, _ = other.name.split("-")
                    packs = list(other.glob("pack/*"))
                    is_usable = other_kind == kind and len(packs) < 2 * _MOST_PACKS
                    if (
                        is_usable
                        and not writer.attempt("merge-base", "--is-ancestor", commit, head.commit).returncode
                    ):
                        for pack in packs:
                            os.link(pack, draft / "pack" / pack.name)
                        revisions.append(f"^{commit}")
                        break
                write_pack(writer, draft, revisions, "--revs")
                draft.rename(folder)
            for old in known[_KEPT:]:
                if time.time() - old.stat().st_mtime > _IN_USE_SECONDS:
                    remove(old)
        os.utime(folder)
    return folder


def writing_to(git: Git, objects: Path, store: Path) -> Git:
    """Our store leads on to the user's objects."""
    quoted = str(store).replace("\\", "\\\\").replace('"', '\\"')
    return git.using(GIT_OBJECT_DIRECTORY=objects, GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{quoted}"')


def write_pack(git: Git, objects: Path, names: list[str], *more: str) -> None:
    options = (
        "--quiet",
        "--non-empty",
        "--window=0",
        "--compression=1",
        "--delta-base-offset",
        "--missing=allow-any",
    )
    git.run("pack-objects", *more, *options, f"{objects}/pack/pack", stdin="\n".join([*names, ""]).encode())
