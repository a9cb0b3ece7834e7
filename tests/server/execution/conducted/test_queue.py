"""The queue, its service unit, and what runs leave behind."""

import plistlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.server.execution.conducted.stage import WORK
from waypost import WaypostError
from waypost_protocol.errors import Refusal
from waypost_server.config.env_file import read_env_file
from waypost_server.execution.queue import service_unit


def queue(stage, agent=WORK, **params):
    return stage.start(agent, method="queue/add", **params)["id"]


def ended(stage):
    return stage.until(lambda t: "queued" not in t and not t["run"]["active"])


def blocker(stage):
    id = queue(stage, f"{stage.sign('held')}; {stage.gate('go')}; echo x > first.txt")
    stage.signed("held")
    return id


def test_tasks_start_one_at_a_time_by_priority_and_then_arrival(stage):
    first = blocker(stage)
    agent = f"echo $WAYPOST_TASK >> {stage.folder}/order; {WORK}"
    early, dropped, urgent, late = (queue(stage, agent, priority=n) for n in (0, 0, 5, 0))
    assert stage.cli("queue", "remove", dropped).code == 0
    listing = stage.cli("queue", "list", "--json").json
    assert listing["running"] == [first]
    assert [entry["taskId"] for entry in listing["entries"]] == [urgent, early, late]
    stage.open("go")
    assert ended(stage)["state"] == "complete"
    assert (stage.folder / "order").read_text().split() == [urgent, early, late]


def test_a_task_waits_for_another_and_starts_from_its_commits(stage):
    first = blocker(stage)
    command = ["queue", "add", "Second", "--check", "true", "--after", first, "--json"]
    stage.id = stage.cli(*command, "--agent-command", "cp first.txt second.txt").json["id"]
    assert f"waits for task {first}" in stage.cli("queue", "list").out
    stage.open("go")
    task = ended(stage)
    assert (task["state"], stage.commits()) == ("complete", ["Migrate", "Second"])


def test_a_task_after_two_diverging_ones_asks_for_a_merge(stage):
    earlier = [stage.run(f"touch {name}") for name in ("one", "two")]
    queue(stage, "cat one two > three", after=[task["id"] for task in earlier])
    assert "Merge them" in ended(stage)["pause"]["message"]
    stage.repo.git("merge", "-q", "--no-edit", *(task["branch"] for task in earlier))
    assert stage.resume()["state"] == "complete"


def test_a_cycle_is_refused_and_a_cancelled_task_lets_none_follow(stage):
    first = stage.client.call("task/create", cwd=stage.repo, objective="x")["id"]
    second = queue(stage, after=[first])
    with pytest.raises(WaypostError, match="wait for itself"):
        stage.client.call("queue/add", taskId=first, agentCommand=WORK, after=[second])
    stage.client.call("task/cancel", taskId=first)
    assert f"task {first}, which is cancelled" in ended(stage)["pause"]["message"]
    stage.client.call("queue/add", taskId=second)
    assert ended(stage)["state"] == "complete"


@pytest.mark.parametrize(
    "file", [None, "# keys\nexport MY_API_KEY='from-the-file'\nFLAVOUR=mint\n"]
)
def test_after_a_restart_the_queue_goes_on_with_the_env_file_or_names_what_is_gone(own_stage, file):
    stage, secret = own_stage, "correct-horse-battery-staple-9"
    stage.reconnect({"MY_API_KEY": secret, "FLAVOUR": "lime", "LS_COLORS": "x", "TERM": "xterm"})
    first = blocker(stage)
    queue(stage, "echo $FLAVOUR $(printenv | grep -c from-the-file) > out")
    if file:
        stage.world.configure("env_file = 'keys.env'")
        (stage.world.home / "keys.env").write_text(file)
    stage.world.kill()
    stage.reconnect()
    task = ended(stage)
    assert stage.client.call("task/get", taskId=first)["pause"]["reason"] == "restart"
    if file:
        assert stage.repo.git("show", f"{task['branch']}:out") == "mint 1"
    else:
        assert "queued with FLAVOUR, MY_API_KEY, which" in task["pause"]["message"]
    assert not any(secret.encode() in p.read_bytes() for p in stage.world.home.glob("waypost.db*"))


def test_a_broken_env_file_is_named_without_its_content(tmp_path):
    (tmp_path / "env").write_text("A=1\nhunter2\n")
    with pytest.raises(Refusal, match="Line 2") as caught:
        read_env_file(tmp_path / "env")
    assert "hunter2" not in caught.value.message


@pytest.fixture
def odd_places(tmp_path):
    python = tmp_path / "my tools 100%/bin/python"
    python.parent.mkdir(parents=True)
    python.symlink_to(sys.executable)
    home = str(tmp_path / 'my "state" & <more> $HOME')
    return str(python), {"HOME": str(tmp_path / "a user"), "WAYPOST_HOME": home, "MY_KEY": "k3y"}


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit(tmp_path, odd_places):
    unit = service_unit.unit("systemd", *odd_places)
    (file := tmp_path / "waypost.service").write_text(unit.text)
    done = subprocess.run(["systemd-analyze", "verify", file], capture_output=True, text=True)
    assert (done.returncode, "waypost.service" in done.stderr) == (0, False), done.stderr
    assert "k3y" not in unit.text


def test_the_plist_parses(odd_places):
    python, env = odd_places
    job = plistlib.loads(service_unit.unit("launchd", python, env).text.encode())
    assert job["ProgramArguments"][0] == python
    assert job["EnvironmentVariables"] == {
        "WAYPOST_HOME": env["WAYPOST_HOME"],
        "WAYPOST_SERVICE": "1",
    }


def test_the_service_command_prints_only_the_unit_and_installs_nothing(world):
    ran = world.cli("queue", "service", "--system", "systemd")
    assert (ran.out[:6], ran.out[-15:]) == ("[Unit]", "default.target\n")
    assert ("enable --now" in ran.err, "disable --now" in ran.err) == (True, True)
    assert not Path(world.env["HOME"], ".config").exists()


def test_output_is_followed_live_redacted_and_kept(stage):
    stage.reconnect({"MY_TOKEN": "correct-horse-battery"})
    stage.start(f"echo first $MY_TOKEN; {stage.gate('go')}; echo second >&2; {WORK}")
    with stage.world.spawn("output", "--follow", cwd=stage.repo, text=True) as following:
        live = [following.stdout.readline() for _ in range(2)]
        stage.open("go")
        rest, _ = following.communicate()
    assert (live, rest) == (["▶ Attempt 1\n", "first [redacted]\n"], "second\n")
    assert stage.cli("output").out == "".join(live) + rest


@pytest.mark.parametrize(
    ("left", "kept"),
    [
        ("mkdir __pycache__; touch __pycache__/x", None),
        ("touch mine; git add mine; git commit -qm Mine", None),
        ("touch mine; git add mine; rm mine", "uncommitted"),
        ("git checkout -q --detach; git commit -q --allow-empty -m Mine", "no other branch"),
        ("git init -q inner; touch inner/mine", "another repository"),
    ],
)
def test_cleaning_spares_unfinished_tasks_and_unsaved_work(stage, left, kept):
    task = stage.run("exit 1")
    worktree = Path(task["run"]["worktree"])
    subprocess.run(["sh", "-c", left], cwd=worktree, env=stage.world.env, check=True)
    assert stage.client.call("task/clean", cwd=stage.repo) == {"worktrees": []}
    stage.call("cancel")
    assert worktree.exists() == bool(kept)
    if kept:
        assert "waypost clean" in stage.call("get")["warnings"][-1]
        assert kept in stage.cli("clean").out
        mend = f"rm -rf inner; git checkout -q {task['branch']}; git reset -q --hard"
        subprocess.run(["sh", "-c", mend], cwd=worktree, env=stage.world.env, check=True)
        assert "Would remove" in stage.cli("clean", "--dry-run").out
        assert "Removed" in stage.cli("clean").out
        assert not worktree.exists()
    assert stage.repo.git("branch", "--list", task["branch"])
