"""What a check is given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import field
from functools import cached_property
from threading import Event
from typing import Any

from reviewagent.candidate import Candidate
from reviewagent.events import Monitor
from reviewagent.finding import Check
from reviewagent.frozen import frozen
from reviewagent.gate.setup import Setup
from reviewagent.gate.subject import Subject
from reviewagent.project.layout import affected
from reviewagent.runners.suite import Suite
from reviewagent.settings.model import ModelProfile
from reviewagent.store.cache import Cache


def suites_for(subject: Subject, setup: Setup) -> list[Suite]:
    paths = [*subject.paths, *filter(None, [subject.promised_test])]
    return [setup.suite(project) for project in affected(setup.projects, paths)]


@frozen
class ReviewerInput:
    task: str
    # The model and its fallbacks. Not looked up unless it has to be asked.
    profiles: Callable[[], Sequence[ModelProfile]]
    # Takes a run's id, its trajectory and the review so far.
    save: Callable[[str, dict[str, Any], dict[str, Any]], None]
    # The stored reviews of this change, and of those that it was made from; oldest first.
    own: Sequence[dict[str, Any]] = ()
    earlier: Sequence[dict[str, Any]] = ()
    # The costs so far of a command whose `max_cost` it shares.
    bill: list[float | None] | None = None


@frozen
class GateInput:
    subject: Subject
    setup: Setup
    cache: Cache
    monitor: Monitor
    # With its task and its earlier evidence. The hook and `eval` make no candidate.
    candidate: Candidate | None = None
    # Whether stored results, such as the baseline, are to be worked out again.
    fresh: bool = False
    # Given exactly when a model is to review the change.
    reviewer: ReviewerInput | None = None
    # Whether the person will wait for ten times the usual search.
    is_deep: bool = False
    # Of each check in this run.
    results: dict[str, Future[Check]] = field(default_factory=dict)
    # Set when the processes of `behaviour` have started, or it needs none.
    behaviour_under_way: Event = field(default_factory=Event)

    @cached_property
    def suites(self) -> list[Suite]:
        return suites_for(self.subject, self.setup)

    def result(self, name: str) -> Check | None:
        """Waits for another check. None if it is not part of this run, as in the hook."""
        return self.results[name].result() if name in self.results else None
