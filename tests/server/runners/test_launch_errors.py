import pytest

from waypost_server.runners import cannot_start


@pytest.mark.parametrize(
    ("code", "line", "rest"),
    [
        (127, "sh: 1: pytets: not found", ""),
        (126, "sh: 1: ./check: Permission denied", ""),
        (1, "/usr/bin/python3: No module named pytest", ""),
        (1, 'npm error Missing script: "zz"', "npm error"),
        (2, "make: *** No rule to make target 'test'.  Stop.", ""),
        (101, "error: could not find `Cargo.toml` in `/a` or any parent directory", ""),
        (4, "python -m pytest: error: unrecognized arguments: --zz", "  inifile: None"),
        (
            1,
            "pattern ./...: directory prefix . does not contain main module",
            "FAIL\t./... [setup failed]",
        ),
    ],
)
def test_a_command_that_cannot_start(code, line, rest):
    assert cannot_start(code, f"{line}\n{rest}") == line
    assert cannot_start(0, line) is None


@pytest.mark.parametrize(
    "output",
    [
        "ModuleNotFoundError: No module named 'app'",
        "/usr/bin/python3: No module named app\n1 failed in 0.1s",
        "make: *** No rule to make target 'a.c', needed by 'a.o'.  Stop.",
        "sh: 1: tool: not found",
    ],
)
def test_a_failure_of_the_work_is_not_a_fault_of_the_set_up(output):
    assert cannot_start(1, output) is None
