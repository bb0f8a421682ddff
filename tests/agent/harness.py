"""Run the real loop against a scripted model, and keep what it emitted and saved."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from support.scripted_model import Reply, Request, ScriptedModel, Step, Turn, say, together, tool_results

from reviewagent.agent.loop import run_agent
from reviewagent.agent.trajectory import Trajectory
from reviewagent.agent.workbench import Workbench
from reviewagent.events import Event, Monitor, Notice
from reviewagent.settings.model import ModelProfile


class Agent:
    def __init__(self, folder: Path, open_workbench: Callable[[Monitor], Workbench]) -> None:
        self.folder = folder
        self.events: list[Event] = []
        self.saved: list[Trajectory] = []
        self.on_event: Callable[[Event], None] = lambda event: None
        self.monitor = Monitor(self._record)
        self.workbench = open_workbench(self.monitor)

    def run(self, script: Sequence[Step] | Callable[[Request], Reply], **options: Any) -> Trajectory:
        with ScriptedModel(script) as self.model:
            return self.run_at(self.model.url, **options)

    def run_at(
        self,
        url: str,
        *,
        task: str = "Fix it.",
        fallbacks: Sequence[ModelProfile] = (),
        guidance: str = "",
        earlier: Trajectory | None = None,
        **settings: Any,
    ) -> Trajectory:
        return run_agent(
            task,
            self.workbench,
            ModelProfile(url, "scripted", **settings),
            self.monitor,
            save=self._save,
            fallbacks=fallbacks,
            guidance=guidance,
            earlier=earlier,
        )

    def results(self, *calls: Turn) -> list[str]:
        """What the model is sent back for these calls."""
        assert self.run([together(*calls), say("Done.")]).stop_reason == "finished"
        return tool_results(self.model.requests[-1])

    def create(self, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content)

    def content(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    @property
    def warnings(self) -> list[str]:
        return [event.text for event in self.events if isinstance(event, Notice) and event.warning]

    def _record(self, event: Event) -> None:
        self.events.append(event)
        self.on_event(event)

    def _save(self, trajectory: Trajectory) -> None:
        self.saved.append(Trajectory.from_json(json.loads(json.dumps(trajectory.to_json()))))


def calls_made(trajectory: Trajectory) -> list[tuple[str, dict[str, Any]]]:
    functions = [
        call["function"] for message in trajectory.messages for call in message.get("tool_calls", ())
    ]
    return [(function["name"], json.loads(function["arguments"])) for function in functions]
