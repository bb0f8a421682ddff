"""Hand keys to the screen one at a time, so that keys typed ahead act as they would if typed slowly."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

from reviewagent_tui.rows import RowView

Typed = events.Key | events.Paste
_MOVES = {"j", "k", "down", "up", "pagedown", "pageup", "ctrl+d", "ctrl+u"}
_RETRY_SECONDS = 0.005


class Keyboard:
    """Textual picks the widget for each key of a burst before the first has opened its dialog."""

    def __init__(self, app: App[Any], is_busy: Callable[[], bool]) -> None:
        self._app, self._is_busy = app, is_busy
        self._waiting: deque[Typed] = deque()
        self._released: list[Typed] = []
        self._turns: asyncio.Task[None] | None = None

    def admit(self, event: Typed) -> bool:
        """False if it has to wait. It is then posted to the app again, in its turn."""
        if any(event is one for one in self._released) or _key(event) in ("ctrl+c", "ctrl+q"):
            return True
        if not self._turns or self._turns.done():
            self._turns = asyncio.create_task(self._take_turns())
            return True
        if _key(event) == "escape" and self._app.screen.is_modal and self._is_busy():
            self.forget()
            return True
        self._waiting.append(event)
        return False

    def forget(self) -> None:
        """The question that these keys were meant for will not come, and as commands they could do harm."""
        self._waiting.clear()

    async def _take_turns(self) -> None:
        app = self._app
        while app.is_running:
            await self._settle()
            if not self._waiting:
                return
            self._released = [self._waiting.popleft()]
            while self._waiting and self._is_plain(self._released[0]) and self._is_plain(self._waiting[0]):
                self._released.append(self._waiting.popleft())
            for event in self._released:
                app.post_message(event)

    def _is_plain(self, event: Typed) -> bool:
        """Such keys open nothing, so a run of them goes together and costs one frame."""
        if isinstance(self._app.focused, RowView):
            return _key(event) in _MOVES
        return isinstance(event, events.Key) and event.is_printable and self._app.focused is not None

    async def _settle(self) -> None:
        app = self._app
        await _drained(app)
        # The key bubbles up to the app, and then so does the message that its action posts.
        await self._bubble()
        await self._bubble()
        while app.is_running and self._is_busy():
            await asyncio.sleep(_RETRY_SECONDS)
        await self._bubble()

    async def _bubble(self) -> None:
        app = self._app
        for node in (app.focused or app.screen).ancestors_with_self if app.screen_stack else ():
            await _drained(node)


def _key(event: Typed) -> str | None:
    return event.key if isinstance(event, events.Key) else None


async def _drained(node: MessagePump) -> None:
    """Wait until it has handled the messages that it has now, or is gone."""
    reached = asyncio.get_running_loop().create_future()
    if node.call_later(reached.set_result, None):
        while node.is_running and not reached.done():
            await asyncio.wait([reached], timeout=_RETRY_SECONDS)
