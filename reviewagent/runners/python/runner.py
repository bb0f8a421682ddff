"""Start pytest, unittest or Django with the probe inside."""

from __future__ import annotations

import json
import posixpath
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from reviewagent.events import Monitor
from reviewagent.git.objects import Tree
from reviewagent.project.classify import is_test_by_name
from reviewagent.project.environment import Environment
from reviewagent.project.workspace import Workspace
from reviewagent.runners import protocol
from reviewagent.runners.command import test_command
from reviewagent.runners.protocol import Ability, Plan
from reviewagent.runners.python.records import Recording
from reviewagent.runners.python.settings_sections import with_base_section
from reviewagent.runners.results import SuiteRun, last_error, output_of
from reviewagent.sandbox.protocol import Job, Mount

_PROBE = Mount(Path(__file__).with_name("reviewagent_probe"), Path("/run/reviewagent/reviewagent_probe"))
_START = "import sys; sys.path[0] = '/run/reviewagent'; from reviewagent_probe.main import main; main()"
_PYTEST = ("pytest", "py.test")
_SHORTEST_HANG, _EXIT_SECONDS = 15.0, 5.0


class PythonRunner:
    can = frozenset[Ability]({"select", "trace", "prove-source"})
    with_base_settings = staticmethod(with_base_section)

    def claims(self, environment: Environment, tree: Tree) -> bool:
        return bool(_entry(environment, tree))

    def run(self, workspace: Workspace, tree: Tree, plan: Plan, monitor: Monitor) -> SuiteRun:
        environment, recording = workspace.environment, Recording(plan.on_result)
        project, python = environment.project, environment.interpreter.executable
        entry = _entry(environment, tree)
        is_pytest = entry[1] == "pytest"
        whole = plan.only is None and not plan.stop_after
        before, is_judged = None if plan.is_base else plan.baseline, whole and plan.trace is not True
        request = {
            "word": recording.word,
            "canary": recording.canary if whole else None,
            "only": None if plan.only is None else list(plan.only),
            "ranks": {test: rank for rank, test in enumerate(plan.only or ()) if plan.ranked},
            "skip": list(plan.skip),
            "stop_after": list(plan.stop_after),
            "watch": list(plan.watch),
            "trace": plan.trace if plan.trace is True else list(plan.trace or ()),
            "calls": plan.calls,
            "most_steps": plan.most_steps,
            "tracebacks": plan.tracebacks,
            "reads": whole,
            "coverage": is_judged and not plan.skip,
            # With a base that leaves something running, there is nothing to wait for.
            "exit_seconds": (0 if before and before.left_running else _EXIT_SECONDS) if is_judged else None,
            "folder": _folder_on_path(environment, tree, plan.baseline),
            "test_files": [] if is_pytest else list(filter(is_test_by_name, tree.entries)),
        }
        job = replace(
            probe_job(environment, tree, request, plan.timeout or project.timeout),
            on_start=recording.start,
            on_stdout=recording.feed,
            is_stalled=lambda: _is_stalled(recording, plan.baseline, project.test_timeout),
        )
        done = protocol.run_job(workspace, job, plan, monitor)
        if not recording.ready and not done.timed_out and plan.is_base:
            reason = last_error(output_of(done))
            raise protocol.cannot_start(test_command(environment, tree), reason, f"for {python}")
        if done.seconds >= job.timeout:
            protocol.refuse_if_merely_slow(project.timeout, plan)
        return recording.finish(done, expects_collection=is_pytest)


def probe_job(environment: Environment, tree: Tree, request: dict[str, Any], timeout: float) -> Job:
    """Start the probe on the project's test command, or on the request's own `command`."""
    source_folder = f"{environment.project.prefix}src/"
    has_source_folder = any(path.startswith(source_folder) for path in tree.entries)
    common = {
        "command": _entry(environment, tree),
        "folder": _folder_on_path(environment, tree, None),
        "places": [*((str(c.location), c.path) for c in environment.copies), (str(environment.root), "")],
        "first": environment.import_roots,
        "last": [str(environment.root / source_folder)] if has_source_folder else [],
    }
    return Job(
        [str(environment.interpreter.executable), "-c", _START],
        environment.folder,
        timeout,
        mounts=[_PROBE],
        env={"DJANGO_TEST_PROCESSES": "1"},
        stdin=json.dumps(common | request).encode() + b"\n",
        output_limit=2**20,
    )


def _entry(environment: Environment, tree: Tree) -> list[str]:
    """["module" or "script", its name, arguments...], or nothing if the probe cannot enter the command."""
    argv = test_command(environment, tree)
    name, arguments = posixpath.basename(argv[0]), argv[1:]
    if name in _PYTEST:
        return ["module", "pytest", *arguments]
    is_python = bool(re.fullmatch(r"python[\d.]*", name))
    if is_python and arguments[:2] in (["-m", "pytest"], ["-m", "unittest"], ["-m", "django"]):
        return ["module", *arguments[1:]]
    script = arguments if is_python else argv
    is_known = script and posixpath.basename(script[0]) in ("manage.py", "runtests.py")
    return ["script", *script] if is_known and not environment.project.junit else []


def _folder_on_path(environment: Environment, tree: Tree, baseline: SuiteRun | None) -> str:
    """`python -m pytest` imports from the current folder first, and `pytest` not at all."""
    if environment.project.command:
        return "never" if posixpath.basename(test_command(environment, tree)[0]) in _PYTEST else "first"
    return "never" if baseline and baseline.works_without_folder else "if needed"


def _is_stalled(recording: Recording, baseline: SuiteRun | None, limit: float) -> bool:
    if recording.has_ended:
        limit = _SHORTEST_HANG
    elif baseline and baseline.collected:
        is_known = all(test in baseline.results for test in recording.running)
        least = _SHORTEST_HANG if is_known else protocol.NEW_TEST_SECONDS
        limit = min(limit, max(least, protocol.HANG_FACTOR * baseline.slowest))
    return recording.quiet_seconds > limit
