"""What a reviewer said, as it is stored."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from reviewagent.frozen import frozen


@frozen
class Remark:
    path: str
    line: int
    message: str
    # The text of its test, and the folder that it was written for.
    test: str = ""
    folder: str = ""


@dataclass
class Review:
    remarks: list[Remark] = field(default_factory=list)
    model: str = ""
    # Why it is not of the whole patch, in sentences.
    gaps: list[str] = field(default_factory=list)
    # What it said of a part for which it used no tool.
    words: str = ""
    # Whether it came to an end that was no failure, so that the model need not be asked again.
    has_ended: bool = False

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Review:
        return cls(**{**data, "remarks": [Remark(**remark) for remark in data["remarks"]]})
