"""Turn a change from anywhere into a stored candidate."""

from __future__ import annotations

import itertools
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path

from reviewagent.candidate import Branch, Candidate, LeftOut, Origin
from reviewagent.errors import InputError, RefusedError
from reviewagent.frozen import frozen
from reviewagent.git.diff import file_diffs, with_hunks
from reviewagent.git.objects import Change, Objects, Tree
from reviewagent.git.patch.apply import apply_patch, refuse_escapes
from reviewagent.git.snapshot import as_checked_out
from reviewagent.limits import MOST_BYTES, MOST_FILES
from reviewagent.states import MOVES
from reviewagent.store.cache import digest
from reviewagent.workflow.context import RepoContext

_FROM_THE_AGENT = ("origin", "task", "run", "explanation", "stopped", "left_out", "taken_back")


@frozen
class Proposal:
    base: Tree
    result: str
    origin: Origin
    task: str
    promised_test: str | None = None
    parent: str | None = None
    run: str | None = None
    # Checks that do not run unless they are asked for. Those of the parent are asked for too.
    asked: tuple[str, ...] = ()
    branch: Branch | None = None
    # Why a program did not finish. The agent has that in its trajectory.
    stopped: str | None = None
    left_out: Mapping[str, LeftOut] = field(default_factory=dict)
    taken_back: tuple[str, ...] = ()


def from_patch(context: RepoContext, patch: bytes, title: str) -> Proposal:
    if len(patch) > MOST_BYTES:
        raise InputError("too-large", f"The patch is over {MOST_BYTES >> 20} MB. Split it into smaller ones.")
    base = context.snapshot()
    result = apply_patch(context.objects, base.oid, patch, context.relative(".") or "")
    return require_change(
        Proposal(base, result, "patch", title), "The patch changes nothing. Check that it is the right one."
    )


def staged_trees(context: RepoContext, index: Path | None = None) -> tuple[Tree, Tree]:
    staged = context.repository.staged_tree(context.objects.folder / "objects", index)
    head, result = on_disk(context, context.repository.tree_of("HEAD"), staged)
    return head, result


def from_staged(context: RepoContext) -> Proposal:
    head, staged = staged_trees(context)
    nothing = "Nothing is staged. Run `git add`, or use --working-tree."
    return require_change(Proposal(head, staged.oid, "staged", "Staged changes"), nothing)


def from_working_tree(context: RepoContext, base: str | None = None) -> Proposal:
    current, start = context.snapshot(), context.repository.tree_of(base or "HEAD")
    if base and not start:
        raise InputError(
            "unknown-ref", f"There is no branch or commit `{base}`. `git log` lists the commits."
        )
    (head,) = on_disk(context, start, current=current)
    nothing = f"The work tree is the same as {base or 'HEAD'}, so there is nothing to review."
    if context.secret_files:
        nothing += f" Left out as secret: {', '.join(context.secret_files)}."
    title = (
        "Uncommitted changes"
        if not base or start == context.repository.tree_of("HEAD")
        else f"Changes since {base}"
    )
    return require_change(Proposal(head, current.oid, "working-tree", title), nothing)


def from_hunks(context: RepoContext, source: Candidate, chosen: Collection[tuple[str, int]]) -> Proposal:
    diffs = file_diffs(context.objects, source.base, source.result)
    known = {(diff.path, index) for diff in diffs for index in range(len(diff.hunks) or 1)}
    if unknown := sorted(set(chosen) - known):
        path, index = unknown[0]
        raise InputError(
            "unknown-hunk", f"Candidate {source.id} has no hunk {index} in {path}. They count from 0."
        )
    return _derived(context, source, with_hunks(context.objects, source.base, diffs, chosen), "hunks")


def from_edit(context: RepoContext, source: Candidate, contents: Mapping[str, bytes]) -> Proposal:
    return _derived(context, source, context.objects.with_contents(source.result, contents), "edit")


def _derived(context: RepoContext, source: Candidate, result: str, origin: Origin) -> Proposal:
    if source.in_place:
        raise RefusedError("in-place", "This change is already in your files. Edit them, and review again.")
    if result in (source.base, source.result):
        outcome = "nothing of the change" if result == source.base else "the candidate as it is"
        raise RefusedError("no-change", f"That leaves {outcome}, so there is no new candidate.")
    base = context.objects.tree(source.base)
    return Proposal(base, result, origin, source.task, source.promised_test, source.id, source.run)


def on_disk(context: RepoContext, *trees: str | None, current: Tree | None = None) -> list[Tree]:
    objects, current = context.objects, current or context.snapshot()
    return [
        objects.tree(as_checked_out(context.repository, objects, t or objects.empty_tree, current.oid))
        for t in trees
    ]


def require_change(proposal: Proposal, message: str) -> Proposal:
    if proposal.result == proposal.base.oid:
        raise InputError("empty-patch", message)
    return proposal


def register(context: RepoContext, proposal: Proposal, checks: Sequence[str] = ()) -> Candidate:
    """Store the proposal. The same change again is the same candidate, unless that one is used up."""
    draft = replace(_draft(context, proposal), asked=tuple(checks))
    context.objects.keep(draft.base, draft.result)
    identity = (
        draft.base,
        draft.result,
        draft.in_place,
        draft.promised_test,
        str(context.repository.git_dir),
    )
    with context.database.transaction():
        earlier = {old.id: old for old in context.candidates.between(draft.base, draft.result)}
        for old in earlier.values():
            # Other commits with the same trees do not share their signed waivers.
            if any(
                getattr(old, name) != getattr(draft, name) for name in ("in_place", "promised_test", "branch")
            ):
                continue
            if old.state in MOVES["reopen"].sources:
                old = context.candidates.move(old.id, "reopen", note=draft.task)
            if old.is_open:
                same = replace(old, asked=tuple(dict.fromkeys([*checks, *old.asked])))
                same = replace(same, left_out={**old.left_out, **draft.left_out})
                if draft.origin in ("agent", "program"):
                    same = replace(same, **{name: getattr(draft, name) for name in _FROM_THE_AGENT})
                if same != old:
                    context.candidates.describe(same)
                return same
        ids = (digest(identity, generation)[:12] for generation in itertools.count())
        candidate = replace(draft, id=next(fresh for fresh in ids if fresh not in earlier))
        context.candidates.add(candidate)
        context.audit.record("proposed", candidate, note=f"{candidate.origin}: {candidate.task}")
    return candidate


def _draft(context: RepoContext, proposal: Proposal) -> Candidate:
    objects, base = context.objects, proposal.base
    changes = objects.changes(base.oid, proposal.result)
    _refuse_too_large(objects, changes)
    refuse_escapes(objects.tree(proposal.result), [change.path for change in changes])
    diffs = file_diffs(objects, base.oid, proposal.result, context=0)
    has_untracked = proposal.origin not in ("staged", "branch")
    secret: dict[str, LeftOut] = dict.fromkeys(context.secret_files if has_untracked else (), "secret")
    explanation, stopped = _account(context, proposal.run)
    return Candidate(
        id="",
        base=base.oid,
        result=proposal.result,
        origin=proposal.origin,
        task=proposal.task,
        files=tuple(change.path for change in changes),
        added=sum(diff.added for diff in diffs),
        removed=sum(diff.removed for diff in diffs),
        created=time.time(),
        promised_test=proposal.promised_test,
        parent=proposal.parent,
        run=proposal.run,
        branch=proposal.branch,
        explanation=explanation,
        stopped=proposal.stopped or stopped,
        left_out={**secret, **proposal.left_out},
        taken_back=proposal.taken_back,
    )


def _account(context: RepoContext, run_id: str | None) -> tuple[str | None, str | None]:
    """What the agent said of its work, and why it stopped short."""
    if not (stored := run_id and context.runs.trajectory(run_id)):
        return None, None
    from reviewagent.agent.trajectory import Trajectory

    run = Trajectory.from_json(stored)
    return run.final_message or None, None if run.stop_reason == "finished" else run.describe_stop()


def _refuse_too_large(objects: Objects, changes: list[Change]) -> None:
    if len(changes) > MOST_FILES:
        message = f"The change touches {len(changes):,} files, and the limit is {MOST_FILES:,}. Split it."
        raise InputError("too-large", message)
    moved = {change.old.oid for change in changes if change.old}
    written = {
        change.path: change.new.oid for change in changes if change.new and change.new.oid not in moved
    }
    sizes = dict(zip(written, objects.sizes(written.values()), strict=True))
    if sum(sizes.values()) > MOST_BYTES:
        message = (
            f"The change writes over {MOST_BYTES >> 20} MB; its largest file is "
            f"{max(sizes, key=sizes.__getitem__)}. Leave that out, or split the change."
        )
        raise InputError("too-large", message)


def supersede(context: RepoContext, old_id: str, by: Candidate) -> None:
    with context.database.transaction():
        old = context.candidates.get(old_id)
        if old.is_open and old.id != by.id:
            context.candidates.move(old.id, "supersede", note=f"by {by.id}")
