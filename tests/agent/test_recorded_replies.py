"""Replay what llama.cpp b9222 and Ollama 0.24.0 really sent, byte for byte, serving SmolLM2-135M-Instruct."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import pytest
from agent.harness import Agent, calls_made
from support.scripted_model import raw

from reviewagent.agent.trajectory import Trajectory
from reviewagent.events import ToolStarted

RECORDS = [
    json.loads(line) for line in Path(__file__).with_name("recorded_replies.jsonl").read_bytes().splitlines()
]
MAIN, CALC = ("Read", {"file_path": "main.py"}), ("Read", {"file_path": "calc.py"})
# By position in the file.
CALLS = {
    17: ("Read", {"file_path": "a.py"}),
    25: MAIN,
    26: ("Read", {"file_path": "path/to/your/file.txt", "limit": 1000000}),
    30: MAIN,
    32: ("Bash", {"command": "<type=string>\n<description>\n</type>"}),
    35: ("Read", {"file_path": "main.py", "limit": 5}),
    48: MAIN,
    49: MAIN,
    50: CALC,
    51: CALC,
}
STOPS = {
    "finished": {6, 14, 22, 24, 40},
    "empty_reply": {11, 27, 28, 34},
    "context_full": {7, 8, 45},
    "endpoint_error": {21, 29, 33, 38, 43},
    "max_steps": set(CALLS),
}


def replay(agent: Agent, record: dict[str, Any], **options: Any) -> Trajectory:
    kind = "text/event-stream" if record["body"].startswith("data:") else "application/json"
    return agent.run(lambda request: raw(record["body"], record["status"], kind), **options)


@pytest.mark.parametrize("number", range(len(RECORDS)), ids=[f"{r['server']} {r['label']}" for r in RECORDS])
def test_recorded_reply(agent: Agent, number: int) -> None:
    trajectory = replay(agent, RECORDS[number], max_steps=2)
    expected = next((reason for reason, numbers in STOPS.items() if number in numbers), "turn_cut_off")
    assert trajectory.stop_reason == expected
    if number in CALLS:
        assert calls_made(trajectory) == [CALLS[number]] * 2
    else:
        assert not any(isinstance(event, ToolStarted) for event in agent.events)


@pytest.mark.parametrize(
    ("number", "text", "usage"),
    [(2, "1.", (39, 38, 2)), (20, "To find", (18, 0, 2)), (24, "I'm so glad you're here", (11, 0, 8))],
)
def test_text_and_usage(agent: Agent, number: int, text: str, usage: tuple[int, int, int]) -> None:
    run = replay(agent, RECORDS[number])
    assert (run.final_message, (run.input_tokens, run.cached_tokens, run.output_tokens)) == (text, usage)


@pytest.mark.parametrize(
    ("number", "advice"), [(21, "has a model named `scripted`"), (29, "a model that supports tool calls")]
)
def test_advice(agent: Agent, number: int, advice: str) -> None:
    assert advice in replay(agent, RECORDS[number]).describe_stop()


@pytest.mark.parametrize("number", [28, 44])
def test_silent_truncation_is_noticed(agent: Agent, number: int) -> None:
    replay(agent, RECORDS[number], task=RECORDS[number]["request"]["messages"][0]["content"])
    assert ["OLLAMA_CONTEXT_LENGTH" in warning for warning in agent.warnings] == [True]
