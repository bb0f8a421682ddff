"""A worker with no shared disk: make a repository from the trees that were sent, and set it up once."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from reviewagent.errors import ReviewAgentError, UnavailableError
from reviewagent.evaluation.attempt import PlannedAttempt, run_attempt
from reviewagent.evaluation.results import Record
from reviewagent.events import Monitor
from reviewagent.frozen import frozen
from reviewagent.gate.setup import Setup
from reviewagent.git.command import Git
from reviewagent.git.objects import Tree
from reviewagent.locks import locked
from reviewagent.project.checkouts import remove
from reviewagent.project.interpreter import describe
from reviewagent.project.isolation import sandbox_for
from reviewagent.runners.command import shell_or_words
from reviewagent.runners.results import last_error
from reviewagent.sandbox.backend import Launch, Options
from reviewagent.sandbox.bubblewrap import Bubblewrap
from reviewagent.sandbox.protocol import Job, Limits, Mount, Sandbox
from reviewagent.settings.policy import Eval
from reviewagent.settings.user import RepositorySettings, cache_folder, load_user_settings
from reviewagent.store.cache import digest
from reviewagent.workflow.context import RepoContext

_RESOLVER = Path("/etc/resolv.conf")


@frozen
class Snapshot:
    """The tree that the environment is built from. It is the repository's own code, and never a model's."""

    # The repository's path on the sender's machine, which names its table in a worker's user settings.
    root: Path
    tree: str
    pack: bytes
    policy: Eval
    network: bool


def pack_of(tree: Tree, *, without: str | None = None) -> bytes:
    revisions = f"{tree.oid}\n" + (f"^{without}\n" if without else "")
    return tree.objects.git.run("pack-objects", "--revs", "--quiet", "--stdout", stdin=revisions.encode())


class _WorkerContext(RepoContext):
    def __init__(self, folder: Path, settings: RepositorySettings) -> None:
        super().__init__(folder)
        self._settings = settings

    def setup(self, base: Tree, policy_tree: str | None = None) -> Setup:
        return Setup(self.repository, base, base, self._settings)


def run_attempt_remotely(
    snapshot: Snapshot, pack: bytes, order: PlannedAttempt, monitor: Monitor, spent: Callable[[Record], None]
) -> Record:
    try:
        settings = load_user_settings().for_repository(snapshot.root)
        context = _WorkerContext(_repository(snapshot, settings, monitor), settings)
    except ReviewAgentError as error:
        return order.failed(error.code, error.message)
    with contextlib.closing(context.database):
        context.objects.git.run("unpack-objects", "-q", stdin=pack)
        relaxed = ["network for the set-up command"] if snapshot.network and snapshot.policy.setup else []
        return run_attempt(
            context, replace(order, record=replace(order.record, relaxed=relaxed)), monitor, spent
        )


def _repository(snapshot: Snapshot, settings: RepositorySettings, monitor: Monitor) -> Path:
    name = digest(snapshot.tree, snapshot.policy, snapshot.network, settings, sys.executable)[:16]
    root = cache_folder().resolve() / "eval" / name
    ready = root / ".git/ready"
    with locked(root.with_suffix(".lock"), monitor):
        if not ready.exists():
            remove(root)
            root.mkdir(mode=0o700)
            git = Git(root, private=True)
            hashing = "sha1" if len(snapshot.tree) == 40 else "sha256"
            git.run("init", "--quiet", "--template=", f"--object-format={hashing}")
            git.run("index-pack", "--stdin", stdin=snapshot.pack)
            git.run("read-tree", "--reset", "-u", snapshot.tree)
            if snapshot.policy.setup:
                _set_up(root, snapshot, settings, monitor)
            ready.touch()
    return root


def _set_up(root: Path, snapshot: Snapshot, settings: RepositorySettings, monitor: Monitor) -> None:
    python = describe(Path(sys.executable))
    shown = [*(python.parts if python else ()), *(root / Path(path).expanduser() for path in settings.mounts)]
    shown += [_RESOLVER] if snapshot.network and _RESOLVER.exists() else []
    # Git runs here outside the sandbox later, so the command must not be able to plant a config.
    mounts = [Mount(root, root, writable=True), *(Mount(path, path) for path in (root / ".git", *shown))]
    mounts.sort(key=lambda mount: len(mount.target.parts))
    env = {"PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin"}
    env |= {name: os.path.expandvars(value) for name, value in settings.variables.items()}
    job = Job(shell_or_words(snapshot.policy.setup), root, snapshot.policy.setup_timeout, mounts, env=env)
    done = _sandbox(settings, network=snapshot.network).run(job, monitor)
    if done.status or done.timed_out:
        output = (done.stderr or done.stdout).decode(errors="replace")
        ending = (
            "it timed out" if done.timed_out else last_error(output) if output else f"status {done.status}"
        )
        hint = "" if snapshot.network else " It has no network unless you pass --setup-network."
        raise UnavailableError("setup-failed", f"The set-up command failed ({ending}).{hint}")


def _sandbox(settings: RepositorySettings, *, network: bool) -> Sandbox:
    if not network:
        return sandbox_for(settings)
    if settings.sandbox_name != "bubblewrap":
        message = (
            "--setup-network needs bubblewrap on the workers. Otherwise install the packages beforehand."
        )
        raise UnavailableError("setup-failed", message)
    return _Online(Options(Limits(**settings.limits.given), [], cache_folder()))


class _Online(Bubblewrap):
    def __init__(self, options: Options) -> None:
        self._network: list[str] = []  # the sandbox first proves itself as it usually is
        super().__init__(options)
        self._network = ["--share-net"]

    @contextlib.contextmanager
    def _launch(self, job: Job) -> Iterator[Launch]:
        with super()._launch(job) as launch:
            end = launch.argv.index("--")
            yield replace(launch, argv=[*launch.argv[:end], *self._network, *launch.argv[end:]])
