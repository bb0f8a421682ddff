"""Our direct use of the engine, prefilter included, finds all that `semgrep --test` finds in the rules' cases."""

import re
from pathlib import Path

from reviewagent.events import Monitor
from reviewagent.scanning.scanner import Scanner

CASES = Path(__file__).parents[2] / "rulesets/cases"


def test_every_marked_case_is_found_and_no_safe_one(tmp_path):
    scanner, checked = Scanner(cache_dir=tmp_path), 0
    for file in (file for file in sorted(CASES.glob("*.py")) if ".fixed" not in file.name):
        # One file a launch, so that no other file's words keep a rule in.
        (flagged,) = scanner.flag(
            "semgrep",
            [(file.name, file.read_bytes())],
            Monitor(),
            threshold="low",
            is_test_side=lambda _: False,
        )
        found = {(each.finding.rule, each.finding.line) for each in flagged}
        for number, line in enumerate(file.read_text().splitlines(), 2):
            if mark := re.match(r"\s*# (ruleid|ok): (.*)", line):
                for rule in mark[2].split(", "):
                    checked += 1
                    assert ((rule, number) in found) == (mark[1] == "ruleid"), (file.name, number, rule)
    assert checked > 200
