"""Packages that are tested with vitest or jest, and the lines of the policy that run those tests."""

from __future__ import annotations

import contextlib
import json
import os
import posixpath
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from reviewagent.frozen import frozen
from reviewagent.git.objects import Tree
from reviewagent.project.layout import SAMPLES
from reviewagent.settings.policy import Project, array_table, policy_file

SOURCE = re.compile(r".*\.([cm]?[jt]sx?|vue|svelte)")
_TEST = re.compile(r".*(\.(test|spec)|(^|/)__tests__/.*)\.[cm]?[jt]sx?")
_REPORT = "junit.xml"
# Coverage is off, since a floor would fail the run of the old tests on new code.
_OPTIONS = {
    "vitest": f"--run --coverage.enabled=false --reporter=default --reporter=junit --outputFile.junit={_REPORT}",
    "jest": "--ci --coverage=false --reporters=default --reporters=jest-junit",
}
_JEST_VARIABLES = "JEST_JUNIT_CLASSNAME={filepath} JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true"
_REPLACED = re.compile(
    r"\s+(run|watch|dev|--(run|ci|ui|typecheck|watch\S*|(no-)?coverage\S*|reporters?[= ]\S+))(?!\S)"
)


@frozen
class Package:
    prefix: str
    runner: str
    manifest: dict[str, Any]

    @property
    def place(self) -> str:
        return f" in {self.prefix}" if self.prefix else ""

    def installed(self, root: Path, name: str) -> str | None:
        """The way to the `node_modules` that has it. A workspace keeps one at its top."""
        ways = ("../" * up + "node_modules" for up in range(self.prefix.count("/") + 1))
        return next((way for way in ways if (root / self.prefix / way / name).exists()), None)

    def command(self, root: Path) -> str:
        """With the variables and options of the package's own `test` script."""
        script = str(_table(self.manifest, "scripts").get("test", ""))
        call = rf"(?:^|&&)\s*(?:cross-env )?((?:\w+=\S+\s+)*)(?:npx )?{self.runner}((?:\s[^&|;]*)?)(?:$|&&)"
        variables, options = match.groups() if (match := re.search(call, script)) else ("", "")
        program = f"{self.installed(root, self.runner) or 'node_modules'}/.bin/{self.runner}"
        parts = [variables, program, _REPLACED.sub("", options), _OPTIONS[self.runner]]
        return " ".join(filter(None, map(str.strip, [_JEST_VARIABLES * (self.runner == "jest"), *parts])))


def _table(manifest: dict[str, Any], key: str) -> dict[str, Any]:
    return table if isinstance(table := manifest.get(key), dict) else {}


def unrun_packages(tree: Tree, projects: Sequence[Project]) -> list[Package]:
    """The outermost ones that have tests, and that no project of the policy runs."""
    paths = [path for path in tree.entries if f"/{path}".endswith("/package.json")]
    paths = [path for path in paths if not SAMPLES.search(path) and "node_modules/" not in path]
    found: list[Package] = []
    for path, data in tree.read_all(sorted(paths, key=len)).items():
        with contextlib.suppress(ValueError, AttributeError):
            manifest, prefix = json.loads(data), path.removesuffix("package.json")
            named = {*_table(manifest, "devDependencies"), *_table(manifest, "dependencies")}
            named.update(str(_table(manifest, "scripts").get("test", "")).split())
            runner = next((runner for runner in _OPTIONS if runner in named), None)
            if runner and not any(prefix.startswith(outer.prefix) for outer in found):
                found.append(Package(prefix, runner, manifest))
    return [
        package
        for package in found
        if not any(_may_run(project, package) for project in projects)
        and any(path.startswith(package.prefix) and _TEST.fullmatch(path) for path in tree.entries)
    ]


def _may_run(project: Project, package: Package) -> bool:
    """A script may run anything, so only Python's own runners surely do not."""
    is_python = re.match(
        r"\W*(\w+ run )?(\S*/)?(python[\d.]*|pytest|coverage)\b[^&;]*$", str(project.command)
    )
    overlaps = package.prefix.startswith(project.prefix) or project.prefix.startswith(package.prefix)
    return bool(project.command) and not is_python and overlaps


def policy_lines(tree: Tree, root: Path, projects: Sequence[Project], *, are_listed: bool) -> list[str]:
    """Once one project is listed, all must be, so those that were found are written out too."""
    packages = unrun_packages(tree, projects)
    kept = [] if are_listed else [project for project in projects if _has_python(tree, project, packages)]
    usual = asdict(Project())
    tables = [{"root": p.root} | {k: v for k, v in asdict(p).items() if v != usual[k]} for p in kept]
    labels = {project.label for project in (projects if are_listed else kept)}
    for package in packages:
        folder = package.prefix.rstrip("/") or "."
        name = {"name": f"{package.prefix}{package.runner}"} if folder in labels else {}
        tables.append({**name, "root": folder, "command": package.command(root), "junit": _REPORT})
    return [line for table in tables for line in array_table("projects", table, tree.read)]


def _has_python(tree: Tree, project: Project, packages: list[Package]) -> bool:
    """A build script inside a JavaScript package makes no Python project."""
    inside = tuple(package.prefix for package in packages)
    files = (path for path in tree.entries if path.endswith(".py") and path.startswith(project.prefix))
    return any(not path.startswith(inside) or "test" in path for path in files)


def how_to_run(tree: Tree, root: Path, packages: Sequence[Package]) -> str:
    return " ".join([f"Add these lines to {policy_file(tree.read)}.", *_to_install(root, packages)])


def _to_install(root: Path, packages: Sequence[Package]) -> Iterator[str]:
    for package in packages:
        if package.runner == "jest" and not package.installed(root, "jest-junit"):
            yield f"Run `npm install --save-dev jest-junit`{package.place}."
        elif not package.installed(root, package.runner):
            yield f"Run `npm install`{package.place}."
    if not (node := shutil.which("node")):
        yield "Install Node.js."
    elif not os.path.realpath(node).startswith(("/usr/", "/opt/homebrew/")):
        home = Path(node).resolve().parents[1]
        yield (
            f'The sandbox cannot see your Node.js: under [repositories."{root}"] in your own config.toml, '
            f'add "{home}" to `mounts`, and give `variables` a `PATH` that has {home}/bin beside your other programs.'
        )


def is_javascript(project: Project) -> bool:
    return bool(re.search(r"\b(vitest|jest|node|np[mx]|pnpm|yarn)\b", str(project.command)))


def how_to_repair(project: Project) -> str:
    reporter = ", with jest-junit among them," * ("jest-junit" in str(project.command))
    return (
        f"Install its packages{reporter} until its `command` passes in {project.prefix or 'your repository'}."
    )


def with_base_jest_table(path: str, old: bytes, new: bytes) -> bytes:
    if posixpath.basename(path) == "package.json":
        with contextlib.suppress(ValueError, AttributeError):
            before, after = json.loads(old), json.loads(new)
            if before.get("jest") != after.pop("jest", None):
                return json.dumps(after | {key: before[key] for key in before.keys() & {"jest"}}).encode()
    return new
