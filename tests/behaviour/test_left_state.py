"""Differences in what a module or an object is left as."""

import pytest
from support.behaviour import messages, review, row

pytestmark = pytest.mark.checks("behaviour")
TOTAL = "def total(prices):\n    return sum(prices)\n"
NO_USE = "def test_nothing():\n    assert True\n"


@pytest.mark.parametrize(
    ("line", "rule", "error"),
    [
        ("from collections import Mappng", "new-crash", "ImportError"),
        ("import not_installed_yet", "behaviour-changed", "ModuleNotFoundError"),
    ],
)
def test_a_module_that_has_stopped_loading_is_shown_though_no_test_imports_it(repo, line, rule, error):
    candidate = review(
        repo, TOTAL, NO_USE, ("def total", f"{line}\ndef total"), ("(prices)\n", "(prices, 0)\n")
    )
    [found] = messages(candidate, rule)
    assert found.startswith(f"import_module('shop.orders') was <module>, now {error}")
    assert "not compared (module cannot be imported): total" in row(candidate).summary


def test_a_module_that_never_loaded_here_is_no_difference(repo):
    old = f"import only_on_windows\n{TOTAL}"
    assert messages(review(repo, old, NO_USE, ("sum(prices)", "sum(prices, 0)"))) == []


def test_a_commit_that_is_lost_is_shown(repo):
    old = """\
import sqlite3


class Store:
    def __init__(self):
        self.connection = sqlite3.connect(":memory:")
        self.connection.execute("create table orders (size)")

    def clear(self):
        self.connection.execute("delete from orders")
        self.connection.commit()
"""
    tests = "from shop.orders import Store\n\n\ndef test_it():\n    assert Store().clear() is None\n"
    [found] = messages(review(repo, old, tests, ("        self.connection.commit()\n", "")))
    assert found.endswith("now <Connection with changes that are not committed>")


def test_a_reset_that_is_lost_shows_the_second_time(repo):
    old = """\
class Route:
    def __init__(self):
        self._length, self._marks = None, []

    def marks(self):
        if self._length is not None:
            return list(self._marks)
        self._length = float(len("four"))
        self._marks = []
        self._marks.append(1 / self._length)
        return list(self._marks)
"""
    tests = "from shop.orders import Route\n\n\ndef test_it():\n    assert Route().marks() == [0.25]\n"
    [found] = messages(review(repo, old, tests, ("        self._marks = []\n", "")))
    assert found == "If self._length is None: (Route() after marks()).marks() was [0.25], now [0.25, 0.25]"


def test_a_context_manager_is_nested_wherever_its_block_stands(repo):
    old = """\
import contextlib

_depth, _notes = 0, []


@contextlib.contextmanager
def batch():
    global _depth
    if not _depth:
        _notes.clear()
    _depth += 1
    yield
    _depth -= 1


def note():
    _notes.append(1)
    return len(_notes)
"""
    tests = """\
from shop.orders import batch, note


def test_it():
    try:
        with batch():
            assert note() == 1
    finally:
        pass
"""
    found = messages(review(repo, old, tests, ("    if not _depth:\n        _notes", "    _notes")))
    assert any(text.count("with batch()") == 2 and not text.startswith("If") for text in found)


def test_a_mark_that_the_code_asks_for_is_put_on_a_function(repo):
    old = """\
def _round(price):
    return round(price)


def rule():
    found = _round
    if hasattr(found, "is_costly"):
        return None
    return found(1.2)
"""
    tests = "from shop.orders import rule\n\n\ndef test_it():\n    assert rule() == 1\n"
    edit = ('    if hasattr(found, "is_costly"):\n        return None\n', "")
    [found] = messages(review(repo, old, tests, edit))
    assert found.startswith("If found is")
    assert "is_costly" in found


def test_an_object_whose_class_takes_any_arguments_is_made_with_none(repo):
    old = """\
class Base:
    def __init__(self, locale="en"):
        self.locale = {"en": 1}[locale]


class Names(Base):
    def __init__(self, *given, **named):
        super().__init__(*given, **named)

    def first(self):
        return "Ann"
"""
    found = messages(review(repo, old, NO_USE, ('"Ann"', '"Bo"')))
    assert found == ["Names().first() was 'Ann', now 'Bo'"]


def test_private_state_that_a_helper_leaves_is_shown_by_what_reads_it(repo):
    old = """\
class Basket:
    def __init__(self):
        self._note = "none"

    def fill(self, items):
        self.items = items
        if not items:
            self._note = "empty"

    @property
    def label(self):
        return self._note.upper()


def bought(items):
    Basket().fill(items)
"""
    tests = "from shop.orders import bought\n\n\ndef test_bought():\n    bought([1])\n"
    candidate = review(repo, old, tests, ('        if not items:\n            self._note = "empty"\n', ""))
    assert messages(candidate) == ["(Basket() after fill([])).label was 'EMPTY', now 'NONE'"]


def test_a_plain_result_that_has_become_an_object_is_shown_by_its_repr(repo):
    old = """\
from dataclasses import dataclass


@dataclass
class Line:
    count: int


def lines(count):
    return [(count,)]
"""
    tests = "from shop.orders import lines\n\n\ndef test_lines():\n    assert lines(1)\n"
    assert messages(review(repo, old, tests, ("(count,)", "Line(count)"))) == [
        "lines(0) was [(0,)], now [Line(count=0)]"
    ]


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("list(range(1000))", "[*range(999), 0]"),
        ("\"<a id='1'>\"", "\"<a id='2'>\""),
        ("'bad byte at 0x10'", "'bad byte at 0x20'"),
        ("memoryview(b'a')", "memoryview(b'b')"),
    ],
)
def test_a_long_lists_end_and_text_that_only_looks_like_an_address_are_compared(repo, was, now):
    old = f"def page(count):\n    if count == 0:\n        return {was}\n    return count\n"
    tests = "from shop.orders import page\n\n\ndef test_page():\n    assert page(2) == 2\n"
    [found] = messages(review(repo, old, tests, (was, now)))
    assert found.startswith("page(0) was ")
