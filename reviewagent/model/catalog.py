"""Ask a server what it serves. Only the host and port of the profile's address are contacted."""

from __future__ import annotations

import contextlib
from typing import Any

from reviewagent.events import Monitor
from reviewagent.frozen import frozen
from reviewagent.model.deadline import Deadline, OutOfTimeError
from reviewagent.model.exchange import fetch
from reviewagent.model.failures import RequestFailure, Stalled, Unusable
from reviewagent.settings.model import ModelProfile
from reviewagent.settings.presets import PRESETS

_WAIT_SECONDS = 30
# Each server signs its list of models in `owned_by`.
_SERVERS = {
    "sglang": "SGLang",
    "vllm": "vLLM",
    "llamacpp": "llama.cpp",
    "library": "Ollama",
    "organization_owner": "LM Studio",
}
# Servers that give the context size only for a loaded model, and only here: path, list, name and size.
_LOADED = {
    "Ollama": ("/api/ps", "models", "name", "context_length"),
    "LM Studio": ("/api/v0/models", "data", "id", "loaded_context_length"),
}


@frozen
class Catalog:
    # The context size of each model, where the list gives it.
    models: dict[str, int | None]
    server: str | None = None

    def listed_as(self, model: str) -> str | None:
        return next((name for name in (model, f"{model}:latest") if name in self.models), None)


def read_catalog(profile: ModelProfile, monitor: Monitor) -> Catalog:
    """Raises RequestFailure."""
    listing = _get(profile, "/models", monitor, from_root=False)
    if not isinstance(listing, list) and not (isinstance(listing, dict) and "data" in listing):
        raise Unusable("sent something that is not a list of models")
    entries = [entry for entry in _entries(listing, "data") if isinstance(entry.get("id"), str)]
    signed = (_SERVERS.get(str(entry.get("owned_by"))) for entry in entries)
    server = next(filter(None, signed), server_of(profile))
    server = server or ("Ollama" if _is_ollama(profile, monitor) else None)
    return Catalog({entry["id"]: _listed_context(entry) for entry in entries}, server)


def _is_ollama(profile: ModelProfile, monitor: Monitor) -> bool:
    """Its `owned_by` is the namespace of the model's name, if that has one."""
    for path, key in (("/api/ps", "models"), ("/api/version", "version")):
        with contextlib.suppress(RequestFailure):
            if isinstance(page := _get(profile, path, monitor, from_root=True), dict) and list(page) == [key]:
                return True
    return False


def server_of(profile: ModelProfile) -> str | None:
    return PRESETS[profile.preset].server if profile.preset else None


def context_size(profile: ModelProfile, catalog: Catalog, monitor: Monitor) -> int | None:
    """The context that the server gives the profile's model, if it says."""
    name = catalog.listed_as(profile.model) or profile.model
    if catalog.server in _LOADED:
        path, key, name_field, size_field = _LOADED[catalog.server]
        with contextlib.suppress(RequestFailure):
            loaded = _entries(_get(profile, path, monitor, from_root=True), key)
            return next(
                (_size(entry.get(size_field)) for entry in loaded if entry.get(name_field) == name), None
            )
    if name not in catalog.models and len(catalog.models) == 1 and catalog.server in ("llama.cpp", "SGLang"):
        (name,) = catalog.models  # these answer to any name
    return catalog.models.get(name)


def template_lacks(ability: str, profile: ModelProfile, catalog: Catalog, monitor: Monitor) -> bool:
    """llama.cpp then leaves the "tools", or the earlier "tool_calls", out of the prompt without an error."""
    if catalog.server == "llama.cpp":
        with contextlib.suppress(RequestFailure, LookupError, TypeError):
            properties = _get(profile, "/props", monitor, from_root=True)
            return properties["chat_template_caps"][f"supports_{ability}"] is False
    return False


def _get(profile: ModelProfile, path: str, monitor: Monitor, *, from_root: bool) -> Any:
    try:
        return fetch(profile, path, Deadline(_WAIT_SECONDS, monitor), from_root=from_root)
    except OutOfTimeError:
        raise Stalled(_WAIT_SECONDS) from None


def _entries(document: Any, key: str) -> list[dict[str, Any]]:
    found = document.get(key) if isinstance(document, dict) else document
    return [entry for entry in found if isinstance(entry, dict)] if isinstance(found, list) else []


def _listed_context(entry: dict[str, Any]) -> int | None:
    meta = entry["meta"] if isinstance(entry.get("meta"), dict) else {}
    return _size(entry.get("max_model_len") or entry.get("context_length") or meta.get("n_ctx"))


def _size(value: object) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
