"""Test services: whether they are up, and whose turn it is."""

from __future__ import annotations

import contextlib
import hashlib
import os
import socket
from collections.abc import Iterator
from pathlib import Path

from reviewagent.errors import UnavailableError
from reviewagent.events import Monitor
from reviewagent.locks import locked
from reviewagent.sandbox.protocol import Job, Service

_CONNECT_SECONDS = 10


def connect(service: Service) -> socket.socket:
    if isinstance(service.address, int):
        try:
            return socket.create_connection(("127.0.0.1", service.address), _CONNECT_SECONDS)
        except ConnectionRefusedError:
            with contextlib.suppress(OSError):
                return socket.create_connection(("::1", service.address), _CONNECT_SECONDS)
            raise
    with socket.socket(socket.AF_UNIX) as line:
        line.settimeout(_CONNECT_SECONDS)
        line.connect(service.address)
        return line.dup()


def down(service: Service, error: OSError) -> UnavailableError:
    place = f"port {service.address}" if isinstance(service.address, int) else service.address
    message = (
        f"The service `{service.name}` is down: {place} does not answer ({error.strerror or error}), so the "
        "tests prove nothing. Start it, or correct `services` in your config.toml, then run `reviewagent verify`."
    )
    return UnavailableError("service-down", message)


def _require(job: Job) -> None:
    for service in job.services if job.needs_services else ():
        try:
            connect(service).close()
        except OSError as error:
            raise down(service, error) from None


@contextlib.contextmanager
def turn(job: Job, cache: Path | None, monitor: Monitor) -> Iterator[None]:
    """Have the job's services to ourselves. They must be up before the job, and still up after it."""
    addresses = {
        s.address if isinstance(s.address, int) else os.path.realpath(s.address) for s in job.services
    }
    # Always in one order, so that two runs never each hold what the other waits for.
    names = sorted(hashlib.sha256(repr(address).encode()).hexdigest()[:16] for address in addresses)
    with contextlib.ExitStack() as held:
        if cache:
            for name in names:
                held.enter_context(locked(cache / "services" / f"{name}.lock", monitor))
        _require(job)
        yield
        _require(job)
