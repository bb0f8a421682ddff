"""The user's repository, and where its parts lie."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from reviewagent.errors import InputError
from reviewagent.frozen import frozen
from reviewagent.git.command import Git, GitError


@frozen
class Repository:
    root: Path
    git_dir: Path
    common_dir: Path
    object_format: str
    # Takes the place of our store, for a command that must write nothing in the repository.
    scratch: Path | None = None

    @classmethod
    def discover(cls, folder: Path) -> Repository:
        if not folder.is_dir():
            raise InputError("not-a-repository", f"{folder} is not a folder.")
        asked = ("--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format")
        try:
            root, git_dir, common, hashing = Git(folder).line("rev-parse", *asked).split("\n")
        except GitError as error:
            if "not a git repository" in error.stderr or "work tree" in error.stderr:
                message = f"{folder} is not in a git work tree. Change to your project, or run `git init`."
                raise InputError("not-a-repository", message) from None
            raise
        return cls(Path(root).resolve(), (folder / git_dir).resolve(), (folder / common).resolve(), hashing)

    @property
    def git(self) -> Git:
        return Git(self.root)

    @property
    def state_dir(self) -> Path:
        return self.scratch or self.common_dir / "reviewagent"

    @property
    def journal(self) -> Path:
        """Exists only while a write is under way, or after one was cut short."""
        return self.state_dir / "journal.json"

    @property
    def commit_journal(self) -> Path:
        """The same for a commit. Each work tree has its own, as it has its own HEAD."""
        return self.state_dir / f"commit-{self.git_dir.name if self.git_dir != self.common_dir else ''}.json"

    @property
    def main_root(self) -> Path:
        """The main work tree, which differs from `root` in a linked one."""
        return self.common_dir.parent if self.common_dir.name == ".git" else self.root

    def person(self) -> str:
        import getpass

        identity = self.git.maybe("var", "GIT_COMMITTER_IDENT")
        return identity.rsplit(" ", 2)[0] if identity else getpass.getuser()

    def tree_of(self, revision: str) -> str | None:
        return self.git.maybe("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{tree}}")

    def staged_tree(self, objects: Path, index: Path | None = None) -> str:
        """Write the index as a tree into `objects`, leaving the index itself as it is."""
        with tempfile.TemporaryDirectory(prefix="reviewagent-") as scratch:
            copy, original = Path(scratch, "index"), index or self.git_dir / "index"
            if original.exists():
                shutil.copy2(original, copy)
            git = self.git.using(GIT_INDEX_FILE=copy, GIT_OBJECT_DIRECTORY=objects)
            if unmerged := git.fields("ls-files", "-z", "--unmerged"):
                raise unresolved_conflict(unmerged[0].split("\t", 1)[1])
            return git.line("-c", "core.splitIndex=false", "write-tree")

    def submodule_commit(self, path: str) -> str | None:
        """What is checked out there, which may not be what the index records."""
        folder = self.root / path
        return Git(folder).maybe("rev-parse", "--verify", "HEAD") if (folder / ".git").exists() else None

    def outside_checkout(self) -> dict[str, str]:
        """The blob of each file that a sparse checkout leaves out."""
        rows = (row.partition("\t") for row in self.git.fields("ls-files", "-z", "-ts") if row[0] == "S")
        return {path: meta.split(" ")[2] for meta, _, path in rows if not os.path.lexists(self.root / path)}

    def merged_trees(self) -> list[str]:
        """The trees that are being merged into HEAD. Before a clean merge, git names them only in variables."""
        commits = [name.removeprefix("GITHEAD_") for name in os.environ if name.startswith("GITHEAD_")]
        with contextlib.suppress(FileNotFoundError):
            commits += (self.git_dir / "MERGE_HEAD").read_text().split()
        return [tree for commit in dict.fromkeys(commits) if (tree := self.tree_of(commit))]

    def ignored(self) -> list[str]:
        """Ignored files, and folders that are ignored whole (these end in a slash)."""
        return self.git.fields("ls-files", "-z", "-oi", "--exclude-standard", "--directory")


def unresolved_conflict(path: str) -> InputError:
    message = f"{path} has an unresolved merge conflict. Resolve it and `git add` it, or abort the merge."
    return InputError("unresolved-conflict", message)
