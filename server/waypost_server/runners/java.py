"""Maven Surefire and Gradle."""

import re

from waypost_server.runners.tally import Tally, counts

_LEVEL = re.compile(r"\[(?:INFO|WARNING|ERROR)\] ?")
# A class's own line goes on with the time elapsed; the module's total does not.
_TOTAL = re.compile(
    r"Tests run: (\d{1,9}), Failures: (\d{1,9}), Errors: (\d{1,9}), Skipped: (\d{1,9})"
    r"(?:, Flakes: \d+)?"
)
_FAILURE = re.compile(r"(\S.*?) (?:-- | )?Time elapsed: [\d.,]+ s(?:ec)? +<<< (?:FAILURE|ERROR)!")
_UNBUILT = re.compile(r"Failed to execute goal \S+:(?:testC|c)ompile \S+ on project ([^:]+)")


def read_surefire(lines: list[str]) -> Tally:
    tally = Tally("surefire")
    for line in lines:
        text = line[level.end() :] if (level := _LEVEL.match(line)) else line
        if total := _TOTAL.fullmatch(text):
            ran, failures, errors, skipped = map(int, total.groups())
            tally.add(max(ran - failures - errors - skipped, 0), failures + errors, skipped)
        elif text in ("No tests to run.", "Tests are skipped."):
            tally.add()
        elif (failure := _FAILURE.fullmatch(text)) and not text.startswith("Tests run:"):
            tally.failing.append(failure[1])
        elif unbuilt := _UNBUILT.match(text):
            tally.broke(unbuilt[1])
        elif level and text.endswith(". SKIPPED"):
            tally.stopped = True
    return tally


_GRADLE_TEST = re.compile(r"([\w.$][^>]*+> .+) (PASSED|FAILED|SKIPPED)")
_GRADLE_TOTAL = re.compile(r"\d+ tests? completed, \d+ failed(?:, \d+ skipped)?")
_GRADLE_TASK = re.compile(r"> Task \S*:(test|compile\w+)(?: ([A-Z-]+))?")


def read_gradle(lines: list[str]) -> Tally:
    """Gradle prints no count when all is well, so a test task that passed counts as one."""
    tally = Tally("gradle")
    quiet_tasks = skipped = 0
    for line in lines:
        if _GRADLE_TOTAL.fullmatch(line):
            said = counts(line)
            passed = said["tests"] + said["test"] - said["failed"] - said["skipped"]
            tally.add(max(passed, 0), said["failed"], said["skipped"])
        elif task := _GRADLE_TASK.fullmatch(line):
            if task[1] == "test":
                tally.add()
                quiet_tasks += task[2] in (None, "UP-TO-DATE", "FROM-CACHE")
            elif task[2] == "FAILED":
                tally.broke(line.split()[2])
        elif test := _GRADLE_TEST.fullmatch(line):
            if test[2] == "SKIPPED":
                skipped += 1
            else:
                (tally.passing if test[2] == "PASSED" else tally.failing).append(test[1])
    if not tally.failed:
        tally.skipped = skipped
        tally.passed = len(tally.passing) or (0 if skipped else quiet_tasks)
    return tally
