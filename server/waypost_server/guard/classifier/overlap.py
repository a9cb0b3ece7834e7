"""How a message overlaps a topic, as the features that the fit weighs."""

from enum import IntEnum
from math import exp, log, log1p, sqrt
from typing import NamedTuple

from waypost_server.guard.classifier.fields import CHORES, FIELDS, within_reach
from waypost_server.guard.classifier.fit import UNLISTED, Entry, Lexicon
from waypost_server.guard.classifier.reading import ENGLISH, OTHER, Reading, is_identifier
from waypost_server.guard.classifier.topic import Topic, checksums

# Where the word list does not reach, a word may be a subject or mere filler: take it as middling.
_UNTRANSLATED = Entry(rarity=7.8, stickiness=0.35)
_CHORE = Entry(rarity=5.5, stickiness=0.3)
_FIELD_TERMS = frozenset().union(*FIELDS.values())
_OPENING_TERMS = 8
_MAX_TERMS = 72


class Kind(IntEnum):
    COMMON = 0
    USUAL = 1
    RARE = 2
    UNLISTED = 3
    IDENTIFIER = 4


_SEEN = [f"seen_{kind.name.lower()}" for kind in Kind]
_UNSEEN = [f"unseen_{kind.name.lower()}" for kind in Kind]


class Term(NamedTuple):
    kind: Kind
    weight: float
    rate: float
    stickiness: float


class Message:
    """A reading weighed by a word list once, to be compared with many topics."""

    def __init__(self, reading: Reading, lexicon: Lexicon) -> None:
        self.reading = reading
        self.language = _language(reading, lexicon)
        names = list(reading.terms)
        if len(names) > _MAX_TERMS:
            # This bounds the time. Around a paste, the person's own words come first or last.
            names = names[: _MAX_TERMS * 2 // 3] + names[-_MAX_TERMS // 3 :]
        self._terms = {name: self._weigh(name, lexicon) for name in names}
        self._phrases = checksums(reading)
        self._opening = frozenset(names[:_OPENING_TERMS])
        self._kinds = [sum(term.kind is kind for term in self._terms.values()) for kind in Kind]
        self._mass = 1 + sum(term.weight for term in self._terms.values())
        self._sticky = sum(term.stickiness for term in self._terms.values())
        self.telling = sorted(
            (name for name, term in self._terms.items() if term.kind is not Kind.COMMON),
            key=lambda name: -self._terms[name].weight,
        )
        """The terms that not every conversation uses, the rarest first."""

    def features(self, topic: Topic) -> dict[str, float]:
        mentions, turns, size = topic.mentions, topic.turns, len(topic.mentions) + 20
        kinds = [0] * len(_SEEN)
        mass = recent = latest = human = central = sticky = opening = 0.0
        surprises = [0.0, 0.0]
        for name in filter(mentions.__contains__, self._terms):
            kind, weight, rate, stickiness = self._terms[name]
            turn, by_human, by_agent, _ = mentions[name]
            age, uses = turns - turn, by_human + by_agent
            kinds[kind] += 1
            mass += weight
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
            "share_seen": mass / self._mass,
            "share_recent": recent / self._mass,
            "share_human": human / self._mass,
            "share_central": log1p(central / self._mass),
            "share_sticky": sticky / (self._sticky + 0.3),
            "opening": log1p(opening),
            "latest_turn": log1p(latest),
            "surprise": log1p(surprise),
            "surprise_mean": surprise / count,
            "surprise_second": surprises[-2],
            "phrases": log1p(phrases),
            "names_folder": float(any(name in self.telling for name in topic.folder)),
            "topic_size": log(size),
            "topic_youth": 1 / max(turns, 1),
            "terms": log(count),
            "prose": self.reading.prose if self.language == ENGLISH else 0.5,
        }

    def shared(self, topic: Topic) -> list[str]:
        return [name for name in self.telling if name in topic.mentions or name in topic.folder]

    def changes_field(self, topic: Topic) -> bool:
        """It speaks of a field that the session never touched, and hardly of those it did."""
        near, far, strongest = self._fields(topic)
        return strongest >= 2 and far > 2 * near

    def keeps_field(self, topic: Topic) -> bool:
        near, far, _ = self._fields(topic)
        return near >= 2 and near > far

    def _fields(self, topic: Topic) -> tuple[int, int, int]:
        """Its terms in the topic's fields, out of its reach, and in the strongest far field."""
        near = far = strongest = 0
        touched = {name for name, field in FIELDS.items() if topic.mentions.keys() & field}
        reach = within_reach(touched)
        for name, field in FIELDS.items():
            count = len(field & self._terms.keys())
            if name in touched:
                near += count
            elif name not in reach:
                far += count
                strongest = max(strongest, count)
        return near, far, strongest

    def _weigh(self, name: str, lexicon: Lexicon) -> Term:
        entry = lexicon.entry(name)
        if is_identifier(name):
            kind = Kind.IDENTIFIER
        elif name in CHORES:
            kind, entry = Kind.COMMON, Entry(*map(min, entry, _CHORE))
        elif entry.rarity < 6.3:
            kind = Kind.COMMON
        elif entry.rarity < 7.6:
            kind = Kind.USUAL
        elif entry is not UNLISTED:
            kind = Kind.RARE
        elif self.language == ENGLISH:
            kind = Kind.UNLISTED
        else:
            kind, entry = Kind.RARE, _UNTRANSLATED
        weight = (max(entry.rarity - 4, 0.5) / 4) ** 1.5
        return Term(kind, weight, exp(-entry.rarity), entry.stickiness**2)


def _language(reading: Reading, lexicon: Lexicon) -> str:
    """Text with little English grammar and few known words is in a language we cannot name."""
    if reading.language != ENGLISH or reading.prose > 0.2:
        return reading.language
    known = sum(
        name in lexicon.entries or is_identifier(name) or name in _FIELD_TERMS
        for name in reading.terms
    )
    return ENGLISH if known > len(reading.terms) / 3 else OTHER
