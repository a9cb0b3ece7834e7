"""Gradle: its command, its options, and how to read its output."""

import re

from waypost_server.runners.output import Outcome, ParsedOutput, parse_counts
from waypost_server.runners.runner import ConfigFiles, Report, Runner

_TEST = re.compile(r"([\w.$][^>]*+> .+) (PASSED|FAILED|SKIPPED)")
_OUTCOMES: dict[str, Outcome] = {"PASSED": "passed", "FAILED": "failed", "SKIPPED": "skipped"}
_TOTAL = re.compile(r"\d+ tests? completed, \d+ failed(?:, \d+ skipped)?")
_TASK = re.compile(r"> Task \S*:(test|compile\w+)(?: ([A-Z-]+))?")


def read_output(lines: list[str]) -> ParsedOutput:
    """Reads the results. A green run prints no count, so a test task that passed counts as one."""
    parsed = ParsedOutput("gradle")
    quiet_tasks = 0
    for line in lines:
        if _TOTAL.fullmatch(line):
            counts = parse_counts(line)
            passed = counts["tests"] + counts["test"] - counts["failed"] - counts["skipped"]
            parsed.summarise(max(passed, 0), counts["failed"], counts["skipped"])
        elif task := _TASK.fullmatch(line):
            if task[1] == "test":
                parsed.count()
                quiet_tasks += task[2] in (None, "UP-TO-DATE", "FROM-CACHE")
            elif task[2] == "FAILED":
                parsed.count_load_failure(line.split()[2])
        elif test := _TEST.fullmatch(line):
            parsed.name(test[1], _OUTCOMES[test[2]])
    if not parsed.failed:
        parsed.skipped = len(parsed.skipping)
        parsed.passed = len(parsed.passing) or (0 if parsed.skipped else quiet_tasks)
    return parsed


RUNNER = Runner(
    "gradle gradlew",
    subcommand=r"(?:[\w:-]*:)?(?:test|check|build|(?:test|integration|functional)\w*Test)",
    report=Report(
        "gradle",
        read_output,
        first_line=r"> Task \S*:test\b",
        last_line=_TOTAL.pattern,
        summaries="optional",
        stops_at_failure=r"--fail-fast|failFast",
    ),
    runs_nothing=r"(?:-x|--exclude-task) test",
    filters={"name": r"--tests"},
    config=ConfigFiles(
        r"build\.gradle.*",
        lenient=(
            r"\bignoreFailures\s*=?\s*true",
            r"\btest(?:\.|\s*\{[^{}]{0,300}?)(?:enabled\s*=\s*false|onlyIf\s*\{\s*false)",
        ),
        excluded=r"""\bexclude(?:TestsMatching)?[ (]+(["'].{0,300})""",
    ),
    report_folder="build/test-results/test",
)
