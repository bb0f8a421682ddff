"""Crashes that say more about the call that the search made up than about the patch."""

from __future__ import annotations

import re

from reviewagent.gate.behaviour.outcomes import Outcome
from reviewagent.gate.behaviour.values import Call

# How the system answers a path that names the wrong thing, such as "/" for a file.
_WRONG_PATH = ("IsADirectoryError", "NotADirectoryError", "PermissionError", "OSError")
_HUGE_NUMBER = re.compile(r"\b\d+\.?[eE][-+]?\d{3}")


def is_far_fetched(call: Call, crash: Outcome) -> bool:
    callee = call.root.children[0]
    texts = (part.data for part in call.parts if part.kind == "plain" and type(part.data) is str)
    # Nothing says what a function of our own should return.
    has_stand_in = any(part.kind == "source" and part.data.startswith("(lambda") for part in call.parts)
    return (
        (crash.error in _WRONG_PATH and crash.names_file)
        or (has_stand_in and crash.error in ("TypeError", "AttributeError"))
        or (
            callee.kind == "attr" and callee.data in ("__exit__", "__aexit__")
        )  # it may not have been entered
        or any(map(_HUGE_NUMBER.search, texts))
    )
