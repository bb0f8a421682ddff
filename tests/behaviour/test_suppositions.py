"""Differences that no argument shows, since they need the changed code to read something else."""

import re

import pytest
from support.behaviour import messages, review, row

pytestmark = pytest.mark.checks("behaviour")


def test_an_attribute_a_result_or_an_error_is_supposed_and_never_blocks(repo):
    old = """\
import sys
from collections import UserDict


def _request():
    return type("Request", (), {"headers": UserDict(Host="a")})


def _rates():
    yield from (2, 3)


def _price():
    return 4.0


def may_cache():
    request = _request()
    if "Range" in request.headers:
        return False
    return True


def is_terminal():
    try:
        return sys.stdin.isatty()
    except ValueError:
        return False


async def _stock():
    return 7


async def label():
    return f"{max(await _stock(), 0)} left"


def cents():
    return int(_price() * 100)


def best():
    return max(_rates(), default=0)
"""
    tests = """\
import asyncio

from shop.orders import best, cents, is_terminal, label, may_cache


def test_all():
    assert may_cache() and not is_terminal()
    assert (cents(), best(), asyncio.run(label())) == (400, 3, "7 left")
"""
    candidate = review(
        repo,
        old,
        tests,
        ('    if "Range" in request.headers:\n        return False\n', ""),
        ("except ValueError", "except KeyError"),
        ("max(await _stock(), 0)", "await _stock()"),
        ("int(_price() * 100)", "int(_price()) * 100"),
        (", default=0", ""),
    )
    found = "\n".join(messages(candidate))
    assert "If request.headers is {'Range': ''}: may_cache() was False, now True" in found
    assert "If sys.stdin.isatty() raises ValueError: is_terminal() was False, now ValueError" in found
    assert "If _stock() gives -1, not 7: label() was '0 left', now '-1 left'" in found
    assert "If _price() gives 4.5: cents() was 450, now 400" in found
    assert "If _rates() gives []: best() was 0, now ValueError" in found
    assert not any(finding.blocking or finding.proof for finding in candidate.findings)


def test_a_variable_or_parameter_is_supposed_where_a_function_cannot_be_called_alone(repo):
    old = """\
def _numbers():
    yield "1.2"


def newest():
    for text in _numbers():
        parts = [int(part) for part in text.split(".")]
        return parts > [1, 1]


def export():
    def render(rows, quoted):
        return ",".join(map(repr if quoted else str, rows))

    return render(["a"], False)
"""
    tests = "from shop.orders import export, newest\n\n\ndef test_all():\n    assert newest() and export()\n"
    edits = [("parts > [1, 1]", "all(part >= 1 for part in parts)"), ("repr if quoted else str", "str")]
    candidate = review(repo, old, tests, *edits)
    first, second = messages(candidate)
    assert re.match(r"If (parts|text) is .*: newest\(\) was (True, now False|False, now True)", first)
    assert "was \"'a'\", now 'a'" in second or "was \"''\", now ''" in second


def test_a_value_that_one_version_gets_by_another_route_is_left_alone(repo):
    old = """\
def _shelf():
    return Shelf()


class Shelf:
    def __init__(self):
        self.width, self.depth, self.count, self.names = 2, 3, 0, ["a"]

    def area(self):
        return self.width * self.depth

    def is_empty(self):
        return not self.names

    def get(self):
        return self.names[0]


def uses_a_helper():
    shelf = _shelf()
    return shelf.width * shelf.depth + shelf.width


def inlines_one():
    shelf = _shelf()
    return "none" if shelf.is_empty() else "some"


def keeps_a_value():
    shelf = _shelf()
    shelf.count = 1 + 1
    return shelf.count


def formats():
    shelf = _shelf()
    return "{} deep".format(shelf.depth)


def reuses_a_variable():
    names = _shelf().names
    size = len(names)
    return size + len(names)


def asks_first():
    shelf = _shelf()
    try:
        return shelf.get()
    except IndexError:
        return None
"""
    names = "asks_first, formats, inlines_one, keeps_a_value, reuses_a_variable, uses_a_helper"
    tests = f"from shop.orders import {names}\n\n\ndef test_all():\n    assert all(f() for f in ({names}))\n"
    candidate = review(
        repo,
        old,
        tests,
        ("shelf.width * shelf.depth +", "shelf.area() +"),
        ("size + len(names)", "size + size"),
        ("shelf.is_empty()", "not shelf.names"),
        ("shelf.count = 1 + 1\n    return shelf.count", "count = shelf.count = 1 + 1\n    return count"),
        ('"{} deep".format(shelf.depth)', 'f"{shelf.depth} deep"'),
        (
            "try:\n        return shelf.get()\n    except IndexError:\n        return None",
            "return shelf.get() if len(shelf.names) else None",
        ),
    )
    assert messages(candidate) == []
    assert row(candidate).summary == "no difference found; 6 of 6 changed functions compared"


def test_a_result_that_varies_by_itself_on_one_way_is_still_compared_on_another(repo):
    old = """\
import os


def token(size):
    if size > 0:
        return len(os.sep) * size + int(open("/dev/urandom", "rb").read(4).hex(), 16)
    return "none" if size == 0 else "bad"
"""
    tests = "from shop.orders import token\n\n\ndef test_token():\n    assert token(3)\n"
    edits = [("len(os.sep) * size", "size"), ('"bad"', '"none"')]
    assert messages(review(repo, old, tests, *edits)) == ["token(-1) was 'bad', now 'none'"]


def test_a_variable_that_one_version_works_out_again_is_left_alone(repo):
    old = """\
import sys


def greeting():
    name = sys.platform
    size = len(name)
    name = sys.platform
    return f"{name} {size}"
"""
    tests = "from shop.orders import greeting\n\n\ndef test_greeting():\n    assert greeting()\n"
    assert messages(review(repo, old, tests, ("len(name)\n    name = sys.platform\n", "len(name)\n"))) == []


def test_a_dropped_condition_that_no_call_meets_is_given_its_other_truth(repo):
    old = """\
import sys


def _is_frozen(module):
    return hasattr(module, "frozen")


def home():
    place = "here"
    if _is_frozen(sys):
        place = "bundle"
    return place
"""
    tests = "from shop.orders import home\n\n\ndef test_home():\n    assert home() == 'here'\n"
    candidate = review(repo, old, tests, ('    if _is_frozen(sys):\n        place = "bundle"\n', ""))
    assert messages(candidate) == [
        "If the dropped condition `_is_frozen(sys)` is true: home() was 'bundle', now 'here'"
    ]
    assert not any(finding.blocking or finding.proof for finding in candidate.findings)


def test_a_condition_that_was_needless_or_is_asked_in_other_words_is_left_alone(repo):
    old = """\
import sys


def _is_blank(text):
    return not text


def shout(text):
    if _is_blank(text):
        return text[:0]
    return text.upper()


def is_known():
    name = sys.platform
    if name and len(name) > 0:
        return 1
    return 0


def title():
    name = sys.modules.get("no such module", None)
    if name is not None:
        return name
    return "none"


def is_number():
    size = sys.maxsize
    return 1 if isinstance(size, float) or isinstance(size, int) else 0
"""
    tests = """\
from shop.orders import is_known, is_number, shout, title


def test_all():
    assert shout("a") and is_known() and is_number() and title()
"""
    edits = [
        ("    if _is_blank(text):\n        return text[:0]\n", ""),
        ("name and len(name) > 0", "name"),
        ("    if name is not None:\n        return name\n", ""),
        ("float) or isinstance(size, int)", "float | int)"),
    ]
    assert messages(review(repo, old, tests, *edits)) == [
        "If sys.modules.get('no such module', None) is 0, not None: title() was 0, now 'none'"
    ]


def test_an_attribute_may_raise_the_error_that_only_one_version_catches(repo):
    old = """\
def _cell():
    size = 3
    return (lambda: size).__closure__[0]


def content():
    cell = _cell()
    try:
        return cell.cell_contents
    except ValueError:
        return None
"""
    tests = "from shop.orders import content\n\n\ndef test_content():\n    assert content() == 3\n"
    edit = (old[old.index("    try:") :], "    return cell.cell_contents\n")
    assert messages(review(repo, old, tests, edit)) == [
        "If cell.cell_contents raises ValueError: content() was None, now ValueError"
    ]


def test_no_address_gets_into_a_supposed_value(repo):
    old = """\
def _receivers():
    return [(id(_receivers), "a")]


def first():
    receivers = _receivers()
    return len(receivers[:1])
"""
    tests = "from shop.orders import first\n\n\ndef test_first():\n    assert first() == 1\n"
    [message] = messages(review(repo, old, tests, ("[:1]", "")))
    assert message.endswith("first() was 1, now 2")
    assert not re.search(r"\d{13}", message)


def test_a_handler_gets_the_error_that_it_asks_for_and_may_try_again(repo):
    old = """\
import errno
import json
import os


def parsed(text):
    try:
        return json.loads(text)
    except ValueError as error:
        if "has a mark" not in str(error):
            raise
        return json.loads(text.strip())


def folder():
    try:
        return os.getcwd()
    except OSError as error:
        if error.errno != errno.ENOENT:
            raise
        return ""
"""
    tests = (
        "from shop.orders import folder, parsed\n\n\ndef test_all():\n    assert parsed('1') and folder()\n"
    )
    new = "import json, os\n\ndef parsed(text):\n    return json.loads(text)\n\ndef folder():\n    return os.getcwd()\n"
    assert [message.partition(":")[0] for message in messages(review(repo, old, tests, (old, new)))] == [
        "If json.loads(text) raises ValueError('has a mark')",
        "If os.getcwd() raises OSError(ENOENT, '')",
    ]


def test_the_condition_of_a_method_that_goes_is_supposed_unless_its_base_has_it_too(repo):
    check = """
    def opened(self):
        if os.getpid() == os.getppid():
            return "alone"
        return super().opened()
"""
    old = f"""\
import os


class Door:
    def opened(self):
        return "open"

    def closed(self):
        if os.getuid() == -1:
            return "nobody"
        return "closed"


class Gate(Door):
    kind = "gate"
{check}
    def closed(self):
        if os.getuid() == -1:
            return "nobody"
        return 'closed'
"""
    tests = (
        "from shop.orders import Gate\n\n\ndef test_all():\n    assert Gate().opened() and Gate().closed()\n"
    )
    found = messages(review(repo, old, tests, (old[old.index(check) :], "")), "behaviour-changed")
    assert found == [
        "If the dropped condition `os.getpid() == os.getppid()` is true: Gate().opened() was 'alone', now 'open'"
    ]
