"""The states of a batch of held messages: `held`, then `admitted`, `cancelled` or `moved`.

Invariant: a batch leaves `held` only by its first classification, or by a decision
that carries its current token, or by a person who was asked and sends the text again.
"""

import secrets
from itertools import pairwise
from typing import Literal

from waypost_protocol.batches import Batch, Binding, HeldMessage
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.session import PromptParams
from waypost_server.guard.classification import Classification
from waypost_server.guard.input_box import includes

MAX_MESSAGES = 200
MAX_CHARACTERS = 2_000_000
"""Even with every character escaped, a batch fits in one message of the protocol."""

_CODE_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"  # No two of these look alike.


def random_code(length: int) -> str:
    return "".join(secrets.choice(_CODE_ALPHABET) for _ in range(length))


def new_batch(session_id: str, message: HeldMessage, result: Classification) -> Batch:
    batch_id = f"b-{random_code(9)}"
    empty = Batch(
        id=batch_id, session_id=session_id, state="held", messages=[], label="uncertain", reason=""
    )
    return with_classification(with_message(empty, message), result)


def with_message(batch: Batch, message: HeldMessage) -> Batch:
    """Adds a message and replaces the token, so that nobody decides about text they never saw."""
    messages = [*batch.messages, message]
    if len(messages) > MAX_MESSAGES or sum(len(m.text) for m in messages) > MAX_CHARACTERS:
        then = f"Decide about what is held (/guard review {batch.id})" if batch.messages else None
        raise Refusal(
            "limit",
            f"This message was not stored: a batch holds {MAX_MESSAGES} messages and "
            f"{MAX_CHARACTERS:,} characters. {then or 'Shorten it'}, then send it again.",
        )
    return batch.model_copy(update={"messages": messages, "token": random_code(5)})


def with_classification(batch: Batch, result: Classification) -> Batch:
    update = {"label": result.label, "reason": result.reason, "belongs_to": result.belongs_to}
    return batch.model_copy(update=update)


def with_decision(
    batch: Batch, state: Literal["admitted", "cancelled", "moved"], moved_to: str | None = None
) -> Batch:
    update = {"state": state, "token": None, "question": None, "moved_to": moved_to}
    return batch.model_copy(update=update)


def moved_copy(batch: Batch, session_id: str) -> Batch:
    """Returns the batch that a move creates in the target session."""
    update = {"id": f"b-{random_code(9)}", "session_id": session_id, "moved_from": batch.session_id}
    return with_decision(batch, "admitted").model_copy(update=update)


def is_undelivered(batch: Batch) -> bool:
    return batch.state == "admitted" and batch.delivered_with is None


def without_text(batch: Batch, text: str) -> Batch:
    """Returns the batch without the messages that reach the agent as this text anyway."""
    messages = [message for message in batch.messages if not includes(text, message)]
    return batch.model_copy(update={"messages": messages})


def without_repeats(batch: Batch) -> list[HeldMessage]:
    """Returns the messages without those that the next one repeats or extends."""
    kept = [
        message
        for message, later in pairwise(batch.messages)
        if (message.sender, message.attachments) != (later.sender, later.attachments)
        or not includes(later.text, message)
    ]
    return [*kept, *batch.messages[-1:]]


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


def require_bound_sender(binding: Binding | None, params: PromptParams) -> None:
    """Refuses anyone but the sender that a shared channel is bound to."""
    if binding and (
        params.sender != binding.sender or binding.discussion not in (None, params.discussion)
    ):
        raise Refusal(
            "forbidden",
            f"Only {binding.sender} can do that, in the discussion of ticket {binding.ticket}.",
        )


def has_several_senders(batch: Batch) -> bool:
    return len({message.sender for message in batch.messages}) > 1
