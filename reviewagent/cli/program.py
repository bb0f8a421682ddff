"""How a person can start this program, for the commands that we suggest."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from pathlib import Path


def full_command() -> str:
    script = Path(sys.executable).with_name("reviewagent")
    return shlex.join([str(script)] if script.is_file() else [sys.executable, "-m", "reviewagent"])


def suggested(arguments: str) -> str:
    """The short name if the person's PATH has it. pre-commit puts ours there only while the hook runs."""
    own = str(Path(sys.executable).parent) if "PRE_COMMIT" in os.environ else None
    path = os.pathsep.join(folder for folder in os.get_exec_path() if folder != own)
    return f"{'reviewagent' if shutil.which('reviewagent', path=path) else full_command()} {arguments}"
