"""Calls that differ a little from a given one, mostly in the parts that matter to the changed lines."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice

from reviewagent.gate.behaviour.blocks import with_error_in_block
from reviewagent.gate.behaviour.causes import Mark, Trial
from reviewagent.gate.behaviour.hints import Hints
from reviewagent.gate.behaviour.observed import near_observed
from reviewagent.gate.behaviour.outcomes import RESULT
from reviewagent.gate.behaviour.slots import Slot, Variant, slots, value_at, varied, with_numbers, with_texts
from reviewagent.gate.behaviour.texts import TextEditor, repeated_words
from reviewagent.gate.behaviour.turns import in_turns
from reviewagent.gate.behaviour.usage import type_of
from reviewagent.gate.behaviour.values import COLLECTIONS, Call, Value, call_of, is_name, plain
from reviewagent.gate.behaviour.variants import Variants, as_text, text_like

_STRIDE, _MOST_IN_ORDER, _OBSERVED_SHARE = 3, 4, 0.12
_MOST_OBSERVED, _MOST_OTHER_KINDS, _MOST_FAILING = 100, 14, 12
# What it says for a part when a change to it makes the call miss most of the changed lines, or fail by accident.
_LOST, _SPOILT = 0.25, 0.1
_ENDINGS = ("é", " ", "\n", "\"'<&\\")
_BINARY = re.compile(rb"[\0-\x08\x80-\xff]")
Part = tuple[object, tuple[int, ...]]


@dataclass
class _Parent:
    slots: list[Slot]
    weights: list[float]
    surroundings: Iterator[Call]
    observed: Iterator[Call]
    # By slot, the variants that have not been tried, the likeliest first.
    waiting: dict[int, Iterator[Variant]] = field(default_factory=dict)
    # By place, the likeliest variants so far, and the rest.
    firsts: dict[tuple[int, ...], tuple[list[Variant], Iterator[Variant]]] = field(default_factory=dict)


def _sight(trial: Trial) -> object:
    """What the changed lines made of the call."""
    return trial.marks, trial.old.shapes, trial.new.shapes, trial.old.digest, trial.new.digest


class Neighbours:
    def __init__(self, hints: Hints, chance: random.Random, starts: list[Call]) -> None:
        self._hints, self._chance, self._starts = hints, chance, starts
        self._variants = Variants(hints)
        self._editor, self._texts_begun = TextEditor(hints, chance), 0
        self._parents: dict[Trial, _Parent] = {}
        self._made: dict[int, tuple[Call, Trial, list[Part]]] = {}
        # For each part of a call: how often a change to it mattered, and how often it was changed.
        self._record: dict[Part, tuple[float, float]] = {}
        self._thorough: dict[tuple[frozenset[Mark], str, tuple[str, ...], bool], Iterator[Call]] = {}
        self._failing: list[Call] = []
        # What the tests' calls hold in each role.
        self._donors: dict[object, list[Value]] = {}
        roots = [*hints.usage.calls[:300], *(call.root for call in starts if call.root.kind == "steps")]
        for slot in (slot for root in roots for slot in slots(root)):
            if not slot.value.has_live_part:
                role = slot.role or (slot.value.kind == "call" and slot.value.data)
                self._donors.setdefault(role, []).extend([slot.value] if role else [])

    def of(self, trial: Trial) -> Call:
        """With the next likeliest value for one part, or with one to three changes by chance."""
        chance, call, parent = self._chance, trial.call, self._parent(trial)
        turn = chance.random()
        is_worth_it = (
            trial.old.variables or trial.new.variables or trial.old.facts.get(RESULT) == "<function>"
        )
        share = 0.15 if is_worth_it else 0.03
        if (chance.random() < share or not parent.slots) and (found := next(parent.surroundings, None)):
            return found
        if chance.random() < _OBSERVED_SHARE and (found := next(parent.observed, None)):
            return found
        if turn < 0.04 and (words := repeated_words([s.value.data for s in parent.slots if s.is_text])):
            # What was equal stays equal, such as a key in a schema and in its data.
            word = chance.choice(words)
            pattern, new = re.compile(rf"\b{word}\b"), self._editor.word_like(word)
            return call.with_open_part(
                with_texts(call.open_part, lambda text: pattern.sub(lambda _: new, text))
            )
        if not parent.slots:
            return call
        parts = [(call.open_part.data, slot.place) for slot in parent.slots]
        weights = [weight * self._promise(part) for weight, part in zip(parent.weights, parts, strict=True)]
        chosen = chance.choices(range(len(parts)), weights, k=1 if turn < 0.7 else chance.choice((2, 2, 3)))
        first = parent.slots[chosen[0]]
        # The likeliest edits of other text leave little Python valid.
        is_in_order = turn < (0.1 if first.is_text and self._editor.python.takes(first.value.data) else 0.5)
        if is_in_order and (variant := self._next_variant(parent, chosen[0], call)):
            call = varied(call, first, variant)
        else:
            # Inner parts first, since a change to an outer one may move them.
            for slot in sorted((parent.slots[at] for at in chosen), key=lambda slot: -len(slot.place)):
                value = value_at(call.open_part, slot.place)
                call = varied(call, slot, self._any_variant(slot._replace(value=value), call, trial))
        self._made[id(call)] = call, trial, [parts[at] for at in chosen]
        return call

    def look_closely(self, trial: Trial) -> None:
        """The first call on each way through the change gets the likeliest edits in order, not by chance."""
        named = self._hints.named_in(trial.call) if trial.test else ()
        way = (trial.marks, trial.old.ending, named, bool(trial.parting))
        if trial.marks and way not in self._thorough:
            streams = [self._parent(trial).observed, self._with_compared(trial), self._all_at_once(trial)]
            streams.append(self._with_itself(trial.call))
            streams += [self._of_named_arguments(trial)] * (
                not trial.call.is_unusual or trial.call in self._starts
            )
            self._thorough[way] = islice(in_turns(streams), _MOST_OBSERVED)
        if (failing := with_error_in_block(trial)) and len(self._failing) < _MOST_FAILING:
            self._failing.append(failing)

    def _with_compared(self, trial: Trial) -> Iterator[Call]:
        """With what the changed lines compare with, under whatever name, in each role in which a test gives it."""
        compared = dict.fromkeys(value for values in self._hints.compared.values() for value in values)
        for slot in self._parent(trial).slots:
            own = (value for value in compared if value in self._donors.get(slot.role, ()))
            yield from (varied(trial.call, slot, Variant(value, True)) for value in own)

    def _with_itself(self, call: Call) -> Iterator[Call]:
        """Objects are made anew for each argument, so no other change gives a method its own object."""
        root = call.open_part
        if root.kind == "call" and root.children[0].kind == "attr":
            own = self._class_name(root.children[0].children[0])
            for at, value in enumerate(root.children):
                if at and own and self._class_name(value) == own:
                    yield call.with_open_part(root.with_child(at, Value("self")), is_unusual=True)

    def _class_name(self, value: Value) -> str:
        return str(value.data[1]) if value.kind == "live" else self._hints.usage.class_of(value)

    def _all_at_once(self, trial: Trial) -> Iterator[Call]:
        """With one ending on every text inside a list or dict. One call then does the work of many."""
        held = [s for s in self._parent(trial).slots if s.is_text and not s.is_argument and not s.is_key]
        for ending in _ENDINGS if held[1:] else ():
            call = trial.call
            for slot in held:
                call = varied(call, slot, Variant(plain(slot.value.data + ending)))
            yield call

    def _of_named_arguments(self, trial: Trial) -> Iterator[Call]:
        """With a value of another type for each argument that the changed lines name or ask about."""
        call, hints = trial.call, self._hints
        own = [
            s for s in self._parent(trial).slots if (s.is_argument or s.is_entry) and s.value.kind != "live"
        ]
        named = [s for s in own if s.name in hints.names]
        named += (s for s in own if hints.types and len(s.place) == 1 and s.name not in hints.names)
        return in_turns(
            map(
                partial(varied, call, slot), islice(self._variants.other_kinds(slot, call), _MOST_OTHER_KINDS)
            )
            for slot in named[:4]
        )

    def closest(self, count: int) -> list[Call]:
        """The ways through most of the change come first."""
        ways = sorted(self._thorough, key=lambda way: (-len(way[0]), -len(way[2])))
        streams = (
            in_turns(self._thorough[way] for way in ways[at : at + 3]) for at in range(0, len(ways), 3)
        )
        return [*self._failing, *islice(chain.from_iterable(streams), count)]

    def learn(self, trial: Trial) -> None:
        """A part is changed less often if the changed lines do not notice, or if that mostly spoils the call."""
        _, parent, parts = self._made.pop(id(trial.call), (None, trial, []))
        if trial.old.kind in ("unmade", "unfit") or (trial.old.is_accident and not trial.marks):
            worth = _SPOILT
        elif trial.marks < parent.marks and 2 * len(trial.marks) < len(parent.marks):
            worth = _LOST
        else:
            is_noticed = _sight(trial) != _sight(parent) or (
                not parent.marks and trial.old.way != parent.old.way
            )
            worth = is_noticed * (_LOST if trial.old.is_accident else 1)
        if len(parts) == 1:
            self._note_keyword(parent, trial, parts[0][1])
        share = 1 / len(parts) ** 2 if worth and parts else 1
        for part in parts:
            gain, tries = self._record.get(part, (0.0, 0.0))
            self._record[part] = gain + worth * share, tries + share

    def _note_keyword(self, parent: Trial, trial: Trial, place: tuple[int, ...]) -> None:
        """A guessed keyword may be one that the function does not know."""
        before, after = (value_at(each.call.open_part, place) for each in (parent, trial))
        if before.kind == after.kind == "call" and after.labels[:-1] == before.labels != after.labels:
            self._hints.usage.learn_keyword(after.data, after.labels[-1][:-1], works=trial.old.has_result)

    def _promise(self, part: Part) -> float:
        gain, tries = self._record.get(part, (0.0, 0.0))
        return 0.02 + (gain + 0.7) / (tries + 1.4)

    def _parent(self, trial: Trial) -> _Parent:
        if trial not in self._parents:
            parts = slots(trial.call.open_part, {*self._hints.texts, *trial.old.values, *trial.new.values})
            words = {*trial.old.words, *trial.new.words}
            weights = [self._weight(slot, words) for slot in parts]
            self._parents[trial] = _Parent(
                parts, weights, self._of_surroundings(trial), near_observed(trial, parts, self._hints)
            )
        return self._parents[trial]

    def _next_variant(self, parent: _Parent, at: int, call: Call) -> Variant | None:
        if at not in parent.waiting:
            slot = parent.slots[at]
            parent.waiting[at] = variants = self._variants.of(slot, call)
            # A text has more neighbours than one call gets turns, so the calls share them out.
            if slot.value.kind == "plain" and type(slot.value.data) in (str, bytes):
                self._texts_begun += 1
                if self._texts_begun > _MOST_IN_ORDER:
                    parent.waiting[at] = islice(variants, self._chance.randrange(_STRIDE), None, _STRIDE)
        return next(parent.waiting[at], None)

    def of_other_cases(self, calls: list[Call]) -> Iterator[Call]:
        """With a text replaced by another that its test has. Those with what the diff names come first."""
        tokens, done, found = self._hints.texts[: self._hints.from_diff][:12], set(), []
        for call in calls:
            for slot in (slot for slot in slots(call.open_part) if slot.is_text):
                group = self._hints.usage.siblings.get(slot.value.data, ())
                if (id(group), slot.name) not in done:
                    done.add((id(group), slot.name))
                    found += [(call, slot, text) for text in group[:300]]
        found.sort(key=lambda each: -sum(token in each[2] for token in tokens))
        return (varied(call, slot, Variant(plain(text))) for call, slot, text in found)

    def _any_variant(self, slot: Slot, call: Call, parent: Trial) -> Variant:
        chance, value = self._chance, slot.value
        donors = self._donors.get(slot.role or (value.kind == "call" and value.data))
        donor = chance.choice(donors) if donors else value
        donor = value if call.open_part.kind == "supposed" and type_of(donor) != type_of(value) else donor
        if slot.role and value.kind == "plain" and chance.random() < 0.1:
            # Two parts of one call are seldom equal by chance.
            alike = [s.value for s in self._parent(parent).slots if s.role == slot.role and s.value != value]
            if alike:
                twin = chance.choice(alike)
                return Variant(twin, type_of(twin) != type_of(value))
        if type(value.data) is bytes and _BINARY.search(value.data) and chance.random() < 0.5:
            return Variant(text_like(value.data, self._editor.with_other_byte(as_text(value.data))))
        if value.kind == "plain" and type(value.data) in (str, bytes) and chance.random() < 0.88:
            other = as_text(donor.data) if type(donor.data) in (str, bytes) and donor.kind == "plain" else ""
            if (texts := self._hints.usage.texts) and (not other or chance.random() < 0.5):
                other = texts[int(len(texts) * chance.random() ** 2)]
            if self._hints.related and chance.random() < 0.2:
                other = chance.choice(self._hints.related)
            words = (*parent.old.words, *parent.new.words)
            return Variant(text_like(value.data, self._editor.edited(as_text(value.data), other, words)))
        if (
            (slot.place or value.kind == "steps")
            and (steps := self._further_steps(value))
            and chance.random() < 0.45
        ):
            own = list(value.children) if value.kind in ("steps", "after") else [value]
            own.insert(chance.choice((len(own), chance.randint(1, len(own)))), chance.choice(steps))
            whole = value if value.kind == "steps" else Value("after")
            return Variant(whole._replace(children=tuple(own)), True)
        if (value.kind == "ref" and chance.random() < 0.5) or (donor != value and chance.random() < 0.35):
            return self._crossed(value, donor)
        variants = self._first_variants(slot, call, parent, chance.choice((6, 6, 20, 40)))
        return chance.choice(variants) if variants else Variant(value)

    def _first_variants(self, slot: Slot, call: Call, parent: Trial, count: int) -> list[Variant]:
        """Those of a call that is varied again and again are made once."""
        known = self._parent(parent).firsts if call is parent.call else {}
        made, rest = known.setdefault(slot.place, ([], self._variants.of(slot, call)))
        made += islice(rest, max(count - len(made), 0))
        return made[:count]

    def _further_steps(self, value: Value) -> list[Value]:
        """A step again, or what other tests do to such an object."""
        if value.kind == "steps":
            return [step for step in value.children if not step.is_only_a_look]
        usage = self._hints.usage
        own = value.children[1:] if value.kind == "after" else ()
        return [*own, *usage.methods.get(usage.class_of(value), {}).values()]

    def _crossed(self, value: Value, donor: Value) -> Variant:
        """With a part of what another call has in this place, or with all of it."""
        chance = self._chance
        if value.kind == donor.kind and donor.children and chance.random() < 0.7:
            if value.kind in (*COLLECTIONS, "dict", "after", "steps"):
                part = chance.choice(donor.children[value.kind == "after" :])
                at = chance.randint(value.kind == "after", len(value.children))
                return Variant(
                    value._replace(children=(*value.children[:at], part, *value.children[at:])), True
                )
            missing = [(n, v) for n, v in donor.arguments if n.endswith("=") and n not in value.labels]
            if value.kind == "call" and value.data == donor.data and missing:
                name, part = chance.choice(missing)
                # Two classes may share a method, and yet each take objects of its own.
                is_foreign = part.kind != "plain" and donor.children[0] != value.children[0]
                return Variant(value.with_keyword(name[:-1], part), is_foreign)
        return Variant(donor, True)

    def _weight(self, slot: Slot, words: set[str]) -> float:
        value, hints = slot.value, self._hints
        weight = 3.0 if value.kind == "plain" and isinstance(value.data, str | bytes) else 1.0
        weight = (
            0.4
            if value.kind == "ref" and "." not in value.data[1]
            else 3.0
            if value.kind == "steps"
            else weight
        )
        if signature := hints.usage.signatures.get(value.data) if value.kind == "call" else None:
            is_named = bool(hints.names.intersection(signature.optional)) or (
                signature.takes_keywords and hints.keys
            )
            weight = 5.0 if is_named else min(0.3 * len(signature.optional) + 0.2, 3)
        if slot.place and self._hints.usage.class_of(value):
            weight += 1 + min(1.5 * len(self._variants.settable(value)), 6)
        is_met = slot.name in words or (
            slot.is_text
            and any(word in value.data.lower() for word in words if len(word) > 2 or word == value.data)
        )
        is_met = is_met or any(label[:-1] in words for label in value.labels)
        return (
            weight
            * (5 if is_met else 1)
            * (2.5 if slot.name in hints.names else 1)
            / (1 + len(slot.place) / 6)
        )

    def _of_surroundings(self, trial: Trial) -> Iterator[Call]:
        call = trial.call
        asked = dict.fromkeys((*self._hints.variables, *trial.old.variables, *trial.new.variables))
        names = list(filter(is_name, asked))[:6]

        def with_variables(*values: str) -> Iterator[Call]:
            pairs = ((name, value) for value in values if "\0" not in value for name in names)
            return (replace(call, variables=(pair,), is_unusual=True) for pair in pairs)

        if trial.old.facts.get(RESULT) in ("<function>", "<partial>") and call.root.kind != "steps":
            # What a decorator or a factory has done shows only when its result is called.
            for given in ((), (plain(1),), (plain("a"),), (plain(1), plain(2))):
                root = call_of(call.root, *given)
                yield replace(call, root=root, is_unusual=True)
        yield from with_variables("a")
        if call.root.kind != "steps":
            yield replace(call, times=2)
        yield replace(call, root=with_texts(call.root, lambda text: text[:1]))
        yield replace(call, root=with_numbers(call.root, 0))
        yield from with_variables("", "1", "0", *self._hints.texts[:8])
