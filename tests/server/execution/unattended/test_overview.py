"""`waypost status --all`, and what `status` says of landed work within a repository."""

import re
import sqlite3
from contextlib import closing

import pytest

from tests.server.execution.conducted.stage import Stage
from tests.support import shop as shop_files
from tests.support.world import Repo
from waypost.cli import overview_view
from waypost_protocol.budgets import Spent
from waypost_server.tasks.summaries import cost_of


def ids(overview):
    names = ("waiting", "unlanded", "underWay", "finished")
    return {name: [task["taskId"] for task in overview[name]["tasks"]] for name in names}


def test_the_morning_after_a_night_in_two_repositories(own_world, shop, tmp_path):
    here = Stage(own_world, shop, tmp_path)
    there = Stage(own_world, Repo(tmp_path / "blog", shop_files.FILES), tmp_path)
    landed = here.run(ending="land")["id"]
    ready = here.run("echo more > more.txt")["id"]
    failed = there.run("echo Out of ideas; exit 1")["id"]
    working = there.start(f"{there.sign('began')}; {there.gate('never')}")["id"]
    queued = here.start(method="queue/add")["id"]
    there.signed("began")

    overview = own_world.cli("status", "--json", cwd=tmp_path).json
    assert ids(overview) == {
        "waiting": [failed],
        "unlanded": [ready],
        "underWay": [working, queued],
        "finished": [landed],
    }
    assert "costUsd" not in overview["cost"]
    shown = own_world.cli("status", "--all", cwd=shop).out
    for words in (f"{failed}  blog  Migrate", "Step failed: ", "It waits for a slot."):
        assert words in shown
    assert "$0" not in shown
    views = shown + own_world.cli("status", failed).out + own_world.cli("history", failed).out
    assert not re.search(r"stepFailed|[nN]ode|task/|[✓✗○▶] main", views)

    listed = own_world.cli("status", cwd=shop).out
    assert re.search(rf"{ready}  complete: not landed .*\n +`waypost land {ready}`", listed)
    assert f"{landed}  complete: landed" in listed
    command = overview["unlanded"]["tasks"][0]["command"]
    assert own_world.cli(*command.split()[1:], cwd="/").code == 0
    assert ids(here.client.call("task/overview", cwd=shop))["finished"] == [ready, landed]


def test_old_work_stays_in_sight_until_git_has_it_or_its_branch_is_gone(own_world, shop, tmp_path):
    stage = Stage(own_world, shop, tmp_path)
    kept, merged, deleted = (stage.run(f"echo x > {name}.txt") for name in "abc")
    shop.git("merge", merged["branch"])
    shop.git("branch", "-D", deleted["branch"])
    finished = stage.client.call("task/overview")["finished"]["tasks"]
    assert [(task["detail"], task.get("command")) for task in finished] == [
        ("Its branch has been deleted.", None),
        ("It is in main.", None),
    ]

    with closing(sqlite3.connect(own_world.home / "waypost.db")) as store, store:
        store.execute(
            "UPDATE records SET body = json_set(body, '$.updatedAt', '2020-01-01T00:00:00Z')"
            " WHERE kind = 'task'"
        )
        store.execute("INSERT INTO records (kind, id, live, body) VALUES ('task', 'x', 0, '{torn')")
    overview = stage.client.call("task/overview")
    assert ids(overview) == {
        "waiting": [],
        "unlanded": [kept["id"]],
        "underWay": [],
        "finished": [],
    }
    assert overview["cost"] == {"unreported": 0}

    shop.path.rename(tmp_path / "elsewhere")
    assert stage.client.call("task/overview")["unlanded"]["total"] == 0


def test_a_blocked_landing_waits_for_the_person(stage):
    task = stage.run("echo ours > new.txt")
    stage.repo.write({"new.txt": "uncommitted"})
    stage.call("land")
    stage.wait()
    [waiting] = stage.client.call("task/overview", cwd=stage.repo)["waiting"]["tasks"]
    assert "new.txt" in waiting["detail"]
    assert waiting["command"] == f"waypost land {task['id']}"


@pytest.mark.parametrize(
    ("spent", "has_usage", "has_session", "words"),
    [
        (Spent(), False, False, ""),
        (Spent(), True, False, "  $0.00"),
        (Spent(), False, True, "  cost not reported"),
        (Spent(cost_unknown=True), True, False, "  cost not reported"),
        (Spent(cost_usd=0.004), True, False, "  $0.0040"),
        (Spent(cost_usd=1.5, cost_unknown=True), True, False, "  at least $1.50"),
    ],
)
def test_a_cost_that_was_not_reported_is_never_zero(spent, has_usage, has_session, words):
    cost, is_unknown = cost_of(spent, has_usage, has_session)
    task = {"taskId": "t", "cwd": "/shop", "objective": "Do", "detail": "", "label": "Complete"}
    task |= {"tone": "good", "costUnknown": is_unknown} | (
        {} if cost is None else {"costUsd": cost}
    )
    overview = {name: {"total": 0} for name in overview_view.TITLES}
    overview |= {"hours": 24, "cost": {"unreported": 0}, "finished": {"total": 3, "tasks": [task]}}
    _, row, _, more = (
        "".join(t for t, _ in line.parts) for line in overview_view.overview(overview)
    )
    assert row == f"  t  shop  Do{words}"
    assert "2 more" in more
