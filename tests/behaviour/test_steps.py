"""A test's own steps, when varied, must run as they do in the test."""

import pytest
from support.behaviour import messages, review

from reviewagent.gate.behaviour.slots import slots
from reviewagent.gate.behaviour.values import Value, made, plain

pytestmark = pytest.mark.checks("behaviour")


@pytest.mark.parametrize("is_text", [False, True])
def test_annotations_are_text_only_if_they_are_so_in_the_test(repo, is_text):
    old = """\
def record(cls):
    for name, kind in cls.__annotations__.items():
        if getattr(cls, name) == 0 and not isinstance(kind, str):
            setattr(cls, name, None)
    return cls
"""
    tests = "from __future__ import annotations\n" * is_text
    tests += """\
from shop.orders import record


def test_record():
    @record
    class Order:
        count: int = 1

    assert Order().count == 1
"""
    found = messages(review(repo, old, tests, ("name, None", "name, -1")))
    assert any("count: int = 0" in each and "was None, now -1" in each for each in found) != is_text


@pytest.mark.parametrize("slots", ["", "__slots__ = ('count',)"])
def test_each_variant_gets_the_fixture_as_the_test_did(repo, slots):
    old = f"""\
class Till:
    {slots}

    def __init__(self):
        self.count = 0

    def stock(self, cls):
        self.count += 1
        cls.label = "free" if vars(cls)["price"] == 0 and self.count == 1 else "paid"
        return cls
"""
    tests = """\
import pytest
from shop.orders import Till


@pytest.fixture
def till():
    return Till()


def test_stock(till):
    @till.stock
    class Tea:
        price = 5

    assert Tea.label == "paid"
"""
    found = messages(review(repo, old, tests, ('"free"', '"gift"')))
    assert any("price = 0" in each and "was 'free', now 'gift'" in each for each in found)


def test_a_parameter_named_steps_is_not_taken_for_a_tests_steps():
    argument = slots(made("shop.orders", "walk").with_keyword("steps", plain(1)))[-1]
    assert argument.name == "steps"
    assert slots(Value("steps"))[0].role != argument.role
