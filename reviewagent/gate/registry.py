"""Every check, in the order in which they are shown. A new check is one folder here, and one line below."""

from __future__ import annotations

from collections.abc import Callable, Collection
from importlib import import_module

from reviewagent.candidate import APPROVAL, BEHAVIOUR, REVIEWER
from reviewagent.finding import Check
from reviewagent.frozen import frozen
from reviewagent.gate.input import GateInput
from reviewagent.gate.setup import Setup

CheckFunction = Callable[[GateInput], Check]


@frozen
class CheckSpec:
    name: str
    run: CheckFunction
    # It starts when these have ended, and reads them with `GateInput.result`. The others run beside it.
    needs: tuple[str, ...] = ()
    in_hook: bool = False
    # Whether it runs without being asked for by name.
    by_default: Callable[[Setup], bool] = lambda _setup: True
    # Whether the verdict is `error` if it has no result.
    is_required: bool = True
    # It takes far less time than `behaviour`, whose start it would slow.
    is_brief: bool = False


def _late(module: str, function: str, *more: object) -> CheckFunction:
    """The tests should be running by the time that the other checks' code is imported."""

    def run(gate: GateInput) -> Check:
        found: Check = getattr(import_module(f"reviewagent.gate.{module}"), function)(gate, *more)
        return found

    return run


TESTS = "tests"

CHECKS = [
    CheckSpec(TESTS, _late("regression.check", "check_tests")),
    CheckSpec(
        BEHAVIOUR,
        _late("behaviour.check", "check_behaviour"),
        by_default=lambda setup: setup.policy.behaviour.enabled,
    ),
    CheckSpec("bandit", _late("scans", "check_bandit"), in_hook=True, is_brief=True),
    CheckSpec("semgrep", _late("scans", "check_semgrep"), in_hook=True, is_brief=True),
    CheckSpec(
        "protections", _late("protections.check", "check_protections"), needs=(BEHAVIOUR,), in_hook=True
    ),
    CheckSpec("integrity", _late("integrity.check", "check_integrity"), is_brief=True),
    CheckSpec(APPROVAL, _late("branch", "check_approval"), by_default=lambda _setup: False),
    # It waits for all the others.
    CheckSpec(
        REVIEWER, _late("reviewer.check", "check_reviewer"), by_default=lambda s: bool(s.settings.reviewer)
    ),
]


def checks_for(setup: Setup, asked: Collection[str] = ()) -> list[CheckSpec]:
    ours = [spec for spec in CHECKS if spec.name in asked or spec.by_default(setup)]
    own = [
        CheckSpec(check.name, _late("own_checks.check", "run_own_check", check), is_required=check.is_listed)
        for check in setup.own_checks
    ]
    return sorted([*ours, *own], key=lambda spec: spec.name in (APPROVAL, REVIEWER))


def hook_checks(setup: Setup) -> list[CheckSpec]:
    return [spec for spec in CHECKS if spec.in_hook and spec.by_default(setup)]
