"""Put the server in the test runner's way. Run as a module, it serves with no tests at all."""

from __future__ import annotations

import sys
import time

from .. import import_path
from ..channel import request
from . import addresses, chance, handed_on, points, reads
from .server import serve
from .tracing import Tracer
from .waiting import Sleep


def attach(runner: str, arguments: list[str]) -> list[str]:
    """The arguments to start the runner with."""
    for name in ("test_files", "hidden"):
        request["behaviour"][name] = set(request["behaviour"][name])
    request["last"] += request["behaviour"]["roots"]
    # Before any of the project is imported, since a module may take it for itself.
    time.sleep = Sleep()  # type: ignore[assignment]
    Tracer(lambda: None)
    reads.pass_through()
    handed_on.pass_through()
    points.install()
    chance.install()
    addresses.shift(hash(__name__))  # which goes by the seed for hashes
    if runner == "pytest":
        from . import for_pytest

        import_path.install()
        return ["-p", for_pytest.__name__, "--assert=plain", *arguments]
    if runner != __name__:
        from . import for_unittest

        for_unittest.install()
    del sys.modules[__name__]  # it may be run next
    return arguments


if __name__ == "__main__":
    serve([])
