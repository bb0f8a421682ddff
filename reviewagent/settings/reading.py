"""Turn TOML into checked settings, with one clear message for each mistake."""

from __future__ import annotations

import tomllib
from typing import Any, ClassVar, TypeVar

from reviewagent.errors import InputError
from reviewagent.text import decode_saved

T = TypeVar("T")


class Table:
    """Base of the settings dataclasses: an unknown key is a mistake."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid"}


def parse_toml(data: bytes, origin: str) -> dict[str, Any]:
    try:
        return tomllib.loads(decode_saved(data))
    except tomllib.TOMLDecodeError as error:
        raise InputError("bad-setting", f"{origin} is not valid TOML: {error}. Correct it.") from None


def validate(kind: type[T], values: dict[str, Any], origin: str) -> T:
    if values == {}:
        return kind()
    # Imported here: it takes longer than most commands, and most projects have no settings.
    from pydantic import TypeAdapter, ValidationError

    adapter = TypeAdapter(kind)
    try:
        return adapter.validate_python(values)
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        name = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
        if problem["type"] == "unexpected_keyword_argument":
            hint = _nearest(str(problem["loc"][-1]), adapter.json_schema())
            message = f"unknown setting `{name}`. {hint}"
        else:
            is_not_a_table = problem["type"] in ("dataclass_type", "dict_type")
            reason = "it must be a table" if is_not_a_table else problem["msg"]
            reason = reason.removeprefix("Value error, ").replace("Input should be", "it must be")
            message = f"{f'setting `{name}`' if name else 'a setting'} is wrong: {reason}. Correct it."
        raise InputError("bad-setting", f"{origin}: {message}") from None


def _nearest(key: str, schema: dict[str, Any]) -> str:
    from difflib import get_close_matches

    tables = [schema, *schema.get("$defs", {}).values()]
    known = {name for table in tables for name in table.get("properties", {})}
    if key in known:
        return "It belongs in another table; see docs/settings.md."
    close = get_close_matches(key, known, n=1)
    return f"Did you mean `{close[0]}`?" if close else "Remove it; docs/settings.md lists the settings."
