"""Change parts of a file's text, and keep every other byte."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

from reviewagent.scanning.source import Source, Span
from reviewagent.text import wide_encoding

_LINE_END = re.compile(r"\r\n|\r|\n")


class Edit(NamedTuple):
    span: Span
    text: str


def apply_edits(source: Source, edits: Iterable[Edit]) -> Source | None:
    """The edits must not overlap. None if the file's encoding cannot hold the result."""
    encoding, mark = _saved_form(source)
    try:
        text = source.content[len(mark) :].decode(encoding, "surrogateescape")
        if mark + text.encode(encoding, "surrogateescape") != source.content:
            return None
        starts = [0, *(end.end() for end in _LINE_END.finditer(text))]
        if len(starts) != len(source.lines):
            return None

        def offset(line: int, column: int) -> int:
            return (
                starts[line - 1] + source.characters_before(line, column)
                if line <= len(starts)
                else len(text)
            )

        pieces, done = [], 0
        for span, replacement in sorted(edits, key=lambda edit: edit.span):
            start = offset(*span.start)
            line_end = _LINE_END.search(text, start) or _LINE_END.search(text)
            pieces += [text[done:start], replacement.replace("\n", line_end[0] if line_end else "\n")]
            done = offset(*span.end)
        edited = "".join(itertools.chain(pieces, [text[done:]]))
        return source.with_content(mark + edited.encode(encoding, "surrogateescape"))
    except UnicodeError:
        return None


def _saved_form(source: Source) -> tuple[str, bytes]:
    """The codec and the byte order mark."""
    for mark, encoding in (
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
        (codecs.BOM_UTF32_BE, "utf-32-be"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ):
        if source.content.startswith(mark):
            return encoding, mark
    return wide_encoding(source.content) or source.encoding, b""
