"""Runs a target under libFuzzer, from a few inputs that are known to get far."""

import sys
import tempfile
from pathlib import Path

import atheris


def fuzz(target, seeds, words=()):
    with tempfile.TemporaryDirectory() as folder:
        corpus, dictionary = Path(folder, "corpus"), Path(folder, "words")
        corpus.mkdir()
        for number, seed in enumerate(seeds):
            (corpus / str(number)).write_bytes(seed)
        escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
        dictionary.write_text("".join(f'"{word}"\n' for word in escaped))
        program, *given = sys.argv
        inputs = [] if any(not word.startswith("-") for word in given) else [str(corpus)]
        atheris.Setup([program, f"-dict={dictionary}", "-timeout=10", *given, *inputs], target)
        atheris.Fuzz()
