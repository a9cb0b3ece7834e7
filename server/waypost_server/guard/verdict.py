"""What a classifier concludes about a message. A label grants no permission."""

from dataclasses import dataclass

from waypost_protocol.batches import Label


@dataclass(frozen=True, slots=True)
class Verdict:
    label: Label
    reason: str
    """A sentence for the person. It may quote the message, so no agent may see it."""
    belongs_to: str | None = None
    doubtful: bool = False
    """In scope, but worth a hint."""

    @property
    def admits(self) -> bool:
        return self.label == "inScope"


BELONGS = Verdict("inScope", "Nothing suggests that it was meant for another window.")
UNCHECKED = Verdict("uncertain", "The check of this message did not finish.")
