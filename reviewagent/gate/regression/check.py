"""The `tests` check: start the runs, and load the code that reads them while they go on."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from itertools import chain

from reviewagent.finding import Check
from reviewagent.gate.input import GateInput
from reviewagent.gate.regression.runs import Runs
from reviewagent.runners.suite import Suite


def check_tests(gate: GateInput) -> Check:
    def perform(suite: Suite) -> Runs:
        try:
            runs = Runs(gate.subject, suite, gate.cache, gate.monitor, fresh=gate.fresh)
            runs.perform()
            return runs
        finally:
            suite.under_way.set()

    with ThreadPoolExecutor(1) as pool:
        started = [pool.submit(perform, suite) for suite in gate.suites[:1]]
        for suite in gate.suites[:1]:
            suite.under_way.wait()
        from reviewagent.gate.regression.verdict import skips_of, verdict

        skips = skips_of(gate.subject, gate.suites[0].baseline if gate.suites else None)
        first = [future.result() for future in started]
    return verdict(gate, chain(first, map(perform, gate.suites[1:])), skips)
