"""What a session is about, as far as its words show."""

import zlib
from heapq import nlargest
from typing import NamedTuple, Self

from pydantic import ConfigDict, Field

from waypost_protocol.base import Model
from waypost_server.guard.classifier.fields import CHORES
from waypost_server.guard.classifier.fit import shipped
from waypost_server.guard.classifier.reading import Reading, is_identifier, read

MAX_MENTIONS = 700
MAX_PHRASES = 600

_AMPLE_MENTIONS = 75
_AMPLE_REPLY = 25


class Mention(NamedTuple):
    turn: int
    """The human message at or after which it was last used."""
    by_human: int
    by_agent: int
    spelling: str
    """Empty when it is the term itself."""


class Topic(Model):
    """A bounded value. Each update returns a new one, so a rolled-back turn leaves no trace."""

    model_config = ConfigDict(frozen=True)

    identity: dict[str, str] = Field(default_factory=dict)
    """The terms of the first message or of the objective, with their spellings."""
    folder: tuple[str, ...] = ()
    mentions: dict[str, Mention] = Field(default_factory=dict)
    phrases: tuple[int, ...] = ()
    """Checksums, oldest first: shorter than the phrases, and no sentence can be read off."""
    languages: tuple[str, ...] = ()
    turns: int = 0
    heard: int = 0
    """The terms of all replies, counted."""

    @property
    def thinness(self) -> float:
        """From 0 to 1. A window that has used few words meets new ones in every message."""
        return max(1 - len(self.mentions) / _AMPLE_MENTIONS, 0)

    @property
    def unheard(self) -> float:
        """From 0 to 1: how far its replies, if any were reported, fall short of usual ones."""
        return max(1 - self.heard / (_AMPLE_REPLY * max(self.turns, 1)), 0)

    def with_folder(self, name: str) -> Self:
        """Note the last component of the workspace's path."""
        return self.model_copy(update={"folder": tuple(read(name).terms)})

    def with_objective(self, objective: str) -> Self:
        """Replace the identity. Recent turns still count, until they age."""
        reading = read(objective)
        return self.model_copy(update={"identity": reading.terms})._with(reading, human=1)

    def with_message(self, text: str) -> Self:
        """Add a human message. Only an admitted one may be added, or a stray would widen it."""
        reading = read(text)
        update = {"identity": self.identity or reading.terms, "turns": self.turns + 1}
        return self.model_copy(update=update)._with(reading, human=1)

    def with_reply(self, text: str) -> Self:
        reading = read(text)
        update = {"heard": self.heard + len(reading.terms)}
        return self.model_copy(update=update)._with(reading, agent=1)

    def telling_words(self, limit: int = 5) -> tuple[str, ...]:
        """A few words that tell a person which window this is."""
        lexicon = shipped().lexicon
        spellings = {term: m.spelling or term for term, m in self.mentions.items()} | self.identity

        def prominence(term: str) -> float:
            mention = self.mentions.get(term, Mention(0, 0, 0, ""))
            uses = 2 * mention.by_human + mention.by_agent + 3 * (term in self.identity)
            return float(lexicon.entry(term).rarity * uses**0.7)

        plain = [
            term
            for term, spelling in spellings.items()
            if not is_identifier(term) and (len(spelling) > 2 or not term.isascii())
        ]
        ranked = sorted(plain, key=lambda term: (term in CHORES, -prominence(term)))
        return tuple(dict.fromkeys(spellings[term] for term in ranked))[:limit]

    def _with(self, reading: Reading, human: int = 0, agent: int = 0) -> Self:
        fresh = checksums(reading)
        phrases = [phrase for phrase in self.phrases if phrase not in fresh] + sorted(fresh)
        languages = set(self.languages)
        if len(reading.terms) >= 2:
            languages.add(reading.language)
        update = {
            "mentions": self._mentioning(reading, human, agent),
            "phrases": tuple(phrases[-MAX_PHRASES:]),
            "languages": tuple(sorted(languages)),
        }
        return self.model_copy(update=update)

    def _mentioning(self, reading: Reading, human: int, agent: int) -> dict[str, Mention]:
        mentions = dict(self.mentions)
        for term, spelling in reading.terms.items():
            old = mentions.pop(term, None) or Mention(0, 0, 0, "" if spelling == term else spelling)
            mentions[term] = Mention(
                self.turns, old.by_human + human, old.by_agent + agent, old.spelling
            )
        if len(mentions) <= MAX_MENTIONS:
            return mentions

        def worth(term: str) -> int:
            mention = mentions[term]
            return mention.turn + min(2 * mention.by_human + mention.by_agent, 8)

        kept = set(nlargest(MAX_MENTIONS, reversed(mentions), key=worth))
        return {term: mention for term, mention in mentions.items() if term in kept}


def checksums(reading: Reading) -> frozenset[int]:
    return frozenset(zlib.crc32(p.encode(errors="replace")) & 0xFFFFFF for p in reading.phrases)
