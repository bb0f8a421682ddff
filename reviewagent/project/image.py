"""A container image's Python, described as an interpreter on this machine would be."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path

from reviewagent.errors import UnavailableError
from reviewagent.events import Monitor
from reviewagent.locks import locked
from reviewagent.project.interpreter import Interpreter
from reviewagent.sandbox.protocol import Job, Sandbox
from reviewagent.store.cache import digest

_DESCRIBE = """
import json, os, sys
sites = [path for path in sys.path if path.endswith("-packages") and os.path.isdir(path)]
names = {name for site in sites for name in os.listdir(site)}
names = sorted(name for name in names if not name.endswith(".pth"))
print("\\n" + json.dumps([sys.executable, sys.version_info[:2], names]))
"""


def image_interpreter(sandbox: Sandbox, python: str, cache: Path) -> Interpreter:
    """Its `site_packages` is an outline in the cache: the names of what is installed, and no content."""
    folder = cache / "images" / digest(sandbox.identity, python)[:24]
    description, outline = folder / "description.json", folder / "site-packages"
    with locked(folder.with_suffix(".lock")):
        if not description.exists():
            done = sandbox.run(Job([python, "-c", _DESCRIBE], Path("/"), 120), Monitor())
            if done.status:
                reason = done.stderr.decode(errors="replace").strip()[-300:]
                message = f"`{python}` does not run in the image ({reason}). Set `python` to one that does."
                raise UnavailableError("no-python", message)
            answer = done.stdout.splitlines()[-1]
            _outline(outline, json.loads(answer)[2])
            (folder / "part").write_bytes(answer)
            (folder / "part").replace(description)
    executable, (major, minor), _ = json.loads(description.read_bytes())
    return Interpreter(Path(executable), (major, minor), (outline,), ())


def _outline(folder: Path, names: Iterable[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        # As a folder, a module still counts as installed, and is never taken for a copy of the project.
        (folder / os.path.basename(name).removesuffix(".py")).mkdir(exist_ok=True)
