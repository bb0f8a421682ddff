"""Real virtual environments for test projects, made in milliseconds from packages that are already here."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

PYTEST = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")


def site_packages(venv):
    return next(Path(venv).glob("lib/python*/site-packages"))


def make_venv(folder, packages=PYTEST, python=sys.executable):
    """With PROJECT_PYTHON set, the environment is that Python's, with the packages that it has."""
    other = os.environ.get("PROJECT_PYTHON") if packages else None
    options = ["--system-site-packages"] if other else []
    subprocess.run([other or python, "-m", "venv", "--without-pip", *options, folder], check=True)
    site = site_packages(folder)
    for found in map(distribution, () if other else packages):
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            source = Path(found.locate_file(top))
            if source.is_dir():
                shutil.copytree(source, site / top, copy_function=_link, dirs_exist_ok=True)
            else:
                _link(source, site / top)
    if "pytest" in packages:
        script = Path(folder, "bin/pytest")
        script.write_text(f"#!{folder}/bin/python\nimport sys, pytest\nsys.exit(pytest.main())\n")
        script.chmod(0o755)
    return Path(folder)


def _link(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
