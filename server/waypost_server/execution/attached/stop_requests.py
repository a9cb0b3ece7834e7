"""Tells whether a person's message asks the agent to stop, or to wait for them. Pure.

A message is read clause by clause. It asks to stop if a whole clause says so, and no later one asks
for work: "stop using tabs" is no such clause, and "Stop. Use spaces." goes on to ask for work. In
doubt it is a request to stop, since that only puts off a review, and the person is told.
"""

import re
from collections.abc import Iterator

MAX_CHARS_READ = 4000
SHORT_CHARS = 600
"""A longer message has pasted text, so only its first and last paragraphs are the person's."""


def _pattern(text: str) -> re.Pattern[str]:
    """Compiles lines of alternatives."""
    return re.compile("|".join(line.strip() for line in text.strip().splitlines()))


_QUOTED = re.compile(
    r"```.*?```|`[^`\n]*`|\"[^\"\n]*\"|“[^”\n]*”|^>[^\n]*", re.DOTALL | re.MULTILINE
)
_SENTENCE_END = re.compile(r"(?<=[.!?;…])\s+|[\n。！？]")
_JOINT = re.compile(r"([,:，—–(]|\.{2,}|\s-+\s|\b(?:and then|and|then|but|so|because)\b)")
_OPENING = re.compile(
    r"(?:(?:actually|ok|okay|no|nope|nah|oh|hm+|u+h+|ugh|oops|whoa|woah|hey|well|sorry|please|pls"
    r"|just|now|alright|yes|yeah|also|first|instead|maybe|for now|on second thoughts?"
    r"|you know what|i said|i think|let'?s|let us|(?:can|could|would|will) (?:you|we)"
    r"|(?:you|we) (?:can|may|should)|i(?: want| need|'d like) you to|go ahead)(?: |$))*"
)
_CLOSING = re.compile(
    r"(?:(?:^| )(?:please|pls|now|right now|for now|for today|for tonight|for the (?:day|moment)"
    r"|(?:right )?(?:t?here)|immediately|thanks|thank you|ok|again|first|yet|after that"
    r"|(?:for )?(?:a|one|\d+) (?:sec|second|minute|min|moment|bit|while)s?))*$"
)
_IT = (
    r"(?:it|that|this|them|those|these|everything|anything|(?:it|that) all|all of (?:it|that|this)"
    r"|(?:all )?(?:the|that|this|those|these|your|any) (?:last |whole )?"
    r"(?:task|work|changes?|edits?|thing|idea|code|files)"
    r"|what you(?:'re| are)? (?:just )?(?:did|doing))"
)
_GO_ON = (
    r"(?:continue|proceed|go on|go (?:any )?further|carry on|keep going|start|bother"
    rf"|(?:do|change|touch|edit|implement|write|fix) {_IT}(?: else| more)?"
    r"|make (?:any )?(?:more |further |other )?(?:changes|edits))"
)
_UNTIL = r"(?: (?:(?:until|till|while|before) (?:i|we)|before you)\b.*)?"
_STOP = _pattern(
    rf"""
    (?:stop ?)+(?: {_IT}| working| editing| coding| making changes| changing things)?{_UNTIL}
    (?:stop working on|stop work on|hold off on|give up on|forget about|never ?mind) {_IT}
    (?:hold on|hold up|hold off|hold it|hold that thought|hang on|stand by|stand down){_UNTIL}
    (?:pause|halt|abort|cancel|abandon|scrap|scratch|park|shelve)(?: {_IT})?{_UNTIL}
    (?:leave|forget) {_IT}(?: alone| be| as(?: it)? is| as it was| at that| with me| to me)?
    (?:wait ?)+ (?:for (?:me|us|my|our|further)|(?:until|till|while) (?:i|we))\b.*
    (?:don'?t|do not|not|no need to) {_GO_ON}(?: yet| after all)?{_UNTIL}
    drop (?:it|th(?:e|is) (?:task|whole thing|idea))|make no (?:more |further )?changes
    never ?mind|nvm|give up|(?:that'?s |that is )?enough|call it a day|take a break
    do nothing(?: else| more)?|no (?:more|further) (?:changes|edits|work)|put {_IT} on hold
    i(?:'ll| will) (?:take (?:it|this) from(?: here)?|take over)
    i(?:'ll| will) (?:do|fix|finish|handle) {_IT} myself
    (?:we'?re|we are) (?:stopping|not doing {_IT})|i don'?t (?:want|need) {_IT} any ?more
    stopp|warte|arr[êe]te|attends|espera|detente|стоп|подожди|やめて|待って|停止?|停下|暂停|等一下|算了
    """
)
_WAIT = _pattern(
    r"""
    (?:wait ?)+|not yet|i(?:'ve| have)? changed my mind
    (?:let me|i(?: need| want| have|'d like) to) (?:think|check|look|read|review|talk)\b.*
    (?:give me )?(?:a|one) (?:sec|second|minute|moment)|let me see
    """
)
"""These also open a correction, so they count only where the message says nothing else."""
_UNDO = _pattern(
    rf"""
    (?:undo|revert|roll back|discard)(?: {_IT})?|throw {_IT} away
    (?:roll|put|change) {_IT} back(?: (?:as|how|the way) (?:it was|they were))?
    """
)
_WORK = re.compile(
    r"(?:add|adjust|apply|build|carry on|change|continue|convert|create|delete|do(?! not| you| we)"
    r"|extract|finish|fix|go (?:on|with|back to)|handle|implement|keep (?:going|working)|make|move"
    r"|proceed|put|redo|refactor|remove|rename|replace|restart|resume|retry|return|rewrite|round"
    r"|run|set|split|start|switch|try|update|use|work on|write)\b"
    r"|(?!(?:i|why|what|how|should|we need to (?:talk|think|discuss|ask|wait))"
    r"\b).*\b(?:should(?:n't)?|must|needs? to|has to|instead)\b"
    r"|i(?: want|'d like| meant| would like)\b"
)
_WINDS_UP = re.compile(
    r"(?:undo|revert|roll back|discard|restore|remove|delete|commit|push|save|finish|run|summar)"
)
_ABOUT_THE_WORK = re.compile(r"(?:i|you|that|this|it)\b.*|.*\b(?:it|that|this|them|wrong)")
_THANKS = r"thanks|thank you|thx|ty|cheers|good|great|cool|fine|perfect|got it"
_PLEASANTRY = re.compile(rf"(?:{_THANKS})?")


def asks_to_stop(text: str) -> bool:
    """Whether the agent is to do no more on the task until the person says so."""
    stops, hesitates, says_more = False, False, False
    for clause, may_be_listed in _clauses(text):
        bare = _CLOSING.sub("", clause)
        if _STOP.fullmatch(bare) and not (may_be_listed and " " not in clause):
            stops = True
        elif any(map(_WAIT.fullmatch, (clause, bare))) or _UNDO.fullmatch(bare):
            hesitates = True
        elif not _PLEASANTRY.fullmatch(bare):
            says_more, stops = True, stops and not _WORK.match(clause)
    return stops or (hesitates and not says_more)


def asks_for_work(text: str) -> bool:
    return any(_WORK.match(clause) for clause, _ in _clauses(text))


def is_pleasantry(text: str) -> bool:
    """Whether the message only thanks or acknowledges. "Yes" and "go ahead" do more than that."""
    words = " ".join(re.findall(r"\w+", text[:SHORT_CHARS].lower()))
    return bool(re.fullmatch(rf"(?:(?:ok|okay|alright|{_THANKS})(?: |$))+", words))


def _clauses(text: str) -> Iterator[tuple[str, bool]]:
    """Yields each clause, and whether it may be an item of a list, as in "play, pause and stop"."""
    own = _QUOTED.sub("quoted", text.strip()[:MAX_CHARS_READ]).lower().replace("’", "'")
    if len(own) > SHORT_CHARS and len(paragraphs := own.split("\n\n")) > 2:
        own = f"{paragraphs[0]}\n{paragraphs[-1]}"
    in_list = False
    for sentence in _SENTENCE_END.split(own):
        joint, may_be_listed = "", in_list
        for index, part in enumerate(_JOINT.split(sentence)):
            if index % 2:
                joint = part
                continue
            words = " ".join(re.findall(r"[\w']+", part))
            if clause := _OPENING.sub("", words, count=1):
                yield clause, may_be_listed and "then" not in joint
                may_be_listed |= not _leads_to_a_stop(_CLOSING.sub("", clause))
        in_list |= sentence.rstrip().endswith(":")


def _leads_to_a_stop(clause: str) -> bool:
    kinds = (_STOP, _WAIT, _UNDO, _PLEASANTRY, _ABOUT_THE_WORK)
    return bool(_WINDS_UP.match(clause)) or any(kind.fullmatch(clause) for kind in kinds)
