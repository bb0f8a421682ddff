"""Scan bytes with every engine. Nothing here reads the user's files or settings."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from types import MappingProxyType

from reviewagent.events import Monitor
from reviewagent.finding import NOT_VERIFIED, Finding, Severity
from reviewagent.scanning.cache import Cache, digest, own_code
from reviewagent.scanning.duplicates import repeats, without_duplicates
from reviewagent.scanning.engines.registry import CHECKS, Engine, ProjectEngine, file_engines, project_engines
from reviewagent.scanning.hit import Hit, Hits
from reviewagent.scanning.project import Files, FilesInMemory, Version
from reviewagent.scanning.report import Flagged, is_noise, report
from reviewagent.scanning.source import Source
from reviewagent.syntax import Parser, parse_python

_BATCH_BYTES = 3 * 2**20


class Scanner:
    """May be shared by threads, and kept for the life of a process."""

    def __init__(
        self,
        extra_rules: Mapping[str, bytes] = MappingProxyType({}),
        *,
        cache_dir: Path,
        parse: Parser = parse_python,
        is_excluded: Callable[[str], bool] = lambda _path: False,
    ) -> None:
        """`extra_rules` are files of semgrep rules, by path. A bad one raises InputError at first use."""
        self._cache = Cache(cache_dir / "scans")
        self._parse, self.is_excluded = parse, is_excluded
        self.engines = file_engines(extra_rules, self._cache)
        self._fingerprint = digest(own_code(), *(engine.fingerprint for engine in self.engines))

    def fingerprint(self) -> str:
        """Changes with the rules, the scanners' versions and the code that judges their results."""
        return self._fingerprint

    def source(self, path: str, content: bytes) -> Source:
        return Source(path, content, self._parse)

    def reads(self, path: str, content: bytes, check: str | None = None) -> bool:
        """Whether an engine examines this file. A search for secrets alone does not count."""
        engines: list[Engine | ProjectEngine] = [*self.engines, *project_engines()]
        chosen = (engine for engine in engines if check in (None, engine.check))
        return not self.is_excluded(path) and any(engine.reads(path, content) for engine in chosen)

    def scan(
        self,
        files: Mapping[str, bytes],
        monitor: Monitor,
        *,
        threshold: Severity = "medium",
        is_test_side: Callable[[str], bool],
        only: str | None = None,
        project: Files | None = None,
    ) -> list[Finding]:
        """Findings in the code as it is, by path and line. Raises UnavailableError if a scanner can't run."""
        found: dict[str, list[Finding]] = {}
        hits: dict[str, Hit] = {}
        for check in [only] if only else CHECKS:
            flagged = self.flag(
                check, files, monitor, threshold=threshold, is_test_side=is_test_side, project=project
            )
            listed = [each for each in flagged if not each.hit.suppressed and not is_noise(each)]
            found[check] = [each.finding for each in listed]
            hits |= {each.finding.id: each.hit for each in listed}
        findings = (finding for kept in without_duplicates(found, hits).values() for finding in kept)
        return sorted(findings, key=lambda found: (found.path, found.line, found.column, found.rule))

    def flag(
        self,
        check: str,
        files: Mapping[str, bytes],
        monitor: Monitor,
        *,
        threshold: Severity,
        is_test_side: Callable[[str], bool],
        project: Files | None = None,
    ) -> list[Flagged]:
        """All that one check finds in the files, even if suppressed. Without `project`, they are all of it."""
        sources = [self.source(*file) for file in files.items() if not self.is_excluded(file[0])]
        version = self.version(
            project or FilesInMemory(files), sources, is_test_side, is_whole=project is None
        )
        (beyond,) = self.project_hits(check, [version], monitor)
        flagged = self.flag_sources(check, sources, beyond, monitor, threshold, is_test_side)
        return [each for source in sources for each in flagged[source]]

    def version(
        self,
        files: Files,
        sources: Sequence[Source],
        is_test_side: Callable[[str], bool],
        *,
        is_whole: bool = False,
    ) -> Version:
        return Version(files, sources, self.source, self.is_excluded, is_test_side, is_whole)

    def project_hits(self, check: str, versions: Sequence[Version], monitor: Monitor) -> list[Hits]:
        """For each version. Of two, the first is the base."""
        total: list[Hits] = [defaultdict(list) for _ in versions]
        for engine in (engine for engine in project_engines() if engine.check == check):
            monitor.raise_if_cancelled()
            for hits, found in zip(total, engine.find(versions, monitor), strict=True):
                for source, more in found.items():
                    hits[source] += more
        return total

    def flag_sources(
        self,
        check: str,
        sources: Sequence[Source],
        project_hits: Hits,
        monitor: Monitor,
        threshold: Severity,
        is_test_side: Callable[[str], bool],
    ) -> dict[Source, list[Flagged]]:
        monitor.raise_if_cancelled()
        hits: Hits = {source: [] for source in sources}
        for engine in (engine for engine in self.engines if engine.check == check):
            batches = _batches(source for source in sources if engine.reads(source.path, source.content))
            for batch in batches:
                # Copies, so that a large scan does not keep every tree.
                read = (
                    batch
                    if len(batches) == 1
                    else [each.with_content(each.content, each.idle) for each in batch]
                )
                for source, found in zip(batch, self._hits(engine, read, monitor), strict=True):
                    hits[source] += found
        return {
            source: report(
                check,
                source,
                [*found, *(hit for hit in project_hits.get(source, ()) if not repeats(hit, found))],
                threshold,
                bool(found or source in project_hits) and is_test_side(source.path),
            )
            for source, found in hits.items()
        }

    def _hits(self, engine: Engine, sources: Sequence[Source], monitor: Monitor) -> list[list[Hit]]:
        prefix = self._fingerprint, type(engine).__name__
        keys = {source: digest(*prefix, source.path, source.content, str(source.idle)) for source in sources}
        hits: Hits = {}
        for source, key in keys.items():
            with contextlib.suppress(LookupError, TypeError, AttributeError):  # absent or damaged
                hits[source] = [Hit.from_json(entry) for entry in self._cache.get(key)["hits"]]
        fresh = [source for source in sources if source not in hits]
        for source, found in zip(fresh, engine.find(fresh, monitor), strict=True):
            hits[source] = found
            # Another parser, or another try, may yet read what this one could not.
            if all(hit.rule != NOT_VERIFIED for hit in found):
                self._cache.put(keys[source], {"hits": [asdict(hit) for hit in found]})
        return [hits[source] for source in sources]


def _batches(sources: Iterable[Source]) -> list[list[Source]]:
    """A usual patch is one batch. A whole repository's trees would not fit in memory at once."""
    batches: list[list[Source]] = []
    size = _BATCH_BYTES
    for source in sources:
        if size >= _BATCH_BYTES:
            batches.append([])
            size = 0
        batches[-1].append(source)
        size += len(source.content)
    return batches
