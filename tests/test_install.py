"""Build and install the distribution as a user would, but beside the dependencies that are already here."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support.environments import PYTEST, make_venv, site_packages
from support.repo import Repo

CHECKOUT = Path(__file__).parent.parent
PACKAGES = {
    "reviewagent": CHECKOUT / "reviewagent",
    "reviewagent_examples": CHECKOUT / "examples/reviewagent_examples",
    "reviewagent_lsp": CHECKOUT / "lsp/reviewagent_lsp",
    "reviewagent_rulesets": CHECKOUT / "rulesets/reviewagent_rulesets",
    "reviewagent_tui": CHECKOUT / "tui/reviewagent_tui",
}
NOT_SOURCE = shutil.ignore_patterns(
    *(".git", ".venv", ".tools", ".hypothesis", ".*_cache"),
    *("__pycache__", "*.egg-info", "build", "dist", "node_modules"),
)


def run(*command, **options):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def importable(python):
    """Where it finds each of our packages, and any of our folders that should not be one."""
    script = (
        "import importlib.util, sys\n"
        "for spec in filter(None, map(importlib.util.find_spec, sys.argv[1:])): print(spec.name, spec.origin)"
    )
    lines = run(python, "-I", "-c", script, *PACKAGES, "rulesets", "examples", "tests", "scripts", "relay")
    return {name: Path(origin) for name, origin in (line.split(" ", 1) for line in lines.splitlines())}


def copy_of_source(folder):
    return shutil.copytree(CHECKOUT, folder / "source", ignore=NOT_SOURCE)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that a file missing from either is missed."""
    source = copy_of_source(tmp_path_factory.mktemp("wheel"))
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)
    (built,) = source.glob("dist/*.whl")
    return built


@pytest.fixture
def git_url(tmp_path):
    repo = Repo(copy_of_source(tmp_path))
    repo.git("init", "--quiet")
    return f"git+{repo.commit().root.as_uri()}"


@pytest.fixture
def venv(tmp_path):
    """All our dependencies, without us. The demo's are real files: links would dangle in the sandbox."""
    folder = make_venv(tmp_path / "venv", packages=(*PYTEST, "pyyaml"))
    for entry in site_packages(sys.prefix).iterdir():
        link = site_packages(folder) / entry.name
        if "reviewagent" not in entry.name and entry.name != "__pycache__" and not link.exists():
            link.symlink_to(entry)
    return folder


def test_the_wheel_holds_every_file_of_our_packages_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    expected = {
        f"{name}/{path.relative_to(folder)}"
        for name, folder in PACKAGES.items()
        for path in folder.rglob("*")
        if path.is_file() and path.name != "ruff.toml" and not NOT_SOURCE("", path.relative_to(folder).parts)
    }

    assert shipped == expected
    assert {
        "reviewagent/runners/python/reviewagent_probe/pytest_plugin.py",
        "reviewagent_rulesets/rules/timing.yml",
        "reviewagent_examples/webhooks/.gitignore",
    } <= shipped


@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_the_demo_works_once_installed_and_off_the_path(origin, request, venv, tmp_path):
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check")
    run(venv / "bin/python", "-I", "-m", "pip", "install", *offline, request.getfixturevalue(origin))
    env = {**os.environ, "PATH": os.defpath, "TMPDIR": str(tmp_path)}
    env.pop("PYTHONPATH", None)

    screen = run(venv / "bin/reviewagent", "demo", cwd="/", env=env)

    assert (screen.count(" BLOCKED "), screen.count(" PASSED ")) == (2, 1)
    assert f"&& {venv}/bin/reviewagent approve " in screen.splitlines()[-1]
    assert importable(venv / "bin/python") == {
        name: site_packages(venv) / name / "__init__.py" for name in PACKAGES
    }


def test_the_editable_install_leaks_no_folder_of_the_checkout():
    assert importable(sys.executable).keys() == PACKAGES.keys()


def test_no_package_of_the_core_imports_anything_itself():
    """Checks import in threads. One that enters by a package and one by its module could wait for each other."""
    for package in PACKAGES["reviewagent"].rglob("__init__.py"):
        assert not re.search(r"^(from|import) ", package.read_text(), re.MULTILINE), package
