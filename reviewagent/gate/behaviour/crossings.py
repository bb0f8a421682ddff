"""One test's call gets to the change, and another's has the input that matters there. These calls have both."""

from __future__ import annotations

import re
from collections.abc import Iterator

from reviewagent.gate.behaviour.causes import Trial
from reviewagent.gate.behaviour.definitions import Function, is_public, versions
from reviewagent.gate.behaviour.slots import Slot, Variant, slots, varied
from reviewagent.gate.behaviour.turns import in_turns
from reviewagent.gate.behaviour.usage import Usage
from reviewagent.gate.behaviour.values import Call, Value, call_of, plain
from reviewagent.syntax import last_name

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


def read_afterwards(trial: Trial, function: Function | None, usage: Usage) -> Iterator[Call]:
    """Private state that a method leaves otherwise may show in what its object tells next."""
    call, root = trial.call, trial.call.root
    keys = [key for key in trial.parting if isinstance(key, str) and key.startswith("self.")]
    if not keys or root.kind != "call" or root.children[0].kind != "attr" or call.is_live or call.supposed:
        return
    own, names = root.children[0].children[0], re.findall(r"\.(\w+)", keys[0])
    steps = own.children if own.kind == "after" else (own,)
    used = Value("after", None, (*steps, root.on(Value("it"))))
    # A class may hand its attributes on to a private object.
    found = [Value("get", None, (Value("attr", name, (used,)),)) for name in names[1:] if is_public(name)]
    for version in versions(function.version.path, function.version.module).values() if function else ():
        name, is_plain = version.node.name, len(version.node.args.args) == 1
        if (
            version.owner
            and is_plain
            and is_public(name)
            and name != "__init__"
            and names[0] in version.names
        ):
            member = Value("attr", name, (used,))
            is_property = any("property" in last_name(each) for each in version.node.decorator_list)
            found.append(Value("get", None, (member,)) if is_property else call_of(member))
    found += (step.on(used) for step in usage.methods.get(usage.class_of(own), {}).values())
    yield from (Call(each, call.variables, is_unusual=True) for each in found[:_MOST_CALLERS])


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
