"""Lend the terminal to the person's editor, on a copy of a file."""

from __future__ import annotations

import contextlib
import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App

from reviewagent.errors import InputError

_TAKE_A_LINE = {"vi", "vim", "nvim", "nano", "emacs", "emacsclient", "micro", "kak", "hx"}


def edit_copy(app: App[Any], path: str, content: bytes, line: int) -> bytes:
    """This holds up the UI thread on purpose: nothing may be drawn while the editor has the screen."""
    command = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi")
    if Path(command[0]).name in _TAKE_A_LINE:
        command.append(f"+{line}")
    with tempfile.TemporaryDirectory(prefix="reviewagent-edit-") as folder:
        copy = Path(folder, Path(path).name)
        copy.write_bytes(content)
        # An exception that left `suspend` would leave the screen suspended.
        with contextlib.nullcontext() if app.is_headless else app.suspend():
            try:
                status = subprocess.run([*command, copy], check=False).returncode
                problem = f"ended with status {status}" if status else ""
            except OSError as error:
                problem = f"could not start ({error.strerror}). Set EDITOR"
        if problem:
            raise InputError("editor-failed", f"Nothing was changed: {command[0]} {problem}.")
        return copy.read_bytes()
