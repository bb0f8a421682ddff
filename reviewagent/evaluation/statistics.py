"""Estimates over tasks. Attempts at one task are alike, so the task is the unit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

_Z = 1.959964  # 95%


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    tasks: int


def estimate(scores: Sequence[float]) -> Estimate | None:
    """The mean of one score a task, with Wilson's interval.

    A score from 0 to 1 varies no more than a coin with its mean, so this errs on the wide side. Unlike a
    bootstrap, it does not shrink to nothing when every task is solved, or none.
    """
    if not (count := len(scores)):
        return None
    mean, pull = math.fsum(scores) / count, _Z**2 / count
    centre = (mean + pull / 2) / (1 + pull)
    half = math.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    return Estimate(mean, round(max(0.0, centre - half), 6), round(min(1.0, centre + half), 6), count)


def pass_at(k: int, attempts: int, solved: int) -> float:
    """The unbiased estimate of the chance that at least one of k attempts solves the task."""
    return 1 - math.comb(attempts - solved, k) / math.comb(attempts, k)
