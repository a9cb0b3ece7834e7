"""The life of a batch, as pure functions: `held`, then `admitted`, `cancelled` or `moved`.

Invariant: a batch leaves `held` only by the classifier's first verdict on it, or by a decision
that carries its current token.
"""

import secrets
from itertools import groupby
from typing import Literal

from waypost_protocol.batches import Batch, Binding, HeldMessage
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.session import PromptParams
from waypost_server.guard.verdict import Verdict

MOST_MESSAGES = 200
MOST_CHARACTERS = 2_000_000
"""Even with every character escaped, a batch fits in one message of the protocol."""

_UNMISTAKABLE = "abcdefghjkmnpqrstuvwxyz23456789"


def code(length: int) -> str:
    return "".join(secrets.choice(_UNMISTAKABLE) for _ in range(length))


def begun(session_id: str, message: HeldMessage, verdict: Verdict) -> Batch:
    empty = Batch(
        id=f"b-{code(9)}", session_id=session_id, state="held", messages=[], label="uncertain",
        reason="",
    )  # fmt: skip
    return judged(joined(empty, message), verdict)


def joined(batch: Batch, message: HeldMessage) -> Batch:
    """With a new token, so that nobody decides about a message that they have not seen."""
    messages = [*batch.messages, message]
    if len(messages) > MOST_MESSAGES or sum(len(m.text) for m in messages) > MOST_CHARACTERS:
        then = f"Decide about what is held (/guard review {batch.id})" if batch.messages else None
        raise Refusal(
            "limit",
            f"This message was not stored: a batch holds {MOST_MESSAGES} messages and "
            f"{MOST_CHARACTERS:,} characters. {then or 'Shorten it'}, then send it again.",
        )
    return batch.model_copy(update={"messages": messages, "token": code(5)})


def judged(batch: Batch, verdict: Verdict) -> Batch:
    update = {"label": verdict.label, "reason": verdict.reason, "belongs_to": verdict.belongs_to}
    return batch.model_copy(update=update)


def decided(
    batch: Batch, state: Literal["admitted", "cancelled", "moved"], moved_to: str | None = None
) -> Batch:
    update = {"state": state, "token": None, "question": None, "moved_to": moved_to}
    return batch.model_copy(update=update)


def arrived(batch: Batch, session_id: str) -> Batch:
    """What a moved batch is in its new session."""
    update = {"id": f"b-{code(9)}", "session_id": session_id, "moved_from": batch.session_id}
    return decided(batch, "admitted").model_copy(update=update)


def delivered(batch: Batch, message_id: str | None) -> Batch:
    return batch.model_copy(update={"delivered_with": message_id})


def is_undelivered(batch: Batch) -> bool:
    return batch.state == "admitted" and batch.delivered_with is None


def is_just(batch: Batch, text: str) -> bool:
    return all(message.text.strip() == text.strip() for message in batch.messages)


def unrepeated(batch: Batch) -> list[HeldMessage]:
    """Whoever sends a held message again means it once."""
    runs = groupby(batch.messages, lambda m: (m.sender, m.text.strip(), m.attachments))
    return [next(run) for _, run in runs]


def has_token(batch: Batch, token: str) -> bool:
    return batch.token == token.lower()


def require_token(pending: Batch | None, token: str) -> Batch:
    if not pending:
        raise Refusal(
            "stale",
            "Nothing is held under that token: it was used, replaced by a further message, or "
            "never given out here. `/guard review` shows what is held, `/guard history` the rest.",
        )
    if not has_token(pending, token):
        raise Refusal(
            "stale",
            "That is not the current token of this window: a further message replaces it. "
            "`/guard review` shows what is held, and its token.",
        )
    return pending


def require_speaker(binding: Binding | None, params: PromptParams) -> None:
    """In a shared channel, anyone can type."""
    if binding and (
        params.sender != binding.sender or binding.discussion not in (None, params.discussion)
    ):
        raise Refusal(
            "forbidden",
            f"Only {binding.sender} can do that, in the discussion of ticket {binding.ticket}.",
        )


def has_several_senders(batch: Batch) -> bool:
    return len({message.sender for message in batch.messages}) > 1
