"""A home on a real small disk, which fills up or turns read-only."""

import ctypes
import subprocess
from contextlib import suppress

import pytest

from tests.server.execution.conducted.stage import WORK, Stage
from tests.support.hooks import Window, pipe
from tests.support.world import World, eventually, is_gone

CLONE_NEWNS = 0x20000


def mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)


@pytest.fixture
def disk(tmp_path):
    """In a mount namespace that only this process and its children are in."""
    assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0, "This needs root, or offline.sh."
    mount("--make-rprivate", "/")
    (folder := tmp_path / "disk").mkdir()
    mount("-t", "tmpfs", "-o", "size=16m", "tmpfs", folder)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def world(disk):
    world = World(disk)
    world.env["TMPDIR"] = str(disk)
    yield world
    world.stop()


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def told_once(world, shop):
    window = Window(world, "claude", shop)
    message = window.start()["systemMessage"]
    for payload in (window.payload("PreToolUse", **window.call("ls")), window.payload("Stop")):
        ran = pipe(world.env, "claude", payload)
        assert (ran.code, ran.text.strip() in ("", "{}")) == (0, True), ran
    return message


def test_a_run_on_a_disk_that_fills_ends_and_is_resumed_with_nothing_lost(
    world, disk, shop, tmp_path
):
    stage, pid = Stage(world, shop, tmp_path), world.pid()
    agent = f"{WORK}; {stage.sign('begun')}; {stage.gate('full')}"
    options = ["--agent-command", agent, "--check", "true"]
    with world.spawn("run", "Migrate", *options, cwd=shop, text=True) as run:
        stage.signed("begun")
        fill(disk)
        stage.open("full")
        out, _ = run.communicate()
    assert (run.returncode, "Free some space" in out) == (3, True), out
    eventually(lambda: is_gone(pid))
    fill(disk)

    assert "Free some space" in stage.cli("resume").err
    assert "Free some space" in told_once(world, shop)

    (disk / "filler").unlink()
    task = stage.cli("resume", "--json").json
    assert shop.git("show", f"{task['branch']}:main.txt") == "main, try 1\nmain, try 2"


def test_with_no_work_under_way_the_daemon_outlasts_a_full_disk(world, disk, shop):
    pid = world.pid()
    kept = world.connect().call("task/create", cwd=shop, objective="Kept")
    shop.write({"new.txt": "new"})
    fill(disk)
    assert "Free some space" in told_once(world, shop)
    refused = world.cli("task", "create", "Lost", cwd=shop)
    assert (refused.code, "No space left" in refused.err) == (3, True), refused
    assert world.connect().call("task/list")["tasks"] == [kept]
    (disk / "filler").unlink()
    assert world.cli("verify", "--check", "true", cwd=shop).code == 0
    assert world.pid() == pid


def test_a_read_only_home_is_named_and_works_once_it_is_writable(world, disk, shop, tmp_path):
    kept = world.connect().call("task/create", cwd=shop, objective="Kept")
    world.stop()
    world.env["TMPDIR"] = str(tmp_path)
    mount("-o", "remount,ro", disk)
    ran = world.cli("status", cwd=shop)
    assert (ran.code, "Read-only file system. Make it writable" in ran.err) == (2, True), ran
    assert "Make it writable" in told_once(world, shop)
    mount("-o", "remount,rw", disk)
    assert world.connect().call("task/list")["tasks"] == [kept]
