"""A task follows the checks of its target, as far as a person trusts them."""

import pytest

from tests.server.execution.conducted.stage import steps
from tests.server.execution.conducted.test_landing import ADD, attempts, land, log
from tests.server.execution.conducted.test_landing_conflicts import first_then, has_landed

LICENCE = "test ! -e task.txt -o -e licence"
GAINED = f'checks = ["true", "{LICENCE}"]'
OLD = 'checks = ["sh old.sh"]', {"old.sh": "true"}
NEW = 'checks = ["sh new.sh"]', {"old.sh": None, "new.sh": "true"}
PROJECTS = {"checks": None}


def checks(task):
    return [check["run"] for check in task["checks"]]


def test_a_check_that_the_target_has_gained_is_run(stage):
    stage.run(first_then(ADD, "touch licence"))
    stage.configure('checks = ["test ! -e task.txt -o -e licence"]')
    land(stage)
    assert stage.changed("main") == ["licence", "task.txt"]


def test_a_check_that_was_gained_in_the_queue_is_run_though_the_target_stands_still(stage):
    first = stage.start(stage.gate("go"), method="queue/add")["id"]
    stage.start(first_then(ADD, "touch licence"), method="queue/add", ending="land")
    stage.configure('checks = ["test ! -e task.txt -o -e licence"]')
    stage.client.call("task/cancel", taskId=first)
    stage.until(lambda task: task["standing"]["code"] == "landed")
    assert stage.changed("main") == ["licence", "task.txt"]


def test_a_check_that_the_target_has_replaced_is_followed_once_that_is_trusted(stage):
    stage.configure('checks = ["sh old.sh"]', {"old.sh": "true"})
    stage.run(ADD, create={"checks": None})
    stage.repo.commit({".waypost.toml": 'checks = ["sh new.sh"]', "old.sh": None, "new.sh": "true"})
    assert "`waypost trust`" in land(stage)["landing"]["problem"]
    stage.client.call("project/trust", cwd=stage.repo)
    stage.repo.git("switch", "-qc", "elsewhere", "main^")
    task = land(stage)
    assert (task["standing"]["code"], [c["run"] for c in task["checks"]]) == (
        "landed",
        ["sh new.sh"],
    )


def test_queued_work_is_held_to_the_checks_of_the_target_that_it_starts_from(stage):
    stage.configure(*OLD)
    first = stage.start(stage.gate("go"), method="queue/add")["id"]
    stage.start(ADD, method="queue/add", create=PROJECTS, ending="land")
    stage.configure(*NEW)
    stage.client.call("task/cancel", taskId=first)
    has_landed(stage.until(lambda t: t.get("pause") or t["standing"]["code"] == "landed"))


def test_a_file_of_the_target_that_cannot_be_read_stops_the_landing(stage):
    stage.run(ADD)
    stage.repo.commit({".waypost.toml": f"{GAINED}\nmax_revision = 3\n"})
    task = land(stage)
    assert task["standing"]["code"] == "landingBlocked"
    assert "main:.waypost.toml" in task["landing"]["problem"]


def test_a_file_that_could_not_be_read_at_the_start_hides_no_later_check(stage):
    stage.repo.commit({".waypost.toml": 'check = ["true"]'})
    stage.repo.write({".waypost.toml": 'checks = ["true"]'})
    stage.client.call("project/trust", cwd=stage.repo)
    stage.run(first_then(ADD, "touch licence"), create=PROJECTS)
    stage.configure(GAINED)
    assert LICENCE in checks(land(stage))


def test_a_check_that_the_person_named_is_not_dropped_with_the_targets(stage):
    stage.configure('checks = ["true", "test ! -e other.txt -o ! -e task.txt"]')
    stage.run(ADD, create={"checks": ["true", "test ! -e other.txt -o ! -e task.txt"]})
    stage.configure('checks = ["true"]', {"other.txt": ""})
    task = land(stage)
    assert len(checks(task)) == 2


def test_a_check_that_the_person_left_out_does_not_return_with_a_new_timeout(stage):
    stage.configure('checks = ["true", "false"]')
    stage.run(ADD, create={"checks": ["true"]})
    stage.configure('checks = ["true", {run = "false", timeout = 900}]')
    has_landed(land(stage))


def test_the_targets_last_check_is_kept_and_the_person_decides(stage):
    stage.configure(*OLD)
    stage.run(ADD, create=PROJECTS)
    stage.configure("checks = []", {"old.sh": None})
    task = land(stage)
    assert (checks(task), task["pause"]["reason"], attempts(stage)) == (
        ["sh old.sh"],
        "decision",
        1,
    )


def test_a_gained_check_comes_with_the_setup_that_it_needs(stage):
    stage.configure('checks = ["true"]', {".gitignore": "*.local\n"})
    stage.run(ADD, create=PROJECTS)
    stage.configure('checks = ["true", "sh lint.local"]\nsetup = "echo true > lint.local"')
    task = land(stage)
    has_landed(task)
    assert (checks(task), attempts(stage)) == (["true", "sh lint.local"], 1)


def test_squashed_work_counts_as_landed_whatever_the_targets_checks(stage):
    branch = stage.run(ADD)["branch"]
    stage.repo.git("merge", "--squash", branch)
    stage.repo.git("commit", "-m", "Squashed")
    stage.repo.commit({".waypost.toml": GAINED})
    has_landed(land(stage))


def test_the_advice_to_trust_says_where_if_another_branch_is_checked_out(stage):
    stage.configure('checks = ["true"]')
    stage.run(ADD, create=PROJECTS)
    stage.repo.commit({".waypost.toml": 'checks = ["true", "test -e task.txt"]'})
    stage.repo.git("switch", "-qc", "elsewhere", "main^")
    assert "`waypost trust` with main checked out" in land(stage)["landing"]["problem"]


def test_a_check_gained_while_a_landing_is_paused_is_followed_once_trusted(stage):
    stage.run(ADD, create={"checks": ["test ! -e task.txt"]})
    stage.call("accept")
    stage.wait()
    stage.repo.commit({"other.txt": ""})
    assert land(stage)["pause"]
    stage.repo.commit({".waypost.toml": 'checks = ["test -e task.txt"]'})
    task = land(stage)
    assert "`waypost trust`" in task["pause"]["message"]
    stage.client.call("project/trust", cwd=stage.repo)
    assert "test -e task.txt" in checks(land(stage))
    stage.call("accept")
    has_landed(stage.wait())


@pytest.mark.parametrize("way", ["rebase", "merge"])
@pytest.mark.parametrize("plan", [None, steps("one")], ids=["plain", "planned"])
def test_a_gained_check_is_run_after_a_person_has_updated_the_branch(stage, way, plan):
    stage.configure(*OLD)
    agent = "if [ -e task.txt ]; then touch licence; else echo task > task.txt; fi"
    branch = stage.run(agent, plan, create=PROJECTS)["branch"]
    stage.configure(GAINED, {"old.sh": None})
    stage.repo.git("switch", "-q", branch)
    stage.repo.git(way, "main")
    stage.repo.git("switch", "-q", "main")
    task = land(stage)
    has_landed(task)
    assert ((stage.repo.path / "licence").exists(), checks(task)) == (True, ["true", LICENCE])
    assert attempts(stage) == 2


def test_a_gained_check_is_run_on_a_pushed_branch(stage):
    branch = stage.run(first_then(ADD, "touch licence"))["branch"]
    stage.repo.git("update-ref", f"refs/remotes/origin/{branch}", branch)
    stage.configure(GAINED)
    has_landed(land(stage))
    assert (stage.repo.path / "licence").exists()
    assert log(stage, "--merges")


def test_a_kill_while_a_gained_check_runs_keeps_it_once(own_stage):
    stage = own_stage
    stage.run(first_then(ADD, "touch licence"))
    slow = f"{stage.sign('checking')}; {stage.gate('killed')}; {LICENCE}"
    stage.configure('checks = ["sh slow.sh"]', {"slow.sh": slow})
    stage.call("land")
    stage.signed("checking")
    stage.world.kill()
    stage.open("killed")
    stage.reconnect()
    task = land(stage)
    has_landed(task)
    assert (checks(task), stage.changed("main")) == (
        ["true", "sh slow.sh"],
        ["licence", "task.txt"],
    )


def test_a_check_takes_on_the_targets_new_settings(stage):
    stage.configure('checks = ["true"]')
    stage.run(ADD, create=PROJECTS)
    stage.configure('checks = [{run = "true", timeout = 900}]')
    assert [check["timeout"] for check in land(stage)["checks"]] == [900]
