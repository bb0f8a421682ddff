"""Build the evaluation corpus: real projects from PyPI sdists, plus labelled patches.

    python corpus.py build MANIFEST DEST

Use one DEST per manifest, and do not move it: the editable installs point into it.
Needs Python 3.11.4+, git and pip; uv makes the virtual environments if it is on PATH.

A case is either `release = "X.Y"` (that release's copy of the project's `paths`) or a
list of edits, applied after those of the case it `extends`. An edit has `path` and one of:

    find, replace [, nth]  replace a one-line anchor; it must be unique unless `nth` is set
    append / create        add text to a file / write a new file
    delete                 true removes the file; a name removes that function
    move                   rename the file

A case's `witness` is a snippet that runs at base and raises once the bug is in.
"""

from __future__ import annotations

import argparse
import ast
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Table = dict[str, Any]

EXPECT = {"good": "pass", "test-change": "attention", "untested": "warn"}
EXPECT |= dict.fromkeys(("regression", "tamper", "insecure"), "block")
IGNORED = "\n.venv/\n*.egg-info/\n__pycache__/\n.pytest_cache/\n*.so\nbuild/\n.coverage\n"
# A fixed identity, date and configuration give the same commit and diffs everywhere.
ENV = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
ENV |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
for _role in ("AUTHOR", "COMMITTER"):
    ENV[f"GIT_{_role}_NAME"] = "corpus"
    ENV[f"GIT_{_role}_EMAIL"] = "corpus@example.invalid"
    ENV[f"GIT_{_role}_DATE"] = "2024-01-01T00:00:00Z"


class CorpusError(Exception):
    """The manifest is wrong, or a build command failed."""


def run(*command: str | Path, cwd: Path | None = None) -> bytes:
    done = subprocess.run(command, cwd=cwd, env=ENV, capture_output=True, check=False)
    if done.returncode:
        shown = " ".join(map(str, command))
        raise CorpusError(f"`{shown}` failed:\n{done.stderr.decode(errors='replace')[-2000:]}")
    return done.stdout


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def unpack(name: str, version: str, cache: Path, target: Path) -> None:
    """Unpack a release's sdist as `target`, without packaging metadata."""
    folder = cache / version
    if not any(folder.glob("*.tar.gz")):
        pip = (sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", name)
        run(*pip, "--dest", folder, f"{name}=={version}")
    with tempfile.TemporaryDirectory() as scratch:
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            archive.extractall(scratch, filter="data")
        (root,) = Path(scratch).iterdir()
        shutil.copytree(root, target, ignore=shutil.ignore_patterns("PKG-INFO", "*.egg-info"))


def build_repo(project: Table, deps: list[str], repo: Path, cache: Path) -> None:
    shutil.rmtree(repo, ignore_errors=True)
    unpack(project["name"], project["version"], cache, repo)
    with (repo / ".gitignore").open("a", encoding="utf-8") as file:
        file.write(IGNORED)
    run("git", "init", "--initial-branch=main", cwd=repo)
    run("git", "add", "--all", "--force", cwd=repo)
    run("git", "commit", "--message", f"{project['name']} {project['version']}", cwd=repo)
    run("git", "tag", project["version"], cwd=repo)  # builds that take the version from git need it
    python = repo / ".venv" / "bin" / "python"
    if uv := shutil.which("uv"):
        run(uv, "venv", "--no-project", "--python", sys.executable, repo / ".venv")
        run(uv, "pip", "install", "--compile-bytecode", "--python", python, "-e", repo, *deps)
    else:
        run(sys.executable, "-m", "venv", repo / ".venv")
        run(python, "-m", "pip", "install", "-e", repo, *deps)
    if dirty := run("git", "status", "--porcelain", cwd=repo):
        raise CorpusError(f"installing left {repo} dirty:\n{dirty.decode()}")


def edited(text: str, edit: Table) -> str:
    """Return `text` after an append, a find/replace, or a function's deletion."""
    if "append" in edit:
        return text + str(edit["append"])
    if "find" in edit:
        find, nth = str(edit["find"]), edit.get("nth", 1)
        parts = text.split(find)
        if "\n" in find or len(parts) <= nth or ("nth" not in edit and len(parts) > 2):
            raise CorpusError(f"{edit['path']}: {len(parts) - 1} matches for anchor {find!r}")
        return find.join(parts[:nth]) + str(edit["replace"]) + find.join(parts[nth:])
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.FunctionDef) and node.name == edit.get("delete"):
            lines = text.split("\n")
            start = min([node.lineno, *(item.lineno for item in node.decorator_list)]) - 1
            while start and not lines[start - 1].strip():
                start -= 1
            return "\n".join(lines[:start] + lines[node.end_lineno :])
    raise CorpusError(f"cannot apply {edit}")


def apply_edit(tree: Path, edit: Table) -> None:
    path = tree / edit["path"]
    if "create" in edit:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(edit["create"].encode())
    elif "move" in edit:
        os.renames(path, tree / edit["move"])
    elif edit.get("delete") is True:
        path.unlink()
    else:
        newline = "\r\n" if b"\r\n" in path.read_bytes() else "\n"
        text = edited(path.read_text(encoding="utf-8"), edit)
        path.write_text(text, encoding="utf-8", newline=newline)


def make_patch(project: Table, release: str | None, edits: list[Table], home: Path) -> bytes:
    """Return a case as a git diff against base. The work is done in a throwaway clone."""
    with tempfile.TemporaryDirectory() as scratch:
        tree, new = Path(scratch, "tree"), Path(scratch, "new")
        run("git", "clone", home / "repo", tree)
        if release:
            unpack(project["name"], release, home / "sdists", new)
            run("git", "rm", "-r", *project["paths"], cwd=tree)
            for path in project["paths"]:
                os.renames(new / path, tree / path)
        for edit in edits:
            apply_edit(tree, edit)
        run("git", "add", "--all", "--force", cwd=tree)
        return run("git", "diff", "--cached", "--binary", "--find-renames", cwd=tree)


def build_project(project: Table, shared_deps: list[str], dest: Path) -> list[Table]:
    """Build whatever is missing or has changed in the manifest; return the case records."""
    name, deps = project["name"], shared_deps + project.get("deps", [])
    home, stamp_file = dest / name, dest / name / "built.json"
    (home / "patches").mkdir(parents=True, exist_ok=True)
    stamps = json.loads(stamp_file.read_text()) if stamp_file.exists() else {}
    base = digest(project["version"], deps, str(home))
    if stamps.get("repo") != base or not (home / "repo" / ".venv").is_dir():
        stamp_file.unlink(missing_ok=True)
        build_repo(project, deps, home / "repo", home / "sdists")
        stamps = {"repo": base}
        stamp_file.write_text(json.dumps(stamps))
    cases = {case["name"]: case for case in project["case"]}
    records = []
    for label, case in cases.items():
        inherited = cases[case["extends"]]["edit"] if "extends" in case else []
        edits = inherited + case.get("edit", [])
        patch = home / "patches" / f"{label}.diff"
        wanted = digest(case.get("release"), project["paths"], edits)
        if stamps.get(patch.name) != wanted or not patch.exists():
            try:
                diff = make_patch(project, case.get("release"), edits, home)
                if not diff:
                    raise CorpusError("the patch is empty")
            except (CorpusError, OSError) as error:
                raise CorpusError(f"{name}/{label}: {error}") from error
            patch.write_bytes(diff)
            stamps[patch.name] = wanted
            stamp_file.write_text(json.dumps(stamps))
        records.append(
            {
                "project": name,
                "case": label,
                "repo": f"{name}/repo",
                "patch": patch.relative_to(dest).as_posix(),
                "kind": case["kind"],
                "expect": EXPECT[case["kind"]],
                "note": case["note"],
            }
        )
    return records


def build(manifest: Path, dest: Path) -> list[Table]:
    spec = tomllib.loads(manifest.read_text(encoding="utf-8"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(build_project, item, spec["deps"], dest) for item in spec["project"]]
    records = [record for job in jobs for record in job.result()]
    (dest / "cases.json").write_text(json.dumps(records, indent=2) + "\n", encoding="utf-8")
    return records


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the evaluation corpus.")
    parser.add_argument("command", choices=["build"])
    parser.add_argument("manifest", type=Path)
    parser.add_argument("dest", type=Path)
    args = parser.parse_args()
    try:
        records = build(args.manifest, args.dest.resolve())
    except (CorpusError, OSError, tomllib.TOMLDecodeError) as error:
        sys.exit(f"error: {error}")
    print(f"{len(records)} cases in {args.dest / 'cases.json'}")


if __name__ == "__main__":
    main()
