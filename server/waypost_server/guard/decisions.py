"""What a person can decide, whether by a method or in the chat."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from waypost_protocol.base import Actor
from waypost_protocol.batches import Batch, Binding
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.session import PromptParams, PromptResult
from waypost_server.guard import batches, wording
from waypost_server.guard.excerpts import Redact
from waypost_server.guard.ledger import Ledger
from waypost_server.guard.windows import Window, Windows

T = TypeVar("T")


@dataclass
class Decisions:
    """Every other method here must be called within `in_turn`."""

    windows: Windows
    ledger: Ledger
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def in_turn(self, change: Callable[[], Awaitable[T]]) -> T:
        """One lock for all sessions, as a move changes two. A caller that leaves stops nothing."""

        async def locked() -> T:
            async with self._lock:
                return await change()

        return await asyncio.shield(locked())

    async def claim(self, session_id: str | None, token: str) -> tuple[Window, Batch]:
        if session_id:
            await self.windows.get(session_id)
            pending = self.ledger.pending.get(session_id)
        else:
            held = self.ledger.pending.values()
            pending = next((batch for batch in held if batches.has_token(batch, token)), None)
        batch = batches.require_token(pending, token)
        return await self.windows.ensure(batch.session_id), batch

    async def allow(
        self, window: Window, batch: Batch, by: Actor, typed: PromptParams | None = None
    ) -> tuple[Batch, PromptResult]:
        """An allow that was `typed` in the chat takes the text to the agent itself."""
        admitted, answer = batches.decided(batch, "admitted"), PromptResult(decision="handled")
        if typed:
            answer = await self.deliver(typed, by, also=admitted)
        else:
            await self.ledger.write([admitted], by)
        self.widen(window, batch)
        return admitted, answer

    async def cancel(
        self, batch: Batch, by: Actor, typed: PromptParams | None = None
    ) -> tuple[Batch, PromptResult]:
        cancelled = batches.decided(batch, "cancelled")
        answer = PromptResult(decision="handled", message=wording.cancellation(batch))
        await self.ledger.write([cancelled], by, (typed, answer) if typed else None)
        return cancelled, answer

    async def move(
        self,
        window: Window,
        batch: Batch,
        to: str | None,
        by: Actor,
        typed: PromptParams | None = None,
    ) -> tuple[Batch, PromptResult]:
        if not (name := to or batch.belongs_to):
            raise Refusal(
                "notFound",
                "No other window is known to fit. Name one after the token, by its folder or its "
                "session's id: `/guard status` lists them.",
            )
        home = self.windows.called(name, window)
        if typed and home.binding:
            raise Refusal(
                "forbidden", "That window is bound to a ticket. Use `waypost guard move`."
            )
        moved = batches.decided(batch, "moved", home.session_id)
        answer = PromptResult(decision="handled", message=wording.removal(home))
        both = [moved, batches.arrived(batch, home.session_id)]
        await self.ledger.write(both, by, (typed, answer) if typed else None)
        self.widen(home, batch)
        return moved, answer

    async def deliver(
        self,
        params: PromptParams,
        by: Actor = "waypost",
        also: Batch | None = None,
        hint: str | None = None,
    ) -> PromptResult:
        """Admit a prompt, and with it all that was allowed and has not yet gone."""
        due = [*self.ledger.undelivered(params.session_id), *filter(None, [also])]
        # What a model admits as it is typed, or a person types again, goes as the prompt itself.
        earlier = [b for b in due if b.label != "inScope" and not batches.is_just(b, params.text)]
        said = "\n".join(filter(None, [wording.delivery(earlier), hint]))
        answer = PromptResult(
            decision="admit", context=wording.context(earlier) or None, message=said or None
        )
        if due:
            gone = [batches.delivered(batch, params.message_id) for batch in due]
            await self.ledger.write(gone, by, (params, answer))
        return answer

    async def aim(self, window: Window, goal: str, redact: Redact) -> None:
        if window.binding:
            raise Refusal(
                "invalidState",
                f"This session is bound to ticket {window.binding.ticket}, which fixes its "
                "subject. Open another session for other work.",
            )
        self._require_nothing_held(window)
        window.aim(goal, redact)
        await self.windows.save(window)

    async def bind(self, window: Window, binding: Binding, redact: Redact) -> None:
        if window.binding == binding:
            return
        if window.binding:
            raise Refusal(
                "invalidState",
                f"This session is bound to ticket {window.binding.ticket}, for good. "
                "Open another session to bind it differently.",
            )
        self._require_nothing_held(window)
        window.binding = binding
        window.aim(binding.mandate, redact)
        await self.windows.save(window)

    def widen(self, window: Window, batch: Batch) -> None:
        text = "\n\n".join(message.text for message in batch.messages)
        window.admit(text, self.windows.redactor(batch.session_id))
        self.windows.save(window)

    def _require_nothing_held(self, window: Window) -> None:
        if window.session_id in self.ledger.pending:
            raise Refusal(
                "invalidState",
                "A message is held in this window. Decide about it first: `/guard review`.",
            )
