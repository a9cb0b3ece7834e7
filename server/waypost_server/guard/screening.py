"""The way of one human message: admitted, or stored and held."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from waypost_protocol.batches import Batch, HeldMessage
from waypost_protocol.methods.session import BatchTicket, PromptParams, PromptResult
from waypost_server.config.keys import UserKeys
from waypost_server.guard import batches, keyless, model_classifier, wording
from waypost_server.guard.decisions import Decisions
from waypost_server.guard.verdict import BELONGS, UNCHECKED, Verdict
from waypost_server.guard.windows import Window
from waypost_server.redaction import Redactor


@dataclass
class Screening:
    """Made anew for each message."""

    decisions: Decisions
    window: Window
    keys: UserKeys
    env: Mapping[str, str]
    _stored: Batch | None = None
    """The batch that keeps the message while a model judges it."""

    async def assess(self, text: str) -> Verdict:
        verdict, open_to_model = self._at_once(text, 0)
        return await self._by_model(text, verdict) if open_to_model else verdict

    async def run(self, params: PromptParams) -> PromptResult:
        """The model is asked between two turns at the lock, so that nobody waits for it."""
        try:
            first = await self.decisions.in_turn(lambda: self._begin(params))
            if isinstance(first, PromptResult):
                return first
            verdict = await self._by_model(params.text, first)
        except BaseException:
            await self.decisions.in_turn(lambda: self._abandon(params))
            raise
        return await self.decisions.in_turn(lambda: self._settle(params, verdict))

    def _at_once(self, text: str, attachments: int) -> tuple[Verdict, bool]:
        """The verdict that needs no waiting, and whether a model has the last word."""
        window, keys = self.window, self.keys
        has_subject = window.topic.identity or window.binding
        # A child's prompts are written by its parent agent, who has only one place to send them.
        if keys.guard == "off" or window.parent_id or not has_subject:
            return BELONGS, False
        rivals = self.decisions.windows.rivals(window)
        first = keyless.judge(text, window, rivals)
        # Any other verdict quotes the message's words, and is stored.
        if first is not BELONGS and (safe := Redactor(self.env).keys(text)) != text:
            first = keyless.judge(safe, window, rivals)
        if not keys.guard_model:
            return first, False
        if unreadable := model_classifier.unreadable(text, attachments):
            return unreadable, False
        wanted = keys.guard_model_for == "all" or first.doubtful or not first.admits
        return first, wanted and bool(text.strip())

    async def _by_model(self, text: str, first: Verdict) -> Verdict:
        return await model_classifier.judge(text, self.window, first, self.keys, self.env)

    async def _begin(self, params: PromptParams) -> PromptResult | Verdict:
        """The answer, or a first verdict for the model to overrule."""
        ledger, holds = self.decisions.ledger, self.keys.guard == "hold"
        if answer := await ledger.answer(params):
            return answer
        if holds and (pending := ledger.pending.get(params.session_id)):
            if not params.text.strip() and not params.attachments:
                return _holding(pending)
            ledger.checking.discard(pending.id)
            return await self._hold(params, batches.joined(pending, _message(params, self.env)))
        verdict, open_to_model = self._at_once(params.text, params.attachments)
        if not open_to_model:
            return await self._settle(params, verdict)
        if not holds:
            return verdict
        # Stored as held before the model is asked: a crash leaves it for a person.
        stored = batches.begun(params.session_id, _message(params, self.env), UNCHECKED)
        ledger.checking.add(stored.id)
        await self._hold(params, stored)
        self._stored = stored
        return verdict

    async def _abandon(self, params: PromptParams) -> None:
        if self._stored:
            await self._settle(params, UNCHECKED)

    async def _settle(self, params: PromptParams, verdict: Verdict) -> PromptResult:
        decisions, admitted = self.decisions, None
        if stored := self._stored:
            decisions.ledger.checking.discard(stored.id)
            pending = decisions.ledger.pending.get(params.session_id)
            if not pending or pending.id != stored.id:
                answer = PromptResult(decision="handled", message=wording.OVERTAKEN)
                await decisions.ledger.write([], answered=(params, answer))
                return answer
            if pending.token != stored.token:
                return _holding(pending)
            if not verdict.admits:
                return await self._hold(params, batches.judged(stored, verdict))
            admitted = batches.decided(batches.judged(stored, verdict), "admitted")
        elif not verdict.admits and self.keys.guard == "hold":
            batch = batches.begun(params.session_id, _message(params, self.env), verdict)
            return await self._hold(params, batch)

        quiet = verdict.admits and not verdict.doubtful
        hint = None if quiet else wording.hint(verdict, self._home(verdict.belongs_to))
        answer = await decisions.deliver(params, also=admitted, hint=hint)
        self.window.admit(params.text, decisions.windows.redactor(params.session_id))
        decisions.windows.save(self.window)
        return answer

    async def _hold(self, params: PromptParams, batch: Batch) -> PromptResult:
        question = wording.question(batch, self.window, self._home(batch.belongs_to))
        batch = batch.model_copy(update={"question": question})
        answer = _holding(batch)
        self.decisions.windows.save(self.window)
        await self.decisions.ledger.write([batch], answered=(params, answer))
        return answer

    def _home(self, session_id: str | None) -> Window | None:
        home = self.decisions.windows.loaded.get(session_id or "")
        return None if home and home.closed else home


def _message(params: PromptParams, env: Mapping[str, str]) -> HeldMessage:
    return HeldMessage(
        id=params.message_id or batches.code(12),
        text=Redactor(env).keys(params.text),
        at=datetime.now(UTC),
        attachments=params.attachments,
        sender=params.sender,
    )


def _holding(batch: Batch) -> PromptResult:
    ticket = BatchTicket(id=batch.id, token=batch.token or "")
    return PromptResult(decision="hold", message=batch.question, batch=ticket)
