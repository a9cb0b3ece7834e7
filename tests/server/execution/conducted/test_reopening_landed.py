"""Work that has landed goes on from its target."""

import pytest

from tests.server.execution.conducted.stage import by_step, steps
from tests.server.execution.conducted.test_landing import ADD, attempts, land, log
from tests.server.execution.conducted.test_landing_checks import NEW, OLD, PROJECTS
from tests.server.execution.conducted.test_landing_conflicts import first_then, has_landed


def reopen(stage):
    stage.call("tell", text="Go on", confirm=True)
    return stage.wait()


def test_work_that_was_landed_and_reverted_can_be_done_again(stage):
    stage.run(ADD, ending="land")
    stage.repo.git("revert", "--no-edit", "HEAD")
    stage.call("tell", text="Do it again", confirm=True)
    assert (stage.wait()["state"], attempts(stage)) == ("complete", 2)


def test_a_task_that_has_landed_is_reopened_on_the_target_as_it_is(stage):
    stage.run(first_then(ADD, "cp other.txt copy.txt"), ending="land")
    stage.repo.commit({"other.txt": "other\n"}, "Other")
    stage.call("tell", text="Copy it", confirm=True)
    stage.wait()
    patch = stage.call("diff")["patch"]
    assert (patch.count("diff --git"), "copy.txt" in patch) == (1, True)
    land(stage)
    assert log(stage, "-3") == ["Copy it", "Other", "Migrate"]


def test_reopened_work_is_held_to_the_checks_of_the_target_that_it_goes_on_from(stage):
    stage.configure(*OLD)
    stage.run(first_then(ADD, "echo $WAYPOST_ATTEMPT > more.txt"), create=PROJECTS, ending="land")
    stage.configure(*NEW)
    task = reopen(stage)
    assert (task["state"], attempts(stage)) == ("complete", 2)


def test_squashed_work_is_reopened_on_the_target_as_it_is(stage):
    branch = stage.run(first_then(ADD, "cp other.txt copy.txt"))["branch"]
    stage.repo.git("merge", "--squash", branch)
    stage.repo.git("commit", "-m", "Squashed")
    has_landed(land(stage))
    stage.repo.commit({"other.txt": "other\n"}, "Other")
    reopen(stage)
    patch = stage.call("diff")["patch"]
    assert ("copy.txt" in patch, "task.txt" in patch) == (True, False)


@pytest.mark.parametrize("moves", [False, True])
@pytest.mark.parametrize("branch", ["kept", "deleted"])
def test_a_landed_plan_is_reopened_without_the_targets_commits(stage, moves, branch):
    plan = steps("one", "two", one={"scope": ["one.txt"]}, two={"scope": ["two.txt"]})
    task = stage.run(by_step(), plan, ending="land")
    if branch == "deleted":
        stage.repo.git("branch", "-d", task["branch"])
    if moves:
        stage.repo.commit({"other.txt": "other\n"}, "Other")
    task = reopen(stage)
    assert (task["state"], task["warnings"], attempts(stage)) == ("complete", [], 3)
    has_landed(land(stage))
    assert stage.changed("main") == ["waypost.finish.txt"]


def test_reopening_with_the_branch_checked_out_goes_on_from_the_target_afterwards(stage):
    branch = stage.run(first_then(ADD, "cp other.txt copy.txt"), ending="land")["branch"]
    stage.repo.commit({"other.txt": "other\n"}, "Other")
    stage.repo.git("switch", "-q", branch)
    reopen(stage)
    stage.repo.git("switch", "-q", "main")
    assert stage.resume()["state"] == "complete"
    has_landed(land(stage))
    assert stage.changed("main") == ["copy.txt"]


def test_a_persons_commit_on_a_landed_branch_is_kept_and_the_target_brought_in(stage):
    branch = stage.run(first_then(ADD, "touch more.txt"), ending="land")["branch"]
    stage.repo.commit({"other.txt": "other\n"}, "Other")
    stage.repo.git("switch", "-q", branch)
    stage.repo.commit({"mine.txt": ""}, "Mine")
    stage.repo.git("switch", "-q", "main")
    assert reopen(stage)["state"] == "complete"
    has_landed(land(stage))
    assert log(stage, "-4") == ["Go on", "Mine", "Other", "Migrate"]


def test_reopening_does_not_move_a_persons_new_branch_of_the_same_name(stage):
    stage.run(first_then(ADD, "touch more.txt"), ending="land", branch="fix")
    stage.repo.git("branch", "-d", "fix")
    stage.repo.commit({"other.txt": "other\n"}, "Other")
    stage.repo.git("branch", "fix")
    mine = stage.repo.git("rev-parse", "fix")
    stage.repo.commit({"third.txt": ""}, "Third")
    assert "did not make" in reopen(stage)["pause"]["message"]
    assert stage.repo.git("rev-parse", "fix") == mine


def test_a_kill_as_a_reopened_branch_is_moved_loses_nothing(own_stage):
    stage = own_stage
    stage.run(first_then(ADD, "cp other.txt copy.txt"), ending="land")
    stage.repo.commit({"other.txt": "other\n"}, "Other")
    wait = f"{stage.sign('moved')}; {stage.gate('killed')}"
    hook = stage.hook(
        "reference-transaction", f"if [ $1 = committed ] && grep -q refs/heads; then {wait}; fi"
    )
    stage.call("tell", text="Copy it", confirm=True)
    stage.signed("moved")
    stage.world.kill()
    hook.unlink()
    stage.open("killed")
    stage.reconnect()
    if (task := stage.wait()).get("pause"):
        task = stage.resume()
    assert task["state"] == "complete"
    has_landed(land(stage))
    assert log(stage, "-3") == ["Copy it", "Other", "Migrate"]


def test_squashed_work_that_is_reopened_does_not_conflict_with_itself(stage):
    branch = stage.run(first_then(ADD, "echo better > task.txt"))["branch"]
    stage.repo.git("merge", "--squash", branch)
    stage.repo.git("commit", "-m", "Squashed")
    has_landed(land(stage))
    reopen(stage)
    land(stage)
    assert attempts(stage) == 2, stage.said("task/combining")
