"""A proposed change, with what the gate found and what people decided."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import KW_ONLY, field, replace
from typing import Any, Literal, NamedTuple

from reviewagent.errors import InputError
from reviewagent.finding import Check, Finding, Status
from reviewagent.frozen import frozen
from reviewagent.states import OPEN, State

SCHEMA = 1
ADVICE = "advice"
REVIEWER, PROVEN_FAULT = "reviewer", "proven-fault"
APPROVAL, BEHAVIOUR = "approval", "behaviour"

Verdict = Literal["passed", "blocked", "error"]
LeftOut = Literal["secret", "scratch", "ignored"]
Origin = Literal[
    "agent", "program", "rules", "patch", "branch", "staged", "working-tree", "hunks", "edit", "merge"
]


@frozen
class Evidence:
    """One complete run of the gate."""

    # A digest of the policy, rules, tool versions, installed packages and sandbox settings.
    conditions: str
    checks: tuple[Check, ...]
    relaxed: tuple[str, ...] = ()
    # None until it has been worked out; it never changes the verdict.
    advice: Check | None = None
    # The checks that the verdict rests on. One that is added to the gate later is not among them.
    required: tuple[str, ...] = field(kw_only=True)
    # The changed files that no test, scanner or project check looked at, other than prose and pictures.
    unchecked: tuple[str, ...] = field(default=(), kw_only=True)
    # Whether the search for differences in behaviour was the long one.
    is_deep: bool = field(default=False, kw_only=True)

    @property
    def digest(self) -> str:
        checks = [
            (c.name, c.status, sorted((f.id, f.waivable) for f in c.findings if f.blocking))
            for c in self.checks
        ]
        return hashlib.sha256(repr((self.conditions, checks)).encode()).hexdigest()[:16]

    def verdict(self, waived: Iterable[str] = ()) -> Verdict:
        excused = set(waived)
        blocking = [finding for check in self.checks for finding in check.findings if finding.blocking]
        if any(not finding.waivable for finding in blocking):
            return "blocked"
        ended = {check.name for check in self.checks if check.status in ("passed", "failed")}
        if not ended.issuperset(self.required):
            return "error"
        return "blocked" if any(finding.id not in excused for finding in blocking) else "passed"


class SignedWaiver(NamedTuple):
    finding: str
    rule: str  # as "check/rule"
    path: str
    reason: str
    who: str


@frozen
class Branch:
    """What a branch brings besides its two trees."""

    # With conflicts the base is the merge base, and the policy comes from this tree, the target's.
    conflicts: tuple[str, ...] = ()
    policy_tree: str | None = None
    # By commit: who signed its approval, or why it has none.
    approved: dict[str, str] = field(default_factory=dict)
    unapproved: dict[str, str] = field(default_factory=dict)
    waivers: tuple[SignedWaiver, ...] = ()
    # Why each other waiver does not count.
    ignored: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Branch:
        tuples: dict[str, Any] = {name: tuple(data[name]) for name in ("conflicts", "ignored")}
        tuples["waivers"] = tuple(SignedWaiver(*row) for row in data["waivers"])
        return cls(**data | tuples)


@frozen
class Candidate:
    _: KW_ONLY
    id: str
    base: str
    result: str
    origin: Origin
    task: str
    files: tuple[str, ...]
    added: int
    removed: int
    created: float
    state: State = "pending"
    # The test that `fix --test` promised to make pass.
    promised_test: str | None = None
    # The candidate that this one was made from, and the agent run that made it.
    parent: str | None = None
    run: str | None = None
    # The checks that were asked for, by the policy or by name. They hold for every later verification.
    asked: tuple[str, ...] = ()
    # The agent's own account of the change, and why its run ended if it did not finish.
    explanation: str | None = None
    stopped: str | None = None
    # What the agent answered when findings were sent back, and the id of the first of them.
    objection: str | None = None
    objected_to: str | None = None
    # Files that are in neither tree, each with the reason.
    left_out: dict[str, LeftOut] = field(default_factory=dict)
    # The places, as "path" or "path:line", that the round before changed and this one does not.
    taken_back: tuple[str, ...] = ()
    branch: Branch | None = None
    # The commit that `commit` last made of it.
    commit: str | None = None
    evidence: Evidence | None = None
    # The reason, by finding id.
    waivers: dict[str, str] = field(default_factory=dict)
    # The `seal` that a person approved.
    approved_seal: str | None = None

    @property
    def is_open(self) -> bool:
        """Whether it still waits for a decision, or to be applied."""
        return self.state in OPEN

    @property
    def in_place(self) -> bool:
        """Whether the change is already in the user's files, so that it ends at `approved`."""
        return self.origin in ("staged", "working-tree")

    @property
    def can_commit(self) -> bool:
        return not self.commit and (self.state == "applied" or (self.state == "approved" and self.in_place))

    @property
    def policy_tree(self) -> str:
        return (self.branch and self.branch.policy_tree) or self.base

    @property
    def verdict(self) -> Verdict | None:
        return self.evidence.verdict(self.waivers) if self.evidence else None

    @property
    def checks(self) -> list[Check]:
        if not self.evidence:
            return [Check(name, "pending") for name in (*self.asked, ADVICE)]
        no_advice: Status = "pending" if self.can_pass else "skipped"
        return [*self.evidence.checks, self.evidence.advice or Check(ADVICE, no_advice)]

    @property
    def can_pass(self) -> bool:
        """Whether it has passed, or waivers alone could make it pass."""
        if not (evidence := self.evidence):
            return False
        return evidence.verdict(f.id for check in evidence.checks for f in check.findings) == "passed"

    @property
    def needs_advice(self) -> bool:
        return self.is_open and self.can_pass and not (self.evidence and self.evidence.advice)

    @property
    def findings(self) -> list[Finding]:
        found = (finding for check in self.checks for finding in check.findings)
        said = {self.objected_to: self.objection or ""}
        return [
            replace(f, waived=f.waivable and f.id in self.waivers, objection=said.get(f.id, ""))
            for f in found
        ]

    @property
    def fixable_by_checks(self) -> list[Finding]:
        """The findings for which one of the project's own checks has a fix."""
        return [f for f in self.findings if f.fixable and f.is_from_own_check and not f.waived]

    @property
    def seal(self) -> str:
        """Names exactly what a person is shown: both trees, the evidence and the waivers."""
        waived = sorted(finding.id for finding in self.findings if finding.waived)
        shown = (self.base, self.result, self.evidence and self.evidence.digest, waived)
        return hashlib.sha256(repr(shown).encode()).hexdigest()[:16]

    def finding(self, prefix: str) -> Finding:
        matches = [finding for finding in self.findings if prefix and finding.id.startswith(prefix)]
        if len(matches) != 1:
            problem = "Several findings start with" if matches else "There is no finding"
            raise InputError(
                "unknown-finding", f"{problem} `{prefix}`. `reviewagent show {self.id}` lists them."
            )
        return matches[0]

    def to_json(self) -> dict[str, Any]:
        return {
            "schema": SCHEMA,
            "id": self.id,
            "state": self.state,
            "verdict": self.verdict,
            "files": list(self.files),
            "relaxed": list(self.evidence.relaxed if self.evidence else ()),
            "unchecked": list(self.evidence.unchecked if self.evidence else ()),
            "checks": [
                {"name": c.name, "status": c.status, "seconds": round(c.seconds, 2), "summary": c.summary}
                for c in self.checks
            ],
            "findings": [finding.to_json() for finding in self.findings],
            "waivers": self.waivers,
            "commit": self.commit,
            "explanation": self.explanation,
            "objection": self.objection,
            "left_out": self.left_out,
            "taken_back": list(self.taken_back),
            **{
                name: getattr(self, name)
                for name in ("origin", "task", "base", "result", "added", "removed", "created", "parent")
            },
        }


@frozen
class Offer:
    """What a person is asked to agree to."""

    candidate: Candidate
    # The steps that are left.
    approves: bool
    applies: bool
    # It was verified again just now, and the person has not seen this evidence.
    evidence_changed: bool = False


@frozen
class Applied:
    candidate: Candidate
    # The work tree had moved on, and the patch passed on it again.
    carried_over: bool
    # Files that were edited while that ran, and so were not tested with the patch.
    untested: tuple[str, ...]
