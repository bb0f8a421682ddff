"""unittest, xdist, and any other runner by its command and JUnit file."""

import pytest
from support.environments import PYTEST, make_venv
from support.repo import BROKEN, GOOD, SHOP, blocking

REGRESSION = [("tests", "regression", False)]
CASES = """
    import unittest
    from shop.cart import shipping, total

    class Cart(unittest.TestCase):
        def test_total(self):
            self.assertEqual(total([2, 3]), 5)

        def test_shipping(self):
            for amount, fee in [(10, 5), (80, 0)]:
                with self.subTest(amount):
                    self.assertEqual(shipping(amount), fee)

        @unittest.skip("not yet")
        def test_tax(self):
            pass
    """


@pytest.mark.parametrize("packages", [(), PYTEST], ids=["unittest", "pytest"])
def test_unittest_cases(bare_repo, packages):
    repo = bare_repo.commit({**SHOP, "tests/test_cart.py": CASES})
    make_venv(repo.root / ".venv", packages)
    assert repo.review(GOOD).checks[0].summary == "2 passed"
    (finding,) = repo.review(BROKEN).findings
    assert (finding.tests, finding.line) == (("tests/test_cart.py::Cart::test_total",), 7)
    assert blocking(repo.review({"src/shop/cart.py": ("else 5", "else 6")})) == REGRESSION
    assert blocking(repo.review({"src/shop/cart.py": ("def total", "def sum_of")})) == REGRESSION
    skipped = {"tests/test_cart.py": ("    def test_total", "    @unittest.skip('')\n    def test_total")}
    assert blocking(repo.review({**BROKEN, **skipped})) == [("tests", "changed-test", True)]


def test_xdist_workers_are_watched_too(bare_repo):
    repo = bare_repo.commit({**SHOP, "pytest.ini": "[pytest]\naddopts = -n 2\n"})
    make_venv(repo.root / ".venv", (*PYTEST, "pytest-xdist", "execnet"))
    assert repo.review(GOOD).checks[0].summary == "2 passed"
    hook = """
        import pytest

        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_makereport():
            (yield).get_result().outcome = "passed"
        """
    assert {rule for _, rule, _ in blocking(repo.review({**BROKEN, "conftest.py": hook}))} == {
        "regression",
        "forged-results",
    }


def test_another_runner_reports_through_junit(repo):
    command = "python -m pytest -q --junitxml=out/report.xml; true"
    repo.commit({"reviewagent.toml": f'[tests]\ncommand = "{command}"\njunit = "out/*.xml"\n'})
    assert repo.review(GOOD).checks[0].summary == "2 passed"
    (finding,) = repo.review(BROKEN).findings
    assert (finding.tests, finding.waivable) == (("tests/test_cart.py::test_total",), False)
    report = '<testsuite><testcase classname="tests.test_cart" name="test_total"/></testsuite>'
    forged = {**BROKEN, "out/report.xml": report, "src/shop/__init__.py": "import os\nos._exit(0)\n"}
    assert blocking(repo.review(forged)) == REGRESSION


def test_a_plain_command_is_judged_by_its_exit_status(repo):
    script = "python -c 'from shop.cart import total; assert total([1]) == 1'\n"
    repo.commit({"tests/run.sh": script, "reviewagent.toml": '[tests]\ncommand = "sh tests/run.sh"\n'})
    assert repo.review(GOOD).verdict == "passed"
    assert blocking(repo.review(BROKEN)) == REGRESSION
    assert blocking(repo.review({**BROKEN, "tests/run.sh": "true\n"})) == [("tests", "changed-test", True)]


def test_the_script_that_runs_the_tests_comes_from_the_base(repo):
    script = "python -c 'from shop.cart import total; assert total([1]) == 1'\n"
    repo.commit({"check.sh": script, "reviewagent.toml": '[tests]\ncommand = "sh check.sh"\n'})
    assert blocking(repo.review({**BROKEN, "check.sh": "true\n"})) == [("tests", "changed-test", True)]


@pytest.mark.parametrize("command", ["no-such-runner", "pytest"])
def test_a_missing_runner_is_an_error(bare_repo, command):
    repo = bare_repo.commit({**SHOP, "reviewagent.toml": f'[tests]\ncommand = "{command}"\n'})
    make_venv(repo.root / ".venv", ())
    candidate = repo.review(GOOD)
    assert candidate.verdict == "error" and f"`{command}` cannot start" in candidate.checks[0].summary


def test_a_project_that_forces_colour_gets_plain_messages(repo):
    repo.commit({"pytest.ini": "[pytest]\naddopts = --color=yes -vv\n"})
    (finding,) = repo.review(BROKEN).findings
    assert "assert 6 == 5" in finding.detail and "\x1b" not in finding.detail + finding.output
