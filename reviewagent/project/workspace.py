"""Run commands on a copy of a tree, shown in the sandbox at the repository's own path.

At that path an editable install finds the copy. Anywhere else it would find the user's files, and a
broken patch would pass. For sandboxes that cannot mount, see relocation.py.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from reviewagent.errors import UnavailableError
from reviewagent.events import Monitor
from reviewagent.frozen import frozen
from reviewagent.process import Completed
from reviewagent.project.checkouts import Checkout
from reviewagent.project.environment import Environment
from reviewagent.project.relocation import REMOVED, WORK_TREE, Relocation
from reviewagent.project.surroundings import GIT_SETTINGS
from reviewagent.sandbox.protocol import Job, Mount, Sandbox

_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin" + (":/opt/homebrew/bin" if sys.platform == "darwin" else "")


@frozen
class Workspace:
    sandbox: Sandbox
    environment: Environment
    checkout: Checkout
    with_services: bool = True
    mounts: Sequence[Mount] = ()

    @cached_property
    def _relocation(self) -> Relocation | None:
        if self.sandbox.can_mount:
            return None
        return Relocation(self.environment, self.checkout, may_link=self.sandbox.isolates)

    @property
    def root(self) -> Path:
        """Where commands find themselves."""
        return self._relocation.root if self._relocation else self.environment.root

    @property
    def search_path(self) -> str:
        programs = self.environment.interpreter.executable.parent
        return self.environment.variables.get("PATH", f"{programs}:{_SYSTEM_PATH}")

    def run(self, job: Job, monitor: Monitor) -> Completed:
        """Run `job` with the tree, the project's environment and the user's variables and services added."""
        environment = self.environment
        programs = environment.interpreter.executable.parent
        env = {
            "PATH": self.search_path,
            "PYTHONHASHSEED": "0",  # so that tests keep their order and their ids from run to run
            "GIT_CONFIG_SYSTEM": str(environment.root / GIT_SETTINGS),
            "PYTHONUSERBASE": str(Path.home() / ".local"),
        }
        if (programs.parent / "pyvenv.cfg").exists():
            env["VIRTUAL_ENV"] = str(programs.parent)
        env |= {**environment.variables, **job.env}
        services = self.sandbox.services if self.with_services else ()
        sockets = [Path(service.address) for service in services if isinstance(service.address, str)]
        mounts = self.all_mounts(
            [*self.mounts, *job.mounts, *(Mount(path, path) for path in sockets if path.is_socket())]
        )
        job = replace(
            job, mounts=mounts, env=env, services=services, python=environment.interpreter.executable
        )
        if self._relocation:
            job = replace(self._relocation.relocated(job), hidden=environment.hidden)
        return self.sandbox.run(job, monitor)

    def refuse_strays(self, executed: Iterable[str], changed: Collection[str]) -> None:
        """With no mount over them, the user's own files and installed copies are there to be imported."""
        environment = self.environment
        places = [
            (f"{environment.root}{WORK_TREE}", ""),
            *((str(c.location), c.path) for c in environment.copies),
        ]
        for name in executed if self._relocation else ():
            for place, path in places:
                if name.startswith(place) and (stray := (path + name[len(place) :]).lstrip("/")) in changed:
                    message = (
                        f"The tests ran {name.replace(WORK_TREE, '')}, not the patched {stray}: `{self.sandbox.name}` "
                        "cannot show the copy at that path. Use a plain `pip install -e .` and no absolute paths, "
                        "or another `sandbox`, then run `reviewagent verify`."
                    )
                    raise UnavailableError("wrong-source", message)

    def all_mounts(self, extra: Sequence[Mount]) -> list[Mount]:
        root, files = self.environment.root, self.checkout.files
        mounts = [Mount(files, root, writable=True), *extra, *self.environment.mounts]
        if self.sandbox.can_mount and self.environment.hidden:
            (blank := self.checkout.folder / "blank").touch()
            mounts += [Mount(blank, path) for path in self.environment.hidden]
        for copy in self.environment.copies if self.sandbox.can_mount else ():
            source = files / copy.path
            if _has_no_link(files, source) and source.exists() and source.is_dir() == copy.location.is_dir():
                mounts.append(Mount(source, copy.location, writable=True))
                inside = [m for m in self.environment.mounts if m.target.is_relative_to(root / copy.path)]
                mounts += [
                    Mount(m.source, copy.location / m.target.relative_to(root / copy.path)) for m in inside
                ]
            else:
                # The patch removed it, so the installed copy must not stand in.
                mounts.append(Mount(self._nothing(folder=copy.location.is_dir()), copy.location))
        safe: list[Mount] = []
        for mount in sorted(mounts, key=lambda mount: len(mount.target.parts)):
            around = next((outer for outer in reversed(safe) if outer.target in mount.target.parents), None)
            if not around or not around.writable or _can_mount(mount, around):
                safe.append(mount)
            elif mount.target == root:
                raise UnavailableError(
                    "sandbox-tampered", "A command replaced the way to the repository with a link."
                )
        return safe

    def _nothing(self, *, folder: bool) -> Path:
        package = self.checkout.folder / "removed"
        package.mkdir(exist_ok=True)
        (package / "__init__.py").write_text(REMOVED)
        return package if folder else package / "__init__.py"


def _has_no_link(top: Path, path: Path) -> bool:
    return os.path.realpath(path) == str(Path(os.path.realpath(top), path.relative_to(top)))


def _can_mount(mount: Mount, around: Mount) -> bool:
    """A mount point in a writable folder must not be reached through a link that the candidate made."""
    point = around.source / mount.target.relative_to(around.target)
    if not _has_no_link(around.source, point) or any(parent.is_file() for parent in point.parents):
        return False
    return not point.exists() or point.is_dir() == mount.source.is_dir()
