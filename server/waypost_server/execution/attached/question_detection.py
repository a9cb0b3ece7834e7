"""Tells whether a person's or an agent's message asks a question."""

import re
from typing import Literal, get_args

Closing = Literal["question", "offer", "signOff"]
"""The work hangs on a question. An offer is of more work, and a sign-off says that it is done."""

_MAX_CHARS_READ = 2000
_MAX_CHARS_AFTER = 400
"""How much may follow a question that is plainly put to the person."""

_ASKS = re.compile(r"[?？؟](?:[*_)\"'”]*)(?:\s|$)")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_QUOTED_QUESTION = re.compile(r"[\"“](?=\S)[^\"“”\n]*\?[\"”]|(?<!\w)'[^'\n]*\?'")
_ADDRESSED = re.compile(
    r"(?i)(?:^\W*|[,:;—] ?)(?:should|shall|which|(?:do|did|would|could|can|are) you|want me)\b"
)
_RHETORICAL = re.compile(r"(?i)(?!.*\byour?\b)\W*(?:why|what (?:was|went|changed|happened))\b")
_OPTION = re.compile(r"\s*(?:[-*•]|\(?\w[.)]|\*\*(?:Option )?\w[.):])\s*\S")
_ASKS_TO_CHOOSE = re.compile(
    r"\b(?:let me know|tell me) (?:which|whether|what|how)\b|\bplease (?:confirm|clarify|choose)\b"
    r"|\bI need (?:to know (?:which|whether|what|how|if)|you to (?:decide|choose|confirm))\b",
    re.IGNORECASE,
)
_AWAITS_ANSWER = re.compile(
    r"(?i)\W*(?:(?:just )?let me know(?: and\b|\W*$)|(?:once|as soon as) (?:you|I know|I hear)\b"
    r"|I(?:'ll| will) (?:wait|hold off)\b|(?:it's )?your call\b|thank(?:s| you)\b"
    r"|(?:for now|meanwhile|in the meantime|until then)\b|.*\b(?:for now|in the meantime)\W*$)"
)
_OPENING = r"(?:(?:btw|by the way|wait|also|and|so|ok|hey|quick question|please)[,: ]+)*"
_INQUIRY = re.compile(
    rf"{_OPENING}(?:(?:can|could|would|will) you (?:please )?)?"
    r"(?:what|why|how|where|which|who|explain|describe|summari[sz]e|(?:tell|show|remind) me)\b"
    r"(?! (?:about|not|don't you|ever|possible|needed|necessary)\b)",
    re.IGNORECASE,
)
_STATEMENT = re.compile(r"(?i)(?:what|how|where) (?:you|it|we|i|they)\b[^?]*$")
"""As in "What you have is fine"."""
_TAG = re.compile(r"(?i), (?:ok|okay|please)\?")
_REQUEST = re.compile(
    rf"{_OPENING}(?:(?:can|could|would|will) (?:you|we)|how about|why not|why don't you)\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?？؟])[*_)\"'”]*\s+")
_RISK = re.compile(r"(?i)\b(?:delete|drop|overwrite|wipe|force|reset|discard|skip|bypass)\b")
_THE_WORK = (
    r"(?!.*\b(?:into|down|inside)\b)(?=\s*[?,.(/]| (?:it|this|that|these|them|those|everything|now"
    r"|and|or|&|first|too|as|on|with|meanwhile|for you|what|to (?:origin|main|master|github|\S*$)"
    r"|(?:to )?(?:\w+ ){0,3}(?:changes?|fix(?:es)?|work|branch|remote|commits?|files|edits?))\b)"
)
"""What follows "commit" or "push" where git is meant."""
_SIGN_OFF = re.compile(
    r"(?i)\b(?:(?:me|ready|ok|okay|good) to|(?:shall|should|can|may) (?:I|we)) (?:\w+ ){0,3}?"
    rf"(?:(?:commit|push|ship){_THE_WORK}"
    r"|(?:open|create|raise) (?:an?|the) (?:PR|pull request)\b)"
    r"|^\W*(?:is there |(?:do you )?need |(?:do you )?want )?anything (?:else|more|you)\b"
    r"|^\W*(?:what(?:'s| is)? (?:next|else)|any (?:other |more |further )?questions)\b"
    r"|^(?!.*\b(?:which|or)\b).*\b(?:looks?|sounds?) (?:good|ok|okay)\b"
    r"|\b(?:do|tackle|work on) next\?"
    r"|\blet me know (?:what you think|how it goes)\b"
)
_CHOICE = re.compile(
    r"(?i)\bor\b(?! (?:not|anything|is|are|leave|keep going|wait|hold|stop)\b)"
    r"|(?:^\W*|[,:;—] ?)(?:which|what|how|where)\b|\bme to (?:use|assume|treat)\b"
)
_OFFER = re.compile(
    r"(?i)\b(?:want|like|need) me to\b|(?:\b(?:would|do) you (?:like|want)|^\W*want) (?:to|an?)\b"
    r"|\b(?:shall|should|can|may) (?:I|we)\b.*\b(?:also|too|as well|next|continue|proceed"
    r"|go ahead|go on|keep going|move on|leave it at|run (?:the|it|them))\b"
)


def is_inquiry(text: str) -> bool:
    """Whether a person wants an answer. "Can you fix it?" wants work."""
    start = text.lstrip()[:_MAX_CHARS_READ]
    start = _TAG.sub("", start)
    if _INQUIRY.match(start) and not _STATEMENT.match(start):
        return True
    return not _REQUEST.match(start) and bool(_ASKS.search(_CODE.sub("", start)))


def only_asks(text: str) -> bool:
    """Whether each of a person's sentences is a question, and none is a request."""
    sentences = _SENTENCE_END.split(_TAG.sub("", _CODE.sub("", text.strip()[:_MAX_CHARS_READ])))
    clauses = (clause.strip() for sentence in sentences for clause in sentence.split(","))
    requests = (each for each in clauses if _REQUEST.match(each) and not _INQUIRY.match(each))
    return all(map(_ASKS.search, sentences)) and not any(requests)


def ends_in_question(text: str) -> bool:
    """Whether the text ends in a question, even one with options listed after it."""
    return bool(closing_questions(text))


def closing_of(text: str) -> Closing | None:
    """Returns what kind of question an agent's message ends in. Of several, the weightiest."""
    kinds = {_kind_of(question) for question in closing_questions(text)}
    return next((kind for kind in get_args(Closing) if kind in kinds), None)


def closing_questions(text: str) -> list[str]:
    """Returns the questions of the last lines, and those just before that are put to the person."""
    prose = _QUOTED_QUESTION.sub(_unquoted, _CODE.sub("", text[-_MAX_CHARS_READ:]))
    found, is_last, chars_after = list[str](), True, 0
    for line in reversed(prose.strip().splitlines()):
        sentences = _SENTENCE_END.split(line.strip())
        for each in filter(_asks, sentences):
            is_answered = each != sentences[-1] and _RHETORICAL.match(each)
            if not is_answered and (is_last or _ADDRESSED.search(each)):
                found.append(each)
        is_last &= not line.strip() or bool(_OPTION.match(line) or _AWAITS_ANSWER.match(line))
        if (chars_after := chars_after + len(line)) > _MAX_CHARS_AFTER and not is_last:
            break
    return found


def _unquoted(quotation: re.Match[str]) -> str:
    """Drops a quoted question. Its mark stays if the sentence around it is a question too."""
    before = re.split(r"[.!?]\s|\n", quotation.string[: quotation.start()])[-1]
    return "that?" if _ADDRESSED.search(before) else "that"


def _asks(sentence: str) -> bool:
    return bool(_ASKS.search(sentence) or _ASKS_TO_CHOOSE.search(sentence))


def _kind_of(question: str) -> Closing:
    if _RISK.search(question):
        return "question"
    if _SIGN_OFF.search(question) and not _OPTION.match(question):
        return "signOff"
    return "offer" if _OFFER.search(question) and not _CHOICE.search(question) else "question"
