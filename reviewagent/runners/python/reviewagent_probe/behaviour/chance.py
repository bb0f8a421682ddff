"""Give both trees the same random numbers, also from generators that the project or a library makes for itself."""

from __future__ import annotations

import random
import weakref
from typing import Any

_unseeded: weakref.WeakValueDictionary[int, random.Random] = weakref.WeakValueDictionary()
_seed = random.Random.seed
_turn = [0]


def install() -> None:
    def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        if a is None:
            _unseeded[id(generator)] = generator
        else:
            _unseeded.pop(id(generator), None)
        _seed(generator, _turn[0] if a is None else a, version)

    random.Random.seed = seed  # type: ignore[method-assign,assignment]


def start_turn(turn: int) -> None:
    _turn[0] = turn
    random.seed(turn)
    for generator in list(_unseeded.values()):
        _seed(generator, turn)
