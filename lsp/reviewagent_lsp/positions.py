"""Lines and columns as the protocol counts them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from lsprotocol import types

from reviewagent.finding import Finding

# Not str.splitlines, which also breaks at form feeds and U+2028.
_LINE_END = re.compile(r"\r\n|\r|\n")


def split_lines(text: str) -> list[str]:
    return _LINE_END.split(text)


def width(text: str, encoding: str) -> int:
    if encoding == types.PositionEncodingKind.Utf32:
        return len(text)
    if encoding == types.PositionEncodingKind.Utf8:
        return len(text.encode(errors="surrogatepass"))
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def position(lines: Sequence[str], line: int, column: int | None, encoding: str) -> types.Position:
    """`line` and `column` count from 0, the column in code points. None is the end of the line."""
    line = min(line, len(lines) - 1)
    text = lines[line]
    if column is not None and line == 0 and text.startswith("\ufeff"):
        column += 1  # the scanners do not count a BOM
    return types.Position(line, width(text[:column], encoding))


def whole_line(lines: Sequence[str], line: int, encoding: str) -> types.Range:
    return types.Range(types.Position(line, 0), position(lines, line, None, encoding))


def range_of(finding: Finding, lines: Sequence[str], encoding: str) -> types.Range:
    first = (finding.line or 1) - 1
    last = finding.end_line - 1 if finding.end_line else first
    return types.Range(
        position(lines, first, (finding.column or 1) - 1, encoding),
        position(lines, last, finding.end_column - 1 if finding.end_column else None, encoding),
    )


def selected_lines(selection: types.Range) -> range:
    """A selection that ends at the start of a line does not take that line."""
    start, end = selection.start, selection.end
    return range(start.line, end.line + (end.character > 0 or end.line == start.line))
