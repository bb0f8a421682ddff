"""Free old candidates, their git objects, and caches."""

from __future__ import annotations

import contextlib
import time
from collections import Counter

from reviewagent.frozen import frozen
from reviewagent.git.prune import GRACE_SECONDS, prune
from reviewagent.project.cache_size import clear, size_of
from reviewagent.project.checkouts import Checkouts
from reviewagent.settings.user import cache_folder
from reviewagent.store import retention
from reviewagent.workflow.context import RepoContext

_UNPRUNED_BYTES = 32 * 2**20


@frozen
class Freed:
    candidates: int
    bytes: int
    # How many candidates stay, by reason: "approved", "pending" or "recent".
    kept: dict[str, int]
    store_bytes: int
    # Another process has the store open, so the files of the last hours stay.
    in_use: bool


def collect_garbage(context: RepoContext, days: float, *, pending: bool) -> Freed:
    from reviewagent.workflow.unapproved import work_of

    store, copies = context.repository.state_dir, Checkouts(cache_folder(), context.repository.root).folder
    before = size_of(store) + size_of(copies)
    cutoff = time.time() - days * 86_400
    with context.objects.alone() as alone, context.writer.turn():
        with context.database.transaction():
            closed = context.candidates.closed_before(cutoff, pending=pending)
            old = [context.candidates.get(found) for found in closed]
            for candidate in old:
                context.audit.record("removed", candidate, who=context.repository.person())
            rejected = [candidate for candidate in old if candidate.state == "rejected"]
            retention.remove(context.database, closed, cutoff, work_of(context.objects, rejected))
        prune(context.objects, retention.trees_in_use(context.database), alone=alone)
    retention.shrink(context.database)
    clear(copies)
    waiting = ("approved",) if pending else ("approved", "pending")
    kept = Counter(c.state if c.state in waiting else "recent" for c in context.candidates.all())
    after = size_of(store)
    return Freed(len(old), max(before - after - size_of(copies), 0), dict(kept), after, not alone)


def prune_when_grown(context: RepoContext) -> None:
    """Drop the snapshots that no candidate needs, once the store has doubled since it was last pruned."""
    stamp = context.objects.folder / "pruned"
    with contextlib.suppress(OSError, ValueError):
        if not stamp.exists():
            stamp.write_text("0")
        if time.time() - stamp.stat().st_mtime < GRACE_SECONDS:
            return
        stamp.touch()
        if size_of(context.objects.folder) > 2 * int(stamp.read_text()) + _UNPRUNED_BYTES:
            with context.writer.turn():
                prune(context.objects, retention.trees_in_use(context.database))
            stamp.write_text(str(size_of(context.objects.folder)))
