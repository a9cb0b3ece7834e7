import pytest

from waypost_server.runners import cannot_start, narrow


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


@pytest.mark.parametrize(
    ("command", "file", "narrowed"),
    [
        ("pytest -q tests", "tests/test_a.py", "pytest -q tests/test_a.py"),
        ("python -m pytest -k 'a b'", "a b/test_a.py", "python -m pytest -k 'a b' 'a b/test_a.py'"),
        ("uv run pytest --tb=short", "test_a.py", "uv run pytest --tb=short test_a.py"),
        ("node --test", "a.test.js", "node --test a.test.js"),
        ("npx vitest run", "a.spec.ts", "npx vitest run a.spec.ts"),
        ("yarn vitest --run", "a.spec.ts", "yarn vitest --run a.spec.ts"),
        ("pnpm exec jest --ci", "a.test.js", "pnpm exec jest --ci a.test.js"),
        ("node --no-warnings --test", "a.test.js", "node --test --no-warnings a.test.js"),
        ("A='b c' env D=1 py.test", "test_a.py", "A='b c' env D=1 py.test test_a.py"),
        ("timeout 9 uv run -q pytest .", "test_a.py", "timeout 9 uv run -q pytest test_a.py"),
        ("python -m unittest -v", "test_a.py", "python -m unittest -v test_a.py"),
        ("python -m unittest discover", "test_a.py", "python -m unittest test_a.py"),
        ("python -m unittest", "t/test_a.py", "python -m unittest discover -k 't.test_a.*'"),
        (
            "python -m unittest discover -s t",
            "t/test_a.py",
            "python -m unittest discover -s t -k 'test_a.*'",
        ),
        ("python -m unittest discover -s t", "test_a.py", None),
        ("python -m unittest discover -p 'x.py'", "test_a.py", None),
        ("python -m unittest test_b", "test_a.py", None),
        ("PYTEST_ADDOPTS=tests pytest", "test_a.py", None),
        ("uv run --directory api pytest", "test_a.py", None),
        ("pnpm --filter web exec jest", "a.test.js", None),
        ("docker run image pytest", "test_a.py", None),
        ("sh -c pytest", "test_a.py", None),
        ("xargs pytest", "test_a.py", None),
        ("pytest tests/unit", "tests/e2e/test_a.py", None),
        ("pytest --cov=app", "test_a.py", None),
        ("pytest && ruff check", "test_a.py", None),
        ("pytest", "conftest.py", None),
        ("pytest", "-p/test_a.py", None),
        ("pytest '", "test_a.py", None),
        ("npm test", "a.test.js", None),
    ],
)
def test_narrowing(command, file, narrowed):
    assert narrow(command, [file]) == narrowed
