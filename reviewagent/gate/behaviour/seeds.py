"""The calls that a search starts from: those that the project's own tests make."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from reviewagent.gate.behaviour.causes import Mark
from reviewagent.gate.behaviour.changes import Changes, line_of
from reviewagent.gate.behaviour.definitions import Function
from reviewagent.gate.behaviour.outcomes import way_and_shapes
from reviewagent.gate.behaviour.session import Pair, Record, Site
from reviewagent.gate.behaviour.usage import Signature, Usage, maker_of
from reviewagent.gate.behaviour.values import Call, from_record, is_name
from reviewagent.gate.behaviour.ways_of_tests import Run, worth_noting


@dataclass(frozen=True, eq=False)
class Seed:
    site: Site
    # With objects made again where possible, and with the test's own objects.
    made: Call
    exact: Call
    way: frozenset[int]
    shapes: frozenset[int]
    raised: bool
    cost: float
    # The test calls it, or a library does; not the project's own code.
    is_outermost: bool
    test_passed: bool
    is_test_edited: bool
    # The changed points that its test passes. They may be of lines that only the old code has.
    test_marks: frozenset[Mark]

    @cached_property
    def has_plain_argument(self) -> bool:
        return any(v.kind == "plain" or (v.kind == "live" and v.data[2]) for v in self.made.parts)

    @cached_property
    def size(self) -> float:
        return self.made.size + self.cost / 100


def surveyed(pair: Pair, runs: list[Run], changes: Changes, budget: float, usage: Usage) -> list[Seed]:
    marks = {run.test: run.marks for run in runs}
    tests = worth_noting(runs, first=30 if changes.settings or not any(marks.values()) else 4)
    pair.new.send({"do": "survey", "tests": tests, "budget": budget})
    records = (record for record in pair.new.records() if record["kind"] == "test")
    return [
        seed for record in records for seed in _seeds(record, usage, marks.get(record["test"], frozenset()))
    ]


def _seeds(record: Record, usage: Usage, test_marks: frozenset[Mark]) -> Iterator[Seed]:
    for key, each in (item for item in record["signatures"].items() if item[1]):
        with contextlib.suppress(ValueError, SyntaxError):
            optional = {name: from_record(node) for name, node in each["optional"].items()}
            usage.signatures[key] = Signature(
                each["name"], each["path"], each["line"], optional, each["keywords"], each["rest"]
            )
    usage.members |= {key: list(filter(is_name, names)) for key, names in record["members"].items()}
    if record["code"]:
        with contextlib.suppress(ValueError, SyntaxError):
            given = {name: from_record(node) for name, node in record["parameters"].items() if is_name(name)}
            usage.tests[record["test"]] = tuple(record["code"]), given
    for call in record["calls"]:
        # A class that is only ever made as a part of its subclass may not work alone.
        is_part = bool(call["is_for_subclass"])
        try:
            settable = {name: from_record(node) for name, node in call["attributes"].items() if is_name(name)}
            made, exact = (Call(from_record(call[form]), is_unusual=is_part) for form in ("made", "exact"))
        except (ValueError, SyntaxError, RecursionError):
            continue
        direct = usage.is_called_directly
        direct[made.root.data] = direct.get(made.root.data, False) or call["is_outermost"]
        if not (call.get("raised") or is_part):
            usage.learn(made.root)
            if (callee := made.root.children[0]).kind == "attr":
                usage.made_by.setdefault(
                    maker_of(callee.children[0]), call["classes"][0] if call["classes"] else ""
                )
                for name in call["classes"]:
                    usage.learn_method(name, made.root, is_outermost=call["is_outermost"])
                    usage.attributes.setdefault(name, settable)
        site = Site(record["test"], tuple(call["code"]), call["number"])
        facts = (
            call.get("raised", True),
            call.get("cost", 0),
            call["is_outermost"],
            record["passed"],
            record["is_edited"],
            test_marks,
        )
        way, shapes = way_and_shapes(call["way"])
        yield Seed(site, made, exact, way, shapes, *facts)


def choose(function: Function, seeds: list[Seed], changes: Changes, count: int) -> list[Seed]:
    """Few and small, but between them on every way through the function that the tests take."""
    own = {
        point
        for point in set[int]().union(*(s.way for s in seeds))
        if changes.owner_of(point, new=True) is function
    }
    ways = {seed: seed.way & own for seed in seeds}
    left = [seed for seed in seeds if ways[seed]]
    lines = changes.lines_at_change(function)
    near = {point for point in own if line_of(point) in lines or changes.is_changed(point, new=True)}
    on_change = {seed for seed in left if ways[seed] & near}
    chosen: list[Seed] = []
    passed: set[int] = set()
    whole_ways: set[frozenset[int]] = set()
    tested: set[Mark] = set()
    codes = Counter[object]()
    # Each subclass may have a table of that name, and only one class's has changed.
    owners = [setting.owner.rpartition(".")[2] for setting in function.settings if setting.owner]

    def worth(seed: Seed) -> float:
        is_direct = function.is_at(seed.site.code)
        alike = codes[seed.site.code]
        novelty = (
            1
            + min(len(ways[seed] - passed), 3)
            + min(len(seed.shapes - passed), 2)
            + 3 * (seed in on_change) * (1 + (ways[seed] not in whole_ways))
            + 2 * bool(seed.test_marks)
        )
        weight = (
            (1 + is_direct)
            * (1 + seed.is_outermost)
            * (0.5 if seed.raised else 1)
            * (0.6 if seed.made.is_live else 1)
        )
        weight *= 1 if seed.has_plain_argument else 0.3
        weight *= (
            10
            if any(name in seed.made.identity or name.lower() in seed.site.test.lower() for name in owners)
            else 1
        )
        # Removed lines leave no trace in a call's way. The test's own call is the likeliest to have run them.
        novelty += (30 if seed.is_outermost else 3) * bool(seed.test_marks - tested)
        return novelty * weight / (1 + alike) / (1 + seed.size / 150)

    left = sorted(left, key=worth, reverse=True)[: 4 * count]
    while left and len(chosen) < count:
        chosen.append(best := max(left, key=worth))
        left.remove(best)
        passed |= ways[best] | best.shapes
        whole_ways.add(ways[best])
        tested |= best.test_marks if best.is_outermost or best in on_change else set()
        codes[best.site.code] += 1
    return chosen


def fit_for(function: Function, seeds: list[Seed], changes: Changes) -> list[Seed]:
    """A private function that changes along with its caller may have a new job: then only the caller counts."""

    def is_internal(seed: Seed) -> bool:
        called = changes.function_at(seed.site.code[0], seed.site.code[2])
        if not called or seed.is_outermost:
            return False
        is_nested = seed.site.code[2] != called.version.lines[0]
        return not called.old or (not is_nested and changes.has_new_job(called))

    reaching = [s for s in seeds if any(changes.owner_of(p, new=True) is function for p in s.way)]
    return [seed for seed in reaching if not is_internal(seed)]


def any_calls(seeds: list[Seed], changes: Changes) -> list[Seed]:
    """For a value that is read on import or kept in a table, no way through the code shows who depends on it."""
    owners = {setting.owner.rpartition(".")[2] for setting in changes.settings if setting.owner}
    owners |= {f.version.owner.name for f in changes.functions if f.version.owner and not f.new}
    outer = [seed for seed in seeds if seed.is_outermost and not seed.raised]
    turns: dict[object, int] = {}
    ranks = {}
    for seed in sorted(outer, key=lambda seed: seed.size):
        turns[seed.site.code] = turns.get(seed.site.code, 0) + 1
        is_named = any(name in seed.made.identity for name in owners)
        ranks[seed] = (not seed.test_marks, not is_named, turns[seed.site.code])
    return sorted(outer, key=ranks.__getitem__)
