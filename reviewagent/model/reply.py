"""One reply of the model, in the same shape whichever server sent it."""

from __future__ import annotations

import json
import re
import secrets
from dataclasses import field
from typing import Any

from reviewagent.frozen import frozen

# One message in the form of OpenAI's Chat Completions.
Message = dict[str, Any]

REASONING_TEXT_FIELDS = ("reasoning_content", "reasoning")
REASONING_FIELDS = (*REASONING_TEXT_FIELDS, "reasoning_details")
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_STRING_OR_WORD = re.compile(r'"(?:[^"\\]++|\\.)*+"?|\w+', re.DOTALL)


def new_call_id() -> str:
    return f"call_{secrets.token_hex(8)}"


@frozen
class Usage:
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    # What the provider says that it charged, in US dollars.
    stated_cost: float | None = None


@frozen
class ToolCall:
    id: str
    name: str
    # Empty when they could not be read, as servers refuse a history with broken arguments.
    arguments: dict[str, Any]
    # Why the arguments could not be read.
    defect: str | None = None
    # Fields that the server wants back, such as Gemini's thought signature.
    extra: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        function = {"name": self.name, "arguments": json.dumps(self.arguments, ensure_ascii=False)}
        return {**self.extra, "id": self.id, "type": "function", "function": function}


@frozen
class Reply:
    content: str
    calls: tuple[ToolCall, ...] = ()
    # Under the field names that it arrived with: some servers accept no other.
    reasoning: dict[str, Any] = field(default_factory=dict)
    cut_off: bool = False
    usage: Usage | None = None

    @property
    def empty(self) -> bool:
        return not self.calls and not self.content.strip()

    @property
    def reasoning_text(self) -> str:
        return next((self.reasoning[name] for name in REASONING_TEXT_FIELDS if name in self.reasoning), "")

    def to_message(self) -> Message:
        message = {"role": "assistant", "content": self.content, **self.reasoning}
        if self.calls:
            message["tool_calls"] = [call.to_json() for call in self.calls]
        return message


def parse_arguments(raw: object) -> tuple[dict[str, Any], str | None]:
    """Return a call's arguments, or none and the reason."""
    try:
        for _ in range(2):  # some models encode them twice
            if isinstance(raw, str):
                text = _STRING_OR_WORD.sub(lambda found: _PYTHON_WORDS.get(found[0], found[0]), raw)
                raw = json.loads(text.strip() or "{}", strict=False, parse_constant=str)
    except (ValueError, RecursionError) as error:
        return {}, f"the arguments are not valid JSON ({error})"
    return (raw, None) if isinstance(raw, dict) else ({}, "the arguments must be a JSON object")
