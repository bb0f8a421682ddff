"""Apply a patch from anywhere to a tree, in a private index. No file is written."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Mapping

from reviewagent.errors import InputError
from reviewagent.git.command import Git, GitError
from reviewagent.git.merge import parents
from reviewagent.git.objects import Entry, Objects, Tree
from reviewagent.git.patch_text import FilePatch, malformed, read_patch

_NO_FILE = b"/dev/null"


def apply_patch(objects: Objects, base: str, patch: bytes, folder: str = "") -> str:
    """The tree that `patch` makes of `base`. `folder` is where in the repository the user stands."""
    tree = base
    for files in read_patch(patch):
        tree = _apply_commit(objects.tree(tree), files, folder)
    return tree


def _apply_commit(tree: Tree, files: list[FilePatch], folder: str) -> str:
    options = _locate(tree.entries, files, folder)
    with tree.objects.index(tree.oid) as git:
        try:
            if not any(hunk.cut_off for file in files for hunk in file.hunks) and not _needs_fitting(files):
                done = git.attempt(*_command(files, options), stdin=_joined(files))
                if not done.returncode:
                    return git.line("write-tree")
            for file in files:
                _fit(file, tree.read(_old_path(git, file, options)) or b"")
            git.run(*_command(files, options), stdin=_joined(files))
            return git.line("write-tree")
        except GitError as error:
            if not git.attempt(*_command(files, options), "-R", "--check", stdin=_joined(files)).returncode:
                message = "The patch is already in your files. Check it there with `review --working-tree`."
                raise InputError("patch-does-not-apply", message) from None
            raise _explained(error.stderr) from None


def _joined(files: list[FilePatch]) -> bytes:
    return b"".join(file.text() for file in files)


def _command(files: list[FilePatch], options: list[str]) -> list[str]:
    no_context = not any(row[:1] == b" " for file in files for hunk in file.hunks for row in hunk.rows)
    return ["apply", "--cached", "--whitespace=nowarn", *options, *(["--unidiff-zero"] * no_context)]


def _needs_fitting(files: list[FilePatch]) -> bool:
    """A hunk that only adds lines applies to any file, whatever its line endings."""
    return any(hunk.old_start and all(r[:1] in b"+\\" for r in hunk.rows) for f in files for hunk in f.hunks)


def _plain(name: bytes) -> str:
    if name.startswith(b'"'):
        name = name[1:-1].decode("unicode_escape").encode("latin-1", errors="replace")
    return os.fsdecode(name)


def _locate(entries: Mapping[str, Entry], files: list[FilePatch], folder: str) -> list[str]:
    """Choose the prefix to strip, and the folder, under which the patch's old files exist."""
    pairs = [(file.name(b"--- "), file.name(b"+++ ")) for file in files]
    names = [_plain(name) for pair in pairs for name in pair if name and name != _NO_FILE]
    for name in names:
        if name.startswith("/") or ".." in name.split("/"):
            raise _outside(name)
    changed = [(_plain(old), _plain(new)) for old, new in pairs if old and new and old != _NO_FILE]
    git_lines = [file.header[0][11:] for file in files if file.header[0].startswith(b"diff --git ")]
    same_twice = any(line[: len(line) // 2] == line[len(line) // 2 + 1 :] for line in git_lines)
    prefixed = all(re.match(r"([abciow]|old|new|orig)/", name) for name in names) and not same_twice
    depths = [0] if same_twice else [1] if prefixed else [1, 0] if git_lines else [0, 1]
    for depth in depths:
        for within in ["", f"{folder}/"] if folder else [""]:
            tails = [[within + "/".join(n.split("/")[depth:]) for n in p] for p in changed]
            if all(old in entries or new in entries for old, new in tails):
                return [f"-p{depth}", *([f"--directory={within}"] if within else [])]
    return [f"-p{depths[0]}"]


def _old_path(git: Git, file: FilePatch, options: list[str]) -> str | None:
    if not file.hunks:
        return None
    renamed = any(line.startswith((b"rename from", b"copy from")) for line in file.header)
    rows = git.fields("apply", "--numstat", "-z", *options, *(["-R"] * renamed), stdin=file.text())
    return rows[0].split("\t", 2)[2] if rows else None


def _fit(file: FilePatch, content: bytes) -> None:
    """Give the patch's lines the line endings, BOM and encoding that the file really has."""
    lines = content.split(b"\n")
    crlf = content.count(b"\r\n") * 2 > content.count(b"\n")
    legacy = not _is_utf8(content)
    bare = [line.removesuffix(b"\r") for line in lines]
    bare[0] = bare[0].removeprefix(codecs.BOM_UTF8)
    for hunk in file.hunks:
        if hunk.cut_off and hunk.rows[-1][:1] != b" " and content:
            old_end = hunk.old_start - 1 + sum(row[:1] in b"- " for row in hunk.rows)
            if old_end < len(lines) - 1:
                raise malformed("The patch is cut off: its last hunk is shorter than its header says.")
        if not content:
            continue
        rows = [row[:1] + _recoded(row[1:], legacy).removesuffix(b"\r") for row in hunk.rows]
        wanted = [row[1:].removeprefix(codecs.BOM_UTF8) for row in rows if row[:1] in b"- "]
        nearest_first = sorted(range(len(bare)), key=lambda start: abs(start + 1 - hunk.old_start))
        at = next((start for start in nearest_first if bare[start : start + len(wanted)] == wanted), None)
        if at is None:
            continue  # git will say where it fails
        needs_bom = bool(wanted) and at == 0 and content.startswith(codecs.BOM_UTF8)
        needs_bom = needs_bom and not any(row[1:].startswith(codecs.BOM_UTF8) for row in rows)
        fitted = []
        for index, row in enumerate(rows):
            sign = row[:1]
            if sign in b"- ":
                row, at = sign + lines[at], at + 1
            elif sign == b"+":
                ends_file = rows[index + 1 : index + 2] and rows[index + 1][:1] == b"\\"
                row += b"\r" if crlf and not ends_file else b""
            if needs_bom and sign in b"+ ":
                # The mark stays at the start of the file, whichever line comes first now.
                row = sign + codecs.BOM_UTF8 + row[1:].removeprefix(codecs.BOM_UTF8)
                needs_bom = False
                if sign == b" " and row[1:] != lines[at - 1]:
                    fitted.append(b"-" + lines[at - 1])
                    row = b"+" + row[1:]
            elif sign == b" " and at == 1 and fitted and row[1:].startswith(codecs.BOM_UTF8):
                fitted.append(b"-" + row[1:])
                row = b"+" + row[4:]
            fitted.append(row)
        hunk.rows = fitted


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def _recoded(line: bytes, legacy: bool) -> bytes:
    """A line in the file's encoding, where the patch was saved in the other one."""
    try:
        if legacy and _is_utf8(line):
            return line.decode().encode("cp1252")
        if not legacy and not _is_utf8(line):
            return line.decode("cp1252").encode()
    except UnicodeError:
        pass
    return line


def _outside(path: str) -> InputError:
    message = f"The patch reaches outside the project's files ({path}), so it is refused. Remove that part."
    return InputError("patch-escapes", message)


def _explained(stderr: str) -> InputError:
    if match := re.search(r"invalid path '(.*)'|affected file '(.*)' is beyond a symbolic link", stderr):
        return _outside(match[1] or match[2])
    reason = stderr.splitlines()[0].removeprefix("error: ").removeprefix("fatal: ") if stderr else "unknown"
    if re.search(r"corrupt|garbage|No valid patches|lacks filename|without header|bad git-diff", stderr):
        return malformed(f"The patch is malformed: {reason}.")
    if match := re.match(r"patch failed: (.*):(\d+)", reason):
        reason = f"{match[1]} does not have the lines that it expects at line {match[2]}"
    reason = reason.replace(" in index", "")
    message = f"The patch does not apply: {reason}. Make it again from your current files."
    return InputError("patch-does-not-apply", message)


def refuse_escapes(result: Tree, paths: list[str]) -> None:
    """Trees from a branch or an agent have not been through `git apply`, so check every source."""
    for path in paths:
        parts = path.lower().split("/")
        if {"", ".", "..", ".git"}.intersection(parts) or (
            path in result.entries and any(folder in result.entries for folder in parents(path))
        ):
            raise _outside(path)
