"""Changes whose effect begins far from a call's arguments, or ends far from its result."""

import re

import pytest
from support.behaviour import messages, review

pytestmark = pytest.mark.checks("behaviour")


def test_what_a_callee_does_with_another_argument_is_tried_on_its_caller(repo):
    old = """\
class Item:
    def __init__(self, name):
        self.name = name

    def text(self, quoted):
        if quoted and "~|~" in self.name:
            return repr(self.name)
        return self.name


def label(name):
    return Item(name).text(quoted=True)
"""
    tests = "from shop.orders import label\n\n\ndef test_label():\n    assert label('tea') == 'tea'\n"
    assert messages(review(repo, old, tests, ("quoted=True", "quoted=False"))) == [
        "label('~|~') was \"'~|~'\", now '~|~'"
    ]


def test_an_object_gets_the_class_that_only_one_version_asks_about(repo):
    old = """\
class Token:
    pass


class Word(Token):
    pass


class Number(Token):
    pass


def _tokens(text):
    return [type("Own", (Word,), {})() for _ in text.split()]


def counts(token):
    return isinstance(token, (Word, Number))


def count(text):
    return sum(map(counts, _tokens(text)))
"""
    tests = "from shop.orders import count\n\n\ndef test_count():\n    assert count('a b') == 2\n"
    (found,) = messages(review(repo, old, tests, ("(Word, Number)", "Word")))
    assert re.fullmatch(r"counts\((<Number>|Number\(\))\) was True, now False", found)


def test_characters_are_tried_that_a_table_gains_by_number_or_a_text_loses(repo):
    old = """\
_NARROW = ((0x300, 0x36F),)
_MARKS = "abcdefghijklmnopqrstuvwxyz ABCDEFGHIJKLMNOPQRSTUVWXYZ 0123456789 \\u0142"


def width(text):
    return sum(not any(low <= ord(each) <= high for low, high in _NARROW) for each in text)


def is_plain(text):
    return all(each in _MARKS for each in text)
"""
    tests = """\
from shop.orders import is_plain, width


def test_texts():
    assert width("tea") == 3 and is_plain("tea")
"""
    edits = [("0x36F),", "0x36F), (0x1AB0, 0x1AB0)"), (" \\u0142", " ")]
    assert messages(review(repo, old, tests, *edits)) == [
        "is_plain('\u0142') was True, now False",
        "width('\u1ab0') was 1, now 0",
    ]


def test_a_byte_of_binary_data_gets_the_values_that_the_code_names(repo):
    old = 'def kind(frame):\n    return "last" if frame[2] & 0x48 == 0x48 else "more"\n'
    tests = """\
from shop.orders import kind


def test_kind():
    assert kind(b"\\x00\\x01\\x00\\x00") == "more"
"""
    (found,) = messages(review(repo, old, tests, ("== 0x48", "== 0x48 and frame[0]")))
    assert found.endswith("was 'last', now 'more'")


def test_a_property_a_decorated_class_and_a_private_stream_show_what_they_hold(repo):
    old = """\
import io


class Limit:
    def __init__(self, most):
        self._most = min(most, 260)

    @property
    def most(self):
        return self._most


def is_valid(most):
    return bool(Limit(most))


def model(cls):
    type.__setattr__(cls, "load", classmethod(lambda cls: cls()))
    return cls


class Report:
    def __init__(self):
        self.rows = [Limit(n) for n in range(20)]
        self.columns = [Limit(n) for n in range(20)]
        self.notes = [Limit(n) for n in range(20)]
        self._page = type("Page", (Report,), {"__init__": lambda self: None})()
        self._page._out = io.StringIO()

    def add(self, text):
        self._page._out.write(text.strip())
"""
    tests = """\
from shop.orders import Report, is_valid, model


def test_all():
    assert is_valid(5) and model(type("Order", (), {}))
    Report().add("tea")
"""
    edits = [
        ("min(most, 260)", "most"),
        ('"load"', '"_load"'),
        (".strip()", ""),
    ]
    found = "\n".join(messages(review(repo, old, tests, *edits)))
    assert "Limit(261): result.most was 260, now 261" in found
    assert re.search(r"model\(<type>\): \w+\.load was <classmethod>, now nothing", found)
    assert re.search(r"Report\(\).add\('.+'\): self._page._out was StringIO\(''\)", found)


def test_ids_and_times_of_a_tests_set_up_neither_differ_nor_end_the_search(repo):
    old = """\
import datetime
import secrets
import uuid

_RUN = f"{uuid.uuid1()} {uuid.uuid4()} {secrets.token_hex()} {datetime.datetime.utcnow()}"


def receipt(count):
    if count == 4711:
        raise ValueError("reserved")
    return {"run": _RUN, "count": count}


def stamped(text):
    return f"{datetime.datetime.now().isoformat()} {text.strip()}"
"""
    tests = """\
from shop.orders import receipt


def test_receipt():
    assert receipt(1)["count"] == 1
"""
    edits = [("== 4711", "== -4711"), ("datetime.now()", "datetime.today()")]
    found = messages(review(repo, old, tests, *edits))
    assert found and all(re.match(r"receipt\(-?4711\)", each) for each in found)


def test_another_hash_is_no_difference(repo):
    old = """\
class Size:
    def __init__(self, width, height):
        self.width, self.height = width, height
        self._hash = hash((width, height))

    def __hash__(self):
        return self._hash + 1
"""
    tests = "from shop.orders import Size\n\n\ndef test_size():\n    assert len({Size(1, 2)}) == 1\n"
    edits = [("(width, height))", "(height, width))"), ("+ 1", "+ 2")]
    assert messages(review(repo, old, tests, *edits)) == []


def test_what_parts_the_versions_in_one_call_is_supposed_in_the_others(repo):
    old = """\
import ast


class _Imports(ast.NodeVisitor):
    def __init__(self):
        self._names = set()

    def visit_ImportFrom(self, node):
        if node.level == 0 and node.module == "typing":
            self._names.update(each.name for each in node.names)


def uses_typing(source):
    imports = _Imports()
    imports.visit(ast.parse(source))
    return any(f"{name}[int]" in source for name in imports._names)
"""
    tests = """\
import pytest
from shop.orders import uses_typing


@pytest.mark.parametrize(
    ("source", "expected"),
    [("from a import B", False), ("from typing import B", False), ("from typing import B\\nx = B[int]", True)],
)
def test_source(source, expected):
    assert uses_typing(source) is expected
"""
    (found,) = messages(review(repo, old, tests, ("node.level == 0 and ", "")))
    assert "uses_typing(" in found and "was False, now True" in found


def test_a_base_that_is_gone_shows_though_its_import_goes_too(repo):
    old = "from numbers import Number\n\n\nclass NoStock(LookupError):\n    pass\n\n\nclass Price(Number):\n    pass\n"
    tests = "from shop.orders import NoStock\n\n\ndef test_error():\n    assert NoStock()\n"
    edits = [("LookupError", "Exception"), ("from numbers import Number\n", ""), ("(Number)", "")]
    assert messages(review(repo, old, tests, *edits)) == [
        "issubclass(NoStock, LookupError) was True, now False",
        "issubclass(Price, Number) was True, now False",
    ]


def test_a_path_is_also_given_from_the_root_and_a_method_is_reached_by_its_name(repo):
    old = """\
from pathlib import Path


def shown(path):
    return path.relative_to(Path.cwd()) if path.is_absolute() and path.is_relative_to(Path.cwd()) else path


class Page:
    def text(self, tag):
        return getattr(self, f"write_{tag}", lambda: self._write_heading(0))()

    def _write_heading(self, level):
        return "#" * level
"""
    tests = """\
from pathlib import Path

from shop.orders import Page, shown


def test_all():
    assert shown(Path("a.txt")) == Path("a.txt") and Page().text("p") == ""
"""
    edits = [("path.relative_to(Path.cwd())", "path"), ("_write_heading", "write_heading")]
    method, path = messages(review(repo, old, tests, *edits))
    assert method.startswith("Page().text('heading') was '', now TypeError")
    assert re.match(r"shown\(\w*Path\(abspath\(", path)


def test_an_error_is_supposed_of_a_call_that_always_raises_and_a_read_in_a_cached_function(repo):
    old = """\
import functools
import sys


def _fail():
    raise KeyError


def has_failed():
    try:
        _fail()
    except BaseException:
        return True


@functools.lru_cache
def _ending():
    return "crlf" if sys.platform == "win32" else "lf"


def ending():
    return _ending()
"""
    tests = """\
from shop.orders import ending, has_failed


def test_all():
    assert has_failed() and ending() == "lf"
"""
    edits = [("except BaseException", "except Exception"), ('"crlf"', '"cr"')]
    error, read = messages(review(repo, old, tests, *edits))
    assert error.startswith("If _fail() raises BaseException: has_failed() was True, now BaseException")
    assert read.startswith("If sys.platform is 'win32', not 'linux'") and "was 'crlf', now 'cr'" in read


def test_the_entry_that_a_table_loses_is_supposed_where_the_table_is_used(repo):
    old = """\
import sys

_POSIX = {"linux", "darwin", "freebsd14"}


def is_posix():
    return sys.platform in _POSIX
"""
    tests = "from shop.orders import is_posix\n\n\ndef test_posix():\n    assert is_posix()\n"
    assert messages(review(repo, old, tests, (', "freebsd14"', ""))) == [
        "If sys.platform is 'freebsd14', not 'linux': is_posix() was True, now False"
    ]


def test_an_entry_that_varies_does_not_hide_the_rest_of_its_dict(repo):
    old = """\
import time


def report(size):
    return {"started": time.monotonic(), "size": size, "retries": 0}
"""
    tests = "from shop.orders import report\n\n\ndef test_report():\n    assert report(3)['size'] == 3\n"
    found = messages(review(repo, old, tests, (', "retries": 0', "")))
    assert found == ["report(0): result['retries'] was 0, now nothing"]


def test_the_source_that_a_printed_traceback_quotes_is_no_difference(repo):
    old = """\
import traceback


def run():
    try:
        raise NotImplementedError()
    except NotImplementedError:
        traceback.print_exc()
        return traceback.format_exc()
"""
    tests = "from shop.orders import run\n\n\ndef test_run():\n    assert run()\n"
    assert (
        messages(review(repo, old, tests, ("raise NotImplementedError()", "raise NotImplementedError"))) == []
    )
