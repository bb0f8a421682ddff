"""Texts that the regular expressions of the two versions take differently."""

from __future__ import annotations

import contextlib

from reviewagent.gate.behaviour.causes import Trial
from reviewagent.gate.behaviour.hints import Hints
from reviewagent.gate.behaviour.outcomes import RESULT
from reviewagent.gate.behaviour.patterns import alike, flags_of, samples
from reviewagent.gate.behaviour.session import Pair
from reviewagent.gate.behaviour.values import Call, literal, made, plain

_MATCHING = "reviewagent_probe.behaviour.matching"
_MOST_PATTERNS, _SAMPLES, _COST = 4, 6, 40_000


def add_telling_texts(pair: Pair, hints: Hints, starts: list[Trial]) -> None:
    """A pattern may be put together as the code runs, so those that the starts used count too."""
    was = dict.fromkeys(pattern for trial in starts for pattern in trial.old.patterns)
    now = dict.fromkeys(pattern for trial in starts for pattern in trial.new.patterns)
    gone, added = (
        [p for p in one if p not in other][:_MOST_PATTERNS] for one, other in ((was, now), (now, was))
    )
    found = [text for pattern in (*gone, *added) for text in samples(pattern, _SAMPLES)]
    values = (value for trial in starts for value in trial.call.parts if value.kind == "plain")
    texts = [value.data[:120] for value in values if type(value.data) is str][:40]
    for old, new in list(dict.fromkeys([*hints.patterns, *alike(gone, added)]))[:_MOST_PATTERNS]:
        if (old, new) not in hints.told_apart:
            hints.told_apart.add((old, new))
            near = [*samples(old, 20), *samples(new, 20)] or ["a"]
            call = made(_MATCHING, "told_apart", *map(plain, (old, new, flags_of(old), near, texts)))
            for outcome, _ in pair.call([Call(call)], 1, guesses=[_COST], seconds=1):
                with contextlib.suppress(ValueError, SyntaxError, KeyError):
                    found[:0] = map(str, literal(outcome.facts[RESULT]))
    found = [text for text in dict.fromkeys(found) if text and text not in hints.texts[: hints.from_diff]]
    hints.texts, hints.from_diff = [*found, *hints.texts], hints.from_diff + len(found)
