"""The model sees and writes LF. These functions give its text the file's own line endings."""

from __future__ import annotations

import difflib
import re
from collections import Counter

# Neither half of a CRLF is an ending by itself.
ENDING = re.compile(r"\r\n|\r(?!\n)|(?<!\r)\n")


def split_lines(text: str) -> list[str]:
    """Unlike str.splitlines, this does not break at form feeds, so line numbers agree with Python's."""
    lines = to_lf(text).split("\n")
    return lines if lines[-1] else lines[:-1]


def to_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def usual_ending(text: str) -> str:
    return next((ending for ending, _ in Counter(ENDING.findall(text)).most_common(1)), "\n")


def with_endings_of(old: str, new: str, default: str) -> str:
    """Lines of `new` that are in `old` keep their endings; the others take that of the line they replace."""
    endings = ENDING.findall(old) or [default]
    if len(set(endings)) == 1:
        return to_lf(new).replace("\n", endings[0])
    *lines, unfinished = to_lf(new).split("\n")
    matcher = difflib.SequenceMatcher(None, split_lines(old), lines)
    for _, old_start, old_end, start, end in matcher.get_opcodes():
        for offset in range(end - start):
            counterpart = max(0, min(old_start + offset, old_end - 1, len(endings) - 1))
            lines[start + offset] += endings[counterpart]
    return "".join(lines) + unfinished


def without_final_ending(text: str) -> str:
    return text.removesuffix("\n").removesuffix("\r")


def has_final_ending(text: str) -> bool:
    return text.endswith(("\n", "\r"))
