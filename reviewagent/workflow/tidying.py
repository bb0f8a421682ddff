"""Free old candidates, their git objects, and caches."""

from __future__ import annotations

import time
from dataclasses import dataclass

from reviewagent.git.pruning import prune
from reviewagent.project.cache_size import clear, size_of
from reviewagent.project.checkouts import Checkouts
from reviewagent.settings.user import cache_folder
from reviewagent.store import retention
from reviewagent.workflow.desk import Desk


@dataclass(frozen=True)
class Freed:
    candidates: int
    bytes: int


def collect_garbage(desk: Desk, days: float, *, pending: bool) -> Freed:
    copies = Checkouts(cache_folder(), desk.repository.root).folder
    folders = (desk.repository.state_dir, copies)
    before = sum(map(size_of, folders))
    cutoff = time.time() - days * 86_400
    with desk.writer.turn():
        with desk.database.transaction():
            old = [
                desk.candidates.get(found) for found in desk.candidates.closed_before(cutoff, pending=pending)
            ]
            for candidate in old:
                desk.audit.record("removed", candidate, who=desk.repository.person())
            retention.remove(desk.database, [candidate.id for candidate in old], cutoff)
        prune(desk.objects, retention.trees_in_use(desk.database))
    retention.shrink(desk.database)
    clear(copies)
    return Freed(len(old), max(before - sum(map(size_of, folders)), 0))
