"""The client against the ways in which real servers differ and fail."""

from __future__ import annotations

import json
import socket
from collections.abc import Iterator
from typing import Any

import pytest
from agent.harness import Agent, calls_made
from support.scripted_model import (
    Reply,
    Request,
    ScriptedModel,
    call,
    chunk,
    error,
    hang,
    raw,
    say,
    stream,
    together,
)

from reviewagent.events import ModelText, Notice
from reviewagent.settings.model import ModelProfile

DONE = say("Done.")
LOOK = call("Glob", pattern="*")
A, B = '{"file_path": "a"}', '{"file_path": "b"}'
READ_BOTH = [("Read", {"file_path": "a"}), ("Read", {"file_path": "b"})]
KEY = "sk-test-0123456789"


@pytest.fixture
def dead_url() -> Iterator[str]:
    with socket.socket() as reserved:  # bound and not listening, so nobody else can have the port
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"


def piece(arguments: object, name: str | None = None, **fields: object) -> dict[str, Any]:
    return chunk(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


def xml_read(path: str) -> str:
    parameter = f"<parameter=file_path>\n{path}\n</parameter>"
    return f"<tool_call>\n<function=Read>\n{parameter}\n</function>\n</tool_call>"


QUIRKS = {
    "interleaved": [
        piece(A[:5], "Read", index=0, id="x"),
        piece(B[:5], "Read", index=1, id="y"),
        piece(A[5:], index=0),
        piece(B[5:], index=1),
    ],
    "no-index": [piece(A[:5], "Read", id="x"), piece(A[5:]), piece(B, "Read", id="y")],
    "always-index-0": [piece(A, "Read", index=0, id="x"), piece(B, "Read", index=0, id="y")],
    "no-id": [piece(A, "Read", index=0), piece(B, "Read", index=1)],
    "no-id-no-index": [piece(A, "Read"), piece("", "Read"), piece(B)],
    "same-id": [piece(A, "Read", index=0, id="x"), piece(B, "Read", index=1, id="x")],
    "name-repeated": [piece(A[:5], "Read", id="x"), piece(A[5:], "Read", id="x"), piece(B, "Read", id="y")],
    "object-arguments": [piece(json.loads(A), "Read", index=0), piece(json.loads(B), "Read", index=1)],
    "encoded-twice": [piece(json.dumps(A), "Read", index=0), piece(B, "Read", index=1)],
}


@pytest.mark.parametrize("pieces", QUIRKS.values(), ids=QUIRKS)
def test_streamed_calls(agent: Agent, pieces: list[dict[str, Any]]) -> None:
    trajectory = agent.run([stream(*pieces, chunk("stop")), DONE])
    assert (trajectory.stop_reason, calls_made(trajectory)) == ("finished", READ_BOTH)
    assert len({one["id"] for one in trajectory.messages[2]["tool_calls"]}) == 2


@pytest.mark.parametrize("name", ["reasoning_content", "reasoning"])
def test_reasoning_goes_back_under_its_own_name(agent: Agent, name: str) -> None:
    thought = "A thought long enough to arrive in pieces."
    agent.run([together(LOOK, reasoning=thought, reasoning_field=name), DONE])
    sent = agent.model.requests[1]["messages"][2]
    assert {key: value for key, value in sent.items() if "reasoning" in key} == {name: thought}


def test_opaque_fields_go_back_unchanged(agent: Agent) -> None:
    details, signature = (
        [{"type": "reasoning.encrypted", "data": "abc"}],
        {"google": {"thought_signature": "s"}},
    )
    agent.run(
        [
            stream(
                chunk(reasoning_details=details), piece(A, "Read", extra_content=signature), chunk("stop")
            ),
            DONE,
        ]
    )
    sent = agent.model.requests[1]["messages"][2]
    assert (sent["reasoning_details"], sent["tool_calls"][0]["extra_content"]) == (details, signature)


TEXT_CALLS = {
    "xml": say(f"Let me look.\n{xml_read('a')}\n{xml_read('b')}"),
    "no-opener": say(f"{xml_read('a').removeprefix('<tool_call>')}\n{xml_read('b')}"),
    "hermes": say(
        "\n".join(f'<tool_call>\n{{"name": "Read", "arguments": {x}}}\n</tool_call>' for x in (A, B))
    ),
    "in-reasoning": say("", reasoning=f"Maybe\n{xml_read('draft')}\nNo.\n{xml_read('a')}\n{xml_read('b')}\n"),
}


@pytest.mark.parametrize("reply", TEXT_CALLS.values(), ids=TEXT_CALLS)
def test_calls_left_as_text_are_recovered_with_one_warning(agent: Agent, reply: Reply) -> None:
    trajectory = agent.run([reply, reply, DONE])
    assert calls_made(trajectory) == READ_BOTH * 2
    assert "<" not in trajectory.messages[2]["content"]
    assert ["tool-call parser" in warning for warning in agent.warnings] == [True]


def test_values_left_as_text_keep_their_whitespace_and_get_their_types(agent: Agent) -> None:
    values = {"file_path": "1", "old_string": "\n  </parameter> x\n", "new_string": "```\n</think>\n"}
    written = values | {"replace_all": "True"}
    parameters = "".join(f"<parameter={name}>\n{value}\n</parameter>\n" for name, value in written.items())
    trajectory = agent.run(
        [say(f"<tool_call>\n<function=Edit>\n{parameters}</function>\n</tool_call>"), DONE]
    )
    assert calls_made(trajectory) == [("Edit", {**values, "replace_all": True})]


@pytest.mark.parametrize(
    "reply",
    [
        say(f"A call looks like this:\n```\n{xml_read('a')}\n```"),
        say("No need.", reasoning=xml_read("a")),
        say(f"{xml_read('a')}\n</think>\n\nNo need."),
        say(xml_read("a"), finish_reason="length"),
    ],
)
def test_quoted_drafted_and_cut_off_text_is_not_run(agent: Agent, reply: Reply) -> None:
    trajectory = agent.run([reply])
    assert (trajectory.steps, trajectory.error, calls_made(trajectory)) == (1, None, [])


def test_leaked_reasoning_is_kept_out_of_the_answer(agent: Agent) -> None:
    trajectory = agent.run([say("Easy.\n</think>\n\nDone.")])
    assert trajectory.messages[-1] == {"role": "assistant", "content": "Done.", "reasoning_content": "Easy."}
    assert ["reasoning parser" in warning for warning in agent.warnings] == [True]


def test_refused_fields_are_left_out_from_then_on(agent: Agent) -> None:
    def strict(request: Request) -> Reply:
        if "top_k" in request:
            return error(400, "Unrecognized request argument supplied: top_k")
        if "max_tokens" in request:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if request["max_completion_tokens"] > 4096:
            return error(
                400, "max_tokens is too large: 8192. This model supports at most 4096 completion tokens."
            )
        if any("reasoning_content" in message for message in request["messages"]):
            return error(400, "'messages.2' : property 'reasoning_content' is unsupported")
        return DONE if len(request["messages"]) > 4 else together(LOOK, reasoning="Hm.")

    trajectory = agent.run(strict, request={"top_k": 20, "top_p": 0.95})
    assert (trajectory.stop_reason, trajectory.steps, len(agent.model.requests)) == ("finished", 3, 7)
    assert agent.model.requests[-1]["top_p"] == 0.95
    assert trajectory.messages[2]["reasoning_content"] == "Hm."
    assert len(agent.warnings) == 4


WRITE = piece('{"file_path": "a", "content": "x"}', "Write", index=0, id="x")
PASSING_FAILURES = {
    "500": error(500),
    "429": error(429, headers={"Retry-After": "0"}),
    "503-with-date": error(503, headers={"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}),
    "dropped": stream(WRITE, then="drop"),
    "no-finish-reason": stream(WRITE, chunk()),
    "error-event": stream(WRITE, {"error": {"message": "out of memory", "code": 502}}),
    "finish-reason-error": stream(WRITE, chunk("error")),
    "bad-json": raw("data: {oops\n\n"),
    "wrong-shape": raw('data: {"choices": [7]}\n\n'),
    "error-after-200": raw('{"error": {"message": "busy"}}', 200, "application/json"),
}


@pytest.mark.parametrize("failure", PASSING_FAILURES.values(), ids=PASSING_FAILURES)
def test_a_failure_that_may_pass_is_retried_and_its_calls_are_not_run(agent: Agent, failure: Reply) -> None:
    trajectory = agent.run([failure, DONE])
    assert (trajectory.stop_reason, trajectory.steps, calls_made(trajectory)) == ("finished", 1, [])
    assert agent.model.requests[0] == agent.model.requests[1]


@pytest.mark.parametrize(
    ("failure", "attempts", "words"),
    [
        (error(500, "boom\x1b[2J"), 4, "error 500: boom\\x1b[2J. Look at the server's log"),
        (error(401, "no"), 1, "Set REVIEWAGENT_API_KEY to a key"),
        (error(404, "Not Found"), 1, "it usually ends in /v1"),
        (error(429, "You exceeded your current quota"), 1, "Add credit"),
        (error(429, headers={"Retry-After": "300"}), 1, "Try again in 300 seconds"),
        (error(400, '"auto" tool_choice requires --enable-auto-tool-choice'), 1, "with a tool-call parser"),
        (raw("<html>Welcome</html>", 200, "text/html"), 1, "not a chat completion: <html>Welcome</html>"),
        (raw("Bad Gateway " * 5000, 502, "text/html"), 4, "Gateway [...]. Look"),
    ],
)
def test_a_lasting_failure_names_its_cause(agent: Agent, failure: Reply, attempts: int, words: str) -> None:
    trajectory = agent.run(lambda request: failure)
    assert (trajectory.stop_reason, len(agent.model.requests)) == ("endpoint_error", attempts)
    assert words in trajectory.describe_stop()
    assert len(trajectory.describe_stop()) < 500


def test_a_stall_is_retried_once(agent: Agent) -> None:
    trajectory = agent.run([hang(), stream(chunk(content="Hel"), then="hang")], silence_seconds=0.4)
    assert "sent nothing for 0.4 seconds" in trajectory.describe_stop()
    assert ModelText(1, "Hel") in agent.events


def test_a_dead_endpoint_fails_at_once(agent: Agent, dead_url: str) -> None:
    assert agent.run_at(dead_url).error == (
        f"The model endpoint {dead_url} could not be reached: connection refused. "
        "Start the server, or correct the base URL (REVIEWAGENT_BASE_URL or `base_url`)."
    )
    assert agent.events == []


@pytest.mark.parametrize(
    "url", ["", "localhost:8080/v1", "http://", "http://[::1/v1", "http://localhost:x/v1"]
)
def test_a_malformed_address(agent: Agent, url: str) -> None:
    assert "is not a valid http or https URL" in agent.run_at(url).describe_stop()


def test_failing_over_keeps_the_conversation_and_records_who_answered(agent: Agent, dead_url: str) -> None:
    with ScriptedModel([LOOK, DONE]) as spare:
        fallbacks = [ModelProfile(dead_url, "dead"), ModelProfile(spare.url, "spare")]
        trajectory = agent.run([LOOK, error(503)], fallbacks=fallbacks, retries=0)
    assert (trajectory.stop_reason, trajectory.model, trajectory.endpoint) == ("finished", "spare", spare.url)
    assert spare.requests[0]["messages"] == agent.model.requests[1]["messages"]
    assert (len(agent.model.requests), len(agent.warnings)) == (2, 2)


def test_openai_and_proxy_variables_are_ignored(agent: Agent, monkeypatch: pytest.MonkeyPatch) -> None:
    with ScriptedModel([]) as other:
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", "ambient")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient\nAuthorization: Bearer ambient")
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url)
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("NO_PROXY", "")
        assert agent.run([DONE]).stop_reason == "finished"
    assert other.requests == []
    assert "ambient" not in str(agent.model.headers[0])
    assert "Authorization" not in agent.model.headers[0]


def test_a_redirect_is_not_followed(agent: Agent) -> None:
    with ScriptedModel([DONE]) as other:
        trajectory = agent.run([raw("", 307, headers={"Location": f"{other.url}/chat/completions"})])
    assert other.requests == []
    assert f"redirects elsewhere: {other.url}" in trajectory.describe_stop()


def test_the_key_is_sent_and_never_shown(agent: Agent, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("MY_KEY", f"{KEY}\n")
    trajectory = agent.run([error(500, f"echo {KEY}"), error(401, f"Bad key: {KEY}")], api_key_env="MY_KEY")
    assert agent.model.headers[0].get_all("Authorization") == [f"Bearer {KEY}"]
    assert "Bad key: [hidden]. Set MY_KEY" in trajectory.describe_stop()
    assert any(isinstance(event, Notice) for event in agent.events)

    monkeypatch.setenv("MY_KEY", f"{KEY}\nmore")
    assert "Set MY_KEY to the key alone" in agent.run([], api_key_env="MY_KEY").describe_stop()
    assert KEY not in repr((agent.saved, agent.events))


def test_credentials_in_the_address_are_sent_and_never_shown(agent: Agent) -> None:
    with ScriptedModel([error(401, "not hunter2, YWxpY2U6aHVudGVyMg== or t0ken")]) as model:
        trajectory = agent.run_at(model.url.replace("//", "//alice:hunter2@") + "/?key=t0ken")
    assert model.headers[0]["Authorization"] == "Basic YWxpY2U6aHVudGVyMg=="
    assert model.paths == ["/v1/chat/completions?key=t0ken"]
    assert trajectory.endpoint == model.url
    assert f"{model.url} answered with error 401: not [hidden], [hidden] or [hidden]." in str(
        trajectory.error
    )


@pytest.mark.parametrize(
    "text",
    [
        "<tool_call>\n<function=Read>\n<parameter=file_path>\na\n</function>\n</tool_call>",
        "<tool_call>\n<function=Read>\n<parameter=file_path>\na\n</parameter>",
        '<tool_call>\n{"name": "Read", "arguments": {"file_path": "a"\n</tool_call>',
    ],
)
def test_a_malformed_call_left_as_text_is_asked_for_again(agent: Agent, text: str) -> None:
    trajectory = agent.run([say(text), say("Done.")])
    assert trajectory.final_message == "Done."
    assert trajectory.messages[3]["content"].startswith("ValueError: the call is malformed")
