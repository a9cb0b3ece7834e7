"""node:test, jest, vitest and mocha."""

import re

from waypost_server.runners.tally import Tally, counts

_DURATION = re.compile(r" \(?[\d.]+ ?m?s\)?$")
_MAX_DEPTH = 20


class _Outline:
    """The titles that enclose a line, by indentation."""

    def __init__(self) -> None:
        self._open: list[tuple[int, str]] = []

    def path(self, indent: int, title: str) -> list[str]:
        while self._open and self._open[-1][0] >= indent:
            self._open.pop()
        return [*(name for _, name in self._open[:_MAX_DEPTH]), title]

    def enter(self, indent: int, title: str) -> None:
        self.path(indent, title)
        self._open.append((indent, title))


def _indented(line: str) -> tuple[int, str]:
    text = line.lstrip()
    return len(line) - len(text), text


def _untimed(title: str) -> str:
    return _DURATION.sub("", title)


_NODE_TOTAL = re.compile(r"[#ℹ] (pass|fail|cancelled|skipped|todo) (\d{1,9})")
_NODE_RESULT = re.compile(r"(?:(ok|not ok) \d+(?: -)?|([✔✖])) (.+)")
_NODE_EXCUSED = re.compile(r" # (?:SKIP|TODO)|ms\) # ")


def read_node(lines: list[str]) -> Tally:
    tally = Tally("node:test")
    outline = _Outline()
    repeating = False
    last_failure = -1
    for line in lines:
        indent, text = _indented(line)
        if total := _NODE_TOTAL.fullmatch(line):
            kind, number = total[1], int(total[2])
            tally.add(
                number * (kind == "pass"),
                number * (kind in ("fail", "cancelled")),
                number * (kind in ("skipped", "todo")),
            )
        elif line == "✖ failing tests:":
            repeating = True
        elif line.startswith(("> ", "TAP version")):
            repeating = False
        elif text.startswith(("# Subtest: ", "▶ ")) and not _DURATION.search(text):
            outline.enter(indent, text.removeprefix("# Subtest: ").removeprefix("▶ "))
        elif (result := _NODE_RESULT.match(text)) and not repeating:
            if _NODE_EXCUSED.search(text) or (result[2] and not text.endswith("ms)")):
                continue
            name = " > ".join(outline.path(indent, _untimed(result[3])))
            if result[1] == "ok" or result[2] == "✔":
                tally.passing.append(name)
                last_failure = min(last_failure, indent)
                continue
            # A suite is reported after its tests, and fails whenever one of them did.
            if last_failure <= indent:
                tally.failing.append(name)
            last_failure = indent
    return tally


_JEST_FILE = re.compile(r" ?(?:PASS|FAIL) +(?:\S+ +)??(\S+\.[cm]?[jt]sx?)(?: \(.*\))?")
_JEST_TOTAL = re.compile(r"Tests: ++(.*\d total)")
_JEST_SUITES = re.compile(r"Test Suites: .*\d of \d+ total")
_JEST_NOT_A_TEST = ("Console", "Validation Warning", "Deprecation Warning", "Cannot log after")


def read_jest(lines: list[str]) -> Tally:
    tally = Tally("jest")
    outline = _Outline()
    file = ""
    repeating = False
    broken: set[str] = set()
    for line in lines:
        indent, text = _indented(line)
        if total := _JEST_TOTAL.fullmatch(line):
            said = counts(total[1])
            tally.add(said["passed"], said["failed"], said["skipped"] + said["todo"])
            file, repeating = "", False
        elif line.startswith("No tests found"):
            tally.add()
        elif _JEST_SUITES.match(line):
            tally.stopped |= "skipped" not in line
        elif line == "Summary of all failing tests":
            repeating = True
        elif header := _JEST_FILE.fullmatch(line):
            file, outline = header[1].removeprefix("./"), _Outline()
        elif repeating or not file or not text:
            continue
        elif line == "  ● Test suite failed to run":
            broken.add(file)
        elif line.startswith("  ● ") and not text[2:].startswith(_JEST_NOT_A_TEST):
            tally.failing.append(f"{file} › {text[2:]}")
        elif text.startswith(("✓ ", "√ ")):
            tally.passing.append(" › ".join([file, *outline.path(indent, _untimed(text[2:]))]))
        elif not text.startswith(("✕ ", "○ ", "✎ ")):
            outline.enter(indent, text)
    for file in broken if tally.seen else ():
        tally.broke(file)
    return tally


_VITEST_TOTAL = re.compile(r" ++Tests  (no tests|\d.* \((\d{1,9})\))")
_VITEST_FAILURE = re.compile(r" FAIL  (.+?)( \[ \S+ \])?")
_VITEST_SUCCESS = re.compile(r" ++✓ (\S+ > .+)")
_VITEST_ERRORS = re.compile(r" ++Errors  \d+ errors?")


def read_vitest(lines: list[str]) -> Tally:
    tally = Tally("vitest")
    broken: set[str] = set()
    for line in lines:
        if total := _VITEST_TOTAL.fullmatch(line):
            said = counts(total[1])
            tally.add(
                said["passed"], said["failed"], said["skipped"] + said["todo"] + said["expected"]
            )
            tally.stopped |= said.total() < int(total[2] or 0)
        elif line.startswith("No test files found"):
            tally.add()
        elif _VITEST_ERRORS.fullmatch(line):
            broken.add("unhandled errors")
        elif failure := _VITEST_FAILURE.fullmatch(line):
            if failure[2]:
                broken.add(failure[1])
            else:
                tally.failing.append(failure[1])
        elif success := _VITEST_SUCCESS.fullmatch(line):
            tally.passing.append(_untimed(success[1]))
    for file in broken if tally.seen else ():
        tally.broke(file)
    return tally


_MOCHA_PASSING = re.compile(r"  (\d{1,9}) passing \(\d+\w+\)")
_MOCHA_OTHER = re.compile(r"  \d{1,9} (?:pending|failing)")
_MOCHA_FAILURE = re.compile(r"  \d+\) (.+)")


def read_mocha(lines: list[str]) -> Tally:
    tally = Tally("mocha")
    outline = _Outline()
    titles: list[str] = []
    unnamed = 0
    for line in lines:
        indent, text = _indented(line)
        if total := _MOCHA_PASSING.fullmatch(line):
            tally.add(passed=int(total[1]))
        elif tally.seen and _MOCHA_OTHER.fullmatch(line):
            said = counts(line)
            tally.add(failed=said["failing"], skipped=said["pending"])
            unnamed += said["failing"]
        elif unnamed and (failure := _MOCHA_FAILURE.fullmatch(line)):
            titles = [failure[1]]
        elif titles:
            titles.append(text)
        elif text.startswith(("✔ ", "✓ ")):
            tally.passing.append(" > ".join(outline.path(indent, _untimed(text[2:]))))
        elif indent and text:
            outline.enter(indent, text)
        if titles and titles[-1].endswith(":"):
            tally.failing.append(" > ".join(titles)[:-1])
            tally.stopped |= '" hook' in titles[-1]  # the suite's other tests are abandoned
            titles, unnamed = [], unnamed - 1
    return tally
