"""The one service that every front end calls. It returns data and emits events; it never prints or asks.

Its methods may be called from several threads. Each step is imported when it is first needed, so that
commands which only read the store start quickly.
"""

from __future__ import annotations

import copy
import threading
from collections.abc import Collection, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from reviewagent.candidate import BEHAVIOUR, REVIEWER, Applied, Candidate, Offer
from reviewagent.errors import InputError
from reviewagent.events import Monitor
from reviewagent.finding import Finding
from reviewagent.git.diff import FileDiff, file_diffs, patch_text, shown_patch
from reviewagent.limits import MOST_BYTES
from reviewagent.store.audit import LogEntry
from reviewagent.workflow import decisions
from reviewagent.workflow.context import RepoContext

if TYPE_CHECKING:
    from reviewagent.agent.trajectory import Trajectory
    from reviewagent.evaluation.study import Study
    from reviewagent.hook_report import CommitReport
    from reviewagent.workflow.apply import BeforeWrite
    from reviewagent.workflow.gc import Freed
    from reviewagent.workflow.live_scan import LiveScanner
    from reviewagent.workflow.model_setup import ModelSetup
    from reviewagent.workflow.proposals import Proposal
    from reviewagent.workflow.rank import Ranking
    from reviewagent.workflow.usage import Totals, UsageReport


def live_scanner() -> LiveScanner:
    """Scans unsaved text, in any folder. Keep it: it holds each project's rules."""
    from reviewagent.workflow.live_scan import LiveScanner

    return LiveScanner()


def model_setup(address: str, key: str | None) -> ModelSetup:
    from reviewagent.workflow.model_setup import ModelSetup

    return ModelSetup(address, key)


def load_gate_early() -> None:
    """For a command that will verify: import the gate while git prepares the change."""

    def load() -> None:
        from reviewagent.gate.fingerprint import gate_fingerprint

        import_module("reviewagent.workflow.verification")
        gate_fingerprint()
        import_module("reviewagent.gate.regression.check")

    threading.Thread(target=load).start()


class Service:
    def __init__(self, folder: Path, *, only_reads: bool = False) -> None:
        """Open the repository that holds `folder`, and settle whatever a kill left unfinished."""
        self._context = context = RepoContext(folder, only_reads=only_reads)
        context.settle_write()
        if context.repository.commit_journal.exists():
            from reviewagent.workflow.commit import settle

            settle(context)
        self._seen: object = None
        self._looked_for: dict[str, object] = {}
        # The candidates just made from the work of killed agent runs.
        self.recovered: list[Candidate] = []
        for run in context.runs.still_open():
            from reviewagent.workflow.agent_runs import recover

            self.recovered += filter(None, [recover(context, run)])

    def with_reviewer(self, profile: str | None = None) -> Self:
        """This service, with a model reviewing all that it verifies. The `reviewer` setting outranks `profile`."""
        from reviewagent.settings.user import load_user_settings, model_profiles

        settings = load_user_settings().for_repository(self.root, self._context.repository.main_root)
        model_profiles(settings.reviewer or profile)  # with no model, refuse before anything is stored
        other = copy.copy(self)
        other._context = self._context.using(asked=(REVIEWER,), profile=profile)
        return other

    def with_deep_search(self) -> Self:
        """This service, looking ten times as long for differences in behaviour."""
        other = copy.copy(self)
        other._context = self._context.using(is_deep=True)
        return other

    def close(self) -> None:
        self._context.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    @property
    def root(self) -> Path:
        return self._context.repository.root

    # Reading

    def candidates(self) -> list[Candidate]:
        """Newest first."""
        return self._context.candidates.all()

    def candidate(self, candidate_id: str) -> Candidate:
        """By id, or by a unique prefix of it."""
        return self._context.candidates.get(candidate_id)

    def revision(self) -> object:
        """A cheap value that differs whenever any process has changed a candidate.

        It also notices when an approved change that was already in place has been committed with git.
        """
        context = self._context
        moves = context.repository.git_dir / "logs/HEAD"
        moved = moves.exists() and moves.stat().st_mtime_ns
        stamp = (context.candidates.revision(), moved)
        if stamp != self._seen:
            self._seen = stamp
            for candidate in context.candidates.all():
                # Looking starts git, and only a move of HEAD can change what it finds.
                is_known = moved and self._looked_for.get(candidate.id) == moved
                if candidate.in_place and candidate.can_commit and not is_known:
                    from reviewagent.workflow.own_commits import notice_commit

                    notice_commit(context, candidate)
                    self._looked_for[candidate.id] = moved
        return context.candidates.revision()

    def diff(self, candidate: Candidate, context: int = 3) -> list[FileDiff]:
        return file_diffs(self._context.objects, candidate.base, candidate.result, context)

    def compare(self, first: Candidate, second: Candidate) -> list[FileDiff]:
        """From one result to the other, in the files that either candidate changes."""
        objects = self._context.objects
        changes = [change for one in (first, second) for change in objects.changes(one.base, one.result)]
        touched = {path for change in changes for path in change.paths}
        diffs = file_diffs(objects, first.result, second.result)
        return [diff for diff in diffs if touched.intersection(diff.change.paths)]

    def draft(self, candidate_id: str) -> dict[str, Any]:
        """What a front end saved of an unfinished review. The gate never reads it."""
        return self._context.cache.get(f"draft {candidate_id}") or {}

    def save_draft(self, candidate_id: str, draft: Mapping[str, Any]) -> None:
        self._context.cache.put(f"draft {candidate_id}", draft)

    def patch(self, candidate: Candidate) -> bytes:
        """The change as a patch that `git apply` takes."""
        return patch_text(self._context.objects, candidate.base, candidate.result)

    def shown_patch(self, candidate: Candidate) -> str:
        """The same for reading: with the lines of text that git takes for binary, and without large data."""
        return shown_patch(self._context.objects, candidate.base, candidate.result).decode(
            errors="surrogateescape"
        )

    def file(self, tree: str, path: str) -> bytes | None:
        """A regular file of a candidate's `base` or `result`."""
        return self._context.objects.tree(tree).read(path)

    def log(self, candidate_id: str | None = None) -> list[LogEntry]:
        audit = self._context.audit
        if not candidate_id:
            return audit.entries()
        logged = audit.candidates_starting(candidate_id) if candidate_id.isascii() else []
        return audit.entries(logged[0] if len(logged) == 1 else self.candidate(candidate_id).id)

    def trajectory(self, candidate: Candidate) -> Trajectory | None:
        from reviewagent.agent.trajectory import Trajectory

        stored = self._context.runs.trajectory(candidate.run) if candidate.run else None
        return Trajectory.from_json(stored) if stored else None

    def job_usage(self, candidate: Candidate) -> Totals | None:
        """Of every repair round and attempt of the command that made the candidate."""
        from reviewagent.workflow.usage import job_usage

        return job_usage(self._context, candidate)

    def usage(self) -> UsageReport:
        from reviewagent.workflow.usage import usage_report

        return usage_report(self._context)

    def scan(self, paths: Sequence[str], monitor: Monitor) -> list[Finding]:
        from reviewagent.workflow.scans import scan

        return scan(self._context, paths, monitor)

    def failing_tests(self, monitor: Monitor) -> dict[str, str]:
        """The message of each test that fails on the work tree as it stands."""
        from reviewagent.workflow.failing_tests import failing_now

        return failing_now(self._context, monitor)

    # Proposing. Each returns a verified candidate.

    def review_patch(self, patch: bytes, title: str, monitor: Monitor) -> Candidate:
        from reviewagent.workflow.proposals import from_patch

        return self.submit(from_patch(self._context, patch, title), monitor)

    def review_patch_file(self, path: Path, monitor: Monitor) -> Candidate:
        try:
            if not path.is_file():  # reading a pipe or a device might never end
                raise InputError("no-patch", f"There is no file {path}.")
            with path.open("rb") as file:
                patch = file.read(MOST_BYTES + 1)
        except OSError as error:
            raise InputError("no-patch", f"Cannot read {path}: {error.strerror}.") from None
        return self.review_patch(patch, path.name, monitor)

    def review_branch(self, branch: str, base: str | None, monitor: Monitor) -> Candidate:
        from reviewagent.workflow.branch import from_branch

        return self.submit(from_branch(self._context, branch, base), monitor)

    def review_staged(self, monitor: Monitor) -> Candidate:
        from reviewagent.workflow.proposals import from_staged

        return self.submit(from_staged(self._context), monitor)

    def review_working_tree(self, monitor: Monitor, base: str | None = None) -> Candidate:
        from reviewagent.workflow.proposals import from_working_tree

        return self.submit(from_working_tree(self._context, base), monitor)

    def fix(
        self,
        task: str,
        monitor: Monitor,
        *,
        test: str | None = None,
        profile: str | None = None,
        repair_rounds: int | None = None,
    ) -> Candidate:
        from reviewagent.workflow.agent_jobs import fix

        return fix(self._context, task, test, profile, monitor, repair_rounds)

    def fix_best_of(
        self,
        attempts: int,
        task: str,
        monitor: Monitor,
        *,
        test: str | None = None,
        profile: str | None = None,
        repair_rounds: int | None = None,
    ) -> Ranking:
        """Several attempts side by side. Their events arrive inside `InAttempt`."""
        from reviewagent.workflow.agent_jobs import fix_best_of

        return fix_best_of(self._context, attempts, task, test, profile, monitor, repair_rounds)

    def fix_with_rules(
        self, paths: Sequence[str], monitor: Monitor, *, only: Finding | None = None
    ) -> Candidate:
        from reviewagent.workflow.scans import rule_fixes

        return self.submit(
            rule_fixes(self._context, self._context.snapshot(), paths, [only] if only else [], monitor),
            monitor,
        )

    def fix_with_checks(self, candidate_id: str, monitor: Monitor) -> Candidate:
        """A new candidate, with what the project's formatters and linters can fix in this one."""
        from reviewagent.workflow.check_fixes import check_fixes

        return self.submit(check_fixes(self._context, self.candidate(candidate_id), monitor), monitor)

    def revise(
        self,
        candidate_id: str,
        comment: str,
        monitor: Monitor,
        *,
        profile: str | None = None,
        repair_rounds: int | None = None,
    ) -> Candidate:
        """Send a reviewer's comment to the agent. Its answer supersedes the candidate."""
        from reviewagent.workflow.agent_jobs import revise

        return revise(self._context, self.candidate(candidate_id), comment, profile, monitor, repair_rounds)

    def keep_hunks(
        self, candidate_id: str, hunks: Collection[tuple[str, int]], monitor: Monitor
    ) -> Candidate:
        """`hunks` are (path, index) pairs in `diff` at its usual context. A file with none is index 0."""
        from reviewagent.workflow.proposals import from_hunks

        return self.submit(from_hunks(self._context, self.candidate(candidate_id), hunks), monitor)

    def edit(self, candidate_id: str, contents: Mapping[str, bytes], monitor: Monitor) -> Candidate:
        """A new candidate in which these files have these contents."""
        from reviewagent.workflow.proposals import from_edit

        return self.submit(from_edit(self._context, self.candidate(candidate_id), contents), monitor)

    def reopen(self, candidate_id: str, monitor: Monitor, *, via: str) -> Candidate:
        """Take a rejection back, or review an undone change again."""
        return self.verify(decisions.reopen(self._context, self.candidate(candidate_id), via).id, monitor)

    def propose_test(self, candidate_id: str, finding_id: str | None, monitor: Monitor) -> Candidate:
        """A new candidate on the current files, which adds a finding's proof or, with None, the old results."""
        from reviewagent.presentation.old_results import pinning_file
        from reviewagent.workflow.kept_tests import with_test_file

        candidate = self.candidate(candidate_id)
        behaviour = [f for f in candidate.findings if f.check == BEHAVIOUR and f.proof]
        finding = candidate.finding(finding_id) if finding_id else next(iter(behaviour), None)
        if not finding or not finding.proof:
            raise InputError("no-test", f"{finding_id or candidate.id} has no test that could be kept.")
        source, title = finding.proof, f"Keep the proof at {finding.place} as a test"
        if not finding_id:
            source, title = pinning_file(candidate), "Keep the old behaviour as tests"
        return self.submit(with_test_file(self._context, source, title, finding.path or ""), monitor)

    def run_program(
        self, argv: Sequence[str], streams: Sequence[int], monitor: Monitor, *, source: str | None = None
    ) -> Proposal:
        """Let a program work on a copy, with these three descriptors. Its work is stored; `submit` verifies it."""
        from reviewagent.workflow.run import run

        return run(self._context, argv, None if source is None else self.candidate(source), streams, monitor)

    def submit(self, proposal: Proposal, monitor: Monitor) -> Candidate:
        from reviewagent.workflow.verification import submit

        return submit(self._context, proposal, monitor)

    def has_model(self) -> bool:
        from reviewagent.settings.user import load_user_settings

        return load_user_settings().model() is not None

    # Verifying

    def verify(self, candidate_id: str, monitor: Monitor) -> Candidate:
        from reviewagent.workflow.verification import verify

        return verify(self._context, self.candidate(candidate_id), monitor)

    def ask_reviewer(self, candidate_id: str, monitor: Monitor, *, profile: str | None = None) -> Candidate:
        return self.with_reviewer(profile).verify(candidate_id, monitor)

    def advise(self, candidate_id: str, monitor: Monitor) -> Candidate:
        """The candidate with its advice, which takes longer than the verdict and never changes it."""
        from reviewagent.workflow.advice import advise

        return advise(self._context, self.candidate(candidate_id), monitor)

    # Deciding. Call `confirm`, `approve` and `waive` only on a person's explicit yes to what they saw.

    def offer(self, candidate: Candidate, *, then_apply: bool = True) -> Offer:
        """For a candidate that was verified just now. Raises RefusedError if there is nothing to ask."""
        return decisions.offer(candidate, then_apply)

    def prepare(
        self, candidate_id: str, seen_seal: str | None, monitor: Monitor, *, then_apply: bool = True
    ) -> Offer:
        """Like `offer`, but it first verifies again if packages, rules or settings have changed."""
        from reviewagent.workflow.approval import prepare

        return prepare(self._context, self.candidate(candidate_id), seen_seal, then_apply, monitor)

    def confirm(
        self, offer: Offer, monitor: Monitor, *, via: str, before_write: BeforeWrite | None = None
    ) -> Applied | None:
        """Take the offer's steps. None if it is only approved."""
        from reviewagent.workflow.approval import confirm

        return confirm(self._context, offer, via, monitor, before_write)

    def approve(self, shown: Candidate, *, via: str) -> Candidate:
        """Refused if the stored candidate is no longer the one `shown`. `via` names the front end."""
        return decisions.approve(self._context, shown.id, shown.seal, via)

    def waivable(self, candidate: Candidate, finding_ids: Sequence[str], reason: str) -> list[Finding]:
        """The findings that `waive` would waive. Raises as it would."""
        return decisions.waivable_findings(self._context, candidate, finding_ids, reason)

    def waive(self, shown: Candidate, finding_ids: Sequence[str], reason: str, *, via: str) -> Candidate:
        return decisions.waive(self._context, shown.id, finding_ids, reason, shown.seal, via)

    def reject(self, candidate_id: str, *, via: str, reason: str = "") -> Candidate:
        return decisions.reject(self._context, candidate_id, reason, via)

    # Writing. `before_write` gets the paths at the last moment, and may raise to stop the write.

    def apply(
        self, candidate_id: str, monitor: Monitor, *, before_write: BeforeWrite | None = None
    ) -> Applied:
        from reviewagent.workflow.apply import apply

        return apply(self._context, self.candidate(candidate_id), monitor, before_write)

    def undo(self, candidate_id: str, *, before_write: BeforeWrite | None = None) -> Candidate:
        from reviewagent.workflow.apply import undo

        return undo(self._context, candidate_id, before_write)

    def commit_message(self, candidate: Candidate) -> str:
        """The default one, without its trailers."""
        from reviewagent.workflow.commit import default_message

        return default_message(candidate)

    def commit(
        self,
        candidate_id: str,
        monitor: Monitor,
        *,
        message: str | None = None,
        branch: str | None = None,
        via: str,
    ) -> Candidate:
        """Commit exactly its change, on HEAD or on a new `branch`. The user's hooks run."""
        from reviewagent.workflow.commit import commit

        return commit(self._context, self.candidate(candidate_id), message, branch, via, monitor)

    # Comparing models

    def study(self, tasks: Path | None = None, results: Path | None = None) -> Study:
        from reviewagent.evaluation.study import Study

        return Study(self._context, tasks, results)

    # The hook, and housekeeping

    def check_commit(self, index: Path | None, monitor: Monitor) -> CommitReport:
        """Check what `index` (by default the usual one) would commit, and propose fixes if that is blocked."""
        from reviewagent.workflow.hook import check_commit

        return check_commit(self._context, index, monitor)

    def install_hook(self) -> tuple[Path, bool]:
        from reviewagent.git.hook_file import install

        return install(self._context.repository)

    def uninstall_hook(self) -> tuple[Path, bool]:
        from reviewagent.git.hook_file import uninstall

        return uninstall(self._context.repository)

    def collect_garbage(self, days: float, *, pending: bool = False) -> Freed:
        from reviewagent.workflow.gc import collect_garbage

        return collect_garbage(self._context, days, pending=pending)
