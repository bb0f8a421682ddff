"""How to reach one model, and how far the agent may go with it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from reviewagent.settings.reading import Table


@dataclass(frozen=True)
class ModelProfile(Table):
    base_url: str = ""
    model: str = ""
    # The variable that holds the key, so that the key itself stands in no file.
    api_key_env: str = "REVIEWAGENT_API_KEY"
    system_prompt: str | None = None
    temperature: float | None = None
    # More fields for each request, such as top_k.
    request: dict[str, Any] = field(default_factory=dict)
    max_steps: int = 150
    context_tokens: int = 131_072
    turn_tokens: int = 8192
    max_seconds: float = 10_800
    # For each million tokens.
    input_price: float | None = None
    cached_price: float | None = None
    output_price: float | None = None
