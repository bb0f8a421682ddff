"""Other ways to declare a class or a type, for libraries that read their users' declarations."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from reviewagent.gate.behaviour.definitions import words_in
from reviewagent.gate.behaviour.values import Value, is_name, source

# By a name of `typing`, what follows it. The first ones leave a value of the type `{}` valid.
_AROUND = (
    *(("Optional", "[{}]"), ("Union", "[{}, str]"), ("Annotated", "[{}, 1]"), ("Union", "[None, float, {}]")),
    *(("NewType", "('New', {})"), ("Final", "[{}]"), ("TypeVar", "('T', bound={})"), ("List", "[{}]")),
    *(("Dict", "[str, {}]"), ("Tuple", "[{}, ...]"), ("Tuple", "[{}, str]"), ("Type", "[{}]")),
    *(("Sequence", "[{}]"), ("ClassVar", "[{}]"), ("Set", "[{}]")),
)
_BUILT_IN_AROUND = ("({} | None)", "list[{}]", "dict[str, {}]")
_BUILT_IN_TYPES = [
    Value("source", name) for name in ("int", "str", "bool", "float", "list", "dict", "tuple", "object")
]
_OTHERS = [
    *_BUILT_IN_TYPES,
    *(Value("ref", ("typing", name)) for name in ("Any", "List", "Self")),
    Value("code", ("", "['a', 1]"), (Value("ref", ("typing", "Literal")),)),
]
_MEMBERS = {
    "eq": "def __eq__(self, other): return True",
    "len": "def __len__(self): return 0",
    "init": "def __init__(self, *given, **named): self.other = 1",
    "repr": "def __repr__(self): return 'other'",
    "hash": "def __hash__(self): return 1",
    "call": "def __call__(self, *given): return 1",
    "slots": "__slots__ = ()",
    "default": "other: int = 1",
    "private": "_other: int = 1",
    "classmethod": "@classmethod\n    def other(cls): return 1",
    "staticmethod": "@staticmethod\n    def other(): return 1",
    "property": "@property\n    def other(self): return 1",
}


def is_type(value: Value) -> bool:
    if value.kind == "live":
        return bool(value.data[1].endswith(("GenericAlias", "UnionType")))
    is_built_in = value.kind == "ref" and Value("source", value.data[1]) in _BUILT_IN_TYPES
    return is_built_in or value.kind in ("generic", "annotation")


def other_types(own: Value, names: Collection[str]) -> list[Value]:
    """Those that the changed lines name come first, then those that hold `own`."""
    found = [
        *(
            Value("code", ("", *rest.split("{}")), (Value("ref", ("typing", name)), own))
            for name, rest in _AROUND
        ),
        *(Value("code", tuple(form.split("{}")), (own,)) for form in _BUILT_IN_AROUND),
        *_OTHERS,
    ]
    found[1:1] = [Value("plain", own.data)] * (own.kind == "annotation")
    words = words_in(names)
    return sorted(found, key=lambda each: source((*each.children, each)[0], "show").lower() not in words)


def other_classes(step: Value, names: Collection[str]) -> Iterator[Value]:
    """A subclass under the class's own name, or the class with one more member."""
    name, words = step.declared_class, words_in(names)
    heading = f"class {name}({name}):"
    decorators = source(step, "run").partition(f"class {name}")[0]
    endings = [f"\n{heading} pass", f"\n{decorators}{heading}\n    {_MEMBERS['default']}"]
    members = sorted(_MEMBERS, key=lambda word: word not in words)
    endings += (f"\n    {_MEMBERS[word]}" for word in members)
    endings[2:2] = (f"\n    {each} = None" for each in sorted(names) if is_name(each) and each[-2:] == "__")
    return (step._replace(data=(*step.data[:-1], step.data[-1] + ending)) for ending in endings)
