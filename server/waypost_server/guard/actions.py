"""What a person can do through RPC or the chat: allow, cancel, move, set the subject, bind."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from waypost_protocol.base import Actor
from waypost_protocol.batches import Batch, Binding
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.session import PromptParams, PromptResult
from waypost_server.guard import batches, chat_text
from waypost_server.guard.batch_store import BatchStore
from waypost_server.guard.safe_text import Redact
from waypost_server.guard.windows import GuardWindow, WindowStore
from waypost_server.text import paragraphs

T = TypeVar("T")
Outcome = tuple[Batch, PromptResult]
Decide = Callable[[Batch, Actor, PromptParams | None], Awaitable[Outcome]]
"""Allows, cancels or moves a batch. The prompt is the `/guard` command, if one was typed."""


@dataclass
class GuardActions:
    """Changes batches and windows. Every other method must be called within `run_locked`."""

    windows: WindowStore
    batch_store: BatchStore
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def run_locked(self, change: Callable[[], Awaitable[T]]) -> T:
        """Runs a change to its end, even if the caller leaves."""

        async def locked() -> T:
            # One lock serves all sessions, as a move changes two.
            async with self._lock:
                return await change()

        return await asyncio.shield(locked())

    async def find_by_token(self, session_id: str | None, token: str) -> Batch:
        if session_id:
            await self.windows.get(session_id)
            pending = self.batch_store.pending.get(session_id)
        else:
            held = self.batch_store.pending.values()
            pending = next((batch for batch in held if batches.has_token(batch, token)), None)
        return batches.require_token(pending, token)

    async def allow(
        self, batch: Batch, by: Actor, prompt: PromptParams | None, held_text: str = ""
    ) -> Outcome:
        """Admits a batch. It goes to the agent with the prompt if there is one, or else later."""
        window = await self.windows.ensure(batch.session_id)
        admitted = batches.with_decision(batch, "admitted")
        if prompt:
            answer = await self.deliver(prompt, by, admitted, held_text=held_text)
        else:
            answer = PromptResult(decision="handled")
            await self.batch_store.write([admitted], by)
        self._add_to_topic(window, batch)
        return admitted, answer

    async def cancel(self, batch: Batch, by: Actor, prompt: PromptParams | None) -> Outcome:
        cancelled = batches.with_decision(batch, "cancelled")
        answer = PromptResult(decision="handled", message=chat_text.cancel_notice(batch))
        await self.batch_store.write([cancelled], by, (prompt, answer) if prompt else None)
        return cancelled, answer

    async def move(
        self, batch: Batch, by: Actor, prompt: PromptParams | None, to: str | None
    ) -> Outcome:
        if not (name := to or batch.belongs_to):
            raise Refusal(
                "notFound",
                "No other window is known to fit. Name one after the token, by its folder or its "
                "session's id: `/guard status` lists them.",
            )
        target = self.windows.find_by_name(name, await self.windows.ensure(batch.session_id))
        if prompt and target.binding:
            raise Refusal(
                "forbidden", "That window is bound to a ticket. Use `waypost guard move`."
            )
        moved = batches.with_decision(batch, "moved", target.session_id)
        answer = PromptResult(decision="handled", message=chat_text.move_notice(target))
        both = [moved, batches.moved_copy(batch, target.session_id)]
        await self.batch_store.write(both, by, (prompt, answer) if prompt else None)
        self._add_to_topic(target, batch)
        return moved, answer

    async def deliver(
        self,
        params: PromptParams,
        by: Actor = "waypost",
        just_admitted: Batch | None = None,
        hint: str | None = None,
        held_text: str = "",
    ) -> PromptResult:
        """Admits a prompt, and with it every batch that was allowed and is not yet delivered.

        `held_text` is the held message that the prompt's command is joined to, if any.
        """
        due = [*self.batch_store.undelivered(params.session_id), *filter(None, [just_admitted])]
        # What a model admits as it is typed, or a person types again, goes as the prompt itself.
        redact = self.windows.redactor(params.session_id).keys
        rest = (batches.without_text(b, held_text or redact(params.text)) for b in due)
        earlier = [b for b in rest if b.messages and b.label != "inScope"]
        notice = "\n".join(filter(None, [chat_text.delivery_notice(earlier), hint]))
        context = paragraphs(
            chat_text.JOINED_COMMAND if held_text else None, chat_text.agent_context(earlier)
        )
        answer = PromptResult(decision="admit", context=context, message=notice or None)
        if due:
            delivered = [b.model_copy(update={"delivered_with": params.message_id}) for b in due]
            await self.batch_store.write(delivered, by, (params, answer))
        return answer

    async def set_subject(self, window: GuardWindow, goal: str, redact: Redact) -> None:
        if window.binding:
            raise Refusal(
                "invalidState",
                f"This session is bound to ticket {window.binding.ticket}, which fixes its "
                "subject. Open another session for other work.",
            )
        self._require_nothing_held(window)
        window.set_subject(goal, redact)
        await self.windows.save(window)

    async def bind(self, window: GuardWindow, binding: Binding, redact: Redact) -> None:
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
        window.set_subject(binding.mandate, redact)
        await self.windows.save(window)

    def _add_to_topic(self, window: GuardWindow, batch: Batch) -> None:
        text = "\n\n".join(message.text for message in batch.messages)
        window.add_message(text, self.windows.redactor(batch.session_id))
        self.windows.save(window)

    def _require_nothing_held(self, window: GuardWindow) -> None:
        if window.session_id in self.batch_store.pending:
            raise Refusal(
                "invalidState",
                "A message is held in this window. Decide about it first: `/guard review`.",
            )
