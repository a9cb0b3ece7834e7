"""The command line: fits the parameters on a file of conversations, and writes `fit.json`."""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from tools.fit_guard import conversations
from tools.fit_guard.training_data import MIN_OWNERS_TO_FIT, Corpus
from waypost_server.guard import word_classifier


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.fit_guard", description=conversations.__doc__)
    parser.add_argument("file", type=Path, metavar="FILE")
    shipped = Path(word_classifier.__file__).with_name("fit.json")
    parser.add_argument("--output", type=Path, default=shipped)
    arguments = parser.parse_args()
    corpus = Corpus(conversations.load(arguments.file))
    if len(corpus.by_owner) < MIN_OWNERS_TO_FIT:
        parser.error(
            f"{arguments.file} has {len(corpus.by_owner)} owners; {MIN_OWNERS_TO_FIT} needed"
        )
    fit = corpus.fit_without(frozenset())
    arguments.output.write_text(fit.model_dump_json() + "\n", encoding="utf-8")
    print(f"{len(fit.lexicon.entries)} words; {fit.thresholds}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
