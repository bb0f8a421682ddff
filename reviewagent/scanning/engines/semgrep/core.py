"""Launch semgrep's native engine, and account for every file that it was given.

The `semgrep` command spends seconds on imports, and skips files by name, size and ignore lists.
The engine does neither, and has no telemetry or version check.
"""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from reviewagent.errors import UnavailableError
from reviewagent.events import Monitor
from reviewagent.frozen import frozen
from reviewagent.process import Completed, run_process
from reviewagent.scanning import installed
from reviewagent.scanning.engines.semgrep.rules import Rule, bad_rules, may_match
from reviewagent.scanning.source import Span, utf8
from reviewagent.text import visible_line

RULE_SECONDS = 30.0  # for one rule on one file
RUN_SECONDS = 120.0  # and as much again for each megabyte
_BYTES_PER_WORKER = 200_000
_MOST_WORKERS = 8
_FEWER_COLLECTIONS = "s=8M,o=400"
_OUTPUT_LIMIT = 2**30
_PARSE_ERRORS = frozenset(
    {"PartialParsing", "Syntax error", "Other syntax error", "Lexical error", "AST builder error"}
)


@frozen
class Target:
    path: str
    text: bytes
    language: str


@frozen
class Match:
    rule: Rule
    span: Span
    message: str
    fix: str | None


@dataclass
class Outcome:
    matches: list[Match] = field(default_factory=list)
    # The parser gave up on the whole file, or skipped these parts of it.
    unparsed: bool = False
    skipped: list[Span] = field(default_factory=list)
    # The names of functions in which following data took too long, so that matches may be missing.
    abandoned: list[Span] = field(default_factory=list)


def run_engine(rules: Sequence[Rule], targets: Sequence[Target], monitor: Monitor) -> list[Outcome]:
    """One outcome for each target. Raises UnavailableError unless the engine finished them all."""
    size = sum(len(target.text) for target in targets)
    workers = min(os.cpu_count() or 1, len(targets), 1 + size // _BYTES_PER_WORKER, _MOST_WORKERS)
    if workers <= 1:
        return _run_once(rules, targets, monitor) if targets else []
    # The engine's own threads stall one another on a busy machine, until analyses run out of time.
    together = monitor.child()
    with ThreadPoolExecutor(workers) as pool:
        runs = [pool.submit(_run_once, rules, targets[first::workers], together) for first in range(workers)]
        try:
            for run in as_completed(runs):
                run.result()
        finally:
            together.cancel()
    return [runs[number % workers].result()[number // workers] for number in range(len(targets))]


def with_needs(rules: Sequence[Rule], monitor: Monitor) -> list[Rule]:
    """The rules, each with what the engine says that it needs. If it does not say, they need nothing."""
    try:
        done = _start(["-prefilter_of_rules", "rules.json"], rules, [], RUN_SECONDS, monitor)
        needs = {entry["rule_id"]: entry["filter"] for entry in json.loads(done.stdout)}
    except (ValueError, LookupError, TypeError):
        needs = {}
    return [replace(rule, needs=needs.get(f"r{number}")) for number, rule in enumerate(rules)]


def _run_once(rules: Sequence[Rule], targets: Sequence[Target], monitor: Monitor) -> list[Outcome]:
    texts = [(target.text, target.text.lower()) for target in targets]
    # One rule always stays, so that the engine still answers for each file.
    rules = [rule for rule in rules if any(may_match(rule.needs, *text) for text in texts)] or rules[:1]
    report = _launch(rules, targets, monitor)
    try:
        return _read_report(report, rules, targets)
    except (LookupError, TypeError, ValueError) as error:
        raise _failed(f"gave a report that we cannot read ({error!r})") from error


def _failed(what: str, next_step: str = "Try again; if it recurs, reinstall reviewagent") -> UnavailableError:
    return UnavailableError("scanner-failed", f"semgrep {what}. {next_step}.")


def _launch(rules: Sequence[Rule], targets: Sequence[Target], monitor: Monitor) -> Any:
    size = sum(len(target.text) for target in targets)
    seconds = RUN_SECONDS * (1 + size / 2**20)
    options = ["-json_nodots", "-j", "1", "-rules", "rules.json", "-targets", "targets.json"]
    options += ["-timeout", str(RULE_SECONDS), "-timeout_threshold", "1", "-max_match_per_file", "1000000"]
    done = _start(options, rules, targets, seconds, monitor)
    if done.timed_out:
        raise _failed(f"did not finish in {seconds:.0f} s", "Try again when the machine is less busy")
    return _parse_output(done)


def _start(
    options: list[str], rules: Sequence[Rule], targets: Sequence[Target], seconds: float, monitor: Monitor
) -> Completed:
    command = [str(installed.semgrep_core()), *options]
    try:
        with tempfile.TemporaryDirectory(prefix="reviewagent-scan-") as folder:
            _write_inputs(Path(folder), rules, targets)
            # It connects to nothing, yet reads every trusted certificate at its start and dies if there is none.
            Path(folder, "trusted.pem").write_text(installed.one_certificate())
            env = {
                "HOME": folder,
                "TMPDIR": folder,
                "SSL_CERT_FILE": "trusted.pem",
                "OCAMLRUNPARAM": _FEWER_COLLECTIONS,
            }
            return run_process(
                command,
                cwd=Path(folder),
                env=env,
                timeout=seconds,
                monitor=monitor,
                output_limit=_OUTPUT_LIMIT,
            )
    except OSError as error:
        raise _failed(f"could not start ({error})", "Check the temporary folder and the install") from error


def _write_inputs(folder: Path, rules: Sequence[Rule], targets: Sequence[Target]) -> None:
    """Files and rules go by number, so that no name can confuse the engine or clash with another."""
    entries = []
    for number, target in enumerate(targets):
        (folder / str(number)).write_bytes(target.text)
        parts = [part for part in utf8(target.path).decode().split("/") if part not in ("", ".", "..")]
        place = {"fpath": str(number), "ppath": "/" + "/".join(parts)}
        entries.append(["CodeTarget", {"path": place, "analyzer": target.language, "products": ["sast"]}])
    numbered = [rule.definition | {"id": f"r{number}"} for number, rule in enumerate(rules)]
    (folder / "rules.json").write_bytes(utf8(json.dumps({"rules": numbered}, ensure_ascii=False)))
    (folder / "targets.json").write_bytes(utf8(json.dumps(["Targets", entries], ensure_ascii=False)))


def _parse_output(done: Completed) -> Any:
    try:
        report = json.loads(done.stdout.decode(errors="replace"))
    except ValueError:
        report = None
    if not isinstance(report, dict) or (done.status != 0 and not report.get("errors")):
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
        raise _failed(
            f"ended with status {done.status} and no result ({visible_line(last_words) or 'silent'})"
        )
    return report


def _read_report(report: Any, rules: Sequence[Rule], targets: Sequence[Target]) -> list[Outcome]:
    outcomes = [Outcome() for _ in targets]
    for error in report["errors"]:
        _record_error(error, rules, targets, outcomes)
    for stop in report.get("time", {}).get("fixpoint_timeouts", ()):
        if "svalue" not in stop.get("message", ""):  # that one only leaves some constants unfolded
            outcomes[int(stop["location"]["path"])].abandoned.append(_span(stop["location"]))
    scanned = set(report["paths"]["scanned"])
    for number, target in enumerate(targets):
        # The engine leaves out a file that every rule's `paths` exclude.
        applies = (target.language in rule.languages and "paths" not in rule.definition for rule in rules)
        if str(number) not in scanned and any(applies):
            raise _failed(f"gave no result for {visible_line(target.path)}")
    for result in report["results"]:
        rule, extra = rules[int(result["check_id"][1:])], result["extra"]
        match = Match(rule, _span(result), " ".join(extra["message"].split()), extra.get("fix"))
        outcomes[int(result["path"])].matches.append(match)
    return outcomes


def _record_error(
    error: Any, rules: Sequence[Rule], targets: Sequence[Target], outcomes: Sequence[Outcome]
) -> None:
    kind, detail = (
        error["error_type"] if isinstance(error["error_type"], list) else (error["error_type"], None)
    )
    message = visible_line(error["message"].strip().partition("\n")[0].rstrip(".")[:200])
    file = error.get("location", {}).get("path", "")
    rule = rules[int(error["rule_id"][1:])] if "rule_id" in error else None
    if not file.isdigit():
        if rule:
            raise bad_rules(rule.file, f"rule {rule.id} cannot be used ({message})")
        raise _failed(f"failed ({kind}: {message})")
    if kind == "PartialParsing":
        outcomes[int(file)].skipped += map(_span, detail or ())
    elif kind in _PARSE_ERRORS:
        outcomes[int(file)].unparsed = True
    else:
        place = visible_line(targets[int(file)].path) + (f" with rule {rule.id}" if rule else "")
        if kind == "Timeout":
            raise _failed(f"ran out of time on {place}", "Try again; if it recurs, split the file")
        raise _failed(f"failed on {place} ({kind}: {message})")


def _span(place: Any) -> Span:
    start, end = place["start"], place["end"]
    return Span(start["line"], start["col"] - 1, end["line"], end["col"] - 1)
