"""Open the sandbox that the user chose. Only that back end is imported."""

from __future__ import annotations

from reviewagent.sandbox.backend import Options
from reviewagent.sandbox.protocol import Sandbox


def open_sandbox(name: str, options: Options, image: str | None = None, python: str | None = None) -> Sandbox:
    """Raises UnavailableError, with the remedy, unless it starts and holds. Nothing stands in for it."""
    if name == "container":
        from reviewagent.sandbox.container import Container

        return Container(image, python, options)
    if name == "seatbelt":
        from reviewagent.sandbox.seatbelt import Seatbelt

        return Seatbelt(options)
    if name == "host":
        from reviewagent.sandbox.host import Host

        return Host(options)
    from reviewagent.sandbox.bubblewrap import Bubblewrap

    return Bubblewrap(options)
