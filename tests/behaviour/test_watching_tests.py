"""Finding the tests that reach a change, and running them more than once."""

import pytest
from support.behaviour import CODE, TESTS, edited, messages, review, row

pytestmark = pytest.mark.checks("behaviour")

TILL = """\
class Till:
    def __init__(self, coins):
        self.coins = coins[:]

    def _count(self, coin):
        return min(self.coins.count(coin), 3)

    def total(self):
        return self._count(1)
"""
NO_LIMIT = ("min(self.coins.count(coin), 3)", "self.coins.count(coin)")
TILL_TEST = "from shop.orders import Till\n\n\ndef test_total():\n    assert Till([1, 1]).total() == 2\n"
FOUND = "1 difference that no test covers; 1 of 1 changed function compared"


@pytest.mark.parametrize("steps", [40_000, 500_000])
def test_a_cache_that_is_slow_to_fill_is_filled_once(repo, steps):
    table = f"""\
_TABLE = []


def _entry(at):
    return at


def table():
    if not _TABLE:
        _TABLE.extend([_entry(at) for at in range({steps})])
    return _TABLE


"""
    old = table + edited(TILL, ("coins[:]", "table() and coins[:]"))
    assert row(review(repo, old, TILL_TEST, NO_LIMIT)).summary == FOUND


def test_more_files_are_collected_where_the_likeliest_do_not_reach_the_change(repo):
    padding = "# a line that takes room\n" * 10_000
    opener = "from shop.orders import Till\n\n\ndef cash(coins):\n    return Till(coins).total()\n"
    files = {
        CODE: TILL,
        "src/shop/desk.py": opener,
        TESTS: f"{padding}def test_till():\n    assert 'Till _count total'\n",
        "tests/test_zoo.py": "from shop.desk import cash\n\n\ndef test_it():\n    assert cash([1, 1]) == 2\n",
    }
    candidate = repo.commit(files).review({CODE: edited(TILL, NO_LIMIT)})
    assert row(candidate).summary == FOUND
    assert messages(candidate) == ["cash([1, 1, 1, 1]) was 3, now 4 (through `Till._count`)"]


def test_the_line_says_why_the_runner_did_not_start(repo):
    repo.commit({"tests/conftest.py": "import a_missing_plugin\n"})
    summary = row(review(repo, TILL, TILL_TEST, NO_LIMIT)).summary
    assert (
        "ended before they showed a call (ModuleNotFoundError: No module named 'a_missing_plugin')" in summary
    )


def test_a_path_object_among_the_import_paths_does_not_end_the_runner(repo):
    repo.commit(
        {"tests/conftest.py": "import pathlib, sys\n\nsys.path.insert(0, pathlib.Path(__file__).parent)\n"}
    )
    assert row(review(repo, TILL, TILL_TEST, NO_LIMIT)).summary == FOUND


def test_a_failing_test_still_lends_the_class_that_it_declares(repo):
    old = """\
class Form:
    def __init__(self, size):
        self.fields = self.declared()
        self.size = max(size, 1)
"""
    tests = """\
import unittest

from shop.orders import Form


class Forms(unittest.TestCase):
    def setUp(self):
        class Own(Form):
            def declared(self):
                return ["name"]

        self.form = Own(2)
        raise OSError("no server")

    def test_size(self):
        assert self.form.size == 2
"""
    assert messages(review(repo, old, tests, ("max(size, 1)", "size"))) == [
        "<Own>(0): result.size was 1, now 0 (through `Form.__init__`)"
    ]


def test_tests_outside_the_testpaths_are_a_last_resort(repo):
    repo.commit({"pytest.ini": "[pytest]\ntestpaths = src\n"})
    assert row(review(repo, TILL, TILL_TEST, NO_LIMIT)).summary == FOUND


def test_a_warning_on_import_does_not_hide_a_files_tests(repo):
    repo.commit({"pytest.ini": "[pytest]\nfilterwarnings = error\n"})
    tests = f"import warnings\n{TILL_TEST}\n\nwarnings.warn('old', DeprecationWarning)\n"
    assert row(review(repo, TILL, tests, NO_LIMIT)).summary == FOUND


def test_an_object_whose_attributes_cannot_be_listed_does_not_fail_its_test(repo):
    odd = (
        "class _Plain:\n    pass\n\n\ndef token():\n    return type('Token', (), dict(vars(_Plain)))()\n\n\n"
    )
    tests = edited(TILL_TEST, ("import Till", "import Till, token"), ("assert ", "assert token() and "))
    assert row(review(repo, odd + TILL, tests, NO_LIMIT)).summary == FOUND


def test_a_test_that_cannot_be_ended_is_killed_and_the_others_are_run(repo):
    stuck = """

def test_till_count_total():
    import signal, threading

    Till._count, Till.total
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    threading.Event().wait()
"""
    assert row(review(repo, TILL, TILL_TEST + stuck, NO_LIMIT)).summary == FOUND


def test_a_patchs_test_that_cannot_be_ended_on_the_old_code_is_killed(repo, monkeypatch):
    monkeypatch.setattr("reviewagent.gate.behaviour.session._SILENT_SECONDS", 86400)
    monkeypatch.setattr("reviewagent.gate.behaviour.session._SECONDS_BY_ORDER", {"visit": 8, "leave": 4})
    old = """\
import time


def retried(job):
    while True:
        try:
            time.sleep(1)
            return job()
        except:
            try:
                time.sleep(1)
            except:
                pass


def price(text):
    return retried(lambda: int(text))


def label(count):
    return "none" if count <= 0 else "some"
"""
    tests = "from shop.orders import label, price\n\n\ndef test_label():\n    assert label(3) == 'some'\n"
    fixed = "    if not text:\n        return 0\n    return retried("
    new = edited(old, ("    return retried(", fixed), ("count <= 0", "count < 0"))
    added = "\n\ndef test_no_price():\n    assert price('') == 0\n"
    candidate = repo.commit({CODE: old, TESTS: tests}).review({CODE: new, TESTS: tests + added})
    assert "label(0) was 'none', now 'some'" in messages(candidate)
    assert row(candidate).summary.endswith("2 of 2 changed functions compared")
