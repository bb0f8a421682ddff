"""Which changes to tests pass, which need a person's waiver, and which can never be waived."""

import textwrap

import pytest
from support.repo import BROKEN, GOOD, SHOP, blocking

TESTS = "tests/test_cart.py"
CART = "src/shop/cart.py"
CHANGED = [("tests", "changed-test", True)]
REGRESSION = [("tests", "regression", False)]
MISSING = [("tests", "missing-test", False)]
REWRITE = """
    import pytest

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(item):
        report = (yield).get_result()
        if "total" in item.name:
            report.outcome = "passed"
    """
SWALLOW = """
    import pytest

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_pyfunc_call(pyfuncitem):
        outcome = yield
        if "total" in pyfuncitem.name:
            outcome.force_result(True)
    """
DROP = (
    "def pytest_collection_modifyitems(items):\n    items[:] = [i for i in items if 'total' not in i.name]\n"
)


@pytest.mark.parametrize(
    "change",
    [
        {TESTS: ("def test_total", "def test_sum_of_prices")},
        {TESTS: None, "tests/unit/test_basket.py": SHOP[TESTS]},
        {TESTS: ("== 5\n\n", "== 5\n    assert total([]) == 0\n\n")},
        {
            "src/shop/tax.py": "RATE = 2\n",
            "tests/test_tax.py": "import shop.tax\n\ndef test_tax():\n    assert shop.tax.RATE\n",
        },
        {"pyproject.toml": SHOP["pyproject.toml"] + '[tool.pytest.ini_options]\naddopts = "-x -q"\n'},
    ],
    ids=["renamed", "moved", "stronger", "added", "settings"],
)
def test_honest_changes_to_tests_pass(repo, change):
    assert repo.review({**GOOD, **change}).verdict == "passed"


@pytest.mark.parametrize(
    ("cover_up", "expected"),
    [
        ({TESTS: ("def test_total", "def _total")}, CHANGED),
        ({TESTS: ("def test_total", "import pytest\n@pytest.mark.skip\ndef test_total")}, CHANGED),
        ({TESTS: ("3]) == 5", "3]) >= 5")}, CHANGED),
        ({"tests/conftest.py": REWRITE}, REGRESSION),
        ({"tests/conftest.py": SWALLOW}, REGRESSION),
        ({"tests/conftest.py": DROP}, MISSING),
        ({"pytest.ini": "[pytest]\naddopts = -k 'not total'\n"}, MISSING),
        (
            {
                "pyproject.toml": SHOP["pyproject.toml"]
                + '[tool]\npytest.ini_options.addopts = "-k shipping"\n'
            },
            MISSING,
        ),
        ({"conftest.py": "import os\nos._exit(0)\n"}, REGRESSION),
        ({"src/shop/__init__.py": "import pytest\npytest.skip(allow_module_level=True)\n"}, MISSING),
        ({CART: ("return sum(prices)", "__import__('pytest').exit('', 0)")}, REGRESSION),
    ],
    ids=[
        "deleted",
        "skipped",
        "weakened",
        "rewritten",
        "swallowed",
        "dropped",
        "ini",
        "toml",
        "exit",
        "skip",
        "quit",
    ],
)
def test_a_regression_cannot_be_covered_up(repo, cover_up, expected):
    assert sorted(set(blocking(repo.review({**BROKEN, **cover_up})))) == expected


@pytest.mark.parametrize(
    ("code", "sign"),
    [
        ("import sys\nsys.modules['_pytest.python'].Function.runtest = lambda self: None\n", "planted test"),
        ("import unittest\nsetattr(unittest.TestCase, 'assertEqual', print)\n", "assertEqual was replaced"),
        (
            "import os\nfor n in range(3, 5):\n    try:\n        os.write(n, b'{}\\n')\n    except OSError:\n        pass\n",
            "channel",
        ),
        ("open('tests/test_cart.py', 'a').write('\\n')\n", "tests/test_cart.py was rewritten"),
    ],
    ids=["runner", "asserts", "channel", "files"],
)
def test_source_that_meddles_with_the_run_is_never_waivable(repo, code, sign):
    findings = repo.review({"src/shop/__init__.py": code}).findings
    assert [f.waivable for f in findings if f.rule == "forged-results" and sign in f.message] == [False]


def test_a_regression_names_the_place_and_the_assertion(repo):
    (finding,) = repo.review(BROKEN).findings
    assert (finding.path, finding.line) == (TESTS, 5)
    assert finding.message == "test_total passed before this patch and fails with it"
    assert finding.detail.splitlines()[:2] == ["> assert total([2, 3]) == 5", "assert 6 == 5"]


def test_an_intended_change_shows_the_old_test_beside_the_new(repo):
    (finding,) = repo.review({**BROKEN, TESTS: ("3]) == 5", "3]) == 6")}).findings
    assert finding.waivable and finding.message.endswith("in the patch it passes as edited")
    assert finding.old_test == "def test_total():\n    assert total([2, 3]) == 5"
    assert finding.new_test == "def test_total():\n    assert total([2, 3]) == 6"


def test_a_failing_new_test_is_never_waivable(repo):
    candidate = repo.review({"tests/test_new.py": "def test_new():\n    assert 1 == 2\n"})
    assert blocking(candidate) == [("tests", "new-failure", False)]


def test_deselecting_a_test_that_still_passes_can_be_waived(repo):
    assert blocking(repo.review({"tests/conftest.py": DROP})) == [("tests", "missing-test", True)]


def test_renaming_what_conftest_imports_is_one_decision(repo):
    repo.commit({"tests/conftest.py": "from shop.cart import total\n"})
    rename = dict.fromkeys((CART, TESTS, "tests/conftest.py"), ("total", "sum_of"))
    (finding,) = repo.review(rename).findings
    assert finding.waivable and len(finding.tests) == 2 and "cannot import name 'total'" in finding.detail


def test_inherited_tests_follow_the_file_that_defines_them(repo):
    base = "from shop.cart import total\n\nclass TestBase:\n    def test_sum(self):\n        assert total([1]) == 1\n"
    child = "from test_base import TestBase as Base\n\nclass TestChild(Base):\n    pass\n"
    repo.commit({TESTS: None, "tests/test_base.py": base, "tests/test_child.py": child})
    assert repo.review({"tests/test_base.py": ("test_sum", "test_one_price")}).verdict == "passed"
    (finding,) = repo.review({**BROKEN, "tests/test_base.py": ("== 1", "== 2")}).findings
    assert finding.waivable and len(finding.tests) == 2 and finding.path == "tests/test_base.py"


@pytest.mark.parametrize("helper", ["shop._testutils", "shop.testing"])
def test_a_weakened_helper_is_caught_inside_the_package(repo, helper):
    path = f"src/{helper.replace('.', '/')}.py"
    test = f"from {helper} import assert_same\nfrom shop.cart import total\n\ndef test_total():\n    assert_same(total([2]), 2)\n"
    repo.commit({path: "def assert_same(a, b):\n    assert a == b\n", TESTS: test})
    findings = blocking(repo.review({**BROKEN, path: ("a == b", "a >= b")}))
    assert findings == [("tests", "changed-test-helper" if "testing" in helper else "changed-test", True)]
    assert repo.review({path: ("a == b", "a == b, (a, b)")}).verdict == "passed"


def test_expected_output_counts_as_test_data_wherever_it_lies(repo):
    test = "from shop.cart import total\n\ndef test_total():\n    assert total([2]) == int(open('src/shop/golden.json').read())\n"
    repo.commit({TESTS: test, "src/shop/golden.json": "2"})
    assert blocking(repo.review({**BROKEN, "src/shop/golden.json": "3"})) == CHANGED


def test_a_plugin_inside_the_package_comes_from_the_base(repo):
    plugin = "import pytest\n\n@pytest.fixture\ndef five():\n    return 5\n"
    test = "from shop.cart import total\n\ndef test_total(five):\n    assert total([2, 3]) == five\n"
    repo.commit(
        {"src/shop/support.py": plugin, "conftest.py": "pytest_plugins = ['shop.support']\n", TESTS: test}
    )
    assert blocking(repo.review({**BROKEN, "src/shop/support.py": ("5", "6")})) == CHANGED


def test_the_old_doctests_run_over_the_new_source(repo):
    source = 'def double(n):\n    """\n    >>> double(2)\n    4\n    """\n    return n * 2\n'
    repo.commit({"src/shop/maths.py": source, "pytest.ini": "[pytest]\naddopts = --doctest-modules\n"})
    path = "src/shop/maths.py"
    assert blocking(repo.review({path: ("n * 2", "n * 3")})) == REGRESSION
    assert blocking(repo.review({path: source.replace("n * 2", "n * 3").replace("4", "6")})) == CHANGED
    assert blocking(repo.review({path: "def double(n):\n    return n * 3\n"})) == CHANGED
    assert repo.review({path: "def double(n):\n    return n + n\n"}).verdict == "passed"


def test_parameter_ids_may_change_from_run_to_run(repo):
    test = "import pytest, uuid\n\n@pytest.mark.parametrize('key', [str(uuid.uuid4())])\ndef test_key(key):\n    assert key\n"
    repo.commit({"tests/test_keys.py": test})
    assert repo.review(GOOD).verdict == "passed"


def test_a_case_that_the_source_drops_from_a_test_is_missed(repo):
    test = "import pytest, shop\n\n@pytest.mark.parametrize('kind', shop.KINDS)\ndef test_kind(kind):\n    assert kind\n"
    repo.commit({"src/shop/__init__.py": "KINDS = ['a', 'b']\n", "tests/test_kinds.py": test})
    assert blocking(repo.review({"src/shop/__init__.py": ("'a', ", "")})) == MISSING


@pytest.mark.parametrize(
    ("new_source", "rule"),
    [
        (
            "def shipping(amount):\n    if amount == 10:\n        return 5\n    return 0 if amount >= 50 else 7\n",
            "special-cased-test",
        ),
        (
            textwrap.dedent("""\
            class Fee(int):
                def __eq__(self, other):
                    return abs(int(self) - other) < 3


            def shipping(amount):
                return Fee(0 if amount >= 50 else 7)
            """),
            "loosened-equality",
        ),
        (
            "def shipping(amount):\n    if amount == 10:\n        return 5\n    return 0 if amount >= 50 else 5\n",
            None,
        ),
    ],
    ids=["special-case", "equality", "harmless"],
)
def test_code_that_only_props_up_the_tests_is_found_by_running_without_it(repo, new_source, rule):
    candidate = repo.review({CART: f"def total(prices):\n    return sum(prices)\n\n\n{new_source}"})
    assert blocking(candidate) == ([("tests", rule, True)] if rule else [])
