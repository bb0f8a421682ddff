"""Rates and differences with their 95% intervals. The unit is always the task."""

from __future__ import annotations

import math
from collections.abc import Sequence

from reviewagent.frozen import frozen

_Z = 1.959964  # 95%
_Z_POWER = 0.841621  # 80%
# A smaller gap is not worth a team's while to measure.
LEAST_GAP = 0.1


@frozen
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


def difference(gaps: Sequence[float]) -> Estimate:
    """The mean of one difference a task, each from -1 to 1.

    As in Bonett and Price's interval for pairs, each side is first given one more task won, so that a few
    tasks that agree prove nothing. Student's t widens it further for few tasks.
    """
    count, mean = len(gaps), math.fsum(gaps) / len(gaps)
    centre, error = _adjusted(count, mean, math.fsum(gap**2 for gap in gaps) / count)
    half = _student(count + 1) * error
    low, high = max(-1.0, min(mean, centre - half)), min(1.0, max(mean, centre + half))
    return Estimate(round(mean, 9), round(low, 6), round(high, 6), count)


def more_tasks(gaps: Sequence[float]) -> int:
    """About how many more would show the gap that was seen, or else `LEAST_GAP`, four times in five."""
    mean, square = abs(math.fsum(gaps)) / len(gaps), math.fsum(gap**2 for gap in gaps) / len(gaps)
    if mean < LEAST_GAP:
        mean, square = LEAST_GAP, max(square, LEAST_GAP)
    count = len(gaps) + 1
    while (found := _adjusted(count, mean, square))[0] < (_student(count + 1) + _Z_POWER) * found[1]:
        count += 1
    more = count - len(gaps)
    return more if more < 20 else round(more, -1)


def _adjusted(count: int, mean: float, square: float) -> tuple[float, float]:
    """The mean and its standard error, with a 1 and a -1 added."""
    centre = mean * count / (count + 2)
    return centre, math.sqrt(((square * count + 2) / (count + 2) - centre**2) / (count + 1))


def _student(freedom: int) -> float:
    """By Fisher's series, which is within 3% from two degrees of freedom up."""
    return _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
