"""Vary the very text or number that the changed lines worked on, at the place where it stands in the call."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import permutations, product
from operator import methodcaller

from reviewagent.gate.behaviour.causes import Trial
from reviewagent.gate.behaviour.hints import Hints
from reviewagent.gate.behaviour.slots import Slot, Variant, value_at, varied, with_texts
from reviewagent.gate.behaviour.texts import nearest_texts
from reviewagent.gate.behaviour.turns import in_turns
from reviewagent.gate.behaviour.values import Call, plain
from reviewagent.gate.behaviour.variants import as_text, text_like

_MOST_SPANS = 4


def near_observed(trial: Trial, slots: list[Slot], hints: Hints) -> Iterator[Call]:
    call, seen = trial.call, list(dict.fromkeys((*trial.old.values, *trial.new.values)))
    texts = [slot for slot in slots if slot.value.kind == "plain" and type(slot.value.data) in (str, bytes)]

    def placed(spans: Iterable[str]) -> list[tuple[str, list[Slot]]]:
        holders = ((span, [slot for slot in texts if span in as_text(slot.value.data)]) for span in spans)
        return [(span, own) for span, own in holders if own][:_MOST_SPANS]

    # The code's own constants come last: they are mostly keys, and it is their values that matter.
    spans = placed(sorted((s for s in seen if isinstance(s, str)), key=lambda s: (s in hints.texts, -len(s))))
    named = placed(hints.named_in(call)) if trial.marks else []
    around = (_around(call, span, slot) for span, own in (*named, *spans) for slot in own[:2])
    numbers = [each for each in seen if not isinstance(each, str)]
    yield from in_turns(
        [
            in_turns(around),
            *(_with_span(call, span, own, hints) for span, own in spans),
            (_in_other_case(call, span) for span, _ in named),
            _with_words_alike(call, [span for span, _ in spans]),
            _with_numbers(call, slots, numbers),
        ]
    )


def with_named_texts(trial: Trial, hints: Hints) -> Iterator[Call]:
    """With a text that the change looks for in the place of one that it met. These few are tried on every start."""
    call, seen = trial.call, {*trial.old.values, *trial.new.values}
    compared = (v.data for values in hints.compared.values() for v in values if v.kind == "plain")
    wanted = list(dict.fromkeys(as_text(text) for text in compared if type(text) is not int and text))
    named = [text for text in hints.texts[: hints.from_diff] if len(text) > 1][:_MOST_SPANS]
    met = sorted(text for text in seen if isinstance(text, str) and repr(text)[1:-1] in call.identity)
    pairs = (*product(met[:_MOST_SPANS], wanted[:_MOST_SPANS]), *permutations(named, 2))
    for old, new in pairs:
        if (part := with_texts(call.open_part, methodcaller("replace", old, new))) != call.open_part:
            yield call.with_open_part(part)


def _with_words_alike(call: Call, spans: list[str]) -> Iterator[Call]:
    """Two names that the changed lines met are seldom the same by chance."""
    for old, new in permutations(filter(str.isidentifier, spans), 2):
        yield call.with_open_part(with_texts(call.open_part, partial(re.compile(rf"\b{old}\b").sub, new)))


def _around(call: Call, span: str, slot: Slot) -> Iterator[Call]:
    """Without the field, line or item that holds the span, with a second one that differs, or ending at the span."""
    text, own = as_text(slot.value.data), re.escape(span)
    for pattern in (rf" ?(?<![\w-]){own} ?[=:] ?(\"[^\"]*\"|'[^']*'|[\w.-]*)", rf"(?m)^.*?{own}.*\n"):
        if found := re.search(pattern, text):
            part = found[0]
            for new in (
                text.replace(part, "", 1),
                re.sub(pattern, "", text),
                text.replace(part, part + _other(part), 1),
            ):
                yield varied(call, slot, Variant(text_like(slot.value.data, new)))
    if "\n" in text:  # a parser may count on there being more
        yield varied(call, slot, Variant(text_like(slot.value.data, text[: text.rindex(span) + len(span)])))
    for depth in range(len(slot.place))[::-1][:3]:
        holder, at = value_at(call.open_part, slot.place[:depth]), slot.place[depth]
        if holder.kind == "list":
            item = holder.children[at]
            other = with_texts(item, lambda each: each if span in each else _other(each))
            for items in ((), (item, other), (other, item)):
                children = (*holder.children[:at], *items, *holder.children[at + 1 :])
                yield varied(
                    call, slot._replace(place=slot.place[:depth]), Variant(holder._replace(children=children))
                )


def _other(text: str) -> str:
    """With its last letter or digit doubled, which mostly leaves it valid. Two zeros would be the same number."""
    return re.sub(r"\w(?=\W*$)", lambda last: "1" if last[0] == "0" else last[0] * 2, text)


def _with_span(call: Call, span: str, holders: list[Slot], hints: Hints) -> Iterator[Call]:
    slot = min(holders, key=lambda slot: len(slot.value.data))
    text = as_text(slot.value.data)
    for new in nearest_texts(span, hints):
        yield varied(call, slot, Variant(text_like(slot.value.data, text.replace(span, new, 1))))
        # What was equal may have to stay so, such as a name and its uses.
        if len(span) > 1 and (len(holders) > 1 or text.count(span) > 1):
            yield call.with_open_part(with_texts(call.open_part, methodcaller("replace", span, new)))


def _in_other_case(call: Call, span: str) -> Call:
    return call.with_open_part(with_texts(call.open_part, lambda text: text.replace(span, span.swapcase())))


def _with_numbers(call: Call, slots: list[Slot], numbers: list[float]) -> Iterator[Call]:
    """One number in the place of another brings a comparison between them to its edge."""
    own = [s for s in slots if s.value.kind == "plain" and type(s.value.data) in (int, float)]
    for step in (0, 1, -1):
        for slot in (slot for slot in own if slot.value.data in numbers):
            for number in numbers:
                is_huge = abs(number) > max(10**4, 2 * abs(slot.value.data))
                yield varied(call, slot, Variant(plain(type(slot.value.data)(number + step)), is_huge))
