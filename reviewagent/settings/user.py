"""User settings: endpoints, and whatever relaxes the sandbox. A repository can never set these."""

from __future__ import annotations

import os
import sys
from dataclasses import field, replace
from pathlib import Path
from typing import Literal

from reviewagent.errors import InputError
from reviewagent.frozen import frozen
from reviewagent.settings.load import Table, parse_toml, validate
from reviewagent.settings.model import USUAL_KEY_VARIABLE, ModelProfile
from reviewagent.settings.presets import with_presets

SandboxName = Literal["bubblewrap", "container", "seatbelt", "host"]


@frozen
class LimitSettings(Table):
    """For one command in the sandbox. What is not set here has the sandbox's default."""

    memory_megabytes: int | None = None
    processes: int | None = None
    disk_megabytes: int | None = None
    output_megabytes: int | None = None

    def __post_init__(self) -> None:
        for name, value in self.given.items():
            if not 0 < value <= 2**30:
                raise ValueError(f"`{name}` must be from 1 to {2**30}")

    @property
    def given(self) -> dict[str, int]:
        return {name: value for name, value in vars(self).items() if value is not None}


@frozen
class RepositorySettings(Table):
    sandbox: SandboxName | None = None
    image: str | None = None
    limits: LimitSettings = field(default_factory=LimitSettings)
    # A port on this machine's loopback, or the path of a socket.
    services: dict[str, int | str] = field(default_factory=dict)
    python: str | None = None
    # Read-only, at their own paths. A relative one is inside the repository.
    mounts: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    # Whether the hook may ask the model for a fix where no rule has one.
    hook_agent: bool = False
    # The profile that reviews every candidate.
    reviewer: str | None = None

    def __post_init__(self) -> None:
        for name, address in self.services.items():
            # Nothing in the sandbox has the right to listen on a lower port.
            if not (1024 <= address <= 65535 if isinstance(address, int) else os.path.isabs(address)):
                raise ValueError(
                    f"the service `{name}` must be a port from 1024 to 65535, or a socket's full path"
                )
        for name in self.variables:
            if not (name.isascii() and name.isidentifier()):
                raise ValueError(f"`{name}` cannot be the name of a variable")

    @property
    def values(self) -> dict[str, str]:
        """The variables, with each $NAME read from the environment."""
        return {name: os.path.expandvars(value) for name, value in self.variables.items()}

    @property
    def sandbox_name(self) -> SandboxName:
        return self.sandbox or ("seatbelt" if sys.platform == "darwin" else "bubblewrap")

    @property
    def relaxed(self) -> tuple[str, ...]:
        """Each way in which these settings open the sandbox. Values may be secret, so only names."""
        return (
            *(["no isolation (sandbox host)"] if self.sandbox == "host" else []),
            *(f"service {name} ({address})" for name, address in self.services.items()),
            *(f"mount {path}" for path in self.mounts),
            *(f"variable {name}" for name in self.variables),
        )


@frozen
class UserSettings(Table):
    profile: str | None = None
    models: dict[str, ModelProfile] = field(default_factory=dict)
    repositories: dict[str, RepositorySettings] = field(default_factory=dict)
    cache_gigabytes: float = 5
    # That of the models' prices.
    currency: str = "USD"
    # For repositories that do not set their own.
    reviewer: str | None = None
    sandbox: SandboxName | None = None
    image: str | None = None
    limits: LimitSettings = field(default_factory=LimitSettings)

    def __post_init__(self) -> None:
        if not self.cache_gigabytes >= 0:
            raise ValueError("`cache_gigabytes` must be 0 or more")
        for path in self.repositories:
            # A relative path would open the sandbox for whichever repository the command runs in.
            if not os.path.isabs(os.path.expanduser(path)):
                raise ValueError(f"the repository `{path}` must be named by its full path")

    def for_repository(self, *roots: Path) -> RepositorySettings:
        by_path = {Path(path).expanduser().resolve(): table for path, table in self.repositories.items()}
        own = next((by_path[root] for root in roots if root in by_path), RepositorySettings())
        limits = replace(self.limits, **own.limits.given)
        own = replace(own, reviewer=self.reviewer if own.reviewer is None else own.reviewer)
        return replace(own, sandbox=own.sandbox or self.sandbox, image=own.image or self.image, limits=limits)

    def model(self, name: str | None = None) -> ModelProfile | None:
        """The named profile, or else the default one under the environment's overrides."""
        chosen = name or self.profile or next(iter(self.models), None)
        if chosen and chosen not in self.models:
            known = ", ".join(self.models) or "none"
            raise InputError(
                "bad-setting", f"No model profile `{chosen}` in {config_file()} (it has: {known})."
            )
        profile = self.models[chosen] if chosen else ModelProfile()
        if not name:
            url = os.environ.get("REVIEWAGENT_BASE_URL")
            if url and profile.base_url and url != profile.base_url:
                profile = ModelProfile()  # the profile's key and prices belong to another endpoint
            model = os.environ.get("REVIEWAGENT_MODEL") or profile.model
            profile = replace(profile, base_url=url or profile.base_url, model=model)
        if not profile.base_url:
            return None
        if not profile.base_url.startswith(("http://", "https://")):
            raise InputError("bad-setting", "The endpoint's address must start with http:// or https://.")
        if not profile.model:
            raise InputError("bad-setting", "No model is named. Set REVIEWAGENT_MODEL to one that it serves.")
        return self.with_key_settled(profile)

    def with_key_settled(self, profile: ModelProfile) -> ModelProfile:
        """A profile that names no variable gets the usual key only at the address that the key belongs to."""
        if profile.api_key_env is not None:
            return profile
        named = [one.origin for one in self.models.values() if one.api_key_env == USUAL_KEY_VARIABLE]
        unnamed = {name: one for name, one in self.models.items() if one.api_key_env is None and one.base_url}
        first = next(iter(unnamed.values()), profile)
        if named:
            is_owner = profile.origin in named
        elif url := os.environ.get("REVIEWAGENT_BASE_URL"):
            is_owner = profile.origin == ModelProfile(url).origin
        else:
            # If the first profile and the default one disagree, it is not known whose the key is.
            is_owner = profile.origin == first.origin == unnamed.get(self.profile or "", first).origin
        return profile if is_owner else replace(profile, api_key_env="")

    def fallbacks_of(self, profile: ModelProfile) -> list[ModelProfile]:
        """Only those that it lists itself: a fallback's own list is not followed."""
        found = []
        for name in profile.fallbacks:
            if not name or not (fallback := self.model(name)):
                raise InputError(
                    "bad-setting", f"The fallback `{name}` has no `base_url` in {config_file()}."
                )
            found.append(fallback)
        return found


def model_profiles(name: str | None, repair_rounds: int | None = None) -> list[ModelProfile]:
    """The chosen profile, and then its fallbacks."""
    settings = load_user_settings()
    if not (profile := settings.model(name)):
        message = (
            "No model is configured. Run `reviewagent init`, or set REVIEWAGENT_BASE_URL and "
            "REVIEWAGENT_MODEL. `reviewagent fix --rules` needs no model."
        )
        raise InputError("no-model", message)
    if repair_rounds is not None:
        profile = replace(profile, repair_rounds=repair_rounds)
    return [profile, *settings.fallbacks_of(profile)]


def config_file() -> Path:
    home = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(home, "reviewagent", "config.toml")


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("reviewagent")


def load_user_settings() -> UserSettings:
    path = config_file()
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return UserSettings()
    except OSError as error:
        raise InputError("bad-setting", f"Cannot read {path}: {error.strerror}.") from None
    return validate(UserSettings, with_presets(parse_toml(data, str(path))), str(path))
