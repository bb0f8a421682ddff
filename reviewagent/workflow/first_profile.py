"""Work out a new model profile from an address."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

from reviewagent.errors import InputError
from reviewagent.events import Monitor
from reviewagent.frozen import frozen
from reviewagent.model.address import check_address, describe, is_loopback
from reviewagent.model.catalog import Catalog, read_catalog, server_of
from reviewagent.model.failures import RequestFailure
from reviewagent.settings.model import ModelProfile
from reviewagent.settings.presets import HOSTED, PRESETS
from reviewagent.settings.user import UserSettings


@frozen
class Survey:
    # With the address at which the list was found.
    profile: ModelProfile
    catalog: Catalog
    # Why there is no list, and what to do.
    problem: str | None = None
    wants_key: bool = False


def storable_address(text: str) -> str:
    url = text.strip().rstrip("/").removesuffix("/chat/completions")
    with contextlib.suppress(ValueError):
        url = f"http://{url}" if "://" not in url and is_loopback(f"//{url}") else url
    try:
        check_address(url)
    except RequestFailure:
        raise InputError("bad-address", "Give an address such as http://127.0.0.1:8080/v1.") from None
    parts = urlsplit(url)
    if "@" in parts.netloc or any("version" not in name for name, _ in parse_qsl(parts.query, True)):
        message = "That address may hold a key, which is never stored. Put the key in REVIEWAGENT_API_KEY."
        raise InputError("bad-address", message)
    return url


def check_key_variable(name: str) -> None:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise InputError(
            "usage", "Name the variable that holds the key, such as ROUTER_KEY, and not the key."
        )


def with_key(draft: ModelProfile, settings: UserSettings) -> ModelProfile:
    """A new profile takes over the key of one at the same address, and never that of another."""
    if draft.api_key_env is not None:
        return draft
    if known := next((one for one in settings.models.values() if one.origin == draft.origin), None):
        allowed = draft.allow_http_key or known.allow_http_key
        return replace(
            draft, api_key_env=settings.with_key_settled(known).api_key_env, allow_http_key=allowed
        )
    is_taken = any(
        one.base_url and one.key_variable == draft.key_variable for one in settings.models.values()
    )
    return replace(draft, api_key_env="") if is_taken else draft


def key_settings(profile: ModelProfile, old: ModelProfile | None) -> dict[str, str | int]:
    """A key that is in use is tied to this profile, and what was allowed at an old address is withdrawn."""
    values: dict[str, str | int] = {}
    has_moved = old is not None and old.origin != profile.origin
    if profile.api_key_env is not None or os.environ.get(profile.key_variable) or has_moved:
        values["api_key_env"] = profile.key_variable
    if profile.allow_http_key or (old and old.allow_http_key):
        values["allow_http_key"] = profile.allow_http_key
    return values


def survey(profile: ModelProfile, monitor: Monitor) -> Survey:
    try:
        return Survey(profile, read_catalog(profile, monitor))
    except RequestFailure as failure:
        parts = urlsplit(profile.base_url)
        if not parts.path and failure.cause != "unreachable":
            return survey(replace(profile, base_url=parts._replace(path="/v1").geturl()), monitor)
        problem = f"{describe(failure, profile)} {failure.advice(profile)}"
        return Survey(profile, Catalog({}, server_of(profile)), problem, failure.cause == "bad-key")


def is_frognano(model: str) -> bool:
    return "frognano" in model.lower()


def likely_model(catalog: Catalog) -> str | None:
    names = list(filter(is_frognano, catalog.models)) or list(catalog.models)
    return names[0] if len(names) == 1 else None


def likely_preset(profile: ModelProfile, catalog: Catalog) -> str | None:
    if catalog.server and is_frognano(profile.model):
        return next((name for name, preset in PRESETS.items() if preset.server == catalog.server), None)
    return HOSTED if profile.base_url.startswith("https:") and not catalog.server else None


def likely_name(profile: ModelProfile, settings: UserSettings) -> str:
    """The profile that is already for this model, or else a name that is free."""
    for name, known in settings.models.items():
        if (known.base_url, known.model) == (profile.base_url, profile.model):
            return name
    stem = "hosted" if profile.preset == HOSTED else "local"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in settings.models)
