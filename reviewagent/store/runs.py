"""Agent runs. A run is open until its work has become a candidate, or turned out to be nothing."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any, Literal

from reviewagent.frozen import frozen
from reviewagent.store.database import Database


@frozen
class Run:
    id: str
    task: str
    base: str
    # The tree that the copy began as: the base, or the try that this run revises.
    start: str
    # Where the agent's copy lies, so that its work can be collected even after a kill.
    folder: str
    promised_test: str | None = None
    parent: str | None = None
    # Shared by the repair rounds and attempts of one command.
    job: str | None = None
    comment: str = ""
    # The tree that the copy held when it was last looked at.
    saved: str | None = None
    origin: Literal["agent", "program"] = "agent"


class Runs:
    def __init__(self, database: Database, worktree: str) -> None:
        self._database = database
        self._worktree = worktree

    def open(self, run: Run) -> None:
        row = (run.id, self._worktree, json.dumps(asdict(run)))
        self._database.query("INSERT INTO runs VALUES (?, ?, 1, ?, NULL)", row)

    def close(self, run_id: str) -> None:
        self._database.query("UPDATE runs SET open = 0 WHERE id = ?", (run_id,))

    def still_open(self) -> list[Run]:
        rows = self._database.query("SELECT details FROM runs WHERE open AND worktree = ?", (self._worktree,))
        return [Run(**json.loads(details)) for (details,) in rows]

    def save_trajectory(self, run_id: str, trajectory: dict[str, Any]) -> None:
        self._database.query("UPDATE runs SET trajectory = ? WHERE id = ?", (json.dumps(trajectory), run_id))

    def save_files(self, run_id: str, tree: str) -> None:
        statement = "UPDATE runs SET details = json_set(details, '$.saved', ?) WHERE id = ?"
        self._database.query(statement, (tree, run_id))

    def saved_files(self, run: Run) -> str:
        return next((one.saved for one in self.still_open() if one.id == run.id), None) or run.start

    def save_review(
        self,
        candidate_id: str,
        job: str | None,
        run_id: str,
        trajectory: dict[str, Any],
        review: dict[str, Any],
    ) -> None:
        """A reviewer's run is never open, since it leaves no work."""
        details = json.dumps({"reviewed": candidate_id, "job": job, "review": review})
        row = (run_id, self._worktree, details, json.dumps(trajectory))
        self._database.query("INSERT OR REPLACE INTO runs VALUES (?, ?, 0, ?, ?)", row)

    def reviews(self, candidate_id: str) -> list[dict[str, Any]]:
        statement = "SELECT details FROM runs WHERE json_extract(details, '$.reviewed') = ? ORDER BY rowid"
        return [
            json.loads(details)["review"] for (details,) in self._database.query(statement, (candidate_id,))
        ]

    def reviewed(self) -> dict[str, str]:
        """The candidate of each reviewer's run."""
        statement = "SELECT id, json_extract(details, '$.reviewed') AS one FROM runs WHERE one NOTNULL AND worktree = ?"
        return dict(self._database.query(statement, (self._worktree,)))

    def figures(self, job_of: str | None = None) -> dict[str, dict[str, Any]]:
        """Each run's trajectory without its messages: of all runs, or of one run's job."""
        job = "coalesce(json_extract(details, '$.job'), id)"
        statement = (
            "SELECT id, json_remove(trajectory, '$.messages') FROM runs WHERE worktree = ? AND "
            f"(? ISNULL OR {job} = (SELECT {job} FROM runs WHERE id = ?)) AND trajectory NOTNULL ORDER BY rowid"
        )
        rows = self._database.query(statement, (self._worktree, job_of, job_of))
        return {run_id: json.loads(figures) for run_id, figures in rows}

    def trajectory(self, run_id: str) -> dict[str, Any] | None:
        rows = self._database.query(
            "SELECT trajectory FROM runs WHERE id = ? AND trajectory NOTNULL", (run_id,)
        )
        return json.loads(rows[0][0]) if rows else None
