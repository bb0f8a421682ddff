"""The values that are worth trying in the place of a given one."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator
from itertools import combinations, islice

from reviewagent.gate.behaviour.declarations import is_type, other_classes, other_types
from reviewagent.gate.behaviour.examples import FUNCTIONS, examples
from reviewagent.gate.behaviour.hints import Hints
from reviewagent.gate.behaviour.odd_forms import (
    LOCK,
    marked,
    odd_forms,
    of_class,
    other_paths,
    subclass,
    with_attribute,
    wrapped,
)
from reviewagent.gate.behaviour.slots import Slot, Variant, fewer_steps
from reviewagent.gate.behaviour.texts import (
    LONG,
    nearest_texts,
)
from reviewagent.gate.behaviour.turns import in_turns
from reviewagent.gate.behaviour.usage import Signature, type_of
from reviewagent.gate.behaviour.values import COLLECTIONS, Call, Value, is_name, made, plain

_EDGE_DATES = (
    (2013, 1, 31),
    (2012, 2, 29),
    (2012, 3, 1),
    (2012, 12, 31, 23, 59, 59),
    (2016, 1, 1, 0, 0, 0),
    (2013, 3, 31, 2, 30),
)
_ZONES = (
    made("zoneinfo", "ZoneInfo", plain("Europe/Berlin")),
    made("datetime", "timezone", made("datetime", "timedelta").with_keyword("minutes", plain(-210))),
    Value("ref", ("datetime", "timezone.utc")),
)
_ABOUT_PATHS = {"abspath", "relpath", "realpath", "resolve", "relative_to", "isabs", "cwd", "getcwd", "Path"}
_COPYING = {"deepcopy", "asdict", "astuple", "pickle"}


class Variants:
    def __init__(self, hints: Hints) -> None:
        self._hints = hints
        self._examples: dict[ast.expr | str, list[Value]] = {}
        self._with_keywords: dict[object, list[tuple[str, Variant]]] = {}

    def of(self, slot: Slot, call: Call) -> Iterator[Variant]:
        value = slot.value
        # The code reads an entry by its key, or into a variable of that name.
        names = [f"[{slot.name!r}]", slot.name] if slot.is_entry else [slot.name] * slot.is_argument
        for each in islice((each for name in names for each in self._hints.compared.get(name, ())), 6):
            yield Variant(each, each.kind != "plain" or type_of(each) != type_of(value))
        own = iter(self._same_kind(slot, call))
        other = (
            (self._asked_kinds if call.open_part.kind == "supposed" else self.other_kinds)(slot, call)
            if slot.is_argument or (slot.role and slot.place) or value.kind == "plain"
            else iter(())
        )
        for count, variant in enumerate(own):
            yield variant
            if count % 3 == 2 and (found := next(other, None)):
                yield found
        yield from other

    def _same_kind(self, slot: Slot, call: Call) -> Iterator[Variant]:
        value, data = slot.value, slot.value.data
        yield from self._assignments(value, call)
        if slot.name in self._hints.names and value.kind in ("live", "ref"):
            yield from self._with_asked_attributes(value)
        if value.kind in COLLECTIONS:
            for items in self._items(value.children):
                yield _with_items(value, tuple(items))
        elif value.kind == "dict":
            # Nothing says what a key that the tests never give should hold, or that one may hold another type.
            for pairs in self._pairs(value.children, call):
                is_added = any(pair not in value.children for pair in pairs[-1:])
                yield Variant(value._replace(children=pairs), is_added)
        elif value.kind == "call":
            yield from _edge_dates(value)
            yield from self._other_arguments(value)
            yield from self._keywords(value)
        elif value.kind == "steps":
            steps = value.children
            yield from (
                Variant(value._replace(children=(*steps[:at], *steps[at + 1 :])))
                for at in range(1, len(steps))
            )
            yield from (
                Variant(value._replace(children=(*steps[:at], *steps[at - 1 :])))
                for at in range(2, len(steps))
            )
        elif value.kind == "after":
            yield from map(Variant, fewer_steps(value))
            yield Variant(value._replace(children=(*value.children, value.children[-1])))
        elif is_type(value):
            yield from (Variant(each, True) for each in other_types(value, self._hints.names))
        elif value.declared_class:
            yield from (Variant(each, True) for each in other_classes(value, self._hints.names))
        elif value.kind == "ref":
            module, holder = data[0], data[1].rpartition(".")[0]
            names = self._hints.usage.members.get(f"{module}.{holder}", [])
            for name in sorted(names, key=lambda name: name not in self._hints.names):
                yield Variant(Value("ref", (module, f"{holder}.{name}")))
        elif value.kind == "live":
            for name, held in (option for option in data[2] if f"{option[0]}=" not in value.labels):
                variants = self.of(Slot((), held, name, True), call)
                yield from (
                    Variant(value.with_keyword(name, v.value), True)
                    for v, _ in zip(variants, range(10), strict=False)
                )
        elif value.kind != "plain" or data is None:
            return
        elif isinstance(data, bool):
            yield Variant(plain(not data))
        elif isinstance(data, complex):
            yield from (
                Variant(plain(each))
                for each in (0j, -data, data * 2, data + 1, complex(data.real), data.conjugate())
            )
        elif isinstance(data, int | float):
            for number in self._numbers(data, call):
                yield Variant(
                    plain(number),
                    not abs(number) <= max(10**4, 2 * abs(data), *(2 * abs(n) for n in self._hints.numbers)),
                )
        elif isinstance(data, str | bytes):
            yield from (Variant(text_like(data, new)) for new in nearest_texts(as_text(data), self._hints))

    def _with_asked_attributes(self, value: Value) -> Iterator[Variant]:
        for name in (name for name in self._hints.asked_attributes[:2] if f"{name}=" not in value.labels):
            is_live = value.kind == "live"
            yield Variant(value.with_keyword(name, FUNCTIONS[0]) if is_live else marked(value, name), True)

    def settable(self, value: Value) -> list[tuple[str, Value]]:
        """The public attributes of an object that decide whether the changed lines run, or that these read."""
        held = self._hints.usage.attributes.get(self._hints.usage.class_of(value), {})
        return [item for item in held.items() if item[0] in self._hints.names]

    def _assignments(self, value: Value, call: Call) -> Iterator[Variant]:
        steps = value.children if value.kind == "after" else (value,)
        streams = [
            (name, (self.of if held == plain(None) else self._same_kind)(Slot((), held, name, True), call))
            for name, held in self.settable(value)
        ]
        for name, stream in streams * 3 if value is not call.root else ():
            if found := next(stream, None):
                yield Variant(
                    Value("after", None, (*steps, Value("assign", None, (found.value,), (name,)))), True
                )

    def _other_arguments(self, call: Value) -> Iterator[Variant]:
        """With one more or less of several alike, with a keyword by a name of the diff's, or of another class."""
        for at, label in enumerate(call.labels):
            if label[-1:] != "=" and call.labels[at + 1 : at + 2] == (label,) and call.data:
                yield Variant(call.without_label(at), True)
                yield Variant(call.without_label(at + 1), True)
        signature = self._hints.usage.signatures.get(call.data)
        if signature and (rest := signature.rest):
            at = sum(label[-1:] != "=" for label in call.labels)
            own = [value for label, value in call.arguments if label == rest]
            for value in own[-1:] or map(plain, (1, "a", {"a": 1})):
                children = (*call.children[: at + 1], value, *call.children[at + 1 :])
                labels = (*call.labels[:at], rest, *call.labels[at:])
                yield Variant(call._replace(children=children, labels=labels), True)
        for at, label in enumerate(call.labels if signature and signature.takes_keywords else ()):
            for key in self._hints.keys[:2] if label[-1:] == "=" else ():
                if f"{key}=" not in call.labels:
                    yield Variant(
                        call._replace(labels=(*call.labels[:at], f"{key}=", *call.labels[at + 1 :])), True
                    )
        for other in self._hints.classes if call.children[0].kind in ("ref", "code") else ():
            yield Variant(call.with_child(0, other), True)
        if (
            self._hints.uses_class
            and (callee := call.children[0]).kind == "ref"
            and callee.data[1][:1].isupper()
        ):
            yield Variant(call.with_child(0, subclass(callee)), True)

    def _numbers(self, number: float, call: Call) -> Iterator[float]:
        kind = type(number)
        near = [*self._hints.numbers]
        for part in call.parts:
            if part.kind == "plain" and type(part.data) in (int, float, str, bytes):
                near.append(len(part.data) if isinstance(part.data, str | bytes) else part.data)
            elif part.kind in (*COLLECTIONS, "dict"):
                near.append(len(part.children))
        near = [
            each
            for each in dict.fromkeys(near)
            if math.isfinite(min(abs(each), 1e308) if isinstance(each, int) else each) and abs(each) < 1e300
        ][:14]
        yield from (kind(0), number + 1, number - 1, -number, kind(1), kind(-1))
        yield from (number + 0.5,) * (kind is float)
        yield from (kind(each + step) for step in (0, 1, -1) for each in near)
        # Where the code takes a remainder, the same case comes round again.
        yield from (kind(one + other) for one, other in combinations(near[: len(self._hints.numbers)][:4], 2))
        yield from (number * 2, kind(2), number * 10, kind(7), kind(100), kind(999), kind(1000), kind(LONG))
        yield from (kind(each * factor) for factor in (-1, 2) for each in near[:5])
        yield from (kind(each) for each in (999_999, 10**6, 999_999_999, 2**31, 2**63, 10**30))
        if kind is float:
            yield from (number / 3, 0.5, 0.005, 2.675, 0.999999, -0.4, 1e-9, math.inf, math.nan)

    def _items(self, items: tuple[Value, ...]) -> Iterator[tuple[Value, ...] | list[Value]]:
        yield from ((), items[:1], items[:-1], items[1:], items[::-1], items + items[-1:], items + items)
        is_text = not items or type_of(items[0]) == "str"
        extras = (
            [*self._hints.texts[:6], "a", ""]
            if is_text
            else [0, -1, *self._hints.numbers[:3]]
            if type_of(items[0]) in ("int", "float")
            else []
        )
        yield from ((*items, plain(extra)) for extra in extras)
        if not items:
            yield from ([plain(1)], [plain(1), plain(2)])
        for size in (int(n) + step for n in self._hints.numbers[:3] if 1 < n <= 200 for step in (0, 1)):
            yield (items * size)[:size]
        if items and items[0].kind == "plain":
            yield [plain(f"a{at}" if is_text else at) for at in range(12)]  # places with two digits
            yield items[:1] * LONG

    def _pairs(self, pairs: tuple[Value, ...], call: Call) -> Iterator[tuple[Value, ...]]:
        yield ()
        yield from (pairs[:at] + pairs[at + 1 :] for at in range(min(len(pairs), 8)))
        held = [pair.children[1] for pair in pairs[:1]]
        # The call may look its own argument up in the table.
        asked = [
            each for _, each in call.root.arguments if type(each.data) in (str, int) and each.kind == "plain"
        ]
        for own in asked[:1]:
            others = tuple(pair for pair in pairs if pair.children[0] != own)
            yield from ((*others, Value("pair", None, (own, plain(each)))) for each in (None, 1))
        for value in (*held, plain("a"), plain(1), plain({"a": 1}), plain(None)):
            for key in [*self._hints.keys[:6], *self._hints.texts[:4], "other"]:
                yield (*pairs, Value("pair", None, (plain(key), value)))
        yield pairs[::-1]

    def _keywords(self, call: Value) -> Iterator[Variant]:
        """Optional parameters that the call leaves out, and the call without one that it gives."""
        if not (signature := self._hints.usage.signatures.get(call.data)):
            return
        if call.data not in self._with_keywords:
            self._with_keywords[call.data] = list(self._keyword_values(call, signature))
        given = {label.removesuffix("=") for label in call.labels}
        for at, label in enumerate(call.labels):
            if label.endswith("=") and (label[:-1] in signature.optional or signature.takes_keywords):
                yield Variant(call.without_label(at))
        for name, variant in self._with_keywords[call.data]:
            if name not in given and self._hints.usage.may_take(call.data, name):
                yield Variant(call.with_keyword(name, variant.value), variant.is_unusual)

    def _keyword_values(self, call: Value, signature: Signature) -> Iterator[tuple[str, Variant]]:
        hints, optional = self._hints, dict(signature.optional)
        self._with_keywords[call.data] = []  # a default may be made by the very function
        if signature.takes_keywords:
            names = [
                *hints.usage.keywords.get(call.data, ()),
                *filter(is_name, hints.keys[:8]),
                *hints.attributes[:4],
                # They may be handed on to the changed function.
                *[name for name in hints.annotations if name in hints.names and name in hints.optional][:3],
            ]
            optional = {**dict.fromkeys(names, plain(None)), **optional}
        waiting = [
            (name, self.of(Slot((), default, name, True, call.data), Call(call)))
            for name, default in sorted(optional.items(), key=lambda item: item[0] not in hints.names)
            if not name.startswith("_") and name not in hints.usage.new_parameters.get(call.data, ())
        ]
        for turn in range(10):
            for name, variants in waiting:
                if (turn < 3 or name in hints.names or len(waiting) < 4) and (found := next(variants, None)):
                    yield name, found

    def _of_type(self, annotation: ast.expr | str) -> list[Value]:
        if annotation not in self._examples:
            self._examples[annotation] = examples(annotation, self._hints)
        return self._examples[annotation]

    def _of_asked_classes(self, slot: Slot) -> Iterator[Variant]:
        kinds = list(dict.fromkeys(self._hints.asked_classes.get(slot.name, ())))[:4]
        return (Variant(each, True) for each in in_turns(of_class(slot.value, kind) for kind in kinds))

    def _asked_kinds(self, slot: Slot, call: Call) -> Iterator[Variant]:
        """Nothing says what else a read can give, but for what the changed lines themselves ask."""
        hints, value = self._hints, slot.value
        if slot.name in hints.optional and slot.place == (0,) and type_of(value) != "bool":
            is_none = call.open_part.data.usual == "None"
            others = (0, 2, -1, "", "a", *hints.texts[:3], [], True) if is_none else (None,)
            yield from map(Variant, map(plain, others))
        # Only a caller is likely to give an iterator.
        asked = set(hints.types) - (set() if call.open_part.data.name[-1] == ":" else {"iter"})
        yield from (
            Variant(each) for each in (*_converted(value), *_holding(value)) if type_of(each) in asked
        )
        if slot.place == (0,):
            yield from self._of_asked_classes(slot)
            if hints.asks_kind and slot.name in hints.names:
                yield from map(Variant, islice(odd_forms(value), 3))
        if value.kind == "live":
            yield from map(Variant, self._of_type(value.data[1])[:3])
        for name in hints.types if value.kind == "plain" else ():
            yield from map(Variant, self._of_type(name)[:1])

    def other_kinds(self, slot: Slot, call: Call) -> Iterator[Variant]:
        """A type that the code or the tests speak for is usual. The rest only resemble the value."""
        hints, value = self._hints, slot.value
        seen = list(hints.usage.by_name.get(slot.name, {}).values()) if slot.is_argument else []
        signature = hints.usage.signatures.get(slot.signature or "")
        own = hints.declared.get((signature.path, signature.line), {}) if signature else {}
        declared = [each for node in own.get(slot.name, ()) for each in self._of_type(node)]
        usual = {type_of(value), *map(type_of, declared)}
        # What a parameter of that name takes in another function is only a guess here.
        elsewhere = hints.annotations.get(slot.name, ()) if slot.is_argument else ()
        seen += (
            each for node in elsewhere[:4] for each in self._of_type(node)[:2] if type_of(each) not in usual
        )
        converted = list(_converted(value))
        if value.kind == "live" and value.data[1] in ("int", "float", "str", "datetime"):
            yield from (Variant(each, True) for each in self._of_type(value.data[1]))
        # One odd object in a call is enough.
        is_plain = call.root.kind == "steps" or not any(part.kind == "code" for part in call.parts)
        if hints.asks_kind and is_plain and (slot.name in hints.names or type_of(value) != "None"):
            yield from (Variant(with_attribute(name), True) for name in hints.asked_attributes[:2])
            yield from (Variant(each, True) for each in odd_forms(value))
        if hints.names & _COPYING:
            yield Variant(LOCK, True)
        yield from (Variant(each) for each in converted if type_of(each) in usual)
        yield from (Variant(each, True) for each in converted if type_of(each) in hints.types)
        yield from (Variant(each, True) for each in _holding(value) if each.kind in hints.types)
        yield from (Variant(each) for each in declared[:8] if type_of(each) != type_of(value))
        yield from in_turns(
            [
                (Variant(each, type_of(each) not in usual) for each in seen if each != value),
                (Variant(each, True) for name in hints.types for each in self._of_type(name)[:1]),
                (Variant(each, True) for each in converted if type_of(each) not in usual),
                self._of_asked_classes(slot) if is_plain else (),
                (Variant(each, True) for each in other_paths(value) if hints.names & _ABOUT_PATHS),
            ]
        )
        if value.kind == "plain" and not slot.is_argument:
            yield Variant(plain([value]), True)
        is_inspected = "inspect" in hints.names and slot.name in hints.names
        if slot.is_argument and (is_inspected or (value.kind == "live" and value.data[1] == "function")):
            yield from (Variant(each, True) for each in (*FUNCTIONS, wrapped(FUNCTIONS[4])))
        if type_of(value) == "None" and len(usual) == 1:
            yield from (
                Variant(plain(each), True)
                for each in (True, 0, 2, "", "a", -1, *hints.texts[:3], [], ["a"], {})
            )
        elif value.kind != "live" or slot.is_argument:
            yield Variant(plain(None), "None" not in usual)


def _with_items(collection: Value, items: tuple[Value, ...]) -> Variant:
    is_guess = not set(map(type_of, items)) <= set(map(type_of, collection.children))
    return Variant(collection._replace(children=items), is_guess)


def _edge_dates(call: Value) -> Iterator[Variant]:
    """Time zones, and the ends of months and years, which no change of one number reaches."""
    names = [label.removesuffix("=") for label in call.labels]
    if call.children[0] == Value("ref", ("datetime", "datetime")):
        is_naive = "tzinfo" not in names
        naive = call if is_naive else call.without_label(names.index("tzinfo"))
        yield from (Variant(naive.with_keyword("tzinfo", zone), is_naive) for zone in _ZONES)
    for date in _EDGE_DATES if {"year", "month", "day"} <= set(names) else ():
        parts = dict(
            zip(("year", "month", "day", "hour", "minute", "second"), map(plain, date), strict=False)
        )
        given = (parts.get(name, value) for name, (_, value) in zip(names, call.arguments, strict=True))
        yield Variant(call._replace(children=(call.children[0], *given)))


def _converted(value: Value) -> Iterator[Value]:
    data = value.data
    if value.kind in ("list", "tuple"):
        yield value._replace(kind="tuple" if value.kind == "list" else "list")
        yield made("builtins", "iter", value)
        if value.children and all(len(item.children) == 2 for item in value.children):
            yield made("builtins", "dict", value)
    elif value.kind == "live" and value.data[1] in ("list", "tuple"):
        yield made("builtins", "iter", value)
    elif value.kind == "dict":
        yield Value("list", None, tuple(pair._replace(kind="tuple") for pair in value.children))
    elif value.kind == "plain" and type(data) is str:
        yield plain(data.encode(errors="replace"))
    elif value.kind == "plain" and type(data) is bytes:
        yield plain(data.decode("latin-1"))
    elif value.kind == "plain" and type(data) in (int, float) and abs(data) < 1e15:
        yield from map(plain, (float(data), data + 0.5) if type(data) is int else (int(data),))
        yield plain(str(data))


def _holding(value: Value) -> Iterator[Value]:
    if value.kind == "plain":
        yield from map(plain, ([value], (value,), {value: value}))


def as_text(data: str | bytes) -> str:
    return data if isinstance(data, str) else data.decode("latin-1")


def text_like(old: str | bytes, text: str) -> Value:
    if isinstance(old, str):
        return plain(text)
    return plain(b"".join(c.encode("latin-1" if c <= "\xff" else "utf-8", "replace") for c in text))
