"""Run every check on a change, side by side."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from reviewagent.candidate import Evidence
from reviewagent.events import Monitor
from reviewagent.finding import Check
from reviewagent.gate.integrity.check import check_integrity
from reviewagent.gate.parallel import together
from reviewagent.gate.scans import check_scanner, guarded
from reviewagent.gate.setup import Setup
from reviewagent.gate.subject import Subject
from reviewagent.gate.tests.check import check_tests
from reviewagent.gate.tests.suite import Suite
from reviewagent.project.layout import affected
from reviewagent.scanning.compare import merge_twins
from reviewagent.store.cache import Cache

_HEAD_START_SECONDS = 0.5


def suites_for(subject: Subject, setup: Setup) -> list[Suite]:
    paths = [*subject.paths, *filter(None, [subject.promised_test])]
    return [setup.suite(project) for project in affected(setup.projects, paths)]


def run_gate(
    subject: Subject, setup: Setup, store: Cache, monitor: Monitor, *, fresh: bool = False
) -> Evidence:
    """`fresh` runs the baseline again even if it is stored."""
    conditions, suites = setup.conditions, suites_for(subject, setup)
    jobs: dict[str, Callable[[], Check]] = {
        "tests": lambda: check_tests(subject, setup.projects, suites, store, monitor, fresh=fresh),
        "bandit": lambda: check_scanner("bandit", subject, setup, monitor),
        "semgrep": lambda: check_scanner("semgrep", subject, setup, monitor),
        "integrity": lambda: check_integrity(subject, setup),
    }

    def run(name: str) -> Check:
        # These two work in our own process, and would hold up the start of the tests.
        if name in ("bandit", "integrity") and suites:
            suites[0].under_way.wait(_HEAD_START_SECONDS)
        return guarded(name, jobs[name], monitor)

    tests, bandit, semgrep, integrity = together(*(partial(run, name) for name in jobs))
    checks = (tests, *merge_twins(bandit, semgrep), integrity)
    return Evidence(
        conditions, tuple(_final(check, setup.policy.waivers) for check in checks), setup.settings.relaxed
    )


def _final(check: Check, waivers: bool) -> Check:
    """Give each finding an id of its own, and apply the policy on waivers."""
    findings = {}
    for finding in check.findings:
        while finding.id in findings:
            finding = replace(finding, key=f"{finding.key}+")
        findings[finding.id] = finding if waivers else replace(finding, waivable=False)
    return replace(check, findings=tuple(findings.values()))
