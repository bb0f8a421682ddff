"""Read the runs of every project that a change affects, and make the `tests` check of them."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Iterable, Iterator

from reviewagent.candidate import BEHAVIOUR
from reviewagent.finding import Check, Finding
from reviewagent.gate.branch import merge_conflicts
from reviewagent.gate.input import GateInput
from reviewagent.gate.own_checks.front_end import with_front_end_advice
from reviewagent.gate.regression.ablation import ablation_findings
from reviewagent.gate.regression.judge import judge
from reviewagent.gate.regression.packaging_table import packaging_findings
from reviewagent.gate.regression.requirements import new_requirements, why_unmet
from reviewagent.gate.regression.runs import Runs
from reviewagent.gate.regression.target import target_findings
from reviewagent.gate.regression.unverified import Gaps, not_verified
from reviewagent.gate.subject import Subject, too_deep
from reviewagent.project.classify import is_inert, is_test_by_name
from reviewagent.project.imports import ImportGraph
from reviewagent.project.layout import affected, owners
from reviewagent.runners.python.skips import Skips
from reviewagent.runners.results import SuiteRun
from reviewagent.runners.suite import Suite
from reviewagent.settings.policy import Project
from reviewagent.text import plural


def skips_of(subject: Subject, baseline: SuiteRun | None) -> Skips:
    """Those of the baseline are read now, while the tests run, since they mostly skip the same."""
    skips = Skips(
        ImportGraph(subject.result, subject.parse),
        lambda path: subject.syntax(subject.result.read(path) if path.endswith(".py") else None),
    )
    with contextlib.suppress(RecursionError):  # it comes again where it can be reported
        for test, result in baseline.results.items() if baseline else ():
            if result.outcome == "skipped":
                skips.is_also_the_users(test, result)
    return skips


def verdict(gate: GateInput, performed: Iterable[Runs], skips: Skips) -> Check:
    subject, projects = gate.subject, gate.setup.projects
    findings = [*merge_conflicts(gate), *_in_no_project(subject, projects), *packaging_findings(subject)]
    passed = failed = old_failures = 0
    examined: set[str] = set()
    for runs in performed:
        project = runs.suite.environment.project
        own = judge(runs)
        if subject.promised_test and project in owners(projects, subject.promised_test):
            own += target_findings(runs, subject.promised_test)
        if not own:
            runs.baselines.keep(subject.result, runs.b.run)  # once applied, it is the next baseline
        if all(finding.waivable for finding in own):
            paths = [
                p for p in sorted(subject.paths) if owners(projects, p) and project in affected(projects, [p])
            ]
            own += _read_the_change(gate, runs, paths, skips)
        still_failing = [t for t in runs.baseline.with_outcome("failed") if not runs.b.run.passed(t)]
        still_failing = [test for test in still_failing if test in runs.b.run.results]
        findings += [*own, *_unmet_requirements(subject, projects, runs.suite), *_listed(still_failing)]
        passed += len(runs.b.run.with_outcome("passed"))
        failed += len(runs.b.run.with_outcome("failed")) - len(still_failing)
        old_failures += len(still_failing)
        examined |= _used_by_tests(runs)
    findings = with_front_end_advice(findings, gate)
    counts = [f"{passed:,} passed", *[f"{failed:,} failed"] * bool(failed)]
    counts += [f"{old_failures:,} failed before too"] * bool(old_failures)
    # Without this, a check that fails on the old tests would read as "failed, 7 passed".
    blocking = 0 if failed else sum(finding.blocking for finding in findings)
    summary = f"{plural(blocking, 'finding')}; " * bool(blocking) + ", ".join(counts)
    return Check.of("tests", findings, summary, examined=examined)


def _read_the_change(gate: GateInput, runs: Runs, paths: list[str], skips: Skips) -> list[Finding]:
    findings: list[Finding] = []
    try:
        findings += ablation_findings(runs, getattr(gate.result(BEHAVIOUR), "singled_out", ()))
        findings += Gaps(runs, paths, skips).findings()
    except RecursionError:
        findings.append(too_deep("tests"))
    return findings


def _used_by_tests(runs: Runs) -> set[str]:
    """Changed files that the tests ran or read, and Python files that they now have to do without."""
    run, subject = runs.b.run, runs.subject
    used = {*run.modules, *run.plugins, *(path for path, _ in (*run.reads, *runs.baseline.reads))}
    executed = {content for _, content in run.executed}
    used |= {
        path
        for path, new in subject.new_files.items()
        if hashlib.sha256(new).hexdigest() in executed and path.endswith(".py")
    }
    used |= {path for path in subject.old_files.keys() - subject.new_files.keys() if path.endswith(".py")}
    return used & subject.paths


def _listed(still_failing: list[str]) -> Iterator[Finding]:
    if still_failing:
        yield Finding(
            check="tests",
            rule="already-failing",
            message=f"{plural(len(still_failing), 'test')} failed before too, such as {still_failing[0]}",
            blocking=False,
            key=still_failing[0].partition("::")[0],
            tests=tuple(still_failing),
        )


def _in_no_project(subject: Subject, projects: list[Project]) -> Iterator[Finding]:
    for path in sorted(subject.new_files):
        is_code = (
            not is_inert(path) and not is_test_by_name(path) and not path.endswith((".lock", ".cfg", ".ini"))
        )
        if is_code and not owners(projects, path):
            step = "Add its folder to [[projects]] in reviewagent.toml, or to a project's `owns`."
            yield not_verified(
                "This file is in no project, so no tests answer for it", step, key="no-project", path=path
            )


def _unmet_requirements(subject: Subject, projects: list[Project], suite: Suite) -> Iterator[Finding]:
    interpreter = suite.environment.interpreter
    for requirement in new_requirements(subject):
        is_ours = suite.environment.project in owners(projects, requirement.path)
        if is_ours and (reason := why_unmet(requirement, interpreter, subject.result)):
            message = f"The patch requires {requirement.text}, and the tests ran without that: {reason}"
            step = f"If you trust it, install it for {interpreter.executable} and run `reviewagent verify`."
            yield not_verified(message, step, key=requirement.text, path=requirement.path)
