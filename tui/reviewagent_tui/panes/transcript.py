"""What the agent thought, said and did, as it happens or from its stored trajectory."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from reviewagent.text import plural
from reviewagent_tui.jobs import Job, Step
from reviewagent_tui.page import Paragraph, prose, say
from reviewagent_tui.panes.summary import spending

if TYPE_CHECKING:
    from reviewagent.agent.trajectory import Trajectory


def live_page(run: Job) -> Iterator[Paragraph]:
    yield from _steps_page(run.steps)
    if run.failure:
        yield from [Paragraph()] * bool(run.steps)
        yield from prose(run.failure, "bad")
    elif not run.steps:
        yield from prose(f"{run.activity.capitalize()}…", "quiet")


def stored_page(trajectory: Trajectory | None) -> Iterator[Paragraph]:
    if not trajectory:
        yield from prose("No agent worked on this candidate.", "quiet")
        return
    spent = spending(
        trajectory.input_tokens, trajectory.cached_tokens, trajectory.output_tokens, trajectory.cost
    )
    yield say((trajectory.model, "strong"), (f"  {spent}, {trajectory.seconds:.0f}s", "quiet"))
    yield Paragraph()
    yield from _steps_page(_steps(trajectory))
    yield Paragraph()
    yield from prose(trajectory.describe_stop(), "quiet")


def _steps_page(steps: Sequence[Step]) -> Iterator[Paragraph]:
    for index, step in enumerate(steps):
        number, fold = (f"{step.number} ", "quiet"), str(index)
        first = step.text.strip().partition("\n")[0][:200]
        if step.kind == "reasoning":
            head = (f"Reasoning, {plural(len(step.text.split()), 'word')}", "comment")
            yield Paragraph((number, head), fold=fold, body=step.text)
        elif step.kind == "tool":
            spans = (number, (step.tool, "key"), (f" {first}", ""), (" …" * (step.result is None), "quiet"))
            rest = "" if first == step.text else f"{step.text}\n\n"
            yield Paragraph(spans, fold=fold, body=rest + (step.result or ""))
        elif step.kind == "prompt":
            yield Paragraph((("Asked: ", "strong"), (first, "")), fold=fold, body=step.text)
        else:
            yield from prose(step.text.strip(), "warn" if step.kind == "notice" else "", 2)


def _steps(trajectory: Trajectory) -> list[Step]:
    steps: list[Step] = []
    calls: dict[str, Step] = {}
    number = 0
    for message in trajectory.messages:
        content = str(message.get("content") or "")
        if message["role"] == "user":
            steps.append(Step("prompt", number, content))
        elif message["role"] == "tool" and message["tool_call_id"] in calls:
            calls[message["tool_call_id"]].result = content
        elif message["role"] == "assistant":
            number += 1
            if reasoning := message.get("reasoning_content") or message.get("reasoning"):
                steps.append(Step("reasoning", number, str(reasoning)))
            steps.append(Step("reply", number, content))
            for call in message.get("tool_calls", ()):
                function = call["function"]
                calls[call["id"]] = Step("tool", number, _arguments(function["arguments"]), function["name"])
                steps.append(calls[call["id"]])
    return steps


def _arguments(text: str) -> str:
    """The argument that says most, then the others."""
    try:
        arguments = dict(json.loads(text))
    except (ValueError, TypeError):
        return text
    main = next(
        (arguments.pop(name) for name in ("command", "file_path", "pattern") if name in arguments), ""
    )
    return "\n".join([str(main), *(f"{name}: {value}" for name, value in arguments.items())])
