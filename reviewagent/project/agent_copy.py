"""The agent's copy of the repository: set it up, run commands on it, and read the work back."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from reviewagent.candidate import LeftOut
from reviewagent.errors import InputError
from reviewagent.events import Monitor
from reviewagent.frozen import frozen
from reviewagent.git.command import Git, nul_joined
from reviewagent.git.merge import parents
from reviewagent.git.objects import EXECUTABLE, FILE, SUBMODULE, SYMLINK, Entry, Tree
from reviewagent.git.repository import Repository
from reviewagent.limits import MOST_BYTES, MOST_FILES
from reviewagent.process import Completed
from reviewagent.project.checkouts import Checkout
from reviewagent.project.scratch_files import LITTER, looks_like_scratch, meant
from reviewagent.project.secrets import Masker, is_secret_file, without_values
from reviewagent.project.workspace import Workspace
from reviewagent.sandbox.protocol import Job, Mount
from reviewagent.settings.user import load_user_settings

_MOST_DOUBTFUL, _DOUBTFUL_BYTES = 50, 2**20
_IDENTITY = "[user]\n\tname = reviewagent\n\temail = reviewagent@localhost\n"
# The environment is already chosen, and the real launchers would want the network.
_LAUNCHER = """#!/bin/sh
while [ $# -gt 0 ] && [ "${1#-}" != "$1" ]; do shift; done
if [ "$1" != run ]; then
    echo "Only \\`${0##*/} run\\` works here: the environment is ready, and there is no network." >&2
    exit 2
fi
shift
while [ $# -gt 0 ]; do
    case $1 in
    --) shift; break ;;
    -m | --module) shift; exec python -m "$@" ;;
    --directory) cd "$2" || exit; shift 2 ;;
    --with* | --extra | --group | --only-group | --no-group | --package | --project | --python | -p | --env-file)
        case $1 in *=*) shift ;; *) shift 2 ;; esac ;;
    -*) shift ;;
    *) break ;;
    esac
done
case $1 in *.py) exec python "$@" ;; esac
exec "$@"
"""
_LAUNCHERS = Path("/run/reviewagent/launchers")


class AgentBench:
    """The agent's Workbench. /tmp persists between its commands, and `git` sees the base as HEAD."""

    def __init__(self, workspace: Workspace, base: Tree, monitor: Monitor) -> None:
        self._workspace, self._monitor = workspace, monitor
        self._root = workspace.environment.root
        self._masker = Masker(workspace.environment.variables, base)
        checkout = workspace.checkout
        temporary = checkout.scratch / "tmp"
        temporary.mkdir(parents=True)
        self._mounts = [
            Mount(_launchers(checkout.scratch), _LAUNCHERS),
            Mount(_history_of(base, checkout.scratch), self._root / ".git", writable=True),
            Mount(temporary, Path("/tmp"), writable=True),
        ]
        points = [m.target for m in workspace.environment.mounts if m.target.is_relative_to(self._root)]
        names = [point.relative_to(self._root).as_posix() for point in points]
        (checkout.scratch / ".git/info").mkdir(exist_ok=True)
        ignored = ["__pycache__/", ".pytest_cache/", *(f"/{name}" for name in names), ""]
        (checkout.scratch / ".git/info/exclude").write_bytes(os.fsencode("\n".join(ignored)))
        checkout.reservation.write_text(json.dumps(names))

    @property
    def root(self) -> str:
        return str(self._workspace.root)

    def run(self, argv: list[str], *, stdin: bytes = b"", timeout: float = 120) -> Completed:
        # Bytecode is trusted by size and whole seconds, which a quick edit can leave as they were.
        env = {"PYTHONDONTWRITEBYTECODE": "1", "GIT_PAGER": "cat", "PAGER": "cat"}
        env["PATH"] = f"{_LAUNCHERS}:{self._workspace.search_path}"
        if roots := self._workspace.environment.import_roots:
            env["PYTHONPATH"] = os.pathsep.join(roots)
        job = Job(
            argv,
            self._root,
            timeout,
            self._mounts,
            alias=(Path("/testbed"), self._root),
            env=env,
            stdin=stdin,
            needs_services=False,
        )
        # What the agent wrote itself must read back unchanged.
        self._masker.allow(stdin + os.fsencode(" ".join(argv)))
        done, mask = self._workspace.run(job, self._monitor), self._masker.mask_bytes
        return replace(done, stdout=mask(done.stdout), stderr=mask(done.stderr))


def _launchers(folder: Path) -> Path:
    (folder := folder / "launchers").mkdir()
    for name in ("uv", "poetry", "pdm", "pipenv"):
        (folder / name).write_text(_LAUNCHER)
        (folder / name).chmod(0o755)
    return folder


def _history_of(base: Tree, folder: Path) -> Path:
    """A new repository with one commit. The user's history and remotes stay out of reach."""
    git = Git(folder, private=True)
    hashing = "sha1" if len(base.oid) == 40 else "sha256"
    git.run("init", "--quiet", "--template=", "--initial-branch=main", f"--object-format={hashing}")
    with (folder / ".git/config").open("a") as config:
        config.write(_IDENTITY)
    options = ("--revs", "--quiet", "--window=0", "--compression=1", "--missing=allow-any", "--stdout")
    pack = base.objects.git.run("pack-objects", *options, stdin=f"{base.oid}\n".encode())
    git.run("index-pack", "--stdin", stdin=pack)
    git.run("update-ref", "HEAD", git.line("commit-tree", "-m", "The repository as it stood", base.oid))
    git.run("read-tree", "HEAD")
    return folder / ".git"


@frozen
class Work:
    tree: str
    # New files that are not part of the tree.
    left_out: dict[str, LeftOut]


def collect(
    repository: Repository, checkout: Checkout, start: Tree, task: str = "", *, keep_scratch: bool = False
) -> Work:
    """What the copy holds now. It began as `start`, and `task` is what was asked for."""
    entries = start.entries
    mounted = set(json.loads(checkout.reservation.read_text() or "[]"))
    known = {*entries, *(folder for path in entries for folder in parents(path))}

    def is_work(path: str) -> bool:
        if path in mounted or os.path.basename(path).lower() == ".git":
            return False
        if path in entries and entries[path].mode == SUBMODULE:
            return False
        is_litter = LITTER.fullmatch(path) or os.path.exists(checkout.files / path / "pyvenv.cfg")
        return path in known or not is_litter

    found = {
        path: status
        for path, status in checkout.walk(is_work)
        if (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)) and is_work(path)
    }
    left_out = _doubtful(repository, [path for path in found if path not in entries])
    left_out = {path: why for path, why in left_out.items() if why != "scratch" or not keep_scratch}
    # A file of the user's that the copy never had could not be written anyway.
    tried = [
        path
        for path in sorted(left_out, key=lambda path: (path not in task, path.count("/"), path))
        if found[path].st_size <= _DOUBTFUL_BYTES and not os.path.lexists(repository.root / path)
    ][:_MOST_DOUBTFUL]
    edited = [
        path
        for path, status in found.items()
        if path not in left_out and not checkout.is_untouched(path, status)
    ]
    if len(edited) > MOST_FILES or sum(found[path].st_size for path in edited) > MOST_BYTES:
        message = f"The agent wrote more than {MOST_FILES:,} files or {MOST_BYTES >> 20} MB. Narrow the task."
        raise InputError("too-large", message)
    edits: dict[str, Entry | None] = {
        path: None
        for path, entry in entries.items()
        # What a mount covered was out of the agent's reach, and is not deleted.
        if path not in found and entry.mode != SUBMODULE and mounted.isdisjoint([path, *parents(path)])
    }
    variables = load_user_settings().for_repository(repository.root, repository.main_root).values
    objects = start.objects
    edits |= {path: _entry(checkout.files / path, variables, start) for path in edited}
    if tried:
        new = {path: _entry(checkout.files / path, variables, start) for path in tried}
        kept = meant(tried, start, objects.tree(objects.edited(start.oid, edits | new)), task)
        # A task that mentions an ignored .env does not ask for one.
        kept = {
            path for path in kept if left_out[path] != "ignored" or not is_secret_file(checkout.files, path)
        }
        edits |= {path: new[path] for path in kept}
        left_out = {path: reason for path, reason in left_out.items() if path not in kept}
    named = sorted(left_out, key=lambda path: (path.count("/"), path))[:_MOST_DOUBTFUL]
    return Work(objects.edited(start.oid, edits), {path: left_out[path] for path in named})


def _doubtful(repository: Repository, new: list[str]) -> dict[str, LeftOut]:
    if not new:
        return {}
    paths = nul_joined(f"./{path}" for path in new)
    asked = repository.git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=paths)
    ignored = {path.removeprefix("./") for path in os.fsdecode(asked.stdout).split("\0")}
    reasons: dict[str, LeftOut] = {path: "scratch" for path in new if looks_like_scratch(path)}
    reasons |= {path: "ignored" for path in new if path in ignored}
    return reasons | {path: "secret" for path in new if is_secret_file(repository.root, path)}


def _entry(file: Path, variables: Mapping[str, str], start: Tree) -> Entry:
    mode = file.lstat().st_mode
    if stat.S_ISLNK(mode):
        return Entry(SYMLINK, start.objects.write(os.readlink(bytes(file))))
    if not mode & stat.S_IRUSR:
        file.chmod(mode | stat.S_IRUSR)
    content = without_values(file.read_bytes(), variables, start)
    return Entry(EXECUTABLE if mode & stat.S_IXUSR else FILE, start.objects.write(content))
