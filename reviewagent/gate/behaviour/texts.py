"""Text that is near a given one."""

from __future__ import annotations

import random
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from reviewagent.gate.behaviour.hints import Hints
from reviewagent.gate.behaviour.python_edits import PythonEditor

_SIGNS = (*" \n\t\"'\\/.,:;-_=+*&#%@<>()[]{}|?!$~0aA", "\r\n", "\r", "  ", "..", "//", "''", "\n\n", "00")
_LETTERS = ("é", "ß", "İ", "日本", "😀", "\xa0", "\u0301", "٣", "²", "\u2028", "\ufeff", "\0", "\x1b[31m")
# What sanitisers and checks are there for.
_HOSTILE = (
    *("../", "/etc/passwd", "..\\", "//example.invalid", "\\\\example.invalid", "javascript:", "file:///"),
    *("%2e%2e%2f", "%00", "%", "<script>", "<!--", "&amp;", '" x="', "' OR '1'='1", "; id", "$(id)"),
    *("\r\nX: y", "{0}", "{{7*7}}", "%s", "-x", "a@b@", "//u:p@[::1]:80/a?b=c#d"),
)
_NUMERALS = ("0", "1", "-1", "00", "1.5", "1.0", "1e3", "1_0", "99", "256", "65536", "1,000", "9" * 30)
_NESTED = ("{}", "[]", "()", "{[]}", "[[]]", "{{}}", "**{}", "*[]")
_PAIRS = ("()", "[]", "{}", "<>", '""', "''", "  ", "\n\n")
_PIECES = re.compile(r"\d+|[^\W\d]+|\s+|.", re.DOTALL)
_PLACEHOLDER = re.compile(r"<[^<>]*>|\([^()]*\)|\[[^][]*\]|\{[^{}]*\}|\"[^\"]*\"|'[^']*'|\w+")
_ENCLOSED = re.compile(r"(?=(<[^<>]*>|\([^()]*\)|\[[^][]*\]|\{[^{}]*\}|\"[^\"\n]*\"|'[^'\n]*'))")
_ITEM = re.compile(r"[,;&|] *[^][,;&|(){}\n]+|[^][,;&|(){}\n]+[,;&|] *")
# Where a tag or a bracketed part has ended.
_SEAM = re.compile(r"(?<=[]>})])(?![]>})]|$)")
LONG, _LONG_ENOUGH, _WIDE_LINE = 1500, 100, 130


def nearest_texts(text: str, hints: Hints) -> Iterator[str]:
    """The likeliest first."""
    pieces = _PIECES.findall(text)
    middle = len("".join(pieces[: len(pieces) // 2]))
    tokens = hints.texts[: max(hints.from_diff, 6)]
    # A sign that the change looks for may be a separator.
    signs = [token for token in tokens if len(token) < 4 and not token.isalnum()][:2]
    yield from ("", *(text + sign + text for sign in signs), text[:-1], f"{text} ", text[:1] + text)
    yield from (*tokens[:12], text[1:], text.swapcase())
    yield from (f" {text} ", f"{text}\n", text + text, "1", f"{text}é\0")
    if " " in text:
        yield from (text.replace(" ", gap) for gap in ("\t", "  "))
        yield "".join(text.rsplit(" ", 1))
        yield " ".join([text] * (_WIDE_LINE // len(text) + 1))
    if "\n" in text.strip():
        yield from (text.replace("\n", ending) for ending in ("\r\n", " \n"))
        yield "- " + text.replace("\n", "\n  ")  # an item of a list, in most kinds of markup
    yield from (text[: seam.end()] + text + text[seam.end() :] for seam in islice(_SEAM.finditer(text), 1))
    # A large number may be a limit. Repeating a text keeps its form better than padding does.
    for size in (int(n) + step for n in hints.numbers[:2] if 15 < n <= 70_000 for step in (1, 0)):
        yield (text * (size // max(len(text), 1) + 1))[:size]
    for turn in range(3):
        for token in tokens:
            gap = " " * (token[:1].isalpha() and " " in text)
            at = (len(text), 0, middle)[turn]
            yield gap.join(filter(None, (text[:at], token, text[at:])))
            if turn == 1 and len(token) < 6:  # it may be an operator or a separator
                yield gap.join((text, token, text))
        yield from (
            (
                text.lower(),
                text.upper(),
                f"{text}é",
                f'"{text}"',
                f"{text}\r",
                "".join(pieces[:1]),
                "".join(pieces[-1:]),
                *hints.examples[:8],
            ),
            (text[:1], " ", text.title(), text[::-1], *tokens[12:]),
            hints.examples[8:],
        )[turn]
    for size in (int(n) + step for n in hints.numbers[:4] if 1 < n <= 70_000 for step in (0, 1, -1)):
        yield (text or "a")[:size].ljust(size, (text or "a")[-1])
    for at in range(0, len(pieces), len(pieces) // 10 + 1):
        before, after = "".join(pieces[:at]), "".join(pieces[at + 1 :])
        yield from (before + after, before + pieces[at] * 2 + after, before)
        if pieces[at].isdigit():
            yield from (
                before + numeral + after for numeral in (*_NUMERALS[:4], f"0{pieces[at]}", _NUMERALS[-1])
            )
    parts = list(_PLACEHOLDER.finditer(text[:_LONG_ENOUGH]))
    for part in sorted(parts, key=lambda part: abs(part.start() + part.end() - len(text)))[:3]:
        yield text[: part.start()] + text + text[part.end() :]  # inside itself
    yield from (text + sign for sign in _SIGNS[:14])
    yield from (variant for hostile in _HOSTILE for variant in (hostile + text, text + hostile))
    yield from (text[:middle] + letter + text[middle:] for letter in _LETTERS)
    yield from (*_NESTED, *_NUMERALS, *hints.texts[hints.from_diff :])
    yield (text[:20] or "a") * (LONG // len(text[:20] or "a"))


def repeated_words(texts: list[str]) -> list[str]:
    counts = Counter(word for text in texts for word in re.findall(r"\w+", text))
    return [word for word, count in counts.items() if count > 1]


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _block_at(lines: list[str], at: int) -> str:
    """A line with those that are indented under it."""
    inner = takewhile(lambda line: len(_indent_of(line)) > len(_indent_of(lines[at])), lines[at + 1 :])
    return textwrap.dedent("\n".join([lines[at], *inner]))


class TextEditor:
    """One edit, by chance."""

    def __init__(self, hints: Hints, chance: random.Random) -> None:
        self._hints, self._chance = hints, chance
        self.python = PythonEditor(hints.names, hints.texts[: hints.from_diff], chance)

    def edited(self, text: str, other: str, words: Sequence[str]) -> str:
        """`other` is a text of the tests', to take parts from. `words` are those that get to the changed lines."""
        chance = self._chance
        if self.python.takes(text) and chance.random() < 0.7:
            return self.python.edited(text, other)
        if len(text) > _LONG_ENOUGH and chance.random() < 0.2:
            return self._shortened(text)
        if chance.random() < 0.35:
            return self._by_the_change(text, words)
        if chance.random() < 0.08 and (items := list(_ITEM.finditer(text))):
            item = chance.choice(items)
            return text[: item.start()] + chance.choice(("", "", item[0] * 2)) + text[item.end() :]
        if chance.random() < 0.08 and (pairs := list(_ENCLOSED.finditer(text))):
            pair = chance.choice(pairs)
            start, end = pair.span(1)
            return text[:start] + pair[1][1:-1] + text[end:]
        if chance.random() < 0.06 and (seams := list(_SEAM.finditer(text))):
            at = chance.choice(seams).end()
            return text[:at] + chance.choice((text, other))[:200] + text[at:]
        if other != text and chance.random() < 0.2 and (mixed := self._mixed(text, other)):
            return mixed
        turn = chance.random()
        if turn < 0.2 and "\n" in text.strip():
            return self._by_lines(text, other)
        if turn > 0.8 and (parts := list(_PLACEHOLDER.finditer(text))):
            return self._by_parts(text, chance.choice(parts), other)
        return self._by_pieces(text, other)

    def with_other_byte(self, text: str) -> str:
        """For binary data, as text. Its fields have fixed sizes, and the code names their values as numbers."""
        chance, at = self._chance, self._chance.randrange(len(text))
        named = [n for n in self._hints.numbers if type(n) is int] or [0]
        old, number = ord(text[at]), chance.choice(named)
        new = chance.choice((old ^ 1 << chance.randrange(8), old + 1, old - 1, 0, 255, number, old ^ number))
        return text[:at] + chr(new % 256) + text[at + 1 :]

    def word_like(self, word: str) -> str:
        token = self._token([word])
        return self._chance.choice((word + token, token + word, word + token + word, token, word.swapcase()))

    def _mixed(self, text: str, other: str) -> str | None:
        """Of two texts with one form, some fields from each. Few other edits keep a strict form."""
        own, theirs = (re.split(r"([\s:/,;]+)", each) for each in (text, other))
        if len(own) < 3 or own[1::2] != theirs[1::2]:
            return None
        return "".join(self._chance.choice(pair) for pair in zip(own, theirs, strict=True))

    def _shortened(self, text: str) -> str:
        """A short text that still gets to the change is quicker, and more of its edits are near what matters."""
        parts = text.splitlines(keepends=True) if text.count("\n") > 2 else _PIECES.findall(text)
        size = self._chance.randint(1, max(len(parts) * 2 // 3, 1))
        at = self._chance.randint(0, len(parts) - size)
        return "".join(
            parts[at : at + size] if self._chance.random() < 0.5 else parts[:at] + parts[at + size :]
        )

    def _by_the_change(self, text: str, words: Sequence[str]) -> str:
        """What the diff names, in or beside a word that gets to the changed lines."""
        chance, hints, lowered = self._chance, self._hints, text.lower()
        met = [word for word in words if word in lowered and word != lowered]
        if met and chance.random() < 0.75:
            spans = [found.span() for found in re.finditer(re.escape(chance.choice(met)), lowered)]
        else:
            spans = [found.span() for found in _PIECES.finditer(text)] or [(0, 0)]
        start, end = chance.choice(spans)
        tokens = hints.texts[: hints.from_diff]
        token = (
            tokens[int(len(tokens) * chance.random() ** 2)]
            if tokens and chance.random() < 0.7
            else self._token([])
        )
        if token.isalpha() and chance.random() < 0.25:  # a lexer tells words apart by what follows them
            token += chance.choice("(((.[=:")
        inside = chance.randint(start, end)
        start, end = chance.choice(((start, end), (start, end), (start, start), (end, end), (inside, inside)))
        return text[:start] + token + text[end:]

    def _by_lines(self, text: str, other: str) -> str:
        chance, lines = self._chance, text.split("\n")
        at, theirs = chance.randrange(len(lines)), other.strip("\n").split("\n")
        match chance.randrange(8):
            case 0:
                del lines[at]
            case 1:
                lines.insert(chance.randrange(len(lines)), lines.pop(at))
            case 2:
                lines.insert(chance.randrange(len(lines)), lines[at])
            case 3:
                lines[at] = chance.choice((" ", "  ", "    ", "\t", "\n")) + lines[at]
            case 4:
                lines[at] = lines[at].lstrip()
            case 5:
                lines[at:at] = theirs[chance.randrange(len(theirs)) :][: chance.choice((1, 1, 3))]
            case _:
                donor = chance.choice((lines, theirs))
                block = _block_at(donor, chance.randrange(len(donor)))
                lines.insert(at, textwrap.indent(block, _indent_of(lines[at])))
        return "\n".join(lines)

    def _by_parts(self, text: str, part: re.Match[str], other: str) -> str:
        """A word or a bracketed part gives way to another, or to a whole text, which nests one in the other."""
        chance, before, after = self._chance, text[: part.start()], text[part.end() :]
        donor = chance.choice((text, other, other))
        new = chance.choice(_PLACEHOLDER.findall(donor) or [donor]) if chance.random() < 0.6 else donor[:200]
        if part[0][0] in "<([{\"'" and chance.random() < 0.6:
            new = part[0][0] + chance.choice((new, new, "", " ")) + part[0][-1]
        return before + chance.choice((new, new, new, part[0] + new, new + part[0])) + after

    def _token(self, pieces: list[str]) -> str:
        hints = self._hints
        stores = [
            hints.texts[: hints.from_diff],
            hints.texts,
            pieces,
            _SIGNS,
            _LETTERS,
            _HOSTILE,
            _NUMERALS,
            _NESTED,
        ]
        weights = [
            weight * bool(store) for weight, store in zip((6, 3, 3, 5, 1.2, 1, 1, 0.7), stores, strict=True)
        ]
        return self._chance.choice(self._chance.choices(stores, weights)[0])

    def _by_pieces(self, text: str, other: str) -> str:
        chance = self._chance
        pieces: list[str] = _PIECES.findall(text) if chance.random() < 0.8 else list(text)
        at = chance.choice((0, len(pieces))) if chance.random() < 0.3 else chance.randint(0, len(pieces))
        end = min(at + chance.choice((1, 1, 2, 3, 5)), len(pieces))
        token = self._token(pieces)
        # A word stays a word: it goes between others, or takes the place of one.
        if token[:1].isalpha() and " " in text and chance.random() < 0.7:
            words = [n for n, piece in enumerate(pieces) if piece[:1].isalnum()]
            if words and chance.random() < 0.5:
                pieces[chance.choice(words)] = token
                return "".join(pieces)
            token = f" {token} " if 0 < at < len(pieces) else f" {token}" if at else f"{token} "
        match chance.choices(range(10), (8, 6, 4, 2, 2, 1.5, 1, 2.5, 3, 0.3))[0]:
            case 0:
                pieces.insert(at, token)
            case 1:
                is_number = "".join(pieces[at : at + 1]).isdigit() and chance.random() < 0.6
                numerals = [
                    *_NUMERALS,
                    *map(str, self._hints.numbers),
                    *[f"0{''.join(pieces[at : at + 1])}"] * 3,
                ]
                pieces[at : at + 1] = [chance.choice(numerals) if is_number else token]
            case 2:
                del pieces[at:end]
            case 3:
                pieces[at:at] = pieces[at:end]
            case 4:
                pieces = pieces[:at] if chance.random() < 0.5 else pieces[at:]
            case 5:
                pieces[at:end] = [piece.swapcase() for piece in pieces[at:end]]
            case 6:
                pieces[at:end] = [token, *pieces[at:end], token]
            case 7:
                brackets = chance.choice([pair for pair in _PAIRS[:4] if pair[0] in text] + [*_PAIRS, "()"])
                at, end = chance.choice(((at, end), (at, len(pieces)), (0, len(pieces))))
                pieces[at:end] = [brackets[0], *pieces[at:end], brackets[1]]
            case 8:
                theirs = _PIECES.findall(other)
                start = chance.choice((0, chance.randint(0, len(theirs))))
                pieces[at : chance.choice((at, len(pieces)))] = theirs[
                    start : start + chance.choice((3, 8, 40))
                ]
            case _:
                pieces[at:at] = [("".join(pieces[at:end]) or token)[:8] * chance.choice((20, 70, 300))]
        return "".join(pieces)
