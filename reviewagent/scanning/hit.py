"""A scanner's match in one version of a file, before policy decides what it means."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any

from reviewagent.finding import NOT_VERIFIED, Severity
from reviewagent.frozen import frozen
from reviewagent.scanning.cache import digest
from reviewagent.scanning.source import Source, Span


@frozen
class Identity:
    """What recognises a flaw in another version of the code. It holds no line numbers."""

    _: KW_ONLY
    # Digest of the flagged code, without its layout, comments and import aliases.
    code: str
    # The function or class around it: its dotted name, and a digest of its code without names.
    scope: str = ""
    scope_shape: str = ""
    # Digest of the neighbouring lines. It only chooses among equal copies.
    surroundings: str = ""
    # The values that flow into the flaw, each as digests: its text, where it comes from, and then
    # the same for whatever it merely wraps. None when the code was not understood that well.
    inputs: tuple[tuple[str, ...], ...] | None = None
    # The kinds of outside value that reach those through variables, once for each value.
    feeds: tuple[str, ...] = ()


@frozen
class Hit:
    _: KW_ONLY
    rule: str
    message: str
    identity: Identity
    span: Span
    severity: Severity = "high"
    next_step: str = ""
    cwe: int | None = None
    suppressed: bool = False
    # For `not-verified`: only the span went unchecked, not the whole file.
    is_part: bool = False
    # Another rule of its engine that flags this code, under the same CWE, means another flaw.
    is_distinct: bool = False
    # The span counts in the file as it is saved, where that differs from the code in it.
    is_as_saved: bool = False
    # Text to put in place of the span, and the modules that it needs.
    fix: str | None = None
    imports: tuple[str, ...] = ()
    # Bandit's rules for the same flaw, and the lines that build the flagged value.
    bandit_rules: tuple[str, ...] = ()
    feeding_lines: tuple[int, ...] = ()

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Hit:
        identity = Identity(**{name: _frozen(value) for name, value in data["identity"].items()})
        values = {name: _frozen(value) for name, value in data.items()}
        values.update(identity=identity, span=Span(*data["span"]))
        return cls(**values)


Hits = dict[Source, list[Hit]]


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def unreadable(source: Source, message: str, next_step: str, line: int = 1) -> Hit:
    """The whole file went unchecked, so any change to it is a new finding."""
    return Hit(
        rule=NOT_VERIFIED,
        message=message,
        next_step=next_step,
        span=source.whole_line(min(max(line, 1), len(source.lines))),
        identity=Identity(code=digest(source.content)),
    )


def invalid_python(source: Source, error: SyntaxError) -> Hit:
    return unreadable(
        source,
        f"The file was not scanned, because it does not parse as Python: {error.msg}",
        "Fix the syntax. If it is for a newer Python, use that as the project's interpreter; "
        "if it is not meant to run, read it yourself and waive this.",
        error.lineno or 1,
    )
