"""Decode a file so that, once edited, it can be saved the way it was."""

from __future__ import annotations

import codecs
import contextlib
import re
from dataclasses import dataclass

from reviewagent.agent.tools.results import ToolError
from reviewagent.text import wide_encoding

# UTF-32 comes first because its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_DECLARATION = re.compile(r"(?:[^\n]*\n)??[ \t\f]*#[^\n]*?coding[:=][ \t]*([-\w.]+)")
_HEAD = 8000


@dataclass(frozen=True)
class TextFile:
    # With the file's own line endings.
    text: str
    encoding: str = "utf-8"
    mark: bytes = b""

    def encode(self, text: str) -> bytes:
        """The bytes of this file with `text` as its content."""
        encoding = self.encoding
        if not self.mark and _declared(text) != _declared(self.text):
            encoding = _declared(text) or "utf-8"  # the file must stay what it says it is
        try:
            return self.mark + text.encode(encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            character = ascii(error.object[error.start])
            reason = f"the file is saved as {encoding}, which has no {character}. Use an escape sequence."
            raise ToolError(UnicodeError, reason) from None


def decode(data: bytes) -> TextFile | None:
    """None for a binary file."""
    mark, marked = next(((mark, name) for mark, name in _MARKS if data.startswith(mark)), (b"", None))
    body = data[len(mark) :]
    for encoding in [marked] if marked else _likely_encodings(body):
        with contextlib.suppress(UnicodeError):
            text = body.decode(encoding, "surrogateescape" if encoding == "utf-8" else "strict")
            if text.encode(encoding, "surrogateescape") == body:
                return None if "\0" in text[:_HEAD] else TextFile(text, encoding, mark)
    return None


def _likely_encodings(data: bytes) -> list[str]:
    stated = wide_encoding(data) or _declared(data[:_HEAD].decode("latin-1"))
    # UTF-8 with a stray byte is still UTF-8: text in another encoding hardly ever forms a valid sequence.
    is_utf8 = data.isascii() or not data.decode(errors="ignore").isascii()
    return [*([stated] if stated else []), *(["utf-8"] if is_utf8 else ["cp1252", "latin-1"])]


def _declared(text: str) -> str | None:
    """The encoding that a comment in the first two lines names, as in PEP 263."""
    if declaration := _DECLARATION.match(text[:_HEAD]):
        with contextlib.suppress(LookupError, UnicodeError):
            if "# \\\n".encode(declaration[1]) == b"# \\\n":
                return codecs.lookup(declaration[1]).name
    return None
