"""Arguments that a changed function gives to another, where no result shows them."""

import pytest
from support.behaviour import messages, review

pytestmark = pytest.mark.checks("behaviour")
OLD = """\
def send(lines, timeout=None, retries=0):
    return len(list(lines))


def submit(order, timeout=30):
    return send([order], timeout=timeout, retries=0)
"""
TESTS = "from shop.orders import submit\n\n\ndef test_submit():\n    assert submit('a') == 1\n"


def test_an_option_that_is_no_longer_handed_on_is_a_note(repo):
    candidate = review(repo, OLD, TESTS, (", timeout=timeout", ""))
    assert messages(candidate) == ["submit(''): its argument `timeout` to send() was 30, now empty or None"]
    [finding] = [f for f in candidate.findings if f.check == "behaviour"]
    assert (finding.blocking, finding.proof, finding.line) == (False, "", 6)
    assert finding.detail == "No result was seen to differ because of that"


@pytest.mark.parametrize(
    "edit",
    [
        ("timeout=timeout, retries=0", "timeout"),
        ("send([order]", "send((order,)"),
        ("send([order]", "send(iter([order])"),
    ],
)
def test_the_same_arguments_in_another_form_are_no_difference(repo, edit):
    assert messages(review(repo, OLD, TESTS, edit)) == []


def test_a_callee_that_is_edited_too_may_expect_something_else(repo):
    edits = [("len(list(lines))", "len([lines])"), ("send([order]", "send(order")]
    old = OLD.replace("send", "_send")
    assert messages(review(repo, old, TESTS, *edits)) == []
