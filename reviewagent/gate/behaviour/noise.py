"""The facts that differ between two runs on one tree, and so say nothing about the patch."""

from __future__ import annotations

from collections.abc import Collection

from reviewagent.gate.behaviour.causes import Trial
from reviewagent.gate.behaviour.outcomes import RESULT, varying
from reviewagent.gate.behaviour.session import Site

_MOST_A_BATCH = 6


def _way_of(trial: Trial) -> object:
    return trial.call.root.data, trial.site, trial.marks


class Noise:
    """A function that tells the time on one way may be steady on another, so each way is asked for itself."""

    def __init__(self) -> None:
        self._by_way: dict[object, set[str]] = {}
        # By signature, what varies on some way.
        self._somewhere: dict[str, set[str]] = {}
        # What did not differ again in new processes, whichever call showed it.
        self.unconfirmed: set[str] = set()
        self._asked: set[object] = set()
        self._of_set_up: dict[Site | None, set[str]] = {}

    def of(self, trial: Trial) -> Collection[str]:
        if not (somewhere := self._somewhere.get(trial.call.root.data)):
            return self.unconfirmed
        return self._by_way.get(_way_of(trial), somewhere) | self.unconfirmed

    def note_start(self, trial: Trial) -> None:
        """Each tree's test has its own port or folder. Only new processes can tell that from the patch's doing."""
        if trial.site and trial.old.ending == trial.new.ending:
            self._of_set_up.setdefault(trial.site, set()).update(set(trial.keys) - {RESULT})

    def may_be_set_up(self, trial: Trial) -> bool:
        return self._of_set_up.get(trial.site, set()).issuperset(trial.keys)

    def bears_on(self, trial: Trial) -> bool:
        return bool(self._somewhere.get(trial.call.root.data))

    def unsure(self, trials: list[Trial]) -> list[Trial]:
        """Those that are worth making again."""
        kinds: dict[object, Trial] = {}
        for trial in (t for t in trials if t.old.ending == t.new.ending and (t.keys or self.bears_on(t))):
            if trial.keys:
                kinds[_way_of(trial) if self.bears_on(trial) else trial.call.root.data, trial.keys[0]] = trial
            elif _way_of(trial) not in self._by_way and varying(trial.old, trial.new):
                kinds[_way_of(trial)] = trial
        fresh = [kind for kind in kinds if kind not in self._asked][:_MOST_A_BATCH]
        self._asked.update(fresh)
        return [kinds[kind] for kind in fresh]

    def learn(self, trial: Trial, keys: set[str]) -> None:
        self._by_way.setdefault(_way_of(trial), set()).update(keys)
        self._somewhere.setdefault(trial.call.root.data, set()).update(keys)
