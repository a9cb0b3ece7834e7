"""The command as a shell meets it."""

import subprocess
import sys

import pytest

from tests.support.world import BIN

# A real bash loads the script, and is asked what it would offer for the last word.
TAB = """eval "$(waypost --show-completion)"
COMP_WORDS=(waypost "$@"); COMP_CWORD=$#
_waypost_completion waypost; echo "${COMPREPLY[@]}"
"""


def offered(world, cwd, *words):
    command = ["bash", "-c", TAB, "bash", *words]
    done = subprocess.run(command, cwd=cwd, env=world.env, capture_output=True, text=True)
    assert done.stderr == ""
    return done.stdout.split()


@pytest.mark.parametrize(
    ("words", "expected"),
    [(["stat"], ["status"]), (["run", "--pl"], ["--plan", "--planned"])],
)
def test_commands_and_flags_are_completed(world, shop, words, expected):
    assert sorted(offered(world, shop, *words)) == expected


@pytest.mark.parametrize("words", [["status"], ["cancel"], ["run", "--task"]])
def test_this_repositorys_tasks_are_completed(world, client, shop, words):
    task = client.call("task/create", cwd=shop, objective="$(exit 1)")
    assert offered(world, shop, *words, "") == [task["id"]]


def test_completion_starts_no_daemon(own_world, shop):
    assert offered(own_world, shop, "status", "") == []
    assert not (own_world.home / "daemon.lock").exists()


def test_a_command_imports_nothing_slow(world, shop):
    command = [sys.executable, "-X", "importtime", BIN / "waypost", "status"]
    done = subprocess.run(command, cwd=shop, env=world.env, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"asyncio", "httpx", "mcp", "pydantic", "pygls", "rich"}
