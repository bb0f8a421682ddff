"""Make each differing call again in new processes. What then differs on one and the same tree is no difference."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from reviewagent.frozen import frozen
from reviewagent.gate.behaviour.causes import Cause, Trial
from reviewagent.gate.behaviour.outcomes import Outcome, differing, varying
from reviewagent.gate.behaviour.session import Pair

_MOST_A_FUNCTION, _MOST_CAUSES = 3, 20
_MORE_SEEDS = range(2, 6)


@frozen
class Confirmed:
    cause: Cause
    trial: Trial
    # It also differs in a plain Python process, with no test runner and nothing that a test set up.
    stands_alone: bool


def confirm(found: list[Cause], open_pair: Callable[[bool, int], Pair], depth: int) -> list[Confirmed]:
    """`open_pair` is told whether the tests are needed, and the seed for hashes and addresses."""
    turns: dict[object, int] = {}
    order = {}
    for cause in found:
        turn = turns[cause.function] = turns.get(cause.function, 0) + 1
        if turn <= _MOST_A_FUNCTION + 1:
            order[id(cause)] = (not cause.trials[0].is_crash, turn)
    waiting = sorted((c for c in found if id(c) in order), key=lambda c: order[id(c)])[
        : _MOST_CAUSES * min(depth, 3)
    ]
    done: list[Confirmed] = []
    unsteady: set[Trial] = set()
    for with_tests in (False, True):
        best = [(cause, trial) for cause in waiting for trial in cause.trials[:2]]
        spare = [(c, c.earliest) for c in waiting if with_tests and c.earliest not in c.trials[:2]]
        tasks = [
            (cause, trial)
            for some in (best, spare)
            for cause, trial in sorted(some, key=lambda task: repr(task[1].site))
            if trial not in unsteady and (with_tests or not trial.site)
        ]
        if not tasks:
            continue
        with open_pair(with_tests, 1) as pair:
            for site, group in groupby(tasks, lambda task: task[1].site):
                own = [task for task in group if task[0] in waiting]
                with pair.at(site if own else None) as is_there:
                    for cause, trial in own if is_there else ():
                        if cause in waiting and (again := _again(pair, trial, unsteady)):
                            waiting.remove(cause)
                            done.append(Confirmed(cause, again, not with_tests))
    done = _in_any_order(done, open_pair)
    done.sort(key=lambda each: (order[id(each.cause)], found.index(each.cause)))
    return [
        each
        for at, each in enumerate(done)
        if sum(o.cause.function is each.cause.function for o in done[:at]) < _MOST_A_FUNCTION
    ]


def _in_any_order(done: list[Confirmed], open_pair: Callable[[bool, int], Pair]) -> list[Confirmed]:
    """A small set of objects often has the same order in two processes, so its calls are made in more."""
    for seed in _MORE_SEEDS:
        if not (unsure := [each for each in done if _may_go_by_order(each.trial)]):
            break
        with open_pair(not all(each.stands_alone for each in unsure), seed) as pair:
            for each in unsure:
                with pair.at(each.trial.site) as is_there:
                    if is_there and not _again(pair, each.trial, set()):
                        done = [other for other in done if other is not each]
    return done


def _may_go_by_order(trial: Trial) -> bool:
    was, now = ("".join(each.facts.values()) + each.message for each in (trial.old, trial.new))
    return trial.old.has_set or trial.new.has_set or (was != now and sorted(was) == sorted(now))


def _again(pair: Pair, trial: Trial, unsteady: set[Trial]) -> Trial | None:
    is_slow = trial.was_cut_off
    runs: list[tuple[Outcome, Outcome]] = []
    noise: set[str] = set()
    for turn in (2,) if is_slow else (2, 3, 4):
        if not (outcomes := pair.call_to_end(trial.call, turn)):
            return None
        old, new = outcomes[0]
        if (old.ending, new.ending) != trial.endings[:2]:
            unsteady.update([trial] if runs or is_slow else [])
            return None
        if runs and (varying(runs[0][0], old) or varying(runs[0][1], new)):
            unsteady.add(trial)
        runs.append((old, new))
        noise.update(varying(trial.old, old), varying(trial.new, new))
        keys = differing(old, new, is_unusual=trial.call.is_unusual, ignored=noise)
        if not (keys := [key for key in keys if key in trial.keys]):
            return None
    # A message that varies, as by an address, is left out, so that the finding reads the same every time.
    old, new = (
        replace(o, message="") if o.message != first.message else o
        for o, first in zip(runs[0], (trial.old, trial.new), strict=True)
    )
    return replace(trial, old=old, new=new, keys=keys)
