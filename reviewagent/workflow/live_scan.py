"""Scan an editor's unsaved text, with each project's policy and rules kept warm."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from reviewagent.errors import InputError
from reviewagent.events import Monitor
from reviewagent.finding import Finding
from reviewagent.frozen import frozen
from reviewagent.git.repository import Repository
from reviewagent.project.classify import is_test_by_name
from reviewagent.scanning.languages import is_python
from reviewagent.scanning.project import FilesOnDisk
from reviewagent.scanning.scanner import Scanner
from reviewagent.settings.policy import POLICY_FILES, Policy, Project, load_policy, matcher
from reviewagent.settings.user import cache_folder
from reviewagent.text import declared_encoding

_YAML = (".yml", ".yaml")
# The files and folders that rules were read from, as they were then.
_Stamps = dict[Path, object]


@frozen
class _Rules:
    policy: Policy
    scanner: Scanner

    def is_test_side(self, path: str) -> bool:
        projects = self.policy.projects or [Project(paths=self.policy.tests.paths)]
        return is_test_by_name(path) or any(
            path.startswith(project.prefix) and matcher(project.paths)(path.removeprefix(project.prefix))
            for project in projects
        )


class LiveScanner:
    """Unlike the gate, it reads policy and rules from the disk, and needs no repository or store."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._repositories: dict[Path, Repository] = {}
        self._rules: dict[Path, _Rules] = {}
        self._stamps: dict[Path, _Stamps] = {}
        self._have_changed = False

    def scan(self, file: Path, text: str, monitor: Monitor, *, quick: bool = False) -> list[Finding]:
        """The findings if `file` held `text`. A quick scan is bandit's alone."""
        with self._turn:
            root, repository = self._project_of(file.parent)
            self._drop_if_stale(root)
            if (rules := self._rules.get(root)) is None:
                # The stamps outlast a failure, so that its fixing is noticed.
                rules = self._rules[root] = _load(root, repository, self._stamps.setdefault(root, {}))
        path = file.relative_to(root).as_posix()
        return rules.scanner.scan(
            {path: _as_saved(path, text)},
            monitor,
            threshold=rules.policy.scans.severity,
            is_test_side=rules.is_test_side,
            only="bandit" if quick else None,
            project=FilesOnDisk(repository) if repository and not quick else None,
        )

    def rules_changed(self) -> bool:
        """Whether a policy or rule file in use has changed since the last call. Cheap enough to poll."""
        with self._turn:
            for root in list(self._stamps):
                self._drop_if_stale(root)
            changed, self._have_changed = self._have_changed, False
            return changed

    def _drop_if_stale(self, root: Path) -> None:
        if any(_stamp(path) != stamp for path, stamp in self._stamps.get(root, {}).items()):
            del self._stamps[root]
            self._rules.pop(root, None)
            self._have_changed = True

    def _project_of(self, folder: Path) -> tuple[Path, Repository | None]:
        folders = (folder, *folder.parents)
        if top := next((each for each in folders if (each / ".git").exists()), None):
            with contextlib.suppress(InputError):
                if top not in self._repositories:
                    self._repositories[top] = Repository.discover(top)
                return top, self._repositories[top]
        marked = (each for each in folders if any((each / name).is_file() for name in POLICY_FILES))
        return next(marked, folder), None


def _stamp(path: Path) -> object:
    try:
        if path.is_dir():
            # Not its time, which changes with every file that an editor saves there.
            with os.scandir(path) as entries:
                return {entry.name for entry in entries if entry.name.endswith(_YAML) or entry.is_dir()}
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def _load(root: Path, repository: Repository | None, stamps: _Stamps) -> _Rules:
    def watch_folders(name: str) -> None:
        stamps.update({root / folder: _stamp(root / folder) for folder in (Path(name), *Path(name).parents)})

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
        watch_folders(pattern.lstrip("/"))
        chosen = filter(matcher([f"/{pattern.removeprefix('./')}"]), names)
        found = {name: content for name in chosen if (content := read(name)) is not None}
        if not found:
            message = f"The policy's `rules` names {pattern}, which is no YAML file here. Correct it."
            raise InputError("bad-setting", message)
        rule_files |= found
    for name in rule_files:
        watch_folders(name)
    return _Rules(policy, Scanner(rule_files, cache_dir=cache_folder(), is_excluded=policy.scans.excludes))


def _yaml_files(root: Path, repository: Repository | None) -> Iterable[str]:
    names = (
        repository.git.fields("ls-files", "-z", "-co", "--exclude-standard") if repository else _walk(root)
    )
    return (name for name in names if name.endswith(_YAML))


def _walk(root: Path) -> Iterator[str]:
    for folder, children, names in os.walk(root):
        children[:] = [child for child in children if not Path(folder, child, "pyvenv.cfg").exists()]
        yield from (Path(folder, name).relative_to(root).as_posix() for name in names)


def _as_saved(path: str, text: str) -> bytes:
    """Python is read in the encoding that it declares, so other bytes would shift the columns."""
    content = text.encode(errors="replace")
    encoding = declared_encoding(content) if is_python(path, content) else None
    return text.encode(encoding, "replace") if encoding else content
