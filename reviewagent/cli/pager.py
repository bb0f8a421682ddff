"""Show text through the user's pager."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable


def page(lines: Iterable[str]) -> None:
    text = "".join(f"{line}\n" for line in lines)
    pager = os.environ.get("PAGER")
    if pager is None and text.count("\n") >= shutil.get_terminal_size().lines - 3 and shutil.which("less"):
        pager = "less"
    if pager and sys.stdout.isatty():
        sys.stdout.flush()
        # Quit if it fits, pass colours through, and leave the text on the screen for the question.
        env = {**os.environ, "LESS": f"{os.environ.get('LESS', '')} -FRX"}
        previous = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the pager's own key
        try:
            with contextlib.suppress(BrokenPipeError):
                shown = subprocess.run(pager, shell=True, input=text.encode(), env=env, check=False)
                if shown.returncode not in (126, 127):
                    return
        finally:
            signal.signal(signal.SIGINT, previous)
    sys.stdout.write(text)
