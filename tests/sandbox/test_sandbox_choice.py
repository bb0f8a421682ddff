"""Choosing a back end, and refusing one that does not start or does not hold."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sandbox_bench import IMAGE
from support.repo import GOOD

from reviewagent.errors import InputError, UnavailableError
from reviewagent.events import Monitor
from reviewagent.sandbox.backend import Options
from reviewagent.sandbox.choice import open_sandbox
from reviewagent.sandbox.protocol import Job, Mount, Service
from reviewagent.sandbox.seatbelt import profile
from reviewagent.settings.user import load_user_settings


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Call it to put a shell script first on PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def write(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return write


def test_a_repositorys_settings_go_before_the_defaults(user_settings, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert load_user_settings().for_repository(Path("/a")).sandbox_name == "seatbelt"

    user_settings(
        'sandbox = "host"\n[limits]\nprocesses = 5\ndisk_megabytes = 6\n'
        '[repositories."/a"]\nsandbox = "container"\nlimits = { processes = 7 }\n'
    )
    own, other = (load_user_settings().for_repository(Path(path)) for path in ("/a", "/b"))
    assert (own.sandbox_name, own.limits.given, own.relaxed) == (
        "container",
        {"processes": 7, "disk_megabytes": 6},
        (),
    )
    assert (other.sandbox_name, other.relaxed) == ("host", ("no isolation (sandbox host)",))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('sandbox = "none"', "'bubblewrap', 'container', 'seatbelt' or 'host'"),
        (
            'services = { db = "db.example:5432" }',
            "`db` must be a port from 1024 to 65535, or a socket's full path",
        ),
        ("services = { db = 70000 }", "`db` must be a port"),
        ("limits = { processes = 0 }", "`processes` must be from 1"),
        ('variables = { "A B" = "c" }', "`A B` cannot be the name of a variable"),
    ],
)
def test_a_wrong_setting_is_named(user_settings, line, words):
    user_settings(f'[repositories."/a"]\n{line}\n')
    with pytest.raises(InputError, match=words):
        load_user_settings()


def test_another_sandbox_voids_the_evidence(repo, user_settings):
    first = repo.review(GOOD)
    user_settings('sandbox = "host"\n')
    second = repo.review(GOOD)
    assert (second.id, second.evidence.relaxed) == (first.id, ("no isolation (sandbox host)",))
    assert second.evidence.conditions != first.evidence.conditions


@pytest.mark.skipif(sys.platform == "darwin", reason="the real sandbox-exec comes first")
def test_a_seatbelt_that_confines_nothing_is_refused(stand_in, tmp_path):
    stand_in("sandbox-exec", 'shift 2; exec "$@"')
    with pytest.raises(UnavailableError) as refusal:
        open_sandbox("seatbelt", Options(cache=tmp_path))
    message = refusal.value.message
    assert (
        "could read a file outside it and write a file outside it and reach a port of this machine."
        in message
    )
    assert '`sandbox = "container"` and `image = "NAME"`' in message and '`sandbox = "host"`' in message
    assert not (tmp_path / "proofs").exists()


def test_a_proof_lasts_until_the_program_changes(stand_in, tmp_path):
    real, calls, options = shutil.which("bwrap"), tmp_path / "calls", Options(cache=tmp_path)
    stand_in("bwrap", f'echo >>{calls}; exec {real} "$@"')
    open_sandbox("bubblewrap", options)
    sandbox = open_sandbox("bubblewrap", options)
    assert calls.read_text() == "\n"

    stand_in("bwrap", f'shift; exec {real} --unshare-all --share-net "$@"')
    with pytest.raises(UnavailableError, match=r"a trial in it could reach a port of this machine\."):
        open_sandbox("bubblewrap", options)

    stand_in("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    with pytest.raises(UnavailableError, match="apparmor"):
        sandbox.run(Job(["true"], Path("/"), 60), Monitor())


def test_the_seatbelt_profile_grants_the_mounts_and_services():
    mounts = [Mount(Path('/a "copy"'), Path("/repo"), writable=True), Mount(Path("/env"), Path("/env"))]
    job = Job([], Path("/"), 1, mounts, services=[Service("db", 5432), Service("queue", "/sockets/q")])

    rules = profile(job, Path("/scratch")).splitlines()

    own = r'(subpath "/scratch") (subpath "/a \"copy\"")'
    assert rules[1] == "(deny default)"
    assert '(subpath "/env")' in rules[-5]
    assert rules[-4:] == [
        f"(allow file-write* {own})",
        f"(allow network-bind network-inbound network-outbound {own})",
        '(allow network-outbound (remote tcp "localhost:5432"))',
        '(allow network-outbound (literal "/sockets/q"))',
    ]


@pytest.mark.setups
def test_an_image_is_never_pulled_and_its_id_binds_the_evidence(repo, user_settings, podman, stand_in):
    stand_in("podman", f'exec {podman} "$@"')
    stand_in("docker", "echo 'no engine' >&2; exit 1")
    user_settings('sandbox = "container"\nimage = "localhost/moving"\n')
    with pytest.raises(
        UnavailableError, match="never pulls: build it, or run `podman pull localhost/moving`"
    ):
        repo.review(GOOD)

    subprocess.run([podman, "tag", IMAGE, "localhost/moving"], check=True)
    first = repo.review(GOOD)
    subprocess.run([podman, "create", "--name=seed", "--network=none", IMAGE, "sh"], check=True)
    subprocess.run(
        [podman, "commit", "--quiet", "--change=ENV NEWER=1", "seed", "localhost/moving"], check=True
    )
    subprocess.run([podman, "rm", "seed"], check=True)
    second = repo.review(GOOD)

    assert (first.verdict, second.verdict) == ("passed", "passed")
    assert first.evidence.conditions != second.evidence.conditions
