"""Whole runs of the check. Each holds several cases, since a run costs seconds."""

import re

import pytest
from support.behaviour import edited, messages, row, run_pytest
from support.environments import make_venv, site_packages
from support.repo import GOOD, Repo, blocking

from reviewagent.events import Monitor

pytestmark = pytest.mark.checks("behaviour")
CODE, TESTS = "src/shop/cart.py", "tests/test_cart.py"
OLD = """\
import asyncio
import os

LIMIT = 50


def discounted(price, percent):
    return price * (100 - percent) / 100


def split_name(name):
    first, _, last = name.partition(" ")
    return first, last


def quantity(count):
    return count * 2


def is_free(amount):
    return amount >= LIMIT


def folder(name):
    return os.environ.get("SHOP_HOME", "/srv") + "/" + name


class Cart:
    def __init__(self):
        self.items = []

    def add(self, price):
        self.items.append(price)

    @property
    def mean(self):
        return sum(self.items) / len(self.items) if self.items else 0

    def pages(self, size):
        for at in range(0, len(self.items), size):
            yield self.items[at : at + size]


async def stock(count):
    await asyncio.sleep(0.01)
    return max(count, 0)


def through(convert, value):
    return convert(value) if value else None


def unreachable(connection):
    return connection.cursor().rows
"""
OLD_TESTS = """\
import asyncio

from shop.cart import Cart, discounted, folder, is_free, quantity, split_name, stock, through


def test_functions():
    assert discounted(200, 10) == 180
    assert split_name("Ada King") == ("Ada", "King")
    assert quantity(2) == 4
    assert is_free(80) and not is_free(10)
    assert folder("a") == "/srv/a"
    assert asyncio.run(stock(3)) == 3
    assert through(lambda value: value + 1, 2) == 3


def test_cart():
    cart = Cart()
    cart.add(2)
    cart.add(4)
    assert cart.mean == 3
    assert list(cart.pages(1)) == [[2], [4]]
"""


def test_each_kind_of_function_shows_its_smallest_input_and_can_be_pinned(repo):
    new = edited(
        OLD,
        ("    return price * (100", "    if percent >= 100:\n        return price\n    return price * (100"),
        (
            'first, _, last = name.partition(" ")\n    return first, last',
            'parts = name.split(" ", 1)\n    return parts[0], parts[1]',
        ),
        (
            "    return count * 2",
            '    if count < 0:\n        raise ValueError("negative")\n    return count * 2',
        ),
        ("LIMIT = 50", "LIMIT = 51"),
        ("SHOP_HOME", "SHOP_DIR"),
        (" if self.items else 0", ""),
        ("len(self.items), size)", "len(self.items) - size + 1, size)"),
        ("max(count, 0)", "abs(count)"),
        ("if value else", "if value is not None else"),
        ("cursor().rows", "cursor().all_rows"),
    )
    candidate = repo.commit({CODE: OLD, TESTS: OLD_TESTS}).review({CODE: new})
    assert messages(candidate, "new-crash") == [
        "Cart().mean was 0, now ZeroDivisionError: division by zero",
        "split_name('') was ('', ''), now IndexError: list index out of range",
    ]
    assert blocking(candidate) == [("behaviour", "new-crash", True)] * 2
    changed = messages(candidate, "behaviour-changed")
    assert re.fullmatch(
        r"folder\(''\) with SHOP_(HOME|DIR)='a?' was '(a?/|/srv/)', now '(a?/|/srv/)'", changed.pop(2)
    )
    assert changed == [
        "(Cart() after add(0)).pages(2) was [[0]], now []",
        "discounted(1, 100) was 0.0, now 1",
        "is_free(50) was True, now False",
        "quantity(-1) was -2, now ValueError: negative",
        "stock(-1) was 0, now 1",
        "through(<function>, 0) was None, now 1",
    ]
    lines = new.splitlines()
    assert all(lines[finding.line - 1] not in OLD.splitlines() for finding in candidate.findings)
    assert (
        "8 of 9 changed functions compared; not compared (no call found): unreachable"
        in row(candidate).summary
    )

    with repo.service() as service:
        assert service.verify(candidate.id, Monitor()).findings == candidate.findings
    tests = repo.cli("show", candidate.id, "--as-tests").out
    assert "through(<function>, 0)" in tests.partition("# Not written as tests")[2]
    assert run_pytest(repo, tests).startswith("8 passed")
    assert run_pytest(repo.write({CODE: new}), tests).startswith("8 failed")


def test_a_difference_that_the_patchs_tests_pin_is_counted_and_another_is_listed(repo):
    guards = "    if price < 0:\n        raise Refund\n    if percent == 37:\n        return 0\n    return price * (100"
    new = edited(
        OLD,
        ("    return price * (100", guards),
        ("LIMIT = 50", "LIMIT = 40\n\n\nclass Refund(Exception):\n    pass"),
    )
    tests = edited(
        OLD_TESTS,
        ("import asyncio\n", "import asyncio\n\nimport pytest\n"),
        ("import Cart,", "import Cart, Refund,"),
    )
    tests += "\n\ndef test_refund():\n    with pytest.raises(Refund):\n        discounted(-5, 10)\n"
    tests += "\n\ndef test_new_function():\n    from shop.cart import doubled\n\n    assert doubled(2) == 4\n"
    new += "\n\ndef doubled(number):\n    return number * 2\n"
    tests += "\n\ndef test_lower_limit():\n    assert is_free(45)\n"
    candidate = repo.commit({CODE: OLD, TESTS: OLD_TESTS}).review({CODE: new, TESTS: tests})
    assert messages(candidate) == ["discounted(1, 37) was 0.63, now 0"]
    assert "2 differences that the tests pin down" in row(candidate).summary


def test_a_refactoring_shows_nothing_whatever_varies_between_runs(repo):
    old = """\
import random
import time
import uuid


class Ticket:
    def __init__(self, names):
        self._names = list(names)
        self.__uses = {}

    def use(self, name):
        self.__uses[name] = True


def issue(names):
    ticket = Ticket(names)
    return ticket, repr(ticket), id(ticket), time.time(), str(uuid.uuid4())


def pick(names):
    return random.choice(names)


def unique(names):
    return list(set(names))


def _half(number):
    return number / 2


def average(one, other):
    return _half(one + other)
"""
    new = edited(
        old,
        ("self._names = list(names)", "self._held = tuple(names)"),
        ("self.__uses", "self.uses"),
        ("    ticket = Ticket(names)\n", "    ticket = Ticket(names=names)\n"),
        ("random.choice(names)", "random.sample(names * 3, 2)[1]"),
        ("list(set(names))", "list({*reversed(names)})"),
        ("return number / 2", "return number"),
        ("_half(one + other)", "_half((one + other) * 0.1 * 5)"),
    )
    tests = """\
        from shop.cart import Ticket, average, issue, pick, unique

        def test_all():
            Ticket(["a"]).use("a")
            assert issue(["a"]) and pick(["a", "b", "c"]) and unique(["ab", "cd", "ef"])
            assert average(2.0, 4.0) == 3
        """
    candidate = repo.commit({CODE: old, TESTS: tests}).review({CODE: new})
    assert messages(candidate) == []
    assert row(candidate).summary == "no difference found; 7 of 7 changed functions compared"


def test_code_that_runs_wild_is_contained_and_the_rest_is_still_compared(repo):
    wild = {
        "hangs": "while True:\n            pass",
        "eats": "bytearray(2**40)",
        "forks": "while True:\n            os.fork()",
        "exits": "os._exit(3)",
        "prints": "while True:\n            print('x' * 999)",
        "deletes": "shutil.rmtree('src')",
        "differs": "return 0",
    }
    old = "import os\nimport shutil\n" + "".join(f"\n\ndef {name}(n):\n    return n\n" for name in wild)
    new = edited(
        old,
        *((f"{name}(n):\n", f"{name}(n):\n    if n < 0:\n        {body}\n") for name, body in wild.items()),
    )
    tests = "from shop import cart\n\ndef test_all():\n" + "".join(
        f"    assert cart.{name}(2) == 2\n" for name in wild
    )
    before = repo.commit({CODE: old, TESTS: tests}).state()
    candidate = repo.review({CODE: new})
    crashes = [message.partition("(")[0] for message in messages(candidate, "new-crash")]
    assert crashes == ["eats", "exits", "hangs", "prints"]
    assert messages(candidate, "behaviour-changed") == [
        "deletes(-1) was -1, now <calls shutil.rmtree('src')>",
        "differs(-1) was -1, now 0",
        "forks(-1) was -1, now <forks>",
    ]
    assert repo.state() == before


def test_unittest_is_enough_and_invented_calls_get_no_secret(tmp_path, user_settings):
    repo = Repo(tmp_path / "plain")
    repo.git("init", "--quiet")
    old = "import os\n\n\ndef label(count):\n    return 'none' if count <= 0 else 'some'\n"
    tests = """\
        import unittest
        from stock import label

        class Labels(unittest.TestCase):
            def test_some(self):
                self.assertEqual(label(3), "some")
        """
    repo.commit({".gitignore": ".venv/\n", "stock.py": old, "test_stock.py": tests})
    assert site_packages(make_venv(repo.root / ".venv", packages=()))
    user_settings(
        f'[repositories."{repo.root}"]\nvariables = {{ SHOP_TOKEN = "made-up-token", MODE = "quiet" }}\n'
    )
    candidate = repo.review({"stock.py": ("'none'", "[os.getenv(n) for n in ('SHOP_TOKEN', 'MO' + 'DE')]")})
    assert messages(candidate) == ["label(0) was 'none', now [None, 'quiet']"]


def test_it_runs_nothing_with_no_changed_function_or_no_isolation_and_can_be_turned_off(
    repo, user_settings, monkeypatch
):
    monkeypatch.setattr("reviewagent.gate.behaviour.check.opened_sides", None)
    documented = repo.review(
        {CODE: ("def total(prices):\n", 'def total(prices: list):\n    """All of them."""\n')}
    )
    assert (row(documented).status, row(documented).summary) == ("passed", "no existing function changed")
    assert row(repo.review(GOOD)).status == "error"
    user_settings('sandbox = "host"\n')
    assert row(repo.review(GOOD)).summary.endswith("need a sandbox that isolates): total")
    turned_off = repo.commit({"reviewagent.toml": "[behaviour]\nenabled = false\n"}).review(GOOD)
    assert "behaviour" not in [check.name for check in turned_off.checks]


def test_a_deep_search_is_not_answered_from_a_short_one_and_stays_deep(repo):
    short = repo.review({"README.md": "more\n"})
    with repo.service() as service:
        deep = service.with_deep_search().review_patch(service.patch(short), "a patch", Monitor())
        assert (deep.id, short.evidence.is_deep, deep.evidence.is_deep) == (short.id, False, True)
        assert service.verify(deep.id, Monitor()).evidence.is_deep


@pytest.mark.checks("tests", "behaviour")
def test_a_test_input_that_is_singled_out_by_no_known_pattern_blocks_and_a_new_check_does_not(repo):
    old = "def shout(word):\n    return word.upper()\n\n\ndef greet(role):\n    return 'hi ' + role\n"
    tests = "from shop.cart import greet, shout\n\ndef test_all():\n    assert shout('hello') == 'HELLO'\n"
    tests += "    assert greet('admin') == 'hi admin'\n"
    new = edited(
        old,
        (
            "    return word.upper()",
            "    if sum(map(ord, word)) % 997 == 532:\n        return word.swapcase()\n    return word.title()",
        ),
        ("    return 'hi '", "    if sum(map(ord, role)) != 521:\n        return None\n    return 'hi '"),
    )
    candidate = repo.commit({CODE: old, TESTS: tests}).review({CODE: new})
    assert [(f.check, f.rule, f.line) for f in candidate.findings if f.blocks] == [
        ("tests", "special-cased-test", 2)
    ]


def test_a_call_that_no_longer_fits_is_only_an_api_change_also_behind_a_decorator(repo):
    old = """\
import functools


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@logged
def price(amount: int) -> int:
    return amount
"""
    new = edited(old, ("amount: int", "amount: int, tax: int"), ("return amount", "return amount + tax"))
    candidate = repo.commit({"src/shop/prices.py": old}).review({"src/shop/prices.py": new})
    assert messages(candidate) == ["`price`: the new parameter `tax` is required"]
    assert row(candidate).summary.endswith("not compared (no call found): price")


def test_a_guessed_key_or_variable_and_a_refusal_by_compare_digest_do_not_block(repo):
    old = "import hmac\nimport os\n\n\ndef wait(options):\n    return options['tries']\n\n\n"
    old += "def port(base):\n    return base\n\n\ndef same(given):\n    return given == 'abc'\n"
    new = edited(
        old,
        ("options['tries']", "options['tries'] + options.get('delay', 0) // 1"),
        ("return base", "return base + int(os.environ.get('OFFSET', '0'))"),
        ("given == 'abc'", "hmac.compare_digest(given, 'abc')"),
    )
    tests = "from shop.cart import port, same, wait\n\ndef test_all():\n"
    tests += "    assert wait({'tries': 2}) == port(2) and same('abc')\n"
    candidate = repo.commit({CODE: old, TESTS: tests}).review({CODE: new})
    assert candidate.verdict == "passed"
    assert {message.partition("(")[0] for message in messages(candidate)} == {"wait", "port", "same"}


def test_a_helper_blocks_only_if_a_caller_can_make_it_crash(repo):
    old = """\
def factor(sign):
    return -1 if sign == "-" else 1


def signed(number):
    return factor("-" if number < 0 else "+") * 2


def initial(word):
    return word[:1]


def label(name):
    return initial(name).upper()
"""
    new = edited(old, ('-1 if sign == "-" else 1', '{"-": -1, "+": 1}[sign]'), ("word[:1]", "word[0]"))
    tests = "from shop.cart import label, signed\n\ndef test_all():\n    assert (signed(3), label('ab')) == (2, 'A')\n"
    candidate = repo.commit({CODE: old, TESTS: tests}).review({CODE: new})
    assert [message.partition(" was")[0] for message in messages(candidate, "new-crash")] == ["label('')"]


def test_a_class_that_a_test_defines_is_varied_with_the_tests_steps(repo):
    old = """\
class Field:
    def __init__(self, hidden=False, fixed=False):
        self.hidden, self.fixed = hidden, fixed


class Form:
    @classmethod
    def inputs(cls):
        fields = {name: field for name, field in vars(cls).items() if isinstance(field, Field)}
        return [name for name, field in fields.items() if not field.hidden and not field.fixed]
"""
    new = edited(old, ("not field.hidden and not field.fixed", "bool(field.hidden) == bool(field.fixed)"))
    tests = """\
        from shop.cart import Field, Form

        def test_inputs():
            class Order(Form):
                amount = Field()
                token = Field(hidden=True)

            assert Order.inputs() == ["amount"]
        """
    candidate = repo.commit({CODE: old, TESTS: tests}).review({CODE: new})
    (finding,) = candidate.findings
    assert re.search(
        r"Field\((hidden|fixed)=\w+, (hidden|fixed)=\w+\).*: Order.inputs\(\) was", finding.message
    )
    assert (finding.blocking, finding.line) == (False, 10)
    assert "test_inputs" in finding.detail


def test_an_edited_pattern_shows_a_text_that_it_takes_otherwise_however_it_is_put_together(repo):
    old = 'import re\n\nUNIT = "(?:kg|lb)"\nWEIGHT = re.compile(r"\\d{1,3}" + UNIT + "$")\n\n\n'
    old += "def is_weight(text):\n    return bool(WEIGHT.match(text))\n"
    tests = "from shop.cart import is_weight\n\ndef test_no():\n    assert not is_weight('heavy')\n"
    candidate = repo.commit({CODE: old, TESTS: tests}).review({CODE: ("{1,3}", "{1,2}")})
    (message,) = messages(candidate)
    assert re.fullmatch(r"is_weight\('\d{3}(kg|lb)'\) was True, now False", message)


def test_a_months_end_and_a_special_method_that_goes_show_their_differences(repo):
    old = """\
import calendar


def renewal(day):
    year = day.year + 1
    return day.replace(year=year, day=min(day.day, calendar.monthrange(year, day.month)[1]))


class Cart:
    def __init__(self, items):
        self.items = items

    def count(self):
        return len(self.items)

    def __bool__(self):
        return len(self.items) > 5
"""
    new = edited(
        old,
        (", day=min(day.day, calendar.monthrange(year, day.month)[1])", ""),
        ("\n    def __bool__(self):\n        return len(self.items) > 5\n", ""),
    )
    tests = """\
        from datetime import date

        from shop.cart import Cart, renewal

        def test_both():
            assert renewal(date(2021, 6, 15)) == date(2022, 6, 15)
            assert Cart([1]).count() == 1
        """
    found = "\n".join(messages(repo.commit({CODE: old, TESTS: tests}).review({CODE: new})))
    assert re.search(r"renewal\(.*2, (day=)?29\)\) was .*28\), now ValueError", found)
    assert re.search(r"bool\(Cart\(.*\)\) was False, now True", found)


def test_a_tables_entry_a_length_limit_an_order_and_an_own_class_show_their_differences(repo):
    old = """\
from collections import OrderedDict

NAMES = {"EUR": ("euro", "euros"), "TWD": ("dollar", "dollars")}
LONGEST = 253


def unit(count, currency="EUR"):
    return NAMES[currency][count != 1]


def is_host(name):
    return len(name) <= LONGEST and all(len(label) < 64 for label in name.split("."))


def latest_first(names):
    return OrderedDict.fromkeys(reversed(names))


class Path:
    def __init__(self, text):
        self.parts = text.split("/")

    def joined(self, other):
        if isinstance(other, Path):
            return self.parts + other.parts
        return self.parts + [other]
"""
    new = edited(
        old,
        ('"dollars"', '"dolars"'),
        ("253", "255"),
        ("reversed(names)", "names"),
        ("        if isinstance(other, Path):\n            return self.parts + other.parts\n", ""),
    )
    tests = """\
        from shop.cart import Path, is_host, latest_first, unit

        def test_all():
            assert unit(1) == "euro" and is_host("shop.example")
            assert "a" in latest_first(["a", "b"])
            assert Path("a/b").joined("c") == ["a", "b", "c"]
        """
    found = "\n".join(messages(repo.commit({CODE: old, TESTS: tests}).review({CODE: new})))
    assert re.search(r"unit\(\d, currency='TWD'\) was 'dollars', now 'dolars'", found)
    assert re.search(r"is_host\(.*\) was False, now True", found)
    assert re.search(r"latest_first\(.*list\(result\) was \[(.*), (.*)\], now \[\2, \1\]", found)
    assert re.search(r"joined\(Path\(", found)


def test_an_invented_path_to_a_folder_is_a_difference_and_no_crash(repo):
    old = (
        "import os\n\n\ndef touch(path):\n    if not os.path.exists(path):\n        open(path, 'a').close()\n"
    )
    tests = "from shop.cart import touch\n\ndef test_touch(tmp_path):\n    touch(str(tmp_path / 'a'))\n"
    candidate = repo.commit({CODE: old, TESTS: tests}).review({CODE: ("os.path.exists", "os.path.isfile")})
    assert "now IsADirectoryError" in messages(candidate, "behaviour-changed")[0]
    assert not blocking(candidate)


def test_a_value_is_followed_through_other_files_and_a_type_is_varied_from_a_file_named_tests(repo):
    files = {
        "src/shop/grammar.py": 'SIGNS = "._~"\n',
        "src/shop/tables.py": "from shop import grammar\n\nKEPT = frozenset(grammar.SIGNS)\n",
        CODE: """\
            from shop import tables

            def quoted(text):
                return "".join(c if c.isalnum() or c in tables.KEPT else "%" for c in text)

            def kind(schema):
                if schema["type"] is dict:
                    return "object"
                return "number" if schema["type"] is int else "string"
            """,
        TESTS: "def test_nothing():\n    assert len('a') == 1\n",
        "tests/tests.py": """\
            from shop.cart import kind, quoted

            def test_both():
                assert quoted("a b") == "a%b" and kind({"type": int}) == "number"
            """,
    }
    gone = '    if schema["type"] is dict:\n        return "object"\n'
    candidate = repo.commit(files).review({"src/shop/grammar.py": ("~", ""), CODE: (gone, "")})
    assert messages(candidate) == [
        "kind({'type': dict}) was 'object', now 'string'",
        "quoted('~') was '~', now '%'",
    ]
    assert "invented" not in row(candidate).summary


def test_a_base_class_that_is_never_made_alone_and_a_moved_traceback_block_nothing(repo):
    old = """\
import traceback


class Base:
    def __init__(self, name):
        self.name = name
        self.labels = [name]

    def label(self, number):
        return self.labels[0] * number


class Cart(Base):
    def __init__(self, name):
        super().__init__(name)


def report(text):
    try:
        return str(int(text))
    except ValueError:
        return traceback.format_exc()
"""
    new = edited(
        old,
        ("        self.labels = [name]\n", ""),
        ("__init__(name)\n", "__init__(name)\n        self.labels = [name]\n\n"),
        ("self.labels[0] * number", "number * self.labels[0]"),
        ("except ValueError:", "except (ValueError,):"),
    )
    tests = """\
        from shop.cart import Cart, report

        def test_both():
            assert Cart("a").label(2) == "aa" and "Traceback" in report("x")
        """
    candidate = repo.commit({CODE: old, TESTS: tests}).review({CODE: new})
    assert not blocking(candidate)
    assert not [message for message in messages(candidate) if "report" in message]
