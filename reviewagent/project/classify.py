"""Decide whether a file is source, belongs to the tests, or is inert.

A source file taken for a test would go untested in run A. So a name only suggests that a file belongs to the
tests: what the source imports is source.
"""

from __future__ import annotations

import itertools
import posixpath
import re
import threading
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Literal, Protocol

from reviewagent.git.merge import parents
from reviewagent.git.objects import Tree
from reviewagent.project.imports import ImportGraph
from reviewagent.settings.policy import Project, matcher, words

_RUNNER_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "conftest.py")
_JAVASCRIPT_RUNNER_FILE = re.compile(r"(vitest|jest)\.(config|setup|workspace)\.[\w.]+|setupTests\.[jt]sx?")
_TASK_FILES = {"make": "Makefile", "npm": "package.json", "tox": "tox.ini", "nox": "noxfile.py"}
_METADATA = ("pyproject.toml", "setup.py", "setup.cfg")
_TEST_FOLDER = re.compile(r"(\w+[_-])?tests|tests[_-]\w+|unittests|test[_-]?data|__tests__|__snapshots__")
# These may be public packages, as django/test and numpy/testing are.
_PERHAPS_TEST_FOLDER = re.compile(r"test|testing|spec|specs|e2e|t|qa|checks|testsuite|test_\w+")
_TEST_MODULE = re.compile(r"test_.*\.py|.*_test\.(py|go)|tests\.py|.*\.(test|spec)\.[cm]?[jt]sx?")
# Beyond doubt, which spares most reviews the search through the source's imports.
_USUAL_TEST = re.compile(r"tests/(.*/)?test_\w+\.py")
_HELPER = re.compile(
    r"_?(test_?(utils?|helpers?|support|tools|lib|settings|fixtures?|base|case|plugin)|testing_\w+)|_testing"
    r"|\w+_(test_?(utils?|helpers?)|fixtures)|settings_test|runtests|run_tests"
    r"|_(fixtures|golden|expected|fakes|mocks)"
)
# Tests that read these compare them with the source; they are not the tests' own data.
_PROJECT_TEXT = re.compile(
    r"(.*/)?(README|CHANGE|HISTORY|NEWS|VERSION|LICEN|pyproject\.toml|setup\.cfg|requirements).*"
    r"|(.*/)?docs?/.*\.(rst|md)",
    re.I,
)
_EXAMPLE = re.compile(rb"^\s*(>>> |assert )", re.MULTILINE)
# What these import is not shipped for that.
_DEVELOPMENT = re.compile(
    r"(.*/)?(setup|manage|noxfile)\.py|(tasks|fabfile|dodo)\.py|(scripts|tools|docs?|bench\w*|examples?)/.*"
)
_FOR_TESTS = re.compile(r"(^|[/_])((py)?test(s|ing|case|utils?)?|settings)([/_]|\.py$)")
_PLUGIN = re.compile(r"plugin|fixture")
_IMPORTS_RUNNER = re.compile(rb"(?m)^(import|from) (_?pytest|unittest)\b")
_INERT = re.compile(
    r"(.*/)?((LICEN[CS]E|COPYING|NOTICE|AUTHORS|CHANGELOG|CHANGES|README|CODEOWNERS)[^/.]*|\.git\w+|\.editorconfig"
    r"|[^/]+\.(md|rst|txt|adoc|png|jpe?g|gif|svg|ico|pdf))|\.github/.*\.ya?ml|(pyproject|reviewagent)\.toml"
)
_TOOLING = re.compile(
    r"docs?/(conf\.py|Makefile|make\.bat|_\w+/.*)|(.*/)?(MANIFEST\.in|py\.typed|[^/]+\.pyi|CITATION\.cff)"
    r"|tox\.ini|noxfile\.py|mypy\.ini|mkdocs\.yml|\.?ruff\.toml|\.(flake8|coveragerc|pylintrc|mailmap)"
    r"|\.(pre-commit-config|readthedocs|travis|gitlab-ci|codecov)\.ya?ml"
)


class Observed(Protocol):
    """What a run of the tests showed about their files."""

    modules: list[str]
    plugins: list[str]
    reads: list[tuple[str, str]]


def is_inert(path: str) -> bool:
    """Prose, pictures and repository settings: files that no test is expected to cover."""
    return bool(_INERT.fullmatch(path))


def is_test_by_name(path: str) -> bool:
    """The part of the decision that needs no test run, for scans of single files."""
    *folders, name = path.split("/")
    if name in _RUNNER_FILES or _TEST_MODULE.fullmatch(name):
        return True
    return folders[:1] == ["test"] or any(_TEST_FOLDER.fullmatch(folder) for folder in folders)


def drivers(command: str | list[str], prefix: str) -> list[str]:
    """The scripts and task files through which a command of the policy does its work."""
    found = []
    for before, word in itertools.pairwise(["&&", *words(command)]):
        is_program = before in ("&&", "||", ";") or before.endswith(";")
        is_script = re.fullmatch(r"(ba|z)?sh|python[\d.]*|node", before) or word.endswith(".sh")
        if is_program or is_script:
            found.append(posixpath.normpath(prefix + _TASK_FILES.get(word, word)))
    return found


class Classifier:
    """Judges by the base and by what its own run showed, so a patch cannot redraw the line."""

    def __init__(
        self, base: Tree, result: Tree, projects: list[Project], baselines: Sequence[Observed] = ()
    ) -> None:
        self._base, self._result = base, result
        self._patterns = [(project.prefix, matcher(project.paths)) for project in projects]
        self._drivers = {
            path for p in projects for path in drivers(p.command, p.prefix) if path in base.entries
        }
        self._collected = {module for run in baselines for module in run.modules}
        self._plugins = {plugin for run in baselines for plugin in run.plugins}
        self._readers: dict[str, set[str]] = {}
        for path, reader in (read for run in baselines for read in run.reads):
            self._readers.setdefault(path, set()).add(reader)
        self._known: dict[str, bool] = {}
        self._is_test_folder = cache(self._decide_folder)
        self._is_project_name = cache(self._is_declared_name)
        self._used_in: dict[str, set[str]] = {}
        self._lock = threading.Lock()

    @cached_property
    def _test_folders(self) -> set[str]:
        named = (path for path in self._base.entries if _TEST_MODULE.fullmatch(posixpath.basename(path)))
        return {posixpath.dirname(module) for module in self._collected or named if module.endswith(".py")}

    def kind(self, path: str) -> Literal["source", "test", "inert"]:
        if self.is_test(path):
            return "test"
        return "inert" if is_inert(path) or _TOOLING.fullmatch(path) else "source"

    def is_test(self, path: str) -> bool:
        if path not in self._known:
            self._known[path] = self._decide(path)
        return self._known[path]

    def _listed(self, path: str) -> bool:
        return any(path.startswith(prefix) and match(path[len(prefix) :]) for prefix, match in self._patterns)

    def _decide(self, path: str) -> bool:
        if not path.endswith(".py"):
            readers = self._readers.get(path, ())
            is_test_data = (
                bool(readers) and not self._is_project_text(path) and all(map(self.is_test, readers))
            )
            return self._is_plainly_test(path) or is_test_data
        is_old = path in self._base.entries
        if is_old and (self._is_known_test(path) or _USUAL_TEST.fullmatch(path)):
            return True
        # An old file is judged by the base, so that an added import cannot take a helper out of run A.
        return self.looks_like_test(path) and path not in self._used(self._base if is_old else self._result)

    def _used(self, tree: Tree) -> set[str]:
        """The files that look like tests, and that the source imports."""
        with self._lock:
            if tree.oid not in self._used_in:
                graph = ImportGraph(tree)
                others = {path for path in graph.files if self.looks_like_test(path)}
                users = [
                    path for path in graph.files if path not in others and not _DEVELOPMENT.fullmatch(path)
                ]
                self._used_in[tree.oid] = graph.used_by(users, others)
            return self._used_in[tree.oid]

    def is_used_by_source(self, path: str) -> bool:
        graph, own = ImportGraph(self._result), f"{path.removesuffix('.py').removesuffix('/__init__')}/"
        others = (file for file in graph.files if file != path and not file.startswith(own))
        users = [file for file in others if not self.is_test(file) and not _DEVELOPMENT.fullmatch(file)]
        return bool(graph.used_by(users, [path]))

    def serves_tests(self, path: str) -> bool:
        """Whether a source file is there for tests or tooling, and so has reason to know the test runner."""
        text = self._base.read(path) or (self._result.read(path) if _PLUGIN.search(path) else None) or b""
        is_likely = _DEVELOPMENT.fullmatch(path) or _FOR_TESTS.search(path) or _IMPORTS_RUNNER.search(text)
        return bool(is_likely) and not self.is_used_by_source(path)

    def is_beside_tests(self, path: str) -> bool:
        return self.looks_like_test(path) and posixpath.dirname(path) in self._test_folders

    def _is_project_text(self, path: str) -> bool:
        """A page whose examples the tests run is a test."""
        return bool(_PROJECT_TEXT.fullmatch(path)) and not _EXAMPLE.search(self._base.read(path) or b"")

    def _is_known_test(self, path: str) -> bool:
        name = posixpath.basename(path)
        is_runners = name in _RUNNER_FILES or bool(_JAVASCRIPT_RUNNER_FILE.fullmatch(name))
        return path in self._collected or path in self._drivers or is_runners or self._listed(path)

    def _is_plainly_test(self, path: str) -> bool:
        is_foreign_test = _TEST_MODULE.fullmatch(posixpath.basename(path)) and not path.endswith(".py")
        return (
            self._is_known_test(path)
            or bool(is_foreign_test)
            or any(map(self._is_test_folder, parents(path)))
        )

    def looks_like_test(self, path: str) -> bool:
        stems = path.removesuffix(".py").split("/")
        helpers = (stem for stem in stems if _HELPER.fullmatch(stem) and not self._is_project_name(stem))
        is_named = any(helpers) or _TEST_MODULE.fullmatch(f"{stems[-1]}.py")
        return bool(is_named) or path in self._plugins or self._is_plainly_test(path)

    def _is_declared_name(self, name: str) -> bool:
        """A library for testing ships a package with such a name."""
        declared = rf"(?m)(^|[(,])\s*name\s*=\s*['\"]?{name.replace('_', '[-_]')}['\"\r\n]".encode()
        return any(re.search(declared, self._base.read(path) or b"") for path in _METADATA)

    def _decide_folder(self, folder: str) -> bool:
        parent, name = posixpath.split(folder)
        is_in_package = bool(parent) and f"{parent}/__init__.py" in self._base.entries
        if not _TEST_FOLDER.fullmatch(name) and not _PERHAPS_TEST_FOLDER.fullmatch(name):
            return False
        has_tests = any(f"{holder}/".startswith(f"{folder}/") for holder in self._test_folders)
        if _TEST_FOLDER.fullmatch(name):
            # Such as shop/ab_tests, which the project ships.
            is_shipped = is_in_package and name != "tests" and f"{folder}/__init__.py" in self._base.entries
            return has_tests or not is_shipped or "data" in name
        if is_in_package:
            return folder in self._test_folders and name in ("test", "testsuite")
        if name in ("test", "testing"):
            return has_tests or folder == "test"
        return folder in self._test_folders
