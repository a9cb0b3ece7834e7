"""Mocha: its command, its options, and how to read its output."""

import re

from waypost_server.runners.javascript import (
    BAIL,
    EXCLUDED,
    SCRIPTS,
    TitleStack,
    split_indent,
    without_duration,
)
from waypost_server.runners.output import ParsedOutput, Summary, parse_counts
from waypost_server.runners.runner import (
    ConfigFiles,
    Narrowing,
    Report,
    Runner,
    Selection,
    matches_glob,
)
from waypost_server.runners.script_files import files_named, read
from waypost_server.shell.programs import Words

_PASSING = re.compile(r"  (\d{1,9}) passing \(\d+\w+\)")
_OTHER = re.compile(r"  \d{1,9} (?:pending|failing)")
_FAILURE = re.compile(r"  \d+\) (.+)")
_PACKAGE_SETTINGS = re.compile(r'"mocha"\s*:\s*\{[^}]*')
_CHOOSES_FILES = re.compile(
    r"""\b(?:spec|ignore|exclude|extends)["']?\s*:|require\(|(?m:^test\b)"""
)
_SETUP_FILE = re.compile(r"(?:setup|helper|bootstrap|init|common|hooks)[^/*]*$")
_TEST_FRAME = re.compile(r"at Context\.\S+ \((?:file://)?(.+):\d+:\d+\)")


def read_output(lines: list[str]) -> ParsedOutput:
    parsed = ParsedOutput("mocha")
    suites = TitleStack()
    titles: list[str] = []
    unnamed = 0
    for line in lines:
        indent, text = split_indent(line)
        if total := _PASSING.fullmatch(line):
            parsed.summarise(passed=int(total[1]))
        elif parsed.recognised and _OTHER.fullmatch(line):
            counts = parse_counts(line)
            parsed.count(failed=counts["failing"], skipped=counts["pending"])
            passed, failed, skipped, _ = parsed.summaries.pop()
            parsed.summaries.append(
                Summary(passed, failed + counts["failing"], skipped + counts["pending"])
            )
            unnamed += counts["failing"]
        elif unnamed and (failure := _FAILURE.fullmatch(line)):
            titles = [failure[1]]
        elif titles:
            titles.append(text)
        elif parsed.failing and (frame := _TEST_FRAME.match(text)):
            parsed.places.setdefault(len(parsed.failing) - 1, frame[1])
        elif text.startswith(("✔ ", "✓ ")) or (text.startswith("- ") and not parsed.recognised):
            name = " > ".join(suites.path(indent, without_duration(text[2:])))
            parsed.name(name, "skipped" if text[0] == "-" else "passed")
        elif indent and text:
            suites.enter(indent, text)
        if titles and titles[-1].endswith(":"):
            parsed.failing.append(" > ".join(titles)[:-1])
            parsed.stopped_early |= '" hook' in titles[-1]  # the suite's other tests are abandoned
            titles, unnamed = [], unnamed - 1
    return parsed


def _select(asked: Selection) -> Words | None:
    """Returns the arguments that run only the files. Mocha adds those that its settings name."""
    if not asked.folder:
        return None
    settings = files_named(r"\.mocharc.*", asked.folder) + read(asked.folder / "test/mocha.opts")
    settings += "".join(_PACKAGE_SETTINGS.findall(read(asked.folder / "package.json")))
    if _CHOOSES_FILES.search(settings):
        return None
    given = f"{settings} {' '.join(asked.options)}"
    below = "**/" if re.search(r"""recursive(?!["']?\s*:\s*false)""", given) else ""
    endings = [e for e in ("js", "cjs", "mjs", "ts") if re.search(rf"extension\b.*\b{e}\b", given)]
    endings = endings if "extension" in given else ["js", "cjs", "mjs"]
    roots = [root.rstrip("/") for root in asked.roots or ("test",)]
    # A file that is named and is no test may set the others up.
    helpers = [root for root in roots if _SETUP_FILE.search(root) and root not in asked.files]
    globs = [*roots, *(f"{root}/{below}*.{ending}" for root in roots for ending in endings)]
    if helpers or not all(any(matches_glob(f, glob) for glob in globs) for f in asked.files):
        return None
    return (*asked.options, *asked.files)


RUNNER = Runner(
    "mocha _mocha",
    report=Report(
        "mocha",
        read_output,
        first_line=r" +(?:[✔✓] |\d+\) |\d+ passing)",
        last_line=r"\S",
        quiet=r"(?:reporter| -R)(?![= ](?:spec|dot|list|min)\b)",
        stops_at_failure=rf"{BAIL}| -b\b",
    ),
    narrowing=Narrowing(
        files=SCRIPTS,
        flags=r"-[bcC]|--(?:recursive|exit|bail|check-leaks|(?:no-)?colors?|forbid-(?:only|pending)"
        r"|full-trace|inline-diffs|parallel|trace-\w+|throw-deprecation|no-warnings"
        r"|enable-source-maps|expose-gc|async-only)",
        valued=r"-[rRstuj]|--(?:require|import|loader|reporter|slow|timeout|ui|retries|extension"
        r"|file|jobs|globals?)",
        select=_select,
    ),
    filters={"name": r"--f?grep", "title": r"-g", "path": r"--ignore|--exclude"},
    config=ConfigFiles(
        r"\.mocharc.*", lenient=(r"""\bf?grep["']?\s*:\s*\S+""",), excluded=EXCLUDED
    ),
)
