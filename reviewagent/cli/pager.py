"""Show text through the user's pager."""

from __future__ import annotations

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
            data = text.encode(errors="backslashreplace")
            shown = subprocess.run(pager, shell=True, input=data, stdout=sys.stdout, env=env, check=False)
            # A pager that failed may have shown nothing, and a question may follow.
            if shown.returncode == 0:
                return
        finally:
            signal.signal(signal.SIGINT, previous)
    sys.stdout.write(text)
