"""Tells whether a person's or an agent's message asks a question."""

import re
from typing import Literal, get_args

Closing = Literal["question", "offer", "signOff"]
"""The work hangs on a question. An offer is of more work, and a sign-off says that it is done."""

_MAX_CHARS_READ = 2000

_ASKS = re.compile(r"[?？؟](?:[*_)\"'”]*)(?:\s|$)")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_OPTION = re.compile(r"\s*(?:[-*•]|\(?\w[.)]|\*\*(?:Option )?\w[.):])\s*\S")
_ASKS_TO_CHOOSE = re.compile(
    r"\b(?:let me know|tell me) (?:which|whether|what|how)\b|\bplease (?:confirm|clarify|choose)\b"
    r"|\bI need (?:to know (?:which|whether|what|how|if)|you to (?:decide|choose|confirm))\b",
    re.IGNORECASE,
)
_AWAITS_ANSWER = re.compile(
    r"(?i)\W*(?:(?:just )?let me know(?: and\b|\W*$)|(?:once|as soon as) (?:you|I know|I hear)\b"
    r"|I(?:'ll| will) (?:wait|hold off)\b|(?:it's )?your call\b)"
)
_OPENING = r"(?:(?:btw|by the way|wait|also|and|so|ok|hey|quick question|please)[,: ]+)*"
_INQUIRY = re.compile(
    rf"{_OPENING}(?:(?:can|could|would|will) you (?:please )?)?"
    r"(?:what|why|how|where|which|who|explain|describe|summari[sz]e|(?:tell|show|remind) me)\b"
    r"(?! (?:about|not|don't you)\b)",
    re.IGNORECASE,
)
_REQUEST = re.compile(
    rf"{_OPENING}(?:(?:can|could|would|will) (?:you|we)|how about|why not|why don't you)\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?？؟])[*_)\"'”]*\s+")
_RISK = re.compile(r"(?i)\b(?:delete|drop|overwrite|wipe|force|reset|discard|skip|bypass)\b")
_SIGN_OFF = re.compile(
    r"(?i)\b(?:(?:me|ready|ok|okay|good) to|(?:shall|should|can|may) (?:I|we)) (?:\w+ ){0,3}?"
    r"(?:commit|push|ship|(?:open|create|raise) (?:an?|the) (?:PR|pull request))\b"
    r"|^\W*(?:is there |(?:do you )?need |(?:do you )?want )?anything (?:else|more|you)\b"
    r"|^\W*(?:what(?:'s| is)? (?:next|else)|any (?:other |more |further )?questions)\b"
    r"|\b(?:looks?|sounds?) (?:good|ok|okay)\b|\b(?:do|tackle|work on) next\?"
    r"|\blet me know (?:what you think|how it goes)\b"
)
_CHOICE = re.compile(
    r"(?i)\bor\b(?! (?:not|anything|is|are|leave|keep going|wait|hold|stop)\b)"
    r"|(?:^\W*|[,:;—] ?)(?:which|what|how|where)\b"
)
_OFFER = re.compile(
    r"(?i)\b(?:want|like|need) me to\b|(?:\b(?:would|do) you (?:like|want)|^\W*want) (?:to|an?)\b"
    r"|\b(?:shall|should|can|may) (?:I|we)\b.*\b(?:also|too|as well|next|continue|proceed"
    r"|go ahead|go on|keep going|move on|leave it at|run (?:the|it|them))\b"
)


def is_inquiry(text: str) -> bool:
    """Whether a person wants an answer. "Can you fix it?" wants work."""
    start = text.lstrip()[:_MAX_CHARS_READ]
    if _INQUIRY.match(start):
        return True
    return not _REQUEST.match(start) and bool(_ASKS.search(_CODE.sub("", start)))


def ends_in_question(text: str) -> bool:
    """Whether the text ends in a question, even one with options listed after it."""
    return bool(_closing_questions(text))


def closing_of(text: str) -> Closing | None:
    """Returns what kind of question an agent's message ends in. Of several, the weightiest."""
    kinds = {_kind_of(question) for question in _closing_questions(text)}
    return next((kind for kind in get_args(Closing) if kind in kinds), None)


def _closing_questions(text: str) -> list[str]:
    lines = _CODE.sub("", text[-_MAX_CHARS_READ:]).strip().splitlines()
    closing: list[str] = []
    for line in reversed(lines):
        closing += _SENTENCE_END.split(line)
        if line.strip() and not (_OPTION.match(line) or _AWAITS_ANSWER.match(line)):
            break
    return [each for each in closing if _ASKS.search(each) or _ASKS_TO_CHOOSE.search(each)]


def _kind_of(question: str) -> Closing:
    if _RISK.search(question):
        return "question"
    if _SIGN_OFF.search(question) and not _OPTION.match(question):
        return "signOff"
    return "offer" if _OFFER.search(question) and not _CHOICE.search(question) else "question"
