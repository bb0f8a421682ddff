"""How to reach one model, and how far the agent may go with it."""

from __future__ import annotations

from dataclasses import field
from typing import Any
from urllib.parse import urlsplit

from reviewagent.frozen import frozen
from reviewagent.settings.load import Table
from reviewagent.settings.presets import PRESETS

USUAL_KEY_VARIABLE = "REVIEWAGENT_API_KEY"
_POSITIVE = ("max_steps", "context_tokens", "turn_tokens", "max_seconds", "max_cost", "silence_seconds")
_NOT_NEGATIVE = ("temperature", "retries", "repair_rounds", "input_price", "cached_price", "output_price")


@frozen
class ModelProfile(Table):
    base_url: str = ""
    model: str = ""
    # The variable that holds the key, so that the key itself stands in no file. Empty for no key.
    api_key_env: str | None = None
    # Whether a key may go to another machine over plain HTTP.
    allow_http_key: bool = False
    system_prompt: str | None = None
    temperature: float | None = None
    # More fields for each request, such as top_k.
    request: dict[str, Any] = field(default_factory=dict)
    # Further attempts at a request that failed for a reason that may pass.
    retries: int = 3
    # How long the server may send nothing. On a CPU, reading a long prompt takes minutes.
    silence_seconds: float = 300
    max_steps: int = 150
    context_tokens: int = 131_072
    turn_tokens: int = 8192
    max_seconds: float = 10_800
    # In the currency of the prices.
    max_cost: float | None = None
    # For each million tokens. Without `cached_price`, cached tokens cost `input_price`.
    input_price: float | None = None
    cached_price: float | None = None
    output_price: float | None = None
    # Gives the keys above other defaults.
    preset: str | None = None
    # The profiles to go on with, in order, when this endpoint fails.
    fallbacks: list[str] = field(default_factory=list)
    # How often a blocked candidate's findings go back to the agent.
    repair_rounds: int = 2

    def __post_init__(self) -> None:
        for name in _POSITIVE:
            if (value := getattr(self, name)) is not None and not value > 0:
                raise ValueError(f"`{name}` must be more than 0")
        for name in _NOT_NEGATIVE:
            if (value := getattr(self, name)) is not None and not value >= 0:
                raise ValueError(f"`{name}` must be 0 or more")
        if self.preset is not None and self.preset not in PRESETS:
            raise ValueError(f"`preset` must be one of {', '.join(PRESETS)}")
        if self.max_cost is not None and self.cost(0, 0, 0) is None:
            raise ValueError("`max_cost` needs `input_price` and `output_price`")
        if reserved := sorted({"model", "messages", "tools"} & self.request.keys()):
            raise ValueError(f"`request` cannot set `{reserved[0]}`")

    @property
    def key_variable(self) -> str:
        return USUAL_KEY_VARIABLE if self.api_key_env is None else self.api_key_env

    @property
    def origin(self) -> tuple[str | None, int] | None:
        """The host and port, to which a key belongs."""
        try:
            parts = urlsplit(self.base_url.strip())
            return parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
        except ValueError:
            return None

    def cost(self, input_tokens: int, cached_tokens: int, output_tokens: int) -> float | None:
        """The price of these tokens, or None if it is unknown. Input tokens include the cached ones."""
        if self.input_price is None or self.output_price is None:
            return None
        cached_price = self.input_price if self.cached_price is None else self.cached_price
        fresh = (input_tokens - cached_tokens) * self.input_price
        return (fresh + cached_tokens * cached_price + output_tokens * self.output_price) / 1e6
