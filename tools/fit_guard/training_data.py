"""Builds the word list and the trials from some owners' conversations, and fits on them."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache

from tools.fit_guard.conversations import Conversation
from tools.fit_guard.regression import DRAWS, MANY_WINDOWS, Trial, fit_thresholds, fit_weights
from waypost_server.guard.word_classifier import message_length
from waypost_server.guard.word_classifier.features import WeightedMessage
from waypost_server.guard.word_classifier.parameters import (
    UNLISTED,
    Lexicon,
    LexiconEntry,
    Parameters,
)
from waypost_server.guard.word_classifier.tokenizer import is_identifier
from waypost_server.guard.word_classifier.topic import Topic

MIN_OWNERS_PER_WORD = 3
"""A word is listed only if this many owners use it, so that the list gives nobody's work away."""
MIN_OWNERS_TO_FIT = 7


class Corpus:
    def __init__(self, conversations: list[Conversation]) -> None:
        self.conversations = conversations
        self.by_owner = defaultdict(list)
        self._uses = defaultdict(Counter)
        self._repeats = defaultdict(Counter)
        for conversation in conversations:
            owner = conversation.owner
            self.by_owner[owner].append(conversation)
            seen: set[str] = set()
            for exchange in conversation.tokenized:
                for tokenized in exchange:
                    terms = [term for term in tokenized.terms if not is_identifier(term)]
                    self._uses[owner].update(terms)
                    self._repeats[owner].update(seen.intersection(terms))
                    seen.update(terms)
        self.lexicon = cache(self._lexicon)
        self.fit_without = cache(self._fit_without)

    def _lexicon(self, owners: frozenset[str], min_owners: int) -> Lexicon:
        """Builds the word list. Roots are averaged, so no prolific owner's subject looks common."""
        uses = {owner: self._uses[owner] for owner in sorted(owners)}
        totals = {owner: max(counts.total(), 1) for owner, counts in uses.items()}
        votes = {owner: min(total, 8000) ** 0.5 for owner, total in totals.items()}
        entries = {}
        for term in sorted(set().union(*uses.values())):
            users = [owner for owner in uses if term in uses[owner]]
            if len(users) < min_owners:
                continue
            root = sum(votes[o] * (uses[o][term] / totals[o]) ** 0.5 for o in users)
            rarity = min(-2 * math.log(root / sum(votes.values())), UNLISTED.rarity - 0.5)
            repeats = sum(self._repeats[o][term] / uses[o][term] ** 0.7 for o in users)
            evidence = sum(uses[o][term] ** 0.3 for o in users)
            stickiness = (repeats + 2 * UNLISTED.stickiness) / (evidence + 2)
            entries[term] = LexiconEntry(round(rarity, 1), round(stickiness, 2))
        return Lexicon.model_construct(entries=entries)

    def _fit_without(self, excluded: frozenset[str]) -> Parameters:
        owners = frozenset(self.by_owner) - excluded
        # With owners held out for the report, three of the few that remain would share too little.
        min_owners = MIN_OWNERS_PER_WORD if len(owners) >= MIN_OWNERS_TO_FIT else 2
        trials = list(self._trials(owners, min_owners, enciphered=False))
        weights, bias = fit_weights(trials)
        fit = Parameters.model_construct(
            lexicon=self.lexicon(owners, min_owners), weights=weights, bias=bias
        )
        follow_ups = sum(len(c.exchanges) - 1 for c in self.conversations if c.owner in owners)
        # The margin for other languages is only reported on fits that lack a single owner.
        enciphered = self._trials(owners, min_owners, enciphered=True) if len(excluded) < 2 else ()
        fit.thresholds = fit_thresholds(fit, trials, list(enciphered), follow_ups)
        return fit

    def _trials(self, owners: frozenset[str], min_owners: int, enciphered: bool) -> Iterator[Trial]:
        """Yields `DRAWS` trials in a row for each follow-up that can be held at all."""
        rng = random.Random(0)

        def topics(pool: list[Conversation], turn: int, named: bool) -> list[Topic]:
            picks = rng.choices(pool, k=MANY_WINDOWS // DRAWS) if pool else []
            # Windows opened together are of an age; others are of any.
            ages = [turn if rng.random() < 0.6 else rng.randint(1, len(c.exchanges)) for c in picks]
            picks = [c.enciphered for c in picks] if enciphered else picks
            return [c.topic(age, named) for c, age in zip(picks, ages, strict=True)]

        for owner in sorted(owners):
            others = sorted(owners - {owner})
            sizes = [len(self.by_owner[other]) ** 0.5 for other in others]
            for original in self.by_owner[owner]:
                same_project = [c for c in self.by_owner[owner] if c.project == original.project]
                same_project.remove(original)
                conversation = original.enciphered if enciphered else original
                for turn, (tokenized, _) in enumerate(conversation.tokenized):
                    if not turn or tokenized.length < message_length.MIN_WORDS:
                        continue
                    for draw, other in enumerate(rng.choices(others, sizes, k=DRAWS)):
                        # A folder is often named `app` or `src`, so half the trials go without.
                        named = draw % 2 == 0
                        yield Trial(
                            owner,
                            WeightedMessage(
                                tokenized, self.lexicon(owners - {owner, other}, min_owners)
                            ),
                            conversation.topic(turn, named),
                            topics(self.by_owner[other], turn, named),
                            topics(same_project, turn, named),
                        )
