import json
import os
import subprocess
import time

import pytest

from tests.support.shop import CHECK, OBJECTIVE, RIGHT, WRONG, attempts, writes
from waypost import WaypostError


def run(world, shop):
    agent = attempts(writes("prices.py", WRONG), writes("prices.py", RIGHT))
    options = ["--check", CHECK, "--agent-command", agent, "--json"]
    return world.cli("run", OBJECTIVE, *options, cwd=shop).json


def exported(world, task, path):
    assert world.cli("export", task["id"], "--output", path).code == 0
    return json.loads(path.read_text())


def age_snapshots(world):
    for path in (world.home / "snapshots").glob("*/objects/**/*"):
        os.utime(path, (time.time() - 10 * 86_400,) * 2)


def is_stored(world, tree):
    (objects,) = (world.home / "snapshots").glob("*/objects")
    return not subprocess.call(["git", "--git-dir", objects.parent, "cat-file", "-e", tree])


def test_gc_keeps_what_a_task_or_a_handoff_cites_and_deletes_the_rest(own_world, shop, tmp_path):
    task, client = run(own_world, shop), own_world.connect()
    verified = []
    for text in ("old", "new"):
        shop.write({"scratch.txt": text})
        verified.append(own_world.cli("verify", "--check", "true", "--json", cwd=shop).json)
    for session in ("cited", "idle"):
        client.call("session/open", sessionId=session, cwd=shop)
        client.call("session/prompt", sessionId=session, text="Rename the billing tables")
        tool = {"name": "Bash", "kind": "shell", "command": "ls"}
        client.call("session/beforeTool", sessionId=session, callId="1", tool=tool)
        client.call("session/afterTool", sessionId=session, callId="1", status="ok", output="a")
    handoff = client.call("guard/handoff", sessionId="cited")
    for session in ("cited", "idle"):
        client.call("session/close", sessionId=session)
    cited = client.call("guard/evidence", sessionId="cited", handoffId=handoff["id"])
    before = exported(own_world, task, tmp_path / "before.json")

    assert own_world.cli("gc", "--json").json == {"days": 90, "tasks": 0, "events": 0, "records": 0}
    counted = own_world.cli("gc", "--days", "0", "--dry-run", "--json").json
    age_snapshots(own_world)
    assert own_world.cli("gc", "--days", "0", "--json").json == counted

    assert exported(own_world, task, tmp_path / "after.json") == before
    assert client.call("guard/evidence", sessionId="cited", handoffId=handoff["id"]) == cited
    assert client.call("events/list", subject="session:idle")["events"] == []
    with pytest.raises(WaypostError, match="no review"):
        client.call("review/get", reviewId=verified[0]["id"])
    trees = [before["reviews"][0]["tree"], *(review["tree"] for review in verified)]
    assert [is_stored(own_world, tree) for tree in trees] == [True, False, True]
    assert own_world.cli("verify", "--check", "true", cwd=shop).code == 0
    assert "WARNING" not in own_world.log()


def test_only_on_request_are_finished_tasks_forgotten(own_world, shop):
    done, client = run(own_world, shop), own_world.connect()
    unfinished = client.call("task/create", cwd=shop, objective="Later")
    assert own_world.cli("gc", "--days", "0", "--tasks", "--json").json["tasks"] == 1
    assert client.call("task/list")["tasks"] == [unfinished]
    assert client.call("review/list")["reviews"] == []
    assert {event["subject"] for event in client.call("events/list")["events"]} == {
        f"task:{unfinished['id']}"
    }
    assert shop.git("show", f"{done['branch']}:prices.py") == RIGHT.strip()


def test_an_export_holds_the_evidence_and_overwrites_nothing(world, shop, tmp_path):
    task = run(world, shop)
    document = exported(world, task, tmp_path / "task.json")
    assert document["task"] == task
    assert not any("internal" in event["data"] for event in document["events"])
    assert [review["verdict"] for review in document["reviews"]] == ["revise", "pass"]
    assert "-1800 == 180" in document["reviews"][0]["checks"][0]["output"]
    assert "+    return price * (100 - percent) / 100" in document["diff"]
    assert world.cli("export", task["id"], "--output", tmp_path / "task.json").code == 2
