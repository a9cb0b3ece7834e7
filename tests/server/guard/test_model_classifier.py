"""The model is scripted. The daemon, and its HTTP client, are real."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server.guard.desk import LOGIN, RELATED, STRAY, Pane
from tests.support.provider import Answer, Provider, Say, Stall, Status
from tests.support.world import eventually
from waypost import WaypostError

FINE = Answer({"label": "inScope", "reason": "It continues the work."})
FOREIGN = Answer({"label": "suspectedMisroute", "reason": "It is about billing."})


@pytest.fixture
def model():
    with Provider() as provider:
        yield provider


def configure(world, model, scope="all", more=""):
    table = "\n".join(f'{key} = "{value}"' for key, value in model.endpoint().items())
    world.configure(
        f'guard_model = "judge"\nguard_model_for = "{scope}"\n{more}\n[models.judge]\n{table}'
    )


def test_the_model_has_the_last_word_either_way(world, model, login, billing):
    configure(world, model)
    model.script += [FOREIGN, FINE]

    held = login.say(STRAY)
    assert "It is about billing." in held["message"]
    assert "window in payments" in held["message"]
    login.call("guard/cancel", token=held["batch"]["token"])
    admitted = login.say(STRAY)
    assert (admitted["decision"], admitted.get("context")) == ("admit", None)
    assert login.status()["undelivered"] == []


def test_by_default_it_is_asked_only_in_doubt(world, model, login):
    configure(world, model, "doubtful")
    model.script += [FINE]

    assert [login.say(text)["decision"] for text in (RELATED, STRAY)] == ["admit"] * 2
    assert len(model.requests) == 1


def test_it_is_sent_a_bounded_and_redacted_case(world, model, billing, tmp_path):
    secret = "correct-horse-battery"
    client = world.connect(env={"SHOP_API_KEY": secret})
    pane = Pane(client, tmp_path / "storefront", (f"{'login ' * 1331}{secret}{' form' * 900}", ""))
    for number in range(6):
        pane.say(f"login {number} {'x' * 1180} {secret} {'y' * 2000}")
    configure(world, model)
    model.script += [FINE]

    pane.say(f"Use {secret}")

    (request,) = model.requests
    case = json.loads(request.turns[-1]["content"])
    assert (len(case["identity"]), case["message"]) == (8000, "Use [redacted]")
    assert [(text[6], len(text)) for text in case["recent"]] == [(n, 1200) for n in "2345"]
    assert "correct-" not in request.text
    assert "Stripe" not in request.text


@pytest.mark.parametrize(
    "reply",
    [Say("Sure!"), Answer({"label": "allow", "reason": ""}), Answer([]), Status(401), Stall()],
    ids=["prose", "no label", "no object", "refused", "timeout"],
)
def test_a_failed_check_holds_for_a_person(world, model, login, reply):
    configure(world, model, more="guard_model_timeout = 0.3" if reply == Stall() else "")
    model.script += [reply]

    token = login.hold(RELATED)

    assert login.history()[0]["label"] == "uncertain"
    assert "The check failed" in login.history()[0]["reason"]
    assert RELATED in login.say(f"/guard allow {token}")["context"]


def test_a_model_that_is_not_configured_says_so(world, login):
    world.configure('guard_model = "judge"')

    assert "[models.judge]" in login.say(STRAY)["message"]


@pytest.mark.parametrize(
    ("text", "attachments"), [("", 1), ("login " * 4001, 0)], ids=["attachment", "oversized"]
)
def test_what_the_model_cannot_read_is_held_unasked(world, model, login, text, attachments):
    configure(world, model)

    login.hold(text, attachments=attachments)

    assert login.history()[0]["messages"][0]["text"] == text
    assert model.requests == []


def test_a_hint_never_holds_even_when_the_check_fails(world, model, login):
    configure(world, model, more='guard = "hint"')
    model.script += [Status(401)]

    answer = login.say(RELATED)

    assert (answer["decision"], answer["message"][:14]) == ("admit", "Sent unchecked")


def test_a_crash_between_storing_and_classifying_leaves_it_held(own_world, model, tmp_path):
    configure(own_world, model)
    model.script += [Stall()]
    pane = Pane(own_world.connect(), tmp_path / "storefront", LOGIN)
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(pane.say, RELATED, messageId="m1")
        eventually(lambda: model.requests)
        assert own_world.connect().call("guard/pending")["batches"] == []
        own_world.kill()
        assert isinstance(asking.exception(), WaypostError)

    pane.client = own_world.connect()
    (batch,) = pane.client.call("guard/pending")["batches"]
    assert (batch["label"], [m["text"] for m in batch["messages"]]) == ("uncertain", [RELATED])
    assert pane.hold(RELATED, messageId="m1") == batch["token"]
    assert pane.say(f"/guard allow {batch['token']}")["context"].count(RELATED) == 1
    assert len(model.requests) == 1


def test_a_decision_during_the_check_stands_and_the_text_goes_once(world, model, login):
    def allow_meanwhile(_):
        with world.connect() as person:
            (batch,) = person.call("guard/history", sessionId=login.id)["batches"]
            person.call("guard/allow", token=batch["token"])
        model.script = [FINE]
        return FINE

    configure(world, model)
    model.script = allow_meanwhile

    assert login.say(RELATED)["decision"] == "handled"
    assert login.say("go")["context"].count(RELATED) == 1
