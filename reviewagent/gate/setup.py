"""Gather what the gate judges by: the base's policy and rules, the environments, and the sandbox."""

from __future__ import annotations

import sys
from functools import cached_property
from typing import TYPE_CHECKING

from reviewagent.errors import InputError
from reviewagent.frozen import frozen
from reviewagent.gate.fingerprint import gate_fingerprint
from reviewagent.gate.foreign_syntax import parser_for
from reviewagent.git.objects import Tree
from reviewagent.git.repository import Repository
from reviewagent.project.checkouts import Checkouts
from reviewagent.project.classify import Classifier
from reviewagent.project.environment import Environment, discover_environment
from reviewagent.project.image import image_interpreter
from reviewagent.project.interpreter import Interpreter
from reviewagent.project.isolation import in_image, sandbox_for, without_mounts
from reviewagent.project.layout import projects_of
from reviewagent.project.surroundings import Surroundings
from reviewagent.runners.linters.discover import OwnCheck, own_checks
from reviewagent.runners.suite import Suite
from reviewagent.sandbox.protocol import Sandbox
from reviewagent.settings.policy import Policy, Project, load_policy, matcher
from reviewagent.settings.user import RepositorySettings, cache_folder
from reviewagent.store.cache import digest
from reviewagent.syntax import Parser

if TYPE_CHECKING:
    from reviewagent.scanning.scanner import Scanner


@frozen
class Setup:
    """Everything here comes from the base and the user, and nothing from the patch."""

    repository: Repository
    base: Tree
    # The base, but for a branch that conflicts with its target: then the target.
    policy_tree: Tree
    settings: RepositorySettings
    # For `eval`: git in the copy shows the base alone, and not HEAD's history.
    one_commit: bool = False

    @cached_property
    def policy(self) -> Policy:
        return load_policy(self.policy_tree.read)

    @cached_property
    def projects(self) -> list[Project]:
        return projects_of(self.policy, self.base)

    @cached_property
    def environments(self) -> dict[str, Environment]:
        return {project.label: self._environment(project) for project in self.projects}

    @cached_property
    def _ignored(self) -> list[str]:
        return self.repository.ignored()

    def _environment(self, project: Project) -> Environment:
        facts = (self.repository, self.base, project, self.settings, self._ignored)
        if self.settings.sandbox_name == "container":
            python = image_interpreter(self.sandbox, self.settings.python or "python3", cache_folder())
            return in_image(
                discover_environment(*facts, python), self.sandbox.identity, self.base, self.projects
            )
        environment = discover_environment(*facts)
        return environment if self.settings.sandbox_name == "bubblewrap" else without_mounts(environment)

    @cached_property
    def own_checks(self) -> list[OwnCheck]:
        return own_checks(self.policy, self.policy_tree, list(self.environments.values()))

    @cached_property
    def sandbox(self) -> Sandbox:
        return sandbox_for(self.settings)

    @cached_property
    def checkouts(self) -> Checkouts:
        return Checkouts(cache_folder(), self.repository.root)

    @cached_property
    def _surroundings(self) -> dict[bool, Surroundings]:
        facts = (self.repository, self.base, self.checkouts, self._ignored)
        return {one_commit: Surroundings(*facts, one_commit=one_commit) for one_commit in (False, True)}

    def suite(self, project: Project, *, one_commit: bool = False) -> Suite:
        """`one_commit` is for running tests that a model wrote, and whose output it gets."""
        surroundings = self._surroundings[one_commit or self.one_commit]
        return Suite(self.sandbox, self.checkouts, self.environments[project.label], surroundings)

    @cached_property
    def parse(self) -> Parser:
        return parser_for(self._newer_python, lambda: self.sandbox)

    def _newer_python(self) -> Interpreter | None:
        newest = max((e.interpreter for e in self.environments.values()), key=lambda found: found.version)
        return newest if newest.version > sys.version_info[:2] else None

    @cached_property
    def rule_files(self) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        for pattern in self.policy.scans.rules:
            matches = matcher([f"/{pattern.removeprefix('./')}"])
            files = self.policy_tree.read_all(
                p for p in self.policy_tree.entries if p.endswith((".yml", ".yaml")) and matches(p)
            )
            if not files:
                message = f"The policy's `rules` names {pattern}, which is no YAML file here. Correct it."
                raise InputError("bad-setting", message)
            found |= files
        return found

    @cached_property
    def scanner(self) -> Scanner:
        from reviewagent.scanning.scanner import Scanner

        return Scanner(
            self.rule_files,
            cache_dir=cache_folder(),
            parse=self.parse,
            is_excluded=self.policy.scans.excludes,
        )

    def classifier(self, result: Tree) -> Classifier:
        """Without the baseline's evidence, so that the scans need not wait for it."""
        return Classifier(self.base, result, self.projects)

    @cached_property
    def conditions(self) -> str:
        """What evidence and approval are bound to, besides the two trees."""
        environments = [environment.fingerprint for environment in self.environments.values()]
        sandbox = self.settings.sandbox_name  # an image's id is in the environments
        return digest(self.policy, self.scanner.fingerprint(), gate_fingerprint(), environments, sandbox)[:24]
