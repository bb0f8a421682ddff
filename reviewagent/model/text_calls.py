"""Recover the reasoning and tool calls that a server without the right parser leaves as text."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from reviewagent.frozen import frozen
from reviewagent.model.reply import Reply, ToolCall, new_call_id, parse_arguments

# Qwen's XML form, whose outer tags may be missing, or the Hermes JSON form.
_CALL = re.compile(
    r"(?:<tool_call>\s*|^[ \t]*)<function=(?P<name>[\w.-]+)>"
    r"(?P<parameters>(?:\s*<parameter=\w+>(?>.*?</parameter>(?=\s*(?:<parameter=|</function>))))*)"
    r"\s*</function>(?:\s*</tool_call>)?"
    r"|<tool_call>\s*(?P<json>\{.*?\})\s*(?:</tool_call>|\Z)"
    # A call that is neither must not pass for the model's last word.
    r"|<tool_call>\s*(?:<function=(?P<broken>[\w.-]+)|\{\s*\"name\").*?(?:</tool_call>|\Z)",
    re.DOTALL | re.MULTILINE,
)
# The template adds exactly one newline at each end of a value.
_PARAMETER = re.compile(r"<parameter=(\w+)>\n?(.*?)\n?</parameter>(?=\s*(?:<parameter=|\Z))", re.DOTALL)
_SHOWN_CALL = re.compile(r'\{\s*"name":\s*"[^"]*",\s*"arguments":')
_CLOSING_BLOCK = re.compile(r"^```\w*\n(\{(?:(?!^```).)*\})\s*```\s*\Z", re.DOTALL | re.MULTILINE)
_MALFORMED = "the call is malformed, as with a missing closing tag or brace"
_END_OF_THOUGHT = re.compile(r"^</think>|</think>$", re.MULTILINE)


@frozen
class _Found:
    call: ToolCall
    start: int
    end: int


def separate_reasoning(reply: Reply) -> Reply:
    """Move leaked reasoning out of the content. Its opening tag is often part of the prompt."""
    content = reply.content
    if reply.reasoning or "</think>" not in content:
        return reply
    calls = [match.span() for match in _CALL.finditer(content) if match["name"] or match["json"]]
    opened = content.lstrip().startswith("<think>")
    for tag in re.finditer("</think>", content) if opened else _END_OF_THOUGHT.finditer(content):
        if not any(start < tag.start() < end for start, end in calls):
            thought = content[: tag.start()].strip().removeprefix("<think>").strip()
            reasoning = {"reasoning_content": thought} if thought else {}
            return replace(reply, content=content[tag.end() :].lstrip(), reasoning=reasoning)
    return reply


def recover_calls(reply: Reply, tools: Sequence[dict[str, Any]]) -> Reply:
    if reply.calls or reply.cut_off:
        return reply
    if _is_bare_call(reply.content, tools):
        return replace(reply, content="", calls=(_json_call(reply.content),))
    if reply.content.strip():
        found = list(_find_calls(reply.content, tools))
        content = _without(reply.content, found)
        return replace(reply, content=content, calls=tuple(item.call for item in found)) if found else reply
    # A call in the middle of the reasoning is a draft. Only those that close it were meant.
    thought = reply.reasoning_text
    closing: list[_Found] = []
    for item in reversed(list(_find_calls(thought, tools))):
        if thought[item.end : closing[0].start if closing else None].strip():
            break
        closing.insert(0, item)
    if not closing:
        return reply
    rest = _without(thought, closing)
    reasoning = {name: rest if value == thought else value for name, value in reply.reasoning.items()}
    return replace(reply, reasoning=reasoning, calls=tuple(item.call for item in closing))


def shows_a_call(text: str) -> bool:
    """A small model may explain the call that it would make, in a code block, in place of making it."""
    return bool(_SHOWN_CALL.search(text)) and not _CALL.search(text)


def with_closing_call(reply: Reply, tools: Sequence[dict[str, Any]]) -> Reply:
    """For a model that can only show its calls: one in a code block that ends the reply is meant."""
    block = None if reply.calls or reply.cut_off else _CLOSING_BLOCK.search(reply.content)
    if not block or not _is_bare_call(block[1], tools):
        return reply
    return replace(reply, content=reply.content[: block.start()].strip(), calls=(_json_call(block[1]),))


def _is_bare_call(text: str, tools: Sequence[dict[str, Any]]) -> bool:
    found = parse_arguments(text)[0] if text.lstrip().startswith("{") else {}
    is_tool = any(found.get("name") == tool["function"]["name"] for tool in tools)
    return is_tool and ("arguments" in found or "parameters" in found)


def _find_calls(text: str, tools: Sequence[dict[str, Any]]) -> Iterator[_Found]:
    fences = position = 0
    for match in _CALL.finditer(text):
        before, position = text[position : match.start()], match.end()
        fences += before.count("```")
        if fences % 2 or before.endswith("`"):
            continue  # quoted, not meant
        if match["name"]:
            call = _xml_call(match, tools)
        elif match["json"]:
            call = _json_call(match["json"])
        else:
            call = ToolCall(new_call_id(), match["broken"] or "unnamed", {}, _MALFORMED)
        yield _Found(call, *match.span())


def _xml_call(match: re.Match[str], tools: Sequence[dict[str, Any]]) -> ToolCall:
    schemas = {tool["function"]["name"]: tool["function"]["parameters"]["properties"] for tool in tools}
    arguments: dict[str, Any] = dict(_PARAMETER.findall(match["parameters"]))
    for name, schema in schemas.get(match["name"], {}).items():
        if name in arguments and schema["type"] != "string":
            with contextlib.suppress(ValueError):  # the tool then tells the model what is wrong
                arguments[name] = json.loads(arguments[name].lower(), parse_constant=str)
    return ToolCall(new_call_id(), match["name"], arguments)


def _json_call(text: str) -> ToolCall:
    call, defect = parse_arguments(text)
    if defect:
        return ToolCall(new_call_id(), "unnamed", {}, defect)
    arguments, defect = parse_arguments(call.get("arguments", call.get("parameters", {})))
    return ToolCall(new_call_id(), str(call.get("name") or "unnamed"), arguments, defect)


def _without(text: str, found: Sequence[_Found]) -> str:
    for item in reversed(found):
        text = text[: item.start] + text[item.end :]
    return text.strip()
