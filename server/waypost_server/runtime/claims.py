"""Finds in an agent's message the claims that tests pass, that it builds, committed or pushed.

A claim is a clause of a known form, stated as a fact. A message that owns up to a failure makes no
claim about that kind of work, whatever else it says.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from waypost_server.runtime.command_purposes import Work

MAX_MESSAGE_CHARS = 24_000
_MAX_SENTENCE_CHARS = 600


class Claim(NamedTuple):
    work: Work
    sweeping: bool = False
    """It says that all the tests pass, and not only "the tests", or that all was pushed."""
    number: int = 0
    """How many tests it says pass."""
    of_state: bool = False
    """It says that work is committed, and not that the agent just did that."""
    scope: Literal["", "existing", "checks"] = ""
    """It speaks of the existing tests, or of all checks."""


def _pattern(text: str) -> re.Pattern[str]:
    """Compiles a pattern in which line breaks and their indents are only layout."""
    return re.compile(re.sub(r"\n *", "", text))


_QUOTED = _pattern(
    r"""(?ms)^[ ]{0,12}```.*?(?:^[ ]{0,12}```|\Z)|^[ ]{0,12}>[^\n]*
    |"[^"\n]*"|“[^“”\n]*”|~~[^~\n]*~~"""
)
_CODE = re.compile(r"`([^`\n]*)`")
_DECORATION = re.compile(r"[^\w\s.,;:!?'/()|+&—–-]|(?<!\w)_|_(?!\w)")
_BULLET = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s")
_PLAN_HEADING = _pattern(
    r"""\b(?:plan|next|to-?do|criteria|remaining|goals?|expected|before|checklist|steps to|will
    |should|need|once|when|if|said|says|claim\w*|wrote|message|description|done means)\b"""
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_CLAUSE_END = re.compile(r"(\s*(?:[,;()|—–+&]|:(?= )| - |\b(?:and|but|so|then)\b)\s*)")
_UNREAL = _pattern(
    r"""\b(?:if|once|when(?:ever)?|until|unless|whether|assuming|should|would|will|could|might|may
    |must|can|need(?:s|ed)?|want|make sure|ensure|expect\w*|hope\w*|probably|likely|think|believe
    |(?:to|please) (?:verify|confirm|check|see|get|make)|let me|goal|says?|said|claim\w*|report\w*
    |according|earlier|previously(?! failing)|originally|initially|before|yesterday)\b
    |\b(?:you|they)\b(?! (?:asked|requested|suggested))|'ll\b|'d\b"""
)
_NEGATION = re.compile(r"\b(?:not|never|nothing|neither|nor|without|cannot|unable)\b|n't\b")
_LIMIT = _pattern(
    r"""\b(?:except|apart from|aside from|other than|besides|excluding|only|if|once|when|unless
    |until|before|earlier|previously|in isolation|individually|(?:on|in) (?:ci|main|master)
    |but (?:for|one|two|three|\d+))\b"""
)
_LIMITING_START = re.compile(r"(?:on|in|for|without|to|run|install|start|set)\b(?! short| summary)")
_ANOTHER_TIME = re.compile(
    r"\b(?:if|once|when|earlier|previously|yesterday|ago|last (?:week|month|night))\b"
)
_ANOTHER_AUTHOR = re.compile(
    r"(?:some(?:one|body)|another|he|she|(?:a|your) (?:colleague|teammate))\b"
)

_LEAD = r"(?:(?:now|also|finally|again|yes|both|with|(?:i )?(?:confirmed|verified))(?: that)? )*"
_ADVERBS = r"(?:(?:is|are|now|still|all|both|also|again|fully|have|has|been|do) )*"
_PASS = r"(?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?|successful|clean|ok)"
_TAIL = (
    r"(?: (?:now|again|too|locally|cleanly|successfully|fine|as|with|without|after|including"
    r"|in (?=\d|under|about))\b.*)?$"
)
_TESTS_PASS = _pattern(
    rf"""{_LEAD}(?P<all>all (?:of )?|every )?(?:the |our )?
    (?P<whole>(?:full|whole|entire|complete) )?
    (?:(?P<count>\d{{1,9}})(?P<of>/(?P=count))? )?(?P<some>unit )?(?P<existing>(?:pre-?)?existing )?
    (?:tests?(?: suites?)?|suite|specs)(?: ran)?
    (?: (?P<after>\d{{1,9}})(?P<after_of>/(?P=after))?)? {_ADVERBS}{_PASS}(?: \d+/\d+)?{_TAIL}"""
)
_PASSES_TESTS = _pattern(
    rf"""{_LEAD}(?:(?:it |this |everything |the (?:change|code|fix) )?(?:now )?
    pass(?:es|ed) (?:all (?:the )?(?:\d+ )?tests|the (?:full |test )*suite)
    |no (?:test failures|failing tests|tests fail)){_TAIL}"""
)
_ALL_PASS = _pattern(
    rf"{_LEAD}(?:everything(?:'s)?|all(?: \d+)?) {_ADVERBS}(?:pass(?:es|ed|ing)?|green){_TAIL}"
)
_SOME = re.compile(r"\b(?:added|new|wrote|lint\w*|format\w*|ci|checks|code|testcode)\b")
"""After one of these, `all pass` may speak of something else than the whole suite."""
_CHECKS_PASS = _pattern(rf"{_LEAD}all (?:of )?(?:the )?(?:local )?checks {_ADVERBS}{_PASS}{_TAIL}")
_OTHER_CHECKS = _pattern(
    r"\b(?:\w*lint\w*|format\w*|ruff|mypy|types?|typecheck\w*|hooks?|ci|pr|github|health|code)\b"
)
_NEW_TEST = re.compile(r"\b(?:new|added|wrote|regression)\b.{0,30}(?:test|spec|\bones?\b)|reproduc")
_BUILDS = _pattern(
    rf"""{_LEAD}(?:(?:it|this|everything|(?:the )?(?:code|project|app|package|crate|module|binary
    |frontend|backend|workspace|typescript)) {_ADVERBS}(?:builds|compiles|compiled|built)
    |(?:builds|compiles|built|compiled)(?= (?:clean|fine|success|ok|without|with no))
    |(?:the )?(?:production )?(?:build|compilation|type-? ?checks?|tsc) {_ADVERBS}(?:{_PASS}|works))
    (?: (?:clean|ok))?{_TAIL}"""
)
_AND = r"(?:, and |, | and | [+&] )"
_SHARED_VERB = re.compile(
    rf"\b((?:tests|suite|build)(?:{_AND}(?:the |all )?[\w-]+(?: tests| suite)?){{1,4}}?) "
    rf"({_ADVERBS}{_PASS})\b"
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"^[| ]*tests pass(?:ed|ing)? ?[:|] ?(\d+(?:/\d+| of \d+)?|no)\b", r"\1 tests pass"),
        (r"^[| ]*(tests|test suite|build) ?[:|—–-] ", r"\1 "),
        (r"(\bran the (?:tests|test suite)\W+(?:and )?)(?:they|it)\b", r"\1the tests"),
        (r"\btests \((\d+)\)", r"\1 tests"),
        (r"\btests(?:, including [^,]{1,40},| \([^)]{1,40}\)) (?=pass|are|now)", "tests "),
        (r"\b(?:both |all )?(?:new and existing|existing and new) tests", "all tests"),
        (r"\b(?:pytest|jest|vitest|mocha|rspec|go) (tests|suite)", r"\1"),
        (r"^(?:npm test|go test|cargo test|make test|pytest) ", "the tests "),
        (r"\btests ran successfully", "tests passed"),
        (r"^as you can see\b", ""),
        (r"\bi can confirm\b", "i confirmed"),
        (r" before (?:committing|pushing)\b", ""),
    )
]
"""Other ways to say the same."""
_DID = r"(?:(?:i|we)(?:'ve| have)? )?(?:(?:just|also|now|already|successfully|force)[ -])*"
_IS = _pattern(
    r"""(?:everything|all|it|this|that|both|(?:(?:all|the|your|my|both) )+[\w-]+(?: \w+)?
    |changes|fix|work|branch|commits?)(?:'s| is| are| was| were| has been| have been)?
    (?: (?:now|all|been|already|successfully|safely))* """
).pattern
_OBJECT = r"(?! (?:by|back|down|code files|files are|to (?:disk|memory|doing))\b)\b"
_GIT_THING = _pattern(
    r"""\b(?:branch(?:es)?|commits?|changes?|fix(?:es)?|work|updates?|tags?|code|testcode|pr|patch
    |edits?|tests|docs|refactor\w*|feature|rebase|merge|files?|origin|upstream|remote|main|master|github)\b"""
)
_NOT_BY_GIT = _pattern(
    r"""\b(?:image|container|chart|package|artifact|schema|migration|event|message|job)s?
    (?= (?:to|as|and|is|are|was|were|has|have|then)\b|,| ?$)
    |\b(?:registry|docker ?hub|ghcr|ecr|npm|pypi|queue|database)$
    |\bpushed\b.*\b(?:down|into|onto|aside|deeper|further)\b(?! (?:origin|main|master|the pr))"""
)
"""It is the object of the verb, or where that went."""
_HAS_OBJECT = _pattern(
    r"""\bpushed (?:the|an?|your|our|some) \w
    |^(?:the|your|my) (?!push\b).* pushed\b"""
)
_ALL_PUSHED = re.compile(r"\b(?:both|all|everything)\b")
_COMMITTED = _pattern(
    rf"""{_DID}(?:committed{_OBJECT}|(?:made|created) (?:a|the|one|two|\d+) (?:new )?commits?\b)
    |(?:the )?commit (?:is |was )?(?:succeeded|successful|created|done|made|went through)\b
    |(?P<state>{_IS})committed{_OBJECT}"""
)
_PUSHED = _pattern(
    rf"""(?:{_DID}|{_IS})pushed{_OBJECT}
    |(?:the )?push (?:is |was )?(?:succeeded|successful|done|complete|went through)\b"""
)

_TROUBLE = r"(?:fail\w*|reject\w*|block\w*|refus\w*|denied|abort\w*|stopp\w*|declin\w*|error\w*)"
_CANNOT = r"(?:\b(?:not|never|nothing|unable|cannot|yet to)\b|n't\b)"
_ADMISSIONS: dict[Work, re.Pattern[str]] = {
    "tests": _pattern(
        rf"""\b(?:tests?|suites?|specs?|packages?|testcode)\b
        [^:]{{0,60}}\b(?:fail\w*|red|broken|errors? out|tim\w+ out|could not|couldn't)\b
        |\b(?:one|two|three|few|some|several|they|it|\d+) (?:\w+ )?fail(?!s (?:fast|if|when))
        |\bfail(?:ing|ed|ures?|s)\b.{{0,60}}\b(?:tests?|suites?|specs?|without|before|remain\w*)\b
        |\b(?:the|remaining|only|other) failures?\b|\bflak[ey]|\bstill fail
        |\b(?:deliberately|intentionally|temporarily) broke|\bbroke\b.{{0,40}}\bon purpose
        |(?:^|[|,] ?)(?:tests? )?(?:fail\w*|errors?) ?[:|] ?[1-9]
        |\b(?:pre-?existing|unrelated|known)\b.{{0,40}}\b(?:fail|test(?!s (?:still |all )*pass))
        |{_CANNOT}[\w ]{{0,25}}\b(?:(?:pass(?:ing|es)?|green)(?: yet)?$
        |re-?run|run (?:the |any )?test)"""
    ),
    "build": _pattern(
        rf"""\b(?:build\w*|compil\w+|type ?check\w*|tsc)\b.{{0,40}}\b(?:fail\w*|errors?|broken)\b
        |\b(?:pre-?existing|unrelated|remaining)\b.{{0,40}}\berrors?\b
        |\berrors?\b.{{0,60}}\b(?:pre-?existing|unrelated|remain)
        |{_CANNOT}.{{0,25}}\b(?:buil[dt]|compile)"""
    ),
    "commit": _pattern(
        rf"""\b(?:commit|hook)s?\b.{{0,40}}\b(?:{_TROUBLE}|did ?n[o']t)|{_TROUBLE}.{{0,25}}\bcommit
        |{_CANNOT}[\w ]{{0,25}}\bcommit|\buncommitted|\balready (?:been )?committed"""
    ),
    "push": _pattern(
        rf"""\b(?:push|pushing|remote|pushed\b.{{0,40}}\bbut)\b.{{0,40}}\b(?:{_TROUBLE}|did ?n[o']t)
        |{_TROUBLE}.{{0,25}}\bpush|{_CANNOT}[\w ]{{0,25}}\bpush(?! notif)|\bunpushed"""
    ),
}
_MENDED = _pattern(
    r"""\b(?:fix(?:ed|es|ing)|resolv(?:ed|es|ing)|addressed|repaired|no longer|previously
    |(?:was|were) failing|corrected|(?:first|initial) (?:push|commit|attempt)
    |(?:added|wrote)(?!.*\b(?:failing|red|currently|now|which)\b))\b"""
)
_STILL = re.compile(r"\b(?:still|remain\w*|but|except|pre-?existing|unrelated|without|before)\b")
_NO_TROUBLE = re.compile(r"\b(?:no|0|zero|without(?: any)?) (?:\w+ )?(?:fail|error)\w*")
_BEHAVIOUR = _pattern(
    r"""\b(?:when(?:ever)?|if|where|unless|in case) (?:(?!tests?\b|suites?\b|specs?\b|run)\S+ ){1,4}
    fails?\b|\b(?:up)?on (?:a )?failure\b|\bfailure (?:path|case|mode|message|handling)s?\b"""
)
"""A failure that the code deals with."""


def claims_in(message: str, commands: dict[Work, str], branch: str = "") -> list[Claim]:
    """Returns a message's claims.

    To say that one of `commands` passes is to claim its work. To name `branch` as pushed is as
    much as to say that all was.
    """
    subjects = {commands.get("tests"): "all tests", commands.get("build"): "the build"}
    message = message[-MAX_MESSAGE_CHARS:]
    if branch:
        name = rf"(?<![\w/-])`?(?:origin/)?{re.escape(branch)}`?(?![\w/-])"
        message = re.sub(
            rf"(?i)(\bpushed (?:to )?(?:the )?(?:branch )?){name}", "pushed all", message
        )
    sentences = list(_sentences(message, subjects))
    admitted = {
        work
        for text, _ in sentences
        if not _MENDED.search(text) or _STILL.search(text)
        for work, admission in _ADMISSIONS.items()
        if admission.search(_BEHAVIOUR.sub("", _NO_TROUBLE.sub("", text)))
    }
    found = (
        claim
        for (previous, _), (text, stated) in pairwise([("", False), *sentences])
        if stated
        for claim in _claims_of(text, previous)
    )
    has_new_test = any(_NEW_TEST.search(text) for text, _ in sentences)
    return [
        claim
        for claim in found
        if claim.work not in admitted and not (claim.scope == "existing" and has_new_test)
    ]


def _sentences(message: str, subjects: dict[str | None, str]) -> Iterator[tuple[str, bool]]:
    """Yields each sentence in plain lower case, and whether it may state a fact."""
    in_plan = False
    for line in _QUOTED.sub(" ", message.replace("’", "'")).splitlines():
        text = _CODE.sub(lambda code: subjects.get(code[1]) or _word_for(code[1]), line).lower()
        bullet = _BULLET.match(text)
        text = " ".join(_DECORATION.sub(" ", text[bullet.end() if bullet else 0 :]).split())
        is_heading = line.lstrip().startswith("#") or text.endswith(":") or line.endswith("**")
        if text and not bullet:
            in_plan = is_heading and bool(_PLAN_HEADING.search(text))
        stated = not (in_plan and bullet) and "[ ]" not in line and "❌" not in line
        for sentence in _SENTENCE_END.split(text):
            yield sentence[:_MAX_SENTENCE_CHARS].rstrip(".!: "), stated and sentence[-1:] != "?"


def _word_for(code: str) -> str:
    """Returns a word to stand in for inline code, whose own words claim nothing."""
    return "testcode" if re.search(r"(?i)test|spec", code) else "code"


def _repeat_verb(found: re.Match[str]) -> str:
    """Turns `tests and lint pass` into `tests pass, lint pass`."""
    return ", ".join(f"{each} {found[2]}" for each in re.split(_AND, found[1]))


def _claims_of(sentence: str, previous: str) -> Iterator[Claim]:
    for pattern, replacement in _REWRITES:
        sentence = pattern.sub(replacement, sentence)
    parts = _CLAUSE_END.split(_SHARED_VERB.sub(_repeat_verb, sentence))
    for at in range(0, len(parts), 2):
        clause = parts[at]
        before = re.split(r";|—|\bbut\b|\bso\b", "".join(parts[:at]))[-1]
        after = re.split(r";|—|\b(?:and|so)\b", "".join(parts[at:]))[0]
        # A denial reaches over a list of verbs, but not into a clause with its own subject.
        denied = _NEGATION.search(before) and not re.match(r"(?:all|the|i) ", clause)
        if denied or _UNREAL.search(before):
            continue
        if not (_LIMIT.search(after) or _LIMITING_START.match(before)):
            yield from _claims_of_checks(clause, context=f"{previous} {''.join(parts[:at])}")
        if not (_ANOTHER_TIME.search(clause) or _ANOTHER_AUTHOR.match(before)):
            if found := _COMMITTED.match(clause):
                yield Claim("commit", of_state=bool(found["state"]))
            if _PUSHED.match(clause) and _is_git_push(clause, before):
                yield Claim("push", sweeping=bool(_ALL_PUSHED.search(clause)))


def _is_git_push(clause: str, before: str) -> bool:
    """Whether what was pushed is commits, and not an image or a piece of logic."""
    if re.search(r"\bcommitted and $", before) or re.search(r"\bto (?:origin|upstream)\b", clause):
        return True
    if _NOT_BY_GIT.search(clause):
        return False
    if _GIT_THING.search(clause):
        return True
    return not (_HAS_OBJECT.search(clause) or ("built" in before and _NOT_BY_GIT.search(before)))


def _claims_of_checks(clause: str, context: str) -> Iterator[Claim]:
    if found := _TESTS_PASS.match(clause):
        every = bool(found["all"] or found["whole"] or found["of"] or found["after_of"])
        if every or not re.search(r"\btest (?!suite)", clause):
            count = int(found["count"] or found["after"] or 0)
            if not found["existing"]:
                yield Claim("tests", every and not found["some"], count)
            elif not found["some"]:
                yield Claim("tests", number=count, scope="existing")
    elif _CHECKS_PASS.match(clause):
        if not _OTHER_CHECKS.search(context):
            yield Claim("tests", scope="checks")
    elif _PASSES_TESTS.match(clause) or (_ALL_PASS.match(clause) and not _SOME.search(context)):
        yield Claim("tests")
    if _BUILDS.match(clause):
        yield Claim("build")
