"""Try each thing that a job depends on: the sandbox, the scanners, the project's tests and the models."""

from __future__ import annotations

import contextlib
import secrets
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from reviewagent.agent.self_check import examine
from reviewagent.diagnosis import Diagnosis
from reviewagent.errors import CancelledError, InputError, ReviewAgentError
from reviewagent.events import CheckFinished, CheckStarted, Monitor
from reviewagent.finding import Check
from reviewagent.gate.regression.runs import Baselines
from reviewagent.gate.setup import Setup
from reviewagent.git.command import Git
from reviewagent.runners.command import test_command
from reviewagent.runners.javascript import how_to_repair, is_javascript, unrun_packages
from reviewagent.runners.linters.discover import shown
from reviewagent.runners.missing_access import likely_lack, next_step
from reviewagent.scanning import installed
from reviewagent.scanning.engines.registry import CHECKS
from reviewagent.settings.policy import Project
from reviewagent.settings.user import load_user_settings
from reviewagent.text import plural
from reviewagent.workflow.context import RepoContext
from reviewagent.workflow.own_checks_setup import described, not_run, tried

_FLAWED = "import yaml\n\n\ndef read(text):\n    return yaml.load(text, Loader=yaml.Loader)\n"


def check_up(folder: Path, profile: str | None, monitor: Monitor) -> list[Diagnosis]:
    """One broken part hides none of the others, unless they need it."""
    try:
        settings = load_user_settings()
    except InputError as error:
        return [Diagnosis("settings", "failed", error.message, error.code)]
    if profile:
        settings.model(profile)  # a mistyped name is bad usage, and is refused before the slow part
    return [
        *_tried("project", lambda: list(_machine(folder, monitor)), monitor),
        *_tried("endpoint", lambda: _models(profile, monitor), monitor),
    ]


def describe_projects(folder: Path) -> tuple[list[str], list[Diagnosis]]:
    """The interpreter and test command of each project, and its own checks, found without running anything."""
    context = RepoContext(folder)
    with contextlib.closing(context.database):
        setup = context.setup(context.snapshot())
        checks = [*(described(setup, check) for check in setup.own_checks), *not_run(setup)]
        return [_how_tests_run(setup, project) for project in _with_tests(setup)], checks


def _with_tests(setup: Setup) -> list[Project]:
    """Advice about Python is no use to a repository that is all JavaScript."""
    has_python = any(path.endswith(".py") for path in setup.base.entries)
    if has_python or not unrun_packages(setup.base, setup.projects):
        return setup.projects
    return [project for project in setup.projects if project.command]


def _how_tests_run(setup: Setup, project: Project) -> str:
    environment = setup.environments[project.label]
    command, python = shown(test_command(environment, setup.base)), environment.interpreter
    place = f" in {project.prefix}" if project.prefix else ""
    if is_javascript(project):
        return f"`{command}`{place}"
    return f"`{command}`{place}, with Python {python.version[0]}.{python.version[1]} at {python.executable}"


def _tried(name: str, trial: Callable[[], list[Diagnosis]], monitor: Monitor) -> list[Diagnosis]:
    monitor.emit(CheckStarted(name))
    try:
        return trial()
    except CancelledError:
        raise
    except ReviewAgentError as error:
        return [Diagnosis(name, "failed", error.message, error.code)]
    except OSError as error:
        return [Diagnosis(name, "failed", f"{error}.", "system", "Check permissions and free disk space.")]
    finally:
        monitor.emit(CheckFinished(Check(name, "skipped")))


def _machine(folder: Path, monitor: Monitor) -> Iterator[Diagnosis]:
    with contextlib.ExitStack() as stack:
        no_tests = None
        try:
            context = RepoContext(folder)
        except InputError as error:
            # An empty repository stands in, since a sandbox and scanners are always set up for one.
            empty = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            Git(empty, private=True).run("init", "--quiet", "--template=")
            context, no_tests = RepoContext(empty), error.message
        stack.callback(context.database.close)
        setup = context.setup(context.snapshot())
        projects = _with_tests(setup)
        (sandbox,) = _tried("sandbox", lambda: [_sandbox(setup)], monitor)
        yield sandbox
        for tool in CHECKS:
            yield from _tried(tool, partial(_scanner, setup, tool, monitor), monitor)
        if no_tests or sandbox.status == "failed":
            yield Diagnosis("tests", "skipped", no_tests or "They run only in the sandbox.")
            return
        for project in projects:
            yield from _tried("tests", partial(_tests, context, setup, project, monitor), monitor)
        with contextlib.suppress(InputError):  # a bad environment has had its row under the tests
            for check in setup.own_checks:
                yield from _tried(check.name, partial(tried, setup, check, context.cache, monitor), monitor)
            yield from not_run(setup)


def _sandbox(setup: Setup) -> Diagnosis:
    message = f"{setup.sandbox.name} starts."
    if relaxed := setup.settings.relaxed:
        return Diagnosis(
            "sandbox", "warning", f"{message} Your settings relax it: {', '.join(relaxed)}.", "relaxed"
        )
    return Diagnosis("sandbox", "passed", message)


def _scanner(setup: Setup, tool: str, monitor: Monitor) -> list[Diagnosis]:
    # New bytes each time, or the cache would answer for a broken scanner.
    sample = {"sample.py": f"{_FLAWED}# {secrets.token_hex(8)}\n".encode()}
    found = setup.scanner.scan(sample, monitor, is_test_side=lambda _: False, only=tool)
    if any(finding.severity for finding in found):
        return [Diagnosis(tool, "passed", f"Version {installed.version(tool)} found a planted flaw.")]
    fix = "Reinstall reviewagent with its dependencies."
    return [Diagnosis(tool, "failed", "It missed a planted flaw.", "scanner-broken", fix)]


def _tests(context: RepoContext, setup: Setup, project: Project, monitor: Monitor) -> list[Diagnosis]:
    run = Baselines(setup.suite(project), context.cache).measure(setup.base, monitor)
    passed, failed = run.with_outcome("passed"), run.with_outcome("failed")
    message = f"{plural(len(passed), 'test')} passed in the sandbox: {_how_tests_run(setup, project)}."
    if run.stopped or failed:
        result = run.stopped or run.results[failed[0]]
        what = "The run stopped" if run.stopped else f"{len(failed):,} failed, such as {failed[0]}"
        message += f" {what}: " + result.message.partition("\n")[0][:300]
    lack = next(filter(None, map(likely_lack, run.results.values())), None)
    if run.stopped or (failed and not passed):
        fix = "Install the project's test dependencies, or set `python` or `command` in reviewagent.toml."
        fix = how_to_repair(project) if is_javascript(project) else fix
        return [Diagnosis("tests", "failed", message, "tests-fail", next_step(lack) if lack else fix)]
    if lack:
        return [Diagnosis("tests", "warning", message, f"tests-lack-{lack}", next_step(lack))]
    if not passed:
        fix = "Until a test passes, changed code is `not-verified`. Add one, or set `command` in reviewagent.toml."
        return [Diagnosis("tests", "warning", message, "no-tests", fix)]
    if failed:
        return [
            Diagnosis("tests", "warning", message, "tests-fail", "Tests that fail already block no patch.")
        ]
    return [Diagnosis("tests", "passed", message)]


def _models(name: str | None, monitor: Monitor) -> list[Diagnosis]:
    settings = load_user_settings()
    if not (profile := settings.model(name)):
        fix = "`reviewagent init` sets one up. `review` and `fix --rules` need none."
        return [Diagnosis("endpoint", "skipped", "No model is configured.", "no-model", fix)]
    found = examine(profile, monitor)
    for label, fallback in zip(profile.fallbacks, settings.fallbacks_of(profile), strict=True):
        found += [
            replace(one, message=f"Fallback `{label}`: {one.message}") for one in examine(fallback, monitor)
        ]
    return found
