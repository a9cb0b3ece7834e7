"""What the JavaScript runners share: file names, settings, and output nested by indentation."""

import re

TEST_FILES = r".*\.(?:test|spec)\.[cm]?[jt]sx?"
SCRIPTS = r".*\.[cm]?[jt]sx?"
EXCLUDED = (
    r"\b(?:testPathIgnorePatterns|modulePathIgnorePatterns|testIgnore|exclude|ignore)"
    r"""["']?\s*[:=]\s*(\[[^\]]{0,2000}\]|.{0,300})"""
)
NAME_SETTING = r"""\btestNamePattern["']?\s*:\s*\S+"""
BAIL = r"""--bail\b|\bbail["']?\s*:\s*(?:true|[1-9])"""
DURATION = re.compile(r" \(?[\d.]+ ?m?s\)?$")
_MAX_DEPTH = 20


class TitleStack:
    """The titles of the suites that enclose a line, by indentation."""

    def __init__(self) -> None:
        self._open: list[tuple[int, str]] = []

    def path(self, indent: int, title: str) -> list[str]:
        while self._open and self._open[-1][0] >= indent:
            self._open.pop()
        return [*(name for _, name in self._open[:_MAX_DEPTH]), title]

    def enter(self, indent: int, title: str) -> None:
        self.path(indent, title)
        self._open.append((indent, title))


def split_indent(line: str) -> tuple[int, str]:
    text = line.lstrip()
    return len(line) - len(text), text


def without_duration(title: str) -> str:
    return DURATION.sub("", title)
