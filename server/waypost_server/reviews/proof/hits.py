"""The log that probes write: its folder, and what it says."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from waypost_server.reviews.proof import python_alterations, python_probes
from waypost_server.reviews.proof.probes import LOG_NAME, PYTHON_ALTERATIONS, PYTHON_PROBES

MAX_LOG_BYTES = 32 * 2**20
ANY_TEST = ""
"""Stands for a test that the probe could not name."""

# Read now, since the installation may be removed while the daemon runs.
_MODULES = {
    PYTHON_PROBES: Path(python_probes.__file__).read_bytes(),
    PYTHON_ALTERATIONS: Path(python_alterations.__file__).read_bytes(),
}


@contextmanager
def log_folder(inside: Path) -> Iterator[Path]:
    """Yields a folder with an empty log. Its name is fit for a Python identifier."""
    inside.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=inside, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        (folder / LOG_NAME).touch()
        for module, source in _MODULES.items():
            (folder / module).write_bytes(source)
        yield folder


@dataclass
class Hits:
    tests: defaultdict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each probe that was hit, by which tests: `FILE::NAME`, `FILE`, `FOLDER/` or ANY_TEST."""
    pytest_tests: set[str] = field(default_factory=set)
    """All that pytest ran, as `FILE::NAME`."""
    unprobed: set[int] = field(default_factory=set)
    """The load probes of the files that ran as they are on disk."""
    watched: set[str] = field(default_factory=set)
    """The languages whose test runner had the probes, so that a file with no hit was not loaded."""
    altered: bool = False
    """Whether a mutant gave another value."""

    @classmethod
    def read(cls, folder: Path, root: Path) -> Self:
        """Reads the log of a run in the workdir or the copy whose top is `root`."""
        hits, top = cls(), f"{root.resolve()}/"
        with (folder / LOG_NAME).open("rb") as log:
            lines = set(os.fsdecode(log.read(MAX_LOG_BYTES)).split("\n")[:-1])
        for what, _, test in (line.partition("\t") for line in lines):
            test = test.removeprefix(top) or ("./" if test else ANY_TEST)
            if what.isdecimal():
                hits.tests[int(what)].add(ANY_TEST if test.startswith("/") else test)
            elif what == "test":
                hits.pytest_tests.add(test)
            elif what == "unprobed" and test.isdecimal():
                hits.unprobed.add(int(test))
            elif what == "watched":
                hits.watched.add(test)
            hits.altered |= what == "altered"
        return hits

    def add(self, other: "Hits") -> None:
        for probe, tests in other.tests.items():
            self.tests[probe] |= tests
        self.pytest_tests |= other.pytest_tests
