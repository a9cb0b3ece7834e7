"""The `/guard` chat commands. One is a whole message, or joined to held text: never a quotation."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from waypost_protocol.base import Role
from waypost_protocol.batches import Batch, WindowStatus
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.guard import EvidenceParams, HandoffParams
from waypost_protocol.methods.session import PromptParams, PromptResult
from waypost_server.guard import batches, chat_text, input_box
from waypost_server.guard.actions import Decide, GuardActions
from waypost_server.guard.handoffs import markdown
from waypost_server.guard.handoffs.handoff_store import HandoffStore
from waypost_server.guard.safe_text import Redact
from waypost_server.guard.windows import GuardWindow

_COMMAND = re.compile(r"\s*+/guard(?:\s++(\S++)\s*+|\s*+\Z)")
_MAX_ARGUMENT_CHARACTERS = 100_000
_MAX_HISTORY_SHOWN = 10
_MAX_WINDOWS_SHOWN = 24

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


def begins_with_command(text: str) -> bool:
    return bool(_COMMAND.match(text))


def is_command(text: str) -> bool:
    """Whether a text that Waypost has answered itself may have a token or held text in it."""
    return bool(input_box.COMMAND_WORD.search(text)) and not text.lstrip().startswith("/task")


@dataclass
class GuardCommand:
    actions: GuardActions
    handoffs: HandoffStore
    window: GuardWindow
    status: WindowStatus
    params: PromptParams
    role: Role
    redact: Redact
    joined: input_box.JoinedCommand | None = None

    async def run(self) -> PromptResult:
        """Runs the command. A refusal becomes the answer, so that the agent gets no turn."""
        answer = await self._run(self.joined.command if self.joined else self.params.text)
        # The terminal puts back all that was stopped, unless it begins with a command.
        in_box = isinstance(self.params, input_box.TerminalPrompt)
        if in_box and answer.decision == "handled" and not begins_with_command(self.params.text):
            answer.message = f"{answer.message}\n{chat_text.CLEAR_THE_BOX}"
        return answer

    async def _run(self, text: str) -> PromptResult:
        match = _COMMAND.match(text)
        assert match
        verb, rest = (match[1] or "status").lower(), text[match.end() :].strip()
        if verb not in _VERBS or len(rest) > _MAX_ARGUMENT_CHARACTERS:
            return PromptResult(decision="handled", message=USAGE)
        handler, min_words, max_words = _VERBS[verb]
        words = rest.split(maxsplit=0 if max_words is None else -1)
        if len(words) < min_words or (max_words is not None and len(words) > max_words):
            return PromptResult(decision="handled", message=f"Nothing was done.\n{USAGE}")
        try:
            batches.require_bound_sender(self.window.binding, self.params)
            answer = await handler(self, *words)
        except Refusal as refusal:
            answer = refusal.message
        if isinstance(answer, str):
            return PromptResult(decision="handled", message=answer)
        return answer

    @property
    def _pending(self) -> Batch | None:
        return self.actions.batch_store.pending.get(self.window.session_id)

    async def show_status(self) -> str:
        others = self.actions.windows.other_windows(self.window)[:_MAX_WINDOWS_SHOWN]
        return chat_text.status(self.status, others, self._pending)

    async def review(self, batch_id: str | None = None) -> str:
        batch = self._pending
        if batch_id:
            batch = await self.actions.batch_store.get(batch_id, self.window.session_id)
        return chat_text.review(batch) if batch else "Nothing is held in this window."

    async def history(self) -> str:
        session_id = self.window.session_id
        found, more = await self.actions.batch_store.history(session_id, None, _MAX_HISTORY_SHOWN)
        return chat_text.history(found) + ("\nThe rest: waypost guard history" if more else "")

    async def allow(self, token: str) -> PromptResult:
        held_text = self.joined.held_text if self.joined else ""
        return await self._decide(token, partial(self.actions.allow, held_text=held_text))

    async def cancel(self, token: str) -> PromptResult:
        return await self._decide(token, self.actions.cancel)

    async def move(self, token: str, to: str | None = None) -> PromptResult:
        if self.window.binding:
            raise Refusal(
                "forbidden", "This window is bound to a ticket. Use `waypost guard move`."
            )
        return await self._decide(token, partial(self.actions.move, to=to))

    async def task(self, goal: str) -> str:
        change = partial(self.actions.set_subject, self.window, goal, self.redact)
        await self.actions.run_locked(change)
        return f"This window is now about “{self.window.about}”."

    async def handoff(self, words: str | None = None) -> str:
        params = HandoffParams(containing=words)
        return (await self.handoffs.export(self.window, params, self.redact)).note

    async def evidence(self, handoff_id: str, entry: str = "index", cursor: str = "0") -> str:
        try:
            wanted = {"entry": None if entry == "index" else entry, "cursor": cursor}
            params = EvidenceParams.model_validate({"handoff_id": handoff_id, **wanted})
        except ValueError:
            return f"ENTRY and CURSOR are numbers.\n{USAGE}"
        page = await self.handoffs.evidence(self.window, params, self.redact)
        command = f"/guard evidence {handoff_id} {entry}"
        return markdown.evidence_page(page, command, one_entry=entry != "index")

    async def _decide(self, token: str, decide: Decide) -> PromptResult:
        async def once() -> PromptResult:
            if answer := await self.actions.batch_store.stored_answer(self.params):
                return answer
            batch = batches.require_token(self._pending, token)
            if batches.has_several_senders(batch):
                raise Refusal(
                    "forbidden",
                    "What is held has several senders, so decide at a terminal: "
                    "waypost guard review",
                )
            _, answer = await decide(batch, self.role, self.params)
            return answer

        return await self.actions.run_locked(once)


# Each verb's handler, and the fewest and most words after it. None takes all the rest as one.
_VERBS: dict[str, tuple[Callable[..., Awaitable[PromptResult | str]], int, int | None]] = {
    "status": (GuardCommand.show_status, 0, 0),
    "review": (GuardCommand.review, 0, 1),
    "history": (GuardCommand.history, 0, 0),
    "allow": (GuardCommand.allow, 1, 1),
    "cancel": (GuardCommand.cancel, 1, 1),
    "move": (GuardCommand.move, 1, 2),
    "task": (GuardCommand.task, 1, None),
    "handoff": (GuardCommand.handoff, 0, None),
    "evidence": (GuardCommand.evidence, 1, 3),
}
