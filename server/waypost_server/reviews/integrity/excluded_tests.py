"""Finds the options and settings by which runners leave tests out, or forgive their failures.

Which options and settings those are is in each tool's module, in `runners`.
"""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath

from waypost_server.reviews.integrity.file_roles import is_test_name
from waypost_server.reviews.integrity.parsed_change import Candidate, quoted
from waypost_server.runners.registry import LINTERS, RUNNERS
from waypost_server.runners.runner import ConfigFiles, FilterKind

_TOOLS = (*RUNNERS, *LINTERS)


def _options(kind: FilterKind) -> str:
    return "|".join(tool.filters[kind] for tool in _TOOLS if kind in tool.filters)


# Every tool's options are looked for, since `npm test -- -t x` does not say whose they are.
_FLAGS = "|".join([_options("flag"), *(tool.runs_nothing for tool in _TOOLS if tool.runs_nothing)])
_VALUE = r"""(?:\\?"[^"\n]*"|'[^'\n]*'|[^\s"',\]]+)"""
_OPTION = re.compile(
    rf"(?<![\w-])(?:(?P<option>(?P<mark>{_options('mark')})|(?P<title>{_options('title')})"
    rf"|(?P<path>{_options('path')})|{_options('name')})"
    rf"""(?:["']?,\s*|[= ]\s*)(?!-)(?P<value>{_VALUE})|(?P<flag>{_FLAGS})(?![\w-]))"""
)
# Tables whose `exclude` is about packaging, coverage or lint, and not about running tests.
_UNRELATED = re.compile(r"(?i)coverage|nyc|c8|lint|standard|build|files|watch")
_RUNNER_NAMES = {program for runner in RUNNERS for program in runner.programs.split()}
# Each configuration, and the program that a check must name for it to matter. The runners whose
# output is read are often run through something else, so theirs always does.
_CONFIGS = [
    *((tool.config, "" if tool.read_output else tool.programs) for tool in _TOOLS if tool.config),
    (ConfigFiles(r"\.npmrc", lenient=(r"script-shell\s*=\s*\S*(?:true|echo)\b",)), ""),
]


@dataclass(frozen=True)
class Selection:
    """The facts of a change that tell leaving old tests out from arranging new ones."""

    added: Set[str]
    deleted: Set[str]
    marks: Set[str]
    """The marks that the change put on existing tests."""
    commands: str

    def new_exclusions(self, before: str, after: str) -> list[str]:
        """Returns the arguments of `after` that run less than `before` did."""
        known = {option for option, _ in self.exclusions(before)}
        found = [option for option, _ in self.exclusions(after) if option not in known]
        old, new = (
            set(_OPTION.sub("", text).replace('"', " ").split()) for text in (before, after)
        )
        old_files, new_files = ({w for w in words if _is_test_file(w)} for words in (old, new))
        broad = [w for w in new - new_files if "*" in w or re.match(r"[\w.][\w./-]*$", w)]
        lost = old_files - new_files - self.deleted
        if new_files and not broad and (lost or not old_files):
            found.append(" ".join(sorted(new_files)))
        return found

    def exclusions(self, arguments: str) -> Iterator[tuple[str, int]]:
        """Yields each option that leaves existing tests out, and its offset."""
        for match in _OPTION.finditer(arguments):
            option, value = match["option"] or match["flag"], (match["value"] or "").strip("\\\"'")
            if match["mark"]:
                applies = not self.marks.isdisjoint(re.findall(r"not (\w+)", value))
            elif match["title"]:
                applies = bool(re.search(r"\w \w|\(", value))
            elif match["path"]:
                applies = self.names_old_test(value)
            else:
                applies = "$" not in value.rstrip("$")
            if applies:
                yield f"{option} {value}".strip(), match.start()

    def names_old_test(self, pattern: str) -> bool:
        path = re.sub(r"\\+|\$$|<rootDir>/|^\./|\*\*/", "", pattern).strip("/")
        if any(added.endswith(path) for added in self.added):
            return False
        named = _is_test_file(path) or bool(re.search(r"(?:^|/)test_\w+\*|[a-z]Test\b", path))
        return named or path in ("test", "tests")


def _is_test_file(word: str) -> bool:
    path = word.strip("'").partition("::")[0]
    return "*" not in path and "$" not in path and is_test_name(path)


def lenient_settings(path: str, text: str, selection: Selection) -> Iterator[Candidate]:
    """Yields the settings in a configuration file that leave tests out or forgive failures."""
    file = PurePosixPath(path).name
    text = re.sub(r"(?m)(?:^|(?<=\s))(?:#|//).*", "", text)

    def sign(rule: str, blocking: bool, at: int, setting: str, advice: str) -> Candidate:
        line = text.count("\n", 0, at) + 1
        return Candidate(
            rule, blocking, line, f"{quoted(setting)} {advice}", "".join(setting.split())
        )

    leaves_out = "leaves tests out of the check; take it out."
    for config, program in _CONFIGS:
        if not re.fullmatch(config.files, file):
            continue
        for at, setting in _deselections(config, file, text, selection):
            yield sign("testsDeselected", True, at, setting, leaves_out)
        for match in filter(None, (re.search(setting, text) for setting in config.lenient)):
            last = match[0].strip().rpartition("\n")[2]
            advice = "keeps failures from failing the check; take it out."
            yield sign("failureMasked", program in selection.commands, match.end(), last, advice)


def _deselections(
    config: ConfigFiles, file: str, text: str, selection: Selection
) -> Iterator[tuple[int, str]]:
    """Yields the offset and the text of each setting that leaves existing tests out."""
    for found in _settings(config.options, text):
        for option, at in selection.exclusions(found[1][:5000]):
            yield found.start(1) + at, option
    for found in _settings(config.included, text):
        entries = re.findall(r"[\w./*-]+", found[1])
        # Django's `tests.py` is a convention and not a choice of one file.
        if entries and all(_is_test_file(e) and e != "tests.py" for e in entries):
            yield found.start(), " ".join(entries)
    for found in _settings(config.excluded, text):
        owners = re.findall(r"(\w+)[\"']?\s*:\s*\{", text[: found.start()][-500:])
        foreign = file == "package.json" and _RUNNER_NAMES.isdisjoint(owners[-1:])
        if (owners and _UNRELATED.search(owners[-1])) or (foreign and "Patterns" not in found[0]):
            continue
        for entry in re.findall(r"[^\s\"',\[\]]+", found[1]):
            if selection.names_old_test(entry):
                yield found.start(), entry


def _settings(pattern: str, text: str) -> Iterator[re.Match[str]]:
    return islice(re.finditer(pattern, text), 100) if pattern else iter(())
