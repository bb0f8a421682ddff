import pytest

from reviewagent.gate.behaviour.causes import Trial
from reviewagent.gate.behaviour.outcomes import Outcome, differing, read_outcome
from reviewagent.gate.behaviour.singled_out import _is_near
from reviewagent.gate.behaviour.values import Call, Value, made


@pytest.mark.parametrize(
    ("was", "now", "differs"),
    [
        ("0.0", "-4.4408920985e-16", False),
        ("0.3", "0.300000000001", False),
        ("0.3", "0.3001", True),
        ("1.6e-19", "3.2e-19", True),
        ("0.0", "0", True),
    ],
)
def test_rounding_is_no_difference_and_a_small_number_is_still_compared(was, now, differs):
    old, new = (Outcome("returned", {"result": text}) for text in (was, now))
    assert differing(old, new, is_unusual=False) == ["result"] * differs


def test_an_item_that_is_no_longer_there_is_a_change_and_no_crash():
    def is_crash(method, error):
        call = Call(Value("call", None, (Value("attr", method, (made("shop", "Words"),)),)))
        old, new = Outcome("returned"), Outcome("raised", error=error)
        return Trial(call, None, old, new, frozenset(), ["result"]).is_crash

    assert not is_crash("__getitem__", "IndexError")
    assert is_crash("__getitem__", "TypeError") and is_crash("last", "IndexError")


@pytest.mark.parametrize("in_unittest", [True, False])
def test_an_assertion_of_unittests_fails_on_purpose_and_a_librarys_own_does_not(in_unittest):
    record = {"kind": "raised", "error": "AssertionError", "message": "", "cost": 1}
    record |= {"by_raise": True, "in_project": False, "is_standard": True, "in_unittest": in_unittest}
    assert read_outcome(record, None, new=True).is_accident != in_unittest


def test_only_texts_near_a_tests_own_can_show_that_it_is_singled_out():
    own = "select * -- a comment\nfrom foo"
    assert _is_near(own, own.replace("a comment", "")) and _is_near("ab", "") and _is_near(41, 7)
    assert not _is_near(own, "select --+full(u)\n (--comment simple")


def test_a_librarys_own_error_is_on_purpose_also_from_compiled_code():
    record = {"kind": "raised", "error": "ValidationError", "message": "", "cost": 1}
    record |= {"by_raise": False, "in_project": True, "is_standard": False, "in_unittest": False}
    assert not read_outcome(record, None, new=True).is_accident
