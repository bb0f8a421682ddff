"""While a long suite runs in its own order, run the likeliest tests beside it, to bring bad news early.

What they show is only announced. The verdict rests on the whole run.
"""

from __future__ import annotations

import ast
import math
import posixpath
import re
from collections import defaultdict

from reviewagent.gate.lines import changed_definitions
from reviewagent.gate.subject import Subject
from reviewagent.runners.results import SuiteRun, file_of, function_of

# A shorter suite brings the news soon enough itself, and a second process would only slow it.
WORTHWHILE_SECONDS, _LEAST_SECONDS = 10.0, 0.25
_SHARE_OF_SUITE, _MOST_OVERHEAD = 0.06, 0.005
_MOST_FILES_READ, _MOST_FILES_RUN, _MOST_TESTS = 12, 40, 400


def _words(name: str) -> set[str]:
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return {part.lower().removesuffix("s") for part in parts if len(part) > 2} - {"test", "init", "src"}


def likeliest_tests(subject: Subject, baseline: SuiteRun, paths: list[str]) -> list[str]:
    """Tests that name what the patch changes, in their id or their code, the closest and quickest first."""
    names = {
        name for path in paths for name in changed_definitions(subject, path) if not name.startswith("__")
    }
    name_words = set().union(*map(_words, names))
    path_words = set().union(*(_words(path.removesuffix(".py")) for path in paths))
    stem_words = set().union(*(_words(posixpath.basename(path).removesuffix(".py")) for path in paths))
    mentions = _mentions(subject, baseline, names, path_words)
    ids = {test: test.lower() for test in baseline.with_outcome("passed")}
    scores: defaultdict[str, float] = defaultdict(float)

    def credit(tests: list[str], weight: float) -> None:
        """A sign that points to few tests says more than one that points to half of them."""
        for test in tests:
            scores[test] += weight * math.log(1 + len(ids) / len(tests))

    for words, weight in ((name_words, 2), (stem_words, 2), (path_words - stem_words, 0.5)):
        for word in words:
            credit([test for test, text in ids.items() if word in text], weight)
    credit([t for t in ids if f"{file_of(t)}::{function_of(t).rpartition('::')[2]}" in mentions], 4)
    credit([test for test in ids if file_of(test) in mentions], 1)
    chosen: list[str] = []
    files: set[str] = set()
    room = max(_SHARE_OF_SUITE * baseline.seconds, _LEAST_SECONDS)
    # For quick tests, most of the time is the runner's own.
    overhead = max(baseline.seconds - sum(r.seconds for r in baseline.results.values()), 0) / max(len(ids), 1)
    for test in sorted(scores, key=lambda test: (-scores[test], baseline.results[test].seconds)):
        seconds = baseline.results[test].seconds + min(overhead, _MOST_OVERHEAD)
        if seconds <= room and len(chosen) < _MOST_TESTS and len(files | {file_of(test)}) <= _MOST_FILES_RUN:
            chosen.append(test)
            files.add(file_of(test))
            room -= seconds
    return chosen


def _mentions(subject: Subject, baseline: SuiteRun, names: set[str], path_words: set[str]) -> set[str]:
    """The test files that use one of the names, and within the nearest of them each "file::function" that does."""
    if not names:
        return set()
    base, patterns = subject.base, [part for name in sorted(names)[:30] for part in ("-e", name)]
    folders = {file.partition("/")[0] for file in baseline.modules}
    files = set(base.files_matching(["-w", "-F", *patterns], folders))
    found = {file for file in files.intersection(baseline.modules) if file.endswith(".py")}
    nearest = sorted(found, key=lambda file: (-len(_words(file) & path_words), file))[:_MOST_FILES_READ]
    for file, content in base.read_all(nearest).items():
        for node in ast.walk(subject.syntax(content)):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and any(
                getattr(part, "id", None) in names or getattr(part, "attr", None) in names
                for part in ast.walk(node)
            ):
                found.add(f"{file}::{node.name}")
    return found
