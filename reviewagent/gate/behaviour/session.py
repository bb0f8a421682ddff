"""Processes in the sandbox, one on each tree, that make calls as they are told."""

from __future__ import annotations

import contextlib
import json
import math
import os
import queue
import secrets
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from reviewagent.errors import UnavailableError
from reviewagent.events import Monitor
from reviewagent.frozen import frozen
from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.outcomes import Outcome, read_outcome, with_variables
from reviewagent.gate.behaviour.values import Call
from reviewagent.git.objects import Tree
from reviewagent.project.workspace import Workspace
from reviewagent.runners.python.runner import probe_job
from reviewagent.runners.results import last_error, output_of

Record = dict[str, Any]
_SILENT_SECONDS, _SECONDS_TO_END, _LONGEST_RECORD = 150, 0.3, 2**25
# The probe interrupts a test well before these, but the test may catch that and go on.
_SECONDS_BY_ORDER = {"visit": 28, "leave": 10, "warm": 68}
# For one call: units of work, and seconds of processor time for work that cannot be counted.
USUAL_LIMIT, _USUAL_SECONDS = 25_000, 0.25
# What a call gets before it counts as hung, where the other tree needs a small part of it.
_HANG_LIMIT, _MOST_SECONDS = 10_000_000, 2.0


@frozen
class Side:
    workspace: Workspace
    tree: Tree
    # What the probe is told of this tree.
    request: Record
    # Whether the trees should take turns, so as to leave a core to the tests.
    takes_turns: Callable[[], bool]
    # The request's `files` for a wider search. They are slow to choose and to collect.
    more_files: Callable[[], dict[str, float]]
    # Set once a pair of processes has started.
    under_way: threading.Event

    def widened(self, files: dict[str, float]) -> Side:
        return replace(self, request={**self.request, "files": files, "is_wider": True})


@frozen
class Site:
    """A call in a test. While the test stands still there, its objects and set-up can be used."""

    test: str
    # The function's file, name and first line in the result.
    code: tuple[str, str, int]
    number: int


class Session:
    def __init__(self, side: Side, monitor: Monitor, *, with_tests: bool, hash_seed: int) -> None:
        self._word, self._pending = secrets.token_hex(8).encode(), bytearray()
        self._records: queue.SimpleQueue[Record | None] = queue.SimpleQueue()
        self._monitor, self._line = monitor.child(silent=True), -1
        self._patience, self._deadline = _SILENT_SECONDS, math.inf
        self.is_alive, self.failure, self.has_spoken = True, "", threading.Event()
        request: Record = {
            "word": self._word.decode(),
            "behaviour": side.request,
            "skip": [],
            "only": None,
            "trace": [],
        }
        request |= {} if with_tests else {"command": ["module", "reviewagent_probe.behaviour.start"]}
        job = probe_job(side.workspace.environment, side.tree, request, timeout=3600)
        job = replace(
            job,
            env={**job.env, "PYTHONHASHSEED": str(hash_seed)},
            on_stdin=self._take_line,
            on_stdout=self._feed,
            is_stalled=lambda: time.monotonic() > self._deadline,
        )

        def run() -> None:
            try:
                done = side.workspace.run(job, self._monitor)
                self.failure = done.exceeded or last_error(output_of(done))
            except Exception as error:
                self.failure = str(error)
            finally:
                self._records.put(None)
                self.has_spoken.set()

        self._thread = threading.Thread(target=run)
        self._thread.start()

    def _take_line(self, descriptor: int) -> None:
        self._line = descriptor

    def _feed(self, chunk: bytes) -> None:
        self._pending += chunk
        if b"\n" in chunk or len(self._pending) > _LONGEST_RECORD:
            *lines, rest = self._pending.split(b"\n")
            self._pending = rest[: _LONGEST_RECORD // 2]
            for line in lines:
                with contextlib.suppress(ValueError):
                    self._records.put(record := json.loads(line.partition(self._word)[2]))
                    if record["kind"] == "answer":
                        self.has_spoken.set()

    def send(self, order: Record) -> None:
        self._patience = _SECONDS_BY_ORDER.get(order["do"], _SILENT_SECONDS)
        data = memoryview(json.dumps(order).encode() + b"\n")
        with contextlib.suppress(OSError):  # it has ended, as the next answer will show
            while data and self.is_alive:
                data = data[os.write(self._line, data) :]

    def records(self) -> Iterator[Record]:
        """Up to and with the next answer."""
        while self.is_alive:
            self._deadline = time.monotonic() + self._patience
            record = self._records.get()
            self._deadline = math.inf
            self._monitor.raise_if_cancelled()
            if record is None:
                self.is_alive = False
                return
            yield record
            if record["kind"] == "answer":
                return

    def answer(self) -> Record:
        """Empty once the process has ended."""
        return next((record for record in self.records() if record["kind"] == "answer"), {})

    def ask(self, order: Record) -> Record:
        self.send(order)
        return self.answer()

    def stop(self) -> None:
        """A process that is waiting for an order ends when its input does."""
        if self._line >= 0:
            os.close(self._line)
        self._line, self.is_alive = -1, False

    def close(self) -> None:
        self.stop()
        self._thread.join(_SECONDS_TO_END)
        self._monitor.cancel()
        self._thread.join()
        self.stop()


class Pair:
    """The two processes get the same orders at the same time, so that their states stay alike."""

    def __init__(
        self,
        sides: tuple[Side, Side],
        changes: Changes,
        monitor: Monitor,
        *,
        with_tests: bool,
        hash_seed: int = 0,
    ) -> None:
        self._changes, self._imported = changes, set[str]()
        self._takes_turns = sides[0].takes_turns
        self.old = Session(sides[0], monitor, with_tests=with_tests, hash_seed=hash_seed)
        if self._takes_turns():
            self.old.has_spoken.wait(_SILENT_SECONDS)
        self.new = Session(sides[1], monitor, with_tests=with_tests, hash_seed=hash_seed)
        self._both = [self.old, self.new]
        # The modules that cannot be imported, on either tree.
        self.import_errors: set[str] = set()
        # Each with whether it is in the new code.
        self.changed_points: set[tuple[bool, int]] = set()
        self._has_tests = with_tests
        # Counted work, and the processor time that the busier process has used.
        self.spent = self.seconds = 0.0

    def __enter__(self) -> Pair:
        return self

    def __exit__(self, *_exception: object) -> None:
        for session in self._both:
            session.stop()
        for session in self._both:
            session.close()

    def start(self) -> None:
        """A test runner may fail to start here and not in the tests, which have their services. Python may not."""
        for session in self._both:
            self._note_points(answer := session.answer(), session is self.new)
            if not answer and not self._has_tests:
                raise UnavailableError(
                    "behaviour-failed", f"The project's Python did not start: {session.failure}"
                )

    def _note_points(self, answer: Record, is_new: bool) -> None:
        self.changed_points |= {(is_new, point) for point in answer.get("changed", ())}

    @property
    def is_alive(self) -> bool:
        return self.old.is_alive and self.new.is_alive

    @property
    def failure(self) -> str:
        """Empty while both are alive."""
        return next((session.failure for session in (self.new, self.old) if not session.is_alive), "")

    def _ask(self, order: Record) -> list[Record]:
        if self._takes_turns():
            return [session.ask(order) for session in self._both]
        for session in self._both:
            session.send(order)
        return [session.answer() for session in self._both]

    def _import(self, wanted: Collection[str]) -> None:
        if modules := sorted(set(wanted) - self._imported):
            self._imported.update(modules)
            for is_new, answer in enumerate(self._ask({"do": "import", "modules": modules})):
                self.import_errors.update(answer.get("failed", ()))
                self._note_points(answer, bool(is_new))

    def warm(self, tests: Sequence[str]) -> None:
        """Run tests that fill caches, so that no fork has to."""
        if self.is_alive and self._has_tests and tests:
            for is_new, answer in enumerate(self._ask({"do": "warm", "tests": tests})):
                self._note_points(answer, bool(is_new))

    def constants(self, modules: list[str], names: list[str]) -> dict[str, tuple[list[Any], list[Any]]]:
        """The text and numbers that each of these values holds, in the old code and in the new."""
        self._import(modules)
        old, new = (
            a.get("constants", {}) for a in self._ask({"do": "constants", "modules": modules, "names": names})
        )
        return {name: (old.get(name, []), new.get(name, [])) for name in names}

    def call(
        self,
        calls: Sequence[Call],
        budget: float,
        *,
        limit: float = USUAL_LIMIT,
        seconds: float = 0,
        apart: bool = False,
        turn: int = 0,
        guesses: Sequence[float | None] = (),
    ) -> list[tuple[Outcome, Outcome]]:
        """The old and new outcomes of as many as the budget allows.

        Each `turn` has other random numbers and another time. A call with a guess of its cost is not counted.
        """
        self._import({module for call in calls for module in call.modules})
        order = {
            "do": "call",
            "calls": [{**call.order, "guess": guess} for call, guess in zip_longest(calls, guesses)],
            "budget": budget,
            "limit": limit,
            "seconds": seconds or min(max(_USUAL_SECONDS, limit / 1e6), _MOST_SECONDS),
        }
        order |= {"apart": apart, "seed": turn, "now": int(time.time()) + 1 + 2 * turn}
        answers = self._ask(order)
        old, new = (answer.get("outcomes", []) for answer in answers)
        self.seconds = max(answer.get("seconds", 0) for answer in answers)
        self.spent += max(sum(record["cost"] for record in side) for side in (old, new))
        changes = self._changes
        found = (
            (read_outcome(a, changes, new=False), read_outcome(b, changes, new=True))
            for a, b in zip(old, new, strict=False)
        )
        return [
            with_variables(*both) if call.notes_arguments else both
            for call, both in zip(calls, found, strict=False)
        ]

    def call_to_end(self, call: Call, turn: int = 0) -> list[tuple[Outcome, Outcome]]:
        """In a fork of its own, and not counted, since counting would make slow code look hung."""
        return self.call([call], 1, limit=_HANG_LIMIT, apart=True, turn=turn, guesses=[0])

    @contextlib.contextmanager
    def at(self, site: Site | None) -> Iterator[bool]:
        """Yields whether both trees got there. With no site, calls are made outside any test."""
        if not site:
            yield self.is_alive
            return
        for session, code in zip(self._both, (self._changes.old_code(site.code), site.code), strict=True):
            session.send({"do": "visit", "test": site.test, "code": code, "number": site.number})
        answers = [session.answer() for session in self._both]
        self.spent += max(answer.get("cost", 0) for answer in answers) + 20_000
        yield all("cost" in answer for answer in answers)
        standing = [session for session, answer in zip(self._both, answers, strict=True) if "cost" in answer]
        for session in standing:
            session.send({"do": "leave"})
        for session in standing:
            session.answer()

    def passes_on_old(self, test: str) -> bool | None:
        """None if it had to wait too long, which one of our own calls may have caused."""
        answer = self.old.ask({"do": "visit", "test": test, "code": None, "number": 0})
        return None if answer.get("was_held_up") else bool(answer.get("passed"))
