"""What `doctor` found out about one thing."""

from __future__ import annotations

from typing import Literal

from reviewagent.frozen import frozen


@frozen
class Diagnosis:
    name: str
    status: Literal["passed", "warning", "failed", "skipped"]
    message: str
    # Names the problem, for scripts.
    code: str | None = None
    fix: str = ""
    # Each starts a model server with the right settings.
    commands: tuple[str, ...] = ()
    # What `fix` says to add to the policy.
    lines: tuple[str, ...] = ()
