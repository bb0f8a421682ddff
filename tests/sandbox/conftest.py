import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from sandbox_bench import IMAGE, Bench

TOOLS = Path(__file__).parents[2] / ".tools/setups"


@pytest.fixture(scope="session")
def podman(tmp_path_factory):
    """A `podman` with storage of its own, which holds IMAGE."""
    if not (TOOLS / "image.tar").exists():
        pytest.fail("Run `make test-setups`.")
    folder = tmp_path_factory.mktemp("podman")
    shutil.copytree(TOOLS / "podman/etc/containers", folder / ".config/containers")
    flags = [f"--{name}={folder / name}" for name in ("root", "runroot", "tmpdir")]
    words = [str(TOOLS / "podman/bin/podman"), *flags, "--cgroup-manager=cgroupfs", "--events-backend=none"]
    program = folder / "bin/podman"
    program.parent.mkdir()
    program.write_text(
        f'#!/bin/sh\nexport HOME={folder} XDG_CONFIG_HOME={folder}/.config PATH="{TOOLS}/podman/bin:$PATH"\n'
        f'exec {shlex.join(words)} "$@"\n'
    )
    program.chmod(0o755)
    path = "--change=ENV PATH=/opt/python/bin:/usr/bin"
    subprocess.run([program, "import", "--quiet", path, TOOLS / "image.tar", IMAGE], check=True)
    yield program
    subprocess.run([program, "rmi", "--all", "--force"], check=True, capture_output=True)


@pytest.fixture(params=["bubblewrap", "host", pytest.param("container", marks=pytest.mark.setups)])
def bench(request, repo, user_settings, monkeypatch):
    if request.param == "container":
        monkeypatch.setenv("PATH", f"{request.getfixturevalue('podman').parent}:{os.environ['PATH']}")
    return Bench(request.param, repo, user_settings)
