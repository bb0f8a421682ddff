"""Tests that fail on both trees or are skipped may run for the user, and may be all that checks a change."""

from __future__ import annotations

import ast
import posixpath
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from reviewagent.finding import NOT_VERIFIED, Finding
from reviewagent.frozen import frozen
from reviewagent.gate.integrity.source import Function
from reviewagent.gate.lines import changed_statements
from reviewagent.gate.regression.callers import QUOTED, Callers, Definition, definitions
from reviewagent.gate.regression.explain import Group, finding_for, what_happens
from reviewagent.gate.regression.runs import Runs
from reviewagent.project.imports import ImportGraph
from reviewagent.runners.missing_access import likely_lack, next_step
from reviewagent.runners.python.skips import Skips
from reviewagent.runners.results import SuiteRun, file_of, function_of
from reviewagent.syntax import last_name

# Steps of source between a test and the change. Where passing tests do enter the changed function, they
# are taken to be the tests for it, unless another names it or its caller.
_NEAR, _FAR = 1, 4


@frozen
class _Place:
    """A piece of the change."""

    path: str
    line: int | None
    names: frozenset[str]
    # A test that runs one of these lines runs the piece. Empty if tracing cannot tell.
    lines: Collection[int] = ()
    # The lines of the old function that it is in.
    function: Collection[int] = ()
    is_new: bool = False


class UnrunTests:
    def __init__(self, runs: Runs, code: list[str], skips: Skips) -> None:
        """`code` are the changed source files."""
        self._runs, self._subject, self._run, self._code = runs, runs.subject, runs.b.run, code
        self._skips = skips
        self._can_trace = runs.suite.can("trace", runs.subject.result)
        self._unrun = {
            test: result
            for test, result in self._run.results.items()
            if result.outcome != "passed" and not runs.baseline.passed(test)
        }
        self._callers = Callers(runs.subject, runs.files.is_test, set(map(file_of, self._unrun)))
        self._distances: dict[tuple[frozenset[str], int], dict[tuple[str, str], int]] = {}

    def lacking(self) -> Iterator[Finding]:
        """Failures that prove a lack. Such tests are known to be more than those that pass here."""
        run, baseline = self._run, self._runs.baseline
        groups: dict[str, Group] = {}
        for test, result in self._unrun.items():
            if result.outcome == "failed" and result.lacks:
                groups.setdefault(result.lacks, Group([], result)).tests.append(test)
        for lack, group in groups.items():
            need = "the network" if lack == "internet" else f"a {lack}"
            message = f"{group.names} {what_happens(group.result)} in the sandbox for lack of {need}"
            finding = finding_for(
                group,
                self._subject.result,
                baseline,
                rule=NOT_VERIFIED,
                message=message,
                next_step=next_step(lack),
            )
            is_new = any(baseline.result_for(test) is None for test in group.tests)
            if is_new or (
                self._code and (self._may_matter(lack, group.tests) or not run.with_outcome("passed"))
            ):
                yield finding
            elif self._code:
                yield replace(finding, blocking=False)

    def _may_matter(self, lack: str, tests: list[str]) -> bool:
        if not all(path.endswith(".py") for path in self._code):
            return True
        if lack == "internet":
            return False
        # A web framework finds views and models by name, so the code does not show what a test reaches.
        by_name = self._runs.suite.environment.interpreter.has("django")
        return by_name or any(self._reaching(place, tests, _FAR) for place in self._places)

    def findings(self) -> Iterator[Finding]:
        """For changed code that these tests may cover and no passing test runs. Tracing is put off."""
        if not self._doubtful or not self._places:
            return
        places, traced = [place for place in self._places if self._can_be_imported(place)], SuiteRun()
        failing = [test for test in self._doubtful if self._unrun[test].outcome == "failed"]
        if all(test in self._run.lines or self._unrun[test].collector for test in failing):
            # To trace more passing tests could only clear more places.
            places = [place for place in places if self._left_to(place, self._runs.traced_so_far)]
        if self._can_trace and any(place.lines for place in places):
            traced = self._runs.trace_sample(failing)
            places = [place for place in places if self._left_to(place, traced)]
            if any(place.lines for place in places) and len(traced.results) < len(self._run.results):
                traced = self._runs.trace()
        reported = set()
        for place in places:
            if place.path not in reported and (tests := self._left_to(place, traced)):
                reported.add(place.path)
                yield self._finding(place, tests)

    def _can_be_imported(self, place: _Place) -> bool:
        """Names alone would tie a test to a new module that nothing imports. Django loads some by their names."""
        is_new_module = place.path.endswith(".py") and place.path not in self._subject.base.entries
        return (
            not is_new_module
            or self._runs.suite.environment.interpreter.has("django")
            or place.path in self._imported
        )

    @cached_property
    def _imported(self) -> set[str]:
        graph = ImportGraph(self._subject.result, self._subject.parse)
        return graph.reachable_from(set(map(file_of, self._doubtful)))

    def _finding(self, place: _Place, tests: list[str]) -> Finding:
        result = self._unrun[tests[0]]
        name = min(place.names, key=lambda name: name.startswith(QUOTED)).removeprefix(QUOTED)
        reason = result.message.partition("\n")[0].removeprefix("Skipped: ")
        fate = (
            f"is skipped in the sandbox ({reason})"
            if result.outcome == "skipped"
            else "fails with and without this patch"
        )
        return Finding(
            check="tests",
            rule=NOT_VERIFIED,
            message=f"No passing test runs this change to `{name}`, and {Group(tests, result).names} {fate}",
            path=place.path,
            line=place.line,
            key="tests-fail",
            detail=result.message,
            next_step=next_step(likely_lack(result)),
            tests=tuple(tests),
            output=result.output,
        )

    @cached_property
    def _doubtful(self) -> list[str]:
        return [
            test
            for test, result in self._unrun.items()
            if result.outcome != "skipped" or not self._skips.is_also_the_users(test, result)
        ]

    def _left_to(self, place: _Place, traced: SuiteRun) -> list[str]:
        """The doubtful tests that may cover `place`, unless a passing test runs it."""
        if not place.lines or not self._can_trace:
            reaching = self._reaching(place, self._doubtful, _FAR)
            passing = self._reaching(place, self._run.with_outcome("passed"), _FAR) if reaching else {}
            return [
                test for test, steps in reaching.items() if steps < min(passing.values(), default=_FAR + 1)
            ]
        ran = {test: {n for path, n in lines if path == place.path} for test, lines in traced.lines.items()}
        by_passing = {n for test, lines in ran.items() if not test or self._run.passed(test) for n in lines}
        if not by_passing.isdisjoint(place.lines):
            return []
        if seen := [test for test in self._doubtful if not ran.get(test, set()).isdisjoint(place.lines)]:
            return seen
        if place.is_new or not by_passing.isdisjoint(place.function):
            loaded = [test for test in self._doubtful if not self._unrun[test].collector]
            return list(self._reaching(place, loaded, _NEAR))
        return list(self._reaching(place, self._doubtful, _FAR)) or self._using_a_client(place)

    def _reaching(self, place: _Place, tests: list[str], most: int) -> dict[str, int]:
        if (place.names, most) not in self._distances:
            self._distances[place.names, most] = self._callers.distances(place.names, most)
        distances, found = self._distances[place.names, most], {}
        for test in tests:
            result = self._run.results[test]
            names = [""] if result.collector else function_of(test).replace(".", "::").split("::")[-2:]
            keys = [(path, name) for path in (file_of(test), result.path or "") for name in names]
            if steps := [distances[key] for key in keys if key in distances]:
                found[test] = min(steps)
        return found

    def _using_a_client(self, place: _Place) -> list[str]:
        """Django finds a view by its address, so any test with a client may reach one."""
        if not place.function or not self._runs.suite.environment.interpreter.has("django"):
            return []
        return list(self._reaching(replace(place, names=frozenset({"client"})), self._doubtful, 0))

    @cached_property
    def _places(self) -> list[_Place]:
        read = {path for path, _ in self._run.reads}
        data = [path for path in self._code if not path.endswith(".py") and path not in read]
        places = [_Place(path, None, frozenset({QUOTED + posixpath.basename(path)})) for path in data]
        python = [path for path in self._code if path.endswith(".py")]
        kept = {name for path in python for each in self._callers.in_file(path) for name in each.names}
        for path in python:
            old = list(definitions(self._subject.syntax(self._subject.old_files.get(path)), path))
            places += self._changed_in(path, {name for each in old for name in each.names})
            removed = (each.names - kept for each in old if isinstance(each.node, Function))
            places += [_Place(path, None, names) for names in removed if names]
        return places

    def _changed_in(self, path: str, old_names: set[str]) -> Iterator[_Place]:
        here = [each for each in self._callers.in_file(path) if each.names]
        classes = (
            n
            for n in ast.walk(self._subject.syntax(self._subject.result.read(path)))
            if isinstance(n, ast.ClassDef)
        )
        members = {member.lineno for node in classes for member in node.body}
        changes = [(s.line, s.span if s.function else None) for s in changed_statements(self._subject, path)]
        for diff in (diff for diff in self._subject.diffs if diff.change.new_path == path):
            removals = (hunk.new_offset for hunk in diff.hunks if not hunk.count("+"))
            changes += [(line, None) for line in removals if any(line in _body(each) for each in here)]
        for line, span in changes:
            for each in (each for each in here if line in each.lines and not _is_stub(each.node)):
                is_new = old_names.isdisjoint(each.names)
                if body := _body(each):
                    others = (
                        n for other in here if _is_alternative(other, each, members) for n in _body(other)
                    )
                    yield _Place(path, line, each.names, span or body, {*body, *others}, is_new)
                elif isinstance(each.node, ast.Assign | ast.AnnAssign) and not is_new:
                    # A constant is set on import, and is only checked where it is used.
                    nodes = [node for user in here if _body(user) for node in ast.walk(user.node)]
                    hints = (
                        getattr(node, field, None) for node in nodes for field in ("annotation", "returns")
                    )
                    in_hints = {part for hint in hints if hint for part in ast.walk(hint)}
                    uses = [n for n in nodes if isinstance(n, ast.Name) and n.id in each.names]
                    # A type alias does nothing when the code runs.
                    if not uses or not in_hints.issuperset(uses):
                        yield _Place(path, line, each.names, {n.lineno for n in uses})


def _is_alternative(one: Definition, other: Definition, members: set[int]) -> bool:
    """A module may define a function once for each platform. Tests that run one of them are the tests for all."""
    return one.names == other.names and members.isdisjoint((one.node.lineno, other.node.lineno))


def _is_stub(node: ast.stmt) -> bool:
    """An overload only tells a type checker about the function, and nothing ever runs it."""
    return isinstance(node, Function) and "overload" in map(last_name, node.decorator_list)


def _body(definition: Definition) -> range:
    node = definition.node
    return range(node.body[0].lineno, definition.lines.stop) if isinstance(node, Function) else range(0)
