"""What a session is about, as counts of the terms that it has used."""

import zlib
from heapq import nlargest
from typing import NamedTuple, Self

from pydantic import ConfigDict, Field

from waypost_protocol.base import Model
from waypost_server.guard.word_classifier.domains import GENERIC_TERMS
from waypost_server.guard.word_classifier.parameters import load_fit
from waypost_server.guard.word_classifier.tokenizer import TokenizedText, is_identifier, tokenize

MAX_MENTIONS = 700
MAX_PHRASES = 600

_ENOUGH_MENTIONS = 75
_USUAL_REPLY_TERMS = 25


class Mention(NamedTuple):
    turn: int
    """The human message at or after which it was last used."""
    by_human: int
    by_agent: int
    spelling: str
    """How it was first typed, or empty if that is the term itself."""


class Topic(Model):
    """A bounded, immutable summary. Updates return a copy, so a failed turn leaves no trace."""

    model_config = ConfigDict(frozen=True)

    identity: dict[str, str] = Field(default_factory=dict)
    """The terms of the first message or of the objective, with their spellings."""
    folder: tuple[str, ...] = ()
    mentions: dict[str, Mention] = Field(default_factory=dict)
    phrases: tuple[int, ...] = ()
    """Checksums of pairs of terms, oldest first. They are short, and give no sentence away."""
    languages: tuple[str, ...] = ()
    turns: int = 0
    heard: int = 0
    """The number of terms in all replies."""

    @property
    def sparseness(self) -> float:
        """How few terms it has, from 0 to 1. A sparse window meets new ones in every message."""
        return max(1 - len(self.mentions) / _ENOUGH_MENTIONS, 0)

    @property
    def reply_shortfall(self) -> float:
        """How far its reported replies fall short of the usual length, from 0 to 1."""
        return max(1 - self.heard / (_USUAL_REPLY_TERMS * max(self.turns, 1)), 0)

    def with_folder(self, name: str) -> Self:
        """Notes the last component of the workspace's path."""
        return self.model_copy(update={"folder": tuple(tokenize(name).terms)})

    def with_objective(self, objective: str) -> Self:
        """Replaces the identity. Recent turns still count, until they age."""
        tokenized = tokenize(objective)
        return self.model_copy(update={"identity": tokenized.terms})._with_text(tokenized, human=1)

    def with_message(self, text: str) -> Self:
        """Adds a human message. It must be an admitted one, or a stray would widen the topic."""
        tokenized = tokenize(text)
        update = {"identity": self.identity or tokenized.terms, "turns": self.turns + 1}
        return self.model_copy(update=update)._with_text(tokenized, human=1)

    def with_reply(self, text: str) -> Self:
        tokenized = tokenize(text)
        update = {"heard": self.heard + len(tokenized.terms)}
        return self.model_copy(update=update)._with_text(tokenized, agent=1)

    def keywords(self, limit: int = 5) -> tuple[str, ...]:
        """Returns a few words that tell a person which window this is."""
        lexicon = load_fit().lexicon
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
        ranked = sorted(plain, key=lambda term: (term in GENERIC_TERMS, -prominence(term)))
        return tuple(dict.fromkeys(spellings[term] for term in ranked))[:limit]

    def _with_text(self, tokenized: TokenizedText, human: int = 0, agent: int = 0) -> Self:
        fresh = phrase_checksums(tokenized)
        phrases = [phrase for phrase in self.phrases if phrase not in fresh] + sorted(fresh)
        languages = set(self.languages)
        if len(tokenized.terms) >= 2:
            languages.add(tokenized.language)
        update = {
            "mentions": self._count_mentions(tokenized.terms, human, agent),
            "phrases": tuple(phrases[-MAX_PHRASES:]),
            "languages": tuple(sorted(languages)),
        }
        return self.model_copy(update=update)

    def _count_mentions(self, terms: dict[str, str], human: int, agent: int) -> dict[str, Mention]:
        mentions = dict(self.mentions)
        for term, spelling in terms.items():
            old = mentions.pop(term, None) or Mention(0, 0, 0, "" if spelling == term else spelling)
            mentions[term] = Mention(
                self.turns, old.by_human + human, old.by_agent + agent, old.spelling
            )
        if len(mentions) <= MAX_MENTIONS:
            return mentions

        def priority(term: str) -> int:
            mention = mentions[term]
            return mention.turn + min(2 * mention.by_human + mention.by_agent, 8)

        kept = set(nlargest(MAX_MENTIONS, reversed(mentions), key=priority))
        return {term: mention for term, mention in mentions.items() if term in kept}


def phrase_checksums(tokenized: TokenizedText) -> frozenset[int]:
    return frozenset(zlib.crc32(p.encode(errors="replace")) & 0xFFFFFF for p in tokenized.phrases)
