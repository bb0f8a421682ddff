"""The texts and numbers of the changed code, which its input may have to hold."""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Iterable
from typing import Any

from reviewagent.gate.behaviour import patterns
from reviewagent.gate.behaviour.changed_code import ChangedCode
from reviewagent.gate.behaviour.definitions import code_of
from reviewagent.gate.behaviour.usage import Usage
from reviewagent.syntax import last_name

_SURROGATES = 0xD800
_CLOSING = {"(": ")", "[": "]", "{": "}"}
# Text at the edge of what these functions, and methods of `str`, do.
_EDGE_CASES = {
    ("strip", "lstrip", "rstrip", "isspace"): ("\xa0", "\n", " "),
    ("int", "float", "Decimal"): ("1", "-1", "1.5", "inf"),
    ("splitlines",): ("\r", "\x0c"),
    ("isdigit", "isdecimal", "isnumeric"): ("²", "٣"),
    ("lower", "upper", "casefold", "title", "capitalize"): ("A", "ß"),
    ("isalpha", "isalnum", "isascii"): ("é",),
    ("encode", "decode", "encoding"): ("é", "\ufeff"),
}


class Constants:
    def __init__(self, code: ChangedCode, usage: Usage) -> None:
        names, used = code.names, {name for version, _ in code.sides for name in version.names}
        # What a function puts into its result is seldom what it looks for.
        results = (node.value for node in code.nodes if isinstance(node, ast.Return))
        written = {part for value in results if isinstance(value, ast.JoinedStr) for part in value.values}
        edits = _edits(code, usage, used, written)
        borrowed = [*(node for version in code.callees for node in code_of(version.node)), *code.uses]
        self.edited_keys = [key for each in code.settings for key in _keys_of_edits(each.old, each.new)]
        self.patterns = [pair for old, new in edits for pair in patterns.edited(old, new)][:4]
        first = [
            *self.edited_keys,
            *(letter for old, new in edits for letter in _letters_in_one(old, new)),
            *(word for old, new in edits for word in _words_in_one(old, new)[:6]),
            *(constant for old, new in edits for constant in only_in_one(old, new)[:20]),
            # A method may be found by its name, as `convert_table` is for the word "table".
            *(
                f.version.node.name.strip("_").rpartition("_")[2]
                for f in code.functions
                if f.version.owner and not f.is_in_both
            ),
            *(text for users, texts in _EDGE_CASES.items() if names.intersection(users) for text in texts),
            *constants_in(code.changed, written),
            *_held_by(names, usage),
            *_held_by(map(last_name, code.guards), usage)[:4],
            *constants_in(borrowed)[:8],
            *_held_by(map(last_name, borrowed), usage)[:8],
        ]
        if "ord" in used:
            first[:0] = [chr(each) for each in first if type(each) is int and 0 < each < _SURROGATES][:4]
        # A key says where a value is, and not what it should be.
        keys = constants_in(node.slice for node in code.changed if isinstance(node, ast.Subscript))
        self.of_diff = sorted(first, key=lambda each: isinstance(each, str) and each in keys)
        self.others = [*constants_in(code.guards), *constants_in(code.nodes), *_held_by(used, usage)]


def _edits(
    code: ChangedCode, usage: Usage, used: set[str], written: Container[ast.AST]
) -> list[tuple[list[Any], list[Any]]]:
    """Of each edited function or value, the constants before and after."""
    found = [
        (constants_in(code_of(f.old.node), written), constants_in(code_of(f.new.node), written))
        for f in code.functions
        if f.old and f.new and f.is_edited
    ]
    # A pattern that is put together from a changed part says where in a text that part goes.
    made = (usage.constants.get(name, ([], [])) for name in sorted(used - {s.name for s in code.settings}))
    found += [(old, new) for old, new in made if old != new and code.settings]
    for setting in code.settings:
        # What it holds says more than how it is written, unless it is an object of some class.
        old, new = usage.constants.get(setting.name, ([], []))
        if old == new:
            old, new = constants_in(code_of(setting.old)), constants_in(code_of(setting.new))
        found.append((old, new))
    return found


def constants_in(nodes: Iterable[ast.AST], left_out: Container[ast.AST] = ()) -> list[Any]:
    found: list[Any] = []
    for node in (node for node in nodes if node not in left_out):
        match node:
            case ast.Constant(bytes(data)):
                found.append(data.decode("latin-1"))
            case ast.Constant(value) if type(value) in (str, int, float):
                found.append(value)
            case ast.BinOp(
                ast.Constant(int(left)),
                ast.Pow() | ast.Mult() | ast.LShift() as how,
                ast.Constant(int(right)),
            ) if right < 4000 and left < 4000:
                found.append(
                    left * right
                    if isinstance(how, ast.Mult)
                    else left << right
                    if isinstance(how, ast.LShift)
                    else left ** min(right, 80)
                )
    return found


def only_in_one(old: list[Any], new: list[Any]) -> list[Any]:
    """The constants that an edit adds or removes, or else all of them."""
    shared = set(old) & set(new)
    return [constant for constant in (*old, *new) if constant not in shared] or old


def _words_in_one(old: list[Any], new: list[Any]) -> list[str]:
    """A long text or a pattern may be a list of words, of which the edit adds or removes a few."""
    was, now = (
        dict.fromkeys(
            word
            for text in side
            if isinstance(text, str) and (len(text) > 60 or "|" in text) and text not in other
            for word in re.findall(r"\\.|(\w{2,})", text)
            if word
        )
        for side, other in ((old, set(new)), (new, set(old)))
    )
    return [word for word in (*was, *now) if (word in was) != (word in now)] if was and now else []


def _letters_in_one(old: list[Any], new: list[Any]) -> list[str]:
    """A text may be a set of characters, of which the edit adds or removes a few."""
    was, now = (
        {letter for text in set(side) - set(other) if isinstance(text, str) for letter in text}
        for side, other in ((old, new), (new, old))
    )
    return sorted(was ^ now) if len(was ^ now) < min(len(was & now), 4) else []


def _keys_of_edits(old: ast.AST, new: ast.AST) -> list[Any]:
    """A caller gets at a table's changed entry by its key."""
    was, now = (
        {
            (key.value, ast.dump(value)): None
            for node in ast.walk(root)
            if isinstance(node, ast.Dict)
            for key, value in zip(node.keys, node.values, strict=True)
            if isinstance(key, ast.Constant)
        }
        for root in (old, new)
    )
    return [entry[0] for entry in (*was, *now) if (entry in was) != (entry in now)][:12]


def _held_by(names: Iterable[str], usage: Usage) -> list[Any]:
    both = (usage.constants.get(name, ([], [])) for name in sorted(set(names)))
    return [constant for old, new in both for constant in (old or new)[:24]]


def texts_for(constants: list[Any], samples: int) -> list[str]:
    found: list[str] = []
    for text in dict.fromkeys(c for c in constants if isinstance(c, str) and c):
        if patterns.looks_like_pattern(text):
            found += [
                *patterns.samples(text, samples),
                *(patterns.repeated_parts(text) if samples > 3 else ()),
            ]
        elif len(text) <= 60:
            # A short run of signs is often a set of characters, as for `strip`.
            found += [text, *(text if len(text) < 12 and re.fullmatch(r"[\W_]+", text) else ())]
            found += [text + _CLOSING[text[-1]]] if text[-1] in _CLOSING else []
    return list(dict.fromkeys(filter(None, found)))
