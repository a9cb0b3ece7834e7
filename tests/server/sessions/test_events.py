"""The log, redelivery, and events that are odd or out of order."""

import json

import pytest

from tests.support.harness import RED, Harness, reading, sh
from waypost import WaypostError

KEY = "ghp_" + "a1B2" * 9


def test_the_log_ties_each_call_to_the_message_that_it_serves(agent):
    agent.say("Fix the sum", messageId="m1")
    agent.fail()
    agent.stop("It fails.")
    agent.say("<task-notification>done</task-notification>", source="machine")
    agent.run("ls")
    agent.stop()
    agent.say("Thanks", messageId="m2")
    agent.run("ls")
    served = [(e["data"]["turn"], e["data"]["messageIds"]) for e in agent.events("call")]
    assert served == [(1, ["m1"]), (2, ["m1"]), (3, ["m2"])]
    assert [event["summary"] for event in agent.events()[1:5]] == [
        "User: Fix the sum",
        "Calls `pytest`",
        "`pytest` failed (exit 1)",
        "Agent: It fails.",
    ]
    assert agent.events("result")[0]["data"] == {
        "callId": "c1",
        "status": "error",
        "exitCode": 1,
        "output": RED,
    }


@pytest.mark.parametrize(
    ("verb", "params", "answer"),
    [
        ("prompt", {"text": ""}, {"decision": "admit"}),
        ("beforeTool", {"callId": 1, "tool": sh("git push")}, {"decision": "allow"}),
        ("afterTool", {"callId": "1", "status": "timeout"}, {"notices": []}),
        ("turnEnd", {"background": [{"id": "j"}], "turnId": ""}, {"decision": "stop"}),
        ("turnEnd", {"background": True, "at": "0001-01-01T00:00:00"}, {"decision": "stop"}),
        ("close", {}, {}),
    ],
)
def test_any_event_opens_an_unknown_session(client, tmp_path, verb, params, answer):
    assert client.call(f"session/{verb}", params, sessionId=tmp_path.name) == answer
    assert client.call("session/get", sessionId=tmp_path.name)["mode"] == "balanced"


def test_an_empty_id_owns_nothing(client):
    with pytest.raises(WaypostError, match="sessionId"):
        client.call("session/turnEnd", sessionId="")


def test_an_agent_cannot_report_events_or_weaken_the_runtime(world, agent):
    rogue = world.connect(env={"WAYPOST_ROLE": "agent"})
    for method in ("session/prompt", "session/afterTool", "runtime/setMode", "runtime/setFact"):
        with pytest.raises(WaypostError) as refused:
            rogue.call(method, sessionId=agent.id, text="/task approve")
        assert refused.value.reason == "forbidden"


def test_duplicates_get_the_same_answer_and_count_once(agent):
    for round in (1, 2, 3):
        call = {"callId": f"c{round}"}
        for _ in range(3):
            assert agent.send("beforeTool", **call, tool=sh("pytest")) == {"decision": "allow"}
        answers = [agent.report("error", RED, **call) for _ in range(3)]
        assert answers[0] == answers[1] == answers[2]
        assert len(answers[0]) == (round == 3)
    assert len(agent.events("call")) == len(agent.events("result")) == 3
    assert agent.say("/task", messageId="m") == agent.say("/task", messageId="m")
    assert len(agent.events("prompt")) == 1


def test_a_reused_call_id_does_not_inherit_an_answer(agent):
    agent.run("ls")
    assert agent.send("beforeTool", callId="c1", tool=sh("waypost approve"))["decision"] == "deny"


def test_results_with_no_call_raise_no_alarm(agent):
    assert [agent.report("error", RED, callId=f"x{n}") for n in range(6)] == [[]] * 6


def test_a_result_that_overtakes_its_call_is_still_its_result(agent):
    agent.report("ok", callId="c1")
    agent.ask("npm publish")
    assert agent.rule("npm publish") is None
    agent.report("timeout", callId="c3")
    agent.ask("npm publish")
    assert agent.rule("npm publish") == "reconcile"


@pytest.mark.parametrize(
    "output", ["x" * 10_000_000, "\0\x1b[2J\xff\ud800" * 1000], ids=["huge", "binary"]
)
def test_odd_output_is_taken_and_bounded(agent, output):
    assert agent.run("cat blob", output=output) == []
    assert len(agent.events("result")[0]["data"]["output"]) < 4100


@pytest.mark.parametrize(
    "tool",
    [
        sh("if ((( 'git push"),
        sh("$(" * 30_000),
        sh("echo x > 'a\0b'"),
        sh(""),
        {"name": "", "kind": "edit", "paths": ["", "\0", "~", "x" * 100_000]},
        {"name": "mcp", "kind": "other", "input": [[{"a": "b" * 3_000_000}]]},
        {"name": "Bash", "kind": "shell"},
        {"name": "mcp", "kind": "other", "input": json.loads("[" * 196 + "]" * 196)},
        sh("git push \ud800"),
    ],
    ids=range(9),
)
def test_odd_calls_are_allowed(agent, tool):
    agent.runtime("setMode", preset="safe")
    assert agent.run(tool) == agent.run(tool, "timeout") == []
    assert len(str(agent.events("call")[0])) < 10_000


def test_secrets_stay_out_of_the_log_and_of_notices(agent):
    agent.say(f"Use {KEY}")
    for padding in (1990, 1990, 1990, 3990):
        agent.fail(f"cat {KEY}", f"{' ' * padding}{KEY}{' ' * 20_000}{KEY}{' ' * (padding - 20)}")
    agent.run({"name": "mcp", "kind": "other", "input": {"token": KEY}})
    agent.stop(f"I used {KEY}")
    assert agent.notices
    assert not any(part in str([agent.events(), agent.notices]) for part in ("ghp_", "a1B2"))


def test_one_session_s_loop_is_its_own(world, agent):
    other = Harness(world, agent.cwd)
    for _ in range(2):
        agent.fail()
        other.fail()
    agent.ask("npm publish")
    assert other.rule("npm publish") is None
    assert agent.notices == other.notices == []


def test_a_late_result_leaves_a_session_closed_and_a_prompt_reopens_it(agent):
    agent.ask(reading("a"))
    agent.send("close")
    agent.report()
    assert agent.session["state"] == "closed"
    agent.say("Hello again")
    assert agent.session["state"] == "working"


def test_a_session_cannot_be_its_own_ancestor(client, tmp_path):
    a, b = (f"{tmp_path.name}{n}" for n in "ab")
    client.call("session/open", sessionId=a, cwd=tmp_path, parentSessionId=b)
    client.call("session/open", sessionId=b, cwd=tmp_path, parentSessionId=a)
    assert "parentSessionId" not in client.call("session/get", sessionId=b)
