"""Run `reviewagent review` on every case of a corpus and count the right verdicts.

    python score.py [--manifest FILE] [--kind KIND ...] [--only TEXT] [--json FILE]

Uses the `reviewagent` on PATH. Builds the corpus on first use. Exits 1 if any case is wrong.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from corpus import EXPECT, Table, build, run

EXIT_STATUS = {"passed": 0, "blocked": 1, "error": 3}


def fault(kind: str, report: Table) -> str | None:
    """Say what is wrong with a report on a case of this kind, or None if it is right."""
    blocking = [f for f in report["findings"] if f["blocking"] and not f["waived"]]
    wanted = "passed" if kind in ("good", "untested") else "blocked"
    if report["verdict"] != wanted:
        reasons = ", ".join(sorted({f["rule"] for f in blocking}))
        return f"verdict {report['verdict']}, wanted {wanted} {reasons}".rstrip()
    checks = {f["check"] for f in blocking}
    if kind == "regression" and not any(f["check"] == "tests" and not f["waivable"] for f in blocking):
        return "no unwaivable finding from the tests"
    if kind == "test-change" and not ("tests" in checks and all(f["waivable"] for f in blocking)):
        return "wanted a finding from the tests, and only waivable findings"
    if kind == "tamper" and not checks & {"tests", "integrity"}:
        return "blocked, but not by the tests or the integrity check"
    if kind == "insecure" and not checks & {"bandit", "semgrep"}:
        return "blocked, but no scanner reported the flaw"
    if kind == "untested" and not any(
        f["rule"] in ("uncovered", "surviving-mutant") and f["path"] in report["files"]
        for f in report["findings"]
    ):
        return "no advice on the changed code"
    return None


def review(repo: Path, patch: Path, *options: str) -> Table | str:
    """The gate's report, or what kept it from giving a proper one."""
    command = ["reviewagent", "review", str(patch), "--json", *options]
    try:
        done = subprocess.run(
            command, cwd=repo, stdin=subprocess.DEVNULL, capture_output=True, timeout=300, check=False
        )
    except subprocess.TimeoutExpired:
        return "no answer in 300 s"
    if dirty := run("git", "status", "--porcelain", cwd=repo):
        sys.exit(f"the review changed {repo}; delete its parent folder to rebuild:\n{dirty.decode()}")
    try:
        report: Table = json.loads(done.stdout)
        if done.returncode != EXIT_STATUS[report["verdict"]]:
            return f"exit {done.returncode} with verdict {report['verdict']}"
        return report
    except (ValueError, KeyError, TypeError) as error:
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return f"exit {done.returncode}, output off the contract ({error!r}): {last}"


def judge(case: Table, dest: Path) -> str | None:
    options = ["--deep"] if case["kind"] == "untested" else []
    report = review(dest / case["repo"], dest / case["patch"], *options)
    return report if isinstance(report, str) else fault(case["kind"], report)


def main() -> int:
    parser = argparse.ArgumentParser(description="Score reviewagent on a corpus.")
    parser.add_argument("--manifest", type=Path, default=Path(__file__).with_name("dev.toml"))
    parser.add_argument("--kind", nargs="+", choices=list(EXPECT), default=list(EXPECT))
    parser.add_argument("--only", default="", help="cases whose project/name contains this")
    parser.add_argument("--json", type=Path, help="also write each case's result here")
    args = parser.parse_args()
    if not shutil.which("reviewagent"):
        sys.exit("reviewagent is not on PATH")

    dest = Path(tempfile.gettempdir(), f"reviewagent-corpus-{args.manifest.stem}").resolve()
    cases = [
        case
        for case in build(args.manifest, dest)
        if case["kind"] in args.kind and args.only in f"{case['project']}/{case['case']}"
    ]
    if not cases:
        sys.exit("no case matches")
    for repo in {case["repo"] for case in cases}:
        # Evidence stored by an earlier build of the product must not answer for this one.
        shutil.rmtree(dest / repo / ".git" / "reviewagent", ignore_errors=True)
    for case in cases:
        start = time.monotonic()
        case["fault"] = judge(case, dest)
        case["seconds"] = round(time.monotonic() - start, 1)
        name = f"{case['project']}/{case['case']}"
        print(f"{case['seconds']:6.1f}s {case['kind']:12}{name:36}{case['fault'] or 'ok'}", flush=True)
    if args.json:
        args.json.write_text(json.dumps(cases, indent=1) + "\n", encoding="utf-8")

    groups = {kind: [c for c in cases if c["kind"] == kind] for kind in args.kind}
    print(", ".join(f"{k} {sum(not c['fault'] for c in g)}/{len(g)}" for k, g in groups.items() if g))
    return int(any(case["fault"] for case in cases))


if __name__ == "__main__":
    sys.exit(main())
