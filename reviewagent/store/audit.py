"""The append-only log of who decided what, when, and on which evidence."""

from __future__ import annotations

import json
import time

from reviewagent.candidate import Candidate
from reviewagent.frozen import frozen
from reviewagent.store.database import Database


@frozen
class LogEntry:
    time: float
    action: str
    candidate: str
    who: str
    note: str
    evidence: str | None
    base: str
    result: str


class AuditLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def record(self, action: str, candidate: Candidate, *, who: str = "reviewagent", note: str = "") -> None:
        details = {
            "who": who,
            "note": note,
            "evidence": candidate.evidence and candidate.evidence.digest,
            "base": candidate.base,
            "result": candidate.result,
        }
        row = (time.time(), action, candidate.id, json.dumps(details))
        self._database.query("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?)", row)

    def candidates_starting(self, prefix: str) -> list[str]:
        """The log outlives the candidates that `gc` removes."""
        statement = "SELECT DISTINCT candidate FROM audit WHERE substr(candidate, 1, ?) = ?"
        return [row[0] for row in self._database.query(statement, (len(prefix), prefix.lower()))]

    def entries(self, candidate_id: str | None = None) -> list[LogEntry]:
        """Oldest first."""
        statement = "SELECT time, action, candidate, details FROM audit WHERE coalesce(candidate = ?, 1)"
        rows = self._database.query(f"{statement} ORDER BY number", (candidate_id,))
        return [
            LogEntry(when, action, subject, **json.loads(details)) for when, action, subject, details in rows
        ]
