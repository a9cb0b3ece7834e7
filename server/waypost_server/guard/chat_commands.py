"""`/guard ...`, typed as a whole message. Quoted or mentioned, it is only text."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from waypost_protocol.base import Role
from waypost_protocol.batches import Batch, WindowStatus
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.guard import EvidenceParams, HandoffParams
from waypost_protocol.methods.session import PromptParams, PromptResult
from waypost_server.guard import batches, wording
from waypost_server.guard.decisions import Decisions
from waypost_server.guard.handoffs import Handoffs, note
from waypost_server.guard.windows import Window

_CONTROL = re.compile(r"\s*+/guard(?:\s++(\S++)\s*+|\s*+\Z)")
_LONGEST = 100_000
_HISTORY = 10
_WINDOWS = 24

USAGE = """\
/guard                      what this window is about, and what else is open
/guard review [BATCH]       the held text
/guard allow TOKEN          go ahead with it here
/guard move TOKEN [WINDOW]  send it to the window that it fits, or to a folder or session
/guard cancel TOKEN         drop it
/guard history              what was held here
/guard task GOAL            say what this window is about
/guard handoff [WORDS]      a note on the work done for the latest request that has these words
/guard evidence HANDOFF [ENTRY|index] [CURSOR]"""


def is_command(text: str) -> bool:
    return bool(_CONTROL.match(text))


@dataclass
class GuardCommand:
    decisions: Decisions
    handoffs: Handoffs
    window: Window
    status: WindowStatus
    params: PromptParams
    role: Role

    async def run(self) -> PromptResult:
        """A refusal is an answer too: the person reads it, and the agent gets no turn."""
        text = self.params.text
        match = _CONTROL.match(text)
        assert match
        verb, rest = (match[1] or "status").lower(), text[match.end() :].strip()
        if verb not in _VERBS or len(rest) > _LONGEST:
            return PromptResult(decision="handled", message=USAGE)
        act, fewest, most = _VERBS[verb]
        words = rest.split(maxsplit=0 if most is None else -1)
        if len(words) < fewest or (most is not None and len(words) > most):
            return PromptResult(decision="handled", message=f"Nothing was done.\n{USAGE}")
        try:
            batches.require_speaker(self.window.binding, self.params)
            answer = await act(self, *words)
        except Refusal as refusal:
            answer = refusal.message
        if isinstance(answer, str):
            return PromptResult(decision="handled", message=answer)
        return answer

    @property
    def _pending(self) -> Batch | None:
        return self.decisions.ledger.pending.get(self.window.session_id)

    async def show(self) -> str:
        others = self.decisions.windows.beside(self.window)[:_WINDOWS]
        return wording.status(self.status, others, self._pending)

    async def review(self, batch_id: str | None = None) -> str:
        if batch_id:
            return wording.review(await self.decisions.ledger.get(batch_id, self.window.session_id))
        return wording.review(self._pending) if self._pending else "Nothing is held in this window."

    async def history(self) -> str:
        found, more = await self.decisions.ledger.history(self.window.session_id, None, _HISTORY)
        return wording.history(found) + ("\nThe rest: waypost guard history" if more else "")

    async def allow(self, token: str) -> PromptResult:
        return await self._decide(
            token, lambda batch: self.decisions.allow(self.window, batch, self.role, self.params)
        )

    async def cancel(self, token: str) -> PromptResult:
        return await self._decide(
            token, lambda batch: self.decisions.cancel(batch, self.role, self.params)
        )

    async def move(self, token: str, to: str | None = None) -> PromptResult:
        if self.window.binding:
            raise Refusal(
                "forbidden", "This window is bound to a ticket. Use `waypost guard move`."
            )
        return await self._decide(
            token, lambda batch: self.decisions.move(self.window, batch, to, self.role, self.params)
        )

    async def task(self, goal: str) -> str:
        redact = self.decisions.windows.redactor(self.window.session_id)
        await self.decisions.in_turn(lambda: self.decisions.aim(self.window, goal, redact))
        return f"This window is now about “{self.window.about}”."

    async def handoff(self, words: str | None = None) -> str:
        redact = self.decisions.windows.redactor(self.window.session_id)
        handoff = await self.handoffs.export(self.window, HandoffParams(containing=words), redact)
        return handoff.note

    async def evidence(self, handoff_id: str, entry: str = "index", cursor: str = "0") -> str:
        try:
            wanted = {"entry": None if entry == "index" else entry, "cursor": cursor}
            params = EvidenceParams.model_validate({"handoff_id": handoff_id, **wanted})
        except ValueError:
            return f"ENTRY and CURSOR are numbers.\n{USAGE}"
        redact = self.decisions.windows.redactor(self.window.session_id)
        page = await self.handoffs.evidence(self.window, params, redact)
        return note.page(page, f"/guard evidence {handoff_id} {entry}", entry != "index")

    async def _decide(
        self, token: str, decide: Callable[[Batch], Awaitable[tuple[Batch, PromptResult]]]
    ) -> PromptResult:
        async def once() -> PromptResult:
            if answer := await self.decisions.ledger.answer(self.params):
                return answer
            batch = batches.require_token(self._pending, token)
            if batches.has_several_senders(batch):
                raise Refusal(
                    "forbidden",
                    "What is held has several senders, so decide at a terminal: "
                    "waypost guard review",
                )
            _, answer = await decide(batch)
            return answer

        return await self.decisions.in_turn(once)


# Each with the fewest and the most words that may follow it. None: all that follows is one.
_VERBS: dict[str, tuple[Callable[..., Awaitable[PromptResult | str]], int, int | None]] = {
    "status": (GuardCommand.show, 0, 0),
    "review": (GuardCommand.review, 0, 1),
    "history": (GuardCommand.history, 0, 0),
    "allow": (GuardCommand.allow, 1, 1),
    "cancel": (GuardCommand.cancel, 1, 1),
    "move": (GuardCommand.move, 1, 2),
    "task": (GuardCommand.task, 1, None),
    "handoff": (GuardCommand.handoff, 0, None),
    "evidence": (GuardCommand.evidence, 1, 3),
}
