"""Reading text as people save it, and showing it without letting it act."""

from __future__ import annotations

import codecs
import re

# Control characters, invisible and bidirectional marks, and bytes that did not decode.
_HIDDEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u115f\u1160\u180e\u200b-\u200f\u2028-\u202e"
    "\u2060-\u206f\u3164\ufeff\uffa0\ufff9-\ufffb\ud800-\udfff\U000e0000-\U000e01ef]"
)
_WIDE_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def _spell(match: re.Match[str]) -> str:
    point = ord(match[0])
    if 0xDC80 <= point <= 0xDCFF:
        return f"\\x{point - 0xDC00:02x}"
    return f"\\x{point:02x}" if point < 0x80 else f"<U+{point:04X}>"


def visible(text: str) -> str:
    """Spell out every character that a screen would hide or obey. Newlines and tabs stay."""
    return _HIDDEN.sub(_spell, text)


def visible_line(text: str) -> str:
    """Like `visible`, for a path or title that must stay on one line."""
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")


def wide_encoding(data: bytes) -> str | None:
    """Name the UTF-16 or UTF-32 form that `data` is saved in, if it is."""
    for mark, name in _WIDE_BOMS:
        if data.startswith(mark):
            return name
    head = data[:8]
    if len(head) == 8 and not any(head[1::2]) and all(head[::2]):
        return "utf-16-le"
    if len(head) == 8 and not any(head[::2]) and all(head[1::2]):
        return "utf-16-be"
    return None


def decode_saved(data: bytes) -> str:
    """Decode a file that a person wrote, with any BOM or line ending, to text with LF."""
    try:
        text = data.decode(wide_encoding(data) or "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
