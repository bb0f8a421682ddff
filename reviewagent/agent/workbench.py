"""The agent's only way to the files: commands in a sandbox, on a copy of the repository."""

from __future__ import annotations

from typing import Protocol

from reviewagent.process import Completed


class Workbench(Protocol):
    @property
    def root(self) -> str:
        """The repository's absolute path, as commands see it. `/testbed` leads there too."""
        ...

    def run(self, argv: list[str], *, stdin: bytes = b"", timeout: float = 120) -> Completed:
        """Run one command in the repository's root. Files persist between calls, /tmp included.

        Raises CancelledError when the work is cancelled.
        """
        ...
