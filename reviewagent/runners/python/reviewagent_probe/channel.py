"""The line to the gate: one JSON record a line, each behind a word that only this run knows."""

from __future__ import annotations

import json
import os
from typing import Any

# Bound now, because tests replace these with mocks.
_write, _getpid, _normpath, _encode = os.write, os.getpid, os.path.normpath, json.JSONEncoder().encode
_decode = json.JSONDecoder().decode

request: dict[str, Any] = {}
_line: dict[str, Any] = {}


def open_channel() -> None:
    """Read the request from stdin, and take stdout for ourselves. Others' output goes to stderr."""
    _line["orders"] = os.fdopen(os.dup(0), "rb")
    accept(receive())
    _line.update(word=request.pop("word"), descriptor=os.dup(1), owner=_getpid())
    os.dup2(2, 1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)


def receive() -> Any:
    """The gate's next order, or None once it has no more."""
    return _decode(_line["orders"].readline().decode() or "null")


def take_over() -> None:
    """In a fork, while the parent waits for it."""
    _line["owner"] = _getpid()


def is_open() -> bool:
    return _line.get("owner") == _getpid()


def send(kind: str, **fields: Any) -> None:
    if is_open():
        data = f"{_line['word']}{_encode({'kind': kind, **fields})}\n".encode()
        while data:
            data = data[_write(_line["descriptor"], data) :]


def in_tree(filename: object) -> str | None:
    """A file's path within the repository, also when it is seen at the place of an installed copy."""
    name = _normpath(str(filename))  # a conftest may put "tests/.." on the import path
    for place, path in request["places"]:
        if name == place or name.startswith(place + "/"):
            return str(path + name[len(place) :]).lstrip("/")
    return None


def is_selected(test: str) -> bool:
    only = request["only"]
    return test not in request["skip"] and (only is None or test in only or test.partition("::")[0] in only)


def accept(sent: dict[str, Any]) -> None:
    request.update(sent)
    request["skip"] = set(request["skip"])
    for name in ("only", "trace"):
        if isinstance(request[name], list):
            request[name] = set(request[name])


def note_subtest(result: dict[str, Any], label: str, *, passed: bool) -> None:
    seen = result.setdefault("subtests", {})
    label = label[:200]
    seen[f"{label} #{len(seen) + 1}" if label in seen else label] = passed


def send_result(test: str, result: dict[str, Any]) -> None:
    """Subtests say something more only where the test as a whole fails."""
    if result["outcome"] != "failed":
        result.pop("subtests", None)
    send("result", **{**result, "test": test})
