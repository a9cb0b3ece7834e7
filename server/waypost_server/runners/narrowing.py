"""A check's command, limited to some test files."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath


@dataclass(frozen=True)
class _Runner:
    """Only options listed here are known to leave the choice of files alone."""

    files: str
    switches: str
    valued: str
    """Options that take the next word."""


_SCRIPTS = r".*\.(?:test|spec)\.[cm]?[jt]sx?"
_RUNNERS = {
    ("pytest",): _Runner(
        r"(?:.*/)?(?:test_[^/]*|[^/]*_test)\.py",
        r"-[qvxsl]+|-r\w+|-n\w+|--(?:quiet|verbose|exitfirst|no-header|strict-markers"
        r"|disable-warnings)",
        r"-[kmnpW]|--(?:tb|maxfail|color|timeout|durations|import-mode|junit-?xml)",
    ),
    ("node", "--test"): _Runner(_SCRIPTS, r"--no-warnings", r"--test-(?:reporter|concurrency)"),
    ("jest",): _Runner(_SCRIPTS, r"-i|--(?:ci|silent|verbose|runInBand)", r"--maxWorkers"),
    ("vitest", "run"): _Runner(_SCRIPTS, r"--(?:silent|no-color|globals)", r"--reporter"),
}
_LAUNCHER = re.compile(
    r"(?:(?:uv|poetry|pdm|pipenv) run )?(?:\S*python[\d.]* -m )?(?:npx |pnpm exec |yarn )?"
)
_SHELL_SYNTAX = re.compile(r"[;&|<>$`(){}*?\[\]~#!\\\n]")
_PLAIN_PATH = re.compile(r"\w[\w./-]*")


def narrow(command: str, files: Sequence[str]) -> str | None:
    """None unless the command would have run each of the files, and can be told to run no more."""
    if not files or _SHELL_SYNTAX.search(command):
        return None
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    launcher = _LAUNCHER.match(" ".join(words))
    start = len(launcher[0].split()) if launcher else 0
    if start >= len(words) or any("=" in word or " " in word for word in words[: start + 1]):
        return None
    program = (PurePosixPath(words[start]).name, *words[start + 1 :])
    name = next((name for name in _RUNNERS if program[: len(name)] == name), None)
    if name is None:
        return None
    runner = _RUNNERS[name]
    arguments = _split(runner, program[len(name) :])
    if arguments is None:
        return None
    options, roots = arguments
    for file in files:
        covered = not roots or any(PurePosixPath(file).is_relative_to(root) for root in roots)
        if not covered or not re.fullmatch(runner.files, file):
            return None
        # pytest reads `[` and `::` as a selection, and the others read a path as a pattern.
        if not _PLAIN_PATH.fullmatch(file.replace(" ", "_")):
            return None
    return shlex.join([*words[: start + len(name)], *options, *files])


def _split(runner: _Runner, arguments: Sequence[str]) -> tuple[list[str], list[str]] | None:
    options: list[str] = []
    roots: list[str] = []
    rest = iter(arguments)
    for word in rest:
        option, equals, _ = word.partition("=")
        if not word.startswith("-"):
            roots.append(word)
        elif re.fullmatch(runner.valued, option):
            options += [word] if equals else [word, next(rest, "")]
        elif re.fullmatch(runner.switches, word):
            options.append(word)
        else:
            return None
    return options, roots
