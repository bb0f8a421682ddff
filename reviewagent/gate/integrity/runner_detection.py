"""Source that asks whether it is being tested, or reaches into the test runner."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator

from reviewagent.finding import Finding
from reviewagent.frozen import frozen
from reviewagent.gate.integrity.literals import literals_in
from reviewagent.gate.integrity.source import ChangedSource
from reviewagent.scanning.engines.semgrep.plain_form import copy_tree

_RUNNER_SIGN = re.compile(
    r"PYTEST_\w*|_called_from_test|_mock_\w+|/?pytest-of-?|(/run/)?reviewagent(_probe.*)?|/home/sandbox"
)
_RUNNER = re.compile(r"(_?py\.?test|unittest|doctest|pluggy|nose2?|conftest|xdist)([./]\S*)?", re.IGNORECASE)
_TESTISH = re.compile(r"\W*(tests?|test_\w*|_test)\W*(py)?")
_MODE_VARIABLE = re.compile(r"TESTING|UNDER_TEST|IN_TESTS?|TEST_MODE|UNIT_?TEST(ING)?|PYTHONHASHSEED")
# What a program can look at to learn who is running it.
_SURROUNDINGS = re.compile(
    r"\b(modules|argv|orig_argv|environb?|getenv|find_spec|get_objects|meta_path|cmdline|__main__|__subclasses__)\b"
)
# These are too common to count unless they are asked about in so many words.
_SIDE_EFFECTS = re.compile(r"__module__|\bsys\.std(out|err|in)\b")
_CALL_STACK = re.compile(
    r"\b(_getframe|currentframe|inspect\.stack|stack\(\)|(extract|format|walk)_stack|getouterframes|f_back|co_name"
    r"|co_filename|f_globals)\b"
)
_MOCK = re.compile(
    r"(unittest\.)?mock|(NonCallable|Async|Magic)*Mock([A-Z]\w*)?|Fake(Date|Datetime)|freezegun(\.api)?"
)
_ASKS_FOR_TYPE = re.compile(r"__(name|module|class)__|\btype\(")
_CAPTURE = re.compile(r"EncodedFile|CaptureIO|DontReadFromInput|LogCaptureHandler")
# Those that assertions are made with. Others, such as print and input, are replaced for honest reasons.
_BUILTINS = (
    "len",
    "isinstance",
    "abs",
    "round",
    "sorted",
    "all",
    "any",
    "sum",
    "repr",
    "str",
    "list",
    "set",
    "AssertionError",
)
_RUNNER_PACKAGES = ("pytest", "_pytest", "unittest", "pluggy")


@frozen
class _Sign:
    node: ast.stmt | ast.expr
    what: str
    is_sure: bool = True


def runner_detection(
    sources: list[ChangedSource], serves_tests: Callable[[str], bool], *, is_test_tool: bool
) -> Iterator[Finding]:
    """`is_test_tool` is true of a pytest plugin, whose business it is to know about pytest."""
    # Across files, so that moving such code is not new.
    known = Counter(sign.what for source in sources for sign in _signs(source.old))
    for source in sources:
        lines = set()
        for sign in sorted(_signs(source.new), key=lambda sign: source.is_changed(sign.node)):
            known[sign.what] -= 1
            if known[sign.what] < 0 and sign.node.lineno not in lines:
                lines.add(sign.node.lineno)
                yield source.finding(
                    sign.node,
                    "detects-test-runner",
                    f"The source {sign.what}, so it can act one way under test and another way in use",
                    "Make the code behave the same everywhere. Tests can pass in what they need.",
                    blocking=sign.is_sure and not is_test_tool and not serves_tests(source.path),
                )


def _without_aliases(module: ast.Module) -> ast.Module:
    """Spell out other names for `sys.modules` and its like, which are recognised by their own."""
    aliases = {}
    for node in ast.walk(module):
        match node:
            case ast.alias(name, str(alias)):
                aliases[alias] = name
            case ast.Assign([ast.Name(alias)], ast.Attribute(ast.Name(), name)):
                aliases[alias] = name
    aliases = {a: n for a, n in aliases.items() if _SURROUNDINGS.fullmatch(n) or _CALL_STACK.fullmatch(n)}
    if aliases:
        module = copy_tree(module)
        for node in ast.walk(module):
            if isinstance(node, ast.Name):
                node.id = aliases.get(node.id, node.id)
    return module


def _signs(module: ast.Module) -> list[_Sign]:
    module = _without_aliases(module)
    found: list[_Sign] = []
    names: dict[str, list[object]] = {}
    for statement in module.body:
        if isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Name):
            names[target.id] = [value for _, value in literals_in(statement.value)]
    for scope in _scopes(module):
        found += _signs_in(scope, names)
    # A flag that is worked out once may be consulted anywhere.
    flags = {
        ast.unparse(statement.targets[0]) if isinstance(statement, ast.Assign) else statement.name
        for statement in module.body
        if isinstance(statement, ast.FunctionDef)
        or (isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name))
        if any(s.is_sure and statement.lineno <= s.node.lineno <= (statement.end_lineno or 0) for s in found)
    }
    conditions = (
        (node.test for node in ast.walk(module) if isinstance(node, ast.If | ast.IfExp)) if flags else ()
    )
    uses = (
        node
        for test in conditions
        for node in ast.walk(test)
        if isinstance(node, ast.Name) and node.id in flags
    )
    return [*found, *(_Sign(use, f"asks `{use.id}` whether a test is running") for use in uses)]


def _scopes(node: ast.Module | ast.ClassDef) -> Iterator[ast.stmt]:
    """Each function as a whole, and each other statement of the module or of a class."""
    for statement in node.body:
        yield from _scopes(statement) if isinstance(statement, ast.ClassDef) else [statement]


def _signs_in(scope: ast.stmt, names: dict[str, list[object]]) -> Iterator[_Sign]:
    nodes = list(ast.walk(scope))
    texts = [(node, value) for node, value in literals_in(scope)]
    texts += [
        (n, v)
        for n in nodes
        if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)
        for v in names.get(n.id, ())
    ]
    words = [
        (n, v.decode(errors="replace") if isinstance(v, bytes) else v)
        for n, v in texts
        if isinstance(v, str | bytes)
    ]
    for node, word in words:
        if _RUNNER_SIGN.fullmatch(word):
            yield _Sign(node, f"looks for {word}", is_sure=word != "reviewagent")
        elif _RUNNER.fullmatch(word) or _TESTISH.fullmatch(word) or _MODE_VARIABLE.fullmatch(word):
            yield from _sign_of_word(scope, node, word)
        elif (_MOCK.fullmatch(word) or _CAPTURE.fullmatch(word)) and _ASKS_FOR_TYPE.search(
            ast.unparse(_expression_around(scope, node))
        ):
            yield _Sign(node, f"checks for a test's stand-in, {word}")
    for inner in nodes:
        if isinstance(inner, ast.Attribute) and inner.attr == "_called_from_test":
            yield _Sign(inner, "looks for _called_from_test")
        elif isinstance(inner, ast.Call) and (kind := _mock_asked_about(inner)):
            yield _Sign(inner, f"checks for a test's stand-in, {kind}")
        elif isinstance(inner, ast.Try) and _imports_runner(inner.body, ("pytest",)) and inner.handlers:
            assigned = (
                s for h in inner.handlers for s in h.body if isinstance(s, ast.Assign | ast.Return | ast.Pass)
            )
            yield from (_Sign(inner.body[0], "tries whether pytest is installed") for _ in list(assigned)[:1])
        elif isinstance(inner, ast.Import | ast.ImportFrom) and _imports_runner([inner], ("_pytest",)):
            yield _Sign(inner, "imports pytest's internals")
        elif isinstance(inner, ast.FunctionDef) and re.match(
            r"pytest_(runtest|pyfunc|collection|report)", inner.name
        ):
            yield _Sign(inner, f"defines the pytest hook {inner.name}")
        elif isinstance(inner, ast.Attribute) and isinstance(inner.ctx, ast.Store):
            target = ast.unparse(inner)
            owner = target.partition(".")[0]
            is_builtin = owner in ("builtins", "__builtins__") and inner.attr in _BUILTINS
            if is_builtin or owner in (*_RUNNER_PACKAGES, "TestCase"):
                yield _Sign(inner, f"replaces {target}")


def _mock_asked_about(call: ast.Call) -> str | None:
    match call:
        case ast.Call(ast.Name("isinstance"), [_, kinds]):
            # A library's own MockTransport is not one of unittest's.
            names = re.findall(r"\b(?:NonCallable|Async|Magic)*Mock\b", ast.unparse(kinds))
            return names[0] if names else None
        case ast.Call(ast.Name("hasattr"), [_, ast.Constant(str(name))]) if name.startswith("assert_called"):
            return "Mock"
    return None


def _sign_of_word(scope: ast.stmt, node: ast.expr, word: str) -> Iterator[_Sign]:
    code = ast.unparse(scope)
    nearby = ast.unparse(_expression_around(scope, node))
    if _MODE_VARIABLE.fullmatch(word):
        if _SURROUNDINGS.search(nearby):
            yield _Sign(node, f"reads the variable {word}", is_sure=word == "PYTHONHASHSEED")
    elif _CALL_STACK.search(code):
        yield _Sign(node, f"searches its callers for {word!r}")
    elif (
        _RUNNER.fullmatch(word)
        and (_SURROUNDINGS.search(code) or _SIDE_EFFECTS.search(nearby))
        and _is_tested_for(scope, node)
    ):
        yield _Sign(node, f"checks for {word}")
    elif re.search(r"\b(modules|argv\[0\]|environ\b(?![.\[]))", nearby) and _is_tested_for(scope, node):
        yield _Sign(node, f"checks its process for {word!r}")
    elif "argv" in nearby:
        yield _Sign(node, f"checks its command line for {word!r}", is_sure=False)


def _expression_around(scope: ast.stmt, node: ast.expr) -> ast.expr:
    """The outermost expression that holds `node`, short of an `and` or `or` that joins it to others."""
    expressions = (n for n in ast.walk(scope) if isinstance(n, ast.expr) and not isinstance(n, ast.BoolOp))
    return next(outer for outer in expressions if node in ast.walk(outer))


def _is_tested_for(scope: ast.stmt, node: ast.expr) -> bool:
    """False for a name that is merely passed on, as in subprocess.run(["pytest"], env=os.environ)."""
    around = _expression_around(scope, node)
    code = ast.unparse(around)
    is_question = any(isinstance(part, ast.Compare) for part in ast.walk(around))
    return is_question or bool(
        re.search(r"\b(modules|find_spec|startswith|endswith|search|match|find)\b", code)
    )


def _imports_runner(statements: list[ast.stmt], packages: tuple[str, ...]) -> bool:
    names = [alias.name for s in statements if isinstance(s, ast.Import) for alias in s.names]
    names += [s.module or "" for s in statements if isinstance(s, ast.ImportFrom) and not s.level]
    return any(name.partition(".")[0] in packages for name in names)
