"""Maven with Surefire: its command, its options, and how to read its output."""

import re

from waypost_server.runners.output import ParsedOutput
from waypost_server.runners.runner import ConfigFiles, Report, Runner

_LEVEL = re.compile(r"\[(?:INFO|WARNING|ERROR)\] ?")
# A class's own line goes on with the time elapsed; the module's total does not.
_TOTAL = re.compile(
    r"Tests run: (\d{1,9}), Failures: (\d{1,9}), Errors: (\d{1,9}), Skipped: (\d{1,9})"
    r"(?:, Flakes: \d+)?"
)
_FAILURE = re.compile(r"(\S.*?) (?:-- | )?Time elapsed: [\d.,]+ s(?:ec)? +<<< (?:FAILURE|ERROR)!")
_UNBUILT = re.compile(r"Failed to execute goal \S+:(?:testC|c)ompile \S+ on project ([^:]+)")


def read_output(lines: list[str]) -> ParsedOutput:
    parsed = ParsedOutput("surefire")
    for line in lines:
        text = line[level.end() :] if (level := _LEVEL.match(line)) else line
        if total := _TOTAL.fullmatch(text):
            ran, failures, errors, skipped = map(int, total.groups())
            parsed.summarise(max(ran - failures - errors - skipped, 0), failures + errors, skipped)
        elif text in ("No tests to run.", "Tests are skipped."):
            parsed.summarise()
        elif (failure := _FAILURE.fullmatch(text)) and not text.startswith("Tests run:"):
            parsed.failing.append(failure[1])
        elif unbuilt := _UNBUILT.match(text):
            parsed.count_load_failure(unbuilt[1])
        elif level and text.endswith(". SKIPPED"):
            parsed.stopped_early = True
    return parsed


RUNNER = Runner(
    "mvn mvnw",
    subcommand=r"(?:surefire:|integration-)?test|verify|package|install",
    report=Report(
        "surefire",
        read_output,
        first_line=r"\[INFO\]  T E S T S|\[ERROR\] Tests run",
        last_line=r"\[\w+\] Tests run: [^-]*Skipped: \d+$",
        summaries="optional",
        stops_at_failure=r"skipAfterFailureCount",
    ),
    runs_nothing=r"-DskipTests|-Dmaven\.test\.skip",
    filters={"name": r"-Dtest", "flag": r"-Dmaven\.test\.failure\.ignore"},
    config=ConfigFiles(
        r"pom\.xml|\w+\.config",
        lenient=(
            r"<(?:skipTests|testFailureIgnore|maven\.test\.(?:skip|failure\.ignore))>\s*true",
            r"-DskipTests|-Dmaven\.test\.(?:skip|failure\.ignore)",
        ),
        excluded=r"<exclude>([^<]{0,300})<",
    ),
    report_folder="target/surefire-reports",
)
