"""Every tool that checks code. A new test tool is one module, and one line in `RUNNERS`."""

from waypost_server.runners import (
    cargo,
    django,
    go_test,
    gradle,
    jest,
    maven,
    mocha,
    nextest,
    node_test,
    pytest,
    unittest,
    vitest,
)
from waypost_server.runners.javascript import EXCLUDED
from waypost_server.runners.runner import ConfigFiles, Runner

_NOT_TESTS = r"(?:lint|mypy|typ\w+|docs|style|format)$"

RUNNERS = (
    pytest.RUNNER,
    unittest.RUNNER,
    node_test.RUNNER,
    jest.RUNNER,
    vitest.RUNNER,
    mocha.RUNNER,
    go_test.RUNNER,
    cargo.RUNNER,
    nextest.RUNNER,
    maven.RUNNER,
    gradle.RUNNER,
    # These are recognised, but have no output of their own that is read.
    django.RUNNER,
    Runner(
        "tox",
        runs_nothing=rf"-e ?{_NOT_TESTS}",
        config=ConfigFiles(r"tox\.ini", (r"\bignore_outcome\s*=\s*[Tt]rue",)),
    ),
    Runner("nox", runs_nothing=rf"(?:-s|--session) {_NOT_TESTS}"),
    Runner("ava tap tape", config=ConfigFiles(r"ava\..*", excluded=EXCLUDED)),
    Runner(
        "playwright", subcommand=r"test", config=ConfigFiles(r"playwright\..*", excluded=EXCLUDED)
    ),
    Runner("bun deno dotnet setup.py", subcommand=r"test"),
    Runner("rspec phpunit ctest"),
    Runner("gotestsum", report_options=("--junitfile",)),
)

LINTERS = (
    Runner(
        "mypy",
        config=ConfigFiles(
            r".*\.(?:toml|ini|cfg)",
            (r"\[(?:tool\.)?mypy\][^\[]{0,600}?ignore_errors\s*=\s*[Tt]rue",),
        ),
    ),
    Runner(
        "ruff",
        subcommand=r"check",
        config=ConfigFiles(r".*\.toml", (r"""\bignore\s*=\s*\[\s*["']ALL["']""",)),
    ),
    Runner(
        "tsc", config=ConfigFiles(r"tsconfig.*", (r'"(?:strict"\s*:\s*false|noCheck"\s*:\s*true)',))
    ),
    Runner("flake8 pylint", filters={"flag": r"--exit-zero"}),
    Runner("pyright eslint shellcheck"),
    Runner("golangci-lint", subcommand=r"run"),
    Runner("go", subcommand=r"vet"),
    Runner("cargo", subcommand=r"clippy"),
)

BUILDS = (Runner("cargo go dotnet", subcommand=r"build|check"),)
