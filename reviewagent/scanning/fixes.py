"""Apply the fixes that rules carry."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Mapping, Sequence

from reviewagent.events import Monitor
from reviewagent.finding import Finding
from reviewagent.frozen import frozen
from reviewagent.scanning.edits import Edit, apply_edits
from reviewagent.scanning.imports import add_import, is_imported, remove_import, unused_imports
from reviewagent.scanning.report import Flagged
from reviewagent.scanning.scanner import Scanner
from reviewagent.scanning.scopes import Scopes
from reviewagent.scanning.source import Source

_WITH_FIXES = "semgrep"  # the check whose rules carry them


@frozen
class RuleFixes:
    files: dict[str, bytes]  # only those that changed
    fixed: list[Finding]


def fix_files(
    scanner: Scanner,
    files: Mapping[str, bytes],
    monitor: Monitor,
    *,
    only: Sequence[Finding] = (),
    is_test_side: Callable[[str], bool],
) -> RuleFixes:
    """Fix what can be fixed, or just `only`. In test-side files, only what would block is fixed unasked."""

    def is_wanted(each: Flagged) -> bool:
        if only:
            return each.finding.id in {finding.id for finding in only}
        return not each.hit.suppressed and (each.finding.blocking or not each.test_side)

    chosen = {path: files[path] for path in sorted(files) if not only or path in {f.path for f in only}}
    result = RuleFixes({}, [])
    found = scanner.flag(_WITH_FIXES, chosen, monitor, threshold="medium", is_test_side=is_test_side)
    for _, flagged in itertools.groupby(found, lambda each: each.source.path):
        monitor.raise_if_cancelled()
        fixes = _without_overlaps([each for each in flagged if each.finding.fixable and is_wanted(each)])
        fixed = _fix(fixes)
        if fixed is None:
            # One bad fix should not cost the file its others.
            fixes = [each for each in fixes if _fix([each])]
            fixed = _fix(fixes)
        if fixed:
            result.files[fixed.path] = fixed.content
            result.fixed.extend(each.finding for each in fixes)
    return result


def _without_overlaps(fixes: Sequence[Flagged]) -> list[Flagged]:
    kept: list[Flagged] = []
    for each in fixes:
        if not kept or kept[-1].hit.span.end <= each.hit.span.start:
            kept.append(each)
    return kept


def _fix(fixes: Sequence[Flagged]) -> Source | None:
    """The file with these fixes, which are in order. None if the result would be broken."""
    if not fixes:
        return None
    original = fixes[0].source
    fixed = apply_edits(original, [Edit(each.hit.span, each.hit.fix or "") for each in fixes])
    if not original.is_python:
        return fixed
    for module in _missing_modules(fixes):
        if fixed is None or fixed.tree is None:
            return None
        fixed = apply_edits(fixed, [add_import(module, fixed, fixed.tree)])
    return _without_orphaned_imports(fixed, original) if fixed and fixed.tree else None


def _missing_modules(fixes: Sequence[Flagged]) -> list[str]:
    tree = fixes[0].source.tree
    if tree is None:
        return []
    scopes = Scopes(tree)
    return sorted(
        {
            module
            for each in fixes
            for module in each.hit.imports
            if re.search(rf"\b{module.partition('.')[0]}\b", each.hit.fix or "")
            and not is_imported(module, scopes.node_at(each.hit.span), scopes)
        }
    )


def _without_orphaned_imports(fixed: Source, original: Source) -> Source:
    assert fixed.tree and original.tree
    for orphan in sorted(unused_imports(fixed.tree).keys() - unused_imports(original.tree).keys()):
        assert fixed.tree
        edit = remove_import(unused_imports(fixed.tree)[orphan], fixed, fixed.tree)
        tidied = edit and apply_edits(fixed, [edit])
        if tidied and tidied.tree:
            fixed = tidied
    return fixed
