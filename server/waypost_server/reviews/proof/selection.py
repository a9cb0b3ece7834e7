"""Turns a check into a command that runs only some of its tests, and none of its linters."""

import re
import shlex
from collections.abc import Collection
from pathlib import Path

from waypost_protocol.checks import Check
from waypost_server import runners
from waypost_server.reviews.proof.hits import ANY_TEST

MAX_FILES = 200
MAX_NAMES = 40


class Selector:
    """Tests are given as a probe names them: `FILE::NAME`, `FILE` or `FOLDER/`."""

    def __init__(self, check: Check, runner: str, root: Path) -> None:
        self._runner, self._root = runner, root
        self._folder = f"{check.cwd.strip('/')}/" if check.cwd else ""
        command = runners.tests_only(check.run, root / self._folder)
        self.whole = check.model_copy(update={"run": command})

    def select(self, tests: Collection[str]) -> Check:
        """Returns a check that runs these tests, or the whole one if it cannot be told to."""
        files = sorted({self._relative(_file_of(test)) for test in tests})
        if ANY_TEST in tests or len(files) > MAX_FILES or not all(map(self._exists, files)):
            return self.whole
        if not (command := runners.narrow(self.whole.run, files, self._root / self._folder)):
            return self.whole
        return self.whole.model_copy(update={"run": command + self._name_filter(tests)})

    def can_select(self, test: str) -> bool:
        return self.select([test]) != self.whole

    def _relative(self, path: str) -> str:
        return path.removeprefix(self._folder) or "./"

    def _exists(self, path: str) -> bool:
        return (self._root / self._folder / path).exists()

    def _name_filter(self, tests: Collection[str]) -> str:
        names = sorted({test.partition("::")[2].rpartition("::")[2] for test in tests})
        if len(names) > MAX_NAMES or not all(re.fullmatch(r"\w+", name) for name in names):
            return ""
        if has_names(self.whole):
            return ""
        if self._runner == "pytest":
            return f" -k {shlex.quote(' or '.join(names))}"
        if self._runner == "go test":
            pattern = f"^({'|'.join(names)})$"
            return f" -run {shlex.quote(pattern)}"
        return ""


def has_names(check: Check) -> bool:
    """Whether a check picks tests by their names."""
    return bool(re.search(r" -(?:k|-?run|-?test\.run)\b", check.run))


def runs_all(selection: Collection[str], tests: Collection[str]) -> bool:
    """Whether selecting the first runs all of the second."""
    named = set(map(_without_class, selection))
    return all(_without_class(test) in named or _file_of(test) in named for test in tests)


def may_run(selection: Collection[str], tests: Collection[str]) -> bool:
    """Whether selecting the first may run any of the second."""
    files = set(map(_file_of, selection))
    return any(_file_of(test) in files or "::" not in test for test in tests)


def _file_of(test: str) -> str:
    return test.partition("::")[0]


def _without_class(test: str) -> str:
    file, _, name = test.partition("::")
    return f"{file}::{name.rpartition('::')[2]}" if name else file
