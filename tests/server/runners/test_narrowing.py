import pytest

from waypost_server.runners import narrow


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
