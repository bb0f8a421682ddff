"""Commands that end in a verdict: fix, review and verify."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from reviewagent.candidate import Candidate
from reviewagent.cli.candidates import candidate_json, show
from reviewagent.cli.decisions import ask_approval, discard_typed_ahead
from reviewagent.cli.output import (
    VERDICT_STATUS,
    json_option,
    open_service,
    print_json,
    sarif_option,
    write_sarif,
)
from reviewagent.cli.progress import watching
from reviewagent.cli.report import ranking_lines
from reviewagent.cli.style import Painter
from reviewagent.errors import InputError
from reviewagent.limits import MOST_BYTES
from reviewagent.service import Service, load_gate_early
from reviewagent.text import decode_saved

deep_option = click.option(
    "--deep", is_flag=True, help="Compare behaviour ten times as long, and wait for advice on the tests."
)
reviewer_option = click.option(
    "--reviewer", is_flag=True, help="Have a model review it too. Only a fault that its test shows can block."
)


def service_for(reviewer: bool, profile: str | None = None, *, deep: bool = False) -> Service:
    load_gate_early()
    service = open_service().with_deep_search() if deep else open_service()
    return service.with_reviewer(profile) if reviewer else service


def is_interactive() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stdout.isatty()


def conclude(service: Service, candidate: Candidate, *, as_json: bool, may_ask: bool = True) -> int:
    """Show the verdict. At a terminal, a passing candidate leads straight on to the decision."""
    if as_json:
        print_json(candidate_json(service, candidate))
    elif may_ask and is_interactive() and candidate.verdict == "passed" and candidate.state == "pending":
        discard_typed_ahead()
        if not ask_approval(service, service.offer(candidate)):
            print(
                f"Left pending. To decide later: reviewagent approve {candidate.id}"
                + " --apply" * (not candidate.in_place)
            )
    else:
        show(service, candidate)
    return VERDICT_STATUS[candidate.verdict]


def _read(name: str, hint: str = "") -> bytes:
    try:
        with open(0 if name == "-" else name, "rb", closefd=name != "-") as file:
            return file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(
            "unreadable", f"Cannot read {name}: {error.strerror}. Check the path.{hint}"
        ) from None


@click.command("fix")
@click.argument("words", metavar='["TASK" | PATH...]', nargs=-1)
@click.option(
    "--rules", is_flag=True, help="Propose the rules' own fixes, for all files or PATHs. Needs no model."
)
@click.option(
    "--checks",
    metavar="ID",
    help="Let the project's formatter and linter fix this candidate. Needs no model.",
)
@click.option("--test", metavar="NODEID", help="Make this failing test pass, as it is written.")
@click.option("--task-file", metavar="FILE", help="Read the task from a file, or - for stdin.")
@click.option("--revise", metavar="ID", help="Send TASK to the agent as a comment on this candidate.")
@click.option("--profile", metavar="NAME", help="Use this model profile from your settings.")
@click.option(
    "-n",
    "attempts",
    metavar="N",
    type=click.IntRange(1, 16),
    default=1,
    help="Make N attempts side by side, and show the best.",
)
@click.option(
    "--repair-rounds",
    metavar="N",
    type=click.IntRange(0),
    help="How often findings go back to the agent [default: the profile's, or 2].",
)
@reviewer_option
@deep_option
@json_option
def fix_command(
    words: tuple[str, ...],
    rules: bool,
    checks: str | None,
    test: str | None,
    task_file: str | None,
    revise: str | None,
    profile: str | None,
    attempts: int,
    repair_rounds: int | None,
    reviewer: bool,
    deep: bool,
    as_json: bool,
) -> int:
    """Have the agent propose a patch for TASK, on a copy in the sandbox, and verify it."""
    asks_model = test or task_file or revise or profile or attempts > 1 or repair_rounds
    if checks is not None and (asks_model or rules or words):
        raise click.UsageError("--checks takes only a candidate's id; it uses no model.")
    if rules and asks_model:
        raise click.UsageError("--rules takes only paths; it uses no model.")
    if revise and test:
        raise click.UsageError("--revise keeps the candidate's own --test.")
    if revise and attempts > 1:
        raise click.UsageError("--revise continues one conversation, so it takes no -n.")
    service = service_for(reviewer, profile, deep=deep)
    task = "\n\n".join(
        filter(None, [" ".join(words), task_file and decode_saved(_read(task_file), task_file)])
    )
    ranking = None
    with watching() as monitor:
        if rules:
            candidate = service.fix_with_rules(words, monitor)
        elif checks is not None:
            candidate = service.fix_with_checks(checks, monitor)
        elif revise:
            candidate = service.revise(revise, task, monitor, profile=profile, repair_rounds=repair_rounds)
        elif attempts > 1:
            ranking = service.fix_best_of(
                attempts, task, monitor, test=test, profile=profile, repair_rounds=repair_rounds
            )
            candidate = ranking.best
        else:
            candidate = service.fix(task, monitor, test=test, profile=profile, repair_rounds=repair_rounds)
        candidate = service.advise(candidate.id, monitor) if deep else candidate
    if ranking and as_json:
        print_json({**candidate_json(service, candidate), "ranking": ranking.to_json()})
        return VERDICT_STATUS[candidate.verdict]
    if ranking:
        print("\n".join(ranking_lines(ranking, Painter())), flush=True)
    return conclude(service, candidate, as_json=as_json)


@click.command("review")
@click.argument("patch", required=False)
@click.option("--branch", metavar="REF", help="Verify a branch, from its merge base.")
@click.option(
    "--base",
    metavar="REF",
    help="What --branch or --working-tree is compared with [default: HEAD, or the default branch].",
)
@click.option("--staged", is_flag=True, help="Verify what is staged, against HEAD.")
@click.option("--working-tree", is_flag=True, help="Verify all uncommitted changes, against HEAD.")
@reviewer_option
@deep_option
@sarif_option
@json_option
def review_command(
    patch: str | None,
    branch: str | None,
    base: str | None,
    staged: bool,
    working_tree: bool,
    reviewer: bool,
    deep: bool,
    sarif: Path | None,
    as_json: bool,
) -> int:
    """Verify a PATCH file (- for stdin), a branch, or changes that are already in your files."""
    if sum(map(bool, (patch, branch, staged, working_tree))) != 1:
        raise click.UsageError("Give one of PATCH, --branch, --staged and --working-tree.")
    if base and not (branch or working_tree):
        raise click.UsageError("--base goes with --branch or --working-tree.")
    service = service_for(reviewer, deep=deep)
    text = _read(patch, " A branch or a commit goes after --branch.") if patch else b""
    with watching() as monitor:
        if patch:
            candidate = service.review_patch(
                text, "Patch from stdin" if patch == "-" else Path(patch).name, monitor
            )
        elif branch:
            candidate = service.review_branch(branch, base, monitor)
        else:
            candidate = (
                service.review_staged(monitor) if staged else service.review_working_tree(monitor, base)
            )
        candidate = service.advise(candidate.id, monitor) if deep else candidate
    if sarif:
        errors = [check.summary for check in candidate.checks if check.status == "error"]
        first = next((diff.change.path for diff in service.diff(candidate, 0)), ".")
        write_sarif(sarif, candidate.findings, errors, first)
    return conclude(service, candidate, as_json=as_json)


@click.command("verify")
@click.argument("candidate_id", metavar="ID")
@reviewer_option
@deep_option
@json_option
def verify_command(candidate_id: str, reviewer: bool, deep: bool, as_json: bool) -> int:
    """Run the whole gate again, as after an error or an interrupt."""
    service = service_for(reviewer, deep=deep)
    with watching() as monitor:
        candidate = service.verify(candidate_id, monitor)
        candidate = service.advise(candidate.id, monitor) if deep else candidate
    return conclude(service, candidate, as_json=as_json, may_ask=False)


@click.command("reopen")
@click.argument("candidate_id", metavar="ID")
@json_option
def reopen_command(candidate_id: str, as_json: bool) -> int:
    """Verify a rejected or undone candidate again, and make it pending."""
    service = open_service()
    with watching() as monitor:
        candidate = service.reopen(candidate_id, monitor, via="command line")
    return conclude(service, candidate, as_json=as_json, may_ask=False)
