"""How slow work reports its progress, and how it is stopped."""

from __future__ import annotations

import threading
from collections.abc import Callable

from reviewagent.errors import CancelledError
from reviewagent.finding import Check
from reviewagent.frozen import frozen


@frozen
class Notice:
    text: str
    warning: bool = False


@frozen
class Proposed:
    """A candidate is stored; its verification comes next."""

    candidate_id: str


@frozen
class CheckStarted:
    name: str


@frozen
class CheckFinished:
    check: Check


@frozen
class SuiteProgress:
    run: str
    done: int
    total: int


@frozen
class FailureSeen:
    """A test that passed before has just failed. It is not yet confirmed."""

    test: str
    message: str


@frozen
class ModelText:
    """The next piece of the model's reply, as it arrives."""

    step: int
    text: str
    reasoning: bool = False


@frozen
class ToolStarted:
    step: int
    name: str
    summary: str


@frozen
class ToolFinished:
    step: int
    name: str
    result: str


@frozen
class Spent:
    """The totals so far, repair rounds included. `cost` is None when the price is unknown."""

    step: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost: float | None


@frozen
class AttemptEnded:
    outcome: str


@frozen
class InAttempt:
    """An event of one of several attempts that run side by side."""

    number: int
    event: Event


Event = (
    Notice
    | Proposed
    | CheckStarted
    | CheckFinished
    | SuiteProgress
    | FailureSeen
    | ModelText
    | ToolStarted
    | ToolFinished
    | Spent
    | AttemptEnded
    | InAttempt
)


class Monitor:
    """A front end's handle on one piece of work. Events may arrive on any thread."""

    def __init__(
        self, listener: Callable[[Event], None] | None = None, parent: Monitor | None = None
    ) -> None:
        self._listener = listener
        self._parent = parent
        self._stop = threading.Event()

    def emit(self, event: Event) -> None:
        if self._listener:
            self._listener(event)

    def cancel(self) -> None:
        self._stop.set()

    @property
    def cancelled(self) -> bool:
        return self._stop.is_set() or (self._parent is not None and self._parent.cancelled)

    def raise_if_cancelled(self) -> None:
        if self.cancelled:
            raise CancelledError

    def child(self, *, silent: bool = False) -> Monitor:
        """A monitor that stops with this one, and can also be stopped alone."""
        return Monitor(None if silent else self._listener, self)
