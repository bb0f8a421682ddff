"""The tests that fail on the code as it is."""

from __future__ import annotations

import posixpath

from reviewagent.errors import InputError, RefusedError
from reviewagent.events import Monitor
from reviewagent.gate.setup import Setup
from reviewagent.gate.tests.promise import selected
from reviewagent.gate.tests.results import SuiteRun
from reviewagent.gate.tests.runs import Baselines
from reviewagent.project.layout import owners
from reviewagent.settings.policy import Project
from reviewagent.workflow.desk import Desk


def baseline(desk: Desk, setup: Setup, project: Project, monitor: Monitor) -> SuiteRun:
    baselines = Baselines(setup.suite(project), desk.cache)
    return baselines.stored(setup.base) or baselines.measure(setup.base, monitor)


def failing_now(desk: Desk, monitor: Monitor) -> dict[str, str]:
    setup = desk.setup(desk.snapshot())
    runs = [baseline(desk, setup, project, monitor) for project in setup.projects]
    return {test: run.results[test].message for run in runs for test in run.with_outcome("failed")}


def require_failing(desk: Desk, setup: Setup, test: str, monitor: Monitor) -> tuple[str, str]:
    """The test's id from the repository's root, and its output. Raises unless it fails now."""
    file, separator, name = test.partition("::")
    nearby = desk.relative(file)
    path = nearby if nearby and (desk.repository.root / nearby).exists() else posixpath.normpath(file)
    node = path + separator + name
    runs = [baseline(desk, setup, project, monitor) for project in owners(setup.projects, node)]
    results = [result for run in runs for result in selected(run, node).values()]
    if failed := [result for result in results if result.outcome == "failed"]:
        return node, failed[0].output or failed[0].message
    if any(result.outcome == "passed" for result in results):
        raise RefusedError("no-change", f"{node} passes already, so no change is proposed.")
    if results:
        raise InputError(
            "test-skipped", f"{node} is skipped ({results[0].message}). Remove the mark so that it fails."
        )
    from difflib import get_close_matches

    close = get_close_matches(node, [known for run in runs for known in run.results], n=1)
    hint = f"Did you mean {close[0]}?" if close else "Name it as pytest does: tests/test_x.py::test_y."
    raise InputError("unknown-test", f"The suite has no test {node}. {hint}")
