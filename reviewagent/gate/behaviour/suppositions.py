"""The last resort where no argument shows a difference: suppose that the changed code reads another value.

Many a fault needs a state that no call near the tests' brings about, such as a closed file or a header that is there.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from reviewagent.gate.behaviour.causes import Trial
from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.corpus import Corpus
from reviewagent.gate.behaviour.definitions import Function
from reviewagent.gate.behaviour.hints import Hints
from reviewagent.gate.behaviour.inner_calls import Calls, with_notes, with_other_truth
from reviewagent.gate.behaviour.reads import short_source
from reviewagent.gate.behaviour.search import Search
from reviewagent.gate.behaviour.session import Pair, Site
from reviewagent.gate.behaviour.slots import slots, varied
from reviewagent.gate.behaviour.turns import in_turns
from reviewagent.gate.behaviour.usage import Usage
from reviewagent.gate.behaviour.values import Call, Supposed, Value, call_of
from reviewagent.gate.behaviour.variants import Variants

_MOST_FUNCTIONS, _MOST_CALLS, _MOST_SITES, _MOST_SPREAD = 6, 5, 2, 3
# By a read's distance from the change.
_MOST_VARIANTS = (30, 16, 5)
_MOST_VALUES_FIRST, _MOST_UNVARIED, _MOST_MESSAGES = 5, 60, 3


class Supposer:
    def __init__(self, search: Search, budget: float) -> None:
        self._search, self._budget = search, budget
        # Of the functions for which nothing has been supposed yet.
        self._hints: dict[Function, Hints] = {}

    def add(self, function: Function, hints: Hints) -> None:
        if function.is_in_both or any(each.function is function for each in self._search.changes.dropped):
            self._hints[function] = hints

    def unanswered(self) -> list[Function]:
        """Where a function only uses a changed value, an answer through any user of that value will do."""
        found = self._search.answered()
        shown = {setting for function in found if function for setting in function.settings}
        return [
            f for f in self._hints if f not in found and (f.is_edited or not shown.issuperset(f.settings))
        ]

    def run(self, live_pair: Callable[[], Pair]) -> None:
        search, functions = self._search, self.unanswered()[:_MOST_FUNCTIONS]
        for function in functions:
            hints, share = self._hints.pop(function), self._budget / len(functions)
            if search.changes.reads and function.is_in_both:
                self._suppose_reads(live_pair, function, hints, share)
            # Each of these says less than the one before.
            for calls_for in (with_other_truth, with_notes):
                if function not in search.answered():
                    by_site = calls_for(search.trials, function, search.changes)
                    self._try(live_pair, by_site, function, hints, share / 3)

    def _pair_if_open(self, live_pair: Callable[[], Pair], function: Function) -> Pair | None:
        """None once the function shows a difference, or the time is up."""
        if function in self._search.answered():
            return None
        return None if self._search.is_out_of_time(pair := live_pair()) else pair

    def _suppose_reads(
        self, live_pair: Callable[[], Pair], function: Function, hints: Hints, budget: float
    ) -> None:
        search, first = self._search, len(self._search.trials)
        by_site = _calls_to_repeat(search.trials, function, search.changes, search.usage)
        each = budget / max(sum(map(len, by_site.values())), 1)
        for site, calls in by_site.items():
            if pair := self._pair_if_open(live_pair, function):
                self._at(pair, site, calls, function, hints, each * len(calls))
        if pair := self._pair_if_open(live_pair, function):
            calls = _on_other_calls(search.trials[first:], search.trials[:first])
            search.attempt(pair, None, calls, budget / 2)

    def _try(
        self, live_pair: Callable[[], Pair], by_site: Calls, function: Function, hints: Hints, budget: float
    ) -> None:
        for site, calls in islice(by_site.items(), _MOST_SITES):
            if pair := self._pair_if_open(live_pair, function):
                with pair.at(site) as is_there:
                    trials = self._search.attempt(pair, site, calls[: _MOST_UNVARIED * is_there], budget)
                    self._search.shrink(pair, site, [t for t in trials if t.keys], hints, budget)

    def _at(
        self,
        pair: Pair,
        site: Site | None,
        calls: list[Call],
        function: Function,
        hints: Hints,
        budget: float,
    ) -> None:
        search = self._search
        with pair.at(site) as is_there:
            listed = search.attempt(pair, site, calls, budget, is_exact=True) if is_there else []
            starts = search.attempt(
                pair, site, _first_suppositions(listed, function, search.changes, hints), budget
            )
            search.explore(pair, site, starts, hints, budget / 2, function, may_go_on=False)
            if is_there and function not in search.answered():
                starts = _further_in(search.trials, site)
                search.explore(pair, site, starts, hints, budget / 2, function, may_go_on=False)


def _calls_to_repeat(trials: list[Trial], function: Function, changes: Changes, usage: Usage) -> Calls:
    """A few that go different ways through the function, and as far into its change as any."""
    corpus, signs = Corpus(changes, function, []), _signs_of_distinct(trials, function, changes)
    direct = {trial for trial in signs if _is_direct(trial.call, function, usage)}
    passed: set[object] = set()
    has_direct = False
    found: Calls = {}

    def worth(trial: Trial) -> tuple[int, ...]:
        # The function's own result shows the most, and a caller's shows what comes of it.
        is_new = bool(signs[trial] - passed), (trial in direct) != has_direct
        marks = corpus.marks(trial)
        # An error hides most of what the function has done.
        is_fit = bool(marks), trial.old.has_result, *is_new, bool(found and trial.test)
        return (
            bool(marks - passed),
            bool(trial.parting - passed),
            any(is_new),
            *is_fit,
            len(marks),
            corpus.closeness(trial),
        )

    for _ in range(_MOST_CALLS):
        waiting = [t for t in signs if t.site in found or len(found) < _MOST_SITES]
        if trial := max(waiting, key=worth, default=None):
            passed |= {*signs.pop(trial), *trial.marks, *trial.parting}
            has_direct |= trial in direct
            found.setdefault(trial.site, []).append(replace(trial.call, lists_reads=True))
    # What one version does not reset shows the next time.
    for calls in found.values() if function.stores_otherwise else ():
        calls += list(filter(None, map(_second_time, calls)))[:2]
    return found


def _second_time(call: Call) -> Call | None:
    root, callee = call.root, call.root.children[0]
    if root.kind != "call" or callee.kind != "attr":
        return None
    used = Value("after", None, (callee.children[0], root.on(Value("it"))))
    return replace(call, root=root.on(used))


def _signs_of_distinct(
    trials: list[Trial], function: Function, changes: Changes
) -> dict[Trial, frozenset[int]]:
    """The plainest call on each way through the function, with the points and kinds of value on that way."""
    usable = (t for t in trials if not (t.old.is_accident or t.call.supposed or t.call.in_full))
    own: dict[frozenset[int], frozenset[int]] = {}
    best: dict[object, tuple[Trial, frozenset[int]]] = {}
    for trial in sorted(usable, key=lambda t: (not t.test, t.call.is_unusual, bool(t.site), t.call.size)):
        if (way := trial.new.way) not in own:
            own[way] = frozenset(p for p in way if changes.owner_of(p, new=True) is function)
        # Odd arguments bring odd kinds of value, which are no better a start.
        signs = own[way] if trial.call.is_unusual and not trial.test else own[way] | trial.old.shapes
        signs |= {-point for is_new, point in trial.marks if not is_new}
        if own[way]:
            best.setdefault((signs, trial.marks, trial.parting, trial.call.root.data), (trial, signs))
    return dict(best.values())


def _is_direct(call: Call, function: Function, usage: Usage) -> bool:
    called = usage.signatures.get(call.root.data)
    return bool(called and function.is_at((called.path or "", "", called.line)))


def _first_suppositions(
    listed: list[Trial], function: Function, changes: Changes, hints: Hints
) -> list[Call]:
    """Each read of these calls with its likeliest other values, the reads nearest to the change first."""
    variants = Variants(hints)
    streams: list[tuple[int, Iterator[Call]]] = []
    late: list[tuple[int, Iterator[Call]]] = []
    turns = Counter[str]()
    for trial in listed:
        plain = replace(trial.call, lists_reads=False, is_unusual=True)
        for distance, holder in _holders(trial, changes):
            call = replace(plain, supposed=holder)
            if holder.data.name[-1] == ":" and _is_direct(call, function, hints.usage):
                continue  # its arguments have been varied
            if holder.data.usual is None:
                streams.append((0, _with_messages(call, holder, changes.reads[holder.data.name].messages)))
            elif changes.may_suppose(holder.data, trial.old.way, trial.new.way):
                others = (other for other in _others(call, variants) if other.supposed != holder)
                # A read that gives many values, as in a loop, is not worth more turns than another.
                turns[holder.data.name] += 1
                own = late if turns[holder.data.name] > _MOST_VALUES_FIRST else streams
                own.append((distance, islice(others, _MOST_VARIANTS[distance])))
    ranked = (sorted(group, key=lambda each: each[0]) for group in (streams, late))
    return [call for group in ranked for call in in_turns(stream for _, stream in group)]


def _with_messages(call: Call, holder: Value, messages: list[tuple[Value, ...]]) -> Iterator[Call]:
    """A handler may ask what the error says."""
    yield call
    for message in messages[:_MOST_MESSAGES]:
        yield replace(call, supposed=holder.with_child(0, call_of(holder.children[0], *message)))


def _further_in(trials: list[Trial], site: Site | None) -> list[Trial]:
    """Those that part the trees, or reach changed lines which no call reaches by itself, as starts for other arguments."""
    reached = {mark for trial in trials if not trial.call.supposed for mark in trial.marks}
    own = (trial for trial in reversed(trials) if trial.site == site and trial.call.supposed)
    found = {(t.marks, t.parting): t for t in own if t.marks - reached or t.parting}
    return [replace(t, call=replace(t.call, keeps_supposed=True)) for t in found.values()]


def _on_other_calls(supposing: list[Trial], earlier: list[Trial]) -> list[Call]:
    """What parts the trees in one call to no effect may have one in another."""
    partings = {trial.parting for trial in earlier}
    telling = (t.call.supposed for t in reversed(supposing) if t.parting and t.parting not in partings)
    by_read = {value.data.name: value for value in telling if value and value.children[0].kind != "live"}
    calls = [trial.call for trial in earlier if trial.test and trial.marks and not trial.site]
    return [
        replace(call, supposed=value, is_unusual=True)
        for call in calls
        for value in list(by_read.values())[-_MOST_SPREAD:]
    ]


def _holders(trial: Trial, changes: Changes) -> Iterable[tuple[int, Value]]:
    """Each value that was read, and each error, with its distance from the change."""
    found: dict[object, tuple[int, Value]] = {}
    for is_new, outcome in ((True, trial.new), (False, trial.old)):
        for name, line, column, usual, value in (each for each in outcome.reads if each[0] in changes.reads):
            node, distance = changes.reads[name].places.get((is_new, line, column), (None, 1))
            if (key := (name, usual or value)) not in found or distance < found[key][0]:
                shown = short_source(node) if node else name
                holder = Value("supposed", Supposed(name, usual, shown), (value,), (name.rstrip(":="),))
                found[key] = distance, holder
    return found.values()


def _others(call: Call, variants: Variants) -> Iterator[Call]:
    whole, *parts = (
        map(partial(varied, call, slot), variants.of(slot, call)) for slot in slots(call.open_part)
    )
    return in_turns([whole, in_turns(parts)])
