"""Asks again after a transient fault, within a deadline that retries do not extend."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from waypost_protocol.base import Usage
from waypost_server.llm.language_model import LanguageModel, Message, ModelFault, ModelReply


async def ask_with_retries(
    model: LanguageModel,
    system: str,
    messages: Sequence[Message],
    *,
    schema: Mapping[str, Any] | None,
    deadline: float,
    retries: int,
    pause: float,
    on_usage: Callable[[Usage], None],
) -> ModelReply:
    """Asks until `deadline`, in the loop's time. `on_usage` hears of every request made."""
    import tenacity  # here, to keep it out of the daemon's start-up

    now = asyncio.get_running_loop().time

    async def attempt() -> ModelReply:
        remaining = deadline - now()
        if remaining <= 0:
            raise ModelFault(f"No time was left to ask {model.route}. Retry, or allow more time.")
        usage = None
        try:
            reply = await model.ask(system, messages, schema=schema, timeout=remaining)
            usage = reply.usage
            return reply
        except ModelFault as fault:
            usage = fault.usage
            raise
        finally:
            on_usage((usage or Usage()).model_copy(update={"requests": 1}))

    def wait(state: tenacity.RetryCallState) -> float:
        fault = state.outcome.exception() if state.outcome else None
        hint = fault.retry_after if isinstance(fault, ModelFault) else None
        return pause if hint is None else hint

    def stop(state: tenacity.RetryCallState) -> bool:
        return state.attempt_number > retries or now() + state.upcoming_sleep >= deadline

    transient = tenacity.retry_if_exception(lambda e: isinstance(e, ModelFault) and e.transient)
    return await tenacity.AsyncRetrying(retry=transient, wait=wait, stop=stop, reraise=True)(
        attempt
    )
