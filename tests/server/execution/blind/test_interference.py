"""Blind tests under waivers, stops, kills, hooks and landings. Both agents are scripted."""

import json
import subprocess

from tests.server.execution.blind.test_runs import (
    HALF,
    RIGHT,
    committed,
    last_review,
    run,
    start,
    states,
)
from tests.support import blind
from tests.support.blind import CHECK, FILE, OBJECTIVE, author, entry
from tests.support.harness import Harness
from tests.support.leaks import leaks
from tests.support.shop import attempts, writes

LINT = "! grep -rq 'import os' --include='*.py' ."


def listing(*entries):
    return writes("blind-tests.json", json.dumps({"tests": list(entries)}))


def holds_join(stage):
    """A check that stands still once the blind tests are in the tree."""
    return f"if [ -e {FILE} ]; then {stage.sign('joined')}; {stage.gate('go')}; fi"


def chat(stage, writer, checks=(CHECK,)):
    (script := stage.folder / "author.sh").write_text(writer)
    keys = {"checks": list(checks), "agent_command": f"sh {script}"}
    stage.configure("\n".join(f"{key} = {json.dumps(value)}" for key, value in keys.items()))
    session = Harness(stage.world, stage.repo.path)
    session.say(f"/task --blind-tests {OBJECTIVE}")
    stage.id = stage.client.call("task/list", cwd=stage.repo)["tasks"][0]["id"]
    return session


def sh(stage, command):
    subprocess.run(command, shell=True, cwd=stage.repo.path, check=True)


SKIPS = """\
import unittest


def discounted(price, off):
    if off > 20:
        raise unittest.SkipTest("not supported yet")
    return price * (100 - off) / 100
"""


def test_a_skip_does_not_drop_a_test_of_a_new_function(stage):
    text = blind.source("test_a_large_share").replace("discounted", "percent_off")
    listed = listing(entry("test_a_large_share", command=f"python -m unittest -q {FILE}"))
    code = SKIPS.replace("discounted", "percent_off") + "\n\n" + blind.FILES["prices.py"]
    run(stage, f"{writes(FILE, text)}; {listed}", writes("prices.py", code))
    assert states(last_review(stage)) == ["failed"]


def test_accepting_one_failing_test_does_not_drop_another(stage):
    run(stage, author("test_unfair", "test_a_large_share"), HALF)
    review = last_review(stage)
    [unfair] = [f["id"] for f in review["findings"] if "test_unfair" in f["message"]]
    stage.client.call("review/accept", reviewId=review["id"], findingIds=[unfair])
    for _ in range(2):
        stage.call("tell", text="The large share has to work.")
        task = stage.wait()
    assert task["state"] == "paused"


def test_a_person_s_submission_after_stop_does_not_wait_for_ever(stage):
    writer = f"{stage.sign('author')}; {stage.gate('write')}; {author('test_the_example')}"
    session = chat(stage, writer)
    stage.signed("author")
    sh(stage, RIGHT)
    session.say("stop")
    assert "You asked to stop" in session.stop()["message"]
    stage.open("write")
    stage.call("submitNode")
    task = stage.call("wait", waitMs=150_000)
    assert task["state"] == "complete"


def test_a_kill_while_they_join_does_not_leave_them_to_the_worker(own_stage):
    stage = own_stage
    writer = author("test_the_example", head="import os\n")
    start(stage, writer, RIGHT, checks=[holds_join(stage), CHECK, LINT])
    stage.signed("joined")
    stage.world.kill()
    stage.open("go")
    stage.reconnect()
    task = stage.resume()
    assert (task["state"], task["nodes"][0]["attempt"]) == ("complete", 1)


def test_a_note_while_they_join_shows_the_worker_nothing(stage):
    second = f"{stage.sign('second')}; {stage.gate('end')}"
    checks = ["python -m unittest -v", holds_join(stage)]
    start(stage, author("test_a_large_share"), attempts(RIGHT, second), checks=checks)
    stage.signed("joined")
    stage.call("tell", text="Also round it.")
    stage.signed("second")
    assert leaks(stage.world, stage.id, ["444400", "test_a_large_share"]) == {}


def test_a_commit_hook_that_objects_to_them_stops_nothing(stage):
    stage.hook("pre-commit", LINT)
    task = run(stage, author("test_the_example", head="import os\n"), RIGHT)
    assert (task["state"], task["nodes"][0]["attempt"]) == ("complete", 1)
    assert committed(stage) is None
    assert "git hook rejected" in last_review(stage)["blindTests"][0]["reason"]


def test_a_hook_s_objection_to_the_work_itself_does_not_cost_them(stage):
    stage.hook("pre-commit", "test -e NEWS")
    worker = attempts(RIGHT, f"test ! -e {FILE} && touch NEWS")
    task = run(stage, author("test_the_example"), worker)
    assert (task["state"], task["nodes"][0]["attempt"]) == ("complete", 2)
    assert committed(stage) == blind.source("test_the_example").strip()


def test_a_kept_test_still_binds_after_the_task_is_reopened(stage):
    run(stage, author("test_a_large_share"), attempts(RIGHT, f"rm {FILE}; {HALF}"))
    stage.call("tell", text="Tidy it up.", confirm=True)
    assert stage.wait()["state"] == "paused"
    assert states(last_review(stage)) == ["failed"]


def test_the_tree_with_them_passes_the_hidden_checks(stage):
    task = run(stage, author("test_the_example", head="import os\n"), RIGHT, hiddenChecks=[LINT])
    assert (task["state"], committed(stage)) == ("complete", None)


def test_a_check_that_formats_them_has_them_kept_so(stage):
    fix = "sed -i '/^import os$/d' *.py"
    session = chat(stage, author("test_the_example", head="import os\n"), [fix, CHECK])
    sh(stage, RIGHT)
    session.stop()
    assert states(last_review(stage)) == ["kept"]
    assert (stage.repo.path / FILE).read_text() == blind.source("test_the_example")


def test_the_worker_s_copy_of_a_shown_test_is_not_deleted(stage):
    other = "test_more_blind.py"
    unclean = blind.source("test_nothing_off", head="import os\n")
    command = "python -m unittest -q test_more_blind"
    listed = listing(
        entry("test_a_large_share"), entry("test_nothing_off", file=other, command=command)
    )
    shown = writes(FILE, blind.source("test_a_large_share"))
    session = chat(stage, f"{shown}; {writes(other, unclean)}; {listed}", [CHECK, LINT])
    sh(stage, HALF)
    assert "test_a_large_share" in session.stop()["prompt"]
    sh(stage, f"{shown}; {RIGHT}")
    assert "complete" in session.stop()["message"]
    assert (stage.repo.path / FILE).exists()


def test_work_accepted_by_a_person_lands_without_them(stage):
    run(stage, author("test_the_example", "test_unfair"), RIGHT)
    stage.call("accept")
    assert stage.wait()["state"] == "complete"
    stage.repo.commit({"other.txt": "The target moves."})
    stage.call("land")
    task = stage.wait()
    landed = stage.repo.git("ls-tree", "--name-only", "main").split()
    assert task["state"] == "complete"
    assert FILE not in landed


def test_a_test_of_a_script_that_the_work_is_to_add_is_not_dropped(stage):
    path = "tests/blind_test.sh"
    listed = listing(entry("test_the_example", file=path, command=f"sh {path}"))
    text = 'set -e\nout=$(./discount 200 10)\ntest "$out" = 180\n'
    worker = writes("discount", "#!/bin/sh\necho 190\n") + "; chmod +x discount"
    objective = "Add a script ./discount: `./discount 200 10` prints 180"
    run(stage, f"mkdir tests; {writes(path, text)}; {listed}", worker, objective=objective)
    assert states(last_review(stage)) == ["failed"]
