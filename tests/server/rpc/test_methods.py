"""Tasks through their methods, with a person's own checkout as the place of work."""

import pytest

from tests.support.shop import CHECK, OBJECTIVE, RIGHT, WRONG
from waypost import WaypostError
from waypost_protocol.events import Event
from waypost_protocol.methods import METHODS
from waypost_protocol.tasks import Task
from waypost_server.tasks.lifecycle import replay
from waypost_server.tasks.public_view import public_task


def refusal(client, method, **params):
    with pytest.raises(WaypostError) as raised:
        client.call(method, params)
    return raised.value.reason


def submitted(client, task):
    client.call("task/submitNode", taskId=task["id"])
    return client.call("task/wait", taskId=task["id"])


@pytest.fixture
def task(client, shop):
    return client.call("task/create", cwd=shop, objective=OBJECTIVE, checks=[CHECK])


def test_work_is_sent_back_and_then_accepted_and_the_log_replays(client, shop, task):
    shop.write({"prices.py": WRONG})
    assert "-1800 == 180" in submitted(client, task)["nodes"][0]["objection"]["text"]
    shop.commit({"prices.py": RIGHT})
    done = submitted(client, task)
    assert done["state"] == "complete"
    events = client.pages("events/list", "events", subject=f"task:{task['id']}", limit=3)
    replayed = replay(map(Event.model_validate, events))
    assert public_task(replayed) == Task.model_validate(done)


def test_the_persons_earlier_changes_are_not_the_agents_work(client, shop):
    shop.write({"prices.py": RIGHT, "untracked.txt": "mine"})
    task = client.call("task/create", cwd=shop, objective=OBJECTIVE, checks=[CHECK])
    assert "No file was changed" in submitted(client, task)["nodes"][0]["objection"]["text"]


def test_a_switch_of_branch_pauses_and_offers_a_new_base(client, shop):
    shop.git("branch", "other")
    shop.commit({"more.txt": "x"})
    task = client.call("task/create", cwd=shop, objective=OBJECTIVE, checks=[CHECK])
    shop.git("checkout", "-q", "other")
    shop.write({"prices.py": RIGHT})
    assert "task rebase" in submitted(client, task)["pause"]["next"]
    client.call("task/rebase", taskId=task["id"])
    client.call("task/resume", taskId=task["id"])
    assert submitted(client, task)["state"] == "complete"


def test_an_edit_during_a_review_makes_it_stale(client, shop):
    task = client.call("task/create", cwd=shop, objective=OBJECTIVE, checks=["sleep 100"])
    shop.write({"prices.py": RIGHT})
    client.call("events/subscribe", subject=f"task:{task['id']}")
    (pending,) = client.call("task/submitNode", taskId=task["id"])["pendingReviews"]
    while client.next_event()["kind"] != "review/check":
        pass
    assert client.call("task/edit", taskId=task["id"], objective="Other")["state"] == "active"
    assert client.call("review/wait", reviewId=pending["id"])["state"] == "stale"


@pytest.mark.parametrize("role", ["agent", "harness"])
def test_only_people_approve(world, role):
    theirs = {"task/approve", "task/accept", "task/resume", "task/edit", "task/confirmRepair"}
    theirs |= {"task/run", "task/answer", "task/tell", "project/trust", "project/init"}
    theirs |= {"review/accept"}
    with world.connect(role) as client:
        assert {refusal(client, method) for method in theirs} == {"forbidden"}
    assert all("human" in method.roles or "session/" in name for name, method in METHODS.items())


def test_the_role_of_a_child_cannot_be_talked_up(world, task):
    with world.connect("human", env={"WAYPOST_ROLE": "agent"}) as client:
        assert refusal(client, "task/cancel", taskId=task["id"]) == "forbidden"


def test_an_agents_commands_wait_for_a_person(world, client, shop):
    with world.connect("agent") as agent:
        task = agent.call("task/create", cwd=shop, objective="x", checks=["touch ran"])
        assert task["state"] == "awaitingApproval"
        assert refusal(agent, "task/submitNode", taskId=task["id"]) == "invalidState"
        assert refusal(agent, "review/verify", cwd=shop, checks=["touch ran"]) == "forbidden"
    assert client.call("task/approve", taskId=task["id"])["state"] == "active"
    assert not (shop.path / "ran").exists()


def test_a_stale_revision_is_refused(client, task):
    client.call("task/pause", taskId=task["id"], revision=task["revision"])
    assert refusal(client, "task/cancel", taskId=task["id"], revision=task["revision"]) == "stale"


def test_a_request_sent_again_gives_the_same_task(client, shop):
    params = {"cwd": shop, "objective": "x", "requestId": str(shop.path)}
    assert client.call("task/create", params) == client.call("task/create", params)


def test_the_id_is_optional_where_one_task_can_be_meant(client, shop, task):
    assert client.call("task/get", cwd=shop)["id"] == task["id"]
    client.call("task/create", cwd=shop, objective="Another")
    assert refusal(client, "task/cancel", cwd=shop) == "ambiguous"
    assert refusal(client, "task/get", taskId="nope") == "notFound"


def test_a_session_has_one_unfinished_task(client, shop):
    params = {"cwd": shop, "objective": "x", "sessionId": str(shop.path)}
    first = client.call("task/create", params)
    assert refusal(client, "task/create", **params) == "invalidState"
    client.call("task/cancel", taskId=first["id"])
    assert client.call("task/create", params)["id"] != first["id"]


def test_a_client_that_reconnects_misses_nothing(world, client, task):
    with world.connect() as first:
        since = first.call("events/subscribe")["since"]
    client.call("task/pause", taskId=task["id"])
    with world.connect() as second:
        second.call("events/subscribe", since=since, subject=f"task:{task['id']}")
        client.call("task/resume", taskId=task["id"])
        assert [second.next_event()["kind"] for _ in range(2)] == ["task/paused", "task/resumed"]
        assert second.next_event(0.05) is None
