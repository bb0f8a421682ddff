"""What the back ends share: turns at services, limits, and the proof before first use."""

from __future__ import annotations

import contextlib
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from reviewagent.errors import UnavailableError
from reviewagent.events import Monitor
from reviewagent.frozen import frozen
from reviewagent.process import Completed, run_process
from reviewagent.sandbox import proof, services
from reviewagent.sandbox.protocol import Job, Limits, Mount, Service
from reviewagent.sandbox.watchdog import Watchdog

BASE_ENV = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
_KILLED = 137


@frozen
class Options:
    limits: Limits = Limits()
    services: Sequence[Service] = ()
    # Holds proofs and the services' locks. Without it, the proof is made anew.
    cache: Path | None = None


@frozen
class Launch:
    """The process on the host that carries out a job."""

    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: Path | None = None
    # It must be asked to stop, so that it can end what the job started.
    cleans_up: bool = False
    # A folder that the job may write to, besides its mounts.
    scratch: Path | None = None
    # Finds the job's first process, where that is not a descendant of this one.
    first_process: Callable[[], int | None] | None = None


class Backend(ABC):
    name: str
    can_mount = isolates = True
    relaxed: tuple[str, ...] = ()

    def __init__(self, options: Options | None) -> None:
        self._options = options or Options()
        self.identity, self.services = self.name, self._options.services

    @abstractmethod
    def _launch(self, job: Job) -> contextlib.AbstractContextManager[Launch]: ...

    def _remedy(self, reason: str) -> str:
        return ""

    def _failed_itself(self, done: Completed) -> bool:
        """Whether the failure may be the sandbox's own, and not the job's."""
        return False

    def _trial_python(self) -> tuple[str, list[Mount]]:
        prefix = Path(sys.base_prefix).resolve()
        return os.path.realpath(sys.executable), [] if prefix == Path("/") else [Mount(prefix, prefix)]

    def _prove_once(self, program: str, *facts: str) -> None:
        with proof.remembered(self._options.cache, program, facts) as is_known:
            if not is_known:
                self._prove()

    def _prove(self) -> None:
        try:
            leaks = proof.leaks(lambda job: self._run(job, Monitor(), Limits()), *self._trial_python())
        except OSError as error:
            reason = str(error)
            raise self._refusal(f"{self.name} cannot start ({reason}). {self._remedy(reason)}") from error
        if leaks:
            raise self._refusal(f"{self.name} is refused, because a trial in it could {' and '.join(leaks)}.")

    def _refusal(self, why: str) -> UnavailableError:
        others = {
            "bubblewrap": '`sandbox = "bubblewrap"`' if sys.platform == "linux" else "",
            "seatbelt": '`sandbox = "seatbelt"`' if sys.platform == "darwin" else "",
            "container": '`sandbox = "container"` and `image = "NAME"` (podman or docker, with an image that can run your tests)',
            "host": '`sandbox = "host"` (no isolation: the patch runs with your rights)',
        }
        choices = "".join(f"\n  {text}" for name, text in others.items() if text and name != self.name)
        where = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "reviewagent/config.toml")
        message = f"No sandbox: {why.strip()}\nOr put one of these at the top of {where}:{choices}"
        return UnavailableError("no-sandbox", message)

    def run(self, job: Job, monitor: Monitor) -> Completed:
        with contextlib.ExitStack() as stack:
            if job.services:
                stack.enter_context(services.turn(job, self._options.cache, monitor))
                if self.can_mount and any(isinstance(service.address, int) for service in job.services):
                    from reviewagent.sandbox.bridge import bridged

                    job = stack.enter_context(bridged(job))
            if job.on_start:
                job.on_start()
            done = self._run(job, monitor, self._options.limits)
            if self._failed_itself(done):
                self._prove()  # what held when the proof was made may hold no longer
        return done

    def _run(self, job: Job, monitor: Monitor, limits: Limits) -> Completed:
        with self._launch(job) as launch:
            folders = [*(m.source for m in job.mounts if m.writable), *filter(None, [launch.scratch])]
            watchdog = Watchdog(limits, folders, launch.first_process)
            done = run_process(
                launch.argv,
                env=launch.env,
                cwd=launch.cwd,
                timeout=job.timeout,
                monitor=monitor,
                stdin=job.stdin,
                output_limit=job.output_limit,
                on_stdin=job.on_stdin,
                on_stdout=job.on_stdout,
                is_stalled=job.is_stalled,
                watchdog=watchdog.check,
                cleans_up=launch.cleans_up,
            )
        if not (exceeded := done.exceeded or watchdog.check_afterwards()):
            return done
        note = f"\nreviewagent: error: {exceeded}\n".encode()
        return replace(done, status=_KILLED, stderr=done.stderr + note, exceeded=exceeded)


def supervised(argv: Sequence[str], folder: Path, stop: Sequence[str] = ()) -> list[str]:
    """`argv` under the supervisor, which ends it (with `stop`, if given) and removes `folder` even if we are killed."""
    supervisor = [sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py"))]
    return [*supervisor, str(os.getpid()), str(folder), str(len(stop)), *stop, *argv]
