"""Set up the two trees, and tell the probe what to watch in each."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from reviewagent.gate.behaviour.api import bound_in
from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.definitions import (
    CONSTRUCTORS,
    Definition,
    Function,
    Version,
    is_public,
    names_in,
    versions,
)
from reviewagent.gate.behaviour.examples import module_name
from reviewagent.gate.behaviour.likely_tests import (
    edited_tests,
    likeliest_files,
    telling_names,
    telling_phrases,
    telling_words,
)
from reviewagent.gate.behaviour.session import Side
from reviewagent.gate.behaviour.usage import Usage
from reviewagent.gate.input import GateInput
from reviewagent.git.objects import Tree
from reviewagent.project.classify import Classifier, is_test_by_name
from reviewagent.project.secrets import without_secrets
from reviewagent.runners.suite import Suite
from reviewagent.syntax import first_line

_TESTS = re.compile(r"^(testing|specs?|t)/|(^|/)test\.py$")
_TEST_BYTES, _MORE_TEST_BYTES = 240_000, 1_500_000
_STAND_INS = """

def __getattr__(name):
    if name in {names!r}:
        return type(name, (Exception,), {{"is_stand_in": True}})
    raise AttributeError(name)
"""


@contextlib.contextmanager
def opened_sides(
    gate: GateInput, suite: Suite, changes: Changes, files: Classifier, usage: Usage, scale: float
) -> Iterator[tuple[Side, Side]]:
    """Invented arguments reach none of the user's services, and none of their secrets."""
    result, environment = gate.subject.result, suite.environment
    tests_suite = suite
    suite = replace(suite, environment=replace(environment, variables=without_secrets(environment.variables)))
    named_so = (p for p in result.entries if p.endswith(".py") and (is_test_by_name(p) or _TESTS.search(p)))
    # pytest can be told to take such names as `parsertest.py`.
    defining = result.files_matching(["-E", "^ *(async )?def test"], ["*[a-z]test.py", "*[a-z]tests.py"])
    tests = sorted({*named_so, *defining} - {f.version.path for f in changes.functions})
    edited, names = edited_tests(changes, files.is_test), telling_names(changes)
    own = [path for path in tests if path.startswith(environment.project.prefix)]
    roots: dict[str, None] = {}
    both = [v for f in changes.functions for v in (f.old, f.new) if v]
    for path in [*(version.path for version in both), *changes.paths_of_values]:
        root, usage.modules[path] = module_name(result, path)
        roots[str(environment.root / root)] = None
    named = [place for function in changes.functions for place in _changed_definitions(function, changes)]
    callers = (v for v, distance in changes.callers if distance == 1 or (not v.owner and is_public(v.name)))
    # A method that no test calls needs an instance, which the project may make for itself.
    owners = {(v.path, v.owner) for v in both if v.owner}
    makers = (
        version
        for path, owner in owners
        if path in result.entries
        for version in versions(path, changes.module(result, path)).values()
        if version.name in (f"{owner.name}.{name}" for name in CONSTRUCTORS)
    )
    near = {n for f in changes.functions for n in (*f.old_lines, *f.new_lines, *f.guard_lines[1])}
    attributes = [node for v in both for node in ast.walk(v.node) if isinstance(node, ast.Attribute)]
    attributes.sort(key=lambda node: node.lineno not in near)
    uses = (node for f in changes.functions for use in changes.callees(f).uses for node in ast.walk(use))
    attributes += (node for node in uses if isinstance(node, ast.Attribute))
    files_within = partial(likeliest_files, changes, own, names, edited)
    shared = {
        "test_files": tests,
        "files": files_within(_TEST_BYTES * scale) if suite.can("select", result) else {},
        "edited": sorted({name for found in edited.values() for name in found}),
        "names": names,
        "words": telling_words(changes),
        "phrases": telling_phrases(changes),
        "named": sorted({*named, *((v.path, v.lines[0]) for v in (*callers, *makers))}),
        "attributes": [name for name in dict.fromkeys(node.attr for node in attributes) if name[0] != "_"],
        "hidden": _hidden_attributes(changes),
        "shared": sorted(
            {(usage.modules[f.version.path], n) for f in changes.functions for n in _shared_values(f)}
        ),
        "written": sorted({(usage.modules[v.path], name) for v in both for name in _written_values(v)}),
        "roots": list(roots),
        "stored": [name for name, read in changes.reads.items() if read.is_stored],
        "retried": [name for name, read in changes.reads.items() if read.is_retried],
        "reads": {name: read.errors for name, read in changes.reads.items()},
    }
    trees = (_old_source(changes, files, edited), result)
    with contextlib.ExitStack() as stack:
        old_side, new_side = (
            Side(
                replace(stack.enter_context(suite.workspace(tree, gate.monitor)), with_services=False),
                tree,
                {**shared, "watch": changes.watched(new=tree is result)},
                lambda: tests_suite.needs_its_core,
                partial(files_within, _MORE_TEST_BYTES),
                gate.behaviour_under_way,
            )
            for tree in trees
        )
        yield old_side, new_side


def _shared_values(function: Function) -> set[str]:
    """The public values of its module or class that both versions set."""

    def of(version: Version | None) -> Iterator[str]:
        for node in ast.walk(version.node) if version else ():
            match node:
                case ast.Global(names):
                    yield from names
                case ast.Attribute(ast.Name("cls"), name, ast.Store()) if version and version.owner:
                    yield f"{version.name.rpartition('.')[0]}.{name}"

    return set(filter(is_public, of(function.old))).intersection(of(function.new))


def _written_values(version: Version) -> Iterator[str]:
    """Those of its module that it sets or alters."""
    for node in ast.walk(version.node):
        match node:
            case ast.Global(names):
                yield from names
            case (
                ast.Subscript(ast.Name(name), _, ast.Store() | ast.Del())
                | ast.Attribute(ast.Name(name), _, ast.Store())
                | ast.Attribute(ast.Name(name), "append" | "add" | "update" | "pop" | "clear" | "setdefault")
            ) if name not in version.variables:
                yield name


def _changed_definitions(function: Function, changes: Changes) -> Iterator[tuple[str, int]]:
    """The file and first line of the function, and of those inside it that hold a part of the change."""
    if not (version := function.new):
        return
    lines = function.new_lines | changes.places_of_removed(function)
    for node in (node for node in ast.walk(version.node) if isinstance(node, Definition)):
        if node is version.node or not lines.isdisjoint(range(first_line(node), (node.end_lineno or 0) + 1)):
            yield version.path, first_line(node)


def _old_source(changes: Changes, files: Classifier, edited: dict[str, set[str]]) -> Tree:
    """The base under the patch's tests. Those still load if they import a name that only the patch adds."""
    subject, objects = changes.subject, changes.subject.base.objects
    kept = {
        change.path: change.new
        for change in subject.changes
        if change.new and (files.is_test(change.path) or (not change.old and change.path.endswith(".py")))
    }
    used = {
        alias.name
        for path in edited
        for alias in ast.walk(changes.module(subject.result, path))
        if isinstance(alias, ast.alias)
    }
    used |= {name for path in edited for name in names_in(changes.module(subject.result, path))}
    contents = {}
    for path in (
        d.path for d in changes.diffs if d.path in subject.old_files and d.path in subject.new_files
    ):
        before, after = (bound_in(changes.module(tree, path)) for tree in (subject.base, subject.result))
        if (added := sorted(used & after.keys() - before.keys())) and "__getattr__" not in before:
            contents[path] = subject.old_files[path] + _STAND_INS.format(names=added).encode(
                "ascii", "backslashreplace"
            )
    tree = objects.edited(subject.base.oid, kept) if kept else subject.base.oid
    return objects.tree(objects.with_contents(tree, contents) if contents else tree)


def _hidden_attributes(changes: Changes) -> list[str]:
    """An attribute that is new, or private and gone, changes nothing for a caller."""

    def held(tree: Tree) -> set[str]:
        nodes = [
            n
            for d in changes.diffs
            for n in ast.walk(
                changes.module(
                    tree, (d.change.new_path if tree is changes.subject.result else d.change.old_path) or ""
                )
            )
        ]
        fields = {
            n.target.id for n in nodes if isinstance(n, ast.AnnAssign) and isinstance(n.target, ast.Name)
        }
        return fields | {
            n.attr for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)
        }

    was, now = held(changes.subject.base), held(changes.subject.result)
    return sorted({*(now - was), *(name for name in was - now if name.startswith("_"))})
