"""The sentences that the guard says to the person and to the agent."""

from collections.abc import Sequence

from waypost_protocol.batches import Batch, WindowStatus
from waypost_server.guard.batches import has_several_senders, without_repeats
from waypost_server.guard.classification import Classification
from waypost_server.guard.safe_text import printable, quoted_list, safe_line
from waypost_server.guard.windows import GuardWindow
from waypost_server.redaction import MASK

TOOL_DENIAL = (
    "Waypost holds a message that the user may have typed into the wrong window, and tools are "
    "denied until they decide. End your turn; retrying will not help."
)
ALREADY_DECIDED = "You decided about this message while it was checked. `/guard history` shows how."
JOINED_COMMAND = (
    "[Waypost] The /guard command in this message was for Waypost, and is done with. "
    "The rest is the user's request."
)
CLEAR_THE_BOX = "Ctrl+C clears the input box."
LEFT_OVER = f"Not sent: this still has the text that you dropped or moved. {CLEAR_THE_BOX}"

_MAX_SHOWN_CHARACTERS = 6_000


def hold_question(
    batch: Batch, own: GuardWindow, target: GuardWindow | None, in_box: bool = False
) -> str:
    """Returns why a batch is held, and the ways on. With `in_box`, Enter sends its text again."""
    count = len(batch.messages)
    it = "it" if count == 1 else "them"
    opening = {
        "explicitSwitch": "Do you want to change the subject of this window?",
        "uncertain": "Does this belong here? Waypost could not tell.",
    }.get(batch.label, "Was this meant for another window?")
    lines = [opening, f"This window is about {_subject(own)}.", batch.reason]
    if target:
        lines.append(f"It fits {target.name}, which is about “{target.about}”.")
    if count > 1:
        first = safe_line(batch.messages[0].text, 48)
        lines.append(f"{count} messages now wait together, starting with “{first}”.")
    if any(message.attachments for message in batch.messages):
        lines.append("Only text is kept: attach any files again.")
    if any(MASK in message.text for message in batch.messages):
        lines.append(f"A key is not kept: the agent would get {MASK} in its place.")
    if has_several_senders(batch):
        lines.append("They have several senders, so decide at a terminal: waypost guard review")
        return "\n".join(lines)
    choices = [
        *([("move", f"send {it} there")] if target else []),
        *([] if in_box else [("allow", f"go ahead with {it} here")]),
        ("cancel", f"drop {it}"),
    ]
    lines.append(
        f"Press Enter to send {it} here anyway. Or clear the box (Ctrl+C) and type:"
        if in_box
        else f"The agent has not seen {it}, and you need not type {it} again:"
    )
    lines += [f"  {f'/guard {verb} {batch.token}':<21}{does}" for verb, does in choices]
    return "\n".join(lines)


def hint(classification: Classification, target: GuardWindow | None) -> str:
    if classification.label == "uncertain":
        return f"Sent unchecked. {classification.reason}"
    if target:
        return f"Sent here, though it may be meant for {target.name} (“{target.about}”)."
    return f"Sent here, though it may be meant for another window. {classification.reason}"


def agent_context(batches: Sequence[Batch]) -> str:
    parts = []
    for batch in batches:
        origin = (
            "The user typed the following into another window, and has moved it to this one."
            if batch.moved_from
            else "The user typed the following earlier. It was held, and they have now allowed it."
        )
        parts.append(f"[Waypost] {origin} You have not seen it before. It is their request:")
        for message in without_repeats(batch):
            sender = f"From {message.sender}: " if has_several_senders(batch) else ""
            lost = "\n(Its attachments were not kept.)" if message.attachments else ""
            parts.append(f"{sender}{message.text}{lost}")
    return "\n\n".join(parts)


def delivery_notice(batches: Sequence[Batch]) -> str:
    return "\n".join(
        f"The agent now has what you {'moved here' if batch.moved_from else 'allowed'}: "
        f"{_preview(batch)}"
        for batch in batches
    )


def cancel_notice(batch: Batch) -> str:
    return f"Dropped. The agent never saw it, and `/guard review {batch.id}` still shows it."


def move_notice(target: GuardWindow) -> str:
    return f"Sent to {target.name}. It goes to the agent with the next thing that you type there."


def review(batch: Batch) -> str:
    """Returns the held text and its question, cut to fit a chat. The terminal shows all of it."""
    text = "\n\n".join(printable(message.text) for message in batch.messages)
    if len(text) > _MAX_SHOWN_CHARACTERS:
        text = f"{text[:_MAX_SHOWN_CHARACTERS]}\n… The whole: waypost guard review {batch.id}"
    quoted = "\n".join(f"> {line}" for line in text.split("\n"))
    return f"{quoted}\n\n{batch.question or f'{batch.id}: {_outcome(batch)}.'}"


def history(batches: Sequence[Batch]) -> str:
    lines = [f"{batch.id}  {_outcome(batch)}  {_preview(batch)}" for batch in batches]
    return "\n".join(lines) or "Nothing has been held in this window."


def status(own: WindowStatus, others: Sequence[GuardWindow], pending: Batch | None) -> str:
    about = f"is about “{own.about}”" if own.about else "has no subject yet"
    lines = [f"This window {about}. The guard is set to `{own.mode}`."]
    if own.binding:
        lines.append(f"It is bound to ticket {own.binding.ticket}; {own.binding.sender} decides.")
    if own.undelivered:
        lines.append("Text that you allowed or moved here goes with your next message.")
    for other in others:
        subject = f"“{other.about}”" if other.about else "no subject yet"
        lines.append(f"Also open: {other.name} ({safe_line(other.session_id, 40)}), {subject}")
    if pending:
        lines += ["", f"Held: {_preview(pending)}", pending.question or ""]
    return "\n".join(lines)


def _subject(window: GuardWindow) -> str:
    """Returns what a window is about, with later keywords, since a long session drifts."""
    about, first = f"“{window.about}”", window.identity.lower()
    later = [word for word in window.topic.keywords() if word.lower() not in first]
    drifted = window.topic.turns > 1 and later
    return f"{about}, and later about {quoted_list(later[:3])}" if drifted else about


def _preview(batch: Batch) -> str:
    more = len(batch.messages) - 1
    return f"“{safe_line(batch.messages[0].text)}”" + (f" and {more} more" if more else "")


def _outcome(batch: Batch) -> str:
    if batch.state == "admitted":
        return "delivered" if batch.delivered_with else "goes with the next message"
    return batch.state
