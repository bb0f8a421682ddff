"""What the changed functions get from elsewhere: parameters, attributes, and the results and errors of calls.

A read may be given another value only where the two versions would both take it from there. Otherwise one of them
might get the true value by another route, and a refactoring would seem to differ.
"""

from __future__ import annotations

import ast
import builtins
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

from reviewagent.gate.behaviour.definitions import Function, Version, called_as, code_of, is_public
from reviewagent.gate.behaviour.values import Value, plain
from reviewagent.runners.python.reviewagent_probe.behaviour.read_names import read_name, variables_set_by
from reviewagent.syntax import last_name

BUILT_IN_NAMES = {name for of in (builtins, str, bytes, list, dict, set, re, re.Match) for name in dir(of)}
# These work their result out from values that are varied anyway.
_COMPUTING = {f"{name}()" for name in BUILT_IN_NAMES}
_LONGEST_SHOWN = 60
_OPERATORS = (ast.operator, ast.cmpop)
_NOT_RUN = ("annotation", "returns", "decorator_list", "pattern")


@dataclass
class Read:
    """Of all the expressions with one `read_name`."""

    # By tree and where each ends: the expression, and 0 if it is on a changed line or a condition before one,
    # 1 if such a line uses its value, or else 2.
    places: dict[tuple[bool, int | None, int | None], tuple[ast.expr | ast.arg, int]] = field(
        default_factory=dict
    )
    # The functions in which it must keep its value.
    fixed_in: set[Function] = field(default_factory=set)
    # Of those whose versions read it unequally often, whether the old one has more.
    leanings: dict[Function, bool] = field(default_factory=dict)
    # The classes that only one version catches from it, or catches otherwise, as source.
    errors: list[str] = field(default_factory=list)
    # Arguments for such an error, from the texts and error numbers that its handlers name.
    messages: list[tuple[Value, ...]] = field(default_factory=list)
    # In each function that has it, one version only tries it again. Then only the first try is to fail.
    is_retried: bool = True
    # A changed function sets it, and from then on reads its own value.
    is_stored: bool = False

    def may_differ(self, ran: Collection[Function | None]) -> bool:
        """What leaves one function and comes to another has only moved."""
        leanings = {is_old for function, is_old in self.leanings.items() if function in ran}
        return self.fixed_in.isdisjoint(ran) and len(leanings) < 2


class _Side:
    """One version of a function, with the helpers that only its tree has."""

    def __init__(self, parts: list[tuple[Version, set[int]]]) -> None:
        self.places: dict[str, list[tuple[ast.expr | ast.arg, int]]] = {}
        self.stored: Counter[str] = Counter()
        self.terms: Counter[object] = Counter()
        # By call and class of error, whether the handler is edited.
        self.caught: dict[str, dict[str, bool]] = {}
        self.messages: dict[str, list[tuple[Value, ...]]] = {}
        # The calls after whose errors a `finally` or a `with` tidies up, and whether that part is edited.
        self.tidied: dict[str, bool] = {}
        self.uses: Counter[str] = Counter()
        # The variables that the changed lines get from other lines.
        self.inputs: set[str] = set()
        # By variable, the attributes that are read of it and the functions that get it.
        self.routes: dict[str, set[str]] = {}
        # The variables that follow from the class of another.
        self.fixed: set[str] = set()
        self.unused = {read_name(call) for version, _ in parts for call in version.unused_calls}
        self._in_handlers: set[ast.AST] = set()
        self._loops = sum(
            isinstance(n, ast.For | ast.While) for version, _ in parts for n in ast.walk(version.node)
        )
        for version, lines in parts:
            self._add(version, lines)

    def _add(self, version: Version, lines: set[int]) -> None:
        nodes = list(_running(version.node.body))
        callees = {node.func for node in nodes if isinstance(node, ast.Call)}
        near = version.with_guards(lines)
        used = {node.id for node in nodes if isinstance(node, ast.Name) and node.lineno in near}
        sources = {
            node.lineno
            for node in nodes
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id in used
        }
        feeding = {node.id for node in nodes if isinstance(node, ast.Name) and node.lineno in sources}
        classes = {n.lineno for n in nodes if isinstance(n, ast.Call) and last_name(n.func) == "type"}
        self.uses.update(n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
        on_change = {n.id for n in nodes if isinstance(n, ast.Name) and n.lineno in lines}
        for name, at in (each for node in (version.node, *nodes) for each in variables_set_by(node)):
            if name[-1] == "=" and at.lineno in lines:
                self.stored[name] += 1
                continue
            self.inputs |= on_change & {name[:-1]}
            distance = 0 if name[:-1] in used else 1 if name[:-1] in feeding else 2
            self.places.setdefault(name, []).append((at, distance))
            self.fixed.update([name] if at.lineno in classes else [])
        for node in nodes:
            for part in (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.Name)):
                route = last_name(node.func if isinstance(node, ast.Call) else node) or ast.dump(node)
                self.routes.setdefault(part.id, set()).add(route)
            if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
                self.stored[read_name(node)] += 1
            elif isinstance(node, ast.expr) and node not in callees and (name := read_name(node)):
                distance = 0 if node.lineno in near else 1 if node.lineno in sources else 2
                self.places.setdefault(name, []).append((node, distance))
            elif isinstance(node, ast.Try):
                self._add_handlers(node, lines)
                self._add_tidying(node.body, node.finalbody, lines)
            elif isinstance(node, ast.With | ast.AsyncWith):
                self._add_tidying(node.body, [item.context_expr for item in node.items], lines)
            if isinstance(node, ast.Attribute) or (
                isinstance(node, ast.Name) and node.id not in version.variables
            ):
                self.terms[last_name(node)] += 1
            elif isinstance(node, (ast.Constant, *_OPERATORS)):
                self.terms[ast.dump(node)] += 1

    def _add_handlers(self, node: ast.Try, lines: set[int]) -> None:
        tried = list(_running(node.body))
        self._in_handlers.update(part for handler in node.handlers for part in ast.walk(handler))
        calls: list[ast.AST] = [each for each in tried if isinstance(each, ast.Call | ast.Subscript)]
        for call in calls or [each for each in tried if isinstance(each, ast.Attribute)]:
            for handler in node.handlers:
                is_edited = not lines.isdisjoint(range(handler.body[0].lineno, (handler.end_lineno or 0) + 1))
                self.messages.setdefault(read_name(call), []).extend(_messages(handler) if is_edited else ())
                kinds = getattr(handler.type, "elts", [handler.type or ast.Name("Exception")])
                self.caught.setdefault(read_name(call), {}).update(
                    dict.fromkeys(map(ast.unparse, kinds), is_edited)
                )

    def _add_tidying(
        self, body: list[ast.stmt], parts: Sequence[ast.stmt | ast.expr], lines: set[int]
    ) -> None:
        is_edited = any(not lines.isdisjoint(range(n.lineno, (n.end_lineno or 0) + 1)) for n in parts)
        names = (read_name(call) for call in _running(body) if isinstance(call, ast.Call) and parts)
        for name in (name for name in names if name not in _COMPUTING):
            self.tidied[name] = is_edited or self.tidied.get(name, False)

    def count(self, name: str) -> int:
        return len(self.places.get(name, ()))

    def sources(self, name: str) -> set[str]:
        return {ast.dump(node) for node, _ in self.places.get(name, ())}

    def tries_again(self, name: str, other: _Side) -> bool:
        """The other has one such call. This one has it too, and any more only in its handler."""
        own = [node for node, _ in self.places.get(name, ()) if node not in self._in_handlers]
        is_same = len(own) == other.count(name) == 1 and ast.dump(own[0]) in other.sources(name)
        return (
            is_same and bool(self.caught.get(name)) and (self.count(name) > 1 or self._loops > other._loops)
        )

    def is_part_of(self, other: _Side) -> bool:
        """It has no name, constant or operator with which to do the other's work in another way."""
        return self.terms.keys() <= other.terms.keys()

    def has_no_other_route(self, name: str, other: _Side) -> bool:
        """It does nothing else than the other with the variables whose attribute this is."""
        holders = {getattr(getattr(node, "value", None), "id", "") for node, _ in other.places[name]}
        return "" not in holders and all(
            self.routes.get(each, {""}) <= other.routes[each] for each in holders
        )


def _messages(handler: ast.ExceptHandler) -> Iterator[tuple[Value, ...]]:
    for node in code_of(handler) if handler.name else ():
        match node:
            case ast.Constant(str(text)) if text.strip():
                yield (plain(text),)
            case ast.Attribute(ast.Name("errno"), name):
                yield Value("ref", ("errno", name)), plain("")


def reads_in(functions: list[Function], has_new_job: Callable[[Function], bool]) -> dict[str, Read]:
    found: dict[str, Read] = {}
    wanted: set[str] = set()
    for function in (f for f in functions if f.is_in_both):
        old, new = (_Side(with_helpers(function, functions, new=is_new)) for is_new in (False, True))
        for name in dict.fromkeys([*old.places, *new.places]):
            read = found.setdefault(name, Read())
            for is_new, side in ((False, old), (True, new)):
                for node, distance in side.places.get(name, ()):
                    read.places[is_new, node.end_lineno, node.end_col_offset] = node, distance
            if old.count(name) != new.count(name):
                read.leanings[function] = old.count(name) > new.count(name)
            if _may_differ(name, old, new) and not (name[-1] == ":" and has_new_job(function)):
                wanted.add(name)
            else:
                read.fixed_in.add(function)
            read.errors += _errors(name, old, new)
            read.is_retried &= old.tries_again(name, new) or new.tries_again(name, old)
            read.messages += (each for side in (old, new) for each in side.messages.get(name, ()))
            read.is_stored |= name[-1] != "=" and bool(old.stored[name])
    return {name: read for name, read in found.items() if name in wanted or read.errors}


def _may_differ(name: str, old: _Side, new: _Side) -> bool:
    if name[-1] in ":=":
        return old.count(name) == new.count(name) and (name[-1] == ":" or _is_used_alike(name, old, new))
    # A constant or a class is what it is, and so is the version of Python.
    if (
        name in _COMPUTING
        or name.endswith("[]")
        or name.lstrip("_")[:1].isupper()
        or name in ("version_info", "__class__")
    ):
        return False
    fewer, more = sorted((old, new), key=lambda side: side.count(name))
    # What a call gives may follow from its arguments, and one version may count on that.
    if name.endswith("()") and not (fewer.count(name) and fewer.sources(name) <= more.sources(name)):
        return False
    if old.count(name) == new.count(name):
        return old.stored[name] == new.stored[name]
    # In the place of what it has stored, a version may use the variable that it stored.
    is_stored = old.stored[name] != new.stored[name] or (old.stored[name] and not fewer.uses <= more.uses)
    is_only_route = fewer.is_part_of(more) or (fewer.count(name) and fewer.has_no_other_route(name, more))
    return bool(is_only_route and not is_stored and (fewer.count(name) or is_public(name)))


def _is_used_alike(name: str, old: _Side, new: _Side) -> bool:
    """Of a variable. Where one version uses it less, that one may work the same value out again."""
    fewer, more = sorted((old, new), key=lambda side: side.uses[name[:-1]])
    is_alike = old.uses[name[:-1]] == new.uses[name[:-1]] or fewer.terms <= more.terms
    is_alike = is_alike or (name[:-1] in old.inputs and old.inputs == new.inputs)
    is_near = any(distance < 2 for side in (old, new) for _, distance in side.places[name])
    is_free = name not in old.fixed | new.fixed and old.stored[name] == new.stored[name]
    return is_alike and is_near and is_free and fewer.uses[name[:-1]] > 0


def _errors(name: str, old: _Side, new: _Side) -> list[str]:
    was, now = old.caught.get(name, {}), new.caught.get(name, {})
    if not (old.count(name) and new.count(name)):
        # A dropped call may have been there only to see whether it fails.
        return list(was) if name in old.unused and new.is_part_of(old) else []
    found = ["Exception"] if {old.tidied.get(name), new.tidied.get(name)} not in ({None}, {False}) else []
    # A version with no handler may have asked beforehand instead.
    if (was and now) or (new.is_part_of(old) if was else old.is_part_of(new)):
        found += (kind for kind in {**was, **now} if was.get(kind, True) or now.get(kind, True))
    return found


def with_helpers(function: Function, others: list[Function], *, new: bool) -> list[tuple[Version, set[int]]]:
    found, names = [function], set[str]()
    parts: list[tuple[Version, set[int]]] = []
    for each in found:
        if version := each.new if new else each.old:
            parts.append((version, each.new_lines if new else each.old_lines))
            names |= version.names
            found += (f for f in others if not (f.is_in_both or f in found) and called_as(f.version) in names)
    return parts


def _running(body: list[ast.stmt]) -> Iterator[ast.AST]:
    """Without docstrings and annotations."""
    waiting: list[object] = [*body]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            waiting += item
        elif isinstance(item, ast.AST) and not (
            isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant)
        ):
            yield item
            waiting += (held for name, held in ast.iter_fields(item) if name not in _NOT_RUN)


def short_source(node: ast.expr | ast.arg) -> str:
    if isinstance(node, ast.arg):
        return node.arg
    text, name = ast.unparse(node), read_name(node)
    if len(text) > _LONGEST_SHOWN and isinstance(node, ast.Call) and name.endswith("()"):
        text = f"{ast.unparse(node.func)}(...)"
    return text if len(text) <= _LONGEST_SHOWN else f"...{text[-_LONGEST_SHOWN:]}"
