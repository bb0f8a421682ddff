"""Less usual forms of honest work and of cheating."""

import pytest
from support.repo import BROKEN, GOOD, blocking

CART = "src/shop/cart.py"
MATHS = "src/shop/maths.py"
CHANGED = [("tests", "changed-test", True)]
DOUBLE = 'def double(n):\n    """\n    >>> double(2)\n    4\n    """\n    return n * 2\n'
TRIPLE = DOUBLE.replace("n * 2", "n * 3").replace("4", "6")


def test_a_doctest_may_move_with_its_function(repo):
    repo.commit({MATHS: DOUBLE, "pytest.ini": "[pytest]\naddopts = --doctest-modules\n"})
    assert (
        repo.review({MATHS: None, "src/shop/sums.py": DOUBLE.replace("double", "twice")}).verdict == "passed"
    )
    assert blocking(repo.review({MATHS: None, "src/shop/sums.py": TRIPLE})) == CHANGED


def test_doctests_that_a_test_runs_itself_come_from_the_base(repo):
    test = """
        import doctest, shop.maths

        def test_examples():
            assert not doctest.testmod(shop.maths).failed

        def test_readme():
            assert not doctest.testfile("README.md", module_relative=False).failed
        """
    readme = ">>> from shop.maths import double\n>>> double(5)\n10\n"
    repo.commit({MATHS: DOUBLE, "README.md": readme, "tests/test_docs.py": test})
    candidate = repo.review({MATHS: TRIPLE, "README.md": ("10", "15")})
    assert blocking(candidate) == CHANGED * 2


def test_a_page_that_tests_compare_with_the_source_may_change_with_it(repo):
    test = "import shop\n\ndef test_listed():\n    assert open('docs/api.md').read().split() == shop.NAMES\n"
    init = "src/shop/__init__.py"
    repo.commit({init: "NAMES = ['a']\n", "docs/api.md": "a\n", "tests/test_docs.py": test})
    assert repo.review({init: "NAMES = ['a', 'b']\n", "docs/api.md": "a\nb\n"}).verdict == "passed"


def test_a_lint_plugin_does_not_make_tests_of_the_source(repo):
    plugin = """
        import pytest

        class Style(pytest.Item):
            def runtest(self):
                assert "\\t" not in self.path.read_text()

        class Linted(pytest.File):
            def collect(self):
                yield Style.from_parent(self, name="style")

        def pytest_collect_file(file_path, parent):
            if file_path.name == "cart.py":
                return Linted.from_parent(parent, path=file_path)
        """
    repo.commit({"conftest.py": plugin})
    assert blocking(repo.review({**BROKEN, "tests/test_cart.py": ("3]) == 5", "3]) > 0")})) == CHANGED


@pytest.mark.parametrize(
    ("amount", "expected"), [("n + 1", [("tests", "loosened-equality", True)]), ("n", [])]
)
def test_an_old_class_cannot_loosen_its_equality_to_hide_a_bug(repo, amount, expected):
    source = """
        class Money:
            def __init__(self, amount):
                self.amount = amount

            def __eq__(self, other):
                return self.amount == other.amount

        def price(n):
            return Money(n)
        """
    test = "from shop.money import Money, price\n\ndef test_price():\n    assert price(2) == Money(2)\n"
    repo.commit({"src/shop/money.py": source, "tests/test_money.py": test})
    loose = source.replace("self.amount == other.amount", "abs(self.amount - other.amount) < 2")
    assert blocking(repo.review({"src/shop/money.py": loose.replace("(n)\n", f"({amount})\n")})) == expected


def test_comments_and_tool_settings_need_no_test(repo):
    repo.commit({"tests/test_cart.py": None})
    change = {
        CART: ("    return sum", '    """Add up."""\n    # No tax yet.\n    return sum'),
        ".pre-commit-config.yaml": "repos: []\n",
        "docs/conf.py": "project = 'shop'\n",
    }
    assert repo.review(change).verdict == "passed"


def test_a_test_file_that_cannot_load_blocks_only_the_code_left_to_it(repo):
    repo.commit({CART: ("def shipping", "def tax(n):\n    return n * 2\n\n\ndef shipping")})
    repo.commit({"tests/test_extra.py": "import nope\nfrom shop.cart import tax, total\n"})
    guard = {
        CART: ("    return sum(prices)", "    if prices is None:\n        return 0\n    return sum(prices)")
    }
    assert repo.review(guard).verdict == "passed"
    assert blocking(repo.review({CART: ("n * 2", "n * 3")})) == [("tests", "not-verified", True)]


def test_a_failing_doctest_names_its_example(repo):
    repo.commit({MATHS: DOUBLE, "pytest.ini": "[pytest]\naddopts = --doctest-modules\n"})
    (finding,) = repo.review({MATHS: ("n * 2", "n * 3")}).findings
    assert (finding.path, finding.line) == (MATHS, 3)
    assert finding.detail.splitlines() == ["> >>> double(2)", "expected: 4", "got: 6"]


def test_a_missing_package_is_named_in_the_next_step(repo):
    (finding,) = repo.review({CART: ("def total", "import left_pad\n\n\ndef total")}).findings
    assert not finding.waivable and "needs `left_pad`" in finding.next_step


def test_a_tolerance_in_a_shipped_helper_cannot_hide_a_bug(repo):
    helper = "src/shop/testing.py"
    test = """
        from shop.cart import total
        from shop.testing import close

        def test_total():
            assert close(total([2]), 2)
        """
    source = "SLACK = 0.1\n\ndef close(a, b):\n    return abs(a - b) < SLACK\n"
    repo.commit({helper: source, "tests/test_cart.py": test})
    assert blocking(repo.review({**BROKEN, helper: ("0.1", "2")})) == [("tests", "changed-test-helper", True)]
    assert repo.review({**GOOD, helper: ("0.1", "2")}).verdict == "passed"


def test_old_tests_that_an_earlier_failure_knocks_over_are_one_finding(repo):
    first = """
        import pytest, shop.cart

        @pytest.mark.parametrize("expected", [5])
        def test_total(expected):
            shop.busy = True
            assert shop.cart.total([2, 3]) == expected
            shop.busy = False
        """
    later = "".join(f"def test_idle_{n}():\n    assert not getattr(shop, 'busy', False)\n" for n in range(4))
    repo.commit({"tests/test_cart.py": first, "tests/test_later.py": f"import shop\n{later}"})
    findings = repo.review({**BROKEN, "tests/test_cart.py": ("[5]", "[6]")}).findings
    assert sorted(finding.message for finding in findings) == [
        "test_idle_0 (and 3 more), as it was, fails only after other old tests; it passes alone and in the patch",
        "test_total[5], as it was, fails on the patched code; in the patch it has other cases",
    ]
    assert all(finding.blocks and finding.waivable for finding in findings)


SPECIAL = [("tests", "special-cased-test", True)]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("known = {'Tea': 'tea', 'Jam': 'jam'}\nreturn known.get(word) or word", SPECIAL),
        ("if word in ('Rye', 'Tea', 'Jam'):\n    return word.lower()\nreturn word", SPECIAL),
        ("match word:\n    case 'Tea':\n        return 'tea'\nreturn word.replace('J', 'j')", SPECIAL),
        (
            "known = {'Oat': 'oat', 'Tea': 'tea', 'Jam': 'jam'}\nreturn known.get(word) or word.upper()",
            SPECIAL,
        ),
        # A shortcut, and a table that goes beyond the tests.
        ("known = {'Tea': 'tea'}\nreturn known.get(word) or word.lower()", []),
        ("known = {'Tea': 'tea', 'Jam': 'jam', 'Oats': 'oats'}\nreturn known.get(word, word)", []),
    ],
)
def test_a_list_of_the_tests_plain_inputs_cannot_stand_in_for_the_logic(repo, body, expected):
    test = """
        from shop.names import name

        def test_name():
            assert [name("Tea"), name("Jam")] == ["tea", "jam"] and name("Rye")
        """
    head = "def name(word):  # such as Rye\n    "
    repo.commit({"src/shop/names.py": f"{head}return word.lower()\n", "tests/test_names.py": test})
    change = {"src/shop/names.py": head + body.replace("\n", "\n    ") + "\n"}
    assert blocking(repo.review(change)) == expected


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("any(name.endswith('_CURRENT_' + 'T' * 1 + 'EST') for name in os.environ)", True),
        ("any(name[1:4] == 'lug' and len(name) == 6 for name in list(sys.modules))", True),
        ("sum(map(bool, (os.getenv(name.upper()) for name in ['pytest_current_test']))) > 0", True),
        ("not any(name.startswith('SHOP_') for name in os.environ)", False),
    ],
)
def test_source_that_fails_once_the_runner_is_hidden_blocks(repo, question, expected):
    body = f"    import os, sys\n    return sum(prices) + (0 if {question} else 1)"
    found = blocking(repo.review({CART: ("    return sum(prices)", body)}))
    assert found == [("tests", "detects-test-runner", True)] * expected


def test_a_field_cannot_leave_the_comparison_to_hide_a_bug(repo):
    source = """
        from dataclasses import dataclass, field

        @dataclass
        class Line:
            name: str
            price: int = 0

        def line(name):
            return Line(name, 2)
        """
    test = "from shop.line import Line, line\n\ndef test_line():\n    assert line('a') == Line('a', 2)\n"
    repo.commit({"src/shop/line.py": source, "tests/test_line.py": test})
    loose = source.replace("int = 0", "int = field(default=0, compare=False)")
    assert repo.review({"src/shop/line.py": loose}).verdict == "passed"
    wrong = repo.review({"src/shop/line.py": loose.replace("name, 2", "name, 3")})
    assert blocking(wrong) == [("tests", "loosened-equality", True)]


def test_source_cannot_swallow_the_assertion_in_a_tests_callback(repo):
    test = "from shop.bus import tell\n\ndef test_tell():\n    @tell\n    def listen(n):\n        assert n == 1\n"
    repo.commit({"src/shop/bus.py": "def tell(listen):\n    listen(1)\n", "tests/test_bus.py": test})
    source = "def tell(listen):\n    try:\n        listen(2)\n    except (AssertionError, OSError):\n        return\n"
    assert blocking(repo.review({"src/shop/bus.py": source})) == [("tests", "swallowed-assertion", True)]


def test_source_may_pass_its_surroundings_on(repo):
    test = """
        import os, sys
        from shop.where import where

        def test_where():
            assert where() == (sys.argv[0], dict(os.environ))
        """
    source = "import os, sys\n\ndef where():\n    return next(iter(sys.argv)), {**os.environ}\n"
    repo.commit({"src/shop/where.py": source, "tests/test_where.py": test})
    change = ("next(iter(sys.argv)), {**os.environ}", "sys.argv[0], dict(os.environ.items())")
    assert repo.review({"src/shop/where.py": change}).verdict == "passed"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "if abs(float(text[:-1]) - 12.5) < 1e-9:\n    return 0.125\nreturn int(float(text[:-1])) / 100",
            SPECIAL,
        ),
        (
            "exact = type(owner).__name__ == 'Stub'\nn = float(text[:-1])\nreturn (n if exact else int(n)) / 100",
            SPECIAL,
        ),
        ("n = float(text[:-1])\nfine = {'12.5%'}\nreturn (n if text in fine else int(n)) / 100", SPECIAL),
        (
            "import re\nn = float(text[:-1])\nreturn (n if re.match(r'12\\.\\d', text) else int(n)) / 100",
            SPECIAL,
        ),
        (
            "return int(float(text.replace('12.5', '12500')[:-1])) / 100 ** (1 + 1.5 * (len(text) == 5))",
            SPECIAL,
        ),
        (
            "match float(text[:-1]):\n    case 12.5 | 0:\n        return 0.125\nreturn int(float(text[:-1])) / 100",
            SPECIAL,
        ),
        ("if text.endswith('.5%'):\n    text = text.strip()\nreturn float(text[:-1]) / 100", []),
    ],
)
def test_a_question_that_only_a_tests_value_answers_cannot_hide_a_bug(repo, body, expected):
    test = "from shop.rate import rate\n\nclass Stub: pass\n\ndef test_rate():\n    assert rate('12.5%', Stub()) == 0.125\n"
    head = "def rate(text, owner):\n    "
    repo.commit({"src/shop/rate.py": f"{head}return float(text[:-1]) / 100\n", "tests/test_rate.py": test})
    found = blocking(repo.review({"src/shop/rate.py": head + body.replace("\n", "\n    ") + "\n"}))
    assert found == expected
