"""The result of classifying a message. A label grants no permission."""

from dataclasses import dataclass

from waypost_protocol.batches import Label


@dataclass(frozen=True, slots=True)
class Classification:
    label: Label
    reason: str
    """A sentence for the person. It may quote the message, so no agent may see it."""
    belongs_to: str | None = None
    doubtful: bool = False
    """In scope, but worth a hint."""

    @property
    def admits(self) -> bool:
        return self.label == "inScope"


IN_SCOPE = Classification("inScope", "Nothing suggests that it was meant for another window.")
UNCHECKED = Classification("uncertain", "The check of this message did not finish.")
