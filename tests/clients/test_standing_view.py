"""The command line shows the standing and the actions that the daemon gives."""

from tests.support.shop import OBJECTIVE
from waypost.cli import task_view


def shown(task):
    return "\n".join(map(str, task_view.details(task)))


def test_a_standing_and_an_action_of_a_later_version_are_shown(client, shop):
    task = client.call("task/create", cwd=shop, objective=OBJECTIVE)
    assert f"`waypost run --task {task['id']} --agent AGENT`" in shown(task)
    task["standing"] |= {"code": "later", "label": "New", "detail": "Something new."}
    task["actions"] = [{"id": "later", "title": "Do", "primary": True, "command": "waypost do"}]
    assert "Something new." in shown(task)
    assert "`waypost do`" in shown(task)
    assert "waypost run" not in shown(task)


def test_a_task_from_a_daemon_of_an_older_version_is_shown(client, shop):
    id = client.call("task/create", cwd=shop, objective=OBJECTIVE)["id"]
    task = client.call("task/pause", taskId=id)
    del task["standing"], task["actions"]
    assert "Nothing more is started or reviewed." in shown(task)
    assert f"waypost resume {id}" in shown(task)
