"""Loads recorded conversations, and builds the topics that a daemon would make of them.

A file is gzipped JSON lines, one conversation each: `project` ("owner/name") and `turns` of `role`
and `text`. Labels are by construction: a conversation's own next message belongs, and one taken
from another conversation does not. No real misroute is among them.
"""

import gzip
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from waypost_server.guard.word_classifier.tokenizer import TokenizedText, tokenize
from waypost_server.guard.word_classifier.topic import Topic

SHORT_REPLY_CHARACTERS = 120
CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопщрстувшжыз")


@dataclass(eq=False)
class Conversation:
    project: str
    exchanges: list[tuple[str, str]]
    """Each human message with the reply that followed it."""

    @property
    def owner(self) -> str:
        return self.project.split("/")[0]

    @cached_property
    def tokenized(self) -> list[tuple[TokenizedText, TokenizedText]]:
        return [(tokenize(text), tokenize(reply)) for text, reply in self.exchanges]

    @cached_property
    def topics(self) -> list[Topic]:
        """The topic after each exchange, without the folder's name."""
        topic = Topic()
        return [topic := topic.with_message(a).with_reply(b) for a, b in self.exchanges]

    @cached_property
    def named_topics(self) -> list[Topic]:
        return [topic.with_folder(self.project.replace("/", "-")) for topic in self.topics]

    @cached_property
    def enciphered(self) -> "Conversation":
        """The same talk in a language that no word list covers. Code stays as it is."""

        def encipher(text: str) -> str:
            plain = r"(?<![\w`/.-])[A-Za-z][a-z']*(?![\w`/-]|\.\w)"
            return re.sub(plain, lambda word: word[0].lower().translate(CYRILLIC), text)

        return Conversation(self.project, [(encipher(a), encipher(b)) for a, b in self.exchanges])

    @cached_property
    def without_replies(self) -> "Conversation":
        """The same talk as a harness that reports no replies would give it."""
        return Conversation(self.project, [(text, "") for text, _ in self.exchanges])

    @cached_property
    def with_short_replies(self) -> "Conversation":
        """The same talk with a terse agent, or with a harness that cuts replies."""
        return Conversation(
            self.project, [(a, b[:SHORT_REPLY_CHARACTERS]) for a, b in self.exchanges]
        )

    def topic(self, exchanges: int, named: bool) -> Topic:
        topics = self.named_topics if named else self.topics
        return topics[min(exchanges, len(topics)) - 1]


def load(file: Path) -> list[Conversation]:
    conversations = []
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            exchanges: list[tuple[str, str]] = []
            for turn in record["turns"]:
                if turn["role"] == "user":
                    exchanges.append((turn["text"], ""))
                elif exchanges:
                    exchanges[-1] = (exchanges[-1][0], turn["text"])
            if exchanges:
                conversations.append(Conversation(record["project"], exchanges))
    return conversations
