"""Calls whose outcome is unknown."""

from datetime import timedelta

import pytest

from tests.support.harness import Harness, editing, sh
from waypost import WaypostError
from waypost_server.sessions.session_log import MAX_CACHED


def settle(agent, role, **params):
    (effect,) = agent.session["effects"]
    return agent.world.connect(role=role).call("runtime/settle", effectId=effect["id"], **params)


@pytest.mark.parametrize("status", ["timeout", "interrupted"])
def test_a_repeat_is_denied_however_it_is_dressed(agent, status):
    agent.run("timeout 30 npm publish", status)
    for repeat in ("timeout 600 npm publish", "npm test && npm publish 2>&1 | tail", "npm publish"):
        assert agent.rule(repeat) == "reconcile"
    for other in ("npm publish --dry-run", "echo npm publish", "cd other && npm publish"):
        assert agent.rule(other) is None
    assert agent.rule("npm publish", cwd="/elsewhere") is None
    assert agent.rule("npm publish") == "reconcile"


@pytest.mark.parametrize(
    "result",
    [
        {"status": "ok"},
        {"status": "unknown", "output": "sent"},
        {"status": "error", "exitCode": 124},
        {"status": "interrupted", "refused": True},
        {"status": "interrupted", "output": "The user doesn't want to proceed with this tool use."},
    ],
)
def test_a_result_that_came_back_or_a_refusal_is_no_lost_confirmation(agent, result):
    agent.run("git push", **result)
    assert agent.rule("git push") is None


def test_a_safe_command_may_be_repeated(agent):
    agent.run("pytest", "timeout")
    assert agent.rule("pytest") is None


def test_a_call_that_was_denied_never_ran(agent):
    agent.contract("guard", "git push", require={"fact": "ci", "equals": "green"})
    agent.fact("ci", "red")
    assert agent.rule("git push") == "guard"
    agent.report("timeout")
    agent.fact("ci", "green")
    assert agent.rule("git push") is None


def test_a_call_in_flight_holds_its_repeat_until_its_result_comes(agent):
    agent.ask("git push")
    assert "still running" in agent.ask("git push")["reason"]
    agent.report("timeout", callId="c1")
    agent.report("ok", callId="c1")
    assert agent.rule("git push") is None


@pytest.mark.parametrize(
    ("verb", "params", "rule"),
    [
        ("turnEnd", {}, None),
        ("prompt", {"text": "No, wait. All right, push"}, None),
        ("turnEnd", {"background": ["push"]}, "reconcile"),
        ("turnEnd", {"stopReason": "interrupted"}, "reconcile"),
        ("open", {"cwd": None}, "reconcile"),
        ("close", {}, "reconcile"),
    ],
)
def test_a_call_with_no_result(agent, verb, params, rule):
    agent.ask("git push")
    agent.send(verb, **params)
    assert agent.rule("git push") == rule


def test_a_call_that_times_out_after_the_person_has_typed_again_is_held(agent):
    agent.ask("git push")
    agent.say("Then tag it")
    agent.report("timeout")
    assert agent.rule("git push") == "reconcile"


def test_holds_and_contracts_outlive_a_crash(own_world, tmp_path):
    agent = Harness(own_world, tmp_path)
    agent.contract("nonAtomic", "./ship.sh")
    agent.run("./ship.sh eu", "timeout")
    agent.ask("./ship.sh us")
    agent.restart()
    agent.say("Go on")
    assert agent.send("beforeTool", callId="c2", tool=sh("./ship.sh us")) == {"decision": "allow"}
    assert agent.rule("./ship.sh eu") == agent.rule("./ship.sh us") == "reconcile"
    assert [effect["state"] for effect in agent.session["effects"]] == ["timedOut", "cutOff"]
    agent.report("ok", callId="c2")
    assert agent.rule("./ship.sh us") is None


def test_the_probe_lifts_the_hold_once_it_has_come_back(agent):
    agent.contract("nonAtomic", {"pattern": "ship"}, probe="./ship.sh --status")
    agent.run("./ship.sh", "timeout")
    assert "`./ship.sh --status`" in agent.ask("./ship.sh")["reason"]
    agent.run("ls")
    agent.run("./ship.sh --status", "timeout")
    assert agent.rule("./ship.sh") == "reconcile"
    agent.run("./ship.sh --status | head", "error", "not shipped", exitCode=1)
    assert agent.rule("./ship.sh") is None


def test_built_in_commands_have_probes_but_a_look_from_before_does_not_count(agent):
    agent.ask("git ls-remote origin")
    agent.run("git push", "timeout")
    agent.report(callId="c1")
    assert agent.rule("git push") == "reconcile"
    agent.run("git ls-remote origin main")
    assert agent.rule("git push") is None


def test_an_agent_settles_only_by_citing_a_later_look(agent):
    agent.run("cat sent.log")
    agent.run("sendmail a@example.com", "timeout")
    agent.run("sleep 5")
    agent.run(editing("notes"))
    for saw in (None, "c1", "cat sent.log", "c2", "c3", "c4", "made up"):
        with pytest.raises(WaypostError):
            settle(agent, "agent", saw=saw)
    agent.run("grep 'a@example.com' sent.log | tail -1")
    settle(agent, "agent", saw="grep a@example.com sent.log")
    assert agent.rule("sendmail a@example.com") is None


def test_once_denies_any_repeat_until_a_person_allows_it(agent):
    pay = {"name": "pay", "kind": "other", "input": {"invoice": 7}}
    agent.contract("nonAtomic", {"tool": "pay"}, once=True)
    agent.run(pay)
    agent.run("cat ledger")
    assert agent.rule(pay | {"input": {"invoice": 8}}) is None
    assert agent.rule(pay | {"input": {"invoice": 7, "timeout": 60}}) == "reconcile"
    with pytest.raises(WaypostError, match="Only the user"):
        settle(agent, "agent", saw="c2")
    settle(agent, "human")
    assert agent.rule(pay) is None


def test_a_probe_that_finds_the_effect_does_not_lift_once(agent):
    agent.contract("nonAtomic", "./pay", once=True, probe="cat ledger", expect="paid")
    agent.run("./pay", "timeout")
    agent.run("cat ledger", output="7 paid")
    assert "has run already" in agent.ask("./pay")["reason"]


def test_a_family_shares_its_holds_and_a_person_can_settle_in_the_chat(agent):
    child = agent.child()
    child.run("npm publish", "timeout")
    assert agent.rule("npm publish") == agent.child().rule("npm publish") == "reconcile"
    control = f"/task settle {agent.session['effects'][0]['id']}"
    agent.say(control, source="machine")
    assert agent.rule("npm publish") == "reconcile"
    assert agent.say(control)["decision"] == "handled"
    assert child.rule("npm publish") is None


def test_a_lost_outcome_binds_the_next_session_in_the_folder(own_world, tmp_path):
    first = Harness(own_world, tmp_path)
    first.contract("nonAtomic", "./ship.sh", probe="./shipped.sh")
    first.ask("./ship.sh")
    assert Harness(own_world, tmp_path).rule("./ship.sh") is None
    first.restart()
    first.restart()
    second, elsewhere = Harness(own_world, tmp_path), Harness(own_world, tmp_path / "other")
    elsewhere.run("./shipped.sh")
    assert (second.rule("./ship.sh"), elsewhere.session["effects"]) == ("reconcile", [])
    second.run("./shipped.sh")
    assert second.rule("./ship.sh") is first.rule("./ship.sh") is None


def test_another_session_is_bound_for_a_day_and_never_by_a_push(agent):
    agent.run("npm publish", "timeout")
    agent.run("git push", "interrupted")
    other = Harness(agent.world, agent.cwd)
    assert (other.rule("npm publish"), other.rule("git push")) == ("reconcile", None)
    assert other.rule("npm publish", at=(agent.now + timedelta(days=2)).isoformat()) is None


@pytest.mark.parametrize(
    ("first", "again"),
    [
        ("git push origin main", "GIT_TRACE=1 git push -v origin main --progress"),
        ("curl -s -d a=1 https://example.com", "curl -v -m 90 -d a=1 https://example.com"),
        ("npm publish", "export HTTP_TIMEOUT=90; npm publish --verbose"),
    ],
)
def test_more_patience_or_more_output_makes_no_other_call(agent, first, again):
    agent.run(first, "timeout")
    assert agent.rule(again) == "reconcile"


@pytest.mark.parametrize(
    ("call", "work"),
    [("curl -X POST localhost:8000/login", editing("app.py")), ("git push", "git commit -am more")],
)
def test_ordinary_work_goes_on_after_a_hung_request_or_push(agent, call, work):
    agent.run(call, "timeout")
    agent.run("sleep 5")
    assert agent.rule(call) == "reconcile"
    agent.run(work)
    assert agent.rule(call) is None


def test_a_hold_comes_back_with_a_session_that_left_memory(agent):
    agent.run("git push", "timeout")
    for number in range(MAX_CACHED + 1):
        agent.client.call("session/close", sessionId=f"{agent.id}-{number}")
    assert agent.rule("git push") == "reconcile"
