"""From the user's settings to a sandbox, and to environments that suit it."""

from __future__ import annotations

from dataclasses import replace

from reviewagent.git.merge import parents
from reviewagent.git.objects import Tree
from reviewagent.project.environment import Environment
from reviewagent.project.relocation import import_root, importable
from reviewagent.sandbox.backend import Options
from reviewagent.sandbox.choice import open_sandbox
from reviewagent.sandbox.protocol import Limits, Sandbox, Service
from reviewagent.settings.policy import Project
from reviewagent.settings.user import RepositorySettings, cache_folder
from reviewagent.store.cache import digest


def sandbox_for(settings: RepositorySettings) -> Sandbox:
    services = [Service(name, address) for name, address in settings.services.items()]
    options = Options(Limits(**settings.limits.given), services, cache_folder())
    return open_sandbox(settings.sandbox_name, options, settings.image, settings.python)


def in_image(environment: Environment, identity: str, base: Tree, projects: list[Project]) -> Environment:
    """The image has the project elsewhere or not at all, so every project's source goes first."""
    folders = {folder for path in base.entries for folder in parents(path)}
    prefixes = [project.prefix for project in (environment.project, *projects)]
    roots = [f"{prefix}src" if f"{prefix}src" in folders else prefix for prefix in prefixes]
    return replace(
        environment,
        source_roots=tuple(environment.root / root for root in roots),
        fingerprint=digest(environment.fingerprint, identity),
    )


def without_mounts(environment: Environment) -> Environment:
    """An editable install points at the user's files, so the copy's go first."""
    roots = (import_root(name, place) for name, place in importable(environment))
    return replace(
        environment, source_roots=tuple(r for r in roots if r and r.is_relative_to(environment.root))
    )
