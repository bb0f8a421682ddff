"""Take from several streams alike, so that a long one does not crowd out the rest."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def in_turns(streams: Iterable[Iterable[T]]) -> Iterator[T]:
    waiting = deque(map(iter, streams))
    while waiting:
        if (item := next(waiting[0], None)) is None:
            waiting.popleft()
        else:
            waiting.rotate(-1)
            yield item
