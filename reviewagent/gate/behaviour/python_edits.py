"""Edits that leave Python source valid, for projects that take it as input. Few edits of its characters do."""

from __future__ import annotations

import ast
import random
import re
import textwrap
from collections import Counter
from collections.abc import Collection
from functools import cache, lru_cache

from reviewagent.gate.behaviour.definitions import words_in
from reviewagent.gate.behaviour.values import is_name
from reviewagent.syntax import first_line, parse_python

# In these, `$n` is a name, `$e` an expression, and `$b` a block.
_SIMPLE = (
    *("pass", "break", "continue", "return", "return $e", "raise", "raise $e from $e", "assert $e, $e", "$e"),
    *("$n = $e", "$n = $n = $e", "$n, *$n = $e", "$n += $e", "$n: $e", "$n: $e = $e", "$n.$n = $e", "del $n"),
    *("global $n", "nonlocal $n", "import $n", "import $n.$n as $n", "from $n import $n, $n as $n"),
    *(
        "from . import $n",
        "from .$n import $n",
        "from $n import *",
        "from __future__ import annotations",
        "'''text'''",
    ),
)
_COMPOUND = (
    *("if $e:$b", "if $e:$b\nelif $e:$b\nelse:$b", "while True:$b", "while $e:$b\nelse:$b"),
    *("for $n in $e:$b", "for $n, $n in $e:$b\nelse:$b", "async for $n in $e:$b"),
    *("with $e:$b", "with $e as $n, $e:$b", "async with $e as $n:$b"),
    *("try:$b\nfinally:$b", "try:$b\nexcept:$b", "try:$b\nexcept ($n, $n) as $n:$b\nelse:$b"),
    *("def $n($n):$b", "def $n(a: $e, /) -> $e:$b", "def $n(a=$e, *, $n: $e = $e):$b"),
    *("def $n(*a: $e, **$n):$b", "@$n\ndef $n(self):$b", "async def $n():$b"),
    *("class $n:$b", "@$n($e)\nclass $n($e, metaclass=$e):$b"),
    "match $e:\n case [$n, *_] | {1: $n}:$b\n case _:$b",
)
_EXPRESSIONS = (
    *("None", "True", "0", "-1.5", "1j", "''", "b'a'", "...", "f'{$n!r:{$n}}'", "'%s' % $e", "$n.$n"),
    *("$e.$n()", "$n($e)", "$n(*$e, a=$e, **$e)", "$e[$e]", "$e[$e:, ::2]", "[]", "[$e, *$e]", "($e,)"),
    *("{$e}", "{$e: $e, **$e}", "[$e for $n in $e if $e]", "($e for $n, $n in $e)", "{$e for $n in $e}"),
    *("{$e: $e for $n in $e}", "(lambda $n=$e: $e)", "($e if $e else $e)", "($n := $e)", "(await $e)"),
    *("(yield)", "(yield $e)", "(yield from $e)", "(not $e)", "(-$e)", "($e and $e)", "($e or $e)"),
    *("($e + $e)", "($e | $e)", "($e == $e)", "($e < $e <= $e)", "($e is not $e)", "($e in $e)", "($e)"),
)
_BREAKS, _ENDINGS = (" \\\n    ", "\n    ", "  # a\n    "), ("  # a", "  # a", "", "", "\n", " \\", ";")
_ABOUT_LAYOUT = {"comment", "comments", "newline", "nl", "backslash", "#", "\\"}
_STATEMENT = re.compile(r"(?m)^\s*(def|class|async|import|from|for|while|try|if|with|return)\b")
_LONGEST, _NAMED_WEIGHT = 6000, 10


@lru_cache(maxsize=512)
def _nodes(text: str) -> list[ast.AST]:
    try:
        return list(ast.walk(parse_python(text.encode())))
    except SyntaxError:
        return []


def _statements(text: str) -> list[ast.stmt]:
    """Empty unless it is Python. A line such as `a = 1` may as well be of a file of settings."""
    is_likely = len(text) < _LONGEST and text.isascii() and "\r" not in text and _STATEMENT.search(text)
    return [node for node in _nodes(text) if isinstance(node, ast.stmt)] if is_likely else []


@cache
def _words_of(form: str) -> frozenset[str]:
    """The classes and fields by which code that reads syntax trees knows this form."""
    nodes = _nodes(re.sub(r"\$[ne]", "x", form).replace("$b", " pass"))
    fields = (name for node in nodes for name, held in ast.iter_fields(node) if held)
    return frozenset(word.lower() for word in (*fields, *(type(node).__name__ for node in nodes)))


def _block(lines: list[str], node: ast.stmt) -> str:
    return textwrap.dedent("\n".join(lines[first_line(node) - 1 : node.end_lineno]))


class PythonEditor:
    def __init__(self, names: Collection[str], texts: list[str], chance: random.Random) -> None:
        """`names` and `texts` are those of the changed lines."""
        self._chance, self._given_names = chance, list(filter(is_name, texts))
        self._words = words_in((*names, *texts))
        self._weights: dict[tuple[str, ...], list[float]] = {}

    @staticmethod
    def takes(text: str) -> bool:
        return bool(_STATEMENT.search(text) and _statements(textwrap.dedent(text)))

    def edited(self, text: str, other: str) -> str:
        """`other` is a text to take a statement from."""
        chance, text, other = self._chance, textwrap.dedent(text), textwrap.dedent(other)
        lines, nodes, statements, turn = text.split("\n"), _nodes(text), _statements(text), chance.random()
        words = [word for word in re.finditer(r"\b[^\W\d]\w*", text) if is_name(word[0])]
        names = [word[0] for word in words] or ["x"]
        values = [n for n in nodes if isinstance(n, ast.expr) and n.lineno == n.end_lineno]
        if turn < 0.1 and words:
            word = chance.choice(words)
            name = chance.choice(chance.choice((names, self._given_names or names)))
            return text[: word.start()] + name + text[word.end() :]
        if turn < 0.15 or (self._words & _ABOUT_LAYOUT and chance.random() < 0.5):
            return self._laid_out_otherwise(lines)
        if turn < 0.35 and values:
            value = chance.choice(values)
            line, start, end = lines[value.lineno - 1], value.col_offset, value.end_col_offset
            new = self._filled(self._form(_EXPRESSIONS), names, "$e", line[start:end])
            lines[value.lineno - 1] = line[:start] + new + line[end:]
            return "\n".join(lines)
        node = chance.choice(statements)
        own = _block(lines, node)
        if turn < 0.44 and len(outer := [each for each in statements if not each.col_offset]) > 1:
            return _block(lines, chance.choice(outer)) + "\n"
        if turn < 0.6:
            new = self._filled(self._form(_COMPOUND), names, "$b", own)
        else:
            donor = other if _statements(other) and chance.random() < 0.6 else text
            added = (
                _block(donor.split("\n"), chance.choice(_statements(donor)))
                if turn < 0.7
                else self._filled(self._form(_SIMPLE + _COMPOUND), names)
            )
            new = "\n".join(chance.choice(([own, added], [added, own], [added])))
        lines[first_line(node) - 1 : node.end_lineno] = [textwrap.indent(new, " " * node.col_offset)]
        return "\n".join(lines)

    def _laid_out_otherwise(self, lines: list[str]) -> str:
        chance, first = self._chance, self._chance.randrange(len(lines))
        for at in range(first, min(first + chance.choice((1, 1, 3, 9)), len(lines))):
            cut = chance.choice([each.end() for each in re.finditer(r"\S(?= |$)|\(", lines[at])] or [0])
            is_inside = 0 < cut < len(lines[at]) and chance.random() < 0.5
            before, after = (lines[at][:cut], lines[at][cut:]) if is_inside else (lines[at], "")
            lines[at] = before + chance.choice(_BREAKS if is_inside else _ENDINGS) + after
        return "\n".join(lines)

    def _form(self, forms: tuple[str, ...]) -> str:
        """Most often one with a rare class or field that the changed lines name."""
        if forms not in self._weights:
            named = [_words_of(form) & self._words for form in forms]
            counts = Counter(word for words in named for word in words)
            self._weights[forms] = [1 + sum(_NAMED_WEIGHT / counts[w] for w in words) for words in named]
        return self._chance.choices(forms, self._weights[forms])[0]

    def _filled(self, form: str, names: list[str], hole: str = "", own: str = "") -> str:
        """`own` goes into one of the holes of that kind."""
        chance = self._chance
        kept = chance.choice([each.start() for each in re.finditer(r"\$.", form) if each[0] == hole] or [-1])

        def filling(found: re.Match[str]) -> str:
            name = chance.choice((*chance.choices(names, k=3), "other"))
            if found[0] == "$b":
                block = own if found.start() == kept else self._filled(self._form(_SIMPLE), names)
                return "\n" + textwrap.indent(block, "    ")
            is_nested = found[0] == "$e" and not hole and chance.random() < 0.3
            inner = self._filled(self._form(_EXPRESSIONS), names, "$e", name) if is_nested else name
            return own if found.start() == kept else inner

        return re.sub(r"\$.", filling, form)
