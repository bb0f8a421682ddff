"""Sort the calls that differ by their cause, which shows in the way that each takes through the changed lines."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.definitions import Function, Setting
from reviewagent.gate.behaviour.far_fetched import is_far_fetched
from reviewagent.gate.behaviour.outcomes import Outcome
from reviewagent.gate.behaviour.session import Site
from reviewagent.gate.behaviour.values import Call

# A point on a changed line, and whether it is in the new code.
Mark = tuple[bool, int]
# These methods are meant to answer so when there is nothing to give, with or without a `raise`.
_REFUSALS = {
    **dict.fromkeys(("__getitem__", "__delitem__", "pop", "popitem"), ("IndexError", "KeyError")),
    "__next__": ("StopIteration",),
    "__getattr__": ("AttributeError",),
}


@dataclass(eq=False)
class Trial:
    """One call, made on both trees."""

    call: Call
    site: Site | None
    old: Outcome
    new: Outcome
    marks: frozenset[Mark]
    # The facts that differ.
    keys: list[str] = field(default_factory=list)
    # The test that makes this very call.
    test: str | None = None
    # Callers outside the project's own code can make it.
    is_public: bool = True
    # It is bad input to what the patch adds, which the old code refused.
    is_new_feature: bool = False
    # What differed inside, though it may not show: lines that only one tree passed, variables and private state.
    parting: frozenset[object] = frozenset()

    def set_keys(self, keys: list[str]) -> None:
        self.keys = keys
        for name in ("endings", "attributes", "is_slight"):  # cached, and made from the keys
            vars(self).pop(name, None)

    @property
    def was_cut_off(self) -> bool:
        return "unfinished" in (self.old.kind, self.new.kind)

    @property
    def is_crash(self) -> bool:
        if not (self.keys and self.old.kind == "returned" and self.new.is_accident):
            return False
        callee = self.call.root.children[0]
        if callee.kind == "attr" and self.new.error in _REFUSALS.get(callee.data, ()):
            return False
        if (
            self.is_new_feature
            or self.old.is_broken
            or (not self.test and is_far_fetched(self.call, self.new))
        ):
            return False
        # Code that has become slower on a large input has not hung.
        return (
            self.is_public and not self.call.is_unusual and (self.new.kind != "unfinished" or self._is_small)
        )

    @property
    def _is_small(self) -> bool:
        numbers = (v.data for v in self.call.parts if v.kind == "plain" and type(v.data) in (int, float))
        return self.call.size < 200 and all(abs(number) <= 500 for number in numbers)

    @cached_property
    def endings(self) -> tuple[str, str, str]:
        effect = self.keys[0].partition(" ")[0] if self.keys and self.keys[0].startswith("<") else ""
        return self.old.ending, self.new.ending, effect

    @cached_property
    def attributes(self) -> frozenset[str]:
        """The public attributes of the result or of an argument that differ."""
        return frozenset(found[1] for key in self.keys if (found := re.match(r"\w+\.([^\W_]\w*)$", key)))

    @cached_property
    def is_slight(self) -> bool:
        """As 0 and 0.0 differ, or as private state does."""
        was, now = (o.facts.get(self.keys[0], "").replace(".0", "").lstrip("-") for o in (self.old, self.new))
        return "._" in self.keys[0] or (self.old.has_result and self.new.has_result and was == now == "0")

    def likeliest_of(self, settings: Sequence[Setting]) -> Setting | None:
        """The one that is, or belongs to, a class which the call names."""
        text = self.call.identity.lower()
        return max(settings, key=lambda each: (each.owner or f"'{each.name}'").lower() in text, default=None)

    @property
    def rank(self) -> tuple[bool, bool, bool, bool, bool, float]:
        """Of two calls that show one thing, the lesser is shown."""
        return (
            not self.is_crash,
            self.is_slight,
            self.call.looks_inside,
            self.call.is_unusual,
            not self.is_public,
            self.call.size,
        )


@dataclass(eq=False)
class Cause:
    function: Function | None
    # The point most to blame.
    mark: Mark | None
    # The best first.
    trials: list[Trial]
    # The first that was found. A smaller call may differ only by what this one left behind.
    earliest: Trial


class Blame:
    """A point is to blame as far as the calls that pass it differ, and those that differ pass it."""

    def __init__(self, trials: list[Trial], changes: Changes) -> None:
        self._changes = changes
        self._differing = Counter(mark for trial in trials if trial.keys for mark in trial.marks)
        self._alike = Counter(
            mark for trial in trials if not trial.keys and trial.old.has_result for mark in trial.marks
        )

    def share(self, mark: Mark) -> float:
        return self._differing[mark] / (self._differing[mark] + self._alike[mark] + 0.5)

    def certain(self, trial: Trial) -> set[Mark]:
        return {mark for mark in trial.marks if self._alike[mark] * 10 < self._differing[mark]}

    def place(self, trial: Trial) -> tuple[Function | None, Mark | None]:
        changes, marks = self._changes, trial.marks

        def owner(mark: Mark) -> Function | None:
            return changes.owner_of(mark[1], new=mark[0])

        frames = (
            [changes.function_at(*frame) for frame in reversed(trial.new.frames)]
            if trial.old.has_result
            else []
        )
        failing = next((f for f in frames if f and f.is_edited and f.is_in_both), None)
        marks = frozenset(mark for mark in marks if owner(mark) is failing) or marks
        in_both = [mark for mark in marks if (function := owner(mark)) and function.is_in_both]
        if not (marks := frozenset(in_both) or marks):
            passed = (changes.owner_of(point, new=True) for point in sorted(trial.new.way))
            earlier = (changes.owner_of(point, new=False) for point in sorted(trial.old.way))
            return next(filter(None, (*passed, *earlier)), None), None
        best = max(marks, key=lambda mark: (round(self.share(mark), 1), mark[0], -mark[1]))
        return owner(best), best

    def explains(self, known: list[Trial], trial: Trial) -> bool:
        """Whether `trial` goes a way that one of `known` goes, with nothing suspect besides."""
        alike = [other for other in known if other.endings == trial.endings]
        passed = frozenset[Mark]().union(*(other.marks for other in alike))
        of_same_call = [other.attributes for other in alike if other.call.root.data == trial.call.root.data]
        if of_same_call and not trial.attributes <= frozenset[str]().union(*of_same_call):
            return False
        return any(_share_a_way(other, trial) for other in alike) and self.certain(trial) <= passed


def _share_a_way(one: Trial, other: Trial) -> bool:
    if one.marks and other.marks:
        return one.marks <= other.marks or other.marks <= one.marks
    return one.call.root.data == other.call.root.data or not (one.marks or one.new.way or other.marks)


def causes(trials: list[Trial], pinned: list[Trial], changes: Changes) -> tuple[list[Cause], int]:
    """Those that no test shows, and how many others there are."""
    blame = Blame(trials, changes)
    groups: dict[object, list[Trial]] = {}
    for trial in sorted((trial for trial in trials if trial.keys), key=lambda trial: trial.rank):
        groups.setdefault((trial.endings, trial.marks or trial.call.root.data, trial.attributes), []).append(
            trial
        )
    found: list[Cause] = []
    order = {trial: at for at, trial in enumerate(trials)}
    for group in groups.values():
        best = group[0]
        if best in pinned or blame.explains(pinned, best):
            continue
        # An odd argument that goes the way of a known difference only shows that one again.
        earlier = (*pinned, *(cause.trials[0] for cause in found if not cause.trials[0].is_slight))
        if best.call.is_unusual and any(_share_a_way(trial, best) for trial in earlier):
            continue
        function, mark = blame.place(best)
        own = [
            cause for cause in found if cause.function is function and cause.trials[0].endings == best.endings
        ]
        if not function:
            setting = best.likeliest_of(changes.settings)
            own = [cause for cause in own if cause.trials[0].likeliest_of(changes.settings) is setting]
        failing = (c.trials[0].new.frames[-1:] for c in found if c.trials[0].old.ending == best.old.ending)
        if best.new.frames and best.new.frames[-1:] in failing and not own:
            continue  # one line that fails, in whichever way, is one cause
        is_same_crash = best.new.frames and any(
            c.trials[0].new.frames[-1:] == best.new.frames[-1:] for c in own
        )
        known = frozenset().union(*(cause.trials[0].marks for cause in own))
        shown = frozenset[str]().union(*(cause.trials[0].attributes for cause in own))
        if own and (
            is_same_crash or (blame.certain(best) <= known and not (shown and best.attributes - shown))
        ):
            own[0].trials += group[:1]
        else:
            # If what the best one shows is noise, another function's call is the likelier to show more.
            rest = sorted(
                group[1:], key=lambda t: t.site != best.site or t.call.root.data == best.call.root.data
            )
            found.append(Cause(function, mark, [best, *rest[:1]], min(group, key=order.__getitem__)))
    return found, len({(blame.place(trial)[0], trial.endings) for trial in pinned})
