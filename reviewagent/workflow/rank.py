"""Put candidates for the same task in order, and say why the first is first."""

from __future__ import annotations

from typing import Any

from reviewagent.candidate import ADVICE, Candidate
from reviewagent.errors import CancelledError, ReviewAgentError
from reviewagent.events import Monitor, Notice
from reviewagent.frozen import frozen
from reviewagent.gate.advice.changed_tests import proof_of_new_tests, weakened_tests
from reviewagent.gate.input import suites_for
from reviewagent.gate.regression.explain import definition
from reviewagent.gate.regression.runs import Runs
from reviewagent.gate.setup import Setup
from reviewagent.runners.protocol import Plan
from reviewagent.runners.results import SuiteRun
from reviewagent.text import plural
from reviewagent.workflow.context import RepoContext
from reviewagent.workflow.verification import keeping, subject_of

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


@frozen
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


@frozen
class Dropped:
    """An attempt with no verified candidate of its own."""

    attempt: int
    code: str
    message: str
    # Its unfinished work.
    candidate_id: str | None


@frozen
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


def entry_for(
    context: RepoContext, setup: Setup, attempt: int, candidate: Candidate, monitor: Monitor
) -> Entry:
    """Only the quick parts of advice are worked out: no tracing and no mutants."""
    notes = (f for f in candidate.findings if not f.blocking and f.check != ADVICE)
    warnings = sum(note.rule != "already-failing" for note in notes)
    proof: list[str] = []
    subject = subject_of(setup, candidate.result, candidate.promised_test)
    try:
        with keeping(candidate):
            for suite in suites_for(subject, setup) if candidate.can_pass else ():
                runs = Runs(subject, suite, context.cache, monitor)
                runs.learn_baseline()
                patched = runs.baselines.stored(subject.result) or suite.run(subject.result, Plan(), monitor)
                warnings += len(list(weakened_tests(runs, patched)))
                proof += _fixed(runs, patched)
                if not proof and suite.can("select", subject.result):
                    found = proof_of_new_tests(runs, patched)
                    proof += [test for f in found if f.rule == "fails-without-fix" for test in f.tests]
    except CancelledError:
        raise
    except ReviewAgentError as error:
        monitor.emit(Notice(f"{candidate.id} is ranked without proof. {error.message}", warning=True))
    return Entry(attempt, candidate, tuple(proof), warnings)


def _fixed(runs: Runs, patched: SuiteRun) -> list[str]:
    """Old tests that now pass. One that was edited proves nothing."""
    subject, baseline = runs.subject, runs.baseline
    return [
        test
        for test in baseline.with_outcome("failed")
        if patched.passed(test)
        and definition(subject, subject.base, test, baseline.results[test])
        == definition(subject, subject.result, test, patched.results[test])
    ]
