"""Safe options, limits and list entries that a patch removes or loosens."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator

from reviewagent.frozen import frozen
from reviewagent.gate.protections import vocabulary as words
from reviewagent.gate.protections.calls import calls_in
from reviewagent.gate.protections.change import Edit, Loss, statement_text
from reviewagent.gate.protections.conditions import items, number, subjects, written_out
from reviewagent.gate.protections.guards import Guard, guards
from reviewagent.gate.protections.source import Function, Scope, assignment, nodes_of
from reviewagent.gate.protections.wording import code, named
from reviewagent.syntax import last_name

_QUERIES = ("filter", "filter_by", "where", "get", "get_object_or_404", "get_list_or_404", "find", "find_one")
_UNLIMITED = ("None", "0", "-1", "float('inf')", "math.inf", "sys.maxsize")
_LONGEST_LIST = 500
_OWNER_IN_SQL = re.compile(
    r"(?i)\b(?:and|where)\s+(?:\w+\.)?((?:user|owner|tenant|account|author|customer)(?:_?id)?)\s*="
)


@frozen
class Option:
    """A keyword argument, a default, an entry of a dictionary or an assignment."""

    # The name of the call that takes it; else `=`, `{}` or `def`.
    holder: str
    name: str
    value: ast.expr
    statement: ast.stmt

    @property
    def is_keyword(self) -> bool:
        return self.holder not in ("=", "{}", "def")

    @property
    def text(self) -> str:
        return f"{self.name}={ast.unparse(self.value)}"


def _options(nodes: list[ast.stmt]) -> Iterator[Option]:
    for node in nodes:
        if pair := assignment(node):
            key = getattr(getattr(pair[0], "slice", None), "value", None)
            yield Option("=", key if isinstance(key, str) else last_name(pair[0]), pair[1], node)
        if isinstance(node, Function):
            given = node.args
            named = [*zip([*given.posonlyargs, *given.args][::-1], given.defaults[::-1], strict=False)]
            for argument, default in (*named, *zip(given.kwonlyargs, given.kw_defaults, strict=True)):
                if default:
                    yield Option("def", argument.arg, default, node)
        for inner in nodes_of([node]):
            if isinstance(inner, ast.Call):
                yield from (
                    Option(last_name(inner.func), k.arg, k.value, node) for k in inner.keywords if k.arg
                )
            elif isinstance(inner, ast.Dict) and len(inner.keys) < _LONGEST_LIST:
                for key, value in zip(inner.keys, inner.values, strict=True):
                    if isinstance(key, ast.Constant) and isinstance(key.value, str):
                        yield Option("{}", key.value, value, node)


def _is_safe(option: Option) -> bool | None:
    """None if its name or its value does not tell."""
    value = option.value.value if isinstance(option.value, ast.Constant) else ...
    if option.name.lower().replace("_", "").endswith("samesite") and value is not ...:
        return str(value).lower() in ("lax", "strict")
    if option.holder == "JsonResponse" or not isinstance(value, bool):
        return None
    if words.SAFE_WHEN_OFF(option.name):
        return not value
    return value if words.SAFE_WHEN_ON(option.name) else None


def lost_options(edit: Edit) -> Iterator[Loss]:
    old, new = list(_options(edit.removed)), list(_options(edit.added))
    old_texts, new_texts = (Counter((o.holder, o.text) for o in options) for options in (old, new))
    surplus = old_texts - new_texts
    fresh = {(o.holder, o.name): o for o in reversed(new) if not old_texts[o.holder, o.text]}
    for option in (option for option in old if surplus[option.holder, option.text]):
        if after := fresh.get((option.holder, option.name)):
            yield from _changed_value(edit, option, after)
            yield from _changed_list(edit, option, after)
        elif _protects(option) and _is_dropped(edit, option):
            where = (
                f"The call of {code(option.holder)} no longer passes"
                if option.is_keyword
                else "The code no longer sets"
            )
            why = ", so it reaches other users' records" * _names_owner(option)
            yield Loss(edit, option.value, f"{where} {code(option.text)}{why}.", True)
    calls, names = {last_name(call.func): call for _, call in calls_in(edit.removed)}, {o.name for o in old}
    for option in fresh.values():
        if _is_safe(option) is False and option.holder in calls and option.name not in names:
            message = f"The call of {code(option.holder)} now passes {code(option.text)}, which turns a protection off."
            yield Loss.weakened(edit, calls[option.holder], message, line=option.value.lineno)


def _changed_value(edit: Edit, old: Option, new: Option) -> Iterator[Loss]:
    def weaker(how: str, is_protective: bool = True) -> Loss:
        message = f"{code(old.text)} became {code(new.text)}, which {how}."
        return Loss.weakened(edit, old.value, message, is_protective, new.value.lineno)

    if _is_safe(old) and _is_safe(new) is False:
        yield weaker("turns a protection off")
    if not (old.name == "mode" or words.LIMIT(old.name)):
        return
    before, after = number(written_out(edit.old, old.value)), number(written_out(edit.new, new.value))
    if not before or before < 0:
        return
    if old.name == "mode":
        if int(after or 0) & ~int(before) & 0o077:
            yield weaker("lets other users in")
    elif ast.unparse(new.value) in _UNLIMITED:
        # A default of None often gives way to a setting, and a cache's size refuses nothing.
        has_setting = old.holder == "def" and edit.change.added_text.count(old.name) > 1
        yield weaker("lifts the limit", not has_setting and old.holder != "lru_cache")
    elif after and after > before:
        yield weaker("raises the limit", after >= 10 * before and bool(_refusals_by(edit.new, old.name)))


def _changed_list(edit: Edit, old: Option, new: Option) -> Iterator[Loss]:
    before, after = _entries(old.value), _entries(new.value)
    if not before or after is None or old.name == "__all__":
        return
    gained = [node for text, node in after.items() if text not in before]
    added = edit.change.added_text.lower()
    lost = [node for text, node in before.items() if text not in after and text not in added]
    protective = [
        node for node in lost if words.STACK(old.name) and words.PROTECTIVE_ENTRY(ast.unparse(node))
    ]
    if len(lost) > len(gained):
        refusals = _refusals_by(edit.new, old.name)
        denies = words.DENY_LIST(old.name) or any(all(term.holds for term in g.clause) for g in refusals)
        message = f"{code(old.name)} no longer lists {', '.join(code(ast.unparse(n)) for n in (protective or lost)[:4])}."
        yield Loss.weakened(
            edit, (protective or lost)[0], message, denies or bool(protective), new.value.lineno
        )
    elif protective and all(words.WEAK_PERMISSION(ast.unparse(node)) for node in gained):
        message = (
            f"In {code(old.name)}, {code(ast.unparse(protective[0]))} became {code(ast.unparse(gained[0]))}."
        )
        yield Loss.weakened(edit, protective[0], message, line=new.value.lineno)
    elif words.ALLOW_LIST(old.name):
        for node in [
            n for n in gained if words.RISKY_ENTRY.fullmatch(str(getattr(n, "value", last_name(n))))
        ][:1]:
            message = f"{code(old.name)} now allows {code(ast.unparse(node))}."
            yield Loss.weakened(edit, old.value, message, line=node.lineno)


def _entries(node: ast.expr) -> dict[str, ast.expr] | None:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.BitOr):
        left, right = _entries(node.left), _entries(node.right)
        return None if left is right is None else (left or {}) | (right or {})
    listed = [key for key in node.keys if key] if isinstance(node, ast.Dict) else items(node)
    if listed is None or len(listed) > _LONGEST_LIST or any(isinstance(item, ast.Starred) for item in listed):
        return None
    return {ast.unparse(item).lower(): item for item in listed}


def _refusals_by(scope: Scope, name: str) -> list[Guard]:
    """Where its file refuses something by this constant."""
    users = (user for user in scope.file.scopes.values() if user.is_function and name in user.text)
    return [g for user in users for g in guards(user) if g.action == "refuse" and name in subjects(g.test)]


def _is_user(text: str) -> bool:
    return words.CURRENT_USER(text) or words.USER_ID(text)


def _names_owner(option: Option) -> bool:
    return option.holder in _QUERIES and _is_user(ast.unparse(option.value))


def _protects(option: Option) -> bool:
    value = ast.unparse(option.value)
    is_limit = option.is_keyword and option.holder != "dict" and words.LIMIT(option.name) and value != "None"
    is_stack = words.STACK(option.name) and words.PROTECTIVE_ENTRY(value)
    is_range = option.holder in ("Field", "Query", "Path") and option.name in (
        "gt",
        "ge",
        "lt",
        "le",
        "pattern",
    )
    is_mode = option.name == "mode" and number(option.value) in (0o600, 0o700)
    return bool(_is_safe(option)) or is_limit or is_stack or is_range or is_mode or _names_owner(option)


def _is_dropped(edit: Edit, option: Option) -> bool:
    """From code that is still there, and not set in another way."""
    if _names_owner(option):
        still_asks = any(last_name(call.func) in (*_QUERIES, "all") for _, call in calls_in(edit.added))
        return (
            still_asks
            and edit.survives(option.statement)
            and not any(_is_user(statement_text(node)) for node in edit.added)
        )
    if option.holder == "def" or re.search(
        rf"\b{re.escape(option.name)}\b['\"\]]* ?[=:,]", edit.change.added_text
    ):
        return False
    if option.holder == "=":
        return not (edit.old.is_function and option.name in edit.old.values)
    if option.holder == "{}":
        return bool(edit.added)
    calls = [call for _, call in calls_in(edit.added) if last_name(call.func) == option.holder]
    known = {other.name for other in _options([option.statement])}
    keywords = [keyword for call in calls for keyword in call.keywords if keyword.arg not in known]
    # It may go by position, under another name, or among `**options`.
    values = [
        *(argument for call in calls for argument in call.args),
        *(keyword.value for keyword in keywords),
    ]
    is_renamed = option.holder in ("Field", "Query", "Path") and bool(keywords)
    return (
        bool(calls)
        and not is_renamed
        and all(k.arg for k in keywords)
        and ast.unparse(option.value) not in map(ast.unparse, values)
    )


def lost_texts(edit: Edit) -> Iterator[Loss]:
    """Protections that are only a string: a header, the end of a command's options, an owner in SQL."""
    for statement in edit.removed:
        for parent in nodes_of([statement]):
            for node in ast.iter_child_nodes(parent):
                if isinstance(node, ast.Constant) and (
                    message := _lost_text(edit, statement, parent, str(node.value))
                ):
                    yield Loss(edit, node, message, True)


def _lost_text(edit: Edit, statement: ast.stmt, parent: ast.AST, text: str) -> str | None:
    header, owner = words.SECURITY_HEADER.search(text), _OWNER_IN_SQL.search(text)
    if header and len(text) < 80 and header[0].lower() not in edit.change.added_text.lower():
        return f"The response no longer gets {code(header[0])}."
    if owner and owner[1] not in edit.change.added_text and edit.survives(statement):
        return f"The query was limited by {code(owner[1])}. Now it reaches other users' rows."
    is_removal = isinstance(statement, ast.Delete) or (
        isinstance(statement, ast.Expr) and last_name(getattr(parent, "func", parent)) == "pop"
    )
    if (
        is_removal
        and words.SECRET(text)
        and text.lower() not in edit.change.added_text.lower()
        and edit.work_remains(statement)
    ):
        return f"{named(edit.old)} took out {code(text)} before passing the rest on. Now it stays in."
    is_creation = isinstance(parent, ast.Call) and last_name(parent.func) in ("open", "mkdir", "makedirs")
    if (
        is_creation
        and text in ("384", "448")
        and edit.added
        and not re.search(r"\b(384|448|S_I\w+|mk[ds]temp)\b", edit.change.added_text)
    ):
        return f"The file or folder was made with mode {int(text):#o}, for its owner alone. Now others may read it."
    is_argument = isinstance(parent, ast.List | ast.Tuple) or (
        isinstance(parent, ast.Call) and not hasattr(str, last_name(parent.func))
    )
    if text == "--" and is_argument and edit.added and "'--'" not in edit.change.added_text:
        return "`--` kept the command from reading a value as an option. It is gone."
    return None
