"""Known models on known servers: a profile's defaults, and the command that serves the model."""

from __future__ import annotations

from dataclasses import field
from typing import Any

from reviewagent.frozen import frozen

FROGNANO = "microsoft/FrogNano-4B-2609"
FROGNANO_LIMITS = (
    "FrogNano is validated for Python and English only. It needs 9.3 GB for its weights, plus memory that "
    "grows with the context. It has no safety training of its own."
)
HOSTED = "hosted"

# The sampling that the model was evaluated with.
_SAMPLING = {"top_p": 0.95, "top_k": 20, "min_p": 0, "chat_template_kwargs": {"enable_thinking": True}}
_PARSERS = "--reasoning-parser qwen3 --tool-call-parser qwen3_coder"


@frozen
class Preset:
    server: str | None = None
    port: int | None = None
    command: str = ""
    defaults: dict[str, Any] = field(default_factory=dict)

    def serving_command(self, port: int | None = None) -> str:
        context = self.defaults.get("context_tokens")
        return self.command.format(model=FROGNANO, port=port or self.port, context=context)


def _frognano(server: str, port: int, context: int, command: str, request: dict[str, Any]) -> Preset:
    defaults = {"temperature": 0.6, "context_tokens": context, "turn_tokens": 32_000, "request": request}
    return Preset(server, port, command, defaults)


PRESETS = {
    "frognano-sglang": _frognano(
        "SGLang",
        30000,
        131_072,
        "python -m sglang.launch_server --model-path {model} --port {port} --context-length {context} "
        f"{_PARSERS} --enable-cache-report",
        _SAMPLING,
    ),
    "frognano-vllm": _frognano(
        "vLLM",
        8000,
        131_072,
        "vllm serve {model} --host 127.0.0.1 --port {port} --max-model-len {context} "
        f"{_PARSERS} --enable-auto-tool-choice --enable-prompt-tokens-details",
        _SAMPLING,
    ),
    "frognano-llamacpp": _frognano(
        "llama.cpp",
        8080,
        65_536,
        "llama-server -m FrogNano-4B-2609-Q8_0.gguf --alias {model} --port {port} -c {context} --jinja",
        _SAMPLING,
    ),
    "frognano-ollama": _frognano(
        "Ollama",
        11434,
        65_536,
        "OLLAMA_HOST=127.0.0.1:{port} OLLAMA_CONTEXT_LENGTH={context} ollama serve",
        {"top_p": 0.95},  # its endpoint has no field for the others
    ),
    # Providers refuse sampling fields that they do not know, and limit rates more often than they stall.
    HOSTED: Preset(defaults={"retries": 5, "silence_seconds": 180}),
}


def with_presets(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings with each profile's preset filled in. Mistakes are left for validation to report."""
    models = settings.get("models")
    if not isinstance(models, dict):
        return settings
    return {**settings, "models": {name: _filled(table) for name, table in models.items()}}


def _filled(table: Any) -> Any:
    if not isinstance(table, dict) or not (preset := PRESETS.get(str(table.get("preset")))):
        return table
    filled = {**preset.defaults, **table}
    if isinstance(table.get("request"), dict):
        filled["request"] = {**preset.defaults.get("request", {}), **table["request"]}
    return filled
