"""Differences that the tests show themselves, by passing on one tree only."""

from __future__ import annotations

from collections.abc import Callable

from reviewagent.gate.behaviour.causes import Trial
from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.seeds import Seed


class Pinned:
    def __init__(
        self,
        trials: list[Trial],
        seeds: list[Seed],
        unmade: list[Seed],
        passes_on_old: Callable[[str], bool | None],
        most: int,
        changes: Changes,
    ) -> None:
        """`unmade` are calls of the patch's tests that were not made on both trees. At most `most` tests are run."""
        passed = {seed.site.test: seed.test_passed for seed in seeds}
        edited = {seed.site.test for seed in seeds if seed.is_test_edited}
        tested = [trial for trial in trials if trial.test and trial.keys]
        # One test for each way is enough.
        ways = {(t.marks, t.endings, t.test in edited): t.test or "" for t in reversed(tested)}
        tests = [*ways.values(), *sorted({seed.site.test for seed in unmade})]
        tests += [trial.test for trial in tested if trial.test and trial.test in edited]
        tests = sorted(dict.fromkeys(tests), key=lambda test: test not in edited)[:most]
        is_needed = any(trial.keys for trial in trials)
        telling = {test for test in tests if is_needed and passes_on_old(test) not in (None, passed[test])}
        self.trials = [trial for trial in tested if trial.test in telling]
        self._ways = {
            (frozenset(p for p in seed.way if changes.is_changed(p, new=True)), seed.raised)
            for seed in unmade
            if seed.site.test in telling
        }

    def has_way_of(self, trial: Trial) -> bool:
        """A test that fails early on the old code never gets to its later calls. Those are known by their new way."""
        way = frozenset(point for is_new, point in trial.marks if is_new)
        is_plain = not trial.is_crash and not trial.attributes
        return bool(way) and is_plain and (way, trial.new.kind == "raised") in self._ways
