"""Read `# nosec` and `# nosemgrep` comments as their own tools do."""

from __future__ import annotations

import re
from collections.abc import Collection

from reviewagent.scanning.source import Source, Span

_NOSEC = re.compile(r"#\s*nosec:?\s*([^#]*)")
_NOSEMGREP = re.compile(r" nosem(?:grep)?(?:[:=]\s?(.+))?", re.IGNORECASE)


def has_nosec(
    source: Source, span: Span, rule_names: Collection[str], all_names: Collection[str] = ()
) -> bool:
    """A comment that names no rule, by id or by one of `all_names`, is for every rule."""
    for number in range(span.line, span.end_line + 1):
        if "nosec" in source.line(number) and (comment := _NOSEC.search(source.comment(number))):
            words = re.findall(r"\w+", comment[1])
            named = {word for word in words if word in all_names or re.fullmatch(r"B\d{3}", word)}
            if not named or not named.isdisjoint(rule_names):
                return True
    return False


def has_nosemgrep(source: Source, span: Span, rule: str) -> bool:
    for number in (span.line, span.line - 1):
        line = source.line(number)
        comment = _NOSEMGREP.search(line)
        if not comment or (source.is_python and not _NOSEMGREP.search(source.comment(number))):
            continue
        if number < span.line and re.search(r"[a-zA-Z0-9]", line[: comment.start()]):
            continue  # it belongs to the code on its own line
        named = re.findall(r"[\w.-]+", comment[1] or "")
        # The semgrep command puts the folders of the rule file before the id.
        if not named or any(f".{name}".endswith(f".{rule}") for name in named):
            return True
    return False
