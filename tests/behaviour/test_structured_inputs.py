"""Inputs with a form that few edits of single characters keep: Python source, nested tags and declarations."""

import ast
import random

import pytest
from support.behaviour import messages, review

from reviewagent.gate.behaviour.definitions import versions
from reviewagent.gate.behaviour.hints import _comparisons
from reviewagent.gate.behaviour.python_edits import PythonEditor
from reviewagent.gate.behaviour.usage import Usage
from reviewagent.gate.behaviour.values import plain

pytestmark = pytest.mark.checks("behaviour")
SOURCE = "def first(items):\n    try:\n        found = min(items)\n    finally:\n        return found\n"
LINTER = """\
import ast


def leaving(source):
    def count(node, kinds):
        if isinstance(node, (ast.While, ast.For)):
            kinds = (ast.Return,)
        return isinstance(node, kinds) + sum(count(each, kinds) for each in ast.iter_child_nodes(node))

    return count(ast.parse(source), (ast.Return, ast.Break))
"""


def test_most_edits_of_python_source_leave_it_valid():
    editor, valid = PythonEditor({"While"}, [], random.Random(0)), set()
    for text in (editor.edited(SOURCE, "import os\n") for _ in range(300)):
        try:
            valid.add(ast.dump(ast.parse(text)))
        except SyntaxError:
            continue
    assert len(valid) > 200
    assert sum("While(" in tree for tree in valid) > sum("With(" in tree for tree in valid)


@pytest.mark.parametrize("text", ["size = 1\n", "name: shop\n", "for all of you", "import é", ""])
def test_other_text_is_not_taken_for_python(text):
    assert not PythonEditor.takes(text)


def test_a_construct_that_no_tests_source_has_is_tried(repo):
    tests = f"from shop.orders import leaving\n\n\ndef test_it():\n    assert leaving({SOURCE!r}) == 1\n"
    edit = ("isinstance(node, (ast.While, ast.For))", "isinstance(node, ast.For)")
    found = messages(review(repo, LINTER, tests, edit))
    assert found
    assert found[0].startswith("leaving(")
    assert "while" in found[0]


def test_a_tagged_part_is_put_inside_itself(repo):
    old = """\
import re


def inside(page):
    tags, depth = re.findall(r"<(/?)(\\w+)>", page), 0
    for at, (end, name) in enumerate(tags):
        if name == tags[0][1]:
            depth += -1 if end else 1
        if not depth:
            return at if tags[at - 1][0] and len({name for _, name in tags}) == 1 else None
"""
    tests = "from shop.orders import inside\n\n\ndef test_it():\n    assert not inside('<list>one</list>')\n"
    edit = ("depth += -1 if end else 1", "depth = depth - 1 if end else min(depth + 1, 1)")
    assert messages(review(repo, old, tests, edit))[0].count("<list>") == 2


FIELDS = """\
import typing


def required(kind):
    found = []
    for name, hint in typing.get_type_hints(kind).items():
        if type(None) not in typing.get_args(hint):
            found.append(name)
    return found
"""
DECLARING = """\
from shop.orders import required


def test_it():
    class Order:
        size: int

    assert required(Order) == ["size"]
"""


@pytest.mark.parametrize(
    ("edit", "shown"),
    [
        (("if type(None) not in typing.get_args(hint)", "if name"), "None"),
        (
            (
                "typing.get_type_hints(kind)",
                "{n: h for n, h in typing.get_type_hints(kind).items() if n not in typing.get_type_hints(kind.__base__)}",
            ),
            "class Order(Order)",
        ),
    ],
)
def test_a_tests_class_is_declared_in_other_ways(repo, edit, shown):
    found = messages(review(repo, FIELDS, DECLARING, edit))
    found = [text.replace("Optional", "None") for text in found if text.startswith("class Order")]
    assert found
    assert shown in found[0]


def test_a_tests_class_gets_a_subclass(repo):
    old = (
        "def names(kind):\n    return [n for base in kind.__mro__[:-1] for n in vars(base) if n == 'size']\n"
    )
    tests = DECLARING.replace("required", "names").replace("size: int", "size = 1")
    found = messages(review(repo, old, tests, ("__mro__[:-1]", "__mro__[:1]")))
    assert "class Order(Order)" in found[0]


def test_a_key_that_an_untested_function_looks_for_is_added_to_another_tests_call(repo):
    old = """\
class _Rules:
    def __init__(self, schema):
        self.schema, self._lines = schema, []

    def write(self):
        self._depth = 1
        for key in self.schema:
            getattr(self, f"write_{key}", list)()
        return self._lines

    def write_limit(self):
        self._lines.append(self._depth * f"at most {self.schema['limit']}")


def rules(schema):
    return _Rules(schema).write()
"""
    tests = "from shop.orders import rules\n\n\ndef test_it():\n    assert rules({'title': 'a'}) == []\n"
    found = messages(review(repo, old, tests, ("at most", "under")))
    assert any(text.startswith("rules({'limit': ") for text in found)


def test_an_option_reaches_the_changed_function_through_keywords(repo):
    old = """\
class Page:
    def use(self, plugin, **options):
        plugin(self, **options)
        return self

    def render(self, text):
        return self._rule(text)


def bold(page, writer=None):
    page._rule = str.upper if writer is None else writer
"""
    tests = "from shop.orders import Page, bold\n\n\ndef test_it():\n    assert Page().use(bold).render('a') == 'A'\n"
    found = messages(review(repo, old, tests, ("else writer", "else str.lower")))
    assert "writer=" in found[0]


def test_a_space_is_tried_as_a_tab(repo):
    old = "def is_done(line):\n    return line.split()[:2] == ['-', '[x]']\n"
    tests = "from shop.orders import is_done\n\n\ndef test_it():\n    assert is_done('- [x] milk')\n"
    edit = ("line.split()", "line.replace(chr(9), '_').split()")
    [message] = messages(review(repo, old, tests, edit))
    assert "\\t" in message
    assert message.endswith("was True, now False")


def test_the_start_that_a_guard_asks_for_is_tried_as_the_whole_text():
    module = ast.parse("def kind(text):\n    if text.startswith('<!--'):\n        return 1\n")
    version = versions("kinds.py", module)["kind"]
    assert list(_comparisons(version, {2}, Usage())) == [("text", plain("<!--"))]


def test_a_table_gets_the_key_that_the_call_looks_up(repo):
    old = """\
class Font:
    def __init__(self, widths):
        self.widths = widths

    def width(self, code):
        found = self.widths.get(code)
        return 5 if found is None else found
"""
    tests = "from shop.orders import Font\n\n\ndef test_width():\n    assert Font({}).width(7301) == 5\n"
    edit = (old[old.index("found =") :], "return self.widths.get(code, 5)\n")
    assert messages(review(repo, old, tests, edit)) == ["Font({0: None}).width(0) was 5, now None"]


def test_a_guessed_item_for_an_empty_list_does_not_block(repo):
    old = "def names(people):\n    return [getattr(each, 'name', '') for each in people]\n"
    tests = "from shop.orders import names\n\n\ndef test_names():\n    assert names([]) == []\n"
    candidate = review(repo, old, tests, ("getattr(each, 'name', '')", "each.name"))
    assert "now AttributeError" in messages(candidate)[0]
    assert not any(finding.blocking for finding in candidate.findings)


def test_none_in_a_table_of_numbers_does_not_block(repo):
    old = """\
def width(widths, code):
    return int(widths.get(code) or 0) * 2
"""
    tests = "from shop.orders import width\n\n\ndef test_width():\n    assert width({65: 3}, 65) == 6\n"
    candidate = review(repo, old, tests, ("get(code) or 0", "get(code, 0)"))
    assert "now TypeError" in messages(candidate)[0]
    assert not any(finding.blocking for finding in candidate.findings)
