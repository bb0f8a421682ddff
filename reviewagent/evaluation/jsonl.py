"""Files of one JSON object a line."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from reviewagent.errors import InputError

Row = dict[str, Any]


def read_rows(path: Path, *, may_be_torn: bool = False) -> Iterator[tuple[str, Row]]:
    """Each row with its place. In a file that is appended to, a last line with no end was cut by a kill."""
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.strip() or (may_be_torn and not line.endswith(b"\n")):
                continue
            try:
                row = json.loads(line)
            except ValueError:
                row = None
            if not isinstance(row, dict):
                raise bad_row(f"{path}:{number}", "it is not a JSON object")
            yield f"{path}:{number}", row


def bad_row(place: str, reason: str) -> InputError:
    return InputError("bad-row", f"{place}: {reason}. Correct or remove that line.")


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    """All of them, or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("w", encoding="ascii") as file:
            file.writelines(f"{json.dumps(row)}\n" for row in rows)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def append_row(path: Path, row: Row) -> None:
    with path.open("a", encoding="ascii") as file:
        file.write(f"{json.dumps(row)}\n")
        file.flush()
        os.fsync(file.fileno())


def drop_torn_line(path: Path) -> None:
    with path.open("a+b") as file:
        file.seek(0)
        file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))
