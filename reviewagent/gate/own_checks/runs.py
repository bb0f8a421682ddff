"""Run one command on a copy of a tree. Only a run of the base may leave a cache behind."""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
import shutil
import stat
import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from reviewagent.errors import UnavailableError
from reviewagent.events import Monitor
from reviewagent.frozen import frozen
from reviewagent.gate.fingerprint import gate_fingerprint
from reviewagent.gate.own_checks.output import Places, Report, read_reports
from reviewagent.gate.setup import Setup
from reviewagent.git.diff import FileDiff, file_diffs
from reviewagent.git.objects import Entry, Tree
from reviewagent.locks import locked
from reviewagent.process import Completed
from reviewagent.project.checkouts import remove
from reviewagent.project.installed import stamp
from reviewagent.project.secrets import Masker
from reviewagent.project.workspace import Workspace
from reviewagent.runners.command import plain_job
from reviewagent.runners.linters.discover import OwnCheck, Step, shown
from reviewagent.runners.linters.tools import (
    MYPY,
    TOOLS,
    TYPE_CHECKERS,
    arguments_to_check,
    arguments_to_fix,
    package_of,
    split_program,
)
from reviewagent.runners.results import last_error, output_of, plain_text, why_it_failed
from reviewagent.store.cache import Cache, digest

REWRITTEN = "rewritten"
# No patch can put a file here, and no tool looks for source here.
_CACHE = ".git/caches"
_MOST_OUTPUT = 2**26
_MYPY_GAVE_UP = 2
_ENV = {
    "NO_COLOR": "1",
    "MYPY_FORCE_TERMINAL_WIDTH": "100000",  # or `pretty` wraps a message
    "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1",  # or it asks the network for a newer version
}
_MISSING = re.compile(
    r"(?m)^\S*python[\d.]*: No module named|nodeenv failed|^npm (error|ERR!) .*(EAI_AGAIN|ENOTFOUND)"
)


@frozen
class Outcome:
    status: int
    # The lines that a command rewrites are among them, one each.
    reports: list[Report]
    why: str
    output: str = ""
    cannot_start: bool = False
    # Which of the watched files it opened. None if the file system does not tell.
    read: frozenset[str] | None = None
    # From the tree to what the command made of it, with no context.
    rewrites: tuple[FileDiff, ...] = ()

    def is_opaque(self, step: Step) -> bool:
        """Whether it failed without listing all that is wrong. mypy stops at a syntax error."""
        is_cut_short = step.tool == MYPY and self.status == _MYPY_GAVE_UP
        return is_cut_short or bool(self.status and not self.reports)


def count(reports: list[Report]) -> int:
    """A file that is rewritten counts once."""
    return len({r.path for r in reports if r.rule == REWRITTEN}) + sum(r.rule != REWRITTEN for r in reports)


class Runs:
    def __init__(self, setup: Setup, check: OwnCheck, step: Step, monitor: Monitor) -> None:
        self._check, self._step, self._monitor = check, step, monitor
        self._environment = step.environment
        self._suite = setup.suite(step.environment.project)
        self._kept = setup.checkouts.folder / "checks" / digest(check.name, step.prefix, step.tool)[:16]

    def of_base(self, tree: Tree, store: Cache, *, fresh: bool) -> Outcome:
        environment, around = self._environment, self._suite.surroundings
        argv = self._to_check(tree)
        program = shutil.which(argv[0], path=f"{environment.interpreter.executable.parent}:{os.defpath}")
        facts = (argv, self._step.prefix, program and stamp(Path(program)), environment.fingerprint)
        history = None if self._step.tool else around and around.facts
        key = digest("own check", tree.oid, facts, environment.project, history, gate_fingerprint())
        if not fresh and self._kept.is_dir() and (stored := store.get(key)):
            return Outcome(stored[0], [Report(*row) for row in stored[1]], "")
        outcome = self._run(argv, tree, is_base=True)
        if outcome.cannot_start:
            raise UnavailableError("check-cannot-start", self._how_to_install(tree, outcome))
        # A failure with no reports excuses too much to be taken on trust.
        if not outcome.is_opaque(self._step):
            store.put(key, [outcome.status, outcome.reports])
        return outcome

    def of_result(self, tree: Tree, changed: Collection[str]) -> Outcome:
        return self._run(self._to_check(tree), tree, changed)

    def to_fix(self, tree: Tree, rules: list[str], changed: Collection[str] = ()) -> Outcome:
        argv, tool = self._step.command(tree), self._step.tool
        if self._step.fix:
            argv = self._started(list(self._step.fix))
        elif tool:
            argv = self._started(argv, arguments_to_fix(tool, split_program(argv)[1], rules))
        return self._run(argv, tree, changed)

    def _to_check(self, tree: Tree) -> list[str]:
        argv, tool = self._step.command(tree), self._step.tool
        return self._started(argv, arguments_to_check(tool, split_program(argv)[1]) if tool else None)

    def _started(self, argv: list[str], arguments: list[str] | None = None) -> list[str]:
        """A known tool starts from its script where it has one, which keeps the tree off its import path."""
        interpreter, (name, given) = self._environment.interpreter, split_program(argv)
        python, given = str(interpreter.executable), given if arguments is None else arguments
        if arguments is not None and (script := interpreter.executable.parent / name).is_file():
            return [str(script), *given]
        if arguments is not None and interpreter.has(name):
            return [python, "-m", name, *given]
        start = argv[: len(argv) - len(split_program(argv)[1])]
        return [python if posixpath.basename(start[0]) == "python" else start[0], *start[1:], *given]

    def _run(
        self, argv: list[str], tree: Tree, changed: Collection[str] = (), *, is_base: bool = False
    ) -> Outcome:
        step, root = self._step, self._environment.root
        if step.prefix and not any(path.startswith(step.prefix) for path in tree.entries):
            return Outcome(127, [], why := f"there is no folder {step.prefix}", why, cannot_start=True)
        may_need_build = not step.tool or step.tool in TYPE_CHECKERS
        with self._suite.workspace(tree, self._monitor, build=may_need_build) as workspace:
            checkout = workspace.checkout
            built = set(checkout.touched(tree.entries)) if self._environment.project.build else set()
            watch = _Watch(checkout.files, [path for path in changed if path in tree.entries])
            job = plain_job(self._environment, argv, self._check.timeout)
            job = replace(job, cwd=root / step.prefix, output_limit=_MOST_OUTPUT)
            with self._cache(checkout.files, keep=is_base):
                workspace = replace(workspace, with_services=not step.tool)
                done = workspace.run(replace(job, env={**job.env, **self._env(workspace)}), self._monitor)
                self._refuse_unfinished(done, tree)
            read = watch.read()
            touched = [p for p in checkout.touched(tree.entries) if p not in built and not watch.is_intact(p)]
            rewritten = {p: data for p in touched if (data := _content(checkout.files, p)) is not None}
            folders = [f"{step.prefix}{folder}/" for folder in re.findall(r"\bcd ([\w./-]+)", " ".join(argv))]
            places = Places(tree.entries, [str(root), str(workspace.root)], [*folders, step.prefix, ""])
            saved = [
                places.prefixes[0] + name for name in re.findall(r"[\w./-]+\.sarif\b[\w.]*", shown(argv))
            ]
            sarif = [_content(checkout.files, p) for p in saved if p in touched or p not in tree.entries]
        mask = Masker(self._environment.variables, tree).mask
        stdout, stderr = plain_text(next(filter(None, sarif), done.stdout)), plain_text(done.stderr)
        reports = [r._replace(message=mask(r.message)) for r in read_reports(stdout, stderr, places)]
        rewrites = _diffs(tree, rewritten)
        is_missing = done.status in (126, 127) or done.stderr.startswith(b"bwrap: ")
        return Outcome(
            done.status,
            [
                *reports,
                *(
                    report
                    for diff in rewrites
                    for n in range(len(diff.hunks))
                    for report in lines_of(diff, n)
                ),
            ],
            mask(why_it_failed(done)),
            mask(output_of(done)),
            is_missing or bool(done.status and not reports and _MISSING.search(stderr)),
            read,
            rewrites,
        )

    def _env(self, workspace: Workspace) -> dict[str, str]:
        root = self._environment.root
        folders = {
            f"{name.upper()}_CACHE_DIR": f"{root}/{_CACHE}/{name}" for name in ("mypy", "ruff", "black")
        }
        programs = (f"{root}/{prefix}node_modules/.bin" for prefix in (self._step.prefix, ""))
        path = ":".join([workspace.search_path, *programs])
        return {**_ENV, **folders, "XDG_CACHE_HOME": f"{root}/{_CACHE}", "PATH": path}

    @contextlib.contextmanager
    def _cache(self, files: Path, *, keep: bool) -> Iterator[None]:
        """Always a copy, so that a run which is killed leaves the kept one whole."""
        own, lock = files / _CACHE, self._kept.with_suffix(".lock")
        with locked(lock, self._monitor):
            try:
                if _is_inside(files, own):
                    shutil.copytree(self._kept, own, symlinks=True)
            except OSError:
                remove(own)
                own.mkdir()
        yield
        if keep and _is_inside(files, own) and own.is_dir():
            with locked(lock, self._monitor):
                remove(self._kept)
                own.rename(self._kept)

    def _refuse_unfinished(self, done: Completed, tree: Tree) -> None:
        command = shown(self._step.command(tree))
        if done.timed_out:
            step = "Raise its `timeout`" if self._check.is_listed else "List it with a longer `timeout`"
            message = (
                f"`{command}` took over {self._check.timeout:g} s. {step} under [[checks]] in the policy."
            )
            raise UnavailableError("check-timed-out", message)
        if done.exceeded or done.dropped:
            reason = done.exceeded or f"it printed over {_MOST_OUTPUT >> 20} MB"
            raise UnavailableError("limit-exceeded", f"`{command}` passed a limit: {reason}.")

    def _how_to_install(self, tree: Tree, outcome: Outcome) -> str:
        argv, python = self._step.command(tree), self._environment.interpreter.executable
        reason = last_error(outcome.output).removeprefix("bwrap: execvp ").rstrip(".")
        missing = re.search(r"([\w.+-]+): (?:command )?not found|No module named '?([\w.]+)", reason)
        name = missing[1] or missing[2] if missing else split_program(argv)[0]
        step = f"Install `{name}` in {python.parent} or /usr, or correct the check's `command`"
        if name in TOOLS:
            step = f"Install it with `{python} -m pip install {package_of(name)}`"
        return (
            f"`{shown(argv)}` cannot start in the sandbox: {reason}. {step}, then run `reviewagent verify`."
        )


class _Watch:
    """Tells by their access times which files a command opened."""

    def __init__(self, files: Path, paths: list[str]) -> None:
        # A time that no cache has seen, so that none takes a changed file for the base's.
        self._moment = time.time_ns() - 60 * 10**9
        self._files, self._changed = files, {}
        for path in paths:
            if _is_regular(files, path):
                os.utime(files / path, ns=(self._moment, self._moment))
                self._changed[path] = os.lstat(files / path)

    def read(self) -> frozenset[str] | None:
        left = [path for path in self._changed if _is_regular(self._files, path)]
        read = frozenset(filter(self._was_read, left))
        if left and not read:
            _content(self._files, left[0])
            return read if self._was_read(left[0]) else None
        return read

    def _was_read(self, path: str) -> bool:
        return os.lstat(self._files / path).st_atime_ns != self._changed[path].st_atime_ns

    def is_intact(self, path: str) -> bool:
        if path not in self._changed or not _is_regular(self._files, path):
            return False
        return os.lstat(self._files / path).st_ctime_ns == self._changed[path].st_ctime_ns


def _is_inside(files: Path, path: Path) -> bool:
    """With no link of the command's making on the way."""
    return os.path.realpath(path) == str(files.resolve() / path.relative_to(files))


def _is_regular(files: Path, path: str) -> bool:
    try:
        is_plain = not path.startswith("/") and _is_inside(files, files / path)
        return is_plain and stat.S_ISREG(os.lstat(files / path).st_mode)
    except OSError:
        return False


def _content(files: Path, path: str) -> bytes | None:
    with contextlib.suppress(OSError):
        if _is_regular(files, path) and os.lstat(files / path).st_size < _MOST_OUTPUT:
            return (files / path).read_bytes()
    return None


def _diffs(tree: Tree, contents: dict[str, bytes]) -> tuple[FileDiff, ...]:
    objects, entries = tree.objects, tree.entries
    contents = {
        p: data
        for p, data in contents.items()
        if entries[p].is_file and objects.oid_of(data) != entries[p].oid
    }
    if not contents:
        return ()
    written = zip(contents, objects.write_many(list(contents.values())), strict=True)
    after = objects.edited(tree.oid, {path: Entry(entries[path].mode, oid) for path, oid in written})
    return tuple(file_diffs(objects, tree.oid, after, context=0))


def lines_of(diff: FileDiff, number: int) -> list[Report]:
    """A report for each line that a hunk rewrites or, if it only adds lines, for the line after them."""
    hunk = diff.hunks[number]
    message = "" if hunk.count("-") else "lines are added"
    rows = range(hunk.old_offset + 1, hunk.old_offset + 1 + max(hunk.count("-"), 1))
    return [Report(diff.path, row, REWRITTEN, message, fixable=True) for row in rows]
