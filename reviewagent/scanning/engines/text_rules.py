"""What the engines that read a file as text have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from reviewagent.events import Monitor
from reviewagent.finding import Severity
from reviewagent.frozen import frozen
from reviewagent.scanning.hit import Hit, Hits
from reviewagent.scanning.identity import text_identity
from reviewagent.scanning.project import Version
from reviewagent.scanning.source import Source, Span
from reviewagent.scanning.suppressions import has_nosemgrep


class TextRule(NamedTuple):
    rule: str
    cwe: int
    severity: Severity
    message: str

    def at(self, source: Source, span: Span, *details: str) -> Hit:
        return Hit(
            rule=self.rule,
            message=self.message.format(*details) if details else self.message,
            severity=self.severity,
            cwe=self.cwe,
            span=span,
            is_as_saved=not source.is_python,
            identity=text_identity(source, span),
            suppressed=has_nosemgrep(source, span, self.rule),
        )


@frozen
class TextEngine:
    """A `ProjectEngine` that takes one file at a time. `hits_in` is given its version and the other, if any."""

    reads: Callable[[str, bytes], bool]
    hits_in: Callable[[Source, Version, Version], Iterable[Hit]]
    # Files that it searches without examining them.
    also_searches: Callable[[str, bytes], bool] = lambda _path, _content: False
    check: str = "semgrep"

    def find(self, versions: Sequence[Version], monitor: Monitor) -> list[Hits]:
        found: list[Hits] = [{} for _ in versions]
        for version, other, hits in reversed([*zip(versions, reversed(versions), found, strict=True)]):
            for source in version.sources:
                monitor.raise_if_cancelled()
                file = source.path, source.content
                if (self.reads(*file) or self.also_searches(*file)) and (
                    more := [*self.hits_in(source, version, other)]
                ):
                    hits[source] = more
            if not hits:
                break  # the base matters only for what the result has
        return found
