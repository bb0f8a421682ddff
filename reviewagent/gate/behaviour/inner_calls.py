"""Where nothing else shows a difference, see whether the changed lines give a callee other values.

An option that is no longer handed on may matter only deep inside a structure, or to a server.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from reviewagent.gate.behaviour.causes import Trial
from reviewagent.gate.behaviour.corpus import Corpus
from reviewagent.gate.behaviour.definitions import Function
from reviewagent.gate.behaviour.hints import Hints
from reviewagent.gate.behaviour.search import Search
from reviewagent.gate.behaviour.session import Pair, Site

_MOST_CALLS, _MOST_SITES = 60, 2


def note_arguments(
    search: Search, live_pair: Callable[[], Pair], function: Function, hints: Hints, budget: float
) -> None:
    """Makes again one call for each kind of value that the changed lines have met."""
    if not search.changes.callees(function).calls[0]:
        return
    corpus = Corpus(search.changes, function, [])
    usable = (t for t in search.trials if corpus.marks(t) and t.old.has_result and not t.call.supposed)
    by_site: dict[Site | None, dict[object, Trial]] = {}
    for trial in sorted(usable, key=lambda t: (bool(t.site), not t.test, t.call.is_unusual, t.call.size)):
        by_site.setdefault(trial.site, {}).setdefault((trial.old.shapes, trial.new.shapes), trial)
    for site in list(by_site)[:_MOST_SITES]:
        if function in search.answered() or search.is_out_of_time(pair := live_pair()):
            return
        calls = [replace(t.call, notes_arguments=True, in_full=False) for t in by_site[site].values()]
        with pair.at(site) as is_there:
            trials = search.attempt(pair, site, calls[: _MOST_CALLS * is_there], budget)
            search.shrink(pair, site, [trial for trial in trials if trial.keys], hints, budget)
