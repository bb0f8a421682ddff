"""What every sandbox offers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Protocol

from reviewagent.events import Monitor
from reviewagent.frozen import frozen
from reviewagent.process import OUTPUT_LIMIT, Completed


@frozen
class Mount:
    source: Path
    target: Path
    writable: bool = False


@frozen
class Service:
    name: str
    # A port on the host's loopback, or the path of a socket.
    address: int | str


@frozen
class Limits:
    memory_megabytes: int = 8192
    processes: int = 1024
    disk_megabytes: int = 10240
    output_megabytes: int = 1024


@frozen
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
    on_stdin: Callable[[int], None] | None = None
    on_stdout: Callable[[bytes], None] | None = None
    is_stalled: Callable[[], bool] | None = None
    # The job waits for its turn at these. `on_start` is called when the wait is over.
    services: Sequence[Service] = ()
    on_start: Callable[[], None] | None = None
    # Whether its result means nothing if a service is down.
    needs_services: bool = True
    # A Python that the job can see. It opens the services' ports inside the sandbox.
    python: Path | None = None
    # Files that it must not read, for a sandbox that cannot mount something over them.
    hidden: Sequence[Path] = ()


class Sandbox(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> str:
        """The name, and for a container the image's id."""
        ...

    @property
    def can_mount(self) -> bool:
        """If not, a mount only grants access to its source, at the source's own path."""
        ...

    @property
    def isolates(self) -> bool: ...

    @property
    def relaxed(self) -> tuple[str, ...]:
        """What it has to do without on this machine."""
        ...

    @property
    def services(self) -> Sequence[Service]:
        """Those that the user lets in."""
        ...

    def run(self, job: Job, monitor: Monitor) -> Completed:
        """Run the job to its end. Nothing that it started survives."""
        ...
