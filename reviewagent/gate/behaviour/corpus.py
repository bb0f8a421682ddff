"""The calls that one search goes on from: each took a new way, or gave the changed lines a new kind of value."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Collection

from reviewagent.gate.behaviour.causes import Mark, Trial
from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.definitions import Function

# The share of the turns for calls that miss the change: once all of it has been reached, and before.
_AWAY_SHARE, _AWAY_SHARE_WHILE_UNREACHED = 0.08, 0.25
_ENOUGH_MARKS = 12


class Corpus:
    def __init__(self, changes: Changes, function: Function | None, edited_keys: list[object]) -> None:
        self._changes, self._function, self._edited_keys = changes, function, list(map(repr, edited_keys))
        self.trials: list[Trial] = []
        self._passed: set[object] = {None}
        self._passes: Counter[object] = Counter()
        self._large: list[Trial] = []
        self._brevity: dict[frozenset[Mark], int] = {}
        self._own: dict[frozenset[Mark], frozenset[Mark]] = {}
        self._closeness: dict[tuple[frozenset[int], frozenset[int]], int] = {}

    def marks(self, trial: Trial) -> frozenset[Mark]:
        """Those in the function that is searched, and in helpers that come or go."""
        if trial.marks not in self._own:
            owners = ((mark, self._changes.owner_of(mark[1], new=mark[0])) for mark in trial.marks)
            self._own[trial.marks] = frozenset(
                mark
                for mark, f in owners
                if not self._function or f is self._function or not (f and f.is_in_both)
            )
        return self._own[trial.marks]

    def closeness(self, trial: Trial) -> int:
        """How many of the conditions before the change it got to."""
        ways = trial.old.way, trial.new.way
        if ways not in self._closeness:
            self._closeness[ways] = sum(
                self._changes.guarded_by(point, new=bool(is_new)) is self._function
                for is_new, way in enumerate(ways)
                for point in way
                if self._function
            )
        return self._closeness[ways]

    def count(self, trial: Trial) -> None:
        self._passes.update(self._signs(trial))
        if trial.old.is_large and trial.call.root.kind != "steps" and self.marks(trial):
            self._large.append(trial)

    def is_news(self, trial: Trial) -> bool:
        old, new, marks = trial.old, trial.new, self.marks(trial)
        # A shorter call on the same way through the change is cheaper, and its edits are likelier to matter.
        brevity = int(2 * math.log2(trial.call.size + 1)) if marks else 0
        # All entries of a table are read on one way, so only its key shows that a call is near the edit.
        is_at_entry = old.has_result and any(key in trial.call.identity for key in self._edited_keys)
        entry = frozenset(trial.call.modules) if is_at_entry else None
        shapes = (old.shapes, new.shapes)
        whole = (
            old.way,
            new.way,
            shapes,
            trial.endings,
            old.is_accident,
            brevity,
            entry,
            trial.parting,
            trial.call.is_unusual,
        )
        if whole in self._passed:
            return False
        # A way that the tests only fail on is worth a second start once a call gets through it.
        signs: set[object] = {entry, *((False, p, old.is_accident) for p in old.way)}
        signs |= trial.parting
        signs |= {(True, p, old.is_accident) for p in new.way}
        signs.add((marks, trial.endings, trial.call.is_unusual) if len(marks) < 24 else trial.endings)
        signs |= {(shape, bool(marks), old.has_result) for shape in old.shapes | new.shapes}
        is_news = not signs <= self._passed
        is_news |= old.has_result and brevity < self._brevity.get(marks, 0)
        if old.has_result:
            self._brevity[marks] = min(brevity, self._brevity.get(marks, brevity))
        self._passed |= {whole, *signs}
        return is_news

    def is_first_there(self, trial: Trial) -> bool:
        return bool(self.marks(trial).difference(*map(self.marks, self.trials)))

    def choose(self, chance: random.Random, count: int, *, has_unreached: bool) -> list[Trial]:
        near, away = ([t for t in self.trials if bool(self.marks(t)) == is_near] for is_near in (True, False))
        share = (_AWAY_SHARE_WHILE_UNREACHED if has_unreached else _AWAY_SHARE) if near else 1
        apart = round(count * share) if away else 0
        closest = max(map(self.closeness, away), default=0)
        weights = [self._weight(t) * 0.5 ** min(closest - self.closeness(t), 6) for t in away]
        found = chance.choices(away, weights, k=apart) if away else []
        # A call that only brushes the change, as where a variable is set up, is little better than a miss.
        most = min(max((len(self.marks(t)) for t in near), default=0), _ENOUGH_MARKS)
        weights = [self._weight(t) * max(min(2 * len(self.marks(t)) / most, 1) ** 2, 0.1) for t in near]
        found += chance.choices(near, weights, k=count - apart) if near else []
        chance.shuffle(found)
        return found

    def large(self) -> list[Trial]:
        """Those on the change whose objects were compared only in part, the most promising first."""
        kept = set(self.trials)
        return sorted(self._large, key=lambda trial: -self._weight(trial) if trial in kept else 0)

    def _signs(self, trial: Trial) -> Collection[object]:
        if marks := self.marks(trial):
            return [*marks, marks, *trial.old.shapes, *trial.new.shapes]
        return [trial.old.way]

    def _weight(self, trial: Trial) -> float:
        """A way that few calls have gone is the likeliest to have more beside it."""
        marks = self.marks(trial)
        rarity = (1 + min(self._passes[sign] for sign in self._signs(trial))) ** -0.5
        rarity += (1 + min((self._passes[mark] for mark in marks), default=1e9)) ** -0.5
        return float(
            rarity
            * (1 + min(len(marks), _ENOUGH_MARKS) / 8)
            * (2 if trial.old.digest != trial.new.digest else 1)
            * (4 if trial.parting else 1)
            * (0.4 if trial.call.is_unusual else 1)
            * (0.5 if trial.old.error else 1)
            / (1 + trial.new.cost / 3000 + trial.call.size / 100)
        )
