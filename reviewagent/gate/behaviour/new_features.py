"""Bad input to what a patch adds and tests. The old code did not crash on it only because it refused it."""

from __future__ import annotations

from collections.abc import Collection

from reviewagent.gate.behaviour.causes import Trial
from reviewagent.gate.behaviour.changes import Changes


def crashes_in_new_features(trials: list[Trial], edited: Collection[str], changes: Changes) -> list[Trial]:
    """`edited` are the patch's own tests."""
    opened = {t.call.root.data for t in trials if t.test in edited and _was_turned_away(t, changes)}
    return [t for t in trials if t.call.root.data in opened and t.is_crash and _was_turned_away(t, changes)]


def _was_turned_away(trial: Trial, changes: Changes) -> bool:
    """The old code answered before it came to a changed function that the new code enters."""
    entered = (changes.owner_of(point, new=True) for point in trial.new.way)
    return trial.old.has_result and not trial.old.way and any(f and f.is_in_both for f in entered)
