"""The --sarif option."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import click

from reviewagent.errors import InputError
from reviewagent.finding import Finding

sarif_option = click.option(
    "--sarif",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also write the findings as SARIF 2.1.0.",
)


def write_sarif(path: Path | None, findings: Sequence[Finding], errors: Sequence[str] = ()) -> None:
    if path:
        from reviewagent.scanning.sarif import to_sarif

        try:
            path.write_text(json.dumps(to_sarif(findings, errors=errors), indent=2) + "\n")
        except OSError as error:
            raise InputError(
                "unwritable", f"Cannot write {path}: {error.strerror}. Choose another path."
            ) from None
