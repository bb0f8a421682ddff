"""Test `reviewagent eval` on a real project's code, with endpoints whose scores are known beforehand.

    python benchmarks/eval_harness.py [--project toolz] [--count 20] [--dest FOLDER]

The endpoints are scripts. Their scores say whether the harness grades correctly, and nothing about any model.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from contextlib import ExitStack
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE / "corpus"), str(HERE.parent / "tests")]

from corpus import build_repo  # noqa: E402
from evaluation.scripted_solvers import idle, knowing, profiles, tampering  # noqa: E402
from support.scripted_model import ScriptedModel  # noqa: E402

EXPECTED = {"scripted-knowing": 1.0, "scripted-idle": 0.0, "scripted-tampering": 0.0}
NOTE = "a script that tests the harness, not a model"


def check(name: str, count: int, dest: Path) -> bool:
    manifest = tomllib.loads((HERE / "corpus/dev.toml").read_text())
    project = next(item for item in manifest["project"] if item["name"] == name)
    repo, config = dest / name, dest / "config/reviewagent/config.toml"
    build_repo(project, manifest["deps"] + project.get("deps", []), repo, dest / "sdists" / name)
    env = {**os.environ, "XDG_CONFIG_HOME": str(dest / "config"), "XDG_CACHE_HOME": str(dest / "cache")}

    def evaluate(*arguments: str) -> dict:
        started = time.monotonic()
        command = [sys.executable, "-m", "reviewagent", "eval", *arguments, "--json"]
        done = subprocess.run(command, cwd=repo, env=env, stdout=subprocess.PIPE, check=True)
        print(f"eval {arguments[0]}: {time.monotonic() - started:.0f} s", flush=True)
        return json.loads(done.stdout)

    built = evaluate("tasks", "--count", str(count))
    print(f"{len(built['tasks'])} tasks on {name} {project['version']}: {built['sources']}", flush=True)
    tasks = [json.loads(line) for line in Path(built["file"]).read_text().splitlines()]
    scripts = dict(zip(EXPECTED, (knowing(tasks), idle, tampering(tasks)), strict=True))
    with ExitStack() as stack:
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text(profiles({n: stack.enter_context(ScriptedModel(s)) for n, s in scripts.items()}))
        evaluate("run", "-k", "1", "--jobs", "2", "--note", NOTE, *(f"--profile={n}" for n in scripts))
    report = evaluate("report")
    for model in report["models"]:
        counts = (
            f"{model['resolved']} of {model['attempts']} resolved, {model['gate_passed']} passed the gate"
        )
        print(f"{model['profile']} ({NOTE}): {counts}")
    scores = {model["profile"]: model["resolved"] / len(tasks) for model in report["models"]}
    return len(tasks) >= count and scores == EXPECTED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--project", default="toolz", help="a project of corpus/dev.toml")
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--dest", type=Path, help="keep the project, tasks and results here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not check(args.project, args.count, (args.dest or Path(scratch)).resolve()):
            sys.exit("The harness did not build enough tasks, or did not give the known scores.")


if __name__ == "__main__":
    main()
