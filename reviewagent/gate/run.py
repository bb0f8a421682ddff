"""Run the checks on a change, side by side."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

from reviewagent.candidate import BEHAVIOUR, REVIEWER, Evidence
from reviewagent.errors import CancelledError, ReviewAgentError
from reviewagent.events import CheckFinished, CheckStarted, Monitor
from reviewagent.finding import Check
from reviewagent.gate.input import GateInput
from reviewagent.gate.parallel import together
from reviewagent.gate.registry import TESTS, CheckSpec, checks_for
from reviewagent.gate.scans import without_duplicates
from reviewagent.gate.subject import too_deep
from reviewagent.gate.unchecked import unchecked_files

_HEAD_START_SECONDS, _BEHAVIOUR_HEAD_START_SECONDS = 0.5, 1.0
_SHORT_SUITE_SECONDS = 0.8


def run_gate(gate: GateInput) -> Evidence:
    setup = gate.setup
    asked = [*(gate.candidate.asked if gate.candidate else ()), REVIEWER]
    specs = [spec for spec in checks_for(setup, asked) if gate.reviewer or spec.name != REVIEWER]
    checks = run_checks(specs, gate)
    return Evidence(
        setup.conditions,
        tuple(_final(check, setup.policy.waivers) for check in checks),
        (*setup.settings.relaxed, *setup.sandbox.relaxed),
        is_deep=gate.is_deep,
        required=tuple(spec.name for spec in specs if spec.is_required),
        unchecked=unchecked_files(gate.subject, checks),
    )


def run_checks(specs: Sequence[CheckSpec], gate: GateInput) -> list[Check]:
    gate = replace(gate, results={spec.name: Future() for spec in specs})
    suites = gate.suites if TESTS in gate.results else []
    spare_cores = threading.Semaphore(max((os.cpu_count() or 1) - 1, 1))

    def turn(spec: CheckSpec) -> contextlib.AbstractContextManager[object]:
        """The tests set the pace, so they start first and, unless they are very short, keep a core."""
        if spec.name == TESTS or not suites:
            return contextlib.nullcontext()
        suites[0].under_way.wait(_HEAD_START_SECONDS)
        if spec.name == BEHAVIOUR:  # it takes as long as a short suite, and makes room for a long one itself
            return contextlib.nullcontext()
        if spec.is_brief and BEHAVIOUR in gate.results:  # it leaves a core free while it looks for tests
            gate.behaviour_under_way.wait(_BEHAVIOUR_HEAD_START_SECONDS)
        is_long = any(suite.baseline and suite.baseline.seconds > _SHORT_SUITE_SECONDS for suite in suites)
        return spare_cores if is_long and not gate.results[TESTS].done() else contextlib.nullcontext()

    def run(spec: CheckSpec) -> Check:
        try:
            for name in gate.results.keys() - {REVIEWER} if spec.name == REVIEWER else spec.needs:
                gate.result(name)
            with turn(spec):
                check = guarded(spec.name, partial(spec.run, gate), gate.monitor)
        except BaseException as error:
            gate.results[spec.name].set_exception(error)
            raise
        finally:
            for suite in suites if spec.name == TESTS else ():
                suite.under_way.set()
            if spec.name == BEHAVIOUR:
                gate.behaviour_under_way.set()
            if spec.name == TESTS:
                spare_cores.release()  # their core is free for the checks that still wait
        gate.results[spec.name].set_result(check)
        return check

    return without_duplicates(together(*(partial(run, spec) for spec in specs)))


def guarded(name: str, job: Callable[[], Check], monitor: Monitor) -> Check:
    """Whatever goes wrong in a check is its `error`, and so never a pass."""
    monitor.emit(CheckStarted(name))
    started = time.monotonic()
    try:
        check = job()
    except CancelledError:
        raise
    except ReviewAgentError as error:
        check = Check(name, "error", error.message)
    except Exception as error:
        check = Check(
            name, "error", f"The check crashed ({error!r}). Fix the cause, then run `reviewagent verify`."
        )
        # A waiver must never stand in for the tests' own rules.
        if isinstance(error, RecursionError) and name != TESTS:
            check = Check.of(name, [too_deep(name)], "not analysed")
    check = replace(check, seconds=time.monotonic() - started)
    monitor.emit(CheckFinished(check))
    return check


def _final(check: Check, waivers: bool) -> Check:
    """Give each finding an id of its own, apply the policy on waivers, and drop what a subclass adds."""
    findings = {}
    for finding in check.findings:
        while finding.id in findings:
            finding = replace(finding, key=f"{finding.key}+")
        findings[finding.id] = finding if waivers else replace(finding, waivable=False)
    return Check(check.name, check.status, check.summary, check.seconds, tuple(findings.values()))
