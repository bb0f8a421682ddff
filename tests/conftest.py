import os

import pytest
from support.environments import make_venv, site_packages
from support.repo import SHOP, Repo

_INHERITED = (
    "GIT_",
    "REVIEWAGENT_",
    "OPENAI_",
    "VIRTUAL_ENV",
    "CONDA_",
    "PYTHONDONTWRITEBYTECODE",
    "PRE_COMMIT",
)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Keep every test away from the real home folder, its settings and its keys."""
    for name in list(os.environ):
        if name.startswith((*_INHERITED, "NO_COLOR", "FORCE_COLOR")) and name != "REVIEWAGENT_LLAMA_DIR":
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    (folder / ".gitconfig").write_text(
        "[user]\nname = tester\nemail = tester@example.invalid\n[init]\ndefaultBranch = main\n"
    )
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / ".config"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return folder


@pytest.fixture
def user_settings(home):
    """Call it with the text of the user's config.toml."""

    def write(text):
        path = home / ".config/reviewagent/config.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return write


@pytest.fixture
def bare_repo(tmp_path):
    """A repository with no commit, no file and no environment."""
    repo = Repo(tmp_path / "project")
    repo.git("init", "--quiet")
    return repo


@pytest.fixture
def repo(bare_repo):
    """SHOP, committed: a src layout with an editable install in an ignored .venv."""
    bare_repo.commit(SHOP)
    site = site_packages(make_venv(bare_repo.root / ".venv"))
    (site / "__editable__.shop-1.0.pth").write_text(f"{bare_repo.root / 'src'}\n")
    return bare_repo
