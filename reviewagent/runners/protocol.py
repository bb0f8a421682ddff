"""What the gate asks of a test runner, and the limits that all runners keep."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Collection
from typing import Literal, Protocol

from reviewagent.errors import UnavailableError
from reviewagent.events import Monitor
from reviewagent.frozen import frozen
from reviewagent.git.objects import Tree
from reviewagent.process import Completed
from reviewagent.project.environment import Environment
from reviewagent.project.workspace import Workspace
from reviewagent.runners.results import Result, SuiteRun
from reviewagent.sandbox.protocol import Job

# Run single tests; note the lines that each test reaches; tell which version of a file was executed.
Ability = Literal["select", "trace", "prove-source"]
# Until the baseline says how long things take, nothing counts as a hang before `test_timeout`.
HANG_FACTOR, NEW_TEST_SECONDS = 10, 60.0


@frozen
class Plan:
    """Which tests to run, and what to observe besides their results."""

    # Tests, or whole files.
    only: Collection[str] | None = None
    # Run `only` in the order given, and not in the suite's own.
    ranked: bool = False
    skip: Collection[str] = ()
    stop_after: Collection[str] = ()
    # Files whose execution is proved, and whose lines are traced.
    watch: Collection[str] = ()
    trace: Collection[str] | bool = ()
    # After so many lines, the rest of a test is not traced.
    most_steps: int | None = None
    # Whether to note each traced call too.
    calls: bool = False
    # Without these a failure has its message and place, but less output.
    tracebacks: bool = True
    is_base: bool = False
    timeout: float | None = None
    on_result: Callable[[str, Result, SuiteRun], None] | None = None
    # The suite fills this in once it is known: it tells a hang from a slow test.
    baseline: SuiteRun | None = None


class Runner(Protocol):
    # A runner ignores the parts of a plan that need an ability it lacks.
    can: frozenset[Ability]

    def claims(self, environment: Environment, tree: Tree) -> bool: ...

    def run(self, workspace: Workspace, tree: Tree, plan: Plan, monitor: Monitor) -> SuiteRun: ...

    def with_base_settings(self, path: str, old: bytes, new: bytes) -> bytes:
        """A patched file with this runner's settings in it put back as they were."""


def run_job(workspace: Workspace, job: Job, plan: Plan, monitor: Monitor) -> Completed:
    """Passing a limit is the patch's fault only if the base stays within it."""
    done = workspace.run(job, monitor)
    if done.exceeded and plan.is_base:
        message = f"The test run passes a limit even without the patch: {done.exceeded}. Raise that limit."
        raise UnavailableError("limit-exceeded", message)
    return done


def refuse_if_merely_slow(limit: float, plan: Plan) -> None:
    """A time-out is the patch's fault only if the base gets through with time to spare."""
    if not plan.timeout and (plan.is_base or (plan.baseline and plan.baseline.seconds > limit / 2)):
        message = f"The tests took over {limit:g} s. Raise `timeout` under [tests] in reviewagent.toml."
        raise UnavailableError("tests-timed-out", message)


def cannot_start(argv: list[str], reason: str, place: str, step: str = "") -> UnavailableError:
    step = (
        step
        or f"Install the test runner {place}, or set `python` or `command` under [tests] in reviewagent.toml."
    )
    message = (
        f"`{shlex.join(argv)}` cannot start in the sandbox: {reason.removeprefix('bwrap: execvp ')}. {step}"
    )
    return UnavailableError("tests-cannot-start", message)
