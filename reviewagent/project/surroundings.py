"""What the user's work tree has besides its files, as far as it is safe to give to a copy: folders and git."""

from __future__ import annotations

import itertools
import os
import re
import threading
from pathlib import Path

from reviewagent.frozen import frozen
from reviewagent.git.merge import parents
from reviewagent.git.objects import SUBMODULE, Tree
from reviewagent.git.repository import Repository
from reviewagent.project import history_packs
from reviewagent.project.checkouts import Checkout, Checkouts
from reviewagent.project.history_packs import Head
from reviewagent.sandbox.protocol import Mount

# Within the copy. Tests that make commits of their own need a name, which users have in their home folder.
GIT_SETTINGS = ".git/system"
_SETTINGS = "[user]\nname = reviewagent\nemail = reviewagent@localhost\n[safe]\ndirectory = *\n"
_HISTORY = Path("/run/history")
_OF_TOOLS = re.compile(
    r"__pycache__|node_modules|.*\.(egg|dist)-info|\.\w+_cache|\.(git|hypothesis|[nt]ox|pixi)"
)
_MOST_FOLDERS, _MOST_WITHIN, _LARGEST_STAGED = 500, 50, 2**20


@frozen
class _Facts:
    head: Head
    folders: list[str]


class Surroundings:
    def __init__(
        self,
        repository: Repository,
        base: Tree,
        checkouts: Checkouts,
        ignored: list[str],
        *,
        one_commit: bool,
    ) -> None:
        """With `one_commit`, git shows the base as the only commit, so that no model can look an answer up."""
        self._repository, self._base, self._one_commit = repository, base, one_commit
        self._ignored = set(ignored)
        self._cache = checkouts.folder / "history"
        self._facts: _Facts | None = None
        self._lock = threading.Lock()

    @property
    def facts(self) -> _Facts:
        """A test's result may rest on these."""
        with self._lock:
            if not self._facts:
                head = None if self._one_commit else history_packs.users_head(self._repository)
                folders = _folders_outside_git(self._repository, self._ignored)
                self._facts = _Facts(head or history_packs.single_commit(self._base), folders)
            return self._facts

    def add_to(self, checkout: Checkout, tree: Tree, *, can_mount: bool) -> list[Mount]:
        """For a copy that was just reset to `tree`, and so holds no link of a candidate's making but the tree's."""
        for folder in self.facts.folders:
            if not any(path in tree.entries for path in (*parents(folder), folder)):
                os.makedirs(checkout.files / folder, exist_ok=True)
        store = tree.objects.folder / "objects"
        history = history_packs.packed(self.facts.head, self._repository.git, store, self._cache)
        mount = Mount(history, _HISTORY if can_mount else history)
        self._write_git_folder(checkout.files / ".git", tree)
        (checkout.files / ".git/objects/info/alternates").write_bytes(bytes(mount.target) + b"\n")
        return [mount]

    def _write_git_folder(self, folder: Path, tree: Tree) -> None:
        """`tree` is staged, so that git lists its files as it will once they are committed."""
        head, objects = self.facts.head, tree.objects
        for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags"):
            (folder / name).mkdir(parents=True)
        refs = [*([(head.commit, head.branch)] if head.branch else []), *head.tags]
        config = "[core]\nrepositoryformatversion = 0\n"
        if self._repository.object_format != "sha1":
            config = f"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {self._repository.object_format}\n"
        texts = {
            "HEAD": f"ref: {head.branch}\n" if head.branch else f"{head.commit}\n",
            "packed-refs": "".join(f"{oid} {name}\n" for oid, name in refs),
            "config": config,
            "system": _SETTINGS,
            **({"shallow": head.shallow.decode()} if head.shallow else {}),
        }
        for name, text in texts.items():
            (folder / name).write_bytes(os.fsencode(text))
        objects.git.using(GIT_INDEX_FILE=folder / "index").run("read-tree", tree.oid)
        rows = objects.git.fields("diff-tree", "-r", "-t", "-z", "--no-renames", head.commit, tree.oid)[::2]
        new = [row.split(" ")[3] for row in rows if row.split(" ")[1] not in ("000000", SUBMODULE)]
        if new:
            small = [
                oid for oid, size in zip(new, objects.sizes(new), strict=True) if size <= _LARGEST_STAGED
            ]
            writer = history_packs.writing_to(objects.git, folder / "objects", objects.folder / "objects")
            history_packs.write_pack(writer, folder / "objects", [tree.oid, *small])


def _folders_outside_git(repository: Repository, ignored: set[str]) -> list[str]:
    """Empty folders and ignored ones, without what is in them."""
    untracked = repository.git.fields("ls-files", "-z", "-o", "--exclude-standard", "--directory")
    found = []
    for top in sorted(path for path in {*ignored, *untracked} if path.endswith("/")):
        if any(map(_OF_TOOLS.fullmatch, top.split("/"))):
            continue
        for place, children, files in itertools.islice(os.walk(repository.root / top), _MOST_WITHIN):
            path = Path(place).relative_to(repository.root).as_posix()
            is_environment = "pyvenv.cfg" in files or "conda-meta" in children
            children[:] = [] if is_environment else sorted(c for c in children if not _OF_TOOLS.fullmatch(c))
            if not is_environment and (top in ignored or not (children or files)):
                found.append(path)
    return sorted(found, key=lambda path: path.count("/"))[:_MOST_FOLDERS]
