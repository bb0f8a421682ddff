"""Syntax colour and word-level changes, a line at a time, so that only what is seen costs anything."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache
from itertools import accumulate

from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename

# Longer lines are generated data, on which lexers and difflib can take seconds.
_LONGEST = 600
_WORDS = re.compile(r"\w+|\s+|.")
_TOKEN_TONES = (
    (token.Comment, "comment"),
    (token.String, "string"),
    (token.Number, "number"),
    (token.Keyword, "keyword"),
    (token.Operator.Word, "keyword"),
    (token.Name.Function, "name"),
    (token.Name.Class, "name"),
    (token.Name.Builtin, "name"),
    (token.Name.Decorator, "name"),
    (token.Name.Tag, "name"),
)


def lexer_for(path: str) -> Lexer | None:
    """Slow the first time for each kind of file."""
    suffix = posixpath.splitext(path)[1]
    return _lexer(f"file{suffix}" if suffix else posixpath.basename(path))


@cache
def _lexer(name: str) -> Lexer | None:
    # Looking up by file name reads every installed package's entry points.
    found = find_lexer_class_by_name("python") if name == "file.py" else find_lexer_class_for_filename(name)
    return found() if found else None


@cache
def _tone(kind: tuple[str, ...]) -> str | None:
    return next((tone for family, tone in _TOKEN_TONES if kind in family), None)


def syntax(text: str, lexer: Lexer | None) -> Iterator[tuple[str, int, int]]:
    if lexer and len(text) <= _LONGEST:
        for start, kind, value in lexer.get_tokens_unprocessed(text + "\n"):
            if tone := _tone(kind):
                yield tone, start, start + len(value)


def changed_words(text: str, other: str) -> list[tuple[int, int]]:
    """The ranges of `text` that `other` lacks. None, if the two lines have little in common."""
    if max(len(text), len(other)) > _LONGEST:
        return []
    words = _WORDS.findall(text)
    matcher = SequenceMatcher(None, words, _WORDS.findall(other), autojunk=False)
    if matcher.ratio() < 0.5:
        return []
    starts = [0, *accumulate(map(len, words))]
    return [(starts[first], starts[end]) for tag, first, end, _, _ in matcher.get_opcodes() if tag != "equal"]
