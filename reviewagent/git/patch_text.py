"""Bring a patch, however it was saved or pasted, into the form that `git apply` reads."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass, field

from reviewagent.errors import InputError
from reviewagent.text import wide_encoding

_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
_COLOURED_HEADER = re.compile(rb"^\x1b\[[0-9;]*m(diff |--- |@@ )", re.MULTILINE)
_FENCE = re.compile(rb"^( *)(`{3,}|~{3,})[^\n`]*\n(.*?)^\1\2[`~]*[ \t\r]*$", re.MULTILINE | re.DOTALL)
_START = re.compile(rb"^ *(diff --git |--- .*\n *\+\+\+ )", re.MULTILINE)
_MAIL = re.compile(rb"^From [0-9a-f]{40,64} ")
_HUNK = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_GIT_HEADERS = (
    *(b"old mode", b"new mode", b"deleted file", b"new file", b"copy ", b"rename ", b"similarity"),
    *(b"dissimilarity", b"index ", b"--- ", b"+++ "),
)


@dataclass
class PatchHunk:
    old_start: int
    new_start: int
    rows: list[bytes]
    # The header promised more lines than came, and the text ended there.
    cut_off: bool = False

    def text(self) -> bytes:
        old, new = (sum(row[:1] in signs for row in self.rows) for signs in (b"- ", b"+ "))
        header = b"@@ -%d,%d +%d,%d @@" % (self.old_start, old, self.new_start, new)
        return b"\n".join([header, *self.rows, b""])


@dataclass
class FilePatch:
    header: list[bytes]
    hunks: list[PatchHunk] = field(default_factory=list)

    def text(self) -> bytes:
        return b"\n".join([*self.header, b""]) + b"".join(hunk.text() for hunk in self.hunks)

    def name(self, marker: bytes) -> bytes | None:
        """The name on the `---` or `+++` line, prefix and quotes included."""
        line = next((line for line in self.header if line.startswith(marker)), None)
        return None if line is None else line[4:].split(b"\t")[0]


def malformed(reason: str) -> InputError:
    return InputError("malformed-patch", f"{reason} Make the patch with `git diff` or `diff -u`.")


def read_patch(data: bytes) -> list[list[FilePatch]]:
    """The patch's files, with one list for each commit of a series."""
    if encoding := wide_encoding(data):
        data = data.decode(encoding, errors="replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    if not data.strip():
        raise InputError("empty-patch", "The patch is empty. Check the command or the file that made it.")
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    if _COLOURED_HEADER.search(data):
        data = _COLOUR.sub(b"", data)
    # Git ends its own lines with LF, so CRLF there means that the whole file was converted.
    if re.search(rb"^ *(diff --git |\+\+\+ ).*\r\n", data, re.MULTILINE):
        data = data.replace(b"\r\n", b"\n")
    series = [files for files in _split(_unfenced(data).removesuffix(b"\n").split(b"\n")) if files]
    if not series:
        raise malformed("This is not a patch: it has no `--- old` and `+++ new` lines.")
    return series


def _unfenced(data: bytes) -> bytes:
    start = _START.search(data)
    blocks = [block for block in _FENCE.finditer(data) if _START.search(block[3])]
    if not start or not blocks or blocks[0].start() > start.start():
        return data
    return b"".join(re.sub(rb"(?m)^" + block[1], b"", block[3]) for block in blocks)


def _starts_file(lines: list[bytes], at: int) -> bool:
    if lines[at].startswith(b"diff --git "):
        return True
    following = [*lines[at + 1 : at + 3], b"", b""]
    return (
        lines[at].startswith(b"--- ") and following[0].startswith(b"+++ ") and following[1].startswith(b"@@")
    )


def _split(lines: list[bytes]) -> list[list[FilePatch]]:
    series: list[list[FilePatch]] = [[]]
    at = 0
    while at < len(lines):
        line = lines[at]
        if _starts_file(lines, at):
            file, at = _read_file(lines, at)
            series[-1].append(file)
            continue
        if _MAIL.match(line) or re.match(rb"commit [0-9a-f]{40}", line):
            series.append([])
        elif line.startswith((b"diff --cc ", b"diff --combined ")):
            raise malformed("This is the combined diff of a merge, which cannot be applied.")
        elif _HUNK.match(line):
            raise malformed(f"The hunk at line {at + 1} follows text that is not part of a patch.")
        elif re.match(rb"Binary files .* differ$|Only in .*: ", line):
            raise malformed(f"Line {at + 1} names a file whose content is missing (use `--binary` or `-N`).")
        at += 1
    return series


def _read_file(lines: list[bytes], at: int) -> tuple[FilePatch, int]:
    file = FilePatch([lines[at]])
    at += 1
    while at < len(lines) and lines[at].startswith(_GIT_HEADERS) and file.name(b"+++ ") is None:
        file.header.append(lines[at])
        at += 1
    if at < len(lines) and lines[at] == b"GIT binary patch":
        while at < len(lines) and re.fullmatch(
            rb"GIT binary patch|(literal|delta) \d+|[A-Za-z]\S+|", lines[at]
        ):
            file.header.append(lines[at])
            at += 1
        file.header.append(b"")
    file.header = [re.sub(rb"^(--- |\+\+\+ )\./", rb"\1", line) for line in file.header]
    while at < len(lines) and lines[at].startswith(b"@@"):
        hunk, at = _read_hunk(lines, at)
        file.hunks.append(hunk)
    if file.name(b"--- ") is not None and not file.hunks:
        raise malformed(f"The patch is cut off: no hunk follows line {at}.")
    return file, at


def _read_hunk(lines: list[bytes], at: int) -> tuple[PatchHunk, int]:
    """Read to where the hunk's lines end, since models and people get the header's counts wrong."""
    match = _HUNK.match(lines[at])
    if not match:
        raise malformed(f"The hunk header at line {at + 1} has no line numbers.")
    old_left, new_left = (int(match[group] or 1) for group in (2, 4))
    rows: list[bytes] = []
    promised = None
    start = at = at + 1
    while at < len(lines) and lines[at][:1] in b" +-\\" and not _starts_file(lines, at):
        row = lines[at] or b" "  # editors strip the space from an empty context line
        if promised is not None and lines[at].rstrip() == b"--":
            break  # a mail's signature
        old_left -= row[:1] in b"- "
        new_left -= row[:1] in b"+ "
        rows.append(row)
        at += 1
        if old_left == new_left == 0:
            promised = len(rows)
    # Complete, then an empty line: what follows is prose, even if it is a list with dashes.
    ends_there = promised is not None and lines[start + promised : start + promised + 1] == [b""]
    if ends_there and not any(row[:1] == b"+" for row in rows[promised:]):
        del rows[promised:]
    while len(rows) > (promised or 0) and not lines[start + len(rows) - 1]:
        rows.pop()
    if not any(row[:1] in b"+-" for row in rows):
        raise malformed(f"The hunk at line {start} changes nothing; the patch may be cut off.")
    cut_off = at == len(lines) and promised is None and new_left > 0 and old_left >= 0
    return PatchHunk(int(match[1]), int(match[3]), rows, cut_off), at
