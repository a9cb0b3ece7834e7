"""Tells whether a person's message asks the agent to stop, or asks it for work. Pure.

A message is read clause by clause. It asks to stop if a whole clause says so, and no later one is
an order to work now: "stop using tabs" is no such clause, and "Stop. Use spaces." is such an order.
A reason, a plan for tomorrow or an order to clear up is none. In doubt it is a request to stop,
since that only puts off a review, and the person is told.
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
    r"|dude|man|bro|mate|wtf|ffs|omg|god|jesus|seriously|claude|codex|gemini|right|sure|yep"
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
_GO_ON_LATER = r"(?:continue|carry on|resume|pick (?:it|this) up) (?:tomorrow|later)"
"""After an order it may describe a feature, as in "let users save and continue later"."""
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
    (?:that'?s|that is) (?:all|it) for (?:today|tonight|now)|done for (?:today|the day)
    (?:we'?re|we are) (?:stopping|done|not doing {_IT})|i don'?t (?:want|need) {_IT} any ?more
    we(?:'ll| will) {_GO_ON_LATER}
    stopp|warte|arr[êe]te|attends|espera|detente|стоп|подожди|やめて|待って|停止?|停下|暂停|等一下|算了
    """
)
_LIMIT = _pattern(
    r"""
    (?:don'?t|do not) (?:change|touch|edit) (?:it|that|this|them|those|these|the code|the files)
    (?:don'?t|do not) (?:do|change|touch|edit) anything (?:else|more)
    (?:do|change|touch) nothing (?:else|more)
    (?:don'?t make any|do not make any|make no|no) (?:further|other) (?:changes|edits)
    leave (?:it|that|this|them|everything) alone
    """
)
"""Beside an order these say how far it goes. Without one, they ask to stop."""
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
_ORDER = re.compile(
    r"(?:add|adjust|apply|build|cap|carry on|change|complete|continue|convert|correct|create|debug"
    r"|do(?! not| you| we| i\b)"
    r"|document|edit|extract|finish|fix|get .*(?:green|pass\w*|work\w*|done)"
    r"|go (?:ahead|on|with|back to|for it)|handle|implement|improve|keep (?:going|working|at)|make"
    r"|move|pick (?:it )?up|proceed|put|redo|refactor|rename|replace|rerun|restart|resume|retry"
    r"|return|rewrite|round|run|set|simplify|solve|split|start|switch|try|update|use|work on|write)"
    r"\b(?! (?:is|was|are|were|has|looks|seems|fail\w+|no|nothing|git|sure (?:no\w*|you don't))\b)"
    r"|(?:it|that|this) should .* instead\b"
    r"|(?:go|back to work|weiter|continúa|sigue|продолжай|続けて|继续)$"
)
_NOT_NOW = re.compile(
    r"\b(?:tomorrow|later|tonight|another (?:day|time)|next (?:week|time|session)|myself|by hand"
    r"|in the (?:morning|afternoon|evening)|in (?:an?|\d+) (?:hour|minute|min|bit|while)s?"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|after (?:lunch|dinner|the (?:meeting|call|break))"
    r"|(?:continue|go on|carry on|resume|proceed) (?:only )?(?:when|once|after|if)"
    r"|(?:when|once|after|if) (?:i|we)(?:'m| am| say| tell| get| come| give| have|'ve|'re))\b"
)
_CLEARS_UP = re.compile(
    r"(?:^|\b(?:i|to|also) )(?:undo|revert|roll back|discard|restore|stash|commit|push|clean up)\b"
    r"|\bwrite down\b|\b(?:set|put) \w+ aside\b"
    r"|\b(?:roll|put|change|move|set|switch) (?:\S+ ){1,4}back\b|\b(?:as|how|the way) it was\b"
    r"|\b(?:remove|delete) (?:what|everything|all|your)\b"
    r"|\b(?:write|make|update) (?:\w+ ){0,3}(?:summary|note|hand-?off)\b"
    r"|\b(?:todo|note|comment|mark|write)\b.*\bwhere you left off\b"
)
_HANDS_IN = re.compile(r"(?:commit|push)(?: it| that)?")
_GOES_ON = re.compile(r"(?:go on|go ahead|continue|carry on|keep going|resume|proceed)\b")
_ASSENT = re.compile(r"go ahead|go for it|go|do (?:it|that|so)")
_OTHER_SUBJECT = re.compile(r"(?:i|we|let me|why|what|how|did|should)\b")
"""What "and" joins to such a clause is no order, as in "I'll look and fix it"."""
_COMPLAINT = re.compile(
    r"(?:that'?s|that is|this is|it'?s) (?:all )?(?:wrong|not right|not what i (?:meant|want\w*))"
    rf"|i (?:don'?t|do not|didn'?t) (?:want|like|need|ask for) {_IT}"
)
_CONDITION = re.compile(r"(?:if|when|unless|on|otherwise)\b")
_CONTROL = re.compile(r"\b(?:start|play|pause|resume|restart|record|run|go|next)$")
_WINDS_UP = re.compile(
    r"(?:undo|revert|roll back|discard|restore|remove|delete|commit|push|save|finish|run|summar)"
)
_ABOUT_THE_WORK = re.compile(r"(?:i|you|that|this|it)\b.*|.*\b(?:it|that|this|them|wrong)")
_THANKS = r"thanks|thank you|thx|ty|cheers|good|great|cool|fine|perfect|got it"
_PLEASANTRY = re.compile(rf"(?:{_THANKS})?")


def asks_to_stop(text: str) -> bool:
    """Whether the agent is to do no more on the task until the person says so."""
    stops = limits = orders = hesitates = says_more = False
    for clause, may_be_listed in _clauses(text):
        bare = _CLOSING.sub("", clause)
        if _LIMIT.fullmatch(bare) and not clause.endswith((" yet", " for now")):
            limits = True
        elif (
            any(map(_STOP.fullmatch, (clause, bare))) and not (may_be_listed and " " not in clause)
        ) or (re.fullmatch(_GO_ON_LATER, bare) and not may_be_listed):
            stops = True
        elif any(map(_WAIT.fullmatch, (clause, bare))) or _UNDO.fullmatch(bare):
            hesitates = True
        elif _is_order(clause):
            stops, orders, says_more = False, True, True
        elif not (_PLEASANTRY.fullmatch(bare) or _COMPLAINT.fullmatch(bare)):
            says_more, orders = True, orders or clause.startswith("only ")
    return stops or (limits and not orders) or (hesitates and not says_more)


def asks_for_work(text: str, answers_a_question: bool = False) -> bool:
    """Whether it has an order to work now. As an answer, "go ahead" means only what was asked.

    Where something is put off, an order may only prepare for that, unless it is to go on.
    """
    orders = [clause for clause, _ in _clauses(text) if _is_order(clause)]
    if answers_a_question:
        orders = [each for each in orders if not _ASSENT.fullmatch(_CLOSING.sub("", each))]
    return any(map(_GOES_ON.match, orders)) if _puts_off(text) else bool(orders)


def winds_up(text: str) -> bool:
    """Whether it asks to take work back, to put it away or to leave it, which is no new work."""
    clauses = [clause for clause, _ in _clauses(text)]
    # "Divide by 100 and commit" is work.
    clauses = [each for at, each in enumerate(clauses) if not (at and _HANDS_IN.fullmatch(each))]
    is_left = _puts_off(text) and not any(map(_is_order, clauses))
    return is_left or any(map(_CLEARS_UP.search, clauses))


def _puts_off(text: str) -> bool:
    """Whether it leaves something for later, or for the person."""
    return any(_NOT_NOW.search(clause) for clause, _ in _clauses(text))


def offers_to_clear_up(question: str) -> bool:
    words = question.lower()
    return bool(_CLEARS_UP.search(words) or re.search(r"\b(?:remove|delete|drop)\b", words))


def _is_order(clause: str) -> bool:
    return bool(_ORDER.match(clause)) and not (_NOT_NOW.search(clause) or _CLEARS_UP.search(clause))


def is_pleasantry(text: str) -> bool:
    """Whether the message only thanks or acknowledges. "Yes" and "go ahead" do more than that."""
    words = " ".join(re.findall(r"\w+", text[:SHORT_CHARS].lower()))
    return bool(re.fullmatch(rf"(?:(?:ok|okay|alright|{_THANKS})(?: |$))+", words))


def _clauses(text: str) -> Iterator[tuple[str, bool]]:
    """Yields each clause, and whether it may be an item of a list, as in "play, pause and stop"."""
    own = _QUOTED.sub("quoted", text.strip()[:MAX_CHARS_READ]).lower().replace("’", "'")
    if len(own) > SHORT_CHARS and len(paragraphs := own.split("\n\n")) > 2:
        own = f"{paragraphs[0]}\n{paragraphs[-1]}"
    own, in_list = own.replace("go ahead and ", ""), False
    for sentence in _SENTENCE_END.split(own):
        joint, previous, may_be_listed, enumerates = "", "", in_list, in_list
        for index, part in enumerate(_JOINT.split(sentence)):
            if index % 2:
                joint = part
                continue
            words = " ".join(re.findall(r"[\w']+", part))
            clause = _OPENING.sub("", words, count=1) or "go ahead" * words.endswith("go ahead")
            if not clause:
                continue
            if joint.startswith(("and", "then")) and _OTHER_SUBJECT.match(previous):
                clause = f"i {clause}" if _is_order(clause) else clause
            # "Stop" is so seldom anything else that it takes more to make it an item.
            yield (
                clause,
                (enumerates if clause == "stop" else may_be_listed) and "then" not in joint,
            )
            may_be_listed |= not _leads_to_a_stop(_CLOSING.sub("", clause))
            enumerates |= may_be_listed and bool(
                _CONTROL.search(clause) or _CONDITION.match(clause)
            )
            previous = clause
        in_list |= sentence.rstrip().endswith(":")


def _leads_to_a_stop(clause: str) -> bool:
    kinds = (_STOP, _WAIT, _UNDO, _PLEASANTRY, _ABOUT_THE_WORK)
    return bool(_WINDS_UP.match(clause)) or any(kind.fullmatch(clause) for kind in kinds)
