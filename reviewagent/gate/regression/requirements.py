"""Requirements that a patch adds or changes, and whether the environment meets them."""

from __future__ import annotations

import ast
import configparser
import contextlib
import posixpath
import re
import tomllib
from collections.abc import Iterator
from typing import Any

from reviewagent.frozen import frozen
from reviewagent.gate.subject import Subject
from reviewagent.git.objects import Tree
from reviewagent.project import installed
from reviewagent.project.interpreter import Interpreter
from reviewagent.text import decode_saved

_LIST_FILE = re.compile(r"(.*/)?([^/]*requirements[^/]*|requirements/[^/]+|constraints[^/]*)\.(txt|in)")
_ADDRESS = re.compile(r"-|[\w+]+://|git[+@]")
_PLAIN_OPTION = re.compile(r"--(hash|pre|prefer-binary|(no|only)-binary|require-hashes|use-feature)\b")
_OPTIONAL_FILE = re.compile(r"dev|doc|test|lint|typing|build|ci\b|bench|example|release")


@frozen
class NewRequirement:
    path: str
    text: str
    name: str
    # Needed only for development, for building or for an extra.
    optional: bool
    # The project did not depend on this distribution at all before.
    is_new_name: bool


def _name(text: str) -> str:
    return installed.normalised(re.split(r"[^\w.-]", text)[0]) if not _ADDRESS.match(text) else text


def new_requirements(subject: Subject) -> list[NewRequirement]:
    # Across files, so that a move from setup.cfg to pyproject.toml adds nothing.
    before = {
        text.replace(" ", "")
        for path, data in subject.old_files.items()
        for text, _ in _declared(subject, path, data)
    }
    names = {_name(text) for text in before}
    return [
        NewRequirement(path, text, _name(text), optional, _name(text) not in names)
        for path, data in sorted(subject.new_files.items())
        for text, optional in _declared(subject, path, data)
        if text.replace(" ", "") not in before
    ]


def why_unmet(requirement: NewRequirement, interpreter: Interpreter, tree: Tree) -> str | None:
    """An optional one need not be installed. It must still be readable, and name no address that was not tested."""
    from packaging.requirements import InvalidRequirement, Requirement

    text = requirement.text
    if re.search(r"://|^(-e )?git@", text):
        is_installed = re.sub(r"^.*?(git\+)?(?=\b\w+://)|[#;].*", "", text).strip() in installed.addresses(
            interpreter
        )
        return None if is_installed else "it names an address that nothing here was installed from"
    if local := re.fullmatch(
        r"(?:(?:-[rce]|--(?:requirement|constraint|editable)[ =]) *|(?=[./]|\S+/))([^\[;]+).*", text
    ):
        folders = (posixpath.dirname(requirement.path), "")
        paths = [posixpath.normpath(posixpath.join(folder, local[1].strip())) for folder in folders]
        is_there = any(
            path == "." or f"{name}/".startswith(f"{path}/") for path in paths for name in tree.entries
        )
        return None if is_there else "there is no such path in the repository"
    if text.startswith("-"):
        return (
            None
            if _PLAIN_OPTION.match(text)
            else "this option changes where packages come from, or is unknown"
        )
    try:
        parsed = Requirement(text)
    except InvalidRequirement:
        return "it is malformed, so it cannot be installed"
    version = ".".join(map(str, interpreter.version))
    with contextlib.suppress(ValueError, KeyError):
        facts = {"python_version": version, "python_full_version": f"{version}.99"}
        if parsed.marker and not parsed.marker.evaluate(facts):
            return None
    if requirement.optional:
        return None
    if (found := installed.versions(interpreter).get(requirement.name)) is None:
        return "it is not installed"
    with contextlib.suppress(ValueError):
        return None if parsed.specifier.contains(found, prereleases=True) else f"{found} is installed"
    return None


def _declared(subject: Subject, path: str, data: bytes) -> list[tuple[str, bool]]:
    name = posixpath.basename(path)
    found: list[tuple[Any, bool]] = []
    with contextlib.suppress(ValueError, TypeError, AttributeError, configparser.Error):
        if name == "pyproject.toml":
            found = list(_from_pyproject(tomllib.loads(decode_saved(data))))
        elif name == "setup.cfg":
            parser = configparser.ConfigParser(interpolation=None)
            parser.read_string(decode_saved(data))
            extras = parser["options.extras_require"].values() if "options.extras_require" in parser else ()
            texts = [
                (parser.get("options", "install_requires", fallback=""), False),
                *((e, True) for e in extras),
            ]
            found = [(line, optional) for text, optional in texts for line in text.splitlines()]
            found = [entry for entry in found if not entry[0].startswith(("file:", "%("))]
        elif name == "setup.py":
            found = list(_from_setup_call(subject.syntax(data)))
        elif _LIST_FILE.fullmatch(path):
            found = [(line, bool(_OPTIONAL_FILE.search(path))) for line in decode_saved(data).splitlines()]
    cleaned = (
        (re.sub(r"(^|\s)#.*|(?<=\S)\s+--.*|\\$", "", text).strip(), optional)
        for text, optional in found
        if isinstance(text, str)
    )
    is_test_data = re.search(r"(^|/)(tests?|testing)/.*/", path)
    aside = bool(re.search(r"(^|/)(examples?|docs?|tests?|samples?)/", path))
    return [(text, optional or aside) for text, optional in cleaned if text and not is_test_data]


def _from_setup_call(module: ast.Module) -> Iterator[tuple[Any, bool]]:
    named = {ast.unparse(node.targets[0]): node.value for node in module.body if isinstance(node, ast.Assign)}
    for node in ast.walk(module):
        if isinstance(node, ast.keyword) and node.arg in ("install_requires", "extras_require"):
            value = named.get(node.value.id, node.value) if isinstance(node.value, ast.Name) else node.value
            for listed in value.values if isinstance(value, ast.Dict) else [value]:
                texts = (item.value for item in getattr(listed, "elts", ()) if isinstance(item, ast.Constant))
                yield from ((text, node.arg == "extras_require") for text in texts)


def _from_pyproject(table: dict[str, Any]) -> Iterator[tuple[Any, bool]]:
    project = table.get("project", {})
    yield from ((text, False) for text in project.get("dependencies", ()))
    for group in (
        *project.get("optional-dependencies", {}).values(),
        *table.get("dependency-groups", {}).values(),
        table.get("build-system", {}).get("requires", ()),
    ):
        yield from ((text, True) for text in group)
    tools = table.get("tool", {})
    poetry = tools.get("poetry", {}).get("dependencies", {})
    for name, source in (*tools.get("uv", {}).get("sources", {}).items(), *poetry.items()):
        if isinstance(source, dict) and (address := source.get("git") or source.get("url")):
            yield f"{name} @ {address}", True
    for name, wanted in poetry.items():
        details = (
            wanted if isinstance(wanted, dict) else {"version": wanted if isinstance(wanted, str) else ""}
        )
        # Poetry's ^ and ~ are not standard; their lower bound is what a patch can outrun.
        bound = re.sub(r"^[\^~](?=\d)", ">=", re.sub(r"^(?=\d)", "==", details.get("version", ""))).strip("*")
        bound = bound if re.fullmatch(r"[<>=!~]+ ?\d[\w.]*(, ?[<>=!~]+ ?\d[\w.]*)*", bound) else ""
        if name != "python":
            yield (
                f"{name}{bound}",
                bool(details.get("optional") or details.get("python") or details.get("markers")),
            )
