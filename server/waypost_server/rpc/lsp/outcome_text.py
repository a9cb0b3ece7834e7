"""Words how a review ended, for an editor's message or progress bar."""

from waypost_protocol.reviews import Review
from waypost_protocol.words import state_name
from waypost_server.guard.safe_text import safe_line
from waypost_server.tasks import proof_text


def outcome(review: Review, width: int) -> str:
    """Returns one line. The summary and the proof get `width` each, so neither hides the other."""
    summary = safe_line(review.summary or state_name(review.state), width)
    proof = proof_text.of_review(review)
    return f"{summary.removesuffix('.')}. {safe_line(proof, width)}" if proof else summary
