"""Which messages are too short or too long to classify, and so are always admitted."""

from waypost_server.guard.word_classifier.domains import GENERIC_TERMS
from waypost_server.guard.word_classifier.features import WeightedMessage
from waypost_server.guard.word_classifier.topic import Topic

MAX_CHARACTERS = 24_000
MIN_WORDS = 8
MIN_DISTINCTIVE_TERMS = 2


def is_comparable(message: WeightedMessage, topic: Topic) -> bool:
    """Whether both have a subject. After a mere greeting, the next message is the real first."""
    return (
        message.tokenized.length >= MIN_WORDS
        and len(message.distinctive) >= MIN_DISTINCTIVE_TERMS
        and bool(topic.identity)
        and (len(topic.mentions) >= 15 or not topic.identity.keys() <= GENERIC_TERMS)
    )
