"""What is added to a task or a session as it leaves the daemon, and what is taken away."""

import json
import shlex
from typing import get_args

import pytest

from tests.server.guard.desk import BILLING, LOGIN, STRAY, Pane
from tests.support.harness import Harness
from tests.support.lifecycle import NOW, Driven
from tests.support.shop import OBJECTIVE
from waypost_protocol.base import Model
from waypost_protocol.events import Event
from waypost_protocol.methods import METHODS
from waypost_protocol.methods.events import EventList
from waypost_protocol.methods.task import TaskList
from waypost_protocol.tasks import Task
from waypost_server.rpc.public_results import CONVERTED, to_public


def action(owner, id):
    (found,) = [each for each in owner["actions"] if each["id"] == id]
    return found


def take(client, action, **more):
    return client.call(action["method"], action["params"], **more)


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return [annotation]
    return [model for inner in get_args(annotation) for model in models_in(inner)]


def test_no_result_has_a_task_a_session_or_an_event_too_deep_to_be_converted():
    def depths(model, depth):
        if model in CONVERTED:
            yield depth
        for field in model.model_fields.values():
            for inner in models_in(field.annotation):
                yield from depths(inner, depth + 1)

    assert {depth for method in METHODS.values() for depth in depths(method.result, 0)} == {0, 1}


def test_internal_fields_stay_in_the_daemon():
    class Private(Task):
        secret: str = "s"

    task = Private(**{name: getattr(Driven().task, name) for name in Task.model_fields})
    (listed,) = to_public(TaskList(tasks=[task]), None, "human").tasks
    assert type(listed) is type(to_public(task, None, "human")) is Task
    assert (listed.standing.code, task.standing) == ("notStarted", None)

    data = {"task": {}, "internal": {"a": 1}}
    event = Event(subject="task:t", kind="task/paused", summary="", at=NOW, data=data)
    assert to_public(EventList(events=[event]), None, "human").events[0].data == {"task": {}}
    assert event.data == data


def test_a_task_has_its_standing_in_every_result_and_in_no_event(client, shop):
    task = client.call("task/create", cwd=shop, objective=OBJECTIVE)
    assert task["standing"]["code"] == "notStarted"
    assert client.call("task/list", cwd=shop)["tasks"] == [task]
    assert client.call("review/report", taskId=task["id"])["task"] == task
    client.call("session/open", sessionId=task["id"], cwd=shop)
    attached = take(client, action(task, "attach"), sessionId=task["id"])
    paused = take(client, action(attached, "pause"))
    assert take(client, action(paused, "resume"))["standing"]["label"] == "Working"
    for event in client.pages("events/list", "events", subject=f"task:{task['id']}"):
        assert "standing" not in event["data"]["task"]


@pytest.mark.parametrize(
    ("id", "outcome"),
    [("allowHeld", "admitted"), ("cancelHeld", "cancelled"), ("moveHeld", "moved")],
)
def test_only_a_person_is_given_the_actions_for_a_held_message(own_world, tmp_path, id, outcome):
    client = own_world.connect()
    login, _ = Pane(client, tmp_path / "web", LOGIN), Pane(client, tmp_path / "billing", BILLING)
    token = login.hold()
    for role in ("agent", "harness"):
        (_, seen) = own_world.connect(role).call("session/list")["sessions"]
        assert (seen["standing"]["code"], seen["actions"]) == ("held", [])
        assert f'"{token}"' not in json.dumps(seen)
        assert STRAY not in json.dumps(seen)
    session = login.call("session/get")
    assert session["standing"]["needsPerson"]
    assert take(client, action(session, id))["state"] == outcome
    assert login.call("session/get")["standing"]["code"] == "idle"


def test_a_message_is_not_offered_a_move_to_a_closed_session(own_world, tmp_path):
    client = own_world.connect()
    login = Pane(client, tmp_path / "web", LOGIN)
    billing = Pane(client, tmp_path / "billing", BILLING)
    login.hold()
    billing.call("session/close")
    assert [a["id"] for a in login.call("session/get")["actions"]] == ["allowHeld", "cancelHeld"]
    other = Pane(client, tmp_path / "other")
    move = action(login.call("session/get"), "moveHeld")
    assert take(client, move, **{move["inputParam"]: other.id})["movedTo"] == other.id


def test_an_agent_that_stops_at_a_denied_repeat_needs_the_person(world, tmp_path):
    worker = Harness(world, tmp_path)
    worker.say("Ship it")
    worker.ask("npm publish")
    assert worker.session["actions"] == []
    worker.report("timeout")
    worker.ask("npm publish")
    assert worker.session["standing"]["code"] == "working"
    worker.stop()
    assert worker.session["standing"]["code"] == "unconfirmedCall"
    assert world.cli(*shlex.split(action(worker.session, "settle")["command"])[1:]).code == 0
    assert (worker.session["standing"]["code"], worker.session["actions"]) == ("idle", [])
