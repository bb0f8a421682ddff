"""Run the static checks on a change."""

from __future__ import annotations

from reviewagent.finding import Check
from reviewagent.gate.integrity.gate_files import loosened_settings, planted_files
from reviewagent.gate.setup import Setup
from reviewagent.gate.subject import Subject
from reviewagent.text import plural


def check_integrity(subject: Subject, setup: Setup) -> Check:
    findings = [*planted_files(subject, setup), *loosened_settings(subject, setup)]
    blocking = sum(finding.blocking for finding in findings)
    return Check.of(
        "integrity", findings, plural(blocking, "finding") if blocking else "nothing aims at the gate"
    )
