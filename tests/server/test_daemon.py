"""The daemon as a process: starting, sharing, being replaced, and dying."""

import json
import random
import stat
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress

import pytest

from tests.support.shop import RIGHT, writes
from tests.support.wire import Wire, framed, request
from tests.support.world import World, eventually, is_gone
from waypost import WaypostError, connect


def test_racing_starts_yield_one_daemon_in_a_private_home(own_world):
    own_world.remove_home()
    script = "import waypost; print(waypost.connect().call('daemon/status')['pid'])"
    racers = [
        subprocess.Popen([sys.executable, "-c", script], env=own_world.env, stdout=subprocess.PIPE)
        for _ in range(6)
    ]
    assert {int(racer.communicate()[0]) for racer in racers} == {own_world.pid()}
    assert stat.S_IMODE(own_world.home.stat().st_mode) == 0o700


def test_a_stale_socket_is_replaced(own_world):
    own_world.kill()
    assert (own_world.home / "daemon.sock").exists()
    own_world.launch()
    assert "pid" in own_world.connect().call("daemon/status")


def test_a_home_too_long_for_a_socket_works(tmp_path):
    world = World(tmp_path / ("très long " * 12))
    try:
        assert world.connect().call("daemon/status")["home"] == str(world.home)
    finally:
        world.stop()


def test_it_leaves_when_idle(own_world):
    own_world.configure("idle_minutes = 0.01")
    pid = own_world.pid()
    assert eventually(lambda: is_gone(pid))
    assert "Stopped" in own_world.log()


def test_only_a_newer_client_replaces_it_and_only_when_it_is_idle(own_world, shop):
    def pid_seen_by(version):
        script = (
            f"import waypost; waypost.client.__version__ = {version!r};"
            "print(waypost.connect().call('daemon/status')['pid'])"
        )
        return int(subprocess.check_output([sys.executable, "-c", script], env=own_world.env))

    first = own_world.pid()
    assert pid_seen_by("0.0.0") == first
    client = own_world.connect()
    review = client.call("review/verify", cwd=shop, checks=["sleep 100"])
    assert pid_seen_by("99.0.0") == first
    client.call("review/cancel", reviewId=review["id"])
    assert pid_seen_by("99.0.0") != first


@pytest.mark.parametrize("mode", [[], ["--standalone"]])
def test_serve_speaks_on_stdio_and_ends_with_its_client(own_world, mode):
    with own_world.spawn("serve", *mode) as server:
        wire = Wire(server.stdout, server.stdin).initialize()
        assert wire.exchange(request("task/list"))["result"] == {"tasks": []}
        assert (own_world.home / "daemon.sock").exists() == (not mode)
        wire.exchange(request("shutdown"))
        wire.write(framed({"jsonrpc": "2.0", "method": "exit"}))
        assert (server.wait(), server.stderr.read()) == (0, b"")


def test_standalone_reads_from_a_file(own_world, tmp_path):
    messages = [request("initialize", {"capabilities": {}}), request("task/list", id=2)]
    (tmp_path / "in").write_bytes(b"".join(map(framed, messages)))
    with (tmp_path / "in").open() as source:
        output, _ = own_world.spawn("serve", "--standalone", stdin=source).communicate()
    assert json.loads(output.rpartition(b"\r\n")[2])["result"] == {"tasks": []}


def test_a_home_has_one_daemon_and_a_second_says_who_holds_it(own_world):
    with own_world.spawn("serve", "--standalone") as server:
        Wire(server.stdout, server.stdin).initialize()
        for command in (["serve", "--standalone"], ["status"]):
            second = own_world.cli(*command)
            assert (second.code, f"process {server.pid}" in second.err) == (2, True)


def test_children_end_with_a_killed_daemon_and_the_task_waits_for_resume(own_world, shop, tmp_path):
    pid = tmp_path / "pid"
    agent = (
        f"if [ -e {pid} ]; then {writes('prices.py', RIGHT)}; else echo $$ > {pid}; sleep 100; fi"
    )
    create = {"cwd": shop, "objective": "x", "checks": ["true"]}
    task = own_world.connect().call("task/run", create=create, agentCommand=agent)
    child = int(eventually(lambda: pid.exists() and pid.read_text()))
    own_world.kill()
    assert eventually(lambda: is_gone(child))
    assert own_world.cli("status", task["id"], "--json").json["pause"]["reason"] == "restart"
    assert own_world.cli("resume", task["id"]).code == 0


def test_kill_9_loses_no_acknowledged_write_and_dispatches_nothing_twice(own_world, shop, tmp_path):
    chance, over = random.Random(7), threading.Event()
    dispatched, acknowledged = tmp_path / "dispatched", []
    first = own_world.connect()
    tasks = [first.call("task/create", cwd=shop, objective="0")["id"] for _ in range(8)]
    steps = [{"title": f"Step {n}"} for n in range(8)]
    conducted = first.call(
        "task/run",
        create={"cwd": shop, "objective": "x", "checks": ["true"], "plan": {"steps": steps}},
        agentCommand=f"echo $WAYPOST_NODE.$WAYPOST_ATTEMPT | tee -a {dispatched} > $WAYPOST_NODE",
    )["id"]

    def write(task_id):
        number = 0
        while not over.wait(0.02):
            with suppress(WaypostError), connect(own_world.home, start=False) as client:
                while not over.wait(0.005):
                    number += 1
                    task = client.call("task/edit", taskId=task_id, objective=str(number))
                    acknowledged.append((task_id, task["revision"], str(number)))

    writers = [threading.Thread(target=write, args=(id,)) for id in tasks]
    for writer in writers:
        writer.start()
    try:
        for _ in range(5):
            enough = len(acknowledged) + 16
            eventually(lambda: len(acknowledged) > enough)  # noqa: B023
            time.sleep(chance.uniform(0, 0.7))
            own_world.kill()
            with suppress(WaypostError):
                own_world.connect().call("task/resume", taskId=conducted)
    finally:
        over.set()
        for writer in writers:
            writer.join()

    client = own_world.connect()
    stored = {
        (id, event["data"]["task"]["revision"], event["data"]["task"]["objective"])
        for id in tasks
        for event in client.pages("events/list", "events", subject=f"task:{id}", limit=1000)
    }
    assert {task for task, _, _ in acknowledged} == set(tasks)
    assert stored >= set(acknowledged)
    task = client.call("task/wait", taskId=conducted, waitMs=120_000)
    assert task["state"] == "complete", task.get("pause")
    assert set(Counter(dispatched.read_text().split()).values()) == {1}
    subjects = shop.git("log", "--reverse", "--format=%s", f"main..{task['branch']}")
    assert subjects.splitlines() == [step["title"] for step in steps]
