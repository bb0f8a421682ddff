"""One test's call gets to the change, and another's has the input that matters there. These calls have both."""

from __future__ import annotations

from collections.abc import Iterator

from reviewagent.gate.behaviour.slots import Slot, Variant, slots, varied
from reviewagent.gate.behaviour.turns import in_turns
from reviewagent.gate.behaviour.values import Call, Value

_MOST_CALLS = 3


def crossings(reaching: list[Call], others: list[Value]) -> Iterator[Call]:
    """`others` are the tests' calls. Of `reaching`, one for each function is enough."""
    by_signature: dict[str, list[Value]] = {}
    for part in (part for root in others for part in root.walk() if part.kind == "call" and part.data):
        if not part.has_live_part:
            by_signature.setdefault(part.data, []).append(part)
    firsts = list({call.root.data: call for call in reversed(reaching)}.values())[-_MOST_CALLS:]
    return in_turns(
        _crossed(call, slot, by_signature.get(slot.value.data, []))
        for call in firsts
        for slot in slots(call.open_part)
        if slot.value.kind == "call" and slot.value.data
    )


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
