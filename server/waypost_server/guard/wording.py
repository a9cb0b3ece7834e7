"""What the guard says: to the person as a colleague would, and to the agent as a plain fact."""

from collections.abc import Sequence

from waypost_protocol.batches import Batch, WindowStatus
from waypost_server.guard.batches import has_several_senders, unrepeated
from waypost_server.guard.excerpts import headline, listed, printable
from waypost_server.guard.verdict import Verdict
from waypost_server.guard.windows import Window
from waypost_server.redaction import MASK

DENIAL = (
    "Waypost holds a message that the user may have typed into the wrong window, and tools are "
    "denied until they decide. End your turn; retrying will not help."
)
OVERTAKEN = "You decided about this message while it was checked. `/guard history` shows how."

_SHOWN_CHARACTERS = 6_000


def question(batch: Batch, own: Window, home: Window | None) -> str:
    count = len(batch.messages)
    it = "it" if count == 1 else "them"
    opening = {
        "explicitSwitch": "Do you want to change the subject of this window?",
        "uncertain": "Does this belong here? Waypost could not tell.",
    }.get(batch.label, "Was this meant for another window?")
    lines = [opening, f"This window is about {_subject(own)}.", batch.reason]
    if home:
        lines.append(f"It fits {home.name}, which is about “{home.about}”.")
    if count > 1:
        first = headline(batch.messages[0].text, 48)
        lines.append(f"{count} messages now wait together, starting with “{first}”.")
    if any(message.attachments for message in batch.messages):
        lines.append("Only text is kept: attach any files again.")
    if any(MASK in message.text for message in batch.messages):
        lines.append(f"A key is not kept: the agent would get {MASK} in its place.")
    if has_several_senders(batch):
        lines.append("They have several senders, so decide at a terminal: waypost guard review")
        return "\n".join(lines)
    choices = [
        *([("move", f"send {it} there")] if home else []),
        ("allow", f"go ahead with {it} here"),
        ("cancel", f"drop {it}"),
    ]
    lines.append(f"The agent has not seen {it}, and you need not type {it} again:")
    lines += [f"  {f'/guard {verb} {batch.token}':<21}{does}" for verb, does in choices]
    return "\n".join(lines)


def hint(verdict: Verdict, home: Window | None) -> str:
    if verdict.label == "uncertain":
        return f"Sent unchecked. {verdict.reason}"
    if home:
        return f"Sent here, though it may be meant for {home.name} (“{home.about}”)."
    return f"Sent here, though it may be meant for another window. {verdict.reason}"


def context(batches: Sequence[Batch]) -> str:
    parts = []
    for batch in batches:
        story = (
            "The user typed the following into another window, and has moved it to this one."
            if batch.moved_from
            else "The user typed the following earlier. It was held, and they have now allowed it."
        )
        parts.append(f"[Waypost] {story} You have not seen it before. It is their request:")
        for message in unrepeated(batch):
            sender = f"From {message.sender}: " if has_several_senders(batch) else ""
            lost = "\n(Its attachments were not kept.)" if message.attachments else ""
            parts.append(f"{sender}{message.text}{lost}")
    return "\n\n".join(parts)


def delivery(batches: Sequence[Batch]) -> str:
    return "\n".join(
        f"The agent now has what you {'moved here' if batch.moved_from else 'allowed'}: "
        f"{_start(batch)}"
        for batch in batches
    )


def cancellation(batch: Batch) -> str:
    return f"Dropped. The agent never saw it, and `/guard review {batch.id}` still shows it."


def removal(home: Window) -> str:
    return f"Sent to {home.name}. It goes to the agent with the next thing that you type there."


def review(batch: Batch) -> str:
    """A chat has little room. The terminal shows everything."""
    text = "\n\n".join(printable(message.text) for message in batch.messages)
    if len(text) > _SHOWN_CHARACTERS:
        text = f"{text[:_SHOWN_CHARACTERS]}\n… The whole: waypost guard review {batch.id}"
    quoted = "\n".join(f"> {line}" for line in text.split("\n"))
    return f"{quoted}\n\n{batch.question or f'{batch.id}: {_fate(batch)}.'}"


def history(batches: Sequence[Batch]) -> str:
    lines = [f"{batch.id}  {_fate(batch)}  {_start(batch)}" for batch in batches]
    return "\n".join(lines) or "Nothing has been held in this window."


def status(own: WindowStatus, others: Sequence[Window], pending: Batch | None) -> str:
    about = f"is about “{own.about}”" if own.about else "has no subject yet"
    lines = [f"This window {about}. The guard is set to `{own.mode}`."]
    if own.binding:
        lines.append(f"It is bound to ticket {own.binding.ticket}; {own.binding.sender} decides.")
    if own.undelivered:
        lines.append("Text that you allowed or moved here goes with your next message.")
    for other in others:
        subject = f"“{other.about}”" if other.about else "no subject yet"
        lines.append(f"Also open: {other.name} ({headline(other.session_id, 40)}), {subject}")
    if pending:
        lines += ["", f"Held: {_start(pending)}", pending.question or ""]
    return "\n".join(lines)


def _subject(window: Window) -> str:
    """A long session drifts from its first message, so its present words are given too."""
    about, first = window.about, window.identity.lower()
    later = [word for word in window.topic.telling_words() if word.lower() not in first]
    drift = f", and later about {listed(later[:3])}" if window.topic.turns > 1 and later else ""
    return f"“{about}”{drift}"


def _start(batch: Batch) -> str:
    more = len(batch.messages) - 1
    return f"“{headline(batch.messages[0].text)}”" + (f" and {more} more" if more else "")


def _fate(batch: Batch) -> str:
    if batch.state == "admitted":
        return "delivered" if batch.delivered_with else "goes with the next message"
    return batch.state
