import json
import subprocess

import pytest

from waypost_server import runners

BIN = 'export PATH="$PWD/node_modules/.bin:$PATH"'
SAME = None


def scripts(**named):
    return {"package.json": json.dumps({"scripts": named})}


def trimmed(folder, command, files):
    (folder / ".git").mkdir()
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    return runners.tests_only(command, folder)


@pytest.mark.parametrize(
    ("command", "files", "expected"),
    [
        ("ruff check . && mypy && pytest -k 'a b'", {}, "pytest -k 'a b'"),
        ("cd api && A=1 uv run pytest && black --check .", {}, "cd api && A=1 uv run pytest"),
        ('test -z "$(gofmt -l .)" && go vet ./... && go test -cover ./...', {}, "go test ./..."),
        ("go test -coverprofile c.out . && go tool cover -func c.out", {}, "go test ."),
        ("go test -coverprofile=c.out . && ./coverage-floor c.out", {}, SAME),
        ("cargo fmt --check && cargo clippy && cargo test", {}, "cargo test"),
        ("pytest --cov app --cov-fail-under=90 tests", {}, "pytest tests"),
        ("pytest", {"pytest.ini": "[pytest]\naddopts = --cov=app"}, "pytest --no-cov"),
        ("python -m coverage run -p -m pytest && coverage report", {}, "python -m pytest"),
        ("v/bin/coverage run -m unittest", {}, "v/bin/python3 -m unittest"),
        ("npx c8 --100 -r lcov mocha", {}, "npx mocha"),
        ("nyc mocha", {".nycrc": '{"require": ["ts-node/register"]}'}, SAME),
        ("tsc && jest --coverage", {}, "tsc && jest"),
        ("tsc && jest", {"tsconfig.json": '{"noEmit": true}'}, "jest"),
        ("rimraf dist && rollup -c && eslint . && mocha", {}, "rimraf dist && rollup -c && mocha"),
        ("flake8; ./prepare; pytest", {}, "./prepare; pytest"),
        ("flake8 && pytest | tail -3", {}, "pytest | tail -3"),
        ("ruff check", {}, SAME),
        ("ruff check; a=$?; pytest; exit $a", {}, SAME),
        ("ruff check && pytest || echo failed", {}, SAME),
        ("pytest '", {}, SAME),
        ("tox", {}, SAME),
        ("npm test", scripts(test="xo && nyc ava", posttest="tsd"), f"{BIN} && ava"),
        (
            "npm test -- -g 'a b'",
            scripts(pretest="npm run lint && npm run build", lint="x", build="tsc", test="mocha"),
            f"{BIN} && tsc && mocha -g 'a b'",
        ),
        (
            "npm test",
            scripts(test="run-s test:*", **{"test:lint": "x", "test:unit": "c8 mocha"}),
            f"{BIN} && mocha",
        ),
        ("npm test && pytest", scripts(test="cd a && jest"), f"({BIN} && cd a && jest) && pytest"),
        ("yarn test", scripts(pretest="tsc", test="jest"), SAME),
        ("npm test", scripts(test="eslint . && jest $npm_package_config_a"), SAME),
        ("npm test", scripts(test="npm test"), ...),
        (
            "make check",
            {"Makefile": "P = pytest\ncheck: lint\n\t@cd a && ./gen\n\t$(P) -q\nlint:\n\tx\n"},
            "(cd a && ./gen) && pytest -q",
        ),
        ("make", {"Makefile": "t: a.c\n\tmypy\n\tpytest\na.c:\n\tgen\n"}, "make a.c && pytest"),
        ("make lint test", {"Makefile": "export A=1\nlint:\n\tx\ntest:\n\tpytest\n"}, "make test"),
        ("make test", {"Makefile": "test:\n\tmypy\n\tpytest $(shell ls)\n"}, SAME),
        (
            "bin/test -q",
            {"bin/test": '#!/bin/sh\nset -eu\ncd "$(dirname "$0")/.."\nmypy\npytest "$@"\n'},
            'cd "bin/.." && pytest -q',
        ),
        ("bash t.sh", {"t.sh": "mypy\nif [[ $1 ]]; then pytest; fi\n"}, SAME),
    ],
)
def test_a_check_is_trimmed_to_its_tests(tmp_path, command, files, expected):
    result = trimmed(tmp_path, command, files)
    assert result.endswith(command) if expected is ... else result == (expected or command)


def test_a_trimmed_script_finds_its_tools_and_can_be_narrowed(tmp_path):
    files = scripts(test="eslint . && mocha 'test/**/*.js'")
    files["node_modules/.bin/mocha"] = '#!/bin/sh\necho "$A" "$@"\n'
    command = trimmed(tmp_path, "A='$b c' npm test", files)
    command = runners.narrow(command, ["test/a b.js"], tmp_path)
    assert subprocess.check_output(command, shell=True, cwd=tmp_path) == b"$b c test/a b.js\n"
