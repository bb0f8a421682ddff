"""Find a file's regular expressions: their text, however it is put together, and how each is used."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator
from typing import Any

from reviewagent.frozen import frozen
from reviewagent.gate.protections.source import Scope, assignment, expressions
from reviewagent.syntax import last_name

# For each function of `re`: how it applies a pattern, and which argument holds the flags.
_FUNCTIONS = {
    "compile": ("match", 1),
    "match": ("match", 2),
    "fullmatch": ("fullmatch", 2),
    "search": ("search", 2),
    "findall": ("search", 2),
    "finditer": ("search", 2),
    "split": ("search", 3),
    "sub": ("search", 4),
    "subn": ("search", 4),
}
_WRAPPERS = re.compile(r"(?i)(_?lazy_re_compile|re_?compile|compile_?re(gex)?|regex(p|validator)?|re_path)")
_RAW = re.compile(rb"""(?i)[bf]?r[bf]?['"]""")
_LONGEST = 20_000
_MOST_EFFORT = 20_000


@frozen
class Pattern:
    text: str
    flags: int
    # match, fullmatch or search: the costliest way in which it is applied.
    method: str
    scope: Scope
    node: ast.expr
    # What it is assigned to.
    name: str = ""
    # A raw string that nothing here is seen to compile.
    is_bare: bool = False

    @property
    def question(self) -> tuple[str, int, str]:
        return self.text, self.flags, self.method


class UnknownError(Exception):
    pass


def evaluate(scope: Scope, node: ast.expr, depth: int = 0) -> Any:
    """The text, or the list or table of texts, that an expression gives. No code of the project runs."""
    scope.file.project.effort += 1
    if depth > 60 or scope.file.project.effort > _MOST_EFFORT:
        raise UnknownError

    def of(inner: ast.expr) -> Any:
        found = evaluate(scope, inner, depth + 1)
        if isinstance(found, str | tuple) and len(found) > _LONGEST:
            raise UnknownError
        return found

    def part(inner: ast.expr) -> Any:
        """What is only known when the code runs stands as a plain word."""
        try:
            return of(inner)
        except UnknownError:
            return "x"

    match node:
        case ast.Constant(value=value):
            return value.decode("latin-1") if isinstance(value, bytes) else value
        case ast.JoinedStr(values=values):
            return "".join(
                str(part(getattr(v, "value", v) if isinstance(v, ast.FormattedValue) else v)) for v in values
            )
        case ast.Tuple(elts=listed) | ast.List(elts=listed):
            return tuple(map(part, listed))
        case ast.Dict(keys=keys, values=values):
            return {str(part(key)): part(value) for key, value in zip(keys, values, strict=True) if key}
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return f"{part(left)}{part(right)}"
        case ast.BinOp(left=left, op=ast.Mod(), right=right):
            given = part(right)
            rest = iter(given if isinstance(given, tuple) else [given])
            named = given if isinstance(given, dict) else {}
            return re.sub(
                r"%%|%(?:\((\w+)\))?[sdi]",
                lambda m: "%" if m[0] == "%%" else str(named.get(m[1], "x") if m[1] else next(rest, "x")),
                str(of(left)),
            )
        case ast.Name() | ast.Attribute():
            if (
                last_name(node) == "pattern"
                and isinstance(node, ast.Attribute)
                and last_name(node.value) != "self"
            ):
                return of(node.value)
            if found := scope.file.project.value(scope, node):
                return evaluate(found[0], found[1], depth + 1)
        case ast.Call(func=ast.Attribute(value=owner, attr="format")):
            named = {str(n): part(a) for n, a in enumerate(node.args)} | {
                k.arg: part(k.value) for k in node.keywords if k.arg
            }
            numbers = iter(range(_LONGEST))
            return re.sub(
                r"\{\{|\}\}|\{(\w*)\}",
                lambda m: m[0][0] if m[1] is None else str(named.get(m[1] or str(next(numbers)), "x")),
                str(of(owner)),
            )
        case ast.Call(func=ast.Attribute(value=owner, attr="join"), args=[given]):
            listed, separator = part(given), str(of(owner))
            if isinstance(listed, tuple) and len(listed) * len(separator) < _LONGEST:
                return separator.join(map(str, listed))
        case ast.Call(func=ast.Attribute(value=owner, attr="encode" | "decode" | "strip")):
            return str(of(owner)).strip() if last_name(node.func) == "strip" else of(owner)
        case ast.Call(func=function, args=[first, *_]):
            if last_name(function) == "escape":
                return re.escape(str(part(first)))
            if re.search("bytes|str|compile|^[bu]$", last_name(function)):
                return of(first)
    raise UnknownError


def _flags(scope: Scope, node: ast.expr | None) -> int:
    found = 0
    for inner in ast.walk(node) if node else ():
        if (name := last_name(inner)) in re.RegexFlag.__members__:
            found |= re.RegexFlag[name]
        elif (
            isinstance(inner, ast.Name) and name != "re" and (value := scope.file.project.value(scope, inner))
        ):
            found |= sum({re.RegexFlag.__members__.get(last_name(n), 0) for n in ast.walk(value[1])})
    return int(found) & (re.IGNORECASE | re.MULTILINE | re.DOTALL | re.VERBOSE | re.ASCII)


def methods_called(text: str, name: str) -> set[str]:
    """On a compiled pattern of this name, or by `re` with it."""
    return _uses(text).get(name, set())


@functools.lru_cache(32)
def _uses(text: str) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for call in re.finditer(
        r"\.(match|fullmatch|search|findall|finditer|split|subn?)\b(?:\(\s*([\w.]+))?", text
    ):
        owner = re.split(r"\W", text[max(call.start() - 80, 0) : call.start()])[-1]
        name = (call[2] or "").rpartition(".")[2] if owner == "re" else owner
        found.setdefault(name, set()).add(_FUNCTIONS[call[1]][0])
    return found


def patterns_in(scope: Scope) -> Iterator[Pattern]:
    for statement in scope.statements:
        pair = assignment(statement)
        taken: set[ast.AST] = set()
        for node in (n for part in expressions(statement) for n in ast.walk(part)):
            if node in taken or not (source := _source(scope, node)):
                continue
            scope.file.project.effort = 0
            try:
                text = evaluate(scope, source[0])
            except UnknownError:
                continue
            taken.update(ast.walk(source[0]))
            name = last_name(pair[0]) if pair and pair[1] is node else ""
            if isinstance(text, str) and len(text) <= _LONGEST:
                uses = methods_called(scope.file.text, name) if name else set()
                method = next((m for m in ("search", "fullmatch", "match") if m in uses), source[2])
                yield Pattern(
                    text,
                    _flags(scope, source[1]),
                    method,
                    scope,
                    source[0],
                    name,
                    source[0] is node and not uses,
                )


def _source(scope: Scope, node: ast.AST) -> tuple[ast.expr, ast.expr | None, str] | None:
    """The pattern and the flags of a call, and how it applies them."""
    if isinstance(node, ast.Call):
        named = {keyword.arg: keyword.value for keyword in node.keywords}
        module, _, function = scope.file.full_name(node.func).rpartition(".")
        first = node.args[0] if node.args else named.get("pattern") or named.get("regex")
        if first and ((module == "re" and function in _FUNCTIONS) or _WRAPPERS.fullmatch(function)):
            method, position = _FUNCTIONS.get(function, _FUNCTIONS["compile"])
            return first, named.get("flags") or next(iter(node.args[position:]), None), method
        # A function of the project's own that is given flags of `re` is given a pattern too.
        flags = (each for each in (*node.args[1:], *named.values()) if _is_flags(scope, each))
        if first and (given := next(flags, None)):
            return first, given, _FUNCTIONS.get(function, _FUNCTIONS["compile"])[0]
    start = node
    while isinstance(start, ast.BinOp) and isinstance(start.op, ast.Add):
        start = start.left
    is_text = (
        isinstance(start, ast.Constant) and isinstance(start.value, str | bytes) and len(start.value) > 4
    )
    if is_text and isinstance(node, ast.expr) and isinstance(start, ast.expr):
        # A raw string in a table, as lexers and routers keep them, is compiled elsewhere.
        line = scope.file.lines[start.lineno - 1].encode()
        if _RAW.match(line, start.col_offset) and not line[start.col_offset :].startswith((b'r"""', b"r'''")):
            return node, None, "match"
    return None


def _is_flags(scope: Scope, node: ast.expr) -> bool:
    module, _, name = scope.file.full_name(node.right if isinstance(node, ast.BinOp) else node).partition(".")
    return module == "re" and name in re.RegexFlag.__members__
