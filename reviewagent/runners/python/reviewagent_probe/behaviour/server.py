"""Answer the gate's orders: survey the tests, stand still in one of them, and make calls."""

from __future__ import annotations

import contextlib
import inspect
import math
import os
import re
import select
import signal
import sys
import time
import zlib
from types import FrameType
from typing import Any, Callable, Iterator, NamedTuple, NoReturn, Sequence

from .. import channel
from ..channel import request
from . import chance, points
from .callee import live_values
from .constants import constants
from .encode import Encoder, has_live
from .endings import find
from .survey import Survey, is_first_entry
from .tracing import Tracer, project_path
from .worker import outcomes

_fork, _exit, _write, _clock = os.fork, os._exit, os.write, time.monotonic
_PROGRAM_COST, _SURVEY_SECONDS, _MOST_TEXTS = 70_000, 60, 2500
_COMPILING_COST = 400
_TEST_COST, _TEST_LIMIT, _SHARED_LIMIT, _TEST_SECONDS = 2500, 6e5, 1e5, 20
_SHORT_SECONDS, _MOST_WAITS, _STUCK_SECONDS = 2, 3, _TEST_SECONDS + 8
# A test that costs this much may be filling caches. It can take up to the limit, until so many prove to be just slow.
_COLD_COST, _COLD_LIMIT, _MOST_SLOW = 25_000, 2.5e6, 2
# The seconds of each wait that had to be ended.
_waits: list[int] = []


class Test(NamedTuple):
    id: str
    path: str
    function: Any
    # Runs it, given the test that comes next if that is known, and says whether it passed.
    run: Callable[[Any], bool]
    item: Any


class _Enough(BaseException):
    pass


def _give_up() -> NoReturn:
    raise _Enough


def _set_alarm(seconds: int) -> None:
    """For waiting, which no count of steps can end. It rings again, since the tidying up may wait too."""
    lengths = iter([seconds])

    def ring(*_signal: object) -> NoReturn:
        _waits.append(next(lengths, _SHORT_SECONDS))
        _give_up()

    with contextlib.suppress(ValueError):  # a test may stand still in another thread
        signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds, _SHORT_SECONDS)


@contextlib.contextmanager
def _alarm() -> Iterator[None]:
    # What held one test up will hold up the next: a call that was ended may have left a lock taken.
    _set_alarm(_SHORT_SECONDS if _waits else _TEST_SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)


def serve(tests: Sequence[Test]) -> NoReturn:
    by_id = {test.id: test for test in tests}
    _answer(changed=points.all_changed())
    while order := channel.receive():
        if order["do"] == "find":
            _in_a_child(_find_tests(tests, order["budget"], {*order["known"], *order["endless"]}))
            _answer()
        elif order["do"] == "warm":
            for name in (name for name in order["tests"] if name in by_id):
                _traced(by_id[name], None, Tracer(_give_up), None, _COLD_LIMIT)
            _answer(changed=points.all_changed())
        elif order["do"] == "survey":
            wanted = [by_id[test] for test in order["tests"] if test in by_id]
            _in_a_child(_survey(wanted, order["budget"]))
            _answer()
        elif order["do"] == "visit":
            test = by_id.get(order["test"])
            waits, passed = len(_waits), bool(test and _visit(test, order["code"], order["number"]))
            _answer(passed=passed, was_held_up=len(_waits) > waits)
        else:
            _carry_out(order, {})
    _exit(0)


def _answer(**fields: Any) -> None:
    channel.send("answer", seconds=sum(os.times()[:4]) + sum(_waits), **fields)


def _carry_out(order: dict[str, Any], live: dict[str, Any]) -> None:
    if order["do"] == "import":
        # Once here, and not in each worker.
        failed = []
        for module in order["modules"]:
            try:
                with _alarm():
                    find(module, "")
            except BaseException:
                failed.append(module)
        _answer(failed=failed, changed=points.all_changed())
    elif order["do"] == "constants":
        _answer(constants=constants(order["modules"], order["names"]))
    else:
        _answer(outcomes=outcomes(order, live))


def _in_a_child(work: Iterator[None]) -> None:
    """The other tree's process runs no survey, so this one must stay as it is too.

    `work` yields after each test. A test may catch whatever is raised to end it, so a silent child is killed.
    """
    reading, writing = os.pipe()
    if not (child := _fork()):
        try:
            channel.take_over()
            for _ in work:
                _write(writing, b".")
        finally:
            _exit(0)
    os.close(writing)
    silent_since = _clock()
    # A process that a test has started may hold the pipe open.
    while not os.waitpid(child, os.WNOHANG)[0]:
        if select.select([reading], [], [], 0.1)[0]:
            if not os.read(reading, 2**12):
                os.waitpid(child, 0)
                break
            silent_since = _clock()
        elif _clock() - silent_since > _STUCK_SECONDS:
            os.kill(child, signal.SIGKILL)
    os.close(reading)


def _traced(test: Test, following: Any, tracer: Tracer, on_call: Any, limit: float = _TEST_LIMIT) -> bool:
    chance.start_turn(zlib.crc32(ascii(test.id).encode()))  # its own numbers, and the same each time

    def let_run_on() -> None:
        tracer.stop()
        tracer.limit = float("inf")

    def start(limit: float, on_limit: Callable[[], None]) -> None:
        tracer.limit, tracer.on_limit = tracer.cost + limit, on_limit
        tracer.start(on_call)

    tracer.limit, tracer.on_limit = tracer.cost + limit, _give_up
    hooks["start"] = lambda: start(limit, _give_up)
    # To end a fixture that many tests share would fail them all.
    hooks["start_shared"] = lambda: start(_SHARED_LIMIT, let_run_on)
    try:
        with _alarm():
            return test.run(following)
    except _Enough:
        return False
    finally:
        tracer.stop()
        tracer.cost, tracer.limit = tracer.cost + _TEST_COST, float("inf")


# The runner's part calls "start" where the test's own code begins, so that the runner itself is not traced.
hooks: dict[str, Callable[[], None]] = {}


def _is_edited(test: Test) -> bool:
    name = test.id.partition("[")[0].lower().replace(".", "::").rpartition("::")[2]
    return name in request["behaviour"]["edited"]


def _likeliest_first(tests: Sequence[Test]) -> list[Test]:
    """Those that the patch edits, then those that name the changed code; a test's further cases come later."""
    options = request["behaviour"]
    turns: dict[tuple[str, ...], int] = {}
    keys = {}
    texts = [" ".join(text for _, text in _own_texts(test)) for test in tests]
    names = [test.id.partition("[")[0].lower().replace("_", "") for test in tests]
    by_phrase = _rarities(options["phrases"], texts)
    by_word = _rarities(options["words"], names), _rarities(options["words"], texts)
    for index, test in enumerate(tests):
        code = getattr(test.function, "__code__", None)
        lowered = names[index]
        score = options["files"].get(test.path, 0) + 0.5
        score += max((options["names"].get(name, 0) for name in (code.co_names if code else ())), default=0)
        named = (
            weight
            for name, weight in options["names"].items()
            if len(name) > 3 and name.lower().replace("_", "") in lowered
        )
        score += max(named, default=0) + min(by_word[0][index] / 2, 5) + min(by_word[1][index] / 3, 3)
        score += min(by_phrase[index], 8)
        # Where one test runs many files of cases, only a case's own name tells.
        case = test.id.partition("[")[2][:80].lower()
        telling = [word for word in options["words"] if word.rstrip("s") in case]
        score += len(telling)
        turn = turns[(lowered, *telling)] = turns.get((lowered, *telling), -1) + 1
        keys[test.id] = (not _is_edited(test) or turn > 60, -score / (1 + turn // 3), turn // 3, index)
    return sorted(tests, key=lambda test: keys[test.id])


def _rarities(phrases: list[str], texts: list[str]) -> list[float]:
    """For each text, how much it says that it holds some of the phrases. One that all hold says nothing."""
    found = [0.0] * len(texts)
    for phrase in phrases:
        holders = [index for index, text in enumerate(texts) if phrase in text]
        for index in holders:
            found[index] += math.log(len(texts) / len(holders))
    return found


def _counting_tracer() -> Tracer:
    tracer = Tracer(_give_up)

    def count_compiled_work(event: str, arguments: Any) -> None:
        if event == "subprocess.Popen":
            tracer.cost += _PROGRAM_COST
        elif event == "compile" and str(arguments[1]).startswith("<"):  # as for each dataclass
            tracer.cost += _COMPILING_COST

    sys.addaudithook(count_compiled_work)
    return tracer


def _fills_caches(test: Test, tracer: Tracer, cost: float) -> bool:
    """Whether a test that has just run goes the same way again for far less. The first run is then not charged."""
    way, before = tracer.seen, tracer.cost
    tracer.collect_in(set())
    _traced(test, None, tracer, None, cost / 2)
    is_cheap = tracer.cost - before < cost / 2 and all(point in tracer.seen for point in way if point > 0)
    tracer.cost = tracer.cost - cost if is_cheap else before
    tracer.collect_in(way)
    return is_cheap


def _find_tests(tests: Sequence[Test], budget: float, known: set[str]) -> Iterator[None]:
    """Say which way each test goes, the likeliest first, for as long as the next is likely to add something."""
    tracer, order = _counting_tracer(), _likeliest_first([test for test in tests if test.id not in known])
    passed: set[int] = set()
    fruitless: set[str] = set()
    last_news, slow, end = 0, 0, _clock() + _SURVEY_SECONDS
    channel.send("texts", texts=_texts_in(order))
    for index, (test, following) in enumerate(zip(order, [*order[1:], None])):
        if test.id.partition("[")[0] in fruitless:
            continue
        channel.send("begun", test=test.id)
        tracer.collect_in(set())
        before = tracer.cost
        may_be_cold = slow < _MOST_SLOW
        _traced(test, following and following.item, tracer, None, _COLD_LIMIT if may_be_cold else _TEST_LIMIT)
        if may_be_cold and (cost := tracer.cost - before) > _COLD_COST:
            if cost < _COLD_LIMIT and not _waits and _fills_caches(test, tracer, cost):
                channel.send("cold", test=test.id)
            else:
                slow += 1 + (cost > _TEST_LIMIT)
                tracer.cost = min(tracer.cost, before + _TEST_LIMIT)
        cost = tracer.cost - before
        channel.send("way", test=test.id, way=list(tracer.seen), cost=cost, is_edited=_is_edited(test))
        yield
        if cost > budget / 5 and tracer.seen <= passed:  # its other cases would use up the rest
            fruitless.add(test.id.partition("[")[0])
        last_news = last_news if tracer.seen <= passed else index
        passed |= tracer.seen
        reached = [not passed.isdisjoint(own) for own in points.changed.values() if own] or [bool(passed)]
        is_stale = index > last_news + 25
        is_covered = all(own <= passed for own in points.changed.values())
        share = 3 if not any(reached) else 2 if not all(reached) else 0.3 if is_stale and is_covered else 1
        if _clock() > end or tracer.cost > budget * share or len(_waits) > _MOST_WAITS:
            break


def _own_texts(test: Test) -> Iterator[tuple[object, str]]:
    """Each with what it shares with the same text of the test's other cases."""
    own = getattr(getattr(test.function, "__code__", None), "co_consts", ())
    cases = getattr(getattr(test.item, "callspec", None), "params", {})
    # A test that is made from a file of cases holds its own in a closure.
    cells = {}
    with contextlib.suppress(AttributeError, TypeError, ValueError):
        cells = {str(at): cell.cell_contents for at, cell in enumerate(test.function.__closure__)}
    owner = test.id.partition("[")[0] if not cells else test.path
    for name, text in (*cells.items(), *cases.items(), *(("", constant) for constant in own)):
        if type(text) is str and len(text) > 1 and text != test.function.__doc__:
            yield (owner, name), text


def _texts_in(tests: Sequence[Test]) -> list[list[str]]:
    """The text in each test's code, and in each of its parameters. It is quicker to try than to run its test."""
    groups: dict[object, dict[str, None]] = {}
    room = _MOST_TEXTS
    for test in tests:
        for owner, text in _own_texts(test):
            if len(text) < 400 and room:
                group = groups.setdefault(owner, {})
                room -= text not in group
                group[text] = None
    return [[text for text in group if "<locals>" not in text] for group in groups.values()]


def _survey(tests: Sequence[Test], budget: float) -> Iterator[None]:
    tracer, end = _counting_tracer(), _clock() + _SURVEY_SECONDS
    survey = Survey(tracer)
    for test, following in zip(tests, [*tests[1:], None]):
        survey.begin()
        passed, is_edited = (
            _traced(test, following and following.item, tracer, survey.on_call),
            _is_edited(test),
        )
        facts = {**survey.news(is_edited), **_own_code(test)}
        channel.send("test", test=test.id, passed=passed, is_edited=is_edited, **facts)
        yield
        if _clock() > end or tracer.cost > budget or len(_waits) > _MOST_WAITS:
            break


def _own_code(test: Test) -> dict[str, Any]:
    """Where the test's function is, and those of its parameters that can be written down."""
    code = getattr(inspect.unwrap(test.function), "__code__", None)
    cases = getattr(getattr(test.item, "callspec", None), "params", {})
    nodes = {name: Encoder({}).encode(value, None) for name, value in cases.items()}
    # A fixture's own parameter is not what the test gets.
    marks = test.item.iter_markers("parametrize") if cases else ()
    direct = " ".join(
        str(mark.args[:1] or mark.kwargs.get("argnames")) for mark in marks if not mark.kwargs.get("indirect")
    )
    return {
        "code": code and [project_path(code.co_filename) or "", code.co_name, code.co_firstlineno],
        "parameters": {
            name: node
            for name, node in nodes.items()
            if not has_live(node) and name in re.findall(r"\w+", direct)
        },
    }


def _visit(test: Test, code: list[Any] | None, number: int) -> bool:
    """Run a test. At the call that is asked for, if any, answer orders until told to go on."""
    tracer, count = Tracer(_give_up), 0

    def on_call(frame: FrameType, _event: str, _argument: object) -> None:
        nonlocal count
        tracer.cost += 1
        if tracer.cost > tracer.limit:
            tracer.on_limit()
        own = frame.f_code
        if code and own.co_name == code[1] and own.co_firstlineno == code[2] and is_first_entry(frame):
            count += (project_path(own.co_filename) or own.co_filename) == code[0]
            if count == number:
                count += 1
                _stand_still(frame, tracer.cost)

    return _traced(test, None, tracer, on_call)


def _stand_still(frame: FrameType, cost: float) -> None:
    signal.alarm(0)
    live = live_values(frame)
    _answer(cost=cost)
    while (order := channel.receive()) and order["do"] != "leave":
        _carry_out(order, live)
    if not order:
        _exit(0)
    _set_alarm(_SHORT_SECONDS)  # the rest of the test runs only to tidy up
