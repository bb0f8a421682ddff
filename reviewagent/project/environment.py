"""All that a project's code needs around it in the sandbox, besides the tree itself."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from reviewagent.errors import InputError
from reviewagent.frozen import frozen
from reviewagent.git.objects import SUBMODULE, Tree
from reviewagent.git.repository import Repository
from reviewagent.project import installed
from reviewagent.project.build_outputs import build_outputs
from reviewagent.project.installed import InstalledCopy
from reviewagent.project.interpreter import Interpreter, find_interpreter
from reviewagent.project.layout import pyproject
from reviewagent.project.secrets import secret_scripts
from reviewagent.sandbox.protocol import Mount
from reviewagent.settings.policy import Project
from reviewagent.settings.user import RepositorySettings
from reviewagent.store.cache import digest


@frozen
class Environment:
    project: Project
    # The repository's path, at which the sandbox shows the tree.
    root: Path
    interpreter: Interpreter
    mounts: tuple[Mount, ...]
    copies: tuple[InstalledCopy, ...]
    variables: dict[str, str]
    # Changes with the interpreter, the installed packages, the build products and the user's settings.
    fingerprint: str
    # Folders to import from first, where the sandbox cannot rely on the project's install.
    source_roots: tuple[Path, ...] = ()
    # Files inside the mounts that are shown empty or, where nothing can be mounted, cannot be read.
    hidden: tuple[Path, ...] = ()

    @property
    def folder(self) -> Path:
        return self.root / self.project.prefix

    def shown_at(self, path: Path) -> Iterator[Path]:
        """A file can show in several places: a virtual environment's `lib` is mounted as `lib64` too."""
        if not (real := path.resolve()).exists():
            return
        if real.is_relative_to("/usr") and any(map(path.is_relative_to, self.interpreter.site_packages)):
            yield real  # the system's folders need no mount
        for mount in self.mounts:
            if real.is_relative_to(source := mount.source.resolve()):
                yield mount.target / real.relative_to(source)

    @property
    def import_roots(self) -> list[str]:
        """Folders of the tree that must come before an installed copy."""
        same_name = (copy for copy in self.copies if posixpath.basename(copy.path) == copy.location.name)
        sites = self.interpreter.site_packages
        top_level = (
            c
            for c in same_name
            if not any(site.resolve() in c.location.resolve().parents[1:] for site in sites)
        )
        roots = (self.root / posixpath.dirname(copy.path) for copy in top_level)
        return list(dict.fromkeys(map(str, (*roots, *self.source_roots))))


def discover_environment(
    repository: Repository,
    base: Tree,
    project: Project,
    settings: RepositorySettings,
    ignored: list[str],
    interpreter: Interpreter | None = None,
) -> Environment:
    root = repository.root
    folders = list(dict.fromkeys([root / project.prefix, root, repository.main_root]))
    configured = (project.python if project.prefix else None) or settings.python or project.python
    interpreter = interpreter or find_interpreter(configured, folders, _project_name(base, project))
    linked = [path for path in installed.linked_packages(interpreter) if not path.is_relative_to(root)]
    copies = installed.installed_copies(interpreter, linked, base.entries)
    replaced = {copy.location for copy in copies}
    dependencies = [path for path in linked if path not in replaced]
    products = list(build_outputs(root, base, ignored, copies, rebuilt=bool(project.build)))
    extra = [_user_mount(root, path) for path in settings.mounts]
    mounts = [*(Mount(path, path) for path in (*interpreter.parts, *dependencies)), *products, *extra]
    variables = settings.values
    fingerprint = digest(
        *installed.stamps(interpreter),
        [(str(mount.target), _content_stamp(mount.source)) for mount in (*products, *extra)],
        [
            [installed.stamp(file) for file in (path, *sorted(path.rglob("*.py"))) if file.is_file()]
            for path in dependencies
        ],
        sorted(variables.items()),
        settings.relaxed,
        *(repository.submodule_commit(p) for p, entry in base.entries.items() if entry.mode == SUBMODULE),
    )
    found = Environment(project, root, interpreter, tuple(mounts), (), variables, fingerprint)
    everywhere = (
        InstalledCopy(place, c.path) for c in copies for place in (c.location, *found.shown_at(c.location))
    )
    return replace(
        found, copies=tuple(dict.fromkeys(everywhere)), hidden=tuple(secret_scripts(interpreter.parts))
    )


def _project_name(base: Tree, project: Project) -> str | None:
    table = pyproject(base, project.prefix)
    name = table.get("project", {}).get("name") or table.get("tool", {}).get("poetry", {}).get("name")
    return name if isinstance(name, str) else None


def _content_stamp(path: Path) -> object:
    """By content where that is cheap, because installers write these files again unchanged."""
    if path.is_dir():
        path = path / "entry_points.txt"
    if path.is_file() and path.stat().st_size < 2**16:
        return path.read_bytes()
    return installed.stamp(path)


def _user_mount(root: Path, setting: str) -> Mount:
    path = root / Path(setting).expanduser()
    if not path.exists():
        raise InputError(
            "bad-setting", f"The `mounts` setting names {path}, which does not exist. Correct it."
        )
    return Mount(path, path)
