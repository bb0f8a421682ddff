"""What ranks a verified candidate besides its verdict: proof that it does something, and warnings."""

from __future__ import annotations

from reviewagent.candidate import ADVICE, Candidate
from reviewagent.errors import CancelledError, ReviewAgentError
from reviewagent.events import Monitor, Notice
from reviewagent.gate.advice.changed_tests import proof_of_new_tests, weakened_tests
from reviewagent.gate.run import suites_for
from reviewagent.gate.setup import Setup
from reviewagent.gate.tests.explain import definition
from reviewagent.gate.tests.results import SuiteRun
from reviewagent.gate.tests.runs import Runs
from reviewagent.gate.tests.suite import Plan
from reviewagent.workflow.desk import Desk
from reviewagent.workflow.ranking import Entry
from reviewagent.workflow.verification import keeping, subject_of


def weigh(desk: Desk, setup: Setup, attempt: int, candidate: Candidate, monitor: Monitor) -> Entry:
    """Only the quick parts of advice are worked out: no tracing and no mutants."""
    notes = (f for f in candidate.findings if not f.blocking and f.check != ADVICE)
    warnings = sum(note.rule != "already-failing" for note in notes)
    proof: list[str] = []
    subject = subject_of(setup, candidate.result, candidate.promised_test)
    try:
        with keeping(candidate):
            for suite in suites_for(subject, setup) if candidate.can_pass else ():
                runs = Runs(subject, suite, desk.cache, monitor)
                runs.learn_baseline()
                patched = runs.baselines.stored(subject.result) or suite.run(subject.result, Plan(), monitor)
                warnings += len(list(weakened_tests(runs, patched)))
                proof += _mended(runs, patched)
                if not proof and suite.can_select(subject.result):
                    found = proof_of_new_tests(runs, patched)
                    proof += [test for f in found if f.rule == "fails-without-fix" for test in f.tests]
    except CancelledError:
        raise
    except ReviewAgentError as error:
        monitor.emit(Notice(f"{candidate.id} is ranked without proof. {error.message}", warning=True))
    return Entry(attempt, candidate, tuple(proof), warnings)


def _mended(runs: Runs, patched: SuiteRun) -> list[str]:
    """Old tests that now pass. One that was edited proves nothing."""
    subject, baseline = runs.subject, runs.baseline
    return [
        test
        for test in baseline.with_outcome("failed")
        if patched.passed(test)
        and definition(subject, subject.base, test, baseline.results[test])
        == definition(subject, subject.result, test, patched.results[test])
    ]
