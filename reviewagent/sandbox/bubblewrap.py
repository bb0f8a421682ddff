"""The Linux sandbox: new namespaces that hold the system's programs and the job's mounts."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from reviewagent.errors import UnavailableError
from reviewagent.events import Monitor
from reviewagent.process import Completed, run_process
from reviewagent.sandbox.protocol import Job

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
_ETC = (
    *("ld.so.cache", "passwd", "group", "hosts", "nsswitch.conf", "localtime", "timezone", "alternatives"),
    *("ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust", "mime.types", "os-release"),
    *("protocols", "services", "fonts"),
)
_HOME = "/home/sandbox"
_SCRATCH = ("/tmp", "/var/tmp", "/dev/shm", _HOME)
_SCRATCH_BYTES = str(2**30)
_INSTALL = "Run `sudo apt install bubblewrap`, `sudo dnf install bubblewrap` or your system's equivalent."
_APPARMOR = (
    "Ubuntu 24.04 and later forbid its user namespace. As root, put\n"
    "  abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }\n"
    "in /etc/apparmor.d/bwrap and run `systemctl reload apparmor`."
)
_NAMESPACES = (
    "It needs unprivileged user namespaces: run `sudo sysctl user.max_user_namespaces=15000`, or start a "
    "container with `--security-opt seccomp=unconfined --security-opt systempaths=unconfined`."
)


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self) -> None:
        """Raises UnavailableError, with the remedy, unless a sandbox really starts."""
        program = shutil.which("bwrap")
        if not program:
            raise UnavailableError("no-sandbox", f"No sandbox: `bwrap` is not on PATH. {_INSTALL}")
        self._start = [program, "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
        self._start += ["--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"]
        for path in _SYSTEM:
            if os.path.islink(path):
                self._start += ["--symlink", os.readlink(path), path]
            elif os.path.isdir(path):
                self._start += ["--ro-bind", path, path]
        for path in (f"/etc/{name}" for name in _ETC):
            if os.path.exists(path):
                self._start += ["--ro-bind", path, path]
        for path in _SCRATCH:
            self._start += ["--size", _SCRATCH_BYTES, "--tmpfs", path]
        self._prove_it_starts()

    def _prove_it_starts(self) -> None:
        try:
            trial = self.run(Job(["/bin/sh", "-c", "echo ready"], Path("/"), timeout=30), Monitor())
            reason = trial.stderr.decode(errors="replace").strip() or "it printed no reason"
            if trial.stdout == b"ready\n":
                return
        except (OSError, UnavailableError) as error:
            reason = str(error)
        if "Unknown option" in reason:
            remedy = "Upgrade it to 0.8 or later."
        else:
            remedy = _APPARMOR if "uid map" in reason or "RTM_NEWADDR" in reason else _NAMESPACES
        raise UnavailableError("no-sandbox", f"No sandbox: bubblewrap cannot start ({reason}). {remedy}")

    def run(self, job: Job, monitor: Monitor) -> Completed:
        argv = list(self._start)
        for mount in job.mounts:
            argv += ["--bind" if mount.writable else "--ro-bind", str(mount.source), str(mount.target)]
        if job.alias and not any(mount.target.is_relative_to(job.alias[0]) for mount in job.mounts):
            argv += ["--symlink", str(job.alias[1]), str(job.alias[0])]
        argv += ["--remount-ro", "/", "--remount-ro", "/dev", "--chdir", str(job.cwd)]
        # The environment goes to bwrap itself: --clearenv would leave ours readable in /proc/1/environ.
        env = {"HOME": _HOME, "PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8", **job.env}
        return run_process(
            [*argv, "--", *job.argv],
            env=env,
            timeout=job.timeout,
            monitor=monitor,
            stdin=job.stdin,
            output_limit=job.output_limit,
            on_stdout=job.on_stdout,
            is_stalled=job.is_stalled,
        )
