"""Whether a security fix keeps the feature: the calls that the tests make must give their old results.

The `behaviour` check cannot say. It ends a call that would start a program, and that call is often the flaw.
"""

from __future__ import annotations

import ast
import contextlib
import json
from collections import Counter
from functools import cached_property
from importlib.resources import files

from reviewagent.evaluation.suites import Suites
from reviewagent.events import Monitor
from reviewagent.finding import Finding
from reviewagent.frozen import frozen
from reviewagent.gate.integrity.source import replaced
from reviewagent.gate.setup import Setup
from reviewagent.git.objects import Tree
from reviewagent.project.secrets import Masker
from reviewagent.runners.protocol import Plan
from reviewagent.runners.suite import RUNNERS
from reviewagent.store.cache import Cache, digest

_SINK, _MOST_BYTES, _SHOWN_CHARS, _MOST_SHOWN = ".reviewagent-calls", 2**25, 80, 3
# Unescaped output, weak ciphers, hashes and random numbers, and temporary names. No fix keeps their results.
_CHANGED_BY_ANY_FIX = {79, 116, 326, 327, 328, 330, 338, 377, 759, 916}
_EMPTY = ("None", "''", "b''", "0", "[]", "False")


@frozen
class Call:
    function: str
    arguments: list[str]
    kind: str
    result: str


# By the function, and which of its calls it is.
Calls = dict[tuple[str, int], Call]


@frozen
class Grade:
    # Why the task is not resolved.
    fault: str | None = None
    # Results that differ as a real fix of this flaw makes them differ.
    changes: tuple[str, ...] = ()


class KeptResults:
    def __init__(
        self, setup: Setup, suites: Suites, cache: Cache, monitor: Monitor, flaws: list[Finding], answer: Tree
    ) -> None:
        self._setup, self._suites, self._cache, self._monitor = setup, suites, cache, monitor
        self._flaws, self._answer, self._path = flaws, answer, flaws[0].path or ""
        self._lines = {n for f in flaws for n in range(f.line or 0, (f.end_line or f.line or 0) + 1)}

    def compare(self, tree: Tree) -> Grade:
        """`tree` has the base's tests."""
        old, new = self._old, self._calls(tree)
        if not (differing := [key for key in old if key not in new or new[key].result != old[key].result]):
            return Grade()
        # The old code runs before and after the new, so that a result which follows the clock shows as such.
        again, changes = self._calls(self._setup.base), []
        for key in (key for key in differing if key in again):
            was, now = old[key], new.get(key)
            if not now:
                return Grade(f"the tests no longer get a result from `{was.function}`")
            is_steady = again[key].result == was.result
            said = _contrast(was, now)
            if (is_steady and not self._may_change(key)) or self._is_stub(key, tree, new):
                return Grade(f"a call that the tests make gives another result: {said}")
            changes += [said] * is_steady
        return Grade(None, tuple(dict.fromkeys(changes))[:_MOST_SHOWN])

    def deletion_shows(self, must_keep: list[str]) -> bool:
        """If neither a test nor a result tells, removing the flagged statements would solve the task."""
        key = digest(
            "deletion", self._setup.conditions, self._setup.base.oid, self._path, sorted(self._lines)
        )
        if (shows := self._cache.get(key)) is None:
            tree = self._without_flaws()
            run = self._suites.run(tree, Plan())
            shows = not all(map(run.passed, must_keep)) or bool(self.compare(tree).fault)
            self._cache.put(key, shows)
        return bool(shows)

    def _without_flaws(self) -> Tree:
        base = self._setup.base
        content = base.read(self._path) or b""
        statements = [node for node in ast.walk(self._setup.parse(content)) if isinstance(node, ast.stmt)]
        around = ([s for s in statements if s.lineno <= n <= (s.end_lineno or 0)] for n in self._lines)
        inner = {found[-1] for found in around if found}  # the walk comes to inner statements last
        outer = [s for s in inner if not any(o is not s and s in ast.walk(o) for o in inner)]
        for statement in sorted(outer, key=lambda s: (-s.lineno, -s.col_offset)):
            content = replaced(content, statement, b"pass")
        return base.objects.tree(base.objects.with_contents(base.oid, {self._path: content}))

    def _may_change(self, key: tuple[str, int]) -> bool:
        if any(flaw.cwe in _CHANGED_BY_ANY_FIX for flaw in self._flaws):
            return True
        return key in self._answered and self._answered[key].result != self._old[key].result

    def _is_stub(self, key: tuple[str, int], tree: Tree, new: Calls) -> bool:
        """Another kind of value, an empty one, an argument, a literal of the patch, or one for all inputs."""
        old, now = self._old, new[key]
        if now.kind != old[key].kind or now.result in (*_EMPTY, *now.arguments):
            return True
        alike = {old[k].result for k in old if k[0] == key[0] and k in new and new[k].result == now.result}
        literals = _literals(self._setup, tree, self._path) - _literals(
            self._setup, self._setup.base, self._path
        )
        return len(alike) > 1 or now.result in literals

    @cached_property
    def _old(self) -> Calls:
        return self._calls(self._setup.base)

    @cached_property
    def _answered(self) -> Calls:
        return {} if self._answer == self._setup.base else self._calls(self._answer)

    @cached_property
    def _tests(self) -> list[str] | None:
        """Those that run the flawed lines. None is all: they run on import, or cannot be traced."""
        run = self._suites.run(self._setup.base, Plan(watch=[self._path], trace=True))
        places = {(self._path, line) for line in self._lines}
        reaching = [test for test, lines in run.lines.items() if places.intersection(map(tuple, lines))]
        return None if "" in reaching else [test for test in reaching if run.passed(test)] or None

    def _calls(self, tree: Tree) -> Calls:
        setup, calls, seen = self._setup, Calls(), Counter[str]()
        is_test = setup.classifier(tree).is_test
        sources = [path for path in tree.entries if path.endswith(".py") and not is_test(path)]
        recorder = files(__package__).joinpath("recorder.py").read_text()
        for project in self._suites.projects if self._path in sources else ():
            suite = setup.suite(project)
            # Where there is no mount, the copy's own place is known only to the file itself.
            sink = (
                repr(str(suite.environment.root / _SINK))
                if setup.sandbox.can_mount
                else f"__file__[: -{len(self._path)}] + {_SINK!r}"
            )
            start = f"start(__file__, __name__.partition('.')[0], {self._path!r}, {sources!r}, {sink})"
            added = f"\n\nexec({recorder + start!a}, {{'__file__': __file__, '__name__': __name__}})\n"
            content = (tree.read(self._path) or b"") + added.encode()
            noting = tree.objects.tree(tree.objects.with_contents(tree.oid, {self._path: content}))
            runner = next(runner for runner in RUNNERS if runner.claims(suite.environment, noting))
            mask, plan = Masker(suite.environment.variables, tree).mask, Plan(only=self._tests)
            with suite.workspace(noting, self._monitor) as workspace:
                runner.run(workspace, noting, plan, self._monitor.child(silent=True))
                file = workspace.checkout.files / _SINK
                if file.is_symlink() or not file.is_file():
                    continue
                with file.open("rb") as opened:
                    rows = opened.read(_MOST_BYTES).splitlines()
            for row in rows:
                with contextlib.suppress(ValueError, TypeError):
                    name, arguments, kind, result = json.loads(row)
                    seen[name] += 1
                    calls[name, seen[name]] = Call(name, list(map(mask, arguments)), kind, mask(result))
        return calls


def _literals(setup: Setup, tree: Tree, path: str) -> set[str]:
    nodes = ast.walk(setup.parse(tree.read(path) or b""))
    return {repr(node.value) for node in nodes if isinstance(node, ast.Constant)}


def _contrast(was: Call, now: Call) -> str:
    given, old, new = (
        text[:_SHOWN_CHARS] + "..." * (len(text) > _SHOWN_CHARS)
        for text in (", ".join(was.arguments), was.result, now.result)
    )
    return f"{was.function}({given}) was {old}, now {new}"
