"""Our own git object store. Its trees hold files exactly as they lie on disk, with no filter."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shutil
import sys
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, NamedTuple

from reviewagent.errors import UnavailableError
from reviewagent.frozen import frozen
from reviewagent.git.command import Git, GitError, nul_joined, quoted_lines
from reviewagent.git.repository import Repository
from reviewagent.text import is_readable

FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"
# info/attributes outranks every .gitattributes, so a patch can neither hide its text nor run a filter.
_ATTRIBUTES = "* -text -eol -crlf -filter -ident !working-tree-encoding !diff !merge\n"
LARGE_BYTES = 8 * 2**20
# Also as much of a file as it takes to tell text from data.
_PIECE_BYTES = 2**16
_KEPT_LISTINGS, _KEPT_BLOBS, _KEPT_OUTPUTS = 4, 512, 8
_KEPT_BLOB_BYTES = 2**18


class Entry(NamedTuple):
    mode: str
    oid: str

    @property
    def is_file(self) -> bool:
        return self.mode in (FILE, EXECUTABLE)


@frozen
class Change:
    """One file in two trees. A rename has two paths; an added or deleted file has one side."""

    old_path: str | None
    new_path: str | None
    old: Entry | None
    new: Entry | None

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(path for path in (self.old_path, self.new_path) if path))


class Objects:
    def __init__(self, repository: Repository) -> None:
        self.folder = repository.state_dir / "objects.git"
        self.work_tree = repository.root
        self._hashing = repository.object_format
        if not self.folder.exists():
            self._create(repository)
        self.git = Git(self.folder, {"GIT_DIR": str(self.folder)}, private=True)
        self._listings: dict[str, dict[str, Entry]] = {}
        self._blobs: dict[str, bytes] = {}
        self._differences = lru_cache(_KEPT_OUTPUTS)(partial(self.git.fields, "diff-tree", "-r", "-z"))
        self._listing = threading.Lock()
        self._repository = repository
        # A partial clone lacks the files outside its sparse checkout, until they are fetched.
        self._packs = repository.common_dir / "objects/pack"
        self._is_partial = any(self._packs.glob("*.promisor"))
        self._fetched = 0
        self._presence = os.open(self.folder, os.O_RDONLY)
        weakref.finalize(self, os.close, self._presence)
        self._lock(fcntl.LOCK_SH)

    def _lock(self, operation: int) -> bool:
        try:
            fcntl.flock(self._presence, operation)
        except OSError:
            return False
        return True

    @contextlib.contextmanager
    def alone(self) -> Iterator[bool]:
        """Whether nothing else has this store open. If so, others wait until the block ends."""
        try:
            yield self._lock(fcntl.LOCK_EX | fcntl.LOCK_NB)
        finally:
            self._lock(fcntl.LOCK_SH)

    def _create(self, repository: Repository) -> None:
        repository.state_dir.mkdir(exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=repository.state_dir, prefix="draft-"))
        init = ("init", "--quiet", "--bare", "--template=", f"--object-format={self._hashing}")
        Git(draft, private=True).run(*init)
        # Relative, so that it survives a move of the repository.
        (draft / "objects/info/alternates").write_bytes(
            bytes(repository.common_dir / "objects") if repository.scratch else b"../../../objects\n"
        )
        (draft / "info").mkdir(exist_ok=True)
        (draft / "info/attributes").write_text(_ATTRIBUTES)
        with (draft / "config").open("a") as config:
            config.write("[core]\n\tfilemode = true\n\tlooseCompression = 1\n\tfsync = loose-object\n")
            config.write("\tfsyncMethod = batch\n[gc]\n\tauto = 0\n")
        try:
            draft.rename(self.folder)
        except OSError:
            shutil.rmtree(draft)  # another process was first

    def oid_of(self, data: bytes, kind: str = "blob") -> str:
        total = hashlib.new(self._hashing, f"{kind} {len(data)}\0".encode())
        total.update(data)
        return total.hexdigest()

    @property
    def empty_tree(self) -> str:
        return self.oid_of(b"", "tree")

    def tree(self, oid: str) -> Tree:
        return Tree(self, oid)

    def listing(self, tree: str) -> Mapping[str, Entry]:
        with self._listing:
            if self._is_partial and self._fetched != (latest := self._packs.stat().st_mtime_ns):
                self._listings, self._fetched = {}, latest
            if tree not in self._listings:
                self._listings[tree] = self._without_unfetched(self._list(tree))
            self._listings[tree] = self._listings.pop(tree)  # the last is the most recently used
            if len(self._listings) > _KEPT_LISTINGS:
                del self._listings[next(iter(self._listings))]
            return self._listings[tree]

    def _without_unfetched(self, entries: dict[str, Entry]) -> dict[str, Entry]:
        """They stay in every tree, but are listed in none: the user's own tests do not have them either."""
        outside = self._repository.outside_checkout() if self._is_partial else {}
        missing = self.missing(entries[path].oid for path in outside if path in entries) if outside else ()
        for path in [path for path in outside if path in entries and entries[path].oid in missing]:
            del entries[path]
        return entries

    def missing(self, oids: Iterable[str]) -> set[str]:
        asked = "".join(f"{oid}\n" for oid in oids).encode()
        rows = self.git.line("cat-file", "--batch-check=ok", "--buffer", stdin=asked).splitlines()
        return {row.removesuffix(" missing") for row in rows if row != "ok"}

    def _list(self, tree: str) -> dict[str, Entry]:
        """From the last listing where there is one: trees differ in few files, and can share the rest."""
        if last := next(reversed(self._listings), None):
            with contextlib.suppress(GitError):  # it may have been pruned since
                entries = dict(self._listings[last])
                for change in self.changes(last, tree):
                    entries.pop(change.path, None)
                    entries.update({change.path: change.new} if change.new else {})
                return entries
        listed = (row.partition("\t") for row in self.git.fields("ls-tree", "-r", "-z", tree))
        return {path: Entry(sys.intern(meta[:6]), meta.rpartition(" ")[2]) for meta, _, path in listed}

    def read(self, oid: str) -> bytes:
        return self.git.run("cat-file", "blob", oid)

    def in_pieces(self, oids: Iterable[str]) -> Generator[tuple[int, Iterator[bytes]]]:
        """Each blob's size and pieces. Those that are not read before the next blob are skipped."""
        if not (wanted := list(oids)):
            return
        asked = "\n".join([*wanted, ""]).encode()
        with self.git.stream("cat-file", "--batch", "--buffer", stdin=asked) as pipe:
            for oid in wanted:
                if not (size := pipe.readline().rpartition(b" ")[2].strip()).isdigit():
                    raise _missing(oid)
                yield int(size), (pieces := _pieces(pipe, int(size), oid))
                deque(pieces, maxlen=0)
                pipe.read(1)

    def read_many(self, oids: Iterable[str]) -> Iterator[bytes]:
        return (b"".join(pieces) for _, pieces in self.in_pieces(oids))

    def starts(self, oids: Iterable[str]) -> Iterator[bytes]:
        return (next(pieces, b"") for _, pieces in self.in_pieces(oids))

    def for_checks(self, oids: Sequence[str]) -> Iterator[bytes]:
        """Large data that is not text is cut to its start and its id, since no check can read it."""
        # Checks read the same few files again and again.
        known = [self._blobs.get(oid) for oid in oids]
        blobs = self.in_pieces([oid for oid, content in zip(oids, known, strict=True) if content is None])
        with contextlib.closing(blobs):
            for oid, content in zip(oids, known, strict=True):
                if content is None:
                    size, pieces = next(blobs)
                    start = next(pieces, b"")
                    rest = pieces if size <= LARGE_BYTES or is_readable(start) else [oid.encode()]
                    content = b"".join([start, *rest])
                    if len(self._blobs) >= _KEPT_BLOBS:
                        self._blobs.clear()
                    if len(oids) == 1 or size <= _KEPT_BLOB_BYTES:
                        self._blobs[oid] = content
                yield content

    def write(self, data: bytes) -> str:
        return self.git.line("hash-object", "-w", "--no-filters", "--stdin", stdin=data)

    def write_many(self, contents: Sequence[bytes]) -> list[str]:
        with tempfile.TemporaryDirectory(prefix="reviewagent-") as scratch:
            files = [Path(scratch, str(number)) for number in range(len(contents))]
            for file, content in zip(files, contents, strict=True):
                file.write_bytes(content)
            command = ("hash-object", "-w", "--no-filters", "--stdin-paths")
            return self.git.line(*command, stdin=quoted_lines(files)).split()

    def has_all(self, oids: Iterable[str]) -> bool:
        return not self.missing(oids)

    def sizes(self, oids: Iterable[str]) -> list[int]:
        asked = "".join(f"{oid}\n" for oid in oids).encode()
        rows = self.git.run("cat-file", "--batch-check=%(objectsize)", "--buffer", stdin=asked).splitlines()
        return [int(row) if row.isdigit() else 0 for row in rows]

    @contextlib.contextmanager
    def index(self, tree: str) -> Iterator[Git]:
        """A throwaway index that holds `tree`."""
        with tempfile.TemporaryDirectory(prefix="reviewagent-") as scratch:
            git = self.git.using(GIT_INDEX_FILE=Path(scratch, "index"))
            git.run("read-tree", tree)
            yield git

    def edited(self, tree: str, edits: Mapping[str, Entry | None]) -> str:
        """`tree` with the given paths set or, for None, removed."""
        if not edits:
            return tree
        with self.index(tree) as git:
            self.stage(git, edits)
            return git.line("write-tree", "--missing-ok")

    def stage(self, git: Git, edits: Mapping[str, Entry | None]) -> None:
        git.run("update-index", "--replace", "-z", "--index-info", stdin=self.index_rows(edits))

    def index_rows(self, edits: Mapping[str, Entry | None]) -> bytes:
        gone = Entry("0", "0" * len(self.empty_tree))
        removals_first = sorted(edits.items(), key=lambda edit: edit[1] is not None)
        rows = (f"{' '.join(entry or gone)}\t{path}" for path, entry in removals_first)
        return nul_joined(rows)

    def with_contents(self, tree: str, contents: Mapping[str, bytes]) -> str:
        entries = self.listing(tree)
        modes = {path: entries[path].mode if path in entries else FILE for path in contents}
        return self.edited(
            tree, {path: Entry(modes[path], self.write(data)) for path, data in contents.items()}
        )

    def changes(self, base: str, result: str, *, renames: bool = False) -> list[Change]:
        fields = iter(self._differences("-M" if renames else "--no-renames", base, result))
        return [_change(meta, fields) for meta in fields]

    def changes_of_pairs(self, pairs: Iterable[tuple[str, str]]) -> list[tuple[tuple[str, str], Change]]:
        """With renames, for any number of pairs of trees in one process."""
        asked = "".join(f"{base} {result}\n" for base, result in pairs).encode()
        fields = iter(self.git.fields("diff-tree", "--stdin", "-r", "-z", "-M", stdin=asked))
        found, pair = [], ("", "")
        for field in fields:
            *headings, meta = field.split("\n")
            pair = headings[-1].partition(" ")[::2] if headings else pair
            found.append((pair, _change(meta, fields)))
        return found

    def keep(self, *trees: str) -> None:
        """Copy these trees' objects out of the user's repository, where `git gc` may drop them."""
        kept = self.folder / "kept"
        kept.mkdir(exist_ok=True)
        wanted = [tree for tree in trees if not (kept / tree).exists()]
        for tree in set(trees).difference(wanted):
            (kept / tree).touch()  # so that pruning sees it is in use again
        if not wanted:
            return
        recent = sorted(os.scandir(kept), key=lambda marker: marker.stat().st_mtime)[-2:]
        revisions = "\n".join([*wanted, *(f"^{marker.name}" for marker in recent), ""])
        options = ("--revs", "--quiet", "--non-empty", "--window=0", "--compression=1", "--missing=allow-any")
        packs = self.folder.glob("objects/pack/pack-*.pack")
        have = (f"--keep-pack={pack.name}" for pack in packs if _is_large(pack))
        pack = self.git.line("pack-objects", *options, *have, "objects/pack/pack", stdin=revisions.encode())
        if pack and _is_large(self.folder / f"objects/pack/pack-{pack}.pack", 2**18):
            self._drop_loose_copies(pack)
        for tree in wanted:
            (kept / tree).touch()

    def _drop_loose_copies(self, pack: str) -> None:
        """Not `git prune-packed`, which also trusts the user's packs, and their `git gc` may drop those."""
        index = (self.folder / f"objects/pack/pack-{pack}.idx").read_bytes()
        for row in self.git.line("show-index", f"--object-format={self._hashing}", stdin=index).splitlines():
            oid = row.split()[1]
            (self.folder / "objects" / oid[:2] / oid[2:]).unlink(missing_ok=True)


def _missing(oid: str) -> UnavailableError:
    return UnavailableError(
        "missing-object", f"Git object {oid} is missing or damaged. `git fsck` says more."
    )


def _pieces(pipe: IO[bytes], size: int, oid: str) -> Iterator[bytes]:
    for left in range(size, 0, -_PIECE_BYTES):
        if len(piece := pipe.read(min(left, _PIECE_BYTES))) < min(left, _PIECE_BYTES):
            raise _missing(oid)
        yield piece


def _change(meta: str, fields: Iterator[str]) -> Change:
    old_mode, new_mode, old_oid, new_oid, status = meta[1:].split(" ")
    old_path = next(fields)
    new_path = next(fields) if status[0] == "R" else old_path
    old = None if status == "A" else Entry(old_mode, old_oid)
    new = None if status == "D" else Entry(new_mode, new_oid)
    return Change(old_path if old else None, new_path if new else None, old, new)


def _is_large(pack: Path, size: int = LARGE_BYTES) -> bool:
    try:
        return pack.stat().st_size > size
    except FileNotFoundError:
        return False  # pruned just now


@frozen
class Tree:
    objects: Objects
    oid: str

    @property
    def entries(self) -> Mapping[str, Entry]:
        return self.objects.listing(self.oid)

    def read(self, path: str | None) -> bytes | None:
        """A regular file's bytes, as `for_checks` gives them; None for anything else."""
        entry = self.entries.get(path or "")
        return b"".join(self.objects.for_checks([entry.oid])) if entry and entry.is_file else None

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        entries = self.entries
        files = [path for path in paths if path in entries and entries[path].is_file]
        contents = self.objects.for_checks([entries[path].oid for path in files])
        return dict(zip(files, contents, strict=True))

    def files_matching(self, options: Iterable[str], pathspecs: Iterable[str] = ()) -> list[str]:
        """The files in which `git grep` finds something, given those options."""
        found = self.objects.git.attempt("grep", "-z", "-l", *options, self.oid, "--", *pathspecs).stdout
        return [row.partition(":")[2] for row in found.decode(errors="surrogateescape").split("\0") if row]
