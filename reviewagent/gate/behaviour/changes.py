"""Which functions a patch changes, itself or through a value that they use."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from functools import cached_property
from operator import ne
from typing import Any

from reviewagent.gate.behaviour.callees import Callees, callees
from reviewagent.gate.behaviour.conditions import Dropped, dropped_conditions
from reviewagent.gate.behaviour.definitions import (
    Definition,
    Function,
    Setting,
    Version,
    bindings,
    bound_names,
    called_as,
    is_public,
    meaning_of,
    names_in,
    statements,
    versions,
)
from reviewagent.gate.behaviour.reads import Read, reads_in
from reviewagent.gate.behaviour.values import Supposed
from reviewagent.gate.behaviour.variables import passed_on
from reviewagent.gate.subject import Subject
from reviewagent.git.diff import Line
from reviewagent.git.objects import Tree
from reviewagent.syntax import first_line, last_name

_MOST_FILES_READ, _MOST_USERS, _MOST_CALLEES_FILES, _MOST_GONE = 12, 30, 3, 3
# A value is followed from its own file through one other to its users.
_MOST_HOPS = 2
# A point is a place in the code that a call passed: the probe packs its file, line and a count into one number.
_STEP = 10**6
_WATCHED = ("spans", "changed", "guards", "calls", "variables", "conditions")


def _lines_naming(version: Version, names: set[str]) -> set[int]:
    found = {getattr(node, "lineno", 0) for node in ast.walk(version.node) if last_name(node) in names}
    return found or {_first_step(version)}


def _lines_within(version: Version | None, lines: set[int]) -> set[int]:
    """Of a text that spans lines, only the first is ever run."""
    if not version or not (own := lines.intersection(version.lines)):
        return set()
    nodes = list(ast.walk(version.node))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    texts = (n for n in nodes if isinstance(n, ast.Constant | ast.JoinedStr) and n not in docstrings)
    return own | {n.lineno for n in texts if not own.isdisjoint(range(n.lineno, (n.end_lineno or 0) + 1))}


def _changed_names(function: Function) -> set[str]:
    sides = ((function.old, function.old_lines), (function.new, function.new_lines))
    nodes = (node for version, lines in sides if version for node in version.nodes_on(lines))
    return set(map(last_name, nodes)) - {"", "self"}


def _called_in(node: ast.AST) -> set[str]:
    return {last_name(each.func) for each in ast.walk(node) if isinstance(each, ast.Call)}


def _visible(names: Iterable[str], reach: dict[str, list[Setting]], path: str) -> set[str]:
    """Those of `names` that stand for a changed value in that file. A changed import matters only in its own."""
    firsts = ((name, reach[name][0]) for name in names if name in reach)
    return {
        name
        for name, first in firsts
        if first.path == path
        or not isinstance((first.new.body or first.old.body)[-1], ast.Import | ast.ImportFrom)
    }


class Changes:
    def __init__(self, subject: Subject, is_source: Callable[[str], bool]) -> None:
        self.subject, self._is_source = subject, is_source
        self.diffs = [d for d in subject.diffs if d.path.endswith(".py") and is_source(d.path)]
        self.functions: list[Function] = []
        self.settings: list[Setting] = []
        # The files that hold or name a changed value, or one that is made from it.
        self.paths_of_values: list[str] = []
        self._modules: dict[tuple[str, str], ast.Module] = {}
        for diff in self.diffs:
            self._compare(
                diff.change.old_path or "",
                diff.change.new_path or "",
                [line for hunk in diff.hunks for line in hunk.lines()],
            )
        self._pair_moved()
        self._add_users()
        paths = sorted({v.path for f in self.functions for v in (f.old, f.new) if v})
        self._numbers = {path: number for number, path in enumerate(paths)}
        self._owners: dict[tuple[bool, int], Function | None] = {}
        self._has_new_job: dict[Function, bool] = {}
        self._callees: dict[Function, Callees] = {}
        self._is_changed: dict[tuple[bool, int], bool] = {}

    def module(self, tree: Tree, path: str) -> ast.Module:
        if (tree.oid, path) not in self._modules:
            known = self.subject.new_files if tree is self.subject.result else self.subject.old_files
            self._modules[tree.oid, path] = self.subject.syntax(known.get(path) or tree.read(path))
        return self._modules[tree.oid, path]

    def _compare(self, old_path: str, new_path: str, lines: list[Line]) -> None:
        old, new = self.module(self.subject.base, old_path), self.module(self.subject.result, new_path)
        removed = {line.old_number or 0 for line in lines if line.sign == "-"}
        added = {line.new_number or 0 for line in lines if line.sign == "+"}
        before, after = versions(old_path, old), versions(new_path, new)
        for key in dict.fromkeys([*after, *before]):
            one, other = before.get(key), after.get(key)
            old_lines, new_lines = _lines_within(one, removed), _lines_within(other, added)
            if not (one and other) or (
                (old_lines or new_lines) and meaning_of(one.node) != meaning_of(other.node)
            ):
                self.functions.append(Function(one, other, old_lines, new_lines))
        was, now = bindings(old), bindings(new)
        old_classes = {f"{prefix}{name}." for prefix, name in was}
        edited = {called_as(f.version) for f in self.functions if f.is_in_both and not f.version.owner}
        for prefix, name in dict.fromkeys([*now, *was]) if old_path and new_path else ():
            earlier, later = was.get((prefix, name), []), now.get((prefix, name), [])
            is_new_name = not earlier and prefix not in old_classes and not name.endswith("()")
            is_changed = [m for _, m in earlier] != [m for _, m in later] or any(
                isinstance(node, ast.Assign | ast.AnnAssign) and edited & _called_in(node)
                for node, _ in later
            )
            if not is_new_name and is_changed and not name.endswith("__"):
                own = [
                    n
                    for node, _ in later
                    for n in range(node.lineno, (node.end_lineno or 0) + 1)
                    if n in added
                ]
                line = min(own or [node.lineno for node, _ in later] or added or [1])
                old_part, new_part = (ast.Module([node for node, _ in each], []) for each in (earlier, later))
                self.settings.append(
                    Setting(name, new_path, line, old_part, new_part, prefix.rstrip(".") or None)
                )

    def _pair_moved(self) -> None:
        gone = {function.name: function for function in self.functions if not function.new}
        for function in [f for f in self.functions if not f.old and f.name in gone]:
            if earlier := gone.pop(function.name, None):
                self.functions.remove(earlier)
                function.old, function.old_lines = earlier.old, earlier.old_lines
                if meaning_of(earlier.version.node) == meaning_of(function.version.node):
                    self.functions.remove(function)

    def _add_users(self) -> None:
        reach = self._reach_of_settings()
        known = {(f.version.path, f.version.node.lineno): f for f in self.functions if f.new}
        for path in self.paths_of_values:
            visible = _visible(reach, reach, path)
            # A call that is made on import may bear on anything in its file.
            calls = {s.name for s in self.settings if s.is_call and s.path == path}
            before = versions(path, self.module(self.subject.base, path))
            for key, version in versions(path, self.module(self.subject.result, path)).items():
                if used := calls | (visible & version.names):
                    settings = tuple(dict.fromkeys(s for name in sorted(used) for s in reach[name]))
                    if function := known.get((path, version.node.lineno)):
                        function.settings = settings
                    elif key in before and sum(not f.is_edited for f in self.functions) < _MOST_USERS:
                        lines = _lines_naming(before[key], used), _lines_naming(version, used)
                        self.functions.append(
                            Function(before[key], version, *lines, settings, is_edited=False)
                        )

    def _reach_of_settings(self) -> dict[str, list[Setting]]:
        """By a value's name, the changed settings that it is made from, in their own files or in others."""
        reach: dict[str, list[Setting]] = {}
        for setting in self.settings:
            reach.setdefault(setting.name, []).append(setting)
        waiting, sought = list(dict.fromkeys(setting.path for setting in self.settings)), set[str]()
        self.paths_of_values += waiting
        for _ in range(_MOST_HOPS):
            for path in waiting:
                self._add_values_made_in(path, reach)
            names = _visible(reach, reach, "") - sought
            sought |= names
            waiting = [path for path in self._files_naming(names) if path not in self.paths_of_values]
            self.paths_of_values += waiting
        return reach

    def _add_values_made_in(self, path: str, reach: dict[str, list[Setting]]) -> None:
        for _, _, node in statements(self.module(self.subject.result, path).body):
            value = node.value if isinstance(node, ast.Assign | ast.AnnAssign) else None
            if value and (used := sorted(_visible(names_in(value), reach, path))):
                for name in bound_names(node):
                    sources = [*reach.get(name, ()), *(s for each in used for s in reach[each])]
                    reach[name] = list(dict.fromkeys(sources))

    def _files_naming(self, names: set[str]) -> list[str]:
        if not names:
            return []
        patterns = [part for name in sorted(names)[:40] for part in ("-e", name)]
        found = self.subject.result.files_matching(["-w", "-F", *patterns], ["*.py"])
        near = {diff.path.rpartition("/")[0] for diff in self.diffs}
        ordered = sorted(found, key=lambda path: (path.rpartition("/")[0] not in near, path))
        return [path for path in ordered[:60] if self._is_source(path)][:_MOST_FILES_READ]

    @cached_property
    def callers(self) -> list[tuple[Version, int]]:
        """Functions that name a changed one, or one of these, each with its distance."""
        names = {called_as(f.version) for f in self.functions if f.new}
        paths = dict.fromkeys(
            [*(f.version.path for f in self.functions if f.new), *self._files_naming(names)]
        )
        known = {id(function.version.node) for function in self.functions}
        others = [
            (version, version.names) for version in self._versions_in(paths) if id(version.node) not in known
        ]
        found: dict[Version, int] = {}
        for distance in (1, 2, 3):
            layer = [version for version, used in others if used & names and version not in found]
            found |= dict.fromkeys(layer[:40], distance)
            names = set(map(called_as, layer))
        return list(found.items())

    def callees(self, function: Function) -> Callees:
        if not (function.old and function.new and function.is_edited):
            return Callees()
        if function not in self._callees:
            edited = {called_as(f.version) for f in self.functions if f.is_edited}
            self._callees[function] = callees(function.old, function.new, edited, self._defined)
        return self._callees[function]

    def _defined(self, names: set[str]) -> list[Version]:
        paths = self._files_naming({f"{word} {name}" for name in names for word in ("def", "class")})
        return self._versions_in(paths[:_MOST_CALLEES_FILES])

    def _versions_in(self, paths: Iterable[str]) -> list[Version]:
        modules = ((path, self.module(self.subject.result, path)) for path in paths)
        return [version for path, module in modules for version in versions(path, module).values()]

    @cached_property
    def reads(self) -> dict[str, Read]:
        return reads_in(self.functions, self.has_new_job)

    @cached_property
    def dropped(self) -> list[Dropped]:
        gone = (f for f in self.functions if not f.new and self.is_in_old_class(f.version))
        heirs = {f: found for f in list(gone)[:_MOST_GONE] if (found := self._namesakes(f)) is not None}
        return dropped_conditions(self.functions, heirs)

    def _namesakes(self, function: Function) -> list[Version] | None:
        """The result's methods of its name. None if they are too many to read, or a changed line called it."""
        name = function.version.node.name
        paths = self._files_naming({f"def {name}"})
        if len(paths) == _MOST_FILES_READ or any(name in _changed_names(f) for f in self.functions if f.new):
            return None
        return [version for version in self._versions_in(paths) if version.node.name == name]

    def may_suppose(self, supposed: Supposed, old_way: Iterable[int], new_way: Iterable[int]) -> bool:
        ran = {self.owner_of(p, new=False) for p in old_way} | {self.owner_of(p, new=True) for p in new_way}
        return supposed.usual is None or supposed.is_condition or self.reads[supposed.name].may_differ(ran)

    @property
    def is_worth_running(self) -> bool:
        has_old_class = any(f.version.owner and self.is_in_old_class(f.version) for f in self.functions)
        return (
            has_old_class
            or any(f.is_in_both for f in self.functions)
            or any(s.owner or ne(*s.bases) for s in self.settings)
        )

    def has_new_job(self, function: Function) -> bool:
        """A private function may, if its parameters change, or its caller uses it otherwise or takes over its lines."""
        if function not in self._has_new_job:
            name = called_as(function.version)
            callers = [
                f for f in self.functions if f is not function and f.is_edited and name in f.version.names
            ]
            old, new = (meaning_of(v.node.args) if v else None for v in (function.old, function.new))
            own = _changed_names(function)

            def is_involved(caller: Function) -> bool:
                assigned = (
                    n
                    for n in ast.walk(caller.version.node)
                    if isinstance(n, ast.Assign) and name in names_in(n.value)
                )
                changed = _changed_names(caller)
                return (
                    old != new
                    or len(changed & own) > 2
                    or bool(changed & {name, *(each for n in assigned for each in bound_names(n))})
                )

            self._has_new_job[function] = not is_public(function.name) and any(map(is_involved, callers))
        return self._has_new_job[function]

    def is_in_old_class(self, version: Version) -> bool:
        """A method that comes or goes there may take an inherited one's place."""
        owner = version.owner
        is_special = version.node.name.endswith("__") or bool(
            owner and set(map(last_name, owner.bases)) - {"object"}
        )
        modules = (self.module(tree, version.path) for tree in (self.subject.base, self.subject.result))
        classes = (
            {node.name for node in module.body if isinstance(node, ast.ClassDef)} for module in modules
        )
        return is_special and all(owner and owner.name in names for names in classes)

    def watched(self, *, new: bool) -> dict[str, dict[str, Any]]:
        """For the probe, by file: its number, and the places of all that is `_WATCHED`."""
        found: dict[str, dict[str, Any]] = {}
        for function in self.functions:
            if version := function.new if new else function.old:
                empty: dict[str, Any] = {key: [] for key in _WATCHED}
                own = found.setdefault(version.path, {"number": self._numbers[version.path], **empty})
                calls = self.callees(function).calls[new]
                own["calls"] += (
                    (call.end_lineno, call.end_col_offset, last_name(call.func)) for call in calls
                )
                own["spans"].append((version.lines[0], version.lines[-1]))
                own["changed"] += sorted(function.new_lines if new else function.old_lines)
                own["guards"] += sorted(function.guard_lines[new])
                own["variables"] += passed_on(function, new=new)
                own["conditions"] += (
                    (each.node.lineno, each.node.col_offset, type(each.node).__name__, each.name, each.shapes)
                    for each in self.dropped
                    if each.function is function and not new
                )
        return found

    def old_code(self, code: tuple[str, str, int]) -> tuple[str, str, int]:
        """The file, name and first line in the base of the function that has these in the result."""
        path, name, line = code
        diff = next((diff for diff in self.diffs if diff.change.new_path == path), None)
        function = self.function_at(path, line)
        old_path = function.old.path if function and function.old else diff and diff.change.old_path
        if not diff or not old_path:
            return code
        modules = (self.module(self.subject.base, old_path), self.module(self.subject.result, path))
        before, after = versions(old_path, modules[0]), versions(path, modules[1])
        key = next((key for key, version in after.items() if line in version.lines), "")
        if key not in before:
            return code
        was, now = (
            sorted(
                first_line(n)
                for n in ast.walk(side[key].node)
                if isinstance(n, Definition) and n.name == name
            )
            for side in (before, after)
        )
        return (old_path, name, was[now.index(line)]) if line in now[: len(was)] else code

    def line_after(self, old_path: str, old_line: int) -> int:
        """Where in the result a removed line stood."""
        hunks = [hunk for diff in self.diffs if diff.change.old_path == old_path for hunk in diff.hunks]
        hunks.sort(key=lambda h: max(h.old_offset + 1 - old_line, old_line - h.old_offset - h.count("-"), 0))
        return max(hunks[0].new_offset + bool(hunks[0].count("+")), 1) if hunks else old_line

    def function_at(self, path: str, line: int, *, new: bool = True) -> Function | None:
        return (
            self.owner_of((self._numbers[path] * _STEP + line) * _STEP, new=new)
            if path in self._numbers
            else None
        )

    def owner_of(self, point: int, *, new: bool) -> Function | None:
        key = (new, point // _STEP)
        if key not in self._owners:
            number, line = divmod(key[1], _STEP)
            holders = ((f, f.new if new else f.old) for f in self.functions)
            inside = (f for f, v in holders if v and self._numbers[v.path] == number and line in v.lines)
            self._owners[key] = next(inside, None)
        return self._owners[key]

    def parting(self, old_way: Iterable[int], new_way: Iterable[int]) -> frozenset[tuple[Function, int]]:
        """The lines that both versions have and only one of them passed, each by its number in the result."""
        old, new = (
            {
                (function, line)
                for point in way
                if (function := self.owner_of(point, new=is_new))
                and (line := function.kept_lines[is_new].get(line_of(point)))
            }
            for is_new, way in ((False, old_way), (True, new_way))
        )
        return frozenset(old ^ new)

    def is_changed(self, point: int, *, new: bool) -> bool:
        if (new, point) not in self._is_changed:
            self._is_changed[new, point] = self._is_on_changed_line(point, new)
        return self._is_changed[new, point]

    def places_of_removed(self, function: Function) -> set[int]:
        """The lines of the result at which the function's removed ones stood."""
        return {self.line_after(function.old.path, n) for n in function.old_lines} if function.old else set()

    def lines_at_change(self, function: Function) -> set[int]:
        """In the result: the changed lines, and those on either side of removed ones, which leave no other trace."""
        gaps = self.places_of_removed(function) - function.new_lines
        return function.new_lines | {line for gap in gaps for line in (gap - 1, gap)}

    def guarded_by(self, point: int, *, new: bool) -> Function | None:
        """The function in which the point is on a condition before a changed line."""
        function = self.owner_of(point, new=new)
        return function if function and line_of(point) in function.guard_lines[new] else None

    def _is_on_changed_line(self, point: int, new: bool) -> bool:
        function = self.owner_of(point, new=new)
        if not function:
            return False
        version = (function.new if new else function.old) or function.version
        lines = function.new_lines if new else function.old_lines
        # A changed signature or decorator has no line that runs in the call.
        is_heading = min(lines, default=_STEP) < version.node.body[0].lineno and line_of(
            point
        ) <= _first_step(version)
        return is_heading or line_of(point) in lines


def line_of(point: int) -> int:
    return point // _STEP % _STEP


def _first_step(version: Version) -> int:
    body = version.node.body
    return body[1 if len(body) > 1 and ast.get_docstring(version.node) else 0].lineno
