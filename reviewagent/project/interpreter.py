"""Find a project's Python, and what it needs in order to start, without running it.

Starting it would run the .pth files of its environment, and those can import the candidate's code.
"""

from __future__ import annotations

import base64
import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from reviewagent.errors import InputError
from reviewagent.frozen import frozen

_USUAL_FOLDERS = (".venv", "venv", "env", ".conda", ".pixi/envs/default")
# Not the whole prefix: beside these lie pip.conf, .condarc and other environments.
_PREFIX_PARTS = ("bin", "sbin", "lib", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg", "Python")


@frozen
class Interpreter:
    executable: Path
    version: tuple[int, int]
    site_packages: tuple[Path, ...]
    # The folders and files that must be visible for it to run.
    parts: tuple[Path, ...]

    def has(self, module: str) -> bool:
        return any(
            (site / module).is_dir() or (site / f"{module}.py").is_file() for site in self.site_packages
        )


def describe(executable: Path) -> Interpreter | None:
    """None unless this is a real Python installation or a virtual environment over one."""
    if not executable.is_file():
        return None
    prefix = executable.parent.parent
    config = _venv_config(prefix)
    hops = list(_hops(executable))
    prefixes = [hop.parent.parent for hop in hops]
    if "home" in config:
        prefixes.append(Path(config["home"]).parent)
    wanted = re.search(r"3\.\d+", config.get("version") or config.get("version_info") or hops[-1].name)
    pattern = f"lib*/python{wanted[0] if wanted else '3.*'}*/os.py"
    landmark = next((found for p in reversed(prefixes) for found in sorted(p.glob(pattern))), None)
    if not landmark:
        return None
    library = landmark.parent
    minor = int(re.findall(r"\d+", library.name)[1])
    sites = [prefix / name / library.name / "site-packages" for name in ("lib", "lib64")] if config else []
    if not config or config.get("include-system-site-packages") == "true":
        sites += [Path.home() / ".local/lib" / library.name / "site-packages", library / "site-packages"]
        if library.parent.parent == Path("/usr"):
            sites += [
                Path("/usr/local/lib", library.name, "dist-packages"),
                Path("/usr/lib/python3/dist-packages"),
            ]
    distinct = {site.resolve(): site for site in reversed(sites) if site.is_dir()}
    sites = list(reversed(distinct.values()))
    parts = [part for p in (*prefixes, *(p.resolve() for p in prefixes)) for part in _parts(p, library.name)]
    parts += [site for site in sites if not any(site.is_relative_to(part) for part in parts)]
    outside_system = (part for part in parts if not part.is_relative_to("/usr"))
    return Interpreter(executable, (3, minor), tuple(sites), tuple(dict.fromkeys(outside_system)))


def _venv_config(prefix: Path) -> dict[str, str]:
    try:
        lines = (prefix / "pyvenv.cfg").read_text(errors="replace").splitlines()
    except OSError:
        return {}
    return {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}


def _hops(path: Path) -> Iterator[Path]:
    yield path
    while path.is_symlink():
        target = path.readlink()
        folder = path.parent.resolve() if ".." in target.parts else path.parent
        path = Path(os.path.normpath(folder / target))
        yield path


def _parts(prefix: Path, library: str) -> list[Path]:
    if prefix == Path("/"):
        return []
    home = Path.home()
    if home.is_relative_to(prefix) or prefix == home / ".local":
        return [
            path
            for path in (prefix / "bin", prefix / "lib" / library, *prefix.glob("lib/libpython*"))
            if path.exists()
        ]
    if not (prefix / "pyvenv.cfg").is_file() and not any(prefix.glob(f"lib*/{library}/os.py")):
        return [prefix / "bin"] if (prefix / "bin").is_dir() else []
    return [prefix / name for name in _PREFIX_PARTS if (prefix / name).exists()]


def find_interpreter(configured: str | None, folders: list[Path], project_name: str | None) -> Interpreter:
    """`folders` are the project's own folder, then the repository's roots."""
    if configured:
        path = Path(os.path.normpath(folders[0] / Path(configured).expanduser()))
        if path.is_dir():
            path = path / "bin/python"
        elif "/" not in configured:
            path = _on_path(configured) or path
        if found := describe(path):
            return found
        message = f"The `python` setting names {path}, which is not a working Python. Correct it."
        raise InputError("bad-setting", message)
    for prefix in _environments(folders, project_name):
        if found := describe(prefix / "bin/python"):
            return found
    own = describe(Path(sys.executable))
    system = _on_path("python3")
    found = describe(system) if system else None
    chosen = found if found and (found.has("pytest") or not own) else own
    if not chosen:
        raise InputError("no-python", "No Python was found for the tests. Make a `.venv`, or set `python`.")
    return chosen


def _environments(folders: list[Path], project_name: str | None) -> Iterator[Path]:
    for folder in folders:
        yield from (folder / name for name in _USUAL_FOLDERS)
    active = _active_environment()
    # Our own environment is active under `uv run`, and may say nothing about the project.
    if active and Path(active).resolve() != Path(sys.prefix).resolve():
        yield Path(active)
    for folder in folders if project_name else ():
        yield from _poetry_environments(folder, project_name or "")
    if conda := os.environ.get("CONDA_PREFIX"):
        yield Path(conda)
    if active:
        yield Path(active)


def _is_the_frameworks(prefix: Path) -> bool:
    return any(prefix.glob(".install_state_v*"))


def _users_path() -> list[str]:
    """The pre-commit framework puts the hook's own environment ahead of what the user had."""
    return [folder for folder in os.get_exec_path() if not _is_the_frameworks(Path(folder).parent)]


def _active_environment() -> str | None:
    active = os.environ.get("VIRTUAL_ENV")
    if not active or not _is_the_frameworks(Path(active)):
        return active
    python = shutil.which("python3", path=os.pathsep.join(_users_path()))
    return str(prefix) if python and _venv_config(prefix := Path(python).parent.parent) else None


def _poetry_environments(folder: Path, name: str) -> list[Path]:
    """Poetry names an environment after the project and a hash of its folder."""
    from platformdirs import user_cache_path

    cache = Path(os.environ.get("POETRY_CACHE_DIR") or user_cache_path("pypoetry"))
    home = Path(os.environ.get("POETRY_VIRTUALENVS_PATH") or cache / "virtualenvs")
    mark = base64.urlsafe_b64encode(hashlib.sha256(bytes(folder)).digest()).decode()[:8]
    stem = re.sub(r"[-_.]+", "-", name).lower()[:42]
    return sorted(home.glob(f"{stem}-{mark}-py*"), key=lambda path: path.stat().st_mtime, reverse=True)


def _on_path(name: str) -> Path | None:
    found = shutil.which(name, path=os.pathsep.join(_users_path()))
    if not found or "shims" not in Path(found).parts:
        return Path(found).absolute() if found else None
    # A version manager's shim is a script. With -S the real one reads no .pth file.
    asked = [found, "-I", "-S", "-c", "import sys; print(sys.executable)"]
    answer = subprocess.run(asked, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)
    return Path(answer.stdout.strip()) if answer.returncode == 0 else None
