"""Compare one project's old and new code: survey the tests, search from their calls, and confirm what differs."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field, replace

from reviewagent.events import Monitor
from reviewagent.gate.behaviour.api import parameters
from reviewagent.gate.behaviour.blocks import is_context_manager
from reviewagent.gate.behaviour.causes import Cause, Trial, causes
from reviewagent.gate.behaviour.changes import Changes, line_of
from reviewagent.gate.behaviour.confirm import Confirmed, confirm
from reviewagent.gate.behaviour.definitions import Function
from reviewagent.gate.behaviour.examples import derivations, invented_calls, readings, uses
from reviewagent.gate.behaviour.hints import Hints, hints_for
from reviewagent.gate.behaviour.new_features import crashes_in_new_features
from reviewagent.gate.behaviour.pairs import Pairs
from reviewagent.gate.behaviour.pinned import Pinned
from reviewagent.gate.behaviour.search import Search
from reviewagent.gate.behaviour.seeds import Seed, any_calls, choose, fit_for
from reviewagent.gate.behaviour.session import Side
from reviewagent.gate.behaviour.singled_out import SingledOut, singled_out
from reviewagent.gate.behaviour.steps import Script, scripts_of
from reviewagent.gate.behaviour.suppositions import Supposer
from reviewagent.gate.behaviour.usage import Usage
from reviewagent.gate.behaviour.values import Call, made, plain

# Units of counted work on each tree.
_SURVEY_BUDGET, _SEARCH_BUDGET, _LEAST_SHARE = 600_000, 900_000, 40_000
_MOST_SEEDS, _MOST_SITES, _MOST_EDITED_CALLS, _MOST_TESTS_RERUN = 30, 3, 120, 24
_SUPPOSING_BUDGET = 300_000
_MOST_SCRIPTS, _MOST_UNRELATED = 12, 10


@dataclass
class Comparison:
    confirmed: list[Confirmed] = field(default_factory=list)
    # How many differences the tests show themselves.
    pinned: int = 0
    # Why a function was not compared.
    left_out: dict[Function, str] = field(default_factory=dict)
    # Those that were called only with arguments of our own.
    untested: list[Function] = field(default_factory=list)
    was_cut_short: bool = False
    # Why the test runner ended before it had shown a call, if it did.
    runner_failure: str = ""
    singled_out: list[SingledOut] = field(default_factory=list)


def scale(changes: Changes, depth: int) -> float:
    """A large patch gets more work, but not in proportion."""
    return depth * min(
        math.sqrt(max(sum(f.is_edited and f.is_in_both for f in changes.functions) / 3, 1)), 2.5
    )


def _fails_at_once(trial: Trial) -> bool:
    """An iterator or a coroutine may fail later than its test looks."""
    return trial.old.has_result and not trial.old.manner and trial.new.is_accident and bool(trial.new.frames)


class Comparer:
    def __init__(
        self, changes: Changes, sides: tuple[Side, Side], usage: Usage, depth: int, monitor: Monitor
    ) -> None:
        self._changes, self._usage, self._depth = changes, usage, depth
        self._pairs = Pairs(sides, changes, usage, monitor)
        self._search, self._scale = Search(changes, usage, depth), scale(changes, depth)
        self._seeds: list[Seed] = []
        self._outside: dict[Seed, Trial] = {}
        self._needs_site: set[Seed] = set()
        self._visited: set[Seed] = set()
        self._supposer = Supposer(self._search, _SUPPOSING_BUDGET * self._scale)
        self._result = Comparison()

    def run(self) -> Comparison:
        result, search = self._result, self._search
        with self._pairs:
            self._seeds = self._pairs.survey(_SURVEY_BUDGET * self._scale)
            result.runner_failure = "" if self._seeds else self._pairs.current.failure
            search.edited_tests = {seed.site.test for seed in self._seeds if seed.is_test_edited}
            for marks in {seed.test_marks for seed in self._seeds}:
                search.tested |= Counter(self._changes.owner_of(point, new=is_new) for is_new, point in marks)
            self._note_new_parameters()
            self._note_constants()
            self._compare_imports()
            self._explore_all()
            unmade = [s for s in self._needs_site - self._visited if s.is_test_edited and s.way]
            most = _MOST_TESTS_RERUN * self._depth * self._pairs.has_tests
            pinned = Pinned(
                search.trials,
                self._seeds,
                unmade,
                lambda test: self._pairs.live().passes_on_old(test),
                most,
                self._changes,
            )
            import_errors = self._pairs.current.import_errors
        waiting = self._supposer.unanswered()
        for trial in crashes_in_new_features(search.trials, search.edited_tests, self._changes):
            trial.is_new_feature = True
        self._confirm(pinned)
        if not result.confirmed and self._supposer.unanswered() != waiting:  # what was found was noise
            with self._pairs:
                self._supposer.run(self._pairs.live)
            self._confirm(pinned)
        for function in (f for f in self._changes.functions if f.is_in_both):
            has_run, has_run_change = search.ran(function)
            if not has_run_change:
                is_broken = self._usage.modules[function.version.path] in import_errors
                result.left_out[function] = (
                    "changed lines not reached"
                    if has_run
                    else "module cannot be imported"
                    if is_broken
                    else "no call found"
                )
        result.was_cut_short = search.was_cut_short
        result.singled_out = singled_out(
            [t for t in search.trials if not t.call.looks_inside], pinned.trials, self._changes
        )
        return result

    def _confirm(self, pinned: Pinned) -> None:
        """What does not happen again may have stood in front of a true difference, so then there is a second round."""
        result = self._result

        def unshown(found: list[Cause]) -> list[Cause]:
            shown = {each.cause.function for each in result.confirmed}
            return [cause for cause in found if cause.function not in shown]

        for _ in range(2):
            found, result.pinned = causes(self._search.trials, pinned.trials, self._changes)
            rest = [cause for cause in found if not pinned.has_way_of(cause.trials[0])]
            result.pinned += len(found) - len(rest)
            result.confirmed += confirm(unshown(rest), self._pairs.another, self._depth)
            if not (lost := unshown(rest)):
                return
            self._search.forget([trial for cause in lost for trial in cause.trials[:2]])

    def _note_new_parameters(self) -> None:
        for key, signature in self._usage.signatures.items():
            function = self._changes.function_at(signature.path or "", signature.line)
            if function and function.old and function.new and function.new.lines[0] == signature.line:
                added = parameters(function.new.node).keys() - parameters(function.old.node).keys()
                is_spelt_out = function.old.node.args.kwarg and not function.new.node.args.kwarg
                self._usage.new_parameters[key] = set() if is_spelt_out else added & signature.optional.keys()

    def _note_constants(self) -> None:
        changes = self._changes
        names = {name for f in changes.functions for v in (f.old, f.new) if v for name in v.names}
        names |= {name for f in changes.functions for v in changes.callees(f).of_one for name in v.names}
        names |= {setting.name for setting in changes.settings}
        modules = [name for name in self._usage.modules.values() if not name.endswith("__main__")]
        self._usage.constants = self._pairs.live().constants(
            modules, sorted(n for n in names if n[-2:] != "__")
        )

    def _compare_imports(self) -> None:
        """No call reaches a module that has stopped loading, and no test need import it."""
        pair, changes = self._pairs.live(), self._changes
        kept = {diff.path for diff in changes.diffs if diff.change.old_path == diff.change.new_path}
        names = (name for path, name in self._usage.modules.items() if path in kept)
        calls = [Call(made("importlib", "import_module", plain(n))) for n in names if n in pair.import_errors]
        for trial in filter(None, self._search.begin(pair, None, calls, _SEARCH_BUDGET, _SEARCH_BUDGET)):
            if not trial.old.has_result or trial.new.has_result:
                trial.set_keys([])
            elif trial.new.error == "ModuleNotFoundError":  # it may be a new dependency, not yet installed
                trial.call = replace(trial.call, is_unusual=True)

    def _explore_all(self) -> None:
        changes, seeds = self._changes, self._seeds
        functions = sorted(changes.functions, key=lambda f: (not f.is_in_both, not f.is_edited))
        chosen = {
            f: choose(f, fit_for(f, seeds, changes), changes, _MOST_SEEDS * min(self._depth, 3))
            for f in functions
        }
        # A new function is reached through the changed ones that call it, unless it takes an inherited one's place.
        known = {seed for f in functions if f.is_in_both for seed in chosen[f]}
        plans: list[tuple[Function | None, list[Seed]]] = [
            (f, chosen[f])
            for f in functions
            if f.is_in_both or (changes.is_in_old_class(f.version) and (not f.new or set(chosen[f]) - known))
        ]
        if any(s.owner or s.new.body for s in changes.settings) or any(
            not f.new and changes.is_in_old_class(f.version) for f in changes.functions
        ):
            plans.append((None, any_calls(seeds, changes)[: _MOST_SEEDS * min(self._depth, 3)]))
        edited = [seed for seed in seeds if seed.is_test_edited and (seed.way or changes.settings)][
            :_MOST_EDITED_CALLS
        ]
        self._make_outside([*(seed for _, own in plans for seed in own), *edited])
        left = _SEARCH_BUDGET * self._scale
        weights = [1.0 if function is None or function.is_edited else 0.4 for function, _ in plans]
        # Each function gets a least share, up to as many functions as use the budget twice over.
        for at, (function, own) in enumerate(plans[: int(2 * left / _LEAST_SHARE)]):
            share, before = (
                max(left * weights[at] / sum(weights[at:]), _LEAST_SHARE),
                self._pairs.current.spent,
            )
            hints = hints_for(function, [seed.site.code for seed in own], changes, self._usage)
            self._explore(function, own, hints, share)
            if function:
                self._supposer.add(function, hints)
            # A call that hangs takes nothing from the others.
            left -= min(self._pairs.current.spent - before, share)
        for seed in [s for s in edited if s in self._needs_site - self._visited and s.is_outermost][
            : 4 * self._depth
        ]:
            self._at_site(seed, None, 0)
        self._supposer.run(self._pairs.live)

    def _make_outside(self, seeds: list[Seed]) -> None:
        """A call that goes the same way outside its test needs the test no more."""
        seeds = list(dict.fromkeys(seeds))
        free = [seed for seed in seeds if not seed.made.is_live]
        cost = max((seed.cost for seed in free), default=0)
        trials = self._search.begin(
            self._pairs.live(), None, [s.made for s in free], _SEARCH_BUDGET * self._scale / 2, cost
        )
        self._needs_site.update(seeds)
        for seed, trial in zip(free, trials, strict=True):
            if (
                trial
                and seed.way <= trial.new.way
                and trial.new.kind == ("raised" if seed.raised else "returned")
            ):
                trial.test = seed.site.test
                self._needs_site.discard(seed)
            if trial and (trial.test or trial.new.has_result):
                self._outside[seed] = trial

    def _explore(self, function: Function | None, seeds: list[Seed], hints: Hints, budget: float) -> None:
        search = self._search
        starts = [self._outside[seed] for seed in seeds if seed in self._outside]
        if (
            function
            and not seeds
            and self._usage.modules[function.version.path] in self._pairs.current.import_errors
        ):
            return
        if function and function.old and not any(t.old.has_result for t in starts):
            calls = invented_calls(function, hints) if not self._changes.has_new_job(function) else []
            invented = [t for t in search.begin(self._pairs.live(), None, calls, budget / 2) if t]
            starts += [trial for trial in invented if not trial.old.is_accident or not trial.call.is_unusual]
            self._result.untested += [function] * (not seeds and function.is_edited and function.is_in_both)
        if (
            function
            and function.is_in_both
            and not seeds
            and not any(t.marks and t.old.has_result for t in starts)
        ):
            # A key or a word that the function looks for may lead another test's call there.
            others = any_calls(self._seeds, self._changes)[:_MOST_UNRELATED]
            self._make_outside(others)
            starts += (self._outside[seed] for seed in others if seed in self._outside)
        if not function:
            search.begin(self._pairs.live(), None, list(derivations(self._changes, hints)), budget / 2)
        if calls := uses(function, hints) if function else readings(self._changes.settings, hints):
            starts += (
                t
                for t in search.begin(self._pairs.live(), None, calls, budget / 2)
                if t and (t.keys or t.marks or not function)
            )
        # A test may reach more of the change than its calls do alone, if it sets up what we cannot make again.
        reached = {mark for trial in starts for mark in trial.marks}
        lost = {
            seed: {m for m in seed.test_marks - reached if self._changes.owner_of(m[1], new=m[0]) is function}
            for seed in seeds
        }
        self._needs_site.update(seed for seed in seeds if lost[seed])
        seeds = sorted(seeds, key=lambda seed: (not lost[seed], bool(lost[seed]) and not seed.is_outermost))
        has_result = any(t.test and t.old.has_result and t.marks for t in starts) and not any(lost.values())
        sites = [seed for seed in seeds if seed in self._needs_site][
            : (_MOST_SITES - 2 * has_result) * min(self._depth, 3)
        ]
        sites = sites[: max(int(budget / 250_000), 2 * (not has_result))]
        groups = self._script_groups(function, seeds, has_result)[: max(int(budget / 400_000), 1)]
        sites = sites[: max(len(sites) - len(groups), not has_result)]
        share = budget / (len(sites) + len(groups) + 1 + has_result)
        # The function's own result shows more than its callers pass on.
        if function and not any(
            function.is_at(seed.site.code) for seed in seeds if seed not in self._needs_site
        ):
            lines = self._changes.lines_at_change(function)
            direct = [seed for seed in seeds if function.is_at(seed.site.code)]
            direct.sort(key=lambda seed: -len(lines.intersection(map(line_of, seed.way))))
            for seed in direct[: 2 * self._depth]:
                self._at_site(seed, hints, _LEAST_SHARE, function)
        outside, end = max(share * (1 + has_result), _LEAST_SHARE), self._pairs.current.spent + budget
        if search.explore(self._pairs.live(), None, starts, hints, outside, function) and has_result:
            return
        later = len(sites) + len(groups)
        end = max(end, self._pairs.current.spent + (later * share if has_result else budget))

        def next_share() -> float:
            """What one start leaves unspent goes to the others."""
            nonlocal later
            later -= 1
            return max((end - self._pairs.current.spent) / (later + 1), share, _LEAST_SHARE)

        first = len(search.trials)
        is_answered = any(
            self._run_scripts(group, hints, next_share(), function, not has_result) for group in groups
        )
        # A crash in a test's varied steps is only a note, so it is sought in the test's own call too.
        if is_answered and not any(t.old.has_result and t.new.is_accident for t in search.trials[first:]):
            return
        for at, seed in enumerate(sites):
            if self._at_site(seed, hints, next_share(), function, may_go_on=not (at or has_result or groups)):
                return

    def _script_groups(
        self, function: Function | None, seeds: list[Seed], has_result: bool
    ) -> list[list[Script]]:
        """The tests that do more than make calls which stand alone, grouped by the set-up that they share."""
        tests = dict.fromkeys(seed.site.test for seed in sorted(seeds, key=lambda s: not s.test_marks))
        outer = (seed for seed in self._seeds if seed.is_outermost and seed.site.test in tests)
        involved = {
            seed.site.test
            for seed in outer
            if not has_result
            or (function and is_context_manager(function.version))
            or seed in self._needs_site
            or any(v.kind in ("live", "after") for v in seed.made.parts)
        }
        groups: list[list[Script]] = []
        for test in [test for test in tests if test in involved][:_MOST_SCRIPTS]:
            for script in scripts_of(test, function, self._changes, self._usage):
                own = next((group for group in groups if script.can_run_at(group[0])), None)
                groups.append([script]) if own is None else own.append(script)
        return groups

    def _run_scripts(
        self, group: list[Script], hints: Hints, budget: float, function: Function | None, may_go_on: bool
    ) -> bool:
        pair, site = self._pairs.live(), group[0].site
        if not self._pairs.has_tests or self._search.is_out_of_time(pair):
            return False
        with pair.at(site) as is_there:
            if not is_there:
                return False
            trials = self._search.begin(pair, site, [script.call for script in group], budget, 10_000)
            for script, trial in zip(group, trials, strict=True):
                if trial and script.is_as_written:
                    trial.test = script.site.test
            return self._search.explore(
                pair, site, list(filter(None, trials)), hints, budget, function, may_go_on=may_go_on
            )

    def _at_site(
        self,
        seed: Seed,
        hints: Hints | None,
        budget: float,
        function: Function | None = None,
        *,
        may_go_on: bool = False,
    ) -> bool:
        pair = self._pairs.live()
        if not self._pairs.has_tests or self._search.is_out_of_time(pair):
            return False
        with pair.at(seed.site) as is_there:
            if is_there:
                calls = [seed.exact, seed.made]
                trials = self._search.begin(
                    pair, seed.site, calls, budget + 20 * seed.cost + _LEAST_SHARE, seed.cost
                )
                if trials[0]:
                    trials[0].test = seed.site.test
                    self._visited.add(seed)
                    if seed.test_passed and not seed.raised and _fails_at_once(trials[0]):
                        self._search.distrust(trials[0])
                if hints:
                    starts = list(dict.fromkeys(filter(None, trials)))
                    return self._search.explore(
                        pair, seed.site, starts, hints, budget, function, may_go_on=may_go_on
                    )
        return False
