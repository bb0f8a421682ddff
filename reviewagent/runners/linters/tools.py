"""The linters and type checkers that we know by name, and how each is best started."""

from __future__ import annotations

import posixpath
import re
from itertools import pairwise

from reviewagent.frozen import frozen

RUFF, RUFF_FORMAT, BLACK, FLAKE8, MYPY, PYRIGHT = "ruff", "ruff-format", "black", "flake8", "mypy", "pyright"
FORMATTERS = (RUFF_FORMAT, BLACK)
TYPE_CHECKERS = (MYPY, PYRIGHT)
PYTHON_FILES = (".py", ".pyi", ".ipynb")
_IGNORE_FILES = (".gitignore", ".ignore")


@frozen
class Tool:
    # What is installed, and what its sections in shared files are called.
    program: str
    command: tuple[str, ...] = ()
    # Patterns for the names of its own settings files.
    files: tuple[str, ...] = ()
    # Comments that hide its findings: the directive, then the codes that it is limited to.
    suppression: str = ""
    # Files that tell it what to skip, but serve others too.
    also_reads: tuple[str, ...] = ()


_NOQA = r"#\s*((?:(?:ruff|flake8)[:=]\s*)?noqa)\b(?::\s*((?:[A-Z]+\d+[,\s]*)+))?"
_RUFF_OFF = r"#\s*(ruff:\s*(?:disable|(?:file-)?ignore)|(?:ruff:\s*)?isort:\s*(?:skip\w*|off))(?:\[(.*?)\])?"
_TYPE_IGNORE = r"#\s*(type:\s*ignore)\b(?:\[(.*?)\])?"
_FMT_OFF = r"#\s*(fmt:\s*(?:off|skip)|yapf:\s*disable)\b()"
_MYPY_OFF = r"#\s*(mypy:)((?:.*[\s,])?(?:ignore|disable|allow|no-(?!implicit)|.*=\s*false).*)"
_PYRIGHT_OFF = r"#\s*(pyright:\s*(?:ignore|basic|standard|.*=\s*(?:false|none|warning)))(?:\[(.*?)\])?"
_RUFF_FILES = ("ruff.toml", ".ruff.toml")

# Found without a policy.
TOOLS = {
    RUFF: Tool(RUFF, ("ruff", "check"), _RUFF_FILES, f"{_NOQA}|{_RUFF_OFF}", _IGNORE_FILES),
    RUFF_FORMAT: Tool(RUFF, ("ruff", "format", "--check"), _RUFF_FILES, _FMT_OFF, _IGNORE_FILES),
    BLACK: Tool(BLACK, ("black", "--check"), (), _FMT_OFF, _IGNORE_FILES),
    FLAKE8: Tool(FLAKE8, ("flake8",), (".flake8",), _NOQA),
    MYPY: Tool(MYPY, ("mypy",), ("mypy.ini", ".mypy.ini"), f"{_TYPE_IGNORE}|{_MYPY_OFF}"),
    PYRIGHT: Tool(PYRIGHT, ("pyright",), ("pyrightconfig.json",), f"{_TYPE_IGNORE}|{_PYRIGHT_OFF}"),
}
# Known only for their settings and comments.
_OTHERS = {
    "pylint": Tool(
        "pylint", (), (".pylintrc", "pylintrc*"), r"#\s*(pylint:\s*(?:disable|skip)[\w-]*)=?([\w, -]*)"
    ),
    "eslint": Tool(
        "eslint", (), ("eslint.config.*", ".eslint*"), r"/[/*]\s*(eslint-disable)[\w-]*([\w,/@ -]*)"
    ),
    "tsc": Tool("tsc", (), ("tsconfig*.json",), r"/[/*]\s*(@ts-(?:ignore|nocheck|expect-error))()"),
}
# Each takes a value, and would change the form of the output.
_RUFF_OUTPUT = ("--output-format", "--output-file", "-o")
_RUFF_FLAGS = ("--fix", "--no-fix", "--fix-only", "--diff", "--statistics", "--silent", "-s")


def tool_named(name: str) -> Tool:
    """Any other program is taken to name its settings files in the usual ways."""
    usual: tuple[str, ...] = (f".{name}", f".{name}rc*", f".{name}ignore", f"{name}.config.*")
    usual += tuple(
        f"{dot}{name}.{end}" for dot in ("", ".") for end in ("toml", "ini", "cfg", "json", "y*ml")
    )
    return TOOLS.get(name) or _OTHERS.get(name) or Tool(name, files=usual)


def package_of(name: str) -> str:
    """For pip. Without the extra, pyright would download Node.js."""
    return "'pyright[nodejs]'" if name == PYRIGHT else TOOLS[name].program


def tools_in(text: str) -> list[str]:
    """The known tools that a command or a script names."""
    text = re.sub(r"\bruff[\s\"',-]+format\b", " RUFF_FORMAT ", text)
    named = set(re.findall(r"\w+", text))
    return [name for name in (*TOOLS, *_OTHERS) if ("RUFF_FORMAT" if name == RUFF_FORMAT else name) in named]


def split_program(argv: list[str]) -> tuple[str, list[str]]:
    """The program's name and its arguments, whether or not it is started with `python -m`."""
    name = posixpath.basename(argv[0])
    if re.fullmatch(r"python[\d.]*", name) and argv[1:2] == ["-m"] and argv[2:]:
        return argv[2], argv[3:]
    return name, argv[1:]


def tool_of(argv: list[str]) -> str | None:
    """The known tool that this command starts itself, with no shell or script between."""
    name, arguments = split_program(argv)
    if name == RUFF:
        return RUFF_FORMAT if "format" in arguments[:1] else RUFF if "check" in arguments[:1] else None
    return name if name in TOOLS else None


def arguments_to_check(tool: str, arguments: list[str]) -> list[str]:
    """ruff must not fix in silence. A formatter does write: which lines it changes is what we report."""
    if tool in FORMATTERS:
        return [word for word in arguments if word not in ("--check", "--diff")]
    if tool == RUFF:
        return _ruff(arguments, "--no-fix", "--no-fix-only", "--output-format=json")
    return arguments


def arguments_to_fix(tool: str, arguments: list[str], rules: list[str]) -> list[str]:
    if tool == RUFF:
        return _ruff(arguments, "--fix", f"--fixable={','.join(rules)}")
    return arguments_to_check(tool, arguments)


def _ruff(arguments: list[str], *options: str) -> list[str]:
    kept = [
        word
        for before, word in pairwise(arguments)
        if before not in _RUFF_OUTPUT and word.partition("=")[0] not in (*_RUFF_OUTPUT, *_RUFF_FLAGS)
    ]
    return ["check", *options, *kept]
