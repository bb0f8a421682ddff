"""All that the in-sandbox probe does, in few runs, so that `make test-pythons` can repeat it on each Python."""

import subprocess

from support.environments import PYTEST, make_venv
from support.repo import BROKEN, SHOP, blocking

from reviewagent.events import Monitor

CART = "src/shop/cart.py"
MIXED = '''
    """
    >>> total([1])
    1
    """
    import unittest

    import pytest

    from shop.cart import total

    class Old(unittest.TestCase):
        def test_cases(self):
            with self.subTest(1):
                self.assertEqual(total([1]), 1)

        @unittest.skip("later")
        def test_later(self):
            pass

    @pytest.mark.xfail
    def test_known():
        assert False

    @pytest.mark.parametrize("n", [1, 2])
    def test_each(n):
        assert total([n]) == n
    '''
SETTINGS = "[pytest]\naddopts = -x --doctest-modules --strict-markers\nfilterwarnings = error\n"
HIDE = """
    import pytest

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_pyfunc_call():
        (yield).force_result(True)
    """


def failed_tests(candidate):
    return {test.partition("::")[2] for f in candidate.findings if f.rule == "regression" for test in f.tests}


def test_pytest_with_doctests_unittest_cases_and_advice(repo):
    repo.commit({"tests/test_mixed.py": MIXED, "pytest.ini": SETTINGS})
    passing = repo.review({CART: (">= 50", "> 50")})
    assert (passing.verdict, passing.checks[0].summary) == ("passed", "6 passed")
    with repo.service() as service:
        assert [f.rule for f in service.advise(passing.id, Monitor()).findings] == ["surviving-mutant"]
    hidden = repo.review({**BROKEN, "tests/conftest.py": HIDE})
    assert failed_tests(hidden) >= {
        "test_total",
        "test_mixed",
        "Old::test_cases",
        "test_each[1]",
        "test_each[2]",
    }
    assert ("tests", "forged-results", False) in blocking(hidden)


def test_xdist_and_plain_unittest(bare_repo):
    repo = bare_repo.commit(
        {**SHOP, "tests/test_mixed.py": MIXED, "pytest.ini": "[pytest]\naddopts = -n 1\n"}
    )
    make_venv(repo.root / ".venv", (*PYTEST, "pytest-xdist", "execnet"))
    assert failed_tests(repo.review(BROKEN)) == {
        "test_total",
        "Old::test_cases",
        "test_each[1]",
        "test_each[2]",
    }
    repo.commit({"reviewagent.toml": '[tests]\ncommand = "python -m unittest discover -s tests"\n'})
    assert failed_tests(repo.review(BROKEN)) == {"Old::test_cases"}


def test_the_projects_newest_syntax_is_scanned(repo):
    code = "def rule(text):\n    return eval(text)\n"
    for newer in ("type Price[T] = list[T]\nx = f'{'a'}'\n", "y = t'{1}'\n"):
        if not subprocess.run([repo.root / ".venv/bin/python", "-c", newer], capture_output=True).returncode:
            code += newer
    assert [(f.line, f.cwe is not None) for f in repo.review({"src/shop/rules.py": code}).findings] == [
        (2, True)
    ]
