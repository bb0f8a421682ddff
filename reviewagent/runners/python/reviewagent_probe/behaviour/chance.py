"""Give both trees the same random numbers, also from generators that the project or a library makes for itself."""

from __future__ import annotations

import os
import random
import uuid
import weakref
from typing import Any

_unseeded: weakref.WeakValueDictionary[int, random.Random] = weakref.WeakValueDictionary()
_seed = random.Random.seed
# For the next generator that is made. Two that gave the same numbers could keep a loop going for ever.
_next_seed = [0]
_system = random.Random()


def install() -> None:
    def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        if a is None:
            _unseeded[id(generator)] = generator
            a, _next_seed[0] = _next_seed[0], _next_seed[0] + 2**32
        else:
            _unseeded.pop(id(generator), None)
        _seed(generator, a, version)

    random.Random.seed = seed  # type: ignore[method-assign,assignment]
    # Or each tree's tests would set up other ids and tokens, and every call that shows one would seem to differ.
    os.urandom = random._urandom = _system.randbytes  # type: ignore[attr-defined]
    uuid.uuid1 = lambda node=None, clock_seq=None: uuid.UUID(bytes=os.urandom(16), version=1)
    _seed(_system, hash(__name__))


def start_turn(turn: int) -> None:
    _next_seed[0] = turn
    random.seed(turn)
    _seed(_system, turn + hash(__name__))  # which goes by the seed for hashes
    for generator in list(_unseeded.values()):
        _seed(generator, turn)
