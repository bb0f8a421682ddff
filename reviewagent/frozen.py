"""Frozen data classes that are quick to define.

`dataclass(frozen=True)` compiles six methods for each class, which was a quarter of every command's
start-up. Here all but `__init__` are shared, and mypy alone refuses an assignment to a field.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` spends time on making one
    made: Any = dataclass(cls, eq=False, repr=False)
    names = [f.name for f in fields(made) if f.compare]
    compared: Callable[[T], object] = attrgetter(*names) if names else type

    def equals(self: T, other: Any) -> Any:
        return compared(self) == compared(other) if type(other) is type(self) else NotImplemented

    shared = {"__eq__": equals, "__hash__": lambda self: hash(compared(self)), "__repr__": _shown}
    for name in shared.keys() - vars(cls).keys():
        setattr(cls, name, shared[name])
    return cls


def _shown(self: Any) -> str:
    values = ", ".join(f"{f.name}={getattr(self, f.name)!r}" for f in fields(self) if f.repr)
    return f"{type(self).__qualname__}({values})"
