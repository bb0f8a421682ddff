"""What every sandbox offers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from reviewagent.events import Monitor
from reviewagent.process import OUTPUT_LIMIT, Completed


@dataclass(frozen=True)
class Mount:
    source: Path
    target: Path
    writable: bool = False


@dataclass(frozen=True)
class Job:
    """One command. It sees the system's programs, its mounts in order, and nothing else."""

    argv: Sequence[str]
    cwd: Path
    timeout: float
    mounts: Sequence[Mount] = ()
    # (link, target): a second name for a mounted folder, where the sandbox can offer one.
    alias: tuple[Path, Path] | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    stdin: bytes = b""
    output_limit: int = OUTPUT_LIMIT
    on_stdout: Callable[[bytes], None] | None = None
    is_stalled: Callable[[], bool] | None = None


class Sandbox(Protocol):
    @property
    def name(self) -> str: ...

    def run(self, job: Job, monitor: Monitor) -> Completed:
        """Run the job to its end. Nothing that it started survives."""
        ...
