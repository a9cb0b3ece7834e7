"""Takes the measuring of coverage, and its floor, out of a command that runs tests."""

import re
from collections.abc import Sequence
from pathlib import Path

from waypost_server.runners import script_files
from waypost_server.runners.recognition import runner_of
from waypost_server.runners.steps import Word
from waypost_server.shell.commands import SimpleCommand
from waypost_server.shell.script_runners import PACKAGE_MANAGERS

REPORTS = re.compile(
    r"(?:nyc|c8) (?:report|check-coverage|merge)\b|coverage (?!run\b)|go tool cover\b"
    r"|(?:codecov|coveralls|diff-cover|goveralls)(?: |$)"
)
"""Commands that only read what was measured."""

# By runner: its options that take no word, those that may, a setting, and what overrides that.
_OPTIONS = {
    "pytest": (
        r"--cov-(?:branch|append|reset)|--(?:no-cov-on-fail|flake8|mypy|ruff|black|isort|pylint)",
        r"--cov(?:-(?:report|config|fail-under|context))?",
        r"--cov\b",
        "--no-cov",
    ),
    "jest": (
        r"--(?:coverage|collectCoverage)(?:=true)?",
        r"--coverage(?:Threshold|Directory|Provider)",
        r"""\bcollectCoverage["']?\s*:\s*(?!false)""",
        "--coverage=false",
    ),
    "vitest": (
        r"--coverage(?:\.enabled|\.[\w.]+=.*|=true)?",
        "",
        r"(?s)\bcoverage\b.*\benabled\s*:\s*(?!false)",
        "--coverage.enabled=false",
    ),
    "node:test": (r"--experimental-test-coverage|--test-coverage-\w+=.*", "", "", ""),
    "go test": (r"--?cover", r"--?cover(?:profile|mode|pkg)", "", ""),
}


def without_coverage(words: Sequence[Word], command: SimpleCommand, folder: Path) -> list[Word]:
    """Returns the words without a wrapper that measures, or else without the options that do."""
    start = len(words) - len(command.words)
    before, own = list(words[:start]), list(words[start:])
    if command.program in ("nyc", "c8"):
        return _without_node_wrapper(before, own, folder)
    if command.program == "coverage" and command.words[1:2] == ("run",):
        return _without_coverage_run(before, own)
    runner = runner_of(command.words)
    if not runner or not runner.report or runner.report.name not in _OPTIONS:
        return list(words)
    flags, valued, setting, override = _OPTIONS[runner.report.name]
    kept, takes_word = [], False
    for word in own:
        is_value = takes_word and not word.value.startswith("-")
        takes_word = bool(valued and re.fullmatch(valued, word.value))
        has_value = valued and re.fullmatch(rf"(?:{valued})=.*", word.value)
        if not (is_value or takes_word or has_value or re.fullmatch(flags, word.value)):
            kept.append(word)
    configured = setting and re.search(setting, script_files.configuration(runner, folder))
    if configured and not {override, "--"} & {word.value for word in kept}:
        kept.append(Word(override, override))
    return before + kept


def _without_node_wrapper(before: list[Word], own: list[Word], folder: Path) -> list[Word]:
    def starts_command(word: Word) -> bool:
        name = word.value.rpartition("/")[2]
        return name in (*PACKAGE_MANAGERS, "node", "npx", "tsx") or bool(runner_of((name,)))

    at = next((at for at, word in enumerate(own) if at and starts_command(word)), 0)
    # nyc can also load what compiles the tests.
    settings = script_files.files_named(r"\.nycrc.*|nyc\.config\..*", folder)
    settings += script_files.read(folder / "package.json").partition('"nyc": {')[2]
    settings += " ".join(word.value for word in own[:at])
    loads = own[0].value.endswith("nyc") and re.search(r"require|extends| -i\b", settings)
    if not at or loads or (before and own[at].value in PACKAGE_MANAGERS):
        return before + own
    return before + own[at:]


def _without_coverage_run(before: list[Word], own: list[Word]) -> list[Word]:
    at = next((n for n, w in enumerate(own) if w.value == "-m" or w.value.endswith(".py")), 0)
    if not at or (own[at].value != "-m" and own[at - 1].value in ("--omit", "--include")):
        return before + own
    if before and before[-1].value == "-m":
        return before[:-1] + own[at:]
    python = Word(*(text.removesuffix("coverage") + "python3" for text in own[0]))
    return [*before, python, *own[at:]] if own[0].written.endswith("coverage") else before + own
