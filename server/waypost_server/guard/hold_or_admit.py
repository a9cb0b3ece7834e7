"""Takes one human message through the guard: it is admitted, or stored and held."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from waypost_protocol.batches import Batch, HeldMessage
from waypost_protocol.methods.session import BatchTicket, PromptParams, PromptResult
from waypost_server.config.keys import UserKeys
from waypost_server.guard import batches, chat_text, default_classifier, input_box, model_classifier
from waypost_server.guard.actions import GuardActions
from waypost_server.guard.classification import IN_SCOPE, UNCHECKED, Classification
from waypost_server.guard.windows import GuardWindow
from waypost_server.redaction import Redactor


@dataclass
class IncomingMessage:
    """One message on its way through the guard."""

    actions: GuardActions
    window: GuardWindow
    keys: UserKeys
    env: Mapping[str, str]
    _stored: Batch | None = None
    """The batch that keeps the message while a model classifies it."""

    async def classify(self, text: str) -> Classification:
        result, needs_model = self._classify_locally(text, 0)
        return await self._ask_model(text, result) if needs_model else result

    async def hold_or_admit(self, params: PromptParams) -> PromptResult:
        """Answers the prompt. The model is asked outside the lock, so that nobody waits for it."""
        try:
            default = await self.actions.run_locked(lambda: self._begin(params))
            if isinstance(default, PromptResult):
                return default
            result = await self._ask_model(params.text, default)
        except BaseException:
            await self.actions.run_locked(lambda: self._abandon(params))
            raise
        return await self.actions.run_locked(lambda: self._finish(params, result))

    def _classify_locally(self, text: str, attachments: int) -> tuple[Classification, bool]:
        """Returns the classification that needs no model, and whether to ask one all the same."""
        window, keys = self.window, self.keys
        has_subject = window.topic.identity or window.binding
        # A child's prompts are written by its parent agent, who has only one place to send them.
        if keys.guard == "off" or window.parent_id or not has_subject:
            return IN_SCOPE, False
        others = self.actions.windows.comparable_windows(window)
        default = default_classifier.classify(text, window, others)
        # Any other result quotes the message's words, and is stored.
        if default is not IN_SCOPE and (redacted := Redactor(self.env).keys(text)) != text:
            default = default_classifier.classify(redacted, window, others)
        if not keys.guard_model:
            return default, False
        if unreadable := model_classifier.classify_unreadable(text, attachments):
            return unreadable, False
        wanted = keys.guard_model_for == "all" or default.doubtful or not default.admits
        return default, wanted and bool(text.strip())

    async def _ask_model(self, text: str, default: Classification) -> Classification:
        return await model_classifier.classify(text, self.window, default, self.keys, self.env)

    async def _begin(self, params: PromptParams) -> PromptResult | Classification:
        """Returns the answer, or else a default classification for the model to overrule."""
        batch_store, holds = self.actions.batch_store, self.keys.guard == "hold"
        if answer := await batch_store.stored_answer(params):
            return answer
        if holds and (pending := batch_store.pending.get(params.session_id)):
            if not params.text.strip() and not params.attachments:
                return _hold_result(pending)
            message = _held_message(params, self.env)
            if self._may_release(pending) and input_box.is_sent_again(
                pending, params, message.text
            ):
                return (await self.actions.allow(pending, "human", params))[1]
            batch_store.checking.discard(pending.id)
            return await self._hold(params, batches.with_message(pending, message))
        result, needs_model = self._classify_locally(params.text, params.attachments)
        if not needs_model:
            return await self._finish(params, result)
        if not holds:
            return result
        # Stored as held before the model is asked: a crash leaves it for a person.
        stored = batches.new_batch(params.session_id, _held_message(params, self.env), UNCHECKED)
        batch_store.checking.add(stored.id)
        await self._hold(params, stored)
        self._stored = stored
        return result

    def _may_release(self, batch: Batch) -> bool:
        """Whether the person has been asked about the batch, and needs no token to decide."""
        shared = self.window.binding or batches.has_several_senders(batch)
        return not shared and batch.id not in self.actions.batch_store.checking

    async def _abandon(self, params: PromptParams) -> None:
        if self._stored:
            await self._finish(params, UNCHECKED)

    async def _finish(self, params: PromptParams, result: Classification) -> PromptResult:
        actions, admitted = self.actions, None
        if stored := self._stored:
            actions.batch_store.checking.discard(stored.id)
            pending = actions.batch_store.pending.get(params.session_id)
            if not pending or pending.id != stored.id:
                answer = PromptResult(decision="handled", message=chat_text.ALREADY_DECIDED)
                await actions.batch_store.write([], answered=(params, answer))
                return answer
            if pending.token != stored.token:
                return _hold_result(pending)
            batch = batches.with_classification(stored, result)
            if not result.admits:
                return await self._hold(params, batch)
            admitted = batches.with_decision(batch, "admitted")
        elif not result.admits and self.keys.guard == "hold":
            batch = batches.new_batch(params.session_id, _held_message(params, self.env), result)
            return await self._hold(params, batch)

        quiet = result.admits and not result.doubtful
        hint = None if quiet else chat_text.hint(result, self._target(result.belongs_to))
        answer = await actions.deliver(params, just_admitted=admitted, hint=hint)
        self.window.add_message(params.text, actions.windows.redactor(params.session_id))
        actions.windows.save(self.window)
        return answer

    async def _hold(self, params: PromptParams, batch: Batch) -> PromptResult:
        target = self._target(batch.belongs_to)
        question = chat_text.hold_question(batch, self.window, target)
        batch = batch.model_copy(update={"question": question})
        answer = _hold_result(batch)
        if isinstance(params, input_box.TerminalPrompt) and self._may_release(batch):
            # The stored question is shown later and elsewhere, where the box is empty.
            answer.message = chat_text.hold_question(batch, self.window, target, in_box=True)
        self.actions.windows.save(self.window)
        await self.actions.batch_store.write([batch], answered=(params, answer))
        return answer

    def _target(self, session_id: str | None) -> GuardWindow | None:
        target = self.actions.windows.loaded.get(session_id or "")
        return None if target and target.closed else target


def _held_message(params: PromptParams, env: Mapping[str, str]) -> HeldMessage:
    return HeldMessage(
        id=params.message_id or batches.random_code(12),
        text=Redactor(env).keys(params.text),
        at=datetime.now(UTC),
        attachments=params.attachments,
        sender=params.sender,
    )


def _hold_result(batch: Batch) -> PromptResult:
    ticket = BatchTicket(id=batch.id, token=batch.token or "")
    return PromptResult(decision="hold", message=batch.question, batch=ticket)
