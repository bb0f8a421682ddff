"""Start work in the background, where a failure is a message and never a crash."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from textual.widget import Widget
from textual.worker import Worker

from reviewagent.errors import CancelledError, RefusedError
from reviewagent_tui.jobs import explain


def start(widget: Widget, work: Callable[[], Awaitable[object]], *, group: str = "") -> Worker[None]:
    """New work in a `group` replaces the old."""

    async def guarded() -> None:
        try:
            await work()
        except CancelledError as error:
            widget.notify("Cancelled." + " The work so far is kept." * bool(error.candidate_id))
        except RefusedError as error:
            widget.notify(error.message, severity="warning", timeout=8)
        except Exception as error:
            widget.notify(explain(error), severity="error", timeout=12)

    return widget.run_worker(guarded, group=group or "default", exclusive=bool(group))
