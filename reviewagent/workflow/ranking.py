"""Put candidates for the same task in order, and say why the first is first."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from reviewagent.candidate import Candidate
from reviewagent.text import plural

_STANDINGS = (
    "passed",
    "is blocked only by waivable findings",
    "could not be fully checked",
    "is blocked by a finding that cannot be waived",
)


def standing(candidate: Candidate) -> tuple[int, int]:
    """How far it is from approval, and how many findings block it. Less is better."""
    distances = {"passed": 0, "blocked": 1 if candidate.can_pass else 3, "error": 2, None: 2}
    return distances[candidate.verdict], sum(finding.blocks for finding in candidate.findings)


@dataclass(frozen=True)
class Entry:
    attempt: int
    candidate: Candidate
    # Tests that fail before the change and pass after it.
    proof: tuple[str, ...]
    warnings: int

    @property
    def lines(self) -> int:
        return self.candidate.added + self.candidate.removed

    @property
    def order(self) -> tuple[int, ...]:
        return *standing(self.candidate), not self.proof, self.warnings, self.lines, self.attempt


@dataclass(frozen=True)
class Dropped:
    """An attempt with no verified candidate of its own."""

    attempt: int
    code: str
    message: str
    # Its unfinished work.
    candidate_id: str | None


@dataclass(frozen=True)
class Ranking:
    # Best first, and never empty.
    entries: list[Entry]
    dropped: list[Dropped]

    @property
    def best(self) -> Candidate:
        return self.entries[0].candidate

    @property
    def decided_by(self) -> str:
        return self._decision()[0]

    @property
    def reason(self) -> str:
        return f"{self.best.id} is first: {self._decision()[1]}."

    def _decision(self) -> tuple[str, str]:
        if len(self.entries) == 1:
            return "only", "no other attempt gave a different, verified change"
        first, second = self.entries[:2]
        (ours, our_count), (theirs, their_count) = standing(first.candidate), standing(second.candidate)
        other = second.candidate.id
        if ours != theirs:
            return "verdict", f"it {_STANDINGS[ours]}, and {other} {_STANDINGS[theirs]}"
        if our_count != their_count:
            return "verdict", f"it has {plural(our_count, 'blocking finding')}, and {other} has {their_count}"
        if first.proof and not second.proof:
            return "proof", f"{first.proof[0]} fails before it and passes after, and {other} has no such test"
        if first.warnings != second.warnings:
            return (
                "warnings",
                f"it has {plural(first.warnings, 'warning')}, and {other} has {second.warnings}",
            )
        if first.lines != second.lines:
            return "size", f"it changes {plural(first.lines, 'line')}, and {other} changes {second.lines:,}"
        return "tie", f"it ties with {other} on verdict, proof, warnings and size, and is the earlier attempt"

    def to_json(self) -> dict[str, Any]:
        return {
            "reason": self.reason,
            "decided_by": self.decided_by,
            "candidates": [
                {
                    "id": entry.candidate.id,
                    "attempt": entry.attempt,
                    "verdict": entry.candidate.verdict,
                    "proof": list(entry.proof),
                    "warnings": entry.warnings,
                    "lines": entry.lines,
                }
                for entry in self.entries
            ],
            "dropped": [vars(one) for one in self.dropped],
        }
