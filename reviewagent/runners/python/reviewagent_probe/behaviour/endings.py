"""How a call ended: what its result comes to, or what its error says."""

from __future__ import annotations

import dis
import errno
import importlib
import inspect
import itertools
import os
import re
import sys
from traceback import walk_tb
from types import TracebackType
from typing import Any

from .describe import tidy
from .tracing import project_path
from .waiting import Clock

FILENAME, _PLANTED = "<call>", "__reviewagent_planted__"
_MOST_ITEMS = 30
_UNFIT = re.compile(r"(?:[\w<>]+\.)*?(\w+)(?:\.__init__)?\(\) (?:missing|takes|got) ")
_STANDARD = os.path.dirname(os.__file__)


def find(module: str, name: str) -> Any:
    found: Any = sys.modules.get(module) or importlib.import_module(module)
    for part in filter(None, name.split(".")):
        found = getattr(found, part)
        if isinstance(found, type) and "is_stand_in" in vars(found):
            raise ImportError(f"only the patch has {name}")
    return found


def planted(error: BaseException) -> BaseException:
    """One that we raise ourselves, so that it is no accident of the project's."""
    vars(error)[_PLANTED] = True
    return error


def settled(result: Any, *, fails_inside: bool) -> tuple[str, Any]:
    """How a result was got at, and the result: what a coroutine returns, or the first items of an iterator."""
    if inspect.isasyncgen(result):
        return "async items", _awaited(_first_items(result))
    if inspect.iscoroutine(result):
        return "awaited", _awaited(result)
    if type(result).__name__ == "_AsyncGeneratorContextManager":
        return "async entered", _awaited(_entered(result, fails_inside))
    if type(result).__name__ == "_GeneratorContextManager":
        with result as value:
            if fails_inside:
                raise planted(ValueError())
        return "entered", value
    if hasattr(type(result), "__next__") and not hasattr(result, "read"):
        return "items", list(itertools.islice(result, _MOST_ITEMS))
    return "", result


async def _entered(manager: Any, fails_inside: bool) -> Any:
    async with manager as value:
        if fails_inside:
            raise planted(ValueError())
    return value


async def _first_items(generator: Any) -> list[Any]:
    items = []
    async for item in generator:
        items.append(item)
        if len(items) == _MOST_ITEMS:
            break
    return items


def running_loop() -> Any:
    """That of a test which stands still in async code."""
    return getattr(sys.modules.get("asyncio"), "_get_running_loop", lambda: None)()


def _awaited(coroutine: Any) -> Any:
    import asyncio

    asyncio._set_running_loop(None)  # the test's own loop stands still in the parent
    loop: Any = asyncio.SelectorEventLoop()
    loop.time = Clock(0)  # the test may have frozen the usual clock
    try:
        return loop.run_until_complete(coroutine)
    finally:
        loop.close()


def does_not_fit(error: BaseException, source: str) -> bool:
    """A decorator's wrapper takes any arguments, so that the signature is met only further in."""
    found = _UNFIT.match(str(error)) if type(error) is TypeError else None
    if not found or any(
        frame.f_code.co_name == found[1] and frame.f_code.co_argcount
        for frame, _ in walk_tb(error.__traceback__)
    ):
        return False  # it began, and has called another of its name
    return bool(re.search(rf"\b{found[1]}('\))?\(", source))


def failure(error: BaseException, *, may_not_fit: bool = True) -> dict[str, Any]:
    if isinstance(error, MemoryError):
        return {"kind": "unfinished", "facts": {}}
    if isinstance(error, OSError) and error.errno == errno.EFBIG:  # the limit is ours
        return {"kind": "stopped", "facts": {"result": "<writes a large file>"}}
    steps: list[TracebackType] = []
    trace = error.__traceback__
    while trace:
        steps.append(trace)
        trace = trace.tb_next
    own = [step for step in steps if project_path(step.tb_frame.f_code.co_filename)]
    last = steps[-1].tb_frame.f_code
    if (
        may_not_fit
        and (last.co_filename == FILENAME or last is find.__code__)
        and isinstance(error, (TypeError, AttributeError, ImportError))
    ):
        return {"kind": "unfit", "facts": {}}
    try:
        message = tidy(str(error)[:300])
    except Exception:
        message = ""
    kind = type(error)
    origin = getattr(sys.modules.get(kind.__module__), "__file__", None) or _STANDARD
    return {
        "kind": "raised",
        "error": kind.__name__,
        "message": message,
        "facts": {},
        "is_planted": _PLANTED in vars(error),
        "by_raise": dis.opname[last.co_code[steps[-1].tb_lasti]] == "RAISE_VARARGS",
        "in_project": bool(own) and own[-1] is steps[-1],
        "in_unittest": kind is AssertionError and last.co_filename.startswith(f"{_STANDARD}/unittest/"),
        "in_enum": kind is ValueError and last.co_filename == f"{_STANDARD}/enum.py",
        "names_file": isinstance(error, OSError) and error.filename is not None,
        "is_standard": origin.startswith(_STANDARD) and "site-packages" not in origin,
        "frames": [[project_path(s.tb_frame.f_code.co_filename), s.tb_lineno] for s in own[-12:]],
    }
