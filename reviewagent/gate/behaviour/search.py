"""Look for calls that the old and the new code answer differently, within a budget of counted work."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from reviewagent.gate.behaviour.causes import Mark, Trial
from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.corpus import Corpus
from reviewagent.gate.behaviour.crossings import (
    as_set_up,
    carried,
    crossings,
    read_afterwards,
    with_related_texts,
)
from reviewagent.gate.behaviour.definitions import Function, is_public
from reviewagent.gate.behaviour.hints import Hints
from reviewagent.gate.behaviour.neighbours import Neighbours
from reviewagent.gate.behaviour.noise import Noise
from reviewagent.gate.behaviour.observed import with_named_texts
from reviewagent.gate.behaviour.outcomes import RESULT, Outcome, differing, other_values, varying
from reviewagent.gate.behaviour.session import USUAL_LIMIT, Pair, Site
from reviewagent.gate.behaviour.slots import simpler
from reviewagent.gate.behaviour.telling_texts import add_telling_texts
from reviewagent.gate.behaviour.turns import in_turns
from reviewagent.gate.behaviour.usage import Usage
from reviewagent.gate.behaviour.values import Call

_BATCH, _CALLS_WITH_NO_NEWS, _MOST_SHRUNK, _SHRINK_ROUNDS, _MOST_FINISHED = 200, 250, 3, 6, 2
_MOST_SECONDS, _FEWEST_STARTS, _EXTRA_SHARE, _LEAST_BATCH_COST = 30, 8, 1.5, 20_000
_FEWEST_CALLS, _MOST_IN_FULL, _POOR_START_SHARE, _MOST_CROSSED = 500, 25, 0.2, 80
# One call in so many is counted, and the others take this part of the time that it does.
_COUNTED_EVERY, _UNCOUNTED_SHARE = 12, 0.3


class Search:
    def __init__(self, changes: Changes, usage: Usage, depth: int) -> None:
        self.changes, self.usage, self._depth = changes, usage, depth
        self.trials: list[Trial] = []
        self._tried: dict[tuple[Site | None, str], Trial] = {}
        self._noise = Noise()
        self._limit = float(USUAL_LIMIT)
        self._by_ways: dict[object, tuple[frozenset[Mark], frozenset[object]]] = {}
        # By signature, the steps and sizes of the calls that were counted.
        self._counted: dict[str, tuple[float, float]] = {}
        self._reached: set[Mark] = set()
        self._false_failures: set[object] = set()
        self.edited_tests: set[str] = set()
        # By function, the most changed points that one test passes.
        self.tested: Counter[Function | None] = Counter()
        self.was_cut_short = False

    def attempt(
        self, pair: Pair, site: Site | None, calls: Iterable[Call], budget: float, *, is_exact: bool = False
    ) -> list[Trial]:
        distinct: dict[str, Call] = {}
        # One and the same call may be arrived at in an unusual way and in a usual one.
        for call in calls:
            if not (known := self._tried.get((site, call.identity))):
                if distinct.setdefault(call.identity, call).is_unusual:
                    distinct[call.identity] = call
            elif known.call.is_unusual and not call.is_unusual:
                known.call = call
                self._set_keys(known)
        fresh = list(distinct.values())
        guesses = [
            None if is_exact or not at % _COUNTED_EVERY or call.may_be_slow else self._guess(call)
            for at, call in enumerate(fresh, 1)
        ]
        was_alive = pair.is_alive
        outcomes = pair.call(fresh, budget, limit=self._limit, guesses=guesses) if fresh else []
        self.was_cut_short |= was_alive and not pair.is_alive
        for call, guess, (old, _) in zip(fresh, guesses, outcomes, strict=False):
            # A process's first call also fills caches and imports modules, so it says little of the rest.
            if guess is None and (is_exact or not call.may_be_slow) and not old.is_first:
                cost, size = self._counted.get(call.root.data, (0.0, 0.0))
                self._counted[call.root.data] = cost + old.steps, size + call.size + 20
        found = [self._trial(call, site, old, new) for call, (old, new) in zip(fresh, outcomes, strict=False)]
        self._add(found)
        self._drop_noise(pair, found)
        return found

    def _add(self, trials: list[Trial]) -> None:
        self._tried |= {(trial.site, trial.call.identity): trial for trial in trials}
        self.trials += trials

    def _finished(self, pair: Pair, trials: list[Trial]) -> Iterator[Trial]:
        """A call that was cut off may only be slow. Then what counts is how it ends."""
        by_way: dict[object, Trial] = {}
        for trial in sorted((t for t in trials if t.keys and t.was_cut_off), key=lambda trial: trial.rank):
            by_way.setdefault(trial.marks, trial)
        for trial in islice(by_way.values(), _MOST_FINISHED):
            for old, new in pair.call_to_end(trial.call):
                if not (finished := self._trial(trial.call, trial.site, old, new)).was_cut_off:
                    finished.test = trial.test
                    trial.set_keys([])
                    self._add([finished])
                    yield finished

    def _drop_noise(self, pair: Pair, trials: list[Trial]) -> None:
        """Make again the first call of each kind that differs, to learn what varies by itself."""
        for _ in range(2):  # what one way shows puts the others in doubt
            if not (unsure := self._noise.unsure(trials)):
                return
            calls = [trial.call for trial in unsure]
            again = pair.call(calls, len(calls) * self._limit, limit=self._limit, turn=1)
            for trial, (old, new) in zip(unsure, again, strict=False):
                if "unfinished" not in (old.kind, new.kind):  # its steps may not have been counted before
                    self._noise.learn(trial, {*varying(trial.old, old), *varying(trial.new, new)})
            for trial in filter(self._noise.bears_on, trials):
                self._set_keys(trial)
            if not any(map(self._noise.bears_on, unsure)):
                return

    def forget(self, unconfirmed: list[Trial]) -> None:
        """With the same facts of like calls. They vary by process, or by what an earlier call left behind."""
        self._noise.unconfirmed |= {key for trial in unconfirmed for key in trial.keys} - {RESULT}
        for trial in (trial for trial in self.trials if trial.keys):
            if trial in unconfirmed:
                trial.set_keys([])
            else:
                self._set_keys(trial)

    def _guess(self, call: Call) -> float | None:
        cost, size = self._counted.get(call.root.data, (0.0, 0.0))
        return _UNCOUNTED_SHARE * cost / size * (call.size + 20) if size else None

    def begin(
        self, pair: Pair, site: Site | None, calls: list[Call], budget: float, cost: float = 0
    ) -> list[Trial | None]:
        """`cost` is given of the tests' own calls."""
        self._limit = max(USUAL_LIMIT, 12 * cost)
        trials = self.attempt(pair, site, calls, budget, is_exact=True)
        for trial in trials:
            self._noise.note_start(trial)
        return [self._tried.get((site, call.identity)) for call in calls]

    def is_out_of_time(self, pair: Pair) -> bool:
        """Work in compiled code cannot be counted, so there is also a generous limit on processor time."""
        self.was_cut_short = self.was_cut_short or pair.seconds > _MOST_SECONDS * self._depth
        return self.was_cut_short

    def _set_keys(self, trial: Trial) -> None:
        call = trial.call
        keys = differing(trial.old, trial.new, is_unusual=call.is_unusual, ignored=self._noise.of(trial))
        # What a helper keeps to itself matters only as far as its callers show it. After an error they show nothing.
        is_shown = trial.is_public or bool(call.supposed and call.supposed.data.usual is None)
        is_hidden = not is_shown and all("._" in key and self._is_its_own(call, key) for key in keys)
        if keys and is_hidden:
            trial.parting |= {keys[0]}
        trial.set_keys(keys if keys and not is_hidden and self._is_fair(trial) else [])

    def _is_fair(self, trial: Trial) -> bool:
        """No caller of the old code gives a parameter that only the new one has. Listing runs the values' own code."""
        call, added = trial.call, self.usage.new_parameters.get(trial.call.root.data, ())
        callee = call.root.children[0]
        if callee.kind == "attr" and callee.data == "__hash__" and trial.old.ending == trial.new.ending:
            return False  # any number will do
        if call.lists_reads or any(label[:-1] in added for label in call.root.labels):
            return False
        return not call.supposed or self.changes.may_suppose(call.supposed.data, trial.old.way, trial.new.way)

    def _is_its_own(self, call: Call, key: str) -> bool:
        """Not so for what a public function does to an argument, which is its caller's object."""
        signature = self.usage.signatures.get(call.root.data)
        name = f"{self.usage.modules.get(signature.path or '', '_')}.{signature.name}" if signature else "_"
        return key.startswith(("self", RESULT)) or not is_public(name)

    def _is_open(self, call: Call) -> bool:
        signature = self.usage.signatures.get(call.root.data)
        is_named = not signature or (is_public(signature.name) and call.root.children[0].kind != "live")
        # A helper may count on what its callers give it. If they can make it crash, a call of theirs shows that.
        return is_named and self.usage.is_called_directly.get(call.root.data, True)

    def _trial(self, call: Call, site: Site | None, old: Outcome, new: Outcome) -> Trial:
        if (ways := (old.way, new.way)) not in self._by_ways:
            points = ((is_new, point) for is_new in (False, True) for point in ways[is_new])
            marks = frozenset(mark for mark in points if self.changes.is_changed(mark[1], new=mark[0]))
            self._by_ways[ways] = marks, self.changes.parting(*ways)
            self._reached |= marks
        marks, parting = self._by_ways[ways]
        if (new.error, new.frames[-1:]) in self._false_failures:
            new = replace(new, kind="unmade")
        trial = Trial(call, site, old, new, marks, is_public=self._is_open(call))
        trial.parting = frozenset() if old.is_accident else parting.union(other_values(old, new))
        self._set_keys(trial)
        return trial

    def distrust(self, trial: Trial) -> None:
        """A test's own call has failed, though not in the test. Where it did, the fork lacks something."""
        self._false_failures.add((trial.new.error, trial.new.frames[-1:]))
        trial.new = replace(trial.new, kind="unmade")
        trial.set_keys([])

    def _has_unreached(self, pair: Pair, function: Function | None) -> bool:
        unreached = pair.changed_points - self._reached
        owners = {self.changes.owner_of(point, new=is_new) for is_new, point in unreached}
        return bool(function and function.is_edited and function in owners)

    def explore(
        self,
        pair: Pair,
        site: Site | None,
        starts: list[Trial],
        hints: Hints,
        budget: float,
        function: Function | None,
        *,
        may_go_on: bool = True,
    ) -> bool:
        """Vary the starts, and whatever then takes a new way through either version. Says whether that settles it.

        While nothing differs, it may go on if the change is not all reached, still shows news or has had few calls.
        """
        chance, end = random.Random(0), pair.spent + budget
        usable = [t for t in starts if not {t.old.kind, t.new.kind} & {"unmade", "unfit"}]
        if not (usable := [t for t in usable if not t.old.is_accident] or usable):
            return False
        add_telling_texts(pair, hints, usable)
        corpus = Corpus(self.changes, function, hints.edited_keys)
        usable.sort(key=lambda trial: not corpus.marks(trial))
        if 3 * max(len(corpus.marks(trial)) for trial in usable) < self.tested[function]:
            # Other starts get further into the change.
            end, may_go_on = pair.spent + budget * _POOR_START_SHARE, False
        corpus.trials += [t for at, t in enumerate(usable) if corpus.is_news(t) or at < _FEWEST_STARTS]
        for trial in usable:
            corpus.count(trial)
        self._limit = max(USUAL_LIMIT, 12 * max(trial.old.cost for trial in corpus.trials))
        neighbours = Neighbours(hints, chance, [trial.call for trial in usable])
        for trial in sorted(usable, key=lambda trial: trial.call.size):
            neighbours.look_closely(trial)
        reaching = sorted(filter(corpus.marks, usable), key=lambda trial: -len(corpus.marks(trial)))
        other_cases = in_turns(
            [
                self._crossed(reaching),
                neighbours.of_other_cases([trial.call for trial in corpus.trials]),
                with_related_texts([trial.call for trial in reaching], hints.related),
                in_turns(with_named_texts(trial, hints) for trial in reaching),
            ]
        )
        partings = {trial.parting: trial for trial in reversed(usable)}
        used = [call for t in partings.values() for call in read_afterwards(t, function, self.usage)]
        found, idle, slow, tried = [trial for trial in starts if trial.keys], 0, 0, 0
        # What a test's own call shows is likely to be intended, and so no reason to stop.
        shown = [trial for trial in found if trial.test in self.edited_tests]

        def is_answer(trial: Trial) -> bool:
            is_shown = any(trial.endings == t.endings and trial.marks <= t.marks for t in shown)
            return not is_shown and self._is_sure(trial) and self._is_due_to(function, trial)

        begun, last_gain, ways = pair.spent, -math.inf, {trial.marks for trial in usable}
        while pair.is_alive and slow < 3 and not self.is_out_of_time(pair):
            has_found, has_unreached = any(map(is_answer, found)), self._has_unreached(pair, function)
            is_unsettled = has_unreached or pair.spent - last_gain < budget / 3 or tried < _FEWEST_CALLS
            is_open = may_go_on and not has_found and is_unsettled
            left = end + is_open * _EXTRA_SHARE * budget - pair.spent
            if left < _LEAST_BATCH_COST or idle > _CALLS_WITH_NO_NEWS * self._depth * (
                1 if has_found else 12 if is_open else 6
            ):
                break
            # Short batches at first: many differences show at once, and each batch teaches what matters.
            most = _BATCH if tried > _BATCH and not has_found else _BATCH // 2
            size = max(30, min(most, int(1.3 * left * (tried + 1) / (pair.spent - begun + 1))))
            calls = [*used[: size // 5], *islice(other_cases, size // 5), *neighbours.closest(size // 4)]
            del used[: size // 5]
            parents = corpus.choose(chance, size - len(calls), has_unreached=has_unreached)
            calls += map(neighbours.of, parents)
            idle, tried = idle + len(calls), tried + len(calls)
            for trial in self.attempt(pair, site, calls, left):
                corpus.count(trial)
                neighbours.learn(trial)
                kinds = {trial.old.kind, trial.new.kind}
                slow += trial.was_cut_off and trial.new.cost + trial.old.cost > 1e5 * self._depth
                found += [trial] * bool(trial.keys)
                is_usable = not kinds & {"unmade", "unfit", "unfinished", "exited"}
                # A failure is no start, unless nothing else gets there, as into a handler.
                is_failure = trial.old.is_accident and trial.new.is_accident
                if is_usable and corpus.is_news(trial) and (not is_failure or corpus.is_first_there(trial)):
                    corpus.trials.append(trial)
                    neighbours.look_closely(trial)
                    idle = 0
                    is_gain = corpus.marks(trial) and (trial.marks not in ways or not trial.call.is_unusual)
                    last_gain = pair.spent if is_gain else last_gain
                    ways.add(trial.marks)
                    if corpus.marks(trial) and trial.old.has_result and not trial.keys:
                        used += as_set_up(trial.call, [each.call for each in reaching])
                    if trial.parting and not trial.keys and trial.parting not in partings:
                        partings[trial.parting] = trial
                        used[:0] = read_afterwards(trial, function, self.usage)
                        elsewhere = carried(trial.call, [each.call for each in reaching])
                        other_cases = chain(elsewhere, in_turns([self._crossed([trial]), other_cases]))
        if pair.is_alive and not any(map(is_answer, found)):
            large = [
                replace(trial.call, in_full=True) for trial in corpus.large()[: _MOST_IN_FULL * self._depth]
            ]
            found += (trial for trial in self.attempt(pair, site, large, budget / 3) if trial.keys)
        first_shrunk = len(self.trials)
        self.shrink(pair, site, found, hints, budget / 4 + 60_000)
        found = [t for t in (*found, *self._finished(pair, found + self.trials[first_shrunk:])) if t.keys]
        return any(is_answer(t) for t in found if t.call.root.kind == "steps" or not t.call.is_unusual)

    def _crossed(self, trials: list[Trial]) -> Iterator[Call]:
        return islice(crossings([t.call for t in trials], self.usage.calls), _MOST_CROSSED * self._depth)

    def _is_sure(self, trial: Trial) -> bool:
        return not trial.is_slight and not self._noise.may_be_set_up(trial)

    def _is_due_to(self, function: Function | None, trial: Trial) -> bool:
        """Not so if it may be another changed function's doing."""
        owners = (self.changes.owner_of(point, new=is_new) for is_new, point in trial.marks)
        return not function or all(f is function or not (f and f.is_in_both and f.is_edited) for f in owners)

    def shrink(self, pair: Pair, site: Site | None, found: list[Trial], hints: Hints, budget: float) -> None:
        best: dict[object, Trial] = {}
        for trial in sorted(found, key=lambda trial: trial.rank):
            best.setdefault((trial.endings, trial.marks), trial)
        # Each kind of ending first, and only then further ways to the same.
        firsts = list({trial.endings: trial for trial in reversed(best.values())}.values())
        current = list(dict.fromkeys([*sorted(firsts, key=lambda t: t.rank), *best.values()]))[
            : _MOST_SHRUNK + self._depth // 2
        ]
        end = pair.spent + budget
        for _ in range(_SHRINK_ROUNDS):
            options = {
                trial: simpler(trial.call, hints.numbers)[: 4 if trial.new.kind == "unfinished" else 40]
                for trial in current
            }
            if not any(options.values()) or pair.spent > end:
                return
            self.attempt(pair, site, in_turns(options.values()), end - pair.spent)
            current = []
            for trial, calls in options.items():
                made = (self._tried.get((site, call.identity)) for call in calls)
                same = (
                    t for t in made if t and t.keys and t.endings == trial.endings and t.marks <= trial.marks
                )
                current += islice((t for t in same if t.rank < trial.rank), 1)

    def answered(self) -> set[Function | None]:
        marks = {mark for trial in self.trials if trial.keys and self._is_sure(trial) for mark in trial.marks}
        return {self.changes.owner_of(point, new=is_new) for is_new, point in marks}

    def ran(self, function: Function) -> tuple[bool, bool]:
        """Whether calls that both trees could take ran the function, and whether they ran what changed in it."""
        changes, has_run = self.changes, False
        for trial in self.trials:
            is_void = trial.old.is_accident or trial.new.kind in ("unmade", "unfit") or trial.call.supposed
            if trial.keys or not is_void:
                if any(changes.owner_of(point, new=is_new) is function for is_new, point in trial.marks):
                    return True, True
                has_run = has_run or any(changes.owner_of(p, new=True) is function for p in trial.new.way)
        return has_run, False
