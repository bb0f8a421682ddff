"""Leave out the rules that cannot match a text, since loading rules is a third of the engine's time.

The engine works out what each rule needs to find. We apply the same conditions, only more leniently.
"""

from __future__ import annotations

import re
from typing import Any


def may_match(condition: Any, text: bytes, lowered: bytes) -> bool:
    """`condition` is in the form that the engine prints. Whatever we do not understand may match."""
    match condition:
        case ["Some", inner]:
            return may_match(inner, text, lowered)
        case ["And", list(parts)]:
            return all(may_match(part, text, lowered) for part in parts)
        case ["Or", list(parts)] if parts:
            return any(may_match(part, text, lowered) for part in parts)
        case ["Pred", ["Idents", list(words)]]:
            return all(word.lower().encode() in lowered for word in words)
        case ["Pred", ["Regexp", str(pattern)]] if pattern.startswith((r"(?s)\A", r"(?is)\A")):
            # Only the whole-file guards: they are cheap, and Python reads them as PCRE does.
            try:
                return bool(re.match(pattern.encode(), text))
            except re.error:
                return True
    return True
