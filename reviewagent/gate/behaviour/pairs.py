"""Keep a pair of processes at hand for one comparison, whatever ends them."""

from __future__ import annotations

import contextlib

from reviewagent.events import Monitor
from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.seeds import Seed, surveyed
from reviewagent.gate.behaviour.session import Pair, Side
from reviewagent.gate.behaviour.usage import Usage
from reviewagent.gate.behaviour.ways_of_tests import Run, falls_short, found_runs

_MOST_RESTARTS = 2


class Pairs:
    """`current` runs within a `with` block, of which there may be several."""

    def __init__(self, sides: tuple[Side, Side], changes: Changes, usage: Usage, monitor: Monitor) -> None:
        self._sides, self._changes, self._usage, self._monitor = sides, changes, usage, monitor
        self._stack, self._restarts, self._has_seeds = contextlib.ExitStack(), 0, False
        self.has_tests = bool(sides[1].request["files"])
        self.current: Pair

    def __enter__(self) -> None:
        self.current = self._stack.enter_context(self.another())

    def __exit__(self, *_exception: object) -> None:
        self._stack.close()

    def another(self, with_tests: bool = True, hash_seed: int = 0) -> Pair:
        """The caller closes it. Another seed gives another order in sets."""
        with_tests = with_tests and self.has_tests
        with contextlib.ExitStack() as stack:
            pair = Pair(self._sides, self._changes, self._monitor, with_tests=with_tests, hash_seed=hash_seed)
            stack.enter_context(pair).start()
            self._sides[1].under_way.set()
            pair.warm(self._usage.cold_tests)
            stack.pop_all()
        return pair

    def live(self) -> Pair:
        """A test that ends its process costs one start."""
        while not self.current.is_alive and self._restarts <= _MOST_RESTARTS:
            spent, self._restarts = self.current.spent, self._restarts + 1
            self.has_tests = self.has_tests and self._has_seeds and self._restarts <= _MOST_RESTARTS
            self.current = self._stack.enter_context(self.another())
            self.current.spent = spent
        return self.current

    def survey(self, budget: float) -> list[Seed]:
        if not (self.has_tests and self.current.is_alive):
            return []
        changes, usage = self._changes, self._usage
        runs = found_runs(self.current, changes, budget, usage)
        if self.current.is_alive and falls_short(runs, changes):
            runs += self._in_more_files(runs, budget)
        self.current.warm(usage.cold_tests)
        seeds = surveyed(self.current, runs, changes, budget, usage)
        self._has_seeds = bool(seeds)
        return seeds

    def _in_more_files(self, known: list[Run], budget: float) -> list[Run]:
        """The larger choice stays only if it helps, since every later process has to collect it."""
        old, new = self._sides
        files = new.request["files"] | new.more_files()
        if known and files.keys() == new.request["files"].keys():
            return []
        self._sides = (old.widened(files), new.widened(files))
        with contextlib.ExitStack() as stack:
            wider = stack.enter_context(self.another())
            runs = found_runs(wider, self._changes, budget, self._usage, known)
            if not any(run.way for run in runs):
                self._sides = (old, new)
                return []
            self._stack.close()
            self._stack.push(stack.pop_all())
        self.current = wider
        return runs
