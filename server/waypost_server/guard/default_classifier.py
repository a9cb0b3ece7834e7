"""Classifies a message with no model: by its words, and in a close case by the files it names."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from waypost_server.guard.classification import IN_SCOPE, Classification
from waypost_server.guard.safe_text import quoted_list
from waypost_server.guard.windows import MAX_RECENT_CHARACTERS, GuardWindow
from waypost_server.guard.word_classifier.scoring import WindowTopic, predict

_PATH = re.compile(r"(?<![\w./~-])(?:\./)?([\w-][\w.-]{0,80}+(?:/[\w-][\w.-]{0,80}+){0,12})")
_EXTENSION = re.compile(r"\w\.[A-Za-z]\w{0,5}$")
# Nearly every repository has these, so to find one proves nothing.
_COMMON_FILE = re.compile(
    r"(?:readme|changelog|contributing|license|agents|claude|gemini|package|package-lock|tsconfig"
    r"|pyproject|setup|requirements|cargo|go|pom|docker-compose|index|main|app|lib)\.\w+",
    re.IGNORECASE,
)
_MAX_PATHS = 12

_MAX_REPEAT_SECONDS = 30 * 60
_MIN_REPEATED_SHARE = 0.8


def classify(text: str, own: GuardWindow, others: Sequence[GuardWindow]) -> Classification:
    prediction = predict(text, _window_topic(own), map(_window_topic, others))
    if prediction.admits and not prediction.doubtful:
        return IN_SCOPE
    label, belongs_to = prediction.label, prediction.belongs_to
    target = next((other for other in others if other.session_id == belongs_to), None)
    if target and _repeats_latest_message(text, target, own.now):
        return IN_SCOPE
    if label == "explicitSwitch":
        return Classification(label, "Your message announces a new subject.", belongs_to)

    paths = _mentioned_paths(text.replace(f"{own.root}/", " ") if own.root else text)
    here, there = _existing_paths(paths, own), _existing_paths(paths, target)
    if here > there:
        reason = f"It names {min(here - there)}, which is in this workspace."
        return Classification("inScope", reason)
    if there > here:
        reason = f"Your message names {min(there - here)}, which is not in this workspace."
        return Classification("suspectedMisroute", reason, belongs_to)
    reason = _mismatch_reason(prediction.target_words or prediction.new_words)
    return Classification(label, reason, belongs_to, prediction.doubtful)


def _window_topic(window: GuardWindow) -> WindowTopic:
    return WindowTopic(window.session_id, window.repository or window.session_id, window.topic)


def _repeats_latest_message(text: str, other: GuardWindow, now: float) -> bool:
    """Whether that window was just given nearly these words.

    Then either two agents are being asked on purpose, or that was the slip and this puts it right.
    """
    if not other.recent or not other.is_open(now, _MAX_REPEAT_SECONDS):
        return False
    words = set(text[:MAX_RECENT_CHARACTERS].lower().split())
    sent = set(other.recent[-1].lower().split())
    return len(words & sent) >= _MIN_REPEATED_SHARE * len(words | sent)


def _mentioned_paths(text: str) -> list[str]:
    """Returns the relative file paths in a text. None can climb: no part starts with a dot."""
    names = (name.rstrip(".") for name in _PATH.findall(text))
    files = (n for n in names if _EXTENSION.search(n) and not _COMMON_FILE.fullmatch(Path(n).name))
    return list(dict.fromkeys(files))[:_MAX_PATHS]


def _existing_paths(paths: list[str], window: GuardWindow | None) -> set[str]:
    folders = (window.root, window.cwd) if window else ()
    # `lexists` answers False where `Path.exists` would raise, as for a name that is too long.
    return {p for p in paths for f in folders if f and os.path.lexists(Path(f, p))}


def _mismatch_reason(words: Sequence[str]) -> str:
    if not words:
        return "Your message has little to do with what was said here lately."
    have = "have" if len(words) > 1 else "has"
    return f"Your message speaks of {quoted_list(words[:4])}, which {have} not come up here."
