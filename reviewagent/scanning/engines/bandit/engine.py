"""Run bandit's checks in this process, on a tree that we parsed.

Bandit's own driver reads files and settings, parses only our Python's syntax, and logs a
crashed check as if it had passed. So this module walks the tree and calls the checks itself.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from reviewagent.events import Monitor
from reviewagent.finding import NOT_VERIFIED, Severity
from reviewagent.frozen import frozen
from reviewagent.scanning import installed
from reviewagent.scanning.engines.bandit import advice
from reviewagent.scanning.engines.bandit.false_positives import why_false_positive
from reviewagent.scanning.hit import Hit, invalid_python
from reviewagent.scanning.identity import Identifier, identifier_of
from reviewagent.scanning.languages import is_python
from reviewagent.scanning.source import Source, Span, utf8
from reviewagent.scanning.suppressions import has_nosec

_SEVERITIES: dict[str, Severity] = {"LOW": "low", "MEDIUM": "medium", "HIGH": "high"}


@frozen
class _Checks:
    checks: dict[str, list[Any]]  # by the kind of node that they look at
    ids_by_name: dict[str, str]
    make_context: Any
    call_name: Any


@frozen
class _Outcome:
    node: ast.AST | None
    span: Span
    rule: str
    issue: Any  # bandit's Issue, or the exception that the check raised


_LOADING = threading.Lock()


class Bandit:
    check = "bandit"

    def __init__(self) -> None:
        self.fingerprint = installed.version("bandit")

    def reads(self, path: str, content: bytes) -> bool:
        return is_python(path, content)

    def find(self, sources: Sequence[Source], monitor: Monitor) -> list[list[Hit]]:
        return [_find_hits(source, monitor) for source in sources]


def _find_hits(source: Source, monitor: Monitor) -> list[Hit]:
    monitor.raise_if_cancelled()
    try:
        with _LOADING:
            bandit = _load()
    except ImportError as error:
        raise installed.missing(f"bandit cannot be loaded ({error})") from error
    if source.syntax_error:
        return [invalid_python(source, source.syntax_error)]
    assert source.tree
    outcomes = [*_check_tree(bandit, source, source.tree), *_check_lines(bandit, source)]
    if not outcomes:
        return []
    identifier = identifier_of(source)
    assert identifier
    hits = (_to_hit(outcome, bandit, source, identifier) for outcome in outcomes)
    # Each literal of one concatenated query is reported.
    return list({(hit.rule, hit.span): hit for hit in hits}.values())


@functools.cache
def _load() -> _Checks:
    import importlib.metadata

    from stevedore.extension import ExtensionManager

    # Left alone, stevedore writes a cache into the home folder and loads any installed plug-in.
    own = importlib.metadata.distribution("bandit").entry_points
    ExtensionManager.ENTRY_POINT_CACHE.update(
        {group: list(own.select(group=group)) for group in ("bandit.plugins", "bandit.blacklists")}
        | {"bandit.formatters": []}
    )
    warnings.filterwarnings("ignore", "The verify_requirements argument")  # bandit's use of stevedore
    from bandit.core import config, context, extension_loader, test_set, utils

    manager = extension_loader.MANAGER
    # A plug-in that fails to import is only logged.
    if absent := own.select(group="bandit.plugins").names - set(manager.plugins_by_name):
        raise ImportError(f"its check {min(absent)} is broken")
    ids = {name: plugin.plugin._test_id for name, plugin in manager.plugins_by_name.items()}
    ids |= {name: entry["id"] for name, entry in manager.blacklist_by_name.items()}
    checks = test_set.BanditTestSet(config.BanditConfig()).tests
    return _Checks(checks, ids, context.Context, utils.get_call_name)


def _check_tree(bandit: _Checks, source: Source, tree: ast.Module) -> Iterator[_Outcome]:
    imports: set[str] = set()
    aliases: dict[str, str] = {}
    for node, parent in _in_source_order(tree, source):
        kind, facts = type(node).__name__, dict[str, Any]()
        match node:
            case ast.Constant(value=str(text)) if not isinstance(parent, ast.Expr):
                kind, facts = "Str", {"str": text}
            case ast.Call():
                name = bandit.call_name(node, aliases)
                facts = {"call": node, "qualname": name, "name": name.rpartition(".")[2]}
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                kind, facts = "FunctionDef", {"function": node, "qualname": node.name, "name": node.name}
            case ast.Import() | ast.ImportFrom():
                module = getattr(node, "module", None)
                for alias in node.names:
                    full_name = f"{module}.{alias.name}" if module else alias.name
                    imports.add(full_name)
                    if module or alias.asname:
                        aliases[alias.asname or alias.name] = full_name
        if kind in bandit.checks and (span := Span.of(node)):
            facts |= {"node": node, "imports": imports, "import_aliases": aliases, "filename": source.path}
            yield from _run_checks(bandit, kind, facts, node, span)


def _in_source_order(tree: ast.Module, source: Source) -> list[tuple[ast.AST, ast.AST]]:
    """Each node with its parent, which the checks expect to find on the node."""
    ordered: list[tuple[ast.AST, ast.AST]] = []
    pending: list[tuple[ast.AST, ast.AST]] = [(node, tree) for node in reversed(tree.body)]
    while pending:
        node, parent = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and source.is_idle(node.lineno):
            continue
        ordered.append((node, parent))
        vars(node)["_bandit_parent"] = parent
        # Nodes with no fields, such as Load, are shared by every tree.
        pending += [(child, node) for child in ast.iter_child_nodes(node) if child._fields][::-1]
    return ordered


def _check_lines(bandit: _Checks, source: Source) -> Iterator[_Outcome]:
    """The check for bidirectional marks stops at its first match, so it is given a line at a time."""
    for number, line in enumerate(source.lines, 1):
        if not line.isascii():
            # The blank lines keep it from taking the text for an encoding declaration.
            facts = {"file_data": io.BytesIO(b"\n\n" + utf8(line)), "filename": source.path}
            yield from _run_checks(bandit, "File", facts, None, source.whole_line(number))


def _run_checks(
    bandit: _Checks, kind: str, facts: dict[str, Any], node: ast.AST | None, span: Span
) -> Iterator[_Outcome]:
    context = bandit.make_context(facts)
    for check in bandit.checks.get(kind, ()):
        try:
            issue = check(context, check._config) if hasattr(check, "_config") else check(context)
        except Exception as error:
            yield _Outcome(node, span, check._test_id, error)
        else:
            if issue is not None:
                yield _Outcome(node, span, issue.test_id or check._test_id, issue)


def _to_hit(outcome: _Outcome, bandit: _Checks, source: Source, identifier: Identifier) -> Hit:
    node, span, rule, issue = outcome.node, outcome.span, outcome.rule, outcome.issue
    if isinstance(issue, Exception):
        return Hit(
            rule=NOT_VERIFIED,
            message=f"bandit's check {rule} failed on this code ({type(issue).__name__})",
            next_step="Write it more plainly, or read it yourself and waive this.",
            span=span,
            identity=identifier.identify(node, span, None),
        )

    comment_lines = span
    if isinstance(node, ast.Constant):
        parent = identifier.scopes.parents[node]
        if rule == "B608" or isinstance(parent, ast.JoinedStr):
            node = identifier.scopes.whole_text(node)
            span = Span.of(node) or span
        around = Span.of(parent) or span
        comment_lines = Span(*min(span.start, around.start), *max(span.end, around.end))
    elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ExceptHandler):
        span = Span(*span.start, *source.whole_line(span.line).end)

    message, severity = " ".join(issue.text.split()), _SEVERITIES.get(issue.severity, "low")
    with contextlib.suppress(RecursionError):
        if node and severity != "low" and (reason := why_false_positive(rule, node, identifier)):
            message, severity = f"{message} Rated low, because {reason}.", "low"
    names = [rule, *(name for name, known in bandit.ids_by_name.items() if known == rule)]
    return Hit(
        rule=rule,
        message=message,
        next_step=advice.next_step(rule),
        severity=severity,
        cwe=issue.cwe.id or None,
        is_distinct=True,
        span=span,
        identity=identifier.identify(node, span, issue.cwe.id),
        suppressed=has_nosec(source, comment_lines, names, bandit.ids_by_name),
    )
