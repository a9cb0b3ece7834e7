"""False holds and catches of the default classifier, on owners that it was not fitted on.

    python -m tests.benchmarks.guard_accuracy FILE

It fits again for each set of owners that is held out, so it takes a minute or two, and needs numpy
and scikit-learn. `tools.fit_guard.conversations` describes FILE and its constructed labels.

The "side by side" and "alone" figures come from fits (word list, weights and thresholds) that saw
neither the message's owner nor any open window's. With more windows too few owners would be left,
so the remaining figures hold out only the message's owner.
"""

import argparse
import random
from collections import Counter, defaultdict
from pathlib import Path

from threadpoolctl import threadpool_limits

from tools.fit_guard.conversations import Conversation, load
from tools.fit_guard.training_data import Corpus
from waypost_server.guard.word_classifier import scoring
from waypost_server.guard.word_classifier.scoring import WindowTopic, predict


class Replay:
    """Conversations played as a daemon sees them: prompts, replies and a folder, but no tools."""

    def __init__(self, corpus: Corpus, named: bool) -> None:
        self._corpus = corpus
        self._named = named
        self.counts = defaultdict(Counter)
        """By the owner of the window that was typed into."""

    def together(self, group: list[Conversation]) -> None:
        """Run a group in step. Each follow-up is tried at home, and in the other windows."""
        done = [1] * len(group)
        fit = self._corpus.fit_without(frozenset(c.owner for c in group))
        for turn in range(1, max(len(c.exchanges) for c in group)):
            for home, conversation in enumerate(group):
                if turn >= len(conversation.exchanges):
                    continue
                text = conversation.exchanges[turn][0]
                windows = [self._window(n, c, done[n]) for n, c in enumerate(group)]
                for n, window in enumerate(windows):
                    if n == home:
                        self._own(conversation, predict(text, window, windows, fit))
                    elif is_substantive(text):
                        self._stray(group[n], predict(text, window, windows, fit), str(home))
                done[home] += 1

    def alone(self, conversation: Conversation, strays: list[tuple[str, str]]) -> None:
        for turn in range(1, len(conversation.exchanges)):
            window = self._window(0, conversation, turn)
            fit = self._corpus.fit_without(frozenset({conversation.owner}))
            self._own(conversation, predict(conversation.exchanges[turn][0], window, (), fit))
            owner, stray = strays.pop()
            fit = self._corpus.fit_without(frozenset({conversation.owner, owner}))
            self._stray(conversation, predict(stray, window, (), fit), None)

    def among(
        self, conversation: Conversation, rivals: list[Conversation], rng: random.Random
    ) -> None:
        """Play one conversation beside windows of any age. Only its own owner is held out."""
        fit = self._corpus.fit_without(frozenset({conversation.owner}))
        others = [
            self._window(n, rival, rng.randint(1, len(rival.exchanges)))
            for n, rival in enumerate(rivals, 1)
        ]
        for turn in range(1, len(conversation.exchanges)):
            text, window = conversation.exchanges[turn][0], self._window(0, conversation, turn)
            self._own(conversation, predict(text, window, others, fit))
            if is_substantive(text):
                self._stray(conversation, predict(text, others[0], [window, *others], fit), "0")

    def report(self, title: str, by_owner: bool = False) -> None:
        rows = {title: sum(self.counts.values(), Counter())}
        if by_owner:
            rows |= {f"  {owner}": self.counts[owner] for owner in sorted(self.counts)}
        for name, count in rows.items():
            own, caught = max(count["own"], 1), count["caught"]
            print(
                f"{name:<36} false holds {count['false'] / own:5.2%} ({count['false']}/{own}),"
                f" hints {count['hint'] / own:4.1%}, caught {caught / max(count['stray'], 1):5.1%}"
                + (f", sent home {count['home'] / caught:5.1%}" if count["home"] else ""),
                flush=True,
            )

    def _window(self, number: int, conversation: Conversation, exchanges: int) -> WindowTopic:
        return WindowTopic(
            str(number), conversation.project, conversation.topic(exchanges, self._named)
        )

    def _own(self, conversation: Conversation, prediction: scoring.Prediction) -> None:
        self.counts[conversation.owner].update(
            own=1, false=int(not prediction.admits), hint=int(prediction.doubtful)
        )

    def _stray(self, host: Conversation, prediction: scoring.Prediction, home: str | None) -> None:
        caught = not prediction.admits
        at_home = caught and home is not None and prediction.belongs_to == home
        self.counts[host.owner].update(stray=1, caught=int(caught), home=int(at_home))


def is_substantive(text: str) -> bool:
    return len(text.split()) >= 8


def groups_of_three(conversations: list[Conversation], rng: random.Random):
    waiting = rng.sample(conversations, len(conversations))
    while waiting:
        group: list[Conversation] = []
        for conversation in list(waiting):
            if len(group) < 3 and all(conversation.owner != c.owner for c in group):
                group.append(conversation)
                waiting.remove(conversation)
        if len(group) > 1:
            yield group


def report_benchmark(
    corpus: Corpus, suffix: str, conversations: list[Conversation], named: bool = True
) -> None:
    rng = random.Random(0)
    together, alone = Replay(corpus, named), Replay(corpus, named)
    for group in groups_of_three(conversations, rng):
        together.together(group)
    for conversation in conversations:
        pool = [
            (other.owner, text)
            for other in corpus.conversations
            if other.owner != conversation.owner
            for text, _ in other.exchanges[1:]
            if is_substantive(text)
        ]
        alone.alone(conversation, rng.sample(pool, len(conversation.exchanges)))
    together.report(f"side by side{suffix}", by_owner=not suffix)
    alone.report(f"alone{suffix}", by_owner=not suffix)


def report_company(
    corpus: Corpus, title: str, strangers: int, siblings: int, variant=lambda c: c
) -> None:
    rng = random.Random(0)
    replay = Replay(corpus, named=True)
    for conversation in corpus.conversations * 3:
        others = [c for c in corpus.conversations if c is not conversation]
        same_project = [c for c in others if c.project == conversation.project]
        far = [c for c in others if c.owner != conversation.owner]
        if len(same_project) < siblings or len(far) < strangers:
            continue
        group = [conversation, *rng.sample(same_project, siblings), *rng.sample(far, strangers)]
        first, *rivals = map(variant, group)
        replay.among(first, rivals, rng)
    replay.report(title)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE")
    corpus = Corpus(load(parser.parse_args().file))
    print("Held out by owner. Labels are by construction.")
    report_benchmark(corpus, "", corpus.conversations)
    report_benchmark(corpus, ", no folder name", corpus.conversations, named=False)
    report_benchmark(corpus, ", no replies", [c.without_replies for c in corpus.conversations])
    report_benchmark(
        corpus, ", short replies", [c.with_short_replies for c in corpus.conversations]
    )
    report_company(corpus, "3 windows", 2, 0)
    report_company(corpus, "20 windows", 19, 0)
    report_company(corpus, "3 windows on one repository", 0, 2)
    report_company(corpus, "6 windows on one repository", 0, 5)
    report_company(corpus, "20 windows, 6 on one repository", 14, 5)
    report_company(corpus, "3 windows, enciphered", 2, 0, lambda c: c.enciphered)
    report_company(corpus, "the same, no replies", 2, 0, lambda c: c.enciphered.without_replies)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
