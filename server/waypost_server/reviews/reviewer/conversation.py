"""One bounded conversation with a model: a few rounds of lookups, and one second chance."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from waypost_protocol.base import Usage
from waypost_server.config.keys import UserKeys
from waypost_server.llm import LanguageModel, Message, ModelFault, ask_with_retries
from waypost_server.reviews.reviewer import answers, prompts
from waypost_server.reviews.reviewer.answer_schema import schema_of
from waypost_server.reviews.reviewer.answers import A, InvalidAnswer, RequestKind
from waypost_server.reviews.reviewer.lookups import Lookups
from waypost_server.reviews.time_budget import TimeBudget

MAX_ROUNDS = 3
MAX_LOOKUPS_PER_ROUND = 5
RETRY_PAUSE_SECONDS = 3.0

T = TypeVar("T")


@dataclass
class Conversation:
    model: LanguageModel
    system: str
    """What may be requested is added to it, for each request."""
    lookups: Lookups
    settings: UserKeys
    on_usage: Callable[[Usage], None]
    before_request: Callable[[float], Awaitable[None]] | None = None
    """Gets the seconds that are left."""
    budget: TimeBudget = field(default_factory=TimeBudget)
    default_seconds: float = 600
    """For all requests together, from the first, unless the user has set `review_timeout`."""
    seconds_used: float = 0
    """How much of that went before the first request."""
    _messages: list[Message] = field(default_factory=list)
    _seconds: float = 0
    _deadline: float = 0

    async def ask(
        self,
        question: str,
        shape: type[A],
        read: Callable[[A], T],
        rounds: int = MAX_ROUNDS,
        *,
        without: Collection[str] = (),
    ) -> T:
        """Returns what `read` makes of the answer. It may raise InvalidAnswer once.

        The model is not offered the fields that `without` names.
        """
        packet, refused = self.lookups.packet, False
        while True:
            message = f"{packet.take_unsent()}\n\n{question}".strip()
            text = await self._request(
                message, shape, self.lookups.kinds if rounds else (), without
            )
            try:
                answer = answers.parse(text, shape)
                if not answer.requests:
                    return read(answer)
                if not rounds:
                    raise InvalidAnswer(prompts.NO_MORE)
            except InvalidAnswer as fault:
                if refused:
                    message = f"{self.model.route} twice gave an answer that cannot be used."
                    raise ModelFault(packet.redact(f"{message} {fault}")) from None
                refused, question = True, prompts.REFUSED.format(fault=fault)
                continue
            rounds -= 1
            try:
                async with asyncio.timeout_at(self._deadline):
                    for request in answer.requests[:MAX_LOOKUPS_PER_ROUND]:
                        await self.lookups.serve(request)
            except TimeoutError:
                raise ModelFault(f"The review did not end within {self._seconds:g} s.") from None
            question = "Go on." if rounds else prompts.NO_MORE

    async def _request(
        self, text: str, shape: type[A], kinds: Sequence[RequestKind], without: Collection[str]
    ) -> str:
        now = asyncio.get_running_loop().time()
        if not self._messages:
            self._seconds = self.budget.timeout(
                self.settings.review_timeout or self.default_seconds
            )
            self._deadline = now + self._seconds - self.seconds_used
        self._messages.append(Message("user", text))
        without = without if self.lookups.packet.base else [*without, "base"]
        if self.before_request:
            await self.before_request(self._deadline - now)
        reply = await ask_with_retries(
            self.model,
            f"{self.system}\n\n{prompts.how_to_request(kinds, MAX_LOOKUPS_PER_ROUND)}".strip(),
            self._messages,
            schema=schema_of(shape, kinds, without),
            deadline=self._deadline,
            retries=self.settings.review_retries,
            pause=RETRY_PAUSE_SECONDS,
            on_usage=self.on_usage,
        )
        self._messages.append(Message("assistant", reply.text))
        return reply.text
