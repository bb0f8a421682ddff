"""What the pre-commit hook found."""

from __future__ import annotations

from reviewagent.candidate import Candidate, Verdict
from reviewagent.finding import Check, Finding
from reviewagent.frozen import frozen

APPROVAL = "approval"


@frozen
class CommitReport:
    """It is never stored, and so is never a verdict for `apply`."""

    checks: tuple[Check, ...]
    # Candidates to look at next: proposed fixes, or what was copied in without approval.
    candidates: tuple[Candidate, ...] = ()
    is_empty: bool = False
    # Files with a finding that are staged as they were before a candidate was applied to them.
    stale: tuple[str, ...] = ()

    @property
    def findings(self) -> list[Finding]:
        return [finding for check in self.checks for finding in check.findings]

    @property
    def verdict(self) -> Verdict:
        if any(finding.blocks for finding in self.findings):
            return "blocked"
        return "error" if any(check.status == "error" for check in self.checks) else "passed"
