"""Project policy. It is always read from the base tree, so a patch cannot change its own rules."""

from __future__ import annotations

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field
from functools import cached_property

from reviewagent.errors import InputError
from reviewagent.finding import BUILT_IN_CHECKS, Severity
from reviewagent.frozen import frozen
from reviewagent.settings.load import Table, parse_toml, validate

POLICY_FILE = "reviewagent.toml"
POLICY_FILES = (POLICY_FILE, "pyproject.toml")


@frozen
class Suite(Table):
    """How one project's tests are run. Paths are relative to the project's folder."""

    python: str | None = None
    # Empty: pytest if the environment has it, else unittest.
    command: str | list[str] = ""
    junit: str | None = None
    build: str | list[str] = ""
    # Test-side files that the gate would not recognise by itself, as gitignore patterns.
    paths: list[str] = field(default_factory=list)
    timeout: float = 1800
    test_timeout: float = 120

    def __post_init__(self) -> None:
        if not (self.timeout > 0 and self.test_timeout > 0):
            raise ValueError("a time-out must be above 0 seconds")
        words(self.command)
        words(self.build)


@frozen
class Project(Suite):
    name: str = ""
    root: str = "."
    # More folders or files of the repository that belong to this project, as gitignore patterns.
    owns: list[str] = field(default_factory=list)
    dependents: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__post_init__()
        prefix_of(self.root)

    @property
    def prefix(self) -> str:
        """What the repository path of each of its files starts with."""
        return prefix_of(self.root)

    @property
    def label(self) -> str:
        return self.name or posixpath.normpath(self.root)


@frozen
class ListedCheck(Table):
    """One of the project's own commands, such as a linter."""

    name: str
    command: str | list[str]
    root: str = "."
    # A command that rewrites files to fix what `command` finds.
    fix: str | list[str] = ""
    # More files that come from the base, as gitignore patterns from the repository's root.
    settings: list[str] = field(default_factory=list)
    timeout: float = 600

    def __post_init__(self) -> None:
        if self.name.lower() in BUILT_IN_CHECKS:
            raise ValueError(
                f"`{self.name}` is a built-in check; use another name, such as `own-{self.name}`"
            )
        if not re.fullmatch(r"\w[\w .:+-]{0,39}", self.name):
            raise ValueError("a check's `name` is up to 40 letters, digits, spaces and `_.:+-`")
        if not words(self.command):
            raise ValueError(f"the check `{self.name}` has an empty `command`")
        if not self.timeout > 0:
            raise ValueError("a time-out must be above 0 seconds")
        words(self.fix)
        prefix_of(self.root)


@frozen
class Scans(Table):
    severity: Severity = "medium"
    rules: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)

    @cached_property
    def excludes(self) -> Callable[[str], bool]:
        return matcher(self.exclude)


@frozen
class Behaviour(Table):
    enabled: bool = True


@frozen
class Advice(Table):
    mutation_seconds: float = 45


@frozen
class Hook(Table):
    tests: bool = False


@frozen
class Approvals(Table):
    # A file of the repository, in git's format for allowed SSH signers.
    signers: str | None = None
    required: bool = False

    def __post_init__(self) -> None:
        if self.required and not self.signers:
            raise ValueError("`required` needs `signers`, the file that lists who may sign")


@frozen
class Eval(Table):
    # Builds the tests' environment on a cluster's worker.
    setup: str | list[str] = ""
    setup_timeout: float = 1800

    def __post_init__(self) -> None:
        if not self.setup_timeout > 0:
            raise ValueError("a time-out must be above 0 seconds")
        words(self.setup)


@frozen
class Policy(Table):
    tests: Suite = field(default_factory=Suite)
    projects: list[Project] = field(default_factory=list)
    scans: Scans = field(default_factory=Scans)
    behaviour: Behaviour = field(default_factory=Behaviour)
    advice: Advice = field(default_factory=Advice)
    hook: Hook = field(default_factory=Hook)
    approvals: Approvals = field(default_factory=Approvals)
    eval: Eval = field(default_factory=Eval)
    waivers: bool = True
    checks: list[ListedCheck] = field(default_factory=list)
    # Whether linters and type checkers that the project configures run without being listed.
    find_checks: bool = True

    def __post_init__(self) -> None:
        if len({check.name for check in self.checks}) < len(self.checks):
            raise ValueError("two checks have the same name")
        names = {project.label for project in self.projects}
        if len(names) < len(self.projects):
            raise ValueError("two projects have the same name")
        for project in self.projects:
            if unknown := set(project.dependents) - names:
                raise ValueError(f"the dependent `{min(unknown)}` of `{project.label}` is not a project")


def prefix_of(root: str) -> str:
    if posixpath.isabs(root) or ".." in root.split("/"):
        raise ValueError("`root` must be a folder inside the repository")
    return "" if (folder := posixpath.normpath(root)) == "." else f"{folder}/"


def words(command: str | list[str]) -> list[str]:
    return shlex.split(command) if isinstance(command, str) else list(command)


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Match paths against gitignore patterns."""
    if not (lines := list(patterns)):
        return lambda _path: False
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(lines).match_file
    except ValueError as error:
        raise InputError("bad-setting", f"A path pattern in the policy is wrong: {error}.") from None


def policy_file(read: Callable[[str], bytes | None]) -> str:
    """Where a new setting goes. A new reviewagent.toml would hide a policy in pyproject.toml."""
    is_shared = read(POLICY_FILE) is None and b"tool.reviewagent" in (read("pyproject.toml") or b"")
    return "pyproject.toml" if is_shared else POLICY_FILE


def array_table(name: str, values: Mapping[str, object], read: Callable[[str], bytes | None]) -> list[str]:
    """The lines of one `[[name]]`, as they go into `policy_file`."""
    header = f"[[{'tool.reviewagent.' * (policy_file(read) != POLICY_FILE)}{name}]]"
    return [header, *(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items())]


def load_policy(read: Callable[[str], bytes | None]) -> Policy:
    """Read the policy through `read`, which gives a file's bytes by its path."""
    if (own := read(POLICY_FILE)) is not None:
        return validate(Policy, parse_toml(own, POLICY_FILE), POLICY_FILE)
    shared = read("pyproject.toml") or b""
    # A broken pyproject.toml that holds nothing of ours is for the patch to fix.
    if b"reviewagent" not in shared.replace(b"\0", b""):
        return Policy()
    tools = parse_toml(shared, "pyproject.toml").get("tool")
    table = tools.get("reviewagent", {}) if isinstance(tools, dict) else {}
    return validate(Policy, table, "pyproject.toml, [tool.reviewagent]")
