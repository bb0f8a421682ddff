"""A scanner's check in the gate: what a change adds to the findings of its base."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace

from reviewagent.events import Monitor
from reviewagent.finding import NOT_VERIFIED, Check, Finding, Severity
from reviewagent.frozen import frozen
from reviewagent.scanning.duplicates import without_duplicates
from reviewagent.scanning.engines.registry import CHECKS
from reviewagent.scanning.focus import mark_idle
from reviewagent.scanning.hit import Hit, Hits
from reviewagent.scanning.new_findings import FileFindings, new_findings
from reviewagent.scanning.project import Files, FilesInMemory
from reviewagent.scanning.report import Flagged
from reviewagent.scanning.scanner import Scanner
from reviewagent.scanning.source import Source
from reviewagent.text import plural

_SUPPRESSION_IGNORED = (
    "The comment that suppresses this does not count, because the base did not have this flaw."
)


@frozen
class FileVersions:
    """A changed file. The old side is None if it was added, the new side if it was deleted."""

    old_path: str | None
    new_path: str | None
    old: bytes | None
    new: bytes | None


@frozen
class _CheckWithHits(Check):
    """Carries to `merge_duplicates` what the findings leave out."""

    hits: Mapping[str, Hit] = field(default_factory=dict, compare=False, repr=False)


def check_change(
    scanner: Scanner,
    name: str,
    files: Sequence[FileVersions],
    monitor: Monitor,
    *,
    threshold: Severity = "medium",
    is_test_side: Callable[[str], bool],
    projects: tuple[Files, Files] | None = None,
) -> Check:
    """`projects` are the base and the result. Without them, the changed files are all that there is."""
    pairs = [_sources(scanner, file) for file in files]
    sides = [[source for pair in pairs if (source := pair[side])] for side in (0, 1)]
    around = projects or [FilesInMemory({source.path: source.content for source in side}) for side in sides]
    versions = [scanner.version(*side, is_test_side) for side in zip(around, sides, strict=True)]
    old_hits, new_hits = scanner.project_hits(name, versions, monitor)

    def flag(sources: list[Source], hits: Hits) -> dict[Source, list[Flagged]]:
        return scanner.flag_sources(name, sources, hits, monitor, threshold, is_test_side)

    after = flag(sides[1], new_hits)
    # Most changed files have no finding at all, and then there is nothing to compare.
    is_clean = not any(_is_worth_listing(each) for flagged in after.values() for each in flagged)
    before = {} if is_clean else flag(sides[0], old_hits)
    added = new_findings(
        [
            FileFindings(
                before.get(old, ()) if old else (),
                after[new] if new else (),
                old.content if old and scanner.reads(old.path, old.content, name) else b"",
            )
            for old, new in pairs
        ]
    )
    scanned = [source.path for source in sides[1] if scanner.reads(source.path, source.content, name)]
    # Several new ways to one place are one finding.
    places = {(each.finding.path, each.hit.rule, each.hit.span): each for each in reversed(added)}
    listed = [each for each in added if each in places.values() and _is_worth_listing(each)]
    findings = list(map(_explained, listed))
    summary = _count(findings) or (
        f"no new findings in {plural(len(scanned), 'file')}" if scanned else "no files to scan"
    )
    hits = {each.finding.id: each.hit for each in listed}
    return _CheckWithHits(**vars(Check.of(name, findings, summary, examined=scanned)), hits=hits)


def merge_duplicates(checks: Sequence[Check]) -> list[Check]:
    """Keep one finding for each flaw that several scanners found. Other checks stay as they are."""
    scans = {c.name: c for name in CHECKS for c in checks if c.name == name and isinstance(c, _CheckWithHits)}
    hits = {key: hit for check in scans.values() for key, hit in check.hits.items()}
    kept = without_duplicates({name: check.findings for name, check in scans.items()}, hits)

    def merged(check: Check) -> Check:
        notes = []
        for other in kept.keys() - {check.name}:
            if shared := sum(also.startswith(f"{check.name}/") for each in kept[other] for also in each.also):
                notes.append(f"{plural(shared, 'finding')} listed under {other}")
        summary = "; ".join(filter(None, [_count(kept[check.name]), *sorted(notes)])) or check.summary
        return Check.of(check.name, kept[check.name], summary, check.seconds, examined=check.examined)

    return [merged(check) if check.name in scans else check for check in checks]


def _sources(scanner: Scanner, file: FileVersions) -> tuple[Source | None, Source | None]:
    old, new = (
        None
        if path is None or content is None or scanner.is_excluded(path)
        else scanner.source(path, content)
        for path, content in ((file.old_path, file.old), (file.new_path, file.new))
    )
    if old and new and old.path == new.path:
        mark_idle(old, new)
    return old, new


def _is_worth_listing(flagged: Flagged) -> bool:
    if flagged.hit.rule == NOT_VERIFIED:
        return True
    return flagged.finding.blocking or (flagged.hit.severity != "low" and not flagged.is_ordinary_test_code)


def _explained(flagged: Flagged) -> Finding:
    finding = flagged.finding
    if flagged.hit.suppressed:
        return replace(finding, next_step=f"{finding.next_step} {_SUPPRESSION_IGNORED}".strip())
    return finding


def _count(findings: Sequence[Finding]) -> str:
    unread = {finding.path for finding in findings if finding.rule == NOT_VERIFIED}
    flaws = [finding for finding in findings if finding.rule != NOT_VERIFIED]
    blocking = sum(finding.blocking for finding in flaws)
    parts = [
        (blocking, plural(blocking, "new finding")),
        (len(flaws) - blocking, f"{plural(len(flaws) - blocking, 'new finding')} below the threshold"),
        (len(unread), f"{plural(len(unread), 'file')} not fully scanned"),
    ]
    return ", ".join(text for count, text in parts if count)
