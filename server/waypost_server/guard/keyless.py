"""The default verdict: the words of the open windows, and then the files in their workspaces."""

from collections.abc import Sequence

from waypost_server.guard import classifier, landmarks
from waypost_server.guard.excerpts import listed
from waypost_server.guard.verdict import BELONGS, Verdict
from waypost_server.guard.windows import Window


def judge(text: str, own: Window, rivals: Sequence[Window]) -> Verdict:
    found = classifier.assess(text, _as_words(own), map(_as_words, rivals))
    if found.admits and not found.doubtful:
        return BELONGS
    if found.label == "explicitSwitch":
        return Verdict(found.label, "Your message announces a new subject.", found.belongs_to)

    home = next((rival for rival in rivals if rival.session_id == found.belongs_to), None)
    paths = landmarks.named(text)
    here = landmarks.found(paths, own.root, own.cwd)
    there = landmarks.found(paths, home.root, home.cwd) if home else set()
    if here - there and not there - here:
        return Verdict("inScope", f"It names {min(here - there)}, which is in this workspace.")
    if there - here and not here - there:
        reason = f"Your message names {min(there - here)}, which is not in this workspace."
        return Verdict("suspectedMisroute", reason, found.belongs_to)
    reason = _foreignness(found.home_words or found.foreign_words)
    return Verdict(found.label, reason, found.belongs_to, found.doubtful)


def _as_words(window: Window) -> classifier.Window:
    return classifier.Window(
        window.session_id, window.repository or window.session_id, window.topic
    )


def _foreignness(words: Sequence[str]) -> str:
    if not words:
        return "Your message has little to do with what was said here lately."
    have = "have" if len(words) > 1 else "has"
    return f"Your message speaks of {listed(words[:4])}, which {have} not come up here."
