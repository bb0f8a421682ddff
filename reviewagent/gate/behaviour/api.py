"""Public names and parameters that a patch removes or changes. Nothing is run for this."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from reviewagent.finding import Finding
from reviewagent.gate.behaviour.changes import Changes
from reviewagent.gate.behaviour.definitions import Definition, bound_names, is_public, statements, versions
from reviewagent.git.diff import FileDiff
from reviewagent.syntax import last_name

_MOST_A_FILE = 8
_NO_API = ("setup.py", "__main__.py", "conf.py", "noxfile.py")


def api_changes(changes: Changes) -> Iterator[Finding]:
    for diff in changes.diffs:
        path = diff.change.old_path
        if path and not path.endswith(_NO_API):
            found = list(_in_file(changes, diff, path))
            if len(found) > _MOST_A_FILE:
                rest = found[_MOST_A_FILE - 1 :]
                found[_MOST_A_FILE - 1 :] = [
                    ("more", rest[0][1], f"Also changed or gone: {', '.join(f'`{n}`' for n, _, _ in rest)}")
                ]
            for name, line, message in found:
                yield Finding(
                    check="behaviour",
                    rule="api-changed",
                    message=message,
                    blocking=False,
                    path=diff.path,
                    line=line,
                    key=name,
                    next_step="Callers outside this project may need to change.",
                )


def _in_file(changes: Changes, diff: FileDiff, path: str) -> Iterator[tuple[str, int | None, str]]:
    subject = changes.subject
    old, new = changes.module(subject.base, path), changes.module(subject.result, path)
    before, after = _public_names(old, path), bound_in(new)
    if not is_public(path.removesuffix(".py").replace("/", ".")):
        # What leaves a private module may only have moved. If it is gone, the package's own diff says so.
        offered = _offered_from(changes, path, old) & after.keys()
        before = {name: node for name, node in before.items() if name.partition(".")[0] in offered}
        if not before:
            return
    if path not in subject.new_files:
        if names := [name for name in before if "." not in name]:
            moved = f", moved to {diff.path}" if diff.change.new_path else ""
            yield (
                path,
                None,
                f"The module {path} is gone{moved}, with {', '.join(f'`{n}`' for n in names[:12])}",
            )
        return
    if not new.body and subject.new_files[path].strip(b" \r\n")[:1] not in (b"", b"#"):
        return  # it does not parse, which the scanners report
    exported = _exported(new)
    for name, node in before.items():
        owner, _, member = name.rpartition(".")
        if name not in after and not _may_be_provided(changes, new, after, owner, member):
            if not owner or isinstance(after.get(owner), ast.ClassDef):
                yield name, changes.line_after(path, node.lineno), f"`{name}` is gone"
        elif exported is not None and name in (_exported(old) or ()) and name not in exported:
            yield name, after["__all__"].lineno, f"`{name}` is no longer in `__all__`"
    now = versions(path, new)
    for key, version in versions(path, old).items():
        elsewhere = (f.new for f in changes.functions if f.old and f.old.node is version.node)
        later = now.get(key) or (next(elsewhere, None) if version.name in after else None)
        if later and version.name in before and (words := list(_signature_changes(version.node, later.node))):
            line = later.node.lineno if later.path == path else after[version.name].lineno
            yield key, line, f"`{version.name}`: {'; '.join(words)}"


def _offered_from(changes: Changes, path: str, module: ast.Module) -> set[str]:
    """The names of a private module that a public package above it imports for its users."""
    parts, base = path.removesuffix(".py").removesuffix("/__init__").split("/"), changes.subject.base
    found: set[str] = set()
    for end in range(1, len(parts)):
        package = "/".join([*parts[:end], "__init__.py"])
        if package in base.entries and is_public(".".join(parts[:end])):
            for _, _, node in statements(changes.module(base, package).body):
                if isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[-1] in parts[end:]:
                    found.update(each.name for each in node.names if is_public(each.asname or each.name))
    return (_exported(module) or set(bound_in(module))) if "*" in found else found


def bound_in(module: ast.Module) -> dict[str, ast.stmt]:
    return {
        prefix + name: node
        for prefix, _, node in statements(module.body)
        if not isinstance(node, ast.Expr)
        for name in ([node.name] if isinstance(node, Definition) else bound_names(node))
    }


def _exported(module: ast.Module) -> set[str] | None:
    lists = [node for node in module.body if "__all__" in bound_names(node)]
    parts = (part for node in lists for part in ast.walk(node))
    return (
        {p.value for p in parts if isinstance(p, ast.Constant) and isinstance(p.value, str)}
        if lists
        else None
    )


def _public_names(module: ast.Module, path: str) -> dict[str, ast.stmt]:
    exported = _exported(module) or set()

    def is_offered(name: str, node: ast.stmt) -> bool:
        if name in exported or isinstance(node, Definition | ast.ClassDef):
            return (is_public(name) and not name.endswith(".__init__")) or (
                name.endswith("__") and is_public(name)
            )
        if isinstance(node, ast.ImportFrom):
            is_own = node.level or f"/{(node.module or '').partition('.')[0]}/" in f"/{path}"
            return bool(is_own) and path.endswith("__init__.py") and is_public(name) and name != "*"
        is_constant = name.isupper() and len(name) > 2
        return (is_constant or "." in name) and is_public(name) and not name.endswith("__")

    return {name: node for name, node in bound_in(module).items() if is_offered(name, node)}


def _may_be_provided(
    changes: Changes, module: ast.Module, names: dict[str, ast.stmt], owner: str, member: str
) -> bool:
    """By a base class, a decorator, a star import or `__getattr__`."""
    holder = names.get(owner)
    if not owner:
        return "*" in names or ("__getattr__" in names and repr(member) in ast.unparse(module))
    if not isinstance(holder, ast.ClassDef):
        return False
    if any(
        isinstance(n, ast.Attribute) and n.attr == member and isinstance(n.ctx, ast.Store)
        for n in ast.walk(holder)
    ):
        return True
    if member.endswith("__") and (holder.decorator_list or holder.bases):
        return True
    bases = {last_name(base.value if isinstance(base, ast.Subscript) else base) for base in holder.bases}
    here = any(
        f"{base}.{member}" in names
        or (base != owner and base in names and _may_be_provided(changes, module, names, base, member))
        for base in bases
    )
    elsewhere = (
        bases
        - {name for name, node in names.items() if isinstance(node, ast.ClassDef)}
        - {"object", "ABC", "Generic", "Enum"}
    )
    return here or (
        bool(elsewhere)
        and bool(changes.subject.result.files_matching(["-w", "-F", "-e", f"def {member}"], ["*.py"]))
    )


def parameters(node: Definition) -> dict[str, tuple[int | None, bool, ast.expr | None]]:
    """Each one's position if it has one, whether it can be given by name, and its default."""
    given = node.args
    ordered = [*given.posonlyargs, *given.args]
    defaults = [None] * (len(ordered) - len(given.defaults)) + given.defaults
    found: dict[str, tuple[int | None, bool, ast.expr | None]] = {
        argument.arg: (at, at >= len(given.posonlyargs), defaults[at]) for at, argument in enumerate(ordered)
    }
    return found | {
        a.arg: (None, True, default) for a, default in zip(given.kwonlyargs, given.kw_defaults, strict=True)
    }


def _signature_changes(old: Definition, new: Definition) -> Iterator[str]:
    before, after = parameters(old), parameters(new)
    positions = {position for position, _, _ in after.values()}
    for name, (position, by_name, default) in before.items():
        is_unnamed = (
            not by_name
            or name in ("self", "cls")
            or (old.name.endswith("__") and old.name not in ("__init__", "__call__", "__new__"))
        )
        if name not in after:
            if not (is_unnamed and position in positions) and not name.startswith("_"):
                yield f"the parameter `{name}` is gone"
            continue
        later_position, later_by_name, later_default = after[name]
        was, now = (ast.unparse(node) if node else None for node in (default, later_default))
        if was is not None and was != now:
            yield (
                f"the default of `{name}` was {was}, now {now}"
                if now
                else f"`{name}` no longer has a default"
            )
        if position is not None and later_position is None:
            yield f"`{name}` can now be given only by name"
        elif position is not None and position != later_position and set(before) <= set(after):
            yield f"`{name}` has another position"
        elif by_name and not later_by_name:
            yield f"`{name}` can no longer be given by name"
    taken = {
        position
        for position, by_name, _ in before.values()
        if not by_name or (old.name.endswith("__") and old.name != "__init__")
    }
    for name, (position, _, default) in after.items():
        if (
            name not in before
            and default is None
            and position not in taken - {None}
            and name not in ("self", "cls")
        ):
            yield f"the new parameter `{name}` is required"
    for star, one, other in (("*", old.args.vararg, new.args.vararg), ("**", old.args.kwarg, new.args.kwarg)):
        if one and not other:
            yield f"`{star}{one.arg}` is gone"
    if type(old) is not type(new):
        yield "it is now async" if isinstance(new, ast.AsyncFunctionDef) else "it is no longer async"
    is_property = [
        "property" in map(last_name, node.decorator_list)
        or "cached_property" in map(last_name, node.decorator_list)
        for node in (old, new)
    ]
    if is_property[0] != is_property[1]:
        yield "it is now a property" if is_property[1] else "it is no longer a property"
