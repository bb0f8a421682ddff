"""The loop against a real server. SmolLM2-135M exercises the protocol; it cannot fix code."""

from __future__ import annotations

import pytest
from agent.harness import Agent, calls_made

pytestmark = pytest.mark.llama


def test_a_real_tool_call_runs_and_the_loop_ends(agent: Agent, llama_url: str) -> None:
    # The model is close to opening a code block instead, or to copying a name from the template's examples.
    # Rounding differs between processors, so the first is forbidden and the second allowed.
    names = ["cart.py", "setup.py", "notes.txt", "calc.py", "README.md", "server.py"]
    agent.create(dict.fromkeys(names, b"print('hello')\n"))
    no_code_block = {"logit_bias": [["```", False]]}
    trajectory = agent.run_at(
        llama_url, task="Read cart.py", temperature=0, request=no_code_block, turn_tokens=200, max_steps=4
    )

    assert trajectory.stop_reason == "finished", trajectory.messages[2:]
    tool, arguments = calls_made(trajectory)[0]
    assert tool == "Read"
    assert trajectory.messages[3]["content"] == f"{arguments['file_path']}\n1. print('hello')"
    assert trajectory.final_message
    assert 0 < trajectory.cached_tokens < trajectory.input_tokens
    assert agent.warnings == []  # so the server parsed the call, and it was not recovered from text


def test_a_task_beyond_the_real_context_is_recognised(agent: Agent, llama_url: str) -> None:
    assert agent.run_at(llama_url, task="word " * 2500).stop_reason == "context_full"
    assert agent.warnings == ["The server's context holds only 2,048 tokens. Set `context_tokens` to match."]
