"""Values of a given type, for a parameter that no test passes or a function that no test calls."""

from __future__ import annotations

import ast
import builtins
import contextlib
import doctest
import itertools
import random
import re
from collections.abc import Iterator

from reviewagent.gate.behaviour.api import parameters
from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.definitions import (
    CONSTRUCTORS,
    Definition,
    Function,
    Setting,
    Version,
    is_public,
    statements,
)
from reviewagent.gate.behaviour.hints import Hints
from reviewagent.gate.behaviour.reads import BUILT_IN_NAMES
from reviewagent.gate.behaviour.turns import in_turns
from reviewagent.gate.behaviour.usage import Signature
from reviewagent.gate.behaviour.values import COLLECTIONS, Call, Value, call_of, made, plain
from reviewagent.git.objects import Tree
from reviewagent.syntax import last_name, parse_python

_DATE = tuple(map(plain, (2024, 2, 29)))
FUNCTIONS = [
    Value("source", f"(lambda {text})")
    for text in (
        "*given, **_: given[0] if given else 1",
        "*_, **__: None",
        "x, *, key=0: x",
        "x, **_: x",
        "x, y=0: y",
        "*given, **_: (yield given)",
    )
]
_EXAMPLES: dict[str, list[Value]] = {
    "None": [plain(None)],
    "bool": [plain(True), plain(False)],
    "int": [plain(3), plain(0), plain(100)],
    "float": [plain(2.5), plain(0.0), plain(100.0)],
    "str": [plain("ab cd"), plain(""), plain("12")],
    "bytes": [plain(b"ab cd"), plain(b"")],
    "bytearray": [made("builtins", "bytearray", plain(b"ab"))],
    "Decimal": [made("decimal", "Decimal", plain("2.50"))],
    "Fraction": [made("fractions", "Fraction", plain("5/2"))],
    "date": [made("datetime", "date", *_DATE)],
    "datetime": [made("datetime", "datetime", *_DATE, plain(12), plain(30))],
    "time": [made("datetime", "time", plain(12), plain(30))],
    "timedelta": [made("datetime", "timedelta", plain(1), plain(90))],
    "Path": [made("pathlib", "Path", plain("a/b.txt"))],
    "Callable": FUNCTIONS[:2],
    "complex": [plain(-2j)],
    "BytesIO": [made("io", "BytesIO", plain(b"ab cd"))],
    "StringIO": [made("io", "StringIO", plain("ab cd"))],
    "Pattern": [made("re", "compile", plain("a+"))],
    "UUID": [made("uuid", "UUID", plain("12345678" * 4))],
    "Exception": [made("builtins", "ValueError", plain("a"))],
    "MethodType": [Value("attr", "copy", (made("collections", "UserDict"),))],
}
_SAME = {
    "PathLike": "Path",
    "PurePath": "Path",
    "AnyStr": "str",
    "Text": "str",
    "Number": "float",
    "Real": "float",
    "NoneType": "None",
    "BaseException": "Exception",
    **dict.fromkeys(("BinaryIO", "BufferedIOBase", "IOBase"), "BytesIO"),
    **dict.fromkeys(("TextIO", "TextIOBase"), "StringIO"),
}
_LISTS = ("list", "List", "Sequence", "MutableSequence", "Iterable", "Collection", "Iterator", "Generator")
_MAPPINGS = ("dict", "Dict", "Mapping", "MutableMapping")
_ANYTHING = [plain(each) for each in (3, "ab cd", [1, 2, 3], {"a": 1, "b": 2}, ["a", "b"], 2.5, b"ab")]
_PATHS = [plain("a.txt"), plain("."), made("pathlib", "Path", plain("a/b.txt")), plain(["a.txt", "b"])]
_MOST_GUESSES = 40


def examples(
    annotation: ast.expr | str, hints: Hints, version: Version | None = None, depth: int = 0
) -> list[Value]:
    """Empty if the type is not understood."""

    def of(node: ast.expr) -> list[Value]:
        return examples(node, hints, version, depth + 1) if depth < 4 else []

    match annotation:
        case ast.Constant(str(text)):
            with contextlib.suppress(SyntaxError, IndexError, AttributeError):
                return of(parse_python(text.encode()).body[0].value)  # type: ignore[attr-defined]
            return []
        case ast.Constant(value):
            return [] if value is ... else [plain(value)]
        case ast.BinOp(left, ast.BitOr(), right):
            return list(in_turns([of(left), of(right)]))
    is_generic = isinstance(annotation, ast.Subscript)
    name = (
        annotation
        if isinstance(annotation, str)
        else last_name(annotation.value if isinstance(annotation, ast.Subscript) else annotation)
    )
    inner: list[ast.expr] = (
        getattr(annotation.slice, "elts", [annotation.slice]) if isinstance(annotation, ast.Subscript) else []
    )
    items = (of(inner[-1] if name in _MAPPINGS else inner[0]) if inner else [])[:3] or (
        []
        if is_generic and name not in _MAPPINGS and last_name(inner[0]) != "Any"
        else list(map(plain, (3, 1, 2)))
    )
    if name in ("Optional", "Union"):
        return list(in_turns([*map(of, inner), *[_EXAMPLES["None"]] * (name == "Optional")]))
    if name == "Literal":
        return [plain(node.value) for node in inner if isinstance(node, ast.Constant)]
    if name in ("Annotated", "Final"):
        return of(inner[0]) if inner else []
    if name in _LISTS and items:
        once = [made("builtins", "iter", plain(items))] * (name in ("Iterable", "Iterator", "Generator"))
        return once if name in ("Iterator", "Generator") else [plain(items), plain([]), *once]
    if name in ("tuple", "Tuple") and items:
        parts = [of(node)[:1] for node in inner]
        return [plain(tuple(part[0] for part in parts) if inner and all(parts) else tuple(items))]
    if name in ("set", "Set", "frozenset", "AbstractSet") and items:
        return [Value("set", None, tuple(items))]
    if name in _MAPPINGS:
        keys = (
            [plain(key) for key in hints.keys[:4] or "ab"]
            if not inner or last_name(inner[0]) == "str"
            else of(inner[0])
        )
        return [
            Value(
                "dict",
                None,
                tuple(Value("pair", None, pair) for pair in zip(keys, itertools.cycle(items), strict=False)),
            ),
            plain({}),
        ]
    # The project may have a class of its own with a name such as Path.
    known = [*_in_tests(name, hints), *_EXAMPLES.get(_SAME.get(name, name), ())]
    return known or (_instances(name, hints, version, depth) if version else [])


def _in_tests(name: str, hints: Hints) -> list[Value]:
    return list(hints.usage.by_class.get(name, {}).values())[:3]


def _receivers(owner: ast.ClassDef, hints: Hints, version: Version) -> list[Value]:
    """A class that is called Tuple or Path is still the project's own."""
    return _in_tests(owner.name, hints) or _instances(owner.name, hints, version, 0)


def _instances(name: str, hints: Hints, version: Version, depth: int) -> list[Value]:
    """Of a class of the same module."""
    classes = (node for _, _, node in statements(version.module.body) if isinstance(node, ast.ClassDef))
    node = next((node for node in classes if node.name == name), None)
    if not node or depth > 3:
        return []
    module = hints.usage.modules[version.path]
    if any(last_name(base).endswith("Enum") for base in node.bases):
        members = (last_name(each.targets[0]) for each in node.body if isinstance(each, ast.Assign))
        return [Value("ref", (module, f"{name}.{member}")) for member in members if member]
    callee = Value("ref", (module, name))
    start = next(
        (each for each in node.body if isinstance(each, Definition) and each.name in CONSTRUCTORS), None
    )
    if start:
        start_version = Version(version.path, f"{name}.{start.name}", start, node, version.module)
        return [call for call, _ in _calls(callee, start_version, hints, depth + 1)][:6]
    fields = [
        each for each in node.body if isinstance(each, ast.AnnAssign) and (node.bases or node.decorator_list)
    ]
    found = Value("call", None, (callee,))
    for each in fields:
        if values := examples(each.annotation, hints, version, depth + 1):
            found = found.with_keyword(last_name(each.target), values[0])
    return [found]


def _calls(callee: Value, version: Version, hints: Hints, depth: int = 0) -> Iterator[tuple[Value, bool]]:
    """Calls with the required arguments, each with whether every argument is of its declared type."""
    node = version.node
    is_static = "staticmethod" in map(last_name, node.decorator_list)
    given = list(parameters(node).items())[1 if version.owner and not is_static else 0 :]
    annotations = {each.arg: each.annotation for each in ast.walk(node.args) if isinstance(each, ast.arg)}
    key = f"{version.path}:{node.lineno}"
    defaults = {
        name: _literal(default) or plain(None) for name, (_, by_name, default) in given if default and by_name
    }
    hints.usage.signatures[key] = Signature(
        version.name,
        version.path,
        node.lineno,
        defaults,
        bool(node.args.kwarg),
        getattr(node.args.vararg, "arg", None),
    )
    required = [
        (name, name if position is not None else f"{name}=")
        for name, (position, _, default) in given
        if not default
    ]
    if node.args.vararg and not required:
        yield Value("call", key, (callee,)), False
    if node.args.vararg:
        required += [(node.args.vararg.arg, node.args.vararg.arg)] * all(
            label[-1] != "=" for _, label in required
        )
    choices, is_typed = [], True
    for name, _ in required:
        annotation = annotations[name]
        typed = examples(annotation, hints, version, depth) if annotation else []
        is_typed = is_typed and bool(typed)
        asked = [value for node in hints.annotations.get(name, ()) for value in examples(node, hints)[:1]]
        keyed = [plain(dict.fromkeys(hints.keys[:4], 3))] * bool(hints.keys)
        choices.append(
            typed
            or [
                *list(hints.usage.by_name.get(name, {}).values())[:3],
                *asked,
                *(_PATHS if re.search(r"path|file|folder|dir(ectory)?$", name) else _ANYTHING),
                *keyed,
                *(plain([k]) for k in keyed),
            ]
        )
    chance = random.Random(0)
    rows = [
        [values[turn % len(values)] for values in choices]
        for turn in range(max(map(len, choices), default=1))
    ]
    rows += [
        [chance.choice(values) for values in choices]
        for _ in range(0 if is_typed or len(choices) < 2 else _MOST_GUESSES)
    ]
    for row in rows:
        yield Value("call", key, (callee, *row), tuple(label for _, label in required)), is_typed


def _literal(node: ast.expr) -> Value | None:
    try:
        value = plain(ast.literal_eval(node))
    except (ValueError, TypeError, SyntaxError, RecursionError):
        return None
    is_writable = all(
        part.kind in (*COLLECTIONS, "dict", "pair")
        or type(part.data) in (str, bytes, int, float, bool, type(None))
        for part in value.walk()
    )
    return value if is_writable else None


def module_name(tree: Tree, path: str) -> tuple[str, str]:
    """The folder from which a file is imported, and its name there."""
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    packages = [at for at in range(len(parts)) if "/".join([*parts[: at + 1], "__init__.py"]) in tree.entries]
    start = packages[0] if packages else int(parts[0] in ("src", "lib") and len(parts) > 1)
    return "/".join(parts[:start]), ".".join(parts[start:])


def invented_calls(function: Function, hints: Hints) -> list[Call]:
    """From its docstring's examples, its annotations and, failing those, by guessing. It must fit the old signature."""
    version = function.old or function.version
    node, owner, module = version.node, version.owner, hints.usage.modules[function.version.path]
    hints.usage.modules.setdefault(version.path, module)
    decorators = set(map(last_name, node.decorator_list))
    if decorators & {"setter", "deleter"}:
        return []
    holder = Value("ref", (module, version.name.rpartition(".")[0]))
    if not owner or node.name in CONSTRUCTORS:
        callees = [holder if owner else Value("ref", (module, version.name))]
    else:
        is_unbound = decorators & {"staticmethod", "classmethod"}
        receivers = [holder] if is_unbound else _receivers(owner, hints, version)
        if node.name == "__post_init__":
            return [Call(receiver, is_unusual=True) for receiver in receivers if receiver.kind == "call"]
        callees = [Value("attr", node.name, (receiver,)) for receiver in receivers]
    seen = hints.usage.by_class.get(owner.name if owner else "", {}).values()
    found: list[Call] = []
    for callee in callees:
        is_sure = callee.kind == "ref" or callee.children[0].kind == "ref" or callee.children[0] in seen
        calls = list(_calls(callee, version, hints))
        if any(name.endswith("property") for name in decorators):
            found.append(Call(Value("get", calls[0][0].data, (callee,)), is_unusual=not is_sure))
            continue
        found += (Call(root, is_unusual=not is_sure) for root in _documented(calls[0][0], version))
        found += (
            Call(root, is_unusual=not (is_typed and is_sure))
            for root, is_typed in calls[: _MOST_GUESSES * 2 // len(callees)]
        )
    return found


def uses(function: Function, hints: Hints) -> list[Call]:
    """A special method that comes or goes shows in what Python's own functions make of the object."""
    version = function.version
    if function.is_in_both or not version.owner or not version.node.name.endswith("__"):
        return []
    found: list[Call] = []
    for each in _receivers(version.owner, hints, version)[:4]:
        values = [
            made("builtins", name, each) for name in ("list", "dict", "len", "bool", "str", "repr", "format")
        ]
        values += [made("copy", "copy", each), made("copy", "deepcopy", each)]
        values.append(made("pickle", "loads", made("pickle", "dumps", each)))
        values += (
            made("operator", name, each, other)
            for name in ("eq", "lt", "contains")
            for other in (each, plain(1))
        )
        values.append(call_of(Value("source", "(lambda it: len({it, it}))"), each))
        found += (Call(value, is_unusual=True) for value in values)
    return found


def readings(settings: list[Setting], hints: Hints) -> list[Call]:
    """A class's attribute that a call makes may be a property, which shows only when it is read from an object."""
    return [
        Call(Value("get", None, (Value("attr", setting.name, (each,)),)), is_unusual=True)
        for setting in settings
        if setting.owner and is_public(setting.name) and all(map(_is_made, (setting.old, setting.new)))
        for each in _in_tests(setting.owner.rpartition(".")[2], hints)
    ]


def derivations(changes: Changes, hints: Hints) -> Iterator[Call]:
    """A base that is gone shows in `isinstance` and `except`. So does a built-in one that is new."""
    for setting in (each for each in changes.settings if is_public(each.name) and not each.owner):
        (was, now), module = setting.bases, hints.usage.modules[setting.path]
        for name in sorted((was - now) | {name for name in now - was if hasattr(builtins, name)}):
            base = _imported(name, changes.module(changes.subject.base, setting.path), module, setting.path)
            asked = made("builtins", "issubclass", Value("ref", (module, setting.name)), base)
            yield Call(asked._replace(data=f"{setting.path}:{setting.name}"))


def _imported(name: str, code: ast.Module, module: str, path: str) -> Value:
    """From where the module gets it, since the patch may also remove the import."""
    for node in (node for _, _, node in statements(code.body) if isinstance(node, ast.ImportFrom)):
        for alias in (alias for alias in node.names if (alias.asname or alias.name) == name):
            parts = [*module.split("."), *[""] * path.endswith("__init__.py")][: -node.level]
            return Value("ref", (".".join(filter(None, (*parts, node.module))), alias.name))
    return Value("ref", ("builtins" if hasattr(builtins, name) else module, name))


def _is_made(assignments: ast.Module) -> bool:
    callees = (getattr(getattr(node, "value", None), "func", None) for node in assignments.body)
    return any(node and last_name(node) not in BUILT_IN_NAMES - {"property"} for node in callees)


def _documented(model: Value, version: Version) -> Iterator[Value]:
    names = [name for name in parameters(version.node) if name not in ("self", "cls")]
    with contextlib.suppress(ValueError, SyntaxError):
        for example in doctest.DocTestParser().get_examples(ast.get_docstring(version.node) or ""):
            for node in ast.walk(parse_python(example.source.encode())):
                if isinstance(node, ast.Call) and last_name(node.func) == version.node.name:
                    values = [_literal(each) for each in (*node.args, *(k.value for k in node.keywords))]
                    labels = [
                        *[*names, *["value"] * len(node.args)][: len(node.args)],
                        *(f"{k.arg}=" for k in node.keywords),
                    ]
                    if all(values):
                        yield model._replace(
                            children=(model.children[0], *filter(None, values)), labels=tuple(labels)
                        )
