"""A guided first run: the real gate at work on a copy of the sample project."""

from __future__ import annotations

import json
import os
import select
import shlex
import sys
import tempfile
from pathlib import Path

import click

from reviewagent.candidate import Candidate
from reviewagent.cli.candidates import candidate_lines
from reviewagent.cli.decisions import ask_approval, discard_typed_ahead
from reviewagent.cli.output import VERDICT_STATUS, open_service
from reviewagent.cli.program import full_command
from reviewagent.cli.progress import watching
from reviewagent.cli.proposals import is_interactive
from reviewagent.cli.style import Painter
from reviewagent.errors import RefusedError, UnavailableError
from reviewagent.finding import Status
from reviewagent.frozen import frozen
from reviewagent.git.command import Git
from reviewagent.service import Service
from reviewagent.settings.policy import POLICY_FILE
from reviewagent.text import plural

_READING_SECONDS = 6


@frozen
class _BadPatch:
    name: str
    title: str
    heading: str
    # What the heading claims: how the tests end, and the checks of which one must fail.
    tests: Status
    caught_by: tuple[str, ...]


_BAD_PATCHES = (
    _BadPatch(
        "breaks-a-test",
        "Avoid huge powers in the retry delay",
        "A patch that looks harmless and breaks a test",
        tests="failed",
        caught_by=("tests",),
    ),
    _BadPatch(
        "insecure",
        "Let a route filter events with a condition",
        "A patch that passes every test and is insecure",
        tests="passed",
        caught_by=("bandit", "semgrep"),
    ),
)
_STEPS = len(_BAD_PATCHES) + 1


@click.command("demo")
def demo_command() -> int:
    """See the gate block two bad patches and pass a real fix, on a sample project in a temporary folder."""
    folder = _make_repository()
    os.chdir(folder)
    service = open_service()
    by_model = service.has_model()
    _say("No patch reaches your files until tests and scans pass and you approve it.")
    _say(f"Watch the gate judge three patches to a small webhook relay, copied to {folder}")
    for step, patch in enumerate(_BAD_PATCHES, 1):
        _heading(step, patch.heading)
        _show_blocked(service, patch)
        _leave_time_to_read()
    _heading(_STEPS, f"A real fix, by {'your model' if by_model else 'the rules (no model is configured)'}")
    fix = _propose_fix(service, by_model=by_model)
    if fix.verdict == "passed":
        _offer(service, fix)
        return 0
    _show(service, fix)
    if not by_model or fix.verdict == "error":
        raise _went_otherwise(fix, "pass")
    print()
    _say("The gate blocked the model's fix, so there is nothing to approve. To try the rules' fix:")
    _suggest("fix --rules")
    return VERDICT_STATUS[fix.verdict]


def _make_repository() -> Path:
    from reviewagent_examples import project_files

    folder = Path(tempfile.mkdtemp(prefix="reviewagent-demo-")).resolve()
    # Our own Python has pytest and PyYAML; the environment that the user has active may not.
    policy = f"[tests]\npython = {json.dumps(sys.executable, ensure_ascii=False)}\n"
    for path, content in {**project_files(), Path(POLICY_FILE): policy.encode()}.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    # Private, so that the user's identity, signing and hooks play no part.
    git = Git(folder, private=True).using(
        GIT_AUTHOR_NAME="reviewagent demo",
        GIT_AUTHOR_EMAIL="demo@example.invalid",
        GIT_COMMITTER_NAME="reviewagent demo",
        GIT_COMMITTER_EMAIL="demo@example.invalid",
    )
    git.run("init", "--quiet", "--initial-branch=main")
    git.run("add", "--all", "--force")
    git.run("commit", "--quiet", "--message", "Add the relay")
    return folder


def _show_blocked(service: Service, patch: _BadPatch) -> None:
    from reviewagent_examples import read_patch

    with watching() as monitor:
        candidate = service.review_patch(read_patch(patch.name), patch.title, monitor)
    _show(service, candidate)
    status = {check.name: check.status for check in candidate.checks}
    is_caught = candidate.verdict == "blocked" and any(status[name] == "failed" for name in patch.caught_by)
    if not is_caught or status["tests"] != patch.tests:
        first = "pass the tests and " if patch.tests == "passed" else ""
        raise _went_otherwise(candidate, f"{first}be blocked by {' or '.join(patch.caught_by)}")


def _propose_fix(service: Service, *, by_model: bool) -> Candidate:
    with watching() as monitor:
        flaws = [finding for finding in service.scan([], monitor) if finding.blocking]
    if not flaws:
        raise RefusedError("demo-failed", "The demo expected the scans to find flaws, and they found none.")
    _say(f"A scan finds {plural(len(flaws), 'flaw')} that the project already had:")
    for flaw in flaws:
        _say(f"{flaw.place}  {flaw.message}", indent=2)
    print(flush=True)
    if not by_model:
        _leave_time_to_read()
    with watching() as monitor:
        if not by_model:
            return service.fix_with_rules([], monitor)
        listed = "".join(f"\n- {flaw.place}: {flaw.message}" for flaw in flaws)
        return service.fix(f"Fix these security flaws and keep the tests passing.\n{listed}", monitor)


def _offer(service: Service, fix: Candidate) -> None:
    if not is_interactive():
        _show(service, fix)
        print()
        _say("It passed, but only a person at a terminal can approve it. Nothing is written until you run:")
        _suggest(f"approve {fix.id} --apply")
        return
    # Unless the user chose one, a pager would be one more thing to explain.
    os.environ.setdefault("PAGER", "")
    discard_typed_ahead()
    if ask_approval(service, service.offer(fix)):
        print()
        _say("The project stays for you to explore. For the record of all three patches:")
        _suggest("log")
    else:
        _say("Not approved, so nothing was written. To decide later:")
        _suggest(f"approve {fix.id} --apply")


def _went_otherwise(candidate: Candidate, expected: str) -> RefusedError | UnavailableError:
    checks = ", ".join(f"{c.name} {c.status}" for c in candidate.checks if c.status in ("failed", "error"))
    error = UnavailableError if candidate.verdict == "error" else RefusedError
    return error(
        "demo-failed",
        f"The demo expected this patch to {expected}, but the verdict is {candidate.verdict}"
        f"{f' ({checks})' if checks else ''}. For the evidence: {_command(f'show {candidate.id} --full')}",
    )


def _command(arguments: str) -> str:
    """With the program's whole path, since PATH may lack it, or have it only while this command runs."""
    return f"cd {shlex.quote(os.getcwd())} && {full_command()} {arguments}"


def _suggest(arguments: str) -> None:
    print(f"  {Painter()(_command(arguments), 'bold')}")


def _say(text: str, indent: int = 0) -> None:
    print(*Painter().prose(text, indent), sep="\n", flush=True)


def _heading(step: int, text: str) -> None:
    print(f"\n{Painter()(f'{step}/{_STEPS}  {text}', 'bold cyan')}", flush=True)


def _show(service: Service, candidate: Candidate) -> None:
    print(*candidate_lines(service, candidate), sep="\n", flush=True)


def _leave_time_to_read() -> None:
    if not is_interactive():
        return
    discard_typed_ahead()
    print(Painter()(f"Next in {_READING_SECONDS} seconds, or press Enter. ", "dim"), end="", flush=True)
    if select.select([sys.stdin], [], [], _READING_SECONDS)[0] and os.read(sys.stdin.fileno(), 1024):
        print("\x1b[A", end="")  # back over the echoed newline
    print("\r\x1b[K", end="", flush=True)
