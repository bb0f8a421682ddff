"""Drive the git layer without the gate, which costs a second a review."""

import contextlib
import os
import shutil
from unittest import mock

from reviewagent.candidate import GATE_CHECKS, Evidence
from reviewagent.events import Monitor
from reviewagent.finding import Check
from reviewagent.git.diff import file_diffs
from reviewagent.workflow import applying, decisions, proposals
from reviewagent.workflow.desk import Desk

PASSED = Evidence("conditions", tuple(Check(name, "passed") for name in GATE_CHECKS))


def numbered(count, **changed):
    """`line 1` to `line N`; `_3="x"` replaces the third."""
    return "".join(f"{changed.get(f'_{n}', f'line {n}')}\n" for n in range(1, count + 1)).encode()


def lay_out(root, files):
    """Make these the only files. Bytes are a file, (bytes, mode) one with that mode, and text a link."""
    for path in root.iterdir():
        if path.name != ".git":
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.symlink_to(content)
        else:
            data, mode = content if isinstance(content, tuple) else (content, 0o644)
            path.write_bytes(data)
            path.chmod(mode)


def on_disk(root):
    """In the form that `lay_out` takes, with None for an empty folder."""
    found = {}
    for folder, children, names in os.walk(root):
        children[:] = [child for child in children if child != ".git"]
        for path in (root / folder / name for name in (*names, *children) if name != ".git"):
            name, mode = str(path.relative_to(root)), path.lstat().st_mode & 0o7777
            if path.is_symlink():
                found[name] = os.readlink(path)
            elif path.is_file():
                found[name] = path.read_bytes() if mode == 0o644 else (path.read_bytes(), mode)
            elif not any(path.iterdir()):
                found[name] = None
    return found


@contextlib.contextmanager
def desk_at(folder):
    desk = Desk(folder)
    try:
        yield desk
    finally:
        desk.database.close()


def changed(desk, proposal):
    """The new content of each changed path; None where it is deleted."""
    changes = desk.objects.changes(proposal.base.oid, proposal.result)
    return {change.path: change.new and desk.objects.read(change.new.oid) for change in changes}


def rows(desk, proposal):
    """The added and removed lines that a person is shown."""
    diffs = file_diffs(desk.objects, proposal.base.oid, proposal.result)
    return {diff.path: [r for hunk in diff.hunks for r in hunk.rows if r[0] in "+-"] for diff in diffs}


def patched(repo, patch, folder="."):
    with desk_at(repo.root / folder) as desk:
        return changed(desk, proposals.from_patch(desk, patch, "patch"))


def between(desk, before, after):
    """The proposal that leads from one set of files to another. `before` is left on disk."""
    lay_out(desk.repository.root, after)
    result = desk.snapshot().oid
    lay_out(desk.repository.root, before)
    return proposals.Proposal(desk.snapshot(), result, "patch", "change")


def approved(desk, proposal):
    candidate = proposals.register(desk, proposal)
    desk.candidates.add_evidence(candidate.id, PASSED)
    return decisions.approve(desk, candidate.id, desk.candidates.get(candidate.id).seal, "test").id


def apply(desk, candidate_id):
    """The real apply, with the stored evidence taken as current."""
    with mock.patch.object(applying, "refresh", lambda _desk, candidate, _monitor: candidate):
        return applying.apply(desk, desk.candidates.get(candidate_id), Monitor(), None)


def undo(desk, candidate_id):
    return applying.undo(desk, candidate_id, None)
