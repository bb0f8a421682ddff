"""Which checks a project has: those that its policy lists, and the known tools that it configures."""

from __future__ import annotations

import contextlib
import posixpath
import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reviewagent.frozen import frozen
from reviewagent.git.objects import Tree
from reviewagent.project.classify import is_test_by_name
from reviewagent.project.environment import Environment
from reviewagent.project.layout import SAMPLES
from reviewagent.runners.command import shell_or_words, without_launcher
from reviewagent.runners.linters.config import SHARED_FILES, Settings, items, setting, settings_in
from reviewagent.runners.linters.tools import FLAKE8, MYPY, RUFF, RUFF_FORMAT, TOOLS, tool_of, tools_in
from reviewagent.settings.policy import ListedCheck, Policy, prefix_of

_PRE_COMMIT = ".pre-commit-config.yaml"
_TASK_FILES = re.compile(
    r"Makefile|[jJ]ustfile|tox\.ini|noxfile\.py|pyproject\.toml|\.gitlab-ci\.yml|\.github/workflows/[^/]+"
    r"|scripts/(lint|check|format)[^/]*"
)
_NOT_SHIPPED = re.compile(r"(docs?|examples?|bench\w*|scripts|tools|build|setup|noxfile|manage|\..*)")


@frozen
class Step:
    """One command, in one folder."""

    argv: tuple[str, ...]
    prefix: str
    environment: Environment
    fix: tuple[str, ...] = ()
    # For a mypy that is told nowhere what to check: patterns of what to leave out of our own choice.
    chooses_targets: tuple[str, ...] | None = None

    @property
    def tool(self) -> str | None:
        return tool_of(list(self.argv))

    def command(self, tree: Tree) -> list[str]:
        if self.chooses_targets is None:
            return list(self.argv)
        return [*self.argv, *_shipped_code(tree, self.prefix, self.chooses_targets)]


@frozen
class OwnCheck:
    name: str
    steps: tuple[Step, ...]
    # Only a listed check blocks.
    is_listed: bool = False
    settings: tuple[str, ...] = ()
    timeout: float = ListedCheck.timeout


def own_checks(policy: Policy, tree: Tree, environments: list[Environment]) -> list[OwnCheck]:
    listed = [_listed(check, environments) for check in policy.checks]
    taken = {check.name for check in listed}
    taken |= {name for check in listed for step in check.steps for name in tools_in(" ".join(step.argv))}
    wanted = [name for name in TOOLS if policy.find_checks and name not in taken]
    # Looking at the environment comes first, since it costs next to nothing.
    installed = [name for name in wanted if any(has_tool(one, name) for one in environments)]
    search = Search(tree, environments)
    return [*listed, *(OwnCheck(name, steps) for name in installed if (steps := tuple(search.steps(name))))]


def has_tool(environment: Environment, name: str) -> bool:
    interpreter, program = environment.interpreter, TOOLS[name].program
    return interpreter.has(program) or (interpreter.executable.parent / program).is_file()


def _listed(check: ListedCheck, environments: list[Environment]) -> OwnCheck:
    prefix = prefix_of(check.root)
    commands = [without_launcher(shell_or_words(check.command))]
    if isinstance(check.command, str) and "&&" in check.command:
        # Old findings of the first tool must not keep the second from running.
        with contextlib.suppress(ValueError, IndexError):
            parts = [without_launcher(shell_or_words(part.strip())) for part in check.command.split("&&")]
            commands = parts if all(map(tool_of, parts)) else commands
    fix = tuple(without_launcher(shell_or_words(check.fix)))
    steps = [
        Step(tuple(argv), prefix, _nearest(environments, prefix, tool_of(argv)), fix) for argv in commands
    ]
    return OwnCheck(check.name, tuple(steps), True, tuple(check.settings), check.timeout)


def _nearest(environments: list[Environment], prefix: str, tool: str | None) -> Environment:
    def fit(environment: Environment) -> tuple[bool, int]:
        own = environment.project.prefix
        return not tool or has_tool(environment, tool), len(own) if prefix.startswith(own) else -1

    return max(environments, key=fit)


@dataclass
class Search:
    """Where a tree configures each known tool."""

    tree: Tree
    environments: list[Environment]

    @cached_property
    def _files(self) -> dict[str, bytes]:
        """In the order in which the tools prefer them."""
        names = (*(name for tool in TOOLS.values() for name in tool.files), *SHARED_FILES[:3], _PRE_COMMIT)
        paths = [p for p in self.tree.entries if p.endswith(names) and posixpath.basename(p) in names]
        paths.sort(key=lambda path: (path.count("/"), names.index(posixpath.basename(path))))
        return self.tree.read_all(path for path in paths if not SAMPLES.search(path))

    def configured(self, name: str) -> dict[str, Settings]:
        """By the prefix of each outermost folder that configures it."""
        tool, found = TOOLS[name], dict[str, Settings]()
        for path, data in self._files.items():
            base = posixpath.basename(path)
            prefix = path.removesuffix(base)
            is_read = base in tool.files or (base in SHARED_FILES and tool.program.encode() in data)
            is_outermost = not prefix.startswith(tuple(found))
            if is_read and is_outermost and (settings := settings_in(tool, path, data)) is not None:
                found[prefix] = settings
        if self._hook(name):
            return found or {"": {}}
        if name == RUFF_FORMAT and found and not self._formats_in_tasks():
            return {p: s for p, s in found.items() if any(key.startswith("format.") for key in s)}
        # Those who only format with ruff have not asked for its default rules.
        if name == RUFF and self._hook(RUFF_FORMAT):
            return {p: s for p, s in found.items() if any(re.search("lint|select|ignore", key) for key in s)}
        return found

    def steps(self, name: str) -> Iterator[Step]:
        for prefix, settings in self.configured(name).items():
            environment = _nearest(self.environments, prefix, name)
            argv, skipped = [*TOOLS[name].command, *self._hook_options(name)], None
            if name == FLAKE8:
                argv += _without_environment(environment, prefix, settings)
            elif name != MYPY:
                argv += ["."] * (name != "pyright")
            elif not any(setting(settings, key) for key in ("files", "packages", "modules")):
                patterns = setting(settings, "exclude") or []
                skipped = tuple(map(str, patterns if isinstance(patterns, list) else [patterns]))
            yield Step(tuple(argv), prefix, environment, chooses_targets=skipped)

    def _formats_in_tasks(self) -> bool:
        tasks = self.tree.read_all(filter(_TASK_FILES.fullmatch, self.tree.entries))
        return any(re.search(rb"\bruff[\s\"',]+format\b|ruff\.format\]", text) for text in tasks.values())

    @cached_property
    def _hooks(self) -> dict[str, dict[str, Any]]:
        if not tools_in((text := self._files.get(_PRE_COMMIT, b"")).decode(errors="replace")):
            return {}
        import yaml

        with contextlib.suppress(yaml.YAMLError, TypeError, KeyError):
            repos = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))["repos"]
            return {hook["id"]: {**hook, "repo": repo["repo"]} for repo in repos for hook in repo["hooks"]}
        return {}

    def _hook(self, name: str) -> dict[str, Any] | None:
        return self._hooks.get(name) or self._hooks.get(
            {RUFF: "ruff-check", "black": "black-jupyter"}.get(name, "")
        )

    def _hook_options(self, name: str) -> list[str]:
        """Many projects keep a line length, or mypy's strictness, nowhere but in the hook's `args`."""
        if not (hook := self._hook(name)) or hook["repo"] == "local":
            return []
        usual = ["--ignore-missing-imports"] if "mirrors-mypy" in str(hook["repo"]) else []
        given = hook["args"] if isinstance(hook.get("args"), list) else usual
        options = [word for argument in map(str, given) for word in _option_words(argument)]
        if options and not options[0].startswith("-"):
            return []
        return [
            word for word in options if not re.search(r"^-.*fix|^--(check|diff|install-types|non-int)", word)
        ]


def _option_words(argument: str) -> list[str]:
    return argument.split(" ", 1) if re.match(r"-[\w-]+ ", argument) else [argument]


def _without_environment(environment: Environment, prefix: str, settings: Settings) -> list[str]:
    """flake8 alone would walk into a virtual environment. The option replaces the setting."""
    folder = environment.root / prefix
    inside = {p.relative_to(folder).parts[0] for p in environment.interpreter.parts if folder in p.parents}
    skipped = [*items(setting(settings, "extend-exclude")), *sorted(inside)]
    return [f"--extend-exclude={','.join(skipped)}"] if inside else []


def _shipped_code(tree: Tree, prefix: str, skipped: Collection[str]) -> list[str]:
    """A project that checks its tests too says so. Unasked, each new test would be a finding."""
    files = [p[len(prefix) :] for p in tree.entries if p.endswith((".py", ".pyi")) and p.startswith(prefix)]
    for pattern in skipped:
        with contextlib.suppress(re.error):
            files = [path for path in files if not re.search(pattern.strip(), path)]
    tops = {path.partition("/")[0] for path in files if not is_test_by_name(path)}
    tops = {top for top in tops if not _NOT_SHIPPED.fullmatch(top.removesuffix(".py")) and top[0] != "-"}
    if "src" in tops:
        return ["src"]
    packages = {top for top in tops if f"{prefix}{top}/__init__.py" in tree.entries}
    return sorted(top for top in tops if top in packages or top.endswith(".py") or not packages) or ["."]


def shown(argv: Collection[str]) -> str:
    words = list(argv)
    return words[2] if words[:2] == ["sh", "-c"] and len(words) == 3 else shlex.join(words)
