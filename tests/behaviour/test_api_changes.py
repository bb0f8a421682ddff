import pytest

pytestmark = pytest.mark.checks("behaviour")

OLD = """\
from shop.cart import total

RATE = 3


def gone(): ...
def moved(): ...
def _private(a): ...
def defaults(a, b=1, c=2): ...
def renamed(first): ...
def grown(a): ...
def stricter(a, b=0): ...


class Base:
    def kept(self): ...


class Order(Base):
    def pulled_up(self): ...
    def dropped(self): ...
"""
NEW = """\
from shop.other import moved


def _private(b): ...
def defaults(a, b=5, *, c=2): ...
def renamed(second): ...
def grown(a, b=None): ...
def stricter(a, b): ...


class Base:
    def kept(self): ...
    def pulled_up(self): ...


class Order(Base): ...
"""


def test_what_callers_lose_is_named_and_what_moved_or_grew_is_not(repo, user_settings):
    user_settings('sandbox = "host"\n')  # so that nothing is run
    repo.commit({"src/shop/api.py": OLD, "src/shop/_inner.py": "def helper(): ...\n"})
    files = {"src/shop/api.py": NEW, "src/shop/other.py": "def moved(): ...\n", "src/shop/_inner.py": None}
    candidate = repo.review(files)
    assert candidate.verdict == "passed"
    assert sorted(f.message for f in candidate.findings if f.rule == "api-changed") == [
        "`Order.dropped` is gone",
        "`RATE` is gone",
        "`defaults`: the default of `b` was 1, now 5; `c` can now be given only by name",
        "`gone` is gone",
        "`renamed`: the parameter `first` is gone; the new parameter `second` is required",
        "`stricter`: `b` no longer has a default",
    ]


def test_what_a_package_offers_from_a_private_module_is_public(repo, user_settings):
    user_settings('sandbox = "host"\n')
    old = """\
def send(order, retries=0): ...
def inner(a): ...
def moved(): ...


class Client:
    def close(self): ...
"""
    offered = "from ._client import Client, send\nfrom ._{} import moved\n"
    repo.commit({"src/shop/web/__init__.py": offered.format("client"), "src/shop/web/_client.py": old})
    files = {
        "src/shop/web/__init__.py": offered.format("other"),
        "src/shop/web/_client.py": "def send(order): ...\ndef inner(b): ...\n\n\nclass Client: ...\n",
        "src/shop/web/_other.py": "def moved(): ...\n",
    }
    assert sorted(f.message for f in repo.review(files).findings if f.rule == "api-changed") == [
        "`Client.close` is gone",
        "`send`: the parameter `retries` is gone",
    ]
