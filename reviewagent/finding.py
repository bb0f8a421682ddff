"""What a check reports."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import KW_ONLY, asdict, field, fields
from typing import Any, Literal

from reviewagent.frozen import frozen

Severity = Literal["low", "medium", "high"]
Status = Literal["passed", "failed", "error", "pending", "skipped"]

SEVERITY_RANK: dict[Severity, int] = {"low": 0, "medium": 1, "high": 2}
NOT_VERIFIED = "not-verified"
# Any other name is that of one of the project's own checks.
BUILT_IN_CHECKS = (
    *("tests", "behaviour", "bandit", "semgrep", "protections"),
    *("integrity", "approval", "reviewer", "advice"),
)


@frozen
class Finding:
    _: KW_ONLY
    check: str
    rule: str
    message: str
    blocking: bool = True
    waivable: bool = True
    waived: bool = False
    path: str | None = None
    line: int | None = None
    # Tells this finding from others of its rule and path. It holds nothing that varies between runs.
    key: str = ""
    # The failing assertion, or the flagged code.
    detail: str = ""
    next_step: str = ""
    # From the scanners. Columns count code points from 1; the end is exclusive.
    column: int | None = None
    end_line: int | None = None
    end_column: int | None = None
    severity: Severity | None = None
    cwe: int | None = None
    fixable: bool = False
    also: tuple[str, ...] = ()  # the other scanner's rules for the same flaw, as "check/rule"
    # From the tests.
    tests: tuple[str, ...] = ()
    output: str = ""
    old_test: str | None = None
    new_test: str | None = None
    # What the agent answered when this was sent back to it. A model's words, and never evidence.
    objection: str = ""
    # The source of a test that passes on the base and fails on the result, and so shows the finding.
    proof: str = ""

    @property
    def id(self) -> str:
        identity = repr((self.check, self.rule, self.path, self.key))
        return hashlib.sha256(identity.encode()).hexdigest()[:8]

    @property
    def blocks(self) -> bool:
        return self.blocking and not self.waived

    @property
    def is_from_own_check(self) -> bool:
        return self.check not in BUILT_IN_CHECKS

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.path and self.line else self.path or ""

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id, **asdict(self)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Finding:
        known = {one.name: data[one.name] for one in fields(cls) if one.name in data}
        for name in ("also", "tests"):
            known[name] = tuple(known.get(name, ()))
        return cls(**known)


@frozen
class Check:
    name: str
    status: Status
    # One line. For an `error` it gives the cause and the next step.
    summary: str = ""
    seconds: float = 0.0
    findings: tuple[Finding, ...] = ()
    # The changed files that it looked at. Those that no check lists are the evidence's `unchecked`.
    examined: tuple[str, ...] = field(default=(), kw_only=True)

    @classmethod
    def of(
        cls,
        name: str,
        findings: list[Finding],
        summary: str,
        seconds: float = 0.0,
        *,
        examined: Iterable[str] = (),
    ) -> Check:
        """A check that ran to its end: it failed if any finding is blocking."""
        failed = any(finding.blocking for finding in findings)
        return cls(
            name,
            "failed" if failed else "passed",
            summary,
            seconds,
            tuple(findings),
            examined=tuple(examined),
        )
