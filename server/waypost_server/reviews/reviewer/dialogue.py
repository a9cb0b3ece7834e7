"""One bounded conversation with a model: a few rounds of lookups, and one second chance."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from waypost_protocol.base import Usage
from waypost_server.llm import LanguageModel, Message, ModelFault, ask_with_retries
from waypost_server.llm.evidence import EvidencePacket
from waypost_server.reviews.reviewer import answers, prompts
from waypost_server.reviews.reviewer.answers import Invalid, R
from waypost_server.reviews.reviewer.lookups import Lookups

ROUNDS = 3
REQUESTS_PER_ROUND = 5
RETRY_PAUSE = 3.0
SECONDS = 600


@dataclass
class Dialogue:
    model: LanguageModel
    system: str
    packet: EvidencePacket
    lookups: Lookups
    seconds: float
    """For all requests together, from the first."""
    retries: int
    on_usage: Callable[[Usage], None]
    before_request: Callable[[float], Awaitable[None]] | None = None
    """Gets the seconds that are left."""
    _messages: list[Message] = field(default_factory=list)
    _deadline: float | None = None

    async def ask(
        self, question: str, shape: type[R], check: Callable[[R], None], rounds: int = ROUNDS
    ) -> R:
        """Raises ModelFault unless an answer passes `check`, which raises Invalid."""
        refused = False
        while True:
            text = await self._say(f"{self.packet.unshown()}\n\n{question}".strip(), shape)
            try:
                answer = answers.parse(text, shape)
                if not answer.requests:
                    check(answer)
                    return answer
                if not rounds:
                    raise Invalid(prompts.NO_MORE)
            except Invalid as fault:
                if refused:
                    message = (
                        f"{self.model.route} twice gave an answer that cannot be used. {fault}"
                    )
                    raise ModelFault(self.packet.redact(message)) from None
                refused, question = True, prompts.REFUSED.format(fault=fault)
                continue
            rounds -= 1
            for request in answer.requests[:REQUESTS_PER_ROUND]:
                await self._in_time(self.lookups.serve(request, self.packet))
            question = "Go on." if rounds else prompts.NO_MORE

    async def _say(self, text: str, shape: type[R]) -> str:
        now = asyncio.get_running_loop().time()
        self._deadline = self._deadline or now + self.seconds
        self._messages.append(Message("user", text))
        if self.before_request:
            await self.before_request(self._deadline - now)
        reply = await ask_with_retries(
            self.model,
            self.system,
            self._messages,
            schema=shape.model_json_schema(),
            deadline=self._deadline,
            retries=self.retries,
            pause=RETRY_PAUSE,
            on_usage=self.on_usage,
        )
        self._messages.append(Message("assistant", reply.text))
        return reply.text

    async def _in_time(self, lookup: Awaitable[None]) -> None:
        try:
            async with asyncio.timeout_at(self._deadline):
                await lookup
        except TimeoutError:
            raise ModelFault(f"The review did not end within {self.seconds:g} s.") from None


def has_notes(answer: answers.Notes) -> None:
    if not answer.notes.strip():
        raise Invalid("`notes` is empty.")
