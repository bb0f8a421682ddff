"""The scanners. A new one is a module that meets one of the two protocols, and an entry below."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol

from reviewagent.events import Monitor
from reviewagent.scanning.cache import Cache
from reviewagent.scanning.engines.bandit.engine import Bandit
from reviewagent.scanning.engines.semgrep.engine import Semgrep
from reviewagent.scanning.engines.workflows import Zizmor
from reviewagent.scanning.hit import Hit, Hits
from reviewagent.scanning.project import Version
from reviewagent.scanning.source import Source

# `semgrep` holds every rule that is not bandit's. Where both find a flaw, its finding stands for both.
CHECKS = ("bandit", "semgrep")


class Engine(Protocol):
    """Judges each file by itself, so its hits are cached. It is shared by threads, and loads its tool late."""

    check: str
    # Changes with whatever decides its hits, other than the code of this package.
    fingerprint: str

    def reads(self, path: str, content: bytes) -> bool: ...

    def find(self, sources: Sequence[Source], monitor: Monitor) -> list[list[Hit]]:
        """The hits of each source. What it could not check is a `not-verified` hit, never silence."""


class ProjectEngine(Protocol):
    """May look at other files and at the base, so nothing of it is cached."""

    @property
    def check(self) -> str: ...

    def reads(self, path: str, content: bytes) -> bool:
        """Whether such a file counts as examined."""

    def find(self, versions: Sequence[Version], monitor: Monitor) -> list[Hits]:
        """The hits in each version's sources. Of two versions, the first is the base."""


def file_engines(rule_files: Mapping[str, bytes], cache: Cache) -> list[Engine]:
    return [Bandit(), Semgrep(rule_files, cache), Zizmor()]


def project_engines() -> list[ProjectEngine]:
    """Imported late: most commands need only the scanners' fingerprint."""
    from reviewagent.scanning.engines import columns, csrf, dependencies, scripts, secrets, templates, views
    from reviewagent.scanning.engines.flow.engine import DataFlow

    return [
        DataFlow(),
        *(module.ENGINE for module in (csrf, views, columns, templates, scripts, dependencies, secrets)),
    ]
