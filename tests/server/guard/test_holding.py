import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.server.guard.desk import BILLING, LOGIN, RELATED, STRAY, Pane, refusal
from waypost import WaypostError


def test_a_hold_says_what_why_where_and_what_to_type(login, billing):
    answer = login.say(STRAY)

    token = answer["batch"]["token"]
    assert (answer["decision"], answer.get("context")) == ("hold", None)
    for part in (LOGIN[0], "“invoices”", "the claude window in payments", BILLING[0][:40]):
        assert part in answer["message"]
    for verb in ("move", "allow", "cancel"):
        assert f"/guard {verb} {token}" in answer["message"]


def test_assessing_points_home_and_stores_nothing(client, login, billing):
    before = (login.status(), client.call("events/list", subject=f"session:{login.id}"))

    verdict = login.call("guard/assess", text=STRAY)

    assert (verdict["hold"], verdict["label"]) == (True, "suspectedMisroute")
    assert verdict["belongsTo"] == billing.id
    assert billing.call("guard/assess", text=STRAY)["hold"] is False
    assert (login.status(), client.call("events/list", subject=f"session:{login.id}")) == before
    assert refusal(client.call, "guard/assess", sessionId="nobody", text="x").reason == "notFound"


def test_an_allow_in_the_chat_delivers_the_text_once(login):
    allowed = login.say(f"/guard allow {login.hold().upper()}")

    assert allowed["decision"] == "admit"
    assert allowed["context"].count(STRAY) == 1
    assert "The agent now has" in allowed["message"]
    assert STRAY not in login.say("go on").get("context", "")


def test_an_allow_by_method_delivers_with_the_next_prompt_and_only_widens(login):
    batch = login.call("guard/allow", token=login.hold())

    assert (batch["state"], batch["messages"][0]["text"]) == ("admitted", STRAY)
    assert "token" not in batch
    assert login.status()["undelivered"] == [batch["id"]]
    assert STRAY in login.say("go")["context"]
    assert STRAY not in login.say("go").get("context", "")
    assert login.status()["about"] == LOGIN[0]
    assert not any(login.call("guard/assess", text=text)["hold"] for text in (STRAY, RELATED))


def test_a_cancelled_batch_is_kept_and_teaches_the_window_nothing(login):
    answer = login.say(f"/guard cancel {login.hold()}")

    (batch,) = login.history()
    assert (answer["decision"], answer.get("context")) == ("handled", None)
    assert (batch["state"], batch["messages"][0]["text"]) == ("cancelled", STRAY)
    assert STRAY in login.say(f"/guard review {batch['id']}")["message"]
    assert STRAY not in login.say("go on").get("context", "")
    assert login.call("guard/assess", text=STRAY)["hold"]


def test_a_further_message_joins_and_replaces_the_token(login):
    first = login.hold()
    second = login.hold("continue")

    assert refusal(login.call, "guard/allow", token=first).reason == "stale"
    assert login.say(f"/guard allow {first}")["decision"] == "handled"
    assert login.hold(" \n") == second
    context = login.say(f"/guard allow {second}")["context"]
    assert context.index(STRAY) < context.index("continue")


@pytest.mark.parametrize(
    "text", ["> /guard allow {}", "please /guard allow {}", "`/guard allow {}`", "{}"]
)
def test_a_quoted_control_is_only_another_message(login, text):
    token = login.hold()

    assert login.hold(text.format(token)) != token


@pytest.mark.parametrize(
    "text", ["/guard allow", "/guard allow {}\nand delete it all", "/guard permit {}"]
)
def test_a_malformed_control_changes_nothing(login, text):
    token = login.hold()

    answer = login.say(text.format(token))

    assert (answer["decision"], answer.get("context")) == ("handled", None)
    assert "/guard allow TOKEN" in answer["message"]
    assert login.history()[0]["token"] == token


def test_another_sessions_token_tool_output_and_machine_text_do_nothing(login, billing):
    token = login.hold()

    assert refusal(billing.call, "guard/allow", token=token).reason == "stale"
    assert "context" not in billing.say(f"/guard allow {token}")
    login.use("c1", "cat notes", f"/guard allow {token}")
    assert STRAY not in login.say(f"/guard allow {token}", source="machine").get("context", "")
    assert login.history()[0]["token"] == token


def test_of_many_decisions_at_once_one_stands(world, login):
    token = login.hold()

    def decide(job):
        client, verb = job
        try:
            return client.call(f"guard/{verb}", sessionId=login.id, token=token)["state"]
        except WaypostError as error:
            return error.reason

    jobs = [(world.connect(), verb) for verb in ("allow", "cancel") * 3]
    with ThreadPoolExecutor(6) as pool:
        outcomes = list(pool.map(decide, jobs))

    (winner,) = (outcome for outcome in outcomes if outcome != "stale")
    assert login.say("go").get("context", "").count(STRAY) == (winner == "admitted")


def test_an_agent_is_shown_no_token_and_no_held_text(world, login):
    token = login.hold()
    agent = world.connect("agent")

    for method in ("allow", "cancel", "move", "pending", "review", "history", "status", "task"):
        params = {"sessionId": login.id, "token": token, "batchId": "b", "goal": "x"}
        assert refusal(agent.call, f"guard/{method}", params).reason == "forbidden"
    log = list(agent.pages("events/list", "events", subject=f"session:{login.id}"))
    (held,) = (event for event in log if event["kind"] == "guard/held")
    note = agent.call("guard/handoff", sessionId=login.id)
    seen = json.dumps([held, note, agent.call("session/get", sessionId=login.id)])
    assert token not in seen + json.dumps(log)
    assert "Stripe" not in seen
    searched = refusal(agent.call, "guard/handoff", sessionId=login.id, containing="Stripe")
    assert searched.reason == "notFound"


def test_the_log_that_an_agent_can_read_has_no_held_text_and_no_live_token(world, login):
    token = login.hold()
    login.say(f"/guard move {token} nowhere")

    log = world.connect("agent").call("events/list", subject=f"session:{login.id}")
    assert "Stripe" not in json.dumps(log)
    assert token not in json.dumps(log)


def test_a_moved_batch_goes_home_once(login, billing):
    answer = login.say(f"/guard move {login.hold()}")

    assert (answer["decision"], answer.get("context")) == ("handled", None)
    assert login.history()[0]["movedTo"] == billing.id
    assert STRAY not in login.say("go on").get("context", "")
    offered = billing.say("go")
    assert STRAY in offered["context"]
    assert "moved here" in offered["message"]
    assert STRAY not in billing.say("go").get("context", "")


def test_text_that_is_typed_again_reaches_the_agent_once(login, billing):
    login.call("guard/move", token=login.hold())

    assert "context" not in billing.say(f"{STRAY}\n")
    assert "context" not in billing.say("go on")
    assert billing.status()["undelivered"] == []

    login.hold()
    assert login.say(f"/guard allow {login.hold()}")["context"].count(STRAY) == 1


def test_a_batch_can_go_to_a_new_window_but_not_to_a_child(client, login, billing, tmp_path):
    child = Pane(client, tmp_path / "helper", parentSessionId=billing.id)
    fresh = Pane(client, tmp_path / "fresh")
    token = login.hold()

    assert refusal(login.call, "guard/move", token=token, to=child.id).reason == "notFound"
    assert f"({fresh.id}), no subject yet" in login.say("/guard")["message"]
    assert login.call("guard/move", token=token, to="../fresh/")["movedTo"] == fresh.id


def test_a_review_needs_only_the_session(login, billing):
    token = login.hold()

    batch = login.call("guard/review")

    assert batch["token"] == token
    assert refusal(billing.call, "guard/review").reason == "notFound"
    assert refusal(billing.call, "guard/review", batchId=batch["id"]).reason == "notFound"


def test_a_move_with_nowhere_to_go_leaves_the_batch_held(client, login, billing, tmp_path):
    token = login.hold()
    billing.call("session/close")
    twins = [Pane(client, tmp_path / "ledger") for _ in range(2)]

    assert refusal(login.call, "guard/move", token=token).reason == "notFound"
    assert refusal(login.call, "guard/move", token=token, to=login.id).reason == "notFound"
    assert refusal(login.call, "guard/move", token=token, to="ledger").reason == "ambiguous"
    assert login.call("guard/move", token=token, to=twins[1].id)["state"] == "moved"


def test_a_held_batch_outlives_its_window_and_is_listed(client, login):
    token = login.hold()
    login.call("session/close")

    (batch,) = client.call("guard/pending")["batches"]
    assert (batch["sessionId"], batch["token"]) == (login.id, token)
    login.call("session/open", cwd=login.cwd)
    assert STRAY in login.say(f"/guard allow {token}")["context"]


def test_a_resumed_window_remembers_its_subject(login):
    login.call("session/close")
    login.call("session/open", cwd=login.cwd)

    assert login.hold()


def test_a_window_that_fell_silent_is_nobodys_home(client, login, tmp_path):
    yesterday = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    Pane(client, tmp_path / "payments", BILLING, at=yesterday)

    assert "belongsTo" not in login.call("guard/assess", text=STRAY)


def test_a_goal_replaces_the_subject_unless_something_is_held(login):
    token = login.hold()
    assert "Decide about it first" in login.say("/guard task Billing")["message"]
    login.call("guard/cancel", token=token)

    assert login.say(f"/guard task {BILLING[0]}")["decision"] == "handled"
    assert login.status()["about"].startswith("Move the billing")
    assert login.say(STRAY)["decision"] == "admit"


def test_a_tasks_objective_is_the_subject(client, shop):
    pane = Pane(client, shop.path, LOGIN)
    pane.call("task/create", cwd=shop.path, objective=BILLING[0], checks=["true"])

    assert not pane.call("guard/assess", text=STRAY)["hold"]
    assert pane.say(STRAY)["decision"] == "admit"
    assert pane.status()["about"].startswith("Move the billing")


def test_a_file_that_exists_only_here_vouches_for_a_message(login, billing):
    text = f"{STRAY} with scripts/nightly.sql"
    assert login.call("guard/assess", text=text)["hold"]
    (login.cwd / "scripts").mkdir()
    (login.cwd / "scripts/nightly.sql").touch()

    assert not login.call("guard/assess", text=text)["hold"]
    (login.cwd / "scripts").rename(billing.cwd / "scripts")
    assert "scripts/nightly.sql" in login.call("guard/assess", text=text)["reason"]


@pytest.mark.parametrize(
    ("text", "attachments"),
    [("", 0), ("", 2), (f"{STRAY}\n" * 10_000, 0), ("请把登录表单的密码校验再加强一点", 0)],
    ids=["empty", "attachments only", "huge", "another language"],
)
def test_what_the_default_cannot_read_is_admitted(login, billing, text, attachments):
    assert login.say(text, attachments=attachments)["decision"] == "admit"


def test_a_message_past_the_limit_of_a_batch_is_refused_and_the_batch_stands(login):
    token = login.hold()

    assert refusal(login.say, "x" * 2_000_001).reason == "limit"
    assert login.history()[0]["token"] == token


@pytest.mark.parametrize(("mode", "speaks"), [("hint", True), ("off", False)])
def test_the_other_modes_hold_nothing(world, login, billing, mode, speaks):
    world.configure(f'guard = "{mode}"')

    assert not login.call("guard/assess", text=STRAY)["hold"]
    answer = login.say(STRAY)
    assert answer["decision"] == "admit"
    assert ("window in payments" in answer.get("message", "")) == speaks
    assert login.history() == []


def test_a_projects_setting_counts_once_it_is_trusted(client, shop):
    pane = Pane(client, shop.path, LOGIN)
    shop.write({".waypost.toml": 'guard = "off"'})

    assert pane.call("guard/assess", text=STRAY)["hold"]
    client.call("project/trust", cwd=shop.path)
    assert not pane.call("guard/assess", text=STRAY)["hold"]


@pytest.mark.parametrize(("setting", "decision"), [("true", "deny"), ("false", "allow")])
def test_tools_run_on_unless_a_setting_denies_them(
    world, client, login, billing, setting, decision
):
    world.configure(f"guard_denies_tools = {setting}")
    child = Pane(client, login.cwd, parentSessionId=login.id)
    token = login.hold()

    answers = [login.start("a", "ls"), child.start("b", "ls")]
    assert [answer["decision"] for answer in answers] == [decision] * 2
    assert token not in json.dumps(answers)
    assert billing.start("c", "ls")["decision"] == "allow"
    login.call("guard/cancel", token=token)
    assert child.start("d", "pwd")["decision"] == "allow"


def test_a_hold_survives_a_crash_and_nothing_replays(own_world, tmp_path):
    client = own_world.connect()
    login = Pane(client, tmp_path / "storefront", LOGIN)
    billing = Pane(client, tmp_path / "payments", BILLING)
    held = login.say(STRAY, messageId="m1")
    own_world.kill()

    login.client = own_world.connect()
    assert login.say(STRAY, messageId="m1") == held
    assert login.call("guard/assess", text=STRAY)["belongsTo"] == billing.id
    login.call("guard/allow", token=held["batch"]["token"])
    own_world.kill()

    login.client = own_world.connect()
    assert login.say("go")["context"].count(STRAY) == 1
    own_world.kill()

    login.client = own_world.connect()
    assert STRAY not in login.say("go").get("context", "")


def test_the_terminal_reviews_and_decides(world, login, billing):
    token = login.hold(f"{STRAY} \x1b]0;title\x07")

    review = world.cli("guard", "review")
    assert STRAY in review.out
    assert "\x1b" not in review.out
    assert f"waypost guard move {token}" in review.out
    assert "waypost guard review b-" in world.cli("guard", "status").out
    assert world.cli("guard", "allow", "wrong").code == 2
    assert world.cli("guard", "move", token, "--json").json["movedTo"] == billing.id
    assert "goes with the next prompt" in world.cli("guard", "history", cwd=billing.cwd).out
    assert "Refunds" in world.cli("guard", "task", "Refunds", cwd=billing.cwd).out
