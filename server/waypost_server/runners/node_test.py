"""Node's own runner, `node --test`: its command, its options, and how to read its output."""

import re
from collections import Counter
from dataclasses import dataclass

from waypost_server.runners.javascript import (
    DURATION,
    SCRIPTS,
    TitleStack,
    split_indent,
    without_duration,
)
from waypost_server.runners.output import ParsedOutput
from waypost_server.runners.runner import Narrowing, Report, Runner, Selection, matches_glob
from waypost_server.shell.programs import Words

_TOTAL = re.compile(r"[#ℹ] (pass|fail|cancelled|skipped|todo) (\d{1,9})")
_RESULT = re.compile(r"(?:(ok|not ok) \d+(?: -)?|([✔✖﹣⚠])) (.+)")
_SKIPPED = re.compile(r" # (?:SKIP|TODO)| \([\d.]+ms\) # ")
_TAP_PLACE = re.compile(r"location: '(?:file://)?(.+):\d+:\d+'")
_SPEC_PLACE = re.compile(r"test at (?:file://)?(.+):\d+:\d+")
_FOUND_FILES = r"(?:.*/)?(?:test/.*|test|test-[^/]*|[^/]*[._-]test)\.[cm]?js|.*\.test\.[cm]?ts"
_MAX_SOUGHT = 50


@dataclass
class _Parent:
    """A test or a suite in which a test failed. Node counts such a test as failed too."""

    name: str
    title: str
    is_tap: bool
    is_suite: bool = False
    has_own_error: bool = False
    place: str = ""


def read_output(lines: list[str]) -> ParsedOutput:
    parsed = ParsedOutput("node:test")
    suites = TitleStack()
    repeating = False
    last_failure = -1
    totals: Counter[str] = Counter()
    place = ""
    parents: list[_Parent] = []
    parent: _Parent | None = None
    # The titles of failures in the list that ends a spec report, less those that were named.
    listed: Counter[str] = Counter()
    for line in lines:
        indent, text = split_indent(line)
        if parent and _read_detail(parent, text):
            parent = None
        if repeating and line.startswith("✖ ") and DURATION.search(line):
            listed[without_duration(line[2:])] += 1
        if total := _TOTAL.fullmatch(line):
            totals[total[1]] = int(total[2])
            if total[1] == "todo":  # the last of them
                failed = totals["fail"] + totals["cancelled"]
                parsed.summarise(totals["pass"], failed, totals["skipped"] + totals["todo"])
                totals.clear()
        elif (location := _TAP_PLACE.fullmatch(text)) and parsed.failing:
            parsed.places.setdefault(len(parsed.failing) - 1, location[1])
        elif location := _SPEC_PLACE.fullmatch(line):
            place = location[1]
        elif repeating and place and line.startswith("✖ "):
            _place_failure(parsed, without_duration(line[2:]), place)
            place = ""
        elif line == "✖ failing tests:":
            repeating = True
        elif line.startswith(("> ", "TAP version")):
            repeating = False
        elif text.startswith(("# Subtest: ", "▶ ")) and not DURATION.search(text):
            suites.enter(indent, text.removeprefix("# Subtest: ").removeprefix("▶ "))
        elif (result := _RESULT.match(text)) and not repeating:
            if skip := _SKIPPED.search(result[3]):
                title = result[3][: skip.start()]
                parsed.name(" > ".join(suites.path(indent, title)), "skipped")
                continue
            if result[2] and (result[2] in "﹣⚠" or not text.endswith("ms)")):
                continue
            name = " > ".join(suites.path(indent, without_duration(result[3])))
            if result[1] == "ok" or result[2] == "✔":
                parsed.passing.append(name)
                last_failure = min(last_failure, indent)
                continue
            # A suite is reported after its tests, and fails whenever one of them did.
            title = without_duration(result[3])
            if last_failure <= indent:
                parsed.failing.append(name)
                listed[title] -= bool(result[2])
            else:
                parents.append(_Parent(name, title, is_tap=bool(result[1])))
                parent = parents[-1] if result[1] else None
            last_failure = indent
    _count_parents(parsed, parents, listed)
    return parsed


def _read_detail(parent: _Parent, text: str) -> bool:
    """Notes a line of the details that TAP gives of a failure. Returns whether they have ended."""
    if location := _TAP_PLACE.fullmatch(text):
        parent.place = location[1]
    parent.is_suite |= text == "type: 'suite'"
    if text.startswith("failureType: "):
        parent.has_own_error = "subtestsFailed" not in text
    return text.startswith("failureType: ") or text == "..."


def _count_parents(parsed: ParsedOutput, parents: list[_Parent], listed: Counter[str]) -> None:
    """Names the parents with errors of their own, and takes the others out of the count."""
    echoes = 0
    for parent in parents:
        if not parent.is_tap and listed[parent.title] > 0:
            listed[parent.title] -= 1
            parent.has_own_error = True
        if parent.has_own_error:
            parsed.name_failure(parent.name, parent.place)
        else:
            echoes += not parent.is_suite
    # A spec report does not tell suites from tests, so its list has to agree with the names.
    if not any(listed.values()) and 0 < parsed.failed - len(parsed.failing) <= echoes:
        parsed.failed = len(parsed.failing)


def _place_failure(parsed: ParsedOutput, title: str, file: str) -> None:
    """Gives the file to the first failure of that title that has none. The list repeats them."""
    for at in range(len(parsed.places), min(len(parsed.failing), len(parsed.places) + _MAX_SOUGHT)):
        if at not in parsed.places and f" > {parsed.failing[at]}".endswith(f" > {title}"):
            parsed.places[at] = file
            return


def _select(asked: Selection) -> Words | None:
    """Returns the arguments that run only the files, of those that are named or would be found."""

    def would_run(file: str) -> bool:
        found = re.fullmatch(_FOUND_FILES, file) and (not asked.roots or asked.covers(asked.roots))
        return bool(found) or any(matches_glob(file, root) for root in asked.roots)

    return (*asked.options, *asked.files) if all(map(would_run, asked.files)) else None


RUNNER = Runner(
    "node tsx",
    subcommand=r"--test",
    report=Report(
        "node:test",
        read_output,
        first_line=r"TAP version|[▶✔✖﹣] ",
        last_line=r"# duration_ms|g?make|> ",
        quiet=r"--test-reporter(?![= ](?:spec|tap)\b)",
    ),
    narrowing=Narrowing(
        files=SCRIPTS,
        flags=r"--(?:no-warnings|no-deprecation|enable-source-maps|expose-gc|test-force-exit"
        r"|trace-\w+|experimental-(?:strip-types|transform-types|vm-modules|test-module-mocks))",
        valued=r"-r|--(?:import|require|loader|conditions|env-file|disable-warning"
        r"|test-(?:reporter|reporter-destination|concurrency|timeout))",
        select=_select,
    ),
    filters={"name": r"--test-(?:name|skip)-pattern", "flag": r"--test-only"},
)
