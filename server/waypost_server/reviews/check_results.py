"""The result of one run of a check: how it is read from the process, and what it shows."""

from pathlib import Path

from waypost_protocol.checks import Check, CheckResult, TestCounts
from waypost_server import runners
from waypost_server.redaction import Redactor
from waypost_server.text import counted
from waypost_server.workspace.processes import Env, ProcessResult

MAX_FAILING_NAMED = 2000
MAX_OUTCOMES = 10_000
MAX_NAME_CHARS = 500
MAX_REPORT_BYTES = 16 * 2**20


class CheckRun(CheckResult):
    """A result as the server keeps it. Clients get only the fields of CheckResult."""

    outcomes: dict[str, runners.Outcome] = {}
    """Of the tests that the output or a report names; of too many, the failed ones first."""


def report_stamps(check: Check, cwd: Path) -> dict[Path, int]:
    """Returns the check's JUnit files, and when each last changed."""
    found = {path: path.stat() for path in runners.report_files(check.run, cwd)}
    return {path: s.st_ctime_ns for path, s in found.items() if s.st_size <= MAX_REPORT_BYTES}


def read_result(
    check: Check, done: ProcessResult, cwd: Path, env: Env, stamps_before: dict[Path, int]
) -> tuple[CheckRun, str]:
    """Returns the result and the output, both redacted."""
    redact = Redactor(env)
    output = redact(done.output)
    # A time that differs counts, not a later one: the clock may have been set back.
    written = [p for p, stamp in report_stamps(check, cwd).items() if stamps_before.get(p) != stamp]
    result = CheckRun(
        check=check, status="passed", exit_code=done.exit_code, seconds=round(done.seconds, 3)
    )
    if found := runners.read_results(output, [path.read_bytes() for path in written]):
        result.tests = TestCounts(
            runner=found.runner,
            passed=found.passed,
            failed=found.failed,
            skipped=found.skipped,
            failing=[redact(name) for name in sorted(found.failing)[:MAX_FAILING_NAMED]],
            complete=found.complete and len(found.failing) <= MAX_FAILING_NAMED,
        )
        kept = sorted(found.outcomes.items(), key=lambda test: test[1] != "failed")[:MAX_OUTCOMES]
        result.outcomes = {redact(name)[:MAX_NAME_CHARS]: outcome for name, outcome in kept}
    if done.exit_code != 0:
        obstacle = runners.cannot_start(done.exit_code, output)
        result.status = "timedOut" if done.timed_out else "cannotStart" if obstacle else "failed"
        result.excerpt = obstacle or runners.failure_excerpt(output)
    elif found and found.failed and not runners.may_pass_with_failures(check.run):
        result.status, result.excerpt = "failed", runners.failure_excerpt(output)
    return result, output


def proves_something(result: CheckResult) -> bool:
    if result.tolerated:
        return result.tests is not None and result.tests.passed > 0
    return result.status == "passed" and (not result.tests or result.tests.passed > 0)


def failing_tests(result: CheckResult) -> set[str]:
    return set(result.tests.failing) if result.tests else set()


def count_tests_run(result: CheckResult | None) -> int:
    return result.tests.passed + result.tests.failed if result and result.tests else 0


def names_all_failures(result: CheckResult) -> bool:
    return result.tests is not None and result.tests.complete


def is_no_worse(result: CheckResult, tolerated: set[str]) -> bool:
    """Whether it passed, or is known to have failed in no other tests than these."""
    if result.status != "failed" or not (failing := failing_tests(result)):
        return result.status == "passed"
    return names_all_failures(result) and failing <= tolerated


def describe_result(result: CheckResult) -> str:
    """Returns what follows the check's command in a sentence, such as "passed (3 tests)"."""
    tests = result.tests
    if result.status == "notNeeded":
        return "was not needed"
    if result.status == "timedOut":
        return f"did not finish within {result.check.timeout:g} s"
    if result.status == "cannotStart":
        return "could not start"
    if result.status == "passed":
        return f"passed ({counted(tests.passed, 'test')})" if tests else "passed"
    if tests and tests.failed:
        hidden = ", though it exited with 0" if result.exit_code == 0 else ""
        return f"failed ({tests.failed} of {counted(count_tests_run(result), 'test')}{hidden})"
    return f"failed (exit code {result.exit_code})"


def cannot_start_message(result: CheckResult) -> str:
    return (
        f"The check `{result.check.run}` cannot start: {(result.excerpt or '').rstrip('.')}. "
        "Install what it needs, or correct the command."
    )
