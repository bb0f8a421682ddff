"""Get a person's yes. Nothing that needs one runs by any other path."""

from __future__ import annotations

import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from reviewagent.candidate import Candidate
from reviewagent.errors import RefusedError
from reviewagent_lsp.editor import CannotAskError, Editor
from reviewagent_lsp.projects import Project
from reviewagent_lsp.reviews import Reviews

CONFIRM_SECONDS = 60.0


@dataclass(frozen=True)
class Offer:
    """A second step, for an editor that cannot show a question. Its token travels only in a code action."""

    title: str
    seal: str
    act: Callable[[], Awaitable[None]]
    token: str = field(default_factory=lambda: secrets.token_hex(16))
    made: float = field(default_factory=time.monotonic)

    @property
    def has_lapsed(self) -> bool:
        return time.monotonic() - self.made > CONFIRM_SECONDS


class Consent:
    def __init__(self, editor: Editor, reviews: Reviews) -> None:
        self._editor, self._reviews = editor, reviews
        self._offers: dict[str, Offer] = {}

    async def ask(
        self, project: Project, shown: Candidate, question: str, yes: str, act: Callable[[], Awaitable[None]]
    ) -> None:
        self._offers.pop(shown.id, None)
        try:
            answer = await self._editor.choose(question, [yes])
        except CannotAskError:
            offer = self._offers[shown.id] = Offer(f"Confirm: {yes.lower()} {shown.id}", shown.seal, act)
            if not self._reviews.documents_of(shown.id):
                await self._reviews.show(project, shown, asked=True)
            self._editor.tell(
                f'On the diff, pick the action "{offer.title}" within {CONFIRM_SECONDS:.0f} s. {question}'
            )
            return
        if answer == yes:
            await act()

    def offer_for(self, candidate: Candidate) -> Offer | None:
        offer = self._offers.get(candidate.id)
        return offer if offer and offer.seal == candidate.seal and not offer.has_lapsed else None

    async def confirm(self, token: str) -> None:
        key = next((key for key, offer in self._offers.items() if offer.token == token), "")
        offer = self._offers.pop(key, None)
        if not offer or offer.has_lapsed:
            raise RefusedError(
                "lapsed", "That confirmation is used or has lapsed, so nothing was done. Start again."
            )
        await offer.act()
