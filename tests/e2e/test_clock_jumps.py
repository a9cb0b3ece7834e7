"""A daemon whose wall clock is set forwards and back under it, with libfaketime."""

from pathlib import Path

import pytest

from tests.server.execution.conducted.stage import WORK, Stage, by_step, steps
from tests.support.shop import attempts

# libfaketime 0.9.10 breaks the call that `time.sleep` makes.
SLEEP = "import select, time; time.sleep = lambda seconds: select.select([], [], [], seconds)"


@pytest.fixture
def jump(own_world, tmp_path):
    """Sets the daemon's clock to an offset, such as `-2h`, from the true time."""
    offset = tmp_path / "offset"

    def set_to(text):
        (new := tmp_path / "offset.new").write_text(text)
        new.replace(offset)

    set_to("+0")
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    (tmp_path / "sitecustomize.py").write_text(SLEEP)
    plain = own_world.env
    own_world.env = plain | {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        # That workaround ends timed waits at once, so Python's threads would spin for their lock.
        "FAKETIME_FORCE_MONOTONIC_FIX": "0",
        "NO_FAKE_STAT": "1",
        "PYTHONPATH": str(tmp_path),
    }
    own_world.pid()
    own_world.env = plain
    return set_to


@pytest.fixture
def stage(jump, own_world, shop, tmp_path):
    return Stage(own_world, shop, tmp_path)


@pytest.mark.parametrize("offset", ["+400d", "-400d"])
def test_no_deadline_of_an_agent_or_a_check_moves(stage, jump, offset):
    check = f"test ! -e main.txt || {{ {stage.sign('check')}; {stage.gate('back')}; }}"
    agent = f"{stage.sign('agent')}; {stage.gate('jumped')}; {WORK}"
    began = stage.start(agent, create={"checks": [check]})["createdAt"]
    stage.signed("agent")
    jump(offset)
    stage.open("jumped")
    stage.signed("check")
    assert stage.call("get")["updatedAt"][:4] != began[:4]
    jump("+0")
    stage.open("back")
    task = stage.wait()
    assert (task["state"], task["nodes"][0]["attempt"]) == ("complete", 1)


def test_a_usage_limit_is_not_waited_for_a_year_longer(stage, jump):
    stage.start(attempts("echo 'Usage limit reached. Try again in 4 seconds.'; exit 1", WORK))
    stage.until(lambda task: task["run"].get("waits") or task["state"] == "complete")
    jump("-400d")
    assert stage.wait()["state"] == "complete"


def test_the_queue_keeps_its_order(stage, jump):
    stage.start(f"{stage.gate('free')}; {WORK}")
    queued = []
    for offset in ("+400d", "+0", "-400d"):
        jump(offset)
        queued.append(stage.start(method="queue/add")["id"])
    assert [entry["taskId"] for entry in stage.client.call("queue/list")["entries"]] == queued
    stage.clear()


def test_a_pass_is_not_reused_across_a_jump(stage, jump, tmp_path):
    def runs_so_far():
        assert stage.cli("verify", "--check", f"echo >> {tmp_path}/runs").code == 0
        return len((tmp_path / "runs").read_text())

    assert [runs_so_far(), runs_so_far()] == [1, 1]
    for count, offset in enumerate(("+2h", "-2h"), 2):
        jump(offset)
        assert runs_so_far() == count


def test_a_jump_spends_no_budget(stage, jump):
    agent = f"{stage.sign('agent')}; {stage.gate('jumped')}; {WORK}"
    stage.start(by_step(a=agent), steps("a", "b"), maxMinutes=30)
    stage.signed("agent")
    jump("+400d")
    stage.open("jumped")
    assert stage.wait()["state"] == "complete"


def test_a_day_s_spending_is_still_there_when_the_clock_comes_back(stage, jump):
    stage.run()
    jump("+400d")
    stage.run()
    jump("+0")
    stage.world.configure("max_daily_minutes = 0.0001")
    assert stage.start(method="queue/add")["queued"]
    (entry,) = stage.client.call("queue/list")["entries"]
    assert entry["waitsFor"] == "tomorrow's budget"
