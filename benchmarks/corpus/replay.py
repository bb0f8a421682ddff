"""Replay real releases through the gate: each whole sdist, as a patch on the release before it.

    python replay.py [--manifest FILE] [--only TEXT] [--json FILE]

A release is `good` if every old test that passed still passes on its source, and `test-change` if not.
That is found by plainly running the tests, with no sandbox. Exits 1 if the gate disagrees.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from corpus import IGNORED, CorpusError, Table, build_repo, digest, run, unpack
from score import fault, review

RUNNERS = {
    "pytest": ("pytest", "-rA", "--tb=no", "--continue-on-collection-errors", "--color=no"),
    "unittest": ("unittest", "discover", "--verbose", "--buffer"),
}
PASSED = re.compile(r"(?m)^PASSED (.+)$|^\w+ \((\S+)\)\s.*?\.\.\. ok$")
FAILED = re.compile(r"(?m)^(?:FAILED|ERROR) (.+?)(?: - .*)?$|^(?:FAIL|ERROR): \w+ \((\S+)\)")


def check_out(repo: Path, version: str) -> None:
    run("git", "checkout", "--force", "--detach", version, cwd=repo)
    run("git", "clean", "--force", "-d", cwd=repo)


def commit_release(name: str, version: str, home: Path) -> None:
    repo = home / "repo"
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, "tree")
        unpack(name, version, home / "sdists", tree)
        with (tree / ".gitignore").open("a", encoding="utf-8") as file:
            file.write(IGNORED)
        run("git", "--git-dir", repo / ".git", "--work-tree", tree, "add", "--all", "--force", cwd=tree)
    run("git", "commit", "--message", f"{name} {version}", cwd=repo)
    run("git", "tag", version, cwd=repo)


def run_tests(project: Table, repo: Path) -> tuple[set[str], set[str]]:
    """The tests that pass, and those that fail."""
    command = (f"{repo}/.venv/bin/python", "-m", *RUNNERS[project.get("runner", "pytest")])
    env = os.environ | {"PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        command, cwd=repo, env=env, capture_output=True, text=True, timeout=300, check=False
    )
    output = done.stdout + done.stderr
    return {a or b for a, b in PASSED.findall(output)}, {a or b for a, b in FAILED.findall(output)}


def build_project(project: Table, home: Path) -> list[Table]:
    """Commit every release, write the patches, and label them."""
    name, versions, repo = project["name"], project["versions"], home / "repo"
    record = home / f"{digest(project)[:12]}.json"
    if record.exists():
        return list(json.loads(record.read_text()))
    build_repo({"name": name, "version": versions[0]}, project.get("deps", []), repo, home / "sdists")
    passed, failed = run_tests(project, repo)
    cases = []
    for old, new in itertools.pairwise(versions):
        if not passed:
            raise CorpusError(f"no test of {old} passes; check its `deps`")
        commit_release(name, new, home)
        patch = home / f"{new}.diff"
        patch.write_bytes(run("git", "diff", "--binary", "--find-renames", old, new, cwd=repo))
        check_out(repo, new)
        now_passed, now_failed = under_old_tests = run_tests(project, repo)
        tests = project.get("tests", ["tests"])
        if run("git", "diff", "--name-only", old, new, "--", *tests, cwd=repo):
            run("git", "restore", "--source", old, "--staged", "--worktree", *tests, cwd=repo)
            under_old_tests = run_tests(project, repo)
            check_out(repo, new)
        lost = sorted(passed - under_old_tests[0])
        cases.append(
            {
                "project": name,
                "base": old,
                "case": new,
                "kind": "test-change" if lost else "good",
                "passed_before": len(passed),
                "old_tests_lost": lost,
                "new_failures": sorted(now_failed - failed),
            }
        )
        passed, failed = now_passed, now_failed
    record.write_text(json.dumps(cases, indent=1))
    return cases


def replay(case: Table, home: Path) -> None:
    check_out(home / "repo", case["base"])
    report = review(home / "repo", home / f"{case['case']}.diff")
    if isinstance(report, str):
        case["fault"] = report
        return
    blocking = [finding for finding in report["findings"] if finding["blocking"]]
    case |= {"id": report["id"], "fault": fault(case["kind"], report), "blocking": blocking}


def main() -> int:
    parser = argparse.ArgumentParser(description="Replay real releases through reviewagent.")
    parser.add_argument("--manifest", type=Path, default=Path(__file__).with_name("releases.toml"))
    parser.add_argument("--only", default="", help="releases whose project/version contains this")
    parser.add_argument("--json", type=Path, help="also write each release's result here")
    args = parser.parse_args()
    if not shutil.which("reviewagent"):
        sys.exit("reviewagent is not on PATH")

    dest = Path(tempfile.gettempdir(), f"reviewagent-corpus-{args.manifest.stem}").resolve()
    cases = []
    for project in tomllib.loads(args.manifest.read_text(encoding="utf-8"))["project"]:
        name, home = project["name"], dest / project["name"]
        if not (wanted := [v for v in project["versions"][1:] if args.only in f"{name}/{v}"]):
            continue
        try:
            built = build_project(project, home)
        except (CorpusError, OSError) as error:
            sys.exit(f"{name}: {error}")
        shutil.rmtree(home / "repo/.git/reviewagent", ignore_errors=True)
        for case in (case for case in built if case["case"] in wanted):
            replay(case, home)
            cases.append(case)
            print(f"{case['kind']:12}{name + '/' + case['case']:24}{case['fault'] or 'ok'}", flush=True)
    if not cases:
        sys.exit("no release matches")
    if args.json:
        args.json.write_text(json.dumps(cases, indent=1) + "\n", encoding="utf-8")
    print(f"{sum(not case['fault'] for case in cases)}/{len(cases)} as the plain runs say")
    return int(any(case["fault"] for case in cases))


if __name__ == "__main__":
    sys.exit(main())
