"""A disk that takes no more, played by a limit on the size of the daemon's files."""

import resource
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.server.execution.conducted.stage import WORK, Stage
from tests.support.hooks import Window
from tests.support.world import Repo, eventually, is_gone
from waypost import WaypostError


@contextmanager
def full(pid):
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, before[1]))
    yield
    if not is_gone(pid):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)


def test_a_change_is_refused_with_its_cause_and_works_once_there_is_room(own_world, shop):
    client = own_world.connect()
    task = client.call("task/create", cwd=shop, objective="Kept")
    with full(own_world.pid()):
        with pytest.raises(WaypostError, match=r"Nothing was changed.*disk is full.*try again"):
            client.call("task/edit", taskId=task["id"], objective="Lost")
        assert client.call("task/list")["tasks"] == [task]
    assert client.call("task/edit", taskId=task["id"], objective="Later")["objective"] == "Later"


def test_hooks_let_the_agent_go_on_and_tell_the_person_once(own_world, shop):
    window, pid = Window(own_world, "claude", shop), own_world.pid()
    window.start()
    with full(pid):
        assert "disk is full" in window.before(window.call("ls"))["systemMessage"]
        assert window.before(window.call("ls")) == window.prompt("Go on") == window.stop() == {}
    assert "deny" in str(window.before(window.call("waypost approve")))


@pytest.mark.parametrize("during", ["agent", "check"])
def test_a_run_ends_with_the_cause_and_can_be_resumed(own_world, shop, tmp_path, during):
    stage, pid = Stage(own_world, shop, tmp_path), own_world.pid()
    held = f"test ! -e main.txt || {{ {stage.sign('begun')}; {stage.gate('full')}; }}"
    agent, check = (f"{WORK}; {held}", "true") if during == "agent" else (WORK, held)
    options = ["--agent-command", agent, "--check", check]
    with own_world.spawn("run", "Migrate", *options, cwd=shop, text=True) as run:
        stage.signed("begun")
        with full(pid):
            stage.open("full")
            out, err = run.communicate()
            eventually(lambda: is_gone(pid))
    assert run.returncode == 3
    assert "disk is full" in out + err
    assert "waypost resume" in err
    resumed = stage.cli("resume", "--json")
    assert (resumed.code, resumed.json["state"]) == (0, "complete")


def test_verify_ends_with_the_cause_and_accepts_nothing(own_world, shop, tmp_path):
    stage, pid = Stage(own_world, shop, tmp_path), own_world.pid()
    check = f"{stage.sign('begun')}; {stage.gate('full')}"
    with own_world.spawn("verify", "--check", check, cwd=shop, text=True) as verify:
        stage.signed("begun")
        with full(pid):
            stage.open("full")
            out, err = verify.communicate()
            eventually(lambda: is_gone(pid))
    assert (verify.returncode, "disk is full" in out + err) == (3, True)
    assert stage.cli("verify", "--check", check).code == 0


def test_an_agent_that_waits_for_its_review_is_let_go(own_world, shop, tmp_path):
    stage, pid = Stage(own_world, shop, tmp_path), own_world.pid()
    window = Window(own_world, "claude", shop, {"TMPDIR": str(tmp_path)})
    window.start()
    check = f"{stage.sign('begun')}; {stage.gate('full')}"
    terms = {"cwd": shop, "objective": "Migrate", "checks": [check], "sessionId": window.id}
    stage.id = stage.client.call("task/create", terms)["id"]
    shop.write({"new.txt": "new"})
    with ThreadPoolExecutor() as pool:
        stopping = pool.submit(window.stop, last_assistant_message="Done.")
        stage.signed("begun")
        with full(pid):
            stage.open("full")
            reply = stopping.result()
            eventually(lambda: is_gone(pid))
    assert list(reply) == ["systemMessage"]
    stage.reconnect()
    assert stage.resume()["state"] == "complete"


def test_a_snapshot_that_cannot_be_written_is_no_internal_fault(own_world, shop):
    client = own_world.connect()
    task = client.call("task/create", cwd=shop, objective="Kept", checks=["true"])
    snapshots = own_world.home / "snapshots"
    shutil.rmtree(snapshots)
    snapshots.touch()
    client.call("task/submitNode", taskId=task["id"])
    assert "cannot be read" in client.call("task/wait", taskId=task["id"])["pause"]["message"]
    with pytest.raises(WaypostError, match=r"snapshots.*try again"):
        client.call("review/verify", cwd=Repo(shop.path.parent / "unborn"))
    assert "Traceback" not in own_world.log()
