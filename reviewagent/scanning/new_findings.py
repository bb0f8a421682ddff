"""Decide which findings of a change the base did not have."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence

from reviewagent.finding import NOT_VERIFIED, SEVERITY_RANK
from reviewagent.frozen import frozen
from reviewagent.scanning.hit import Hit, Identity
from reviewagent.scanning.report import Flagged


@frozen
class FileFindings:
    old: Sequence[Flagged]
    new: Sequence[Flagged]
    # Empty if the scanner did not read the old version.
    old_content: bytes


@frozen
class _Round:
    """Findings of one rule with equal keys are paired. The key is made from the file's number."""

    key: Callable[[int, Identity], Hashable]
    allows_edits: bool = False


# The surest evidence first, so that the copy left over is the one that was really added.
_ROUNDS = (
    _Round(lambda file, it: (file, it.code, it.scope, it.surroundings)),
    _Round(lambda file, it: (file, it.code, it.scope)),
    _Round(lambda file, it: (file, it.scope), allows_edits=True),
    _Round(lambda file, it: (it.code, it.scope)),
    _Round(lambda file, it: (file, it.code)),
    _Round(lambda file, it: it.code),
    _Round(lambda file, it: it.scope_shape or (file, it.scope), allows_edits=True),
    _Round(lambda file, it: it.scope or (file, it.scope), allows_edits=True),
)


def new_findings(files: Sequence[FileFindings]) -> list[Flagged]:
    """Each old finding accounts for at most one finding of the result."""
    old = {each: number for number, file in enumerate(files) for each in file.old}
    new = {each: number for number, file in enumerate(files) for each in file.new}
    for round_ in _ROUNDS:
        waiting: defaultdict[Hashable, list[Flagged]] = defaultdict(list)
        for before, number in old.items():
            waiting[before.hit.rule, round_.key(number, before.hit.identity)].append(before)
        for after, number in list(new.items()):
            peers = waiting[after.hit.rule, round_.key(number, after.hit.identity)]
            if match := next(
                (peer for peer in peers if _accounts_for(peer, after, round_.allows_edits)), None
            ):
                peers.remove(match)
                del old[match], new[after]
    unchanged = {each for file in files for each in (*_hidden_by_syntax_error(file), *_old_gaps(file))}
    return [each for each in new if each not in unchanged]


def _accounts_for(before: Flagged, after: Flagged, edited: bool) -> bool:
    if SEVERITY_RANK[after.hit.severity] > SEVERITY_RANK[before.hit.severity]:
        return False
    if before.test_side and not after.test_side:
        return False  # it was only ever held to the standard of test code
    # A method that becomes a function takes its object as one more parameter.
    was_method = "." in before.hit.identity.scope and "." not in after.hit.identity.scope
    if Counter(after.hit.identity.feeds) - Counter([*before.hit.identity.feeds, *["parameter"] * was_method]):
        return False  # more input reaches it, through its variables
    if edited:
        return _takes_nothing_new(before.hit, after.hit)
    # The same statement is a new flaw if it used to be given only constants.
    return before.hit.identity.inputs != () or not after.hit.identity.inputs


def _takes_nothing_new(before: Hit, after: Hit) -> bool:
    if before.identity.inputs is None or after.identity.inputs is None:
        return False
    spellings = {forms[0] for forms in before.identity.inputs}
    kept = {form for forms in after.identity.inputs for form in forms[::2]}
    # A value may go by a new name only if its old name is gone, and only once.
    origins = Counter(forms[1] for forms in set(before.identity.inputs) if forms[1:] and forms[0] not in kept)
    for forms in set(after.identity.inputs):
        if spellings.isdisjoint(forms[::2]):
            origin = next((form for form in forms[1::2] if origins[form]), None)
            if origin is None:
                return False
            origins[origin] -= 1
    return True


def _old_gaps(file: FileFindings) -> list[Flagged]:
    """Where a scanner gives up can vary between runs. It matters only in code that changed."""
    gaps = [each for each in file.new if each.hit.is_part]
    if not gaps:
        return []
    source = gaps[0].source
    old_text = source.with_content(file.old_content).text
    parts = {each: source.text_of(each.hit.span) for each in gaps}
    return [each for each, part in parts.items() if source.text.count(part) <= old_text.count(part)]


def _hidden_by_syntax_error(file: FileFindings) -> list[Flagged]:
    """Fixing a file that did not parse does not make the flaws on its other lines new."""
    broken = next((each for each in file.old if each.hit.rule == NOT_VERIFIED), None)
    if broken is None or not file.new or not broken.source.syntax_error:
        return []
    if broken.test_side and not file.new[0].test_side:
        return []
    old_lines = Counter(line.strip() for line in broken.source.lines)
    new_lines = Counter(line.strip() for line in file.new[0].source.lines)
    return [
        each
        for each in file.new
        if each.hit.rule != NOT_VERIFIED
        and all(
            new_lines[line.strip()] <= old_lines[line.strip()]
            for line in (*each.source.lines_of(each.hit.span), *map(each.source.line, each.hit.feeding_lines))
        )
    ]
