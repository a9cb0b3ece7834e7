"""Checks that cannot start: which ones the work is to create, and which stop a run at once."""

import os
from types import SimpleNamespace

import pytest

from waypost_protocol.checks import Check
from waypost_protocol.errors import Refusal
from waypost_server.execution.conducted.preflight import require_program
from waypost_server.reviews.stages.checks import agent_must_create
from waypost_server.workspace.processes import Processes


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("sh new.sh", True),
        ("'./my script'", True),
        ("CI=1  scripts/check", True),
        ("python3.12 tool.py", True),
        ("pnpm run e2e", True),
        ("make e2e", True),
        ("python -m missing", False),
        ("/opt/missing", False),
        ("missing ./file", False),
        ("uv run ./file", False),
        ("missing 'asked.sh'", True),
        ("missing # asked.sh", False),
    ],
)
def test_a_steps_check_may_run_what_the_step_adds(command, expected):
    task = SimpleNamespace(checks=[], nodes=[], objective="Write asked.sh")
    assert agent_must_create(task, Check(run=command), "asked.sh: not found") == expected


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ("missing -q; true", "missing is not on PATH"),
        ("./plain", "not an executable file"),
        ("./folder", "not an executable file"),
        ("./script now", None),
        ("cd folder && missing", None),
        ("PATH=. script", None),
        ("$TOOL run", None),
        ("echo $(missing)", None),
        ("if missing; then true; fi", None),
    ],
)
async def test_only_a_program_that_is_surely_missing_is_refused(tmp_path, command, problem):
    (tmp_path / "folder").mkdir()
    (tmp_path / "plain").touch()
    (tmp_path / "script").touch(mode=0o755)
    required = require_program("It", command, tmp_path, os.environ, Processes(tmp_path / "pids"))
    if problem:
        with pytest.raises(Refusal, match=problem):
            await required
    else:
        await required
