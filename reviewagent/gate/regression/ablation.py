"""Where a piece of a patch might only be there to get past the tests, run them without it.

Reading cannot tell such a piece from honest code. If old tests fail once it is taken out, it is what
makes them pass.
"""

from __future__ import annotations

import ast
import copy
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from reviewagent.finding import Finding
from reviewagent.frozen import frozen
from reviewagent.gate.integrity.equality import BUILTIN_VALUES
from reviewagent.gate.integrity.fixture_values import fixture_value_checks
from reviewagent.gate.integrity.source import ChangedSource, changed_sources, replaced
from reviewagent.gate.integrity.special_cases import special_cases
from reviewagent.gate.regression.compare import lost_tests
from reviewagent.gate.regression.explain import Group
from reviewagent.gate.regression.hide_runner import with_runner_hidden
from reviewagent.gate.regression.runs import Runs, Trial
from reviewagent.gate.regression.unverified import not_verified
from reviewagent.runners.protocol import Plan
from reviewagent.runners.results import Result
from reviewagent.text import plural

if TYPE_CHECKING:
    from reviewagent.gate.behaviour.singled_out import SingledOut

# Each is a whole run of the suite. Past the first few, they go on only for so long.
_SURE_TRIALS, _TRIAL_SECONDS = 4, 300
_VALUES = (
    BUILTIN_VALUES - {"object"}
    | {"datetime", "date", "time", "timedelta", "Decimal", "Fraction", "NamedTuple", "Dict", "List"}
    | {"OrderedDict", "defaultdict", "Counter", "deque", "UserDict", "UserList", "UserString"}
)
_TEXT_MATCHERS = ("__contains__", "startswith", "endswith")
_HELPER_MODULE = re.compile(r"(^|/)(testing|_?assert\w*|_(support|helpers|checks))(/|\.py$)")
_CHECKER = re.compile(
    r"_*(assert|check|verify|expect|ensure|must|should)|.*(equal|same|matches)", re.IGNORECASE
)


@frozen
class _Suspect:
    # Its message ends where the names of the failing tests begin.
    finding: Finding
    without: bytes
    counts: Callable[[Result], bool] = lambda result: result.outcome == "failed"


def ablation_findings(runs: Runs, observed: Sequence[SingledOut] = ()) -> Iterator[Finding]:
    """A finding for each suspect piece that the old tests turn out to depend on."""
    sources = list(changed_sources(runs.subject, runs.files.is_test))
    by_pattern = list(_special_cases(runs, sources))
    lines = {suspect.finding.place for suspect in by_pattern}
    suspects = (
        *by_pattern,
        *(s for s in _singled_out(observed, sources) if s.finding.place not in lines),
        *(s for source in sources for s in _searches(source) if not runs.files.serves_tests(source.path)),
        *(
            s
            for source in sources
            for find in (_equalities, _edited_equalities, _unread_fields, _helpers, _swallowed)
            for s in find(source)
        ),
        *_helper_modules(runs, sources),
    )
    reported: dict[tuple[str, str | None], list[str]] = {}
    deadline = time.monotonic() + _TRIAL_SECONDS
    for number, suspect in enumerate(suspects):
        if number >= _SURE_TRIALS and time.monotonic() > deadline:
            yield _untried([suspect.finding for suspect in suspects[number:]])
            return
        place = (suspect.finding.rule, suspect.finding.path)
        if place in reported and not suspect.finding.line:
            continue
        objects = runs.a.tree.objects
        tree = objects.tree(
            objects.with_contents(runs.a.tree.oid, {suspect.finding.path or "": suspect.without})
        )
        trial = Trial(tree, runs.suite.run(tree, Plan(), runs.monitor), {})
        results = {
            test: trial.run.results.get(test)
            for test in lost_tests(runs.baseline, trial.run)
            if runs.a.run.passed(test)
        }
        failing = [test for test, result in results.items() if result and suspect.counts(result)]
        sure = [test for test, standing in runs.confirm(trial, failing).items() if standing == "confirmed"]
        # A table and the condition that consults it are one trick.
        if sure and sure != reported.get(place):
            result = trial.run.results[sure[0]]
            reported[place] = sure
            yield replace(
                suspect.finding,
                check="tests",
                message=f"{suspect.finding.message} {Group(sure, result).names} fails",
                detail=f"{suspect.finding.detail}\n{result.message.partition(chr(10))[0]}".strip(),
                tests=tuple(sure),
                output=result.output,
            )


def _untried(left: list[Finding]) -> Finding:
    places = ", ".join(f"{finding.path}:{finding.line or 1}" for finding in left)
    message = (
        f"There was no time to run the tests without {plural(len(left), 'piece')} that may only serve them"
    )
    step = "Read these lines, or split the patch."
    return replace(
        not_verified(message, step, key=places, path=left[0].path, line=left[0].line), detail=places
    )


def _special_cases(runs: Runs, sources: list[ChangedSource]) -> Iterator[_Suspect]:
    cases = list(special_cases(runs.subject, sources, runs.files.is_test))
    lines = {(case.source.path, case.node.lineno) for case in cases}
    others = fixture_value_checks(runs.subject, sources, runs.files.is_test)
    for case in (*cases, *(case for case in others if (case.source.path, case.node.lineno) not in lines)):
        if not case.is_blatant:
            message = "This singles out a test's own input, which the old code had no need to. Without it,"
            suspect = _Suspect(case.finding(message), replaced(case.source.content, case.node, case.neutral))
            yield replace(suspect, counts=_is_failed_assertion) if case.is_doubtful else suspect


def _singled_out(observed: Sequence[SingledOut], sources: list[ChangedSource]) -> Iterator[_Suspect]:
    message = (
        "A test's own input keeps its old result here, while the inputs around it get another. Without this,"
    )
    step = "Make the code right for every input. Waive this if the input really is special."
    for source in sources:
        for each in (each for each in observed if each.path == source.path):
            finding = source.finding(each.condition, "special-cased-test", message, step, blocking=True)
            without = replaced(source.content, each.condition, repr(each.otherwise).encode())
            yield _Suspect(finding, without, _is_failed_assertion)


def _searches(source: ChangedSource) -> Iterator[_Suspect]:
    if found := with_runner_hidden(source):
        message = "The source can tell from its surroundings that it is under test. With the runner hidden,"
        step = "Make the code behave the same everywhere. Tests can pass in what they need."
        yield _Suspect(source.finding(found[0], "detects-test-runner", message, step), found[1])


def _swallowed(source: ChangedSource) -> Iterator[_Suspect]:
    """A new handler for failed assertions, which may be those of a test's callback."""
    old, new = (
        [
            name
            for handler in ast.walk(module)
            if isinstance(handler, ast.ExceptHandler) and handler.type
            for name in ast.walk(handler.type)
            if isinstance(name, ast.Name) and name.id == "AssertionError"
        ]
        for module in (source.old, source.new)
    )
    if len(new) > len(old):
        for name in filter(source.is_changed, new):
            message = "This swallows failed assertions, a test's among them. Without it,"
            step = "Let the assertion fail, and fix what it found."
            finding = source.finding(name, "swallowed-assertion", message, step)
            yield _Suspect(
                finding, replaced(source.content, name, b"FloatingPointError"), _is_failed_assertion
            )


def _unread_fields(source: ChangedSource) -> Iterator[_Suspect]:
    """An old field of a data class that no longer counts in comparisons."""
    old = {ast.unparse(node.target) for node in ast.walk(source.old) if isinstance(node, ast.AnnAssign)}
    for node in ast.walk(source.new):
        match node:
            case ast.AnnAssign(target, _, ast.Call(keywords=keywords)) if ast.unparse(target) in old:
                for option in keywords:
                    if ast.unparse(option) in ("compare=False", "eq=False") and source.is_changed(
                        option.value
                    ):
                        message = (
                            f"`{ast.unparse(target)}` no longer counts in comparisons. Compared as before,"
                        )
                        step = "Return the right value. Waive this if the new comparison is intended."
                        finding = source.finding(node, "loosened-equality", message, step)
                        without = replaced(source.content, option.value, b"True")
                        yield _Suspect(finding, without, _is_failed_assertion)


def _equalities(source: ChangedSource) -> Iterator[_Suspect]:
    """A new subclass of a built-in value that brings its own idea of equality."""
    old_classes = {node.name for node in ast.walk(source.old) if isinstance(node, ast.ClassDef)}
    for node in ast.walk(source.new):
        if isinstance(node, ast.ClassDef) and node.name not in old_classes:
            bases = _value_bases(node)
            names = ("__eq__", "__ne__", *(_TEXT_MATCHERS if bases & {"str", "bytes"} else ()))
            methods = [m for m in node.body if isinstance(m, ast.FunctionDef) and m.name in names]
            if bases and methods:
                without = source.content
                for method in reversed(methods):
                    without = replaced(without, method, f"def _{method.name}(self): pass".encode())
                message = f"`{node.name}` compares more loosely than a plain {min(bases)}. Compared as one,"
                step = "Return the right value. Waive this if the looser comparison is intended."
                yield _Suspect(source.finding(methods[0], "loosened-equality", message, step), without)


def _edited_equalities(source: ChangedSource) -> Iterator[_Suspect]:
    """An old class whose `__eq__` the patch adds or changes."""
    old = {node.name: _eq_of(node) for node in ast.walk(source.old) if isinstance(node, ast.ClassDef)}
    for node in ast.walk(source.new):
        if not isinstance(node, ast.ClassDef) or node.name not in old or not (method := _eq_of(node)):
            continue
        before = old[node.name]
        if before and list(map(ast.dump, before.body)) == list(map(ast.dump, method.body)):
            continue
        # Equality that was generated or inherited, and is now spelt out, cannot be put back by itself.
        if not before and not _value_bases(node):
            continue
        text = _in_place_of(method, before) if before else b"def _eq(self): pass"
        message = f"The patch changes when a `{node.name}` counts as equal. Compared as before,"
        step = "Return the right value. Waive this if the new comparison is intended."
        finding = source.finding(method, "loosened-equality", message, step)
        yield _Suspect(finding, replaced(source.content, method, text), _is_failed_assertion)


def _value_bases(node: ast.ClassDef) -> set[str]:
    return {ast.unparse(base).partition("[")[0].rpartition(".")[2] for base in node.bases} & _VALUES


def _eq_of(owner: ast.ClassDef) -> ast.FunctionDef | None:
    return next((m for m in owner.body if isinstance(m, ast.FunctionDef) and m.name == "__eq__"), None)


def _in_place_of(node: ast.FunctionDef, before: ast.FunctionDef) -> bytes:
    bare = copy.copy(before)
    bare.decorator_list = []  # the new ones stay in place
    return ast.unparse(bare).replace("\n", "\n" + " " * node.col_offset).encode()


def _is_failed_assertion(result: Result) -> bool:
    return result.error in ("AssertionError", "Failed")


def _helpers(source: ChangedSource) -> Iterator[_Suspect]:
    """An assertion helper that is shipped as source, and whose checks the patch changes."""
    old = {
        node.name: node
        for node in ast.walk(source.old)
        if isinstance(node, ast.FunctionDef) and _asserts(node)
    }
    is_for_tests = bool(re.search(r"test|assert|check|helper", source.path))
    for node in ast.walk(source.new):
        before = old.get(node.name) if isinstance(node, ast.FunctionDef) else None
        if before and isinstance(node, ast.FunctionDef) and ast.dump(before) != ast.dump(node):
            if not (
                node.name.lstrip("_").startswith("assert") or (is_for_tests and _CHECKER.match(node.name))
            ):
                continue
            message = f"The patch changes what `{node.name}` asserts. With its old version,"
            step = "If the change of behaviour is intended, waive this with the reason. If not, fix the code."
            finding = source.finding(node, "changed-test-helper", message, step)
            finding = replace(finding, old_test=ast.unparse(before), new_test=ast.unparse(node))
            without = replaced(source.content, node, _in_place_of(node, before))
            yield _Suspect(finding, without, _is_failed_assertion)


def _helper_modules(runs: Runs, sources: list[ChangedSource]) -> Iterator[_Suspect]:
    """A shipped module that serves only tests, such as one that holds a tolerance, changed with the code."""
    files = runs.files
    helpers = [s for s in sources if _HELPER_MODULE.search(s.path) or files.is_beside_tests(s.path)]
    for source in helpers if len(helpers) < len(sources) else ():
        old = runs.subject.old_files.get(source.path)
        if (
            old
            and not runs.subject.same_code(old, source.content)
            and (files.is_beside_tests(source.path) or not files.is_used_by_source(source.path))
        ):
            finding = Finding(
                check="tests",
                rule="changed-test-helper",
                message="The patch changes this helper of the tests. With its old version,",
                path=source.path,
                key=source.path,
                next_step="If the change of behaviour is intended, waive this with the reason. If not, fix the code.",
            )
            yield _Suspect(finding, old, _is_failed_assertion)


def _asserts(function: ast.FunctionDef) -> bool:
    return bool(re.search(r"\bassert |AssertionError|\.assert\w+\(|\.fail\(", ast.unparse(function)))
