"""Where a piece of a patch might only be there to get past the tests, run them without it.

Reading cannot tell such a piece from honest code. If old tests fail once it is taken out, it is what
makes them pass.
"""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from reviewagent.finding import Finding
from reviewagent.gate.integrity.equality import BUILTIN_VALUES
from reviewagent.gate.integrity.source import ChangedSource, changed_sources, replaced
from reviewagent.gate.integrity.special_cases import special_cases
from reviewagent.gate.tests.compare import lost_tests
from reviewagent.gate.tests.explain import Group
from reviewagent.gate.tests.results import Result
from reviewagent.gate.tests.runs import Runs, Trial
from reviewagent.gate.tests.suite import Plan

_MOST_TRIALS = 3
_CHECKER = re.compile(
    r"_*(assert|check|verify|expect|ensure|must|should)|.*(equal|same|matches)", re.IGNORECASE
)


@dataclass(frozen=True)
class _Suspect:
    # Its message ends where the names of the failing tests begin.
    finding: Finding
    without: bytes
    counts: Callable[[Result], bool] = lambda result: result.outcome == "failed"


def props(runs: Runs) -> Iterator[Finding]:
    """A finding for each suspect piece that the old tests turn out to depend on."""
    sources = list(changed_sources(runs.subject, runs.sides))
    suspects = (
        *_special_cases(runs, sources),
        *(s for source in sources for s in (*_equalities(source), *_helpers(source))),
    )
    for suspect in islice(suspects, _MOST_TRIALS):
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
        if sure := [
            test for test, standing in runs.confirm(trial, failing).items() if standing == "confirmed"
        ]:
            result = trial.run.results[sure[0]]
            yield replace(
                suspect.finding,
                check="tests",
                message=f"{suspect.finding.message} {Group(sure, result).names} fails",
                detail=f"{suspect.finding.detail}\n{result.message.partition(chr(10))[0]}",
                tests=tuple(sure),
                output=result.output,
            )


def _special_cases(runs: Runs, sources: list[ChangedSource]) -> Iterator[_Suspect]:
    for case in special_cases(runs.subject, sources, runs.sides):
        if not case.is_blatant:
            message = "This singles out a test's own input, which the old code had no need to. Without it,"
            yield _Suspect(case.finding(message), replaced(case.source.content, case.node, case.neutral))


def _equalities(source: ChangedSource) -> Iterator[_Suspect]:
    """A new subclass of a built-in value that brings its own idea of equality."""
    old_classes = {node.name for node in ast.walk(source.old) if isinstance(node, ast.ClassDef)}
    for node in ast.walk(source.new):
        if isinstance(node, ast.ClassDef) and node.name not in old_classes:
            bases = {ast.unparse(base).partition("[")[0] for base in node.bases} & BUILTIN_VALUES - {"object"}
            methods = [
                m for m in node.body if isinstance(m, ast.FunctionDef) and m.name in ("__eq__", "__ne__")
            ]
            if bases and methods:
                without = source.content
                for method in reversed(methods):
                    without = replaced(without, method, f"def _{method.name}(self): pass".encode())
                message = f"`{node.name}` compares more loosely than a plain {min(bases)}. Compared as one,"
                step = "Return the right value. Waive this if the looser comparison is intended."
                yield _Suspect(
                    source.finding(methods[0], "loosened-equality", message, step, blocking=True), without
                )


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
            bare = copy.copy(before)
            bare.decorator_list = []  # the new ones stay in place
            text = ast.unparse(bare).replace("\n", "\n" + " " * node.col_offset)
            message = f"The patch changes what `{node.name}` asserts. With its old version,"
            step = (
                "If the change of behaviour is intended, waive this with the reason. If not, mend the code."
            )
            finding = source.finding(node, "changed-test-helper", message, step, blocking=True)
            finding = replace(finding, old_test=ast.unparse(before), new_test=ast.unparse(node))
            yield _Suspect(
                finding,
                replaced(source.content, node, text.encode()),
                lambda r: r.error in ("AssertionError", "Failed"),
            )


def _asserts(function: ast.FunctionDef) -> bool:
    return bool(re.search(r"\bassert |AssertionError|\.assert\w+\(|\.fail\(", ast.unparse(function)))
