"""What the command-line tests share: quick set-up through the service, and commands left running."""

import contextlib
import os
import signal
import subprocess
import textwrap
import time
from pathlib import Path

from support.repo import REVIEWAGENT
from support.scripted_model import call

CART = "src/shop/cart.py"
MEND = call("Edit", file_path=CART, old_string="sum(prices)", new_string="sum(prices, 0)")


def approved(repo, files):
    candidate = repo.review(files)
    with repo.service() as service:
        return service.approve(candidate, via="a test")


def stored(repo, candidate_id):
    with repo.service() as service:
        return service.candidate(candidate_id)


def candidates(repo):
    with repo.service() as service:
        return service.candidates()


def actions(repo, candidate_id):
    with repo.service() as service:
        return [entry.action for entry in service.log(candidate_id)]


def failure(outcome):
    """(exit status, error code) of a command run with --json."""
    return outcome.status, outcome.json["error"]["code"]


def waiting_test(marker):
    """A test file whose test runs a process named by `marker`, and passes once that is ended."""
    return textwrap.dedent(f"""\
        import subprocess


        def test_waits():
            subprocess.run(["sleep", "{marker}"])
        """)


def new_marker():
    """An argument for `sleep` that tells our process from all others."""
    return f"100.{int.from_bytes(os.urandom(6))}"


def sleepers(marker):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if path.read_bytes() == f"sleep\0{marker}\0".encode():
                found.append(int(path.parent.name))
    return found


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


@contextlib.contextmanager
def running(repo, *args, env=None):
    with subprocess.Popen(
        [*REVIEWAGENT, *map(str, args)],
        cwd=repo.root,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def press_ctrl_c(child):
    """As a terminal does it: to the whole group."""
    os.killpg(child.pid, signal.SIGINT)
