"""The diff that a person sees. It comes from the two trees, never from the text handed in."""

from __future__ import annotations

import io
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from reviewagent.errors import RefusedError
from reviewagent.frozen import frozen
from reviewagent.git.lines import split_lines
from reviewagent.git.objects import EXECUTABLE, SUBMODULE, SYMLINK, Change, Entry, Objects
from reviewagent.text import decode, is_readable

if TYPE_CHECKING:
    from unidiff import patch

_FILE_HEADER = re.compile(rb"^(?=diff --git )", re.MULTILINE)
_PAIR_HEADER = re.compile(rb"^[0-9a-f]{40,64} [0-9a-f]{40,64}\n", re.MULTILINE)
_MOST_SHOWN_BINARY_BYTES = 2**20
# Shown as text whatever they hold.
_CODE_NAME = re.compile(r"\.(py[iw]?|pth|sh|ps1|sql|js|ts|toml|cfg|ini|ya?ml)\Z", re.IGNORECASE)


class Line(NamedTuple):
    # " ", "+", "-", or "\\" for the note that the line before it has no newline.
    sign: str
    old_number: int | None
    new_number: int | None
    # Without its LF. Bytes that are not UTF-8 are kept as surrogates; show it through `text.visible`.
    text: str


class Hunk:
    def __init__(self, parsed: patch.Hunk) -> None:
        self._parsed = parsed
        sides = ((parsed.source_start, parsed.source_length), (parsed.target_start, parsed.target_length))
        old, new = (f"{start},{length}".removesuffix(",1") for start, length in sides)
        self.header = f"@@ -{old} +{new} @@ {parsed.section_header}".removesuffix(" ")
        # The lines of each side that come before the hunk.
        self.old_offset, self.new_offset = (start - bool(length) for start, length in sides)
        # Each row is a sign and the line's text, as in a unified diff.
        self.rows = tuple(str(line)[:-1] for line in parsed)

    def lines(self) -> Iterator[Line]:
        return (Line(x.line_type, x.source_line_no, x.target_line_no, x.value[:-1]) for x in self._parsed)

    def count(self, signs: str) -> int:
        return sum(row[0] in signs for row in self.rows)


@frozen
class FileDiff:
    change: Change
    # The hunks as git printed them.
    text: bytes
    # Git takes it for binary. It still has hunks if a person could read it.
    binary: bool = False
    # It is UTF-16 or UTF-32, and the hunks are of its text.
    decoded: bool = False

    @cached_property
    def hunks(self) -> tuple[Hunk, ...]:
        from unidiff.patch import PatchSet

        # Under a fixed header, since unidiff misreads unusual names; and only LF ends a line.
        text = io.StringIO(f"--- a/f\n+++ b/f\n{self.text.decode(errors='surrogateescape')}", newline="\n")
        return tuple(map(Hunk, PatchSet(text)[0]))

    @property
    def path(self) -> str:
        return self.change.path

    @property
    def added(self) -> int:
        return self.text.count(b"\n+")

    @property
    def removed(self) -> int:
        return self.text.count(b"\n-")

    @property
    def added_lines(self) -> dict[int, str]:
        lines = (line for hunk in self.hunks for line in hunk.lines())
        return {line.new_number: line.text for line in lines if line.sign == "+" and line.new_number}

    @property
    def notes(self) -> list[str]:
        """Whatever changes besides the lines, in words."""
        old, new, notes = self.change.old, self.change.new, []
        if not old or not new:
            notes.append(f"{'new' if new else 'deleted'} {_kind(old or new)}")
        elif old.mode != new.mode:
            notes.append(f"{_kind(old)} becomes {_kind(new)}")
        elif not new.is_file:
            notes.append(_kind(new))
        if len(self.change.paths) == 2:
            notes.append(f"renamed from {self.change.old_path}")
        if self.binary:
            notes.append("UTF-16 or UTF-32" if self.decoded else "holds NUL bytes" if self.text else "binary")
        rows = [row for hunk in self.hunks for row in hunk.rows]
        # A last line with no newline has no ending to compare.
        rows = [row for row, following in pairwise([*rows, " "]) if following[0] != "\\"]
        before, after = ({row.endswith("\r") for row in rows if row[0] in signs} for signs in ("- ", "+"))
        if before and after - before:
            notes.append(f"line endings change to {'CRLF' if True in after - before else 'LF'}")
        return notes


def _kind(entry: Entry | None) -> str:
    kinds = {EXECUTABLE: "executable file", SYMLINK: "symlink", SUBMODULE: "submodule"}
    return kinds.get(entry.mode if entry else "", "file")


def patch_text(objects: Objects, base: str, result: str) -> bytes:
    """The change as a patch that `git apply` takes."""
    return objects.git.run("diff-tree", "-r", "-M", "--patch", "--binary", base, result)


def shown_patch(objects: Objects, base: str, result: str) -> bytes:
    """The patch for reading: text that git takes for binary is given as lines, and large data is left out."""
    diffs = file_diffs(objects, base, result)
    data = (entry.oid for diff in diffs if diff.binary for entry in _files(diff.change))
    is_small = not any(diff.binary for diff in diffs) or sum(objects.sizes(data)) <= _MOST_SHOWN_BINARY_BYTES
    text = objects.git.run("diff-tree", "-r", "-M", "--patch", *["--binary"] * is_small, base, result)
    shown = []
    for diff, sections in zip(diffs, _sections(text, (diff.change for diff in diffs)), strict=True):
        if diff.binary and diff.text:
            sections = [re.split(rb"(?m)^(?:GIT binary patch|Binary files |--- )", sections[0])[0], diff.text]
        shown += sections
    return b"".join(shown)


def file_diffs(objects: Objects, base: str, result: str, context: int = 3) -> list[FileDiff]:
    text = objects.git.run("diff-tree", "-r", "-M", "--patch", f"--unified={context}", base, result)
    diffs = _as_git_sees(objects.changes(base, result, renames=True), text)
    oids = {entry.oid for diff in diffs if diff.binary for entry in _files(diff.change)}
    readable = {
        oid
        for oid, start in zip(oids, objects.starts(oids), strict=True)
        if start.startswith(b"#!") or (start and is_readable(start))
    }
    # A NUL byte must not hide text from the reviewer.
    return [
        _as_text(objects, diff.change, context)
        if diff.binary
        and (_CODE_NAME.search(diff.path) or any(e.oid in readable for e in _files(diff.change)))
        else diff
        for diff in diffs
    ]


def diffs_of_pairs(
    objects: Objects, pairs: Collection[tuple[str, str]], context: int
) -> dict[tuple[str, str], list[FileDiff]]:
    """Two processes, however many pairs of trees. What git takes for binary has no hunks here."""
    found: dict[tuple[str, str], list[FileDiff]] = {pair: [] for pair in pairs}
    asked = "".join(f"{base} {result}\n" for base, result in found).encode()
    text = objects.git.run("diff-tree", "--stdin", "-r", "-M", "--patch", f"--unified={context}", stdin=asked)
    changes = objects.changes_of_pairs(found)
    diffs = _as_git_sees([change for _, change in changes], _PAIR_HEADER.sub(b"", text))
    for (pair, _), diff in zip(changes, diffs, strict=True):
        found[pair].append(diff)
    return found


def _sections(text: bytes, changes: Iterable[Change]) -> Iterator[list[bytes]]:
    sections = iter(_FILE_HEADER.split(text)[1:])
    for change in changes:
        # Git prints a change of type as a deletion and an addition.
        changes_type = change.old and change.new and change.old.mode[:2] != change.new.mode[:2]
        yield [next(sections) for _ in range(2 if changes_type else 1)]


def _as_git_sees(changes: list[Change], text: bytes) -> list[FileDiff]:
    return [
        FileDiff(change, b"".join(map(_hunk_text, parts)), any(b"\nBinary files " in part for part in parts))
        for change, parts in zip(changes, _sections(text, changes), strict=True)
    ]


def _files(change: Change) -> list[Entry]:
    return [entry for entry in (change.old, change.new) if entry and entry.is_file]


def _as_text(objects: Objects, change: Change, context: int) -> FileDiff:
    sides, decoded = [], False
    for entry in (change.old, change.new):
        content = objects.read(entry.oid) if entry and entry.mode != SUBMODULE else b""
        # Python never reads UTF-16, so what it would run is the bytes.
        if not change.path.endswith(".py") and decode(content[:4]).encoding.startswith(("utf-16", "utf-32")):
            content, decoded = decode(content).text.encode(), True
        sides.append(objects.write(content))
    text = objects.git.run("diff", "--text", f"--unified={context}", *sides)
    return FileDiff(change, _hunk_text(text), True, decoded)


def _hunk_text(section: bytes) -> bytes:
    start = section.find(b"\n@@")
    return section[start + 1 :] if start >= 0 else b""


def with_hunks(
    objects: Objects, base: str, diffs: list[FileDiff], chosen: Collection[tuple[str, int]]
) -> str:
    """`base` with only the chosen (path, hunk index) pairs. A file with no hunks counts as hunk 0."""
    edits: dict[str, Entry | None] = {}
    for diff in diffs:
        change = diff.change
        taken = [hunk for index, hunk in enumerate(diff.hunks) if (diff.path, index) in chosen]
        if not taken and (diff.hunks or (diff.path, 0) not in chosen):
            continue
        entry = change.new
        if len(taken) < len(diff.hunks):
            if diff.decoded or not (change.old and entry and change.old.is_file and entry.is_file):
                raise RefusedError("hunks-depend", f"The change to {diff.path} can only be kept whole.")
            old, new = (split_lines(objects.read(side.oid)) for side in (change.old, entry))
            for hunk in reversed(taken):
                lines = new[hunk.new_offset : hunk.new_offset + hunk.count("+ ")]
                old[hunk.old_offset : hunk.old_offset + hunk.count("- ")] = lines
            entry = Entry(entry.mode, objects.write(b"".join(old)))
        if change.old_path:
            edits.setdefault(change.old_path, None)
        if change.new_path:
            edits[change.new_path] = entry
    result = objects.edited(base, edits)
    # A name cannot be both a file and a folder, and git settles that by dropping one.
    if lost := sorted(objects.listing(base).keys() - objects.listing(result).keys() - edits.keys()):
        message = (
            f"What you kept takes the place of {', '.join(lost[:5])}, and so depends on its removal. "
            "Keep that too, or leave both out."
        )
        raise RefusedError("hunks-depend", message)
    return result
