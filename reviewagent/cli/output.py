"""Where output goes: a JSON document on stdout, and messages on stderr."""

from __future__ import annotations

import contextlib
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reviewagent.candidate import SCHEMA
from reviewagent.errors import ReviewAgentError
from reviewagent.text import visible

if TYPE_CHECKING:
    from reviewagent.service import Service

VERDICT_STATUS = {"passed": 0, "blocked": 1, "error": 3, None: 3}
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def open_service() -> Service:
    from reviewagent.service import Service

    service = click.get_current_context().with_resource(Service(Path.cwd()))
    for one in service.recovered:
        print(f"A killed run's work is kept: `reviewagent verify {one.id}` takes it up.", file=sys.stderr)
    return service


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps({"schema": SCHEMA, **document}, indent=2), flush=True)


def report_failure(error: ReviewAgentError, *, as_json: bool) -> int:
    message, document = error.message, {}
    if error.candidate_id:
        from reviewagent.service import Service

        # The first failure is the one to report, even if the store has now failed as well.
        with contextlib.suppress(ReviewAgentError, OSError), Service(Path.cwd()) as service:
            document = service.candidate(error.candidate_id).to_json()
        if error.candidate_id not in message:
            message += f" The work so far is kept: `reviewagent verify {error.candidate_id}` takes it up."
    if as_json:
        print_json({**document, "error": {"code": error.code, "message": message}})
    print(f"reviewagent: {visible(message)}", file=sys.stderr)
    return error.exit_status
