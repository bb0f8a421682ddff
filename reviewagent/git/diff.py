"""The diff that a person sees. It comes from the two trees, never from the text handed in."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from reviewagent.git.lines import split_lines
from reviewagent.git.objects import EXECUTABLE, SUBMODULE, SYMLINK, Change, Entry, Objects

_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)")
_FILE_HEADER = re.compile(rb"^diff --git .*\n", re.MULTILINE)
_CODE_SUFFIXES = (
    ".py",
    ".pyi",
    ".pyw",
    ".pth",
    ".sh",
    ".js",
    ".ts",
    ".toml",
    ".cfg",
    ".ini",
    ".yml",
    ".yaml",
)


class Line(NamedTuple):
    # "\\" is the note that the line before it has no newline.
    sign: Literal[" ", "+", "-", "\\"]
    old_number: int | None
    new_number: int | None
    # Without its LF. Bytes that are not UTF-8 are kept as surrogates; show it through `text.visible`.
    text: str


@dataclass(frozen=True)
class Hunk:
    header: str
    # The lines of each side that come before the hunk.
    old_offset: int
    new_offset: int
    # Each row is a sign and the line's text, as in a unified diff.
    rows: tuple[str, ...]

    def lines(self) -> Iterator[Line]:
        old, new = self.old_offset, self.new_offset
        for row in self.rows:
            if row[0] == "+":
                yield Line("+", None, new := new + 1, row[1:])
            elif row[0] == "-":
                yield Line("-", old := old + 1, None, row[1:])
            elif row[0] == " ":
                yield Line(" ", old := old + 1, new := new + 1, row[1:])
            else:
                yield Line("\\", None, None, row[1:])

    def count(self, signs: str) -> int:
        return sum(row[0] in signs for row in self.rows)


@dataclass(frozen=True)
class FileDiff:
    change: Change
    hunks: tuple[Hunk, ...]
    binary: bool = False

    @property
    def path(self) -> str:
        return self.change.path

    @property
    def added(self) -> int:
        return sum(hunk.count("+") for hunk in self.hunks)

    @property
    def removed(self) -> int:
        return sum(hunk.count("-") for hunk in self.hunks)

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
            notes.append("binary")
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


def file_diffs(objects: Objects, base: str, result: str, context: int = 3) -> list[FileDiff]:
    text = objects.git.run("diff-tree", "-r", "-M", "--patch", f"--unified={context}", base, result)
    sections = iter(_FILE_HEADER.split(text)[1:])
    diffs = []
    for change in objects.changes(base, result, renames=True):
        body = next(sections)
        hunks = _hunks(body)
        # Git prints a change of type as a deletion and an addition.
        if change.old and change.new and change.old.mode[:2] != change.new.mode[:2]:
            hunks += _hunks(next(sections))
        binary = not hunks and b"\nBinary files " in body
        if binary and _is_code(objects, change):
            # One NUL byte must not hide code from the reviewer.
            sides = [entry.oid if entry else objects.write(b"") for entry in (change.old, change.new)]
            hunks = _hunks(objects.git.run("diff", "--text", f"--unified={context}", *sides))
        diffs.append(FileDiff(change, hunks, binary))
    return diffs


def _is_code(objects: Objects, change: Change) -> bool:
    if change.path.lower().endswith(_CODE_SUFFIXES):
        return True
    return bool(change.new and change.new.is_file and objects.read(change.new.oid).startswith(b"#!"))


def _hunks(section: bytes) -> tuple[Hunk, ...]:
    hunks = []
    for block in section.decode(errors="surrogateescape").removesuffix("\n").split("\n@@")[1:]:
        header, *rows = f"@@{block}".split("\n")
        match = _HUNK_HEADER.match(header)
        assert match
        old, new = (int(match[group]) - (match[group + 1] != "0") for group in (1, 3))
        hunks.append(Hunk(header, old, new, tuple(rows)))
    return tuple(hunks)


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
        if len(taken) < len(diff.hunks) and change.old and entry and change.old.is_file and entry.is_file:
            old, new = (split_lines(objects.read(side.oid)) for side in (change.old, entry))
            for hunk in reversed(taken):
                lines = new[hunk.new_offset : hunk.new_offset + hunk.count("+ ")]
                old[hunk.old_offset : hunk.old_offset + hunk.count("- ")] = lines
            entry = Entry(entry.mode, objects.write(b"".join(old)))
        if change.old_path:
            edits.setdefault(change.old_path, None)
        if change.new_path:
            edits[change.new_path] = entry
    return objects.edited(base, edits)
