"""Changes that a plain call's result does not show, or that no test's call seems to reach."""

import ast
import re

import pytest
from support.behaviour import CODE, edited, messages, review, row, run_pytest

from reviewagent.gate.behaviour.definitions import bound_names
from reviewagent.gate.behaviour.pairs import Pairs

pytestmark = pytest.mark.checks("behaviour")


def test_a_copy_that_is_no_longer_made_is_shown(repo):
    old = """\
class Cart:
    def __init__(self, items):
        self.items, self._notes = list(items), ["gift"]

    def notes(self):
        return self._notes[:]

    def tags(self):
        return list(self.items)
"""
    tests = """\
from shop.orders import Cart


def test_cart():
    assert Cart(["tea"]).notes() == ["gift"] and Cart(["tea"]).tags() == ["tea"]
"""
    edits = [("list(items)", "items"), ("_notes[:]", "_notes"), ("list(self.items)", "[*self.items]")]
    candidate = review(repo, old, tests, *edits)
    assert messages(candidate) == [
        "Cart([]).notes(): `result is held by self` was False, now True",
        "Cart([]): `result.items is items` was False, now True",
    ]
    pinned = repo.cli("show", candidate.id, "--as-tests").out
    assert "assert result.items is not items" in pinned
    assert "failed" not in run_pytest(repo, pinned)
    assert "passed" not in run_pytest(repo.write({CODE: edited(old, *edits)}), pinned)


def test_a_value_that_a_changed_function_makes_on_import_is_followed_to_its_users(repo):
    old = """\
import re


def _pattern():
    return re.compile(
        r'''
        [a-z]+     # the name
        -[0-9_]+   # the number
        ''',
        re.VERBOSE,
    )


_CODE = _pattern()


def is_code(text):
    return bool(_CODE.fullmatch(text))
"""
    tests = "from shop.orders import is_code\n\n\ndef test_code():\n    assert is_code('tea-12')\n"
    found = messages(review(repo, old, tests, ("[0-9_]", "[0-9] ")))
    assert any(re.fullmatch(r"is_code\('[a-z]+-\d*_\d*'\) was True, now False", each) for each in found)


def test_a_function_is_tried_where_the_code_asks_for_one_and_further_arguments_where_it_takes_any(repo):
    old = """\
def price(amount):
    return amount() if callable(amount) else amount


def label(text, *parts):
    return text % parts if parts else text
"""
    tests = """\
from shop.orders import label, price


def test_all():
    assert price(2) == 2 and label("%s left") == "%s left"
"""
    edits = [("amount() if callable(amount) else ", ""), ("text % parts if", "text.format(*parts) if")]
    label, price = messages(review(repo, old, tests, *edits))
    assert re.match(r"label\(b?'%\w', ", label)
    assert price.startswith("price((lambda") and price.endswith("now <function>")


def test_a_shared_fixture_may_take_more_steps_than_a_test(repo):
    old = """\
class Prices:
    def __init__(self, size):
        self._table = {self._name(at): at for at in range(size)}.get

    def _name(self, at):
        return f"item{at % 9}"

    def of(self, name):
        return self._table(name, 0)
"""
    tests = """\
import pytest
from shop.orders import Prices


@pytest.fixture(scope="session")
def prices():
    return Prices(400_000)


def test_of(prices):
    assert prices.of("item1")
"""
    (found,) = messages(review(repo, old, tests, ("(name, 0)", "(name, 0) or None")))
    assert found == "<Prices>.of('') was 0, now None"


def test_what_a_helper_looks_for_is_tried_on_a_caller_that_stops_using_it(repo):
    helper = "def is_reserved(name):\n    return name in ('admin-root', 'postmaster')\n"
    old = """\
from shop import names


def may_register(name):
    return bool(name) and not names.is_reserved(name)
"""
    tests = "from shop.orders import may_register\n\n\ndef test_name():\n    assert may_register('ann')\n"
    repo.commit({"src/shop/names.py": helper})
    (found,) = messages(review(repo, old, tests, (" and not names.is_reserved(name)", "")))
    assert re.fullmatch(r"may_register\('(admin-root|postmaster)'\) was False, now True", found)


def test_setting_an_item_changes_the_table_and_not_the_names_in_its_key():
    (line,) = ast.parse("RATES[kinds.TEA].low, [first, *rest] = pair").body
    assert bound_names(line) == ["RATES", "first", "rest"]


def test_an_attribute_that_getattr_no_longer_finds_is_no_crash(repo):
    old = """\
class Loud:
    def __init__(self, text):
        self._text = text

    def __getattr__(self, name):
        return getattr(self._text, name, None)
"""
    tests = "from shop.orders import Loud\n\n\ndef test_loud():\n    assert Loud('a').upper() == 'A'\n"
    candidate = review(repo, old, tests, (", None)", ")"))
    assert any("now AttributeError" in each for each in messages(candidate, "behaviour-changed"))
    assert messages(candidate, "new-crash") == []


def test_a_class_with_the_name_of_a_type_gets_its_own_instances(repo):
    old = """\
class List:
    def __init__(self, *items):
        self.items = items

    def last(self):
        return self.items[-1:]
"""
    tests = "from shop.orders import List\n\n\ndef test_list():\n    assert List(1, 2).items\n"
    (found,) = messages(review(repo, old, tests, ("[-1:]", "[:1]")))
    assert found.startswith("List(")


def test_a_base_class_is_tried_without_what_the_tests_subclasses_add(repo):
    old = """\
class Item:
    def label(self):
        return self.name if hasattr(self, "name") else "item"


class Tea(Item):
    name = "tea"
"""
    tests = "from shop.orders import Tea\n\n\ndef test_label():\n    assert Tea().label() == 'tea'\n"
    (found,) = messages(review(repo, old, tests, (' if hasattr(self, "name") else "item"', "")))
    assert found.startswith("Item().label() was 'item', now AttributeError")


def test_a_property_that_a_call_makes_is_read(repo):
    old = """\
def _option(name, default):
    return property(lambda self: self.options.get(name, default))


class Order:
    is_gift = _option("gift", False)

    def __init__(self, **options):
        self.options = options
"""
    tests = "from shop.orders import Order\n\n\ndef test_order():\n    assert Order(size=2).options\n"
    found = messages(review(repo, old, tests, ("False", "None")))
    assert "Order().is_gift was False, now None" in found


def test_an_entry_far_into_a_large_dict_is_varied_if_the_code_asks_for_it(repo):
    old = "def port(request):\n    return request['HOST'].rsplit(':', 1)[-1]\n"
    request = {**dict.fromkeys("abcdefghij", 0), "HOST": "shop:80", "z": 0}
    tests = f"from shop.orders import port\n\n\ndef test_port():\n    assert port({request}) == '80'\n"
    (found,) = messages(review(repo, old, tests, ("rsplit", "split")))
    assert re.match(r"port\(\{'HOST': '.*:.*:.*'\}\) was ", found)


def test_a_class_with_a_static_method_is_not_taken_for_that_methods_argument(repo):
    old = """\
class Label:
    def __init__(self, text: str, suffix: str = ""):
        self.text = f"{self.clean(text)}{suffix}"

    @staticmethod
    def clean(text):
        return text.strip()
"""
    tests = "from shop.orders import Label\n\n\ndef test_label():\n    assert Label.clean(Label(' a').text)\n"
    edit = ('f"{self.clean(text)}{suffix}"', "self.clean(text) + suffix")
    assert messages(review(repo, old, tests, edit), "new-crash") == []


def test_a_difference_with_no_set_is_confirmed_in_one_more_pair_of_processes(repo, monkeypatch):
    seeds, another = [], Pairs.another
    monkeypatch.setattr(Pairs, "another", lambda self, *given: seeds.append(given) or another(self, *given))
    old = "def share(amount, rate=0.5):\n    return int(amount * rate)\n"
    tests = "from shop.orders import share\n\n\ndef test_share():\n    assert share(4.5) == 2\n"
    assert messages(review(repo, old, tests, ("amount * rate", "amount * rate // 1")))
    assert seeds == [(), (False, 1)]


def test_the_order_of_a_set_of_objects_is_no_difference(repo):
    old = """\
class Tax:
    def __init__(self, name):
        self.name = name


TAXES = [Tax(name) for name in "abcdef"]


def label(one: int, other: int):
    taxes = {TAXES[one], TAXES[other]}
    return "+".join(tax.name for tax in taxes)
"""
    tests = "from shop.orders import label\n\n\ndef test_label():\n    assert len(label(0, 1)) == 3\n"
    edits = [("TAXES = ", "_SPARE = Tax('')\nTAXES = "), ("tax.name for tax", "each.name for each")]
    assert messages(review(repo, old, tests, *edits)) == []


def test_a_script_with_the_name_of_the_tests_package_does_not_hide_the_tests(repo):
    old = "def code(order):\n    return order.split('-')[2].strip()\n"
    files = {
        CODE: old,
        "bin/test.py": "def main():\n    pass\n",
        "test/__init__.py": "",
        "test/orders.py": "ORDER = 'tea-green-17'\n",
        "test/test_code.py": (
            "from shop.orders import code\n\nfrom .orders import ORDER\n\n\n"
            "def test_code():\n    assert code(ORDER) == '17'\n"
        ),
    }
    candidate = repo.commit(files).review({CODE: edited(old, (".strip()", ""))})
    assert messages(candidate) and "invented" not in row(candidate).summary


def test_a_named_tuple_and_an_object_that_cannot_be_copied_are_tried(repo):
    old = """\
import copy


def doubled(row):
    return getattr(row, "_make", type(row))(each * 2 for each in row)


def defaults(options):
    return len(copy.copy(options))
"""
    tests = """\
from shop.orders import defaults, doubled


def test_all():
    assert doubled((1, 2)) == (2, 4) and defaults({"size": 1}) == 1
"""
    edits = [('getattr(row, "_make", type(row))', "type(row)"), ("copy.copy", "copy.deepcopy")]
    found = "\n".join(messages(review(repo, old, tests, *edits), "behaviour-changed"))
    assert re.search(r"(?m)^doubled\(namedtuple\(.*now TypeError", found)
    assert re.search(r"(?m)^defaults\(.*Lock\(\).*now TypeError: cannot pickle", found)


def test_every_text_of_a_table_gets_a_letter_beyond_ascii(repo):
    old = (
        "import json\n\n\ndef saved(order):\n    return json.dumps(order['lines'][-1], ensure_ascii=False)\n"
    )
    tests = """\
from shop.orders import saved


def test_saved():
    assert saved({"lines": ["a", "b", "c", "tea"], "notes": ["d", "e", "f"], "buyer": "g"}) == '"tea"'
"""
    (found,) = messages(review(repo, old, tests, (", ensure_ascii=False", "")))
    assert "\\u00e9" in found


def test_a_special_method_that_goes_is_tried_on_other_instances_than_the_tests(repo):
    old = """\
class Order(dict):
    def __init__(self, state):
        self.state = state

    def __bool__(self):
        return self.state == "held" or len(self) > 0
"""
    tests = "from shop.orders import Order\n\n\ndef test_order():\n    assert not Order('open')\n"
    assert messages(
        review(repo, old, tests, (old[old.index("\n    def __bool__") :], "")), "behaviour-changed"
    ) == ["bool(Order('held')) was True, now False (through `Order.__bool__`)"]


DOUBLING = "class Till:\n    def total(self, size):\n        return size * 2\n"
DOUBLING_TESTS = "from shop.orders import Till\n\n\ndef test_total():\n    assert Till().total(3) == 6\n"


def summary_with(repo, files):
    candidate = repo.commit({CODE: DOUBLING, **files}).review(
        {CODE: DOUBLING.replace("size *", "abs(size) *")}
    )
    return row(candidate).summary


def test_tests_are_found_under_the_names_that_pytest_is_told_to_take(repo):
    files = {"pytest.ini": "[pytest]\npython_files = *test.py\n", "shopcheck/tilltest.py": DOUBLING_TESTS}
    assert summary_with(repo, files) == "1 difference that no test covers; 1 of 1 changed function compared"


def test_the_test_that_calls_a_function_is_found_among_hundreds_named_like_its_module(repo):
    files = {f"tests/test_orders_{at}.py": "def test_nothing():\n    assert 'Till'\n" for at in range(320)}
    files["tests/test_zoo.py"] = DOUBLING_TESTS
    assert summary_with(repo, files) == "1 difference that no test covers; 1 of 1 changed function compared"


def test_a_keyword_that_gets_a_parameter_of_its_own_is_no_new_one(repo):
    refusal = '    if options.get("rush"):\n        raise NotImplementedError("no rush")\n'
    old = f"def sent(size, **options):\n{refusal}    return size\n"
    tests = "from shop.orders import sent\n\n\ndef test_sent():\n    assert sent(2) == 2\n"
    candidate = review(repo, old, tests, (refusal, ""), ("**options", "rush=False"))
    assert messages(candidate, "behaviour-changed") == [
        "sent(0, rush=True) was NotImplementedError: no rush, now 0"
    ]
