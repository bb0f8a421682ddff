"""Long conversations and small contexts."""

from __future__ import annotations

import json
from itertools import pairwise

import pytest
from agent.harness import Agent
from support.scripted_model import Reply, Request, call, error, raw, say, tool_results

from reviewagent.agent.context import DROPPED


def tokens(request: Request) -> int:
    return len(json.dumps(request)) // 4


def test_old_output_is_dropped_in_large_steps_and_stays_in_the_record(agent: Agent) -> None:
    agent.create({f"f{number}": b"x" * 4000 for number in range(24)})
    script = [*(call("Read", file_path=f"f{number}") for number in range(24)), say("Done.")]
    trajectory = agent.run(script, context_tokens=16_000, turn_tokens=1000)
    requests = agent.model.requests

    assert trajectory.stop_reason == "finished"
    assert max(tokens(request) + request["max_tokens"] for request in requests) <= 16_100
    rewritten = [old for old, new in pairwise(requests) if new["messages"][:-2] != old["messages"]]
    assert len(rewritten) == 2
    assert requests[-1]["messages"][:2] == requests[0]["messages"]
    assert tool_results(requests[-1])[0] == DROPPED
    assert all(len(tool_results(request)[-1]) > 4000 for request in requests[1:])
    assert DROPPED not in tool_results(trajectory.to_json())


def test_a_server_with_a_small_context_is_learned_once(agent: Agent) -> None:
    agent.create({"big": b"x" * 19_000})

    def sglang(request: Request) -> Reply:
        if tokens(request) + request["max_tokens"] > 4096 + 100:
            return error(
                400, "Requested token count exceeds the model's maximum context length of 4096 tokens."
            )
        return say("Done.") if tool_results(request) else call("Read", file_path="big")

    assert agent.run(sglang).stop_reason == "finished"
    assert len(agent.model.requests) == 3
    assert tool_results(agent.model.requests[-1])[0].endswith(" chars]")
    assert agent.warnings == ["The server's context holds only 4,096 tokens. Set `context_tokens` to match."]


@pytest.mark.parametrize(
    "body",
    [
        {
            "object": "error",
            "message": "Input length (9000 tokens) exceeds the maximum allowed length (8192 tokens).",
        },
        {"object": "error", "message": "max_completion_tokens is too large: 8192."},
        {
            "object": "error",
            "message": "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
        },
        {"error": {"message": "This model's maximum context length is 8192 tokens.", "param": "max_tokens"}},
        {"error": {"message": "The prompt is longer than the maximum model length of 8192."}},
        {"error": {"message": "the input length exceeds the context length"}},
        {"error": "Trying to keep the first 9000 tokens when context the overflows."},
        {"error": "The number of tokens to keep is greater than the context length."},
        {"error": {"message": "Too long.", "code": "context_length_exceeded"}},
        {"error": {"message": "Your input exceeds the context window of this model."}},
        {"error": {"message": "This endpoint's maximum context length is 8192 tokens."}},
    ],
)
def test_overflow_in_each_wording_drops_old_output(agent: Agent, body: dict[str, object]) -> None:
    agent.create({"old": b"x" * 15_000, "new": b"y"})
    overflow = raw(json.dumps(body), 400, "application/json")
    trajectory = agent.run(
        [call("Read", file_path="old"), call("Read", file_path="new"), overflow, say("ok")]
    )
    assert trajectory.stop_reason == "finished"
    assert tool_results(agent.model.requests[-1]) == [DROPPED, "new\n1. y"]


def test_a_task_that_cannot_fit_ends_the_run(agent: Agent) -> None:
    assert agent.run([], task="word " * 10_000, context_tokens=4096).stop_reason == "context_full"
    assert agent.model.requests == []
    assert agent.run(lambda request: error(400, "exceeds the context window")).stop_reason == "context_full"
    assert len(agent.model.requests) < 12
