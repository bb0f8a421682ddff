"""Write a difference as a pytest test that holds the old result: it passes on the base, and fails with the patch."""

from __future__ import annotations

import ast
import re
import textwrap

from reviewagent.gate.behaviour.causes import Trial
from reviewagent.gate.behaviour.outcomes import MANNER, MESSAGE, RESULT, fact
from reviewagent.gate.behaviour.values import is_name, literal
from reviewagent.syntax import parse_python

_READERS = {
    "": "result = {}",
    "items": "result = list(itertools.islice({}, 30))",
    "awaited": "result = asyncio.run({})",
    "entered": "with {} as result:\n    {block}",
    "async entered": "async def enter():\n    async with {} as result:\n        {block}\n    return result\n\n"
    "result = asyncio.run(enter())",
    "async items": "async def items():\n    return [item async for item in {}][:30]\n\nresult = asyncio.run(items())",
}
_AFTER = "def _after(value, *steps):\n    for step in steps:\n        step(value)\n    return value\n"
_FILE = """def _file(name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return str(tmp_path / name)
"""
_ALARM = """signal.signal(signal.SIGALRM, lambda *_: pytest.fail("it does not end"))
signal.alarm(3)
request.addfinalizer(lambda: signal.alarm(0))"""
_EFFECTS = {
    "<stdout>": "capsys.readouterr().out",
    "<stderr>": "capsys.readouterr().err",
    "<warning>": '"; ".join(dict.fromkeys(f"{w.category.__name__}: {w.message}" for w in recwarn))',
    "<log>": '"; ".join(dict.fromkeys(f"{r.levelname}: {r.getMessage()}" for r in caplog.records))',
}
_PATH = re.compile(r"(?:(?:repr|str|list|dict)\()?\w+(?:\.\w+|\[(?:\d+|'[\w -]*')\])*\)?")
_FIXTURES = ("capsys", "recwarn", "caplog", "monkeypatch", "request")


def as_test(trial: Trial) -> str:
    """Empty if the old result cannot be written down."""
    call, old, new = trial.call, trial.old, trial.new
    given, code = call.program("test")
    if call.looks_inside or old.kind not in ("returned", "raised") or new.kind in ("exited", "stopped"):
        return ""
    manner = call.fails_inside or old.manner or (new.manner if old.error else "")
    read = _READERS[manner].format(code, block="raise ValueError" if call.fails_inside else "pass")
    lines = [f"monkeypatch.setenv({name!r}, {value!r})" for name, value in call.variables]
    lines += [_ALARM] * (new.kind == "unfinished") + [f"{name} = {made}" for name, made in given]
    lines += [read] * (call.times - 1)
    checks = [check for key in trial.keys if (check := _assertion(trial, key))][:3]
    if old.error:
        lines.append(f"with pytest.raises(BaseException) as raised:\n{textwrap.indent(read, '    ')}")
        checks = (
            [f"assert raised.type.__name__ == {old.error!r}", *checks]
            if checks or old.ending != new.ending
            else []
        )
    else:
        lines.append(read)
    if not checks and (old.ending == new.ending or (not new.is_accident and new.kind != "raised")):
        return ""
    body = "\n".join([*lines, *checks])
    references = sorted({(v.data[0], v.data[1].partition(".")[0]) for v in call.parts if v.kind == "ref"})
    if not all(is_name(part) for module, _ in references for part in module.split(".")):
        return ""
    if len({name for _, name in references} | {name for name, _ in given}) < len(references) + len(given):
        return ""
    imports = [
        f"import {name}"
        for name in ("asyncio", "itertools", "signal", "pytest")
        if re.search(rf"\b{name}\.[a-zS]", body)
    ]
    imports += [f"from {module} import {name}" for module, name in references if module != "builtins"]
    fixtures = [
        name
        for name in _FIXTURES
        if re.search(rf"\b{name}(\.(readouterr|records|setenv|addfinalizer)|\)\))", body)
    ]
    fixtures += ["tmp_path"] * (has_file := any(part.kind == "file" for part in call.parts))
    text = "\n".join([*imports, "", *[_AFTER] * ("_after(" in body), *[_FILE] * has_file, body])
    name = re.search(r"(\w+)(\(|$)", code)
    return f"def test_{name[1].strip('_') if name else 'call'}({', '.join(fixtures)}):\n{textwrap.indent(text, '    ')}\n"


def _assertion(trial: Trial, key: str) -> str | None:
    old, new = trial.old, trial.new
    was, now = fact(old, new, key), fact(new, old, key)
    if key == MESSAGE:
        return (
            f"assert str(raised.value) == {old.message!r}"
            if _is_exact(old.message) and len(old.message) < 300
            else None
        )
    if key in ("<warning>", "<log>"):
        return (
            f"assert {_EFFECTS[key]} == {was or ''!r}"
            if _is_exact(was or "") and (was or "").count("; ") < 4
            else None
        )
    if len(sides := key.split(" is ")) == 2 and all(map(_PATH.fullmatch, sides)):
        return f"assert {key if was == 'True' else ' is not '.join(sides)}"
    if key in _EFFECTS:
        was, key = was or "''", _EFFECTS[key]
    elif key == MANNER or not _PATH.fullmatch(key) or (old.error and key == RESULT):
        return None
    if was is None or not _is_exact(was):
        return None
    try:
        value = literal(was)
    except (ValueError, SyntaxError, TypeError):
        # A date, a decimal or such: these are described by their `repr`.
        is_repr = re.match(r"datetime\.|Decimal\(|Fraction\(|UUID\(|\w*Path\(|nan$|-?inf$", was)
        if (named := re.fullmatch(r"\w+(\([^<]*\))", was)) and not is_repr and _is_exact_tuple(named[1]):
            return f"assert tuple({key}) == {named[1]}" if not (now or "").endswith(named[1]) else None
        return f"assert repr({key}) == {was!r}" if is_repr else None
    if "._" in key and not isinstance(value, str | bytes | int | None):
        return None  # a private container is described without its class
    floats = [
        n.value
        for n in ast.walk(parse_python(was.encode()))
        if isinstance(n, ast.Constant) and type(n.value) is float
    ]
    # Floats were rounded to twelve digits, so the exact value is not known.
    if floats and not all(number == int(number) and abs(number) < 1e9 for number in floats):
        is_flat = isinstance(value, float) or (
            isinstance(value, list | tuple) and all(type(v) in (int, float) for v in value)
        )
        return (
            f"assert {key} == pytest.approx({value!r}, rel=1e-11, abs=0)"
            if is_flat and not _is_equal(value, now)
            else None
        )
    if _is_equal(value, now):  # as 0 and 0.0 are
        return f"assert repr({key}) == {was!r}" if "{" not in was else None
    return (
        f"assert {key} is {value}"
        if value is None or isinstance(value, bool)
        else f"assert {key} == {value!r}"
    )


def _is_exact_tuple(text: str) -> bool:
    """Whether it is a tuple of literals with no rounded number among them."""
    try:
        return isinstance(literal(text), tuple) and not re.search(r"\d\.\d{6}", text)
    except (ValueError, SyntaxError, TypeError):
        return False


def _is_exact(text: str) -> bool:
    return not any(sign in text for sign in ("<tmp>", "... #", " at ...", "<now", " in all>"))


def _is_equal(value: object, other: str | None) -> bool:
    try:
        return bool(value == literal(other or ""))
    except (ValueError, SyntaxError, TypeError, IndexError):
        return False
