"""Git, agents and checks run as they would for whoever asked, whoever started the daemon."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.hooks import Window
from tests.support.shop import RIGHT, writes
from tests.support.wire import Wire, framed, request
from tests.support.world import BIN, eventually

SETTINGS = "echo $(umask) $(ulimit -Sn) $(env | grep -c -e ^WAYPOST_UMASK -e ^WAYPOST_LIMITS)"


def from_shell(world, prelude, *command, cwd, stdin=""):
    """Runs one of Waypost's programs in a shell that has run `prelude`."""
    argv = ["sh", "-ec", f'{prelude}; exec "$@"', "sh", BIN / command[0], *command[1:]]
    done = subprocess.run(argv, cwd=cwd, env=world.env, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def seen(tmp_path):
    return tmp_path / "seen"


@pytest.fixture
def noting_git(tmp_path, seen):
    """A folder with a `git` that notes its umask and limits."""
    (folder := tmp_path / "bin").mkdir()
    git = shutil.which("git", path=os.defpath)
    (folder / "git").write_text(f'#!/bin/sh\n{SETTINGS} >> {seen}\nexec {git} "$@"\n')
    (folder / "git").chmod(0o755)
    return folder


def test_a_run_has_the_askers_git_umask_and_limits(world, shop, noting_git, seen, tmp_path):
    world.pid()
    modes = tmp_path / "modes"
    agent = f"{SETTINGS} >> {seen}; ls -l prices.py > {modes}; {writes('prices.py', RIGHT)}"
    run = ("run", "x", "--check", f"{SETTINGS} >> {seen}", "--agent-command", agent)
    prelude = f"umask 027; ulimit -Sn 200; PATH={noting_git}:$PATH"
    from_shell(world, prelude, "waypost", *run, cwd=shop)
    assert set(seen.read_text().splitlines()) == {"0027 200 0"}
    assert modes.read_text().startswith("-rw-r-----")


def test_verify_ignores_what_the_askers_git_ignores(world, shop, tmp_path):
    world.pid()
    (tmp_path / "git").mkdir()
    (tmp_path / "git/ignore").write_text("private.txt\n")
    shop.write({"private.txt": "mine"})
    mine = {"XDG_CONFIG_HOME": str(tmp_path)}
    trees = [
        world.cli("verify", "--check", "true", "--json", cwd=shop, env=env).json["tree"]
        for env in (mine, {})
    ]
    assert trees[0] == shop.git("rev-parse", "HEAD^{tree}") != trees[1]


def test_an_attached_task_has_those_of_its_hooks(world, shop, noting_git, seen):
    shop.commit({".waypost.toml": f"checks = [{json.dumps(f'{SETTINGS} >> {seen}.check')}]"})
    world.cli("trust", cwd=shop)
    window = Window(world, "claude", shop)

    def send(event, **fields):
        prelude = f"umask 007; ulimit -Sn 300; PATH={noting_git}:$PATH"
        payload = json.dumps(window.payload(event, **fields))
        from_shell(world, prelude, "waypost-hook", "claude", cwd=shop, stdin=payload)

    send("UserPromptSubmit", prompt="/task Mend the prices")
    shop.write({"prices.py": RIGHT})
    send("Stop", last_assistant_message="Done.")
    for file in (seen, Path(f"{seen}.check")):
        assert set(file.read_text().splitlines()) == {"0007 300 0"}


def test_resuming_gives_those_of_the_new_shell(world, shop, seen):
    agent = f"{SETTINGS} >> {seen}; [ $(umask) = 0002 ] || sleep 100; {writes('prices.py', RIGHT)}"
    add = ("queue", "add", "x", "--check", "true", "--agent-command", agent, "--json")
    id = json.loads(from_shell(world, "umask 077; ulimit -Sn 200", "waypost", *add, cwd=shop))["id"]
    eventually(lambda: seen.exists() and seen.read_text())
    world.connect().call("task/pause", taskId=id, interrupt=True)
    from_shell(world, "umask 002; ulimit -Sn 300", "waypost", "resume", id, cwd=shop)
    assert seen.read_text().splitlines() == ["0077 200 0", "0002 300 0"]


def test_a_queued_task_keeps_its_own_across_a_restart(own_world, shop, seen):
    own_world.configure("queue_slots = 1")
    create = {"cwd": shop, "objective": "Holds the slot", "checks": ["true"]}
    own_world.connect().call("task/run", create=create, agentCommand="sleep 100")
    agent = f"echo $({SETTINGS}), $GIT_AUTHOR_NAME, $GIT_COMMITTER_NAME > {seen}; sleep 100"
    add = ("queue", "add", "x", "--check", "true", "--agent-command", agent)
    prelude = "umask 027; ulimit -Sn 200; export GIT_AUTHOR_NAME=Asker"
    from_shell(own_world, prelude, "waypost", *add, cwd=shop)
    own_world.stop()

    own_world.env |= {"GIT_AUTHOR_NAME": "Starter", "GIT_COMMITTER_NAME": "Starter"}
    own_world.launch()
    assert eventually(lambda: seen.exists() and seen.read_text()) == "0027 200 0, Asker,\n"


@pytest.mark.parametrize("sent", [{}, {"WAYPOST_UMASK": "9", "WAYPOST_LIMITS": "NEW=1:2 NOFILE=x"}])
def test_a_client_that_sends_nothing_usable_gets_the_daemons(world, shop, seen, sent):
    wire = Wire.to(world)
    params = {"variables": world.env | sent}
    wire.write(framed({"jsonrpc": "2.0", "method": "client/environment", "params": params}))
    verify = {"cwd": str(shop.path), "checks": [f"{SETTINGS} > {seen}"]}
    review = wire.initialize().exchange(request("review/verify", verify))["result"]
    wire.exchange(request("review/wait", {"reviewId": review["id"]}))
    wire.close()
    assert seen.read_text() == subprocess.check_output(SETTINGS, shell=True, text=True)
