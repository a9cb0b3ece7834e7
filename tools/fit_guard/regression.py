"""Fits the features' weights to the trials, and then the thresholds that hold most and are safe."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from waypost_server.guard.word_classifier import message_length, scoring
from waypost_server.guard.word_classifier.features import WeightedMessage
from waypost_server.guard.word_classifier.parameters import Parameters, Thresholds
from waypost_server.guard.word_classifier.topic import Topic

# Shares of all follow-ups. The promise is 1% on other people's conversations, where rates run
# higher, and with both kinds of window open their false holds add up. A lone window needs the most
# room: with no other window to compare, some people's rate is three times the mean.
FALSE_HOLDS_ALONE = 0.003
FALSE_HOLDS_TOGETHER = 0.006
FALSE_HOLDS_SIBLINGS = 0.0045

DRAWS = 4
"""Other owners that each message is tried against."""
MANY_WINDOWS = 20
SOFTNESS = 0.25
"""A threshold rests on a handful of messages, so each counts by degrees of log odds."""


@dataclass
class Trial:
    """A follow-up and the topics to try it on. Its word list knows none of their owners."""

    owner: str
    message: WeightedMessage
    own: Topic
    strangers: list[Topic]
    """Windows on another owner's repository."""
    siblings: list[Topic]
    """Windows on the same repository."""


def fit_weights(trials: list[Trial]) -> tuple[dict[str, float], float]:
    rows = [t.message.features(topic) for t in trials for topic in (t.own, t.strangers[0])]
    table = np.array([list(row.values()) for row in rows])
    mean, spread = table.mean(axis=0), table.std(axis=0) + 1e-9
    sizes = Counter(trial.owner for trial in trials)
    votes = np.repeat([(sizes[trial.owner] + 100) ** -0.5 for trial in trials], 2)
    model = LogisticRegression(C=0.05, max_iter=1000)
    model.fit((table - mean) / spread, np.tile([1, 0], len(trials)), votes / votes.mean())
    weights = model.coef_[0] / spread
    bias = float(model.intercept_[0] - weights @ mean)
    return dict(zip(rows[0], weights.round(3).tolist(), strict=True)), round(bias, 3)


class Scores:
    """The trials' odds, arranged to tell the false holds that any thresholds would give."""

    def __init__(self, fit: Parameters, trials: list[Trial], follow_ups: int) -> None:
        self._follow_ups = follow_ups
        shape = (len(trials), MANY_WINDOWS // DRAWS)
        self.odds_alone, self._unrelated = np.full(len(trials), np.inf), np.zeros(len(trials))
        strangers, siblings = np.full(shape, -np.inf), np.full(shape, -np.inf)
        for row, trial in enumerate(trials):
            if not message_length.is_comparable(trial.message, trial.own):
                continue
            here = scoring.own_score(trial.message, trial.own, fit)
            if here.odds >= scoring.CLEARLY_IN_SCOPE:
                continue
            self.odds_alone[row], self._unrelated[row] = here.odds_alone, here.unrelated
            for leads, topics in ((strangers, trial.strangers), (siblings, trial.siblings)):
                for column, topic in enumerate(topics):
                    if leads is siblings and trial.message.quotes_agent(topic):
                        continue
                    odds = scoring.other_odds(trial.message, topic, fit)
                    leads[row, column] = scoring.odds_lead(
                        trial.message, here, trial.own, topic, odds
                    )
        self.strangers, self.stranger_crowd = self._best(strangers)
        self.siblings, self.sibling_crowd = self._best(siblings)

    @staticmethod
    def _best(leads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the best lead among two other windows, and among `MANY_WINDOWS`."""
        by_message = leads.reshape(-1, DRAWS, leads.shape[1])
        pairs = np.maximum(by_message, np.roll(by_message, 1, axis=1)).reshape(leads.shape)
        return pairs, np.repeat(by_message.max(axis=(1, 2)), DRAWS)[:, None]

    def false_holds(self, floor: float, excess: np.ndarray | float = -np.inf) -> float:
        worst = np.maximum((floor - self.odds_alone)[:, None], excess)
        held = np.maximum((1 + np.tanh(worst / SOFTNESS / 2)) / 2, self._unrelated[:, None])
        return held.mean(axis=1).sum() / DRAWS / self._follow_ups


def bisect_threshold(
    rate: Callable[[float], float], allowed: float, safe: float, aggressive: float
) -> float:
    """Returns the value nearest to `aggressive` whose rate is allowed."""
    for _ in range(20):
        middle = (safe + aggressive) / 2
        safe, aggressive = (middle, aggressive) if rate(middle) <= allowed else (safe, middle)
    return round(safe, 2)


def fit_thresholds(
    fit: Parameters, trials: list[Trial], enciphered: list[Trial], follow_ups: int
) -> Thresholds:
    english = Scores(fit, trials, follow_ups)
    alone = bisect_threshold(english.false_holds, FALSE_HOLDS_ALONE, -8, 0)
    floor = alone - scoring.OTHER_WINDOWS_ALLOWANCE

    def margin(scores: Scores, leads: np.ndarray, allowed: float) -> float:
        return bisect_threshold(
            lambda lead: scores.false_holds(floor, leads - lead), allowed, 15, 2
        )

    def crowding(few: float, crowd: np.ndarray, allowed: float) -> float:
        return round(max(margin(english, crowd, allowed) - few, 0) / math.log2(MANY_WINDOWS / 2), 2)

    strangers = margin(english, english.strangers, FALSE_HOLDS_TOGETHER)
    siblings = margin(english, english.siblings, FALSE_HOLDS_SIBLINGS)
    # A cipher has no inflection and no missing spaces, so real languages get at least this much.
    untranslated = 1.0
    if enciphered:
        other = Scores(fit, enciphered, follow_ups)
        untranslated = max(
            untranslated,
            margin(other, other.strangers, FALSE_HOLDS_TOGETHER) - strangers,
            margin(other, other.siblings, FALSE_HOLDS_SIBLINGS) - siblings,
        )
    return Thresholds(
        alone=alone,
        margin=strangers,
        sibling_margin=siblings,
        crowding=crowding(strangers, english.stranger_crowd, FALSE_HOLDS_TOGETHER),
        sibling_crowding=crowding(siblings, english.sibling_crowd, FALSE_HOLDS_SIBLINGS),
        untranslated=round(untranslated, 2),
    )
