"""Differences that take more than one changed argument to show. Each run holds several, since a run costs seconds."""

import re

import pytest
from support.behaviour import CODE, edited, messages, review, row, run_pytest

from reviewagent.gate.behaviour.crossings import as_set_up
from reviewagent.gate.behaviour.values import Call, Value, call_of, made, plain, source

pytestmark = pytest.mark.checks("behaviour")


def one_with(candidate, text):
    found = [message for message in messages(candidate) if text in message]
    assert found, messages(candidate)
    return found[0]


def test_objects_get_other_attributes_earlier_calls_and_subclasses(repo):
    old = """\
from collections import OrderedDict


class Printer:
    def __init__(self):
        self.mark = "*"

    def bold(self, text):
        if len(self.mark) > 0 and text.endswith(self.mark[0]):
            text += " "
        return self.mark + text + self.mark


class Recent:
    def __init__(self):
        self.items = OrderedDict()

    def put(self, key, value):
        if key in self.items:
            self.items.move_to_end(key)
        self.items[key] = value


class Query:
    def child(self):
        return type(self)()
"""
    tests = """\
from shop.orders import Printer, Query, Recent


def test_bold():
    assert Printer().bold("a") == "*a*"


def test_recent():
    recent = Recent()
    recent.put("a", 1)
    recent.put("b", 2)
    recent.put("a", 3)
    assert list(recent.items) == ["b", "a"]


def test_child():
    assert Query().child()
"""
    edits = [("len(self.mark) > 0 and ", ""), ("key in self.items", "self.items.get(key)")]
    candidate = review(repo, old, tests, *edits, ("type(self)()", "Query()"))
    assert one_with(candidate, "bold").startswith("(Printer() after mark = '').bold(")
    assert "list(self.items) was" in one_with(candidate, "put")
    assert one_with(candidate, "child") == "type('Sub', (Query,), {})().child() was <Sub>, now <Query>"
    assert candidate.verdict == "passed"


def test_a_files_content_and_a_variable_that_an_argument_names_are_varied(repo):
    old = """\
import os


def load(path):
    with open(path) as file:
        return [line.rstrip() for line in file if not line.startswith("#")]


def expand(name, values):
    return values.get(name, os.getenv(name, ""))


def export(name):
    os.environ.setdefault("SHOP_" + name.upper(), "on")
"""
    tests = """\
from shop.orders import expand, export, load


def test_load(tmp_path):
    (tmp_path / "list.txt").write_text("tea\\nmilk\\n")
    assert load(str(tmp_path / "list.txt")) == ["tea", "milk"]


def test_others():
    assert expand("size", {"size": "2"}) == "2"
    export("fast")
"""
    edits = [
        (' if not line.startswith("#")', ""),
        ('values.get(name, os.getenv(name, ""))', 'os.getenv(name, values.get(name, ""))'),
        ('"on"', '"yes"'),
    ]
    candidate = review(repo, old, tests, *edits)
    assert one_with(candidate, "load") == "load(file('list.txt', '#')) was [], now ['#']"
    assert re.fullmatch(
        r"expand\('(\w+)', \{'\1': ''\}\) with \1='a' was '', now 'a'", one_with(candidate, "expand")
    )
    assert one_with(candidate, "export") == "export(''): its variable SHOP_ was 'on', now 'yes'"
    pinned = repo.cli("show", candidate.id, "--as-tests").out
    assert run_pytest(repo, pinned).startswith("2 passed")
    assert run_pytest(repo.write({CODE: edited(old, *edits)}), pinned).startswith("2 failed")


def test_odd_objects_a_template_of_locals_and_a_part_far_inside_a_result(repo):
    old = """\
import re

DIGITS = "[0-9]+"
CODE = "A-%(DIGITS)s$" % locals()


def is_code(text):
    return bool(re.match(CODE, text))


def title(job):
    return job.__name__ if hasattr(job, "__name__") else "job"


class Box:
    def __init__(self, inner, label):
        self.inner, self.label = inner, label


def wrapped(label):
    box = Box(None, label.strip())
    for _ in range(3):
        box = Box([box, *(Box(None, "filler") for _ in range(15))], "outer")
    return box
"""
    tests = """\
from shop.orders import is_code, title, wrapped


def test_all():
    assert is_code("A-12")
    assert title(len) == "len"
    assert wrapped("gift").label == "outer"
"""
    edits = [("[0-9]+", "[1-9]+"), (' if hasattr(job, "__name__") else "job"', ""), (".strip()", "")]
    candidate = review(repo, old, tests, *edits)
    assert one_with(candidate, "is_code") == "is_code('A-0') was True, now False"
    assert "was 'job', now AttributeError" in one_with(candidate, "title")
    assert "result.inner[0].inner[0].inner[0].label was" in one_with(candidate, "wrapped")


def test_what_a_helper_of_the_tests_compares_is_compared_and_a_descriptor_is_no_exit(repo):
    old = """\
import ast


def names(tree):
    return [node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id != "_"]


def size(source):
    with open(source, "rb") as file:
        return len(file.name) if isinstance(file.name, str) else 0
"""
    tests = """\
import ast

from shop.orders import names


def check(text, *wanted):
    found = names(ast.parse(text))
    assert found == list(wanted)


def test_names():
    check("a + b", "a", "b")
"""
    candidate = review(repo, old, tests, (' and node.id != "_"', ""), ("else 0", "else len('')"))
    assert [message for message in messages(candidate) if not message.startswith("check(")] == []
    assert "'_" in one_with(candidate, "check(")


def test_a_helpers_private_state_is_no_difference(repo):
    old = """\
class Tally:
    def __init__(self):
        self._seen = []

    def note(self, item):
        self._seen.append(item)
        return len(set(self._seen))


def kinds(items):
    tally = Tally()
    return [tally.note(item) for item in items]
"""
    tests = "from shop.orders import kinds\n\n\ndef test_kinds():\n    assert kinds('aab') == [1, 1, 2]\n"
    candidate = review(repo, old, tests, ("self._seen.append(item)", "self._seen.insert(0, item)"))
    assert messages(candidate) == []
    assert "1 of 1 changed function compared" in row(candidate).summary


def test_a_test_that_may_fail_pins_nothing_down(repo):
    old = "def half(count):\n    return count // 2\n"
    tests = """\
import pytest
from shop.orders import half


@pytest.mark.xfail
def test_half():
    assert half(3) == 1
"""
    candidate = review(repo, old, tests, ("count // 2", "(count + 1) // 2"))
    assert messages(candidate) == ["half(1) was 0, now 1"]


def test_an_enumeration_a_list_of_words_and_an_object_that_only_the_project_makes(repo):
    old = """\
import enum

DAYS = "monday tuesday wednesday thursday friday saturday sunday mon tue wed thu fri sat sun".split()


class Align(enum.Enum):
    left, right, middle = range(3)


def indent(align, width):
    return [0, width, width // 2][align.value]


def is_day(word):
    return word in DAYS


class Zone:
    def __init__(self, offset):
        self.hours = int(offset[1:3])

    def __len__(self):
        return self.hours


def hours(stamp):
    return Zone(stamp[-3:]).hours
"""
    tests = """\
import os
import sys

# A path that is not normalised, as many projects have it.
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "src"))
from shop.orders import Align, hours, indent, is_day


def test_all():
    assert indent(Align.left, 4) == 0
    assert is_day("monday")
    assert hours("10:00+02") == 2
"""
    edits = [("width // 2", "width // 2 + 1"), (" thu ", " "), ("return self.hours", "return self.hours + 1")]
    candidate = review(repo, old, tests, *edits)
    assert one_with(candidate, "indent") == "indent(Align.middle, 0) was 0, now 1"
    assert one_with(candidate, "is_day") == "is_day('thu') was True, now False"
    assert one_with(candidate, "Zone(").endswith(("was 0, now 1", "was 2, now 3"))


def test_what_the_changed_lines_work_on_is_varied_where_it_stands_in_the_call(repo):
    old = """\
import re


def sheets(page):
    found = []
    for tag, text in re.findall(r"<(\\w+)>([^<]*)</", page):
        if tag.upper() == "STYLE":
            found.append(_first_rule(text or None))
    return found


def _first_rule(text):
    text = text or ""
    return text.split("}")[0]


def offset(moment):
    return moment.tzinfo.utcoffset(moment).total_seconds()


def label(names):
    if isinstance(names, dict):
        names = " ".join(names.values())
    return names.upper()
"""
    tests = """\
from datetime import datetime, timezone

from shop.orders import label, offset, sheets

FILLER = "<p>Some words that have nothing to do with it, and then some more.</p>"


def test_all():
    assert sheets(FILLER * 4 + "<style>p { color: red; margin: 0 }</style>" + FILLER * 4)
    assert offset(datetime(2020, 5, 1, tzinfo=timezone.utc)) == 0
    assert label("a") == "A"
"""
    edits = [
        ('    text = text or ""\n', ""),
        ("utcoffset(moment)", "utcoffset(None)"),
        ("names.values()", "map(str.strip, names.values())"),
    ]
    candidate = review(repo, old, tests, *edits)
    assert "<style></" in one_with(candidate, "sheets(")
    assert "ZoneInfo" in one_with(candidate, "offset(")
    assert "{" in one_with(candidate, "label(")


def test_an_address_in_any_form_is_no_difference_and_hides_none(repo):
    old = """\
class Tag:
    def __init__(self, name):
        self.name = name.strip() if len(name) != 7 else name

    def __repr__(self):
        return f"<Tag {id(self):x}, number {id(type(self))}>"
"""
    tests = 'from shop.orders import Tag\n\n\ndef test_tag():\n    assert Tag("p").name == "p"\n'
    candidate = review(repo, old, tests, (" if len(name) != 7 else name", ""))
    assert ["): result.name was" in message for message in messages(candidate)] == [True]


def test_a_test_may_have_replaced_the_environment_with_a_dict(repo):
    old = "def size(options):\n    return options.size or 1\n"
    tests = """\
import os

from shop.orders import size


class Options:
    def __init__(self):
        self.size = 2


def test_size(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    assert size(Options()) == 2
"""
    assert one_with(review(repo, old, tests, (" or 1", "")), "was 1, now")


def test_an_option_of_one_test_meets_the_objects_of_another_which_were_made_on_import(repo):
    old = """\
class Span:
    def __init__(self, start=None, end=None):
        self.__start, self.__end = start, end

    def overlap(self, other, at_least=None):
        start, end = max(self.__start, other.__start), min(self.__end, other.__end)
        size = end - start if start <= end else None
        if at_least is not None:
            if size is None:
                return None
            return size if size >= at_least else 0
        return size
"""
    tests = """\
import pytest

from shop.orders import Span


@pytest.mark.parametrize("one, other", [(Span(5100, 5200), Span(5300, 5400))])
def test_apart(one, other):
    assert one.overlap(other) is None


@pytest.mark.parametrize("one, other", [(Span(10, 40), Span(20, 30))])
def test_at_least(one, other):
    assert one.overlap(other, at_least=5) == 10
"""
    candidate = review(repo, old, tests, ("            if size is None:\n                return None\n", ""))
    assert re.match(r"Span\(start=.*at_least=.* was None, now TypeError", one_with(candidate, "overlap"))


def test_a_tests_object_is_as_it_was_for_each_call_that_changes_it(repo):
    old = """\
def add(basket, name):
    basket.items.append(name)
    return len(basket.items) if name != "gift" else 0
"""
    tests = """\
from shop.orders import add


class Basket:
    def __init__(self):
        self.items = ["tea"]


def test_add():
    assert add(Basket(), "jam") == 2
"""
    candidate = review(repo, old, tests, (' if name != "gift" else 0', ""))
    assert messages(candidate) == ["add(<Basket>, 'gift') was 0, now 2"]


def test_a_lock_that_an_ended_call_left_taken_does_not_stop_the_comparison(repo):
    old = """\
import multiprocessing

LOCK = multiprocessing.Lock()


def count(box, step):
    with LOCK:
        total = 0
        while total < 10:
            total += step
    return total + box.extra


def half(number):
    return number // 2
"""
    tests = """\
from shop.orders import count, half


class Box:
    extra = 1


def test_count():
    assert count(Box(), 5) == 11


def test_half():
    assert half(4) == 2
"""
    candidate = review(repo, old, tests, ("total + box.extra", "box.extra + total"), ("// 2", "// 2 or 1"))
    assert one_with(candidate, "half(")
    assert "2 of 2 changed functions compared" in row(candidate).summary


def test_a_projects_own_generator_and_a_table_by_id_make_no_difference(repo):
    old = """\
import random

DICE = random.Random()


def toss(sides):
    return DICE.randrange(2) + sides * 0


def by_id(size):
    return {id(kind): kind.__name__ * min(size, 2) for kind in (int, Exception, type("Own", (), {}), random.Random)}
"""
    tests = """\
from shop.orders import by_id, toss


def test_both():
    assert toss(2) in (0, 1) and by_id(1)
"""
    candidate = review(repo, old, tests, ("sides * 0", "0 * sides"), ("min(size, 2)", "min(2, size)"))
    assert row(candidate).summary.startswith("no difference found; 2 of 2")


def test_what_a_call_leaves_in_files_trees_and_its_module_is_compared(repo):
    old = """\
import sqlite3

LAST = None


def finish(file):
    file.close()


def mark(element):
    element.set("seen", "yes")


def remember(name):
    global LAST
    LAST = name.strip()


def store(path, name):
    with sqlite3.connect(path) as database:
        database.execute("create table names (name)")
        database.execute("insert into names values (?)", (name.strip(),))
    database.close()


def withdraw(account, amount):
    if amount > account["left"]:
        raise ValueError("too much")
    account["left"] -= amount


def scaler(factor):
    return lambda number: number * factor
"""
    tests = """\
from xml.etree.ElementTree import Element

from shop.orders import finish, mark, remember, scaler, store, withdraw


def test_file(tmp_path):
    finish((tmp_path / "a").open("wb"))


def test_database(tmp_path):
    store(str(tmp_path / "names.db"), " a")


def test_others():
    mark(Element("p"))
    remember("a")
    withdraw({"left": 3}, 2)
    scaler(2)
"""
    check = '    if amount > account["left"]:\n        raise ValueError("too much")\n    account["left"] -= amount'
    late = '    account["left"] -= amount\n    if account["left"] < 0:\n        raise ValueError("too much")'
    edits = [("file.close()", "file.flush()"), ('"yes"', '"no"'), ("name.strip()", "name"), (check, late)]
    candidate = review(repo, old, tests, *edits, ("number * factor", "number + factor"))
    assert "was <closed file>, now <open file" in one_with(candidate, "finish(")
    assert 'seen="no"' in one_with(candidate, "mark(")
    assert ": LAST was " in one_with(candidate, "remember(")
    assert "INSERT INTO" in one_with(candidate, "store(")
    assert ": account was " in one_with(candidate, "withdraw(")
    assert re.match(r"scaler\(.*\)\(.+\) was ", one_with(candidate, "scaler("))


def test_a_marker_and_an_attribute_named_value_are_tried_and_a_script_among_the_tests_is_no_harm(repo):
    old = """\
UNSET = object()


def show(setting):
    return "unset" if setting is UNSET else "set"


def weight(token):
    return 0 if token.value == "else" else 1
"""
    tests = """\
from shop.orders import show, weight


class Token:
    def __init__(self):
        self.value = "if"


def test_all():
    assert show(3) and weight(Token())
"""
    script = "import sys\n\nimport shop.orders\n\n\ndef main():\n    return 0\n\n\nsys.exit(main())\n"
    repo.commit({"tests/all_tests.py": script})
    edits = [('"unset" if setting is UNSET else ', ""), ('0 if token.value == "else" else ', "")]
    candidate = review(repo, old, tests, *edits)
    assert one_with(candidate, "show(") == "show(UNSET) was 'unset', now 'set'"
    assert one_with(candidate, "weight(") == "weight(<Token with value='else'>) was 0, now 1"
    assert row(candidate).summary == "2 differences that no test covers; 2 of 2 changed functions compared"


def test_a_lock_that_is_taken_before_a_fork_and_a_tests_random_numbers_do_not_stop_the_search(repo):
    old = """\
import os
import threading

_lock = threading.Lock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def _width(sink, text):
    return max(len(text), 1)


def emit(sink, text):
    with _lock:
        return _width(sink, text)
"""
    tests = """\
import random

from shop.orders import emit


def test_emit():
    class Sink:
        pass

    assert emit(Sink(), "a" * random.randint(2, 900))
"""
    candidate = review(repo, old, tests, ("max(len(text), 1)", "len(text) + (len(text) > 1)"))
    assert messages(candidate) == ["_width(<Sink>, '') was 1, now 0"]


def test_a_pattern_that_is_put_together_as_the_code_runs_gives_examples(repo):
    old = """\
import re


def is_code(text):
    return bool(re.match("|".join(chr(n) * 3 + "-" + chr(n + 1) for n in (75, 81)), text))
"""
    tests = "from shop.orders import is_code\n\n\ndef test_code():\n    assert not is_code('hello')\n"
    assert messages(review(repo, old, tests, ("(75, 81)", "(75,)"))) == [
        "is_code('QQQ-R') was True, now False"
    ]


def test_an_option_is_carried_into_the_set_up_of_other_calls():
    def method(name, receiver, *arguments):
        return call_of(Value("attr", name, (receiver,)), *arguments)._replace(data=name)

    printer = made("shop", "Printer")
    user = method("show", Value("after", None, (printer, method("configure", Value("it")))), plain("a"))
    configured = method("configure", printer).with_keyword("width", plain(3))
    found = [source(call.root, "show") for call in as_set_up(Call(configured), [Call(user)])]
    assert found == ["(Printer() after configure(width=3)).show('a')"]


def test_a_difference_is_kept_though_a_new_process_must_first_fill_its_caches(repo):
    old = """\
import functools


def _square(number):
    return number * number


@functools.cache
def _table():
    return [_square(number) for number in range(150_000)]


def square(number):
    return _table()[number] if number != 7 else 0
"""
    tests = "from shop.orders import square\n\n\ndef test_square():\n    assert square(3) == 9\n"
    assert messages(review(repo, old, tests, ("!= 7", "not in (7, 8)"))) == ["square(8) was 64, now 0"]


def test_a_method_is_given_its_own_object(repo):
    old = """\
class Basket:
    def __init__(self, names):
        self.names = names

    def take_from(self, other):
        names, other.names = other.names, []
        self.names += names
"""
    tests = """\
from shop.orders import Basket


def test_take():
    basket = Basket(["a"])
    basket.take_from(Basket(["b"]))
    assert basket.names == ["a", "b"]
"""
    edit = (
        old[old.index("        names, other") :],
        "        self.names += other.names\n        other.names = []\n",
    )
    found = messages(candidate := review(repo, old, tests, edit))
    assert "Basket(['']).take_from(<itself>): self.names was [''], now []" in found
    assert run_pytest(repo, repo.cli("show", candidate.id, "--as-tests").out).startswith(
        f"{len(found)} passed"
    )
