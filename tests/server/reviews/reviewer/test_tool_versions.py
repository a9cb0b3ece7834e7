"""The versions of a check's tools are read or asked for, and nothing of the project's is run."""

import pytest

from waypost_protocol.checks import Check
from waypost_server.reviews.reviewer import tool_versions
from waypost_server.workspace.processes import Processes


@pytest.fixture
def machine(tmp_path):
    class Machine:
        root, log = tmp_path / "project", tmp_path / "ran"

        def write(self, path, text=""):
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)

        def program(self, path, script):
            self.write(path, f"#!/bin/sh\necho {path} >> {self.log}\n{script}\n")
            (tmp_path / path).chmod(0o755)

        async def versions(self, *commands, path="bin"):
            checks, env = [Check(run=run) for run in commands], {"PATH": str(tmp_path / path)}
            processes = Processes(tmp_path / "processes")
            return await tool_versions.tool_versions(checks, self.root, env, processes)

    Machine.root.mkdir()
    return Machine()


async def test_a_virtual_environment_is_read_and_not_run(machine):
    machine.write("project/.venv/pyvenv.cfg", "home = /usr/bin\nversion_info = 3.12.4\n")
    for package in ("pytest-8.3.4", "pytest_cov-5.0", "ruff-0.9.1", "mypy-1.2"):
        machine.write(f"project/.venv/lib/python3.12/site-packages/{package}.dist-info/METADATA")
    for name in ("python", "pytest", "ruff"):
        machine.program(f"project/.venv/bin/{name}", "echo 0.0")
    machine.write("project/Makefile", "lint:\n\t.venv/bin/python -m ruff check\n")
    expected = ["python 3.12.4", "pytest 8.3.4"]
    assert await machine.versions("uv run pytest -q") == expected
    assert await machine.versions("pytest", path="project/.venv/bin") == expected
    both = await machine.versions(".venv/bin/python -m pytest", "make lint")
    assert (both, machine.log.exists()) == ([*expected, "ruff 0.9.1"], False)


async def test_only_the_tools_in_use_are_asked_and_only_once(machine):
    machine.program("bin/node", "echo v22.1.0")
    machine.program("bin/go", "echo go version go1.23.2 linux/amd64")
    machine.write("project/web/package.json", '{"scripts": {"test": "jest --ci"}}')
    machine.write("project/node_modules/jest/package.json", '{"version": "29.7.0"}')
    for _ in range(2):
        assert await machine.versions("cd web && npm test") == ["node 22.1.0", "jest 29.7.0"]
    assert machine.log.read_text() == "bin/node\n"
    assert await machine.versions("go test ./...") == ["go 1.23.2"]


async def test_no_tool_is_run_that_is_the_projects_or_may_not_be_the_checks(machine):
    machine.program("project/tools/go", "echo 1.0")
    for name in ("pytest", "cargo"):
        machine.program(f"bin/{name}", "echo 1.0")
    machine.write("project/rust-toolchain.toml")
    assert await machine.versions("go test", "tools/go test", path="project/tools") == []
    others = ("docker run image pytest", "conda run pytest", "PATH=x pytest", "cargo test")
    assert (await machine.versions(*others), machine.log.exists()) == ([], False)


async def test_a_tool_that_fails_or_hangs_is_left_out(machine, monkeypatch):
    monkeypatch.setattr(tool_versions, "MAX_SECONDS", 0.2)
    machine.program("bin/go", "echo needs glibc 2.38; exit 1")
    machine.program("bin/node", "/bin/sleep 600")
    assert await machine.versions("go test", "node --test", "cd missing && pytest", "(") == []
