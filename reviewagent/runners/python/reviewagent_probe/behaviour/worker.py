"""Make calls in a forked process, so that whatever they do ends with it."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import gc
import json
import os
import re
import resource
import select
import signal
import sys
import threading
import time
from types import CodeType, FrameType
from typing import Any, Callable, NoReturn

from ..channel import request
from . import addresses, chance, handed_on, reads
from .callee import lookup
from .describe import MOST_FACTS, as_literal, describe, describe_result, is_partial, tidy
from .effects import Effects
from .endings import FILENAME, does_not_fit, failure, find, running_loop, settled
from .restore import Saved
from .sharing import shared
from .steps import Steps
from .tracing import Tracer
from .waiting import longest_timeout, stop_at_next_clock

_write, _exit, _encode, _process_time = os.write, os._exit, json.JSONEncoder().encode, time.process_time
_MORE_MEMORY, _LARGEST_FILE = 2**30, 2**24
# A call may take the worker's alarm for itself, and then wait. These leave room for a busy machine.
_LEAST_SILENT_SECONDS, _SILENT_SHARE = 4, 5
_OWN_DESCRIPTOR, _FORK_SECONDS = 211, 2
_CALL_COST, _FACT_COST, _FORK_COST = 300, 6, 8000
_TICKS, _MOST_IDLE_TICKS, _WAITING_COST = 8, 4, 60_000
# A call that is made apart has the time for a shorter wait, so it is in a loop if it still goes on.
_LONG_WAIT_SECONDS = 0.5


def outcomes(order: dict[str, Any], live: dict[str, Any]) -> list[dict[str, Any]]:
    """One for each of the order's calls, until its budget is spent."""
    calls, found, spent = order["calls"], [], 0.0  # type: Any, list[dict[str, Any]], float
    loop = running_loop()
    while len(found) < len(calls) and spent < order["budget"]:
        rest = calls[len(found) :][: 1 if order["apart"] else None]
        more, status = _in_a_fork(
            lambda line: Worker(order, live, line, loop).run(rest, order["budget"] - spent),  # noqa: B023
            _LEAST_SILENT_SECONDS + _SILENT_SHARE * order["seconds"],
        )
        if status is not None:
            is_slow = os.WIFSIGNALED(status) and os.WTERMSIG(status) in (signal.SIGPROF, signal.SIGKILL)
            more.append(
                {"kind": "unfinished" if is_slow else "exited", "cost": order["seconds"] * 1e6 * is_slow}
            )
        more[0].update(cost=more[0]["cost"] + _FORK_COST, is_first=True)
        found += more
        spent += sum(outcome["cost"] for outcome in more)
    return found


def _in_a_fork(work: Callable[[int], None], silent_seconds: float) -> tuple[list[dict[str, Any]], int | None]:
    """The records that `work` writes, and the process's status if it ended without saying so."""
    reading, writing = os.pipe()
    if not (child := _forked()):
        try:
            os.setpgid(0, 0)
            sys.call_tracing(work, (writing,))
        finally:
            _exit(1)
    os.close(writing)
    data = bytearray()
    while not data.endswith(b"\n.\n") and select.select([reading], [], [], silent_seconds)[0]:
        if not (chunk := os.read(reading, 2**16)):
            break
        data += chunk
    os.close(reading)
    is_whole = data.endswith(b"\n.\n")
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(OSError):
            kill(child, signal.SIGKILL)
    status = os.waitpid(child, 0)[1]
    return [
        json.loads(line) for line in data.split(b"\n")[:-1] if line[:1] == b"{"
    ], None if is_whole else status


def _forked() -> int:
    """A library may take its locks before a fork, while the test that stands still holds one. That wait is ended."""

    def ring(*_signal: object) -> NoReturn:
        raise TimeoutError

    if threading.current_thread() is not threading.main_thread():
        return os.fork()
    before = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, _FORK_SECONDS, _FORK_SECONDS)
    try:
        return os.fork()
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


@functools.lru_cache(maxsize=None)
def _compiled(expression: str) -> CodeType:
    return compile(expression, FILENAME, "eval")


def _after(value: Any, *steps: Callable[[Any], Any]) -> Any:
    for step in steps:
        step(value)
    return value


def _recast(kind: Any, value: Any) -> Any:
    """Classes of one family, such as tokens or nodes, mostly hold the same attributes."""
    if set(kind.__mro__[:-1]).isdisjoint(type(value).__mro__):
        raise TypeError
    made = kind.__new__(kind)
    vars(made).update(vars(value))
    return made


class Worker:
    def __init__(self, order: dict[str, Any], live: dict[str, Any], line: int, loop: Any) -> None:
        # Code that is given a small number for a file takes it for a descriptor, and closes that.
        self._order, self._line, self._live = order, fcntl.fcntl(line, fcntl.F_DUPFD, _OWN_DESCRIPTOR), live
        os.close(line)
        self._loop = loop
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nothing, descriptor)
        gc.disable()  # or finalisers would run at moments that differ
        if order["seed"]:
            addresses.shift(order["seed"])  # a result that shows one is then seen to vary
        _set_limits()
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.signal(signal.SIGALRM, self._end_if_idle)
        self._effects = Effects(order["now"], lambda what: self._leave("stopped", {"result": f"<{what}>"}))
        self._tracer = Tracer(lambda: self._leave("unfinished", {}))
        self._undo: list[Callable[[], Any]] = []
        self._saved = Saved()
        self._used_live: list[Any] = []
        # By name, what a test's steps have used of its fixtures.
        self._fixtures: dict[str, Saved] = {}
        self._names = {
            "__name__": "__main__",
            "__file__": FILENAME,
            "_ref": find,
            "_after": _after,
            "_recast": _recast,
            "_file": self._effects.file,
            "_with": self._with,
            "_live": self._live_object,
        }
        # By the name of a public value that the changed code sets, the module or class that has it.
        self._shared: dict[str, Any] = {}
        for module, name in request["behaviour"]["shared"]:
            if module in sys.modules:  # no import for this alone
                with contextlib.suppress(AttributeError):
                    self._shared[name] = find(module, name.rpartition(".")[0])
        # What one call leaves in a module would make a later one differ, and hide the true cause.
        self._of_modules = Saved()
        for module, name in request["behaviour"]["written"]:
            self._of_modules.add_variable(sys.modules.get(module), name)
        self._idle_ticks = 0
        self._is_spoilt, self._is_counted, self._used = False, True, (0.0, 0)

    def _live_object(self, *place: Any) -> Any:
        self._used_live.append(self._saved.add(lookup(self._live, list(place) or [""])))
        return self._used_live[-1]

    def _with(self, value: Any, /, **attributes: Any) -> Any:
        if type(held := vars(value)) is not dict:  # a class could not be put back
            raise TypeError
        before = {name: held[name] for name in attributes if name in held}
        self._undo += (lambda: held.update(before), lambda: [held.pop(name, None) for name in attributes])
        for name, item in attributes.items():
            setattr(value, name, item)
        return value

    def _end_if_idle(self, _signal: int, frame: FrameType | None) -> None:
        """On a busy machine a process may get no time for a moment, though it waits for nothing."""
        usage = resource.getrusage(resource.RUSAGE_SELF)
        (used, waits), self._used = self._used, (_process_time(), usage.ru_nvcsw)
        # Many short waits take some processor time too. Only a process that waits gives up its turn by itself.
        most = self._order["seconds"] / _TICKS / 5 if usage.ru_nvcsw > waits + 1 else 0.001
        self._idle_ticks = self._idle_ticks + 1 if self._used[0] - used < most else 0
        if self._order["apart"] and self._idle_ticks == _MOST_IDLE_TICKS - 1:
            stop_at_next_clock()
        if self._idle_ticks == _MOST_IDLE_TICKS:
            self._tracer.stop()
            self._tracer.cost = _WAITING_COST
            if self._order["apart"] and (seconds := longest_timeout(frame)) >= _LONG_WAIT_SECONDS:
                self._leave("stopped", {"result": f"<waits up to {seconds:g} s>"})
            self._leave("unfinished", {})

    def _send(self, text: str) -> None:
        data = f"{text}\n".encode()
        while data:
            data = data[_write(self._line, data) :]

    def _leave(self, kind: str, facts: dict[str, str]) -> NoReturn:
        """From the middle of a call, which might catch any exception."""
        self._tracer.stop()
        self._effects.end()
        self._send(
            _encode({"kind": kind, "facts": facts, "way": list(self._tracer.seen), "cost": self._tracer.cost})
        )
        self._send(".")
        _exit(0)

    def run(self, calls: list[dict[str, Any]], budget: float) -> None:
        for call in calls:
            signal.setitimer(signal.ITIMER_PROF, self._order["seconds"])
            self._idle_ticks, tick = 0, self._order["seconds"] / _TICKS
            signal.setitimer(signal.ITIMER_REAL, tick, tick)
            outcome = self._outcome(call)
            self._send(_encode(outcome))
            budget -= outcome["cost"]
            if self._is_spoilt or budget <= 0:
                break
        self._send(".")
        _exit(0)

    def _outcome(self, call: dict[str, Any]) -> dict[str, Any]:
        tracer, names, variables = self._tracer, dict(self._names), call["variables"]
        tracer.cost, tracer.limit = 0.0, self._order["limit"]
        tracer.collect_in(set())
        source_of_call = repr(call["given"]) + call["code"]
        # Counting is slow, so most calls come with a guess of their cost.
        self._is_counted = call["guess"] is None
        chance.start_turn(self._order["seed"])
        if self._loop:  # a fork forgets it
            sys.modules["asyncio"]._set_running_loop(self._loop)
        before: dict[str, str] = {}
        inner: dict[str, str] = {}
        self._used_live.clear()
        outcome: dict[str, Any] = {"kind": "unmade", "facts": {}}
        listing, supposition, arguments = None, None, None
        earlier = {name: os.environ.get(name) for name in variables}
        try:
            os.environ.update(variables)
            self._effects.begin(source_of_call)
            self._start_counting()
            for name, source in call["given"]:
                names[name] = eval(_compiled(source), names)
            tracer.stop()
            before, inner = self._state(call, names), self._inner_state(call, names)
            if call["lists_reads"] or call["supposed"]:
                reads.forget_results()
            listing = reads.Listing() if call["lists_reads"] else None
            supposition = call["supposed"] and self._supposition(*call["supposed"])
            arguments = handed_on.Arguments() if call["notes_arguments"] else None
            outcome = (self._stepped if call["is_steps"] else self._called)(call, names)
        except BaseException as error:
            outcome["error"] = tidy(repr(error)[:200])
        tracer.stop()
        reads.pass_through()
        if arguments:
            handed_on.pass_through()
            outcome["facts"] = {**outcome["facts"], **arguments.facts()}
        if listing:
            outcome["reads"] = listing.records
        if supposition:
            reads.forget_results()
            outcome["kind"] = "unmade" if supposition.is_void else outcome["kind"]
        tracer.limit = float("inf")
        after = self._state(call, names) if before else {}
        changed = {
            path: after.get(path, "<gone>")
            for path in {*before, *after}
            if after.get(path) != before.get(path)
        }
        outcome["is_large"] = len(after) >= MOST_FACTS or is_partial(outcome["facts"])
        own = map(names.get, ("result", *dict(call["given"])))  # the other names lead to our own objects
        outcome["has_set"] = self._order["apart"] and addresses.holds_set_of_objects(own)
        outcome["facts"].update({**changed, **self._effects.end()})
        outcome.setdefault("before", {}).update({path: before[path] for path in changed if path in before})
        while self._undo:
            self._undo.pop()()
        for name, value in earlier.items():
            os.environ.pop(name, None) if value is None else os.environ.update({name: value})
        restored = self._put_back(call, names, before, changed, inner)
        tracer.cost = self._order["limit"] if outcome["kind"] == "unfinished" else tracer.cost
        restored += sum(saved.restore() for saved in (*self._fixtures.values(), self._of_modules))
        work = _CALL_COST + restored + _FACT_COST * (2 * len(before) + len(outcome["facts"]))
        steps = tracer.cost + (call["guess"] or 0)
        outcome.update(tracer.inputs.summary(source_of_call, as_literal), variables=self._effects.variables)
        return {**outcome, "way": list(tracer.seen), "steps": steps, "cost": steps + work}

    def _inner_state(self, call: dict[str, Any], names: dict[str, Any]) -> dict[str, str]:
        """Of the live objects inside arguments that are themselves made anew for each call."""
        given = {id(names.get(name)) for name, _ in call["given"]}
        parts = (value for value in self._used_live if id(value) not in given and not call["is_steps"])
        return {
            path: text for at, value in enumerate(parts) for path, text in describe(str(at), value).items()
        }

    def _put_back(
        self,
        call: dict[str, Any],
        names: dict[str, Any],
        before: dict[str, str],
        changed: dict[str, str],
        inner: dict[str, str],
    ) -> int:
        """A live object that the call used up, or changed beyond what can be put back, is whole only in the parent."""
        used = set(map(id, self._used_live))
        live = tuple(name for name, _ in call["given"] if id(names.get(name)) in used)
        was = {**inner, **{path: text for path, text in before.items() if path.startswith(live)}}
        is_changed = any(path.startswith(live) for path in changed) or self._inner_state(call, names) != inner
        restored = self._saved.restore() if is_changed else 0
        now = {**self._state(call, names), **self._inner_state(call, names)} if restored else was
        self._is_spoilt = (
            any(text == "<iterator>" or now.get(path) != text for path, text in was.items())
            or (is_changed and not restored)
            or any(path.startswith(name) for path in changed for name in self._shared)
        )
        return restored + _FACT_COST * 2 * len(inner)

    def _supposition(self, name: str, usual: str | None, source: str) -> reads.Supposition:
        code = _compiled(source)

        def make(value: Any) -> Any:
            return eval(code, {**self._names, "_live": lambda *p: lookup({reads.PLACE: value}, list(p))})

        return reads.Supposition(name, usual, make)

    def _start_counting(self) -> None:
        if self._is_counted:
            self._tracer.start()

    def _state(self, call: dict[str, Any], names: dict[str, Any]) -> dict[str, str]:
        values = {name: names[name] for name, _ in call["given"] if name in names}
        values.update(
            {name: vars(holder).get(name.rpartition(".")[2]) for name, holder in self._shared.items()}
        )
        return {
            path: text
            for name, value in values.items()
            for path, text in describe(name, value, in_full=call["in_full"]).items()
        }

    def _called(self, call: dict[str, Any], names: dict[str, Any]) -> dict[str, Any]:
        code = _compiled(call["code"])
        self._start_counting()
        try:
            for _ in range(call["times"]):
                manner, result = settled(eval(code, names), fails_inside=call["fails_inside"])
        except BaseException as error:
            self._tracer.stop()
            return (
                {"kind": "unfit", "facts": {}}
                if does_not_fit(error, call["code"])
                else failure(error, may_not_fit=call["has_signature"])
            )
        self._tracer.stop()
        names["result"] = result
        claims = shared({**{name: names[name] for name, _ in call["given"]}, "result": result})
        facts = describe_result(result, in_full=call["in_full"])
        return {
            "kind": "returned",
            "manner": manner,
            "facts": {**facts, **dict.fromkeys(claims, "True")},
            "before": dict.fromkeys(claims, "False"),
        }

    def _stepped(self, call: dict[str, Any], names: dict[str, Any]) -> dict[str, Any]:
        steps = Steps(self._live, names)
        # Annotations are text only if they are so in the test's own file.
        flags = getattr(steps.names.get("annotations"), "compiler_flag", 0)
        code = compile(call["code"], FILENAME, "exec", flags, dont_inherit=True)
        for name in self._live.keys() & set(re.findall(r"\w+", call["code"])):
            if name not in self._fixtures:
                self._fixtures[name] = Saved()
                self._fixtures[name].add(self._live[name])
        self._start_counting()
        try:
            exec(code, steps.names)
        except BaseException as error:
            self._tracer.stop()
            outcome = failure(error)
            # Where the varied test fails by itself, what it has seen so far still counts.
            last = outcome.get("frames", [])[-1:]
            is_the_tests = not last or last[0][0] in request["behaviour"]["test_files"]
            if outcome["kind"] == "unfinished" or not (is_the_tests or isinstance(error, AssertionError)):
                return outcome
            steps.look_into_helpers(error)
        self._tracer.stop()
        steps.look_at_variables()
        names["result"] = [steps.names.get(name) for name in code.co_names]
        return {"kind": "returned", "facts": steps.facts}


def _set_limits() -> None:
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_FILE, _LARGEST_FILE))
        with open("/proc/self/statm") as sizes:
            pages = sizes.read().split()
        # Each thread reserves far more addresses than it uses.
        for kind, field, more in (
            (resource.RLIMIT_AS, 0, 4 * _MORE_MEMORY),
            (resource.RLIMIT_DATA, 5, _MORE_MEMORY),
        ):
            most = int(pages[field]) * resource.getpagesize() + more
            resource.setrlimit(kind, (most, most))
