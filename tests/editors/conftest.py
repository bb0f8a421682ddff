import os
import subprocess
import sys
from pathlib import Path

import pytest
from editors.editor_terminal import Terminal
from reviewagent_examples import project_files
from support.environments import PYTEST, make_venv
from support.repo import Repo


@pytest.fixture
def project(tmp_path, home, monkeypatch):
    """The demo's project, with reviewagent on PATH as after `pipx install`."""
    repo = Repo(tmp_path / "relay")
    repo.git("init", "--quiet")
    repo.commit(project_files())
    make_venv(repo.root / ".venv", packages=(*PYTEST, "pyyaml"))
    (repo.root / ".venv/.gitignore").write_text("*\n")

    programs = home / ".local/bin"
    programs.mkdir(parents=True)
    (programs / "reviewagent").symlink_to(Path(sys.executable).with_name("reviewagent"))
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    for name in ("XDG_DATA_HOME", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)
    return repo


@pytest.fixture
def terminal(project, tmp_path):
    """Call it with an editor's command line."""
    socket = tmp_path / "tmux"
    yield lambda *command: Terminal(socket, project.root, command)
    subprocess.run(["tmux", "-S", socket, "kill-server"], capture_output=True)
