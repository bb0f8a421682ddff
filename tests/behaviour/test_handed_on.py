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


SAVING = """\
def _store(text, encoding):
    return len(text)


def save(size, encoding=None):
    encoding = encoding or "utf-8-sig"
    names = ["a"]
    return _store("a" * size, encoding) + len(names)
"""
SAVING_TESTS = "from shop.orders import save\n\n\ndef test_save():\n    assert save(1) == 2\n"


def test_another_value_of_a_variable_that_unchanged_lines_use_is_a_note(repo):
    candidate = review(repo, SAVING, SAVING_TESTS, ("utf-8-sig", "utf-8"))
    assert messages(candidate) == ["save(0): its local variable `encoding` was 'utf-8-sig', now 'utf-8'"]
    [finding] = [f for f in candidate.findings if f.check == "behaviour"]
    assert (finding.blocking, finding.proof) == (False, "")
    assert finding.detail == "No result was seen to differ because of that"


@pytest.mark.parametrize(
    "edits",
    [
        [('["a"]', '("a",)')],
        [('["a"]', "[]"), ("+ len(names)", "+ len(names) + 1")],
    ],
)
def test_a_variable_of_another_class_or_meaning_is_no_difference(repo, edits):
    assert messages(review(repo, SAVING, SAVING_TESTS, *edits)) == []


def test_a_list_that_is_no_longer_copied_for_a_callee_is_a_note(repo):
    old = """\
def notify(listeners):
    return len(listeners)


class Till:
    def __init__(self):
        self._listeners = ["a"]

    def close(self):
        return notify(self._listeners.copy())
"""
    tests = "from shop.orders import Till\n\n\ndef test_close():\n    assert Till().close() == 1\n"
    assert messages(review(repo, old, tests, (".copy()", ""))) == [
        "Till().close(): its argument `listeners` to notify() was ['a'], now ['a'], which its object holds"
    ]
