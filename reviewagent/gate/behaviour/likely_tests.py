"""Which test files are likely to reach a change, going by names."""

from __future__ import annotations

import ast
import keyword
import posixpath
import re
from collections.abc import Callable, Container, Iterator
from itertools import islice

from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.definitions import Definition, Function, called_as
from reviewagent.gate.behaviour.reads import BUILT_IN_NAMES
from reviewagent.project.classify import is_test_by_name
from reviewagent.syntax import first_line, last_name

_TEST_MODULE = re.compile(r"test.*\.py|(?!conftest).*tests?\.py")
_HAS_TESTS = re.compile(rb"(?m)^\s*((async )?def|class) |^test|>>> |import \*")
_FINDS_FILES = re.compile(rb"\b(os\.walk|r?glob|listdir|iterdir|scandir)\(")
_MOST_FILES_READ, _MOST_NAMING = 300, 6


def edited_tests(changes: Changes, is_test: Callable[[str], bool]) -> dict[str, set[str]]:
    """By file, the names of the functions that the patch adds to the tests or edits there."""
    subject, found = changes.subject, {}
    for diff in subject.diffs:
        if diff.path in subject.new_files and diff.path.endswith(".py") and is_test(diff.path):
            lines = {*diff.added_lines, *(hunk.new_offset for hunk in diff.hunks if not hunk.count("+"))}
            nodes = (
                node
                for node in ast.walk(changes.module(subject.result, diff.path))
                if isinstance(node, Definition)
            )
            found[diff.path] = {
                n.name.lower()
                for n in nodes
                if lines.intersection(range(first_line(n), (n.end_lineno or 0) + 1))
            }
    return found


def _stems(changes: Changes) -> list[str]:
    paths = (diff.path.removesuffix("/__init__.py") for diff in changes.diffs)
    return [posixpath.basename(path).removesuffix(".py").strip("_") for path in paths]


def telling_names(changes: Changes) -> dict[str, float]:
    """Names whose use suggests that a test reaches the change."""
    found = {called_as(version): 3 / (1 + distance) for version, distance in reversed(changes.callers)}
    found |= {name: 2.0 for setting in changes.settings for name in (setting.name, setting.owner) if name}
    found |= {name: 3.0 for f in changes.functions if f.is_edited for name in _asked_classes(f)}
    found |= {f.version.owner.name: 2.0 for f in changes.functions if f.version.owner}
    found |= {called_as(f.version): 6.0 if f.is_edited else 3.0 for f in changes.functions}
    # Related classes have a method of that name too.
    overriding = (f.version for f in changes.functions if not f.new and changes.is_in_old_class(f.version))
    found |= {version.owner.name: 9.0 for version in overriding if version.owner}
    return {name: weight for name, weight in found.items() if len(name) > 2}


def _asked_classes(function: Function) -> Iterator[str]:
    """A line that most tests pass may matter only for the class that it asks about."""
    for version, lines in ((function.old, function.old_lines), (function.new, function.new_lines)):
        if version and function.is_in_both:
            yield from sorted({last_name(kind) for _, kind in version.asked_classes(lines)} - BUILT_IN_NAMES)


def telling_words(changes: Changes) -> list[str]:
    """Words of the changed functions' names, conditions and lines, which a test's name may share."""
    rows = (row for diff in changes.diffs for hunk in diff.hunks for row in hunk.rows[:40])
    guards = (guard for f in changes.functions if f.old for guard in f.old.guards(f.old_lines)[-2:])
    text = " ".join(
        [
            *(function.name for function in changes.functions),
            *_stems(changes),
            *map(ast.unparse, guards),
            *rows,
        ]
    )
    named = {word for function in changes.functions for word in _words(function.name)}
    words = (
        word for word in _words(text) if word in named or not (keyword.iskeyword(word) or word == "self")
    )
    # A module may be named for a format, such as csv.
    return list(dict.fromkeys([*(stem for stem in _stems(changes) if len(stem) == 3), *words]))[:20]


def _words(text: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]{4,}|[A-Z]?[a-z]{4,}", text)]


def telling_phrases(changes: Changes) -> list[str]:
    """Pieces of the text that the changed lines and their conditions look for, which a test's input may hold."""
    texts = (
        node.value
        for f in changes.functions
        for version, lines in (
            (f.old, f.old_lines | f.guard_lines[0]),
            (f.new, f.new_lines | f.guard_lines[1]),
        )
        for node in (ast.walk(version.node) if version and f.is_edited else ())
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.lineno in lines
    )
    pieces = (piece.strip() for text in texts for piece in re.split(r"\\.|[][(){}^$*+?|%\n]", text))
    return list(dict.fromkeys(piece for piece in pieces if 3 < len(piece) < 40))[:20]


def _without_namesakes(modules: list[str], paths: Container[str]) -> list[str]:
    """A script such as bin/test.py would be imported in the place of the package test/, and none of that would load."""
    in_packages = {
        path for path in modules if posixpath.join(posixpath.dirname(path), "__init__.py") in paths
    }
    names = {f"{folder}.py" for path in in_packages for folder in path.split("/")[:-1]}
    return [path for path in modules if path in in_packages or posixpath.basename(path) not in names]


def likeliest_files(
    changes: Changes, tests: list[str], names: dict[str, float], edited: dict[str, set[str]], room: float
) -> dict[str, float]:
    """The test files to collect, each with its weight. `room` is in bytes, since collecting goes by size."""
    stems = _stems(changes)
    folders = {part for diff in changes.diffs for part in diff.path.split("/")[:-1]}

    stem_words = {word for stem in stems for word in stem.lower().split("_")}
    stem_words |= {part for diff in changes.diffs for part in diff.path.split("/")[1:-1][-1:]}

    def nearness(path: str) -> float:
        name = posixpath.basename(path)
        return (
            8 * (path in edited)
            + 3 * any(stem in name for stem in stems)
            + 2 * any(word in stem_words for word in re.split(r"[_.]", name.lower()))
            + 0.3 * len(folders.intersection(re.split(r"[/_.]", path)))
        )

    modules = [path for path in tests if _TEST_MODULE.fullmatch(posixpath.basename(path))] or tests
    modules = _without_namesakes(modules, changes.subject.result.entries)
    called = [called_as(f.version) for f in changes.functions if f.is_in_both and f.is_edited][:5]
    naming: set[str] = set()
    if called and len(modules) > _MOST_FILES_READ:
        naming.update(changes.subject.result.files_matching(["-wE", "|".join(called)], ["*.py"]))
    texts = changes.subject.result.read_all(
        sorted(modules, key=lambda path: (-nearness(path) - 6 * (path in naming), path))[:_MOST_FILES_READ]
    )
    # A script that only runs the tests would run them all as it is collected.
    texts = {path: text for path, text in texts.items() if _HAS_TESTS.search(text)} or texts
    weights = {path: nearness(path) for path in texts}
    data = (path for path in changes.subject.result.entries if is_test_by_name(path) and path[-3:] != ".py")
    if any(stem in path.partition("/")[2] for path in data for stem in stems):
        weights |= {path: weights[path] + 3 for path, text in texts.items() if _FINDS_FILES.search(text)}
    for name, weight in sorted(names.items(), key=lambda item: -item[1])[:60]:
        users = [path for path, text in texts.items() if name.encode() in text]
        for path in users:
            weights[path] += weight / len(users) ** 0.5
    for word, weight in {
        **dict.fromkeys(telling_words(changes), 0.5),
        **{word: 3 for function in changes.functions[:5] for word in _words(function.version.node.name)},
        **dict.fromkeys(telling_phrases(changes), 3),
    }.items():
        users = [path for path, text in texts.items() if word.encode() in text]
        for path in users:
            weights[path] += weight / len(users)
    ranked = sorted(weights, key=lambda path: (-weights[path], len(texts[path]), path))
    # Files that are only named like the module must leave room for some that call the function.
    calling = (path for path in ranked if any(f"{name}(".encode() in texts[path] for name in called))
    first = [*ranked[:1], *(path for path in ranked if path in edited), *islice(calling, _MOST_NAMING)]
    found: dict[str, float] = {}
    for path in dict.fromkeys([*first, *ranked]):
        cost = len(texts[path]) + 3000
        if not found or cost * (1 if weights[path] >= 1 else 2) < room or (path in edited and len(found) < 6):
            found[path] = min(weights[path], 6) / 2
            room -= cost
    return found
