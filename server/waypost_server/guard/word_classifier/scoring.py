"""Predicts from its words whether a message belongs to the window that it was typed into.

It does not if it fits its own window very badly, or another window far better. A false hold costs
trust, and a miss only what it would have cost anyway, so every doubt admits.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf, log2

from waypost_protocol.batches import Label
from waypost_server.guard.word_classifier import stop_words
from waypost_server.guard.word_classifier.features import WeightedMessage
from waypost_server.guard.word_classifier.message_length import MAX_CHARACTERS, is_comparable
from waypost_server.guard.word_classifier.parameters import Parameters, Thresholds, load_fit
from waypost_server.guard.word_classifier.tokenizer import ENGLISH, is_identifier, tokenize
from waypost_server.guard.word_classifier.topic import Topic

# All in log odds that a message continues a window. An allowance counts against holding it.
CLEARLY_IN_SCOPE = 3.0
"""A message that fits its own window this well stays, however well it fits another."""
MAX_OTHER_ODDS = 6.0
"""The cap on another window's odds: people take one subject to several windows on purpose."""
_MIN_OTHER_ODDS = -1.0
"""A window that fits worse than this is never where a message belongs."""
_CLEAR_LEAD = 1.5
OTHER_WINDOWS_ALLOWANCE = 0.85
"""Applies beside other windows: false holds are better spent on messages that fit one of them."""
_ASIDE_ALLOWANCE = 1.2
_PASTE_ALLOWANCE = 1.5
"""Applies to pasted text: its author's words are new here, even when its subject is not."""
_BREVITY_ALLOWANCE = 0.2
"""Applies per distinctive term short of `_ENOUGH_TERMS`: a few new words may be mere phrasing."""
_MISSING_REPLIES_ALLOWANCE = 2.0
"""Applies where a harness cuts or omits the agent's replies, from which people take their words."""
_SPARSE_DISCOUNT = 0.5
"""The share of the odds against a message that is forgiven in the sparsest window."""
_SPARSE_ALLOWANCE = 0.5
"""Applies to another window's lead over the sparsest one, whose subject is still widening."""
_ONE_WORD_ALLOWANCE = 2.0
"""Applies when a single word is shared, which between sparse windows is mostly chance."""
_FILLER_ALLOWANCE = 4.0
"""Applies with no word list, where a window that has said much in a language fits any text."""
_FILLER_FREE_BONUS = 3.0
"""Goes to a window that has said little in it, as what that shares with a text is its subject."""
_HINT_MARGIN = 0.6
"""How near to a hold a message must come to earn a hint."""

_ENOUGH_TERMS = 7
_ENOUGH_FOREIGN_TERMS = 12
_MAX_REQUEST_WORDS = 80
_MAX_SHOWN_WORDS = 5


@dataclass(frozen=True, slots=True)
class WindowTopic:
    session_id: str
    repository: str
    """Identifies its repository, across worktrees. Outside one, the workspace's path."""
    topic: Topic


@dataclass(frozen=True, slots=True)
class Prediction:
    """Where a message belongs. The words are given only for a hold or a hint."""

    label: Label
    """Never `uncertain`, which is for a classifier that can fail."""
    doubtful: bool = False
    """Admitted, but worth a hint."""
    belongs_to: str | None = None
    """The session that clearly fits better."""
    new_words: tuple[str, ...] = ()
    """Words of the message that this window has not used."""
    target_words: tuple[str, ...] = ()
    """Those of them that `belongs_to` has used."""

    @property
    def admits(self) -> bool:
        return self.label == "inScope"


@dataclass(frozen=True, slots=True)
class OwnScore:
    """How well a message fits its own window, before any threshold."""

    odds: float
    odds_alone: float
    """The odds that count when no other window fits: infinite where missing words prove nothing."""
    unrelated: bool
    """It is a new request with nothing in common, which the odds miss in a very short session."""
    english: bool


def predict(
    text: str,
    own: WindowTopic,
    others: Iterable[WindowTopic] = (),
    parameters: Parameters | None = None,
) -> Prediction:
    """Classifies a human message before it is added to `own.topic`. `others` may include `own`."""
    if len(text) > MAX_CHARACTERS:
        return Prediction("inScope")
    parameters = parameters or load_fit()
    message = WeightedMessage(tokenize(text), parameters.lexicon)
    if not is_comparable(message, own.topic):
        return Prediction("inScope")
    here = own_score(message, own.topic, parameters)
    if here.odds >= CLEARLY_IN_SCOPE:
        return Prediction("inScope")

    candidates = [
        (other_odds(message, window.topic, parameters), window)
        for window in others
        if window.session_id != own.session_id and window.topic.mentions
    ]
    # On one repository, people carry one agent's findings to another.
    if any(
        window.repository == own.repository and odds > 0 and message.quotes_agent(window.topic)
        for odds, window in candidates
    ):
        return Prediction("inScope")
    thresholds = parameters.thresholds
    excess = thresholds.alone - here.odds_alone - (OTHER_WINDOWS_ALLOWANCE if candidates else 0)
    for odds, window in candidates:
        sibling = window.repository == own.repository
        needed = _required_lead(thresholds, len(candidates), sibling, here.english)
        excess = max(excess, odds_lead(message, here, own.topic, window.topic, odds) - needed)

    label: Label
    if here.odds < 0 and _announces_switch(text, here, bool(message.shared(own.topic))):
        label = "explicitSwitch"
    elif excess > 0 or here.unrelated:
        label = "suspectedMisroute"
    elif excess > -_HINT_MARGIN:
        label = "inScope"
    else:
        return Prediction("inScope")

    target = _best_window(message, here, candidates)
    new = [name for name in message.distinctive if name not in own.topic.mentions]
    shared = [name for name in message.shared(target.topic) if name in new] if target else []
    return Prediction(
        label,
        doubtful=label == "inScope",
        belongs_to=target.session_id if target else None,
        new_words=_display_words(new, message),
        target_words=_display_words(shared, message),
    )


def own_score(message: WeightedMessage, topic: Topic, parameters: Parameters) -> OwnScore:
    tokenized, shared = message.tokenized, len(message.shared(topic))
    odds = parameters.log_odds(message.features(topic))
    odds -= _SPARSE_DISCOUNT * topic.sparseness * min(odds, 0)
    english = message.language == ENGLISH
    if message.language not in topic.languages:
        # The words are new because the language is. Only another window's lead counts.
        return OwnScore(max(odds, 0), inf, False, english)
    borrowed = tokenized.has_diagnostic or tokenized.has_paste
    fresh = not (tokenized.is_reply or tokenized.is_aside or borrowed)
    if not english:
        enough = len(message.distinctive) >= _ENOUGH_FOREIGN_TERMS and not topic.sparseness
        return OwnScore(odds, inf, fresh and enough and not shared, False)
    if tokenized.has_diagnostic:
        return OwnScore(odds, inf, False, True)
    unrelated = (
        fresh
        and odds < 0
        and tokenized.length <= _MAX_REQUEST_WORDS
        and len(message.distinctive) >= max(3, 6 * shared)
        and message.changes_domain(topic)
    )
    allowance = _ASIDE_ALLOWANCE * tokenized.is_aside + _PASTE_ALLOWANCE * tokenized.has_paste
    allowance += _MISSING_REPLIES_ALLOWANCE * topic.reply_shortfall
    allowance += _BREVITY_ALLOWANCE * max(_ENOUGH_TERMS - len(message.distinctive), 0)
    return OwnScore(odds, odds + allowance, unrelated, True)


def other_odds(message: WeightedMessage, topic: Topic, parameters: Parameters) -> float:
    odds = parameters.log_odds(message.features(topic))
    return odds if odds >= _MIN_OTHER_ODDS else -inf


def odds_lead(
    message: WeightedMessage, here: OwnScore, own: Topic, other: Topic, odds: float
) -> float:
    """Returns by how much another window, with these odds, fits better than the own one."""
    ahead = min(odds, MAX_OTHER_ODDS) - here.odds
    if ahead <= 0:
        return ahead
    ahead -= _ASIDE_ALLOWANCE / 2 * message.tokenized.is_aside
    ahead -= _SPARSE_ALLOWANCE * own.sparseness
    shared = len(message.shared(other))
    if shared < 2:
        ahead -= _ONE_WORD_ALLOWANCE * own.sparseness
    if not here.english:
        if message.language not in own.languages:
            ahead -= _FILLER_ALLOWANCE * (1 - other.sparseness)
        if shared >= max(3, len(message.distinctive) / 3, 3 * len(message.shared(own))):
            ahead += _FILLER_FREE_BONUS * other.sparseness
    return ahead


def _best_window(
    message: WeightedMessage, here: OwnScore, candidates: list[tuple[float, WindowTopic]]
) -> WindowTopic | None:
    """Returns the window that clearly fits better or, failing that, the only one in the domain."""
    best, window = max(candidates, key=lambda other: other[0], default=(-inf, None))
    if best - here.odds >= _CLEAR_LEAD:
        return window
    same_domain = [w for _, w in candidates if here.unrelated and message.keeps_domain(w.topic)]
    return same_domain[0] if len(same_domain) == 1 else None


def _required_lead(thresholds: Thresholds, candidates: int, sibling: bool, english: bool) -> float:
    doublings = log2(max(candidates, 2) / 2)
    margin = thresholds.margin + thresholds.crowding * doublings
    if sibling:
        margin = max(margin, thresholds.sibling_margin + thresholds.sibling_crowding * doublings)
    return margin if english else margin + thresholds.untranslated


def _announces_switch(text: str, here: OwnScore, shares_terms: bool) -> bool:
    if stop_words.TOPIC_SWITCH.match(text):
        return True
    # Another repository is also named as an example to follow, so the subject must differ too.
    differs = here.odds_alone < _MIN_OTHER_ODDS or not shares_terms
    return differs and bool(stop_words.OTHER_PROJECT.search(text[:300]))


def _display_words(names: list[str], message: WeightedMessage) -> tuple[str, ...]:
    """Returns terms as they were typed, leaving out the parts of an identifier that is shown."""
    spellings = message.tokenized.terms
    parts = {part for name in names if is_identifier(name) for part in name.split("_")}
    words = (spellings[name] for name in names if spellings[name] not in parts)
    return tuple(dict.fromkeys(words))[:_MAX_SHOWN_WORDS]
