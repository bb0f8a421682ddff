"""One test's call gets to the change, and another's has the input that matters there. These calls have both."""

from __future__ import annotations

from collections.abc import Iterator

from reviewagent.gate.behaviour.slots import Slot, Variant, slots, varied
from reviewagent.gate.behaviour.turns import in_turns
from reviewagent.gate.behaviour.values import Call, Value, plain

_MOST_CALLS, _MOST_CALLERS = 3, 10


def crossings(reaching: list[Call], others: list[Value]) -> Iterator[Call]:
    """`others` are the tests' calls."""
    by_signature: dict[str, list[Value]] = {}
    for part in (part for root in others for part in root.walk() if part.kind == "call" and part.data):
        if not part.has_live_part:
            by_signature.setdefault(part.data, []).append(part)
    return in_turns(
        _crossed(call, slot, by_signature.get(slot.value.data, []))
        for call in _firsts(reaching)
        for slot in slots(call.open_part)
        if slot.value.kind == "call" and slot.value.data
    )


def with_related_texts(reaching: list[Call], texts: list[str]) -> Iterator[Call]:
    """A call's longest text gives way to one of another test, which need not have run. A document gets it added."""
    longest = [(call, slot) for call in _firsts(reaching) if (slot := _longest_text(call))]
    for text in texts:
        for call, slot in (each for each in longest if ("\n" in each[1].value.data) == ("\n" in text)):
            yield varied(call, slot, Variant(plain(text)))
            if "\n" in text:
                yield varied(call, slot, Variant(plain(slot.value.data + text)))


def carried(parted: Call, reaching: list[Call]) -> Iterator[Call]:
    """One caller may drop what the trees made of a text, and another pass it on."""
    if parted.supposed or not (own := _longest_text(parted)):
        return
    for call in _firsts(reaching, _MOST_CALLERS):
        if call.root.data != parted.root.data and (slot := _longest_text(call)):
            yield varied(call, slot, Variant(own.value, True))


def as_set_up(call: Call, reaching: list[Call]) -> Iterator[Call]:
    """What a call has set up may show only when the object is used, as other calls go on to do."""
    for user in _firsts(reaching, _MOST_CALLERS) if call.root.kind == "call" and call.root.data else ():
        for slot in slots(user.root) if not (user.supposed or call.supposed) else ():
            if slot.place and slot.value.kind == "call" and slot.value.data == call.root.data:
                yield varied(user, slot, Variant(call.root.with_child(0, slot.value.children[0]), True))


def _longest_text(call: Call) -> Slot | None:
    texts = (slot for slot in slots(call.open_part) if slot.is_text)
    return max(texts, key=lambda slot: len(slot.value.data), default=None)


def _firsts(calls: list[Call], count: int = _MOST_CALLS) -> list[Call]:
    """One for each function is enough."""
    return list({call.root.data: call for call in reversed(calls)}.values())[-count:]


def _crossed(call: Call, slot: Slot, others: list[Value]) -> Iterator[Call]:
    own = slot.value
    for other in others:
        given = {label.removesuffix("=") for label in other.labels}
        with_options = other
        for label, value in own.arguments:
            if label.endswith("=") and label[:-1] not in given:
                with_options = with_options.with_keyword(label[:-1], value)
        # Each part is usual, but nothing says that they go together.
        yield varied(call, slot, Variant(with_options, with_options != other or bool(slot.place)))
        if other.children[0] != own.children[0]:
            yield varied(call, slot, Variant(other.with_child(0, own.children[0]), True))
