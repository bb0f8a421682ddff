"""Parse source that is written for a newer Python than the one that we run on."""

from __future__ import annotations

import ast
import json
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from reviewagent.events import Monitor
from reviewagent.project.interpreter import Interpreter
from reviewagent.sandbox.protocol import Job, Mount, Sandbox
from reviewagent.syntax import Parser, parse_python

# It only parses; the source is never executed.
_DUMP = """
import ast, json, sys
def dump(value):
    if isinstance(value, ast.AST):
        names = (*value._fields, *value._attributes)
        return {"_": type(value).__name__, **{n: dump(getattr(value, n, None)) for n in names}}
    if isinstance(value, list):
        return [dump(item) for item in value]
    return value if value is None or isinstance(value, (str, int)) else {"literal": repr(value)}
sys.stdout.write(json.dumps(dump(ast.parse(sys.stdin.buffer.read()))))
"""
# The nearest older node, for those that our Python may lack.
_STAND_INS = {"TemplateStr": "JoinedStr", "Interpolation": "FormattedValue", "TypeAlias": "Assign"}


def parser_for(newer_python: Callable[[], Interpreter | None], sandbox: Callable[[], Sandbox]) -> Parser:
    """Tries our own parser, then the project's. Callers share the trees, and must not change them."""

    @lru_cache(maxsize=64)
    def parse(source: bytes) -> ast.Module:
        try:
            return parse_python(source)
        except SyntaxError:
            if not (interpreter := newer_python()):
                raise
            mounts = [Mount(part, part) for part in interpreter.parts]
            argv = [str(interpreter.executable), "-I", "-S", "-W", "ignore", "-c", _DUMP]
            done = sandbox().run(
                Job(argv, Path("/"), 60, mounts, stdin=source, output_limit=2**28), Monitor()
            )
            if done.status or done.dropped:
                raise
            module: ast.Module = _rebuild(json.loads(done.stdout))
            return module

    return parse


def _rebuild(value: Any) -> Any:
    if isinstance(value, list):
        return [_rebuild(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "literal" in value:
        return {"Ellipsis": ..., "inf": float("inf")}.get(value["literal"]) or ast.literal_eval(
            value["literal"]
        )
    name = value["_"] if hasattr(ast, value["_"]) else _STAND_INS.get(value["_"])
    if name is None:
        raise SyntaxError(f"{value['_']} is newer syntax than reviewagent knows")
    if name == "Assign" and "targets" not in value:
        value = {**value, "targets": [value["name"]]}
    kind = getattr(ast, name)
    return kind(**{field: _rebuild(value.get(field)) for field in (*kind._fields, *kind._attributes)})
