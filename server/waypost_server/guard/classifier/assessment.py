"""The decision: does a message belong to the window that it was typed into?

A message is foreign when it fits its own window very badly, or another window far better. A false
hold costs trust and a miss only what it would have cost anyway, so every doubt admits.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf, log2
from typing import Literal

from waypost_server.guard.classifier import grammar
from waypost_server.guard.classifier.fields import CHORES
from waypost_server.guard.classifier.fit import Fit, Thresholds, shipped
from waypost_server.guard.classifier.overlap import Message
from waypost_server.guard.classifier.reading import ENGLISH, is_identifier, read
from waypost_server.guard.classifier.topic import Topic

Label = Literal["inScope", "explicitSwitch", "suspectedMisroute", "uncertain"]

MAX_CHARACTERS = 24_000
MIN_WORDS = 8
MIN_TELLING_TERMS = 2

# In log odds that a message continues a window.
SETTLED = 2.0
"""A message that fits its own window this well stays, however well it fits another."""
STRONGEST_CLAIM = 6.0
"""People give one text to several windows on purpose, so a perfect fit proves no more."""
_PLAUSIBLE = -1.0
"""A window that fits worse is nobody's home."""
_CLEAR_LEAD = 1.5
COMPANY_ALLOWANCE = 1.3
"""Beside other windows, false holds are better spent on messages that one of them claims."""
_ASIDE_ALLOWANCE = 1.2
_BREVITY_ALLOWANCE = 0.2
"""For each telling term short of `_AMPLE_TERMS`: a few new words may be a turn of phrase."""
_UNHEARD_ALLOWANCE = 2.0
"""People take their words from the agent's replies, which some harnesses cut or do not report."""
_THIN_DISCOUNT = 0.5
"""The share of the odds against a message that is forgiven in the thinnest window."""
_ONE_WORD_ALLOWANCE = 2.0
"""Between thin windows, a single word in common looks like a claim and is mostly chance."""
_FILLER_ALLOWANCE = 4.0
"""Without a word list, a window that has said much in a language claims any text in it."""
_FILLER_FREE_CLAIM = 3.0
"""One that has said little has little filler, so what it shares with a text is its subject."""
_DOUBT = 0.6
"""How near to a hold a message must come to earn a hint."""

_AMPLE_TERMS = 7
_UNTRANSLATED_TERMS = 12
_REQUEST_WORDS = 80
_SHOWN_WORDS = 5


@dataclass(frozen=True, slots=True)
class Window:
    session_id: str
    repository: str
    """Equal for all worktrees of a repository. Outside one, the workspace's path."""
    topic: Topic


@dataclass(frozen=True, slots=True)
class Assessment:
    """The words are given only for a hold or a doubt, when there is something to ask."""

    label: Label
    """Never `uncertain`, which is for a classifier that can fail."""
    doubtful: bool = False
    """Admitted, but worth a hint."""
    belongs_to: str | None = None
    """The session that clearly fits better."""
    foreign_words: tuple[str, ...] = ()
    """Words of the message that this window has not used."""
    home_words: tuple[str, ...] = ()
    """Those of them that `belongs_to` has used."""

    @property
    def admits(self) -> bool:
        return self.label == "inScope"


@dataclass(frozen=True, slots=True)
class Standing:
    """How a message stands with its own window, before any threshold."""

    odds: float
    solitary_odds: float
    """What counts when no rival claims it: infinite where missing words prove nothing."""
    unrelated: bool
    """A fresh request with nothing in common, which odds miss in a session of a line or two."""
    translated: bool


def assess(
    text: str, own: Window, others: Iterable[Window] = (), fit: Fit | None = None
) -> Assessment:
    """Judge a human message before it is added to `own.topic`. `others` may include `own`."""
    if len(text) > MAX_CHARACTERS:
        return Assessment("inScope")
    fit = fit or shipped()
    message = Message(read(text), fit.lexicon)
    if not is_comparable(message, own.topic):
        return Assessment("inScope")
    here = standing(message, own.topic, fit)
    if here.odds >= SETTLED:
        return Assessment("inScope")

    rivals = [
        (rival_odds(message, window.topic, fit), window)
        for window in others
        if window.session_id != own.session_id and window.topic.mentions
    ]
    limits = fit.thresholds
    excess = limits.alone - here.solitary_odds - (COMPANY_ALLOWANCE if rivals else 0)
    for odds, window in rivals:
        needed = _margin(limits, len(rivals), window.repository == own.repository, here.translated)
        excess = max(excess, lead(message, here, own.topic, window.topic, odds) - needed)

    label: Label
    if here.odds < 0 and _announces_switch(text, here, bool(message.shared(own.topic))):
        label = "explicitSwitch"
    elif excess > 0 or here.unrelated:
        label = "suspectedMisroute"
    elif excess > -_DOUBT:
        label = "inScope"
    else:
        return Assessment("inScope")

    home = _home(message, here, rivals)
    foreign = [name for name in message.telling if name not in own.topic.mentions]
    shared = [name for name in message.shared(home.topic) if name in foreign] if home else []
    return Assessment(
        label,
        doubtful=label == "inScope",
        belongs_to=home.session_id if home else None,
        foreign_words=_spelled(foreign, message),
        home_words=_spelled(shared, message),
    )


def is_comparable(message: Message, topic: Topic) -> bool:
    """Both have a subject. After a mere greeting, the next message is the real first one."""
    return (
        message.reading.length >= MIN_WORDS
        and len(message.telling) >= MIN_TELLING_TERMS
        and bool(topic.identity)
        and (len(topic.mentions) >= 15 or not topic.identity.keys() <= CHORES)
    )


def standing(message: Message, topic: Topic, fit: Fit) -> Standing:
    reading, shared = message.reading, len(message.shared(topic))
    odds = fit.log_odds(message.features(topic))
    odds -= _THIN_DISCOUNT * topic.thinness * min(odds, 0)
    english = message.language == ENGLISH
    if message.language not in topic.languages:
        # The words are new because the language is. Only a rival's claim counts.
        return Standing(max(odds, 0), inf, False, english)
    fresh = not (reading.replies or reading.aside or reading.trace)
    if not english:
        ample = len(message.telling) >= _UNTRANSLATED_TERMS and not topic.thinness
        return Standing(odds, inf, fresh and ample and not shared, False)
    if reading.trace:
        return Standing(odds, inf, False, True)
    unrelated = (
        fresh
        and odds < 0
        and reading.length <= _REQUEST_WORDS
        and len(message.telling) >= max(3, 6 * shared)
        and message.changes_field(topic)
    )
    allowance = _ASIDE_ALLOWANCE * reading.aside + _UNHEARD_ALLOWANCE * topic.unheard
    allowance += _BREVITY_ALLOWANCE * max(_AMPLE_TERMS - len(message.telling), 0)
    return Standing(odds, odds + allowance, unrelated, True)


def rival_odds(message: Message, topic: Topic, fit: Fit) -> float:
    odds = fit.log_odds(message.features(topic))
    return odds if odds >= _PLAUSIBLE else -inf


def lead(message: Message, here: Standing, own: Topic, rival: Topic, odds: float) -> float:
    """By how much a rival with these odds fits better."""
    ahead = min(odds, STRONGEST_CLAIM) - here.odds
    if ahead <= 0:
        return ahead
    shared = len(message.shared(rival))
    if shared < 2:
        ahead -= _ONE_WORD_ALLOWANCE * own.thinness
    if not here.translated:
        if message.language not in own.languages:
            ahead -= _FILLER_ALLOWANCE * (1 - rival.thinness)
        if shared >= max(3, len(message.telling) / 3, 3 * len(message.shared(own))):
            ahead += _FILLER_FREE_CLAIM * rival.thinness
    return ahead


def _home(message: Message, here: Standing, rivals: list[tuple[float, Window]]) -> Window | None:
    """The window that clearly fits better or, failing that, the only one in the same field."""
    best, window = max(rivals, key=lambda rival: rival[0], default=(-inf, None))
    if best - here.odds >= _CLEAR_LEAD:
        return window
    akin = [window for _, window in rivals if here.unrelated and message.keeps_field(window.topic)]
    return akin[0] if len(akin) == 1 else None


def _margin(limits: Thresholds, rivals: int, sibling: bool, translated: bool) -> float:
    doublings = log2(max(rivals, 2) / 2)
    margin = limits.margin + limits.crowding * doublings
    if sibling:
        margin = max(margin, limits.sibling_margin + limits.sibling_crowding * doublings)
    return margin if translated else margin + limits.untranslated


def _announces_switch(text: str, here: Standing, shares_terms: bool) -> bool:
    if grammar.SWITCH.match(text):
        return True
    # Another repository is also named as an example to follow, so the subject must differ too.
    differs = here.solitary_odds < _PLAUSIBLE or not shares_terms
    return differs and bool(grammar.ELSEWHERE.search(text[:300]))


def _spelled(names: list[str], message: Message) -> tuple[str, ...]:
    """An identifier stands for its parts, so they are not shown beside it."""
    spellings = message.reading.terms
    parts = {part for name in names if is_identifier(name) for part in name.split("_")}
    words = (spellings[name] for name in names if spellings[name] not in parts)
    return tuple(dict.fromkeys(words))[:_SHOWN_WORDS]
