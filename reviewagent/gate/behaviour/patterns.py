"""Text that a regular expression in the changed code is about. The pattern is only read, never run."""

from __future__ import annotations

import difflib
import random
import re
import string
import warnings
from importlib import import_module
from typing import Any

_ALPHABET = "aZ09 _-.,:/\\'\"\n\t@#%+=é"
_CATEGORIES = {
    "DIGIT": "0179٣",
    "SPACE": " \n\t\r\xa0",
    "WORD": "aZ0_é",
    "NOT_DIGIT": "a -.",
    "NOT_SPACE": "a0-\"'",
    "NOT_WORD": " -.$\n",
}


def looks_like_pattern(text: str) -> bool:
    return bool(
        re.search(
            r"\\[dwsbSWDAZ.]|\[[^\]]+\][*+?{]|\(\?|^\^|\$$|\.[*+]|\(.*\|.*\)|\[\^?\w-\w|\[.*\\[tn].*\]", text
        )
    )


def edited(old: list[Any], new: list[Any]) -> list[tuple[str, str]]:
    """Among the constants of two versions, each pattern that is gone with the one that took its place."""
    gone, added = (
        [c for c in one if isinstance(c, str) and c not in other]
        for one, other in ((old, set(new)), (new, set(old)))
    )
    return [pair for pair in alike(gone, added) if any(map(looks_like_pattern, pair))][:3]


def alike(gone: list[str], added: list[str]) -> list[tuple[str, str]]:
    return [
        (was, now)
        for was in gone[:20]
        for now in difflib.get_close_matches(was, added[:20], 1, 0.5 * (len(added) > 1))
    ]


def flags_of(pattern: str) -> int:
    return int(re.VERBOSE) if "\n" in pattern and "  " in pattern else 0


def samples(pattern: str, count: int) -> list[str]:
    """Strings that match it or nearly do, by varied ways through it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = import_module("re._parser").parse(pattern[:3000], flags_of(pattern))
        chance = random.Random(0)
        return list(dict.fromkeys(_text(tree, chance, turn)[:200] for turn in range(count)))
    except (re.error, RecursionError, OverflowError):
        return []


def repeated_parts(pattern: str) -> list[str]:
    """Long strings that go round a repeat and then fail, which is where a pattern backtracks."""
    short = [text for text in samples(pattern, 4) if text]
    return list(
        dict.fromkeys(
            text[:cut] + text[cut - 1 : cut + 1] * 24 + "\0"
            for text in short
            for cut in {1, len(text) // 2 + 1}
        )
    )[:4]


def _text(tree: Any, chance: random.Random, turn: int) -> str:
    text = ""
    for operation, argument in tree:
        match str(operation):
            case "LITERAL":
                text += chr(argument)
            case "NOT_LITERAL" | "ANY":
                text += chance.choice(_ALPHABET) if turn else "a"
            case "IN":
                text += chance.choice(_members(argument)[: None if turn else 1])
            case "BRANCH":
                text += _text(chance.choice(argument[1]), chance, turn)
            case "SUBPATTERN" | "ATOMIC_GROUP":
                text += _text(argument[-1] if isinstance(argument, tuple) else argument, chance, turn)
            case "ASSERT" | "ASSERT_NOT" if chance.random() < 0.5:
                text += _text(argument[1], chance, turn)
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, part = argument
                counts = [least, least + 1, most if most < 70 else least + 2]
                count = min(chance.choice(counts), most) if turn else max(least, 1)
                for _ in range(min(count, 70)):
                    text += _text(part, chance, turn) if len(text) < 200 else ""
    return text


def _members(items: list[tuple[Any, Any]]) -> str:
    found = ""
    for operation, argument in items:
        match str(operation):
            case "LITERAL":
                found += chr(argument)
            case "RANGE":
                found += chr(argument[0]) + chr(argument[1])
            case "CATEGORY":
                found += _CATEGORIES.get(str(argument).removeprefix("CATEGORY_"), "a")
    if items and str(items[0][0]) == "NEGATE":
        return "".join(c for c in _ALPHABET + string.ascii_lowercase[1:3] if c not in found) or "~"
    return found or "a"
