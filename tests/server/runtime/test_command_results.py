from pathlib import Path

import pytest

from waypost_server.runtime.command_results import read_command_results

OUTPUTS = Path(__file__).parents[1] / "runners/outputs"
# A command, the end of a run that fails, and the end of one that passes.
RUNNERS = [
    ("pytest", "=== 1 failed, 2 passed in 0.10s ===", "3 passed, 1 xfailed in 0.10s"),
    ("uv run pytest", "1 error in 0.10s", "3 passed in 61.00s (0:01:01)"),
    ("python -m unittest", "Ran 2 tests in 0.1s\n\nFAILED (errors=1)", "Ran 2 tests in 0.1s\n\nOK"),
    (
        "npx jest",
        "Test Suites: 1 failed, 1 passed, 2 total\nTests:       4 passed, 4 total",
        "Test Suites: 2 passed, 2 total\nTests:       1 skipped, 4 passed, 5 total",
    ),
    ("pnpm vitest run", "      Tests  1 failed | 2 passed (3)", "      Tests  3 passed (3)"),
    ("yarn test", "  2 passing (5ms)\n  1 failing", "  3 passing (5ms)"),
    ("node --test", "ℹ pass 2\nℹ fail 1\nℹ todo 0", "# pass 3\n# fail 0"),
    ("bun test", " 2 pass\n 1 fail\n 1 error", " 3 pass\n 0 fail"),
    ("go test ./...", "FAIL\tshop/a\t0.1s\nok  \tshop/b\t0.1s\nFAIL", "ok  \tshop/a\t(cached)"),
    ("mise run test", "[test] FAIL\tshop/a [build failed]", "[test] ok  \tshop/a\t0.1s"),
    (
        "cargo test",
        "test result: FAILED. 2 passed; 1 failed",
        "test result: ok. 3 passed; 0 failed",
    ),
    (
        "./mvnw test",
        "[ERROR] Tests run: 3, Failures: 1, Errors: 0, Skipped: 0\n[INFO] BUILD FAILURE",
        "[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 0\n[INFO] BUILD SUCCESS",
    ),
    ("./gradlew test", "3 tests completed, 1 failed\nBUILD FAILED in 2s", "BUILD SUCCESSFUL in 2s"),
    ("bundle exec rspec", "3 examples, 1 failure", "3 examples, 0 failures, 1 pending"),
    ("dotnet test", "Failed!  - Failed:     1, Passed:  2", "Passed!  - Failed:     0, Passed:  3"),
    ("make test", "make: *** [Makefile:2: test] Error 1", "3 passed in 0.10s"),
    ("make check", "1 failed, 2 passed in 0.10s", "3 passed in 0.10s"),
    (
        "npx playwright test",
        "  1 failed\n    a.spec.ts:3:1 › x\n  2 passed (3.1s)",
        "  3 passed (3s)",
    ),
]


def outcomes(command, output, status="ok", exit_code=None):
    results = read_command_results(command, status, exit_code, output)
    return {each.work: " ".join(filter(None, (each.outcome, each.cause))) for each in results}


@pytest.mark.parametrize(("command", "red", "green"), RUNNERS, ids=[each[0] for each in RUNNERS])
def test_a_summary_is_read_behind_a_pipe_and_with_no_exit_code(command, red, green):
    logged = "ERROR: no such user\nTraceback (most recent call last):\nFAIL: retrying\n"
    for text, status in ((f"{command} 2>&1 | tail", "ok"), (command, "unknown")):
        assert outcomes(text, red, status) == {"tests": "failed"}
        assert outcomes(text, logged + green, status) == {"tests": "passed"}


@pytest.mark.parametrize("file", sorted(OUTPUTS.iterdir()), ids=lambda file: file.stem)
def test_the_real_output_of_a_failed_run_is_read(file):
    assert outcomes("make test | cat", file.read_text()) == {"tests": "failed"}


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("pytest -s | tail", "1 failed in 0.1s\n.\n3 passed in 0.2s", {"tests": "passed"}),
        ("go test -v | tail", "--- FAIL: TestX (0s)\nPASS\nok  \ta\t0.1s", {"tests": "passed"}),
        ("pytest a | tail; pytest b | tail", "1 failed in 1s\n3 passed in 1s", {"tests": "failed"}),
        ("pytest > o.log; tail o.log", "1 failed in 1s", {"tests": "failed"}),
        ("pytest | tail; cat ci.log", "3 passed in 1s\n1 failed in 1s", {"tests": "unknown"}),
        ("npm test", "  1 passing (1ms)\n  1 failing", {"tests": "failed"}),
        ("npm test | head -1", "> jest", {"tests": "unknown"}),
        ("npm test | tail", "  3 passing (1ms)\nnpm error code 1", {"tests": "passed"}),
        ("grep -r failed .", "1 failed in 1s", {}),
        ("go build ./... 2>&1 | head", "./a.go:3:2: undefined: x", {"build": "failed"}),
        ("cargo build 2>&1 | tail", "error: could not compile `a`", {"build": "failed"}),
        ("cargo build 2>&1 | tail", "warning: x\n  Finished `dev` target(s)", {"build": "passed"}),
        ("npm run build | tail", "a.ts:1:2 - error TS2304: no", {"build": "failed"}),
        ("git commit -m x 2>&1 | tail", "ruff.....Failed", {"commit": "failed hook"}),
        ("git commit -m x 2>&1 | tail", "lint: 2 problems in a.py", {"commit": "failed hook"}),
        ("git commit -qm x 2>&1 | tail", "lint: all is well", {"commit": "unknown"}),
        ("git commit -m x | tail", "[main 1a2b3c4] pre-commit hook failed", {"commit": "passed"}),
        ("git commit -m x | tail -1", " create mode 100644 a", {"commit": "passed"}),
        ("git commit -m x | tail", "fatal: cannot lock ref", {"commit": "failed"}),
        ("git push 2>&1 | tail", "error: failed to push some refs", {"push": "failed hook"}),
        ("git push 2>&1 | tail", "To a\n ! [remote rejected] a -> a (hook)", {"push": "failed"}),
        (
            "git push 2>&1 | tail",
            "remote: error: x\n   1a2b3c4..5d6e7f8  a -> a",
            {"push": "passed"},
        ),
        ("git push --dry-run 2>&1 | tail", "fatal: no", {}),
    ],
)
def test_output_decides(command, output, expected):
    assert outcomes(command, output) == expected


def test_an_exit_code_counts_only_for_the_command_that_gave_it():
    assert outcomes("npm test", "", "error", 1) == {"tests": "failed"}
    assert outcomes("npm test && npm run lint", "", "error", 1) == {"tests": "unknown"}
    assert outcomes("npm test | grep FAIL", "", "error", 1) == {"tests": "unknown"}
    assert outcomes("pytest && git push", "1 failed in 1s", "error", 1) == {
        "tests": "failed",
        "push": "failed earlierCommand",
    }
