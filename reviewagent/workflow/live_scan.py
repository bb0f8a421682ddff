"""Scan an editor's unsaved text, with each project's policy and rules kept warm."""

from __future__ import annotations

import contextlib
import io
import os
import threading
import tokenize
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from reviewagent.errors import InputError
from reviewagent.events import Monitor
from reviewagent.finding import Finding
from reviewagent.gate.tests.sides import is_test_side_by_name
from reviewagent.git.repository import Repository
from reviewagent.scanning.languages import is_python
from reviewagent.scanning.scanner import Scanner
from reviewagent.settings.policy import POLICY_FILES, Policy, Project, load_policy, matcher
from reviewagent.settings.user import cache_folder

_Stamp = tuple[int, int, int] | None


@dataclass(frozen=True)
class _Rules:
    policy: Policy
    scanner: Scanner
    # The files and folders that these were read from, as they were then.
    stamps: dict[Path, _Stamp]

    def is_test_side(self, path: str) -> bool:
        projects = self.policy.projects or [Project(paths=self.policy.tests.paths)]
        return is_test_side_by_name(path) or any(
            path.startswith(project.prefix) and matcher(project.paths)(path.removeprefix(project.prefix))
            for project in projects
        )


class LiveScanner:
    """Unlike the gate, it reads policy and rules from the disk, and needs no repository or store."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._repositories: dict[Path, Repository] = {}
        self._rules: dict[Path, _Rules] = {}

    def scan(self, file: Path, text: str, monitor: Monitor, *, quick: bool = False) -> list[Finding]:
        """The findings if `file` held `text`. A quick scan is bandit's alone."""
        with self._turn:
            root, repository = self._project_of(file.parent)
            rules = self._rules.get(root)
            if rules is None or _are_stale(rules):
                rules = self._rules[root] = _load(root, repository)
        path = file.relative_to(root).as_posix()
        return rules.scanner.scan(
            {path: _as_saved(path, text)},
            monitor,
            threshold=rules.policy.scans.severity,
            is_test_side=rules.is_test_side,
            only="bandit" if quick else None,
        )

    def revision(self) -> object:
        """A cheap value that differs once a policy or rule file in use has changed."""
        watched = [path for rules in list(self._rules.values()) for path in rules.stamps]
        return {path: stamp for path in watched if not path.is_dir() and (stamp := _stamp(path))}

    def _project_of(self, folder: Path) -> tuple[Path, Repository | None]:
        folders = (folder, *folder.parents)
        if top := next((each for each in folders if (each / ".git").exists()), None):
            with contextlib.suppress(InputError):
                if top not in self._repositories:
                    self._repositories[top] = Repository.discover(top)
                return top, self._repositories[top]
        marked = (each for each in folders if any((each / name).is_file() for name in POLICY_FILES))
        return next(marked, folder), None


def _stamp(path: Path) -> _Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def _are_stale(rules: _Rules) -> bool:
    return any(_stamp(path) != stamp for path, stamp in rules.stamps.items())


def _load(root: Path, repository: Repository | None) -> _Rules:
    stamps: dict[Path, _Stamp] = {}

    def read(name: str) -> bytes | None:
        stamps[root / name] = _stamp(root / name)
        try:
            return (root / name).read_bytes() if (root / name).is_file() else None
        except OSError:
            return None

    policy = load_policy(read)
    names = list(_yaml_files(root, repository)) if policy.scans.rules else []
    rule_files: dict[str, bytes] = {}
    for pattern in policy.scans.rules:
        chosen = filter(matcher([f"/{pattern.removeprefix('./')}"]), names)
        found = {name: content for name in chosen if (content := read(name)) is not None}
        if not found:
            message = f"The policy's `rules` names {pattern}, which is no YAML file here. Correct it."
            raise InputError("bad-setting", message)
        rule_files |= found
    # A new rule file changes its folder's stamp.
    stamps |= {root / folder: _stamp(root / folder) for name in rule_files for folder in Path(name).parents}
    return _Rules(policy, Scanner(rule_files, cache_dir=cache_folder()), stamps)


def _yaml_files(root: Path, repository: Repository | None) -> Iterable[str]:
    names = (
        repository.git.fields("ls-files", "-z", "-co", "--exclude-standard") if repository else _walk(root)
    )
    return (name for name in names if name.endswith((".yml", ".yaml")))


def _walk(root: Path) -> Iterator[str]:
    for folder, children, names in os.walk(root):
        children[:] = [child for child in children if not Path(folder, child, "pyvenv.cfg").exists()]
        yield from (Path(folder, name).relative_to(root).as_posix() for name in names)


def _as_saved(path: str, text: str) -> bytes:
    """Python is read in the encoding that it declares, so other bytes would shift the columns."""
    content = text.encode(errors="replace")
    if is_python(path, content):
        with contextlib.suppress(SyntaxError, LookupError, UnicodeError):
            encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
            return content if encoding.startswith("utf-8") else text.encode(encoding, "replace")
    return content
