"""What a caller can see of a value, as text by the expression that leads to it."""

from __future__ import annotations

import ast
import collections
import contextlib
import datetime
import enum
import functools
import hashlib
import io
import math
import re
import sys
import tempfile
import time
import zlib
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, Iterator

from ..channel import request
from .encode import is_address, reference
from .tracing import is_project_class, project_path

MOST_FACTS, _MOST_ITEMS, _LONGEST, _DEEPEST = 50, 300, 2000, 5
_MOST_FACTS_IN_FULL, _MOST_ITEMS_IN_FULL, _MOST_PARTS = 1000, 20_000, 20
_DAY, _SHORTEST_ADDRESS = 86400, 12
_RESPONSE = ("status_code", "content", "data")
_OPEN_CLASSES = (
    "SimpleNamespace",
    "Namespace",
    "function",
    "partial",
    "UserDict",
    "UserList",
    "ChainMap",
    "_local",
)
_TREES = ("xml.etree.ElementTree", "lxml.etree")
_LOCKS = ("_thread", "asyncio.locks")
_SELF_TELLING = ("array", "ipaddress")
_SEQUENCES = (list, tuple, collections.deque)
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}|(?<= id=')\d{7,}")
_LARGE_NUMBER = re.compile(r"\b(?:(\d{14,15})|(?:0x)?[0-9a-f]{12})\b")
_TEMPORARY = re.compile(
    re.escape(tempfile.gettempdir()) + r"/(pytest-of-[^/]+/pytest-\d+/\w+|tmp\w{8}|given-\w{8})"
)
_TODAY = time.strftime("%Y-%m-%d")
_TIME_TODAY = re.compile(rf"{_TODAY}[T ](\d\d):(\d\d):(\d\d)([.,]\d+)?")
# With the source that is quoted under it. In a text's `repr`, a line ends in a backslash and an n.
_TRACEBACK_LINE = re.compile(r'(?<=\.py", line )\d+(, in [\w<>]+((\n|\\n) {4}((?!\\n).)*)*)?')
# Python stores `self.__items` under this prefix.
_CLASS_PREFIX = re.compile(r"^_[^\W_]\w*?(?=__)")
# It may go by addresses, as that of a class does.
_KEPT_HASH = re.compile(r"_(\w*_)?hash(_?(code|value|cache))?")
_GETTER = (lambda self: self.value).__code__.co_code
_now, _datetime = time.time, datetime.datetime


class _NotPlain(Exception):
    pass


def tidy(text: str) -> str:
    """Without what differs from one process to the next, or when lines move."""
    if " at 0x" in text or " id='" in text:
        text = _ADDRESS.sub("...", text)
    if len(text) < _SHORTEST_ADDRESS:
        return text
    text = _LARGE_NUMBER.sub(_unless_address, text)
    if "/" in text:
        text = _TEMPORARY.sub("<tmp>", text)
    if _TODAY in text:
        text = _TIME_TODAY.sub(_from_now, text)
    if '", line ' in text:
        text = _TRACEBACK_LINE.sub("...", text)
    if len(text) > _LONGEST:
        return f"{text[:_LONGEST]}... #{hashlib.sha256(ascii(text).encode()).hexdigest()[:8]}"
    return text


def _from_now(found: re.Match[str]) -> str:
    """A time of today as text. Its form is kept."""
    now = _datetime.fromtimestamp(_now())
    hours, minutes, seconds = map(int, found.group(1, 2, 3))
    ahead = (hours - now.hour) * 60 + minutes - now.minute + (seconds - now.second) / 60
    return f"<now{ahead + 0.25:+.0f} min as {re.sub('[0-9]', '0', found[0])}>"


def _unless_address(found: re.Match[str]) -> str:
    return "..." if is_address(int(found[0], 10 if found[1] else 16)) else found[0]


def as_literal(value: Any) -> str:
    return tidy(_literal(value, [_MOST_ITEMS], False))


def _literal(value: Any, room: list[int], loose: bool, most: int = _MOST_ITEMS) -> str:
    """`loose` is for private state, where one kind of container may replace another. `most` is of a list's items."""
    kind: Any = type(value)
    if kind is str and len(value) > _LONGEST and room[0] < _MOST_ITEMS:  # a table of these is slow to tidy
        return f"{value[:100]!r}... #{zlib.crc32(value.encode(errors='surrogatepass')):08x}"
    if value is None or kind in (str, bool, bytes):
        return repr(value)
    if kind is int and 10**13 < value < 10**15:
        return tidy(repr(value))  # now, or it would decide the order in a set or dict
    if kind is int:
        return repr(value) if value.bit_length() < 10000 else f"<int of {value.bit_length()} bits>"
    if kind is float:
        if abs(value - _now()) < _DAY:
            return f"<now{(value - _now()) / 60 + 0.25:+.0f} min>"
        return repr(float(f"{value:.12g}")) if math.isfinite(value) else repr(value)
    room[0] -= 1
    if room[0] >= 0 and kind is not tuple and isinstance(value, tuple):
        return _name(kind) + _literal(tuple.__getitem__(value, slice(None)), room, False)
    if room[0] < 0 or _layout(kind)[0]:
        raise _NotPlain
    if kind is dict or (loose and isinstance(value, dict)):
        pairs = (
            f"{_literal(k, room, loose)}: {_literal(v, room, loose, most)}"
            for k, v in list(dict.items(value))
        )
        return "{" + ", ".join(sorted(pairs)) + "}"
    if kind in (list, tuple, set, frozenset) or (loose and kind in _SEQUENCES):
        items = [_literal(item, room, loose, most) for item in list(value)[:most]]
        items += [f"<{len(value)} in all>"] * (len(value) > most)
        if kind in (set, frozenset):
            text = "{" + ", ".join(sorted(items)) + "}" if items else "set()"
            return text if kind is set or loose else f"frozenset({text})"
        is_tuple = kind is tuple and not loose
        return f"({', '.join(items)}{',' * (len(items) == 1)})" if is_tuple else f"[{', '.join(items)}]"
    if isinstance(value, enum.Enum):
        return f"{kind.__name__}.{value.name}"
    if (
        kind is _datetime
        and abs(value.year - time.gmtime()[0]) < 2
        and abs(value.timestamp() - _now()) < _DAY
    ):
        return f"<now{(value.timestamp() - _now()) / 60 + 0.25:+.0f} min, {value.tzinfo}>"
    if kind.__module__ == "uuid" and value.version == 4:
        return "<random UUID>"
    if kind is re.Pattern:  # its own `repr` is cut short
        return f"re.compile({value.pattern!r}, {value.flags})"
    if kind.__module__.partition(".")[0] in ("datetime", "decimal", "fractions", "uuid", "pathlib", "re"):
        return repr(value)
    if kind in (complex, range, slice, bytearray):
        return repr(value)
    if isinstance(value, type):
        return f"<class {_name(value)}>"
    if kind is FunctionType and not loose and any(name[:1] != "_" for name in vars(value)):
        raise _NotPlain  # a decorator has given it attributes
    if isinstance(value, (FunctionType, MethodType, BuiltinFunctionType, ModuleType)):
        return "<module>" if isinstance(value, ModuleType) else "<function>"
    raise _NotPlain


def _name(kind: type) -> str:
    return next(base.__name__ for base in kind.__mro__ if not base.__name__.startswith("_"))


def _parts(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in list(dict.items(value))[:_MOST_PARTS]:
            yield (f"[{key!r}]" if type(key) in (str, int, bytes) else f"[<{_name(type(key))}>]"), item
    for base in _SEQUENCES:
        if isinstance(value, base):
            yield from ((f"[{at}]", item) for at, item in zip(range(_MOST_PARTS), base.__iter__(value)))  # type: ignore[arg-type,unused-ignore]
    kind: Any = type(value)
    _, is_own, is_open, _ = _layout(kind)
    if is_open:
        held = in_slots(value)
        held.update(getattr(value, "__dict__", {}))
        for step, name in _steps_to(kind, tuple(held), is_own):
            yield step, held[name]


@functools.lru_cache(maxsize=None)
def _steps_to(kind: Any, names: tuple[Any, ...], is_own: bool) -> list[tuple[str, str]]:
    """The attributes that count, the public ones first, each after how a caller reads it."""
    return [
        (f".{_readers(kind).get(name, name)}", name)
        for name in sorted(map(str, names), key=lambda name: (name[:1] == "_", name))
        if _CLASS_PREFIX.sub("", name) not in request["behaviour"]["hidden"]
        and (is_own or name[:1] != "_")
        and name[-2:] != "__"
        and not _KEPT_HASH.fullmatch(name)
    ]


def _class_parts(kind: type) -> Iterator[tuple[str, Any]]:
    """What a decorator or a metaclass has given it."""
    for name, held in sorted(vars(kind).items()):
        is_method = name[-2:] == "__" and (held is None or type(held) is FunctionType)
        if (name[0] != "_" or is_method) and name not in request["behaviour"]["hidden"]:
            yield f".{name}", held


@functools.lru_cache(maxsize=None)
def _readers(kind: Any) -> dict[str, str]:
    """By a private attribute, the public property that does nothing but give it."""
    held = {name: each for base in reversed(kind.__mro__) for name, each in vars(base).items()}
    codes = {
        name: getattr(each.fget, "__code__", None) for name, each in held.items() if type(each) is property
    }
    return {
        code.co_names[0]: name
        for name, code in codes.items()
        if code and code.co_code == _GETTER and name[0] != "_"
    }


@functools.lru_cache(maxsize=None)
def _layout(kind: Any) -> tuple[bool, bool, bool, list[str]]:
    """Whether it is surely no plain value, whether it is the project's, whether its attributes count, and its slots."""
    module = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    # A library's private state, and any of the standard library's, is nothing that the project promises.
    is_own = bool(project_path(module))
    is_open = is_own or "site-packages" in module or kind.__name__ in _OPEN_CLASSES
    slots = [name for base in kind.__mro__ for name in vars(base).get("__slots__", ())]
    return is_own and not issubclass(kind, (enum.Enum, type, dict)), is_own, is_open, slots


def in_slots(value: Any) -> dict[str, Any]:
    kind: Any = type(value)
    held = {}
    for name in _layout(kind)[3]:
        with contextlib.suppress(AttributeError):
            held[name] = object.__getattribute__(value, name)
    return held


def _heading(value: Any, loose: bool) -> str:
    kind = type(value)
    for base in (str, bytes, int, float):
        if isinstance(value, base):
            return f"{_name(kind)}({base.__repr__(value)})"  # type: ignore[arg-type,unused-ignore]
    if kind.__name__ in ("StringIO", "BytesIO") and not value.closed:
        return f"{kind.__name__}({value.getvalue()!r})"
    if kind.__module__ == "_io" and hasattr(value, "closed"):
        is_written = not value.closed and value.writable() and value.seekable()
        return f"<{'closed' if value.closed else 'open'} file{f', written up to {value.tell()}' if is_written else ''}>"
    if issubclass(kind, io.IOBase):
        return f"<{_name(kind)}>"
    if kind.__module__ in _TREES and kind.__name__.endswith("Element"):
        return f"Element({sys.modules[kind.__module__].tostring(value, encoding='unicode')!r})"
    if kind.__module__ in _LOCKS and kind.__name__.lower().endswith("lock"):
        return "<a free lock>" if "unlocked" in repr(value) else "<a lock that is held>"
    if kind.__module__ == "sqlite3" and getattr(value, "in_transaction", False):
        return "<Connection with changes that are not committed>"
    if kind is memoryview:
        return f"memoryview({value.tobytes()!r})"
    if kind.__module__ in _SELF_TELLING:
        return repr(value)
    if kind.__module__.endswith("mock"):
        return f"<mock with {value.mock_calls!r}>" if hasattr(value, "mock_calls") else "<mock>"
    if isinstance(value, BaseException):
        return f"{_name(kind)}({str(value)!r})"
    if kind.__module__.partition(".")[0] in ("numpy", "pandas"):
        return repr(value)
    if isinstance(value, (dict, set, frozenset, *_SEQUENCES)):
        holder: Any = (
            dict if isinstance(value, dict) else next((b for b in _SEQUENCES if isinstance(value, b)), kind)
        )
        return f"<{'collection' if loose else _name(kind)} of {holder.__len__(value)}>"
    return "<iterator>" if hasattr(kind, "__next__") else f"<{_name(kind)}>"


def describe(name: str, value: Any, *, in_full: bool = False) -> dict[str, str]:
    """`in_full` goes much further into a large object, for its public parts and what it has written to memory."""
    facts: dict[str, str] = {}
    most, deepest = (_MOST_FACTS_IN_FULL, 2 * _DEEPEST) if in_full else (MOST_FACTS, _DEEPEST)
    most_items = _MOST_ITEMS_IN_FULL if in_full else _MOST_ITEMS
    waiting, seen = collections.deque([(name, value, 0)]), set()
    private: collections.deque[tuple[str, Any]] = collections.deque()
    while waiting and len(facts) < most:
        path, item, depth = waiting.popleft()
        loose = "._" in path
        if (item is None or type(item) is str or type(item) is bool) and not (in_full and loose):
            facts[path] = tidy(repr(item))  # most parts are such, and need none of what follows
            continue
        if in_full and loose:
            private.append((path, item))
        if id(item) in seen or (in_full and loose):
            continue
        try:
            try:
                if _may_hold_a_time(item):
                    raise _NotPlain
                facts[path] = tidy(_literal(item, [_MOST_ITEMS], loose, most_items))
                if not depth and isinstance(item, type) and not reference(item):
                    waiting += ((path + step, part, deepest - 1) for step, part in _class_parts(item))
            except (_NotPlain, RecursionError):
                seen.add(id(item))
                facts[path] = tidy(_heading(item, loose))
                if depth < deepest and len(facts) + len(waiting) < 2 * most:
                    waiting += ((path + step, part, depth + 1) for step, part in _parts(item))
                    if isinstance(item, collections.OrderedDict) and not loose:
                        waiting.append((f"list({path})", list(collections.OrderedDict.keys(item)), deepest))
        except Exception:
            facts[path] = "<unreadable>"
    return {**facts, **_written(private, seen)} if private else facts


def is_partial(facts: dict[str, str]) -> bool:
    """Whether `in_full` might show more. A list that is cut may be behind the digest of a long text."""
    return len(facts) >= MOST_FACTS or any(
        " in all>" in text or len(text) > _LONGEST for text in facts.values()
    )


def _may_hold_a_time(value: Any) -> bool:
    """Such a dict is compared by its entries, or one that varies would hide the rest."""
    is_small = type(value) is dict and len(value) <= _MOST_PARTS
    return is_small and any(type(each) is float and round(each, 4) != each for each in value.values())


def _written(waiting: collections.deque[tuple[str, Any]], seen: set[int]) -> dict[str, str]:
    """An object may keep its output in a private stream, for its caller to fetch."""
    found = {}
    for _ in range(_MOST_FACTS_IN_FULL):
        if not waiting:
            break
        path, item = waiting.popleft()
        if type(item) in (io.StringIO, io.BytesIO):
            found[path] = tidy(_heading(item, True))
        elif id(item) not in seen and is_project_class(type(item)):
            seen.add(id(item))
            with contextlib.suppress(Exception):
                waiting += ((path + step, part) for step, part in _parts(item))
    return found


def describe_result(value: Any, *, in_full: bool = False) -> dict[str, str]:
    """A result is also read as its user would read it, which runs its own code."""
    facts = describe("result", value, in_full=in_full)
    kind: Any = type(value)
    is_code = kind is ModuleType or (callable(value) and kind.__module__ in ("builtins", "functools"))
    if is_code or not facts["result"].startswith("<"):
        return facts
    readers: list[tuple[str, Any]] = [("repr(result)", repr)] if kind.__repr__ is not object.__repr__ else []
    readers += [("str(result)", str)] if kind.__str__ is not object.__str__ else []
    if hasattr(kind, "status_code") or "status_code" in getattr(value, "__dict__", ()):
        readers = [(f"result.{name}", lambda r, name=name: getattr(r, name)) for name in _RESPONSE]
        readers.append(
            ("dict(result.headers)", lambda r: {k: v for k, v in r.headers.items() if k != "Date"})
        )
        facts = {"result": facts["result"]}
    elif isinstance(value, ast.AST):
        readers = [("ast.dump(result)", ast.dump)]
    elif kind.__name__ == "QuerySet":
        readers = [("list(result)", lambda rows: [str(row) for row in rows[:_MOST_ITEMS]])]
    for path, read in readers if "<now" not in facts["result"] else ():
        try:
            facts[path] = as_literal(read(value))
        except Exception as error:
            facts[path] = f"<{type(error).__name__}>"
    return facts
