"""Computes the features that measure how much a message overlaps a topic."""

from enum import IntEnum
from math import exp, log, log1p, sqrt
from typing import NamedTuple

from waypost_server.guard.word_classifier import tokenizer
from waypost_server.guard.word_classifier.domains import DOMAINS, GENERIC_TERMS, related_domains
from waypost_server.guard.word_classifier.parameters import UNLISTED, Lexicon, LexiconEntry
from waypost_server.guard.word_classifier.tokenizer import ENGLISH, TokenizedText, is_identifier
from waypost_server.guard.word_classifier.topic import Topic, phrase_checksums

# Where the word list does not reach, a word may be a subject or mere filler: take it as middling.
_NON_ENGLISH_ENTRY = LexiconEntry(rarity=7.8, stickiness=0.35)
_GENERIC_ENTRY = LexiconEntry(rarity=5.5, stickiness=0.3)
_DOMAIN_TERMS = frozenset().union(*DOMAINS.values())
_OPENING_TERMS = 8
_MAX_TERMS = 72
_MIN_QUOTED_PHRASES = 12
_MIN_QUOTED_SHARE = 0.7


class TermKind(IntEnum):
    COMMON = 0
    USUAL = 1
    RARE = 2
    UNLISTED = 3
    IDENTIFIER = 4


_SEEN = [f"seen_{kind.name.lower()}" for kind in TermKind]
_UNSEEN = [f"unseen_{kind.name.lower()}" for kind in TermKind]


class WeightedTerm(NamedTuple):
    kind: TermKind
    weight: float
    rate: float
    stickiness: float


class WeightedMessage:
    """A message whose terms were weighted once by the word list, to compare with many topics."""

    def __init__(self, tokenized: TokenizedText, lexicon: Lexicon) -> None:
        self.tokenized = tokenized
        self.language = _language(tokenized, lexicon)
        names = list(tokenized.terms)
        if len(names) > _MAX_TERMS:
            # This bounds the time. Around a paste, the person's own words come first or last.
            names = names[: _MAX_TERMS * 2 // 3] + names[-_MAX_TERMS // 3 :]
        self._terms = {name: self._weigh_term(name, lexicon) for name in names}
        self._phrases = phrase_checksums(tokenized)
        self._opening = frozenset(names[:_OPENING_TERMS])
        self._kinds = [sum(term.kind is kind for term in self._terms.values()) for kind in TermKind]
        self._total_weight = 1 + sum(term.weight for term in self._terms.values())
        self._total_stickiness = sum(term.stickiness for term in self._terms.values())
        self.distinctive = sorted(
            (name for name, term in self._terms.items() if term.kind is not TermKind.COMMON),
            key=lambda name: -self._terms[name].weight,
        )
        """The terms that not every conversation uses, the rarest first."""

    def features(self, topic: Topic) -> dict[str, float]:
        mentions, turns, size = topic.mentions, topic.turns, len(topic.mentions) + 20
        kinds = [0] * len(_SEEN)
        seen_weight = recent = latest = human = central = sticky = opening = 0.0
        surprises = [0.0, 0.0]
        for name in filter(mentions.__contains__, self._terms):
            kind, weight, rate, stickiness = self._terms[name]
            turn, by_human, by_agent, _ = mentions[name]
            age, uses = turns - turn, by_human + by_agent
            kinds[kind] += 1
            seen_weight += weight
            sticky += stickiness
            recent += weight / (1 + age)
            central += weight * log(uses)
            # A long session contains a common word by chance; a short one does not.
            surprises.append(log1p(sqrt(uses) / (rate * size * (2 + age))))
            if not age:
                latest += weight
            if by_human:
                human += weight
            if name in self._opening:
                opening += weight
        surprises.sort()
        surprise, count = sum(surprises), len(self._terms) + 2
        phrases = len(self._phrases.intersection(topic.phrases)) if sum(kinds) > 1 else 0
        return {
            **{_SEEN[kind]: log1p(seen) for kind, seen in enumerate(kinds)},
            **{_UNSEEN[kind]: log1p(self._kinds[kind] - seen) for kind, seen in enumerate(kinds)},
            "share_seen": seen_weight / self._total_weight,
            "share_recent": recent / self._total_weight,
            "share_human": human / self._total_weight,
            "share_central": log1p(central / self._total_weight),
            "share_sticky": sticky / (self._total_stickiness + 0.3),
            "opening": log1p(opening),
            "latest_turn": log1p(latest),
            "surprise": log1p(surprise),
            "surprise_mean": surprise / count,
            "surprise_second": surprises[-2],
            "phrases": log1p(phrases),
            "names_folder": float(any(name in self.distinctive for name in topic.folder)),
            "topic_size": log(size),
            "topic_youth": 1 / max(turns, 1),
            "terms": log(count),
            "prose": self.tokenized.prose if self.language == ENGLISH else 0.5,
        }

    def shared(self, topic: Topic) -> list[str]:
        return [name for name in self.distinctive if name in topic.mentions or name in topic.folder]

    def quotes_agent(self, topic: Topic) -> bool:
        """Whether most of it is what that window's agent wrote, in the same order."""
        mentions = filter(None, map(topic.mentions.get, self._terms))
        if sum(mention.by_agent > 0 for mention in mentions) < _MIN_QUOTED_SHARE * len(self._terms):
            return False
        needed = max(_MIN_QUOTED_PHRASES, _MIN_QUOTED_SHARE * len(self._phrases))
        return len(self._phrases.intersection(topic.phrases)) >= needed

    def changes_domain(self, topic: Topic) -> bool:
        """Whether it speaks of a domain that the session never touched, and hardly of the rest."""
        near, far, strongest = self._count_domain_terms(topic)
        return strongest >= 2 and far > 2 * near

    def keeps_domain(self, topic: Topic) -> bool:
        near, far, _ = self._count_domain_terms(topic)
        return near >= 2 and near > far

    def _count_domain_terms(self, topic: Topic) -> tuple[int, int, int]:
        """Counts its terms in the topic's domains, in unrelated ones, and in the best of those."""
        near = far = strongest = 0
        touched = {name for name, terms in DOMAINS.items() if topic.mentions.keys() & terms}
        related = related_domains(touched)
        for name, terms in DOMAINS.items():
            count = len(terms & self._terms.keys())
            if name in touched:
                near += count
            elif name not in related:
                far += count
                strongest = max(strongest, count)
        return near, far, strongest

    def _weigh_term(self, name: str, lexicon: Lexicon) -> WeightedTerm:
        entry = lexicon.entry(name)
        if is_identifier(name):
            kind = TermKind.IDENTIFIER
        elif name in GENERIC_TERMS:
            kind, entry = TermKind.COMMON, LexiconEntry(*map(min, entry, _GENERIC_ENTRY))
        elif entry.rarity < 6.3:
            kind = TermKind.COMMON
        elif entry.rarity < 7.6:
            kind = TermKind.USUAL
        elif entry is not UNLISTED:
            kind = TermKind.RARE
        elif self.language == ENGLISH:
            kind = TermKind.UNLISTED
        else:
            kind, entry = TermKind.RARE, _NON_ENGLISH_ENTRY
        weight = (max(entry.rarity - 4, 0.5) / 4) ** 1.5
        return WeightedTerm(kind, weight, exp(-entry.rarity), entry.stickiness**2)


def _language(tokenized: TokenizedText, lexicon: Lexicon) -> str:
    """Returns the language. Text with few English stop words and few known words is `OTHER`."""
    if tokenized.language != ENGLISH or tokenized.prose > 0.2:
        return tokenized.language
    known = sum(
        name in lexicon.entries or is_identifier(name) or name in _DOMAIN_TERMS
        for name in tokenized.terms
    )
    return ENGLISH if known > len(tokenized.terms) / 3 else tokenizer.OTHER
