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
        ("tsc && A=$B jest --ci", "__tests__/a.js", "tsc && A=$B jest --ci __tests__/a.js"),
        ("cd api && pytest", "api/test_a.py", "cd api && pytest test_a.py"),
        ("cd api && pytest", "test_a.py", None),
        ("./other-tests && pytest", "test_a.py", None),
        ("export PYTEST_ADDOPTS=tests && pytest", "test_a.py", None),
        ("pytest $ARGS", "test_a.py", None),
        ("pytest | tail", "test_a.py", None),
        ("pytest > log", "test_a.py", None),
        ("node --test test/*.js", "test/a.js", "node --test test/a.js"),
        ("node --test test/*.js", "test/helpers/a.js", None),
        ("node --test test/**/*.js", "test/a.js", None),
        ("node --test 'test/**/*.js'", "test/a.js", "node --test test/a.js"),
        ("node --test", "test/a.js", "node --test test/a.js"),
        ("node --test", "lib/a.js", None),
        ("go test -race ./...", "a/b/c_test.go", "go test -race ./a/b"),
        ("go test ./...", "c_test.go", "go test ."),
        ("go test ./a/...", "a/b/", "go test ./a/b"),
        ("go test ./a/...", "b/", None),
        ("go test", "a/c_test.go", None),
        ("go test ./...", "a/testdata/c_test.go", None),
        ("mocha", "test/a.js", None),
    ],
)
def test_narrowing(command, file, narrowed):
    assert narrow(command, [file]) == narrowed


@pytest.mark.parametrize(
    ("files", "command", "file", "narrowed"),
    [
        ({}, "mocha -R dot", "test/a.js", "mocha -R dot test/a.js"),
        ({}, "mocha", "test/unit/a.js", None),
        ({".mocharc.yml": "recursive: true"}, "mocha", "test/u/a.js", "mocha test/u/a.js"),
        ({}, "mocha 'test/**/*.{js,ts}'", "test/u/a.ts", "mocha test/u/a.ts"),
        ({}, "mocha test/setup.js test/*.js", "test/a.js", None),
        ({".mocharc.json": '{"spec": "test"}'}, "mocha", "test/a.js", None),
        ({"package.json": '{"mocha": {"spec": "test"}}'}, "mocha", "test/a.js", None),
        ({"pytest.ini": "[pytest]\ntestpaths = unit"}, "pytest", "e2e/test_a.py", None),
        ({"tox.ini": "testpaths =\n  a\n  b"}, "pytest", "b/test_a.py", "pytest b/test_a.py"),
        ({}, "python manage.py test", "test_a.py", "python manage.py test -k '*test_a.*'"),
        (
            {"shop/__init__.py": ""},
            "python -m django test --settings s shop",
            "shop/tests.py",
            "python -m django test shop --settings s -k '*shop.tests.*'",
        ),
        ({}, "./manage.py test -k fee", "test_a.py", None),
        ({"site/settings.py": "TEST_RUNNER = 'own'"}, "./manage.py test", "test_a.py", None),
        ({"tools/go.mod": ""}, "go test ./...", "tools/a/a_test.go", None),
    ],
)
def test_narrowing_heeds_the_configuration(tmp_path, files, command, file, narrowed):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert narrow(command, [file], tmp_path) == narrowed
