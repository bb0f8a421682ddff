"""What is left behind after an error, which tests seldom look at."""

import pytest
from support.behaviour import CODE, edited, messages, review, row, run_pytest

pytestmark = pytest.mark.checks("behaviour")
TILL = """\
import contextlib
import threading


class Till:
    def __init__(self):
        self.is_open, self.sales, self._lock = False, [], threading.Lock()

    @contextlib.contextmanager
    def opened(self):
        self.is_open = True
        try:
            yield
        finally:
            self.is_open = False

    @contextlib.asynccontextmanager
    async def selling(self, item):
        self.sales.append(item)
        try:
            yield
        except Exception:
            self.sales.pop()
            raise

    def __enter__(self):
        return self

    def __exit__(self, kind, error, trace):
        self.is_open = False
        return kind is KeyError

    def count(self):
        with self._lock:
            return self._total()

    def _total(self):
        return len(self.sales)
"""
TILL_TESTS = """\
import asyncio

from shop.orders import Till


def test_opened():
    till = Till()
    with till.opened():
        assert till.is_open


def test_selling():
    async def sell(till):
        async with till.selling("tea"):
            return till.sales

    assert asyncio.run(sell(Till())) == ["tea"]


def test_count():
    with Till() as till:
        assert till.count() == 0
"""
LOCKED = "with self._lock:\n            return self._total()"


def test_tidying_up_that_an_error_now_skips_is_shown(repo):
    edits = [
        ("try:\n            yield\n        finally:\n            self", "yield\n        self"),
        ("except Exception", "except KeyError"),
        ("kind is KeyError", "kind is not None"),
    ]
    candidate = review(repo, TILL, TILL_TESTS, *edits)
    exit_, opened, selling = messages(candidate)
    assert exit_.startswith("Till().__exit__(") and exit_.endswith("was False, now True")
    assert opened == "Till().opened() with a ValueError in its block: self.is_open was False, now True"
    assert selling == "Till().selling('') with a ValueError in its block: self.sales was [], now ['']"
    assert not any(finding.blocking for finding in candidate.findings)
    text = repo.cli("show", candidate.id, "--as-tests").out
    assert run_pytest(repo, text).startswith("3 passed")
    assert run_pytest(repo.write({CODE: edited(TILL, *edits)}), text).startswith("3 failed")


def test_a_lock_that_an_error_now_leaves_held_is_shown(repo):
    steps = ("self._lock.acquire()", "total = self._total()", "self._lock.release()", "return total")
    (found,) = messages(review(repo, TILL, TILL_TESTS, (LOCKED, "\n        ".join(steps))))
    assert found.startswith("If self._total() raises Exception: ")
    assert found.endswith("count(): self._lock was <a free lock>, now <a lock that is held>")


def test_the_same_tidying_up_in_another_form_is_no_difference(repo):
    by_hand = "self._lock.acquire()\n        try:\n            return self._total()\n"
    by_hand += "        finally:\n            self._lock.release()"
    by_stack = "with contextlib.ExitStack() as stack:\n"
    by_stack += "            stack.callback(setattr, self, 'is_open', False)\n            yield"
    edits = [
        (LOCKED, by_hand),
        ("try:\n            yield\n        finally:\n            self.is_open = False", by_stack),
    ]
    assert messages(review(repo, TILL, TILL_TESTS, *edits)) == []


def test_a_block_is_put_inside_itself_and_ended_by_an_error(repo):
    old = """\
import contextlib

_state = {"quiet": False, "depth": 0}


def now(name):
    return _state[name]


@contextlib.contextmanager
def quietly():
    before, _state["quiet"] = _state["quiet"], True
    yield
    _state["quiet"] = before


@contextlib.contextmanager
def deeper():
    _state["depth"] += 1
    try:
        yield
    finally:
        _state["depth"] -= 1
"""
    tests = """\
from shop.orders import deeper, now, quietly


def test_quietly():
    with quietly():
        assert now("quiet")


def test_deeper():
    start = now("depth")
    with deeper():
        pass
    assert now("depth") - start == 0
"""
    edits = [("= before", "= False"), ("try:\n        yield\n    finally:\n        _", "yield\n    _")]
    failing, nested = messages(review(repo, old, tests, *edits))
    assert "with deeper(): pass; raise ValueError" in failing and failing.endswith("was 0, now 1")
    assert nested.startswith("with quietly(): now('quiet'); with quietly():")
    assert nested.endswith("was True, now False")


def test_a_logger_that_is_left_changed_is_shown(repo):
    old = """\
import contextlib
import logging


@contextlib.contextmanager
def verbose():
    logging.getLogger("shop").setLevel(logging.DEBUG)
    try:
        yield
    finally:
        logging.getLogger("shop").setLevel(logging.NOTSET)
"""
    tests = "from shop.orders import verbose\n\n\ndef test_verbose():\n    with verbose():\n        pass\n"
    assert messages(review(repo, old, tests, ("try:\n        yield\n    finally:\n    ", "yield\n"))) == [
        "verbose() with a ValueError in its block: its logger shop was as before, now DEBUG with no handler"
    ]


def test_an_edited_handler_gets_the_edge_cases_of_what_it_guards(repo):
    old = """\
def count(text):
    try:
        return int(float(text))
    except (ValueError, OverflowError):
        return 0
"""
    tests = "from shop.orders import count\n\n\ndef test_count():\n    assert count('many') == 0\n"
    (found,) = messages(review(repo, old, tests, ("(ValueError, OverflowError)", "ValueError")), "new-crash")
    assert found.startswith("count('inf') was 0, now OverflowError")


def test_an_error_text_that_differs_after_its_first_line_is_shown_there(repo):
    old = "def pay(amount):\n    if amount < 1:\n        raise ValueError('Refused:\\ntoo little')\n"
    tests = "from shop.orders import pay\n\n\ndef test_pay():\n    assert pay(1) is None\n"
    assert messages(review(repo, old, tests, ("too little", "too much"))) == [
        r"pay(0): its error's text was 'Refused:\ntoo little', now 'Refused:\ntoo much'"
    ]


@pytest.mark.parametrize(
    "wait", ["time.sleep(1)", "await asyncio.sleep(1)", "threading.Event().wait(0.0005)"]
)
def test_a_loop_that_waits_without_end_is_a_hang_and_one_with_a_deadline_is_not(repo, monkeypatch, wait):
    monkeypatch.setattr(
        "reviewagent.gate.behaviour.session._SILENT_SECONDS", 20
    )  # a wait that adds up passes this
    old = f"""\
import asyncio
import threading
import time


async def stocked(count):
    if count == 0:
        {wait}
    return count


def priced(amount):
    if amount == 0:
        time.sleep(0.01)
    return amount
"""
    tests = """\
import asyncio

from shop.orders import priced, stocked


def test_both():
    assert asyncio.run(stocked(2)) == priced(2)
"""
    deadline = (
        "    if amount == 0:",
        "    end = time.time() + 60\n    while amount == 0 and time.time() < end:",
    )
    candidate = review(repo, old, tests, ("if count == 0", "while count == 0"), deadline)
    assert [message.partition(" ")[0] for message in messages(candidate, "new-crash")] == ["stocked(0)"]


def test_a_wait_under_the_codes_own_alarm_is_a_hang(repo):
    old = "import signal\nimport threading\n\n\ndef stocked(count):\n    return count\n"
    tests = "from shop.orders import stocked\n\n\ndef test_stocked():\n    assert stocked(2) == 2\n"
    wait = "    if count == 0:\n        signal.alarm(0)\n        threading.Event().wait()\n    return count"
    assert messages(review(repo, old, tests, ("    return count", wait)), "new-crash") == [
        "stocked(0) was 0, now no end (it hangs or uses up the memory)"
    ]


def test_a_search_whose_processes_are_ended_says_that_it_was_cut_short(repo, monkeypatch):
    monkeypatch.setattr("reviewagent.gate.behaviour.session._SECONDS_BY_ORDER", {"call": 2})
    old = "import signal\n\n\ndef stocked(count):\n    return count\n"
    tests = "from shop.orders import stocked\n\n\ndef test_stocked():\n    assert stocked(2) == 2\n"
    stop = "    if count == 0:\n        signal.raise_signal(signal.SIGSTOP)\n    return count"
    assert "the search ran out of time" in row(review(repo, old, tests, ("    return count", stop))).summary


@pytest.mark.parametrize(
    ("ending", "rule", "shown"),
    [
        ("return total", "behaviour-changed", ["stocked(0) was 0, now 1249975000"]),
        (
            "return total / count",
            "new-crash",
            ["stocked(0) was 0, now ZeroDivisionError: division by zero"],
        ),
        ("return count", None, []),
    ],
)
def test_a_call_that_has_become_slow_is_compared_by_how_it_ends(repo, ending, rule, shown):
    old = "def stocked(count):\n    return count\n"
    tests = "from shop.orders import stocked\n\n\ndef test_stocked():\n    assert stocked(2) == 2\n"
    slow = f"""\
    if count == 0:
        total = 0
        for number in range(50_000):
            total += number
        {ending}
    return count"""
    assert messages(review(repo, old, tests, ("    return count", slow)), rule) == shown


def test_an_error_that_ends_a_thread_is_a_difference(repo):
    old = """\
import threading


def notify(count):
    worker = threading.Thread(target=lambda: 10 // (count or 1))
    worker.start()
    worker.join()
"""
    tests = "from shop.orders import notify\n\n\ndef test_notify():\n    assert notify(2) is None\n"
    assert messages(review(repo, old, tests, ("(count or 1)", "count"))) == [
        "notify(0): its error in a thread was nothing, now ZeroDivisionError"
    ]
