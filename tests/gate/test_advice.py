"""Advice shows where to look, and changes neither the verdict nor an approval."""

import json

from support.repo import BROKEN, GOOD, INSECURE, SHOP

from reviewagent.events import Monitor

CART = "src/shop/cart.py"
TESTS = "tests/test_cart.py"


def advice_on(repo, change):
    before = repo.review(change)
    with repo.service() as service:
        after = service.advise(before.id, Monitor())
    assert (after.verdict, after.seal, after.checks[-1].status) == (before.verdict, before.seal, "passed")
    return [(finding.rule, finding.message) for finding in after.findings if finding.check == "advice"]


def test_an_untested_boundary_survives_as_a_sentence(repo):
    assert advice_on(repo, {CART: (">= 50", "> 50")}) == [
        ("surviving-mutant", "With `>` changed to `>=` on line 6, all tests still pass")
    ]


def test_a_well_tested_fix_is_proved_and_has_no_survivor(repo):
    change = {
        CART: ("    return sum(prices)", "    return abs(sum(prices))"),
        "tests/test_more.py": """
            from shop.cart import total

            def test_refund():
                assert total([-1]) == 1

            def test_empty():
                assert total([]) == 0
            """,
    }
    assert advice_on(repo, change) == [
        ("fails-without-fix", "test_refund fails on the old source, and so tests the change"),
        ("passes-without-fix", "test_empty is new, and passes on the old source too"),
    ]


def test_weaker_tests_and_new_dependencies_are_pointed_out(repo):
    tests = """
        import pytest
        from shop.cart import total

        def test_total():
            assert total([2, 3])

        @pytest.mark.skip
        def test_shipping():
            pass
        """
    extra = SHOP["pyproject.toml"] + '[project.optional-dependencies]\nfast = ["left-pad"]\n'
    rules = [rule for rule, _ in advice_on(repo, {TESTS: tests, "pyproject.toml": extra})]
    assert rules == ["new-dependency", "newly-skipped", "weakened-test"]
    assert advice_on(repo, {TESTS: ("def test_total", "def test_sum")}) == []


def test_lines_that_no_test_runs_are_marked_in_the_diff(repo):
    change = {
        CART: ("def shipping", "def tax(amount):\n    rate = 2\n    return amount * rate\n\n\ndef shipping")
    }
    screen = repo.cli("review", "-", "--deep", stdin=repo.patch(change)).out
    assert "No test runs lines 6 to 7" in screen
    assert [line.split()[0] for line in screen.splitlines() if "no test runs this" in line] == ["6", "7"]


def test_a_patch_that_is_blocked_for_good_gets_no_advice(repo):
    report = repo.cli("review", "-", "--deep", "--json", stdin=repo.patch(BROKEN)).json
    assert report["checks"][-1]["status"] == "skipped"


def test_sarif_and_markdown_carry_the_findings(repo, tmp_path):
    hostile = {"README.md": "```\n</details> @someone\n"}
    patch, sarif = repo.patch({**GOOD, **INSECURE, **hostile}), tmp_path / "out.sarif"
    report = repo.cli("review", "-", "--json", "--sarif", sarif, stdin=patch).json
    (result,) = json.loads(sarif.read_text())["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "src/shop/rules.py"
    markdown = repo.cli("show", report["id"], "--markdown").out
    assert markdown.startswith("## reviewagent: blocked") and "` src/shop/rules.py:2 `" in markdown
    assert "@someone" in markdown.split("````")[1]
    assert repo.write(INSECURE).cli("scan", "--sarif", sarif).status == 1
    assert len(json.loads(sarif.read_text())["runs"][0]["results"]) == 1


def test_a_guard_that_is_only_deleted_gets_advice(repo):
    guard = "    if None in prices:\n        raise ValueError\n    return sum(prices)"
    repo.commit({CART: ("    return sum(prices)", guard)})
    assert advice_on(repo, {CART: (guard, "    return sum(prices)")}) == [
        ("surviving-mutant", "With the removed code put back on line 1, all tests still pass")
    ]


def test_a_new_line_that_no_test_needs_gets_advice(repo):
    assert advice_on(repo, {CART: ("    return sum", "    prices = set(prices)\n    return sum")}) == [
        ("surviving-mutant", "With the new code removed on line 2, all tests still pass")
    ]
