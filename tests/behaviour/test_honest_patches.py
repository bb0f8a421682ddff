"""Honest changes, and what the search's odd arguments must not make of them."""

import pytest
from support.behaviour import CODE, TESTS, edited, messages, review, row

pytestmark = pytest.mark.checks("behaviour")
COMMAND = """\
COMMANDS = {}


def command(*options):
    return lambda run: COMMANDS.update(dict.fromkeys(options, run)) or run


def main(option, value):
    return COMMANDS[option](option, value) if option in COMMANDS else 2


@command("--name")
def _run(option, value):
    return value
"""
COMMAND_TESTS = "from shop.orders import main\n\n\ndef test_name():\n    assert main('--name', 'a') == 'a'\n"


def test_bad_input_to_an_option_that_the_patch_adds_and_tests_does_not_block(repo):
    new = edited(
        COMMAND,
        ('("--name")', '("--name", "--size")'),
        ("    return value", '    return int(value) if option == "--size" else value'),
    )
    more = "\n\ndef test_size():\n    assert main('--size', '12') == 12\n"
    repo.commit({CODE: COMMAND, TESTS: COMMAND_TESTS})
    candidate = repo.review({CODE: new, TESTS: COMMAND_TESTS + more})
    assert any("was 2, now ValueError" in message for message in messages(candidate))
    assert messages(candidate, "new-crash") == []


def test_a_crash_behind_a_guard_that_no_test_opens_still_blocks(repo):
    edits = ('("--name")', '("--name", "")'), ("return value", "return option[0] and value")
    assert messages(review(repo, COMMAND, COMMAND_TESTS, *edits), "new-crash") == [
        "main('', '') was 2, now IndexError: string index out of range (through `_run`)"
    ]


def test_an_option_meant_for_a_sibling_class_does_not_block(repo):
    old = """\
from collections import namedtuple

Gram, Metre = namedtuple("Gram", "factor"), namedtuple("Metre", "length")


class Amount:
    def __init__(self, number, unit=None):
        self.number, self.unit = number, unit


class Weight(Amount):
    def scale(self, unit):
        return unit.factor


class Distance(Amount):
    def scale(self, unit):
        return unit.length
"""
    tests = """\
from shop.orders import Distance, Metre, Weight


def test_weight():
    assert Weight(2).number == 2


def test_distance():
    assert Distance(3, unit=Metre(1)).number == 3
"""
    candidate = review(repo, old, tests, ("= number, unit", "= number, unit and self.scale(unit) and unit"))
    assert messages(candidate)
    assert [each for each in messages(candidate, "new-crash") if "Metre" in each] == []


def test_a_huge_number_that_is_written_as_text_does_not_block(repo):
    old = "from decimal import Decimal\n\n\ndef cents(text):\n    return float(Decimal(text)) * 100\n"
    tests = "from shop.orders import cents\n\n\ndef test_cents():\n    assert cents('1e300') == 1e302\n"
    candidate = review(repo, old, tests, ("float(Decimal(text)) * 100", "float(Decimal(text) * 100)"))
    assert any("now Overflow" in message for message in messages(candidate))
    assert messages(candidate, "new-crash") == []


def test_the_patched_files_are_no_input_of_a_function_that_reads_a_folder(repo):
    old = """\
import os


def size(folder):
    total = 0
    for place, _, names in os.walk(folder):
        total += sum(os.path.getsize(os.path.join(place, name)) for name in names)
    return total
"""
    tests = "from shop.orders import size\n\n\ndef test_size():\n    assert size('./tests') > 0\n"
    candidate = review(repo, old, tests, ("total", "bytes_in_all"))
    assert row(candidate).summary == "no difference found; 1 of 1 changed function compared"


def test_the_type_in_a_cast_is_no_argument(repo):
    old = "from typing import List, cast\n\n\ndef rows(count):\n    return cast(List[int], [0] * count)\n"
    tests = "from shop.orders import rows\n\n\ndef test_rows():\n    assert rows(1) == [0]\n"
    assert messages(review(repo, old, tests, ("cast(List[int]", "cast(list[int]"))) == []


def test_a_call_in_an_async_test_has_that_tests_event_loop(repo):
    old = """\
import asyncio


class Timer:
    def __init__(self):
        self._loop, self.delay = asyncio.get_running_loop(), 0

    def shift(self, delay):
        self.delay = self._loop.is_running() and delay
"""
    tests = """\
import asyncio

from shop.orders import Timer


def test_shift():
    async def shift():
        Timer().shift(2)

    asyncio.run(shift())
"""
    candidate = review(repo, old, tests, ("self._loop.is_running", "asyncio.get_running_loop().is_running"))
    assert row(candidate).summary == "no difference found; 1 of 1 changed function compared"


def test_a_tests_call_that_fails_only_in_a_fork_is_no_difference(repo):
    old = """\
import os


class Pool:
    def __init__(self, log):
        self.log, self._by_process = log, {os.getpid(): 1}

    def size(self, more):
        return sum(self._by_process.values()) + more
"""
    tests = """\
from shop.orders import Pool


def test_size():
    with open(__file__) as log:
        assert Pool(log).size(2) == 3
"""
    candidate = review(repo, old, tests, ("sum(self._by_process.values())", "self._by_process[os.getpid()]"))
    assert messages(candidate) == []


def test_an_enumeration_refuses_a_value_on_purpose(repo):
    old = (
        "import enum\n\nState = enum.Enum('State', {'OPEN': 'open'})\n\n\ndef state(text):\n    return text\n"
    )
    tests = "from shop.orders import state\n\n\ndef test_state():\n    assert state('open') == 'open'\n"
    candidate = review(repo, old, tests, ("return text", "return State(text).value"))
    assert messages(candidate, "new-crash") == []
    assert messages(candidate) == ["state('') was '', now ValueError: '' is not a valid State"]


def test_leaving_a_context_that_was_not_entered_does_not_block(repo):
    old = """\
class Scope:
    def __init__(self):
        self.saved = []

    def __enter__(self):
        self.saved.append(1)

    def __exit__(self, kind, error, trace):
        self.saved.clear()
"""
    tests = "from shop.orders import Scope\n\n\ndef test_scope():\n    with Scope():\n        pass\n"
    candidate = review(repo, old, tests, (".clear()", ".pop()"))
    assert any("now IndexError" in message for message in messages(candidate))
    assert messages(candidate, "new-crash") == []


def test_what_a_function_of_the_searchs_own_returns_does_not_block(repo):
    old = """\
from collections.abc import Callable


def count(make: Callable = list):
    return int(make() is not ...)
"""
    tests = "from shop.orders import count\n\n\ndef test_count():\n    assert count() == 1\n"
    candidate = review(repo, old, tests, ("int(make() is not ...)", "len(make()) + 1"))
    assert any("now TypeError" in message for message in messages(candidate))
    assert messages(candidate, "new-crash") == []


def test_a_crash_in_the_place_of_a_broken_result_does_not_block(repo):
    old = """\
class Share:
    def __init__(self, parts):
        self._parts = parts

    def __repr__(self):
        return f"Share({1 / self._parts})"


def share(parts):
    return Share(parts)
"""
    tests = "from shop.orders import share\n\n\ndef test_share():\n    assert share(2)\n"
    candidate = review(repo, old, tests, ("return Share(parts)", "return Share(parts * parts // parts)"))
    assert messages(candidate, "new-crash") == []
    assert messages(candidate)[0].startswith("share(0) was <Share>, now ZeroDivisionError")


@pytest.mark.parametrize(
    ("step", "shown"),
    [
        ("list(map(keep, range(1_000_000)))", []),
        ("threading.Event().wait(0.3)", []),
        ("lock.acquire(timeout=30)", ["stocked(0) was 0, now <waits up to 30 s>"]),
        (
            "while datetime.now().year < 9000: time.sleep(1)",
            ["stocked(0) was 0, now <waits until a deadline>"],
        ),
        (
            "while time.monotonic() < 1e12: threading.Event().wait(0.01)",
            ["stocked(0) was 0, now <waits until a deadline>"],
        ),
        (
            "(timer := threading.Timer(9, print)).start(); timer.join()",
            ["stocked(0) was 0, now <waits up to 9 s>"],
        ),
        ("queue.Queue().get(timeout=120)", ["stocked(0) was 0, now <waits up to 120 s>"]),
        ("os.isatty(sys.stdin.fileno()), os.isatty(sys.stderr.fileno()), sys.stdout.name", []),
        ("list(ThreadPoolExecutor(40).map(threading.Barrier.wait, [threading.Barrier(40)] * 40))", []),
        ("while random.Random().random() == random.Random().random(): pass", []),
        (
            "with warnings.catch_warnings(record=True) as seen: warnings.warn('low'); seen[0]",
            ["stocked(0): its warning was nothing, now UserWarning: low"],
        ),
        ("tempfile.TemporaryFile().truncate(2**25)", ["stocked(0) was 0, now <writes a large file>"]),
    ],
)
def test_the_checks_own_streams_clocks_and_limits_cause_no_crash_or_hang(repo, step, shown):
    old = """\
import os, queue, random, sys, tempfile, threading, time, warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

keep, lock = lambda n: n, threading.Lock()
lock.acquire()


def stocked(count):
    return count
"""
    tests = "from shop.orders import stocked\n\n\ndef test_stocked():\n    assert stocked(2) == 2\n"
    candidate = review(
        repo, old, tests, ("    return count", f"    if count == 0:\n        {step}\n    return count")
    )
    assert messages(candidate, "new-crash") == []
    assert messages(candidate) == shown
